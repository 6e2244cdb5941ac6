//! NodeMaintenance: create one to drain a node, delete it to give the node back.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GoDuration, LabelSelector, NameKind, cel};

/// With the value `true`: an agent created this NodeMaintenance for an interruption notice.
pub const INTERRUPTION_LABEL: &str = "bailiff.dev/interruption";
/// On a Node: the cordon is bailiff's. It is written and removed in one patch with the cordon.
pub const CORDON_ANNOTATION: &str = "bailiff.dev/cordoned";
/// On a Node's maintenance condition: it is bailiff's.
pub const NODE_CONDITION_REASON: &str = "BailiffNodeMaintenance";
/// On a NodeMaintenance: the user who last confirmed it in the console.
pub const CONFIRMED_BY_ANNOTATION: &str = "bailiff.dev/confirmed-by";
pub const MAINTENANCE_FINALIZER: &str = "bailiff.dev/hand-back";
/// The most entries in any list of the status.
pub const MAX_LISTED: usize = 512;

pub fn is_for_interruption(maintenance: &impl kube::ResourceExt) -> bool {
    maintenance.labels().get(INTERRUPTION_LABEL).is_some_and(|value| value == "true")
}

/// Which node, and how to drain it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "bailiff.dev",
    version = "v1alpha1",
    kind = "NodeMaintenance",
    status = "NodeMaintenanceStatus",
    category = "bailiff",
    doc = "Cordons and drains one node. Deleting it gives the node back.",
    selectable = ".spec.nodeName",
    printcolumn(name = "Node", type_ = "string", json_path = ".spec.nodeName"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Gone", type_ = "integer", json_path = ".status.progress.gone"),
    printcolumn(name = "Total", type_ = "integer", json_path = ".status.progress.total"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.conditions[0].message"),
    printcolumn(name = "Deadline", type_ = "string", json_path = ".spec.deadline", priority = 1),
    printcolumn(name = "Reason", type_ = "string", json_path = ".spec.reason", priority = 1)
)]
#[serde(rename_all = "camelCase")]
pub struct NodeMaintenanceSpec {
    /// The node. Immutable.
    #[schemars(
        transform = NameKind::Object.limits(),
        extend("x-kubernetes-validations" = [cel::rule(
            "self == oldSelf",
            "nodeName is immutable; create another NodeMaintenance for the other node",
        )])
    )]
    pub node_name: String,
    /// Why, for whoever finds the node cordoned.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub reason: Option<String>,
    /// The node is gone by then. A pod that has only its grace period left is removed, whatever
    /// budgets, markers and the queue say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Time>,
    /// How to drain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain: Option<DrainOptions>,
    /// Options that apply to single pods, so that a pod which arrives later is not lost under them.
    /// They add to those in drain.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTED))]
    pub pod_options: Vec<PodOptions>,
}

/// What a drain may do to one pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodOptions {
    /// The pod's UID, which alone selects it.
    #[schemars(length(min = 1, max = 64))]
    pub uid: String,
    /// The pod as namespace/name, for whoever reads this.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 317))]
    pub pod: String,
    /// Remove it though no controller will replace it.
    #[serde(default)]
    pub force: bool,
    /// Remove it though its emptyDir data is lost.
    #[serde(default)]
    pub delete_empty_dir_data: bool,
    /// Delete it instead of evicting it, which ignores its PodDisruptionBudget.
    #[serde(default)]
    pub disable_eviction: bool,
}

/// How to drain a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DrainOptions {
    /// With false, the node is only cordoned. Default true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// Also remove pods that no controller will replace.
    #[serde(default)]
    pub force: bool,
    /// Also remove pods with an emptyDir, whose data is lost.
    #[serde(default)]
    pub delete_empty_dir_data: bool,
    /// With false, a DaemonSet's pod stops the drain. It stays on the node either way. Default true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore_daemon_sets: Option<bool>,
    /// Delete pods instead of evicting them, which ignores PodDisruptionBudgets.
    #[serde(default)]
    pub disable_eviction: bool,
    /// Scale a single-replica Deployment to two, and evict its pod once the second is Ready.
    #[serde(default)]
    pub surge: bool,
    /// Replaces each pod's own termination grace. 0 counts as 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = i32::MAX), extend("format" = "int32"))]
    pub grace_period_seconds: Option<u32>,
    /// Drain only these pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<LabelSelector>,
    /// Evict nothing more this long after the drain has left the queue. Absent or 0 is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<GoDuration>,
    /// Stop waiting for a pod this long after its grace has run out. Absent or 0 is never.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_wait_for_delete_timeout: Option<GoDuration>,
    /// The first rule that selects a pod applies to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub rules: Vec<DrainRule>,
    /// Any change to the spec starts the timeout anew. Raise this to change nothing else.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = i32::MAX), extend("format" = "int32"))]
    pub attempt: Option<u32>,
}

