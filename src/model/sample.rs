//! What was measured on a node. Absent is never zero.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Moment, Uid};
use crate::api::{Accounting, Resource, Signal};

/// Time in which all tasks waited for memory: PSI's `full` line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stall {
    /// Percent of the last ten seconds.
    pub avg10: f32,
    pub total: Duration,
}

/// One signal's value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub capacity: u64,
    /// For memory, the `Kernel` figure.
    pub available: u64,
    /// Memory only: the part of `available` that pods can free by going to swap. `capacity` has none.
    #[serde(default)]
    pub swappable: u64,
    /// Memory only: capacity minus working set.
    pub kubelet_available: Option<u64>,
    /// Memory only.
    pub stall: Option<Stall>,
    /// The figure is that of the pods' own cgroup, so nothing in it is the host's.
    pub pods_only: bool,
}

impl Reading {
    /// Only memory has a `Kubelet` figure; other signals are asked for as `Kernel`.
    pub fn figure(&self, accounting: Accounting) -> Option<u64> {
        match accounting {
            Accounting::Kernel => Some(self.available),
            Accounting::Kubelet => self.kubelet_available,
        }
    }
}

/// The signals that could be read at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub at: Moment,
    pub readings: BTreeMap<Signal, Reading>,
}

impl Sample {
    /// With a margin, since the very last of a fast leak falls between two samples.
    pub fn is_out_of_memory(&self) -> bool {
        let mut readings = self.readings.iter();
        readings
            .any(|(signal, it)| signal.resource() == Resource::Memory && it.available < 128 << 20)
    }
}

/// Three counters that are cheap to read, and that move whenever a memory or PID signal moves fast.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QuickSample {
    pub machine_memory: Option<u64>,
    pub pods_memory: Option<u64>,
    pub tasks: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiskUsage {
    pub bytes: u64,
    pub inodes: u64,
}

/// What one pod holds. A snapshot fills in either the cgroup fields or the disk fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// By `Kernel` accounting: what reclaim cannot take from it.
    pub memory: Option<u64>,
    /// The part of `memory` that is in swap alone.
    #[serde(default)]
    pub swapped: u64,
    pub working_set: Option<u64>,
    /// Anonymous memory alone.
    pub rss: Option<u64>,
    /// Threads count.
    pub tasks: Option<u64>,
    pub cpu_time: Option<Duration>,
    pub stall: Option<Stall>,
    /// Whether the pod or one of its containers has lately been reclaiming at its own memory limit.
    pub at_limit: bool,
    /// Its layers, logs and emptyDirs, as far as they lie on that filesystem.
    pub nodefs: Option<DiskUsage>,
    pub imagefs: Option<DiskUsage>,
    pub containerfs: Option<DiskUsage>,
    /// Its layers, logs and emptyDirs, wherever they lie.
    pub disk: Option<DiskUsage>,
    /// How much of the pod's files the disk figures take in.
    pub coverage: Coverage,
    /// Whether it has lately had to read back pages that reclaim took from it.
    pub refaulting: Option<bool>,
}

/// Anything but `Whole` makes a figure a lower bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Coverage {
    #[default]
    Whole,
    /// A folder, a layer or its open files could not be found, or read in time.
    Unreadable,
    /// It has more files than a walk can count.
    TooManyFiles,
}

/// What one running container holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContainerUsage {
    pub name: String,
    /// By `Kernel` accounting.
    pub memory: u64,
}

impl Usage {
    /// How much of a signal the pod holds.
    pub fn of(&self, signal: Signal, accounting: Accounting) -> Option<u64> {
        match signal {
            Signal::Memory | Signal::AllocatableMemory => match accounting {
                Accounting::Kernel => self.memory,
                Accounting::Kubelet => self.working_set,
            },
            Signal::Pids => self.tasks,
            Signal::NodefsBytes => Some(self.nodefs?.bytes),
            Signal::NodefsInodes => Some(self.nodefs?.inodes),
            Signal::ImagefsBytes => Some(self.imagefs?.bytes),
            Signal::ImagefsInodes => Some(self.imagefs?.inodes),
            Signal::ContainerfsBytes => Some(self.containerfs?.bytes),
            Signal::ContainerfsInodes => Some(self.containerfs?.inodes),
        }
    }
}

/// The pods' usage together with the signals that it adds up to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsageSnapshot {
    /// Dated when the snapshot began. Each figure is the higher of a reading before and one after the
    /// pods were read, so that what a dying pod frees meanwhile is never missing from both sides.
    pub sample: Sample,
    /// By `Pod::uid`. A pod with no cgroup or folder (yet, or any more) is absent; one that could not be
    /// read is present with empty fields.
    pub pods: HashMap<Uid, Usage>,
    /// Only for pods with more than one running container, and not in a snapshot taken in a hurry.
    pub containers: HashMap<Uid, Vec<ContainerUsage>>,
    /// Pods may hold more than their figures show, in a way that this agent cannot see.
    pub has_unseen_use: bool,
}

impl UsageSnapshot {
    pub fn new(sample: Sample, pods: HashMap<Uid, Usage>) -> Self {
        Self { sample, pods, containers: HashMap::new(), has_unseen_use: false }
    }
}
