//! `bailiff plugin`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::print_text;
use crate::plugin::{CheckFinding, CheckGrade, check};

#[derive(clap::Subcommand)]
pub enum PluginCommand {
    /// Run the handshake and every call against a plugin, and say what is wrong
    ///
    /// The plugin is shown made-up pods and asked for a victim, so do not aim this at one that an
    /// agent is using. Exits with 1 if a check fails.
    Check {
        /// The plugin's Unix socket
        socket: PathBuf,
    },
}

impl PluginCommand {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Check { socket } = self;
        let (mut warnings, mut failures) = (0, 0);
        let mut print = |CheckFinding { grade, step, message }| {
            warnings += usize::from(grade == CheckGrade::Warning);
            failures += usize::from(grade == CheckGrade::Failure);
            let mark = match grade {
                CheckGrade::Ok => "ok",
                CheckGrade::Warning => "warn",
                CheckGrade::Failure => "FAIL",
            };
            // A fault in writing shows again with the last line.
            let _ = print_text(&format!("{mark:<5} {step}: {message}\n"));
        };
        check(&socket, &mut print).await;
        print_text(&format!("failures: {failures}, warnings: {warnings}\n"))?;
        Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
