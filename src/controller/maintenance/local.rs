//! Previews and drains in the caller's own process, with the controller's watches and planner.

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::cordons::Cordon;
use super::memory::DrainMemory;
use super::outlook::QUEUE_KINDS;
use super::plan::{Planner, lack};
use super::reconcile::{REST, TICK};
use super::stage::stored_micros;
use super::{Filter, Request, Settings, Stage, calls, changed_pods};
use crate::api::{Blocker, NodeMaintenanceStatus, PodProgress, show_duration};
use crate::cluster::ObjectId;
use crate::controller::account::Account;
use crate::controller::cache::{ClusterCache, Kind, Lack, Start};
use crate::controller::watches::Watches;

/// Why a drain or a preview ended early.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DrainError {
    /// The options cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A first list, or the cordon, failed.
    #[error("{0}")]
    Api(String),
    /// There is no such node, or it was replaced.
    #[error("{0}")]
    NodeNotFound(String),
    /// These pods need an option, or a custom filter refused them.
    #[error("cannot drain: {}", .0.iter().map(|it| format!("{}: {}", it.pod, it.reason)).collect::<Vec<_>>().join("; "))]
    Refused(Vec<Blocker>),
    /// The timeout has passed, or a volume would not detach.
    #[error("{0}")]
    TimedOut(String),
}

/// Runs `work` once each of the `kinds` is listed or has failed. It must not be one that is `needed`.
async fn watching<T>(
    client: &Client,
    writer: &watch::Sender<ClusterCache>,
    kinds: &[Kind],
    needed: impl Fn(&ClusterCache) -> Option<&Lack>,
    work: impl Future<Output = Result<T, DrainError>>,
) -> Result<T, DrainError> {
    let watches = Watches { client, cache: writer, on_fault: &|_| (), on_suggestion: &|_, _| () };
    let mut cache = writer.subscribe();
    let listed_then_work = async {
        let fault = |cache: &ClusterCache| {
            needed(cache).filter(|lack| lack.error.is_some()).map(ToString::to_string)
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
pub async fn survey(client: &Client, namespace: &str) -> Result<ClusterCache, DrainError> {
    survey_with(client, namespace, &[]).await
}

/// The same for an outlook. What the caller may not read of the queue is left out.
pub async fn survey_with_queue(
    client: &Client,
    namespace: &str,
) -> Result<ClusterCache, DrainError> {
    survey_with(client, namespace, &QUEUE_KINDS).await
}

async fn survey_with(
    client: &Client,
    namespace: &str,
    more: &[Kind],
) -> Result<ClusterCache, DrainError> {
    use Kind::*;
    const NEEDED: [Kind; 5] = [Pods, Nodes, Namespaces, Budgets, DaemonSets];
    let kinds = [&NEEDED[..], &[Deployments, Autoscalers], more].concat();
    let writer = watch::Sender::new(ClusterCache::unlisted(
        namespace,
        &kinds,
        Start::Fresh,
        Timestamp::now(),
    ));
    let take = async { Ok(writer.send_replace(ClusterCache::default())) };
    watching(client, &writer, &kinds, |cache| cache.freshness.lack(&NEEDED), take).await
}

/// Drains a node with no NodeMaintenance, so with no queue, and leaves it cordoned.
pub async fn drain_here(
    client: &Client,
    node: &str,
    settings: Settings,
    filters: &[Filter<'_>],
    on_progress: &mut (dyn FnMut(&PodProgress) + Send),
) -> Result<(), DrainError> {
    let started_at = Some(stored_micros(Timestamp::now()));
    let request = Request {
        id: ObjectId { namespace: String::new(), name: node.into(), uid: "".into() },
        version: 0,
        generation: 0,
        created: Timestamp::MAX,
        deleting: false,
        finalizers: Vec::new(),
        node: node.into(),
        interruption: false,
        settings: Ok(settings.clone()),
        status: NodeMaintenanceStatus { started_at, ..Default::default() },
    };
    let writer =
        watch::Sender::new(ClusterCache::unlisted("", &Kind::ALL, Start::Fresh, Timestamp::now()));
    let work = run(client, writer.subscribe(), request.clone(), filters, on_progress);
    watching(client, &writer, &Kind::ALL, |cache| lack(cache, &request, &settings), work).await
}

async fn run(
    client: &Client,
    mut cache: watch::Receiver<ClusterCache>,
    mut request: Request,
    filters: &[Filter<'_>],
    on_progress: &mut (dyn FnMut(&PodProgress) + Send),
) -> Result<(), DrainError> {
    let (mut memory, mut removals) = (DrainMemory::of(&request), FuturesUnordered::new());
    let (node, began) = (&request.node.clone(), Instant::now());
    let timeout = request.settings.as_ref().ok().and_then(Settings::timeout);
    loop {
        let (now, plan, uncordoned, lack) = {
            let (cache, now) = (cache.borrow_and_update(), Timestamp::now());
            let uncordoned =
                cache.node(node).filter(|it| !it.cordoned).map(|it| it.version.clone());
            let cordon = if uncordoned.is_some() { Cordon::Pending } else { Cordon::Done };
            let others = cache.stored_turns().chain(cache.flights.values().cloned());
            let account = Account::new(&cache, others.chain(memory.departures(&cache, now)), now);
            let mut planner = Planner::new(&cache, &account, filters, std::iter::empty(), now);
            let lack = cache.freshness.lack(&[Kind::Pods, Kind::Nodes]).map(ToString::to_string);
            (now, planner.plan(&request, &mut memory, cordon), uncordoned, lack)
        };
        changed_pods(&request.status, &memory.status).for_each(&mut *on_progress);
        request.status = memory.status.clone();
        let message = || Stage::message(&memory.status).to_owned();
        match Stage::of(&memory.status) {
            Some(stage) if stage.is_drained() => return Ok(()),
            Some(Stage::Refused) => return Err(DrainError::Refused(memory.status.blockers)),
            Some(Stage::NodeNotFound) => return Err(DrainError::NodeNotFound(message())),
            Some(Stage::TimedOut | Stage::DetachTimedOut) => {
                return Err(DrainError::TimedOut(message()));
            }
            _ => {}
        }
        if let Some((lack, timeout)) = lack.zip(timeout.filter(|it| began.elapsed() >= *it)) {
            let timeout = show_duration(timeout);
            return Err(DrainError::TimedOut(format!("timed out after {timeout}; {lack}")));
        }
        memory.begin(&plan, now);
        removals.extend(plan.removals.into_iter().map(|removal| async move {
            let answer = calls::remove_pod(client, &removal, "the node is being drained").await;
            (removal.pod.uid().clone(), answer)
        }));
        if let Some(version) = uncordoned
            && let Err(error) = calls::cordon(client, node, &version, true, false).await
            && error.code() != Some(409)
            && !error.is_transient()
        {
            return Err(DrainError::Api(format!("cannot cordon node {node}: {error}")));
        }
        if plan.lists_pods {
            let pods = calls::list_pods(client, node).await.map_err(|error| error.to_string());
            memory.listed(now, pods, Timestamp::now());
        }
        tokio::select! {
            Some((pod, answer)) = removals.next() => memory.answered(&pod, answer, Timestamp::now()),
            _ = cache.changed() => sleep(REST).await,
            () = sleep(if plan.lists_pods || plan.awaits_status { REST } else { TICK }) => {}
        }
    }
}
