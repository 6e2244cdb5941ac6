//! An EvictionPolicy as it is written. The doc comments become the schema's descriptions.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ContainerLimitsSpec, EvictionNoticeSpec, InterruptionsSpec, PluginSpec, PodMethodSpec,
    ThrottleSpec, plugin, pod_methods, rules,
};
use crate::api::{
    Accounting, Amount, GoDuration, LabelSelector, Level, Method, Mode, NameKind, Signal,
};

/// Thresholds, and what happens when a node crosses them. Every field has a default.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "bailiff.dev",
    version = "v1alpha1",
    kind = "EvictionPolicy",
    category = "bailiff",
    status = "EvictionPolicyStatus",
    doc = "Says when pods are evicted from a set of nodes, and how. One policy governs each node.",
    printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"),
    printcolumn(name = "Priority", type_ = "integer", json_path = ".spec.priority"),
    printcolumn(name = "Nodes", type_ = "string", json_path = ".spec.nodeSelector"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "In-Force", type_ = "integer", json_path = ".status.nodes"),
    printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[0].reason"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[0].message",
        priority = 1
    )
)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map")]
#[schemars(extend("x-kubernetes-validations" = rules::for_spec()))]
pub struct EvictionPolicySpec {
    /// The nodes that this policy is for. Absent means all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<LabelSelector>,
    /// Of the policies that select a node, the highest priority wins, then the first name. Default 0.
    #[schemars(range(min = i32::MIN, max = i32::MAX))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// DryRun (the default) only counts victims, Suggest asks for approval, Enforce removes them.
    /// A signal or level can set its own mode, but DryRun here overrides them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// Which memory figure is judged. Kernel (the default) is what can really be had. Kubelet is
    /// capacity minus the working set, which counts hot page cache as used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_accounting: Option<Accounting>,
    /// Settings by signal, merged over the defaults. The signals are memory.available,
    /// allocatableMemory.available, pid.available, and available and inodesFree of nodefs, imagefs
    /// and containerfs. A disk signal stays in DryRun unless it is named here.
    // A map to the API server, which would drop an unknown field of a struct without a word.
    #[schemars(
        with = "Option<BTreeMap<String, SignalSpec>>",
        extend("maxProperties" = Signal::ALL.len(), "x-kubernetes-validations" = rules::for_signals())
    )]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signals: Option<BTreeMap<Signal, SignalSpec>>,
    /// What happens to a container that grows towards its own memory limit. It stays in DryRun
    /// unless this is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container_limits: Option<ContainerLimitsSpec>,
    /// Slows a leak that is too fast for a graceful end, at the soft memory level and for
    /// containerLimits. It needs cgroup v2 and the chart's agent.throttle. Absent is off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttle: Option<ThrottleSpec>,
    /// Settings by plugin name. A plugin that is not named here stays in DryRun.
    #[schemars(extend("maxProperties" = plugin::MAX_NAMED, "x-kubernetes-validations" = plugin::name_rules()))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugins: Option<BTreeMap<String, PluginSpec>>,
    /// Methods for particular kinds of pod, in place of that of the level, the plugin or
    /// containerLimits. The first rule that matches a pod applies to it.
    #[schemars(length(max = pod_methods::MAX_RULES))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_methods: Option<Vec<PodMethodSpec>>,
    /// How long a soft victim that has opted in is told beforehand, under Enforce. It needs the
    /// chart's agent.evictionNotices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eviction_notice: Option<EvictionNoticeSpec>,
    /// What happens when the cloud says that it will take the node away. Off by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interruptions: Option<InterruptionsSpec>,
    /// Pods to spare, besides static, mirror and system-critical ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protect: Option<ProtectSpec>,
    /// The most evictions a minute on each node. It does not apply to kills at the hard level. Default 6.
    #[schemars(range(min = 1, max = rules::MAX_EVICTIONS_PER_MINUTE))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_evictions_per_minute: Option<u32>,
    /// How long a taint and a node condition outlast the pressure. Default 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transition_period: Option<GoDuration>,
    /// The effect of the taint on a node under pressure, in every mode. By default NoSchedule under
    /// Enforce, PreferNoSchedule under Suggest and None under DryRun.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taint: Option<TaintChoice>,
}

/// What the controller has found. It may lag a change by some seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct EvictionPolicyStatus {
    /// On how many nodes the policy is in force.
    pub nodes: u32,
    /// The first is InForce. Its reason is InForce, PartlyShadowed, Shadowed, NoMatchingNode or
    /// Invalid. ThrottleUnavailable follows while the policy asks for a throttle where none can work.
    #[schemars(length(max = 2))]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TaintChoice {
    NoSchedule,
    PreferNoSchedule,
    None,
}

/// One signal's levels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map; {} keeps the defaults")]
#[schemars(extend("x-kubernetes-validations" = rules::for_signal()))]
pub struct SignalSpec {
    /// False turns the signal off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// The mode of both levels. By default the policy's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// The early level, at which pods leave gracefully. By default 1.5 times the hard threshold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soft: Option<LevelSpec>,
    /// The last level, which acts at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hard: Option<LevelSpec>,
    /// How far above the threshold an eviction aims: a quantity or a percentage of capacity.
    /// By default a third of the hard threshold, or a tenth for disk signals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimum_reclaim: Option<Amount>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a map such as {threshold: 1Gi}"
)]
#[schemars(extend("x-kubernetes-validations" = rules::for_level()))]
pub struct LevelSpec {
    /// False turns the level off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// The level is crossed when less than this is available: a quantity such as 300Mi, or a
    /// percentage of the signal's capacity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<Amount>,
    /// How long the threshold must stay crossed. For the soft level only. Default 30s.
    #[serde(rename = "for")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<GoDuration>,
    /// Caps a pod's own termination grace. By default 1s for a hard Delete, and otherwise no cap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_grace_period: Option<GoDuration>,
    /// By default the signal's mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// Evict honours disruption budgets; Delete is graceful but ignores them; Kill sends SIGKILL and
    /// removes the pod; Restart sends SIGKILL and keeps it. By default Evict when soft or under
    /// Suggest, otherwise Kill, or Delete for disk signals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map")]
pub struct ProtectSpec {
    /// Pods in these namespaces are never evicted.
    #[schemars(length(max = rules::MAX_NAMESPACES), extend("items" = NameKind::Namespace.schema()))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<String>>,
    /// Pods that match any of these are spared at the soft level, and rank last at the hard one.
    #[schemars(length(max = rules::MAX_PROTECTIONS))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_selectors: Option<Vec<LabelSelector>>,
    /// A pod with any of these annotations, whatever its value, is protected as by podSelectors.
    #[schemars(length(max = rules::MAX_PROTECTIONS), extend("items" = NameKind::Key.schema()))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotation_keys: Option<Vec<String>>,
    /// Whether DaemonSet pods are protected as by podSelectors. Default true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub daemon_sets: Option<bool>,
}

impl EvictionPolicySpec {
    pub fn signal(&self, signal: Signal) -> Option<&SignalSpec> {
        self.signals.as_ref()?.get(&signal)
    }
}

impl SignalSpec {
    pub fn level(&self, level: Level) -> Option<&LevelSpec> {
        match level {
            Level::Soft => self.soft.as_ref(),
            Level::Hard => self.hard.as_ref(),
        }
    }
}
