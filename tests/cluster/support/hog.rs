//! Workloads. Each runs tests/lab/hog.c, which takes memory, disk, inodes or PIDs.

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Hog {
    pub name: String,
    /// The pod's spec, for what the methods do not cover.
    pub spec: Value,
}

impl Hog {
    /// `arguments` are hog's own: `mem 500 20` takes 500 MiB at 20 MiB a second.
    pub fn new(name: &str, arguments: &str) -> Self {
        let command: Vec<_> = ["hog"].into_iter().chain(arguments.split_whitespace()).collect();
        let spec = json!({
            "automountServiceAccountToken": false,
            "securityContext": {"runAsUser": 1000},
            "containers": [{
                "name": "hog",
                "image": "lab.local/tools:1",
                "command": command,
                "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
            }],
            "volumes": [{"name": "scratch", "emptyDir": {}}],
        });
        Self { name: name.to_owned(), spec }
    }

    /// Runs a shell script instead, which may call hog.
    pub fn script(name: &str, script: &str) -> Self {
        let mut hog = Self::new(name, "");
        hog.spec["containers"][0]["command"] = json!(["sh", "-ec", script]);
        hog
    }

    /// Holds `mib` of memory within its request: it makes a node small, and is no victim.
    pub fn ballast(mib: u32) -> Self {
        Self::new("ballast", &format!("mem {mib} 0")).requests(&format!("{}Mi", mib + 20))
    }

    /// The MiB of a plain `mem MIB 0`.
    pub fn takes_at_once(&self) -> Option<&str> {
        match super::items(&self.spec["containers"][0]["command"]) {
            [_, mode, mib, rate] if mode == "mem" && rate == "0" => mib.as_str(),
            _ => None,
        }
    }

    pub fn requests(mut self, memory: &str) -> Self {
        self.spec["containers"][0]["resources"] = json!({"requests": {"memory": memory}});
        self
    }

    pub fn limited_to(mut self, memory: &str) -> Self {
        self.spec["containers"][0]["resources"] = json!({"limits": {"memory": memory}});
        self
    }

    /// Runs `script` in a shell first. Its `$0` is the hog's name.
    fn after(mut self, script: &str) -> Self {
        let container = &mut self.spec["containers"][0];
        container["args"] = container["command"].take();
        container["command"] = json!(["sh", "-c", format!(r#"{script}; exec "$@""#), self.name]);
        self
    }

    /// Waits for `Scene::release` before it hogs.
    pub fn held(self) -> Self {
        self.after("until [ -e /scratch/released ]; do sleep 0.1; done")
    }

    /// Hogs only the first time that it starts on a node. A restart or a replacement idles.
    pub fn only_once(mut self) -> Self {
        self = self.after(r#"mkdir "/once/$NAMESPACE.$0" || exec hog idle"#);
        let container = &mut self.spec["containers"][0];
        let namespace = json!({"fieldRef": {"fieldPath": "metadata.namespace"}});
        container["env"] = json!([{"name": "NAMESPACE", "valueFrom": namespace}]);
        container["volumeMounts"] = json!([{"name": "once", "mountPath": "/once"}]);
        // Only root may write to a folder that the kubelet makes on the node.
        let folder = json!({"path": "/run/once", "type": "DirectoryOrCreate"});
        self.with("volumes", json!([{"name": "once", "hostPath": folder}]))
            .with("securityContext", json!({}))
    }

    /// With no emptyDir, so that a drain needs no option.
    pub fn without_scratch(mut self) -> Self {
        self.spec["containers"][0]["volumeMounts"] = json!([]);
        self.with("volumes", json!([]))
    }

    /// Sets a field of the pod's spec.
    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.spec[field] = value.into();
        self
    }

    /// A pod template, labelled `app: NAME`.
    pub fn template(&self) -> Value {
        json!({"metadata": {"labels": {"app": self.name}}, "spec": self.spec})
    }

    pub fn pod(&self) -> Value {
        let metadata = json!({"name": self.name, "labels": {"app": self.name}});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": self.spec})
    }

    pub fn deployment(&self, replicas: u32) -> Value {
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": self.name},
            "spec": {
                "replicas": replicas,
                "selector": {"matchLabels": {"app": self.name}},
                "template": self.template(),
            },
        })
    }
}

/// A PodDisruptionBudget that keeps at least one of the pods labelled `app: APP`.
pub fn budget(name: &str, app: &str) -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name},
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}},
    })
}
