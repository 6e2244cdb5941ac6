//! A climb towards a limit, with what the policy says of its pod.

use std::sync::Arc;

use crate::api::{
    ContainerLimitsPolicy, EffectivePolicy, Level, Mode, Signal, Unit, show_rounded_duration,
};
use crate::decide::detect::climb::Climb;
use crate::decide::history::LimitHistory;
use crate::decide::limit_policy::{method, mode};
use crate::decide::remedy::admission::Admission;
use crate::decide::throttles::{Throttle, Throttles};
use crate::decide::tuning::{LIMITS_READ_SLOWEST, SAMPLE_SLOWEST};
use crate::model::{Evidence, Moment, NearLimit, Order, Pod, Source};

pub struct Near<'a> {
    pub pod: &'a Arc<Pod>,
    pub past: &'a LimitHistory,
    pub policy: &'a ContainerLimitsPolicy,
    pub climb: Climb,
    pub is_due: bool,
    pub mode: Mode,
    /// Why it is being held back, if it is.
    pub throttle_reason: Option<String>,
}

impl<'a> Near<'a> {
    /// The most urgent first.
    pub fn all(
        Admission { inputs, history, now }: Admission<'a>,
        throttles: &Throttles,
    ) -> Vec<Self> {
        let Some(policy) = &inputs.policy.container_limits else { return Vec::new() };
        let last_reading = history.limits().map(|(_, past)| past.read_at).max();
        let is_fresh = |past: &LimitHistory| {
            Some(past.read_at) == last_reading
                && now <= past.read_at + LIMITS_READ_SLOWEST + SAMPLE_SLOWEST
        };
        let near = history.limits().filter(|(_, past)| is_fresh(past)).filter_map(|(uid, past)| {
            let pod = inputs.pods.get(uid)?;
            let is_its = |it: &&Throttle| {
                it.at_limit.as_ref().is_some_and(|it| it.container == past.container)
            };
            let throttle = throttles.active.get(uid).filter(is_its);
            let climb = if throttle.is_some() { Climb::held_back(past) } else { Climb::of(past)? };
            let is_due = throttle.is_some() || climb.is_due(past, policy, pod.grace);
            let (mode, throttle_reason) =
                (mode(inputs, policy, pod), throttle.map(|it| it.reason.clone()));
            Some(Self { pod, past, policy, climb, is_due, mode, throttle_reason })
        });
        let mut all: Vec<_> = near.collect();
        all.sort_by_key(|near| near.climb.time_left);
        all
    }

    pub fn order(&self, id: u64, whole: &EffectivePolicy, now: Moment) -> Order {
        let (container, limit) = (self.past.container.clone(), self.past.limit);
        let chosen = method(whole, self.policy, self.pod, container.as_deref());
        let (method, note) = (chosen.method, chosen.note());
        let mut reason = self.story() + &note;
        if method != self.policy.method && note.is_empty() {
            reason += ". Terminate does not apply, since the kubelet would not start it again";
        } else if self.mode == Mode::DryRun && self.policy.resize_max_percent.is_some() {
            reason += ". Under Enforce, a resize would be tried first";
        }
        Order {
            id,
            pod: Arc::clone(self.pod),
            source: Source::ContainerLimits,
            level: Level::Soft,
            mode: self.mode,
            method,
            grace: chosen.grace(self.pod.grace),
            evidence: Some(Evidence {
                threshold: self.policy.threshold.of(limit),
                observed: limit.saturating_sub(self.past.held),
                usage: self.past.held,
                request: self.pod.request(Signal::Memory),
            }),
            near_limit: Some(NearLimit { container, limit, due: now + self.climb.time_left }),
            owner_reason: Some(reason.clone()),
            reason,
        }
    }

    pub fn story(&self) -> String {
        if let Some(reason) = &self.throttle_reason {
            return format!("{reason}. It is throttled");
        }
        let who = self.past.subject();
        let [held, limit, gained] = [self.past.held, self.past.limit, self.climb.gained as u64]
            .map(|bytes| Unit::Bytes.show(bytes));
        let [lasted, left] = [self.climb.lasted, self.climb.time_left].map(show_rounded_duration);
        format!(
            "{who} holds {held} of its memory limit of {limit}. It has grown evenly by {gained} in \
             {lasted}, and will reach the limit in about {left}"
        )
    }
}
