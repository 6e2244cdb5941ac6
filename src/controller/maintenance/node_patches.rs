//! Keeps one patch at a time under way for each node, until the watch has shown it.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::cluster::CallError;
use crate::controller::after;
use crate::controller::cache::{ClusterCache, NodeView};

/// How long to wait for the watch to show a patch, or before one that failed is tried again.
const RETRY: Duration = Duration::from_secs(2);

/// It fails with a 409 if the node has changed since `version`.
#[derive(Debug, PartialEq)]
pub struct NodePatch<T> {
    pub node: String,
    pub version: String,
    pub change: T,
}

struct Sent {
    version: String,
    /// `None` while it is under way.
    answered: Option<Timestamp>,
    /// It stays through the retries.
    fault: Option<CallError>,
}

#[derive(Default)]
pub struct NodePatches(HashMap<String, Sent>);

impl NodePatches {
    pub fn is_pending(&self, cache: &ClusterCache, name: &str) -> bool {
        let version = cache.node(name).map(|node| &node.version);
        self.0.get(name).is_some_and(|it| it.answered.is_none() || version == Some(&it.version))
    }

    pub fn fault(&self, name: &str) -> Option<&CallError> {
        self.0.get(name)?.fault.as_ref()
    }

    /// The patches to send, for the nodes that need a change and have none under way.
    pub fn next<T>(
        &mut self,
        cache: &ClusterCache,
        now: Timestamp,
        change_for: impl Fn(&str, &NodeView) -> Option<T>,
    ) -> Vec<NodePatch<T>> {
        let (mut earlier, mut patches) = (std::mem::take(&mut self.0), Vec::new());
        for (name, node) in cache.nodes() {
            let mut last = earlier.remove(name);
            let is_open = |sent: &mut Sent| {
                sent.answered
                    .is_none_or(|at| sent.version == node.version && now < after(at, RETRY))
            };
            if let Some(open) = last.take_if(is_open) {
                self.0.insert(name.clone(), open);
            } else if let Some(change) = change_for(name, node) {
                let (version, fault) = (node.version.clone(), last.and_then(|sent| sent.fault));
                self.0
                    .insert(name.clone(), Sent { version: version.clone(), answered: None, fault });
                patches.push(NodePatch { node: name.clone(), version, change });
            }
        }
        patches
    }

    pub fn answered(&mut self, node: &str, result: Result<(), CallError>, now: Timestamp) {
        let Some(sent) = self.0.get_mut(node) else { return };
        sent.answered = Some(now);
        if !result.as_ref().is_err_and(CallError::is_outdated) {
            sent.fault = result.err();
        }
    }
}
