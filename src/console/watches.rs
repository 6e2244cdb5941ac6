//! Keeps the `ClusterState` up to date, for as long as a page is open.

use std::convert::Infallible;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Namespace, Node, Pod};
use kube::api::{ApiResource, ListParams};
use kube::{Api, Resource};
use tokio::time::sleep;

use super::agent_poll::poll_agents;
use super::cluster_state::ClusterState;
use super::namespaces::fall_back;
use super::object_store::{ListQuery, Scope};
use super::{Console, lock};
use crate::api::{EvictionPause, EvictionSuggestion, NodeMaintenance, PodIncident};
use crate::cluster::{RecordStore, untyped, who_am_i};
use crate::model::Component;

pub async fn run(console: &Console, cluster: &ClusterState) -> Infallible {
    let client = &console.client;
    let agents = ListParams::default().labels(&Component::selector(&[Component::Agent]));
    let lease = ListParams::default().fields(&format!("metadata.name={}", crate::controller::NAME));
    let records = RecordStore::new(client, &console.namespace).api();
    let agents_to_ask = || match cluster.rights.may_ask_agents(&console.namespace) {
        Some(true) => cluster.agents(),
        _ => Vec::new(),
    };
    let whole = || Scope::Whole;
    tokio::select! {
        never = identify(console, cluster) => never,
        never = cluster.rights.follow(client) => never,
        never = cluster.nodes.follow(whole(), untyped::<Node>(client).into()) => never,
        never = cluster.agents.follow(whole(), own::<Pod>(console, agents)) => never,
        never = cluster.lease.follow(whole(), own::<Lease>(console, lease)) => never,
        never = cluster.suggestions.follow(whole(), untyped::<EvictionSuggestion>(client).into()) => never,
        never = cluster.maintenances.follow(whole(), untyped::<NodeMaintenance>(client).into()) => never,
        never = cluster.pauses.follow(whole(), untyped::<EvictionPause>(client).into()) => never,
        never = cluster.records.follow(whole(), records.into()) => never,
        never = follow_namespaces(console, cluster) => never,
        never = fall_back::<EvictionSuggestion, _>(console, cluster, &cluster.suggestions, "evictionsuggestions") => never,
        never = fall_back::<PodIncident, _>(console, cluster, &cluster.records, "podincidents") => never,
        never = poll_agents(client, &cluster.polled, agents_to_ask) => never,
    }
}

async fn identify(console: &Console, cluster: &ClusterState) -> Infallible {
    loop {
        if let Ok(user) = who_am_i(&console.client).await {
            *lock(&cluster.user) = Some(user);
            return std::future::pending().await;
        }
        sleep(Duration::from_secs(2)).await;
    }
}

async fn follow_namespaces(console: &Console, cluster: &ClusterState) -> Infallible {
    while !cluster.suggestions.is_restricted() && !cluster.records.is_restricted() {
        sleep(Duration::from_millis(100)).await;
    }
    cluster.namespaces.follow(Scope::Whole, untyped::<Namespace>(&console.client).into()).await
}

/// A kind in bailiff's namespace.
fn own<K: Resource<DynamicType = ()>>(console: &Console, params: ListParams) -> ListQuery {
    let kind = ApiResource::erase::<K>(&());
    ListQuery {
        api: Api::namespaced_with(console.client.clone(), &console.namespace, &kind),
        params,
    }
}
