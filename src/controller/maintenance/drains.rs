//! All NodeMaintenances together: runs the planner, and says what to write and when. Pure.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::conditions::{self, ConditionChanges};
use super::cordons::{Cordon, CordonChange};
use super::node_patches::{NodePatch, NodePatches};
use super::pacing::Pacing;
use super::plan::Planner;
use super::removal::DrainRemoval;
use super::state::DrainState;
use super::surge::Scaling;
use super::{MaintenanceRequest, Stage};
use crate::api::{NodeMaintenanceStatus, Turn};
use crate::cluster::{CallError, RemovalAnswer};
use crate::controller::after;
use crate::controller::availability::Availability;
use crate::controller::cache::{ClusterCache, Departure, WatchedKind};
use crate::model::Uid;

/// Between two writes of a status that differ only in progress, and after a write that failed.
const WRITE_EVERY: Duration = Duration::from_millis(500);
const WRITES_AT_ONCE: usize = 32;

/// A write to a NodeMaintenance.
#[derive(Debug)]
pub enum MaintenanceWrite {
    /// Add or remove our finalizer.
    Finalizer(bool),
    Status(Box<NodeMaintenanceStatus>),
    Delete,
}

#[derive(Debug)]
pub enum DrainCall {
    Write(Arc<MaintenanceRequest>, MaintenanceWrite),
    Remove(Arc<MaintenanceRequest>, DrainRemoval),
    Scale(Arc<MaintenanceRequest>, Scaling),
    /// With the time of the pass that asks.
    ListPods(Arc<MaintenanceRequest>, Timestamp),
    Cordon(NodePatch<CordonChange>),
    Conditions(NodePatch<ConditionChanges>),
}

/// The result of a `DrainCall`. Each variant begins with the UID of the NodeMaintenance, or with the name of the node.
pub enum DrainResult {
    /// The new version, if the call gave one.
    Written(Uid, Option<Box<MaintenanceRequest>>),
    Removed(Uid, Uid, RemovalAnswer),
    /// With a warning, if it failed.
    Scaled(Uid, Option<String>),
    Listed(Uid, Timestamp, Result<Vec<Uid>, String>),
    Cordoned(String, Result<(), CallError>),
    ConditionsSet(String, Result<(), CallError>),
}

struct DrainEntry {
    /// The latest version, from the watch or from our own write.
    request: Arc<MaintenanceRequest>,
    state: DrainState,
    awaits_status: bool,
    writing: bool,
    wrote_at: Option<Timestamp>,
    failed: bool,
}

#[derive(Default)]
pub struct Drains {
    entries: HashMap<Uid, DrainEntry>,
    /// The turns of deleted NodeMaintenances, kept until their replacements are Ready.
    left_over: Vec<Turn>,
    cordons: NodePatches,
    conditions: NodePatches,
    writes: usize,
}

impl Drains {
    /// `approvals` is what approvals have begun.
    pub fn pass(
        &mut self,
        cache: &ClusterCache,
        approvals: &[Departure],
        now: Timestamp,
    ) -> Vec<DrainCall> {
        if ![WatchedKind::Maintenances, WatchedKind::Nodes]
            .iter()
            .all(|kind| cache.freshness.was_listed(*kind))
        {
            return Vec::new();
        }
        self.take_in(cache);
        let others = cache.approvals_in_flight.values().chain(approvals).cloned();
        let availability = Availability::new(cache, others.chain(self.departures(cache, now)), now);
        let left_over = std::mem::take(&mut self.left_over);
        self.left_over = Pacing::new(cache, &availability, left_over, now).finish();
        let requests = self.requests();
        let statuses = self.entries.values().map(|it| (&*it.request, &it.state.status));
        let mut planner = Planner::new(cache, &availability, &[], statuses, now);
        let mut calls = Vec::new();
        for request in &requests {
            let Some(entry) = self.entries.get_mut(&request.id.uid) else { continue };
            let cordon = Cordon::of(cache, &self.cordons, &request.node);
            let plan = planner.plan(request, &mut entry.state, cordon);
            entry.state.begin(&plan, now);
            entry.awaits_status = plan.awaits_status;
            let request = || Arc::clone(request);
            calls.extend(plan.removals.into_iter().map(|it| DrainCall::Remove(request(), it)));
            calls.extend(plan.scalings.into_iter().map(|it| DrainCall::Scale(request(), it)));
            calls.extend(plan.lists_pods.then(|| DrainCall::ListPods(request(), now)));
        }
        let held = self.patch_nodes(cache, &requests, now, &mut calls);
        for request in &requests {
            calls.extend(self.write(cache, request, held.contains(&*request.node), now));
        }
        calls
    }

