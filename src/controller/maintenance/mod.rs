//! Carries out NodeMaintenances.
//!
//! `plan` is pure: from one `MaintenanceRequest`, the `ClusterCache` and the time it gives the next status and
//! the calls to make. It names a call only once the status that accounts for it is stored, so a
//! crash loses nothing. `drains`, also pure, runs it for all NodeMaintenances, and `reconcile` makes
//! the calls. `local` runs it in the process of a library user.

mod admit;
mod calls;
mod cluster_preview;
mod conditions;
mod cordons;
mod drains;
mod error;
mod events;
mod filters;
mod local;
mod node_patches;
mod opt_outs;
mod outcome;
mod pacing;
mod plan;
mod planned_calls;
mod pod_pass;
mod preview;
mod queue;
mod reconcile;
mod removal;
mod returning_pods;
mod snapshot;
mod stage;
mod state;
mod surge;
#[cfg(test)]
mod tests;

pub use super::cache::{ClusterCache, DrainSettings, MaintenanceRequest};
pub use calls::{scale, set_conditions, set_finalizer};
pub use cluster_preview::{ClusterPreview, Placements, placements, preview_in_cluster};
pub use conditions::removal_of_conditions;
pub use error::DrainError;
pub use filters::{DELETE_EMPTY_DIR_DATA, DISABLE_EVICTION, FORCE, Filter, Objection};
pub use local::drain_here;
pub use preview::{Forecast, Outcome, preview};
pub(super) use reconcile::reconcile;
pub use snapshot::{list_cluster, list_cluster_and_queue};
pub use stage::{Stage, changed_pods};
pub use surge::{DeletionCostPatch, Scaling};
#[cfg(test)]
pub(super) use {
    cordons::CordonChange,
    drains::{DrainCall, DrainResult, Drains, MaintenanceWrite},
    removal::DrainRemoval,
};
