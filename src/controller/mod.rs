//! The central controller. Only the replica that holds the Lease watches or acts, and it starts
//! each term from fresh lists.

mod approval;
mod availability;
mod avoid_taints;
mod cache;
mod http;
pub mod maintenance;
mod metrics;
mod policy_status;
mod records;
#[cfg(test)]
mod simulation;
mod watches;

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use k8s_openapi::api::core::v1::EventSource;
use k8s_openapi::jiff::Timestamp;
use kube::{Client, Resource};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tracing::{info, warn};

use crate::cluster::{About, Election, Events, Note, ObjectId, RecordStore, Records, who_am_i};
use crate::service::{self, Signals};
use availability::Departures;
pub use avoid_taints::AVOID_TAINT_KEY;
use cache::{CacheStart, ClusterCache, WatchedKind};
use http::Probes;
use metrics::ControllerMetrics;
use watches::Watches;

/// Also the name of the Lease.
pub const NAME: &str = "bailiff-controller";
/// Events written at once, and as many records: enough to keep up with the evictions of a burst.
const WRITERS: usize = 16;
/// A leader that takes over this soon after a failed call does not trust the statuses that it finds.
const AFTER_OUTAGE: Duration = Duration::from_secs(60);

pub struct ControllerOptions {
    /// Where the Lease is, and where bailiff's own pods run.
    pub namespace: String,
    pub listen: SocketAddr,
}

/// What every reconciler is given.
struct ControllerContext {
    client: Client,
    /// Who the API server takes us for.
    user: String,
    events: Events,
    records: Records,
    metrics: Arc<ControllerMetrics>,
    probes: Arc<Probes>,
}

impl ControllerContext {
    fn failed(&self, operation: &str, error: impl Display) {
        self.metrics.error(operation, error);
    }

    fn note<K: Resource<DynamicType = ()>>(
        &self,
        id: &ObjectId,
        warning: bool,
        reason: &'static str,
        message: &str,
    ) {
        let namespace = Some(id.namespace.as_str()).filter(|namespace| !namespace.is_empty());
        let about =
            About::object(&K::api_version(&()), &K::kind(&()), namespace, &id.name, &id.uid);
        self.events.record(Note { about, warning, reason, message: message.into() });
    }

    fn not_ready(&self, why: String) {
        self.failed("lease", &why);
        self.probes.report_progress(Some(why));
    }
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(options: ControllerOptions, client: Client) -> anyhow::Result<()> {
    let mut signals = Signals::catch()?;
    let listener = service::listen(options.listen).await?;
    let (metrics, probes) = (Arc::new(ControllerMetrics::new()?), Arc::new(Probes::default()));
    let host = sysinfo::System::host_name().unwrap_or_default();
    let identity = format!("{host}_{:016x}", RandomState::new().hash_one(std::process::id()));
    info!(
        version = env!("CARGO_PKG_VERSION"),
        identity,
        "serving /metrics, /healthz and /readyz on http://{}",
        listener.local_addr()?
    );
    let source = EventSource { component: Some(NAME.into()), host: Some(host) };
    let events = Events::start(client.clone(), source, WRITERS, {
        let metrics = Arc::clone(&metrics);
        move |error| metrics.error("event", error)
    });
    let records = Records::of_all_nodes(RecordStore::new(&client, &options.namespace), WRITERS, {
        let metrics = Arc::clone(&metrics);
        move |error| metrics.error("record", error)
    });
    let mut election = Election::new(client.clone(), &options.namespace, NAME, identity);
    let server = http::serve(listener, Arc::clone(&probes), Arc::clone(&metrics));
    let context =
        ControllerContext { client, user: String::new(), events, records, metrics, probes };
    tokio::select! {
        never = serve_terms(&mut election, context, &options.namespace) => match never {},
        result = server => result.context("the HTTP server has failed")?,
        () = signals.received() => info!("stopping"),
    }
    if let Err(error) = election.resign().await {
        warn!(%error, "cannot hand over the lease; it will lapse");
    }
    Ok(())
}

async fn serve_terms(
    election: &mut Election,
    mut context: ControllerContext,
    namespace: &str,
) -> Infallible {
    let last_failure = Cell::new(None::<Instant>);
    let failed = |context: &ControllerContext, why| {
        last_failure.set(Some(Instant::now()));
        context.not_ready(why);
    };
    context.user = loop {
        match who_am_i(&context.client).await {
            Ok(user) => break user,
            Err(error) => failed(&context, format!("cannot identify itself: {error}")),
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    };
    loop {
        let on_try = |outcome: Result<(), &_>| match outcome {
            Ok(()) => context.probes.report_progress(None),
            Err(error) => {
                failed(&context, format!("cannot use the Lease {namespace}/{NAME}: {error}"));
            }
        };
        let tenure = election.campaign(on_try).await;
        info!("leading");
        context.metrics.leader.set(1);
        let after_outage = last_failure.get().is_some_and(|at| at.elapsed() < AFTER_OUTAGE);
        let start = if after_outage { CacheStart::AfterOutage } else { CacheStart::NewLeader };
        election.lead(tenure, term(&context, namespace, start)).await;
        last_failure.set(Some(Instant::now()));
        context.metrics.step_down();
        warn!("lost the lease; standing by");
    }
}

/// Everything that a leader does. It is one future, so that dropping it stops all of it.
async fn term(context: &ControllerContext, namespace: &str, start: CacheStart) -> Infallible {
    let unlisted = ClusterCache::unlisted(namespace, &WatchedKind::ALL, start, Timestamp::now());
    let (writer, cache) = watch::channel(unlisted);
    let (post, suggestions) = mpsc::unbounded_channel();
    let (metrics, departures) = (&*context.metrics, RefCell::new(Departures::default()));
    let watches = Watches {
        client: &context.client,
        cache: &writer,
        on_fault: &|fault| metrics.error("watch", fault),
        on_suggestion: &|id, suggestion| drop(post.send((id, suggestion))),
    };
    tokio::select! {
        biased;
        never = watches.run(&WatchedKind::ALL) => never,
        never = records::prune(context, namespace, cache.clone()) => never,
        never = policy_status::reconcile(context, cache.clone()) => never,
        never = avoid_taints::reconcile(context, cache.clone()) => never,
        never = maintenance::reconcile(context, cache.clone(), &departures) => never,
        never = approval::reconcile(context, cache, suggestions, &departures) => never,
    }
}

fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

fn before(time: Timestamp, age: Duration) -> Timestamp {
    time.checked_sub(age).unwrap_or(Timestamp::MIN)
}
