//! The victims that have been named and are not yet gone.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::history::Gauge;
use super::limits::Limits;
use super::{Feed, Inputs};
use crate::api::{Accounting, Level, Method, Mode, Resource, Signal, Unit};
use crate::model::{Moment, Order, Outcome, Pod, Source, Uid, UsageSnapshot};

/// How long a blocked pod is passed over once another has taken its place.
const PASSED_OVER_FOR: Duration = Duration::from_secs(60);

/// How long what a victim held may take to come back. It exceeds the age of any census in use.
fn patience(feed: Feed) -> Duration {
    Duration::from_secs(feed.pick(10, 180))
}

#[derive(Debug)]
pub struct Victim {
    pub order: Arc<Order>,
    pub outcome: Option<Outcome>,
    /// When it was named, or last killed after it had come back.
    since: Moment,
    gone_since: Option<Moment>,
    /// A finalizer can keep a pod that has ended for any length of time.
    ended_since: Option<Moment>,
    replacement: bool,
    cgroups_then: Option<Arc<UsageSnapshot>>,
    disks_then: Option<Arc<UsageSnapshot>>,
    /// The least that a killed pod has held since, and how much it has regained.
    low_water: Option<u64>,
    regained: u64,
}

impl Victim {
    /// Whether something is still to be done through the API.
    pub fn stands(&self) -> bool {
        self.order.mode != Mode::DryRun
            && self.order.method != Method::Restart
            && self.gone_since.is_none()
            && self.outcome != Some(Outcome::Accepted)
    }

    pub fn was_killed(&self) -> bool {
        self.order.mode == Mode::Enforce && self.order.method.kills()
    }

    /// What keeps it from leaving. A killed pod has let go of its memory, removed or not.
    pub fn blocked(&self) -> Option<&str> {
        match &self.outcome {
            Some(Outcome::Blocked(why)) if !self.was_killed() => Some(why),
            _ => None,
        }
    }

    /// Whether it still holds what it was to free, for longer than the hard level can count on that.
    pub fn overdue(&self, signal: Signal, now: Moment) -> bool {
        self.gone_since.is_none() && now.duration_since(self.since) > patience(Feed::of(signal))
    }

    pub fn outstays_its_grace(&self, now: Moment) -> bool {
        let allowed = self.order.grace.saturating_add(patience(Feed::Cgroups));
        self.order.mode == Mode::Enforce && now.duration_since(self.since) > allowed
    }

    /// Whether an order on these terms would do more than the one it is under.
    pub fn yields_to(&self, mode: Mode, level: Level, method: Method) -> bool {
        let (old, force) =
            (&self.order, |method: Method| (method.kills(), method == Method::Delete));
        // A plugin's order may wait on a budget or a long grace, which the hard level cannot.
        let old_level = if old.source.signal().is_some() { old.level } else { Level::Soft };
        self.gone_since.is_none()
            && !self.was_killed()
            && (mode, level, force(method)) > (old.mode, old_level, force(old.method))
    }

    /// The same for a plugin's proposal, which never takes a pod from the hard level of a signal.
    pub fn yields_to_plugin(&self, mode: Mode, level: Level) -> bool {
        let old = &self.order;
        let last_line = old.source.signal().is_some() && old.level == Level::Hard;
        self.stands() && !self.was_killed() && !last_line && (mode, level) > (old.mode, old.level)
    }

    pub fn gone_since(&self) -> Option<Moment> {
        self.gone_since
    }

    /// Whether a killed pod is still here and growing again, by more than measuring noise.
    pub fn revived(&self) -> bool {
        let noise = self.order.evidence.map_or(0, |evidence| evidence.threshold / 32);
        self.gone_since.is_none() && self.regained > noise
    }

    pub fn killed_again(&mut self, now: Moment) {
        (self.since, self.low_water, self.regained) = (now, None, 0);
    }

