//! Which EvictionPolicy and which pauses bind one node. The agent and the controller must agree.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::{EffectivePolicy, pause_applies};

/// The policy that wins a node or, while that is invalid, the one that was in force there before.
#[derive(Clone, Debug, Default)]
pub struct PolicyInForce {
    pub policy: Arc<EffectivePolicy>,
    /// The name of the invalid policy that would be in force.
    pub refused: Option<String>,
}

impl PolicyInForce {
    /// Takes in the winner: its settings, or its name if it is invalid.
    pub fn update(&mut self, winner: Result<Arc<EffectivePolicy>, Option<&str>>) {
        match winner {
            Ok(policy) => (self.policy, self.refused) = (policy, None),
            Err(name) => self.refused = name.map(Into::into),
        }
    }

    /// A pause may name the policy in force, or the refused one that its author believes to be.
    pub fn is_paused_by(&self, pause: &Value, node_labels: &BTreeMap<String, String>) -> bool {
        let names = [self.policy.name.as_deref(), self.refused.as_deref()];
        names.into_iter().any(|policy| pause_applies(pause, node_labels, policy))
    }
}
