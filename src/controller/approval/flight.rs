//! Follows an eviction from Evicting until it gives its budget back.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::after;
use super::case::{Attempt, Case};
use super::step::Change;
use crate::api::{InFlight, Phase};
use crate::controller::world::World;
use crate::model::Pod;

/// How long a call that got no answer may still take effect.
const LIMBO: Duration = Duration::from_secs(15);
/// Frees the budget even if the write that would say so keeps failing.
const OVERDUE: Duration = Duration::from_secs(60);

/// What must come true before the eviction of `pod` is over.
pub fn begin(pod: &Pod, world: &World, until: Timestamp) -> InFlight {
    let workload = pod.workload().map(|workload| workload.to_string());
    let ready_pods = workload.as_ref().map(|name| world.ready(name) + u32::from(!pod.ready));
    InFlight { workload, ready_pods, fits_on: None, until: Time(until) }
}

/// The budget that a case holds now.
pub fn held(case: &Case, now: Timestamp) -> Option<&InFlight> {
    let claim = case.memo.claim.as_ref().filter(|_| case.memo.busy || case.memo.rest > Some(now));
    let recorded = case.suggestion.status.in_flight.as_ref();
    claim.or(recorded.filter(|flight| now < after(flight.until.0, OVERDUE)))
}

/// The next status of a suggestion that is Evicting, or final and still in flight.
pub fn follow(case: &Case, world: &World, now: Timestamp) -> Option<Change> {
    let change = |phase, message: &str| Change::new(&case.suggestion, phase, message, now);
    let spec = case.suggestion.spec.as_ref().ok();
    let pod = spec.and_then(|spec| world.pod(&spec.pod.uid)).filter(|pod| !pod.finished);
    let flight = case.suggestion.status.in_flight.as_ref();

    if case.suggestion.phase() == Phase::Evicting {
        let replaced = flight.is_some_and(|flight| flight.workload.is_some());
        let evicted = match replaced {
            true => "evicted; waiting for it to go and for a Ready replacement",
            false => "evicted; waiting for it to go",
        };
        let leaving = spec.is_some() && pod.is_none_or(|pod| pod.terminating);
        return Some(match &case.memo.attempt {
            Some((Attempt::Accepted, _)) => change(Phase::Evicted, evicted),
            Some((Attempt::Missed, _)) => change(Phase::Expired, "the pod had left already"),
            Some((Attempt::Refused(why), _)) => change(Phase::Approved, &format!("waiting: {why}")),
            _ if leaving => change(Phase::Evicted, evicted),
            Some((Attempt::Unclear(_), at)) if now < after(*at, LIMBO) => return None,
            // Back in the queue, it goes through every check again.
            _ => change(Phase::Approved, "waiting: an attempt to evict was cut short"),
        });
    }

    let flight = flight?;
    let gone = spec.is_some() && pod.is_none();
    let replaced =
        flight.workload.as_ref().map(|name| world.ready(name) >= flight.ready_pods.unwrap_or(0));
    let message = match (gone, replaced) {
        (true, None) => "evicted",
        (true, Some(true)) => "evicted; its replacement is Ready",
        _ if now < flight.until.0 => return None,
        (true, _) => "evicted; no replacement became Ready within replacementTimeout",
        (false, _) => "evicted; the pod was still there after its grace and replacementTimeout",
    };
    let mut landed = change(case.suggestion.phase(), message);
    landed.to.in_flight = None;
    Some(landed)
}
