//! Previews, starts, changes and ends drains.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use axum::Json;
use axum::extract::State;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams, PostParams, Preconditions};
use kube::{Api, ResourceExt};
use serde::Deserialize;
use serde_json::json;

use super::Console;
use super::age::Seen;
use super::answer::{Answer, Asked, Failure, NotAfter};
use super::proposal::{Choice, Ground, Proposal};
use crate::api::{CONFIRMED_BY_ANNOTATION, INTERRUPTION_LABEL, NameKind, NodeMaintenance};
use crate::cluster::{despite_conflicts, timed, untyped, who_am_i};
use crate::controller::maintenance::{ClusterCache, Placements, placements, survey_with_queue};

/// An open preview lists the cluster again after this long, or after ten times what it took.
const SURVEY_LASTS: Duration = Duration::from_secs(3);
const SURVEY_LIMIT: Duration = Duration::from_secs(120);

/// The whole cluster at one moment.
pub struct Survey {
    cache: ClusterCache,
    seen: Seen,
    took: Duration,
}

impl Survey {
    async fn take(console: &Console) -> anyhow::Result<Self> {
        let seen = Seen::now();
        let listing = survey_with_queue(&console.client, &console.namespace);
        let cache = tokio::time::timeout(SURVEY_LIMIT, listing)
            .await
            .context("cannot list the cluster")??;
        Ok(Self { cache, seen, took: seen.age() })
    }

    fn still_serves(&self, node: &str, pods: &Placements) -> bool {
        let known: Vec<_> = self.cache.pods.on_node(node).collect();
        self.seen.age() < SURVEY_LASTS.max(self.took * 10)
            && known.len() == pods.len()
            && known.iter().all(|pod| pods.contains_key(pod.uid()))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wish {
    node_name: String,
    /// The UID of the NodeMaintenance that is to be changed.
    maintenance: Option<String>,
    options: Option<Choice>,
}

impl Wish {
    /// What is read anew for every preview, however large the cluster.
    async fn look(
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
        if found.labels().contains_key(INTERRUPTION_LABEL) {
            bail!("the drain for a cloud's notice has no options");
        }
        Ok((pods, Some(found)))
    }

    fn propose(
        &self,
        survey: &Survey,
        placements: &Placements,
        existing: Option<&NodeMaintenance>,
    ) -> anyhow::Result<Proposal> {
        let (cache, node) = (&survey.cache, self.node_name.as_str());
        cache.node(node).with_context(|| format!("there is no node {node}"))?;
        Ok(Ground { cache, placements, node, existing, now: Timestamp::now() }
            .propose(self.options)?)
    }
}

pub async fn preview(State(console): Asked, Json(wish): Json<Wish>) -> Answer {
    let (pods, existing) = wish.look(&console).await?;
    let board = console.board();
    let mut kept = board.survey.lock().await;
    let survey = match kept.take().filter(|it| it.still_serves(&wish.node_name, &pods)) {
        Some(survey) => kept.insert(survey),
        None => kept.insert(Survey::take(&console).await?),
    };
    let mut shown = json!(wish.propose(survey, &pods, existing.as_ref())?);
    shown["surveyAgeMs"] = survey.seen.age_millis().into();
    shown["surveyTookMs"] = json!(survey.took.as_secs_f64() * 1000.0);
    Ok(Json(shown))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    #[serde(flatten)]
    wish: Wish,
    reason: Option<String>,
    /// The keys of the effects that the user has seen.
    confirmed: Vec<String>,
    #[serde(default)]
    not_after: NotAfter,
}

/// Looks at the cluster once more, and files the drain if it would do nothing but what was confirmed.
pub async fn drain(State(console): Asked, Json(order): Json<Order>) -> Answer {
    let Order { wish, reason, confirmed, not_after } = order;
    let user = who_am_i(&console.client).await.context("cannot find out who you are")?;
    let (pods, existing) = wish.look(&console).await?;
    let survey = Survey::take(&console).await?;
    let Proposal { mut spec, effects, .. } = wish.propose(&survey, &pods, existing.as_ref())?;
    *console.board().survey.lock().await = Some(survey);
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
        let tried = write(&console, &wanted, true).await.map_err(Failure::certain)?;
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
) -> Result<NodeMaintenance, Failure> {
    let (api, name) = (Api::all(console.client.clone()), wanted.name_any());
    let params = PostParams { dry_run, ..PostParams::default() };
    if wanted.uid().is_none() {
        return timed(api.create(&params, wanted)).await.map_err(|error| match error.code() {
            Some(409) => anyhow!("there is a NodeMaintenance {name} already").into(),
            _ => Failure::of_write(error),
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
    let replaced = despite_conflicts(replace).await.map_err(Failure::of_write)?;
    Ok(replaced.context("someone else has changed this drain")?)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shown {
    name: String,
    uid: String,
    #[serde(default)]
    not_after: NotAfter,
}

pub async fn end(State(console): Asked, Json(shown): Json<Shown>) -> Answer {
    let Shown { name, uid, not_after } = shown;
    NameKind::Object.check("name", &name)?;
    not_after.check()?;
    let params = DeleteParams::default()
        .preconditions(Preconditions { uid: Some(uid), resource_version: None });
    let api = untyped::<NodeMaintenance>(&console.client);
    timed(api.delete(&name, &params)).await.map_err(Failure::of_write)?;
    Ok(Json(json!(name)))
}
