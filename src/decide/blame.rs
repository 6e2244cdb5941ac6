//! How much of a shortage a pod, a workload or the host has caused. The same measure serves every signal.
//!
//! ```text
//! normal = the most that it held in the first half of the time it was watched
//! growth = what it holds beyond both its request and its normal, and more if it has climbed all along
//! blame  = growth + a small share of the rest of its excess over its request
//! ```
//!
//! A warm-up, a daily peak and a collector's sawtooth become normal. A leak never does.

use std::collections::HashMap;
use std::time::Duration;

use super::history::{Gauge, History, Point, Series};
use super::tuning::{
    EARLY_UNTIL, ELDER_FACTOR, ELDER_TOLERANCE, EVEN_CLIMB_LASTS, EVEN_CLIMB_POINTS,
    FADED_CLIMB_SHARE, LATE_FROM, LEAST_EVEN_STEP_SHARE, SETTLED_WEIGHT_EARLY, SETTLED_WEIGHT_LATE,
    SHORTEST_PAUSE, SLOWDOWN_FACTOR, WATCH_A_STILL_NODE,
};
use crate::model::{Moment, Workload};

/// When the figures were read, and up to when a party's past counts towards its normal.
#[derive(Clone, Copy, Debug)]
pub struct Times {
    pub read: Moment,
    /// The start of the shortage: what took the room does not become normal by waiting.
    pub normal_until: Moment,
}

/// Amounts are in the signal's unit.
#[derive(Clone, Copy, Debug)]
pub struct Blame<'a> {
    pub usage: f64,
    pub request: f64,
    pub normal: f64,
    pub growth: f64,
    /// The same without what is only inferred from a short, even climb.
    pub seen_growth: f64,
    /// What it answers for of the rest of its excess.
    pub settled: f64,
    pub past: &'a Series,
    pub read: Moment,
}

impl<'a> Blame<'a> {
    /// `elder` is a replica that has been watched for longer.
    pub fn of(
        usage: f64,
        request: f64,
        past: &'a Series,
        elder: Option<Elder>,
        times: Times,
    ) -> Self {
        let watched = past.watched_until(times.read);
        let own = normal(past, times.normal_until).unwrap_or(usage);
        let elder = elder.filter(|elder| elder.watched >= watched * ELDER_FACTOR);
        // A warm-up is a climb too, so no climb counts below what an elder holds.
        let usual = elder.map_or(0.0, |elder| elder.normal);
        let (normal, excess) = (own.max(usual), (usage - request).max(0.0));
        let rise = (usage - normal.max(request)).max(0.0);
        let with = |climb: f64| (rise + climb).min((usage - usual.max(request)).max(0.0));
        let climb = earlier_climb(past, times.read);
        let (growth, seen_growth) = (with(climb.inferred), with(climb.seen));
        let settled = (excess - growth) * settled_weight(watched);
        Self { usage, request, normal, growth, seen_growth, settled, past, read: times.read }
    }

    pub fn total(&self) -> f64 {
        self.growth + self.settled
    }

    /// Negative within its request.
    pub fn excess(&self) -> f64 {
        self.usage - self.request
    }

    /// What it holds beyond its normal, whatever it requested.
    pub fn above_normal(&self) -> f64 {
        (self.usage - self.normal).max(0.0)
    }

    pub fn gained_since(&self, moment: Moment) -> f64 {
        self.past.low_at(moment).map_or(0.0, |then| self.usage - then)
    }

    /// How long its latest `step` of growth took, if it is still growing.
    pub fn growing(&self, step: f64) -> Option<Duration> {
        if self.above_normal() < step || self.excess() <= 0.0 {
            return None;
        }
        let began = self.past.last_at_most(self.usage - step)?;
        let took = self.read.duration_since(began.at());
        let before = self.past.last_at_most(self.usage - 2.0 * step);
        let usual = before.map(|before| began.at().duration_since(before.at()) * SLOWDOWN_FACTOR);
        let allowed = usual.unwrap_or(Duration::MAX).clamp(SHORTEST_PAUSE, WATCH_A_STILL_NODE);
        (took <= allowed).then_some(took)
    }

