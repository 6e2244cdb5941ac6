//! Asks the agents in turn how their nodes stand.

use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::Console;
use crate::api::Resource;
use crate::cluster::{Agent, find_agents, who_am_i};
use crate::model::{LevelReport, Report, SignalReport};

const SHORTEST_ROUND: Duration = Duration::from_secs(3);
/// Every report passes through the API server, which this keeps to 50 a second.
const SPACING: Duration = Duration::from_millis(20);
const ASKED_AT_ONCE: usize = 64;

pub async fn sweep(console: &Console) -> Infallible {
    loop {
        console.looked_at.notified().await;
        let began = Instant::now();
        if console.board().user.is_none() {
            let user = who_am_i(&console.client).await.ok();
            console.board().user = user;
        }
        let found = find_agents(&console.client, Some(&console.namespace), None).await;
        let agents = restock(console, found.map_err(|error| error.to_string()));
        let ask = async |(agent, turn): (Agent, u32)| {
            sleep_until(began + SPACING * turn).await;
            let mut summary =
                match agent.report_without_walk(&console.client).await.map(|(it, _)| it) {
                    Ok(report) => summarise(&report),
                    Err(error) => json!({"error": error.to_string()}),
                };
            summary["node"] = agent.node.as_str().into();
            console.board().shelf("agents").items.insert(agent.node, summary);
        };
        futures::stream::iter(agents.into_iter().zip(0..))
            .for_each_concurrent(ASKED_AT_ONCE, ask)
            .await;
        sleep_until(began + SHORTEST_ROUND).await;
    }
}

/// Leaves one entry for each agent, and returns the agents.
fn restock(console: &Console, found: Result<Vec<Agent>, String>) -> Vec<Agent> {
    let mut board = console.board();
    let shelf = board.shelf("agents");
    (shelf.loaded, shelf.error) = (true, found.as_ref().err().cloned());
    let (agents, mut known) = (found.unwrap_or_default(), std::mem::take(&mut shelf.items));
    let entry = |Agent { node, .. }: &Agent| {
        (node.clone(), known.remove(node).unwrap_or_else(|| json!({"node": node})))
    };
    shelf.items = agents.iter().map(entry).collect();
    agents
}

pub fn gauge(signal: &SignalReport, level: &LevelReport) -> Value {
    json!({
        "signal": signal.signal,
        "unit": signal.signal.unit().name(),
        "capacity": signal.capacity,
        "level": level.level,
        "threshold": level.threshold,
        "headroom": signal.headroom(level) as f64,
        "ratio": signal.headroom_ratio(level),
        "state": level.state,
        "mode": level.mode,
        "method": level.method,
    })
}

fn summarise(report: &Report) -> Value {
    let nearest = |resource| report.nearest(resource).map(|(signal, level)| gauge(signal, level));
    json!({
        "policy": report.policy,
        "mode": report.mode,
        "paused": !report.paused_by.is_empty(),
        "gauges": Resource::ALL.map(nearest),
        "named": Vec::from_iter(report.victims.iter().map(|it| it.pod.to_string())),
        "throttled": Vec::from_iter(report.throttles.iter().map(|it| it.pod.to_string())),
        "next": report.next.as_ref().map(|next| &next.verdict),
        "warnings": report.warnings.len(),
    })
}
