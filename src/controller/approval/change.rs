//! What the planner asks for, and the statuses that it writes.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use crate::api::{Decision, EvictionSuggestionStatus, MAX_TEXT, Method, Phase};
use crate::cluster::{ObjectId, Suggestion};
use crate::model::{Pod, PodRef, clipped, one_line};

/// A call to the API server; an eviction is a write and then the removal. Each is answered with an `ApprovalResult`.
#[derive(Debug)]
pub enum ApprovalCall {
    /// Read the pod afresh.
    ReadPod(ObjectId, PodRef),
    /// Take the pod out of its ReplicaSet, which then starts a replacement.
    Detach(ObjectId, Arc<Pod>),
    /// Write the status, provided that the suggestion is still at this version.
    Write(Box<StatusChange>),
}

#[derive(Debug)]
pub struct StatusChange {
    pub from: Suggestion,
    pub to: EvictionSuggestionStatus,
    /// To be carried out only once the write has succeeded.
    pub removal: Option<ApprovedRemoval>,
}

#[derive(Debug)]
pub struct ApprovedRemoval {
    pub pod: Arc<Pod>,
    pub method: Method,
    pub grace: Duration,
}

impl StatusChange {
    pub fn new(from: &Suggestion, phase: Phase, message: &str, now: Timestamp) -> Self {
        let mut to = from.status.clone();
        to.phase = phase;
        to.message = Some(text(message));
        if phase.is_final() {
            to.finished_at.get_or_insert(Time(now));
        }
        if !matches!(phase, Phase::Evicting | Phase::Evicted) {
            to.in_flight = None;
        }
        if to.decision.is_some() && to.decided_at.is_none() {
            let through = from.decided_through.as_ref();
            to.decided_at = Some(Time(through.map_or(now, |(_, at)| *at)));
            if to.decided_by.is_none() && to.decision_reason.is_none() {
                to.decision_reason =
                    through.map(|(manager, _)| text(&format!("set with {manager}")));
            }
        }
        Self { from: from.clone(), to, removal: None }
    }

    /// Records a rule's decision, unless there is one already.
    pub fn decided(mut self, decision: Decision, by: &RuleSource, now: Timestamp) -> Self {
        if self.to.decision.is_none() {
            self.to.decision = Some(decision);
            self.to.decided_by = Some(by.controller.into());
            self.to.decided_at = Some(Time(now));
            self.to.decision_reason = Some(text(&by.why));
            self.to.rule = Some(by.rule.into());
        }
        self
    }
}

/// Who is behind an automatic decision.
pub struct RuleSource<'a> {
    pub controller: &'a str,
    pub rule: &'a str,
    pub why: String,
}

fn text(raw: &str) -> String {
    clipped(&one_line(raw), MAX_TEXT).into()
}
