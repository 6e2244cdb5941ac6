//! The list of the whole cluster from which drains are previewed.

use std::time::Duration;

use anyhow::Context;

use super::Console;
use super::age::ReadTime;
use crate::controller::maintenance::{ClusterCache, Placements, list_cluster_and_queue};

/// An open preview lists the cluster again after this long, or after ten times what it took.
const SNAPSHOT_LASTS: Duration = Duration::from_secs(3);
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(120);

/// The whole cluster at one moment.
pub struct ClusterSnapshot {
    pub cache: ClusterCache,
    pub seen: ReadTime,
    pub took: Duration,
}

impl ClusterSnapshot {
    pub async fn take(console: &Console) -> anyhow::Result<Self> {
        let seen = ReadTime::now();
        let listing = list_cluster_and_queue(&console.client, &console.namespace);
        let cache = tokio::time::timeout(SNAPSHOT_TIMEOUT, listing)
            .await
            .context("cannot list the cluster")??;
        Ok(Self { cache, seen, took: seen.age() })
    }

    pub fn is_current_for(&self, node: &str, pods: &Placements) -> bool {
        let known: Vec<_> = self.cache.pods.on_node(node).collect();
        self.seen.age() < SNAPSHOT_LASTS.max(self.took * 10)
            && known.len() == pods.len()
            && known.iter().all(|pod| pods.contains_key(pod.uid()))
    }
}
