//! When to look again: rarely while there is room, and often as it runs out.

use std::time::Duration;

use super::guard::{Guard, View};
use super::history::is_calm;
use super::{Feed, Inputs, State, World};
use crate::api::{Resource, Signal};
use crate::model::{Moment, QuickSample, UsageSnapshot};

/// The shortest wait for a node that is closing in on a threshold, and for one that rests near it.
const CLOSING_IN: Duration = Duration::from_millis(1);
const RESTING: Duration = Duration::from_millis(20);
/// The same where the moment of the crossing matters little, or has passed.
const UNHURRIED: Duration = Duration::from_millis(50);
const SLOWEST: Duration = Duration::from_secs(1);
/// Between decisions where no timer runs and every threshold is far.
const IDLE: Duration = Duration::from_secs(5);
/// A decision is due after this many glances, since they do not show everything.
const GLANCES: u32 = 50;

/// How to wait for the next decision.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// How long the node needs, at worst, to reach its next threshold.
    pub glance_every: Duration,
    pub decide_within: Duration,
    spare_bytes: u64,
    spare_tasks: u64,
}

impl Pace {
    pub fn of(state: &State, inputs: &Inputs, now: Moment) -> Self {
        let guards = state.guards.values().filter_map(|guard| Some((guard, guard.view()?)));
        let waits = guards.filter(|(_, view)| Feed::of(view.gauge.signal) == Feed::Cgroups);
        let glance_every = waits.map(|(guard, view)| wait(guard, view)).fold(SLOWEST, Ord::min);
        let spare = |resource| {
            let own =
                views(state, Feed::Cgroups).filter(|it| it.gauge.signal.resource() == resource);
            own.map(|view| view.available.abs_diff(view.threshold) / 8).min().unwrap_or(u64::MAX)
        };
        Self {
            glance_every,
            decide_within: (glance_every * GLANCES).min(if is_idle(state, inputs, now) {
                IDLE
            } else {
                SLOWEST
            }),
            spare_bytes: spare(Resource::Memory),
            spare_tasks: spare(Resource::Pid),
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

fn is_idle(state: &State, inputs: &Inputs, now: Moment) -> bool {
    // By the lower figure, since that is the one that counts once the node thrashes.
    let is_far = |view: &View| {
        let reading = inputs.reading(view.gauge.signal, now);
        let least = reading.and_then(|it| it.kubelet_available).unwrap_or(u64::MAX);
        is_calm(view.available.min(least), view.threshold)
    };
    views(state, Feed::Cgroups).all(is_far)
        && !state.guards.values().any(|guard| guard.under_pressure(inputs, now))
        && World::BOTH.into_iter().all(|world| state.ledgers[world].victims.is_empty())
        && inputs.proposals.plugins.is_empty()
}

/// The fastest loss, per second, that sampling keeps up with.
fn worst_rate(signal: Signal) -> f64 {
    if signal.resource() == Resource::Memory { (4u64 << 30) as f64 } else { 20_000.0 }
}

fn views(state: &State, feed: Feed) -> impl Iterator<Item = &View> {
    state
        .guards
        .values()
        .filter_map(|guard| guard.view())
        .filter(move |view| Feed::of(view.gauge.signal) == feed)
}

fn wait(guard: &Guard, view: &View) -> Duration {
    let distance = view.available.abs_diff(view.threshold);
    let shortest = match guard.approach.lost_lately() >= distance as f64 {
        _ if !view.policy.hold.is_zero() => UNHURRIED,
        true if !view.crossed() || distance < least_step(view) => CLOSING_IN,
        _ if view.crossed() => UNHURRIED,
        _ => RESTING,
    };
    let headroom = view.available.saturating_sub(view.threshold);
    let at_worst = (headroom as f64 / worst_rate(view.gauge.signal)).min(1.0);
    Duration::from_secs_f64(at_worst).max(shortest)
}

/// How far the figure moves between two censuses near the threshold.
fn least_step(view: &View) -> u64 {
    (view.threshold / 16).max(1)
}

/// A signal's net loss over about the last half second.
#[derive(Debug, Default)]
pub struct Approach {
    last: Option<(Moment, u64)>,
    lost: f64,
}

impl Approach {
    const FADES_IN: Duration = Duration::from_millis(500);

    pub fn observe(&mut self, available: u64, now: Moment) {
        if let Some((then, before)) = self.last.replace((now, available)) {
            let kept = (-now.duration_since(then).div_duration_f64(Self::FADES_IN)).exp();
            self.lost = (self.lost * kept + before as f64 - available as f64).max(0.0);
        }
    }

    fn lost_lately(&self) -> f64 {
        self.lost
    }
}

/// Whether the pods should be read now, given the latest sample in `inputs`.
pub fn census_due(state: &State, inputs: &Inputs, feed: Feed, now: Moment) -> bool {
    let Some(census) = &inputs.measured(feed).census else { return true };
    let age = now.duration_since(census.sample.at);
    // A killed pod is watched closely, to see it come back.
    let watching_a_kill = state.ledgers[World::Real].standing().any(|order| order.method.kills());
    age >= Duration::from_secs(feed.pick(if watching_a_kill { 1 } else { 30 }, 600))
        || (state.guards.values()).any(|guard| calls_for_census(guard, feed, inputs, census, now))
}

fn calls_for_census(
    guard: &Guard,
    feed: Feed,
    inputs: &Inputs,
    census: &UsageSnapshot,
    now: Moment,
) -> bool {
    let Some(view) = guard.view().filter(|view| Feed::of(view.gauge.signal) == feed) else {
        return false;
    };
    let (threshold, age) = (view.threshold, now.duration_since(census.sample.at));
    let Some(reading) = inputs.reading(view.gauge.signal, now) else { return false };
    let Some(current) = reading.figure(view.gauge.figure) else { return false };
    let near = current < threshold.saturating_add(threshold / 2);
    // Short of a threshold, only a stall needs the pods' figures to be fresh.
    let pressing = guard.is_short() || reading.stall.is_some_and(|stall| stall.avg10 >= 1.0);
    let routine = near && age >= Duration::from_secs(feed.pick(if pressing { 1 } else { 5 }, 20));
    let Some(counted) = view.gauge.available(census) else { return routine };
    let crossing = current < threshold && counted >= threshold;
    // A crossing by a hair may be covered by an earlier victim, so look again each time its depth doubles.
    let (depth, counted_depth) =
        (threshold.saturating_sub(current), threshold.saturating_sub(counted));
    let deepened = feed == Feed::Cgroups
        && counted_depth < least_step(view)
        && depth > counted_depth.saturating_mul(2);
    // The steps shrink towards twice the threshold, so that growth is measured from close to there.
    let step = (current.min(counted).saturating_sub(threshold.saturating_mul(2)) / 2)
        .max(least_step(view));
    let rested = age >= feed.pick(Duration::from_millis(20), Duration::from_secs(2));
    routine || crossing || deepened || (rested && current.abs_diff(counted) >= step)
}
