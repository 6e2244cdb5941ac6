//! Whether the agent sees what it guards. One that does not must not pass for one that does.

use super::NotReady;
use crate::api::Signal;
use crate::decide::{Inputs, Measured};
use crate::model::{Pods, UsageSnapshot};

/// What the last censuses failed to find.
#[derive(Default)]
pub struct Sight {
    pub misses_pods: bool,
    pub misses_folder: Option<&'static str>,
}

impl Sight {
    pub fn note(&mut self, census: &UsageSnapshot, pods: &Pods) {
        self.misses_pods =
            census.pods.is_empty() && pods.values().any(|pod| !pod.containers.is_empty());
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
