//! `bailiff drain --dry-run`: every pod, and what would become of it.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::Context;
use k8s_openapi::api::authorization::v1::ResourceAttributes;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;

use super::flags::flag_for;
use super::nodes::{DryRun, NodeSelection};
use super::progress::print_error;
use super::{Exit, exit_code};
use crate::api::{CORDON_ANNOTATION, Method};
use crate::cli::output::{Output, print_text, table};
use crate::cluster::{CallError, am_i_allowed, dry_run_removal, timed};
use crate::controller::maintenance::{
    ClusterPreview, DrainSettings, Forecast, Outcome, list_cluster_and_queue, placements,
    preview_in_cluster,
};
use crate::model::one_line;

pub async fn run(
    client: &Client,
    target: &NodeSelection,
    nodes: &[(String, DrainSettings)],
    output: Option<Output>,
) -> anyhow::Result<ExitCode> {
    let namespace = crate::cli::install::controller_namespace(client, &target.namespace).await;
    let cache = list_cluster_and_queue(client, namespace).await?;
    let (mut all, mut refused, mut delays) = (BTreeMap::new(), BTreeSet::new(), BTreeMap::new());
    for (name, settings) in nodes {
        let placed = placements(client, name).await.context("cannot list the node's pods")?;
        let ClusterPreview { mut pods, delay, .. } =
            preview_in_cluster(&cache, name, settings, &placed, Timestamp::now());
        delays.extend(delay.map(|why| (name, why)));
        if target.dry_run() == DryRun::Server {
            ask_the_server(client, settings, &mut pods).await;
            let is_cordoned = cache.node(name).is_some_and(|node| node.cordoned);
            if !is_cordoned && is_cordon_refused(client, name).await? {
                refused.insert(name);
            }
        }
        all.insert(name, pods);
    }
    match output {
        Some(output) => output.print(&all)?,
        None => all.iter().try_for_each(|(node, pods)| {
            print_text(&render(
                node,
                pods,
                delays.get(node),
                refused.contains(node),
                target.dry_run(),
            ))
        })?,
    }
    let blocked =
        !refused.is_empty() || all.values().flatten().any(|pod| pod.outcome < Outcome::Leaves);
    Ok(exit_code(blocked.then_some(Exit::Blocked)))
}

/// Tries the cordon as a dry run, and says why if admission refuses it.
pub async fn is_cordon_refused(client: &Client, node: &str) -> anyhow::Result<bool> {
    let Err(error) = dry_run_cordon(client, node).await else { return Ok(false) };
    if error.is_transient() {
        return Err(error).with_context(|| format!("cannot try the cordon of node {node}"));
    }
    let patch = ResourceAttributes {
        verb: Some("patch".into()),
        resource: Some("nodes".into()),
        name: Some(node.into()),
        ..ResourceAttributes::default()
    };
    // The controller makes the real one, with rights of its own.
    let is_refused = am_i_allowed(client, patch).await.context("cannot check your rights")?;
    print_error(&match is_refused {
        true => format!("error: unable to cordon node {node:?}: {error}"),
        false => format!("Warning: the cordon was not tried, since you may not patch node {node}"),
    });
    Ok(is_refused)
}

/// Finds what only admission knows. A budget that the preview has already weighed is not asked again.
async fn ask_the_server(client: &Client, settings: &DrainSettings, pods: &mut [Forecast]) {
    let method = if settings.options.disable_eviction { Method::Delete } else { Method::Evict };
    for pod in pods.iter_mut().filter(|pod| pod.evicted_now) {
        let answer = dry_run_removal(client, &pod.pod(), method).await;
        if let Some(why) = answer.blocker().or(answer.delay()) {
            (pod.outcome, pod.reason) = (Outcome::Blocks, why);
        }
    }
}

fn render(
    node: &str,
    pods: &[Forecast],
    delay: Option<&String>,
    is_cordon_refused: bool,
    dry_run: DryRun,
) -> String {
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
    for pod in pods.iter().filter(|pod| pod.lost) {
        text += &format!("lost: nothing would replace {}\n", one_line(&pod.pod().to_string()));
    }
    let replaced = pods.iter().filter(|pod| !pod.lost);
    for workload in replaced.filter_map(|pod| pod.outage.as_ref()).collect::<BTreeSet<_>>() {
        text += &format!("outage: {} would have no Ready pod\n", one_line(workload));
    }
    if let Some(why) = delay {
        text += &format!("wait: the drain would be {}\n", one_line(why));
    }
    let end = match pods.iter().map(|pod| pod.outcome).min() {
        _ if is_cordon_refused => "not drained: it cannot be cordoned",
        Some(Outcome::Refuses) => "not drained: nothing is evicted while a pod needs a flag",
        Some(Outcome::Blocks) => "not drained: the drain would wait for the pods that block it",
        _ => "drained",
    };
    format!("{text}node/{node} {end}{}\n", dry_run.suffix())
}

/// Asks what the API server would answer to a cordon, and changes nothing.
async fn dry_run_cordon(client: &Client, node: &str) -> Result<(), CallError> {
    let patch = json!({
        "metadata": {"annotations": {CORDON_ANNOTATION: "true"}},
        "spec": {"unschedulable": true},
    });
    let (nodes, params) = (Api::<Node>::all(client.clone()), PatchParams::default().dry_run());
    timed(nodes.patch_metadata(node, &params, &Patch::Merge(patch))).await.map(drop)
}
