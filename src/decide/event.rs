//! Everything that goes into the engine.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::inputs::{Feed, Reserves};
use crate::api::{EffectivePolicy, EvictionSuggestionSpec};
use crate::model::{
    LimitReadings, Order, OrderOutcome, Pods, Proposals, Sample, SelectedNamespaces, Uid,
    UsageSnapshot,
};

/// A reading of the cgroups or the limits leads to a decision. Every other event is taken into the next one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Sample(Feed, Sample),
    /// The answer to `Action::ReadUsage`. It may also come unasked.
    Usage(Feed, Arc<UsageSnapshot>),
    /// The answer to `Action::ReadLimits`.
    Limits(LimitReadings),
    Pods(Arc<Pods>),
    Namespaces(Option<Arc<SelectedNamespaces>>),
    Rules {
        policy: Arc<EffectivePolicy>,
        /// Whether the policy was written within the last few minutes.
        is_new: bool,
        paused_by: Vec<String>,
    },
    Reserves(Reserves),
    Proposals(Arc<Proposals>),
    /// How the order of this number has fared.
    Outcome(u64, OrderOutcome),
    /// This pod's resize was refused, or got no answer.
    ResizeFailed(Uid),
    /// A kill from the journal, whose pod is still to be removed.
    EarlierKill(Box<Order>),
    /// A suggestion that an earlier run left open.
    EarlierSuggestion(Box<EvictionSuggestionSpec>),
}
