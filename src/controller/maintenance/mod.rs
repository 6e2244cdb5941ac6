//! Carries out NodeMaintenances.
//!
//! `plan` is pure: from one `Request`, the `ClusterCache` and the time it gives the next status and
//! the calls to make. It names a call only once the status that accounts for it is stored, so a
//! crash loses nothing. `drains`, also pure, runs it for all NodeMaintenances, and `reconcile` makes
//! the calls. `local` runs it for a program of one's own.

mod admit;
pub(super) mod calls;
pub(super) mod conditions;
mod cordons;
mod drain;
mod drains;
mod events;
mod filters;
mod local;
mod markers;
mod memory;
mod node_patches;
mod outcome;
mod outlook;
mod pacing;
mod plan;
mod preview;
mod queue;
mod reconcile;
mod removal;
mod returns;
mod stage;
mod surge;
#[cfg(test)]
mod tests;

pub use super::cache::{ClusterCache, Request, Settings};
pub use calls::rehearse_cordon;
pub use filters::{DELETE_EMPTY_DIR_DATA, DISABLE_EVICTION, FORCE, Filter, Objection};
pub use local::{DrainError, drain_here, survey, survey_with_queue};
pub use outlook::{Outlook, Placements, outlook, placements};
pub use preview::{Forecast, Outcome, preview};
pub(super) use reconcile::reconcile;
pub use stage::{Stage, changed_pods};
pub(super) use surge::{Mark, Scaling};
#[cfg(test)]
pub(super) use {
    cordons::CordonChange,
    drains::{DrainCall, DrainResult, Drains, Write},
    removal::Removal,
};
