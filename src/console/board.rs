//! All that the console knows of the cluster. It lasts for as long as a page is open.

use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Namespace, Node, Pod};
use kube::api::{ApiResource, ListParams};
use kube::{Api, Resource, ResourceExt};
use serde_json::Value;
use tokio::time::sleep;

use super::drains::Survey;
use super::namespaces::fall_back;
use super::rights::Rights;
use super::shelf::{Scope, Shelf, Source};
use super::sweep::{Readings, sweep};
use super::views::{self, LeaseView, SuggestionView};
use super::{Console, lock};
use crate::api::{EvictionPause, EvictionSuggestion, NodeMaintenance, PodIncident};
use crate::cluster::{Agent, RecordStore, untyped, who_am_i};
use crate::model::{Component, Record};

pub struct Board {
    pub user: Mutex<Option<String>>,
    pub rights: Rights,
    pub nodes: Shelf<Value>,
    /// Each with its pod's creation time.
    pub agents: Shelf<(i64, Agent)>,
    pub readings: Readings,
    pub suggestions: Shelf<SuggestionView>,
    pub maintenances: Shelf<Value>,
    pub pauses: Shelf<Value>,
    pub records: Shelf<Record>,
    pub lease: Shelf<LeaseView>,
    /// Read only for a user whose rights are by namespace.
    pub namespaces: Shelf<String>,
    /// Those that the user has named in the page.
    pub added_namespaces: Mutex<Vec<String>>,
    pub survey: tokio::sync::Mutex<Option<Survey>>,
}

impl Board {
    pub fn new() -> Self {
        Self {
            user: Mutex::default(),
            rights: Rights::default(),
            nodes: Shelf::new(views::node),
            agents: Shelf::new(views::agent),
            readings: Readings::default(),
            suggestions: Shelf::new(views::suggestion),
            maintenances: Shelf::new(views::maintenance),
            pauses: Shelf::new(views::pause),
            records: Shelf::new(RecordStore::read_whole),
            lease: Shelf::new(views::lease),
            namespaces: Shelf::new(|it| Some(it.name_any())),
            added_namespaces: Mutex::default(),
            survey: tokio::sync::Mutex::default(),
        }
    }

    /// One for each node, by its name: during a rollout, the newer.
    pub fn agents(&self) -> Vec<Agent> {
        self.agents.read(|mut all| {
            all.sort_by(|(a_made, a), (b_made, b)| a.node.cmp(&b.node).then(b_made.cmp(a_made)));
            all.dedup_by(|(_, a), (_, b)| a.node == b.node);
            all.into_iter().map(|(_, agent)| agent.clone()).collect()
        })
    }

    pub async fn follow(&self, console: &Console) -> Infallible {
        let client = &console.client;
        let agents = ListParams::default().labels(&Component::selector(&[Component::Agent]));
        let lease =
            ListParams::default().fields(&format!("metadata.name={}", crate::controller::NAME));
        let records = RecordStore::new(client, &console.namespace).api();
        let whole = || Scope::Whole;
        tokio::select! {
            never = self.identify(console) => never,
            never = self.rights.follow(client) => never,
            never = self.nodes.follow(whole(), untyped::<Node>(client).into()) => never,
            never = self.agents.follow(whole(), own::<Pod>(console, agents)) => never,
            never = self.lease.follow(whole(), own::<Lease>(console, lease)) => never,
            never = self.suggestions.follow(whole(), untyped::<EvictionSuggestion>(client).into()) => never,
            never = self.maintenances.follow(whole(), untyped::<NodeMaintenance>(client).into()) => never,
            never = self.pauses.follow(whole(), untyped::<EvictionPause>(client).into()) => never,
            never = self.records.follow(whole(), records.into()) => never,
            never = self.follow_namespaces(console) => never,
            never = fall_back::<EvictionSuggestion, _>(console, self, &self.suggestions, "evictionsuggestions") => never,
            never = fall_back::<PodIncident, _>(console, self, &self.records, "podincidents") => never,
            never = sweep(console, self) => never,
        }
    }

    async fn identify(&self, console: &Console) -> Infallible {
        loop {
            if let Ok(user) = who_am_i(&console.client).await {
                *lock(&self.user) = Some(user);
                return std::future::pending().await;
            }
            sleep(Duration::from_secs(2)).await;
        }
    }

    async fn follow_namespaces(&self, console: &Console) -> Infallible {
        while !self.suggestions.is_restricted() && !self.records.is_restricted() {
            sleep(Duration::from_millis(100)).await;
        }
        self.namespaces.follow(Scope::Whole, untyped::<Namespace>(&console.client).into()).await
    }
}

/// A kind in bailiff's namespace.
fn own<K: Resource<DynamicType = ()>>(console: &Console, params: ListParams) -> Source {
    let kind = ApiResource::erase::<K>(&());
    Source { api: Api::namespaced_with(console.client.clone(), &console.namespace, &kind), params }
}
