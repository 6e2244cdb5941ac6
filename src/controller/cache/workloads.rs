//! The workloads and volumes that only drains need to know.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

use crate::api::read_strictly;
use crate::cluster::ObjectId;
use crate::model::Workload;

/// A namespace and a name.
pub type NamespacedName = (String, String);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeploymentView {
    pub uid: String,
    pub version: String,
    pub generation: i64,
    pub replicas: u32,
    /// As its own controllers have counted them.
    pub available: u32,
    /// Its strategy forbids two pods at once.
    pub recreates: bool,
}

#[derive(Default)]
pub struct Workloads {
    pub daemon_sets: BTreeSet<NamespacedName>,
    /// By the name that a turn has for it, such as `Deployment shop/web`.
    pub deployments: HashMap<String, DeploymentView>,
    /// The Deployment that each HorizontalPodAutoscaler scales.
    pub autoscalers: BTreeMap<NamespacedName, String>,
    /// The node and the PersistentVolume of each VolumeAttachment.
    pub attachments: BTreeMap<String, (String, String)>,
    /// The claim of each PersistentVolume.
    pub claims: HashMap<String, NamespacedName>,
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

impl Workloads {
    pub fn set_daemon_set(&mut self, id: ObjectId, object: Option<DynamicObject>) {
        match object {
            Some(_) => self.daemon_sets.insert((id.namespace, id.name)),
            None => self.daemon_sets.remove(&(id.namespace, id.name)),
        };
    }

    pub fn set_deployment(&mut self, id: ObjectId, object: Option<DynamicObject>) {
        let view = object.map(|object| DeploymentView {
            uid: id.uid.to_string(),
            version: object.resource_version().unwrap_or_default(),
            generation: object.metadata.generation.unwrap_or(0),
            replicas: read_strictly(&object.data["spec"]["replicas"]).unwrap_or(1),
            available: read_strictly(&object.data["status"]["availableReplicas"]).unwrap_or(0),
            recreates: object.data["spec"]["strategy"]["type"] == "Recreate",
        });
        let key = Workload::deployment(&id.namespace, &id.name).to_string();
        match view {
            Some(view) => self.deployments.insert(key, view),
            None => self.deployments.remove(&key),
        };
    }

    pub fn set_autoscaler(&mut self, id: ObjectId, object: Option<DynamicObject>) {
        let target = object.as_ref().map(|object| &object.data["spec"]["scaleTargetRef"]);
        match target.filter(|it| it["kind"] == "Deployment").and_then(|it| text(&it["name"])) {
            Some(name) => self.autoscalers.insert((id.namespace, id.name), name),
            None => self.autoscalers.remove(&(id.namespace, id.name)),
        };
    }

    pub fn set_attachment(&mut self, id: ObjectId, object: Option<DynamicObject>) {
        let ends = object.and_then(|object| {
            let spec = &object.data["spec"];
            text(&spec["nodeName"]).zip(text(&spec["source"]["persistentVolumeName"]))
        });
        match ends {
            Some(ends) => self.attachments.insert(id.name, ends),
            None => self.attachments.remove(&id.name),
        };
    }

    pub fn set_volume(&mut self, id: ObjectId, object: Option<DynamicObject>) {
        let claim = object.as_ref().map(|object| &object.data["spec"]["claimRef"]);
        match claim.and_then(|claim| text(&claim["namespace"]).zip(text(&claim["name"]))) {
            Some(claim) => self.claims.insert(id.name, claim),
            None => self.claims.remove(&id.name),
        };
    }

    pub fn deployment(&self, namespace: &str, name: &str) -> Option<&DeploymentView> {
        self.deployments.get(&Workload::deployment(namespace, name).to_string())
    }

    /// The name of the HorizontalPodAutoscaler that scales a Deployment.
    pub fn autoscaler(&self, namespace: &str, deployment: &str) -> Option<&str> {
        (self.autoscalers.range((namespace.to_owned(), String::new())..))
            .take_while(|((is_in, _), _)| is_in == namespace)
            .find_map(|((_, name), target)| (target == deployment).then_some(name.as_str()))
    }
}
