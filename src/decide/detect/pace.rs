//! When to look again: rarely while there is room, and often as it runs out.

use std::time::Duration;

use super::threshold::ThresholdTracker;
use super::view::{LevelView, is_calm};
use crate::api::Resource;
use crate::decide::inputs::{Feed, Inputs};
use crate::decide::tuning::*;
use crate::model::{Moment, QuickSample, UsageSnapshot};

/// A level that is on and has a reading.
type Live<'a> = (&'a ThresholdTracker, &'a LevelView);

/// How to wait for the next decision.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// How long the node needs, at worst, to reach its next threshold.
    pub quick_sample_every: Duration,
    /// When a decision is due, even if nothing has moved.
    pub next_deadline: Moment,
    spare_bytes: u64,
    spare_tasks: u64,
}

impl Pace {
    /// `timers_run` if there is a recent shortage, a victim or a plugin to keep track of.
    pub(in crate::decide) fn of<'a>(
        levels: impl Iterator<Item = Live<'a>>,
        inputs: &Inputs,
        timers_run: bool,
        now: Moment,
    ) -> Self {
        let (mut every, mut is_idle) = (SAMPLE_SLOWEST, !timers_run);
        let (mut spare_bytes, mut spare_tasks) = (u64::MAX, u64::MAX);
        for (tracker, view) in levels {
            let (spare, fastest) = match tracker.signal.resource() {
                Resource::Memory => (&mut spare_bytes, FASTEST_BYTES),
                Resource::Pid => (&mut spare_tasks, FASTEST_TASKS),
                Resource::Disk => continue,
            };
            *spare = (distance(view) / QUICK_SAMPLE_SLACK).min(*spare);
            every = every.min(wait(tracker, view, fastest));
            // By the lower figure, since that is the one that counts once the node thrashes.
            let kubelet = inputs.reading(tracker.signal, now).and_then(|it| it.kubelet_available);
            is_idle &= is_calm(view.available.min(kubelet.unwrap_or(u64::MAX)), view.threshold);
        }
        let longest = if is_idle { DECIDE_WHEN_IDLE } else { SAMPLE_SLOWEST };
        let next_deadline = now + (every * QUICK_SAMPLES_PER_DECISION).min(longest);
        Self { quick_sample_every: every, next_deadline, spare_bytes, spare_tasks }
    }

    /// Also wakes at `moment`, and once the memory has moved by `bytes`.
    pub(in crate::decide) fn or_sooner(self, moment: Moment, bytes: u64, now: Moment) -> Self {
        Self {
            quick_sample_every: self
                .quick_sample_every
                .min(moment.duration_since(now).max(SAMPLE_RESTING)),
            next_deadline: self.next_deadline.min(moment),
            spare_bytes: self.spare_bytes.min(bytes),
            ..self
        }
    }

    /// Whether the node has moved too little to have come near a threshold, from either side.
    pub fn is_still(&self, then: &QuickSample, now: &QuickSample) -> bool {
        let within = |spare, then: Option<u64>, now: Option<u64>| match (then, now) {
            (Some(then), Some(now)) => then.abs_diff(now) < spare,
            _ => then == now,
        };
        within(self.spare_bytes, then.machine_memory, now.machine_memory)
            && within(self.spare_bytes, then.pods_memory, now.pods_memory)
            && within(self.spare_tasks, then.tasks, now.tasks)
    }
}

/// To the threshold, or to the point past it where all waiting ends.
fn distance(view: &LevelView) -> u64 {
    let critical = share(view.threshold, CRITICAL_SHARE);
    let to_critical = view.available.checked_sub(critical).unwrap_or(u64::MAX);
    view.available.abs_diff(view.threshold).min(to_critical)
}

fn wait(tracker: &ThresholdTracker, view: &LevelView, fastest: f64) -> Duration {
    let shortest = match tracker.lost_lately() >= distance(view) as f64 {
        _ if !view.policy.hold.is_zero() => {
            (view.policy.hold / SAMPLES_PER_WAIT).max(SAMPLE_CROSSED)
        }
        true => SAMPLE_CLOSING_IN,
        false if view.crossed() => SAMPLE_CROSSED,
        false => SAMPLE_RESTING,
    };
    let headroom = view.available.saturating_sub(view.threshold);
    SAMPLE_SLOWEST.mul_f64((headroom as f64 / fastest).min(1.0)).max(shortest)
}

/// Why the pods should be read now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SnapshotNeed {
    Routine,
    /// The figure has moved, and a victim may be due.
    Urgent,
}

/// `at_least_every` is the longest that the caller can do without one.
pub fn snapshot_need<'a>(
    levels: impl Iterator<Item = Live<'a>>,
    inputs: &Inputs,
    feed: Feed,
    at_least_every: Duration,
    now: Moment,
) -> Option<SnapshotNeed> {
    let Some(snapshot) = &inputs.measured(feed).snapshot else {
        return Some(SnapshotNeed::Routine);
    };
    let is_old = now.duration_since(snapshot.sample.at) >= at_least_every;
    (levels.filter(|(tracker, _)| Feed::of(tracker.signal) == feed))
        .filter_map(|level| need_of_level(level, inputs, snapshot, now))
        .chain(is_old.then_some(SnapshotNeed::Routine))
        .max()
}

fn need_of_level(
    (tracker, view): Live,
    inputs: &Inputs,
    snapshot: &UsageSnapshot,
    now: Moment,
) -> Option<SnapshotNeed> {
    let (feed, age) = (Feed::of(tracker.signal), now.duration_since(snapshot.sample.at));
    let (threshold, current) = (view.threshold, view.available);
    let near = current < threshold.saturating_add(share(threshold, NEAR_SHARE));
    // Short of a threshold, only a stall needs the pods' figures to be fresh.
    let stall = inputs.reading(tracker.signal, now)?.stall;
    let pressing =
        tracker.short_since().is_some() || stall.is_some_and(|it| it.avg10 >= STALL_WORTH_WATCHING);
    let every = feed.span(if pressing { SNAPSHOT_SHORT } else { SNAPSHOT_NEAR });
    let routine = (near && age >= every).then_some(SnapshotNeed::Routine);
    let Some(counted) = view.gauge.available(snapshot) else { return routine };

    let least_step = share(threshold, SNAPSHOT_STEP_SHARE).max(1);
    let critical = share(threshold, CRITICAL_SHARE);
    let crossing = (current < threshold && counted >= threshold)
        || (current <= critical && counted > critical);
    // A crossing by a hair may be covered by an earlier victim, so look again each time its depth doubles.
    let [depth, counted_depth] = [current, counted].map(|figure| threshold.saturating_sub(figure));
    let deepened = feed == Feed::Cgroups
        && counted_depth < least_step
        && depth > counted_depth.saturating_mul(2);
    // The steps shrink as the node stops being calm, so that the history shows how it got there.
    let beyond_calm = current.min(counted).saturating_sub(threshold.saturating_mul(CALM_FACTOR));
    let moved = current.abs_diff(counted) >= (beyond_calm / 2).max(least_step)
        && age >= feed.span(SNAPSHOT_REST);
    (crossing || deepened || moved).then_some(SnapshotNeed::Urgent).or(routine)
}
