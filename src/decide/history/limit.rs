//! The most that a container, or a pod with a limit of its own, has held so far.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::series::Series;
use crate::decide::tuning::{
    LEAST_RISE_SHARE, LIMITS_READ_SLOWEST, LONGEST_WARM_UP, SAMPLE_SLOWEST, SHORTEST_PAUSE, share,
};
use crate::model::{LimitReading, Moment, Pod};

/// It begins when the pod is Ready, and ends with the container.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LimitHistory {
    /// `None` for the pod's own limit.
    pub container: Option<String>,
    pub limit: u64,
    pub held: u64,
    pub read_at: Moment,
    /// Its peak when it first paused, or had been growing too long for a warm-up.
    pub warm_peak: Option<u64>,
    container_ids: Vec<String>,
    /// Only the record counts, so a collector's sawtooth is flat here.
    peaks: Series,
    /// When the peak last rose by a notable step, and to what.
    last_rise: (Moment, u64),
}

impl LimitHistory {
    /// Whose limit it is, as the start of a sentence.
    pub fn subject(&self) -> String {
        self.container.as_ref().map_or("The pod".into(), |name| format!("The container {name}"))
    }

    pub(super) fn new(pod: &Pod, reading: &LimitReading, at: Moment) -> Self {
        let containers = pod.containers_under(reading.container.as_deref());
        let mut peaks = Series::default();
        peaks.record(at, reading.held);
        Self {
            container: reading.container.clone(),
            limit: reading.limit,
            held: reading.held,
            read_at: at,
            warm_peak: None,
            container_ids: containers.map(|it| it.id.clone()).collect(),
            peaks,
            last_rise: (at, reading.held),
        }
    }

    /// Whether the same containers still run.
    pub fn is_of(&self, pod: &Pod) -> bool {
        pod.containers_under(self.container.as_deref()).map(|it| &it.id).eq(&self.container_ids)
    }

    pub(super) fn record(&mut self, reading: &LimitReading, at: Moment) {
        let peak = self.peak() as u64;
        if reading.held > peak {
            // Fast growth wakes the agent, so it has begun only just now, unless the agent was away.
            let was_watching = at <= self.read_at + LIMITS_READ_SLOWEST + SAMPLE_SLOWEST;
            let flat_until = if was_watching { at - SAMPLE_SLOWEST } else { self.read_at };
            let flat_until = flat_until.max(self.read_at);
            if self.peaks.latest().is_some_and(|last| last.at() + SAMPLE_SLOWEST / 2 < flat_until) {
                self.peaks.record(flat_until, peak);
            }
            self.peaks.record(at, reading.held);
        }
        if reading.held > self.last_rise.1 + share(reading.limit, LEAST_RISE_SHARE) {
            self.last_rise = (at, reading.held);
        }
        (self.limit, self.held, self.read_at) = (reading.limit, reading.held, at);
        if at >= self.last_rise.0 + SHORTEST_PAUSE || self.watched() >= LONGEST_WARM_UP {
            self.warm_peak.get_or_insert(peak);
        }
    }

    pub fn is_warm(&self) -> bool {
        self.warm_peak.is_some()
    }

    pub fn watched(&self) -> Duration {
        self.peaks.watched_until(self.read_at)
    }

    pub fn peak(&self) -> f64 {
        self.peaks.latest().map_or(0.0, |point| point.peak())
    }

    /// What the peak gained in the seconds up to its last rise.
    pub fn last_step(&self) -> f64 {
        let (at, to) = self.last_rise;
        to as f64 - self.peak_before(self.read_at.duration_since(at) + LIMITS_READ_SLOWEST)
    }

    /// What is left above the peak.
    pub fn room(&self) -> f64 {
        (self.limit as f64 - self.peak()).max(0.0)
    }

    /// The peak so long before the last reading, on a straight line between two points.
    pub fn peak_before(&self, span: Duration) -> f64 {
        let (points, moment) = (self.peaks.points(), self.read_at - span);
        let next = points.partition_point(|point| point.at() <= moment);
        let (Some(before), Some(after)) = (points.get(next.saturating_sub(1)), points.get(next))
        else {
            return self.peak();
        };
        let whole = after.at().duration_since(before.at()).max(Duration::from_micros(1));
        let part = moment.duration_since(before.at()).div_duration_f64(whole);
        before.peak() + (after.peak() - before.peak()) * part
    }

    /// How long before the last reading the peak passed `amount`, unless it was above it from the start.
    pub fn age_of(&self, amount: f64) -> Option<Duration> {
        let points = self.peaks.points();
        let next = points.partition_point(|point| point.peak() <= amount);
        let (before, after) = (points.get(next.checked_sub(1)?)?, points.get(next)?);
        let part = (amount - before.peak()) / (after.peak() - before.peak());
        let moment = before.at() + after.at().duration_since(before.at()).mul_f64(part);
        Some(self.read_at.duration_since(moment))
    }
}
