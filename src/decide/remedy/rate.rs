//! The per-node rate and the back-off per workload, both read from one log of recent evictions.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::effect::Effect;
use crate::api::Level;
use crate::decide::tuning::{EVICTION_REMEMBERED, FIRST_BACKOFF, LONGEST_BACKOFF, RATE_WINDOW};
use crate::model::{Moment, Order, Workload};

/// Hard kills are bounded by the gap instead of the rate.
pub fn is_rated(order: &Order) -> bool {
    !(order.level == Level::Hard && Effect::of(order.method).kills)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct RecentEviction {
    order_id: u64,
    at: Moment,
    rated: bool,
    workload: Option<Workload>,
    replacement: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RecentEvictions {
    log: VecDeque<RecentEviction>,
    /// The workloads whose loop has been reported, for as long as they are in the log.
    loops: Vec<Workload>,
}

impl RecentEvictions {
    pub fn charge(&mut self, order: &Order, replacement: bool, now: Moment) {
        self.log.retain(|entry| now.duration_since(entry.at) < EVICTION_REMEMBERED);
        self.loops.retain(|it| self.log.iter().any(|entry| entry.workload.as_ref() == Some(it)));
        if self.log.iter().all(|entry| entry.order_id != order.id) {
            let (rated, workload) = (is_rated(order), order.pod.workload());
            self.log.push_back(RecentEviction {
                order_id: order.id,
                at: now,
                rated,
                workload,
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

    /// How many more evictions this minute allows, if the orders with the ids `apart` are left out.
    pub fn room(&self, per_minute: u32, apart: &[u64], now: Moment) -> u64 {
        let is_used = |entry: &&RecentEviction| {
            entry.rated
                && now.duration_since(entry.at) < RATE_WINDOW
                && !apart.contains(&entry.order_id)
        };
        u64::from(per_minute).saturating_sub(self.log.iter().filter(is_used).count() as u64)
    }

    pub fn evictions(&self) -> impl Iterator<Item = (Workload, Moment)> {
        self.log.iter().filter_map(|entry| Some((entry.workload.clone()?, entry.at)))
    }

    fn evictions_of(
        &self,
        workload: &Workload,
        now: Moment,
    ) -> impl Iterator<Item = &RecentEviction> {
        self.log.iter().filter(move |entry| {
            entry.workload.as_ref() == Some(workload)
                && now.duration_since(entry.at) < EVICTION_REMEMBERED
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
        let double = |pause: Duration, _| (pause * 2).min(LONGEST_BACKOFF);
        (last.at + strikes().skip(1).fold(FIRST_BACKOFF, double)).left_at(now)
    }

    /// Whether the workload's loop is news.
    pub fn note_loop(&mut self, workload: Workload) -> bool {
        let is_news = !self.loops.contains(&workload);
        self.loops.extend(is_news.then_some(workload));
        is_news
    }
}
