//! One test's share of the cluster: a namespace, and nodes with freshly started agents.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;
use std::time::Instant;

use serde_json::{Value, json};

use super::agent::is_ready;
use super::command::Run;
use super::lease::Lease;
use super::{
    Agent, Hog, SYSTEM_NAMESPACE, apply, eventually, fetch, get, items, kubectl, on_node, until,
};

/// Marks what a scene created, so that it can be found again outside the namespace.
const SCENE_LABEL: &str = "test.bailiff.dev/scene";

static NODE_WITHOUT_AGENT: OnceLock<String> = OnceLock::new();

pub struct Scene {
    /// Also the name of the scene's policy.
    pub namespace: String,
    /// The first of [`Self::nodes`].
    pub node: String,
    lease: Lease,
    kinds_created: RefCell<Vec<String>>,
    undo: RefCell<Vec<Run>>,
    opened: Instant,
    /// The time of the last line in the kernel's log when the scene first read it.
    pub(super) kernel_log_seen: OnceCell<f64>,
}

impl Scene {
    /// For a test that touches only its node and its namespace. Others run beside it.
    pub fn on_one_node(name: &str) -> Self {
        Self::open(name, Lease::one())
    }

    /// For a test that needs several nodes or affects them all. It runs alone.
    pub fn on_whole_cluster(name: &str) -> Self {
        Self::open(name, Lease::all())
    }

    fn open(name: &str, lease: Lease) -> Self {
        // Otherwise each later test would wait in vain, and the run would end with no report.
        if let Some(node) = NODE_WITHOUT_AGENT.get() {
            panic!("an earlier test has left {node} without an agent");
        }
        // The process id keeps a second run on the same cluster clear of the first one's Events.
        let namespace = format!("{name}-{}", std::process::id());
        let scene = Self {
            node: lease.0[0].clone(),
            namespace,
            lease,
            kinds_created: RefCell::default(),
            undo: RefCell::default(),
            opened: Instant::now(),
            kernel_log_seen: OnceCell::new(),
        };
        kubectl(&format!("create namespace {}", scene.namespace)).succeeds();
        until("pods can be created", || scene.get("serviceaccounts/default").is_some());
        for node in scene.nodes() {
            if let Err(timeout) = catch_unwind(|| Agent::of(node)) {
                NODE_WITHOUT_AGENT.get_or_init(|| node.clone());
                resume_unwind(timeout);
            }
        }
        scene
    }

    pub fn nodes(&self) -> &[String] {
        &self.lease.0
    }

    pub fn agent(&self) -> Agent {
        Agent::of(&self.node)
    }

    /// kubectl in the scene's namespace.
    pub fn kubectl(&self, words: &str) -> Run {
        kubectl(&format!("--namespace {} {words}", self.namespace))
    }

    /// An object or a list of the core API in the scene's namespace, such as `pods/leak`.
    pub fn get(&self, path: &str) -> Option<Value> {
        get(&format!("/api/v1/namespaces/{}/{path}", self.namespace))
    }

    /// Creates or updates objects of any kind. They are deleted when the scene ends.
    #[track_caller]
    pub fn apply(&self, manifests: impl IntoIterator<Item = Value>) {
        let mut manifests: Vec<_> = manifests.into_iter().collect();
        for manifest in &mut manifests {
            manifest["metadata"]["namespace"] = self.namespace.as_str().into();
            manifest["metadata"]["labels"][SCENE_LABEL] = self.namespace.as_str().into();
            let kind = manifest["kind"].as_str().expect("a manifest has a kind");
            self.kinds_created.borrow_mut().push(kind.to_owned());
        }
        apply(&json!({"apiVersion": "v1", "kind": "List", "items": manifests})).succeeds();
    }

    /// Runs a command when the scene ends, even if the test has failed.
    pub fn afterwards(&self, undo: Run) {
        self.undo.borrow_mut().push(undo);
    }

    /// Applies an EvictionPolicy for the scene's nodes, and waits until their agents have it.
    #[track_caller]
    pub fn policy(&self, spec: Value) {
        let mode = spec["mode"].as_str().unwrap_or("DryRun").to_owned();
        self.apply([self.policy_manifest(spec)]);
        for agent in self.nodes().iter().map(|node| Agent::of(node)) {
            until("the agent has the policy", || {
                let explained = agent.explain();
                explained["policy"] == *self.namespace && explained["mode"] == *mode
            });
        }
    }

    pub fn policy_manifest(&self, mut spec: Value) -> Value {
        let hosts =
            json!({"key": "kubernetes.io/hostname", "operator": "In", "values": self.nodes()});
        spec["nodeSelector"] = json!({"matchExpressions": [hosts]});
        if spec["transitionPeriod"].is_null() {
            spec["transitionPeriod"] = "3s".into();
        }
        json!({
            "apiVersion": "bailiff.dev/v1alpha1",
            "kind": "EvictionPolicy",
            "metadata": {"name": self.namespace},
            "spec": spec,
        })
    }

    /// Binds a hog to the scene's node, whatever the node's taints.
    pub fn place(&self, hog: Hog) -> Hog {
        hog.with("nodeName", self.node.as_str())
    }

