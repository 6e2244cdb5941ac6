//! The little that bailiff needs to know about a pod.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{LEAST_GRACE, Resource, Signal, Unit};

pub type Uid = Arc<str>;

/// The label by which a Deployment's ReplicaSet selects its pods.
pub const TEMPLATE_HASH: &str = "pod-template-hash";
/// Takes that label's place on a pod that is detached from its ReplicaSet for a surge.
pub const DETACHED_TEMPLATE_HASH: &str = "bailiff.dev/pod-template-hash";

/// A set of pods at one moment, by UID.
pub type Pods = BTreeMap<Uid, Arc<Pod>>;

/// Names one pod for good: a namesake has another UID.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PodRef {
    pub namespace: String,
    pub name: String,
    pub uid: Uid,
}

impl fmt::Display for PodRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The object that controls a pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Container {
    pub name: String,
    /// The runtime's, without the `containerd://` part.
    pub id: String,
    /// As the spec has it. The cgroup's follows once the kubelet has carried out a resize.
    pub memory_limit: Option<u64>,
    /// It is among the init containers, as a sidecar is.
    pub is_init: bool,
    /// The kubelet starts it again even if it ends well.
    pub restarts_always: bool,
    /// Its `resizePolicy` for memory is `RestartContainer`.
    pub restarts_on_resize: bool,
}

/// What a pod asks for as a whole, by the kubelet's arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requests {
    pub memory: u64,
    pub ephemeral_storage: u64,
    pub milli_cpu: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub id: PodRef,
    pub node_name: String,
    /// The kubelet's own UID for a static pod, which its cgroup and folders carry.
    pub static_uid: Option<String>,
    pub labels: BTreeMap<String, String>,
    /// Values past 256 bytes are cut: only keys and short flags are ever read.
    pub annotations: BTreeMap<String, String>,
    pub owner: Option<Owner>,
    pub priority: i32,
    pub requests: Requests,
    /// The same without the init containers that have finished: what its memory is compared with.
    pub running_requests: Requests,
    /// Devices and hugepages, by resource name.
    pub other_requests: Vec<(String, u64)>,
    pub grace: Duration,
    /// The running ones. The sandbox is not among them.
    pub containers: Vec<Container>,
    /// It has a memory limit as a whole, in `spec.resources`.
    pub has_pod_limit: bool,
    /// That limit.
    pub memory_limit: Option<u64>,
    /// The sum of its containers' `ephemeral-storage` limits, at which the kubelet evicts it.
    pub disk_limit: Option<u64>,
    /// Its QoS class is Guaranteed, so each request must equal its limit.
    pub is_guaranteed: bool,
    /// Its QoS class is BestEffort.
    pub is_best_effort: bool,
    /// An agent has raised one of its limits.
    pub was_resized: bool,
    /// The kubelet has deferred a resize, or found it infeasible.
    pub resize_pending: bool,
    pub ready: bool,
    /// Since when it is not Ready although its kubelet last said that it was. Kubernetes does this
    /// to the pods of a node that it takes for down.
    pub marked_unready: Option<Timestamp>,
    /// Its phase is Pending.
    pub pending: bool,
    pub finalizers: Vec<String>,
    pub tolerates_cordon: bool,
    pub terminating: bool,
    pub created: Option<Timestamp>,
    /// When the kubelet took it on.
    pub started: Option<Timestamp>,
    /// When a terminating pod's grace runs out.
    pub deletes_at: Option<Timestamp>,
    pub empty_dir: bool,
    /// The names of its PersistentVolumeClaims.
    pub claims: Vec<String>,
    /// Succeeded or Failed.
    pub finished: bool,
    #[serde(skip)]
    pub external_kills: Vec<super::ExternalKill>,
    /// The bare protobuf Pod as the API server sent it, where the watch keeps that.
    #[serde(skip)]
    pub wire: bytes::Bytes,
}

impl Pod {
    pub fn uid(&self) -> &Uid {
        &self.id.uid
    }

    /// Whether it has neither ended nor been told to.
    pub fn is_staying(&self) -> bool {
        !self.terminating && !self.finished
    }

    /// Whether it still serves while its ReplicaSet, which no longer counts it, starts a replacement.
    pub fn is_detached(&self) -> bool {
        self.labels.contains_key(DETACHED_TEMPLATE_HASH) && !self.labels.contains_key(TEMPLATE_HASH)
    }

    /// The UID in the names of its cgroup and folders.
    pub fn uid_on_node(&self) -> &str {
        self.static_uid.as_deref().unwrap_or(&self.id.uid)
    }

    /// How much of a signal it has asked for. Nobody requests inodes or tasks.
    pub fn request(&self, signal: Signal) -> u64 {
        match (signal.resource(), signal.unit()) {
            (Resource::Memory, _) => self.running_requests.memory,
            // An init container's files stay when it has finished.
            (Resource::Disk, Unit::Bytes) => self.requests.ephemeral_storage,
            _ => 0,
        }
    }

    /// The same for all replicas of a workload, also across a Deployment's rollouts.
    pub fn workload(&self) -> Option<Workload> {
        let owner = self.owner.as_ref()?;
        let deployment = self
            .labels
            .get(TEMPLATE_HASH)
            .or(self.labels.get(DETACHED_TEMPLATE_HASH))
            .filter(|_| owner.kind == "ReplicaSet")
            .and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
        let (kind, name) =
            deployment.map_or((&*owner.kind, &*owner.name), |name| ("Deployment", name));
        Some(Workload {
            namespace: self.id.namespace.clone(),
            kind: kind.into(),
            name: name.into(),
        })
    }
}

/// The grace that a pod gets: no more than `cap`, and never so little that it is a force delete.
pub fn grace_within(asked: Duration, cap: Option<Duration>) -> Duration {
    asked.min(cap.unwrap_or(Duration::MAX)).max(LEAST_GRACE)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Workload {
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

impl Workload {
    pub fn deployment(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), kind: "Deployment".into(), name: name.into() }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finished_init_container_still_counts_for_disk_but_not_for_memory() {
        let [requests, running_requests] =
            [900, 100].map(|n| Requests { memory: n, ephemeral_storage: n, milli_cpu: 0 });
        let pod = Pod { requests, running_requests, ..Pod::default() };
        assert_eq!([Signal::Memory, Signal::NodefsBytes].map(|it| pod.request(it)), [100, 900]);
    }
}
