//! One suggestion as the planner sees it: what the API holds, and what this leader has learned.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use crate::api::InFlight;
use crate::cluster::Placement;
use crate::cluster::Suggestion;
use crate::model::Uid;

/// A pod as the API server has just shown it, since the watch may lag.
#[derive(Clone, Debug, Default)]
pub struct LivePod {
    pub uid: Uid,
    pub node_name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub leaving: bool,
    pub placement: Placement,
}

#[derive(Clone, Debug)]
pub struct PodRead {
    /// When it was asked for.
    pub at: Timestamp,
    /// `None` if no pod has that name.
    pub pod: Option<LivePod>,
}

/// How a call to evict ended.
#[derive(Clone, Debug, PartialEq)]
pub enum EvictionResult {
    Accepted,
    /// The pod had left already.
    Missed,
    Refused(String),
    /// The call may or may not have been carried out.
    Unclear(String),
}

/// None of this is needed for safety: a new leader starts without it.
#[derive(Debug, Default)]
pub struct LeaderNotes {
    /// A call about this entry is under way.
    pub busy: bool,
    /// What an eviction counts against the limits while the write that starts it is unconfirmed.
    pub claim: Option<InFlight>,
    /// After a failed call, nothing is tried until then, or until the object changes.
    pub retry_at: Option<Timestamp>,
    pub read: Option<PodRead>,
    pub attempt: Option<(EvictionResult, Timestamp)>,
    pub refusals: u32,
    /// A reason to wait, and until when it is taken as true without asking again.
    pub wait: Option<(String, Timestamp)>,
    pub message_written: Option<Timestamp>,
    pub surge_began: Option<Timestamp>,
}

#[derive(Debug)]
pub struct StoreEntry {
    pub suggestion: Suggestion,
    pub notes: LeaderNotes,
}
