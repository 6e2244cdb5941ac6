//! What a plugin tells the agent.

use std::time::Duration;

use crate::{Pod, proto};

/// The proposal that a pod should go.
#[derive(Clone, Debug, PartialEq)]
pub struct Victim(pub(crate) proto::EvictPod);

impl Victim {
    /// A soft proposal, with the pod's own termination grace. People read `reason` in Events.
    pub fn new(pod: &Pod, reason: impl Into<String>) -> Self {
        Self(proto::EvictPod { pod: pod.reference(), reason: reason.into(), ..Default::default() })
    }

    /// Makes the proposal hard: it goes before soft ones, and a pod's own protection does not stop
    /// it. The victim of a threshold is always hard.
    pub fn hard(mut self) -> Self {
        self.0.force_evict = true;
        self
    }

    /// Replaces the pod's own termination grace.
    pub fn grace(mut self, grace: Duration) -> Self {
        let grace_period_seconds = seconds(grace);
        self.0.deletion_options = Some(proto::DeletionOptions { grace_period_seconds });
        self
    }

    /// Whether this is a proposal for `pod`.
    pub fn is(&self, pod: &Pod) -> bool {
        self.0.pod == pod.reference()
    }

    /// Why the pod should go.
    pub fn reason(&self) -> &str {
        &self.0.reason
    }
}

/// Pressure on the node as a whole.
#[derive(Clone, Debug, PartialEq)]
pub struct Threshold(pub(crate) proto::ThresholdMetResponse);

/// What a taint does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// New pods avoid the node if they can.
    PreferNoSchedule,
    /// New pods avoid the node.
    NoSchedule,
    /// Running pods are deleted too. Needs the policy's consent.
    NoExecute,
}

impl Threshold {
    /// Pressure that calls for a victim. `scope` names what is under pressure; the two figures are
    /// shown to people.
    pub fn hard(scope: impl Into<String>, observed: f64, threshold: f64) -> Self {
        let operator = if observed < threshold {
            proto::ThresholdOperator::LessThan
        } else {
            proto::ThresholdOperator::GreaterThan
        };
        Self(proto::ThresholdMetResponse {
            threshold_value: threshold,
            observed_value: observed,
            threshold_operator: operator.into(),
            met_type: proto::ThresholdMetType::HardMet.into(),
            eviction_scope: scope.into(),
            ..Default::default()
        })
    }

    /// Pressure that calls for a [`taint`](Self::taint) at most.
    pub fn soft(scope: impl Into<String>, observed: f64, threshold: f64) -> Self {
        let mut soft = Self::hard(scope, observed, threshold);
        soft.0.set_met_type(proto::ThresholdMetType::SoftMet);
        soft
    }

    /// How long the pressure, soft or hard, must have lasted before a victim is asked for.
    pub fn lasting(mut self, hold: Duration) -> Self {
        self.0.grace_period_seconds = seconds(hold);
        self
    }

    /// Says who or what is behind the pressure, such as a process of the host. `bailiff explain`
    /// shows the sentence. If a hard threshold has lasted and no pod is chosen, it is also written
    /// into one `NoVictim` Event on the Node. The agent keeps the first 300 bytes.
    pub fn because(mut self, text: impl Into<String>) -> Self {
        self.0.cause = text.into();
        self
    }

    /// Asks for the taint `bailiff.dev/plugin-<name>`, at once.
    pub fn taint(mut self, name: impl Into<String>, effect: Effect) -> Self {
        self.0.condition = Some(proto::Condition {
            effects: vec![format!("{effect:?}")],
            condition_name: name.into(),
            met_condition: true,
            ..Default::default()
        });
        self
    }

    /// Narrows the pods that [`Plugin::choose`](crate::Plugin::choose) is offered, unless `pods` is empty.
    pub fn among<'a>(mut self, pods: impl IntoIterator<Item = &'a Pod>) -> Self {
        self.0.candidate_pods = pods.into_iter().map(Pod::reference).collect();
        self
    }
}

fn seconds(duration: Duration) -> i64 {
    duration.as_secs().try_into().unwrap_or(i64::MAX)
}
