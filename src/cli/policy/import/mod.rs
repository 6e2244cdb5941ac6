//! `bailiff policy import`: from a kubelet's settings to a policy.

mod flags;
mod fragments;
mod kubelet;
mod render;
mod search;
mod settings;
#[cfg(test)]
mod tests;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, bail};
use kube::Client;

pub use self::kubelet::KubeletEviction;
use self::settings::{KubeletSettings, Setting};
use crate::api::{NameKind, decode_text, parse_policies};
use crate::cli::connection::ConnectionFlags;
use crate::cli::output::print_text;
use crate::cluster::get_bytes;
use crate::model::clipped;

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct PolicyImportArgs {
    /// Any file that holds a kubelet's configuration or its flags; - is standard input. Flags given
    /// here override it.
    file: Option<PathBuf>,
    /// Ask this node's running kubelet instead. It needs `get` on nodes/proxy.
    #[arg(long, value_name = "NAME", conflicts_with = "file")]
    node: Option<String>,
    /// As for the kubelet: 'memory.available<500Mi,nodefs.available<10%'.
    #[arg(long, value_name = "THRESHOLDS")]
    eviction_hard: Vec<String>,
    /// As for the kubelet: 'memory.available<1Gi'.
    #[arg(long, value_name = "THRESHOLDS")]
    eviction_soft: Vec<String>,
    /// As for the kubelet: memory.available=1m30s.
    #[arg(long, value_name = "PERIODS")]
    eviction_soft_grace_period: Vec<String>,
    /// As for the kubelet: 60.
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    eviction_max_pod_grace_period: Vec<String>,
    /// As for the kubelet: nodefs.available=500Mi.
    #[arg(long, value_name = "AMOUNTS")]
    eviction_minimum_reclaim: Vec<String>,
    /// As for the kubelet: 5m.
    #[arg(long, value_name = "DURATION")]
    eviction_pressure_transition_period: Vec<String>,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[arg(short, long, hide = true)]
    namespace: Option<String>,
}

impl PolicyImportArgs {
    pub async fn run(self) -> anyhow::Result<()> {
        let settings = match (&self.file, &self.node) {
            (None, Some(node)) => from_node(&self.connection.connect().await?, node).await?,
            (Some(path), _) => {
                from_file(&super::read_bounded(path)?).with_context(|| super::source_name(path))?
            }
            (None, None) => KubeletSettings::default(),
        };
        let given = [
            (Setting::Hard, self.eviction_hard),
            (Setting::Soft, self.eviction_soft),
            (Setting::SoftGrace, self.eviction_soft_grace_period),
            (Setting::MaxPodGrace, self.eviction_max_pod_grace_period),
            (Setting::MinimumReclaim, self.eviction_minimum_reclaim),
            (Setting::Transition, self.eviction_pressure_transition_period),
        ];
        let given = given
            .into_iter()
            .flat_map(|(flag, values)| values.into_iter().map(move |value| (flag, value)));
        let imported = convert(flags::apply(settings, given)?)?;
        print_text(&imported.yaml)?;
        // They head the policy as comments, which a person at a terminal has just seen.
        if !io::stdout().is_terminal() {
            imported.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        }
        Ok(())
    }
}

/// What a node's kubelet goes by.
pub async fn running_kubelet(client: &Client, node: &str) -> anyhow::Result<KubeletEviction> {
    KubeletEviction::new(from_node(client, node).await?)
}

async fn from_node(client: &Client, node: &str) -> anyhow::Result<KubeletSettings> {
    NameKind::Object.check("--node", node)?;
    // The kubelet's file and flags combined, as it has read them.
    let body = get_bytes(client, &format!("/api/v1/nodes/{node}/proxy/configz")).await;
    let body = body.with_context(|| format!("cannot ask the kubelet of {node}"))?;
    let answer: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    let configuration = &answer["kubeletconfig"];
    anyhow::ensure!(configuration.is_object(), "the kubelet of {node} gave no configuration");
    Ok(KubeletSettings::read(configuration)?)
}

fn from_file(bytes: &[u8]) -> anyhow::Result<KubeletSettings> {
    let text = decode_text(bytes)?;
    let search::FoundSettings { configurations, flag_lists, mut warnings } = search::search(&text)?;
    let as_settings = |(place, list): &(String, flags::FlagList)| {
        let settings = flags::apply(KubeletSettings::default(), list.clone());
        anyhow::Ok((place.clone(), settings.with_context(|| place.clone())?))
    };
    only_answer(flag_lists.iter().map(as_settings).collect::<Result<_, _>>()?)?;
    let mut settings = match (only_answer(configurations)?, flag_lists.into_iter().next()) {
        (None, None) => bail!(
            "holds no KubeletConfiguration and no --eviction-* flag; ask the kubelet with --node, or \
             import the file that its --config names, often /var/lib/kubelet/config.yaml"
        ),
        (Some((_, settings)), None) => settings,
        (None, Some((_, list))) => {
            if text.contains("--config") {
                warnings.push("the file named by the kubelet's --config was not read".to_owned());
            }
            flags::apply(KubeletSettings::default(), list)?
        }
        (Some((file, settings)), Some((place, list))) => {
            warnings.extend((place != file).then(|| format!(
                "the flags at {place} override the configuration at {file}; both were taken to be one node's"
            )));
            flags::apply(settings, list)?
        }
    };
    settings.warnings = warnings;
    Ok(settings)
}

fn only_answer(
    answers: Vec<(String, KubeletSettings)>,
) -> anyhow::Result<Option<(String, KubeletSettings)>> {
    let mut answers = answers.into_iter();
    let Some(first) = answers.next() else { return Ok(None) };
    let Some(other) = answers.find(|(_, it)| *it != first.1) else { return Ok(Some(first)) };
    let [first, other] =
        [first, other].map(|(place, it)| format!("{place} ({})", clipped(&it.to_string(), 300)));
    bail!("holds two different answers, at {first} and at {other}; import one at a time")
}

fn convert(settings: KubeletSettings) -> anyhow::Result<render::Imported> {
    let imported = render::policy(KubeletEviction::new(settings)?);
    parse_policies(imported.yaml.as_bytes()).context("these settings make no valid policy")?;
    Ok(imported)
}
