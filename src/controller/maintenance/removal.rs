//! How and when one pod is removed: budgets, retries and the deadline.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::filters::{DISABLE_EVICTION, DrainContext, DrainObstacle};
use super::surge::Scaling;
use crate::api::Method;
use crate::cluster::RemovalAnswer;
use crate::controller::cache::ClusterCache;
use crate::controller::{after, before};
use crate::model::{Pod, grace_within};

/// Time for a pass and a call, on top of the pod's grace.
const MARGIN: Duration = Duration::from_secs(2);
const SECOND: Duration = Duration::from_secs(1);
/// How long a call may take to show its effect, where its answer does not tell.
pub const UNSEEN_EFFECT: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq)]
pub struct DrainRemoval {
    pub pod: Arc<Pod>,
    pub method: Method,
    pub grace: Duration,
    /// Where the pod leaves because its surge ends.
    pub scale_down: Option<Scaling>,
}

/// The last call about a pod.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub at: Timestamp,
    pub method: Method,
    pub by_scaling: bool,
    /// `None` while it is under way.
    pub answer: Option<RemovalAnswer>,
}

impl Attempt {
    /// Whether the pod may be leaving though the watch has not shown it.
    pub fn may_have_worked(&self) -> bool {
        self.answer.as_ref().is_none_or(|answer| answer.retry_in().is_none())
    }

    /// Like `may_have_worked`, but also true while a call that got no answer may still take effect.
    pub fn may_land(&self, cache: &ClusterCache, now: Timestamp) -> bool {
        self.may_have_worked()
            || (matches!(self.answer, Some(RemovalAnswer::Unavailable(_)))
                && !cache.freshness.has_waited(self.at, UNSEEN_EFFECT, now))
    }

    /// A scale-down may remove the other pod, if that has stopped being Ready.
    pub fn has_missed(&self, pod: &Pod, cache: &ClusterCache, now: Timestamp) -> bool {
        (self.by_scaling && self.answer.is_some() && pod.is_staying())
            && cache.freshness.has_waited(self.at, UNSEEN_EFFECT, now)
    }

    pub fn awaits_retry(&self, now: Timestamp) -> bool {
        let pause = self.answer.as_ref().and_then(RemovalAnswer::retry_in);
        pause.is_none_or(|pause| now < after(self.at, pause))
    }

    pub fn obstacle(&self) -> Option<DrainObstacle> {
        let answer = self.answer.as_ref()?;
        let option = (!matches!(answer, RemovalAnswer::Forbidden(_))).then_some(DISABLE_EVICTION);
        Some(DrainObstacle { why: answer.blocker()?, option })
    }
}

impl DrainContext<'_> {
    /// Whether the pod has no more than its grace left.
    pub fn is_out_of_time(&self, pod: &Pod) -> bool {
        let needs = self.settings.grace(pod) + MARGIN;
        self.settings.deadline.is_some_and(|deadline| self.now >= before(deadline, needs))
    }

    /// Whether a terminating pod would still be in its grace well after the deadline.
    pub fn overruns(&self, pod: &Pod) -> bool {
        (pod.deletes_at.zip(self.settings.deadline))
            .is_some_and(|(due, deadline)| due > after(deadline.max(self.now), MARGIN + SECOND))
    }

    /// Whether a terminating pod has more time left than the drain's grace.
    pub fn exceeds_grace(&self, pod: &Pod) -> bool {
        let limit = after(self.now, self.settings.grace(pod) + MARGIN + SECOND);
        pod.deletes_at.is_some_and(|due| due > limit)
    }

    /// The pod gets its grace period, or the time until the deadline if that is less.
    pub fn removal(&self, pod: &Arc<Pod>, delete: bool) -> DrainRemoval {
        let left = (self.settings.deadline)
            .map(|deadline| deadline.duration_since(self.now).try_into().unwrap_or_default());
        let delete = delete || self.settings.allowed(pod).disable_eviction;
        DrainRemoval {
            pod: Arc::clone(pod),
            method: if delete { Method::Delete } else { Method::Evict },
            grace: grace_within(self.settings.grace(pod), left),
            scale_down: None,
        }
    }

    /// Whether a budget says how many of the pod's replicas may go.
    pub fn budgeted(&self, pod: &Pod) -> bool {
        !self.settings.allowed(pod).disable_eviction && self.cache.budgets_of(pod).next().is_some()
    }

    pub fn budget_obstacle(&self, pod: &Pod) -> Option<DrainObstacle> {
        if self.settings.allowed(pod).disable_eviction {
            return None;
        }
        let why = self.availability.budget_refusal(pod)?;
        Some(DrainObstacle::new(why, DISABLE_EVICTION))
    }
}
