//! What is remembered of one NodeMaintenance between passes. A new leader starts without it.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::MaintenanceRequest;
use super::planned_calls::DrainPlan;
use super::removal::{Attempt, DrainRemoval, UNSEEN_EFFECT};
use super::returning_pods::ReturningPods;
use super::stage::bounded;
use super::surge::{self, Scaled};
use crate::api::{MAX_LISTED, NodeMaintenanceStatus};
use crate::cluster::RemovalAnswer;
use crate::controller::after;
use crate::controller::cache::{ClusterCache, Departure};
use crate::model::Uid;

/// How long a list of the node's pods is good for, and the least time between two.
const LISTING_LASTS: Duration = Duration::from_secs(1);

/// The pods on the node, asked of the API server directly, since a watch can lag unnoticed.
pub struct Listing {
    asked: Timestamp,
    answer: Option<(Timestamp, Result<Vec<Uid>, String>)>,
}

/// Whether the cache holds every pod that is on the node.
pub enum Confirmation {
    Confirmed,
    MustList,
    Waiting,
    Failed(String),
}

#[derive(Default)]
pub struct DrainState {
    /// The last status planned, which may not be stored yet.
    pub status: NodeMaintenanceStatus,
    pub attempts: HashMap<Uid, Attempt>,
    pub scaled: Scaled,
    pub returning: ReturningPods,
    pub listing: Option<Listing>,
    /// Whether the last pass found the node not cordoned.
    pub was_uncordoned: bool,
}

impl DrainState {
    pub fn of(request: &MaintenanceRequest) -> Self {
        let returning = ReturningPods::recalled(&request.status);
        Self { status: request.status.clone(), returning, ..Self::default() }
    }

    /// Notes that the plan's calls are under way.
    pub fn begin(&mut self, plan: &DrainPlan, now: Timestamp) {
        for DrainRemoval { pod, method, scale_down, .. } in &plan.removals {
            let by_scaling = scale_down.is_some();
            let attempt = Attempt { at: now, method: *method, by_scaling, answer: None };
            self.attempts.insert(pod.uid().clone(), attempt);
        }
        let scale_downs = plan.removals.iter().filter_map(|it| it.scale_down.as_ref());
        for scaling in plan.scalings.iter().chain(scale_downs) {
            self.scaled.insert(scaling.surge.uid.clone(), (scaling.clone(), now));
        }
        if plan.lists_pods {
            self.listing = Some(Listing { asked: now, answer: None });
        }
    }

    pub fn answered(&mut self, pod: &str, answer: RemovalAnswer, now: Timestamp) {
        if let Some(attempt) = self.attempts.get_mut(pod) {
            (attempt.at, attempt.answer) = (now, Some(answer));
        }
    }

    pub fn listed(&mut self, asked: Timestamp, pods: Result<Vec<Uid>, String>, now: Timestamp) {
        if let Some(listing) = self.listing.as_mut().filter(|it| it.asked == asked) {
            listing.answer = Some((now, pods));
        }
    }

    pub fn confirmation(&self, cache: &ClusterCache, node: &str, now: Timestamp) -> Confirmation {
        let is_known = |uid: &Uid| cache.pods.get(uid).is_some_and(|pod| pod.node_name == node);
        match self.listing.as_ref().map(|listing| &listing.answer) {
            None => Confirmation::MustList,
            Some(Some((at, _))) if now >= after(*at, LISTING_LASTS) => Confirmation::MustList,
            Some(Some((_, Ok(pods)))) if pods.iter().all(is_known) => Confirmation::Confirmed,
            Some(Some((_, Err(why)))) => Confirmation::Failed(why.clone()),
            Some(_) => Confirmation::Waiting,
        }
    }

    /// The pods that this drain is removing, or whose replacement it awaits.
    pub fn departures(&self, cache: &ClusterCache, now: Timestamp) -> Vec<Departure> {
        let called = self.attempts.iter().filter(|(_, it)| it.may_land(cache, now));
        let surplus = self.status.surges.iter().filter_map(|it| surge::surplus_pod(cache, it));
        let calls = called.map(|(pod, _)| pod).chain(surplus).map(Departure::of_sent_removal);
        self.status.turns.iter().map(Departure::of_turn).chain(calls).collect()
    }

    /// Whether a recent removal has yet to show. If the NodeMaintenance were deleted now, the pod
    /// would still count as serving.
    pub fn awaits_watch(&self, cache: &ClusterCache, now: Timestamp) -> bool {
        self.attempts.iter().any(|(uid, it)| {
            let is_staying = cache.pods.get(uid).is_some_and(|pod| pod.is_staying());
            is_staying && it.may_land(cache, now) && now < after(it.at, UNSEEN_EFFECT)
        })
    }

    pub fn warn(&mut self, warning: &str) {
        let (warning, all) = (bounded(warning), &mut self.status.warnings);
        if all.len() < MAX_LISTED && !all.contains(&warning) {
            all.push(warning);
        }
    }
}
