//! What the long-running processes share: signals, a port and metrics.

mod scrapes;
mod server;

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::ConnectInfo;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use prometheus::core::Collector;
use prometheus::{Opts, Registry};
use scrapes::Scrapes;
pub use server::{Limits, listen, serve};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Mutex;

/// SIGTERM and SIGINT.
pub struct Signals(Signal, Signal);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self(signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?))
    }

    pub async fn received(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}

pub fn unavailable(why: impl Display) -> Response {
    (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")).into_response()
}

/// Answers scrapes, under [`serve`].
pub fn metrics_route<S, F>(
    render: impl Fn() -> F + Clone + Send + Sync + 'static,
) -> MethodRouter<S>
where
    S: Clone + Send + Sync + 'static,
    F: Future<Output = prometheus::Result<String>> + Send,
{
    let scrapes = Arc::new(Mutex::new(Scrapes::new(Instant::now())));
    get(move |ConnectInfo(peer): ConnectInfo<SocketAddr>, headers: HeaderMap| async move {
        let mut text = match render().await {
            Ok(text) => text,
            Err(error) => return unavailable(error),
        };
        // A person with curl gets the plain truth.
        if headers.contains_key("x-prometheus-scrape-timeout-seconds") {
            text = scrapes.lock().await.with_first_zeros(&text, peer.ip(), Instant::now());
        }
        ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response()
    })
}

pub fn registered<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> prometheus::Result<M> {
    let metric = metric?;
    #[cfg(test)]
    crate::released::note_metric(&metric);
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}

pub fn opts(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("bailiff")
}
