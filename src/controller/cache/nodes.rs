//! The little that the controller keeps of a node.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{NodeSpec, Taint};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Deserialize;

use crate::api::{CORDON_ANNOTATION, NODE_CONDITION_REASON, parse_quantity};
use crate::model::{NoThrottle, Pod, PressureCause, THROTTLE_CONDITION, condition_types};

pub type Labels = BTreeMap<String, String>;

/// The Node conditions that Kubernetes defines for maintenance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LifecycleCondition {
    MaintenancePlanned,
    MaintenanceInProgress,
    DrainInProgress,
    Drained,
}

impl LifecycleCondition {
    pub const ALL: [Self; 4] = [
        Self::MaintenancePlanned,
        Self::MaintenanceInProgress,
        Self::DrainInProgress,
        Self::Drained,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::MaintenancePlanned => "MaintenancePlanned",
            Self::MaintenanceInProgress => "MaintenanceInProgress",
            Self::DrainInProgress => "DrainInProgress",
            Self::Drained => "Drained",
        }
    }
}

/// One of those conditions, as it stands on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lifecycle {
    pub is_true: bool,
    pub is_ours: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeView {
    pub uid: String,
    pub version: String,
    pub created: Timestamp,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
    pub cordon_is_ours: bool,
    pub ready: bool,
    /// Since when its Ready condition is Unknown.
    pub unknown_since: Option<Timestamp>,
    pub lifecycle: BTreeMap<LifecycleCondition, Lifecycle>,
    pub has_volumes: bool,
    pub allocatable: Amounts,
    /// The gravest cause among its agent's conditions. What only a dry run sees is left out.
    pub pressure: Option<PressureCause>,
    pub missing_throttle: Option<NoThrottle>,
}

impl From<&DynamicObject> for NodeView {
    fn from(object: &DynamicObject) -> Self {
        let node = &object.data;
        let spec = NodeSpec::deserialize(&node["spec"]).unwrap_or_default();
        let conditions = node["status"]["conditions"].as_array().map_or(&[][..], Vec::as_slice);
        let condition = |kind: &str| conditions.iter().find(|it| it["type"] == kind);
        let holds = |kind: &str| condition(kind).filter(|it| it["status"] == "True");
        let lifecycle = |kind: LifecycleCondition| {
            let found = condition(kind.name())?;
            let is_ours = found["reason"] == NODE_CONDITION_REASON;
            Some((kind, Lifecycle { is_true: found["status"] == "True", is_ours }))
        };
        let cause = |kind| {
            let reason = &holds(kind)?["reason"];
            [PressureCause::ThresholdCrossed, PressureCause::PolicyChange]
                .into_iter()
                .find(|cause| reason == cause.name())
        };
        let offered = node["status"]["allocatable"].as_object().into_iter().flatten();
        let allocatable = offered.filter_map(|(name, amount)| {
            let amount = parse_quantity(amount.as_str()?).ok()?;
            Some((name.clone(), if name == "cpu" { amount.millis() } else { amount.units() }))
        });
        Self {
            uid: object.uid().unwrap_or_default(),
            version: object.resource_version().unwrap_or_default(),
            created: object.creation_timestamp().map(|time| time.0).unwrap_or_default(),
            cordon_is_ours: object.annotations().contains_key(CORDON_ANNOTATION),
            unknown_since: (condition("Ready").filter(|it| it["status"] == "Unknown"))
                .map(|it| Timestamp::deserialize(&it["lastTransitionTime"]).unwrap_or_default()),
            lifecycle: LifecycleCondition::ALL.into_iter().filter_map(lifecycle).collect(),
            has_volumes: !node["status"]["volumesAttached"][0].is_null(),
            labels: object.labels().clone(),
            taints: spec.taints.unwrap_or_default(),
            cordoned: spec.unschedulable == Some(true),
            ready: holds("Ready").is_some(),
            allocatable: Amounts(allocatable.map(|(name, amount)| (name, amount.into())).collect()),
            pressure: condition_types().filter_map(cause).max(),
            missing_throttle: holds(THROTTLE_CONDITION)
                .and_then(|it| NoThrottle::ALL.into_iter().find(|why| it["reason"] == why.name())),
        }
    }
}

/// Amounts by resource name, CPU in thousandths. No sum of requests overflows them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Amounts(pub BTreeMap<String, u128>);

impl Amounts {
    pub fn add(&mut self, pod: &Pod) {
        for (name, amount) in needs(pod) {
            *self.0.entry(name.into()).or_default() += amount;
        }
    }

    pub fn subtract(&mut self, pod: &Pod) {
        for (name, amount) in needs(pod) {
            self.0.entry(name.into()).and_modify(|sum| *sum = sum.saturating_sub(amount));
        }
    }

    /// Whether there is room for the pod beside what is `used`.
    pub fn holds(&self, used: Option<&Self>, pod: &Pod) -> bool {
        let of = |room: &Self, name: &str| room.0.get(name).copied().unwrap_or(0);
        needs(pod)
            .all(|(name, amount)| used.map_or(0, |used| of(used, name)) + amount <= of(self, name))
    }
}

fn needs(pod: &Pod) -> impl Iterator<Item = (&str, u128)> {
    let requests = &pod.requests;
    let common = [
        ("pods", 1),
        ("cpu", requests.milli_cpu),
        ("memory", requests.memory),
        ("ephemeral-storage", requests.ephemeral_storage),
    ];
    let other = pod.other_requests.iter().map(|(name, amount)| (name.as_str(), *amount));
    common
        .into_iter()
        .chain(other)
        .filter(|(_, amount)| *amount > 0)
        .map(|(name, amount)| (name, amount.into()))
}
