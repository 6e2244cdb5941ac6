//! `bailiff uncordon`: deletes the NodeMaintenance that `drain` or `cordon` created.

use std::process::ExitCode;

use anyhow::{Context, bail};
use k8s_openapi::api::core::v1::Node;
use kube::api::{DeleteParams, ListParams};
use kube::runtime::wait::{await_condition, conditions::is_deleted};
use kube::{Api, Client, ResourceExt};

use super::follow::WAIT_FOR_CONTROLLER;
use super::nodes::{DryRun, NodeSelection, is_cordoned};
use super::progress::print_error;
use super::{Exit, NotInstalled, exit_code};
use crate::api::{CORDON_ANNOTATION, NodeMaintenance};
use crate::cli::output::print_text;
use crate::cluster::{delete_if_there, timed, untyped};
use crate::controller::maintenance::MaintenanceRequest;

#[derive(clap::Args)]
pub struct UncordonArgs {
    #[command(flatten)]
    target: NodeSelection,
}

impl UncordonArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let (client, nodes, missing) = self.target.look_up().await?;
        let all =
            match timed(untyped::<NodeMaintenance>(&client).list(&ListParams::default())).await {
                Err(error) if error.code() == Some(404) => bail!(NotInstalled),
                list => list.context("cannot list the NodeMaintenances")?,
            };
        let all: Vec<_> = all.iter().map(MaintenanceRequest::from).collect();
        let own = |name: &str| all.iter().find(|it| it.id.name == name && it.node == name);
        if let Some(name) = missing.iter().find(|name| own(name).is_none()) {
            bail!("there is no node {name}");
        }
        // All are deleted before any is awaited. Otherwise each would let the next one's drain start.
        let names =
            nodes.iter().map(ResourceExt::name_any).chain(missing.iter().map(|&it| it.into()));
        let mut ours: Vec<_> = names.filter_map(|name| own(&name)).collect();
        ours.sort_by_key(|it| it.status.holds_cordon);
        for request in &ours {
            self.delete(&client, request).await?;
            if !self.target.wait || missing.contains(&&*request.node) {
                let suffix = self.target.dry_run().suffix();
                print_text(&format!("nodemaintenance/{} deleted{suffix}\n", request.node))?;
            }
        }
        let mut exits = Vec::new();
        for node in nodes.iter().filter(|_| self.target.wait) {
            let name = node.name_any();
            let other = all
                .iter()
                .find(|it| it.node == name && it.id.name != name && it.status.holds_cordon);
            exits.extend(self.confirm(&client, node, own(&name), other).await?);
        }
        Ok(exit_code(exits))
    }

    async fn delete(&self, client: &Client, request: &MaintenanceRequest) -> anyhow::Result<()> {
        let dry_run = self.target.dry_run();
        let params = DeleteParams { dry_run: dry_run == DryRun::Server, ..request.id.only_this() };
        if dry_run != DryRun::Client
            && let Err(error) =
                delete_if_there(&untyped::<NodeMaintenance>(client), &request.id.name, &params)
                    .await
        {
            bail!("cannot delete the NodeMaintenance {}: {error}", request.id.name);
        }
        Ok(())
    }

    async fn confirm(
        &self,
        client: &Client,
        node: &Node,
        own: Option<&MaintenanceRequest>,
        other: Option<&MaintenanceRequest>,
    ) -> anyhow::Result<Option<Exit>> {
        let (name, suffix) = (node.name_any(), self.target.dry_run().suffix());
        let mut stays = is_cordoned(node) && !node.annotations().contains_key(CORDON_ANNOTATION);
        if let Some(own) = own.filter(|_| self.target.dry_run() == DryRun::None) {
            let gone =
                await_condition(untyped::<NodeMaintenance>(client), &name, is_deleted(&own.id.uid));
            let Ok(watched) = tokio::time::timeout(WAIT_FOR_CONTROLLER, gone).await else {
                print_error(&format!(
                    "error: no controller has handed node {name} back; one that starts will"
                ));
                return Ok(Some(Exit::NoController));
            };
            watched.context("cannot watch the NodeMaintenance")?;
            let now = timed(Api::<Node>::all(client.clone()).get_opt(&name))
                .await
                .context("cannot read the node")?;
            stays = now.as_ref().is_some_and(is_cordoned);
        }
        let why = match other {
            Some(other) => format!("NodeMaintenance {} keeps it cordoned", other.id.name),
            None if stays => {
                format!("someone else cordoned it; to override them, run: kubectl uncordon {name}")
            }
            None => {
                let already = if is_cordoned(node) { "" } else { "already " };
                return print_text(&format!("node/{name} {already}uncordoned{suffix}\n"))
                    .map(|()| None);
            }
        };
        print_error(&format!("node/{name} stays cordoned{suffix}: {why}"));
        Ok(own.is_none().then_some(Exit::Blocked))
    }
}
