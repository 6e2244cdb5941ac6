//! Previews, starts, changes and ends drains.

use anyhow::{Context, anyhow, bail, ensure};
use axum::Json;
use axum::extract::State;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams, PostParams, Preconditions};
use kube::{Api, ResourceExt};
use serde::Deserialize;
use serde_json::json;

use super::response::{JsonResult, NotAfter, RouteError, SharedConsole};
use crate::api::{CONFIRMED_BY_ANNOTATION, NameKind, NodeMaintenance, is_for_interruption};
use crate::cluster::{retry_on_conflict, timed, untyped, who_am_i};
use crate::console::Console;
use crate::console::drain_proposal::{DrainProposal, ProposalInputs, TickedOptions};
use crate::console::snapshot::ClusterSnapshot;
use crate::controller::maintenance::{Placements, placements};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PreviewRequest {
    node_name: String,
    /// The UID of the NodeMaintenance that is to be changed.
    maintenance: Option<String>,
    options: Option<TickedOptions>,
}

impl PreviewRequest {
    /// What is read anew for every preview, however large the cluster.
    async fn read_node(
        &self,
        console: &Console,
    ) -> anyhow::Result<(Placements, Option<NodeMaintenance>)> {
        NameKind::Object.check("nodeName", &self.node_name)?;
        let (client, node) = (&console.client, &self.node_name);
        let (api, params) = (Api::<NodeMaintenance>::all(client.clone()), ListParams::default());
        let params = params.fields(&format!("spec.nodeName={node}"));
        let (pods, held) = tokio::try_join!(placements(client, node), timed(api.list(&params)))?;
        let Some(uid) = &self.maintenance else {
            ensure!(held.items.is_empty(), "{node} is in maintenance already");
            return Ok((pods, None));
        };
        let is_it = |it: &NodeMaintenance| {
            it.metadata.uid.as_ref() == Some(uid) && it.metadata.deletion_timestamp.is_none()
        };
        let found = held.into_iter().find(is_it).context("this maintenance has ended")?;
        if is_for_interruption(&found) {
            bail!("the drain for an interruption notice has no options");
        }
        Ok((pods, Some(found)))
    }

    fn propose(
        &self,
        snapshot: &ClusterSnapshot,
        placements: &Placements,
        existing: Option<&NodeMaintenance>,
    ) -> anyhow::Result<DrainProposal> {
        let (cache, node) = (&snapshot.cache, self.node_name.as_str());
        cache.node(node).with_context(|| format!("there is no node {node}"))?;
        Ok(ProposalInputs { cache, placements, node, existing, now: Timestamp::now() }
            .propose(self.options)?)
    }
}

pub async fn preview(
    State(console): SharedConsole,
    Json(request): Json<PreviewRequest>,
) -> JsonResult {
    let (pods, existing) = request.read_node(&console).await?;
    let cluster = console.cluster();
    let mut kept = cluster.snapshot.lock().await;
    let snapshot = match kept.take().filter(|it| it.is_current_for(&request.node_name, &pods)) {
        Some(snapshot) => kept.insert(snapshot),
        None => kept.insert(ClusterSnapshot::take(&console).await?),
    };
    let mut shown = json!(request.propose(snapshot, &pods, existing.as_ref())?);
    shown["surveyAgeMs"] = snapshot.seen.age_millis().into();
    shown["surveyTookMs"] = json!(snapshot.took.as_secs_f64() * 1000.0);
    Ok(Json(shown))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DrainRequest {
    #[serde(flatten)]
    request: PreviewRequest,
    reason: Option<String>,
    /// The keys of the effects that the user has seen.
    confirmed: Vec<String>,
    #[serde(default)]
    not_after: NotAfter,
}

/// Looks at the cluster once more, and files the drain if it would do nothing but what was confirmed.
pub async fn drain(State(console): SharedConsole, Json(drain): Json<DrainRequest>) -> JsonResult {
    let DrainRequest { request, reason, confirmed, not_after } = drain;
    let user = who_am_i(&console.client).await.context("cannot find out who you are")?;
    let (pods, existing) = request.read_node(&console).await?;
    let snapshot = ClusterSnapshot::take(&console).await?;
    let DrainProposal { mut spec, effects, .. } =
        request.propose(&snapshot, &pods, existing.as_ref())?;
    *console.cluster().snapshot.lock().await = Some(snapshot);
    if effects.iter().any(|it| !confirmed.contains(&it.key)) {
        return Err(anyhow!("the node has changed since the preview").into());
    }
    spec.reason = reason;
    // Under the node's name, as `bailiff drain` files it, so that either can take over.
    let mut wanted =
        existing.unwrap_or_else(|| NodeMaintenance::new(&spec.node_name, spec.clone()));
    wanted.spec = spec;
    wanted.annotations_mut().insert(CONFIRMED_BY_ANNOTATION.into(), user);
    if !wanted.spec.pod_options.is_empty() {
        let tried = write(&console, &wanted, true).await.map_err(RouteError::certain)?;
        if tried.spec.pod_options.is_empty() {
            let why = "the cluster's NodeMaintenance has no options for single pods. Upgrade its CRD, or use bailiff drain";
            return Err(anyhow!(why).into());
        }
    }
    not_after.check()?;
    let filed = write(&console, &wanted, false).await?;
    Ok(Json(
        json!({"name": filed.name_any(), "uid": filed.uid(), "generation": filed.metadata.generation}),
    ))
}

async fn write(
    console: &Console,
    wanted: &NodeMaintenance,
    dry_run: bool,
) -> Result<NodeMaintenance, RouteError> {
    let (api, name) = (Api::all(console.client.clone()), wanted.name_any());
    let params = PostParams { dry_run, ..PostParams::default() };
    if wanted.uid().is_none() {
        return timed(api.create(&params, wanted)).await.map_err(|error| match error.code() {
            Some(409) => anyhow!("there is a NodeMaintenance {name} already").into(),
            _ => RouteError::of_write(error),
        });
    }
    // The controller writes the status all the time, so the generation says whether the spec is as seen.
    let replace = || async {
        let mut found: NodeMaintenance = timed(api.get(&name)).await?;
        if (found.uid(), found.metadata.generation) != (wanted.uid(), wanted.metadata.generation) {
            return Ok(None);
        }
        found.spec = wanted.spec.clone();
        found.annotations_mut().extend(wanted.annotations().clone());
        timed(api.replace(&name, &params, &found)).await.map(Some)
    };
    let replaced = retry_on_conflict(replace).await.map_err(RouteError::of_write)?;
    Ok(replaced.context("someone else has changed this drain")?)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EndRequest {
    name: String,
    uid: String,
    #[serde(default)]
    not_after: NotAfter,
}

pub async fn end(State(console): SharedConsole, Json(shown): Json<EndRequest>) -> JsonResult {
    let EndRequest { name, uid, not_after } = shown;
    NameKind::Object.check("name", &name)?;
    not_after.check()?;
    let params = DeleteParams::default()
        .preconditions(Preconditions { uid: Some(uid), resource_version: None });
    let api = untyped::<NodeMaintenance>(&console.client);
    timed(api.delete(&name, &params)).await.map_err(RouteError::of_write)?;
    Ok(Json(json!(name)))
}