    fn follow(&mut self, inputs: &Inputs, now: Moment) {
        let pod = inputs.pods.get(self.order.pod.uid());
        if pod.is_none() {
            self.gone_since.get_or_insert(now);
        }
        if pod.is_none_or(|pod| pod.finished) {
            self.ended_since.get_or_insert(now);
        }
        let Some(signal) = self.order.source.signal() else { return };
        let census = inputs.latest_census(signal).filter(|_| self.was_killed());
        let gauge = Gauge { signal, figure: Accounting::Kernel };
        if let Some(usage) = census.and_then(|census| gauge.usage(census, self.order.pod.uid())) {
            let low_water = self.low_water.map_or(usage, |low| low.min(usage));
            (self.low_water, self.regained) = (Some(low_water), usage - low_water);
        }
    }

    fn is_settled(&self, now: Moment) -> bool {
        match self.gone_since {
            Some(gone) => {
                self.order.mode == Mode::DryRun || now.duration_since(gone) > patience(Feed::Disks)
            }
            // A restarted pod has a right to its memory, and is judged like any other.
            None if self.was_killed() && self.order.method == Method::Restart => {
                let held = self.order.evidence.map_or(u64::MAX, |evidence| evidence.usage);
                // Another restart would not empty a tmpfs either.
                let let_go = self.low_water.is_none_or(|low| low <= held / 2);
                self.revived()
                    || (let_go && now.duration_since(self.since) > patience(Feed::Cgroups))
            }
            None => false,
        }
    }

    /// The census that it was named under, while what it frees may still be on its way.
    fn census_then(&self, feed: Feed, now: Moment) -> Option<&Arc<UsageSnapshot>> {
        let grace = if self.was_killed() { Duration::ZERO } else { self.order.grace };
        let lapsed = match self.ended_since {
            Some(ended) => now.duration_since(ended) > patience(feed),
            None => now.duration_since(self.since) > grace.saturating_add(patience(feed)),
        };
        feed.pick(&self.cgroups_then, &self.disks_then).as_ref().filter(|_| !lapsed)
    }
}

#[derive(Debug, Default)]
pub struct Ledger {
    pub victims: BTreeMap<Uid, Victim>,
    pub limits: Limits,
    /// Culprits for which lower-priority pods have yielded, with what they held then.
    pub yielded_for: HashMap<(Uid, (Resource, Unit)), u64>,
    passed_over: HashMap<Uid, (Moment, String)>,
    /// Until when each pod is not to be suggested, at each level.
    denied: HashMap<(Uid, Level), Moment>,
}

impl Ledger {
    pub fn admit(&mut self, order: Arc<Order>, replacement: bool, inputs: &Inputs, now: Moment) {
        self.limits.charge(&order, replacement, now);
        let victim = Victim {
            outcome: None,
            since: now,
            gone_since: None,
            ended_since: None,
            replacement,
            cgroups_then: inputs.cgroups.census.clone(),
            disks_then: inputs.disks.census.clone(),
            low_water: None,
            regained: 0,
            order,
        };
        // One pod is one eviction, however often its order is raised.
        if let Some(earlier) = self.victims.insert(Arc::clone(victim.order.pod.uid()), victim) {
            self.limits.refund(earlier.order.id);
        }
    }

    /// Whether an earlier order for the pod has used the rate, so that raising it is free.
    pub fn has_paid_for(&self, pod: &Pod) -> bool {
        self.victims.get(pod.uid()).is_some_and(|earlier| earlier.blocked().is_none())
    }

    /// Whether the pod arrived after another of its workload was evicted here.
    pub fn is_replacement(&self, pod: &Pod, arrived: Moment, now: Moment) -> bool {
        pod.workload().is_some_and(|workload| self.limits.is_replacement(&workload, arrived, now))
    }

    pub fn hear(&mut self, order_id: u64, outcome: Outcome, now: Moment) {
        let Some(victim) = self.victims.values_mut().find(|victim| victim.order.id == order_id)
        else {
            return;
        };
        if let Outcome::Denied(period) = outcome {
            let order = Arc::clone(&victim.order);
            self.victims.remove(order.pod.uid());
            self.limits.refund(order_id);
            for level in [Level::Soft, order.level] {
                self.denied.insert((Arc::clone(order.pod.uid()), level), now + period);
            }
            return;
        }
        victim.outcome = Some(outcome);
        if victim.blocked().is_some() {
            self.limits.refund(order_id);
        } else if !victim.was_killed() {
            victim.since = now;
            self.limits.charge(&victim.order, victim.replacement, now);
        }
    }

