//! Lets the replicas of a workload leave one at a time. A replica has a turn (`status.turns`) from
//! just before its eviction until its replacement is Ready.

use k8s_openapi::jiff::Timestamp;

use super::stage::stored;
use crate::api::{MAX_LISTED, Turn};
use crate::controller::availability::{Availability, has_timed_out};
use crate::controller::cache::{ClusterCache, PodHealth};
use crate::controller::{after, before};
use crate::model::Pod;

/// The workload of a pod that is one of several which serve together.
pub fn replicated(pod: &Pod) -> Option<String> {
    let workload = pod.workload().filter(|it| !matches!(&*it.kind, "Job" | "DaemonSet" | "Node"));
    workload.filter(|_| !pod.finished).map(|it| it.to_string())
}

/// One drain's turns during one pass.
pub struct Pacing<'a> {
    cache: &'a ClusterCache,
    availability: &'a Availability<'a>,
    now: Timestamp,
    turns: Vec<Turn>,
}

impl<'a> Pacing<'a> {
    /// Keeps the turns that are under way. A turn for which no removal was sent ends, unless the
    /// pod takes it again in this pass.
    pub fn new(
        cache: &'a ClusterCache,
        availability: &'a Availability<'a>,
        mut turns: Vec<Turn>,
        now: Timestamp,
    ) -> Self {
        turns.retain_mut(|turn| {
            let pod = cache.pods.get(&turn.pod_uid);
            if let Some(pod) = pod.filter(|pod| pod.is_staying()) {
                return availability.is_being_removed(pod);
            }
            let gone_by = pod.and_then(|pod| pod.deletes_at).unwrap_or(now).max(now);
            let limit = stored(after(gone_by, cache.approval_policy.limits.replacement_timeout));
            let until = turn.until.get_or_insert(limit).0;
            !has_timed_out(cache, until, now)
                && !availability.is_replaced(&turn.workload, turn.ready_pods)
        });
        Self { cache, availability, now, turns }
    }

    /// What a pod waits for, where replicas leave one at a time. `filed` and `started` are the drain's.
    pub fn obstacle(&self, pod: &Pod, filed: Timestamp, started: Timestamp) -> Option<String> {
        // Asks the cache, not `Availability`: a pod may have become Ready since its removal was lost.
        let is_down = self.cache.health(pod, self.now) == PodHealth::Down;
        let workload = replicated(pod).filter(|_| !is_down)?;
        let patience = self.cache.approval_policy.limits.replacement_timeout;
        // A replica that is still starting may replace one from an earlier drain. New replicas
        // cannot hold a drain for ever.
        let is_starting = |other: &Pod| {
            let recent = before(filed.min(started), patience)..after(started, patience);
            let created = other.created.filter(|created| recent.contains(created));
            other.is_staying()
                && other.uid() != pod.uid()
                && self.availability.health(other) != PodHealth::Serving
                && created
                    .is_some_and(|at| !self.cache.freshness.has_waited(at, patience, self.now))
        };
        let waits = self.availability.others_in_flight(&workload, pod) > 0
            || self.cache.pods.of_workload(&workload).any(|other| is_starting(other));
        waits.then(|| {
            format!("waits until the previous replica of {workload} has a Ready replacement")
        })
    }

    /// Gives the pod a turn, if another replica could wait for it.
    pub fn take(&mut self, pod: &Pod) -> Option<&Turn> {
        let workload = replicated(pod)?;
        if let Some(held) = self.turns.iter().position(|turn| turn.pod_uid == **pod.uid()) {
            return self.turns.get(held);
        }
        let ready_pods =
            Some(self.availability.replaced_at(&workload, pod)).filter(|it| *it > 1)?;
        self.availability.await_replacement(pod.uid(), workload.clone(), ready_pods);
        self.turns.push(Turn { workload, pod_uid: pod.uid().to_string(), ready_pods, until: None });
        self.turns.last()
    }

    pub fn finish(mut self) -> Vec<Turn> {
        self.turns.sort_by(|a, b| (&a.workload, &a.pod_uid).cmp(&(&b.workload, &b.pod_uid)));
        self.turns.truncate(MAX_LISTED);
        self.turns
    }
}
