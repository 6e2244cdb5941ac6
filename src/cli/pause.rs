//! `bailiff pause` and `bailiff resume`: stop all evictions, and allow them again.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use k8s_openapi::api::core::v1::Node;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::connection::ConnectionFlags;
use super::install::{Install, reports};
use super::output::print_text;
use crate::api::{EvictionPause, EvictionPauseSpec, NameKind, parse_duration, pause_applies};
use crate::cluster::{delete_if_there, timed};
use crate::model::one_line;

const ASK_EVERY: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct PauseArgs {
    /// The name of the EvictionPause
    #[arg(default_value = "manual")]
    name: String,
    /// Why, for whoever finds the pause
    #[arg(long)]
    reason: Option<String>,
    /// Pause only the nodes with these labels
    #[arg(short = 'l', long, value_name = "KEY=VALUE,...", value_delimiter = ',', value_parser = label)]
    selector: Vec<(String, String)>,
    /// Pause only the nodes that this EvictionPolicy governs
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// How long to wait for the agents to obey
    #[arg(long, default_value = "10s", value_parser = parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    install: Install,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text
        .split_once('=')
        .filter(|(key, _)| !key.ends_with('!'))
        .ok_or("write each label as KEY=VALUE")?;
    Ok((key.into(), value.trim_start_matches('=').into()))
}

impl PauseArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        NameKind::Object.check("NAME", &self.name)?;
        let client = self.install.connection.connect().await?;
        let labels: BTreeMap<_, _> = self.selector.iter().cloned().collect();
        let node_selector = (!labels.is_empty())
            .then(|| serde_json::from_value(json!({"matchLabels": labels})))
            .transpose()?;
        let spec = EvictionPauseSpec {
            reason: self.reason.clone(),
            node_selector,
            policy: self.policy.clone(),
        };
        let pause = EvictionPause::new(&self.name, spec);
        let how = if create(&client, &pause).await? { "created" } else { "is in force already" };
        print_text(&format!("evictionpause/{} {how}\n", self.name))?;
        self.await_agents(&client, &pause)
            .await
            .context("the pause exists, but it is not known which agents have obeyed")
    }

    async fn await_agents(
        &self,
        client: &Client,
        pause: &EvictionPause,
    ) -> anyhow::Result<ExitCode> {
        let deadline = Instant::now() + self.timeout;
        let mut waiting = self.install.agents(client, None).await?;
        if waiting.is_empty() {
            print_text(&format!("There is no agent {}.\n", self.install.searched()))?;
            return Ok(ExitCode::SUCCESS);
        }
        let nodes =
            timed(Api::<Node>::all(client.clone()).list_metadata(&ListParams::default())).await?;
        let labels: BTreeMap<_, _> =
            nodes.items.iter().map(|node| (node.name_any(), node.labels())).collect();
        let raw = serde_json::to_value(pause)?;
        let applies = |node: &str, policy: Option<&str>| {
            labels.get(node).is_none_or(|labels| pause_applies(&raw, labels, policy))
        };

        let mut confirmed = 0;
        let late = loop {
            let mut late = Vec::new();
            let mut reports = reports(client, &waiting).await.into_iter();
            waiting.retain(|agent| {
                let why = match reports.next() {
                    Some(Ok(report)) if report.paused_by.contains(&self.name) => {
                        confirmed += 1;
                        None
                    }
                    Some(Ok(report)) => applies(&agent.node, report.policy.as_deref())
                        .then(|| "has not obeyed".to_owned()),
                    Some(Err(error)) => applies(&agent.node, self.policy.as_deref())
                        .then(|| format!("no answer: {error:#}")),
                    None => None,
                };
                why.map(|why| late.push(one_line(&format!("{}: {why}", agent.node)) + "\n"))
                    .is_some()
            });
            if waiting.is_empty() || Instant::now() >= deadline {
                break late;
            }
            tokio::time::sleep(ASK_EVERY).await;
        };
        let concerned = confirmed + late.len();
        print_text(&format!("{confirmed} of {concerned} agents have obeyed\n{}", late.concat()))?;
        anyhow::ensure!(concerned > 0, "it applies to no agent; check --selector and --policy");
        Ok(if late.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// False if the same pause exists. Another of that name is left as it is: replacing it might narrow it.
async fn create(client: &Client, pause: &EvictionPause) -> anyhow::Result<bool> {
    let (api, name) = (Api::<EvictionPause>::all(client.clone()), pause.name_any());
    match timed(api.create(&PostParams::default(), pause)).await {
        Ok(_) => Ok(true),
        Err(error) if error.code() == Some(409) => {
            let old = timed(api.get(&name)).await?.spec;
            let same_scope =
                old.node_selector == pause.spec.node_selector && old.policy == pause.spec.policy;
            anyhow::ensure!(
                same_scope,
                "the pause {name} exists and covers other nodes; name this one: bailiff pause NAME"
            );
            Ok(false)
        }
        Err(error) if error.code() == Some(404) => {
            bail!("nothing was paused: the EvictionPause CRD is not installed")
        }
        Err(error) => Err(error).context("nothing was paused"),
    }
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// The EvictionPause to remove; needed if there are several
    name: Option<String>,
    /// Remove every pause
    #[arg(long, conflicts_with = "name")]
    all: bool,
    #[command(flatten)]
    connection: ConnectionFlags,
    // Pauses have no namespace; as kubectl does, accept the flag all the same.
    #[arg(short, long, hide = true)]
    namespace: Option<String>,
}

impl ResumeArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let api = Api::<EvictionPause>::all(self.connection.connect().await?);
        let pauses = timed(api.list_metadata(&ListParams::default()))
            .await
            .context("cannot list the pauses")?;
        let names: Vec<_> = pauses.items.iter().map(ResourceExt::name_any).collect();
        match &self.name {
            Some(name) if !names.contains(name) => bail!("there is no pause named {name}"),
            None if names.is_empty() => print_text("Nothing is paused.\n")?,
            None if names.len() > 1 && !self.all => {
                bail!("there are several pauses: {}; name one, or use --all", names.join(", "))
            }
            _ => {}
        }
        for name in &names {
            if self.name.as_ref().is_some_and(|wanted| wanted != name) {
                print_text(&format!("evictionpause/{name} is still in force\n"))?;
                continue;
            }
            delete_if_there(&api, name, &DeleteParams::default())
                .await
                .context(format!("cannot remove the pause {name}"))?;
            print_text(&format!("evictionpause/{name} deleted\n"))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
