//! What can be said of a node and of a pod, given how fresh their statuses are.
//!
//! After an outage, the controller manager may find every Lease old. It then marks healthy nodes
//! Unknown and their pods not Ready, while a pod that has failed meanwhile still shows Ready.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{ClusterCache, Kind};
use crate::api::{InFlight, Turn};
use crate::cluster::Suggestion;
use crate::controller::after;
use crate::model::{Pod, Uid};

/// Where Leases cannot be watched: how long kubelets get to report after an outage,
const REPORTED_AFTER: Duration = Duration::from_secs(30);
/// and how long a node must be Unknown to be unreachable.
const UNKNOWN_FOR: Duration = Duration::from_secs(120);
/// How long a kubelet gets to set right a pod that was marked unready. Some never do.
const MARKED_FOR: Duration = Duration::from_mins(5);

/// Whether a kubelet is in touch with the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contact {
    /// So the statuses of the node and of its pods hold.
    Steady,
    InDoubt,
    /// For as long as its Lease lasts, and while we were watching.
    Silent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Serving,
    /// It counts as serving where it is to be evicted, and as down where another pod relies on it.
    InDoubt,
    Down,
}

/// A pod that a drain or an approval is removing, or has removed.
#[derive(Clone, Debug, PartialEq)]
pub struct Departure {
    pub pod: Uid,
    /// Its workload, and the number of Ready pods at which it is replaced.
    pub replica: Option<(String, u32)>,
    pub until: Option<Timestamp>,
    /// A call to remove it may have been made, though the watch does not show it.
    pub called: bool,
}

impl Departure {
    pub fn of_turn(turn: &Turn) -> Self {
        Self {
            pod: turn.pod_uid.as_str().into(),
            replica: Some((turn.workload.clone(), turn.ready_pods)),
            until: turn.until.as_ref().map(|time| time.0),
            called: false,
        }
    }

    pub fn of_flight(suggestion: &Suggestion, flight: &InFlight) -> Option<Self> {
        Some(Self {
            pod: suggestion.pod()?.uid,
            replica: flight.workload.clone().zip(flight.ready_pods),
            until: Some(flight.until.0),
            called: true,
        })
    }

    pub fn of_call(pod: &Uid) -> Self {
        Self { pod: pod.clone(), replica: None, until: None, called: true }
    }
}

impl ClusterCache {
    pub fn contact(&self, name: &str, now: Timestamp) -> Contact {
        let unknown_since = self.node(name).and_then(|node| node.unknown_since);
        if self.freshness.is_current(Kind::Leases) {
            return match self.heartbeats.contact(name, now) {
                Some(Contact::Steady) if unknown_since.is_some() => Contact::InDoubt,
                Some(contact) => contact,
                // It has no kubelet that could say otherwise.
                None => Contact::Steady,
            };
        }
        let outage_ended = self.freshness.outage_ended();
        // Kubernetes may not yet have given up a node that was overdue when we last saw it.
        let last_seen = self.heartbeats.unwatched_since;
        let was_overdue =
            now < after(last_seen, UNKNOWN_FOR) && self.heartbeats.is_overdue(name, last_seen);
        match unknown_since {
            None if was_overdue => Contact::InDoubt,
            Some(since) if self.freshness.has_waited(since, UNKNOWN_FOR, now) => Contact::Silent,
            None if outage_ended.is_none_or(|end| now >= after(end, REPORTED_AFTER)) => {
                Contact::Steady
            }
            _ => Contact::InDoubt,
        }
    }

    /// Whether Kubernetes takes the node for unreachable, and our own watch agrees.
    pub fn is_unreachable(&self, name: &str, now: Timestamp) -> bool {
        self.node(name).is_some_and(|node| node.unknown_since.is_some())
            && self.contact(name, now) != Contact::InDoubt
    }

    pub fn health(&self, pod: &Pod, now: Timestamp) -> Health {
        if !pod.is_staying() || pod.node_name.is_empty() {
            return Health::Down;
        }
        let awaits_kubelet = |since| {
            !self.is_unreachable(&pod.node_name, now)
                && !self.freshness.has_waited(since, MARKED_FOR, now)
        };
        match self.contact(&pod.node_name, now) {
            Contact::Steady if pod.ready => Health::Serving,
            // The API server counts it against its budget until Kubernetes, too, gives the node up.
            Contact::Silent if pod.ready => Health::InDoubt,
            Contact::InDoubt => Health::InDoubt,
            _ if pod.marked_unready.is_some_and(awaits_kubelet) => Health::InDoubt,
            _ => Health::Down,
        }
    }
}
