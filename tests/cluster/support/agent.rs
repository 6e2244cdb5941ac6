//! The agent of one node, seen from outside.

use serde_json::Value;

use super::{SYSTEM_NAMESPACE, eventually, fetch, get, items, kubectl, lab_file, on_node};

#[derive(Clone)]
pub struct Agent {
    pub pod: String,
    node: String,
}

impl Agent {
    /// Waits until the node has an agent that is ready.
    pub fn of(node: &str) -> Self {
        let path = format!(
            "/api/v1/namespaces/{SYSTEM_NAMESPACE}/pods?fieldSelector=spec.nodeName={node}\
             &labelSelector=app.kubernetes.io/component=agent"
        );
        eventually(&format!("{node} has a ready agent"), || {
            let pods = get(&path)?;
            let live = |pod: &&Value| pod["metadata"]["deletionTimestamp"].is_null();
            let pod = items(&pods["items"]).iter().find(live)?;
            let pod = pod["metadata"]["name"].as_str()?.to_owned();
            let agent = Self { pod, node: node.to_owned() };
            // Asked directly, since the kubelet's probe comes seconds later.
            agent.request("/readyz").ok().map(|_| agent)
        })
    }

    /// Deletes the pod. The DaemonSet starts one that finds this one's state, as after an upgrade.
    pub fn replace(self) {
        kubectl(&format!("-n {SYSTEM_NAMESPACE} delete pod {} --wait=false", self.pod)).succeeds();
    }

    /// Deletes the pod and its state. The DaemonSet starts one that remembers nothing.
    pub fn reset(self) {
        // Moved, not emptied: the old agent writes until it ends, and its mount follows the folder.
        let state = state_folder();
        let script = format!("rm -rf {state}.old; [ ! -d {state} ] || mv {state} {state}.old");
        on_node(&self.node, &script).succeeds();
        self.replace();
    }

    /// Waits until the state on the node is newer than all that the agent knows now.
    pub fn await_checkpoint(&self) {
        on_node(&self.node, "touch /run/now").succeeds();
        let newer = format!("[ {}/state.v1 -nt /run/now ]", state_folder());
        eventually("the agent has saved its state", || on_node(&self.node, &newer).output().ok());
    }

    /// The MiB that the node's pods can still have.
    pub fn available_mib(&self) -> u64 {
        eventually("the agent has read the memory", || {
            let report = self.explain();
            let signals = items(&report["signals"]);
            let signal = signals.iter().find(|it| it["signal"] == "allocatableMemory.available")?;
            Some(signal["available"].as_u64()? >> 20)
        })
    }

    pub fn fetch(&self, endpoint: &str) -> String {
        self.request(endpoint).expect("the agent answers")
    }

    fn request(&self, endpoint: &str) -> kube::Result<String> {
        let pod = &self.pod;
        let path = format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/pods/{pod}:9743/proxy{endpoint}");
        fetch(&path)
    }

    pub fn explain(&self) -> Value {
        serde_json::from_str(&self.fetch("/explain")).expect("/explain is JSON")
    }

    /// This agent's calls to the API server so far, from the audit log, as `verb resource`.
    pub fn api_calls(&self) -> Vec<String> {
        let log = std::fs::read_to_string(lab_file("audit.log")).expect("the lab keeps one");
        log.lines()
            // The last line may be half written.
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|call| {
                call["user"]["extra"]["authentication.kubernetes.io/pod-name"][0] == *self.pod
            })
            .map(|call| {
                format!("{} {}", call["verb"], call["objectRef"]["resource"]).replace('"', "")
            })
            .collect()
    }

    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        metric_in(&self.fetch("/metrics"), name, labels)
    }
}

/// Where the chart's agent keeps what outlives its pod, on its node.
fn state_folder() -> String {
    format!("/run/bailiff/{SYSTEM_NAMESPACE}")
}

/// The sum of a metric's series that have all of `labels`.
pub fn metric_in(scrape: &str, name: &str, labels: &[(&str, &str)]) -> f64 {
    scrape
        .lines()
        .filter_map(|line| line.rsplit_once(' '))
        .filter(|(series, _)| series.split('{').next() == Some(name))
        .filter(|(series, _)| {
            labels.iter().all(|(key, value)| series.contains(&format!("{key}=\"{value}\"")))
        })
        .map(|(_, value)| value.parse::<f64>().expect("a sample is a number"))
        .sum()
}

pub fn is_ready(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_null()
        && items(&pod["status"]["conditions"])
            .iter()
            .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}
