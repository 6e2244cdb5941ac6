//! ApprovalPolicy: which suggestions the controller decides by itself, and how fast it evicts.

use std::time::Duration;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CountOrShare, GoDuration, LabelSelector, Level, NameKind, cel};

/// The only name that an ApprovalPolicy may have.
pub const APPROVAL_POLICY_NAME: &str = "default";
pub const DEFAULT_REPLACEMENT_TIMEOUT: Duration = Duration::from_mins(5);
pub const DEFAULT_RETENTION: Duration = Duration::from_hours(336);
pub const TIMEOUT_NEEDS_MANUAL: &str = "only a Manual rule can have a timeout";
pub const ON_TIMEOUT_NEEDS_TIMEOUT: &str = "needs timeout";
pub const EMPTY_MATCH: &str = "needs urgency, sources or a selector; to match all, leave it out";
const TIME_OF_DAY: &str = "^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$";

/// The rules decide suggestions. The approval limits apply to every approval, also to a person's.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "bailiff.dev",
    version = "v1alpha1",
    kind = "ApprovalPolicy",
    category = "bailiff",
    doc = "Says which EvictionSuggestions the controller decides by itself, and how fast it evicts.",
    validation = kube::core::Rule::new("self.metadata.name == 'default'").message("the ApprovalPolicy must be named default"),
    printcolumn(name = "In flight", type_ = "integer", json_path = ".spec.maxInFlight.cluster"),
    printcolumn(name = "Per minute", type_ = "integer", json_path = ".spec.maxPerMinute"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ApprovalPolicySpec {
    /// The first rule that matches applies. With none, a person decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        length(max = 32),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])
    )]
    pub rules: Option<Vec<ApprovalRule>>,
    /// How many evictions may be under way. One lasts until the pod is gone and its replacement is Ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_in_flight: Option<MaxInFlight>,
    /// Evictions in any 60 seconds, over the whole cluster. Default 60.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_per_minute: Option<Limit>,
    /// How long an eviction waits for a Ready replacement, beyond the pod's grace. Default 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replacement_timeout: Option<GoDuration>,
    /// When more than three nodes and more than this many of an EvictionPolicy's nodes are under
    /// pressure, automatic approval stops; if a policy change put them there, evictions are paused.
    /// Default 30%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halt_when_nodes_affected: Option<CountOrShare>,
    /// How many nodes NodeMaintenances may take out at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maintenance: Option<MaintenanceLimits>,
    /// How long EvictionRecords and finished suggestions are kept; the latter a minute at the least. Default 336h.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<GoDuration>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MaintenanceLimits {
    /// A drain starts only while fewer nodes than this are cordoned or not Ready. It counts as at
    /// least 1. Default 10%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<CountOrShare>,
    /// Apply the limit to each value of this node label by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = NameKind::Key.limits())]
    pub per_label: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Limit(#[schemars(range(min = 1, max = i32::MAX), extend("format" = "int32"))] pub u32);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MaxInFlight {
    /// In the whole cluster. Default 10.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Limit>,
    /// From one node. Default 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_node: Option<Limit>,
    /// In one namespace. Default 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_namespace: Option<Limit>,
    /// Of one Deployment, StatefulSet or other owner. Default 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_workload: Option<Limit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = rule_rules()))]
pub struct ApprovalRule {
    /// Shown in the status of the suggestions that the rule decides or leaves to a person.
    #[schemars(transform = NameKind::Object.limits())]
    pub name: String,
    /// Which suggestions the rule is for. Absent is all.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub matches: Option<RuleMatch>,
    /// Manual leaves the decision to a person or another controller.
    pub action: RuleAction,
    /// With Manual: how long a suggestion may stay undecided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<GoDuration>,
    /// The decision once the timeout has passed. Default Deny.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_timeout: Option<TimeoutAction>,
    /// Also approve the method Delete, which ignores PodDisruptionBudgets. Otherwise a person decides those.
    #[serde(default)]
    pub allow_delete: bool,
    /// Evict only while the replacement would fit on another node, whoever approved.
    #[serde(default)]
    pub require_fit: bool,
    /// Start the replacement first, and evict once it is Ready, whoever approved. Only for the pods
    /// of a Deployment. Default false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub surge: Option<bool>,
    /// The rule decides only inside one of these. Outside them its suggestions wait, and do not fall
    /// to a later rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 16))]
    pub windows: Option<Vec<TimeWindow>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = match_rules()))]
pub struct RuleMatch {
    /// By the labels of the pod's node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<LabelSelector>,
    /// By the labels of the pod's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// By the pod's labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<LabelSelector>,
    /// Exactly this urgency.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub urgency: Option<Level>,
    /// Any of these signals or plugins, or containerLimits.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64), inner(length(min = 1, max = 253)))]
    pub sources: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RuleAction {
    Approve,
    Manual,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TimeoutAction {
    Approve,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [cel::rule_at(".end", "self.start != self.end", "must differ from start")]))]
pub struct TimeWindow {
    /// The days on which the window opens. Absent is every day.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 7))]
    pub days: Option<Vec<Day>>,
    /// When it opens, such as "09:00".
    #[schemars(length(max = 5), regex(pattern = TIME_OF_DAY))]
    pub start: String,
    /// When it closes, up to "24:00". A time before start is on the next day.
    #[schemars(length(max = 5), regex(pattern = TIME_OF_DAY))]
    pub end: String,
    /// An IANA zone such as Europe/Berlin. Default UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64))]
    pub time_zone: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

fn rule_rules() -> [Value; 2] {
    [
        cel::rule_at(
            ".timeout",
            "!has(self.timeout) || self.action == 'Manual'",
            TIMEOUT_NEEDS_MANUAL,
        ),
        cel::rule_at(
            ".onTimeout",
            "!has(self.onTimeout) || has(self.timeout)",
            ON_TIMEOUT_NEEDS_TIMEOUT,
        ),
    ]
}

/// An empty match is what the API server leaves of a misspelt one, and would approve everything.
fn match_rules() -> [Value; 1] {
    [cel::rule(
        "has(self.nodeSelector) || has(self.namespaceSelector) || has(self.podSelector)
         || has(self.urgency) || has(self.sources)",
        EMPTY_MATCH,
    )]
}
