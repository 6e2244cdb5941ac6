//! The victims that have been named and are not yet gone, and what earlier ones mean for later ones.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::effect::Effect;
use super::notice_time::NoticeTime;
use super::rate::RecentEvictions;
use super::victim::{Victim, VictimPhase};
use crate::api::{EffectivePolicy, Level, Mode, Resource};
use crate::decide::action::{Announcement, DropReason};
use crate::decide::history::{Gauge, History};
use crate::decide::inputs::Inputs;
use crate::decide::tuning::{PASSED_OVER_FOR, SPARED_FOR};
use crate::model::{EvictionNotice, Moment, Order, OrderOutcome, Pod, Source, Uid, UsageSnapshot};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub victims: BTreeMap<Uid, Victim>,
    #[serde(rename = "limits")]
    pub recent: RecentEvictions,
    /// When a culprit last left, or was restarted.
    pub culprit_left: BTreeMap<Resource, Moment>,
    pub(super) notice_time: NoticeTime,
    spared: Vec<Spared>,
    /// Since when each pod is passed over, and what blocked it.
    passed_over: BTreeMap<Uid, (Moment, String)>,
    /// Until when each pod is not to be suggested, at each level.
    denied: BTreeMap<Uid, BTreeMap<Level, Moment>>,
}

/// A growing pod in whose place others went.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Spared {
    pod: Uid,
    gauge: Gauge,
    at: Moment,
    usage: f64,
    /// Once it holds no more than this, the burst is over.
    over_at: f64,
}

impl Ledger {
    pub fn enter(&mut self, mut victim: Victim, now: Moment) {
        let earlier = self.victims.get(victim.order.pod.uid());
        victim.outlived_restart = earlier.is_some_and(|it| it.is_restart() || it.outlived_restart);
        if victim.is_pending() && !victim.is_notified() {
            // The pod must not take the end of its notice for the end of the pressure.
            victim.deadline = earlier.and_then(|it| it.deadline).map(|deadline| deadline.min(now));
        }
        self.recent.charge(&victim.order, victim.is_replacement, now);
        if !Effect::of(victim.order.method).removes && victim.is_culprit && !victim.is_notified() {
            self.culprit_left.extend(victim.resource().map(|resource| (resource, now)));
        }
        // One pod is one eviction, however often its order is raised.
        if let Some(earlier) = self.victims.insert(Arc::clone(victim.order.pod.uid()), victim) {
            self.recent.refund(earlier.order.id);
        }
    }

    /// Whether an earlier order for the pod has used the rate, so that raising it is free.
    pub fn has_paid_for(&self, pod: &Pod, level: Level) -> bool {
        let earlier = self.victims.get(pod.uid());
        earlier
            .is_some_and(|it| it.blocked().is_none() && !(it.is_notified() && level == Level::Hard))
    }

    /// How many more evictions the rate allows. Pods that wait under an eviction notice leave
    /// their part to the hard level.
    pub fn room(&self, level: Level, policy: &EffectivePolicy, now: Moment) -> u64 {
        let waiting = self.victims.values().filter(|it| it.is_notified() && level == Level::Hard);
        let apart = Vec::from_iter(waiting.map(|it| it.order.id));
        self.recent.room(policy.max_evictions_per_minute, &apart, now)
    }

    /// Gives the order, unless it is no longer known.
    pub fn record_outcome(
        &mut self,
        order_id: u64,
        outcome: OrderOutcome,
        now: Moment,
    ) -> Option<Arc<Order>> {
        let victim = self.victims.values_mut().find(|it| it.order.id == order_id)?;
        let order = Arc::clone(&victim.order);
        if let OrderOutcome::Denied(period) = outcome {
            self.victims.remove(order.pod.uid());
            self.recent.refund(order_id);
            let denied = self.denied.entry(Arc::clone(order.pod.uid())).or_default();
            denied.extend([Level::Soft, order.level].map(|level| (level, now + period)));
            return Some(order);
        }
        victim.record_outcome(outcome, now);
        match victim.phase {
            VictimPhase::Blocked(_) => self.recent.refund(order_id),
            _ => self.recent.charge(&order, victim.is_replacement, now),
        }
        Some(order)
    }

    pub fn follow(&mut self, inputs: &Inputs, history: &History, now: Moment) {
        self.notice_time.follow(|uid| self.victims.get(uid).is_some_and(Victim::is_notified), now);
        self.victims.retain(|_, victim| {
            let was_here = victim.phase != VictimPhase::Gone;
            victim.follow(inputs, now);
            if was_here && victim.phase == VictimPhase::Gone && victim.is_culprit {
                self.culprit_left.extend(victim.resource().map(|resource| (resource, now)));
            }
            // Orders that wait out an outage all succeed together when it ends.
            if victim.order.mode == Mode::Enforce && victim.is_pending() {
                self.recent.postpone(victim.order.id, now);
            }
            !victim.is_over(now)
        });
        self.denied.retain(|_, levels| levels.values().any(|until| now < *until));
        self.passed_over.retain(|_, (since, _)| now.duration_since(*since) < PASSED_OVER_FOR);
        self.spared.retain(|it| {
            let usage = history.series(&it.pod, it.gauge).latest();
            now.duration_since(it.at) < SPARED_FOR
                && usage.is_some_and(|now| now.peak() > it.over_at)
        });
    }

