//! Follows an eviction from Evicting until it no longer counts against `maxInFlight`.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::after;
use super::change::StatusChange;
use super::entry::{EvictionResult, StoreEntry};
use crate::api::{InFlight, Phase};
use crate::controller::availability::{Availability, has_timed_out};
use crate::controller::cache::ClusterCache;

/// How long a call that got no answer may still take effect.
const UNANSWERED: Duration = Duration::from_secs(15);
/// This long after its time is up, an eviction stops counting, even if its status cannot be written.
const OVERDUE: Duration = Duration::from_secs(60);

/// What a suggestion counts against the limits now.
pub fn held<'a>(
    entry: &'a StoreEntry,
    cache: &ClusterCache,
    now: Timestamp,
) -> Option<&'a InFlight> {
    let StoreEntry { suggestion, notes } = entry;
    let claim = notes.claim.as_ref().filter(|_| notes.busy || notes.retry_at > Some(now));
    let recorded = suggestion.status.in_flight.as_ref();
    claim.or(recorded.filter(|it| !has_timed_out(cache, after(it.until.0, OVERDUE), now)))
}

/// The next status of a suggestion that is Evicting, or final and still in flight.
pub fn follow(
    entry: &StoreEntry,
    cache: &ClusterCache,
    availability: &Availability,
    now: Timestamp,
) -> Option<StatusChange> {
    let change = |phase, message: &str| StatusChange::new(&entry.suggestion, phase, message, now);
    let spec = entry.suggestion.spec.as_ref().ok();
    let pod = spec.and_then(|spec| cache.pods.get(&spec.pod.uid)).filter(|pod| !pod.finished);
    let in_flight = entry.suggestion.status.in_flight.as_ref();

    if entry.suggestion.phase() == Phase::Evicting {
        let replaced = in_flight.is_some_and(|in_flight| in_flight.workload.is_some());
        let evicted = match replaced {
            true => "evicted; waiting for it to end and for a Ready replacement",
            false => "evicted; waiting for it to end",
        };
        let leaving = spec.is_some() && pod.is_none_or(|pod| pod.terminating);
        return Some(match &entry.notes.attempt {
            Some((EvictionResult::Accepted, _)) => change(Phase::Evicted, evicted),
            Some((EvictionResult::Missed, _)) => change(Phase::Expired, "the pod had left already"),
            Some((EvictionResult::Refused(why), _)) => {
                change(Phase::Approved, &format!("waiting: {why}"))
            }
            _ if leaving => change(Phase::Evicted, evicted),
            Some((EvictionResult::Unclear(_), at))
                if !cache.freshness.has_waited(*at, UNANSWERED, now) =>
            {
                return None;
            }
            // Back in the queue, it goes through every check again.
            _ => change(Phase::Approved, "waiting: an attempt to evict was cut short"),
        });
    }

    let in_flight = in_flight?;
    let gone = spec.is_some() && pod.is_none();
    let replaced = in_flight
        .workload
        .as_ref()
        .map(|name| availability.is_replaced(name, in_flight.ready_pods.unwrap_or(0)));
    let message = match (gone, replaced) {
        (true, None) => "evicted",
        (true, Some(true)) => "evicted; its replacement is Ready",
        _ if !has_timed_out(cache, in_flight.until.0, now) => return None,
        (true, _) => "evicted; no replacement became Ready within replacementTimeout",
        (false, _) => "evicted; the pod was still there after its grace and replacementTimeout",
    };
    let mut finished = change(entry.suggestion.phase(), message);
    finished.to.in_flight = None;
    Some(finished)
}
