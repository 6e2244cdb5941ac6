//! `bailiff drain`, `cordon` and `uncordon`: kubectl's commands, carried out by the controller.

mod bar;
mod flags;
mod follow;
mod nodes;
mod preview;
mod release;
mod selector;

use std::process::ExitCode;

use anyhow::bail;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client, ResourceExt};

use super::output::{Output, print_text};
use crate::api::{CONFIRMED_BY_ANNOTATION, DrainOptions, NodeMaintenance, NodeMaintenanceSpec};
use crate::cluster::{CallError, timed};
use crate::controller::maintenance::{Settings, Stage};
use flags::DrainFlags;
use follow::{Followed, follow};
use nodes::{DryRun, Target, is_cordoned};
pub use release::UncordonArgs;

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
    target: Target,
    #[command(flatten)]
    flags: DrainFlags,
    /// With --dry-run: print the preview for programs
    #[arg(short, long, requires = "dry_run")]
    output: Option<Output>,
}

#[derive(clap::Args)]
pub struct CordonArgs {
    #[command(flatten)]
    target: Target,
    /// Why, for whoever finds the node cordoned
    #[arg(long)]
    reason: Option<String>,
}

impl DrainArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let (target, spec) = (&self.target, self.flags.spec());
        let settings = Settings::new(&spec)?;
        let (client, nodes) = target.find().await?;
        if target.dry_run() != DryRun::None {
            if target.dry_run() == DryRun::Server {
                file_all(&client, target, &nodes, &spec).await?;
            }
            let mut plans = Vec::new();
            for name in nodes.iter().map(ResourceExt::name_any) {
                let found = timed(Api::all(client.clone()).get_opt(&name)).await?;
                let spec = found.map_or(Ok(spec.clone()), |found| wanted(&found, &spec))?;
                plans.push((name, Settings::new(&spec)?));
            }
            return preview::run(&client, target, &plans, self.output).await;
        }
        let followed = file_all(&client, target, &nodes, &spec).await?;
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
            let followed = file_all(&client, target, &nodes, &spec).await?;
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

async fn file_all(
    client: &Client,
    target: &Target,
    nodes: &[Node],
    spec: &NodeMaintenanceSpec,
) -> anyhow::Result<Vec<Followed>> {
    const TRIES: usize = 20;
    let params =
        PostParams { dry_run: target.dry_run() == DryRun::Server, ..PostParams::default() };
    let api = Api::all(client.clone());
    let mut all = Vec::new();
    for node in nodes {
        let spec = NodeMaintenanceSpec { node_name: node.name_any(), ..spec.clone() };
        let mut tries = 1;
        let maintenance = loop {
            match file(&api, node, &spec, &params).await? {
                Ok(maintenance) => break maintenance,
                // The controller has written the status meanwhile.
                Err(error) if error.code() == Some(409) && tries < TRIES => tries += 1,
                Err(error) if error.code() == Some(404) => bail!(NotInstalled),
                Err(error) => bail!("cannot file the NodeMaintenance {}: {error}", spec.node_name),
            }
        };
        all.push(Followed::new(&maintenance, node, !drains(&spec)));
    }
    Ok(all)
}

fn drains(spec: &NodeMaintenanceSpec) -> bool {
    spec.drain.as_ref().is_none_or(|drain| drain.enabled != Some(false))
}

/// Creates the NodeMaintenance that has the node's name, or brings it in line.
async fn file(
    api: &Api<NodeMaintenance>,
    node: &Node,
    spec: &NodeMaintenanceSpec,
    params: &PostParams,
) -> anyhow::Result<Result<NodeMaintenance, CallError>> {
    let name = &spec.node_name;
    let mut found = match timed(api.get_opt(name)).await {
        Ok(Some(found)) => found,
        Ok(None) => {
            return Ok(timed(api.create(params, &NodeMaintenance::new(name, spec.clone()))).await);
        }
        Err(error) => return Ok(Err(error)),
    };
    let status = found.status.clone().unwrap_or_default();
    if found.spec.node_name != *name {
        bail!("the NodeMaintenance {name} exists, and is for node {}", found.spec.node_name);
    } else if found.metadata.deletion_timestamp.is_some() {
        bail!("node {name} is still being handed back; try again when its NodeMaintenance is gone");
    } else if status.node_uid.is_some() && status.node_uid != node.uid() {
        bail!(
            "the NodeMaintenance {name} is for an earlier node of that name; run: bailiff uncordon {name}"
        );
    }
    if !drains(spec) {
        let waits = matches!(Stage::of(&status), Some(Stage::Queued | Stage::Paused));
        if waits && !status.holds_cordon {
            let why = Stage::message(&status);
            bail!(
                "node {name} has a drain that is {why}. To cordon it now, run: kubectl cordon {name}"
            );
        }
        // A cordon does not call off a drain.
        return Ok(Ok(found));
    }
    let wanted = wanted(&found, spec)?;
    if wanted == found.spec {
        return Ok(Ok(found));
    }
    found.spec = wanted;
    found.annotations_mut().remove(CONFIRMED_BY_ANNOTATION);
    Ok(timed(api.replace(name, params, &found)).await)
}

/// What the spec becomes when the command is run again.
fn wanted(
    found: &NodeMaintenance,
    spec: &NodeMaintenanceSpec,
) -> anyhow::Result<NodeMaintenanceSpec> {
    let wanted = flags::amended(&found.spec, spec, &found.status.clone().unwrap_or_default());
    let kept =
        found.spec.deadline.as_ref().filter(|_| spec.deadline.is_none() && wanted != found.spec);
    if let Some(passed) = kept.filter(|deadline| deadline.0 <= Timestamp::now()) {
        let name = found.name_any();
        bail!(
            "the NodeMaintenance {name} has the deadline {}, which has passed, so every pod would go at once. \
             Give --deadline again, or first run: bailiff uncordon {name}",
            passed.0
        );
    }
    Ok(wanted)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

    use super::*;

    #[test]
    fn a_deadline_that_has_passed_is_not_carried_into_a_new_drain() {
        let flags = |force, deadline: Option<Timestamp>| NodeMaintenanceSpec {
            deadline: deadline.map(Time),
            drain: Some(DrainOptions { force, ..DrainOptions::default() }),
            ..NodeMaintenanceSpec::default()
        };
        let past = Some(Timestamp::UNIX_EPOCH);
        let found = NodeMaintenance::new("a", flags(false, past));
        assert_eq!(wanted(&found, &flags(false, None)).unwrap(), found.spec);
        assert!(wanted(&found, &flags(true, None)).unwrap_err().to_string().contains("has passed"));
        assert_eq!(wanted(&found, &flags(true, past)).unwrap(), flags(true, past));
    }
}
