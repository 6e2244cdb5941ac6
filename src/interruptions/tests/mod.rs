//! Every test that polls talks to a fake on loopback, and to nothing else.

mod clouds;
mod fake;
mod faults;
mod scale_in;
mod timing;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::known::KnownNotices;
use super::notice::MetadataFeed;
use super::plan::{MaintenanceChange, WantedDrain, next_change};
use super::poll::PollResult;
use crate::api::EvictionPolicy;
use crate::model::Rules;

/// Friday 8 May 2026, 16:00 UTC, plus `seconds`.
fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_778_256_000 + seconds).unwrap()
}

fn rules(mut interruptions: Value) -> Rules {
    interruptions.as_object_mut().unwrap().entry("mode").or_insert("Enforce".into());
    let spec = json!({"mode": "Enforce", "interruptions": interruptions});
    let policy = EvictionPolicy::from_value(json!({"metadata": {"name": "spot"}, "spec": spec}));
    Rules { policy: policy.unwrap().effective().unwrap().into(), ..Rules::default() }
}

/// An agent's deciding half, with an API server that does as it is told.
struct Agent {
    rules: Rules,
    known: KnownNotices,
    filed: Option<WantedDrain>,
}

impl Agent {
    fn new(interruptions: Value) -> Self {
        let rules = rules(interruptions);
        let known = KnownNotices::new(rules.policy.interruptions.as_ref().unwrap().provider);
        Self { rules, known, filed: None }
    }

    /// Every feed has been read once, and was quiet.
    fn settled(interruptions: Value) -> Self {
        let mut agent = Self::new(interruptions);
        for &feed in MetadataFeed::all_of(agent.known.provider) {
            agent.reads(feed, PollResult::default(), -60);
        }
        agent
    }

    fn restart(&mut self) {
        self.known = KnownNotices::new(self.known.provider);
    }

    fn reads(
        &mut self,
        feed: MetadataFeed,
        reading: PollResult,
        now: i64,
    ) -> Vec<MaintenanceChange> {
        self.known.record(feed, reading, at(now));
        self.acts()
    }

    fn acts(&mut self) -> Vec<MaintenanceChange> {
        let mut steps = Vec::new();
        while let Some(step) = next_change(&self.rules, Some(&self.known), self.filed.as_ref()) {
            self.filed = match &step {
                MaintenanceChange::File(request) | MaintenanceChange::AdvanceDeadline(request) => {
                    Some(request.clone())
                }
                MaintenanceChange::Withdraw(_) => None,
            };
            steps.push(step);
            assert!(steps.len() <= 2, "it never comes to rest: {steps:?}");
        }
        steps
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.filed.as_ref().expect("a drain is filed").deadline
    }
}

fn azure_event(kind: &str, status: &str, not_before: &str, machine: &str) -> Value {
    json!({
        "EventId": format!("id-{kind}"),
        "EventType": kind,
        "EventStatus": status,
        "NotBefore": not_before,
        "Resources": [machine],
    })
}

fn azure_events(events: &[Value]) -> String {
    json!({"DocumentIncarnation": 2, "Events": events}).to_string()
}
