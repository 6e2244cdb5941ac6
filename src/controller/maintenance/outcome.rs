//! Sums up a drain that has started, as a stage and a message.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::filters::DrainContext;
use super::stage::Stage;
use crate::api::{NodeMaintenanceStatus, PodState};
use crate::controller::after;
use crate::controller::cache::WatchedKind;
use crate::model::some_of;

/// Longer than the six minutes after which Kubernetes detaches a volume by force.
const DETACH_LIMIT: Duration = Duration::from_mins(10);

/// What keeps the pods from being gone.
pub fn remaining(
    drain: &DrainContext,
    status: &NodeMaintenanceStatus,
    refused: bool,
) -> Option<(Stage, String)> {
    if let Some(first) = status.blockers.first() {
        let others = match status.blockers.len() - 1 {
            0 => String::new(),
            more => format!(" ({more} more in status.blockers)"),
        };
        let stage = if refused { Stage::Refused } else { Stage::Blocked };
        return Some((stage, format!("pod {} cannot leave: {}{others}", first.pod, first.reason)));
    }
    let left: Vec<_> = (status.pods.iter())
        .filter(|pod| matches!(pod.state, PodState::Waiting | PodState::Terminating))
        .map(|pod| format!("{}/{}", pod.namespace, pod.name))
        .collect();
    let unreachable = drain.cache.is_unreachable(drain.node, drain.now);
    let note = if unreachable { "the node is unreachable; " } else { "" };
    (!left.is_empty())
        .then(|| (Stage::Draining, format!("{note}waiting for {}", some_of(left.iter()))))
}

/// Names the volumes that are still attached for pods that have left.
fn attached(drain: &DrainContext) -> Option<String> {
    let (cache, workloads) = (drain.cache, &drain.cache.workloads);
    let here = || workloads.attachments.values().filter(|(node, _)| node == drain.node);
    if let Some(stale_kind) =
        cache.freshness.stale_kind(&[WatchedKind::Attachments, WatchedKind::Volumes])
    {
        let has_volumes = cache.node(drain.node).is_some_and(|node| node.has_volumes);
        return (has_volumes
            || (stale_kind.kind == WatchedKind::Volumes && here().next().is_some()))
        .then(|| format!("unknown ({stale_kind})"));
    }
    let in_use = |(namespace, claim): &(String, String)| {
        (cache.pods.on_node(drain.node))
            .any(|pod| pod.id.namespace == *namespace && pod.claims.contains(claim))
    };
    let volumes: Vec<_> = (here().map(|(_, volume)| volume))
        .filter(|volume| !workloads.claims.get(*volume).is_some_and(in_use))
        .collect();
    (!volumes.is_empty()).then(|| some_of(volumes.iter()))
}

/// The pods are gone; their volumes may not be.
pub fn finished(drain: &DrainContext, status: &NodeMaintenanceStatus) -> (Stage, String) {
    let is_unseen = drain
        .cache
        .freshness
        .stale_kind(&[WatchedKind::Attachments, WatchedKind::Volumes])
        .is_some();
    let was_drained = Stage::of(status).is_some_and(Stage::is_drained);
    if let Some(volumes) = attached(drain).filter(|_| !(was_drained && is_unseen)) {
        let since = status.conditions.first().map_or(drain.now, |it| it.last_transition_time.0);
        let started = status.started_at.as_ref().map_or(drain.now, |time| time.0);
        let over = |limit: Option<Timestamp>| limit.is_some_and(|limit| drain.now >= limit);
        let too_long = match Stage::of(status) {
            Some(Stage::Detaching) => {
                drain.cache.freshness.has_waited(since, DETACH_LIMIT, drain.now)
                    || over(drain.settings.timeout().map(|it| after(started, it)))
            }
            Some(Stage::DetachTimedOut) => started.as_second() <= since.as_second(),
            _ => false,
        };
        return match too_long || over(drain.settings.deadline) {
            true => (
                Stage::DetachTimedOut,
                format!("the pods are gone, but these volumes are still attached: {volumes}"),
            ),
            false => (Stage::Detaching, format!("waiting for these volumes to detach: {volumes}")),
        };
    }
    let unconfirmed: Vec<_> =
        status.pods.iter().filter(|pod| pod.state == PodState::Unconfirmed).collect();
    match unconfirmed.first() {
        None => (Stage::Drained, "drained".into()),
        Some(first) => {
            let names =
                some_of(unconfirmed.iter().map(|pod| format!("{}/{}", pod.namespace, pod.name)));
            (Stage::Unconfirmed, format!("drained, but not waiting for {names}: {}", first.message))
        }
    }
}