    /// What the drains have begun.
    pub fn departures(&self, cache: &ClusterCache, now: Timestamp) -> Vec<Departure> {
        let open = self.entries.values().flat_map(|entry| entry.state.departures(cache, now));
        open.chain(self.left_over.iter().map(Departure::of_turn)).collect()
    }

    /// The latest version of each, oldest first.
    pub fn requests(&self) -> Vec<Arc<MaintenanceRequest>> {
        let mut all: Vec<_> = self.entries.values().map(|it| Arc::clone(&it.request)).collect();
        all.sort_by(|a, b| (a.created, &a.id.name).cmp(&(b.created, &b.id.name)));
        all
    }

    fn take_in(&mut self, cache: &ClusterCache) {
        let watched: HashSet<_> = cache.maintenances.values().map(|it| &it.id.uid).collect();
        let gone = self.entries.extract_if(|uid, _| !watched.contains(uid));
        self.left_over.extend(gone.flat_map(|(_, entry)| entry.state.status.turns));
        for request in cache.maintenances.values() {
            let entry = self.entries.entry(request.id.uid.clone()).or_insert_with(|| DrainEntry {
                request: Arc::clone(request),
                state: DrainState::of(request),
                awaits_status: false,
                writing: false,
                wrote_at: None,
                failed: false,
            });
            if request.version >= entry.request.version {
                entry.request = Arc::clone(request);
            }
        }
    }

