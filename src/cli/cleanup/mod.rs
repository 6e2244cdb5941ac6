//! `bailiff cleanup`

mod undo;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use kube::api::ListParams;
use tokio::time::{Instant, sleep};

use super::install::Install;
use super::output::print_text;
use crate::api::parse_duration;
use crate::cluster::{CallError, each_listed, in_namespace_or_all};
use crate::model::{Component, one_line};
use undo::{Cleaned, Cleanup};

#[derive(clap::Args)]
pub struct CleanupArgs {
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
    /// First wait up to this long for the agents and the controller to end
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_duration)]
    wait: Duration,
    #[command(flatten)]
    install: Install,
}

impl CleanupArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let client = self.install.connection.connect().await?;
        self.await_the_end(&client).await?;
        let suffix = if self.dry_run { " (dry run)" } else { "" };
        let (mut text, mut code) = (String::new(), ExitCode::SUCCESS);
        let tell = |Cleaned { object, outcome }| match outcome {
            Ok(done) => text
                .extend(done.iter().map(|it| one_line(&format!("{object}: {it}{suffix}")) + "\n")),
            Err(error) => {
                eprintln!("error: {}", one_line(&format!("{object}: {error}")));
                code = ExitCode::FAILURE;
            }
        };
        let cleanup = Cleanup { client: &client, dry_run: self.dry_run };
        cleanup.run(tell).await.context("cannot list the nodes and their maintenances")?;
        let was_clean = text.is_empty() && code == ExitCode::SUCCESS;
        print_text(if was_clean { "nothing of bailiff's is left\n" } else { &text })?;
        Ok(code)
    }

    async fn await_the_end(&self, client: &Client) -> anyhow::Result<()> {
        let deadline = Instant::now() + self.wait;
        loop {
            match count_running(client, self.install.namespace())
                .await
                .context("cannot list bailiff's pods")?
            {
                (0, _) => return Ok(()),
                _ if Instant::now() < deadline => sleep(Duration::from_secs(1)).await,
                (_, staying @ 1..) if !self.dry_run => anyhow::bail!(
                    "{staying} of bailiff's pods still run; delete its DaemonSet and Deployment first"
                ),
                (running, _) => {
                    eprintln!(
                        "warning: {running} of bailiff's pods still run, and may put their taints and conditions back"
                    );
                    return Ok(());
                }
            }
        }
    }
}

/// How many agents and controllers run, and how many of those have not been told to stop.
async fn count_running(
    client: &Client,
    namespace: Option<&str>,
) -> Result<(usize, usize), CallError> {
    let ours = Component::selector(&[Component::Agent, Component::Controller]);
    let params = ListParams::default().labels(&ours);
    let (mut running, mut staying) = (0, 0);
    each_listed(
        &in_namespace_or_all::<Pod>(client, namespace),
        params.fields("status.phase=Running"),
        |pod| {
            running += 1;
            staying += usize::from(pod.metadata.deletion_timestamp.is_none());
        },
    )
    .await?;
    Ok((running, staying))
}
