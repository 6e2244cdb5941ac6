//! Connects as kubectl does, and bounds every call.

use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::config::{InferConfigError, KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::core::Status;
use kube::{Api, Client, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const CONFLICT_ATTEMPTS: usize = 20;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot load the kubeconfig: {0}")]
    Kubeconfig(KubeconfigError),
    #[error("found no cluster; set KUBECONFIG or --kubeconfig ({0})")]
    NoCluster(InferConfigError),
    #[error("cannot set up the client: {0}")]
    Client(kube::Error),
}

impl Connection {
    pub async fn connect(&self) -> Result<Client, Box<ConnectError>> {
        self.connect_and_name().await.map(|(client, _)| client)
    }

    /// With the API server's host.
    pub async fn connect_and_name(&self) -> Result<(Client, String), Box<ConnectError>> {
        let options =
            KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let mut config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => {
                let file = Kubeconfig::read_from(path).map_err(ConnectError::Kubeconfig)?;
                Config::from_custom_kubeconfig(file, &options)
                    .await
                    .map_err(ConnectError::Kubeconfig)?
            }
            (None, Some(_)) => {
                Config::from_kubeconfig(&options).await.map_err(ConnectError::Kubeconfig)?
            }
            (None, None) => Config::infer().await.map_err(ConnectError::NoCluster)?,
        };
        // A budget's refusal is a 429, which the client would retry for minutes, past the end of the pressure.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(5));
        let server = config.cluster_url.host().unwrap_or_default().to_owned();
        Ok((Client::try_from(config).map_err(ConnectError::Client)?, server))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("{} (HTTP {})", .0.message, .0.code)]
    Refused(Box<Status>),
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    #[error("the API server did not answer within {} s", CALL_TIMEOUT.as_secs())]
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

/// Gives up on a call after ten seconds: a connection can die without a word.
pub async fn timed<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
    Ok(tokio::time::timeout(CALL_TIMEOUT, call).await.map_err(|_| CallError::TimedOut)??)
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
    let mut params = params.limit(500);
    loop {
        let page = timed(api.list(&params)).await?;
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        page.items.into_iter().for_each(&mut each);
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}

/// Waits some ten minutes for an API server that is away. The object's name must be fixed, which
/// makes it safe to send again.
pub(super) async fn create_patiently<K: Clone + DeserializeOwned + Serialize + Debug>(
    api: &Api<K>,
    object: &K,
) -> Result<(), CallError> {
    let mut attempts_left = 200;
    loop {
        match timed(api.create(&PostParams::default(), object)).await.map(drop) {
            Err(error) if error.is_transient() && attempts_left > 0 => attempts_left -= 1,
            Err(error) if error.code() != Some(409) => return Err(error),
            _ => return Ok(()),
        }
        tokio::time::sleep(Duration::from_secs(3)).await;
    }
}
