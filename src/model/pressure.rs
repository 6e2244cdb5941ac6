//! Pressure as the rest of the cluster is told of it.

use serde::{Deserialize, Serialize};

use crate::api::{Level, Resource, Signal, TaintEffect};

/// The reason of a node condition, mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PressureCause {
    /// Only levels that do not act are crossed.
    DryRun,
    ThresholdCrossed,
    /// A new policy, not usage, put the node past a threshold that acts. It only counts for now.
    PolicyChange,
}

impl PressureCause {
    pub fn name(self) -> &'static str {
        match self {
            Self::DryRun => "DryRun",
            Self::ThresholdCrossed => "ThresholdCrossed",
            Self::PolicyChange => "PolicyChange",
        }
    }
}

/// A resource under pressure, told by its gravest level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pressure {
    pub signal: Signal,
    pub level: Level,
    pub cause: PressureCause,
    pub taint: Option<TaintEffect>,
}

pub fn condition_type(resource: Resource) -> &'static str {
    match resource {
        Resource::Memory => "BailiffMemoryPressure",
        Resource::Pid => "BailiffPIDPressure",
        Resource::Disk => "BailiffDiskPressure",
    }
}

pub fn taint_key(resource: Resource) -> String {
    format!("bailiff.dev/{}-pressure", resource.name())
}

/// Keeps the plugins' taints apart from those of the signals.
pub const PLUGIN_TAINT_PREFIX: &str = "bailiff.dev/plugin-";
/// cluster-autoscaler models a group's new nodes on a present one, and leaves out the taints whose
/// keys start with its part of this.
const AUTOSCALER_TAINT_PREFIX: &str = "status-taint.cluster-autoscaler.kubernetes.io/bailiff-";
/// Set only while a plugin is held back after a policy change, so that the controller can count such nodes.
pub const PLUGIN_CONDITION: &str = "BailiffPluginPressure";
/// The same for `containerLimits`.
pub const LIMITS_CONDITION: &str = "BailiffContainerLimitPressure";

/// The form of a `bailiff.dev/` key that cluster-autoscaler ignores, unless that would be too long.
pub fn autoscaler_taint_key(key: &str) -> Option<String> {
    const LONGEST_NAME: usize = 63;
    let renamed = format!("{AUTOSCALER_TAINT_PREFIX}{}", key.strip_prefix("bailiff.dev/")?);
    (renamed.split_once('/')?.1.len() <= LONGEST_NAME).then_some(renamed)
}

/// Whether an agent may have set a taint with this key, in either form.
pub fn is_agent_taint(key: &str) -> bool {
    let usual = key.replacen(AUTOSCALER_TAINT_PREFIX, "bailiff.dev/", 1);
    usual.starts_with(PLUGIN_TAINT_PREFIX)
        || Resource::ALL.into_iter().any(|resource| usual == taint_key(resource))
}

/// Every node condition that an agent may set.
pub fn condition_types() -> impl Iterator<Item = &'static str> {
    Resource::ALL.into_iter().map(condition_type).chain([
        PLUGIN_CONDITION,
        LIMITS_CONDITION,
        super::THROTTLE_CONDITION,
    ])
}
