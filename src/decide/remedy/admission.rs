//! The one way from a chosen pod to an order, for every source alike.

use std::sync::Arc;
use std::time::Duration;

use super::ledger::Ledger;
use super::limits::is_rated;
use super::victim::Victim;
use crate::api::{Level, Mode};
use crate::decide::action::Objection;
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
        ledger.limits.backoff(past.workload.as_ref()?, past.arrived, self.now)
    }

    /// Whether `maxEvictionsPerMinute` leaves room for one more from this source.
    pub fn has_room(self, ledger: &Ledger, source: &Source, pod: &Pod) -> bool {
        let rate = self.inputs.policy.max_evictions_per_minute;
        let kept = match source {
            Source::Signal(_) => 0,
            Source::Plugin(_) | Source::ContainerLimits => {
                share(rate.into(), RATE_KEPT_FOR_SIGNALS)
            }
        };
        ledger.has_paid_for(pod) || ledger.limits.room(rate, self.now) > kept
    }

    /// Enters the order in its ledger, unless the rate forbids it.
    pub fn admit(self, ledger: &mut Ledger, order: Order, is_culprit: bool) -> Option<Arc<Order>> {
        (!is_rated(&order) || self.has_room(ledger, &order.source, &order.pod))
            .then(|| self.enter(ledger, order, is_culprit))
    }

    /// The same with no check, for an order that an earlier run has given.
    pub fn enter(self, ledger: &mut Ledger, order: Order, is_culprit: bool) -> Arc<Order> {
        let is_replacement = self.history.pod(order.pod.uid()).is_some_and(|past| {
            (past.workload.as_ref())
                .is_some_and(|it| ledger.limits.is_replacement(it, past.arrived, self.now))
        });
        let order = Arc::new(order);
        let victim =
            Victim::new(Arc::clone(&order), is_replacement, is_culprit, self.history, self.now);
        ledger.enter(victim, self.now);
        order
    }

    /// What speaks against a standing order, whatever its source. `mode` is the one that the source has now.
    pub fn objection(self, victim: &Victim, mode: Option<Mode>) -> Option<Objection> {
        let (order, protect) = (&victim.order, &self.inputs.policy.protect);
        let pod = self.inputs.pods.get(order.pod.uid())?;
        if self.inputs.is_paused() {
            Some(Objection::Paused)
        } else if mode != Some(order.mode) {
            Some(Objection::PolicyChanged)
        } else {
            match pod.ineligible(order.level, protect, &self.inputs.own_namespace)? {
                Ineligible::Exempt(_) => Some(Objection::Exempt),
                Ineligible::Protected(_) => victim.is_pending().then_some(Objection::Protected),
            }
        }
    }
}
