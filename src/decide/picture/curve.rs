//! Turns the history's uneven points into a curve with even steps.

use std::time::Duration;

use crate::decide::blame::{Blame, Times};
use crate::decide::history::{LimitHistory, Point, Series};
use crate::decide::select::story::climb_start;
use crate::model::Moment;

const POINTS: u32 = 30;
const SHORTEST: Duration = Duration::from_secs(10);
/// Where the pod has not grown, so that no climb says how far to look back.
const WITHOUT_A_CLIMB: Duration = Duration::from_mins(30);
/// Of a pod's use. Less is not a climb.
const NOISE_SHARE: f64 = 0.02;

pub fn amount(figure: impl TryInto<i64>) -> i64 {
    figure.try_into().unwrap_or(i64::MAX)
}

/// How long the series has been on its present climb.
pub fn climb(series: &Series, now: Moment) -> Option<Duration> {
    let usage = series.latest()?.peak();
    let blame = Blame::of(usage, 0.0, series, None, Times { read: now, normal_until: now });
    let noise = (usage * NOISE_SHARE).max(1.0);
    let start = climb_start(&blame, noise).filter(|it| it.low() + noise < usage)?;
    Some(now.duration_since(series.middle_of(start)))
}

/// Which figure stands for a step.
#[derive(Clone, Copy)]
pub enum Keep {
    Least,
    Most,
}

impl Keep {
    fn of(self, point: Point) -> f64 {
        match self {
            Self::Least => point.low(),
            Self::Most => point.peak(),
        }
    }

    fn among(self, points: &[Point]) -> Option<f64> {
        points.iter().map(|point| self.of(*point)).reduce(match self {
            Self::Least => f64::min,
            Self::Most => f64::max,
        })
    }
}

/// The moments at which the curves of one picture have a point.
#[derive(Clone, Copy)]
pub struct Axis {
    end: Moment,
    pub step: Duration,
}

impl Axis {
    pub fn over(span: Duration, end: Moment) -> Self {
        let millis = (span / (POINTS - 1)).as_micros().div_ceil(1000).max(1);
        Self { end, step: Duration::from_millis(millis.try_into().unwrap_or(u64::MAX)) }
    }

    /// Shows the climb and some of the calm before it, within the time that the node was watched.
    pub fn around(climb: Option<Duration>, watched: Duration, end: Moment) -> Self {
        let wanted = climb.map_or(WITHOUT_A_CLIMB, |climb| climb + climb / 2);
        Self::over(wanted.min(watched).max(SHORTEST), end)
    }

    fn moments(self) -> impl Iterator<Item = Moment> {
        (0..POINTS).rev().map(move |back| self.end - self.step * back)
    }

    /// It begins where the series does. Between two readings it is a straight line.
    pub fn curve(self, series: &Series, keep: Keep) -> Vec<i64> {
        let points = series.points();
        let at = |moment: Moment| {
            let next = points.partition_point(|point| point.at() <= moment);
            let Some(before) = points[..next].last().copied() else {
                // Without this, a new pod's rise from nothing would be lost within its first step.
                let first = points.first().filter(|it| it.at() < moment + self.step);
                return first.map(|it| keep.of(*it));
            };
            let on_the_line = points.get(next).map_or(keep.of(before), |after| {
                let whole = after.at().duration_since(before.at());
                let part = moment.duration_since(before.at()).div_duration_f64(whole);
                keep.of(before) + (keep.of(*after) - keep.of(before)) * part
            });
            Some(keep.among(series.between(moment - self.step, moment)).unwrap_or(on_the_line))
        };
        self.moments().filter_map(at).map(|figure| figure as i64).collect()
    }

    pub fn peaks(self, past: &LimitHistory) -> Vec<i64> {
        let ages = self.moments().map(|moment| past.read_at.duration_since(moment));
        ages.filter(|age| *age <= past.watched()).map(|age| past.peak_before(age) as i64).collect()
    }
}

/// Makes the curve end in a figure that is known better than the history knows it.
pub fn ending_in(mut curve: Vec<i64>, last: Option<u64>) -> Vec<i64> {
    if let Some(last) = last {
        curve.pop();
        curve.push(amount(last));
    }
    curve
}
