//! Slowing a pod through its cgroup's `memory.high`.

use serde::{Deserialize, Serialize};

use super::Uid;

/// On a node whose policy asks for a throttle that cannot work there.
pub const THROTTLE_CONDITION: &str = "throttle.bailiff.dev/Unavailable";

/// A value that one cgroup is to have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryHigh {
    pub pod: Uid,
    /// `None` for the pod's own cgroup.
    pub container_id: Option<String>,
    pub bytes: u64,
    /// Otherwise it is a line that the cgroup has not reached.
    pub is_slowing: bool,
}

/// Why an agent cannot throttle.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error, Serialize, Deserialize,
)]
pub enum NoThrottle {
    #[error("throttle needs cgroup v2")]
    CgroupV1,
    #[error("throttle needs the chart value agent.throttle=true, and no agent.suggestOnly")]
    NotAllowed,
}

impl NoThrottle {
    pub const ALL: [Self; 2] = [Self::CgroupV1, Self::NotAllowed];

    /// The reason of a condition.
    pub fn name(self) -> &'static str {
        match self {
            Self::CgroupV1 => "CgroupV1",
            Self::NotAllowed => "NotAllowed",
        }
    }
}
