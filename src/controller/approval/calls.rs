//! Makes the planner's calls to the API server.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tracing::warn;

use super::change::{ApprovalCall, ApprovedRemoval, StatusChange};
use super::entry::{EvictionResult, LivePod, PodRead};
use super::events;
use super::store::ApprovalResult;
use crate::api::{EvictionPause, EvictionPauseSpec, EvictionSuggestionStatus};
use crate::cluster::{
    CallError, ObjectId, RemovalAnswer, Remover, detach, reattach, remove, suggestions_in, timed,
};
use crate::controller::ControllerContext;
use crate::controller::cache::PolicyName;
use crate::model::{self, DETACHED_TEMPLATE_HASH, PodRef, TEMPLATE_HASH, Uid, clipped, one_line};

pub async fn make(context: &ControllerContext, call: ApprovalCall) -> (Uid, ApprovalResult) {
    let (id, report) = match call {
        ApprovalCall::ReadPod(id, pod) => (id, read(context, &pod).await),
        ApprovalCall::Detach(id, pod) => {
            let report = begin_surge(context, &id, &pod).await;
            (id, report)
        }
        ApprovalCall::Write(change) => (change.from.id.clone(), write(context, *change).await),
    };
    let report = report.unwrap_or_else(|error| {
        context.failed("suggestion", format_args!("{}/{}: {error}", id.namespace, id.name));
        ApprovalResult::Failed
    });
    (id.uid, report)
}

async fn read(context: &ControllerContext, pod: &PodRef) -> Result<ApprovalResult, CallError> {
    let pods = Api::<Pod>::namespaced(context.client.clone(), &pod.namespace);
    let pod = timed(pods.get_opt(&pod.name)).await?.map(|Pod { metadata, spec, .. }| {
        let spec = spec.unwrap_or_default();
        let keys_and_flags = |(key, value): (String, String)| (key, clipped(&value, 16).into());
        LivePod {
            uid: metadata.uid.unwrap_or_default().into(),
            node_name: spec.node_name.clone().unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default(),
            annotations: metadata.annotations.into_iter().flatten().map(keys_and_flags).collect(),
            leaving: metadata.deletion_timestamp.is_some(),
            placement: spec.into(),
        }
    });
    Ok(ApprovalResult::PodRead(PodRead { at: Timestamp::now(), pod }))
}

async fn write(
    context: &ControllerContext,
    change: StatusChange,
) -> Result<ApprovalResult, CallError> {
    let StatusChange { from, to, removal } = change;
    let fields = difference(&from.status, &to);
    let written = match from.patch_status(&context.client, "bailiff-controller", fields).await {
        Ok(written) => written,
        Err(error) if matches!(error.code(), Some(404 | 409)) => {
            return Ok(ApprovalResult::Outdated(from.version));
        }
        Err(error) => return Err(error),
    };
    events::written(context, &from, &written);
    let Some(ApprovedRemoval { pod, method, grace }) = removal else {
        return Ok(ApprovalResult::Written(written));
    };

    let reason = events::eviction_reason(&written);
    let answer = remove(&context.client, Remover::Other, &pod.id, method, grace, &reason).await;
    events::answered(context, &written, &pod, &answer);
    let attempt = match answer {
        RemovalAnswer::Accepted => EvictionResult::Accepted,
        RemovalAnswer::Gone | RemovalAnswer::Replaced => EvictionResult::Missed,
        RemovalAnswer::Unavailable(why) => EvictionResult::Unclear(why),
        other => EvictionResult::Refused(
            other.blocker().unwrap_or_else(|| "the API server is throttling evictions".into()),
        ),
    };
    Ok(ApprovalResult::Tried(written, attempt))
}

async fn begin_surge(
    context: &ControllerContext,
    suggestion: &ObjectId,
    pod: &Arc<model::Pod>,
) -> Result<ApprovalResult, CallError> {
    let hash = pod.labels.get(TEMPLATE_HASH).map_or("", String::as_str);
    detach(&context.client, &pod.id, hash).await?;
    let message = format!(
        "Pod {} is detached from its ReplicaSet, so that its replacement is Ready before it is evicted (EvictionSuggestion {})",
        pod.id.name, suggestion.name
    );
    events::about_surge(context, pod, "Detached", message);
    Ok(ApprovalResult::Detached)
}

pub async fn abandon_surge(context: &ControllerContext, pod: &Arc<model::Pod>) {
    let hash = pod.labels.get(DETACHED_TEMPLATE_HASH).map_or("", String::as_str);
    match reattach(&context.client, &pod.id, hash).await {
        Ok(()) => {
            let message = format!(
                "Pod {} is back in its ReplicaSet: no suggestion asks for it any more",
                pod.id.name
            );
            events::about_surge(context, pod, "Reattached", message);
        }
        Err(error) if error.is_outdated() => {}
        Err(error) => context.failed(
            "suggestion",
            format_args!("cannot give {} back to its ReplicaSet: {error}", pod.id),
        ),
    }
}

/// A merge patch of only the fields that change.
fn difference(from: &EvictionSuggestionStatus, to: &EvictionSuggestionStatus) -> Value {
    let (from, to) = (json!(from), json!(to));
    let fields =
        [&from, &to].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    fields
        .filter(|field| from[field] != to[field])
        .map(|field| (field.clone(), to[field].clone()))
        .collect()
}

/// Whether the suggestion is gone.
pub async fn prune(context: &ControllerContext, id: &ObjectId) -> bool {
    let params = id.only_this();
    match timed(suggestions_in(&context.client, &id.namespace).delete(&id.name, &params)).await {
        Err(error) if !matches!(error.code(), Some(404 | 409)) => {
            context.failed(
                "prune",
                format_args!("cannot delete {}/{}: {error}", id.namespace, id.name),
            );
            false
        }
        _ => true,
    }
}

/// Whether the policy's nodes are now paused.
pub async fn pause(context: &ControllerContext, policy: &PolicyName, why: &str) -> bool {
    let name =
        policy.as_deref().map_or("halt".into(), |policy| format!("halt-{}", clipped(policy, 240)));
    let spec = EvictionPauseSpec {
        reason: Some(why.into()),
        policy: policy.as_deref().map(Into::into),
        node_selector: None,
    };
    let pause = EvictionPause::new(name.trim_end_matches(['-', '.']), spec);
    match timed(Api::all(context.client.clone()).create(&PostParams::default(), &pause)).await {
        Ok(pause) => {
            warn!(pause = pause.name_any(), "evictions are paused: {}", one_line(why));
            context.note::<EvictionPause>(&ObjectId::of(&pause), true, "Halted", why);
            true
        }
        Err(error) if error.code() == Some(409) => true,
        Err(error) => {
            context.failed("halt", format_args!("cannot create the EvictionPause {name}: {error}"));
            false
        }
    }
}
