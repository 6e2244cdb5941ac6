//! The per-node rate and the back-off per workload, both read from one log of recent evictions.

use std::collections::VecDeque;
use std::time::Duration;

use crate::api::{Level, Method};
use crate::model::{Moment, Order, Workload};

const RATE_WINDOW: Duration = Duration::from_secs(60);
const REMEMBERED: Duration = Duration::from_secs(3600);
const FIRST_BACKOFF: Duration = Duration::from_secs(120);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1800);

/// Hard kills are bounded by the gap instead of the rate.
pub fn is_rated(level: Level, method: Method) -> bool {
    !(level == Level::Hard && method.kills())
}

#[derive(Debug)]
struct Entry {
    order_id: u64,
    at: Moment,
    rated: bool,
    workload: Option<Workload>,
    replacement: bool,
}

#[derive(Debug, Default)]
pub struct Limits {
    log: VecDeque<Entry>,
}

impl Limits {
    pub fn charge(&mut self, order: &Order, replacement: bool, now: Moment) {
        self.log.retain(|entry| now.duration_since(entry.at) < REMEMBERED);
        if self.log.iter().all(|entry| entry.order_id != order.id) {
            let rated = is_rated(order.level, order.method);
            self.log.push_back(Entry {
                order_id: order.id,
                at: now,
                rated,
                workload: order.pod.workload(),
                replacement,
            });
        }
    }

    /// Keeps an eviction that is still to happen within the minute.
    pub fn postpone(&mut self, order_id: u64, now: Moment) {
        self.log.iter_mut().filter(|entry| entry.order_id == order_id).for_each(|it| it.at = now);
    }

    /// Takes back an eviction that did not happen.
    pub fn refund(&mut self, order_id: u64) {
        self.log.retain(|entry| entry.order_id != order_id);
    }

    /// How many more evictions this minute allows.
    pub fn room(&self, per_minute: u32, now: Moment) -> usize {
        let used = self
            .log
            .iter()
            .filter(|entry| entry.rated && now.duration_since(entry.at) < RATE_WINDOW)
            .count();
        (per_minute as usize).saturating_sub(used)
    }

    pub fn evictions(&self) -> impl Iterator<Item = (Workload, Moment)> {
        self.log.iter().filter_map(|entry| Some((entry.workload.clone()?, entry.at)))
    }

    fn evictions_of<'a>(
        &'a self,
        workload: &'a Workload,
        now: Moment,
    ) -> impl Iterator<Item = &'a Entry> {
        self.log.iter().filter(move |entry| {
            entry.workload.as_ref() == Some(workload) && now.duration_since(entry.at) < REMEMBERED
        })
    }

    /// Whether a pod arrived after another of its workload was evicted here.
    pub fn is_replacement(&self, workload: &Workload, arrived: Moment, now: Moment) -> bool {
        self.evictions_of(workload, now).any(|entry| entry.at < arrived)
    }

    /// How much longer a pod is left alone because evicting its like has only brought new ones.
    pub fn backoff(&self, workload: &Workload, arrived: Moment, now: Moment) -> Option<Duration> {
        if !self.is_replacement(workload, arrived, now) {
            return None;
        }
        let strikes = || self.evictions_of(workload, now).filter(|entry| entry.replacement);
        let last = strikes().last()?;
        let pause = (FIRST_BACKOFF * (1 << (strikes().count() - 1).min(8))).min(LONGEST_BACKOFF);
        (last.at + pause).left_at(now)
    }
}
