//! What the plugins ask for. They propose, and the agent decides.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Moment, Uid};
use crate::api::{Level, TaintEffect};

/// Checked at registration, so it is safe in a label or a log line.
pub type PluginName = Arc<str>;

/// Everything that the plugins ask for at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Proposals {
    /// Each plugin's in its own order.
    pub victims: Vec<Proposal>,
    pub taints: Vec<TaintRequest>,
    pub plugins: Vec<PluginStatus>,
}

/// One plugin's proposal that one pod should go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub plugin: PluginName,
    pub pod: Uid,
    pub level: Level,
    pub basis: Basis,
    /// `None` for the pod's own.
    pub grace: Option<Duration>,
    /// One line, of bounded length.
    pub reason: String,
    /// When the figures were read from which the plugin last named the pod.
    pub named: Moment,
    pub expires: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Basis {
    /// The pod is at fault whatever becomes of the others: `GetEvictPods`.
    Pod,
    /// The node is under pressure, which any victim may relieve: `GetTopEvictionPods`.
    Threshold,
}

/// A plugin's request for a taint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaintRequest {
    pub plugin: PluginName,
    pub key: String,
    /// The strongest that it asked for. The policy may weaken it.
    pub effect: TaintEffect,
    /// When it last asked.
    pub at: Moment,
    pub until: Moment,
}

/// A taint that a plugin asks for, as the policy lets it be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PluginTaint {
    pub plugin: PluginName,
    pub key: String,
    /// `None` if it is only counted.
    pub effect: Option<TaintEffect>,
}

/// One socket in the plugin directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PluginStatus {
    /// Relative to the directory.
    pub socket: String,
    /// `None` until it has given a valid one.
    pub name: Option<PluginName>,
    pub health: Health,
    /// Why it is not healthy, or else what was wrong with its last replies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// Present while its threshold is met.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<PluginThreshold>,
}

/// Pressure that a plugin reports. Each text is one line, of bounded length.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PluginThreshold {
    pub level: Level,
    /// The figure and the threshold, in words.
    pub summary: String,
    /// Who or what the plugin says is behind it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// It is hard and has lasted long enough, and the plugin chooses no victim.
    pub no_victim: bool,
}

impl std::fmt::Display for PluginThreshold {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.summary)?;
        self.cause.iter().try_for_each(|cause| write!(f, ": {cause}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Health {
    /// It has not yet been through a round.
    Starting,
    Healthy,
    /// It cannot be reached, or a call of its last round failed.
    Failing,
    /// It answers, and was not let in.
    Refused,
}
