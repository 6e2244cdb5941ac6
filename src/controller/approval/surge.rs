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
use crate::controller::availability::{Availability, has_timed_out};
use crate::controller::cache::{ClusterCache, PodHealth, WatchedKind};
use crate::model::Pod;

pub enum SurgeProgress {
    /// No surge is possible, or the replacement is Ready, or the time is up. The pod can be evicted.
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
    availability: &Availability,
    now: Timestamp,
) -> SurgeProgress {
    let timeout = after(began, cache.approval_policy.limits.replacement_timeout);
    let is_late = has_timed_out(cache, timeout, now)
        || last_moment(suggestion, pod).is_some_and(|moment| now >= moment);
    let workload = pod.workload().filter(|it| it.kind == "Deployment" && !is_late);
    let Some(workload) = workload.map(|it| it.to_string()) else { return SurgeProgress::Over };
    if let Some(stale_kind) = cache.freshness.stale_kind(&[WatchedKind::Deployments]) {
        return SurgeProgress::Waiting(stale_kind.to_string());
    }
    let Some(deployment) = cache.workloads.deployments.get(&workload) else {
        return SurgeProgress::Over;
    };
    let others = cache.pods.of_workload(&workload).filter(|it| it.uid() != pod.uid());
    let others =
        others.filter(|it| !it.is_detached() && availability.health(it) == PodHealth::Serving);
    let is_covered = others.count() >= deployment.replicas as usize;
    if is_covered || deployment.recreates || availability.health(pod) == PodHealth::Down {
        SurgeProgress::Over
    } else if pod.is_detached() {
        SurgeProgress::Waiting(format!("a Ready replacement in {workload}"))
    } else {
        SurgeProgress::Detach
    }
}

/// When the surge must end, so that the pod still has its grace period before the suggestion is due.
/// At most half of the suggestion's time is set aside for that.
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
