//! Forecasts for measured curves, beside what followed.

use super::cluster::{Node, leaks, replica};
use super::peers::PredictLinear;
use super::score::{JUDGES, Share, named};
use super::workloads::{DAY, STEP};
use crate::api::Signal;

/// The curves have no limits, so each is given one: so many times the peak of its first day.
pub const LIMITS: [f64; 4] = [1.1, 1.25, 1.5, 2.0];
const LIMIT: f64 = (4u64 << 30) as f64;

/// One forecast is counted for each spell in which a job is named, the first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Forecasts {
    pub made: u32,
    pub came_true: u32,
    /// The limit was reached, but outside the range.
    pub mistimed: u32,
    /// The curve ends before the range does.
    pub open: u32,
    /// Of the jobs that reach their limit, those named at some time before.
    pub foreseen: Share,
    /// Of the hours of the jobs that never do.
    pub accused: Share,
}

/// A job that is named again within this many hours is in the same spell.
const SAME_SPELL: f64 = 6.0;

pub fn score(rows: &[impl AsRef<[f64]>], factor: f64) -> [Forecasts; JUDGES] {
    let mut all = [Forecasts::default(); JUDGES];
    for row in rows.iter().map(AsRef::as_ref) {
        let peak = row.iter().take((DAY / STEP) as usize).copied().fold(0.0, f64::max);
        let shares: Vec<_> = row.iter().map(|value| value / (peak * factor)).collect();
        add(&mut all, &shares);
    }
    all
}

fn add(all: &mut [Forecasts; JUDGES], shares: &[f64]) {
    let reached = shares.iter().position(|share| *share >= 1.0);
    let (mut node, mut last_named) = (Node::default(), [None::<f64>; JUDGES]);
    node.add(replica("job", "job-0", Signal::Memory, Some(LIMIT as u64)), 0.0);
    for step in 0..reached.unwrap_or(shares.len()) {
        let time = step as f64 * STEP;
        node.read(Signal::Memory, time, LIMIT * 10.0, &[("job-0", shares[step] * LIMIT)]);
        for (judge, forecasts) in all.iter_mut().enumerate().filter(|_| step % 12 == 0) {
            let range = match judge.checked_sub(1).map(|peer| PredictLinear::USUAL[peer]) {
                Some(peer) => peer.fires(&shares[..=step]).then_some([0.0, peer.horizon]),
                None => named(&leaks([&node], time)).map(|leak| {
                    let range = [leak.forecast.earliest_seconds, leak.forecast.latest_seconds];
                    range.map(|seconds| seconds as f64 / 3600.0)
                }),
            };
            if reached.is_none() {
                forecasts.accused.count(range.is_some());
            }
            let Some([earliest, latest]) = range else { continue };
            if last_named[judge].replace(time).is_none_or(|last| time - last > SAME_SPELL) {
                forecasts.made += 1;
                match reached.map(|at| at as f64 * STEP - time) {
                    Some(left) if (earliest..=latest).contains(&left) => forecasts.came_true += 1,
                    Some(_) => forecasts.mistimed += 1,
                    None => forecasts.open += u32::from(time + latest > shares.len() as f64 * STEP),
                }
            }
        }
    }
    for (forecasts, named) in all.iter_mut().zip(last_named).filter(|_| reached.is_some()) {
        forecasts.foreseen.count(named.is_some());
    }
}

#[test]
fn a_forecast_comes_true_only_if_the_curve_goes_on() {
    let rising = |until: f64| -> Vec<f64> {
        (0..2880)
            .map(|step| 1.0 + (f64::from(step) * STEP - 48.0).clamp(0.0, until) / 48.0)
            .collect()
    };
    let [ours, ..] = score(&[rising(1000.0), rising(24.0), rising(0.0)], 2.0);
    assert_eq!([ours.made, ours.came_true, ours.mistimed, ours.open], [2, 1, 0, 0]);
    assert_eq!([ours.foreseen.yes, ours.foreseen.all], [1, 1]);
}
