//! The classes of service by which a policy can select pods.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A pod's status.qosClass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum QosClass {
    Guaranteed,
    Burstable,
    BestEffort,
}

/// A pod's QoS level in Katalyst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum KatalystQosLevel {
    #[serde(rename = "reclaimed_cores")]
    Reclaimed,
    #[serde(rename = "shared_cores")]
    Shared,
    #[serde(rename = "dedicated_cores")]
    Dedicated,
    #[serde(rename = "system_cores")]
    System,
}

impl KatalystQosLevel {
    /// Of the annotation or label.
    pub const KEY: &str = "katalyst.kubewharf.io/qos_level";

    pub fn from_name(name: &str) -> Option<Self> {
        Self::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name))
            .ok()
    }
}

impl std::fmt::Display for KatalystQosLevel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::fmt::Display for QosClass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
