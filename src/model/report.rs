//! What an agent serves at `/explain`. Amounts are in their signal's unit.

use serde::{Deserialize, Serialize};

use super::{FailedCheck, LeakEvidence, PluginStatus, PluginTaint, PodRef};
use crate::api::{Accounting, Level, Method, Mode, Provider, Resource, Signal};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Report {
    pub node: String,
    /// The agent's. Absent before self-checks were reported.
    pub version: Option<String>,
    /// Absent under the built-in defaults.
    pub policy: Option<String>,
    pub mode: Mode,
    /// The EvictionPauses that this agent has obeyed.
    pub paused_by: Vec<String>,
    /// Only those with a reading.
    pub signals: Vec<SignalReport>,
    /// One for each socket.
    pub plugins: Vec<PluginReport>,
    /// Absent unless the policy names a provider.
    pub interruptions: Option<InterruptionReport>,
    /// The containers and pods that are growing towards their own limits, the most urgent first.
    pub container_limits: Vec<LimitReport>,
    /// What [`leaks`](super::leaks) needs from this node. Absent before agents looked for leaks.
    pub leaks: Option<Vec<LeakEvidence>>,
    /// The pods that are being slowed.
    pub throttles: Vec<ThrottleReport>,
    /// Named already, and still on the node.
    pub victims: Vec<VictimReport>,
    pub next: Option<Preview>,
    /// Those that would go first come first.
    pub pods: Vec<PodReport>,
    /// They include the failed checks.
    pub warnings: Vec<String>,
    pub failed_checks: Vec<FailedCheck>,
    /// Absent on a node without swap.
    pub free_swap: Option<u64>,
    /// The kubelet's hard memory threshold, if it can be told.
    pub kubelet_threshold: Option<u64>,
    /// How old the pods' disk figures are.
    pub disk_walk_age_seconds: Option<u64>,
}

impl Report {
    /// The level of a resource that is nearest to its threshold, or furthest past it.
    pub fn nearest(&self, resource: Resource) -> Option<(&SignalReport, &LevelReport)> {
        let signals = self.signals.iter().filter(|signal| signal.signal.resource() == resource);
        let levels =
            signals.flat_map(|signal| signal.levels.iter().map(move |level| (signal, level)));
        levels.min_by(|(a, at), (b, bt)| a.headroom_ratio(at).total_cmp(&b.headroom_ratio(bt)))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SignalReport {
    pub signal: Signal,
    pub capacity: u64,
    pub available: u64,
    pub kubelet_available: Option<u64>,
    pub stall_percent: Option<f32>,
    pub levels: Vec<LevelReport>,
}

impl SignalReport {
    /// How far the figure that a level judges is above its threshold.
    pub fn headroom(&self, level: &LevelReport) -> i128 {
        let kubelet = self.kubelet_available.filter(|_| level.judged_by == Accounting::Kubelet);
        i128::from(kubelet.unwrap_or(self.available)) - i128::from(level.threshold)
    }

    /// The same in multiples of the threshold, so that signals can be compared.
    pub fn headroom_ratio(&self, level: &LevelReport) -> f64 {
        self.headroom(level) as f64 / level.threshold.max(1) as f64
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LevelReport {
    pub level: Level,
    pub threshold: u64,
    pub judged_by: Accounting,
    pub mode: Mode,
    pub method: Method,
    pub state: LevelState,
    /// The last one of this spell of pressure.
    pub verdict: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LevelState {
    Clear,
    Crossed,
    Thrashing,
    HeldAfterPolicyChange,
    /// Above the threshold, but short of `minimumReclaim` or within `transitionPeriod`.
    Recovering,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VictimReport {
    #[serde(flatten)]
    pub pod: PodRef,
    pub source: String,
    pub mode: Mode,
    pub method: Method,
    pub reason: String,
    pub blocked: Option<String>,
    /// Only while it waits under an eviction notice. Zero once the deadline has passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice_seconds_left: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LimitReport {
    #[serde(flatten)]
    pub pod: PodRef,
    /// Absent for the pod's own limit.
    pub container: Option<String>,
    pub limit: u64,
    pub memory: u64,
    pub seconds_left: u64,
    pub mode: Mode,
    pub verdict: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThrottleReport {
    #[serde(flatten)]
    pub pod: PodRef,
    pub source: String,
    /// Its `memory.high`.
    pub memory_high: u64,
    /// For how long it has been slowed.
    pub seconds: u64,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PluginReport {
    #[serde(flatten)]
    pub status: PluginStatus,
    /// Absent unless it has registered.
    pub mode: Option<Mode>,
    /// In `DryRun` for now, after a policy change.
    pub held: bool,
    pub taints: Vec<PluginTaint>,
    pub proposals: Vec<ProposalReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProposalReport {
    #[serde(flatten)]
    pub pod: PodRef,
    pub level: Level,
    /// The plugin's.
    pub reason: String,
    /// The agent's.
    pub verdict: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InterruptionReport {
    pub provider: Provider,
    /// `DryRun` during a pause.
    pub mode: Mode,
    pub feeds: Vec<FeedReport>,
    pub notices: Vec<NoticeReport>,
}

/// One address of the metadata server.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FeedReport {
    pub name: String,
    /// Whether the last poll succeeded. With no problem, the first is still under way.
    pub up: bool,
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NoticeReport {
    pub kind: String,
    pub verdict: String,
}

/// Who would go at the nearest threshold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preview {
    pub signal: Signal,
    pub level: Level,
    pub verdict: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodReport {
    #[serde(flatten)]
    pub pod: PodRef,
    pub priority: i32,
    pub memory_request: u64,
    pub usage: UsageReport,
    pub running: bool,
    /// Running and not exempt.
    pub candidate: bool,
    pub next: bool,
    pub why: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UsageReport {
    pub memory: Option<u64>,
    pub working_set: Option<u64>,
    pub tasks: Option<u64>,
    pub disk_bytes: Option<u64>,
    pub inodes: Option<u64>,
}

/// The workloads that grow on these nodes.
pub fn leaks<'a>(reports: impl IntoIterator<Item = &'a Report>) -> Vec<super::Leak> {
    let of_node = |report: &'a Report| {
        report.leaks.iter().flatten().map(|evidence| (report.node.as_str(), evidence))
    };
    super::leaks_in(reports.into_iter().flat_map(of_node))
}
