//! The routes that take a whole NodeMaintenance spec. Scripts may call them; the page uses `drains`.

use anyhow::{Context, anyhow};
use axum::Json;
use axum::extract::State;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::PostParams;
use serde_json::json;

use super::response::{JsonResult, SharedConsole};
use crate::api::{NodeMaintenance, NodeMaintenanceSpec};
use crate::cluster::timed;
use crate::controller::maintenance::{self, DrainSettings, list_cluster};

pub async fn preview(
    State(console): SharedConsole,
    Json(spec): Json<NodeMaintenanceSpec>,
) -> JsonResult {
    let (settings, node) = (DrainSettings::new(&spec)?, &spec.node_name);
    let cache = list_cluster(&console.client, &console.namespace).await?;
    cache.node(node).with_context(|| format!("there is no node {node}"))?;
    Ok(Json(json!(maintenance::preview(&cache, node, &settings, &[], Timestamp::now()))))
}

pub async fn drain(
    State(console): SharedConsole,
    Json(spec): Json<NodeMaintenanceSpec>,
) -> JsonResult {
    DrainSettings::new(&spec)?;
    let (api, name) = (Api::all(console.client.clone()), spec.node_name.clone());
    match timed(api.create(&PostParams::default(), &NodeMaintenance::new(&name, spec))).await {
        Err(error) if error.code() == Some(409) => {
            Err(anyhow!("{name} is in maintenance already").into())
        }
        created => Ok(Json(json!(created?.metadata.name))),
    }
}
