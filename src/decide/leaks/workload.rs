//! One workload's replicas on one node, present and past.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::climb::SteadyGrowth;
use super::life::{Earlier, JudgedLife};
use super::outline::{RESTARTS_WITHIN, hours, span};
use crate::api::Signal;
use crate::decide::tuning::{LEAK_CARRIED_SHARE, LEAK_LEAST_SCORE, LEAK_MOST_EARLIER_SCORE};
use crate::model::{Growth, LEAK_SCORE, LeakForecast, Moment, Pod, Pods};

#[derive(Default)]
pub struct Replicas<'a> {
    pub running: Vec<JudgedLife<'a>>,
    pub ended: Vec<JudgedLife<'a>>,
}

/// A life that grows, or the last one of a pod that has only just restarted.
struct Growing<'a> {
    pod: &'a Pod,
    life: &'a JudgedLife<'a>,
    climb: SteadyGrowth,
    earlier: Earlier,
    /// How long ago `life` ended, if it has. It is then among the earlier ones.
    restarted_hours: Option<f64>,
}

/// What all growing pods of the node gain in an hour.
pub type NodeRates = BTreeMap<Signal, f64>;

fn points(score: f64) -> u32 {
    (score * f64::from(LEAK_SCORE)) as u32
}

fn count_pods<'a>(lives: impl Iterator<Item = &'a JudgedLife<'a>>) -> usize {
    lives.map(|life| life.pod).collect::<BTreeSet<_>>().len()
}

impl Growing<'_> {
    fn score(&self) -> f64 {
        self.earlier.score + if self.restarted_hours.is_some() { 0.0 } else { self.climb.score }
    }

    fn forecast(&self, node_rates: &NodeRates) -> LeakForecast {
        let Self { life, climb, .. } = self;
        let mut room = life.room.clone();
        let together = node_rates.get(&life.track.signal).copied().unwrap_or(0.0);
        room.share_of_node = climb.per_hour() / together.max(climb.per_hour());
        let left = room.left(&life.outline, climb.hours);
        // After a restart it has the same climb before it again.
        let again = (climb.hours - self.restarted_hours.unwrap_or(f64::MAX)).max(0.0);
        let seconds =
            |amount: f64, rate| span((again * climb.per_hour() + amount) / rate).as_secs();
        let least_left = (left.amount - climb.noise).max(left.amount / 2.0);
        LeakForecast {
            reaches: left.ceiling,
            at_usage: (life.outline.last.record + left.amount).round() as u64,
            earliest_seconds: seconds(least_left, climb.fastest),
            latest_seconds: seconds(left.amount + climb.noise, climb.slowest),
        }
    }
}

impl Replicas<'_> {
    /// Once all lives have been added.
    pub fn prepare(&mut self) {
        self.ended.sort_by_key(|life| Reverse(life.outline.end));
        let growing = count_pods(self.running.iter().filter(|life| life.grows()));
        for life in self.running.iter_mut().filter(|life| growing > 1 && life.grows()) {
            life.share_node(growing);
        }
    }

    pub fn normal(&self) -> Option<u64> {
        let each = self.running.iter().chain(&self.ended).filter_map(JudgedLife::normal);
        each.reduce(f64::max).map(|level| level as u64)
    }

    /// Of pods that are gone.
    pub fn earlier_score(&self, pods: &Pods, now: Moment) -> Option<u32> {
        let gone = || self.ended.iter().filter(|it| pods.get(it.pod).is_none_or(|it| it.finished));
        let score = |signal| Earlier::of(gone().filter(|it| it.track.signal == signal), now).score;
        let score = Signal::ALL.into_iter().map(score).fold(0.0, f64::max);
        (score >= LEAK_LEAST_SCORE).then(|| points(score.min(LEAK_MOST_EARLIER_SCORE)))
    }

    pub fn growth(&self, pods: &Pods, node_rates: &NodeRates, now: Moment) -> Option<Growth> {
        let all: Vec<_> = self.growing(pods, now).collect();
        let best = all.iter().max_by(|a, b| a.score().total_cmp(&b.score()))?;
        let Growing { pod, life, climb, earlier, restarted_hours } = best;
        Some(Growth {
            pod: pod.id.name.clone(),
            replicas: count_pods(all.iter().map(|it| it.life)) as u32,
            usage: life.outline.last.record as u64,
            per_day: (climb.per_hour() * 24.0) as u64,
            seconds: span(earlier.hours + restarted_hours.unwrap_or(climb.hours)).as_secs(),
            restarts: earlier.lives,
            score: points(best.score()),
            forecast: best.forecast(node_rates),
        })
    }

    fn growing<'a>(&'a self, pods: &'a Pods, now: Moment) -> impl Iterator<Item = Growing<'a>> {
        let running = self.running.iter().filter_map(move |life| {
            let (pod, climb) = (pods.get(life.pod)?, life.climb?);
            let earlier = self.before(life, life.outline.end - span(life.outline.watched() / 2.0));
            Some(Growing { pod, life, climb, earlier, restarted_hours: None })
        });
        // The same program runs again, so what it did before holds until it has had time to differ.
        let restarted =
            self.ended.iter().filter_map(move |life| {
                let (pod, climb) = (pods.get(life.pod).filter(|it| !it.finished)?, life.climb?);
                let since = hours(now.duration_since(life.outline.end));
                let earlier = self.before(life, life.outline.end);
                (since < climb.hours * LEAK_CARRIED_SHARE + hours(RESTARTS_WITHIN))
                    .then_some(Growing { pod, life, climb, earlier, restarted_hours: Some(since) })
            });
        running.chain(restarted).filter(|it| it.score() >= LEAK_LEAST_SCORE)
    }

    /// The same pod's.
    fn before(&self, life: &JudgedLife, until: Moment) -> Earlier {
        let is_own = |it: &&JudgedLife| it.pod == life.pod && it.track.signal == life.track.signal;
        Earlier::of(self.ended.iter().filter(is_own), until)
    }
}
