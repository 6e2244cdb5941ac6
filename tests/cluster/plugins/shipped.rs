//! One shipped plugin on one node, from the chart's own templates. Unlike an upgrade of the
//! release, this disturbs no other node.

use serde_json::{Value, json};

use super::{await_health, bailiff_image};
use crate::support::{
    Run, SYSTEM_NAMESPACE, Scene, bailiff, eventually, items, kubectl, program, until,
};

pub struct ShippedPlugin<'a> {
    scene: &'a Scene,
    name: &'a str,
}

fn render(values: &Value) -> Run {
    let flags = "--kube-version 1.34.0 --show-only templates/plugins.yaml --values -";
    program(
        "helm",
        &format!("template bailiff deploy/chart --namespace {SYSTEM_NAMESPACE} {flags}"),
    )
    .input(values.to_string())
}

impl<'a> ShippedPlugin<'a> {
    /// It is removed when the scene ends.
    pub fn install(scene: &'a Scene, name: &'a str, args: &[&str]) -> Self {
        let image = bailiff_image();
        let (repository, tag) = image.rsplit_once(':').unwrap();
        let manifests = render(&json!({
            "image": {"repository": repository, "tag": tag},
            "agent": {"nodeSelector": {"kubernetes.io/hostname": scene.node}},
            "plugins": {"run": {name: {"enabled": true, "args": args}}},
        }))
        .succeeds();
        scene.afterwards(
            kubectl("delete --cascade=foreground --filename -").input(manifests.clone()),
        );
        kubectl("apply --filename -").input(manifests).succeeds();
        Self { scene, name }
    }

    #[track_caller]
    pub fn await_health(&self, health: &str) -> Value {
        await_health(self.scene, &format!("host/{0}/{0}.sock", self.name), health)
    }

    /// Waits for the node's Event about this plugin that holds `words`.
    #[track_caller]
    pub fn await_event(&self, reason: &str, words: &str) -> String {
        let node = &self.scene.node;
        let event = eventually(&format!("a {reason} Event says {words}"), || {
            let mut events = self.scene.events(&format!("Node/{node}"), reason).into_iter();
            events.find(|event| event.contains(self.name) && event.contains(words))
        });
        println!("{reason}: {event}\n{}", bailiff(&format!("explain {node}")).succeeds());
        event
    }

    /// Waits until the plugin proposes nobody, since a policy that came sooner would only count for
    /// 30 s. Returns after the plugin has been asked under the policy.
    pub fn enforce(&self) {
        let is_quiet = || items(&self.await_health("Healthy")["proposals"]).is_empty();
        until("nobody is proposed", is_quiet);
        self.scene.policy(json!({"mode": "Enforce", "plugins": {self.name: {}}}));
        self.await_rounds(1);
        assert_eq!(self.await_health("Healthy")["mode"], "Enforce");
    }

    /// The node gets one `NoVictim` Event while a threshold lasts, so a new cause needs a new start.
    pub fn await_calm(&self) {
        until("no threshold is met", || self.await_health("Healthy")["threshold"].is_null());
    }

    pub fn await_rounds(&self, count: u32) {
        let labels = [("plugin", self.name), ("method", "ThresholdMet")];
        let rounds = || self.scene.agent().metric("bailiff_plugin_calls_total", &labels);
        let enough = rounds() + f64::from(count);
        until("the rounds have passed", || rounds() >= enough);
    }

    /// Its victims in dry run, and its real ones.
    pub fn victims(&self) -> [f64; 2] {
        ["bailiff_dryrun_victims_total", "bailiff_victims_total"]
            .map(|metric| self.scene.agent().metric(metric, &[("source", self.name)]))
    }
}

#[test]
fn privileges_go_only_to_the_shipped_program_and_never_to_a_sidecar() {
    let plugin =
        |settings: Value| render(&json!({"plugins": {"run": {"kernel-tables": settings}}}));
    let privileges = ["hostPID", "SYS_PTRACE", "Unconfined", "/bailiff-plugins"];
    let ours = plugin(json!({"enabled": true})).succeeds();
    let theirs = plugin(json!({"enabled": true, "image": "example.com/mine:1"})).succeeds();
    for word in privileges {
        assert!(ours.contains(word) && !theirs.contains(word), "{word}");
    }
    let refusal = plugin(json!({"enabled": true, "runAs": "sidecar"})).fails();
    assert!(refusal.contains("plugins.run.kernel-tables.runAs must be DaemonSet"), "{refusal}");
}
