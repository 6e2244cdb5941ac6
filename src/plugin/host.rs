//! Keeps one task for each socket in the plugin directory.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use super::board::Board;
use super::connection::DEADLINE;
use super::dir_watcher::DirWatcher;
use super::discovery::{Socket, scan};
use super::session::Session;
use super::{Authenticator, Budgets, PluginMetrics, Snapshot};
use crate::model::{Proposals, one_line};

pub struct Host {
    pub directory: PathBuf,
    /// `None` lets in whoever can put a socket in the directory.
    pub authenticator: Option<Box<dyn Authenticator>>,
    /// `None` without a cluster, where there are no budgets.
    pub budgets: Option<Box<dyn Budgets>>,
    pub metrics: Arc<PluginMetrics>,
    pub(super) timing: Timing,
}

#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub scan: Duration,
    pub deadline: Duration,
    /// How long a token is believed before it is asked for again.
    pub trust: Duration,
    pub least_back_off: Duration,
}

impl Host {
    pub fn new(directory: PathBuf, metrics: Arc<PluginMetrics>) -> Self {
        let timing = Timing {
            scan: Duration::from_millis(300),
            deadline: DEADLINE,
            trust: Duration::from_secs(300),
            least_back_off: Duration::from_millis(500),
        };
        Self { directory, authenticator: None, budgets: None, metrics, timing }
    }

    /// Runs until dropped, on a single-threaded runtime. Each new snapshot starts a round for every
    /// plugin that is not still in its last.
    pub async fn run(
        self,
        snapshots: watch::Receiver<Arc<Snapshot>>,
        proposals: watch::Sender<Arc<Proposals>>,
    ) {
        let board = Arc::new(Board::new(proposals, self.metrics.clone()));
        let host = Arc::new(self);
        let mut tasks = JoinSet::new();
        let mut sessions = BTreeMap::<Socket, AbortHandle>::new();
        let (mut last_problem, mut dir_watcher) = (None, DirWatcher::new());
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
                board.remove(&socket);
            }
            for socket in found.sockets {
                sessions.entry(socket).or_insert_with_key(|socket| {
                    let (host, board, snapshots) = (host.clone(), board.clone(), snapshots.clone());
                    tasks.spawn(Session::new(host, board, socket.clone(), snapshots).run())
                });
            }
            while tasks.try_join_next().is_some() {}
            dir_watcher.wait(&found.directories, host.timing.scan).await;
        }
    }
}
