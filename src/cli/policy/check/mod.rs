//! `bailiff policy check`: what a policy will do, with nothing left implicit.

mod data;
#[cfg(test)]
mod tests;
mod text;
mod warnings;

use std::path::PathBuf;

use kube::ResourceExt;
use serde_json::Value;

use super::coverage::file_coverage;
use crate::api::{EffectivePolicy, EvictionPolicy, Level, LevelPolicy, PolicyCoverage, Signal};
use crate::cli::connection::ConnectionFlags;
use crate::cli::output::{Output, print_text};
use crate::model::one_line;

#[derive(clap::Args)]
pub struct PolicyCheckArgs {
    /// YAML or JSON that holds one EvictionPolicy or more; - is standard input.
    file: PathBuf,
    /// Print a list for programs to read.
    #[arg(short, long)]
    output: Option<Output>,
    /// Do not ask the cluster for its nodes and its other policies.
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[arg(short, long, hide = true)]
    namespace: Option<String>,
}

impl PolicyCheckArgs {
    pub async fn run(self) -> anyhow::Result<()> {
        let values = super::read_policy_file(&self.file)?;
        let covered = file_coverage((!self.offline).then_some(&self.connection), &values).await;
        let mut policies =
            values.into_iter().map(CheckedPolicy::new).collect::<Result<Vec<_>, _>>()?;
        for policy in &mut policies {
            policy.coverage = covered.coverage.get(&policy.written.name_any()).cloned();
        }
        match self.output {
            Some(output) => {
                output.print(&policies.iter().map(CheckedPolicy::data).collect::<Vec<_>>())?
            }
            None => print_text(
                &policies.iter().map(CheckedPolicy::text).collect::<Vec<_>>().join("\n"),
            )?,
        }
        for warning in policies.iter().flat_map(CheckedPolicy::warnings).chain(covered.warnings) {
            eprintln!("warning: {}", one_line(&warning));
        }
        Ok(())
    }
}

struct CheckedPolicy {
    written: EvictionPolicy,
    effective: EffectivePolicy,
    nodes: String,
    /// `None` without a cluster.
    coverage: Option<PolicyCoverage>,
}

impl CheckedPolicy {
    fn new(value: Value) -> anyhow::Result<Self> {
        let written = EvictionPolicy::from_value(value)?;
        let nodes = match &written.spec.node_selector {
            Some(selector) => selector.compile()?.to_string(),
            None => "all".to_owned(),
        };
        Ok(Self { effective: written.effective()?, written, nodes, coverage: None })
    }

    fn levels(&self) -> impl Iterator<Item = (Signal, Level, &LevelPolicy)> {
        self.effective.signals.iter().flat_map(|(&signal, own)| {
            Level::ALL.into_iter().filter_map(move |level| Some((signal, level, own.level(level)?)))
        })
    }

    fn pod_selectors(&self) -> Vec<String> {
        self.effective.protect.pod_selectors.iter().map(ToString::to_string).collect()
    }
}