    /// Returns the nodes that a NodeMaintenance holds.
    fn patch_nodes<'r>(
        &mut self,
        cache: &ClusterCache,
        requests: &'r [Arc<MaintenanceRequest>],
        now: Timestamp,
        calls: &mut Vec<DrainCall>,
    ) -> HashSet<&'r str> {
        let (mut holders, mut reported) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for request in requests {
            let Some(entry) = self.entries.get(&request.id.uid) else { continue };
            let (node, status) = (request.node.as_str(), &entry.state.status);
            if status.holds_cordon && request.status.holds_cordon {
                holders.entry(node).or_insert(&**request);
            }
            if !request.deleting && conditions::is_reported(status) {
                reported.entry(node).or_default().push(status);
            }
        }
        // A NodeMaintenance that the watch has missed may hold the node.
        let may_release = cache.freshness.is_current(WatchedKind::Maintenances);
        let cordons = self.cordons.next(cache, now, |name, node| {
            let change = CordonChange::needed(node, holders.get(name).copied());
            change.filter(|change| may_release || *change != CordonChange::Uncordon)
        });
        calls.extend(cordons.into_iter().map(DrainCall::Cordon));
        let conditions = self.conditions.next(cache, now, |name, node| {
            let statuses = reported.get(name).map_or(&[][..], Vec::as_slice);
            // The cordon goes first: either patch makes the other's version old.
            let is_cordoning = statuses.iter().any(|it| Stage::of(it) == Some(Stage::Cordoning))
                || (self.cordons.is_pending(cache, name) && self.cordons.fault(name).is_none());
            let may_write = !is_cordoning && (may_release || !statuses.is_empty());
            Some(conditions::changes(node, statuses)).filter(|it| may_write && !it.is_empty())
        });
        calls.extend(conditions.into_iter().map(DrainCall::Conditions));
        holders.into_keys().collect()
    }

    /// Makes the one write that the object needs most. The finalizer comes before any status, since
    /// the status is what allows a cordon.
    fn write(
        &mut self,
        cache: &ClusterCache,
        request: &Arc<MaintenanceRequest>,
        is_held: bool,
        now: Timestamp,
    ) -> Option<DrainCall> {
        let (entry, name) = (self.entries.get_mut(&request.id.uid)?, &request.node);
        let is_time_to_write =
            entry.wrote_at.is_none_or(|at| now >= after(at, WRITE_EVERY) || now < at);
        if entry.writing || self.writes >= WRITES_AT_ONCE || (entry.failed && !is_time_to_write) {
            return None;
        }
        let (status, stored) = (&entry.state.status, &request.status);
        // Whoever waits for the NodeMaintenance may read the node next.
        let node_lags = cache.freshness.is_current(WatchedKind::Nodes)
            && self.conditions.is_pending(cache, name)
            && self.conditions.fault(name).is_none();
        let write = if request.deleting {
            let is_uncordoned = cache
                .node(name)
                .is_none_or(|node| !node.cordon_is_ours && !self.cordons.is_pending(cache, name));
            let is_settled = status.surges.is_empty() && !entry.state.awaits_watch(cache, now);
            let is_released = (is_held || is_uncordoned) && is_settled && !node_lags;
            (request.has_finalizer() && is_released)
                .then_some(MaintenanceWrite::Finalizer(false))?
        } else if request.interruption && Stage::of(status) == Some(Stage::NodeNotFound) {
            MaintenanceWrite::Delete
        } else if !request.has_finalizer() {
            MaintenanceWrite::Finalizer(true)
        } else {
            let ends = status.phase != stored.phase && status.phase.is_end();
            let is_due = is_time_to_write || entry.awaits_status || is_pressing(stored, status);
            (status != stored && is_due && !(ends && node_lags))
                .then(|| MaintenanceWrite::Status(status.clone().into()))?
        };
        (entry.writing, self.writes) = (true, self.writes + 1);
        Some(DrainCall::Write(Arc::clone(request), write))
    }

    pub fn finish(&mut self, result: DrainResult, now: Timestamp) {
        let mut state = |uid: &Uid, note: &mut dyn FnMut(&mut DrainState)| {
            self.entries.get_mut(uid).into_iter().for_each(|entry| note(&mut entry.state));
        };
        match result {
            DrainResult::Removed(uid, pod, answer) => {
                state(&uid, &mut |it| it.answered(&pod, answer.clone(), now));
            }
            DrainResult::Scaled(uid, warning) => {
                state(&uid, &mut |it| warning.iter().for_each(|warning| it.warn(warning)));
            }
            DrainResult::Listed(uid, asked, pods) => {
                state(&uid, &mut |it| it.listed(asked, pods.clone(), now));
            }
            DrainResult::Written(uid, written) => {
                self.writes -= 1;
                let Some(entry) = self.entries.get_mut(&uid) else { return };
                (entry.writing, entry.wrote_at, entry.failed) =
                    (false, Some(now), written.is_none());
                if let Some(written) = written.filter(|it| it.version > entry.request.version) {
                    entry.request = written.into();
                }
            }
            DrainResult::Cordoned(node, result) => self.cordons.answered(&node, result, now),
            DrainResult::ConditionsSet(node, result) => {
                self.conditions.answered(&node, result, now)
            }
        }
    }
}

/// Whether a person or the cordon waits for the new status.
fn is_pressing(old: &NodeMaintenanceStatus, new: &NodeMaintenanceStatus) -> bool {
    (old.observed_generation, old.phase, old.holds_cordon)
        != (new.observed_generation, new.phase, new.holds_cordon)
}
