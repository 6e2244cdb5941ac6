//! Serves `/metrics`, `/healthz` and `/readyz`. A replica that stands by is ready too.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::metrics::ControllerMetrics;
use crate::service::{self, ServerLimits, scrape_response, unavailable};

/// Several times the longest time between two calls of `report_progress`.
const STALLED_AFTER: Duration = Duration::from_secs(45);

/// When the main loop last ran, and why it was not ready then, if it was not.
pub struct Probes(watch::Sender<(Instant, Option<String>)>);

impl Default for Probes {
    fn default() -> Self {
        Self(watch::Sender::new((Instant::now(), Some("starting".into()))))
    }
}

impl Probes {
    pub fn report_progress(&self, why_not_ready: Option<String>) {
        self.0.send_replace((Instant::now(), why_not_ready));
    }

    fn stalled(&self) -> Option<String> {
        (self.0.borrow().0.elapsed() > STALLED_AFTER).then(|| "the main loop has stalled".into())
    }

    fn why_not_ready(&self) -> Option<String> {
        self.stalled().or_else(|| self.0.borrow().1.clone())
    }
}

pub async fn serve(
    listener: TcpListener,
    probes: Arc<Probes>,
    metrics: Arc<ControllerMetrics>,
) -> std::io::Result<()> {
    let probe = |fault: fn(&Probes) -> Option<String>| {
        let probes = Arc::clone(&probes);
        get(async move || fault(&probes).map_or_else(|| "ok\n".into_response(), unavailable))
    };
    let routes = Router::new()
        .route("/metrics", get(async move || scrape_response(metrics.render())))
        .route("/healthz", probe(Probes::stalled))
        .route("/readyz", probe(Probes::why_not_ready));
    service::serve(listener, routes, ServerLimits::MONITORING).await
}
