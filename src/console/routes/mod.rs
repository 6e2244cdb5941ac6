//! What the console serves: the page's files, and the JSON routes that the page calls.

mod decisions;
mod details;
mod drain_specs;
mod drains;
mod files;
mod response;
mod state;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

use super::Console;

pub fn all() -> Router<Arc<Console>> {
    files::routes()
        .route("/api/state", get(state::state).post(state::state))
        .route("/api/explain", post(details::explain))
        .route("/api/timeline", post(details::timeline))
        .route("/api/incident", post(details::incident))
        .route("/api/weigh", post(decisions::approval_warnings))
        .route("/api/decide", post(decisions::decide))
        .route("/api/propose", post(drains::preview))
        .route("/api/confirm", post(drains::drain))
        .route("/api/preview", post(drain_specs::preview))
        .route("/api/drain", post(drain_specs::drain))
        .route("/api/end", post(drains::end))
}
