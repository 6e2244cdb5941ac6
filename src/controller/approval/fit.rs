//! Whether a pod's replacement could be scheduled on another node.

use std::collections::{BTreeMap, HashSet};

use crate::cluster::Placement;
use crate::controller::cache::ClusterCache;
use crate::model::Pod;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
enum Misfit {
    #[error("cordoned, not ready or under pressure")]
    Unavailable,
    #[error("outside its selector or affinity")]
    Unselected,
    #[error("tainted")]
    Tainted,
    #[error("short of room")]
    Full,
    #[error("kept for another replacement")]
    Promised,
}

/// Names a node with room for the pod, or says why there is none. The nodes in `promised` are
/// passed over, since two replacements must not count on the same room.
pub fn find_node<'w>(
    pod: &Pod,
    placement: &Placement,
    cache: &'w ClusterCache,
    promised: &HashSet<String>,
) -> Result<&'w str, String> {
    let mut misfits = BTreeMap::<Misfit, usize>::new();
    for (name, node) in cache.nodes().filter(|(name, _)| **name != pod.node_name) {
        let misfit = if !node.ready || node.cordoned || node.pressure.is_some() {
            Misfit::Unavailable
        } else if !placement.selects(name, &node.labels) {
            Misfit::Unselected
        } else if !node.taints.iter().all(|taint| placement.tolerates(taint)) {
            Misfit::Tainted
        } else if !node.allocatable.holds(cache.pods.load(name), pod) {
            Misfit::Full
        } else if promised.contains(name) {
            Misfit::Promised
        } else {
            return Ok(name);
        };
        *misfits.entry(misfit).or_default() += 1;
    }
    let counts: Vec<_> =
        misfits.iter().map(|(misfit, count)| format!("{count} {misfit}")).collect();
    let why = if counts.is_empty() { "there is none".into() } else { counts.join("; ") };
    Err(format!("the replacement fits on no other node ({why})"))
}
