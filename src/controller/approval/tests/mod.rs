//! The planner against a scripted cluster and a virtual clock.

mod bad_input;
mod budgets;
mod fit;
mod halts;
mod histories;
mod rules;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::PodSpec;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::case::{Attempt, Look, Sighting};
use super::docket::{Docket, Report};
use super::plan::{Inputs, plan};
use super::rulebook::Rulebook;
use super::step::{Removal, Step};
use crate::api::{Decision, EvictionSuggestionSpec, EvictionSuggestionStatus, Phase};
use crate::cluster::{ObjectId, Suggestion};
use crate::controller::views::{Labels, NodeView, Room};
use crate::controller::world::World;
use crate::model::{Owner, Pod, PodRef, Uid};

/// A suggestion has its pod's name and UID, unless a test says otherwise.
struct Cluster {
    now: Timestamp,
    world: World,
    rulebook: Rulebook,
    docket: Docket,
    /// What the API server holds.
    stored: BTreeMap<String, Suggestion>,
    pods: BTreeMap<String, Pod>,
    specs: HashMap<String, PodSpec>,
    version: u64,
    answers: HashMap<String, Attempt>,
    removals: Vec<Removal>,
    calls: usize,
}

fn approve_all() -> Value {
    json!({"rules": [{"name": "all", "action": "Approve"}], "haltWhenNodesAffected": "100%"})
}

