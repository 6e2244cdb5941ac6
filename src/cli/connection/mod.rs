//! Connects to a cluster as kubectl does, with the same flags and files.

mod flags;
mod kubeconfig;
mod kuberc;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{HeaderMap, Response, header};
use kube::Client;
use kube::client::ClientBuilder;
use tower::util::MapResponseLayer;

use crate::cluster::{CallError, set_request_timeout, timed};
use crate::model::one_line;
pub use flags::ConnectionFlags;
use flags::given;
use kubeconfig::ConfigError;
use kuberc::KubercError;

/// The release of Kubernetes whose API is compiled in.
const BUILT_FOR: &str = k8s_openapi::k8s_if_1_34!("1.34");

static WARNED: AtomicBool = AtomicBool::new(false);

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error(transparent)]
    Config(ConfigError),
    #[error(transparent)]
    Kuberc(KubercError),
    #[error("cannot set up the client: {0}")]
    Client(kube::Error),
    #[error("cannot read the server's version: {0}")]
    NoVersion(CallError),
    #[error("the server runs {0}, and bailiff is built for {BUILT_FOR} (--match-server-version)")]
    OtherVersion(String),
}

impl ConnectError {
    /// Whether no cluster is set up at all, as against one that cannot be used.
    pub fn is_no_cluster(&self) -> bool {
        matches!(self, Self::Config(ConfigError::NoCluster(_) | ConfigError::NoneSelected))
    }
}

impl ConnectionFlags {
    pub async fn connect(&self) -> Result<Client, Box<ConnectError>> {
        self.connect_and_name().await.map(|(client, _)| client)
    }

    /// Also returns the API server's host.
    pub async fn connect_and_name(&self) -> Result<(Client, String), Box<ConnectError>> {
        if let Some(path) = given(&self.kuberc) {
            kuberc::check(path.as_ref()).map_err(ConnectError::Kuberc)?;
        }
        if let Some(limit) = self.request_timeout.filter(|limit| !limit.is_zero()) {
            set_request_timeout(limit);
        }
        let mut config = kubeconfig::load(self).map_err(ConnectError::Config)?;
        // A budget's refusal is a 429, which the client would retry for minutes, past the end of the pressure.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(5));
        let server = config.cluster_url.host().unwrap_or_default().to_owned();
        let heeds_warnings = self.warnings_as_errors == Some(true);
        let warnings = MapResponseLayer::new(move |response: Response<_>| {
            if heeds_warnings {
                note_warnings(response.headers());
            }
            response
        });
        let builder = ClientBuilder::try_from(config).map_err(ConnectError::Client)?;
        let client = builder.with_layer(&warnings).build();
        if self.match_server_version == Some(true) {
            let found = timed(client.apiserver_version()).await.map_err(ConnectError::NoVersion)?;
            if !found.git_version.starts_with(&format!("v{BUILT_FOR}.")) {
                return Err(ConnectError::OtherVersion(found.git_version).into());
            }
        }
        Ok((client, server))
    }

    /// Whether this process got a warning under `--warnings-as-errors`.
    pub fn was_warned() -> bool {
        WARNED.load(Ordering::Relaxed)
    }
}

fn note_warnings(headers: &HeaderMap) {
    for warning in headers.get_all(header::WARNING) {
        // Other codes come from caches on the way.
        if let Some(text) = String::from_utf8_lossy(warning.as_bytes()).strip_prefix("299 - ") {
            eprintln!("warning: {}", one_line(text));
            WARNED.store(true, Ordering::Relaxed);
        }
    }
}
