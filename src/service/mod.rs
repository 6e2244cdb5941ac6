//! What the long-running processes share: signals, a port and metrics.

mod server;

use std::fmt::Display;
use std::io;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use prometheus::core::Collector;
use prometheus::{Opts, Registry};
pub use server::{ServerLimits, listen, serve};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;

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

pub fn scrape_response(metrics: prometheus::Result<String>) -> Response {
    metrics.map_or_else(unavailable, |text| {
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

/// Waits for a change. A sender that is gone means that the process is stopping.
pub async fn changed<T>(receiver: &mut watch::Receiver<T>) {
    if receiver.changed().await.is_err() {
        std::future::pending::<()>().await;
    }
}
