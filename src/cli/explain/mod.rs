//! `bailiff explain NODE`: who would go next and why each other pod would not, or how the node got here.

mod past;
mod present;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;

use super::arguments::parse_age;
use super::install::Install;
use super::output::{Output, print_text};
use super::recording::source;
use crate::recording::Timeline;

#[derive(clap::Args)]
pub struct ExplainArgs {
    #[arg(required_unless_present = "recording")]
    node: Option<String>,
    /// Draw this much of the node's past, such as 1h or 1d, and not its present
    #[arg(long, value_name = "DURATION", value_parser = parse_age)]
    since: Option<Duration>,
    /// Draw a file that `bailiff recording` has saved; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "node")]
    recording: Option<PathBuf>,
    #[command(flatten)]
    install: Install,
    /// Print the agent's whole report or, of the past, every curve
    #[arg(short, long, value_enum)]
    output: Option<Output>,
}

impl ExplainArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let node = self.node.as_deref().unwrap_or_default();
        let recording = match (&self.recording, self.since) {
            (Some(path), _) => source::read_file(path)?,
            (None, Some(_)) => source::read_node(&self.install, node).await?,
            (None, None) => return self.explain_the_present(node).await,
        };
        let timeline = Timeline::of(&recording, self.since.unwrap_or(Duration::MAX));
        match self.output {
            Some(output) => output.print(&timeline)?,
            None => print_text(&past::render(&timeline, self.since))?,
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn explain_the_present(&self, node: &str) -> anyhow::Result<ExitCode> {
        let (client, agent) = self.install.agent_of(node).await?;
        let report = (agent.report(&client).await)
            .with_context(|| format!("the agent on {} gave no report", agent.node))?;
        match self.output {
            Some(output) => output.print(&report)?,
            None => print_text(&present::render(&report))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
