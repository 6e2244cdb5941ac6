//! The model's objects in the forms that every version of the planners reads.

use std::time::Duration;

use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::objects::*;
use crate::api::{INTERRUPTION_LABEL, MAINTENANCE_FINALIZER};
use crate::model::{Owner, Pod, PodRef};

pub const NAMESPACE: &str = "shop";

/// Every name ends in its index.
pub fn index_of(name: &str) -> usize {
    name.trim_start_matches(|it: char| !it.is_ascii_digit()).parse().unwrap()
}

pub fn node_name(index: usize) -> String {
    format!("node{index}")
}

pub fn workload_name(index: usize) -> String {
    format!("app{index}")
}

pub fn pod(pod: &PodObject) -> Pod {
    let (name, app) = (format!("pod{}", pod.index), workload_name(pod.workload));
    let (kind, owner) = match pod.kind {
        WorkloadKind::Deployment | WorkloadKind::Returning(_) => ("ReplicaSet", format!("{app}-x")),
        WorkloadKind::StatefulSet => ("StatefulSet", app.clone()),
        WorkloadKind::Failing(_) => ("DaemonSet", app.clone()),
        WorkloadKind::Job => ("Job", format!("job{}", pod.index)),
    };
    Pod {
        id: PodRef { namespace: NAMESPACE.into(), uid: name.as_str().into(), name },
        node_name: pod.node.map(node_name).unwrap_or_default(),
        labels: [("app".into(), app), ("pod-template-hash".into(), "x".into())].into(),
        owner: Some(Owner {
            api_version: "apps/v1".into(),
            kind: kind.into(),
            name: owner,
            uid: String::new(),
        }),
        grace: Duration::from_secs(GRACE as u64),
        ready: pod.ready,
        finished: pod.failed,
        terminating: pod.deletes_at.is_some(),
        deletes_at: pod.deletes_at.map(at),
        created: Some(at(pod.created)),
        ..Pod::default()
    }
}

fn object(value: Value) -> DynamicObject {
    serde_json::from_value(value).unwrap()
}

/// Without what changes: the version, the finalizer, the deletion and the status.
pub fn maintenance(it: &MaintenanceObject) -> DynamicObject {
    let name = format!("maintenance{}", it.index);
    let labels = json!({INTERRUPTION_LABEL: it.deadline.is_some().to_string()});
    object(json!({
        "metadata": {"name": name, "uid": name, "generation": 1, "labels": labels, "creationTimestamp": at(it.created)},
        "spec": {"nodeName": node_name(it.node), "deadline": it.deadline.map(at), "drain": {"surge": it.surge}},
    }))
}

pub fn finalizers(it: &MaintenanceObject) -> Vec<String> {
    Vec::from_iter(it.guarded.then(|| MAINTENANCE_FINALIZER.into()))
}

/// Without the version and the status.
pub fn suggestion(it: &SuggestionObject) -> DynamicObject {
    let (name, pod) = (format!("suggestion{}", it.index), pod(&it.pod));
    object(json!({
        "metadata": {"name": name, "namespace": NAMESPACE, "uid": name, "creationTimestamp": at(it.created)},
        "spec": {
            "pod": {"name": pod.id.name, "uid": pod.id.uid},
            "nodeName": pod.node_name,
            "source": "memory.available",
            "urgency": "Soft",
            "expiresAt": at(100_000),
        },
    }))
}

pub fn approval_policy() -> Value {
    json!({
        "rules": [{"name": "all", "action": "Approve"}],
        "haltWhenNodesAffected": "100%",
        "replacementTimeout": format!("{REPLACEMENT_TIMEOUT}s"),
        "maintenance": {"maxUnavailable": 2},
    })
}

pub fn eviction_policy() -> Value {
    let interruptions = json!({"provider": "Azure", "mode": "Enforce"});
    json!({"metadata": {"name": "all"}, "spec": {"mode": "Suggest", "interruptions": interruptions}})
}
