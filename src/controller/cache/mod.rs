//! The cluster as the watches have shown it, and how far that picture can be trusted.

mod budgets;
mod freshness;
mod health;
mod heartbeats;
mod nodes;
mod pods;
mod policies;
mod request;
mod rulebook;
mod window;
mod workloads;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::cluster::{ObjectId, Suggestion};
use crate::model::{Budget, Pod, Pods, PressureCause, Uid};
pub use budgets::BudgetEntry;
use budgets::Budgets;
pub use freshness::{Freshness, Kind, Lack, Start};
pub use health::{Contact, Departure, Health};
use heartbeats::Heartbeats;
pub use heartbeats::LeaseView;
pub use nodes::{Amounts, Labels, Lifecycle, LifecycleCondition, NodeView};
use pods::PodIndex;
pub use policies::{Policies, PolicyName};
pub use request::{Request, Settings};
pub use rulebook::{ApprovalLimits, Rule, RuleDecision, Rulebook, Subject};
pub use workloads::{DeploymentView, Workloads};

/// By default every kind is current, and all is taken at face value.
#[derive(Default)]
pub struct ClusterCache {
    pub own_namespace: String,
    pub freshness: Freshness,
    pub pods: PodIndex,
    pub namespaces: HashMap<String, Labels>,
    pub policies: Policies,
    pub rulebook: Rulebook,
    pub maintenances: BTreeMap<String, Arc<Request>>,
    pub workloads: Workloads,
    /// By the suggestion's UID: the approved evictions that are in flight.
    pub flights: HashMap<Uid, Departure>,

    budgets: Budgets,
    heartbeats: Heartbeats,
    nodes: BTreeMap<String, NodeView>,
    pressure: HashMap<String, PressureCause>,
}

impl ClusterCache {
    pub fn new(own_namespace: &str) -> Self {
        Self { own_namespace: own_namespace.into(), ..Self::default() }
    }

    /// A cache whose `kinds` have yet to be listed.
    pub fn unlisted(own_namespace: &str, kinds: &[Kind], start: Start, now: Timestamp) -> Self {
        let freshness = Freshness::unlisted(kinds, start, now);
        Self { freshness, ..Self::new(own_namespace) }
    }

    pub fn set_current(&mut self, kind: Kind, now: Timestamp) {
        if kind == Kind::Leases && !self.freshness.is_current(kind) {
            self.heartbeats.watched_since = now;
        }
        self.freshness.set_current(kind, now);
    }

    pub fn set_stale(&mut self, kind: Kind, error: Option<String>, now: Timestamp) {
        if kind == Kind::Leases && self.freshness.is_current(kind) {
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
        let keeps_last_good = self.freshness.was_listed(Kind::Policies);
        self.policies.assign(name, node.as_ref().map(|node| &node.labels), keeps_last_good);
        match node {
            Some(node) => self.nodes.insert(name.into(), node),
            None => self.nodes.remove(name),
        };
    }

    pub fn set_lease(&mut self, node: &str, lease: Option<LeaseView>, now: Timestamp) {
        let after_outage = self.freshness.lists_after_outage(Kind::Leases);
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
        // Half way through the first list, a runner-up wins that has never been in force.
        let keeps_last_good = self.freshness.was_listed(Kind::Policies);
        for (name, node) in &self.nodes {
            self.policies.assign(name, Some(&node.labels), keeps_last_good);
        }
    }

    pub fn set_maintenance(&mut self, name: &str, request: Option<Request>) {
        match request {
            Some(request) => self.maintenances.insert(name.into(), Arc::new(request)),
            None => self.maintenances.remove(name),
        };
    }

    pub fn set_suggestion(&mut self, id: &ObjectId, suggestion: Option<&Suggestion>) {
        let flight = |it: &Suggestion| Departure::of_flight(it, it.status.in_flight.as_ref()?);
        match suggestion.and_then(flight) {
            Some(departure) => self.flights.insert(id.uid.clone(), departure),
            None => self.flights.remove(&id.uid),
        };
    }

    /// The replicas whose turn it is, as the NodeMaintenances record them.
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
