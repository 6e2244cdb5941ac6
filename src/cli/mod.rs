//! The command line. There is one module for each command. They share `arguments`, `curves`,
//! `connection`, `global_flags`, `input`, `install`, `logging` and `output`.

mod agent;
mod agent_program;
mod approve;
mod arguments;
mod cleanup;
mod connection;
mod console;
mod controller;
mod crds;
mod curves;
mod doctor;
mod drain;
mod explain;
mod global_flags;
mod incident;
mod input;
mod install;
mod leaks;
mod logging;
mod output;
mod pause;
mod plugin;
mod policy;
mod recording;
mod replay;
mod report;
mod status;

use std::process::ExitCode;

pub use agent_program::agent_main;
use clap::{CommandFactory, Parser, Subcommand};

use crate::api::Decision;
use connection::ConnectionFlags;

/// Evicts the pod that causes pressure on a Kubernetes node. You can preview, approve and pause each eviction.
#[derive(Parser)]
#[command(name = "bailiff", version, args_override_self = true)]
#[command(
    after_help = "A command that uses a cluster takes the flags of `kubectl options`, before or after its name."
)]
struct Cli {
    // For the help and the completions. The command reads them, once they have been moved behind it.
    #[command(flatten)]
    _global: global_flags::GlobalFlags,
    #[command(subcommand)]
    command: CliCommand,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Watch one node, and evict pods under pressure. This is what the DaemonSet runs.
    Agent(Box<agent::AgentArgs>),
    /// Decide suggestions by the ApprovalPolicy, evict the approved pods, and drain nodes. This is what the Deployment runs.
    Controller(controller::ControllerArgs),
    /// Show whether all is well: modes, pauses, agents, the fullest nodes, and recent victims.
    Status(status::StatusArgs),
    /// Check an install, and say how to fix each fault.
    Doctor(doctor::DoctorArgs),
    /// Show which pod a node would evict next, and why not the others. It can also draw the node's past.
    Explain(explain::ExplainArgs),
    /// Show what was evicted or would have been, beside what the kubelet and the kernel did.
    Report(report::ReportArgs),
    /// Tell what happened to a pod and why, also after the pod and its node are gone.
    Incident(incident::IncidentArgs),
    /// Show which workloads leak, how fast, and when each reaches its limit or fills its node.
    Leaks(leaks::LeaksArgs),
    /// Save a node's recording of the last day, for `replay` or a bug report.
    Recording(recording::RecordingArgs),
    /// Show which pods another policy would have evicted in the last day, and compare it with the one in force.
    Replay(replay::ReplayArgs),
    /// Serve a page with nodes, suggestions and maintenance, on this machine and with your credentials.
    Console(console::ConsoleArgs),
    /// Approve eviction suggestions. The controller then evicts their pods, within the approval limits.
    Approve(approve::DecideArgs),
    /// Deny eviction suggestions.
    Deny(approve::DecideArgs),
    /// Stop all evictions, and wait for the agents to obey.
    Pause(pause::PauseArgs),
    /// End a pause.
    Resume(pause::ResumeArgs),
    /// Cordon nodes and move their pods away. The controller does it, so it outlives this command.
    Drain(Box<drain::DrainArgs>),
    /// Keep new pods away from nodes, until `uncordon`.
    Cordon(drain::CordonArgs),
    /// Make nodes schedulable again after `drain` or `cordon`.
    Uncordon(drain::UncordonArgs),
    /// Check a policy file, or make one from a kubelet's settings.
    #[command(subcommand)]
    Policy(policy::PolicyCommand),
    /// Test an eviction plugin.
    #[command(subcommand)]
    Plugin(plugin::PluginCommand),
    /// Remove bailiff's taints, conditions and finalizers, once the agents and the controller are gone.
    Cleanup(cleanup::CleanupArgs),
    /// Print a script that completes bailiff's commands in a shell.
    Completion { shell: clap_complete::Shell },
    /// Write the CustomResourceDefinitions.
    #[command(hide = true)]
    Crds(crds::CrdsArgs),
}

impl CliCommand {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Agent(args) => args.run().await,
            Self::Controller(args) => args.run().await,
            Self::Approve(args) => args.run(Decision::Approved).await,
            Self::Deny(args) => args.run(Decision::Denied).await,
            Self::Status(args) => args.run().await,
            Self::Explain(args) => args.run().await,
            Self::Pause(args) => args.run().await,
            Self::Resume(args) => args.run().await,
            Self::Drain(args) => args.run().await,
            Self::Cordon(args) => args.run().await,
            Self::Uncordon(args) => args.run().await,
            Self::Policy(command) => command.run().await,
            Self::Doctor(args) => args.run().await,
            Self::Plugin(command) => command.run().await,
            Self::Report(args) => args.run().await,
            Self::Incident(args) => args.run().await,
            Self::Leaks(args) => args.run().await,
            Self::Recording(args) => args.run().await,
            Self::Replay(args) => args.run().await,
            Self::Console(args) => args.run().await,
            Self::Cleanup(args) => args.run().await,
            Self::Completion { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "bailiff", &mut script);
                output::print_text(&String::from_utf8(script)?).map(|()| ExitCode::SUCCESS)
            }
            Self::Crds(args) => args.run(),
        }
    }
}

/// Runs the `bailiff` binary.
pub fn main() -> ExitCode {
    let words = global_flags::moved_behind_command(std::env::args_os().collect());
    let cli = Cli::parse_from(&words);
    if matches!(&cli.command, CliCommand::Agent(args) if !args.standalone) {
        agent_program::hand_over(&words);
    }
    run_to_end(cli.command.run())
}

fn run_to_end(command: impl Future<Output = anyhow::Result<ExitCode>>) -> ExitCode {
    let outcome = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        // The thread that looks up names is kept: none can be started once PIDs have run out.
        .thread_keep_alive(std::time::Duration::from_secs(u32::MAX.into()))
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let outcome = runtime.block_on(command);
            // A read that hangs on a dead filesystem must not hold up the exit.
            runtime.shutdown_background();
            let code = outcome?;
            let warned = code == ExitCode::SUCCESS && ConnectionFlags::was_warned();
            anyhow::ensure!(!warned, "the API server has sent a warning (--warnings-as-errors)");
            Ok(code)
        });
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", crate::model::printable(&format!("{error:#}")));
        match error.is::<drain::NotInstalled>() {
            true => drain::NotInstalled::EXIT_CODE.into(),
            false => ExitCode::FAILURE,
        }
    })
}

#[cfg(test)]
#[test]
fn every_released_command_and_flag_is_there() {
    fn flags(command: &clap::Command, path: &str) -> Vec<String> {
        let longs = command.get_arguments().filter_map(|it| Some(format!("--{}", it.get_long()?)));
        let shorts = command.get_arguments().filter_map(|it| Some(format!("-{}", it.get_short()?)));
        let own = longs.chain(shorts).map(|flag| format!("{path} {flag}"));
        let below = command
            .get_subcommands()
            .flat_map(|it| flags(it, &format!("{path} {}", it.get_name())));
        own.chain(below).chain([path.into()]).collect()
    }
    crate::released::assert_kept("flags", flags(&Cli::command(), "bailiff"));
}
