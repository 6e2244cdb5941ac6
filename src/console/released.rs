//! The routes that take a whole NodeMaintenance spec. Scripts may call them; the page uses `drains`.

use anyhow::{Context, anyhow};
use axum::Json;
use axum::extract::State;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::PostParams;
use serde_json::json;

use super::answer::{Answer, Asked};
use crate::api::{NodeMaintenance, NodeMaintenanceSpec};
use crate::cluster::timed;
use crate::controller::maintenance::{self, Settings, survey};

pub async fn preview(State(console): Asked, Json(spec): Json<NodeMaintenanceSpec>) -> Answer {
    let (settings, node) = (Settings::new(&spec)?, &spec.node_name);
    let cache = survey(&console.client, &console.namespace).await?;
    cache.node(node).with_context(|| format!("there is no node {node}"))?;
    Ok(Json(json!(maintenance::preview(&cache, node, &settings, &[], Timestamp::now()))))
}

pub async fn drain(State(console): Asked, Json(spec): Json<NodeMaintenanceSpec>) -> Answer {
    Settings::new(&spec)?;
    let (api, name) = (Api::all(console.client.clone()), spec.node_name.clone());
    match timed(api.create(&PostParams::default(), &NodeMaintenance::new(&name, spec))).await {
        Err(error) if error.code() == Some(409) => {
            Err(anyhow!("{name} is in maintenance already").into())
        }
        created => Ok(Json(json!(created?.metadata.name))),
    }
}
