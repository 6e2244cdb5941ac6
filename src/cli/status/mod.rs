//! `bailiff status`: whether all is well, on one screen.

mod gather;
mod nodes;
mod render;
mod summary;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use k8s_openapi::jiff::Timestamp;
use nodes::NodeStatus;
use summary::StatusSummary;

use super::install::{Install, reports};
use super::output::{Output, print_text};

#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    install: Install,
    /// List every node and every warning, and not only the worst
    #[arg(long, conflicts_with = "output")]
    all_nodes: bool,
    /// Print each agent's whole report
    #[arg(short, long, value_enum)]
    output: Option<Output>,
    /// With --output, print the summary instead of the agents' reports
    #[arg(long, requires = "output")]
    summary: bool,
}

impl StatusArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let client = self.install.connection.connect().await?;
        let nodes = match self.output {
            Some(output) if !self.summary => {
                let agents = self.install.all_agents(&client).await?;
                let answers = agents.iter().zip(reports(&client, &agents).await);
                let nodes: Vec<_> = answers.map(|(agent, it)| NodeStatus::of(agent, it)).collect();
                output.print(&nodes)?;
                nodes
            }
            output => {
                let facts = gather::facts(&client, &self.install).await?;
                let summary = StatusSummary::of(&facts, Timestamp::now());
                let nodes = facts.nodes.unwrap_or_default();
                match output {
                    Some(output) => output.print(&summary)?,
                    None => print_text(&render::screen(&summary, &nodes, self.all_nodes))?,
                }
                nodes
            }
        };
        let all_answered = !nodes.is_empty() && nodes.iter().all(|it| it.report().is_some());
        Ok(if all_answered { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
