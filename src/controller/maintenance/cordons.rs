//! Keeps a node cordoned while a NodeMaintenance holds it, and undoes only our own cordons.

use super::node_patches::NodePatches;
use super::{MaintenanceRequest, Stage};
use crate::controller::cache::{ClusterCache, NodeView};

/// Whether a node is cordoned and staying so.
#[derive(Clone, Debug, PartialEq)]
pub enum Cordon {
    Done,
    Pending,
    /// By admission or RBAC, with these words.
    Refused(String),
}

impl Cordon {
    pub fn of(cache: &ClusterCache, patches: &NodePatches, name: &str) -> Self {
        let is_cordoned = cache.node(name).is_some_and(|node| node.cordoned);
        match patches.fault(name).filter(|error| !error.is_transient()) {
            _ if is_cordoned && !patches.is_pending(cache, name) => Self::Done,
            Some(error) if !is_cordoned => Self::Refused(error.to_string()),
            _ => Self::Pending,
        }
    }

    /// Where a NodeMaintenance stands until its node is cordoned.
    pub fn unfinished(&self) -> Option<(Stage, String)> {
        match self {
            Self::Done => None,
            Self::Pending => Some((Stage::Cordoning, "cordoning the node".into())),
            Self::Refused(why) => {
                Some((Stage::CordonRefused, format!("cannot cordon the node: {why}")))
            }
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum CordonChange {
    /// For the NodeMaintenance so named.
    Cordon(String),
    /// Like `Cordon`, after someone has uncordoned the node.
    CordonAgain(String),
    Uncordon,
}

impl CordonChange {
    pub fn needed(node: &NodeView, holder: Option<&MaintenanceRequest>) -> Option<Self> {
        let Some(holder) = holder else { return node.cordon_is_ours.then_some(Self::Uncordon) };
        let was_cordoned =
            node.cordon_is_ours || Stage::of(&holder.status).is_some_and(Stage::implies_cordon);
        let change = if was_cordoned { Self::CordonAgain } else { Self::Cordon };
        (!node.cordoned).then(|| change(holder.id.name.clone()))
    }
}
