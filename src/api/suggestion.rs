//! EvictionSuggestion: an agent asks in `spec`, and is answered in `status`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Level, Method, NameKind, cel};

/// The longest reason or message. The schema counts characters; what bailiff writes is cut by bytes.
pub const MAX_TEXT: usize = 1024;

/// Begins the part of a message that says why no rule approves for now.
pub const APPROVAL_HALTED: &str = "automatic approval is halted";

/// Which pod should be evicted, and why.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "bailiff.dev",
    version = "v1alpha1",
    kind = "EvictionSuggestion",
    namespaced,
    status = "EvictionSuggestionStatus",
    category = "bailiff",
    doc = "Asks that one pod be evicted. The controller evicts it once status.decision is Approved.",
    selectable = ".spec.nodeName",
    selectable = ".status.phase",
    validation = kube::core::Rule::new("!has(oldSelf.status) || has(self.status)").message("status cannot be removed"),
    printcolumn(name = "Node", type_ = "string", json_path = ".spec.nodeName"),
    printcolumn(name = "Source", type_ = "string", json_path = ".spec.source"),
    printcolumn(name = "Urgency", type_ = "string", json_path = ".spec.urgency"),
    printcolumn(name = "Method", type_ = "string", json_path = ".spec.method"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message"),
    printcolumn(name = "Pod", type_ = "string", json_path = ".spec.pod.name", priority = 1),
    printcolumn(name = "Decided by", type_ = "string", json_path = ".status.decidedBy", priority = 1),
    printcolumn(name = "Reason", type_ = "string", json_path = ".spec.reason", priority = 1)
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = spec_rules()))]
pub struct EvictionSuggestionSpec {
    /// The pod, in this object's namespace. Immutable.
    pub pod: SuggestedPod,
    /// The node that the pod is on. Immutable.
    #[schemars(transform = NameKind::Object.limits())]
    pub node_name: String,
    /// The signal or plugin that asks. Immutable.
    #[schemars(length(min = 1, max = 253))]
    pub source: String,
    /// Hard is carried out before Soft. It can only rise.
    pub urgency: Level,
    /// Evict honours PodDisruptionBudgets; Delete does not. Immutable.
    #[serde(default)]
    pub method: SuggestedMethod,
    /// Caps the pod's own termination grace. It changes only together with urgency.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = i32::MAX), extend("format" = "int32"))]
    pub grace_period_seconds: Option<u32>,
    /// What was measured, and why this pod.
    #[serde(default)]
    #[schemars(length(max = MAX_TEXT))]
    pub reason: String,
    /// The figures behind the reason, in the signal's unit: bytes, inodes or tasks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<SuggestionEvidence>,
    /// When the kernel is expected to kill the pod. Among suggestions of the same urgency, the earliest is carried out first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_at: Option<Time>,
    /// When the suggestion lapses. The agent renews it while the pressure lasts.
    pub expires_at: Time,
    /// The author no longer asks. It only turns true.
    #[serde(default)]
    pub withdrawn: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SuggestedPod {
    /// The pod's name.
    #[schemars(transform = NameKind::Object.limits())]
    pub name: String,
    /// The pod's UID, so that a namesake is never evicted in its place.
    #[schemars(length(min = 1, max = 64))]
    pub uid: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SuggestedMethod {
    #[default]
    Evict,
    Delete,
}

impl From<SuggestedMethod> for Method {
    fn from(method: SuggestedMethod) -> Self {
        match method {
            SuggestedMethod::Evict => Self::Evict,
            SuggestedMethod::Delete => Self::Delete,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SuggestionEvidence {
    /// The threshold that was crossed.
    pub threshold: i64,
    /// What the node had left.
    pub observed: i64,
    /// What the pod held.
    pub usage: i64,
    /// What the pod had requested.
    pub request: i64,
}

/// The answer. An approver writes decision, decidedBy and decisionReason; the rest is the controller's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = status_rules(), "default" = json!({"phase": "Pending"})))]
pub struct EvictionSuggestionStatus {
    /// Set once, while the phase is Pending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// The user who set the decision. Admission requires it to be the caller.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_TEXT))]
    pub decided_by: Option<String>,
    /// Why it was decided so.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_TEXT))]
    pub decision_reason: Option<String>,
    /// When the decision was set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_at: Option<Time>,
    /// The ApprovalPolicy rule, if the decision was automatic.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub rule: Option<String>,
    /// Pending, Approved and Evicting are open; the other phases are final.
    #[serde(default)]
    pub phase: Phase,
    /// What the suggestion waits for, or how it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_TEXT))]
    pub message: Option<String>,
    /// When it reached a final phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
    /// Present while the eviction counts against maxInFlight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_flight: Option<InFlight>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Decision {
    Approved,
    Denied,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Pending,
    Approved,
    Evicting,
    Evicted,
    Denied,
    Withdrawn,
    Expired,
    Failed,
}

impl Phase {
    pub const OPEN: [Self; 3] = [Self::Pending, Self::Approved, Self::Evicting];
    pub const FINAL: [Self; 5] =
        [Self::Evicted, Self::Denied, Self::Withdrawn, Self::Expired, Self::Failed];

    pub fn is_final(self) -> bool {
        Self::FINAL.contains(&self)
    }

    /// Open, and not being carried out.
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Pending | Self::Approved)
    }
}

/// All that a new leader needs to keep the budgets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InFlight {
    /// The workload that is to replace the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_TEXT))]
    pub workload: Option<String>,
    /// The pod counts as replaced once the workload has this many Ready pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = i32::MAX), extend("format" = "int32"))]
    pub ready_pods: Option<u32>,
    /// The node on which requireFit found room.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub fits_on: Option<String>,
    /// When the wait ends at the latest.
    pub until: Time,
}

fn spec_rules() -> Vec<Value> {
    let immutable = ["pod", "nodeName", "source", "method"].map(|field| {
        cel::rule_at(
            &format!(".{field}"),
            &format!("self.{field} == oldSelf.{field}"),
            "is immutable",
        )
    });
    let one_way = [
        cel::rule_at(
            ".urgency",
            "self.urgency == 'Hard' || oldSelf.urgency == 'Soft'",
            "only rises",
        ),
        cel::rule_at(".withdrawn", "self.withdrawn || !oldSelf.withdrawn", "only turns true"),
        cel::rule_at(
            ".gracePeriodSeconds",
            "self.urgency != oldSelf.urgency
             || self.?gracePeriodSeconds.orValue(0) == oldSelf.?gracePeriodSeconds.orValue(0)",
            "changes only together with urgency",
        ),
    ];
    immutable.into_iter().chain(one_way).collect()
}

fn status_rules() -> Vec<Value> {
    let kept = |field| {
        format!(
            "(has(self.{field}) ? has(oldSelf.{field}) && self.{field} == oldSelf.{field} : !has(oldSelf.{field}))"
        )
    };
    let record = ["decision", "decidedBy", "rule"].map(kept).join(" && ");
    vec![
        cel::rule_at(".decision", &format!("!has(oldSelf.decision) || {record}"), "is set once"),
        cel::rule_at(
            ".decision",
            "has(oldSelf.decision) || !has(self.decision) || oldSelf.phase == 'Pending'",
            "comes too late: the suggestion has ended",
        ),
        cel::rule_at(
            ".decision",
            "has(self.decision) || !(has(self.decidedBy) || has(self.decisionReason))",
            "must be set if decidedBy or decisionReason is",
        ),
        cel::rule_at(
            ".phase",
            "self.phase == oldSelf.phase || oldSelf.phase in ['Pending', 'Approved', 'Evicting']",
            "is final",
        ),
    ]
}
