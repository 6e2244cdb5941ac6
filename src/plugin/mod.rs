//! The host of the eviction plugins: finds their sockets, registers them, calls them side by side
//! and checks what they say. Each [`NodeSnapshot`] that it is given is one round, and what the plugins
//! ask for comes out as [`Proposals`](crate::model::Proposals). `docs/concepts/plugins.md` has the rules.

mod auth;
mod check;
mod connection;
mod discovery;
mod handshake;
mod host;
mod metrics;
mod proposals;
mod records;
mod registry;
mod reply;
mod round;
mod rpc_error;
mod session;
mod snapshot;
mod supervisor;
#[cfg(test)]
mod tests;

pub use auth::{AuthFailure, Authenticator, BasicUsers};
pub use check::{CheckFinding, CheckGrade, check};
pub use connection::DEADLINE;
pub use host::PluginHost;
pub use metrics::PluginMetrics;
pub use records::BudgetSource;
pub use snapshot::NodeSnapshot;

/// Plugins registered at once.
const MAX_PLUGINS: usize = 16;
const MAX_REPLY_BYTES: usize = 8 << 20;
/// Victims or candidates in one reply, and proposals remembered for one plugin.
const MAX_REPLY_PODS: usize = 512;

/// The messages of `proto/`.
#[allow(clippy::enum_variant_names, reason = "the names are the protocol's")]
mod wire {
    tonic::include_proto!("evictionplugin.v1alpha1");
    tonic::include_proto!("pluginregistration");
    tonic::include_proto!("bailiff.pod.v1");
}

/// A plugin's text, made fit for a log line or an Event.
fn sanitize(text: &str) -> String {
    use crate::model::{clipped, one_line};
    const MAX_BYTES: usize = 300;
    clipped(&one_line(clipped(text, MAX_BYTES)), MAX_BYTES).to_owned()
}
