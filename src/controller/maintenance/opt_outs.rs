//! The labels and annotations with which pods opt out of other tools' drains.

use k8s_openapi::jiff::Timestamp;

use crate::api::{DrainBehavior, parse_duration};
use crate::controller::after;
use crate::model::Pod;

pub const CLUSTER_API: &str = "cluster.x-k8s.io/drain";
const KARPENTER: &str = "karpenter.sh/do-not-disrupt";
const CAST_AI: &str = "autoscaling.cast.ai/removal-disabled";
const ANNOTATIONS: [(&str, &str); 3] = [
    ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
    (KARPENTER, "true"),
    ("karpenter.sh/do-not-evict", "true"),
];

/// What Cluster API's label asks for.
pub fn behavior(pod: &Pod) -> Option<DrainBehavior> {
    match pod.labels.get(CLUSTER_API)?.as_str() {
        "skip" => Some(DrainBehavior::Skip),
        "wait-completed" => Some(DrainBehavior::WaitForCompletion),
        _ => None,
    }
}

/// The marker that asks for the pod not to be evicted now.
pub fn opt_out(pod: &Pod, now: Timestamp) -> Option<String> {
    let annotated = (ANNOTATIONS.into_iter())
        .find(|(key, value)| pod.annotations.get(*key).is_some_and(|is| is == value));
    let labelled = pod.labels.get(CAST_AI).filter(|is| *is == "true").map(|_| (CAST_AI, "true"));
    // Karpenter's also takes a duration, counted from the pod's start.
    let for_a_while = || {
        let value = pod.annotations.get(KARPENTER)?;
        let lasts = parse_duration(value).ok()?;
        pod.started.is_none_or(|start| now < after(start, lasts)).then_some((KARPENTER, &**value))
    };
    annotated.or(labelled).or_else(for_a_while).map(|(key, value)| format!("it has {key}={value}"))
}
