//! What the pages of one node and of one incident ask for.

use std::time::Duration;

use anyhow::{Context, ensure};
use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::json;

use super::response::{JsonResult, SharedConsole};
use crate::api::{NameKind, Resource};
use crate::cluster::{Agent, find_agents};
use crate::console::{Console, gauges};
use crate::model::{Incident, Record};
use crate::recording::{Recording, Timeline};

const LONGEST_CHART: Duration = Duration::from_hours(14 * 24);

async fn agent_of(console: &Console, node: &str) -> anyhow::Result<Agent> {
    NameKind::Object.check("node", node)?;
    if let Some(agent) = console.cluster().agents().into_iter().find(|it| it.node == node) {
        return Ok(agent);
    }
    let listed = find_agents(&console.client, Some(&console.namespace), Some(node)).await?;
    listed.into_iter().next().context("this node has no agent")
}

#[derive(Deserialize)]
pub struct ExplainRequest {
    node: String,
}

pub async fn explain(
    State(console): SharedConsole,
    Json(ExplainRequest { node }): Json<ExplainRequest>,
) -> JsonResult {
    let (report, _) = agent_of(&console, &node).await?.report_without_walk(&console.client).await?;
    let worst = Resource::ALL.map(|resource| gauges::worst_of(&report, resource));
    Ok(Json(
        json!({"gauges": Vec::from_iter(gauges::all(&report)), "worst": worst, "report": report}),
    ))
}

#[derive(Deserialize)]
pub struct TimelineRequest {
    node: String,
    seconds: u64,
}

pub async fn timeline(
    State(console): SharedConsole,
    Json(TimelineRequest { node, seconds }): Json<TimelineRequest>,
) -> JsonResult {
    let since = Duration::from_secs(seconds);
    let draw = async {
        ensure!(!since.is_zero() && since <= LONGEST_CHART, "a chart spans 1 s to 14 days");
        let bytes = agent_of(&console, &node).await?.recording(&console.client).await?;
        // Reading a day takes long enough to make every other answer late.
        let read = move || anyhow::Ok(json!(Timeline::of(&Recording::read(&bytes)?, since)));
        tokio::task::spawn_blocking(read).await?
    };
    Ok(Json(draw.await?))
}

#[derive(Deserialize)]
pub struct IncidentRequest {
    /// A record's name, or a pod's UID.
    name: String,
}

/// The answer's `incident` is null if there is no such record.
pub async fn incident(
    State(console): SharedConsole,
    Json(IncidentRequest { name }): Json<IncidentRequest>,
) -> JsonResult {
    let cluster = console.cluster();
    let freshness = cluster.records.freshness();
    let incident = cluster.records.read(|all| {
        let of_pod = all.iter().copied().filter(|it| it.spec.pod.uid == name);
        let main =
            all.iter().copied().find(|it| it.name == name).or(Incident::main_record(of_pod))?;
        let same_pod = all.iter().copied().filter(|it| it.spec.pod.uid == main.spec.pod.uid);
        Some(Incident::of(main, &same_pod.cloned().collect::<Vec<Record>>()))
    });
    let unit = incident.as_ref().and_then(|it| it.picture.as_ref()).map(|it| it.unit().name());
    Ok(Json(json!({"incident": incident, "unit": unit, "loaded": freshness.loaded})))
}
