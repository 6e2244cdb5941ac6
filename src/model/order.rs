//! What the deciding core asks for, and what it hears back.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{NearLimit, PluginName, Pod};
use crate::api::{CONTAINER_LIMITS, Level, Method, Mode, Signal, SuggestionEvidence};

/// What asked for a victim.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Signal(Signal),
    Plugin(PluginName),
    ContainerLimits,
}

impl Source {
    pub fn signal(&self) -> Option<Signal> {
        if let Self::Signal(signal) = self { Some(*signal) } else { None }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signal(signal) => signal.fmt(f),
            Self::Plugin(name) => name.fmt(f),
            Self::ContainerLimits => CONTAINER_LIMITS.fmt(f),
        }
    }
}

/// The figures behind an order, in the signal's unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub threshold: u64,
    pub observed: u64,
    pub usage: u64,
    pub request: u64,
}

impl From<SuggestionEvidence> for Evidence {
    fn from(stored: SuggestionEvidence) -> Self {
        let [threshold, observed, usage, request] =
            [stored.threshold, stored.observed, stored.usage, stored.request]
                .map(|figure| figure.try_into().unwrap_or(0));
        Self { threshold, observed, usage, request }
    }
}

impl From<Evidence> for SuggestionEvidence {
    fn from(evidence: Evidence) -> Self {
        let [threshold, observed, usage, request] =
            [evidence.threshold, evidence.observed, evidence.usage, evidence.request]
                .map(|figure| figure.try_into().unwrap_or(i64::MAX));
        Self { threshold, observed, usage, request }
    }
}

/// The verdict that one pod should go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// Unique for as long as the checkpoint lasts.
    pub id: u64,
    pub pod: Arc<Pod>,
    pub source: Source,
    pub level: Level,
    pub mode: Mode,
    pub method: Method,
    /// At least a second.
    pub grace: Duration,
    pub evidence: Option<Evidence>,
    /// Only for `Source::ContainerLimits`.
    #[serde(default)]
    pub near_limit: Option<NearLimit>,
    /// What was measured, and why this pod. It may name any pod of the node.
    pub reason: String,
    /// Read it with `reason_for`. An order that an earlier version stored has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner_reason: Option<String>,
}

/// Who reads a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    Operator,
    /// Whoever may view the pod's namespace. They learn nothing of other namespaces' pods.
    Owner,
}

impl Order {
    pub fn reason_for(&self, reader: Reader) -> String {
        let (source, level) = (&self.source, self.level.name());
        match (reader, &self.owner_reason) {
            (Reader::Operator, _) => self.reason.clone(),
            (Reader::Owner, Some(reason)) => reason.clone(),
            (Reader::Owner, None) => format!("It was chosen for {source}, at the {level} level"),
        }
    }
}

/// How an order has fared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OrderOutcome {
    /// The API server has begun to remove the pod, or it is gone already.
    Accepted,
    /// Refused for now, for this reason. It is tried again for as long as the order stands.
    Blocked(String),
    /// It has been filed as the EvictionSuggestion of this namespace and name.
    Suggested(String),
    /// The pod's processes could not be killed.
    KillFailed,
    /// Its suggestion was turned down. The pod is not suggested at this level for this long.
    Denied(Duration),
}
