//! EvictionRecord: what bailiff did or would have done, and what the kubelet and the kernel did.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CONTAINER_LIMITS, Level, MAX_TEXT, Method, NameKind, Resource, SuggestionEvidence, cel,
};

/// One thing that happened to one pod. Immutable.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "bailiff.dev",
    version = "v1alpha1",
    kind = "EvictionRecord",
    namespaced,
    category = "bailiff",
    doc = "Outlasts the Events and the node, for `bailiff report`. It is kept in bailiff's namespace.",
    selectable = ".spec.nodeName",
    printcolumn(name = "Action", type_ = "string", json_path = ".spec.action"),
    printcolumn(name = "Node", type_ = "string", json_path = ".spec.nodeName"),
    printcolumn(name = "Pod namespace", type_ = "string", json_path = ".spec.pod.namespace"),
    printcolumn(name = "Pod", type_ = "string", json_path = ".spec.pod.name"),
    printcolumn(name = "Source", type_ = "string", json_path = ".spec.source"),
    printcolumn(name = "Age", type_ = "date", json_path = ".spec.time"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".spec.reason", priority = 1)
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [cel::rule("self == oldSelf", "a record is immutable")]))]
pub struct EvictionRecordSpec {
    /// WouldEvict, Suggested and Evicted are bailiff's. KubeletEvicted is an eviction for node
    /// pressure, and OOMKilled a kill by the kernel; oomKill says whose memory had run out.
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
}

impl EvictionRecordSpec {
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
}

impl RecordedAction {
    /// Whether it is what bailiff is there to prevent.
    pub fn is_harm(self) -> bool {
        matches!(self, Self::KubeletEvicted | Self::OomKilled)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::WouldEvict => "WouldEvict",
            Self::Suggested => "Suggested",
            Self::Evicted => "Evicted",
            Self::KubeletEvicted => "KubeletEvicted",
            Self::OomKilled => "OOMKilled",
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
