//! EvictionRecord: what bailiff did or would have done, and what the kubelet and the kernel did.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    After, CONTAINER_LIMITS, Decision, Level, MAX_PICTURE_BYTES, MAX_TEXT, Method, NameKind, Phase,
    Picture, Resource, SuggestionEvidence, cel,
};

/// One thing that happened to one pod. Immutable.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "bailiff.dev",
    version = "v1alpha1",
    kind = "EvictionRecord",
    namespaced,
    status = "EvictionRecordStatus",
    category = "bailiff",
    doc = "Outlasts the Events and the node, for `bailiff report` and `bailiff incident`. It is kept in bailiff's namespace.",
    selectable = ".spec.nodeName",
    selectable = ".spec.pod.name",
    printcolumn(name = "Action", type_ = "string", json_path = ".spec.action"),
    printcolumn(name = "Node", type_ = "string", json_path = ".spec.nodeName"),
    printcolumn(name = "Pod namespace", type_ = "string", json_path = ".spec.pod.namespace"),
    printcolumn(name = "Pod", type_ = "string", json_path = ".spec.pod.name"),
    printcolumn(name = "Source", type_ = "string", json_path = ".spec.source"),
    printcolumn(name = "Age", type_ = "date", json_path = ".spec.time"),
    printcolumn(name = "Outcome", type_ = "string", json_path = ".status.outcome"),
    printcolumn(
        name = "Decided by",
        type_ = "string",
        json_path = ".spec.suggestion.decidedBy",
        priority = 1
    ),
    printcolumn(name = "Reason", type_ = "string", json_path = ".spec.reason", priority = 1)
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [cel::rule("self == oldSelf", "a record is immutable")]))]
pub struct EvictionRecordSpec {
    /// WouldEvict, Suggested and Evicted are bailiff's. KubeletEvicted is an eviction for node
    /// pressure, and OOMKilled a kill by the kernel; oomKill says whose memory had run out.
    /// Denied, Expired, Withdrawn and Failed are the ends of a suggestion that evicted no pod.
    pub action: RecordedAction,
    /// When it happened, by the clock of the node or, for an approved suggestion, the controller.
    pub time: MicroTime,
    /// The node that the pod was on.
    #[schemars(transform = NameKind::Object.limits())]
    pub node_name: String,
    /// The pod.
    pub pod: RecordedPod,
    /// The signal or plugin that asked; or `kubelet`, or `kernel`.
    #[schemars(length(max = 253))]
    pub source: String,
    /// What the node ran short of. Absent for a plugin, and for a pod's own limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<Resource>,
    /// The level that fired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<Level>,
    /// How the pod was removed, or would have been.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["Evict", "Delete", "Kill", "Restart", "Terminate"]))]
    pub method: Option<Method>,
    /// What was measured, and why this pod.
    #[serde(default)]
    #[schemars(length(max = MAX_TEXT))]
    pub reason: String,
    /// The figures behind the reason, in the signal's unit: bytes, inodes or tasks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<SuggestionEvidence>,
    /// What the pod's PodDisruptionBudget would have said to an eviction when the agent named the
    /// pod. Only the method Evict asks it. Absent if that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disruption_budget: Option<BudgetVerdict>,
    /// For containerLimits: when the container was expected to reach its limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_at: Option<Time>,
    /// For OOMKilled: what is known of the kill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oom_kill: Option<OomKill>,
    /// The EvictionSuggestion that this is about, and how it was decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<RecordedSuggestion>,
    /// The node before it happened. Absent if the agent had no history of the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub picture: Option<Picture>,
}

/// What became known only later. Each field is set once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = ["after", "outcome"].map(set_once)))]
pub struct EvictionRecordStatus {
    /// The node afterwards. Absent if the agent did not live to see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<After>,
    /// For Suggested: how the suggestion ended. A record of its own has the details.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Phase>,
}

