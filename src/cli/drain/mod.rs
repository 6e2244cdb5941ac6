//! `bailiff drain`, `cordon` and `uncordon`: kubectl's commands, carried out by the controller.

mod apply;
mod flags;
mod follow;
mod nodes;
mod preview;
mod progress;
mod selector;
mod uncordon;

use std::process::ExitCode;

use kube::{Api, ResourceExt};

use super::output::{Output, print_text};
use crate::api::{DrainOptions, NodeMaintenanceSpec};
use crate::cluster::timed;
use crate::controller::maintenance::DrainSettings;
use apply::{apply_all, wanted};
use flags::DrainFlags;
use follow::follow;
use nodes::{DryRun, NodeSelection, is_cordoned};
pub use uncordon::UncordonArgs;

/// The exit codes beyond 0, 1 (an error) and 2 (wrong usage). Of several, the lowest is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Failed = 1,
    Blocked = 3,
    TimedOut = 4,
    Queued = 5,
    NoController = 6,
}

fn exit_code(exits: impl IntoIterator<Item = Exit>) -> ExitCode {
    exits.into_iter().min().map_or(ExitCode::SUCCESS, |exit| (exit as u8).into())
}

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 drained, 1 error, 2 wrong usage, 3 blocked, 4 timed out, 5 still queued, 6 no controller."
)]
pub struct DrainArgs {
    #[command(flatten)]
    target: NodeSelection,
    #[command(flatten)]
    flags: DrainFlags,
    /// With --dry-run: print the preview for programs
    #[arg(short, long, requires = "dry_run")]
    output: Option<Output>,
}

#[derive(clap::Args)]
pub struct CordonArgs {
    #[command(flatten)]
    target: NodeSelection,
    /// Why, for whoever finds the node cordoned
    #[arg(long)]
    reason: Option<String>,
}

impl DrainArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let (target, spec) = (&self.target, self.flags.spec());
        let settings = DrainSettings::new(&spec)?;
        let (client, nodes) = target.find().await?;
        if target.dry_run() != DryRun::None {
            if target.dry_run() == DryRun::Server {
                apply_all(&client, target, &nodes, &spec).await?;
            }
            let mut plans = Vec::new();
            for name in nodes.iter().map(ResourceExt::name_any) {
                let found = timed(Api::all(client.clone()).get_opt(&name)).await?;
                let spec = found.map_or(Ok(spec.clone()), |found| wanted(&found, &spec))?;
                plans.push((name, DrainSettings::new(&spec)?));
            }
            return preview::run(&client, target, &plans, self.output).await;
        }
        let followed = apply_all(&client, target, &nodes, &spec).await?;
        follow(&client, target, followed, settings.timeout()).await
    }
}

impl CordonArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let target = &self.target;
        let drain = Some(DrainOptions { enabled: Some(false), ..DrainOptions::default() });
        let spec = NodeMaintenanceSpec { reason: self.reason, drain, ..Default::default() };
        let (client, nodes) = target.find().await?;
        if target.dry_run() != DryRun::Client {
            let followed = apply_all(&client, target, &nodes, &spec).await?;
            if target.dry_run() == DryRun::None {
                return follow(&client, target, followed, None).await;
            }
        }
        let mut exits = Vec::new();
        for node in &nodes {
            let asks = target.dry_run() == DryRun::Server && !is_cordoned(node);
            if asks && preview::is_cordon_refused(&client, &node.name_any()).await? {
                exits.push(Exit::Blocked);
                continue;
            }
            let already = if is_cordoned(node) { "already " } else { "" };
            let (name, suffix) = (node.name_any(), target.dry_run().suffix());
            print_text(&format!("node/{name} {already}cordoned{suffix}\n"))?;
        }
        Ok(exit_code(exits))
    }
}

/// The CRD is missing, so there is no controller either.
#[derive(Debug, thiserror::Error)]
#[error("bailiff is not installed: the cluster does not know NodeMaintenance")]
pub struct NotInstalled;

impl NotInstalled {
    pub const EXIT_CODE: u8 = Exit::NoController as u8;
}
