//! `bailiff status`: one line for each node.

use std::collections::BTreeSet;
use std::process::ExitCode;

use serde::Serialize;

use super::agents::{Install, reports};
use super::output::{Output, print_text, table};
use crate::api::{Level, Resource};
use crate::model::{Health, LevelState, Report, SignalReport, one_line};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    install: Install,
    /// Print each agent's whole report
    #[arg(short, long, value_enum)]
    output: Option<Output>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum NodeStatus {
    Answered(Box<Report>),
    Silent { node: String, error: String },
}

impl Args {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let client = self.install.connection.connect().await?;
        let agents = self.install.agents(&client, None).await?;
        anyhow::ensure!(!agents.is_empty(), "there is no agent {}", self.install.searched());
        let nodes: Vec<_> = (agents.iter().zip(reports(&client, &agents).await))
            .map(|(agent, report)| match report {
                Ok(report) => NodeStatus::Answered(Box::new(report)),
                Err(error) => {
                    NodeStatus::Silent { node: agent.node.clone(), error: format!("{error:#}") }
                }
            })
            .collect();
        match self.output {
            Some(output) => output.print(&nodes)?,
            None => print_text(&render(&nodes))?,
        }
        let all_answered = nodes.iter().all(|node| matches!(node, NodeStatus::Answered(_)));
        Ok(if all_answered { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn render(nodes: &[NodeStatus]) -> String {
    let mut notes = String::new();
    let mut note =
        |node: &str, text: &str| notes += &(one_line(&format!("{node}: {}", text.trim())) + "\n");
    let rows: Vec<_> = (nodes.iter())
        .map(|node| match node {
            NodeStatus::Answered(report) => {
                report.warnings.iter().for_each(|warning| note(&report.node, warning));
                row(report)
            }
            NodeStatus::Silent { node, error } => {
                note(node, error);
                [node, "-", "-", "-", "-", "-", "no answer"].map(String::from).into()
            }
        })
        .collect();
    let table = table(
        &["NODE", "POLICY", "MODE", "MEMORY HEADROOM", "PID HEADROOM", "DISK HEADROOM", "STATE"],
        rows,
    );
    if notes.is_empty() { table } else { format!("{table}\n{notes}") }
}

fn row(report: &Report) -> Vec<String> {
    let policy = report.policy.clone().unwrap_or_else(|| "(defaults)".into());
    let headrooms =
        Resource::ALL.map(|resource| headroom(report, resource).unwrap_or_else(|| "-".into()));
    [report.node.clone(), policy, report.mode.to_string()]
        .into_iter()
        .chain(headrooms)
        .chain([state(report)])
        .collect()
}

/// The room left above the resource's nearest threshold, and its modes where they are not the policy's.
fn headroom(report: &Report, resource: Resource) -> Option<String> {
    let signals = report.signals.iter().filter(|signal| signal.signal.resource() == resource);
    let levels = || {
        signals.clone().flat_map(|signal| signal.levels.iter().map(move |level| (signal, level)))
    };
    let (signal, level) = report.nearest(resource)?;
    let mode_at = |wanted| {
        levels().filter(|(_, level)| level.level == wanted).map(|(_, level)| level.mode).max()
    };
    let modes = match (mode_at(Level::Soft), mode_at(Level::Hard)) {
        (Some(soft), Some(hard)) if soft != hard => format!(" (soft {soft}, hard {hard})"),
        (soft, hard) => soft
            .or(hard)
            .filter(|&mode| mode != report.mode)
            .map(|mode| format!(" ({mode})"))
            .unwrap_or_default(),
    };
    Some(signed(signal, signal.headroom(level)) + &modes)
}

fn signed(signal: &SignalReport, amount: i128) -> String {
    let size = signal.signal.unit().show(u64::try_from(amount.unsigned_abs()).unwrap_or(u64::MAX));
    if amount < 0 { format!("-{size}") } else { size }
}

fn state(report: &Report) -> String {
    let pressed: BTreeSet<_> = (report.signals.iter())
        .filter(|signal| signal.levels.iter().any(|level| level.state != LevelState::Clear))
        .map(|signal| signal.signal.resource())
        .collect();
    let paused = (!report.paused_by.is_empty())
        .then(|| format!("paused by {}", report.paused_by.join(" and ")));
    let ill = report.plugins.iter().map(|plugin| &plugin.status).filter_map(|plugin| {
        let name = plugin.name.as_deref().unwrap_or(&plugin.socket);
        match plugin.health {
            Health::Failing => Some(format!("plugin {name} failing")),
            Health::Refused => Some(format!("plugin {name} refused")),
            Health::Starting | Health::Healthy => None,
        }
    });
    let failed = report.failed_checks.iter().map(|it| format!("self-check {} failed", it.check));
    let states: Vec<_> = failed
        .chain(paused)
        .chain(pressed.iter().map(|resource| format!("{} pressure", resource.name())))
        .chain(ill)
        .collect();
    if states.is_empty() { "calm".into() } else { states.join(", ") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_node_shows_its_nearest_thresholds_and_where_modes_differ() {
        let level = |level, mib: u64, mode, state| json!({"level": level, "threshold": mib << 20, "judgedBy": "Kernel", "mode": mode, "method": "Evict", "state": state});
        let report = json!({"node": "a", "policy": "batch", "mode": "Enforce", "warnings": ["no PSI"], "signals": [
            {"signal": "memory.available", "capacity": 1, "available": 400 << 20,
             "levels": [level("Soft", 450, "DryRun", "Crossed"), level("Hard", 300, "Enforce", "Clear")]},
            {"signal": "nodefs.available", "capacity": 1, "available": 900 << 20, "levels": [level("Hard", 100, "DryRun", "Clear")]},
        ]});
        let silent = NodeStatus::Silent { node: "b".into(), error: "refused\n".into() };
        let text = render(&[NodeStatus::Answered(serde_json::from_value(report).unwrap()), silent]);
        let lines: Vec<_> = text
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect();
        let first =
            "a batch Enforce -50Mi (soft DryRun, hard Enforce) - 800Mi (DryRun) memory pressure";
        assert_eq!(lines[1..], [first, "b - - - - - no answer", "", "a: no PSI", "b: refused"]);
    }
}
