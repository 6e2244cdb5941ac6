//! Lists the cluster from the caller's own process, with the controller's watches.

use k8s_openapi::jiff::Timestamp;
use kube::Client;
use tokio::sync::watch;

use super::cluster_preview::QUEUE_KINDS;
use super::error::DrainError;
use crate::controller::cache::{CacheStart, ClusterCache, StaleKind, WatchedKind};
use crate::controller::watches::Watches;

/// Runs `work` once the first list of each of the `kinds` has ended. It is an error if the list of a
/// `needed` kind fails.
pub(super) async fn watching<T>(
    client: &Client,
    writer: &watch::Sender<ClusterCache>,
    kinds: &[WatchedKind],
    needed: impl Fn(&ClusterCache) -> Option<&StaleKind>,
    work: impl Future<Output = Result<T, DrainError>>,
) -> Result<T, DrainError> {
    let watches = Watches { client, cache: writer, on_fault: &|_| (), on_suggestion: &|_, _| () };
    let mut cache = writer.subscribe();
    let listed_then_work = async {
        let fault = |cache: &ClusterCache| {
            needed(cache).filter(|stale_kind| stale_kind.error.is_some()).map(ToString::to_string)
        };
        let is_over = |cache: &ClusterCache| {
            let is_complete =
                needed(cache).is_none() && cache.freshness.first_list(kinds).is_none();
            is_complete || fault(cache).is_some()
        };
        let fault = cache.wait_for(is_over).await.ok().and_then(|cache| fault(&cache));
        match fault {
            Some(why) => Err(DrainError::Api(why)),
            None => work.await,
        }
    };
    tokio::select! {
        biased;
        never = watches.run(kinds) => match never {},
        result = listed_then_work => result,
    }
}

/// What a preview needs of the cluster, as it is now. `namespace` is where bailiff is installed.
pub async fn list_cluster(client: &Client, namespace: &str) -> Result<ClusterCache, DrainError> {
    list_cluster_with(client, namespace, &[]).await
}

/// Like `list_cluster`, with what decides whether a drain is queued.
/// What the caller may not read of the queue is left out.
pub async fn list_cluster_and_queue(
    client: &Client,
    namespace: &str,
) -> Result<ClusterCache, DrainError> {
    list_cluster_with(client, namespace, &QUEUE_KINDS).await
}

async fn list_cluster_with(
    client: &Client,
    namespace: &str,
    more: &[WatchedKind],
) -> Result<ClusterCache, DrainError> {
    use WatchedKind::*;
    const NEEDED: [WatchedKind; 5] = [Pods, Nodes, Namespaces, Budgets, DaemonSets];
    let kinds = [&NEEDED[..], &[Deployments, Autoscalers], more].concat();
    let writer = watch::Sender::new(ClusterCache::unlisted(
        namespace,
        &kinds,
        CacheStart::Fresh,
        Timestamp::now(),
    ));
    let take = async { Ok(writer.send_replace(ClusterCache::default())) };
    watching(client, &writer, &kinds, |cache| cache.freshness.stale_kind(&NEEDED), take).await
}