fn set_once(field: &str) -> serde_json::Value {
    let kept =
        format!("!has(oldSelf.{field}) || (has(self.{field}) && self.{field} == oldSelf.{field})");
    cel::rule_at(&format!(".{field}"), &kept, "is set once")
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordedSuggestion {
    /// Its name, in the pod's namespace.
    #[schemars(length(max = 253))]
    pub name: String,
    /// Its UID, which all of its records share.
    #[schemars(length(max = 64))]
    pub uid: String,
    /// Absent if nobody had decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// The user who decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_TEXT))]
    pub decided_by: Option<String>,
    /// The ApprovalPolicy rule, if the decision was automatic.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub rule: Option<String>,
    /// Why it was decided so.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_TEXT))]
    pub decision_reason: Option<String>,
    /// When it was decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_at: Option<Time>,
    /// How it ended, in the controller's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_TEXT))]
    pub message: Option<String>,
}

impl EvictionRecordSpec {
    /// With a picture that leaves the whole within `MAX_PICTURE_BYTES`, as far as the texts allow.
    /// The picture alone always ends up within it.
    pub fn fitted(mut self) -> Self {
        while serde_json::to_vec(&self).is_ok_and(|json| json.len() > MAX_PICTURE_BYTES)
            && self.picture.as_mut().is_some_and(Picture::shrink)
        {}
        self
    }

    /// Whether it is about a pod's own memory limit, and not about the node.
    pub fn is_of_own_limit(&self) -> bool {
        self.source == CONTAINER_LIMITS
            || (self.action == RecordedAction::OomKilled && self.resource.is_none())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OomKill {
    /// The container that the process was in.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub container: Option<String>,
    /// The process's name, without its arguments. Absent if the kernel's log could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub process: Option<String>,
    /// Whose memory had run out.
    pub limit: OomLimit,
    /// In bytes, what that memory was made of. For Node, what the process held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<OomMemory>,
    /// How many kills the agent has seen in this pod. After the fifth, only the 8th, the 16th and
    /// so on have a record.
    #[schemars(range(max = i32::MAX), extend("format" = "int32"))]
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OomLimit {
    Container,
    Pod,
    AllPods,
    Node,
}

impl OomLimit {
    pub fn is_own(self) -> bool {
        matches!(self, Self::Container | Self::Pod)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OomMemory {
    /// Heaps and stacks.
    pub anonymous: i64,
    /// Shared memory, and files in a tmpfs.
    pub shared: i64,
    /// Other files.
    pub page_cache: i64,
    /// What the kernel held for it, such as page tables and socket buffers.
    pub kernel: i64,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum RecordedAction {
    WouldEvict,
    Suggested,
    Evicted,
    KubeletEvicted,
    #[serde(rename = "OOMKilled")]
    OomKilled,
    Denied,
    Expired,
    Withdrawn,
    Failed,
}

impl RecordedAction {
    /// Whether it is what bailiff is there to prevent.
    pub fn is_harm(self) -> bool {
        matches!(self, Self::KubeletEvicted | Self::OomKilled)
    }

    /// Whether bailiff named the pod, in any mode.
    pub fn is_alarm(self) -> bool {
        matches!(self, Self::WouldEvict | Self::Suggested | Self::Evicted)
    }

    /// The record of a suggestion that has ended in this phase.
    pub fn ending(phase: Phase) -> Option<Self> {
        match phase {
            Phase::Pending | Phase::Approved | Phase::Evicting => None,
            Phase::Evicted => Some(Self::Evicted),
            Phase::Denied => Some(Self::Denied),
            Phase::Expired => Some(Self::Expired),
            Phase::Withdrawn => Some(Self::Withdrawn),
            Phase::Failed => Some(Self::Failed),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::WouldEvict => "WouldEvict",
            Self::Suggested => "Suggested",
            Self::Evicted => "Evicted",
            Self::KubeletEvicted => "KubeletEvicted",
            Self::OomKilled => "OOMKilled",
            Self::Denied => "Denied",
            Self::Expired => "Expired",
            Self::Withdrawn => "Withdrawn",
            Self::Failed => "Failed",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RecordedPod {
    /// The pod's namespace.
    #[schemars(length(max = 63))]
    pub namespace: String,
    /// The pod's name.
    #[schemars(length(max = 253))]
    pub name: String,
    /// The pod's UID.
    #[schemars(length(max = 64))]
    pub uid: String,
    /// Such as `Deployment/web`. Absent if nothing controls the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_TEXT))]
    pub workload: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum BudgetVerdict {
    NoBudget,
    Allows,
    Blocks,
}
