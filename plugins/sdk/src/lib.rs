//! Write an eviction plugin for bailiff: implement [`Plugin`] and call [`run`].
//!
//! A plugin only proposes. The agent applies exemptions, limits and the policy's mode, and a plugin
//! that no policy names runs in dry run.
//!
//! ```no_run
#![doc = include_str!("../examples/too-many-tasks.rs")]
//! ```
#![warn(missing_docs)]

mod answer;
mod clients;
mod node;
mod service;
mod socket;

use std::path::PathBuf;
use std::process::ExitCode;

pub use answer::{Effect, Threshold, Victim};
pub use node::{Node, Pod};
use tokio::signal::unix::{SignalKind, signal};

/// The protocol's messages and services, for what [`Plugin`] does not cover.
#[allow(missing_docs)]
pub mod proto {
    tonic::include_proto!("evictionplugin.v1alpha1");
    tonic::include_proto!("pluginregistration");
    tonic::include_proto!("bailiff.pod.v1");
}

/// An error reaches the agent, which logs it and shows it as the plugin's health.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Judges pods one by one with [`victims`](Self::victims), or the node as a whole with
/// [`threshold`](Self::threshold) and [`choose`](Self::choose), or both.
///
/// The methods are called one at a time. They may block, and have ten seconds each.
pub trait Plugin: Send + 'static {
    /// Called every round: all the pods that should go. Leaving one out withdraws it.
    fn victims(&mut self, _node: &Node) -> Result<Vec<Victim>> {
        Ok(Vec::new())
    }

    /// Called every round: the pressure that the node is under, if any. If the node cannot give the
    /// figure, return an error that says why. `None` would claim that all is well.
    fn threshold(&mut self, _node: &Node) -> Result<Option<Threshold>> {
        Ok(None)
    }

    /// Called in each round in which a hard threshold has lasted long enough: the pod whose leaving
    /// would relieve `scope`. `None` withdraws an earlier choice.
    fn choose(&mut self, _node: &Node, _scope: &str) -> Result<Option<Victim>> {
        Ok(None)
    }
}

/// Where a plugin listens, and how it proves who it is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// What a policy calls the plugin.
    pub name: String,
    /// The agent's plugin directory. The socket is `<name>.sock` in it.
    pub directory: PathBuf,
    /// Holds the token, and is read each time that the agent asks for it.
    pub token_file: Option<PathBuf>,
}

impl Options {
    /// Reads `BAILIFF_PLUGIN_DIR` (by default `/var/lib/bailiff/plugins`) and
    /// `BAILIFF_PLUGIN_TOKEN_FILE`.
    pub fn from_env(name: &str) -> Self {
        let path = |key| std::env::var_os(key).filter(|path| !path.is_empty()).map(PathBuf::from);
        Self {
            name: name.into(),
            directory: path("BAILIFF_PLUGIN_DIR").unwrap_or("/var/lib/bailiff/plugins".into()),
            token_file: path("BAILIFF_PLUGIN_TOKEN_FILE"),
        }
    }
}

/// A plugin's whole `main`: serves with [`Options::from_env`] until SIGTERM or SIGINT.
pub fn run(name: &str, plugin: impl Plugin) -> ExitCode {
    let until_stopped = async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        tokio::select! {
            failure = serve(Options::from_env(name), plugin) => failure,
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(until_stopped);
        // A method that hangs must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{name}: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Serves on the caller's tokio runtime. Returns only if the socket cannot be made or a method has
/// panicked; dropping the future removes the socket.
pub async fn serve(options: Options, plugin: impl Plugin) -> Result<()> {
    let service = service::Service::new(options.clone(), plugin);
    loop {
        let (socket, connections) = socket::Socket::bind(&options.directory, &options.name)?;
        tokio::select! {
            served = service.clone().serve(connections) => served?,
            () = socket.removed() => {}
        }
    }
}
