//! What can be said of a node and of a pod, given how fresh their statuses are.
//!
//! After an outage, the controller manager may find every Lease old. It then marks healthy nodes
//! Unknown and their pods not Ready, while a pod that has failed meanwhile still shows Ready.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{ClusterCache, WatchedKind};
use crate::api::{InFlight, Turn};
use crate::cluster::Suggestion;
use crate::controller::after;
use crate::model::{Pod, Uid};

/// If Leases cannot be watched, kubelets get this long to report after an outage.
const REPORTED_AFTER: Duration = Duration::from_secs(30);
/// If Leases cannot be watched, a node is unreachable once it has been Unknown for this long.
const UNKNOWN_FOR: Duration = Duration::from_secs(120);
/// How long a kubelet gets to set right a pod that was marked unready. Some never do.
const MARKED_FOR: Duration = Duration::from_mins(5);

/// Whether a kubelet is in touch with the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KubeletContact {
    /// It renews its Lease, so the statuses of the node and of its pods can be trusted.
    Steady,
    InDoubt,
    /// It has not renewed its Lease for the Lease's whole duration, while we were watching.
    Silent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodHealth {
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
    pub removal_sent: bool,
}

impl Departure {
    pub fn of_turn(turn: &Turn) -> Self {
        Self {
            pod: turn.pod_uid.as_str().into(),
            replica: Some((turn.workload.clone(), turn.ready_pods)),
            until: turn.until.as_ref().map(|time| time.0),
            removal_sent: false,
        }
    }

    pub fn of_approval(suggestion: &Suggestion, in_flight: &InFlight) -> Option<Self> {
        Some(Self {
            pod: suggestion.pod()?.uid,
            replica: in_flight.workload.clone().zip(in_flight.ready_pods),
            until: Some(in_flight.until.0),
            removal_sent: true,
        })
    }

    pub fn of_sent_removal(pod: &Uid) -> Self {
        Self { pod: pod.clone(), replica: None, until: None, removal_sent: true }
    }
}

impl ClusterCache {
    pub fn contact(&self, name: &str, now: Timestamp) -> KubeletContact {
        let unknown_since = self.node(name).and_then(|node| node.unknown_since);
        if self.freshness.is_current(WatchedKind::Leases) {
            return match self.heartbeats.contact(name, now) {
                Some(KubeletContact::Steady) if unknown_since.is_some() => KubeletContact::InDoubt,
                Some(contact) => contact,
                // It has no kubelet that could say otherwise.
                None => KubeletContact::Steady,
            };
        }
        let outage_ended = self.freshness.outage_ended();
        // Kubernetes may not yet have given up a node that was overdue when we last saw it.
        let last_seen = self.heartbeats.unwatched_since;
        let was_overdue =
            now < after(last_seen, UNKNOWN_FOR) && self.heartbeats.is_overdue(name, last_seen);
        match unknown_since {
            None if was_overdue => KubeletContact::InDoubt,
            Some(since) if self.freshness.has_waited(since, UNKNOWN_FOR, now) => {
                KubeletContact::Silent
            }
            None if outage_ended.is_none_or(|end| now >= after(end, REPORTED_AFTER)) => {
                KubeletContact::Steady
            }
            _ => KubeletContact::InDoubt,
        }
    }

    /// Whether Kubernetes takes the node for unreachable, and our own watch agrees.
    pub fn is_unreachable(&self, name: &str, now: Timestamp) -> bool {
        self.node(name).is_some_and(|node| node.unknown_since.is_some())
            && self.contact(name, now) != KubeletContact::InDoubt
    }

    pub fn health(&self, pod: &Pod, now: Timestamp) -> PodHealth {
        if !pod.is_staying() || pod.node_name.is_empty() {
            return PodHealth::Down;
        }
        let awaits_kubelet = |since| {
            !self.is_unreachable(&pod.node_name, now)
                && !self.freshness.has_waited(since, MARKED_FOR, now)
        };
        match self.contact(&pod.node_name, now) {
            KubeletContact::Steady if pod.ready => PodHealth::Serving,
            // The API server counts it against its budget until Kubernetes, too, gives the node up.
            KubeletContact::Silent if pod.ready => PodHealth::InDoubt,
            KubeletContact::InDoubt => PodHealth::InDoubt,
            _ if pod.marked_unready.is_some_and(awaits_kubelet) => PodHealth::InDoubt,
            _ => PodHealth::Down,
        }
    }
}
