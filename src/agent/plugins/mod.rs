//! The plugins' thread. It asks the control loop for a snapshot each round, and hands back the proposals.

mod api;
mod no_victim;

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use kube::Client;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::MissedTickBehavior;

use self::no_victim::NoVictimEvents;
use super::Options;
use super::control::{ControlLoop, ForPlugins, Message};
use super::reporter::Reporter;
use crate::decide::{Event, PluginInput};
use crate::model::{Health, Proposals};
use crate::plugin::{BasicUsers, DEADLINE, NodeSnapshot, PluginHost};
use crate::service::changed;

/// Disks are walked for the plugins once in this many rounds.
const ROUNDS_PER_WALK: u32 = 6;
/// And at least this often, or their figures would be too old to pass on.
const WALK_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct PluginOptions {
    pub directory: PathBuf,
    pub interval: Duration,
    pub auth: PluginAuth,
}

#[derive(Clone)]
pub enum PluginAuth {
    None,
    /// With the directory of users.
    Basic(PathBuf),
    ServiceAccount,
}

/// Does nothing without a plugin directory. `client` is `None` under `--standalone`.
pub fn start(
    options: &Options,
    client: Option<&Client>,
    control: &ControlLoop,
    reporter: &Reporter,
) -> anyhow::Result<()> {
    let Some(PluginOptions { directory, interval, auth }) = options.plugins.clone() else {
        return Ok(());
    };
    let is_file = std::fs::metadata(&directory).is_ok_and(|file| !file.is_dir());
    anyhow::ensure!(!is_file, "{} is not a directory (--plugin-dir)", directory.display());
    tracing::info!(?directory, "looking for plugins");
    let (main, node_name) = (Handle::current(), options.node_name.clone());
    let mut host = PluginHost::new(directory, reporter.metrics().plugins());
    if let Some(client) = client {
        host.budgets = Some(Box::new(api::BudgetLister::new(client.clone(), main.clone())));
    }
    host.authenticator = match auth {
        PluginAuth::None => None,
        PluginAuth::Basic(directory) => Some(Box::new(BasicUsers { directory })),
        PluginAuth::ServiceAccount => {
            let client = client.context("--plugin-auth=service-account needs a cluster")?.clone();
            Some(Box::new(api::ServiceAccounts { client, main, node_name: node_name.clone() }))
        }
    };

    let rounds = RoundScheduler {
        control: control.clone(),
        reporter: reporter.clone(),
        node_name,
        interval,
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let work = async move {
        let (snapshots, for_host) = watch::channel(Arc::new(NodeSnapshot::new("", Duration::ZERO)));
        let (from_host, proposals) = watch::channel(Arc::default());
        tokio::join!(
            host.run(for_host, from_host),
            rounds.start_each(snapshots, proposals.clone()),
            rounds.pass_on(proposals)
        )
    };
    let thread = std::thread::Builder::new().name("plugins".into());
    thread.spawn(move || runtime.block_on(work)).context("cannot start a thread")?;
    Ok(())
}

struct RoundScheduler {
    control: ControlLoop,
    reporter: Reporter,
    node_name: String,
    interval: Duration,
}

impl RoundScheduler {
    /// With no plugin to call, the control loop is not asked for anything.
    async fn start_each(
        &self,
        snapshots: watch::Sender<Arc<NodeSnapshot>>,
        proposals: watch::Receiver<Arc<Proposals>>,
    ) -> Infallible {
        let mut ticks = tokio::time::interval(self.interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let wanted = proposals
                .borrow()
                .plugins
                .iter()
                .any(|plugin| plugin.name.is_some() && plugin.health != Health::Refused);
            if wanted
                && let Some(input) =
                    self.control.for_plugins(WALK_EVERY.min(self.interval * ROUNDS_PER_WALK)).await
            {
                snapshots.send_replace(Arc::new(self.snapshot(input)));
            }
        }
    }

    async fn pass_on(&self, mut proposals: watch::Receiver<Arc<Proposals>>) -> Infallible {
        let mut events = NoVictimEvents::default();
        loop {
            changed(&mut proposals).await;
            let latest = proposals.borrow_and_update().clone();
            self.control.send(Message::Event(Event::Proposals(Arc::clone(&latest))));
            for message in events.due(&latest.plugins) {
                self.reporter.about_node("NoVictim", message);
            }
            // However busy the plugins are, they wake the control loop only so often.
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    fn snapshot(&self, (input, cgroups): ForPlugins) -> NodeSnapshot {
        let PluginInput { at, inputs, readings, usage, evictions } = input;
        NodeSnapshot {
            at,
            time: SystemTime::now() - at.elapsed(),
            // Until the next round's three calls have had their time.
            valid_until: at + self.interval * 2 + DEADLINE * 3,
            node_name: self.node_name.clone(),
            own_namespace: inputs.own_namespace,
            policy: inputs.policy,
            pods: inputs.pods,
            numa: crate::node::numa_rss(cgroups),
            readings,
            usage,
            evictions,
        }
    }
}
