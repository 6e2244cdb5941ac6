//! A policy with every default and inherited field filled in: what an agent obeys.

use std::collections::BTreeMap;
use std::time::Duration;

use kube::core::Selector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{KatalystQosLevel, QosClass, Signal, Threshold};

/// A grace of zero would be a force delete.
pub const LEAST_GRACE: Duration = Duration::from_secs(1);

/// What happens to a victim: DryRun only counts it, Suggest asks for approval, Enforce removes it.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub enum Mode {
    #[default]
    DryRun,
    Suggest,
    Enforce,
}

/// How a victim is removed. Evict honours disruption budgets; Delete is graceful but ignores them;
/// Kill sends SIGKILL and then removes the pod; Restart sends SIGKILL and keeps the pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Method {
    Evict,
    Delete,
    Kill,
    Restart,
    // No level or plugin may have it.
    #[schemars(skip)]
    Terminate,
}

/// Which memory figure is judged. Kernel is what can really be had; Kubelet is capacity minus the
/// working set, which counts hot page cache as used.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub enum Accounting {
    #[default]
    Kernel,
    Kubelet,
}

/// Soft is the early line, where pods leave gracefully. Hard is the last one.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum Level {
    Soft,
    Hard,
}

/// A taint's effect, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TaintEffect {
    PreferNoSchedule,
    NoSchedule,
    NoExecute,
}

/// A cloud whose termination notices the agent can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Provider {
    #[serde(rename = "AWS")]
    Aws,
    Azure,
    #[serde(rename = "GCP")]
    Gcp,
}

impl std::fmt::Display for Provider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

macro_rules! display_by_name {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Debug::fmt(self, f)
            }
        }
    )*};
}
display_by_name!(Mode, Method, Accounting, Level, TaintEffect);

impl Method {
    /// Whether the agent sends SIGKILL.
    pub fn kills(self) -> bool {
        match self {
            Self::Kill | Self::Restart => true,
            Self::Evict | Self::Delete | Self::Terminate => false,
        }
    }
}

impl Level {
    pub const ALL: [Self; 2] = [Self::Soft, Self::Hard];

    pub fn name(self) -> &'static str {
        match self {
            Self::Soft => "soft",
            Self::Hard => "hard",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EffectivePolicy {
    /// `None` for the built-in defaults.
    pub name: Option<String>,
    pub mode: Mode,
    pub accounting: Accounting,
    /// Only the signals that are on.
    pub signals: BTreeMap<Signal, SignalPolicy>,
    /// Only the plugins that are named; see [`Self::plugin`].
    pub plugins: BTreeMap<String, PluginPolicy>,
    /// `None` if it is turned off.
    #[serde(default)]
    pub container_limits: Option<ContainerLimitsPolicy>,
    /// `throttle.maxDuration`; `None` if nothing is throttled.
    #[serde(default)]
    pub longest_throttle: Option<Duration>,
    #[serde(default)]
    pub pod_methods: Vec<PodMethodRule>,
    /// `evictionNotice.period`; `None` if it is turned off.
    #[serde(default = "super::default_eviction_notice")]
    pub eviction_notice: Option<Duration>,
    /// `None` unless a provider is chosen.
    pub interruptions: Option<InterruptionPolicy>,
    pub protect: Protection,
    pub max_evictions_per_minute: u32,
    pub transition_period: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignalPolicy {
    pub soft: Option<LevelPolicy>,
    pub hard: Option<LevelPolicy>,
    pub minimum_reclaim: Threshold,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LevelPolicy {
    pub threshold: Threshold,
    /// How long the threshold must stay crossed (`for`). Zero at the hard level.
    pub hold: Duration,
    /// As it is written. See [`Self::longest_grace`].
    pub max_grace: Option<Duration>,
    /// Already `DryRun` if the top-level mode is.
    pub mode: Mode,
    pub method: Method,
    pub taint: Option<TaintEffect>,
}

impl LevelPolicy {
    /// Caps the pod's own grace period. The default depends on the method, which may be the pod's own.
    pub fn longest_grace(&self, level: Level, method: Method) -> Option<Duration> {
        let is_hurried = (level, method) == (Level::Hard, Method::Delete);
        self.max_grace.or(is_hurried.then_some(LEAST_GRACE))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PluginPolicy {
    /// Already `DryRun` if the top-level mode is.
    pub mode: Mode,
    /// `Evict` or `Delete`.
    pub method: Method,
    /// Caps the grace that the plugin or the pod asks for.
    pub max_grace: Option<Duration>,
    /// How long a proposal that was made only once stays valid.
    pub remember_for: Duration,
    pub soft_threshold_victims: bool,
    /// Whether a pod's owner is told its reason.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shows_reason: bool,
    /// The strongest effect that its taints may have.
    pub taint: Option<TaintEffect>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContainerLimitsPolicy {
    /// Already `DryRun` if the top-level mode is, or the policy does not name this source.
    pub mode: Mode,
    /// Of the container's limit.
    pub threshold: Threshold,
    pub lead_time: Duration,
    /// `Evict`, `Delete` or `Terminate`.
    pub method: Method,
    pub pods: Option<Selector>,
    pub namespaces: Option<Selector>,
    pub resize_max_percent: Option<u32>,
}

/// One of `podMethods`. An empty list matches every pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PodMethodRule {
    pub pods: Option<Selector>,
    pub namespaces: Vec<String>,
    pub qos_classes: Vec<QosClass>,
    pub katalyst_qos_levels: Vec<KatalystQosLevel>,
    pub soft: Option<Method>,
    pub hard: Option<Method>,
}

impl PodMethodRule {
    pub fn method(&self, level: Level) -> Option<Method> {
        match level {
            Level::Soft => self.soft,
            Level::Hard => self.hard,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InterruptionPolicy {
    pub provider: Provider,
    /// `DryRun` or `Enforce`. Already `DryRun` if the top-level mode is.
    pub mode: Mode,
    pub override_disruption_budgets: bool,
    /// How long before planned maintenance the drain starts.
    pub lead_time: Duration,
    /// How long the node has after a termination notice that names no time.
    pub notice_period: Duration,
    /// How long it has after a scale-in: `noticePeriod`, but only if that is written.
    #[serde(default)]
    pub scale_in_period: Option<Duration>,
    pub drain_on_advisory: bool,
    pub avoid: Option<AvoidPolicy>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AvoidPolicy {
    pub nodes: Selector,
    /// How long the taint stays (`for`).
    pub hold: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Protection {
    pub namespaces: Vec<String>,
    pub pod_selectors: Vec<Selector>,
    pub annotation_keys: Vec<String>,
    pub daemon_sets: bool,
}

impl SignalPolicy {
    pub fn level(&self, level: Level) -> Option<&LevelPolicy> {
        match level {
            Level::Soft => self.soft.as_ref(),
            Level::Hard => self.hard.as_ref(),
        }
    }

    /// A level's threshold on a node of this size. Soft is never below hard.
    pub fn threshold(&self, level: Level, capacity: u64) -> Option<u64> {
        let own = self.level(level)?.threshold.of(capacity);
        Some(self.hard.map_or(own, |hard| own.max(hard.threshold.of(capacity))))
    }

    /// Whether this node's size puts the written soft threshold below the hard one.
    pub fn raises_soft(&self, capacity: u64) -> bool {
        self.soft.is_some_and(|soft| {
            Some(soft.threshold.of(capacity)) < self.threshold(Level::Soft, capacity)
        })
    }
}
