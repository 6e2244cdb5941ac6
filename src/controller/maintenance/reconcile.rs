//! The loop around `Drains`: runs its passes and makes its calls.

use std::cell::RefCell;
use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use k8s_openapi::jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::cordons::CordonChange;
use super::drains::{DrainCall, DrainResult, Drains, MaintenanceWrite};
use super::node_patches::NodePatch;
use super::{calls, events};
use crate::cluster::CallError;
use crate::controller::ControllerContext;
use crate::controller::availability::Departures;
use crate::controller::cache::ClusterCache;

/// Timeouts and deadlines are noticed within this.
pub const TICK: Duration = Duration::from_millis(500);
/// The least sleep between two passes. A long pass is followed by a longer one.
pub const LEAST_SLEEP: Duration = Duration::from_millis(10);

pub(in crate::controller) async fn reconcile(
    context: &ControllerContext,
    mut cache: watch::Receiver<ClusterCache>,
    departures: &RefCell<Departures>,
) -> Infallible {
    let (mut drains, mut calls) = (Drains::default(), FuturesUnordered::new());
    let (mut next_pass, mut changed) = (Instant::now(), false);
    loop {
        tokio::select! {
            biased;
            Some(result) = calls.next() => {
                drains.finish(result, Timestamp::now());
                changed = true;
            }
            Ok(()) = cache.changed(), if !changed => changed = !cache.borrow().maintenances.is_empty(),
            () = sleep_until(if changed { next_pass } else { next_pass + TICK }) => {
                let (began, now) = (Instant::now(), Timestamp::now());
                let (cache, mut departures) = (cache.borrow_and_update(), departures.borrow_mut());
                let planned = drains.pass(&cache, &departures.by_approvals, now);
                calls.extend(planned.into_iter().map(|call| make(context, call)));
                departures.by_drains = drains.departures(&cache, now);
                events::publish(context, &drains.requests());
                (next_pass, changed) = (Instant::now() + (began.elapsed() * 9).clamp(LEAST_SLEEP, TICK), false);
            }
        }
    }
}

async fn make(context: &ControllerContext, call: DrainCall) -> DrainResult {
    let client = &context.client;
    // An object that has changed or gone is no fault: the watch is about to show it.
    let report = |doing: &str, error: Option<&CallError>| {
        let fault = format!("cannot {doing}: {}", error.filter(|error| !error.is_outdated())?);
        context.failed("maintenance", &fault);
        Some(fault)
    };
    match call {
        DrainCall::Write(request, write) => {
            let result = match write {
                MaintenanceWrite::Finalizer(is_wanted) => {
                    calls::set_finalizer(client, &request, is_wanted).await
                }
                MaintenanceWrite::Delete => calls::delete(client, &request).await.map(|()| None),
                MaintenanceWrite::Status(status) => {
                    (calls::write_status(client, &request, *status).await)
                        .inspect(|written| events::written(context, &request, written))
                        .map(Some)
                }
            };
            report("write a NodeMaintenance", result.as_ref().err());
            DrainResult::Written(request.id.uid.clone(), result.ok().flatten().map(Box::new))
        }
        DrainCall::Remove(request, removal) => {
            let why = format!("NodeMaintenance {} drains node {}", request.id.name, request.node);
            let answer = calls::remove_pod(client, &removal, &why).await;
            events::answered(context, &removal, &answer, why);
            DrainResult::Removed(request.id.uid.clone(), removal.pod.uid().clone(), answer)
        }
        DrainCall::Scale(request, scaling) => {
            let result = calls::scale(client, &scaling).await;
            let doing =
                format!("scale Deployment {}/{}", scaling.surge.namespace, scaling.surge.name);
            DrainResult::Scaled(request.id.uid.clone(), report(&doing, result.as_ref().err()))
        }
        DrainCall::ListPods(request, asked) => {
            let result = calls::list_pods(client, &request.node).await;
            report(&format!("list the pods of node {}", request.node), result.as_ref().err());
            DrainResult::Listed(request.id.uid.clone(), asked, result.map_err(|it| it.to_string()))
        }
        DrainCall::Cordon(NodePatch { node, version, change }) => {
            let cordoned = change != CordonChange::Uncordon;
            let result = calls::cordon(client, &node, &version, cordoned, cordoned).await;
            report(&format!("patch node {node}"), result.as_ref().err());
            if result.is_ok() {
                events::cordoned(context, &node, &change);
            }
            DrainResult::Cordoned(node, result)
        }
        DrainCall::Conditions(NodePatch { node, version, change }) => {
            let result = calls::set_conditions(client, &node, &version, &change).await;
            report(&format!("set the conditions of node {node}"), result.as_ref().err());
            DrainResult::ConditionsSet(node, result)
        }
    }
}
