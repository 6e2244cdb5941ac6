//! How bailiff and its peers do on a simulated fleet.

use std::ops::Range;

use super::cluster::leaks;
use super::peers::PredictLinear;
use super::run::Run;
use super::workloads::{Kind, STEP, WATCHED, Workload};
use crate::model::{Leak, LeakVerdict};

/// bailiff, and then each of [`PredictLinear::USUAL`].
pub const JUDGES: usize = 1 + PredictLinear::USUAL.len();
const READINGS_AN_HOUR: u32 = 12;
/// A leak is looked at about this often in its time.
const LOOKS: f64 = 100.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    pub yes: u32,
    pub all: u32,
}

impl Share {
    pub fn count(&mut self, yes: bool) {
        (self.yes, self.all) = (self.yes + u32::from(yes), self.all + 1);
    }

    pub fn percent(self) -> f64 {
        f64::from(self.yes) * 100.0 / f64::from(self.all)
    }

    pub fn sum(each: impl Iterator<Item = Self>) -> Self {
        each.fold(Self::default(), |a, b| Self { yes: a.yes + b.yes, all: a.all + b.all })
    }
}

pub type ByJudge = [Share; JUDGES];

pub fn named(listed: &[Leak]) -> Option<&Leak> {
    listed.iter().find(|leak| leak.verdict == LeakVerdict::Leaking)
}

fn verdicts(run: &Run, listed: &[Leak]) -> [bool; JUDGES] {
    std::array::from_fn(|judge| match judge.checked_sub(1) {
        None => named(listed).is_some(),
        Some(peer) => run.replicas.iter().any(|it| PredictLinear::USUAL[peer].fires(&it.readings)),
    })
}

fn count(shares: &mut ByJudge, verdicts: [bool; JUDGES]) {
    shares.iter_mut().zip(verdicts).for_each(|(share, yes)| share.count(yes));
}

fn either(so_far: &mut [bool; JUDGES], now: [bool; JUDGES]) {
    so_far.iter_mut().zip(now).for_each(|(so_far, now)| *so_far |= now);
}

fn workloads(kind: Kind, seeds: &Range<u64>) -> impl Iterator<Item = Workload> {
    seeds.clone().map(move |seed| Workload::draw(kind, seed.wrapping_mul(16) + kind as u64))
}

#[derive(Debug, Default)]
pub struct OfKind {
    /// For each hour, of the workloads that exist then.
    accused_at: Vec<ByJudge>,
    pub ever_accused: ByJudge,
    pub too_early: Share,
}

impl OfKind {
    fn score(kind: Kind, seeds: &Range<u64>) -> Self {
        let accused_at = vec![ByJudge::default(); WATCHED as usize + 1];
        let mut score = Self { accused_at, ..Self::default() };
        for workload in workloads(kind, seeds) {
            let mut ever = [false; JUDGES];
            Run::through(&workload, WATCHED, |run, step| {
                if step.is_multiple_of(READINGS_AN_HOUR) {
                    let hour = step / READINGS_AN_HOUR;
                    let listed = leaks(&run.nodes, hour.into());
                    let accused = verdicts(run, &listed);
                    count(&mut score.accused_at[hour as usize], accused);
                    either(&mut ever, accused);
                    score.too_early.count(!listed.is_empty() && !accused[0]);
                }
            });
            count(&mut score.ever_accused, ever);
        }
        score
    }
}

pub struct Healthy(pub [OfKind; Kind::HEALTHY.len()]);

impl Healthy {
    /// One workload of each kind for each seed.
    pub fn score(seeds: &Range<u64>) -> Self {
        std::thread::scope(|scope| {
            let threads = Kind::HEALTHY.map(|kind| scope.spawn(move || OfKind::score(kind, seeds)));
            Self(threads.map(|thread| thread.join().unwrap()))
        })
    }

    fn each_hour(&self, judge: usize) -> impl Iterator<Item = Share> {
        let at = move |hour: usize| Share::sum(self.0.iter().map(|it| it.accused_at[hour][judge]));
        (0..=WATCHED as usize).map(at)
    }

