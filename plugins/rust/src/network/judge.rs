//! Decides from the readings which NICs are in trouble, and who is to blame. No I/O.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::IpAddr;
use std::time::Instant;

use bailiff_plugin::Node;

use super::nics::Nic;
use super::reading::NetworkReading;
use super::traffic::{Flow, Traffic};
use crate::finding::{Blame, Finding, Share, find};
use crate::number_in;

/// A NIC is saturated after 3 full samples in a row, or 4 among the last 6.
const IN_A_ROW: usize = 3;
const AMONG_KEPT: usize = 4;
const KEPT: usize = 6;
/// Pods that seem to have this many times the NIC's traffic have some that is not understood.
const IMPLAUSIBLE: f64 = 1.5;
/// Counters are not read in one instant. So a pod uses a NIC only if it surely has this many
/// Mbit/s on it, and this part of its own traffic.
const LEAST_USE_MBITS: f64 = 0.1;
const LEAST_USE_PART: f64 = 0.25;
const VERBS: [&str; 2] = ["sends", "receives"];

#[derive(clap::Args)]
pub struct NicJudge {
    /// The share of its capacity, in one direction, from which a NIC's sample is full
    #[arg(long, default_value = "75", value_parser = |text: &str| number_in(1.0..=100.0, text))]
    percent: f64,
    /// A pod with less than this share of the NIC's traffic is not the cause
    #[arg(long, default_value = "25", value_name = "PERCENT",
        value_parser = |text: &str| number_in(1.0..=100.0, text))]
    min_share: f64,
    /// How long a NIC must have been without its address. 0 turns this check off
    #[arg(long, default_value_t = 300, value_name = "SECONDS")]
    no_address_seconds: u32,
    #[arg(skip)]
    histories: BTreeMap<String, NicHistory>,
    #[arg(skip)]
    pub findings: Vec<Finding>,
}

#[derive(Default)]
struct NicHistory {
    /// For each direction the last samples, the newest first. A full one has its blame.
    samples: [VecDeque<Option<Blame>>; 2],
    /// The last that it had.
    addresses: BTreeSet<IpAddr>,
    lost_at: Option<Instant>,
    /// For each of the last samples with an address, the Mbit/s of the pods that used it.
    users: VecDeque<BTreeMap<String, f64>>,
}

fn keep<T>(samples: &mut VecDeque<T>, newest: T) {
    samples.push_front(newest);
    samples.truncate(KEPT);
}

impl NicJudge {
    /// Without an `earlier` reading there has been a gap, and all waiting begins again.
    pub fn observe(
        &mut self,
        earlier: Option<&NetworkReading>,
        reading: &NetworkReading,
        node: &Node,
    ) {
        let mut histories = std::mem::take(&mut self.histories);
        let traffic = earlier.map(|earlier| Traffic::between(earlier, reading));
        let (mut saturated, mut lost) = (Vec::new(), Vec::new());
        for nic in reading.nics.iter().filter(|nic| nic.watched) {
            let mut history = histories.remove(&nic.name).unwrap_or_default();
            history.follow_addresses(nic, reading);
            if let Some(traffic) = &traffic {
                let flows = [0, 1].map(|way| traffic.flow(nic, way));
                for (way, flow) in flows.iter().enumerate() {
                    let sample =
                        flow.as_ref().and_then(|it| self.full(nic, way, it, reading, node));
                    saturated.extend(confirm(sample, &mut history.samples[way]));
                }
                if !nic.addresses.is_empty() {
                    keep(&mut history.users, users(&flows, traffic));
                }
                lost.extend(self.lost_address(nic, &history, reading.at, traffic, node));
            } else {
                history.samples = Default::default();
                history.lost_at = history.lost_at.map(|_| reading.at);
            }
            self.histories.insert(nic.name.clone(), history);
        }
        self.findings = [saturated, lost].concat();
    }

    fn full(
        &self,
        nic: &Nic,
        way: usize,
        flow: &Flow,
        reading: &NetworkReading,
        node: &Node,
    ) -> Option<Finding> {
        let observed = 100.0 * flow.total / nic.capacity_mbits?;
        (observed >= self.percent).then(|| Finding {
            scope: format!("what {} {}, in percent of its capacity,", nic.name, VERBS[way]),
            observed,
            threshold: self.percent,
            confirmed: false,
            blame: self.blame(nic, way, flow, reading, node),
        })
    }

