//! Asks the cluster for each part at once. A part that cannot be read costs no other.

use std::collections::BTreeSet;
use std::fmt::Debug;

use anyhow::Context;
use futures::StreamExt;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{DynamicObject, ListParams};
use kube::{Api, Client, ResourceExt};
use serde::de::DeserializeOwned;

use super::nodes::NodeStatus;
use crate::api::{
    EvictionPause, EvictionRecord, EvictionRecordSpec, EvictionSuggestion, NodeMaintenance,
};
use crate::cli::install::{ASKED_AT_ONCE, BUILT_IN_TAINTS, Install, is_renewed, labelled_as};
use crate::cluster::{
    Agent, CallError, Placement, RecordStore, ReportError, Suggestion, each_listed, find_agents,
    in_namespace_or_all, pod_incidents_in, suggestions_in, timed, untyped,
};
use crate::model::{Component, Report};

/// More than usual, since an unreachable agent takes up a place for the whole timeout.
const AGENTS_AT_ONCE: usize = 4 * ASKED_AT_ONCE;
const ONE_DAY: SignedDuration = SignedDuration::from_hours(24);

/// One part of the status, or why it cannot be read.
pub type PartResult<T> = Result<T, String>;

/// What may have been read in one namespace only.
pub struct Scoped<T> {
    pub items: Vec<T>,
    pub only_in: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Controller {
    Leads,
    NoLeader,
    NotInstalled,
}

pub struct Facts {
    pub nodes: PartResult<Vec<NodeStatus>>,
    /// The nodes on which the DaemonSet should have an agent, and has none.
    pub missing: PartResult<Vec<String>>,
    pub controller: PartResult<Controller>,
    pub pauses: PartResult<Vec<DynamicObject>>,
    /// Those that have not ended.
    pub suggestions: PartResult<Scoped<Suggestion>>,
    pub maintenances: PartResult<Vec<DynamicObject>>,
    /// Those of the last day.
    pub records: PartResult<Scoped<EvictionRecordSpec>>,
}

pub async fn facts(client: &Client, install: &Install) -> anyhow::Result<Facts> {
    let namespace = install.namespace();
    let agents = match find_agents(client, namespace, None).await {
        Ok(agents) if agents.is_empty() => {
            anyhow::bail!("there is no agent {}", install.searched())
        }
        Err(error) if error.code() != Some(403) => {
            return Err(error).context("cannot list the agents");
        }
        agents => agents.map_err(|error| why("list bailiff's pods", &error)),
    };
    let (all_pauses, all_maintenances) =
        (untyped::<EvictionPause>(client), untyped::<NodeMaintenance>(client));
    let (nodes, missing, controller, pauses, suggestions, maintenances, records) = tokio::join!(
        async { ask(client, agents.as_ref()?).await },
        async { missing(client, namespace, agents.as_ref()?).await },
        controller(client, namespace),
        list("evictionpauses", &all_pauses, ListParams::default(), Some),
        suggestions(client),
        list("nodemaintenances", &all_maintenances, ListParams::default(), Some),
        records(client, namespace),
    );
    Ok(Facts { nodes, missing, controller, pauses, suggestions, maintenances, records })
}

fn why(action: &str, error: &CallError) -> String {
    match error.code() {
        Some(403) => format!("you may not {action}"),
        Some(404) => format!("cannot {action}, since the CRD is not installed"),
        _ => format!("cannot {action}: {error}"),
    }
}

async fn list<K: Clone + DeserializeOwned + Debug, T>(
    plural: &str,
    api: &Api<K>,
    params: ListParams,
    mut read: impl FnMut(K) -> Option<T>,
) -> PartResult<Vec<T>> {
    let mut all = Vec::new();
    let listed = each_listed(api, params, |it| all.extend(read(it))).await;
    listed.map(|()| all).map_err(|error| why(&format!("list {plural}"), &error))
}

async fn ask(client: &Client, agents: &[Agent]) -> PartResult<Vec<NodeStatus>> {
    let answers = futures::stream::iter(agents).map(async |agent| {
        let answer = agent.report_without_walk(client).await;
        (agent, answer.map(|(report, _)| Report { pods: Vec::new(), ..report }))
    });
    let mut answers: Vec<_> = answers.buffer_unordered(AGENTS_AT_ONCE).collect().await;
    let is_refused = |answer: &Result<_, _>| matches!(answer, Err(ReportError::Unreachable { proxy, .. }) if proxy.code() == Some(403));
    if answers.iter().all(|(_, answer)| is_refused(answer)) {
        return Err("you may not get pods/proxy in bailiff's namespace".into());
    }
    answers.sort_by_key(|(agent, _)| &agent.node);
    Ok(answers.into_iter().map(|(agent, answer)| NodeStatus::of(agent, answer)).collect())
}

async fn missing(
    client: &Client,
    namespace: Option<&str>,
    agents: &[Agent],
) -> PartResult<Vec<String>> {
    let read = |it: DaemonSet| Some(Placement::from(it.spec?.template.spec?));
    let placements = list(
        "daemonsets",
        &in_namespace_or_all(client, namespace),
        labelled_as(Component::Agent),
        read,
    )
    .await?;
    let guarded = BTreeSet::from_iter(agents.iter().map(|agent| &agent.node));
    let lacks_agent = |node: Node| {
        let name = node.name_any();
        let taints = || {
            let all = node.spec.iter().flat_map(|it| it.taints.iter().flatten());
            all.filter(|taint| !taint.key.starts_with(BUILT_IN_TAINTS))
        };
        let wants = |it: &Placement| {
            it.selects(&name, node.labels()) && taints().all(|taint| it.tolerates(taint))
        };
        (!guarded.contains(&name) && placements.iter().any(wants)).then_some(name)
    };
    list("nodes", &Api::all(client.clone()), ListParams::default(), lacks_agent).await
}

async fn controller(client: &Client, namespace: Option<&str>) -> PartResult<Controller> {
    let read =
        |it: Deployment| it.spec.as_ref().filter(|it| it.replicas != Some(0)).and(it.namespace());
    let api = in_namespace_or_all(client, namespace);
    let mut installed = list("deployments", &api, labelled_as(Component::Controller), read).await?;
    let Some(namespace) = installed.pop() else { return Ok(Controller::NotInstalled) };
    let leases = Api::<Lease>::namespaced(client.clone(), &namespace);
    let lease = timed(leases.get_opt(crate::controller::NAME)).await;
    let lease = lease.map_err(|it| why("get leases", &it))?;
    Ok(if is_renewed(lease) { Controller::Leads } else { Controller::NoLeader })
}

/// All of them, or else those of the context's namespace.
async fn all_or_own<T>(
    client: &Client,
    all: impl Future<Output = PartResult<Vec<T>>>,
    own: impl Future<Output = PartResult<Vec<T>>>,
) -> PartResult<Scoped<T>> {
    match all.await {
        Ok(items) => Ok(Scoped { items, only_in: None }),
        Err(why) => {
            let only_in = Some(client.default_namespace().into());
            own.await.map(|items| Scoped { items, only_in }).map_err(|_| why)
        }
    }
}

async fn suggestions(client: &Client) -> PartResult<Scoped<Suggestion>> {
    let open = async |api| {
        let ended = crate::api::Phase::FINAL.map(|phase| format!("status.phase!={phase:?}"));
        let params = ListParams::default().fields(&ended.join(","));
        list("evictionsuggestions", &api, params, |it| Some(Suggestion::from(&it))).await
    };
    let own = suggestions_in(client, client.default_namespace());
    all_or_own(client, open(untyped::<EvictionSuggestion>(client)), open(own)).await
}

async fn records(
    client: &Client,
    namespace: Option<&str>,
) -> PartResult<Scoped<EvictionRecordSpec>> {
    let now = Timestamp::now();
    let read = |object| {
        let spec = RecordStore::read(&object).filter(|it| now.duration_since(it.time.0) < ONE_DAY);
        Some(EvictionRecordSpec { picture: None, ..spec? })
    };
    let recent = async |api| list("evictionrecords", &api, ListParams::default(), read).await;
    let all = namespace
        .map_or_else(|| untyped::<EvictionRecord>(client), |it| RecordStore::new(client, it).api());
    let own = pod_incidents_in(client, client.default_namespace());
    all_or_own(client, recent(all), recent(own)).await
}
