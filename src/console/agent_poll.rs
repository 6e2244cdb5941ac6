//! Asks the agents in turn for their reports. One that does not answer holds up no other.

use std::collections::{BTreeMap, HashSet};
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kube::Client;
use serde_json::{Value, json};
use tokio::time::{Instant, MissedTickBehavior, interval};

use super::age::ReadTime;
use super::gauges::{self, GaugeSeverity};
use super::lock;
use crate::api::Resource;
use crate::cluster::Agent;
use crate::model::{LeakEvidence, Report};

const SHORTEST_ROUND: Duration = Duration::from_secs(2);
/// Every report passes through the API server, which this keeps to 50 a second.
const SPACING: Duration = Duration::from_millis(20);
/// The agents are looked up again after so many turns.
const TURNS_PER_LIST: u32 = 25;
const ASKED_AT_ONCE: usize = 256;

/// By node.
pub type PolledAgents = Mutex<BTreeMap<String, PolledAgent>>;

#[derive(Default)]
pub struct PolledAgent {
    /// From the last report. A later failure leaves it in place.
    pub summary: Option<ReportSummary>,
    pub error: Option<String>,
    asked: Option<Instant>,
}

pub struct ReportSummary {
    pub seen: ReadTime,
    pub shown: Value,
    pub leaks: Option<Vec<LeakEvidence>>,
    is_calm: bool,
}

/// `to_ask` gives the agents in the order of their nodes' names.
pub async fn poll_agents(
    client: &Client,
    polled: &PolledAgents,
    to_ask: impl Fn() -> Vec<Agent>,
) -> Infallible {
    let (mut agents, mut waiting, mut calls) =
        (Vec::new(), HashSet::new(), FuturesUnordered::new());
    let (mut ticks, mut turn) = (interval(SPACING), 0u32);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            _ = ticks.tick() => turn = turn.wrapping_add(1),
            Some(node) = calls.next() => {
                waiting.remove(&node);
                continue;
            }
        }
        if turn % TURNS_PER_LIST == 0 {
            agents = to_ask();
            set_agents(polled, &agents);
        }
        // In a large cluster the nodes in trouble get every other turn.
        let next = (waiting.len() < ASKED_AT_ONCE)
            .then(|| take_next(polled, &agents, &waiting, turn % 2 == 0));
        if let Some(agent) = next.flatten() {
            waiting.insert(agent.node.clone());
            calls.push(ask(client, polled, agent));
        }
    }
}

/// Leaves one entry for each agent.
fn set_agents(polled: &PolledAgents, agents: &[Agent]) {
    let mut polled = lock(polled);
    let entry = |it: &Agent| (it.node.clone(), polled.remove(&it.node).unwrap_or_default());
    *polled = agents.iter().map(entry).collect();
}

fn take_next(
    polled: &PolledAgents,
    agents: &[Agent],
    waiting: &HashSet<String>,
    trouble_first: bool,
) -> Option<Agent> {
    let (mut polled, now) = (lock(polled), Instant::now());
    // Both are in the order of the nodes' names.
    let due = agents.iter().zip(polled.values_mut()).filter(|(agent, entry)| {
        entry.asked.is_none_or(|at| now >= at + SHORTEST_ROUND) && !waiting.contains(&agent.node)
    });
    let (agent, entry) = due.min_by_key(|(_, entry)| {
        (trouble_first && entry.summary.as_ref().is_none_or(|it| it.is_calm), entry.asked)
    })?;
    entry.asked = Some(now);
    Some(agent.clone())
}

async fn ask(client: &Client, polled: &PolledAgents, agent: Agent) -> String {
    let seen = ReadTime::now();
    let answer = agent.report_without_walk(client).await;
    if let Some(entry) = lock(polled).get_mut(&agent.node) {
        match answer {
            Ok((report, _)) => (entry.summary, entry.error) = (Some(summarise(report, seen)), None),
            Err(error) => entry.error = Some(error.to_string()),
        }
    }
    agent.node
}

fn summarise(report: Report, seen: ReadTime) -> ReportSummary {
    let worst = gauges::worst(gauges::all(&report));
    let shown = json!({
        "policy": report.policy,
        "mode": report.mode,
        "paused": !report.paused_by.is_empty(),
        "gauges": Resource::ALL.map(|resource| gauges::worst_of(&report, resource)),
        "severity": worst.as_ref().map(|it| it.severity),
        "ratio": worst.as_ref().map(|it| it.ratio),
        "named": Vec::from_iter(report.victims.iter().map(|it| &it.pod)),
        "throttled": Vec::from_iter(report.throttles.iter().map(|it| it.pod.to_string())),
        "next": report.next.as_ref().map(|next| &next.verdict),
        "warnings": report.warnings.len(),
    });
    let is_calm = worst.is_none_or(|it| it.severity == GaugeSeverity::Calm);
    ReportSummary { seen, shown, leaks: report.leaks, is_calm }
}
