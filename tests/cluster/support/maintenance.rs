//! What the tests of drains share.

use serde_json::{Value, json};

use super::{Scene, eventually, get, kubectl, name_of};

/// The NodeMaintenance of that name, or null.
pub fn maintenance(name: &str) -> Value {
    get(&format!("/apis/bailiff.dev/v1alpha1/nodemaintenances/{name}")).unwrap_or_default()
}

pub fn maintenance_manifest(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "bailiff.dev/v1alpha1", "kind": "NodeMaintenance", "metadata": {"name": name}, "spec": spec})
}

/// Waits for the Drained condition to have this reason and these words, and returns the status.
#[track_caller]
pub fn await_stage(name: &str, reason: &str, words: &str) -> Value {
    eventually(&format!("{name} is {reason} and says {words:?}"), || {
        let status = maintenance(name)["status"].take();
        let condition = &status["conditions"][0];
        (condition["reason"] == reason && condition["message"].as_str()?.contains(words))
            .then_some(status)
    })
}

pub fn cordoned(node: &str) -> bool {
    get(&format!("/api/v1/nodes/{node}")).expect("the node exists")["spec"]["unschedulable"] == true
}

/// Gives the nodes back when the scene ends.
pub fn hand_back(scene: &Scene, nodes: &[String]) {
    let nodes = nodes.join(" ");
    scene.afterwards(kubectl(&format!("uncordon {nodes}")));
    scene.afterwards(kubectl(&format!(
        "delete nodemaintenances {nodes} --ignore-not-found --timeout 60s"
    )));
}

/// Gives a pod a controller of its own, which never replaces it.
pub fn managed(mut pod: Value) -> Value {
    let name = name_of(&pod);
    pod["metadata"]["ownerReferences"] = json!([
        {"apiVersion": "test.bailiff.dev/v1", "kind": "Widget", "name": name, "uid": name, "controller": true}
    ]);
    pod
}
