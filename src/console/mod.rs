//! The web page of `bailiff console`. It holds no rights of its own: every call is the caller's.

mod age;
mod agent_poll;
mod auth;
mod cluster_state;
mod drain_proposal;
mod gauges;
mod namespaces;
mod object_store;
mod rights;
mod routes;
mod snapshot;
mod views;
mod watches;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::middleware;
use kube::Client;
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::service::{self, ServerLimits};
use auth::RequestAuth;
use cluster_state::ClusterState;

/// A browser sends the cookies of everything on localhost, and a preview lists the whole cluster.
const LIMITS: ServerLimits = ServerLimits {
    size: 256 << 10,
    lifetime: Duration::from_secs(300),
    ..ServerLimits::MONITORING
};
/// With no page open for this long, the console stops asking the cluster, and forgets what it knew.
const IDLE: Duration = Duration::from_secs(20);

pub struct Console {
    client: Client,
    /// The API server's host.
    server: String,
    /// Where bailiff is installed.
    namespace: String,
    auth: Arc<RequestAuth>,
    cluster: Mutex<Arc<ClusterState>>,
    looked_at: Notify,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Console {
    pub fn new(
        client: Client,
        server: String,
        namespace: String,
        address: SocketAddr,
    ) -> io::Result<Self> {
        let (auth, cluster) =
            (Arc::new(RequestAuth::new(address)?), Mutex::new(Arc::new(ClusterState::new())));
        Ok(Self { client, server, namespace, auth, cluster, looked_at: Notify::new() })
    }

    pub fn link(&self) -> String {
        self.auth.link()
    }

    /// Each call also keeps the watches running for another `IDLE`.
    fn cluster(&self) -> Arc<ClusterState> {
        self.looked_at.notify_one();
        Arc::clone(&lock(&self.cluster))
    }

    async fn follow_while_looked_at(&self) -> Infallible {
        loop {
            self.looked_at.notified().await;
            let cluster = self.cluster();
            let idle = async { while timeout(IDLE, self.looked_at.notified()).await.is_ok() {} };
            tokio::select! {
                never = Box::pin(watches::run(self, &cluster)) => return never,
                () = idle => *lock(&self.cluster) = Arc::new(ClusterState::new()),
            }
        }
    }

    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        let console = Arc::new(self);
        let routes = routes::all()
            .layer(middleware::from_fn_with_state(Arc::clone(&console.auth), auth::check_request))
            .with_state(Arc::clone(&console));
        tokio::select! {
            result = service::serve(listener, routes, LIMITS) => result,
            never = console.follow_while_looked_at() => match never {},
        }
    }
}
