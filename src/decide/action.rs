//! Everything that comes out of the engine.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::inputs::Feed;
use crate::api::{Level, Signal};
use crate::model::{
    EvictionNotice, MemoryHigh, NoThrottle, Order, PluginName, PluginTaint, Pod, Pressure, Resize,
    Source,
};

/// To be carried out in the order given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// Read every pod, and answer with `Event::Usage`. In a hurry, leave out the containers.
    ReadUsage {
        feed: Feed,
        hurry: bool,
    },
    /// Answer each that fails with `OrderOutcome::KillFailed`.
    Kill(Vec<Kill>),
    /// Read each container and pod that has a memory limit, and answer with `Event::Limits`.
    ReadLimits,
    /// Send SIGTERM to the containers under the order's limit.
    Terminate(Arc<Order>),
    /// Try once, and answer a failure with `Event::ResizeFailed`.
    Resize(Resize),
    /// The values that the cgroups are to have from now on. Every other gets its own back.
    Throttle(Vec<MemoryHigh>),
    /// What belongs on the node from now on.
    Mark(NodeMarks),
    /// The orders that are to be carried out through the API from now on, old and new.
    Remove(Vec<Arc<Order>>),
    /// The eviction notices that stand from now on, old and new.
    Notify(Vec<EvictionNotice>),
    Tell(Announcement),
    /// Something has changed that a restart must not lose.
    Checkpoint,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kill {
    pub order: Arc<Order>,
    /// The pod has come back to life, or the last attempt failed.
    pub again: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeMarks {
    pub pressure: Vec<Pressure>,
    pub plugin_taints: Vec<PluginTaint>,
    /// A plugin that is in dry run for now, after a policy change.
    pub held_plugin: Option<PluginName>,
    /// The same for `containerLimits`.
    pub holds_limits: bool,
    pub missing_throttle: Option<NoThrottle>,
}

/// What people should know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Announcement {
    /// A new victim, in any mode.
    Named(Arc<Order>),
    /// A victim that waits for this long under an eviction notice. It is `Named` if it must then go.
    Notified(Arc<Order>, Duration),
    /// An order that was given up, and why.
    Dropped(Arc<Order>, DropReason),
    /// Each cause once for each spell of pressure.
    NoVictim(NoVictim),
    /// The victim's workload keeps coming back to this node. Once for each loop.
    Loop(Arc<Order>),
    Throttled {
        pod: Arc<Pod>,
        source: Source,
        reason: String,
    },
    Unthrottled(Arc<Pod>, DropReason),
    PressureBegan(Pressure),
    PressureEnded(Pressure),
    PluginTaint(PluginTaint),
    /// Once while it holds.
    Warning(Warning),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum DropReason {
    #[error("the pressure ended")]
    PressureEnded,
    #[error("evictions are paused")]
    Paused,
    #[error("the policy changed")]
    PolicyChanged,
    #[error("the pod is now exempt")]
    Exempt,
    #[error("the pod is now protected")]
    Protected,
    #[error("the signal has no reading")]
    NoReading,
    #[error("the plugin no longer proposes it")]
    NotProposed,
    #[error("another pod is evicted in its place")]
    Replaced,
    #[error("it is now within its request")]
    WithinRequest,
    #[error("it has freed most of what it held")]
    UsageFell,
    #[error("its container has ended")]
    ContainerEnded,
    #[error("its limit was raised")]
    LimitRaised,
    #[error("it has stopped growing")]
    GrowthEnded,
    #[error("its suggestion was denied")]
    Denied,
    #[error("throttle.maxDuration has passed")]
    ThrottledTooLong,
}

/// A level that fired and took nobody.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NoVictim {
    pub signal: Signal,
    pub level: Level,
    pub reason: String,
    /// The cause lies outside every pod.
    pub blames_host: bool,
}

/// A setting that will not work as its author expects on this node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    pub kind: WarningKind,
    /// Stays the same while the warning holds.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WarningKind {
    ThresholdTooHigh,
    SoftThresholdRaised,
    KubeletActsFirst,
    LargeKernelReserve,
    ThrottleUnavailable,
}

impl WarningKind {
    /// The reason of its Event.
    pub fn name(self) -> &'static str {
        match self {
            Self::ThresholdTooHigh => "ThresholdTooHigh",
            Self::SoftThresholdRaised => "SoftThresholdRaised",
            Self::KubeletActsFirst => "KubeletActsFirst",
            Self::LargeKernelReserve => "LargeKernelReserve",
            Self::ThrottleUnavailable => "ThrottleUnavailable",
        }
    }
}
