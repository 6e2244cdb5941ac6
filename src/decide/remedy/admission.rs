//! The one way from a chosen pod to an order, for every source alike.

use std::sync::Arc;
use std::time::Duration;

use super::ledger::Ledger;
use super::rate::is_rated;
use super::victim::{Victim, VictimPhase};
use crate::api::{Level, Mode};
use crate::decide::action::{Announcement, DropReason};
use crate::decide::history::History;
use crate::decide::inputs::Inputs;
use crate::decide::select::Exclusion;
use crate::decide::tuning::{RATE_KEPT_FOR_SIGNALS, share};
use crate::model::{Ineligible, Moment, Order, Pod, Source};

/// What an order is checked against.
#[derive(Clone, Copy)]
pub struct Admission<'a> {
    pub inputs: &'a Inputs,
    pub history: &'a History,
    pub now: Moment,
}

/// An order that has been entered.
pub struct Admitted {
    pub order: Arc<Order>,
    /// How long it waits under an eviction notice.
    wait: Option<Duration>,
}

impl Admitted {
    pub fn is_enforced_now(&self) -> bool {
        self.order.mode == Mode::Enforce && self.wait.is_none()
    }

    pub fn news(&self) -> Announcement {
        let order = Arc::clone(&self.order);
        match self.wait {
            Some(wait) => Announcement::Notified(order, wait),
            None => Announcement::Named(order),
        }
    }
}

impl Admission<'_> {
    /// Each reason not to take the pod, the firmest first. `ledger` is the one that would hold the order.
    pub fn exclusions(
        self,
        ledger: &Ledger,
        pod: &Pod,
        mode: Mode,
        level: Level,
    ) -> impl Iterator<Item = Exclusion> + use<> {
        let protect = &self.inputs.policy.protect;
        [
            pod.exemption(protect, &self.inputs.own_namespace).map(Exclusion::Exempt),
            // A denial binds no order that does not ask.
            ledger
                .denial(pod, level, self.now)
                .filter(|_| mode == Mode::Suggest)
                .map(Exclusion::Denied),
            pod.protection(protect).map(Exclusion::Protected),
            self.backoff(ledger, pod).map(Exclusion::BackedOff),
            ledger.passed_over(pod).map(|why| Exclusion::Blocked(why.to_owned())),
        ]
        .into_iter()
        .flatten()
    }

    /// How much longer the pod is backed off, as a replacement in a workload that keeps coming back.
    pub fn backoff(self, ledger: &Ledger, pod: &Pod) -> Option<Duration> {
        let past = self.history.pod(pod.uid())?;
        ledger.recent.backoff(past.workload.as_ref()?, past.arrived, self.now)
    }

    /// Whether `maxEvictionsPerMinute` leaves room for one more from this source.
    pub fn has_room(self, ledger: &Ledger, source: &Source, level: Level, pod: &Pod) -> bool {
        let rate = self.inputs.policy.max_evictions_per_minute;
        let kept = match source {
            Source::Signal(_) => 0,
            Source::Plugin(_) | Source::ContainerLimits => {
                share(rate.into(), RATE_KEPT_FOR_SIGNALS)
            }
        };
        ledger.has_paid_for(pod, level) || ledger.room(level, &self.inputs.policy, self.now) > kept
    }

    /// Enters the order in its ledger, unless the rate forbids it.
    pub fn admit(self, ledger: &mut Ledger, order: Order, is_culprit: bool) -> Option<Admitted> {
        if is_rated(&order) && !self.has_room(ledger, &order.source, order.level, &order.pod) {
            return None;
        }
        let earlier = ledger.victims.get(order.pod.uid());
        let is_under_way =
            earlier.is_some_and(|it| it.order.mode == Mode::Enforce && !it.is_notified());
        // A second source does not put off the deadline that the pod was given.
        let promised = earlier.filter(|it| it.is_notified()).and_then(|it| it.deadline);
        let deadline = match is_under_way {
            true => None,
            false => ledger.notice_time.begin(&order, self.inputs, self.now),
        };
        let deadline = deadline.map(|own| promised.map_or(own, |promised| promised.min(own)));
        let mut victim = self.victim(ledger, order, is_culprit);
        if deadline.is_some() {
            (victim.phase, victim.deadline) = (VictimPhase::Notified, deadline);
        }
        let order = Arc::clone(&victim.order);
        ledger.enter(victim, self.now);
        Some(Admitted { order, wait: deadline.map(|it| it.duration_since(self.now)) })
    }

    /// The same with no check and no eviction notice, for an order that has been admitted before.
    pub fn enter(self, ledger: &mut Ledger, order: Order, is_culprit: bool) -> Arc<Order> {
        let victim = self.victim(ledger, order, is_culprit);
        let order = Arc::clone(&victim.order);
        ledger.enter(victim, self.now);
        order
    }

    fn victim(self, ledger: &Ledger, order: Order, is_culprit: bool) -> Victim {
        let is_replacement = self.history.pod(order.pod.uid()).is_some_and(|past| {
            (past.workload.as_ref())
                .is_some_and(|it| ledger.recent.is_replacement(it, past.arrived, self.now))
        });
        Victim::new(Arc::new(order), is_replacement, is_culprit, self.history, self.now)
    }

    /// What speaks against a standing order, whatever its source. `mode` is the one that the source has now.
    pub fn objection(self, victim: &Victim, mode: Option<Mode>) -> Option<DropReason> {
        let (order, protect) = (&victim.order, &self.inputs.policy.protect);
        let pod = self.inputs.pods.get(order.pod.uid())?;
        if self.inputs.is_paused() {
            Some(DropReason::Paused)
        } else if mode != Some(order.mode) {
            Some(DropReason::PolicyChanged)
        } else if victim.is_notified() && pod.finished {
            Some(DropReason::ContainerEnded)
        } else {
            match pod.ineligible(order.level, protect, &self.inputs.own_namespace)? {
                Ineligible::Exempt(_) => Some(DropReason::Exempt),
                Ineligible::Protected(_) => victim.is_pending().then_some(DropReason::Protected),
            }
        }
    }
}
