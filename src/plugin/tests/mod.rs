//! The host against plugins on real Unix sockets.

mod auth;
mod calls;
mod conformance;
mod isolation;
mod proposals;
mod registration;
mod scripted;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use prometheus::{Registry, TextEncoder};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::scripted::ScriptedPlugin;
use super::{NodeSnapshot, PluginHost, PluginMetrics};
use crate::api::{EffectivePolicy, EvictionPolicy};
use crate::model::{Health, PluginStatus, Pod, PodRef, Proposals};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

/// A pod whose UID is its name.
fn pod(name: &str) -> Pod {
    let id = PodRef { namespace: "default".into(), name: name.into(), uid: name.into() };
    Pod { id, ..Pod::default() }
}

fn node(pods: impl IntoIterator<Item = Pod>) -> NodeSnapshot {
    let pods = pods.into_iter().map(|pod| (pod.uid().clone(), Arc::new(pod)));
    NodeSnapshot { pods: Arc::new(pods.collect()), ..NodeSnapshot::new("node1", PATIENCE) }
}

fn policy(spec: Value) -> Arc<EffectivePolicy> {
    let object = json!({"metadata": {"name": "test"}, "spec": spec});
    Arc::new(EvictionPolicy::from_value(object).unwrap().effective().unwrap())
}

/// A running host on a node with the pods `a`, `b` and `c`.
struct TestHost {
    directory: tempfile::TempDir,
    registry: Registry,
    node: NodeSnapshot,
    snapshots: watch::Sender<Arc<NodeSnapshot>>,
    proposals: watch::Receiver<Arc<Proposals>>,
    host: JoinSet<()>,
}

impl TestHost {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(adjust: impl FnOnce(&mut PluginHost)) -> Self {
        let node = node(["a", "b", "c"].map(pod));
        let mut rig = Self {
            directory: tempfile::tempdir().unwrap(),
            registry: Registry::new(),
            snapshots: watch::Sender::new(Arc::new(NodeSnapshot::new("node1", Duration::ZERO))),
            proposals: watch::channel(Arc::default()).1,
            node,
            host: JoinSet::new(),
        };
        rig.restart(adjust);
        rig
    }

    fn restart(&mut self, adjust: impl FnOnce(&mut PluginHost)) {
        self.registry = Registry::new();
        let metrics = Arc::new(PluginMetrics::register(&self.registry).unwrap());
        let mut host = PluginHost::new(self.directory.path().into(), metrics);
        host.timing.scan = Duration::from_millis(5);
        host.timing.min_back_off = Duration::from_millis(5);
        adjust(&mut host);
        let (output, proposals) = watch::channel(Arc::default());
        (self.proposals, self.host) = (proposals, JoinSet::new());
        self.host.spawn(host.run(self.snapshots.subscribe(), output));
    }

    fn path(&self, file: &str) -> PathBuf {
        self.directory.path().join(file)
    }

    /// A plugin that has registered, and has had no round yet.
    async fn plugin(&self, name: &str) -> ScriptedPlugin {
        let plugin = ScriptedPlugin::listen(&self.path(name), name);
        self.wait(|rig| rig.status(name).is_some()).await;
        plugin
    }

    fn now(&self) -> Arc<Proposals> {
        self.proposals.borrow().clone()
    }

    /// The UIDs proposed.
    fn victims(&self) -> Vec<String> {
        self.now().victims.iter().map(|victim| victim.pod.to_string()).collect()
    }

    fn status(&self, socket: &str) -> Option<PluginStatus> {
        self.now().plugins.iter().find(|plugin| plugin.socket == socket).cloned()
    }

    fn is(&self, socket: &str, health: Health) -> bool {
        self.status(socket).is_some_and(|status| status.health == health)
    }

    fn problem(&self, socket: &str) -> String {
        self.status(socket).and_then(|status| status.problem).unwrap_or_default()
    }

    /// The sum of the series of `bailiff_plugin_<name>` that have all these label values.
    fn metric(&self, name: &str, values: &[&str]) -> f64 {
        let text = TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap();
        let series =
            text.lines().filter(|line| line.starts_with(&format!("bailiff_plugin_{name}")));
        let series =
            series.filter(|line| values.iter().all(|v| line.contains(&format!("\"{v}\""))));
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// Starts a round, a second after the last by the snapshots' clock.
    fn tick(&mut self) {
        self.node.at += Duration::from_secs(1);
        self.node.valid_until = self.node.at + PATIENCE;
        self.snapshots.send_replace(Arc::new(self.node.clone()));
    }

    /// One whole round of a plugin that makes `calls` calls in it.
    async fn round(&mut self, name: &str, calls: usize) {
        let expected = self.metric("calls_total", &[name]) + calls as f64;
        self.tick();
        self.wait(|rig| rig.metric("calls_total", &[name]) >= expected).await;
    }

    async fn wait(&self, done: impl Fn(&Self) -> bool) {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        while !done(self) {
            assert!(tokio::time::Instant::now() < deadline, "gave up at {:#?}", self.now());
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    async fn rounds_until(&mut self, done: impl Fn(&Self) -> bool) {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        while !done(self) {
            assert!(tokio::time::Instant::now() < deadline, "gave up at {:#?}", self.now());
            self.tick();
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}
