//! A series without its ups and downs.

use std::time::Duration;

use crate::decide::history::{Point, Series};
use crate::decide::tuning::LEAST_READINGS;
use crate::model::Moment;

/// The kubelet's longest back-off, and the time to start a container.
pub const RESTARTS_WITHIN: Duration = Duration::from_mins(6);
pub const DAY_HOURS: f64 = 24.0;

/// What is known at the time of one point.
#[derive(Clone, Copy, Debug)]
pub struct Knot {
    /// In hours before the end.
    pub age: f64,
    /// The least from then on: what it never gave back.
    pub floor: f64,
    /// The most up to then.
    pub record: f64,
    /// The deepest fall from then on, up to the last record.
    pub fall: f64,
}

/// Two lines that never fall. A leak lifts both; a daily peak or a sawtooth lifts neither for long.
#[derive(Debug)]
pub struct Outline {
    /// Oldest first.
    pub knots: Vec<Knot>,
    pub last: Knot,
    pub end: Moment,
}

pub fn hours(span: Duration) -> f64 {
    span.as_secs_f64() / 3600.0
}

pub fn span(hours: f64) -> Duration {
    Duration::try_from_secs_f64(hours.max(0.0) * 3600.0).unwrap_or(Duration::MAX)
}

impl Outline {
    pub fn of(series: &Series) -> Option<Self> {
        let points = while_running(series.points());
        let last = points.last().filter(|_| points.len() >= LEAST_READINGS)?;
        let mut record = 0.0f64;
        let knot = |point: &Point| {
            record = record.max(point.peak());
            Knot { age: hours(last.at().duration_since(point.at())), floor: 0.0, record, fall: 0.0 }
        };
        let mut knots: Vec<_> = points.iter().map(knot).collect();
        let mut floor = last.peak();
        for (knot, point) in knots.iter_mut().zip(points).rev() {
            knot.floor = floor;
            floor = floor.min(point.low());
        }
        // A fall after the last record may be the end of the growth, and is no noise.
        let (mut later_low, mut fall) = (f64::MAX, 0.0f64);
        for (knot, point) in knots.iter_mut().zip(points).rev().filter(|it| it.0.record < record) {
            fall = fall.max(point.peak() - later_low);
            later_low = later_low.min(point.low());
            knot.fall = fall;
        }
        Some(Self { last: *knots.last()?, knots, end: last.at() })
    }

    pub fn watched(&self) -> f64 {
        self.knots.first().map_or(0.0, |first| first.age)
    }

    /// The time between the last two points.
    pub fn last_gap(&self) -> f64 {
        self.knots.iter().rev().nth(1).map_or(0.0, |knot| knot.age)
    }

    /// On a straight line between two points.
    pub fn at(&self, age: f64) -> Knot {
        let next = self.knots.partition_point(|knot| knot.age > age);
        let (Some(before), Some(after)) =
            (self.knots.get(next.saturating_sub(1)), self.knots.get(next))
        else {
            return self.last;
        };
        let part = if next == 0 { 0.0 } else { (before.age - age) / (before.age - after.age) };
        let mix = |a: f64, b: f64| a + (b - a) * part;
        let (floor, record) = (mix(before.floor, after.floor), mix(before.record, after.record));
        Knot { age, floor, record, fall: before.fall }
    }
}

impl Knot {
    pub fn middle(self) -> f64 {
        (self.floor + self.record) / 2.0
    }
}

/// Without the readings between the end of a process and its restart.
fn while_running(points: &[Point]) -> &[Point] {
    let Some(last) = points.last() else { return points };
    let recent = points.partition_point(|point| point.at() + RESTARTS_WITHIN < last.at());
    let held = points[recent..].iter().map(|point| point.peak()).fold(0.0, f64::max);
    let ran = points[recent..].iter().rposition(|point| point.low() >= held / 4.0);
    &points[..ran.map_or(points.len(), |index| recent + index + 1)]
}
