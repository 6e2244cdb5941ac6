//! How much more a replica can take before it reaches its limit or fills its node.

use std::collections::BTreeMap;
use std::time::Duration;

use super::outline::{DAY_HOURS, Knot, Outline, span};
use crate::api::{Accounting, Signal};
use crate::decide::history::{Gauge, History, Point, Series, Track};
use crate::model::{Ceiling, Moment};

#[derive(Clone, Debug)]
pub struct Room<'a> {
    limit: Option<f64>,
    /// What the node had available, and its hard threshold, for each signal that the replica takes from.
    node: Vec<(&'a Series, f64)>,
    /// How much of the node's room goes to this replica, since others grow too.
    pub share_of_node: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Left {
    pub amount: f64,
    pub ceiling: Ceiling,
}

impl<'a> Room<'a> {
    pub fn of(track: Track, history: &'a History, thresholds: &BTreeMap<Signal, u64>) -> Self {
        let own = Gauge { signal: track.signal, figure: Accounting::Kernel };
        let node =
            history.gauges().filter(|(gauge, _)| gauge.for_pods() == own).map(|(gauge, it)| {
                (&it.available, thresholds.get(&gauge.signal).map_or(0.0, |it| *it as f64))
            });
        Self { limit: track.limit.map(|it| it as f64), node: node.collect(), share_of_node: 1.0 }
    }

    /// For how long the node has been watched.
    pub fn watched(&self, until: Moment) -> Duration {
        let each = self.node.iter().map(|(available, _)| available.watched_until(until));
        each.max().unwrap_or_default()
    }

    /// Above the replica's record, after a climb of so many hours.
    pub fn left(&self, outline: &Outline, hours: f64) -> Left {
        // The other pods' daily peak counts. One bad moment does not, and it may lie in two points.
        let busiest = |points: &[Point]| {
            let mut least = [f64::INFINITY; 3];
            for point in points {
                least[2] = least[2].min(point.low());
                least.sort_by(f64::total_cmp);
            }
            least.into_iter().rfind(|it| it.is_finite())
        };
        let on_node = self.on_node(outline.end, hours.min(DAY_HOURS), busiest);
        match self.limit.map(|limit| (limit - outline.last.record).max(0.0)) {
            Some(amount) if amount <= on_node => Left { amount, ceiling: Ceiling::Limit },
            _ => Left { amount: on_node, ceiling: Ceiling::Node },
        }
    }

    /// When a climb began. A pod is not blamed for the room that others have taken since, nor for a
    /// node that was full already.
    pub fn before(&self, outline: &Outline, start: Knot) -> f64 {
        let most = |points: &[Point]| points.iter().map(|it| it.low()).reduce(f64::max);
        let on_node = self.on_node(outline.end, start.age, most).max(start.record / 2.0);
        self.limit.map_or(on_node, |limit| on_node.min(limit - start.record))
    }

    fn on_node(&self, until: Moment, hours: f64, pick: impl Fn(&[Point]) -> Option<f64>) -> f64 {
        let above = |(available, threshold): &(&Series, f64)| {
            let picked = pick(available.between(until - span(hours), until));
            Some((picked.or_else(|| available.low_at(until))? - threshold).max(0.0))
        };
        self.node.iter().filter_map(above).fold(f64::INFINITY, f64::min) * self.share_of_node
    }
}
