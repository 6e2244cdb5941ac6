//! The EvictionPolicies and pauses, and which of them bind each node.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::Labels;
use crate::api::{EffectivePolicy, EvictionPolicy, Mode, PolicyInForce, winning_policy};

/// An EvictionPolicy, or `None` for the nodes that have none.
pub type PolicyName = Option<Arc<str>>;

struct NodePolicy {
    winner: PolicyName,
    in_force: PolicyInForce,
    paused_by: Option<String>,
}

#[derive(Default)]
pub struct PolicyIndex {
    /// Counts the changes to EvictionPolicies.
    pub epoch: u64,
    raw: BTreeMap<String, Value>,
    valid: HashMap<String, Arc<EffectivePolicy>>,
    built_in: Arc<EffectivePolicy>,
    pauses: BTreeMap<String, Value>,
    by_node: HashMap<String, NodePolicy>,
    node_counts: HashMap<PolicyName, u64>,
}

impl PolicyIndex {
    /// Whether that changed anything.
    pub(super) fn set_policy(&mut self, name: &str, policy: Option<Value>) -> bool {
        if self.raw.get(name).map(|it| &it["spec"]) == policy.as_ref().map(|it| &it["spec"]) {
            return false;
        }
        self.epoch += 1;
        self.raw.remove(name);
        self.valid.remove(name);
        if let Some(policy) = policy {
            let read = EvictionPolicy::from_value(policy.clone()).and_then(|it| it.effective());
            self.valid.extend(read.map(|effective| (name.to_owned(), Arc::new(effective))));
            self.raw.insert(name.into(), policy);
        }
        true
    }

    pub(super) fn set_pause(&mut self, name: &str, pause: Option<Value>) {
        match pause {
            Some(pause) => self.pauses.insert(name.into(), pause),
            None => self.pauses.remove(name),
        };
    }

    /// Works out what binds a node. A node without `labels` is gone.
    pub(super) fn assign(&mut self, node: &str, labels: Option<&Labels>, keeps_last_good: bool) {
        let mut in_force = PolicyInForce { policy: Arc::clone(&self.built_in), refused: None };
        if let Some(old) = self.by_node.remove(node) {
            self.node_counts.entry(old.winner).and_modify(|count| *count -= 1);
            if keeps_last_good {
                in_force = old.in_force;
            }
        }
        let Some(labels) = labels else { return };
        let winner = winning_policy(self.raw.values(), labels)
            .and_then(|policy| policy["metadata"]["name"].as_str());
        let read = winner.map_or(Some(&self.built_in), |name| self.valid.get(name));
        in_force.update(read.cloned().ok_or(winner));
        let pause = self.pauses.iter().find(|(_, pause)| in_force.is_paused_by(pause, labels));
        let paused_by = pause.map(|(name, _)| name.clone());
        let winner = winner.map(Arc::from);
        *self.node_counts.entry(winner.clone()).or_default() += 1;
        self.by_node.insert(node.into(), NodePolicy { winner, in_force, paused_by });
    }

    /// The policies, each as it was when its spec last changed.
    pub fn all(&self) -> impl Iterator<Item = &Value> {
        self.raw.values()
    }

    pub fn has_pauses(&self) -> bool {
        !self.pauses.is_empty()
    }

    /// The policy that selects a node, valid or not.
    pub fn winner(&self, node: &str) -> PolicyName {
        self.by_node.get(node)?.winner.clone()
    }

    pub fn nodes_under(&self, policy: &PolicyName) -> u64 {
        self.node_counts.get(policy).copied().unwrap_or(0)
    }

    pub fn in_force(&self, node: &str) -> &EffectivePolicy {
        self.by_node.get(node).map_or(&self.built_in, |it| &it.in_force.policy)
    }

    /// Says so if the node's policy is invalid, and no good one is known that it had before.
    pub fn unreadable(&self, node: &str) -> Option<String> {
        let PolicyInForce { policy, refused } = &self.by_node.get(node)?.in_force;
        let name = refused.as_ref().filter(|_| policy.name.is_none())?;
        Some(format!("EvictionPolicy {name} is invalid"))
    }

    /// Names the EvictionPause that applies to a node.
    pub fn paused(&self, node: &str) -> Option<String> {
        let name = self.by_node.get(node)?.paused_by.as_ref()?;
        Some(format!("paused by EvictionPause {name}"))
    }

    /// Why no suggestion may be carried out on a node, whoever approves.
    pub fn eviction_ban(&self, node: &str) -> Option<String> {
        self.paused(node).or_else(|| self.unreadable(node)).or_else(|| {
            let policy = self.in_force(node);
            let name = policy.name.as_ref().filter(|_| policy.mode == Mode::DryRun)?;
            Some(format!("EvictionPolicy {name} is in DryRun"))
        })
    }
}
