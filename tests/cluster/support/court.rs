//! Suggestions, and Node and Pod objects with no kubelet for the tests in which pressure is not the point.

use std::ops::Deref;

use serde_json::{Value, json};

use super::{Hog, Scene, eventually, get, items, kubectl};

/// A scene under the ApprovalPolicy that all tests share. A pod's label `rule` chooses its rule.
pub struct Court(Scene);

impl Deref for Court {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.0
    }
}

pub fn approval_policy(spec: Value) -> Value {
    json!({
        "apiVersion": "bailiff.dev/v1alpha1",
        "kind": "ApprovalPolicy",
        "metadata": {"name": "default"},
        "spec": spec,
    })
}

/// Server-side, because tests that run side by side may all be the first to create it.
pub fn set_approval_policy(spec: Value) {
    let manifest = approval_policy(spec).to_string();
    kubectl("apply --server-side --force-conflicts --filename -").input(manifest).succeeds();
}

/// `pod`, under the shared rule of that name.
pub fn ruled(rule: &str, mut pod: Value) -> Value {
    pod["metadata"]["labels"]["rule"] = rule.into();
    pod
}

impl Court {
    pub fn new(scene: Scene) -> Self {
        let later = k8s_openapi::jiff::Timestamp::now() + std::time::Duration::from_hours(48);
        let closed = json!({"days": [later.strftime("%a").to_string()], "start": "09:00", "end": "17:00", "timeZone": "Europe/Berlin"});
        let rules = [
            ("approve", json!({"action": "Approve"})),
            ("delete", json!({"action": "Approve", "allowDelete": true})),
            ("deny", json!({"action": "Deny"})),
            ("fit", json!({"action": "Approve", "requireFit": true})),
            ("surge", json!({"action": "Approve", "surge": true})),
            ("timeout", json!({"action": "Manual", "timeout": "2s", "onTimeout": "Approve"})),
            ("window", json!({"action": "Approve", "windows": [closed]})),
        ];
        let rules = rules.map(|(name, mut rule)| {
            rule["name"] = name.into();
            rule["match"] = json!({"podSelector": {"matchLabels": {"rule": name}}});
            rule
        });
        // Each scene's paper nodes have a queue of their own.
        let queues = json!({"maxUnavailable": 1, "perLabel": "paper"});
        let limits = json!({"cluster": 100, "perNamespace": 100});
        set_approval_policy(
            json!({"rules": rules, "maxInFlight": limits, "maxPerMinute": 1000, "maintenance": queues}),
        );
        scene.afterwards(scene.kubectl("delete evictionsuggestions --all --wait=false"));
        Self(scene)
    }

    pub fn on_one_node(name: &str) -> Self {
        Self::new(Scene::on_one_node(name))
    }

    /// Creates Ready nodes with no kubelet, and an EvictionPolicy for them alone.
    pub fn paper_nodes(&self, count: usize) -> Vec<String> {
        let names: Vec<_> = (0..count).map(|index| format!("{}-{index}", self.namespace)).collect();
        let nodes = names.iter().map(|name| {
            json!({
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {"name": name, "labels": {"paper": self.namespace}},
                "spec": {"taints": [{"key": "paper", "effect": "NoSchedule"}]},
                "status": {
                    "capacity": {"pods": "110", "memory": "1Gi"},
                    "conditions": [{"type": "Ready", "status": "True"}],
                },
            })
        });
        self.apply(nodes.chain([json!({
            "apiVersion": "bailiff.dev/v1alpha1",
            "kind": "EvictionPolicy",
            "metadata": {"name": format!("{}-paper", self.namespace)},
            "spec": {"mode": "Suggest", "nodeSelector": {"matchLabels": {"paper": self.namespace}}},
        })]));
        self.afterwards(self.kubectl("delete pods --selector paper --force"));
        names
    }

    /// A pod for a paper node. Once evicted it stays terminating, until [`Self::bury`].
    pub fn paper_pod(name: &str, node: &str) -> Value {
        let mut pod = Hog::new(name, "idle").with("nodeName", node).pod();
        pod["metadata"]["labels"]["paper"] = "true".into();
        pod
    }

    /// The names of the pods that are terminating.
    pub fn leaving(&self) -> Vec<String> {
        let pods = self.pods();
        pods.iter()
            .filter(|pod| !pod["metadata"]["deletionTimestamp"].is_null())
            .map(name_of)
            .collect()
    }

    /// Does the kubelet's part for the paper pods that are terminating.
    pub fn bury(&self) {
        let leaving = self.leaving().join(" ");
        if !leaving.is_empty() {
            self.kubectl(&format!("delete pods {leaving} --force --wait=false")).succeeds();
        }
    }

    /// A suggestion for a pod as the API server holds it, with the pod's name and labels.
    pub fn suggestion_for(pod: &Value) -> Value {
        let metadata = &pod["metadata"];
        json!({
            "apiVersion": "bailiff.dev/v1alpha1",
            "kind": "EvictionSuggestion",
            "metadata": {"name": metadata["name"], "namespace": metadata["namespace"], "labels": metadata["labels"]},
            "spec": {
                "pod": {"name": metadata["name"], "uid": metadata["uid"]},
                "nodeName": pod["spec"]["nodeName"],
                "source": "memory.available",
                "urgency": "Soft",
                "expiresAt": "2200-01-01T00:00:00Z",
            },
        })
    }

    #[track_caller]
    pub fn draft(&self, pod: &str) -> Value {
        Self::suggestion_for(&self.get(&format!("pods/{pod}")).expect("the pod exists"))
    }

    #[track_caller]
    pub fn suggest_every_pod(&self) {
        self.apply(self.pods().iter().map(Self::suggestion_for));
    }

    pub fn suggestions(&self) -> Vec<Value> {
        let path =
            format!("/apis/bailiff.dev/v1alpha1/namespaces/{}/evictionsuggestions", self.namespace);
        items(&get(&path).expect("a list")["items"]).to_vec()
    }

    /// Waits for a suggestion whose name starts with `name`, in `phase`, with `words` in its message.
    #[track_caller]
    pub fn await_status(&self, name: &str, phase: &str, words: &str) -> Value {
        eventually(&format!("{name} is {phase} and says {words:?}"), || {
            self.suggestions().into_iter().find(|suggestion| {
                let status = &suggestion["status"];
                name_of(suggestion).starts_with(name)
                    && status["phase"] == phase
                    && status["message"].as_str().is_some_and(|message| message.contains(words))
            })
        })
    }

    pub fn patch(&self, name: &str, patch: Value) -> super::Run {
        let part = if patch["status"].is_null() { "" } else { "--subresource status" };
        self.kubectl(&format!("patch evictionsuggestion {name} {part} --type merge --patch"))
            .arg(&patch.to_string())
    }

    /// `bailiff` in the scene's namespace.
    pub fn bailiff(&self, words: &str) -> super::Run {
        super::bailiff(&format!("{words} --namespace {}", self.namespace))
    }
}

pub fn name_of(object: &Value) -> String {
    object["metadata"]["name"].as_str().expect("an object has a name").to_owned()
}
