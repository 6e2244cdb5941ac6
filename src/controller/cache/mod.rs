//! The cluster as the watches have shown it, and how far that view can be trusted.

mod approval_policy;
mod budgets;
mod freshness;
mod health;
mod heartbeats;
mod maintenance_request;
mod nodes;
mod pods;
mod policies;
mod window;
mod workloads;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::cluster::{ObjectId, Suggestion};
use crate::model::{Budget, Pod, Pods, PressureCause, Uid};
pub use approval_policy::{ApprovalLimits, EffectiveApprovalPolicy, Rule, RuleDecision, RuleInput};
pub use budgets::BudgetEntry;
use budgets::BudgetIndex;
pub use freshness::{CacheStart, Freshness, StaleKind, WatchedKind};
pub use health::{Departure, KubeletContact, PodHealth};
use heartbeats::Heartbeats;
pub use heartbeats::NodeLeaseView;
pub use maintenance_request::{DrainSettings, MaintenanceRequest};
pub use nodes::{Amounts, Labels, Lifecycle, LifecycleCondition, NodeView};
use pods::PodIndex;
pub use policies::{PolicyIndex, PolicyName};
pub use workloads::{DeploymentView, Workloads};

/// In the default cache, every kind counts as current.
#[derive(Default)]
pub struct ClusterCache {
    pub own_namespace: String,
    pub freshness: Freshness,
    pub pods: PodIndex,
    pub namespaces: HashMap<String, Labels>,
    pub policies: PolicyIndex,
    pub approval_policy: EffectiveApprovalPolicy,
    pub maintenances: BTreeMap<String, Arc<MaintenanceRequest>>,
    pub workloads: Workloads,
    /// By the suggestion's UID: the approved evictions that are in flight.
    pub approvals_in_flight: HashMap<Uid, Departure>,

    budgets: BudgetIndex,
    heartbeats: Heartbeats,
    nodes: BTreeMap<String, NodeView>,
    pressure: HashMap<String, PressureCause>,
}

impl ClusterCache {
    pub fn new(own_namespace: &str) -> Self {
        Self { own_namespace: own_namespace.into(), ..Self::default() }
    }

    /// A cache whose `kinds` have yet to be listed.
    pub fn unlisted(
        own_namespace: &str,
        kinds: &[WatchedKind],
        start: CacheStart,
        now: Timestamp,
    ) -> Self {
        let freshness = Freshness::unlisted(kinds, start, now);
        Self { freshness, ..Self::new(own_namespace) }
    }

    pub fn set_current(&mut self, kind: WatchedKind, now: Timestamp) {
        if kind == WatchedKind::Leases && !self.freshness.is_current(kind) {
            self.heartbeats.watched_since = now;
        }
        self.freshness.set_current(kind, now);
    }

    pub fn set_stale(&mut self, kind: WatchedKind, error: Option<String>, now: Timestamp) {
        if kind == WatchedKind::Leases && self.freshness.is_current(kind) {
            self.heartbeats.unwatched_since = now;
        }
        self.freshness.set_stale(kind, error, self.heartbeats.last_sign_of_life(now));
    }

    pub fn set_pod(&mut self, uid: &Uid, pod: Option<Arc<Pod>>) {
        self.budgets.move_pod(self.pods.get(uid), pod.as_ref());
        self.pods.set(uid, pod);
    }

    pub fn replace_pods(&mut self, pods: Pods) {
        let gone: Vec<_> =
            self.pods.uids().filter(|uid| !pods.contains_key(*uid)).cloned().collect();
        gone.iter().for_each(|uid| self.set_pod(uid, None));
        pods.into_iter().for_each(|(uid, pod)| self.set_pod(&uid, Some(pod)));
    }

    pub fn set_budget(&mut self, namespace: &str, name: &str, budget: Option<Budget>) {
        self.budgets.set(namespace, name, budget, self.pods.in_namespace(namespace));
    }

    pub fn set_node(&mut self, name: &str, node: Option<NodeView>) {
        match node.as_ref().and_then(|node| node.pressure) {
            Some(cause) => self.pressure.insert(name.into(), cause),
            None => self.pressure.remove(name),
        };
        let keeps_last_good = self.freshness.was_listed(WatchedKind::Policies);
        self.policies.assign(name, node.as_ref().map(|node| &node.labels), keeps_last_good);
        match node {
            Some(node) => self.nodes.insert(name.into(), node),
            None => self.nodes.remove(name),
        };
    }

    pub fn set_lease(&mut self, node: &str, lease: Option<NodeLeaseView>, now: Timestamp) {
        let after_outage = self.freshness.lists_after_outage(WatchedKind::Leases);
        self.heartbeats.set(node, lease, after_outage, now);
    }

    pub fn set_policy(&mut self, name: &str, policy: Option<Value>) {
        if self.policies.set_policy(name, policy) {
            self.assign_policies();
        }
    }

    pub fn set_pause(&mut self, name: &str, pause: Option<Value>) {
        self.policies.set_pause(name, pause);
        self.assign_policies();
    }

    fn assign_policies(&mut self) {
        // During the first list, a policy can seem to win only because a better one is still to come.
        // It must not be remembered as the last good one.
        let keeps_last_good = self.freshness.was_listed(WatchedKind::Policies);
        for (name, node) in &self.nodes {
            self.policies.assign(name, Some(&node.labels), keeps_last_good);
        }
    }

    pub fn set_maintenance(&mut self, name: &str, request: Option<MaintenanceRequest>) {
        match request {
            Some(request) => self.maintenances.insert(name.into(), Arc::new(request)),
            None => self.maintenances.remove(name),
        };
    }

    pub fn set_suggestion(&mut self, id: &ObjectId, suggestion: Option<&Suggestion>) {
        let in_flight = |it: &Suggestion| Departure::of_approval(it, it.status.in_flight.as_ref()?);
        match suggestion.and_then(in_flight) {
            Some(departure) => self.approvals_in_flight.insert(id.uid.clone(), departure),
            None => self.approvals_in_flight.remove(&id.uid),
        };
    }

    /// The replicas that drains have in flight, from `status.turns` of the NodeMaintenances.
    pub fn stored_turns(&self) -> impl Iterator<Item = Departure> {
        self.maintenances.values().flat_map(|it| &it.status.turns).map(Departure::of_turn)
    }

    pub fn node(&self, name: &str) -> Option<&NodeView> {
        self.nodes.get(name)
    }

    pub fn nodes(&self) -> impl Iterator<Item = (&String, &NodeView)> {
        self.nodes.iter()
    }

    pub fn under_pressure(&self) -> impl Iterator<Item = (&str, PressureCause)> {
        self.pressure.iter().map(|(node, cause)| (node.as_str(), *cause))
    }

    /// The PodDisruptionBudgets that select a pod.
    pub fn budgets_of(&self, pod: &Pod) -> impl Iterator<Item = &BudgetEntry> {
        self.budgets.of(pod)
    }
}
