//! How much of a NIC's traffic each pod surely caused, between two readings. No I/O.
//!
//! A pod's counters also hold what never crossed the NIC. So all that may have gone to another pod,
//! to the host or through another NIC is taken off, and the pod answers only for the rest.

use std::collections::{BTreeMap, BTreeSet};

use super::host_connections::HostConnection;
use super::nics::Nic;
use super::reading::{NetworkReading, PodSockets, gained};

/// Sent and received, in Mbit/s.
pub type Rates = [f64; 2];

/// One direction of one NIC. All figures are in Mbit/s.
#[derive(Debug)]
pub struct Flow {
    pub total: f64,
    /// The least that each pod has in it, by UID.
    pub by_pod: BTreeMap<String, f64>,
    /// The least that the host's TCP connections have in it.
    pub by_host: f64,
    /// The busiest of those.
    pub connection: Option<(f64, HostConnection)>,
}

pub struct Traffic<'a> {
    /// Without a NIC that is new, or whose counters were reset.
    nics: Vec<(&'a Nic, Rates)>,
    pods: Vec<PodTraffic<'a>>,
    connections: Vec<(&'a HostConnection, Rates)>,
    reading: &'a NetworkReading,
}

struct PodTraffic<'a> {
    uid: &'a str,
    rates: Rates,
    all_rates: Rates,
    sockets: Option<&'a PodSockets>,
    /// Whether it may have peers that its sockets do not name.
    has_hidden_peers: bool,
}

impl PodTraffic<'_> {
    /// Through a Service only one of the two sees the other's address.
    fn may_talk_to(&self, other: &Self) -> bool {
        let (Some(a), Some(b)) = (self.sockets, other.sockets) else { return true };
        let named = !a.peers.is_disjoint(&b.own) || !b.peers.is_disjoint(&a.own);
        named || self.has_hidden_peers || other.has_hidden_peers
    }

    fn is_peer_of(&self, host: &HostConnection) -> bool {
        self.sockets.is_some_and(|it| {
            it.own.contains(&host.peer.ip()) || it.peers_on_node.contains(&host.local)
        })
    }
}

impl<'a> Traffic<'a> {
    pub fn between(earlier: &NetworkReading, reading: &'a NetworkReading) -> Self {
        let seconds = reading.at.duration_since(earlier.at).as_secs_f64();
        let rates =
            |before, now| gained(before, now).map(|bytes| bytes as f64 * 8.0 / 1e6 / seconds);
        let nics = reading.nics.iter().filter_map(|nic| {
            let before = earlier.nics.iter().find(|it| it.name == nic.name)?.bytes;
            let rose = before[0] <= nic.bytes[0] && before[1] <= nic.bytes[1];
            rose.then(|| (nic, rates(Some(before), nic.bytes)))
        });
        let host_ends: BTreeSet<_> = reading.connections.values().map(|it| it.local).collect();
        let pods = reading.pods.iter().map(|(uid, pod)| {
            let (before, sockets) = (earlier.pods.get(uid), pod.sockets.as_ref());
            // A peer with the node's address that is no socket of the host has been masqueraded.
            let hides =
                |it: &PodSockets| it.has_open_udp || !it.peers_on_node.is_subset(&host_ends);
            PodTraffic {
                uid,
                rates: rates(before.map(|it| it.bytes), pod.bytes),
                all_rates: rates(before.map(|it| it.all_bytes), pod.all_bytes),
                has_hidden_peers: sockets.is_none_or(hides),
                sockets,
            }
        });
        let connections = reading.connections.iter().map(|(cookie, connection)| {
            (
                connection,
                rates(earlier.connections.get(cookie).map(|it| it.bytes), connection.bytes),
            )
        });
        Self {
            nics: nics.collect(),
            pods: pods.collect(),
            connections: connections.collect(),
            reading,
        }
    }

    /// All that a pod sends and receives, wherever it goes.
    pub fn of_pod(&self, uid: &str) -> Option<f64> {
        self.pods.iter().find(|pod| pod.uid == uid).map(|pod| pod.rates[0] + pod.rates[1])
    }

    /// `way` is 0 for what is sent, and 1 for what is received.
    pub fn flow(&self, nic: &Nic, way: usize) -> Option<Flow> {
        let total = self.nics.iter().find(|(it, _)| it.name == nic.name)?.1[way];
        let apart = |it: &Nic| !it.carries.contains(&nic.name) && !nic.carries.contains(&it.name);
        let elsewhere: f64 = self.nics.iter().filter(|it| apart(it.0)).map(|it| it.1[way]).sum();
        let by_pod = self.pods.iter().filter(|pod| pod.sockets.is_some()).map(|pod| {
            let peers = self.pods.iter().filter(|it| it.uid != pod.uid && pod.may_talk_to(it));
            let with_host = self.connections.iter().filter(|it| pod.is_peer_of(it.0));
            let local =
                peers.map(|it| it.all_rates[1 - way]).chain(with_host.map(|it| it.1[1 - way]));
            (pod.uid.to_owned(), pod.rates[way] - local.sum::<f64>() - elsewhere)
        });
        let leaves = |it: &HostConnection| {
            let on_node =
                it.peer.ip().is_loopback() || self.reading.addresses.contains(&it.peer.ip());
            !on_node && !self.pods.iter().any(|pod| pod.is_peer_of(it))
        };
        let of_host: Vec<_> = self.connections.iter().filter(|it| leaves(it.0)).collect();
        let busiest = of_host.iter().max_by(|a, b| a.1[way].total_cmp(&b.1[way]));
        Some(Flow {
            total,
            by_pod: by_pod.filter(|(_, least)| *least > 0.0).collect(),
            by_host: of_host.iter().map(|it| it.1[way]).sum::<f64>() - elsewhere,
            connection: busiest.map(|it| (it.1[way], it.0.clone())),
        })
    }
}
