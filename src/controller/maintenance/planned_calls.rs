//! What one pass over a NodeMaintenance asks for.

use super::removal::DrainRemoval;
use super::surge::Scaling;

/// The calls to make. The next status is in the `DrainState`.
#[derive(Debug, Default)]
pub struct DrainPlan {
    pub removals: Vec<DrainRemoval>,
    pub scalings: Vec<Scaling>,
    /// Ask the API server for the pods on the node.
    pub lists_pods: bool,
    /// A call waits until the next status is stored.
    pub awaits_status: bool,
}
