//! Serves `/metrics`, `/healthz` and `/readyz`. A replica that stands by is ready too.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::metrics::Metrics;
use crate::service::{self, Limits, scrape_response, unavailable};

/// Several times the longest pause between two beats.
const STALLED_AFTER: Duration = Duration::from_secs(45);

/// When the main loop last came round, and what it then lacked.
pub struct Health(watch::Sender<(Instant, Option<String>)>);

impl Default for Health {
    fn default() -> Self {
        Self(watch::Sender::new((Instant::now(), Some("starting".into()))))
    }
}

impl Health {
    pub fn beat(&self, lacking: Option<String>) {
        self.0.send_replace((Instant::now(), lacking));
    }

    fn stalled(&self) -> Option<String> {
        (self.0.borrow().0.elapsed() > STALLED_AFTER).then(|| "the main loop has stalled".into())
    }

    fn lacking(&self) -> Option<String> {
        self.stalled().or_else(|| self.0.borrow().1.clone())
    }
}

pub async fn serve(
    listener: TcpListener,
    health: Arc<Health>,
    metrics: Arc<Metrics>,
) -> std::io::Result<()> {
    let probe = |fault: fn(&Health) -> Option<String>| {
        let health = Arc::clone(&health);
        get(async move || fault(&health).map_or_else(|| "ok\n".into_response(), unavailable))
    };
    let routes = Router::new()
        .route("/metrics", get(async move || scrape_response(metrics.render())))
        .route("/healthz", probe(Health::stalled))
        .route("/readyz", probe(Health::lacking));
    service::serve(listener, routes, Limits::MONITORING).await
}