/// Treats some pods differently.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [cel::rule_at(
    ".order",
    "!has(self.order) || self.behavior == 'Evict'",
    "only an Evict rule can have an order",
)]))]
pub struct DrainRule {
    /// By the pod's labels. Absent is all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<LabelSelector>,
    /// By the labels of the pod's namespace. Absent is all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// What becomes of the pods.
    pub behavior: DrainBehavior,
    /// Pods of a lower order are gone before those of a higher one leave. Default 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DrainBehavior {
    #[default]
    Evict,
    Skip,
    WaitForCompletion,
}

/// Written by the controller. It is all that a new leader needs to carry on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeMaintenanceStatus {
    /// No phase is final: a pod that arrives late makes a Succeeded drain run again.
    pub phase: MaintenancePhase,
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Drained, whose reason and message say what the drain is doing or waiting for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1))]
    pub conditions: Vec<Condition>,
    /// The node's UID. A later node of the same name is left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_uid: Option<String>,
    /// Whether this object keeps the node cordoned.
    pub holds_cordon: bool,
    /// When the drain left the queue, or last began anew.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<MicroTime>,
    /// Its deadline has started it out of turn. Until its turn, a pod leaves only when its time is up.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ahead_of_queue: bool,
    /// How many pods are to leave, and how many have.
    pub progress: DrainProgress,
    /// The pods that are to leave, or have left.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTED))]
    pub pods: Vec<PodProgress>,
    /// What keeps pods from leaving.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTED))]
    pub blockers: Vec<Blocker>,
    /// What was left behind, lost or overridden.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTED))]
    pub warnings: Vec<String>,
    /// The replicas whose turn it is. Each is recorded before it is evicted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTED))]
    pub turns: Vec<Turn>,
    /// The Deployments to scale back from two replicas to one. Each is recorded before it is scaled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTED))]
    pub surges: Vec<Surge>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MaintenancePhase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
}

impl MaintenancePhase {
    pub const ALL: [Self; 4] = [Self::Pending, Self::Running, Self::Succeeded, Self::Failed];

    pub(crate) fn is_end(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DrainProgress {
    /// The pods that are to leave, or have left.
    #[schemars(extend("format" = "int32"))]
    pub total: u32,
    /// The pods that have left.
    #[schemars(extend("format" = "int32"))]
    pub gone: u32,
}

/// One pod on its way off the node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PodProgress {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub name: String,
    /// The pod's UID.
    pub uid: String,
    /// Unconfirmed is a terminating pod that the drain has stopped waiting for.
    pub state: PodState,
    /// What a Waiting or Blocked pod waits for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PodState {
    Waiting,
    Blocked,
    Terminating,
    Gone,
    Unconfirmed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Blocker {
    /// The pod, as namespace/name.
    pub pod: String,
    /// Why it cannot leave.
    pub reason: String,
    /// The field of the spec that would let it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleared_by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    /// Such as `Deployment shop/web`.
    pub workload: String,
    /// The pod that is leaving.
    pub pod_uid: String,
    /// The next replica leaves once this many are Ready again.
    #[schemars(extend("format" = "int32"))]
    pub ready_pods: u32,
    /// Or at this time, which is set once the pod is terminating.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Surge {
    /// The Deployment's namespace.
    pub namespace: String,
    /// The Deployment's name.
    pub name: String,
    /// The Deployment's UID.
    pub uid: String,
    /// Its generation before it was scaled.
    pub generation: i64,
    /// The pod that the second replica takes over from.
    pub pod_uid: String,
}

impl Surge {
    /// Whether its Deployment, now at this generation and count, still has the count that we wrote.
    pub(crate) fn is_in_force(&self, generation: i64, replicas: i64) -> bool {
        generation > self.generation && replicas == 2
    }
}
