//! The planner on a simulated cluster with a clock of its own.

mod deadlines;
mod filters;
mod nodes;
mod pacing;
mod returns;
mod staleness;
mod surges;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::cordons::Cordon;
use super::plan::Planner;
use super::removal::DrainRemoval;
use super::state::DrainState;
use super::surge::Scaling;
use super::{MaintenanceRequest, Stage};
use crate::api::{Method, NodeMaintenanceStatus};
use crate::cluster::RemovalAnswer;
use crate::controller::availability::Availability;
use crate::controller::cache::{ClusterCache, DeploymentView, NodeView};
use crate::model::{Budget, Owner, Pod, PodRef};

/// A Ready pod on node `a`. `web-1` belongs to the Deployment `web`.
fn pod(name: &str) -> Pod {
    let app = name.split('-').next().unwrap();
    let owner = Owner {
        api_version: "apps/v1".into(),
        kind: "ReplicaSet".into(),
        name: format!("{app}-x"),
        uid: app.into(),
    };
    Pod {
        id: PodRef { namespace: "shop".into(), name: name.into(), uid: name.into() },
        node_name: "a".into(),
        labels: labels(&[("app", app), ("pod-template-hash", "x")]),
        owner: Some(owner),
        grace: Duration::from_secs(30),
        ready: true,
        ..Pod::default()
    }
}

fn on(node: &str, pod: Pod) -> Pod {
    Pod { node_name: node.into(), ..pod }
}

fn owned_by(kind: &str, name: &str) -> Pod {
    let mut pod = pod(name);
    pod.owner =
        pod.owner.map(|owner| Owner { kind: kind.into(), name: owner.uid.clone(), ..owner });
    pod
}

fn labels(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_000_000 + seconds).unwrap()
}

struct Cluster {
    cache: ClusterCache,
    now: i64,
    requests: Vec<(MaintenanceRequest, DrainState)>,
    /// With false, no status reaches the API server.
    stores: bool,
    /// By pod. Any other call is accepted.
    refusals: HashMap<&'static str, RemovalAnswer>,
    calls: Vec<DrainRemoval>,
    /// Pods on the drained node that the watch has not shown.
    unseen: Vec<&'static str>,
}

impl Cluster {
    /// With the nodes `a`, `b` and `c`.
    fn of(pods: impl IntoIterator<Item = Pod>) -> Self {
        let mut cluster = Self {
            cache: ClusterCache::new("bailiff-system"),
            now: 0,
            requests: Vec::new(),
            stores: true,
            refusals: HashMap::new(),
            calls: Vec::new(),
            unseen: Vec::new(),
        };
        ["a", "b", "c"].into_iter().for_each(|name| cluster.node(name, |_| ()));
        pods.into_iter().for_each(|pod| cluster.put(pod));
        cluster
    }

    fn put(&mut self, pod: Pod) {
        self.cache.set_pod(&pod.uid().clone(), Some(Arc::new(pod)));
    }

    fn bury(&mut self, name: &str) {
        self.cache.set_pod(&name.into(), None);
    }

    fn node(&mut self, name: &str, change: impl FnOnce(&mut NodeView)) {
        let fresh = NodeView { uid: name.into(), ready: true, ..NodeView::default() };
        let mut node = self.cache.node(name).cloned().unwrap_or(fresh);
        change(&mut node);
        self.cache.set_node(name, Some(node));
    }

    fn budget(&mut self, app: &str, needed: i32, healthy: i32) {
        let selector = [("app".to_owned(), app.to_owned())].into_iter().collect();
        let budget = Budget {
            namespace: "shop".into(),
            name: app.into(),
            selector,
            disruptions_allowed: healthy - needed,
            current_healthy: healthy,
            desired_healthy: needed,
            expected_pods: healthy,
            tolerates_surge: needed <= 1,
            ..Budget::default()
        };
        self.cache.set_budget("shop", app, Some(budget));
    }

    fn deployment(&mut self, name: &str) -> &mut DeploymentView {
        self.cache.workloads.deployments.entry(format!("Deployment shop/{name}")).or_default()
    }

    fn scale(&mut self, name: &str, replicas: u32) -> &mut DeploymentView {
        let deployment = self.deployment(name);
        deployment.generation += 1;
        (deployment.replicas, deployment.version) = (replicas, deployment.generation.to_string());
        deployment
    }