    /// Creates pods on the scene's node, without waiting: they may not live long.
    #[track_caller]
    pub fn launch(&self, hogs: impl IntoIterator<Item = Hog>) {
        self.apply(hogs.into_iter().map(|hog| self.place(hog).pod()));
    }

    /// Creates pods on the scene's node, and waits until they run and hold what they take at once.
    #[track_caller]
    pub fn start(&self, hogs: impl IntoIterator<Item = Hog>) {
        let hogs: Vec<_> = hogs.into_iter().collect();
        self.launch(hogs.iter().cloned());
        until("the pods run", || {
            let running = self.untouched_pods();
            hogs.iter().all(|hog| running.contains(&hog.name))
        });
        hogs.iter().for_each(|hog| self.await_filled(hog));
    }

    /// A pod is Ready before it has its memory, by seconds on a busy machine.
    #[track_caller]
    pub fn await_filled(&self, hog: &Hog) {
        let Some(mib) = hog.takes_at_once() else { return };
        let (namespace, name) = (&self.namespace, &hog.name);
        let log = format!("/api/v1/namespaces/{namespace}/pods/{name}/log?tailLines=1");
        until(&format!("{name} has its memory"), || {
            fetch(&log).is_ok_and(|line| line.ends_with(&format!(" {mib}\n")))
        });
    }

    /// The command that lets a [`Hog::held`] pod go. It works without the API server.
    pub fn release(&self, pod: &str) -> Run {
        let pod = self.get(&format!("pods/{pod}")).expect("the pod exists");
        let text = |pointer| pod.pointer(pointer).and_then(Value::as_str).expect("the pod runs");
        let volumes = format!("/var/lib/kubelet/pods/{}/volumes", text("/metadata/uid"));
        let script = format!("touch {volumes}/kubernetes.io~empty-dir/scratch/released");
        on_node(text("/spec/nodeName"), &script)
    }

    pub fn pods(&self) -> Vec<Value> {
        items(&self.get("pods").expect("a list")["items"]).to_vec()
    }

    /// The names, in order, of the pods that are ready and were never restarted.
    pub fn untouched_pods(&self) -> Vec<String> {
        let pods = self.pods();
        pods.iter()
            .filter(|pod| {
                is_ready(pod) && pod["status"]["containerStatuses"][0]["restartCount"] == 0
            })
            .filter_map(|pod| pod["metadata"]["name"].as_str().map(String::from))
            .collect()
    }

    #[track_caller]
    pub fn await_gone(&self, pod: &str) {
        until(&format!("{pod} is gone"), || self.get(&format!("pods/{pod}")).is_none());
    }

    /// The messages of the Events with a reason about an object, which is given as `Kind/name`.
    /// Each is there as often as it was counted.
    pub fn events(&self, object: &str, reason: &str) -> Vec<String> {
        let (kind, name) = object.split_once('/').expect("Kind/name");
        let list = get(&format!(
            "/api/v1/events?fieldSelector=involvedObject.kind={kind},involvedObject.name={name},\
             reason={reason}"
        ));
        items(&list.expect("a list")["items"])
            .iter()
            .filter(|event| {
                event["involvedObject"]["namespace"].as_str().is_none_or(|is| is == self.namespace)
            })
            .filter_map(|event| Some((event["message"].as_str()?, event["count"].as_u64())))
            .flat_map(|(message, count)| vec![message.to_owned(); count.unwrap_or(1) as usize])
            .collect()
    }

    #[track_caller]
    pub fn await_event(&self, object: &str, reason: &str) -> String {
        eventually(&format!("{object} has the Event {reason}"), || {
            self.events(object, reason).into_iter().next()
        })
    }

    /// The names, in order, of the scene's pods that have an Event with this reason.
    pub fn pods_with_event(&self, reason: &str) -> Vec<String> {
        let path = format!("events?fieldSelector=involvedObject.kind=Pod,reason={reason}");
        let list = self.get(&path).expect("a list");
        let names =
            items(&list["items"]).iter().filter_map(|it| it["involvedObject"]["name"].as_str());
        let names: BTreeSet<_> = names.map(String::from).collect();
        names.into_iter().collect()
    }

    /// Waits for the first pods to be killed, so that a wrong victim fails a test at once.
    #[track_caller]
    pub fn await_killed(&self) -> Vec<String> {
        until("a pod is killed", || !self.pods_with_event("Killed").is_empty());
        self.pods_with_event("Killed")
    }

    /// Checks that the first pod to be killed is `victim`, and that the pressure ends with it.
    #[track_caller]
    pub fn assert_kills_only(&self, victim: &str, spared: &[&str]) {
        assert_eq!(self.await_killed(), [victim]);
        self.await_gone(victim);
        self.await_marks(&[]);
        assert_eq!(self.untouched_pods(), spared);
        assert_eq!(self.victims(&[]), 1.0);
    }

    /// bailiff's taints (`key:effect`) and conditions (their type) on the scene's node.
    pub fn marks(&self) -> Vec<String> {
        marks(&self.node)
    }

