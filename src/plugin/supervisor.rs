//! Keeps one task for each socket in the plugin directory.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use super::discovery::{SocketFile, scan};
use super::registry::PluginRegistry;
use super::session::PluginSession;
use super::{NodeSnapshot, PluginHost};
use crate::model::{Proposals, one_line};

impl PluginHost {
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
