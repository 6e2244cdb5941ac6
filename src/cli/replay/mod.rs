//! `bailiff replay`: whom another policy would have taken, beside the one in force.

mod fleet;
mod render;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use kube::core::SelectorExt;
use serde::Serialize;
use serde_json::Value;

use super::input::is_stdin;
use super::install::Install;
use super::output::{Output, print_text};
use super::policy::read_policy_file;
use super::recording::source;
use crate::agent::effective_policy;
use crate::api::winning_policy;
use crate::model::SelectedNamespaces;
use crate::recording::{Recording, Replay};

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// Without any, all nodes
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// The policies to try, each on the nodes that it selects; - is standard input. Without it, those
    /// that were in force
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Replay a file that `bailiff recording` has saved, with no cluster. It can be repeated
    #[arg(long, value_name = "FILE", conflicts_with = "nodes")]
    recording: Vec<PathBuf>,
    #[command(flatten)]
    install: Install,
    /// Print every victim with its reason
    #[arg(short, long, value_enum)]
    output: Option<Output>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Replays {
    nodes: Vec<Replay>,
    left_out: Vec<NodeNotReplayed>,
}

#[derive(Serialize)]
struct NodeNotReplayed {
    node: String,
    reason: String,
}

/// What is tried on each recording.
#[derive(Default)]
struct PoliciesToTry {
    policies: Option<Vec<Value>>,
    /// Their labels, by name.
    namespaces: Option<BTreeMap<String, BTreeMap<String, String>>>,
}

impl ReplayArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let from_stdin = self.recording.iter().chain(&self.policy).filter(|it| is_stdin(it));
        anyhow::ensure!(from_stdin.count() <= 1, "only one file can be read from standard input");
        let policies = self.policy.as_deref().map(read_policy_file).transpose()?;
        let tried = PoliciesToTry { policies, namespaces: None };
        let mut replays = Replays::default();
        if self.recording.is_empty() {
            fleet::replay(&self.install, &self.nodes, tried, &mut replays).await?;
        } else {
            for path in &self.recording {
                let recording = source::read_file(path)?;
                replays.add(recording.header().node.clone(), tried.on(&recording));
            }
        }
        replays.nodes.sort_by(|a, b| a.node.cmp(&b.node));
        replays.left_out.sort_by(|a, b| a.node.cmp(&b.node));
        match self.output {
            Some(output) => output.print(&replays)?,
            None => print_text(&render::render(&replays, self.policy.is_some()))?,
        }
        anyhow::ensure!(!replays.nodes.is_empty(), "no node was replayed");
        Ok(ExitCode::SUCCESS)
    }
}

impl Replays {
    fn add(&mut self, node: String, replay: anyhow::Result<Replay>) {
        match replay {
            Ok(replay) => self.nodes.push(replay),
            Err(error) => {
                self.left_out.push(NodeNotReplayed { node, reason: format!("{error:#}") })
            }
        }
    }
}

impl PoliciesToTry {
    fn selects_namespaces(&self) -> bool {
        self.policies
            .iter()
            .flatten()
            .any(|it| it["spec"]["containerLimits"]["namespaceSelector"].is_object())
    }

    fn on(&self, recording: &Recording) -> anyhow::Result<Replay> {
        let Some(policies) = &self.policies else { return Ok(Replay::of(recording, None, None)) };
        let winner = winning_policy(policies, &recording.node_labels().unwrap_or_default())
            .context("no policy in the file selects it")?;
        let policy = effective_policy(Some(winner), recording.header().suggest_only)
            .map_err(anyhow::Error::msg)?;
        let selector = policy.container_limits.as_ref().and_then(|it| it.namespaces.clone());
        let namespaces = selector.zip(self.namespaces.as_ref()).map(|(selector, all)| {
            let names = all
                .iter()
                .filter(|(_, labels)| selector.matches(labels))
                .map(|(name, _)| name.clone());
            SelectedNamespaces { names: names.collect(), selector }
        });
        Ok(Replay::of(recording, Some(Arc::new(policy)), namespaces))
    }
}
