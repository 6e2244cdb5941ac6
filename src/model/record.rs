//! What goes into an EvictionRecord.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Order, Pod, clipped, one_line};
use crate::api::{
    EvictionRecordSpec, EvictionRecordStatus, MAX_TEXT, RecordedAction, RecordedPod, Signal,
};

/// An EvictionRecord or a PodIncident, as it was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub spec: EvictionRecordSpec,
    pub status: EvictionRecordStatus,
}

/// Whether the `count`th happening of a kind in one pod gets a record. A crash loop must not push out all others.
pub fn is_worth_recording(count: u32) -> bool {
    count <= 5 || count.is_power_of_two()
}

impl Order {
    pub fn due_at(&self, now: Timestamp) -> Option<Time> {
        self.near_limit.as_ref().map(|near| Time(near.due.by_clock(now)))
    }

    pub fn record(&self, action: RecordedAction, time: Timestamp) -> EvictionRecordSpec {
        EvictionRecordSpec {
            level: Some(self.level),
            method: Some(self.method),
            evidence: self.evidence.map(Into::into),
            due_at: self.due_at(time),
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
        due_at: None,
        oom_kill: None,
        suggestion: None,
        picture: None,
    }
}
