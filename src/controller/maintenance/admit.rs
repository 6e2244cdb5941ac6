//! Whether a NodeMaintenance may drain its node: the node, the spec, the policy and the queue.

use k8s_openapi::jiff::Timestamp;

use super::MaintenanceRequest;
use super::cordons::Cordon;
use super::filters::DrainContext;
use super::plan::{Planner, stale_kind};
use super::stage::{Stage, stored_micros};
use crate::api::{Mode, NodeMaintenanceStatus};
use crate::controller::cache::{NodeView, WatchedKind};

const KARPENTER_TAINTS: [&str; 2] = ["karpenter.sh/disrupted", "karpenter.sh/disruption"];

/// The node, or why the request does not apply to the one of that name.
fn own_node<'a>(
    request: &MaintenanceRequest,
    status: &NodeMaintenanceStatus,
    node: Option<&'a NodeView>,
) -> Result<&'a NodeView, String> {
    let name = &request.node;
    let node = node.ok_or_else(|| format!("there is no node {name}"))?;
    match status.node_uid.as_ref().map_or(node.created <= request.created, |uid| *uid == node.uid) {
        true => Ok(node),
        false => Err(format!("node {name} is newer than this NodeMaintenance, and is left alone")),
    }
}

fn release(status: &mut NodeMaintenanceStatus) {
    (status.holds_cordon, status.started_at, status.ahead_of_queue) = (false, None, false);
}

impl<'a> Planner<'a> {
    /// The drain and when it started, or why there is none.
    pub(super) fn admit(
        &mut self,
        request: &'a MaintenanceRequest,
        status: &mut NodeMaintenanceStatus,
        amended: bool,
        cordon: &Cordon,
    ) -> Result<(DrainContext<'a>, Timestamp), (Stage, String)> {
        let Self { cache, availability, filters, now, .. } = *self;
        let name = request.node.as_str();
        let node = own_node(request, status, cache.node(name)).map_err(|why| {
            if let Some(stale_kind) = cache.freshness.stale_kind(&[WatchedKind::Nodes]) {
                return (Stage::Queued, stale_kind.to_string());
            }
            release(status);
            (Stage::NodeNotFound, why)
        })?;
        status.node_uid = Some(node.uid.clone());
        if request.deleting {
            // It keeps its slot until it is gone.
            status.holds_cordon = false;
            return Err((Stage::Cordoning, "handing the node back".into()));
        }
        let settings =
            request.settings.as_ref().map_err(|error| (Stage::Invalid, error.to_string()))?;
        let drain = DrainContext { cache, availability, node: name, settings, filters, now };
        if settings.options.enabled == Some(false) {
            (status.holds_cordon, status.started_at, status.ahead_of_queue) = (true, None, false);
            let done = (Stage::Cordoned, "cordoned; no drain was asked for".into());
            return Err(cordon.unfinished().unwrap_or(done));
        }
        if request.interruption {
            self.admit_interruption(name, node, status)?;
        }
        let is_new = status.started_at.is_none();
        if is_new || status.ahead_of_queue {
            if let Some(why) = cache.policies.paused(name).filter(|_| is_new) {
                return Err((Stage::Paused, why));
            }
            let is_due = || {
                settings.deadline.is_some()
                    && (drain.classify_all().iter())
                        .any(|it| it.counts() && drain.is_out_of_time(it.pod))
            };
            let stale_kind = stale_kind(cache, request, settings)
                .or_else(|| cache.freshness.stale_kind(&[WatchedKind::ApprovalPolicies]));
            let obstacle =
                stale_kind.map(ToString::to_string).or_else(|| self.queue.obstacle(name, node));
            status.ahead_of_queue = match obstacle.filter(|_| !request.interruption) {
                Some(why) if is_new && !is_due() => return Err((Stage::Queued, why)),
                Some(_) => true,
                None => {
                    self.queue.admit(name, node);
                    false
                }
            };
        }
        let started = status.started_at.take().filter(|_| !amended).unwrap_or(stored_micros(now));
        (status.holds_cordon, status.started_at) = (true, Some(started.clone()));
        Ok((drain, started.0))
    }

    fn admit_interruption(
        &self,
        name: &str,
        node: &NodeView,
        status: &mut NodeMaintenanceStatus,
    ) -> Result<(), (Stage, String)> {
        let policies = &self.cache.policies;
        // A new leader knows no earlier version of it, and must not give a doomed node back.
        if let Some(why) = policies.unreadable(name) {
            return Err((Stage::Paused, why));
        }
        // Where no policy could be read, the agent that filed the notice has read it.
        let policy = policies.in_force(name).interruptions.as_ref();
        if self.cache.freshness.was_listed(WatchedKind::Policies)
            && policy.is_none_or(|it| it.mode != Mode::Enforce)
        {
            release(status);
            let why = "the node's EvictionPolicy does not enforce interruptions";
            return Err((Stage::DryRun, why.into()));
        }
        if node.taints.iter().any(|taint| KARPENTER_TAINTS.contains(&taint.key.as_str())) {
            return Err((Stage::LeftToKarpenter, "Karpenter is draining the node".into()));
        }
        Ok(())
    }
}
