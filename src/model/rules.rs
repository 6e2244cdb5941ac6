//! What binds a node: the policy in force, and the pauses.

use std::sync::Arc;

use crate::api::EffectivePolicy;

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub policy: Arc<EffectivePolicy>,
    /// Whether the policy was written within the last few minutes.
    pub policy_is_new: bool,
    pub paused_by: Vec<String>,
    /// Why the policy that should be in force is not.
    pub refused: Option<String>,
}