    /// Notes that others went in the place of a pod that holds `usage` and has grown by `growth`.
    pub fn spare(&mut self, pod: &Pod, gauge: Gauge, usage: f64, growth: f64, now: Moment) {
        if self.spared_at(pod, gauge).is_none() {
            let (pod, gauge) = (Arc::clone(pod.uid()), gauge.for_pods());
            self.spared.push(Spared { pod, gauge, at: now, usage, over_at: usage - growth / 2.0 });
        }
    }

    pub fn spared_at(&self, pod: &Pod, gauge: Gauge) -> Option<f64> {
        let own =
            self.spared.iter().find(|it| it.pod == *pod.uid() && it.gauge == gauge.for_pods());
        own.map(|it| it.usage)
    }

    /// Gives up the orders against which there is an objection.
    pub fn drop_where(
        &mut self,
        mut objection: impl FnMut(&Victim) -> Option<DropReason>,
    ) -> Vec<Announcement> {
        let mut dropped = Vec::new();
        self.victims.retain(|_, victim| {
            let Some(why) = objection(victim) else { return true };
            if victim.is_pending() {
                self.recent.refund(victim.order.id);
            }
            dropped.push(Announcement::Dropped(Arc::clone(&victim.order), why));
            false
        });
        dropped
    }

    /// Gives up a level's blocked orders, now that other pods cover its gap. They use none of the
    /// rate, so they must not pile up and then all succeed at once.
    pub fn pass_over_blocked(
        &mut self,
        source: &Source,
        level: Level,
        now: Moment,
    ) -> Vec<Announcement> {
        let mut passed = Vec::new();
        let dropped = self.drop_where(|victim| {
            let is_own = victim.order.source == *source && victim.order.level == level;
            let why = victim.blocked().filter(|_| is_own)?;
            passed.push((Arc::clone(victim.order.pod.uid()), (now, why.to_owned())));
            Some(DropReason::Replaced)
        });
        self.passed_over.extend(passed);
        dropped
    }

    /// Why the pod was lately found blocked.
    pub fn passed_over(&self, pod: &Pod) -> Option<&str> {
        self.passed_over.get(pod.uid()).map(|(_, why)| why.as_str())
    }

    /// How much longer a denial keeps the pod from being suggested at this level.
    pub fn denial(&self, pod: &Pod, level: Level, now: Moment) -> Option<Duration> {
        self.denied.get(pod.uid())?.get(&level)?.left_at(now)
    }

    pub fn standing(&self) -> impl Iterator<Item = &Arc<Order>> {
        self.victims.values().filter(|victim| victim.stands()).map(|victim| &victim.order)
    }

    pub fn eviction_notices(&self) -> impl Iterator<Item = EvictionNotice> {
        self.victims.values().filter(|victim| victim.is_pending()).filter_map(|victim| {
            Some(EvictionNotice { order: Arc::clone(&victim.order), deadline: victim.deadline? })
        })
    }

    /// What the victims hold now.
    pub fn held(&self, gauge: Gauge, snapshot: &UsageSnapshot) -> u64 {
        self.victims
            .keys()
            .filter_map(|uid| gauge.usage(snapshot, uid))
            .fold(0, u64::saturating_add)
    }

    /// What victims have let go of and the node's figure does not show yet, so that it looks like the host's.
    pub fn unseen_releases(
        &self,
        gauge: Gauge,
        snapshot: &UsageSnapshot,
        remainder: f64,
        now: Moment,
    ) -> f64 {
        let (mut released, mut unexplained) = (0.0, 0.0f64);
        for (uid, victim) in &self.victims {
            let Some(then) = victim.baseline(gauge, now) else { continue };
            let usage = snapshot.pods.get(uid).map_or(Some(0), |usage| gauge.whole(usage));
            let release = usage.map_or(0.0, |usage| then.usage - usage as f64);
            if release > 0.0 {
                released += release;
                unexplained = unexplained.max(remainder - then.remainder);
            }
        }
        unexplained.min(released)
    }

    /// What a snapshot shows of victims that have left since it was taken.
    pub fn departed(&self, gauge: Gauge, snapshot: &UsageSnapshot, now: Moment) -> f64 {
        let gone = self
            .victims
            .iter()
            .filter(|(_, it)| it.phase == VictimPhase::Gone && it.baseline(gauge, now).is_some());
        gone.filter_map(|(uid, _)| gauge.usage(snapshot, uid)).map(|usage| usage as f64).sum()
    }
}