    /// The hour, and the percentage.
    pub fn worst(&self, judge: usize) -> (usize, f64) {
        let each = self.each_hour(judge).map(Share::percent).enumerate();
        each.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
    }

    pub fn mean(&self, judge: usize) -> f64 {
        Share::sum(self.each_hour(judge)).percent()
    }
}

#[derive(Debug, Default)]
pub struct Leaky {
    /// For each kind.
    pub named_in_time: [ByJudge; Kind::LEAKS.len()],
    /// The same for the leaks that take less than a day.
    pub fast_named_in_time: ByJudge,
    /// Of the moments in the second half of a leak's time.
    pub named_later: ByJudge,
    /// Of bailiff's forecasts for leaks that are not restarted.
    pub within_range: Share,
    /// Each one's latest time over its earliest.
    pub widths: Vec<f64>,
}

impl Leaky {
    pub fn score(seeds: &Range<u64>) -> Self {
        let mut score = Self::default();
        for (index, kind) in Kind::LEAKS.into_iter().enumerate() {
            workloads(kind, seeds).for_each(|workload| score.add(index, &workload));
        }
        score
    }

    fn add(&mut self, index: usize, workload: &Workload) {
        let leak = workload.leak.as_ref().unwrap();
        let (ends, every) = (leak.begins + leak.takes, (leak.takes / STEP / LOOKS).max(1.0) as u32);
        let mut in_time = [false; JUDGES];
        Run::through(workload, ends - STEP / 2.0, |run, step| {
            let time = f64::from(step) * STEP;
            if time <= leak.begins || !step.is_multiple_of(every) {
                return;
            }
            let listed = leaks(&run.nodes, time);
            if time < leak.begins + leak.takes / 2.0 {
                either(&mut in_time, verdicts(run, &listed));
            } else {
                count(&mut self.named_later, verdicts(run, &listed));
            }
            if let Some(named) = named(&listed).filter(|_| workload.kind != Kind::LeakWithRestarts)
            {
                let range = named.forecast.earliest_seconds..=named.forecast.latest_seconds;
                self.within_range.count(range.contains(&(((ends - time) * 3600.0) as u64)));
                self.widths.push(*range.end() as f64 / *range.start().max(&1) as f64);
            }
        });
        count(&mut self.named_in_time[index], in_time);
        if leak.takes < 24.0 {
            count(&mut self.fast_named_in_time, in_time);
        }
    }

    pub fn named(&self, judge: usize) -> f64 {
        Share::sum(self.named_in_time.iter().map(|shares| shares[judge])).percent()
    }
}

/// The targets need thousands of workloads, and `make bench-leaks` has those. With these few, the
/// bounds allow for chance.
#[test]
fn a_small_fleet_has_its_leaks_named_in_time_and_few_healthy_workloads_accused() {
    let (healthy, leaky) = (Healthy::score(&(0..12)), Leaky::score(&(0..20)));
    assert!(leaky.named(0) >= 90.0, "{:?}", leaky.named_in_time);
    assert!(healthy.mean(0) <= 1.0, "{}", healthy.mean(0));
    assert!(leaky.within_range.percent() >= 80.0, "{:?}", leaky.within_range);
    for peer in 1..JUDGES {
        assert!(leaky.named(peer) < 90.0 || healthy.mean(peer) > 1.0, "peer {peer} does as well");
    }
}

#[test]
fn predict_linear_extends_a_line_and_waits_for_an_hour() {
    let rule = PredictLinear { window: 1.0, horizon: 4.0 };
    let line: Vec<_> = (0..=72).map(|step| f64::from(step) * STEP * 0.11).collect();
    assert!((rule.predict(&line).unwrap() - 1.1).abs() < 1e-9);
    assert!(!rule.fires(&line));
    assert!(PredictLinear { horizon: 4.2, ..rule }.fires(&line));
}
