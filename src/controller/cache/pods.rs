//! All pods, by the keys that planners ask for.

use std::collections::HashMap;
use std::sync::Arc;

use super::Amounts;
use crate::model::{Pod, Pods, Uid};

#[derive(Default)]
struct Index(HashMap<String, Pods>);

impl Index {
    fn set(&mut self, key: String, pod: &Arc<Pod>, present: bool) {
        if present {
            self.0.entry(key).or_default().insert(pod.uid().clone(), Arc::clone(pod));
        } else if let Some(pods) = self.0.get_mut(&key) {
            pods.remove(pod.uid());
            if pods.is_empty() {
                self.0.remove(&key);
            }
        }
    }

    fn get<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.0.get(key).into_iter().flat_map(Pods::values)
    }
}

#[derive(Default)]
pub struct PodIndex {
    all: HashMap<Uid, Arc<Pod>>,
    by_node: Index,
    by_namespace: Index,
    by_workload: Index,
    detached: Pods,
    loads: HashMap<String, Amounts>,
}

impl PodIndex {
    pub(super) fn set(&mut self, uid: &Uid, new: Option<Arc<Pod>>) {
        let old = self.all.remove(uid);
        for (pod, present) in [(&old, false), (&new, true)] {
            let Some(pod) = pod else { continue };
            self.by_node.set(pod.node_name.clone(), pod, present);
            self.by_namespace.set(pod.id.namespace.clone(), pod, present);
            if let Some(workload) = pod.workload() {
                self.by_workload.set(workload.to_string(), pod, present);
            }
            if !pod.finished {
                let load = self.loads.entry(pod.node_name.clone()).or_default();
                if present {
                    load.add(pod)
                } else {
                    load.subtract(pod)
                }
                if load.0.values().all(|amount| *amount == 0) {
                    self.loads.remove(&pod.node_name);
                }
            }
        }
        self.detached.remove(uid);
        self.detached
            .extend(new.clone().filter(|it| it.is_detached()).map(|pod| (uid.clone(), pod)));
        self.all.extend(new.map(|pod| (pod.uid().clone(), pod)));
    }

    pub fn get(&self, uid: &str) -> Option<&Arc<Pod>> {
        self.all.get(uid)
    }

    pub fn detached(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.detached.values()
    }

    pub(super) fn uids(&self) -> impl Iterator<Item = &Uid> {
        self.all.keys()
    }

    pub fn on_node<'a>(&'a self, node: &str) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.by_node.get(node)
    }

    pub fn in_namespace<'a>(
        &'a self,
        namespace: &str,
    ) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.by_namespace.get(namespace)
    }

    pub fn of_workload<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.by_workload.get(name)
    }

    /// What the pods on a node have requested.
    pub fn load(&self, node: &str) -> Option<&Amounts> {
        self.loads.get(node)
    }
}
