//! Keeps the node's taints and conditions in line with the pressure.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ConstantBuilder};
use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client, ResourceExt};
use tokio::sync::watch;

use super::metrics::Metrics;
use crate::cluster::{CallError, Marks, mark_node, retry_on_conflict, timed};
use crate::service::changed;

/// With jitter, since an outage fails every node's agent at the same moment.
const RETRIES: ConstantBuilder = ConstantBuilder::new()
    .with_delay(Duration::from_millis(1500))
    .with_jitter()
    .without_max_times();
const LIFT_TIMEOUT: Duration = Duration::from_secs(5);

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
                .error("mark", format!("cannot remove the node's taints and conditions: {error}"));
        }
    }

    async fn write(&self, node: Node, stale: bool, marks: &Marks) -> Result<(), CallError> {
        let (api, name) = (&Api::<Node>::all(self.client.clone()), &node.name_any());
        let marks = if self.for_autoscaler { &marks.for_autoscaler() } else { marks };
        let mut watched = (!stale).then_some(node);
        retry_on_conflict(|| {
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
