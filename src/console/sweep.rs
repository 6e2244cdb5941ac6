//! Asks the agents in turn how their nodes stand. One that does not answer holds up no other.

use std::collections::{BTreeMap, HashSet};
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};
use tokio::time::{Instant, MissedTickBehavior, interval};

use super::age::Seen;
use super::board::Board;
use super::gauges::{self, Severity};
use super::{Console, lock};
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
pub type Readings = Mutex<BTreeMap<String, Reading>>;

#[derive(Default)]
pub struct Reading {
    /// The last that came, which a later failure leaves in place.
    pub summary: Option<Summary>,
    pub error: Option<String>,
    asked: Option<Instant>,
}

pub struct Summary {
    pub seen: Seen,
    pub shown: Value,
    pub leaks: Option<Vec<LeakEvidence>>,
    is_calm: bool,
}

pub async fn sweep(console: &Console, board: &Board) -> Infallible {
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
            let may = board.rights.may_ask_agents(&console.namespace) == Some(true);
            agents = if may { board.agents() } else { Vec::new() };
            restock(&board.readings, &agents);
        }
        // In a large cluster the nodes in trouble get every other turn.
        let next = (waiting.len() < ASKED_AT_ONCE)
            .then(|| take_next(&board.readings, &agents, &waiting, turn % 2 == 0));
        if let Some(agent) = next.flatten() {
            waiting.insert(agent.node.clone());
            calls.push(ask(console, &board.readings, agent));
        }
    }
}

/// Leaves one entry for each agent.
fn restock(readings: &Readings, agents: &[Agent]) {
    let mut readings = lock(readings);
    let entry = |it: &Agent| (it.node.clone(), readings.remove(&it.node).unwrap_or_default());
    *readings = agents.iter().map(entry).collect();
}

fn take_next(
    readings: &Readings,
    agents: &[Agent],
    waiting: &HashSet<String>,
    trouble_first: bool,
) -> Option<Agent> {
    let (mut readings, now) = (lock(readings), Instant::now());
    // Both are in the order of the nodes' names.
    let due = agents.iter().zip(readings.values_mut()).filter(|(agent, reading)| {
        reading.asked.is_none_or(|at| now >= at + SHORTEST_ROUND) && !waiting.contains(&agent.node)
    });
    let (agent, reading) = due.min_by_key(|(_, reading)| {
        (trouble_first && reading.summary.as_ref().is_none_or(|it| it.is_calm), reading.asked)
    })?;
    reading.asked = Some(now);
    Some(agent.clone())
}

async fn ask(console: &Console, readings: &Readings, agent: Agent) -> String {
    let seen = Seen::now();
    let answer = agent.report_without_walk(&console.client).await;
    if let Some(reading) = lock(readings).get_mut(&agent.node) {
        match answer {
            Ok((report, _)) => {
                (reading.summary, reading.error) = (Some(summarise(report, seen)), None)
            }
            Err(error) => reading.error = Some(error.to_string()),
        }
    }
    agent.node
}

fn summarise(report: Report, seen: Seen) -> Summary {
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
    let is_calm = worst.is_none_or(|it| it.severity == Severity::Calm);
    Summary { seen, shown, leaks: report.leaks, is_calm }
}
