//! Serves `/metrics`, `/explain`, `/recording`, `/healthz` and `/readyz`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::control::{ControlLoop, Message, NotReady, Recount};
use super::leaks::Leaks;
use super::reporter::Reporter;
use crate::model::Report;
use crate::service::{self, ServerLimits, scrape_response, unavailable};

/// However many callers there are, the control loop writes no more than one report of a kind in this time.
const REPORT_LIFETIME: Duration = Duration::from_millis(100);
/// Each holds the recording's files open, and ends a block of it.
const DOWNLOADS_AT_ONCE: usize = 2;
const DOWNLOAD_SPACING: Duration = Duration::from_millis(50);
const DOWNLOAD_WAIT: Duration = Duration::from_secs(5);

type ReportResult = Result<Arc<Report>, NotReady>;

struct Shared {
    control: ControlLoop,
    reporter: Reporter,
    leaks: Leaks,
    last_report: Mutex<Option<(Instant, Option<Recount>, ReportResult)>>,
    downloads: Arc<Semaphore>,
}

impl Shared {
    async fn report(&self, recount: Option<Recount>) -> ReportResult {
        let mut last = self.last_report.lock().await;
        if let Some((at, recounted, answer)) = &*last
            && at.elapsed() < REPORT_LIFETIME
            && *recounted >= recount
        {
            return answer.clone();
        }
        if let Some(what) = recount {
            self.control.send(Message::Recount(what));
        }
        let answer = self.control.explain().await.map(|report| {
            let interruptions = self.reporter.interruptions().borrow().clone();
            Arc::new(Report { interruptions, ..report })
        });
        *last = Some((Instant::now(), recount, answer.clone()));
        answer
    }
}

pub async fn serve(
    listener: TcpListener,
    control: ControlLoop,
    reporter: Reporter,
) -> std::io::Result<()> {
    let shared = Arc::new(Shared {
        control,
        reporter,
        leaks: Leaks::default(),
        last_report: Mutex::new(None),
        downloads: Arc::new(Semaphore::new(DOWNLOADS_AT_ONCE)),
    });
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/explain", get(explain))
        .route("/recording", get(recording))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness));
    service::serve(listener, routes.with_state(shared), ServerLimits::MONITORING).await
}

async fn metrics(State(shared): State<Arc<Shared>>) -> Response {
    let report = shared.report(None).await.ok();
    let is_fit = shared.control.is_fit().is_ok();
    let mut text = shared.reporter.metrics().render(report.as_deref(), is_fit);
    if let (Ok(text), Some(_)) = (&mut text, &report)
        && let Some(findings) = shared.leaks.findings(&shared.control).await
    {
        *text += &findings.metrics;
    }
    scrape_response(text)
}

async fn explain(State(shared): State<Arc<Shared>>, uri: axum::http::Uri) -> Response {
    let what = if uri.query() == Some("walk=false") { Recount::Cgroups } else { Recount::DisksToo };
    let report = match shared.report(Some(what)).await {
        Ok(report) => Report::clone(&report),
        Err(why) => return unavailable(why),
    };
    match shared.leaks.findings(&shared.control).await {
        Some(it) => Json(Report { leaks: Some(it.evidence.clone()), ..report }).into_response(),
        None => unavailable(NotReady::Stalled),
    }
}

async fn recording(State(shared): State<Arc<Shared>>) -> Response {
    let busy = || unavailable("others are fetching the recording; try again");
    let turn = Arc::clone(&shared.downloads).acquire_owned();
    let Ok(Ok(turn)) = timeout(DOWNLOAD_WAIT, turn).await else { return busy() };
    sleep(DOWNLOAD_SPACING).await;
    match shared.control.recording().await {
        Some(Ok(download)) => {
            let length = download.length.to_string();
            let head = [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_LENGTH, &length)];
            let pieces = download.inspect(move |_| _ = &turn);
            (head, Body::from_stream(futures::stream::iter(pieces))).into_response()
        }
        Some(Err(error)) => unavailable(format!("cannot read the recording: {error}")),
        None => busy(),
    }
}

async fn health(State(shared): State<Arc<Shared>>) -> Response {
    shared.control.is_alive().map_or_else(unavailable, |()| "ok\n".into_response())
}

async fn readiness(State(shared): State<Arc<Shared>>) -> Response {
    shared.control.is_fit().map_or_else(unavailable, |()| "ok\n".into_response())
}