    /// When the latest half of its growth began, if that is at least `span` ago and it still grows.
    pub fn has_grown_for(&self, span: Duration) -> Option<Moment> {
        let half = self.growth.min(self.above_normal()) / 2.0;
        let began = self.past.last_at_most(self.usage - half)?.at();
        let took = self.read.duration_since(began);
        (took >= span && self.gained_since(self.read - took / 4) >= half / 4.0 * FADED_CLIMB_SHARE)
            .then_some(began)
    }
}

fn normal(past: &Series, until: Moment) -> Option<f64> {
    past.peak_until(past.start()? + past.watched_until(until) / 2)
}

fn settled_weight(watched: Duration) -> f64 {
    let orders = |span: Duration| span.max(EARLY_UNTIL).div_duration_f64(EARLY_UNTIL).ln();
    let late = (orders(watched) / orders(LATE_FROM)).min(1.0);
    SETTLED_WEIGHT_EARLY + (SETTLED_WEIGHT_LATE - SETTLED_WEIGHT_EARLY) * late
}

#[derive(Default)]
struct Rise {
    /// Within the time that it was watched.
    seen: f64,
    inferred: f64,
}

/// How much of its normal a party owes to a climb that still goes on. It must have grown in each of
/// the last three quarters of its past, and is taken to have grown as fast before.
fn earlier_climb(past: &Series, now: Moment) -> Rise {
    let quarter = past.watched_until(now) / 4;
    let points = [3, 2, 1].map(|ago| past.between(now - quarter * ago, now - quarter * (ago - 1)));
    let [Some(second), Some(third), Some(last)] = points.map(extremes) else {
        return Rise::default();
    };
    let steps = [third.low - second.low, last.low - third.low, last.peak - third.peak];
    let least = steps.into_iter().fold(f64::MAX, f64::min).max(0.0);
    let never_fell = third.low >= second.peak - least / 2.0 && last.low >= third.peak - least / 2.0;
    let is_even = never_fell
        && least >= steps[0] * FADED_CLIMB_SHARE
        && least >= last.peak * LEAST_EVEN_STEP_SHARE
        && points.iter().all(|points| points.len() >= EVEN_CLIMB_POINTS);
    let lasted = if is_even { EVEN_CLIMB_LASTS } else { Duration::ZERO };
    let seen = least * 2.0;
    Rise { seen, inferred: seen.max(least * lasted.div_duration_f64(quarter)) }
}

struct Extremes {
    low: f64,
    peak: f64,
}

fn extremes(points: &[Point]) -> Option<Extremes> {
    let each = points.iter().map(|point| Extremes { low: point.low(), peak: point.peak() });
    each.reduce(|a, b| Extremes { low: a.low.min(b.low), peak: a.peak.max(b.peak) })
}

/// A replica, here or departed, whose use has settled.
#[derive(Clone, Copy, Debug)]
pub struct Elder {
    normal: f64,
    watched: Duration,
}

/// For each workload, the settled replica that was watched longest.
pub fn elders(history: &History, gauge: Gauge) -> HashMap<&Workload, Elder> {
    let settled = |past: &Series| {
        let (latest, normal) = past.latest().and_then(|it| Some((it, normal(past, it.at())?)))?;
        let beyond = latest.peak() - normal + earlier_climb(past, latest.at()).inferred;
        (beyond <= normal * ELDER_TOLERANCE)
            .then(|| Elder { normal, watched: past.watched_until(latest.at()) })
    };
    let mut elders: HashMap<_, Elder> = HashMap::new();
    for pod in history.all_pods().filter(|pod| !pod.was_victim) {
        if let Some(workload) = &pod.workload
            && let Some(elder) = settled(pod.series(gauge))
            && elders.get(workload).is_none_or(|known| known.watched < elder.watched)
        {
            elders.insert(workload, elder);
        }
    }
    elders
}
