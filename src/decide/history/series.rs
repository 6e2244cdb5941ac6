//! One amount over time, in a bounded number of points.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::decide::tuning::{
    COARSEST_SHARE_OF_AGE, COARSEST_SHARE_OF_SERIES, FINEST_STEP, HISTORY_SPAN, POINTS_PER_STEP,
};
use crate::model::Moment;

/// The least and the most that was read after the point before, up to this one's time. Seven digits
/// are enough, and a node has tens of thousands of points.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point(Moment, f32, f32);

impl Point {
    pub fn at(self) -> Moment {
        self.0
    }

    pub fn low(self) -> f64 {
        self.1.into()
    }

    pub fn peak(self) -> f64 {
        self.2.into()
    }

    fn joined(self, later: Self) -> Self {
        Self(later.0, self.1.min(later.1), self.2.max(later.2))
    }
}

/// Oldest first. Older points cover more time; the first and the last are single readings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series(Vec<Point>);

impl Series {
    pub const EMPTY: &Self = &Self(Vec::new());

    pub fn record(&mut self, at: Moment, amount: u64) {
        let at = self.0.last().map_or(at, |last| last.at().max(at));
        if self.0.len().is_multiple_of(POINTS_PER_STEP) {
            self.thin(at);
        }
        // A vector that doubled would waste a quarter of the history's memory.
        if self.0.len() == self.0.capacity() {
            self.0.reserve_exact(POINTS_PER_STEP);
        }
        self.0.push(Point(at, amount as f32, amount as f32));
    }

    fn thin(&mut self, now: Moment) {
        let expired = self.0.partition_point(|point| now.duration_since(point.at()) > HISTORY_SPAN);
        self.0.drain(..expired);
        let coarsest = self.watched_until(now) / COARSEST_SHARE_OF_SERIES;
        let mut kept = 2;
        for next in 2..self.0.len() {
            let point = self.0[next];
            let by_age = (now.duration_since(point.at()) / COARSEST_SHARE_OF_AGE).max(FINEST_STEP);
            if point.at().duration_since(self.0[kept - 2].at()) <= by_age.min(coarsest) {
                self.0[kept - 1] = self.0[kept - 1].joined(point);
            } else {
                self.0[kept] = point;
                kept += 1;
            }
        }
        self.0.truncate(kept);
    }

    pub fn points(&self) -> &[Point] {
        &self.0
    }

    pub fn start(&self) -> Option<Moment> {
        Some(self.0.first()?.at())
    }

    pub fn latest(&self) -> Option<Point> {
        self.0.last().copied()
    }

    pub fn watched_until(&self, until: Moment) -> Duration {
        self.start().map_or(Duration::ZERO, |start| until.duration_since(start))
    }

    /// The points after `from`, up to `until`.
    pub fn between(&self, from: Moment, until: Moment) -> &[Point] {
        let index = |moment| self.0.partition_point(|point| point.at() <= moment);
        self.0.get(index(from)..index(until)).unwrap_or_default()
    }

    /// The best guess at when a point's least amount was read.
    pub fn middle_of(&self, point: Point) -> Moment {
        let before = self.0.iter().rfind(|earlier| earlier.at() < point.at());
        let span = before
            .filter(|_| point.low() < point.peak())
            .map(|it| point.at().duration_since(it.at()));
        point.at() - span.unwrap_or_default() / 2
    }

    /// The most up to a moment, or the first reading if that came later.
    pub fn peak_until(&self, until: Moment) -> Option<f64> {
        let first = self.0.first()?.peak();
        let early = self.0.iter().take_while(|point| point.at() <= until);
        Some(early.map(|point| point.peak()).fold(first, f64::max))
    }

    /// The amount at a moment, rounded down where the series is coarse.
    pub fn low_at(&self, moment: Moment) -> Option<f64> {
        Some(self.0.iter().find(|point| point.at() >= moment)?.low())
    }

    /// The least since a moment, the reading just before it included.
    pub fn low_since(&self, from: Moment) -> Option<f64> {
        let first = self.0.partition_point(|point| point.at() < from).saturating_sub(1);
        self.0[first..].iter().map(|point| point.low()).reduce(f64::min)
    }

    /// The last point at which it was no more than `amount`.
    pub fn last_at_most(&self, amount: f64) -> Option<Point> {
        self.0.iter().rfind(|point| point.low() <= amount).copied()
    }

    /// The last point at which it was no less than `amount`.
    pub fn last_at_least(&self, amount: f64) -> Option<Point> {
        self.0.iter().rfind(|point| point.peak() >= amount).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn second(count: u64) -> Moment {
        Moment::default() + Duration::from_secs(count)
    }

    #[test]
    fn a_month_of_readings_stays_small_and_keeps_two_weeks_with_every_peak() {
        let (mut series, end) = (Series::default(), 30 * 86_400);
        for time in (0..=end).step_by(30) {
            series.record(second(time), if time == 20 * 86_400 { 900 } else { 100 });
            assert!(series.0.capacity() <= 72, "{} at {time}", series.0.capacity());
        }
        let days = series.watched_until(second(end)).as_secs() / 86_400;
        assert!((13..=14).contains(&days), "{days}");
        assert_eq!(series.peak_until(second(19 * 86_400)), Some(100.0));
        assert_eq!(series.peak_until(second(21 * 86_400)), Some(900.0));
    }

    #[test]
    fn a_flood_of_readings_pushes_out_no_old_one() {
        let mut series = Series::default();
        (0..1000).for_each(|hour| series.record(second(hour * 600), hour));
        for step in 0..100_000 {
            series.record(second(600_000) + Duration::from_millis(20 * step), 5000);
        }
        assert!(series.0.len() <= 80, "{}", series.0.len());
        assert!((440.0..=500.0).contains(&series.peak_until(second(300_000)).unwrap()));
    }
}
