//! Connects as kubectl does, and bounds every call.

mod connection;
mod flags;
mod kubeconfig;
mod kuberc;

use std::fmt::Debug;
use std::sync::OnceLock;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::core::Status;
use kube::{Api, Client};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::GoDuration;
pub use flags::Connection;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const CONFLICT_ATTEMPTS: usize = 20;

/// From `--request-timeout`, which holds for the whole process.
static REQUEST_TIMEOUT: OnceLock<Duration> = OnceLock::new();

fn call_timeout() -> Duration {
    REQUEST_TIMEOUT.get().copied().unwrap_or(CALL_TIMEOUT)
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("{} (HTTP {})", .0.message, .0.code)]
    Refused(Box<Status>),
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    #[error("the API server did not answer within {}", GoDuration(call_timeout()))]
    TimedOut,
}

impl CallError {
    /// The HTTP status, if the API server answered.
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused(status) = self { Some(status.code) } else { None }
    }

    /// Whether the object has changed or gone since it was read.
    pub fn is_outdated(&self) -> bool {
        matches!(self.code(), Some(404 | 409))
    }

    /// Whether the same call may well succeed later.
    pub fn is_transient(&self) -> bool {
        self.code().is_none_or(|code| code == 429 || code >= 500)
    }
}

impl From<kube::Error> for CallError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            other => Self::Unreachable(crate::model::root_cause(&other)),
        }
    }
}

/// The user name that the API server knows this client by.
pub async fn who_am_i(client: &Client) -> Result<String, CallError> {
    let (api, question) = (Api::all(client.clone()), SelfSubjectReview::default());
    let answer = timed(api.create(&PostParams::default(), &question)).await?;
    Ok(answer.status.and_then(|status| status.user_info?.username).unwrap_or_default())
}

/// Gives up on a call after ten seconds, or `--request-timeout`: a connection can die without a word.
pub async fn timed<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
    Ok(tokio::time::timeout(call_timeout(), call).await.map_err(|_| CallError::TimedOut)??)
}

/// Repeats a step that reads and then writes, for as long as someone else writes in between.
pub async fn despite_conflicts<T, F: Future<Output = Result<T, CallError>>>(
    mut step: impl FnMut() -> F,
) -> Result<T, CallError> {
    for _ in 1..CONFLICT_ATTEMPTS {
        match step().await {
            Err(error) if error.code() == Some(409) => {}
            outcome => return outcome,
        }
    }
    step().await
}

pub async fn delete_if_there<K: Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    name: &str,
    params: &DeleteParams,
) -> Result<(), CallError> {
    match timed(api.delete(name, params)).await {
        Err(error) if error.code() != Some(404) => Err(error),
        _ => Ok(()),
    }
}

/// Lists page by page, so that the caller keeps only what it needs.
pub async fn each_listed<K: Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    params: ListParams,
    mut each: impl FnMut(K),
) -> Result<(), CallError> {
    let mut params = ListParams { limit: params.limit.or(Some(500)), ..params };
    loop {
        let page = timed(api.list(&params)).await?;
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        page.items.into_iter().for_each(&mut each);
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}

/// How long a write waits for an API server that is away.
pub(super) const PATIENCE: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_secs(3)).with_max_times(200);

/// Waits some ten minutes for an API server that is away. The object's name must be fixed, which
/// makes it safe to send again.
pub(super) async fn create_patiently<K: Clone + DeserializeOwned + Serialize + Debug>(
    api: &Api<K>,
    object: &K,
) -> Result<(), CallError> {
    let params = PostParams::default();
    let create = || timed(api.create(&params, object));
    match create.retry(PATIENCE).when(CallError::is_transient).await {
        Err(error) if error.code() != Some(409) => Err(error),
        _ => Ok(()),
    }
}
