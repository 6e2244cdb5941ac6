//! Prunes EvictionRecords and PodIncidents now and then, by the ApprovalPolicy's retention.

use std::convert::Infallible;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::sync::watch;

use super::cache::{ClusterCache, WatchedKind};
use super::{ControllerContext, before};
use crate::cluster::RecordStore;

const EVERY: Duration = Duration::from_secs(600);

pub async fn prune(
    context: &ControllerContext,
    namespace: &str,
    mut cache: watch::Receiver<ClusterCache>,
) -> Infallible {
    let store = RecordStore::new(&context.client, namespace);
    let known = |cache: &ClusterCache| {
        let is_current = cache.freshness.is_current(WatchedKind::ApprovalPolicies);
        is_current.then_some(cache.approval_policy.limits.retention)
    };
    let mut last = None;
    loop {
        let changed = cache.wait_for(|cache| known(cache).is_some_and(|now| Some(now) != last));
        drop(tokio::time::timeout(EVERY, changed).await);
        last = known(&cache.borrow());
        let Some(retention) = last else { continue };
        let oldest = before(Timestamp::now(), retention);
        if let Err(error) = store.prune(None, oldest).await {
            context.failed("prune", format_args!("cannot prune the EvictionRecords: {error}"));
        }
        if let Err(error) = store.prune_copies(oldest).await {
            context.failed("prune", format_args!("cannot prune the PodIncidents: {error}"));
        }
    }
}
