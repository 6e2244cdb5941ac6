//! Compares the warnings of `containerLimits` with the kernel's kills at pods' own limits.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::judged::{JudgedRecord, RecordOutcome, SAME_POD, eviction, seconds};
use crate::api::{EvictionRecordSpec as Record, RecordedAction};

/// A warning is false once its container has had twice the time that it was given, and this much more.
const MARGIN: SignedDuration = SignedDuration::from_mins(1);

fn patience(warning: &Record) -> SignedDuration {
    let given = warning.due_at.as_ref().map(|due| due.0.duration_since(warning.time.0));
    given.map_or(SAME_POD, |given| given.abs().saturating_mul(2).saturating_add(MARGIN))
}

/// The first kill in the pod after a warning, which is the only one that the warning was about.
fn kill_after<'a>(warning: &Record, on_node: &[&'a Record]) -> Option<&'a Record> {
    let window = SignedDuration::ZERO..=patience(warning).max(SAME_POD);
    let mut later = on_node.iter().copied().filter(|it| {
        it.pod.uid == warning.pod.uid
            && it.is_of_own_limit()
            && it.time.0 > warning.time.0
            && window.contains(&it.time.0.duration_since(warning.time.0))
    });
    // A second warning means that the first climb had ended.
    later
        .find(|it| it.action.is_harm() || it.action == warning.action)
        .filter(|it| it.action.is_harm())
}

pub fn judge_kill(kill: &Record, on_node: &[&Record]) -> JudgedRecord {
    let warnings = on_node.iter().filter(|it| it.is_of_own_limit() && !it.action.is_harm());
    let mut warnings = warnings.filter(|it| kill_after(it, on_node).is_some_and(|it| it == kill));
    // After an eviction, the kill is what that eviction came too late for.
    let first =
        warnings.next().filter(|it| eviction(it, on_node).is_none_or(|it| it.time.0 > kill.time.0));
    JudgedRecord {
        record: kill.clone(),
        outcome: first.map_or(RecordOutcome::Missed, |_| RecordOutcome::Foreseen),
        lead_seconds: first.map(|it| seconds(kill.time.0.duration_since(it.time.0))),
        named_instead: None,
    }
}

pub fn judge_warning(warning: &Record, on_node: &[&Record], now: Timestamp) -> JudgedRecord {
    let kill = kill_after(warning, on_node).filter(|_| warning.action != RecordedAction::Evicted);
    let outcome = match kill {
        Some(_) => RecordOutcome::HarmFollowed,
        None if eviction(warning, on_node).is_some() => RecordOutcome::ActedOn,
        None if now.duration_since(warning.time.0) < patience(warning) => RecordOutcome::TooRecent,
        None => RecordOutcome::NoHarm,
    };
    let lead_seconds = kill.map(|it| seconds(it.time.0.duration_since(warning.time.0)));
    JudgedRecord { record: warning.clone(), outcome, lead_seconds, named_instead: None }
}
