//! Halts evictions when so many of a policy's nodes are under pressure that evicting cannot help.

use std::collections::{HashMap, HashSet};

use crate::api::{APPROVAL_HALTED, CountOrShare};
use crate::controller::cache::{ClusterCache, PolicyName};
use crate::model::PressureCause;

/// Up to this many nodes never cause a halt, or one leak would stop a small cluster.
const TOO_FEW_TO_HALT: u64 = 3;

/// The reason, for each EvictionPolicy that is halted.
pub type Halts = HashMap<PolicyName, String>;

/// Where automatic approval stops. A plugin sets no node condition when it proposes, so a node also counts while it is
/// `asking`.
pub fn under_pressure<'a>(
    cache: &'a ClusterCache,
    asking: impl Iterator<Item = &'a str>,
    share: CountOrShare,
) -> Halts {
    let affected = cache.under_pressure().map(|(node, _)| node).chain(asking).collect();
    too_many(cache, &affected, share, |nodes| {
        format!("{APPROVAL_HALTED}: {nodes} are under pressure")
    })
}

/// Where all evictions must be paused.
pub fn by_policy_change(cache: &ClusterCache, share: CountOrShare) -> Halts {
    let held = cache.under_pressure().filter(|(_, cause)| *cause == PressureCause::PolicyChange);
    too_many(cache, &held.map(|(node, _)| node).collect(), share, |nodes| {
        format!("a policy change put {nodes} past a threshold")
    })
}

fn too_many(
    cache: &ClusterCache,
    affected: &HashSet<&str>,
    share: CountOrShare,
    reason: impl Fn(&str) -> String,
) -> Halts {
    let mut counts = HashMap::<PolicyName, u64>::new();
    for node in affected.iter().filter(|node| cache.node(node).is_some()) {
        *counts.entry(cache.policies.winner(node)).or_default() += 1;
    }
    let halt = |(policy, count): (PolicyName, u64)| {
        let total = cache.policies.nodes_under(&policy);
        let whose = match &policy {
            Some(name) => format!("of EvictionPolicy {name}"),
            None => "without an EvictionPolicy".into(),
        };
        (count > share.of(total).max(TOO_FEW_TO_HALT))
            .then(|| (policy, reason(&format!("{count} of the {total} nodes {whose}"))))
    };
    counts.into_iter().filter_map(halt).collect()
}
