//! The results and errors of the routes, and the time limit of an action.

use std::sync::Arc;

use anyhow::anyhow;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::CallError;
use crate::console::Console;

pub type SharedConsole = State<Arc<Console>>;
pub type JsonResult = Result<Json<Value>, RouteError>;

pub struct RouteError(StatusCode, anyhow::Error);

impl RouteError {
    /// The error of a write. Unless the API server has refused it, it may have been made, and the page says so.
    pub fn of_write(error: CallError) -> Self {
        match error.code() {
            Some(400..500) => error.into(),
            _ => Self(StatusCode::GATEWAY_TIMEOUT, error.into()),
        }
    }

    /// For the error of a dry run, which has certainly changed nothing.
    pub fn certain(self) -> Self {
        self.1.into()
    }
}

impl<E: Into<anyhow::Error>> From<E> for RouteError {
    fn from(error: E) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, error.into())
    }
}

impl IntoResponse for RouteError {
    fn into_response(self) -> Response {
        (self.0, format!("{:#}", self.1)).into_response()
    }
}

/// When the page stops waiting for an action, in milliseconds by this process's clock. A request
/// can lie in a socket for hours, and must not be carried out when nobody expects it any more.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct NotAfter(Option<i64>);

impl NotAfter {
    pub fn check(self) -> anyhow::Result<()> {
        match self.0.is_some_and(|limit| Timestamp::now().as_millisecond() > limit) {
            true => Err(anyhow!("it took too long, so nothing was done")),
            false => Ok(()),
        }
    }
}
