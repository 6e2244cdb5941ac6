//! `bailiff leaks`: which workloads leak, how fast, and when they run out of room.

mod render;

use std::process::ExitCode;

use futures::StreamExt;
use serde::Serialize;

use super::install::{ASKED_AT_ONCE, Install};
use super::output::{Output, print_text};
use crate::model::{Leak, Report, leaks};

#[derive(clap::Args)]
pub struct LeaksArgs {
    #[command(flatten)]
    install: Install,
    /// Print every figure, for each node
    #[arg(short, long, value_enum)]
    output: Option<Output>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LeaksOutput {
    workloads: Vec<Leak>,
    nodes_judged: usize,
    nodes_left_out: Vec<NodeNotJudged>,
}

#[derive(Serialize)]
struct NodeNotJudged {
    node: String,
    problem: String,
}

impl LeaksArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let client = &self.install.connection.connect().await?;
        let agents = self.install.all_agents(client).await?;
        let answers = futures::stream::iter(agents).map(|agent| async move {
            let answer = agent.report_without_walk(client).await;
            // The rest of a thousand reports would take much memory.
            let kept = answer.map(|(report, _)| report.leaks).map_err(|it| it.to_string());
            (agent.node, kept)
        });
        let (mut reports, mut nodes_left_out) = (Vec::new(), Vec::new());
        for (node, answer) in answers.buffered(ASKED_AT_ONCE).collect::<Vec<_>>().await {
            match answer {
                Ok(leaks @ Some(_)) => reports.push(Report { node, leaks, ..Report::default() }),
                Ok(None) => {
                    let problem = "its agent is too old to look for leaks".into();
                    nodes_left_out.push(NodeNotJudged { node, problem });
                }
                Err(why) => {
                    let problem = format!("its agent did not answer: {why}");
                    nodes_left_out.push(NodeNotJudged { node, problem });
                }
            }
        }
        let findings =
            LeaksOutput { workloads: leaks(&reports), nodes_judged: reports.len(), nodes_left_out };
        match self.output {
            Some(output) => output.print(&findings)?,
            None => print_text(&render::render(&findings))?,
        }
        anyhow::ensure!(findings.nodes_judged > 0, "no agent could be asked about leaks");
        Ok(ExitCode::SUCCESS)
    }
}
