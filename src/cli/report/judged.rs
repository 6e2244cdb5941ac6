//! A record with its outcome, and what both kinds of judgement need.

use k8s_openapi::jiff::SignedDuration;
use serde::Serialize;

use crate::api::{EvictionRecordSpec as Record, RecordedAction};

/// For this long after bailiff chose a victim, a kill of that pod counts as foreseen.
pub const SAME_POD: SignedDuration = SignedDuration::from_hours(24);
/// Between a node's clock and the controller's.
const SKEW: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JudgedRecord {
    #[serde(flatten)]
    pub record: Record,
    pub outcome: RecordOutcome,
    /// From the alarm to the harm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lead_seconds: Option<f64>,
    /// The pod that the alarm named, if the harm came to another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named_instead: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum RecordOutcome {
    Foreseen,
    Missed,
    /// The pod was evicted, so nobody knows what would have come.
    ActedOn,
    HarmFollowed,
    NoHarm,
    TooRecent,
}

/// The record of the eviction that the alarm led to, or was.
pub fn eviction<'a>(alarm: &Record, on_node: &[&'a Record]) -> Option<&'a Record> {
    on_node.iter().copied().find(|it| {
        it.action == RecordedAction::Evicted
            && it.pod.uid == alarm.pod.uid
            && (-SKEW..=SAME_POD).contains(&it.time.0.duration_since(alarm.time.0))
    })
}

pub fn seconds(lead: SignedDuration) -> f64 {
    lead.as_millis() as f64 / 1000.0
}
