//! The one way in which bailiff removes a pod.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Status;
use kube::{Api, Client};
use serde_json::{Value, json};

use super::{BY_AGENT, CallError, timed};
use crate::api::Method;
use crate::model::{PodRef, clipped};

/// What the API server made of one attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RemovalAnswer {
    /// Deletion has begun. Nothing is freed yet.
    Accepted,
    Gone,
    /// The name belongs to another pod now, which was not touched.
    Replaced,
    /// A PodDisruptionBudget allows no disruption for now.
    Budget(String),
    /// More than one budget selects the pod, which no amount of waiting mends.
    SeveralBudgets,
    /// By RBAC or admission.
    Forbidden(String),
    Throttled {
        retry_after: Duration,
    },
    /// No answer, or a server error. The attempt may or may not have taken effect.
    Unavailable(String),
}

impl RemovalAnswer {
    /// A label for metrics.
    pub const NAMES: [&str; 8] = [
        "accepted",
        "gone",
        "replaced",
        "budget",
        "several_budgets",
        "forbidden",
        "throttled",
        "unavailable",
    ];

    pub fn name(&self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Gone => "gone",
            Self::Replaced => "replaced",
            Self::Budget(_) => "budget",
            Self::SeveralBudgets => "several_budgets",
            Self::Forbidden(_) => "forbidden",
            Self::Throttled { .. } => "throttled",
            Self::Unavailable(_) => "unavailable",
        }
    }

    /// Why the pod cannot be removed, if a PDB, RBAC or admission refuses it.
    pub fn blocker(&self) -> Option<String> {
        match self {
            Self::Budget(why) | Self::Forbidden(why) => Some(why.clone()),
            Self::SeveralBudgets => Some(
                "more than one PodDisruptionBudget selects the pod, so Kubernetes cannot evict it"
                    .into(),
            ),
            _ => None,
        }
    }

    /// Why the API server has not dealt with the call, if it is unavailable or busy.
    pub fn delay(&self) -> Option<String> {
        match self {
            Self::Unavailable(why) => Some(why.clone()),
            Self::Throttled { .. } => Some("the API server or a webhook asks to try later".into()),
            _ => None,
        }
    }

    /// When another attempt is worth making; `None` if the pod is dealt with.
    pub fn retry_in(&self) -> Option<Duration> {
        match self {
            Self::Accepted | Self::Gone | Self::Replaced => None,
            Self::Unavailable(_) => Some(Duration::from_secs(1)),
            Self::Throttled { retry_after } => Some(*retry_after),
            Self::Budget(_) => Some(Duration::from_secs(5)),
            Self::Forbidden(_) | Self::SeveralBudgets => Some(Duration::from_secs(30)),
        }
    }

    pub fn of(error: CallError) -> Self {
        let CallError::Refused(status) = &error else {
            return Self::Unavailable(error.to_string());
        };
        match status.code {
            404 => Self::Gone,
            409 if status.message.contains("UID") => Self::Replaced,
            429 => Self::of_too_many_requests(status),
            500 if status.message.contains("more than one PodDisruptionBudget") => {
                Self::SeveralBudgets
            }
            400 | 403 | 422 => Self::Forbidden(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }

    fn of_too_many_requests(status: &Status) -> Self {
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        match causes.find(|cause| cause.reason == "DisruptionBudget") {
            Some(cause) => Self::Budget(cause.message.clone()),
            None => {
                let asked =
                    status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
                Self::Throttled { retry_after: Duration::from_secs(asked.clamp(2, 60).into()) }
            }
        }
    }
}

/// Admission confines the Evictions that carry the agents' label, and refuses an agent's that does not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remover {
    Agent,
    Other,
}

/// Makes one attempt: an Eviction for `Method::Evict`, otherwise a deletion. `reason` goes into the
/// pod's `DisruptionTarget` condition.
pub async fn remove(
    client: &Client,
    remover: Remover,
    pod: &PodRef,
    method: Method,
    grace: Duration,
    reason: &str,
) -> RemovalAnswer {
    let pods = Api::<Pod>::namespaced(client.clone(), &pod.namespace);
    let options = options(pod, grace);
    let result = match method {
        Method::Evict => evict(&pods, remover, pod, &options).await,
        Method::Delete | Method::Kill => match mark_disrupted(&pods, pod, reason).await {
            Err(error) if error.code().is_none() => Err(error),
            // If the condition is refused, the pod is deleted all the same.
            _ => timed(pods.delete(&pod.name, &options)).await.map(drop),
        },
        Method::Restart | Method::Terminate => {
            return RemovalAnswer::Forbidden(format!("the method {method} removes no pod"));
        }
    };
    result.map_or_else(RemovalAnswer::of, |()| RemovalAnswer::Accepted)
}

