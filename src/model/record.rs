//! What goes into an EvictionRecord.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;

use super::{Order, Pod, clipped, one_line};
use crate::api::{EvictionRecordSpec, MAX_TEXT, RecordedAction, RecordedPod, Resource, Signal};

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
    OutOfMemory { container: String, limited: bool },
}

impl ExternalKill {
    pub fn record(&self, pod: &Pod) -> EvictionRecordSpec {
        let (action, source, resource, reason) = match &self.cause {
            ExternalCause::Kubelet(resource, message) => {
                (RecordedAction::KubeletEvicted, "kubelet", *resource, message.clone())
            }
            ExternalCause::OutOfMemory { container, .. } => {
                let reason = format!(
                    "The node ran out of memory, and the kernel killed the container {container}"
                );
                (RecordedAction::OomKilled, "kernel", Resource::Memory, reason)
            }
        };
        EvictionRecordSpec {
            resource: Some(resource),
            ..record(action, pod, source, &reason, self.time)
        }
    }
}

impl Order {
    pub fn record(&self, action: RecordedAction, time: Timestamp) -> EvictionRecordSpec {
        EvictionRecordSpec {
            level: Some(self.level),
            method: Some(self.method),
            evidence: self.evidence.map(Into::into),
            ..record(action, &self.pod, &self.source.to_string(), &self.reason, time)
        }
    }
}

/// The fields that every record has.
pub fn record(
    action: RecordedAction,
    pod: &Pod,
    source: &str,
    reason: &str,
    time: Timestamp,
) -> EvictionRecordSpec {
    let text = |text: &str| clipped(&one_line(text), MAX_TEXT).to_owned();
    EvictionRecordSpec {
        action,
        time: MicroTime(time),
        node_name: pod.node_name.clone(),
        pod: RecordedPod {
            namespace: pod.id.namespace.clone(),
            name: pod.id.name.clone(),
            uid: pod.uid().to_string(),
            workload: pod.workload().map(|it| text(&format!("{}/{}", it.kind, it.name))),
        },
        source: source.into(),
        resource: Signal::from_name(source).map(Signal::resource),
        level: None,
        method: None,
        reason: text(reason),
        evidence: None,
        disruption_budget: None,
    }
}
