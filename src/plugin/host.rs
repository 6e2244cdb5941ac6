//! Keeps one task for each socket in the plugin directory.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use super::connection::DEADLINE;
use super::discovery::{SocketFile, scan};
use super::registry::PluginRegistry;
use super::session::PluginSession;
use super::{Authenticator, BudgetSource, NodeSnapshot, PluginMetrics};
use crate::model::{Proposals, one_line};

pub struct PluginHost {
    pub directory: PathBuf,
    /// `None` lets in whoever can put a socket in the directory.
    pub authenticator: Option<Box<dyn Authenticator>>,
    /// `None` without a cluster, where there are no budgets.
    pub budgets: Option<Box<dyn BudgetSource>>,
    pub metrics: Arc<PluginMetrics>,
    pub(super) timing: HostTiming,
}

#[derive(Clone, Copy)]
pub(super) struct HostTiming {
    /// The time between two scans of the directory.
    pub scan: Duration,
    pub deadline: Duration,
    /// How long a token is accepted before it is asked for again.
    pub token_lifetime: Duration,
    pub min_back_off: Duration,
}

impl PluginHost {
    pub fn new(directory: PathBuf, metrics: Arc<PluginMetrics>) -> Self {
        let timing = HostTiming {
            scan: Duration::from_secs(1),
            deadline: DEADLINE,
            token_lifetime: Duration::from_secs(300),
            min_back_off: Duration::from_millis(500),
        };
        Self { directory, authenticator: None, budgets: None, metrics, timing }
    }

    /// Runs until dropped, on a single-threaded runtime. Each new snapshot starts a round for every
    /// plugin that is not still in its last.
    pub async fn run(
        self,
        snapshots: watch::Receiver<Arc<NodeSnapshot>>,
        proposals: watch::Sender<Arc<Proposals>>,
    ) {
        let registry = Arc::new(PluginRegistry::new(proposals, self.metrics.clone()));
        let host = Arc::new(self);
        let mut tasks = JoinSet::new();
        let mut sessions = BTreeMap::<SocketFile, AbortHandle>::new();
        let mut last_problem = None;
        loop {
            let found = scan(&host.directory, sessions.keys());
            if let Some(problem) = found.problem.as_ref().filter(|_| found.problem != last_problem)
            {
                tracing::warn!("some plugins may go unseen: {}", one_line(problem));
            }
            last_problem = found.problem;
            for (socket, task) in
                sessions.extract_if(.., |socket, _| !found.sockets.contains(socket))
            {
                tracing::info!(socket = ?socket.path, "a plugin's socket is gone");
                task.abort();
                registry.remove(&socket);
            }
            for socket in found.sockets {
                sessions.entry(socket).or_insert_with_key(|socket| {
                    let (host, registry, snapshots) =
                        (host.clone(), registry.clone(), snapshots.clone());
                    tasks.spawn(PluginSession::new(host, registry, socket.clone(), snapshots).run())
                });
            }
            while tasks.try_join_next().is_some() {}
            tokio::time::sleep(host.timing.scan).await;
        }
    }
}