    fn blame(
        &self,
        nic: &Nic,
        way: usize,
        flow: &Flow,
        reading: &NetworkReading,
        node: &Node,
    ) -> Blame {
        let (verb, total) = (VERBS[way], flow.total);
        let part = |mbits: f64| {
            format!("{:.0} of the {total:.0} Mbit/s on {}", mbits.min(total), nic.name)
        };
        let of_pods: f64 = flow.by_pod.values().sum();
        let rest = (total - of_pods).max(flow.by_host);
        let text = match &flow.connection {
            Some((mbits, it)) if flow.by_host >= rest / 2.0 => format!(
                "the host {verb} {}, {mbits:.0} of them between {} (user {}) and {}",
                part(flow.by_host),
                it.local,
                it.user,
                it.peer
            ),
            _ => format!("{} are the host's, or cannot be traced to one pod", part(rest)),
        };
        let sharing = reading.on_host_network.iter().filter_map(|uid| find(node, uid));
        let text = match sharing.map(ToString::to_string).reduce(|all, it| format!("{all}, {it}")) {
            Some(pods) => format!("{text}. The host's traffic includes that of {pods}"),
            None => text,
        };
        if of_pods > total * IMPLAUSIBLE {
            return Blame::nobody(format!(
                "the pods seem to have {of_pods:.0} Mbit/s, but {} {verb} {total:.0}, so none can be blamed",
                nic.name
            ));
        }
        let pods = flow.by_pod.iter().map(|(uid, &amount)| Share {
            pod: Some(uid.clone()),
            amount,
            text: format!("{verb} at least {}", part(amount)),
        });
        let shares: Vec<_> = pods.chain([Share { pod: None, amount: rest, text }]).collect();
        Blame::largest(&shares, total * self.min_share / 100.0, node)
    }

    fn lost_address(
        &self,
        nic: &Nic,
        history: &NicHistory,
        now: Instant,
        traffic: &Traffic,
        node: &Node,
    ) -> Option<Finding> {
        let since = history.lost_at.filter(|_| self.no_address_seconds > 0)?;
        let (observed, threshold) =
            ((now - since).as_secs() as f64, self.no_address_seconds.into());
        let users = history.users.iter().flatten();
        let hurt = users.filter_map(|(uid, &mbits)| {
            let pod = find(node, uid).filter(|pod| !pod.usage.protected)?;
            // One that has kept its traffic has found another way.
            let least =
                history.users.iter().filter_map(|it| it.get(uid)).copied().fold(mbits, f64::min);
            (traffic.of_pod(uid)? < least / 2.0).then_some((pod, mbits))
        });
        let blame = match hurt.max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((pod, mbits)) => Blame::pod(
                pod,
                &format!("had {mbits:.1} Mbit/s on {}, which has lost its address", nic.name),
            ),
            None => Blame::nobody("no unprotected pod is known to have lost its traffic with it"),
        };
        let scope = format!("the number of seconds since {} lost its address", nic.name);
        Some(Finding { scope, observed, threshold, confirmed: observed >= threshold, blame })
    }
}

impl NicHistory {
    fn follow_addresses(&mut self, nic: &Nic, reading: &NetworkReading) {
        // An address that has moved to another interface is not lost.
        if !nic.addresses.is_empty() || !self.addresses.is_disjoint(&reading.addresses) {
            self.addresses = nic.addresses.clone();
            self.lost_at = None;
        } else if !self.addresses.is_empty() {
            self.lost_at.get_or_insert(reading.at);
        }
    }
}

/// Adds a sample. The last three full samples must agree, on one pod or on none.
fn confirm(sample: Option<Finding>, samples: &mut VecDeque<Option<Blame>>) -> Option<Finding> {
    keep(samples, sample.as_ref().map(|it| it.blame.clone()));
    let (mut finding, full) = (sample?, || samples.iter().flatten());
    let in_a_row = samples.iter().take_while(|it| it.is_some()).count();
    let pod = finding.blame.uid();
    let agree = full().take(IN_A_ROW).all(|it| it.uid() == pod);
    finding.confirmed = agree && (in_a_row >= IN_A_ROW || full().count() >= AMONG_KEPT);
    Some(finding)
}

fn users(flows: &[Option<Flow>; 2], traffic: &Traffic) -> BTreeMap<String, f64> {
    let mut users = BTreeMap::<String, f64>::new();
    for flow in flows.iter().flatten() {
        for (uid, mbits) in &flow.by_pod {
            *users.entry(uid.clone()).or_default() += mbits.min(flow.total);
        }
    }
    users.retain(|uid, mbits| {
        traffic.of_pod(uid).is_some_and(|all| *mbits >= LEAST_USE_MBITS.max(all * LEAST_USE_PART))
    });
    users
}