fn merged(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

fn labels(key: &str, value: &str) -> Labels {
    [(key.into(), value.into())].into()
}

fn node() -> NodeView {
    let allocatable = Room([("pods".into(), 110), ("memory".into(), 1000)].into());
    NodeView { ready: true, allocatable, ..NodeView::default() }
}

/// `web-1` belongs to the workload `web`; a name without a dash is a bare pod.
fn pod(name: &str, node: &str) -> Pod {
    let owner = |(set, _): (&str, _)| Owner {
        kind: "StatefulSet".into(),
        name: set.into(),
        ..Owner::default()
    };
    Pod {
        id: PodRef { namespace: "shop".into(), name: name.into(), uid: name.into() },
        node_name: node.into(),
        owner: name.split_once('-').map(owner),
        grace: Duration::from_secs(30),
        ready: true,
        ..Pod::default()
    }
}

impl Cluster {
    fn new(policy: Value) -> Self {
        Self {
            now: "2027-01-04T12:00:00Z".parse().unwrap(),
            world: World::new("bailiff-system"),
            rulebook: Rulebook::read(&policy),
            docket: Docket::default(),
            stored: BTreeMap::new(),
            pods: BTreeMap::new(),
            specs: HashMap::new(),
            version: 0,
            answers: HashMap::new(),
            removals: Vec::new(),
            calls: 0,
        }
    }

    fn put(&mut self, pod: Pod) {
        if self.world.node(&pod.node_name).is_none() {
            self.world.set_node(&pod.node_name, Some(node()));
        }
        self.world.namespaces.entry(pod.id.namespace.clone()).or_default();
        self.world.set_pod(pod.uid(), Some(Arc::new(pod.clone())));
        self.pods.insert(pod.id.name.clone(), pod);
    }

    fn remove(&mut self, name: &str) -> Pod {
        let pod = self.pods.remove(name).unwrap();
        self.world.set_pod(pod.uid(), None);
        pod
    }

    /// The pod goes, and a Ready one of its workload appears elsewhere.
    fn replace(&mut self, name: &str) {
        let old = self.remove(name);
        let mut new = pod(&format!("{name}.new"), "spare");
        new.id.namespace = old.id.namespace;
        self.put(new);
    }

    fn suggest(&mut self, name: &str, node: &str) {
        self.suggest_with(pod(name, node), json!({}));
    }

    fn suggest_with(&mut self, pod: Pod, fields: Value) {
        self.put(pod.clone());
        self.file(&pod.id.name, &pod, fields);
    }

    fn file(&mut self, name: &str, pod: &Pod, fields: Value) {
        let spec = json!({
            "pod": {"name": pod.id.name, "uid": pod.id.uid},
            "nodeName": pod.node_name,
            "source": "memory.available",
            "urgency": "Soft",
            "expiresAt": "2030-01-01T00:00:00Z",
        });
        let metadata = json!({"name": name, "namespace": pod.id.namespace, "uid": name, "creationTimestamp": self.now});
        let object =
            serde_json::from_value(json!({"metadata": metadata, "spec": merged(spec, fields)}))
                .unwrap();
        let suggestion = self.store(Suggestion::from(&object));
        self.docket.observe(suggestion);
    }

    /// Writes to the API server. The controller has yet to see it.
    fn store(&mut self, mut suggestion: Suggestion) -> Suggestion {
        self.version += 1;
        suggestion.version = self.version;
        self.stored.insert(suggestion.id.name.clone(), suggestion.clone());
        suggestion
    }

    fn edit(
        &mut self,
        name: &str,
        edit: impl FnOnce(&mut EvictionSuggestionSpec, &mut EvictionSuggestionStatus),
    ) -> Suggestion {
        let mut suggestion = self.stored[name].clone();
        edit(suggestion.spec.as_mut().unwrap(), &mut suggestion.status);
        self.store(suggestion)
    }

    fn decide(&mut self, name: &str, decision: Decision) {
        let suggestion = self.edit(name, |_, status| {
            (status.decision, status.decided_by) = (Some(decision), Some("ada".into()))
        });
        self.docket.observe(suggestion);
    }

    /// A new leader knows only what the API server holds.
    fn fail_over(&mut self) {
        self.docket = Docket::default();
        self.stored.values().for_each(|suggestion| self.docket.observe(suggestion.clone()));
    }

    fn plan(&mut self) -> Vec<Step> {
        let inputs = Inputs { world: &self.world, rulebook: &self.rulebook, me: "controller" };
        plan(&mut self.docket, &inputs, self.now).steps
    }

    /// What the API server does about a step.
    fn serve(&mut self, step: Step) -> (Uid, Report) {
        self.calls += 1;
        let change = match step {
            Step::Look(id, wanted) => return (id.uid, Report::Looked(self.look(&wanted))),
            Step::Write(change) => *change,
        };
        let ObjectId { name, uid, .. } = change.from.id.clone();
        if self.stored[&name].version != change.from.version {
            return (uid, Report::Outdated(change.from.version));
        }
        let written = self.store(Suggestion { status: change.to, ..change.from });
        let Some(removal) = change.removal else { return (uid, Report::Written(written)) };
        let victim =
            self.pods.get(&removal.pod.id.name).filter(|pod| pod.id == removal.pod.id).cloned();
        let attempt = match (self.answers.get(&name).cloned(), victim) {
            (Some(scripted), _) => scripted,
            (None, None) => Attempt::Missed,
            (None, Some(victim)) => {
                self.put(Pod { terminating: true, ..victim });
                self.removals.push(removal);
                Attempt::Accepted
            }
        };
        (uid, Report::Tried(written, attempt))
    }

    fn look(&self, wanted: &PodRef) -> Look {
        let pod = self.pods.get(&wanted.name).filter(|pod| pod.id.namespace == wanted.namespace);
        let sight = |pod: &Pod| Sighting {
            uid: pod.uid().clone(),
            node_name: pod.node_name.clone(),
            labels: pod.labels.clone(),
            annotations: pod.annotations.clone(),
            leaving: pod.terminating,
            placement: self.specs.get(&wanted.name).cloned().unwrap_or_default().into(),
        };
        Look { at: self.now, pod: pod.map(sight) }
    }

    fn pass(&mut self) -> bool {
        let steps = self.plan();
        let busy = !steps.is_empty();
        for step in steps {
            let (uid, report) = self.serve(step);
            self.docket.report(&uid, report, self.now);
        }
        busy
    }

    /// Runs until the planner wants nothing more, and names all pods evicted so far.
    fn settle(&mut self) -> Vec<&str> {
        assert!((0..10_000).any(|_| !self.pass()), "the planner never rests");
        self.removals.iter().map(|removal| removal.pod.id.name.as_str()).collect()
    }

    fn after(&mut self, seconds: u64) -> Vec<&str> {
        self.now += Duration::from_secs(seconds);
        self.settle()
    }

    fn status(&self, name: &str) -> (Phase, &str) {
        let status = &self.stored[name].status;
        (status.phase, status.message.as_deref().unwrap_or_default())
    }
}

const NOBODY: [&str; 0] = [];
