//! Decides EvictionSuggestions and carries out the approved ones.
//!
//! `plan` is pure: from the `SuggestionStore` and the `ClusterCache` it names the next calls.
//! `reconcile` runs it, and `calls` makes them. A pod is evicted only after a write of the phase
//! Evicting has succeeded against the very version that was judged, and that write records the
//! use of the approval limits, so a withdrawal, a denial or another leader always gets in first or sees it.

mod calls;
mod change;
mod entry;
mod events;
mod fit;
mod halt;
mod in_flight;
mod limits;
mod plan;
mod reconcile;
mod records;
mod store;
mod surge;
#[cfg(test)]
mod tests;
mod validate;

#[cfg(test)]
pub(super) use {
    change::ApprovalCall,
    entry::{EvictionResult, LivePod, PodRead},
    plan::{ApprovalInputs, plan, stale_kind},
    store::{ApprovalResult, SuggestionStore},
};

pub(super) use fit::find_node;
pub use reconcile::reconcile;

use super::{after, before};
