//! `bailiff drain --dry-run`: every pod, and what would become of it.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use k8s_openapi::jiff::Timestamp;
use kube::Client;

use super::flags::flag_for;
use super::nodes::{DryRun, Target};
use super::{Exit, exit_code};
use crate::api::Method;
use crate::cli::output::{Output, print_text, table};
use crate::cluster::rehearse;
use crate::controller::maintenance::{Forecast, Outcome, Settings, preview, survey};
use crate::model::one_line;

pub async fn run(
    client: &Client,
    target: &Target,
    nodes: &[(String, Settings)],
    output: Option<Output>,
) -> anyhow::Result<ExitCode> {
    let namespace = crate::cli::agents::controller_namespace(client, &target.namespace).await;
    let world = survey(client, namespace).await?;
    let mut all = BTreeMap::new();
    for (name, settings) in nodes {
        let mut pods = preview(&world, name, settings, &[], Timestamp::now());
        if target.dry_run() == DryRun::Server {
            ask_the_server(client, settings, &mut pods).await;
        }
        all.insert(name, pods);
    }
    match output {
        Some(output) => output.print(&all)?,
        None => all
            .iter()
            .try_for_each(|(node, pods)| print_text(&render(node, pods, target.dry_run())))?,
    }
    let blocked = all.values().flatten().any(|pod| pod.outcome < Outcome::Leaves);
    Ok(exit_code(blocked.then_some(Exit::Blocked)))
}

/// Finds what only admission knows. A budget that the preview has already weighed is not asked again.
async fn ask_the_server(client: &Client, settings: &Settings, pods: &mut [Forecast]) {
    let method = if settings.options.disable_eviction { Method::Delete } else { Method::Evict };
    for pod in pods.iter_mut().filter(|pod| pod.evicted_now) {
        let answer = rehearse(client, &pod.pod(), method).await;
        if let Some(why) = answer.blocker().or(answer.delay()) {
            (pod.outcome, pod.reason) = (Outcome::Blocks, why);
        }
    }
}

fn render(node: &str, pods: &[Forecast], dry_run: DryRun) -> String {
    let rows = pods.iter().map(|pod| {
        let outcome = match pod.outcome {
            Outcome::Refuses | Outcome::Blocks => "blocks",
            Outcome::Leaves => "leaves",
            Outcome::Stays => "stays",
        };
        let flags: Vec<_> = pod.cleared_by.iter().map(|field| flag_for(field)).collect();
        [
            format!("{}/{}", pod.namespace, pod.name),
            outcome.into(),
            flags.join(" "),
            pod.reason.clone(),
        ]
    });
    let mut text = table(&["POD", "OUTCOME", "CLEARED BY", "WHY"], rows);
    for workload in pods.iter().filter_map(|pod| pod.outage.as_ref()).collect::<BTreeSet<_>>() {
        text += &format!("outage: {} would have no Ready pod\n", one_line(workload));
    }
    let end = match pods.iter().map(|pod| pod.outcome).min() {
        Some(Outcome::Refuses) => "not drained: nothing is evicted while a pod needs a flag",
        Some(Outcome::Blocks) => "not drained: the drain would wait for the pods that block it",
        _ => "drained",
    };
    format!("{text}node/{node} {end}{}\n", dry_run.suffix())
}
