//! The node agent: wires readings, the deciding core and the cluster together.
//!
//! One plain thread, the control loop, samples, decides and kills. Everything that can wait or hang runs
//! elsewhere and talks to it through queues.

mod actor;
mod checkpoint;
mod control;
mod cost;
mod disks;
mod eviction_notices;
mod eviction_records;
mod external_kills;
mod http;
mod interruptions;
mod journal;
mod leaks;
mod marker;
mod marks;
mod metrics;
mod namespaces;
mod oom_kills;
mod plugins;
mod policy_file;
mod recent_counts;
mod recording;
mod reporter;
mod rules;
mod standalone;
mod suggester;
mod watches;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use k8s_openapi::api::core::v1::EventSource;
use kube::Client;
use tokio::sync::watch;

use crate::cluster::Events;
use crate::interruptions::MetadataUrl;
use crate::model::Moment;
use crate::node::{self, Roots};
use crate::service::{self, Signals};
use checkpoint::{Checkpoints, Store};
use control::{ControlLoop, News, Target};
pub use eviction_notices::EvictionNoticeOptions;
use eviction_notices::EvictionNotifier;
use eviction_records::Recorder;
use journal::Journal;
use metrics::Metrics;
pub use plugins::{PluginAuth, PluginOptions};
pub use policy_file::PolicyFile;
use reporter::Reporter;
use rules::RuleBook;
pub use rules::effective_policy;

pub struct Options {
    pub node_name: String,
    /// Where bailiff's own pods run.
    pub namespace: String,
    pub listen: SocketAddr,
    pub roots: Roots,
    pub state_dir: PathBuf,
    /// Called only under a policy that names a provider.
    pub metadata_url: MetadataUrl,
    pub policy_file: Option<PolicyFile>,
    pub suggest_only: bool,
    /// The cgroups may be written, to slow a leak.
    pub throttle: bool,
    pub eviction_notices: EvictionNoticeOptions,
    pub autoscaler_taints: bool,
    /// The pod labels that the victim counters carry.
    pub metric_pod_labels: Vec<String>,
    pub plugins: Option<PluginOptions>,
}

/// Guards a node of a cluster until SIGTERM or SIGINT.
pub async fn run(options: Options, client: Client) -> anyhow::Result<()> {
    let journal = Journal::open(&options.state_dir).with_context(|| {
        format!("cannot keep the kill journal in {} (--state-dir)", options.state_dir.display())
    })?;
    let metrics = Arc::new(Metrics::new(&options.metric_pod_labels)?);
    let store = Store::new(&options.state_dir, &options.roots.proc, options.suggest_only);
    let restored = store.restore(Moment::now());
    let book = RuleBook::new(options.suggest_only, restored.policy());
    let checkpoints = Checkpoints::start(store, {
        let metrics = Arc::clone(&metrics);
        move |error| metrics.error("checkpoint", error)
    })
    .context("cannot start a thread")?;
    let source = EventSource {
        component: Some("bailiff-agent".into()),
        host: Some(options.node_name.clone()),
    };
    let events = Events::start(client.clone(), source, 1, {
        let metrics = Arc::clone(&metrics);
        move |error| metrics.error("event", error)
    });
    let recorder = Arc::new(Recorder::new(&client, &options.namespace, Arc::clone(&metrics)));
    let reporter =
        Reporter::new(&options, Arc::clone(&metrics), Some((events, Arc::clone(&recorder))));
    for loss in &restored.losses {
        reporter.about_node("CheckpointLost", loss.clone());
    }
    let target = Target::Node(journal, checkpoints, Box::new(restored));
    let (control, stopped) = start(&options, target, Some(client.clone()), &reporter).await?;
    recorder.attach(control.clone());
    plugins::start(&options, Some(&client), &control, &reporter)?;

    let notifier = EvictionNotifier::start(&options.eviction_notices, &client, &reporter)
        .context("cannot start a thread")?;

    let (node, nodes) = watch::channel(None);
    let mut marker = marker::Marker::new(
        client.clone(),
        nodes.clone(),
        Arc::clone(&metrics),
        options.autoscaler_taints,
    );
    let mut actor =
        actor::Actor::new(client.clone(), control.clone(), reporter.clone(), marker.progress());
    let work = async {
        tokio::select! {
            never = watches::follow(&client, &options, book, &control, &reporter, &recorder, node) => never,
            never = interruptions::follow(&client, &options, &reporter, &control, nodes) => never,
            never = namespaces::follow(&client, &control, &metrics) => never,
            never = marker.follow(control.marks()) => never,
            never = actor.follow() => never,
            never = notifier.follow(&control) => never,
            never = suggester::suggest(&client, &options.node_name, &control, &reporter) => never,
        }
    };
    tokio::select! {
        never = work => match never {},
        result = stopped => result?,
    }
    control.stop().await;
    tokio::join!(actor.finish_kills(), marker.lift(), notifier.stop());
    Ok(())
}

/// Watches this machine, with no cluster, and acts on nothing.
pub async fn run_standalone(options: Options) -> anyhow::Result<()> {
    let reporter =
        Reporter::new(&options, Arc::new(Metrics::new(&options.metric_pod_labels)?), None);
    let (control, stopped) = start(&options, Target::Standalone, None, &reporter).await?;
    plugins::start(&options, None, &control, &reporter)?;
    let work = async {
        tokio::select! {
            never = standalone::follow_policy(options.policy_file.as_ref(), &control, &reporter) => never,
            never = standalone::log_figures(&control) => never,
        }
    };
    tokio::select! {
        never = work => match never {},
        result = stopped => result,
    }
}

/// Starts the threads and the HTTP server. The future ends when it is time to stop.
async fn start(
    options: &Options,
    target: Target,
    client: Option<Client>,
    reporter: &Reporter,
) -> anyhow::Result<(ControlLoop, impl Future<Output = anyhow::Result<()>> + use<>)> {
    let mut signals = Signals::catch()?;
    let listener = service::listen(options.listen).await?;
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        node = options.node_name,
        host = node::describe_host(),
        "serving /metrics, /explain, /recording, /healthz and /readyz on http://{}",
        listener.local_addr()?
    );
    let (control, mut news) = ControlLoop::start(options, target, Arc::clone(reporter.metrics()))
        .context("cannot start a thread")?;
    let server = http::serve(listener, control.clone(), reporter.clone());
    let (reporter, answers) = (reporter.clone(), control.clone());
    // A task of its own, so that it goes on through the shutdown.
    let reporting = tokio::spawn(async move {
        while let Some(news) = news.recv().await {
            match (news, &client) {
                (News::Resize(resize), Some(client)) => {
                    let (client, control, reporter) =
                        (client.clone(), answers.clone(), reporter.clone());
                    tokio::spawn(actor::raise_limit(client, control, reporter, resize));
                }
                (news, _) => reporter.tell(news),
            }
        }
    });
    let stopped = async move {
        tokio::select! {
            () = signals.received() => {}
            _ = reporting => anyhow::bail!("the control loop has ended"),
            result = server => result.context("the HTTP server has failed")?,
        }
        tracing::info!("stopping");
        Ok(())
    };
    Ok((control, stopped))
}
