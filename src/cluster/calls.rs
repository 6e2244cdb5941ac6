//! Calls to the API server: their errors, their timeout, retries and lists in pages.

use std::fmt::Debug;
use std::pin::pin;
use std::sync::OnceLock;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use futures::AsyncReadExt;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::core::{NamespaceResourceScope, Status};
use kube::{Api, Client, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::GoDuration;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const CONFLICT_ATTEMPTS: usize = 20;
pub(super) const LONGEST_ANSWER: usize = 32 << 20;

/// From `--request-timeout`, which holds for the whole process.
static REQUEST_TIMEOUT: OnceLock<Duration> = OnceLock::new();

/// Only the first call has an effect.
pub fn set_request_timeout(limit: Duration) {
    REQUEST_TIMEOUT.get_or_init(|| limit);
}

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

/// Gives up on a call after ten seconds, or `--request-timeout`: a connection can die silently.
pub async fn timed<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
    Ok(tokio::time::timeout(call_timeout(), call).await.map_err(|_| CallError::TimedOut)??)
}

/// Repeats a step that reads and then writes, for as long as someone else writes in between.
pub async fn retry_on_conflict<T, F: Future<Output = Result<T, CallError>>>(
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
pub(super) const OUTAGE_RETRIES: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_secs(3)).with_max_times(200);

/// Waits some ten minutes for an API server that is away. The object's name must be fixed, which
/// makes it safe to send again.
pub(super) async fn create_with_retries<K: Clone + DeserializeOwned + Serialize + Debug>(
    api: &Api<K>,
    object: &K,
) -> Result<(), CallError> {
    let params = PostParams::default();
    let create = || timed(api.create(&params, object));
    match create.retry(OUTAGE_RETRIES).when(CallError::is_transient).await {
        Err(error) if error.code() != Some(409) => Err(error),
        _ => Ok(()),
    }
}

/// The body at a path that is no Kubernetes object, such as one behind the API server's proxy.
pub async fn get_bytes(client: &Client, path: &str) -> Result<Bytes, CallError> {
    let request = http::Request::get(path).body(Vec::new());
    timed(async {
        let answer = client.request_stream(request.map_err(kube::Error::HttpError)?).await?;
        let mut body = Vec::new();
        let mut answer = pin!(answer.take(LONGEST_ANSWER as u64 + 1));
        answer.read_to_end(&mut body).await.map_err(kube::Error::ReadEvents)?;
        Ok(body.into())
    })
    .await
}

/// `None` is every namespace.
pub fn in_namespace_or_all<K>(client: &Client, namespace: Option<&str>) -> Api<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
{
    namespace.map_or_else(|| Api::all(client.clone()), |it| Api::namespaced(client.clone(), it))
}
