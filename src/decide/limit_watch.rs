//! What is kept between readings of the limits: when to read next, and which orders still stand.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::{Mode, Signal};
use crate::decide::action::DropReason;
use crate::decide::detect::climb::read_within;
use crate::decide::history::History;
use crate::decide::inputs::Inputs;
use crate::decide::limit_policy;
use crate::decide::remedy::admission::Admission;
use crate::decide::remedy::{Ledger, Victim};
use crate::decide::tuning::*;
use crate::model::{Moment, Uid};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LimitWatch {
    /// Its own, so that a warning here hides no victim of a signal.
    pub dry: Ledger,
    /// The pods for which a resize was asked.
    pub resizes: BTreeMap<Uid, AskedResize>,
    /// Until when each pod's climb is a ground for an order.
    due_until: BTreeMap<Uid, Moment>,
    #[serde(skip)]
    last_reading: Option<LastReading>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AskedResize {
    pub to: u64,
    /// The method waits until then.
    pub until: Moment,
}

#[derive(Clone, Copy, Debug)]
struct LastReading {
    at: Moment,
    next: Moment,
    available: Option<u64>,
    /// How far that may move before the next is due anyway.
    step: u64,
}

fn pods_available(inputs: &Inputs, now: Moment) -> Option<u64> {
    Some(inputs.reading(Signal::AllocatableMemory, now)?.available)
}

fn is_needed(inputs: &Inputs) -> bool {
    inputs.policy.container_limits.is_some() && inputs.pods.values().any(|it| it.has_memory_limit())
}

impl LimitWatch {
    pub fn is_reading_due(&self, inputs: &Inputs, now: Moment) -> bool {
        let is_due = self.last_reading.is_none_or(|last| {
            let figures = last.available.zip(pods_available(inputs, now));
            let has_moved = figures.is_some_and(|(then, now)| then.abs_diff(now) >= last.step);
            now >= last.next || (has_moved && now >= last.at + LIMITS_READ_FASTEST)
        });
        is_due && is_needed(inputs)
    }

    /// When the next reading is due, and the bytes by which memory must move to make that sooner.
    pub fn next_reading(&self, inputs: &Inputs) -> Option<(Moment, u64)> {
        self.last_reading.filter(|_| is_needed(inputs)).map(|last| (last.next, last.step))
    }

    pub fn note_reading(
        &mut self,
        inputs: &Inputs,
        history: &History,
        is_throttling: bool,
        now: Moment,
    ) {
        let limits = || history.limits().map(|(_, past)| past);
        let slowest = if is_throttling { LIMITS_READ_FASTEST } else { LIMITS_READ_SLOWEST };
        let within = limits().map(read_within).fold(slowest, Duration::min);
        let least_room = limits().map(|past| past.room()).fold(f64::MAX, f64::min);
        self.last_reading = Some(LastReading {
            at: now,
            next: now + within,
            available: pods_available(inputs, now),
            step: ((least_room * LIMITS_STEP_SHARE) as u64).max(LEAST_LIMITS_STEP),
        });
    }

    /// A pod that has become Ready is read at once, since its warm-up counts from then.
    pub fn note_new_pods(&mut self) {
        if let Some(last) = &mut self.last_reading {
            last.next = last.next.min(last.at + LIMITS_READ_FASTEST);
        }
    }

    pub fn note_due(&mut self, pod: &Uid, climbed_for: Duration, now: Moment) {
        self.due_until.insert(pod.clone(), now + LIMIT_ORDER_LINGER.max(climbed_for / 4));
    }

    /// Lets the method follow at once.
    pub fn note_failed_resize(&mut self, pod: &Uid, now: Moment) {
        if let Some(asked) = self.resizes.get_mut(pod) {
            *asked = AskedResize { to: 0, until: now };
        }
    }

    /// A climb is counted once, until its container has ended or it has paused for the transition period.
    pub fn observe(&mut self, admission: Admission) {
        let Admission { inputs, history, now } = admission;
        self.due_until.retain(|uid, _| inputs.pods.contains_key(uid));
        self.resizes.retain(|uid, _| inputs.pods.contains_key(uid));
        let mut dry = std::mem::take(&mut self.dry);
        dry.follow(inputs, history, now);
        dry.drop_where(|victim| {
            self.lost_ground(victim, admission, inputs.policy.transition_period)
        });
        self.dry = dry;
    }

    /// Why one of the real orders should be given up, if it should.
    pub fn objection(&self, victim: &Victim, admission: Admission) -> Option<DropReason> {
        let (inputs, order) = (admission.inputs, &victim.order);
        let pod = inputs.pods.get(order.pod.uid()).filter(|_| victim.is_open())?;
        let container = order.near_limit.as_ref()?.container.as_deref();
        let policy = inputs.policy.container_limits.as_ref();
        let policy = policy.filter(|it| {
            limit_policy::method(&inputs.policy, it, &order.pod, container).method == order.method
        });
        let mode = policy.map(|policy| limit_policy::mode(inputs, policy, pod));
        admission.objection(victim, mode).or_else(|| {
            // The suggestion's outcome is on its way.
            let is_evicted = order.mode == Mode::Suggest && pod.terminating;
            self.lost_ground(victim, admission, Duration::ZERO).filter(|_| !is_evicted)
        })
    }

    fn lost_ground(
        &self,
        victim: &Victim,
        admission: Admission,
        patience: Duration,
    ) -> Option<DropReason> {
        let (pod, near) = (&victim.order.pod, victim.order.near_limit.as_ref()?);
        let past = admission.history.limit(pod.uid(), near.container.as_deref());
        let Some(past) = past.filter(|past| past.is_of(pod)) else {
            return Some(DropReason::ContainerEnded);
        };
        let goes_on =
            self.due_until.get(pod.uid()).is_some_and(|it| admission.now < *it + patience);
        if past.limit > near.limit {
            Some(DropReason::LimitRaised)
        } else {
            let has_let_go = (past.held as f64) < past.peak() / 2.0 && patience.is_zero();
            // If it were still due, it would have been ended at its deadline.
            let was_spared = victim.is_notified()
                && victim.deadline.is_some_and(|it| admission.now > it + LIMIT_ORDER_LINGER);
            (!goes_on || has_let_go || was_spared).then_some(DropReason::GrowthEnded)
        }
    }
}