/// Asks what the API server would answer, and changes nothing.
pub async fn dry_run_removal(client: &Client, pod: &PodRef, method: Method) -> RemovalAnswer {
    let pods = Api::<Pod>::namespaced(client.clone(), &pod.namespace);
    let options = options(pod, Duration::ZERO).dry_run();
    let result = match method {
        Method::Evict => evict(&pods, Remover::Other, pod, &options).await,
        _ => timed(pods.delete(&pod.name, &options)).await.map(drop),
    };
    result.map_or_else(RemovalAnswer::of, |()| RemovalAnswer::Accepted)
}

fn options(pod: &PodRef, grace: Duration) -> DeleteParams {
    DeleteParams {
        // Zero would be a force delete.
        grace_period_seconds: Some(u32::try_from(grace.as_secs()).unwrap_or(u32::MAX).max(1)),
        preconditions: Some(Preconditions {
            uid: Some(pod.uid.to_string()),
            resource_version: None,
        }),
        ..DeleteParams::default()
    }
}

async fn evict(
    pods: &Api<Pod>,
    remover: Remover,
    pod: &PodRef,
    options: &DeleteParams,
) -> Result<(), CallError> {
    let labels = (remover == Remover::Agent).then(|| json!({BY_AGENT.0: BY_AGENT.1}));
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace, "labels": labels},
        "deleteOptions": options,
    });
    timed(pods.create_subresource::<Value, Value>(
        "eviction",
        &pod.name,
        &PostParams { dry_run: options.dry_run, ..PostParams::default() },
        &eviction,
    ))
    .await
    .map(drop)
}

/// Tells a Job's `podFailurePolicy` that the pod did not fail by itself. An Eviction does so unasked.
async fn mark_disrupted(pods: &Api<Pod>, pod: &PodRef, reason: &str) -> Result<(), CallError> {
    let patch = json!({
        // A UID cannot change, so this fails on a namesake.
        "metadata": {"uid": pod.uid},
        "status": {"conditions": [{
            "type": "DisruptionTarget",
            "status": "True",
            "reason": "TerminationByBailiff",
            "message": clipped(reason, 1024),
            // Without it the disruption controller takes the condition for stale and resets it.
            "lastTransitionTime": Time(Timestamp::now()),
        }]},
    });
    timed(pods.patch_status(&pod.name, &PatchParams::default(), &Patch::Strategic(patch)))
        .await
        .map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(code: u16, message: &str, details: Value) -> RemovalAnswer {
        let status =
            serde_json::from_value(json!({"code": code, "message": message, "details": details}))
                .unwrap();
        RemovalAnswer::of(CallError::Refused(Box::new(status)))
    }

    #[test]
    fn a_pod_that_is_gone_or_replaced_needs_nothing_more() {
        assert_eq!(answer(404, "pods \"a\" not found", Value::Null), RemovalAnswer::Gone);
        let replaced = answer(
            409,
            "Precondition failed: UID in precondition: 1, UID in object meta: 2",
            Value::Null,
        );
        assert_eq!((replaced.retry_in(), replaced), (None, RemovalAnswer::Replaced));
    }

    #[test]
    fn any_other_conflict_is_tried_again() {
        assert_eq!(answer(409, "the object has been modified", Value::Null).name(), "unavailable");
    }

    #[test]
    fn a_budget_blocks_and_throttling_only_delays() {
        let causes = json!({"causes": [{"reason": "DisruptionBudget", "message": "web needs 2 healthy pods"}]});
        assert_eq!(answer(429, "", causes).blocker().unwrap(), "web needs 2 healthy pods");
        let throttled = answer(429, "slow down", json!({"retryAfterSeconds": 7}));
        assert_eq!(
            (throttled.blocker(), throttled.retry_in()),
            (None, Some(Duration::from_secs(7)))
        );
    }

    #[test]
    fn refusals_block_and_server_errors_do_not() {
        for code in [400, 403, 422] {
            assert_eq!(
                answer(code, "no", Value::Null),
                RemovalAnswer::Forbidden(format!("no (HTTP {code})"))
            );
        }
        let several = "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.";
        assert_eq!(answer(500, several, Value::Null), RemovalAnswer::SeveralBudgets);
        for code in [401, 500, 503, 504] {
            assert_eq!(answer(code, "etcd is away", Value::Null).blocker(), None);
        }
        assert_eq!(RemovalAnswer::of(CallError::TimedOut).name(), "unavailable");
    }
}
