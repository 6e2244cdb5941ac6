//! A preview with what the other nodes mean for it: the queue, and room for the replacements.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::Pod as ApiPod;
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, Client};

use super::DrainSettings;
use super::preview::{Forecast, preview_with};
use super::queue::DrainQueue;
use crate::cluster::{CallError, ObjectId, Placement, each_listed};
use crate::controller::approval::find_node;
use crate::controller::cache::{Amounts, ClusterCache, WatchedKind};
use crate::model::{Pod, Uid};

/// What decides whether a drain starts at once.
pub(super) const QUEUE_KINDS: [WatchedKind; 4] = [
    WatchedKind::Maintenances,
    WatchedKind::ApprovalPolicies,
    WatchedKind::Pauses,
    WatchedKind::Policies,
];

/// Where each pod of a node may run. The cache does not keep that.
pub type Placements = HashMap<Uid, Placement>;

pub struct ClusterPreview {
    pub pods: Vec<Forecast>,
    /// Why the drain would not start at once.
    pub delay: Option<String>,
    /// Why that cannot be told.
    pub doubt: Option<String>,
}

pub async fn placements(client: &Client, node: &str) -> Result<Placements, CallError> {
    let (params, mut all) = (ListParams::default(), Placements::new());
    let on_node = params.fields(&format!("spec.nodeName={node}"));
    each_listed(&Api::<ApiPod>::all(client.clone()), on_node, |pod| {
        all.insert(ObjectId::of(&pod).uid, pod.spec.unwrap_or_default().into());
    })
    .await?;
    Ok(all)
}

pub fn preview_in_cluster(
    cache: &ClusterCache,
    node: &str,
    settings: &DrainSettings,
    placements: &Placements,
    now: Timestamp,
) -> ClusterPreview {
    let mut room = ReplacementRoom { cache, taken: HashMap::new() };
    let no_room = |pod: &Pod| room.take(pod, placements.get(pod.uid())?).err();
    let pods = preview_with(cache, node, settings, &[], now, no_room);
    let doubt = cache.freshness.stale_kind(&QUEUE_KINDS).map(ToString::to_string);
    let delay = cache.policies.paused(node).or_else(|| queued(cache, node, now));
    ClusterPreview { pods, delay: delay.filter(|_| doubt.is_none()), doubt }
}

fn queued(cache: &ClusterCache, node: &str, now: Timestamp) -> Option<String> {
    let admitted = (cache.maintenances.values())
        .filter(|it| it.status.started_at.is_some() && !it.status.ahead_of_queue);
    let draining: HashSet<_> = admitted.map(|it| it.node.as_str()).collect();
    DrainQueue::new(cache, &draining, now).obstacle(node, cache.node(node)?)
}

/// The other nodes, as they fill up with replacements.
struct ReplacementRoom<'a> {
    cache: &'a ClusterCache,
    /// By node: what its own pods and the replacements so far request.
    taken: HashMap<&'a str, Amounts>,
}

impl ReplacementRoom<'_> {
    fn take(&mut self, pod: &Pod, placement: &Placement) -> Result<(), String> {
        let cache = self.cache;
        let is_full = |name: &str, taken: &Amounts| {
            cache.node(name).is_none_or(|node| !node.allocatable.holds(Some(taken), pod))
        };
        let full = self.taken.iter().filter(|(name, taken)| is_full(name, taken));
        let name = find_node(pod, placement, cache, &full.map(|(it, _)| (*it).into()).collect())?;
        let load = || cache.pods.load(name).cloned().unwrap_or_default();
        self.taken.entry(name).or_insert_with(load).add(pod);
        Ok(())
    }
}
