//! Whether the agent sees what it guards. One that does not must not pass for one that does.

use super::NotReady;
use crate::api::Signal;
use crate::decide::{Inputs, Measured};
use crate::model::{Pods, UsageSnapshot};

/// What the last snapshots failed to find.
#[derive(Default)]
pub struct SensorHealth {
    pub misses_pods: bool,
    pub misses_folder: Option<&'static str>,
    pub filesystem_problems: Vec<String>,
    pub walk_problems: Vec<String>,
}

impl SensorHealth {
    pub fn note(&mut self, snapshot: &UsageSnapshot, pods: &Pods) {
        self.misses_pods =
            snapshot.pods.is_empty() && pods.values().any(|pod| !pod.containers.is_empty());
    }

    /// Without a kubelet, only the machine's memory must be seen.
    pub fn check(&self, inputs: &Inputs, has_kubelet: bool) -> Result<(), NotReady> {
        let lacks = |measured: &Measured, signal| {
            measured.sample.as_ref().is_some_and(|sample| !sample.readings.contains_key(&signal))
        };
        let Inputs { cgroups, disks, .. } = inputs;
        let unseen = if lacks(cgroups, Signal::Memory) {
            Some("the node's memory (--proc-root)")
        } else if !has_kubelet {
            None
        } else if lacks(cgroups, Signal::AllocatableMemory) || self.misses_pods {
            Some("the pods' cgroups (--cgroup-root)")
        } else if lacks(disks, Signal::NodefsBytes) {
            Some("the kubelet's disk (--nodefs-path)")
        } else if lacks(disks, Signal::ImagefsBytes) {
            Some("the runtime's disk (--imagefs-path)")
        } else {
            self.misses_folder
        };
        unseen.map_or(Ok(()), |what| Err(NotReady::Blind(what)))
    }
}
