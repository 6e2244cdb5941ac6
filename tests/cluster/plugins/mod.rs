//! Plugins that run as pods.

mod chart;
mod network;
mod pid_overuse;
mod protocol;
pub mod shipped;

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{Hog, SYSTEM_NAMESPACE, Scene, eventually, items, kubectl, program};

/// Holds Python, disk-overuse and `scripted.py`. Needs a scene to be open.
static PYTHON_IMAGE: LazyLock<String> = LazyLock::new(|| {
    let name = format!("lab.local/python:{}", std::process::id());
    program("tests/lab/lab", &format!("image {name} target/python/root")).succeeds();
    name
});

/// A third party's plugin, with the host's socket directory mounted.
fn plugin_pod(name: &str, image: &str, command: &str) -> Hog {
    let directory = "/var/lib/bailiff/plugins";
    let container = json!({
        "name": "plugin",
        "image": image,
        "command": command.split_whitespace().collect::<Vec<_>>(),
        "volumeMounts": [{"name": "sockets", "mountPath": directory}],
    });
    Hog::new(name, "idle")
        .with("securityContext", json!({}))
        .with("containers", json!([container]))
        .with("volumes", json!([{"name": "sockets", "hostPath": {"path": directory}}]))
}

fn scripted(name: &str) -> Hog {
    plugin_pod(name, &PYTHON_IMAGE, &format!("python3 /plugin/scripted.py {name}"))
}

fn bailiff_image() -> String {
    kubectl(&format!("-n {SYSTEM_NAMESPACE} get daemonset bailiff-agent --output"))
        .arg("jsonpath={.spec.template.spec.containers[0].image}")
        .succeeds()
}

pub fn rss_overuse(pod: &str) -> Hog {
    plugin_pod(pod, &bailiff_image(), "/bailiff-plugins rss-overuse --for-seconds=0")
}

/// Six times over its request.
fn glutton(name: &str) -> Hog {
    Hog::new(name, "mem 60 0").requests("10Mi")
}

/// The report on the plugin at a socket, once it has this health.
#[track_caller]
fn await_health(scene: &Scene, socket: &str, health: &str) -> Value {
    eventually(&format!("{socket} is {health}"), || {
        let report = scene.agent().explain();
        let fits = |plugin: &&Value| plugin["socket"] == socket && plugin["health"] == health;
        items(&report["plugins"]).iter().find(fits).cloned()
    })
}
