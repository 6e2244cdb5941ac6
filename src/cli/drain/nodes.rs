//! Which nodes a command is about, and the flags that all three commands share.

use anyhow::{Context, bail};
use clap::ArgAction::Set;
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::{Api, Client};

use crate::cli::arguments::node_name;
use crate::cli::connection::ConnectionFlags;
use crate::cli::install::DEFAULT_NAMESPACE;
use crate::cluster::timed;

#[derive(clap::Args)]
pub struct NodeSelection {
    /// The nodes
    #[arg(value_name = "NODE", required_unless_present = "selector")]
    nodes: Vec<String>,
    /// The nodes with these labels
    #[arg(short = 'l', long, conflicts_with = "nodes", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    selector: Option<String>,
    /// Write nothing, and show what would happen; `server` also asks the API server
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    dry_run: Option<DryRun>,
    /// With false, return at once and leave the rest to the controller
    #[arg(long, action = Set, num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    pub wait: bool,
    /// List this many nodes at a time; 0 is all at once
    #[arg(long, default_value_t = 500, value_name = "N")]
    chunk_size: u32,
    /// The namespace that bailiff is installed in
    #[arg(short, long, default_value = DEFAULT_NAMESPACE)]
    pub namespace: String,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum DryRun {
    #[value(alias = "false")]
    None,
    #[value(alias = "true")]
    Client,
    Server,
}

impl DryRun {
    pub fn suffix(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Client => " (dry run)",
            Self::Server => " (server dry run)",
        }
    }
}

pub fn is_cordoned(node: &Node) -> bool {
    node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true))
}

impl NodeSelection {
    pub fn dry_run(&self) -> DryRun {
        self.dry_run.unwrap_or(DryRun::None)
    }

    /// All the nodes or none, so that a mistyped name leaves nothing half done.
    pub async fn find(&self) -> anyhow::Result<(Client, Vec<Node>)> {
        let (client, nodes, missing) = self.look_up().await?;
        if let Some(name) = missing.first() {
            bail!("there is no node {name}");
        }
        Ok((client, nodes))
    }

    /// The nodes, and the names that are no node's.
    pub async fn look_up(&self) -> anyhow::Result<(Client, Vec<Node>, Vec<&str>)> {
        let mut names = Vec::new();
        for name in &self.nodes {
            let name = node_name(name)?;
            names.extend((!names.contains(&name)).then_some(name));
        }
        let client = self.connection.connect().await?;
        let api = Api::<Node>::all(client.clone());
        let (mut nodes, mut missing) = (Vec::new(), Vec::new());
        for name in names {
            match timed(api.get_opt(name)).await.context("cannot read the node")? {
                Some(node) => nodes.push(node),
                None => missing.push(name),
            }
        }
        if let Some(selector) = &self.selector {
            let mut params = ListParams::default().labels(selector).limit(self.chunk_size);
            loop {
                let page = timed(api.list(&params)).await.context("cannot list the nodes")?;
                nodes.extend(page.items);
                params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
                if params.continue_token.is_none() {
                    break;
                }
            }
            if nodes.is_empty() {
                super::progress::print_error("no node has these labels");
            }
        }
        Ok((client, nodes, missing))
    }
}
