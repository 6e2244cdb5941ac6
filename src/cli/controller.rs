//! `bailiff controller`

use std::net::SocketAddr;
use std::process::ExitCode;

use super::connection::ConnectionFlags;
use super::install::DEFAULT_NAMESPACE;
use super::logging::LogFormat;
use crate::api::NameKind;
use crate::controller::{self, ControllerOptions};

#[derive(clap::Args)]
pub struct ControllerArgs {
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9744")]
    listen: SocketAddr,
    /// The namespace of the Lease and of bailiff's own pods. All replicas must agree on it
    #[arg(short, long, env = "POD_NAMESPACE", default_value = DEFAULT_NAMESPACE)]
    namespace: String,
    /// How to write the log; RUST_LOG says how much
    #[arg(long, value_enum, default_value = "text")]
    log_format: LogFormat,
    #[command(flatten)]
    connection: ConnectionFlags,
}

impl ControllerArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        NameKind::Namespace.check("--namespace", &self.namespace)?;
        let _log = self.log_format.start();
        let options = ControllerOptions { namespace: self.namespace, listen: self.listen };
        controller::run(options, self.connection.connect().await?).await?;
        Ok(ExitCode::SUCCESS)
    }
}