    #[track_caller]
    pub fn await_marks(&self, expected: &[&str]) {
        until(&format!("the node's marks are {expected:?}"), || self.marks() == expected);
    }

    /// It depends on the images that earlier tests have loaded, so no test may assume it.
    pub fn free_disk_mib(&self) -> u64 {
        let free = self.sh("df -m --output=avail /var/lib | tail -n 1").succeeds();
        free.trim().parse().expect("df prints a number")
    }

    /// Creates a PriorityClass and returns its name.
    pub fn priority_class(&self, value: i32) -> String {
        let name = format!("{}-{value}", self.namespace);
        self.apply([json!({
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": name},
            "value": value,
        })]);
        name
    }

    /// The lab's API server, like GKE's, admits a critical pod only under a quota.
    pub fn admit_critical_pods(&self) {
        let classes = ["system-node-critical", "system-cluster-critical"];
        let scope = json!({"scopeName": "PriorityClass", "operator": "In", "values": classes});
        let spec = json!({"hard": {"pods": "100"}, "scopeSelector": {"matchExpressions": [scope]}});
        self.apply([json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "critical"}, "spec": spec})]);
        let mut probe = Hog::new("probe", "idle").with("priorityClassName", classes[0]).pod();
        probe["metadata"]["namespace"] = self.namespace.as_str().into();
        until("the quota is in force", || apply(&probe).arg("--dry-run=server").output().is_ok());
    }

    /// The victims that the node's agent has counted, among the series that have `labels`.
    pub fn victims(&self, labels: &[(&str, &str)]) -> f64 {
        self.agent().metric("bailiff_victims_total", labels)
    }

    fn report(&self) {
        let print = |title: &str, run: Run| {
            println!("---- {title}\n{}", run.output().unwrap_or_else(|error| error));
        };
        print("pods", self.kubectl("get pods --output wide"));
        print("events", self.kubectl("get events"));
        let ours = format!("--namespace {SYSTEM_NAMESPACE}");
        let pods = kubectl(&format!("{ours} get pods --no-headers --output"))
            .arg("custom-columns=:metadata.name,:spec.nodeName");
        for line in pods.succeeds().lines() {
            let (pod, node) = line.split_once(' ').expect("two columns");
            if !pod.starts_with("bailiff-agent") || self.nodes().iter().any(|n| n == node.trim()) {
                print(line, kubectl(&format!("{ours} logs {pod} --all-containers --tail 200")));
            }
        }
    }

    /// Leaves the nodes as they were found. Deleting the namespace as well would only take time.
    fn clear(&self) {
        let mut kinds = self.kinds_created.take();
        kinds.sort();
        kinds.dedup();
        let delete = |kinds: &[String]| {
            if !kinds.is_empty() {
                let selector = format!("--selector {SCENE_LABEL}={}", self.namespace);
                // The kubelet does not shorten a grace period that has begun.
                let flags = "--grace-period 1 --wait=false";
                self.kubectl(&format!("delete {} {selector} {flags}", kinds.join(","))).succeeds();
            }
        };
        // The policy goes last, since its short transition period is what lifts the marks.
        let (policies, others): (Vec<_>, Vec<_>) =
            kinds.into_iter().partition(|kind| kind == "EvictionPolicy");
        delete(&others);
        until("the scene's pods are gone", || {
            self.kubectl("delete pods --all --grace-period 1 --wait=false").succeeds();
            self.pods().is_empty()
        });
        until("the nodes are unmarked", || self.nodes().iter().all(|node| marks(node).is_empty()));
        delete(&policies);
        for node in self.nodes() {
            Agent::of(node).reset();
            let about_node = format!("involvedObject.kind=Node,involvedObject.name={node}");
            kubectl("delete --raw")
                .arg(&format!("/api/v1/namespaces/kube-system/events?fieldSelector={about_node}"))
                .succeeds();
        }
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        let failed = std::thread::panicking();
        // First of all, since it may be what brings the API server back.
        let undone: Vec<_> = self.undo.take().into_iter().rev().map(Run::output).collect();
        // A panic that left this function during another one would end the whole run.
        if failed {
            let _ = catch_unwind(AssertUnwindSafe(|| self.report()));
        }
        let cleared = catch_unwind(AssertUnwindSafe(|| self.clear()));
        // Written past the capture: a test's own time is mostly spent waiting for a node.
        let held = self.opened.elapsed();
        let _ = writeln!(std::io::stderr(), "scene {} took {held:.0?}", self.namespace);
        let tidy = cleared.is_ok() && undone.iter().all(Result::is_ok);
        assert!(failed || tidy, "the scene could not be cleared: {undone:?}");
    }
}

fn marks(node: &str) -> Vec<String> {
    let node = get(&format!("/api/v1/nodes/{node}")).expect("the node exists");
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let taints = items(&node["spec"]["taints"])
        .iter()
        .map(|taint| format!("{}:{}", text(&taint["key"]), text(&taint["effect"])));
    let conditions = items(&node["status"]["conditions"]).iter().map(|it| text(&it["type"]));
    taints.chain(conditions).filter(|mark| mark.to_lowercase().starts_with("bailiff")).collect()
}