    pub fn follow(&mut self, inputs: &Inputs, now: Moment) {
        self.victims.retain(|_, victim| {
            victim.follow(inputs, now);
            // Orders that wait out an outage all succeed together when it ends.
            if victim.order.mode == Mode::Enforce && victim.stands() && !victim.was_killed() {
                self.limits.postpone(victim.order.id, now);
            }
            !victim.is_settled(now)
        });
        self.denied.retain(|_, until| now < *until);
        self.yielded_for.retain(|(uid, _), _| inputs.pods.contains_key(uid));
        self.passed_over.retain(|_, (since, _)| now.duration_since(*since) < PASSED_OVER_FOR);
    }

    /// Gives up the orders for which `objection` names a reason.
    pub fn drop_where(
        &mut self,
        mut objection: impl FnMut(&Victim) -> Option<&'static str>,
    ) -> Vec<(Arc<Order>, &'static str)> {
        let mut dropped = Vec::new();
        self.victims.retain(|_, victim| {
            let Some(why) = objection(victim) else { return true };
            if victim.stands() && !victim.was_killed() {
                self.limits.refund(victim.order.id);
            }
            dropped.push((Arc::clone(&victim.order), why));
            false
        });
        dropped
    }

    /// Gives up a level's blocked orders, now that other pods cover its gap.
    pub fn pass_over_blocked(
        &mut self,
        source: &Source,
        level: Level,
        now: Moment,
    ) -> Vec<(Arc<Order>, &'static str)> {
        let mut passed = Vec::new();
        let dropped = self.drop_where(|victim| {
            let why = victim
                .blocked()
                .filter(|_| victim.order.source == *source && victim.order.level == level)?;
            passed.push((Arc::clone(victim.order.pod.uid()), (now, why.to_owned())));
            Some("another pod goes in its place")
        });
        self.passed_over.extend(passed);
        dropped
    }

    /// Why the pod was lately found blocked.
    pub fn passed_over(&self, pod: &Pod) -> Option<&str> {
        self.passed_over.get(pod.uid()).map(|(_, why)| why.as_str())
    }

    /// How much longer a denial keeps an order on these terms from naming the pod. It binds no order that does not ask.
    pub fn denial(&self, pod: &Pod, mode: Mode, level: Level, now: Moment) -> Option<Duration> {
        let until =
            self.denied.get(&(Arc::clone(pod.uid()), level)).filter(|_| mode == Mode::Suggest)?;
        until.left_at(now)
    }

    pub fn standing(&self) -> impl Iterator<Item = &Arc<Order>> {
        self.victims.values().filter(|victim| victim.stands()).map(|victim| &victim.order)
    }

    /// What the victims hold now.
    pub fn held(&self, gauge: Gauge, census: &UsageSnapshot) -> u64 {
        self.victims.keys().filter_map(|uid| gauge.usage(census, uid)).fold(0, u64::saturating_add)
    }

    /// What victims have let go of, and the node's figure does not show yet.
    pub fn unseen_releases(&self, gauge: Gauge, census: &UsageSnapshot, now: Moment) -> u64 {
        let releases = self.victims.iter().filter_map(|(uid, victim)| {
            let then = victim.census_then(Feed::of(gauge.signal), now)?;
            // A census that still lists a departed pod is older than its departure.
            let departed = victim.gone_since.and_then(|_| gauge.usage(census, uid)).unwrap_or(0);
            Some((then, (-gauge.growth(then, census, uid).unwrap_or(0)).max(0), departed))
        });
        let (mut released, mut unexplained, mut departed) = (0, 0, 0u64);
        for (then, its_release, its_remains) in releases {
            released += its_release;
            departed = departed.saturating_add(its_remains);
            if its_release > 0 {
                unexplained = unexplained.max(gauge.outside_growth(then, census));
            }
        }
        u64::try_from(released.min(unexplained)).unwrap_or(u64::MAX).saturating_add(departed)
    }
}
