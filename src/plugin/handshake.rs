//! The steps of registration.

use std::path::Path;
use std::time::Duration;

use super::connection::{PluginConnection, Rpc};
use super::discovery::SocketFile;
use super::rpc_error::RpcError;
use super::{AuthFailure, MAX_PLUGINS, sanitize, wire};
use crate::api::check_plugin_name;
use crate::model::PluginName;

const TYPE: &str = "EvictionPlugin";
const VERSION: &str = "v1alpha1";
/// The kubelet's.
const INFO_DEADLINE: Duration = Duration::from_secs(1);
const NOTIFY_DEADLINE: Duration = Duration::from_secs(5);

/// Why a socket's plugin is not registered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegistrationError {
    #[error("{0}")]
    Unreachable(RpcError),
    #[error("{0}: {1}")]
    Call(Rpc, RpcError),
    #[error("its type is {0:?}, not {TYPE:?}")]
    Type(String),
    #[error("it supports the versions [{0}], and not {VERSION}")]
    Version(String),
    #[error("{0}")]
    Name(String),
    #[error("its endpoint {0:?} is not a socket beside its registration socket")]
    Endpoint(String),
    #[error("a newer socket has registered as {0}")]
    Replaced(PluginName),
    #[error("{MAX_PLUGINS} plugins are registered already")]
    Full,
    #[error(transparent)]
    Auth(#[from] AuthFailure),
}

impl RegistrationError {
    /// For metrics.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Unreachable(_) | Self::Call(..) => "unreachable",
            Self::Type(_) => "wrong_type",
            Self::Version(_) => "wrong_version",
            Self::Name(_) => "bad_name",
            Self::Endpoint(_) => "bad_endpoint",
            Self::Replaced(_) => "replaced",
            Self::Full => "too_many_plugins",
            Self::Auth(failure) => failure.label(),
        }
    }

    /// Whether the plugin failed to answer, and was not turned away.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Call(..))
    }
}

/// A socket that has said what it is.
pub struct Handshake {
    connection: PluginConnection,
    info: wire::PluginInfo,
}

impl Handshake {
    pub async fn ask(socket: &Path) -> Result<Self, RegistrationError> {
        let connection =
            PluginConnection::open(socket).await.map_err(RegistrationError::Unreachable)?;
        let info = connection.call(Rpc::GetInfo, wire::InfoRequest {}, INFO_DEADLINE).await;
        Ok(Self {
            info: info.map_err(|error| RegistrationError::Call(Rpc::GetInfo, error))?,
            connection,
        })
    }

    /// The plugin's name, if it is one that we can work with.
    pub fn validate(&self) -> Result<PluginName, RegistrationError> {
        let wire::PluginInfo { r#type, name, supported_versions, .. } = &self.info;
        if r#type != TYPE {
            return Err(RegistrationError::Type(sanitize(r#type)));
        }
        if !supported_versions.iter().any(|version| version == VERSION) {
            return Err(RegistrationError::Version(sanitize(&supported_versions.join(", "))));
        }
        check_plugin_name("name", name)
            .map_err(|error| RegistrationError::Name(sanitize(&error.to_string())))?;
        Ok(name.as_str().into())
    }

    /// The lasting connection. An endpoint's path is the plugin's own view of the directory, so only
    /// its file name counts.
    pub async fn dial(&self, socket: &Path) -> Result<PluginConnection, RegistrationError> {
        let written = &self.info.endpoint;
        let mut endpoint = socket.to_owned();
        if !written.is_empty() {
            let beside = Path::new(written).file_name().map(|name| socket.with_file_name(name));
            let found = beside.and_then(|path| SocketFile::at(&path));
            endpoint = found.ok_or_else(|| RegistrationError::Endpoint(sanitize(written)))?.path;
        }
        PluginConnection::open(&endpoint).await.map_err(RegistrationError::Unreachable)
    }

    pub async fn notify(
        &self,
        refusal: Option<&RegistrationError>,
    ) -> Result<(), RegistrationError> {
        let status = wire::RegistrationStatus {
            plugin_registered: refusal.is_none(),
            error: refusal.map(RegistrationError::to_string).unwrap_or_default(),
        };
        let rpc = Rpc::NotifyRegistrationStatus;
        let told = self.connection.call(rpc, status, NOTIFY_DEADLINE).await;
        told.map(|wire::RegistrationStatusResponse {}| ())
            .map_err(|error| RegistrationError::Call(rpc, error))
    }
}

/// A failure keeps none of the plugin's words, which might quote the token.
pub async fn token(connection: &PluginConnection, deadline: Duration) -> Result<String, RpcError> {
    match connection.call(Rpc::GetToken, wire::Empty {}, deadline).await {
        Ok(wire::GetTokenResponse { token }) => Ok(token),
        Err(RpcError::Status(code, _)) => Err(RpcError::Status(code, "see its log".into())),
        Err(error) => Err(error),
    }
}
