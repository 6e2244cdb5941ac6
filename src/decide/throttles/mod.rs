//! Slows a leak that is too fast for a graceful end, for no longer than there is a reason.
//!
//! ```text
//! own limit    line set ──► held back ──► ordered ──► given room to shut down ──► lifted
//! node                      held back ──► ordered ──► given room to shut down ──► lifted
//! ```

mod culprit;
mod lines;
mod throttle;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use culprit::slow_culprits;
pub use lines::set_lines;
use serde::{Deserialize, Serialize};
pub use throttle::Throttle;

use super::action::{Announcement, DropReason};
use super::detect::{PerRun, Thresholds, Throttled};
use super::inputs::Inputs;
use super::remedy::Ledger;
use super::remedy::admission::Admission;
use super::tuning::THROTTLE_STALL_LASTS;
use crate::model::{MemoryHigh, Moment, Pod, ThrottleReport, Uid};

/// A multiple of every page size, so that the kernel keeps the value as it is.
const ALIGNMENT: u64 = 64 << 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Throttles {
    pub active: BTreeMap<Uid, Throttle>,
    /// Set beforehand, and not yet reached.
    lines: Vec<MemoryHigh>,
    /// Pods whose throttle ran out or was denied. They get no other until a container has restarted.
    spent: BTreeMap<Uid, Arc<Pod>>,
    last_active: Option<Moment>,
    /// When the snapshot was taken in which culprits were last sought.
    judged: Option<Moment>,
}

/// The rest of the engine's state, which throttles only read.
#[derive(Clone, Copy)]
pub struct NodeSituation<'a> {
    pub admission: Admission<'a>,
    pub thresholds: &'a Thresholds,
    pub ledgers: &'a PerRun<Ledger>,
}

fn is_on(inputs: &Inputs) -> bool {
    inputs.policy.longest_throttle.is_some() && inputs.no_throttle.is_none() && !inputs.is_paused()
}

fn has_same_containers(then: &Pod, now: &Pod) -> bool {
    then.containers.iter().all(|old| now.containers.iter().any(|it| it.id == old.id))
}

impl Throttles {
    /// All that should be set on the node.
    pub fn wanted(&self) -> Vec<MemoryHigh> {
        let lines = self.lines.iter().filter(|line| !self.active.contains_key(&line.pod));
        let all = self.active.values().map(|it| &it.high).chain(lines);
        all.map(|it| MemoryHigh { bytes: it.bytes / ALIGNMENT * ALIGNMENT, ..it.clone() }).collect()
    }

    pub fn effect(&self, now: Moment) -> Throttled {
        Throttled {
            signals: self.active.values().filter_map(|it| it.source.signal()).collect(),
            explains_a_stall: self.last_active.is_some_and(|at| now <= at + THROTTLE_STALL_LASTS),
        }
    }

    pub fn report(&self, now: Moment) -> Vec<ThrottleReport> {
        self.active.values().map(|it| it.report(now)).collect()
    }

    fn may_begin(&self, pod: &Pod) -> bool {
        !self.active.contains_key(pod.uid()) && !self.spent.contains_key(pod.uid())
    }

    fn begin(&mut self, throttle: Throttle, announcements: &mut Vec<Announcement>) {
        let (pod, source) = (Arc::clone(&throttle.pod), throttle.source.clone());
        announcements.push(Announcement::Throttled {
            pod,
            source,
            reason: throttle.reason.clone(),
        });
        self.active.insert(throttle.pod.uid().clone(), throttle);
    }
}

/// Lifts the throttles that have lost their ground, and makes room for the pods that shut down.
pub fn review(
    throttles: &mut Throttles,
    node: NodeSituation,
    announcements: &mut Vec<Announcement>,
) {
    let NodeSituation { admission, thresholds, ledgers } = node;
    let Admission { inputs, now, .. } = admission;
    let is_as_it_was =
        |then: &Pod| inputs.pods.get(then.uid()).is_some_and(|it| has_same_containers(then, it));
    throttles.spent.retain(|_, then| is_as_it_was(then));
    let has_lines = is_on(inputs) && inputs.policy.container_limits.is_some();
    throttles.lines.retain(|line| {
        has_lines && inputs.pods.get(&line.pod).is_some_and(|it| it.has_memory_limit())
    });
    if !throttles.active.is_empty() {
        throttles.last_active = Some(now);
    }
    throttles.active.retain(|uid, throttle| {
        let Err(why) = throttle.follow(admission, thresholds, &ledgers.real) else { return true };
        if matches!(why, DropReason::Denied | DropReason::ThrottledTooLong) {
            throttles.spent.insert(Arc::clone(uid), Arc::clone(&throttle.pod));
        }
        throttles.lines.retain(|line| line.pod != *uid);
        announcements.push(Announcement::Unthrottled(Arc::clone(&throttle.pod), why));
        false
    });
}
