//! Fetches the recordings of many nodes, and replays each as it arrives.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use tokio::sync::Semaphore;

use super::{PoliciesToTry, Replays};
use crate::cli::arguments::node_name;
use crate::cli::install::Install;
use crate::cluster::{Agent, each_listed};
use crate::recording::{Recording, Replay};

/// A recording has a few MiB, and must arrive within the timeout of one call.
const FETCHED_AT_ONCE: usize = 16;
const PROGRESS_LINE_EVERY: Duration = Duration::from_secs(5);

pub async fn replay(
    install: &Install,
    nodes: &[String],
    mut tried: PoliciesToTry,
    replays: &mut Replays,
) -> anyhow::Result<()> {
    let named = nodes.iter().map(|it| node_name(it)).collect::<Result<BTreeSet<_>, _>>()?;
    let client = install.connection.connect().await?;
    let mut agents = match named.len() {
        0 => install.all_agents(&client).await?,
        1 => install.agents(&client, named.first().copied()).await?,
        _ => install.agents(&client, None).await?,
    };
    agents.retain(|agent| named.is_empty() || named.contains(&*agent.node));
    for node in named.into_iter().filter(|node| agents.iter().all(|agent| agent.node != *node)) {
        replays.add(node.into(), Err(anyhow::anyhow!("it has no agent {}", install.searched())));
    }
    if tried.selects_namespaces() {
        // Without them, the replay says what it could not tell.
        tried.namespaces = namespace_labels(&client).await;
    }

    let (tried, cores) = (
        Arc::new(tried),
        Semaphore::new(std::thread::available_parallelism().map_or(1, Into::into)),
    );
    let mut each = futures::stream::iter(&agents)
        .map(async |agent| {
            (agent.node.clone(), replay_node(&client, agent, Arc::clone(&tried), &cores).await)
        })
        .buffer_unordered(FETCHED_AT_ONCE);
    let mut progress = Progress { done: 0, total: agents.len(), last_line: Instant::now() };
    while let Some((node, replay)) = each.next().await {
        replays.add(node, replay);
        progress.advance();
    }
    Ok(())
}

async fn replay_node(
    client: &Client,
    agent: &Agent,
    tried: Arc<PoliciesToTry>,
    cores: &Semaphore,
) -> anyhow::Result<Replay> {
    let bytes = agent.recording(client).await.context("its agent gave no recording")?;
    let _core = cores.acquire().await?;
    let replay = move || tried.on(&Recording::read(&bytes).context("cannot read its recording")?);
    tokio::task::spawn_blocking(replay).await?
}

async fn namespace_labels(client: &Client) -> Option<BTreeMap<String, BTreeMap<String, String>>> {
    let (api, mut all) = (Api::<Namespace>::all(client.clone()), BTreeMap::new());
    let add = |it: Namespace| drop(all.insert(it.name_any(), it.labels().clone()));
    each_listed(&api, ListParams::default(), add).await.ok()?;
    Some(all)
}

/// On standard error: one line that changes on a terminal, and elsewhere a new one now and then.
struct Progress {
    done: usize,
    total: usize,
    last_line: Instant,
}

impl Progress {
    fn advance(&mut self) {
        self.done += 1;
        let (line, mut out) =
            (format!("Replayed {} of {} nodes", self.done, self.total), io::stderr());
        if out.is_terminal() {
            drop(write!(out, "\r{}\x1b[K", if self.done < self.total { &line } else { "" }));
        } else if self.last_line.elapsed() >= PROGRESS_LINE_EVERY {
            self.last_line = Instant::now();
            drop(writeln!(out, "{line}"));
        }
    }
}
