//! Lets drains start while few enough nodes are unavailable.

use std::collections::{BTreeSet, HashMap, HashSet};

use k8s_openapi::jiff::Timestamp;

use crate::api::CountOrShare;
use crate::controller::cache::{ClusterCache, KubeletContact, NodeView};
use crate::model::some_of;

const DEFAULT_SHARE: CountOrShare = CountOrShare::Share { per_million: 100_000 };
const CONTROL_PLANE: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum NodeGroup<'a> {
    /// By the value of `perLabel`.
    Labelled(Option<&'a str>),
    ControlPlane,
}

#[derive(Default)]
struct Members<'a> {
    size: u64,
    /// Not known to be Ready, or being drained.
    down: BTreeSet<&'a str>,
    /// Those, and the cordoned.
    unavailable: BTreeSet<&'a str>,
}

pub struct DrainQueue<'a> {
    cache: &'a ClusterCache,
    groups: HashMap<NodeGroup<'a>, Members<'a>>,
    /// The nodes that do not queue: they are known to be down, or are being drained.
    admitted: HashSet<&'a str>,
}

impl<'a> DrainQueue<'a> {
    pub fn new(cache: &'a ClusterCache, draining: &HashSet<&str>, now: Timestamp) -> Self {
        let mut queue = Self { cache, groups: HashMap::new(), admitted: HashSet::new() };
        for (name, node) in cache.nodes() {
            let (contact, is_draining) =
                (cache.contact(name, now), draining.contains(name.as_str()));
            if is_draining || (!node.ready && contact != KubeletContact::InDoubt) {
                queue.admitted.insert(name);
            }
            let down = is_draining || !node.ready || contact != KubeletContact::Steady;
            for group in queue.groups_of(node) {
                let members = queue.groups.entry(group).or_default();
                members.size += 1;
                members.down.extend(down.then_some(name.as_str()));
                members.unavailable.extend((down || node.cordoned).then_some(name.as_str()));
            }
        }
        queue
    }

    fn groups_of(&self, node: &'a NodeView) -> impl Iterator<Item = NodeGroup<'a>> + use<'a> {
        let key = self.cache.approval_policy.maintenance.per_label.as_ref();
        let value = key.and_then(|key| node.labels.get(key)).map(String::as_str);
        let leads = CONTROL_PLANE.iter().any(|role| node.labels.contains_key(*role));
        leads.then_some(NodeGroup::ControlPlane).into_iter().chain([NodeGroup::Labelled(value)])
    }

    /// Why the node's drain may not start yet.
    pub fn obstacle(&self, name: &str, node: &'a NodeView) -> Option<String> {
        let share = self.cache.approval_policy.maintenance.max_unavailable.unwrap_or(DEFAULT_SHARE);
        self.groups_of(node).find_map(|group| {
            let members = self.groups.get(&group).filter(|_| !self.admitted.contains(name))?;
            // Nodes that were cordoned together would otherwise wait for each other for ever.
            let all = if node.cordoned { &members.down } else { &members.unavailable };
            let others: Vec<_> = all.iter().filter(|other| **other != name).collect();
            let (allowed, rule) = match group {
                NodeGroup::ControlPlane => (1, "the control plane"),
                NodeGroup::Labelled(_) => {
                    (share.of(members.size).max(1), "maintenance.maxUnavailable")
                }
            };
            (others.len() as u64 >= allowed).then(|| {
                let names = some_of(others.iter());
                format!("queued behind {names}: {rule} allows {allowed} unavailable at a time")
            })
        })
    }

    pub fn admit(&mut self, name: &'a str, node: &'a NodeView) {
        self.admitted.insert(name);
        for group in self.groups_of(node) {
            let members = self.groups.entry(group).or_default();
            members.down.insert(name);
            members.unavailable.insert(name);
        }
    }
}