    fn apply(&mut self, scaling: &Scaling) {
        if let Some(cost_patch) = &scaling.cost_patch {
            let mut pod = Pod::clone(self.cache.pods.get(&cost_patch.pod.uid).unwrap());
            for (key, value) in cost_patch.annotations.clone() {
                pod.annotations.remove(key);
                pod.annotations.extend(value.map(|value| (key.into(), value)));
            }
            self.put(pod);
        }
        if let Some(replicas) = scaling.replicas {
            self.scale(&scaling.surge.name, replicas);
        }
    }

    fn replicas(&self, name: &str) -> u32 {
        self.cache.workloads.deployment("shop", name).unwrap().replicas
    }

    fn file(&mut self, labels: Value, spec: Value) -> &mut Self {
        let name = self.requests.len().to_string();
        let metadata = json!({"name": name, "uid": name, "generation": 1, "labels": labels, "creationTimestamp": at(self.now).to_string()});
        let object: DynamicObject =
            serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap();
        self.requests.push((MaintenanceRequest::from(&object), DrainState::default()));
        self
    }

    fn drain(&mut self, node: &str, options: Value) -> &mut Self {
        self.file(json!({}), json!({"nodeName": node, "drain": options}))
    }

    /// A new leader knows only what is stored.
    fn crash(&mut self) -> &mut Self {
        self.requests.iter_mut().for_each(|(request, state)| *state = DrainState::of(request));
        self
    }

    /// Lets time pass, then runs the planner until it rests. Returns the pods that it has removed.
    fn after(&mut self, seconds: i64) -> Vec<String> {
        self.now += seconds;
        (0..12).flat_map(|_| self.pass()).collect()
    }

    fn pass(&mut self) -> Vec<String> {
        let (now, mut all) = (at(self.now), std::mem::take(&mut self.requests));
        let own = all.iter().flat_map(|(_, state)| state.departures(&self.cache, now));
        let availability = Availability::new(
            &self.cache,
            own.chain(self.cache.approvals_in_flight.values().cloned()),
            now,
        );
        let mut planner = Planner::new(
            &self.cache,
            &availability,
            &[],
            all.iter().map(|(it, state)| (it, &state.status)),
            now,
        );
        let plans: Vec<_> = (all.iter_mut())
            .map(|(request, state)| {
                let cordoned = self.cache.node(&request.node).is_some_and(|node| node.cordoned);
                planner.plan(request, state, if cordoned { Cordon::Done } else { Cordon::Pending })
            })
            .collect();
        let mut removed = Vec::new();
        for ((request, state), plan) in all.iter_mut().zip(plans) {
            state.begin(&plan, now);
            for call in plan.removals {
                let refusal =
                    self.refusals.get(&*call.pod.id.name).filter(|_| call.method == Method::Evict);
                state.answered(
                    call.pod.uid(),
                    refusal.cloned().unwrap_or(RemovalAnswer::Accepted),
                    now,
                );
                if refusal.is_none() {
                    call.scale_down.iter().for_each(|scaling| self.apply(scaling));
                    let own = call.scale_down.as_ref().map(|_| call.pod.grace);
                    let deletes_at = Some(now + own.unwrap_or(call.grace));
                    self.put(Pod { terminating: true, deletes_at, ..(*call.pod).clone() });
                    removed.push(call.pod.id.name.clone());
                }
                self.calls.push(call);
            }
            plan.scalings.iter().for_each(|scaling| self.apply(scaling));
            if plan.lists_pods {
                let known = self.cache.pods.on_node(&request.node).map(|pod| pod.uid().clone());
                let unseen = self.unseen.iter().map(|name| (*name).into());
                state.listed(now, Ok(known.chain(unseen).collect()), now);
            }
            if request.status.holds_cordon && state.status.holds_cordon {
                self.node(&request.node, |node| node.cordoned = true);
            }
            if self.stores {
                request.status = state.status.clone();
            }
        }
        self.requests = all;
        removed
    }

    fn status(&self) -> &NodeMaintenanceStatus {
        &self.requests[0].0.status
    }

    fn stages(&self) -> Vec<Stage> {
        self.requests.iter().map(|(it, _)| Stage::of(&it.status).unwrap()).collect()
    }

    #[track_caller]
    fn expect(&self, stage: Stage, words: &str) {
        let message = Stage::message(self.status());
        assert!(
            self.stages()[0] == stage && message.contains(words),
            "{:?}: {message}",
            self.stages()
        );
    }

    fn latest_call(&self) -> (Method, u64) {
        self.calls.last().map(|call| (call.method, call.grace.as_secs())).unwrap()
    }
}

const NOBODY: [&str; 0] = [];
