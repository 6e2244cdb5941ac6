//! What the page can ask for.

use std::sync::Arc;

use anyhow::{Context, bail};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{DeleteParams, PostParams, Preconditions};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Console;
use super::sweep::gauge;
use crate::api::{Decision, NameKind, NodeMaintenance, NodeMaintenanceSpec};
use crate::cluster::{Ruling, find_agents, timed, untyped, who_am_i};
use crate::controller::maintenance::{self, Settings, survey};

type Asked = State<Arc<Console>>;
type Answer = Result<Json<Value>, Failure>;

pub struct Failure(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (StatusCode::UNPROCESSABLE_ENTITY, format!("{:#}", self.0)).into_response()
    }
}

#[derive(Deserialize)]
pub struct OfNode {
    node: String,
}

pub async fn explain(State(console): Asked, Json(OfNode { node }): Json<OfNode>) -> Answer {
    NameKind::Object.check("node", &node)?;
    let agents = find_agents(&console.client, Some(&console.namespace), Some(&node)).await?;
    let report = agents.first().context("this node has no agent")?.report(&console.client).await?;
    let levels =
        report.signals.iter().flat_map(|it| it.levels.iter().map(|level| gauge(it, level)));
    Ok(Json(json!({"gauges": levels.collect::<Vec<_>>(), "report": report})))
}

#[derive(Deserialize)]
pub struct Verdict {
    namespace: String,
    name: String,
    uid: String,
    decision: Decision,
    reason: Option<String>,
}

pub async fn decide(State(console): Asked, Json(verdict): Json<Verdict>) -> Answer {
    NameKind::Namespace.check("namespace", &verdict.namespace)?;
    NameKind::Object.check("name", &verdict.name)?;
    let user = who_am_i(&console.client).await.context("cannot find out who you are")?;
    let ruling =
        Ruling { decision: verdict.decision, user: &user, reason: verdict.reason.as_deref() };
    let filed =
        ruling.give(&console.client, &verdict.namespace, &verdict.name, Some(&verdict.uid)).await?;
    Ok(Json(json!(filed.status)))
}

pub async fn preview(State(console): Asked, Json(spec): Json<NodeMaintenanceSpec>) -> Answer {
    let (settings, node) = (Settings::new(&spec)?, &spec.node_name);
    let cache = survey(&console.client, &console.namespace).await?;
    cache.node(node).with_context(|| format!("there is no node {node}"))?;
    Ok(Json(json!(maintenance::preview(&cache, node, &settings, &[], Timestamp::now()))))
}

/// Under the node's name, as `bailiff drain` files it, so that either can take over.
pub async fn drain(State(console): Asked, Json(spec): Json<NodeMaintenanceSpec>) -> Answer {
    Settings::new(&spec)?;
    let filing = async {
        let (api, name) = (Api::all(console.client.clone()), spec.node_name.clone());
        match timed(api.create(&PostParams::default(), &NodeMaintenance::new(&name, spec))).await {
            Err(error) if error.code() == Some(409) => {
                bail!(
                    "{name} is in maintenance already; end that first, or change it with bailiff drain"
                )
            }
            created => Ok(created?),
        }
    };
    Ok(Json(json!(filing.await?.metadata.name)))
}

#[derive(Deserialize)]
pub struct Shown {
    name: String,
    uid: String,
}

pub async fn end(State(console): Asked, Json(Shown { name, uid }): Json<Shown>) -> Answer {
    NameKind::Object.check("name", &name)?;
    let params = DeleteParams::default()
        .preconditions(Preconditions { uid: Some(uid), resource_version: None });
    timed(untyped::<NodeMaintenance>(&console.client).delete(&name, &params)).await?;
    Ok(Json(json!(name)))
}
