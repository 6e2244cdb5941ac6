//! When each kubelet renewed its Lease, by our own clock.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;

use super::KubeletContact;
use crate::controller::{after, before};

/// A kubelet renews its Lease, and sends the statuses that it owes, every 10 s. After two renewals
/// this far apart, it has also sent the statuses.
const STATUS_PERIOD: Duration = Duration::from_secs(8);
const DEFAULT_DURATION: Duration = Duration::from_secs(40);
/// A dead connection is noticed within this.
const LONGEST_UNNOTICED: Duration = Duration::from_secs(75);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NodeLeaseView {
    /// By the node's clock.
    pub renewed: Timestamp,
    /// Four times the period of its renewals.
    pub duration: Duration,
}

impl NodeLeaseView {
    pub fn read(lease: Lease) -> Option<Self> {
        let spec = lease.spec?;
        let seconds = spec.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok());
        let duration = seconds.map_or(DEFAULT_DURATION, Duration::from_secs).max(DEFAULT_DURATION);
        Some(Self { renewed: spec.renew_time?.0, duration })
    }
}

struct KubeletHeartbeat {
    lease: NodeLeaseView,
    renewed: Timestamp,
    /// The first renewal after the last one that was missed.
    steady_since: Timestamp,
}

impl KubeletHeartbeat {
    fn is_overdue(&self, now: Timestamp) -> bool {
        now > after(self.renewed, self.lease.duration / 2)
    }
}

#[derive(Default)]
pub struct Heartbeats {
    by_node: HashMap<String, KubeletHeartbeat>,
    pub watched_since: Timestamp,
    pub unwatched_since: Timestamp,
    last_renewal: Timestamp,
}

impl Heartbeats {
    pub fn set(
        &mut self,
        node: &str,
        lease: Option<NodeLeaseView>,
        after_outage: bool,
        now: Timestamp,
    ) {
        match (lease, self.by_node.get_mut(node)) {
            (None, _) => drop(self.by_node.remove(node)),
            (Some(lease), Some(beat)) if beat.lease.renewed == lease.renewed => {}
            (Some(lease), Some(beat)) => {
                if beat.is_overdue(now) {
                    beat.steady_since = now;
                }
                (beat.lease, beat.renewed, self.last_renewal) = (lease, now, now);
            }
            (Some(lease), None) => {
                let renewed = lease.renewed.min(now);
                let steady_since = if after_outage { now } else { Timestamp::MIN };
                self.by_node.insert(node.into(), KubeletHeartbeat { lease, renewed, steady_since });
            }
        }
    }

    pub fn is_overdue(&self, node: &str, now: Timestamp) -> bool {
        self.by_node.get(node).is_some_and(|beat| beat.is_overdue(now))
    }

    /// `None` for a node that has no Lease.
    pub fn contact(&self, node: &str, now: Timestamp) -> Option<KubeletContact> {
        let beat = self.by_node.get(node)?;
        Some(if now >= after(beat.renewed.max(self.watched_since), beat.lease.duration) {
            KubeletContact::Silent
        } else if beat.is_overdue(now) || beat.renewed < after(beat.steady_since, STATUS_PERIOD) {
            KubeletContact::InDoubt
        } else {
            KubeletContact::Steady
        })
    }

    /// When a watch that has just failed really stopped working. A connection can die silently, and
    /// then the last renewal that arrived is the best guess.
    pub fn last_sign_of_life(&self, now: Timestamp) -> Timestamp {
        let stopped = before(now, LONGEST_UNNOTICED)..before(now, DEFAULT_DURATION / 2);
        if stopped.contains(&self.last_renewal) { self.last_renewal } else { now }
    }
}
