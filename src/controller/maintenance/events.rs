//! Says how the drains stand, in the log, Events and metrics.

use std::sync::Arc;

use tracing::info;

use super::cordons::CordonChange;
use super::removal::DrainRemoval;
use super::{MaintenanceRequest, Stage};
use crate::api::{DrainProgress, MaintenancePhase, Method, NodeMaintenance, PodState};
use crate::cluster::{About, Note, RemovalAnswer};
use crate::controller::ControllerContext;

pub fn written(context: &ControllerContext, from: &MaintenanceRequest, to: &MaintenanceRequest) {
    let stage = Stage::of(&to.status);
    if stage == Stage::of(&from.status) {
        return;
    }
    let message = Stage::message(&to.status);
    info!(maintenance = to.id.name, ?stage, "{message}");
    let (warning, reason) = match stage {
        Some(Stage::Drained) => (false, "Drained"),
        Some(Stage::Unconfirmed) => (true, "Drained"),
        Some(Stage::Refused | Stage::CordonRefused) => (true, "DrainRefused"),
        _ if to.status.phase == MaintenancePhase::Failed => (true, "DrainFailed"),
        _ => return,
    };
    context.note::<NodeMaintenance>(&to.id, warning, reason, message);
}

pub fn answered(
    context: &ControllerContext,
    removal: &DrainRemoval,
    answer: &RemovalAnswer,
    message: String,
) {
    let DrainRemoval { pod, method, grace, scale_down } = removal;
    context.metrics.removals.with_label_values(&[answer.name()]).inc();
    if *answer == RemovalAnswer::Accepted && !pod.terminating {
        info!(pod = %pod.id, ?method, grace = grace.as_secs(), "{message}");
        let is_evicted = *method == Method::Evict && scale_down.is_none();
        let reason = if is_evicted { "Evicted" } else { "Deleted" };
        context.events.record(Note { about: About::pod(&pod.id), warning: false, reason, message });
    }
}

pub fn cordoned(context: &ControllerContext, node: &str, change: &CordonChange) {
    let (warning, reason, message) = match change {
        CordonChange::Cordon(by) => {
            (false, "Cordoned", format!("cordoned for NodeMaintenance {by}"))
        }
        CordonChange::Uncordon => {
            (false, "Uncordoned", "no NodeMaintenance keeps the node cordoned any more".into())
        }
        CordonChange::CordonAgain(by) => {
            let command = match by == node {
                true => format!("bailiff uncordon {node}"),
                false => format!("kubectl delete nodemaintenances.bailiff.dev {by}"),
            };
            let message = format!(
                "NodeMaintenance {by} keeps the node cordoned; to give it back, run: {command}"
            );
            (true, "UncordonUndone", message)
        }
    };
    info!(node, "{message}");
    context.events.record(Note { about: About::node(node), warning, reason, message });
}

pub fn publish(context: &ControllerContext, requests: &[Arc<MaintenanceRequest>]) {
    let metrics = &context.metrics;
    for phase in MaintenancePhase::ALL {
        let count = requests.iter().filter(|it| it.status.phase == phase).count();
        metrics.maintenances.with_label_values(&[format!("{phase:?}")]).set(count as f64);
    }
    metrics.drain_pods.reset();
    for MaintenanceRequest { node, status, .. } in
        requests.iter().map(|it| &**it).filter(|it| it.status.holds_cordon)
    {
        let DrainProgress { total, gone } = status.progress;
        let blocked =
            status.pods.iter().filter(|pod| pod.state == PodState::Blocked).count() as u32;
        let leaving = total.saturating_sub(gone + blocked);
        for (state, count) in [("gone", gone), ("blocked", blocked), ("leaving", leaving)] {
            metrics.drain_pods.with_label_values(&[node.as_str(), state]).set(count.into());
        }
    }
}
