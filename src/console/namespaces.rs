//! For a user who may not read a kind everywhere: finds the namespaces in which they may.
//!
//! Kubernetes cannot list a user's namespaces, so every one that the console knows of is tried.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt;
use futures::future::{AbortHandle, abortable};
use futures::stream::FuturesUnordered;
use kube::api::ApiResource;
use kube::{Api, Resource};
use tokio::time::interval;

use super::cluster_state::ClusterState;
use super::object_store::{ObjectStore, Scope};
use super::rights::{BAILIFF, Permission};
use super::{Console, lock};

/// Each namespace costs one watch for each kind.
pub const MOST_NAMESPACES: usize = 30;
const TICK: Duration = Duration::from_millis(500);

/// The likeliest first.
fn candidates(console: &Console, cluster: &ClusterState) -> Vec<String> {
    let mut all = lock(&cluster.added_namespaces).clone();
    all.extend([console.client.default_namespace().into(), console.namespace.clone()]);
    let user = lock(&cluster.user).clone().unwrap_or_default();
    let account = user.strip_prefix("system:serviceaccount:").and_then(|it| it.split_once(':'));
    all.extend(account.map(|(namespace, _)| namespace.into()));
    let mut known: BTreeSet<_> = cluster.namespaces.read(|it| it.into_iter().cloned().collect());
    cluster.records.read(|all| known.extend(all.iter().map(|it| it.spec.pod.namespace.clone())));
    cluster.suggestions.read(|all| known.extend(all.iter().map(|it| it.namespace.clone())));
    all.extend(known);
    let mut met = BTreeSet::new();
    all.retain(|namespace| met.insert(namespace.clone()));
    all
}

/// The scopes in which `resource` may be listed, and whether more may yet turn up.
fn readable(
    console: &Console,
    cluster: &ClusterState,
    resource: &'static str,
) -> (Vec<Scope>, bool) {
    let may = |namespace| {
        cluster.rights.allow(Permission::new("list", BAILIFF, resource).within(namespace))
    };
    if may(None) == Some(true) {
        return (vec![Scope::Fallback(None)], false);
    }
    let candidates = candidates(console, cluster);
    let answers: Vec<_> = candidates.iter().map(|it| (it, may(Some(it.as_str())))).collect();
    let allowed = answers.iter().filter(|(_, may)| *may == Some(true)).take(MOST_NAMESPACES);
    let scopes = allowed.map(|(namespace, _)| Scope::Fallback(Some((*namespace).clone())));
    (scopes.collect(), answers.iter().any(|(_, may)| may.is_none()))
}

/// Fills `store` with the objects of the kind `K` while the user may not read the whole of it.
pub async fn fall_back<K: Resource<DynamicType = ()>, T>(
    console: &Console,
    cluster: &ClusterState,
    store: &ObjectStore<T>,
    resource: &'static str,
) -> Infallible {
    let kind = ApiResource::erase::<K>(&());
    let (mut watches, mut ticks) = (FuturesUnordered::new(), interval(TICK));
    let mut running = BTreeMap::<Scope, AbortHandle>::new();
    loop {
        tokio::select! {
            _ = ticks.tick() => {}
            Some(_) = watches.next() => continue,
        }
        let (scopes, is_searching) = if store.is_restricted() {
            readable(console, cluster, resource)
        } else {
            (vec![], true)
        };
        running.extract_if(.., |scope, _| !scopes.contains(scope)).for_each(|(_, it)| it.abort());
        store.set_fallbacks(&scopes, is_searching);
        for scope in scopes {
            running.entry(scope.clone()).or_insert_with(|| {
                let client = console.client.clone();
                let api = match &scope {
                    Scope::Fallback(Some(it)) => Api::namespaced_with(client, it, &kind),
                    _ => Api::all_with(client, &kind),
                };
                let (watch, handle) = abortable(store.follow(scope, api.into()));
                watches.push(watch);
                handle
            });
        }
    }
}
