//! Drains a node in the caller's own process, with the controller's watches and planner.

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::cordons::Cordon;
use super::error::DrainError;
use super::plan::{Planner, stale_kind};
use super::reconcile::{LEAST_SLEEP, TICK};
use super::snapshot::watching;
use super::stage::stored_micros;
use super::state::DrainState;
use super::{DrainSettings, Filter, MaintenanceRequest, Stage, calls, changed_pods};
use crate::api::{NodeMaintenanceStatus, PodProgress, show_duration};
use crate::cluster::ObjectId;
use crate::controller::availability::Availability;
use crate::controller::cache::{CacheStart, ClusterCache, WatchedKind};

/// Drains a node with no NodeMaintenance, so with no queue, and leaves it cordoned.
pub async fn drain_here(
    client: &Client,
    node: &str,
    settings: DrainSettings,
    filters: &[Filter<'_>],
    on_progress: &mut (dyn FnMut(&PodProgress) + Send),
) -> Result<(), DrainError> {
    let started_at = Some(stored_micros(Timestamp::now()));
    let request = MaintenanceRequest {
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
    let writer = watch::Sender::new(ClusterCache::unlisted(
        "",
        &WatchedKind::ALL,
        CacheStart::Fresh,
        Timestamp::now(),
    ));
    let work = run(client, writer.subscribe(), request.clone(), filters, on_progress);
    watching(
        client,
        &writer,
        &WatchedKind::ALL,
        |cache| stale_kind(cache, &request, &settings),
        work,
    )
    .await
}

async fn run(
    client: &Client,
    mut cache: watch::Receiver<ClusterCache>,
    mut request: MaintenanceRequest,
    filters: &[Filter<'_>],
    on_progress: &mut (dyn FnMut(&PodProgress) + Send),
) -> Result<(), DrainError> {
    let (mut state, mut removals) = (DrainState::of(&request), FuturesUnordered::new());
    let (node, began) = (&request.node.clone(), Instant::now());
    let timeout = request.settings.as_ref().ok().and_then(DrainSettings::timeout);
    loop {
        let (now, plan, uncordoned, stale_kind) = {
            let (cache, now) = (cache.borrow_and_update(), Timestamp::now());
            let uncordoned =
                cache.node(node).filter(|it| !it.cordoned).map(|it| it.version.clone());
            let cordon = if uncordoned.is_some() { Cordon::Pending } else { Cordon::Done };
            let others = cache.stored_turns().chain(cache.approvals_in_flight.values().cloned());
            let availability =
                Availability::new(&cache, others.chain(state.departures(&cache, now)), now);
            let mut planner = Planner::new(&cache, &availability, filters, std::iter::empty(), now);
            let stale_kind = cache
                .freshness
                .stale_kind(&[WatchedKind::Pods, WatchedKind::Nodes])
                .map(ToString::to_string);
            (now, planner.plan(&request, &mut state, cordon), uncordoned, stale_kind)
        };
        changed_pods(&request.status, &state.status).for_each(&mut *on_progress);
        request.status = state.status.clone();
        let message = || Stage::message(&state.status).to_owned();
        match Stage::of(&state.status) {
            Some(stage) if stage.is_drained() => return Ok(()),
            Some(Stage::Refused) => return Err(DrainError::Refused(state.status.blockers)),
            Some(Stage::NodeNotFound) => return Err(DrainError::NodeNotFound(message())),
            Some(Stage::TimedOut | Stage::DetachTimedOut) => {
                return Err(DrainError::TimedOut(message()));
            }
            _ => {}
        }
        if let Some((stale_kind, timeout)) =
            stale_kind.zip(timeout.filter(|it| began.elapsed() >= *it))
        {
            let timeout = show_duration(timeout);
            return Err(DrainError::TimedOut(format!("timed out after {timeout}; {stale_kind}")));
        }
        state.begin(&plan, now);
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
            state.listed(now, pods, Timestamp::now());
        }
        tokio::select! {
            Some((pod, answer)) = removals.next() => state.answered(&pod, answer, Timestamp::now()),
            _ = cache.changed() => sleep(LEAST_SLEEP).await,
            () = sleep(if plan.lists_pods || plan.awaits_status { LEAST_SLEEP } else { TICK }) => {}
        }
    }
}
