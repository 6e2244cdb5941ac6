//! The names of what is measured.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A figure that falls as a node runs out of something. The names are the kubelet's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
// Through a string, so that an error in a map of signals can name its key.
#[serde(try_from = "String")]
pub enum Signal {
    #[serde(rename = "memory.available")]
    Memory,
    #[serde(rename = "allocatableMemory.available")]
    AllocatableMemory,
    #[serde(rename = "pid.available")]
    Pids,
    #[serde(rename = "nodefs.available")]
    NodefsBytes,
    #[serde(rename = "nodefs.inodesFree")]
    NodefsInodes,
    #[serde(rename = "imagefs.available")]
    ImagefsBytes,
    #[serde(rename = "imagefs.inodesFree")]
    ImagefsInodes,
    #[serde(rename = "containerfs.available")]
    ContainerfsBytes,
    #[serde(rename = "containerfs.inodesFree")]
    ContainerfsInodes,
}

/// What a group of signals guards. Each has its own taint and node condition.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Resource {
    Memory,
    Pid,
    Disk,
}

/// What a signal counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Bytes,
    Inodes,
    Tasks,
}

impl Signal {
    /// Most urgent first.
    pub const ALL: [Self; 9] = [
        Self::Memory,
        Self::AllocatableMemory,
        Self::Pids,
        Self::NodefsBytes,
        Self::NodefsInodes,
        Self::ImagefsBytes,
        Self::ImagefsInodes,
        Self::ContainerfsBytes,
        Self::ContainerfsInodes,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory.available",
            Self::AllocatableMemory => "allocatableMemory.available",
            Self::Pids => "pid.available",
            Self::NodefsBytes => "nodefs.available",
            Self::NodefsInodes => "nodefs.inodesFree",
            Self::ImagefsBytes => "imagefs.available",
            Self::ImagefsInodes => "imagefs.inodesFree",
            Self::ContainerfsBytes => "containerfs.available",
            Self::ContainerfsInodes => "containerfs.inodesFree",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|signal| signal.name() == name)
    }

    pub fn resource(self) -> Resource {
        match self {
            Self::Memory | Self::AllocatableMemory => Resource::Memory,
            Self::Pids => Resource::Pid,
            Self::NodefsBytes
            | Self::ImagefsBytes
            | Self::ContainerfsBytes
            | Self::NodefsInodes
            | Self::ImagefsInodes
            | Self::ContainerfsInodes => Resource::Disk,
        }
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::Pids => Unit::Tasks,
            Self::NodefsInodes | Self::ImagefsInodes | Self::ContainerfsInodes => Unit::Inodes,
            Self::Memory
            | Self::AllocatableMemory
            | Self::NodefsBytes
            | Self::ImagefsBytes
            | Self::ContainerfsBytes => Unit::Bytes,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("unknown signal; use {}", Signal::ALL.map(Signal::name).join(", "))]
pub struct UnknownSignal;

impl TryFrom<String> for Signal {
    type Error = UnknownSignal;

    fn try_from(name: String) -> Result<Self, UnknownSignal> {
        Self::from_name(&name).ok_or(UnknownSignal)
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Resource {
    pub const ALL: [Self; 3] = [Self::Memory, Self::Pid, Self::Disk];

    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Pid => "pid",
            Self::Disk => "disk",
        }
    }
}

impl Unit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Inodes => "inodes",
            Self::Tasks => "tasks",
        }
    }

    /// An amount as a person would say it: `300Mi`, `1.5Gi`, `40 tasks`.
    pub fn show(self, amount: u64) -> String {
        if self != Self::Bytes {
            return format!("{amount} {}", self.name());
        }
        let hundredths =
            |shift: u32| (amount as f64 / (1u64 << shift) as f64 * 100.0).floor() / 100.0;
        match amount.checked_ilog2().unwrap_or(0) {
            0..10 => amount.to_string(),
            10..20 => format!("{}Ki", amount >> 10),
            20..30 => format!("{}Mi", amount >> 20),
            30..40 => format!("{}Gi", hundredths(30)),
            _ => format!("{}Ti", hundredths(40)),
        }
    }
}
