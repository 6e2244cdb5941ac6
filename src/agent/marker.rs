//! Keeps the node's taints and conditions in line with the pressure.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ConstantBuilder};
use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client, ResourceExt};
use tokio::sync::watch;

use super::changed;
use super::metrics::Metrics;
use crate::api::{CONTAINER_LIMITS, show_duration};
use crate::cluster::{CallError, Condition, Marks, despite_conflicts, mark_node, timed};
use crate::decide::{NodeMarks, POLICY_HOLD};
use crate::model::{
    LIMITS_CONDITION, PLUGIN_CONDITION, Pressure, PressureCause, THROTTLE_CONDITION,
    condition_type, taint_key,
};

/// With jitter, since an outage fails every node's agent at the same moment.
const RETRIES: ConstantBuilder = ConstantBuilder::new()
    .with_delay(Duration::from_millis(1500))
    .with_jitter()
    .without_max_times();
const LIFT_TIMEOUT: Duration = Duration::from_secs(5);

pub fn marks(wanted: &NodeMarks) -> Marks {
    let pressure = &wanted.pressure;
    let taint =
        |pressure: &Pressure| Some((taint_key(pressure.signal.resource()), pressure.taint?));
    let condition = |pressure: &Pressure| Condition {
        kind: condition_type(pressure.signal.resource()),
        reason: pressure.cause.name(),
        message: describe(pressure),
    };
    let plugin_taints =
        wanted.plugin_taints.iter().filter_map(|taint| Some((taint.key.clone(), taint.effect?)));
    let held = |kind, source: &str| Condition {
        kind,
        reason: PressureCause::PolicyChange.name(),
        message: format!(
            "a change of policy lets {source} act (dry run for {}: no pod is evicted)",
            show_duration(POLICY_HOLD)
        ),
    };
    let held_plugin =
        wanted.held_plugin.as_ref().map(|it| held(PLUGIN_CONDITION, &format!("the plugin {it}")));
    let held_limits = wanted.holds_limits.then(|| held(LIMITS_CONDITION, CONTAINER_LIMITS));
    let no_throttle = wanted.missing_throttle.map(|why| Condition {
        kind: THROTTLE_CONDITION,
        reason: why.name(),
        message: why.to_string(),
    });
    let others = [held_plugin, held_limits, no_throttle].into_iter().flatten();
    Marks {
        taints: pressure.iter().filter_map(taint).chain(plugin_taints).collect(),
        conditions: pressure.iter().map(condition).chain(others).collect(),
    }
}

/// Holds no figure, so that the node is written once for each spell of pressure.
pub fn describe(pressure: &Pressure) -> String {
    let note = match pressure.cause {
        PressureCause::ThresholdCrossed => "",
        PressureCause::DryRun => " (dry run: no pod is evicted)",
        PressureCause::PolicyChange => {
            let hold = show_duration(POLICY_HOLD);
            &format!(" through a change of policy (dry run for {hold}: no pod is evicted)")
        }
    };
    format!("{} fell below its {} threshold{note}", pressure.signal, pressure.level.name())
}

pub struct Marker {
    client: Client,
    nodes: watch::Receiver<Option<Node>>,
    metrics: Arc<Metrics>,
    for_autoscaler: bool,
    /// What is known to be on the node.
    written: watch::Sender<Option<Marks>>,
}

impl Marker {
    pub fn new(
        client: Client,
        nodes: watch::Receiver<Option<Node>>,
        metrics: Arc<Metrics>,
        for_autoscaler: bool,
    ) -> Self {
        Self { client, nodes, metrics, for_autoscaler, written: watch::Sender::new(None) }
    }

    pub fn progress(&self) -> watch::Receiver<Option<Marks>> {
        self.written.subscribe()
    }

    pub async fn follow(&mut self, mut wanted: watch::Receiver<Option<Marks>>) -> Infallible {
        let mut retries = RETRIES.build();
        loop {
            let (marks, node) =
                (wanted.borrow_and_update().clone(), self.nodes.borrow_and_update().clone());
            let mut retry = None;
            if let (Some(marks), Some(node)) = (marks, node) {
                // Our own last write may not have come back through the watch yet.
                let may_be_stale =
                    self.written.borrow().as_ref().is_some_and(|written| *written != marks);
                match self.write(node, may_be_stale, &marks).await {
                    Ok(()) => drop(self.written.send_replace(Some(marks))),
                    Err(error) => {
                        self.metrics.error(
                            "mark",
                            format!("cannot update the node's taints and conditions: {error}"),
                        );
                        retry = retries.next();
                    }
                }
            }
            tokio::select! {
                () = changed(&mut wanted) => {}
                () = changed(&mut self.nodes) => {}
                () = tokio::time::sleep(retry.unwrap_or(Duration::MAX)) => {}
            }
        }
    }

    /// Leaves nothing of ours on the node: no agent may come after this one.
    pub async fn lift(&self) {
        let Some(node) = self.nodes.borrow().clone() else { return };
        let lifted =
            tokio::time::timeout(LIFT_TIMEOUT, self.write(node, true, &Marks::default())).await;
        if let Err(error) = lifted.unwrap_or(Err(CallError::TimedOut)) {
            self.metrics
                .error("mark", format!("cannot lift the node's taints and conditions: {error}"));
        }
    }

    async fn write(&self, node: Node, stale: bool, marks: &Marks) -> Result<(), CallError> {
        let (api, name) = (&Api::<Node>::all(self.client.clone()), &node.name_any());
        let marks = if self.for_autoscaler { &marks.for_autoscaler() } else { marks };
        let mut watched = (!stale).then_some(node);
        despite_conflicts(|| {
            let watched = watched.take();
            async move {
                let node = match watched {
                    Some(node) => node,
                    None => timed(api.get(name)).await?,
                };
                mark_node(&self.client, &node, marks).await
            }
        })
        .await
    }
}
