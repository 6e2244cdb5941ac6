//! The web page of `bailiff console`. It holds no rights of its own: every call is the caller's.

mod actions;
mod board;
mod gate;
mod sweep;

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use kube::Client;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::service::{self, Limits};
use board::Board;
use gate::Gate;

/// A browser sends the cookies of everything on localhost, and a preview lists the whole cluster.
const LIMITS: Limits =
    Limits { size: 256 << 10, lifetime: Duration::from_secs(300), ..Limits::MONITORING };

const FILES: [(&str, &str, &str); 8] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/console.css", "text/css", include_str!("page/console.css")),
    ("/main.js", "text/javascript", include_str!("page/main.js")),
    ("/parts.js", "text/javascript", include_str!("page/parts.js")),
    ("/nodes.js", "text/javascript", include_str!("page/nodes.js")),
    ("/victims.js", "text/javascript", include_str!("page/victims.js")),
    ("/suggestions.js", "text/javascript", include_str!("page/suggestions.js")),
    ("/maintenance.js", "text/javascript", include_str!("page/maintenance.js")),
];

pub struct Console {
    client: Client,
    /// Where bailiff is installed.
    namespace: String,
    gate: Arc<Gate>,
    board: Mutex<Board>,
    /// The agents are asked only while a page is open.
    looked_at: Notify,
}

impl Console {
    pub fn new(
        client: Client,
        server: String,
        namespace: String,
        address: SocketAddr,
    ) -> io::Result<Self> {
        let (gate, board) =
            (Arc::new(Gate::new(address)?), Mutex::new(Board::new(server, &namespace)));
        Ok(Self { client, namespace, gate, board, looked_at: Notify::new() })
    }

    pub fn link(&self) -> String {
        self.gate.link()
    }

    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        let console = Arc::new(self);
        let files = FILES.into_iter().fold(Router::new(), |routes, (path, kind, text)| {
            routes.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)))
        });
        let routes = files
            .route("/api/state", get(state))
            .route("/api/explain", post(actions::explain))
            .route("/api/decide", post(actions::decide))
            .route("/api/preview", post(actions::preview))
            .route("/api/drain", post(actions::drain))
            .route("/api/end", post(actions::end))
            .layer(middleware::from_fn_with_state(Arc::clone(&console.gate), gate::keep))
            .with_state(Arc::clone(&console));
        tokio::select! {
            result = service::serve(listener, routes, LIMITS) => result,
            never = board::follow(&console) => match never {},
            never = sweep::sweep(&console) => match never {},
        }
    }
}

async fn state(State(console): State<Arc<Console>>) -> Json<Value> {
    console.looked_at.notify_one();
    Json(console.board().snapshot())
}
