//! The web page of `bailiff console`. It holds no rights of its own: every call is the caller's.

mod age;
mod answer;
mod board;
mod decisions;
mod details;
mod drains;
mod files;
mod gate;
mod gauges;
mod namespaces;
mod proposal;
mod released;
mod rights;
mod shelf;
mod state;
mod sweep;
mod views;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::middleware;
use axum::routing::{get, post};
use kube::Client;
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::service::{self, Limits};
use board::Board;
use gate::Gate;

/// A browser sends the cookies of everything on localhost, and a preview lists the whole cluster.
const LIMITS: Limits =
    Limits { size: 256 << 10, lifetime: Duration::from_secs(300), ..Limits::MONITORING };
/// With no page open for this long, the console stops asking the cluster, and forgets what it knew.
const IDLE: Duration = Duration::from_secs(20);

pub struct Console {
    client: Client,
    /// The API server's host.
    server: String,
    /// Where bailiff is installed.
    namespace: String,
    gate: Arc<Gate>,
    board: Mutex<Arc<Board>>,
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
        let (gate, board) = (Arc::new(Gate::new(address)?), Mutex::new(Arc::new(Board::new())));
        Ok(Self { client, server, namespace, gate, board, looked_at: Notify::new() })
    }

    pub fn link(&self) -> String {
        self.gate.link()
    }

    /// Whoever asks for it keeps it up to date.
    fn board(&self) -> Arc<Board> {
        self.looked_at.notify_one();
        Arc::clone(&lock(&self.board))
    }

    async fn follow_while_looked_at(&self) -> Infallible {
        loop {
            self.looked_at.notified().await;
            let board = self.board();
            let idle = async { while timeout(IDLE, self.looked_at.notified()).await.is_ok() {} };
            tokio::select! {
                never = Box::pin(board.follow(self)) => return never,
                () = idle => *lock(&self.board) = Arc::new(Board::new()),
            }
        }
    }

    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        let console = Arc::new(self);
        let routes = files::routes()
            .route("/api/state", get(state::state).post(state::state))
            .route("/api/explain", post(details::explain))
            .route("/api/timeline", post(details::timeline))
            .route("/api/incident", post(details::incident))
            .route("/api/weigh", post(decisions::weigh))
            .route("/api/decide", post(decisions::decide))
            .route("/api/propose", post(drains::preview))
            .route("/api/confirm", post(drains::drain))
            .route("/api/preview", post(released::preview))
            .route("/api/drain", post(released::drain))
            .route("/api/end", post(drains::end))
            .layer(middleware::from_fn_with_state(Arc::clone(&console.gate), gate::keep))
            .with_state(Arc::clone(&console));
        tokio::select! {
            result = service::serve(listener, routes, LIMITS) => result,
            never = console.follow_while_looked_at() => match never {},
        }
    }
}
