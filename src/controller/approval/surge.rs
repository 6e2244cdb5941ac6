//! Has the replacement Ready before an approved pod goes.
//!
//! The pod is detached from its ReplicaSet by a change of one label. It stays behind its Services and
//! under its budget, and the ReplicaSet starts another. Unlike a drain's surge, this leaves the
//! Deployment's count alone, so it works with any number of replicas and beside an autoscaler.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::store::SuggestionStore;
use super::{after, before};
use crate::cluster::Suggestion;
use crate::controller::account::{Account, has_timed_out};
use crate::controller::cache::{ClusterCache, Health, Kind};
use crate::model::Pod;

pub enum Surge {
    /// It cannot be had, or has been had, or there is no more time for it.
    Over,
    Detach,
    Waiting(String),
}

/// `began` is when this leader first came this far with the suggestion.
pub fn next(
    suggestion: &Suggestion,
    pod: &Pod,
    began: Timestamp,
    cache: &ClusterCache,
    account: &Account,
    now: Timestamp,
) -> Surge {
    let timeout = after(began, cache.rulebook.limits.replacement_timeout);
    let is_late = has_timed_out(cache, timeout, now)
        || last_moment(suggestion, pod).is_some_and(|moment| now >= moment);
    let workload = pod.workload().filter(|it| it.kind == "Deployment" && !is_late);
    let Some(workload) = workload.map(|it| it.to_string()) else { return Surge::Over };
    if let Some(lack) = cache.freshness.lack(&[Kind::Deployments]) {
        return Surge::Waiting(lack.to_string());
    }
    let Some(deployment) = cache.workloads.deployments.get(&workload) else { return Surge::Over };
    let stand_ins = cache.pods.of_workload(&workload).filter(|it| it.uid() != pod.uid());
    let stand_ins =
        stand_ins.filter(|it| !it.is_detached() && account.health(it) == Health::Serving);
    let is_covered = stand_ins.count() >= deployment.replicas as usize;
    if is_covered || deployment.recreates || account.health(pod) == Health::Down {
        Surge::Over
    } else if pod.is_detached() {
        Surge::Waiting(format!("a Ready replacement in {workload}"))
    } else {
        Surge::Detach
    }
}

/// The pod keeps its grace period, or half of its time if that is less.
fn last_moment(suggestion: &Suggestion, pod: &Pod) -> Option<Timestamp> {
    let due = suggestion.spec.as_ref().ok()?.due_at.as_ref()?.0;
    let given = due.duration_since(suggestion.created).unsigned_abs();
    Some(before(due, pod.grace.min(given / 2)))
}

/// The detached pods that no suggestion asks for any more. They go back to their ReplicaSets.
pub fn abandoned(store: &SuggestionStore, cache: &ClusterCache) -> Vec<Arc<Pod>> {
    let mut pods: Vec<_> = cache.pods.detached().filter(|pod| !pod.terminating).cloned().collect();
    if !pods.is_empty() {
        let asked: HashSet<_> =
            store.active.values().filter_map(|it| it.suggestion.pod()).collect();
        pods.retain(|pod| !asked.contains(&pod.id));
    }
    pods
}
