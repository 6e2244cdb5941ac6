//! What the kubelet or the kernel has done to a pod.

use k8s_openapi::jiff::Timestamp;

use crate::api::{OomLimit, OomMemory, Resource};

/// What the kubelet or the kernel did to a pod, as its status tells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExternalKill {
    pub time: Timestamp,
    pub cause: ExternalCause,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExternalCause {
    /// For pressure on the node, with the kubelet's message.
    Kubelet(Resource, String),
    /// With `limited`, the container may only have run into its own limit or its pod's.
    OutOfMemory { container: String, container_id: String, limited: bool },
}

/// An OOM kill in a pod, as the kernel's log tells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoggedKill {
    /// Tells it from every other: it has the time and the PID.
    pub line: String,
    pub uid_on_node: String,
    pub container_id: String,
    pub process: String,
    pub limit: OomLimit,
    pub memory: Option<OomMemory>,
}
