//! The planner against a scripted cluster and a virtual clock.

mod bad_input;
mod budgets;
mod ends;
mod fit;
mod halts;
mod histories;
mod rules;
mod surges;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::PodSpec;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::change::{ApprovalCall, ApprovedRemoval};
use super::entry::{EvictionResult, LivePod, PodRead};
use super::plan::{ApprovalInputs, plan};
use super::store::{ApprovalResult, SuggestionStore};
use crate::api::{Decision, EvictionSuggestionSpec, EvictionSuggestionStatus, Phase};
use crate::cluster::{ObjectId, Suggestion};
use crate::controller::cache::{
    Amounts, ClusterCache, Departure, EffectiveApprovalPolicy, Labels, NodeView,
};
use crate::model::{DETACHED_TEMPLATE_HASH, Owner, Pod, PodRef, TEMPLATE_HASH, Uid};

/// A suggestion has its pod's name and UID, unless a test says otherwise.
struct Cluster {
    now: Timestamp,
    cache: ClusterCache,
    drains: Vec<Departure>,
    store: SuggestionStore,
    /// What the API server holds.
    stored: BTreeMap<String, Suggestion>,
    pods: BTreeMap<String, Pod>,
    specs: HashMap<String, PodSpec>,
    version: u64,
    answers: HashMap<String, EvictionResult>,
    removals: Vec<ApprovedRemoval>,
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
    let allocatable = Amounts([("pods".into(), 110), ("memory".into(), 1000)].into());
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
        let mut cache = ClusterCache::new("bailiff-system");
        cache.approval_policy = EffectiveApprovalPolicy::read(&policy);
        Self {
            now: "2027-01-04T12:00:00Z".parse().unwrap(),
            cache,
            drains: Vec::new(),
            store: SuggestionStore::default(),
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
        if self.cache.node(&pod.node_name).is_none() {
            self.cache.set_node(&pod.node_name, Some(node()));
        }
        self.cache.namespaces.entry(pod.id.namespace.clone()).or_default();
        self.cache.set_pod(pod.uid(), Some(Arc::new(pod.clone())));
        self.pods.insert(pod.id.name.clone(), pod);
    }

    fn remove(&mut self, name: &str) -> Pod {
        let pod = self.pods.remove(name).unwrap();
        self.cache.set_pod(pod.uid(), None);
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
        self.store.observe(suggestion);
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
        self.store.observe(suggestion);
    }

    /// A new leader knows only what the API server holds.
    fn fail_over(&mut self) {
        self.store = SuggestionStore::default();
        self.stored.values().for_each(|suggestion| self.store.observe(suggestion.clone()));
    }

    fn plan(&mut self) -> Vec<ApprovalCall> {
        let inputs = ApprovalInputs { cache: &self.cache, drains: &self.drains, me: "controller" };
        plan(&mut self.store, &inputs, self.now).calls
    }

    /// What the API server does about a step.
    fn serve(&mut self, step: ApprovalCall) -> (Uid, ApprovalResult) {
        self.calls += 1;
        let change = match step {
            ApprovalCall::ReadPod(id, wanted) => {
                return (id.uid, ApprovalResult::PodRead(self.read(&wanted)));
            }
            ApprovalCall::Detach(id, pod) => {
                let mut pod = self.pods[&pod.id.name].clone();
                let hash = pod.labels.remove(TEMPLATE_HASH).unwrap();
                pod.labels.insert(DETACHED_TEMPLATE_HASH.into(), hash);
                self.put(pod);
                return (id.uid, ApprovalResult::Detached);
            }
            ApprovalCall::Write(change) => *change,
        };
        let ObjectId { name, uid, .. } = change.from.id.clone();
        if self.stored[&name].version != change.from.version {
            return (uid, ApprovalResult::Outdated(change.from.version));
        }
        let written = self.store(Suggestion { status: change.to, ..change.from });
        let Some(removal) = change.removal else { return (uid, ApprovalResult::Written(written)) };
        let victim =
            self.pods.get(&removal.pod.id.name).filter(|pod| pod.id == removal.pod.id).cloned();
        let attempt = match (self.answers.get(&name).cloned(), victim) {
            (Some(scripted), _) => scripted,
            (None, None) => EvictionResult::Missed,
            (None, Some(victim)) => {
                self.put(Pod { terminating: true, ..victim });
                self.removals.push(removal);
                EvictionResult::Accepted
            }
        };
        (uid, ApprovalResult::Tried(written, attempt))
    }

    fn read(&self, wanted: &PodRef) -> PodRead {
        let pod = self.pods.get(&wanted.name).filter(|pod| pod.id.namespace == wanted.namespace);
        let sight = |pod: &Pod| LivePod {
            uid: pod.uid().clone(),
            node_name: pod.node_name.clone(),
            labels: pod.labels.clone(),
            annotations: pod.annotations.clone(),
            leaving: pod.terminating,
            placement: self.specs.get(&wanted.name).cloned().unwrap_or_default().into(),
        };
        PodRead { at: self.now, pod: pod.map(sight) }
    }

    fn pass(&mut self) -> bool {
        let steps = self.plan();
        let busy = !steps.is_empty();
        for step in steps {
            let (uid, report) = self.serve(step);
            self.store.report(&uid, report, self.now);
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
