//! One term of the controller: the planners and their cache, as the reconcilers drive them.

use std::sync::Arc;
use std::time::Duration;

use super::api::{Caller, Cluster, Conflict};
use super::objects::*;
use super::views::{self, NAMESPACE, index_of, node_name, workload_name};
use crate::api::Method;
use crate::cluster::{CallError, RemovalAnswer, Suggestion};
use crate::controller::approval::{
    self, ApprovalCall, ApprovalInputs, ApprovalResult, EvictionResult, LivePod, PodRead,
    SuggestionStore,
};
use crate::controller::availability::Departures;
use crate::controller::cache::{
    CacheStart, ClusterCache, DeploymentView, EffectiveApprovalPolicy, Lifecycle,
    LifecycleCondition, MaintenanceRequest, NodeLeaseView, NodeView, WatchedKind,
};
use crate::controller::maintenance::{
    CordonChange, DrainCall, DrainRemoval, DrainResult, Drains, MaintenanceWrite, Scaling,
};
use crate::model::{Budget, Pod, Uid};

const SURGE_MARK: &str = "bailiff.dev/own-deletion-cost";

pub struct Leader {
    cache: ClusterCache,
    drains: Drains,
    store: SuggestionStore,
    departures: Departures,
    hides_marks: bool,
}

pub enum Call {
    Drain(DrainCall),
    Approval(ApprovalCall),
}

pub enum CallResult {
    Drain(DrainResult),
    Approval(Uid, Box<ApprovalResult>),
}

fn kind(watch: Watch) -> WatchedKind {
    match watch {
        Watch::Pods => WatchedKind::Pods,
        Watch::Nodes => WatchedKind::Nodes,
        Watch::Leases => WatchedKind::Leases,
        Watch::Budgets => WatchedKind::Budgets,
        Watch::Workloads => WatchedKind::Deployments,
        Watch::Maintenances => WatchedKind::Maintenances,
        Watch::Suggestions => WatchedKind::Suggestions,
        Watch::Volumes => WatchedKind::Volumes,
    }
}

fn request(known: Option<&MaintenanceRequest>, it: &MaintenanceObject) -> MaintenanceRequest {
    let known = known.cloned().unwrap_or_else(|| MaintenanceRequest::from(&views::maintenance(it)));
    let (finalizers, status) = (views::finalizers(it), (*it.status).clone());
    MaintenanceRequest { version: it.version, deleting: it.deleting, finalizers, status, ..known }
}

fn suggestion(it: &SuggestionObject) -> Suggestion {
    let status = (*it.status).clone();
    Suggestion { version: it.version, status, ..Suggestion::from(&views::suggestion(it)) }
}

impl Leader {
    pub fn elected(now: i64, after_outage: bool, hides_marks: bool) -> Self {
        let start = if after_outage { CacheStart::AfterOutage } else { CacheStart::NewLeader };
        let mut cache = ClusterCache::unlisted("", &Watch::ALL.map(kind), start, at(now));
        cache.approval_policy = EffectiveApprovalPolicy::read(&views::approval_policy());
        cache.set_policy("all", Some(views::eviction_policy()));
        cache.namespaces.insert(NAMESPACE.into(), Default::default());
        let (drains, store, departures) = Default::default();
        Self { cache, drains, store, departures, hides_marks }
    }

    pub fn listed(&mut self, watch: Watch, now: i64) {
        self.cache.set_current(kind(watch), at(now));
    }

    pub fn watch_expired(&mut self, watch: Watch, now: i64) {
        self.cache.set_stale(kind(watch), None, at(now));
    }

    pub fn watch_failed(&mut self, watch: Watch, now: i64) {
        self.cache.set_stale(kind(watch), Some("no answer".into()), at(now));
    }

    pub fn observe(&mut self, object: &Object, now: i64) {
        let cache = &mut self.cache;
        match object {
            Object::Pod(it) => {
                let pod = Pod {
                    pending: it.pending,
                    marked_unready: it.marked_unready.filter(|_| !self.hides_marks).map(at),
                    annotations: it
                        .goes_first
                        .then(|| (SURGE_MARK.into(), String::new()))
                        .into_iter()
                        .collect(),
                    ..views::pod(it)
                };
                cache.set_pod(&pod.uid().clone(), (!it.is_gone).then(|| Arc::new(pod)));
            }
            Object::Node(it) => {
                let conditions = LifecycleCondition::ALL.into_iter().zip(it.conditions);
                let ours = |(kind, is_true): (_, Option<_>)| {
                    Some((kind, Lifecycle { is_true: is_true?, is_ours: true }))
                };
                let node = NodeView {
                    version: it.version.to_string(),
                    cordoned: it.cordoned,
                    cordon_is_ours: it.cordoned,
                    ready: it.unknown_since.is_none(),
                    unknown_since: it.unknown_since.map(at),
                    lifecycle: conditions.filter_map(ours).collect(),
                    ..NodeView::default()
                };
                cache.set_node(&node_name(it.index), Some(node));
            }
            Object::Lease(node, renewed) => {
                let lease =
                    NodeLeaseView { renewed: at(*renewed), duration: Duration::from_secs(40) };
                cache.set_lease(
                    &node_name(*node),
                    Some(lease).filter(|_| !self.hides_marks),
                    at(now),
                );
            }
            Object::Budget(it) => {
                let name = workload_name(it.workload);
                let budget = Budget {
                    namespace: NAMESPACE.into(),
                    name: name.clone(),
                    selector: [("app".to_owned(), name.clone())].into_iter().collect(),
                    disruptions_allowed: it.allowed,
                    current_healthy: it.healthy,
                    desired_healthy: it.needed,
                    expected_pods: it.expected,
                    tolerates_surge: it.needed <= it.expected,
                    ..Budget::default()
                };
                cache.set_budget(NAMESPACE, &name, Some(budget));
            }
            Object::Workload(it) => self.observe_workload(it),
            Object::Maintenance(it) => {
                let name = format!("maintenance{}", it.index);
                let request = request(cache.maintenances.get(&name).map(|it| &**it), it);
                cache.set_maintenance(&name, (!it.is_gone).then_some(request));
            }
            Object::Suggestion(it) => {
                let suggestion = suggestion(it);
                cache.set_suggestion(&suggestion.id, Some(&suggestion));
                self.store.observe(suggestion);
            }
        }
    }

    fn observe_workload(&mut self, it: &WorkloadObject) {
        let (workloads, name) = (&mut self.cache.workloads, workload_name(it.index));
        match it.kind {
            WorkloadKind::Deployment | WorkloadKind::Returning(_) => {
                let WorkloadObject { generation, replicas, available, .. } = *it;
                let (uid, version) = (name.clone(), it.version.to_string());
                let view = DeploymentView {
                    uid,
                    version,
                    generation,
                    replicas,
                    available,
                    recreates: false,
                };
                workloads.deployments.insert(format!("Deployment {NAMESPACE}/{name}"), view);
            }
            WorkloadKind::Failing(_) => {
                workloads.daemon_sets.insert((NAMESPACE.into(), name));
            }
            WorkloadKind::StatefulSet | WorkloadKind::Job => {}
        }
    }

    pub fn pass(&mut self, now: i64) -> Vec<Call> {
        let (cache, now) = (&self.cache, at(now));
        let for_drains = self.drains.pass(cache, &self.departures.by_approvals, now);
        let mut calls: Vec<_> = for_drains.into_iter().map(Call::Drain).collect();
        if approval::stale_kind(cache).is_none() && !self.store.active.is_empty() {
            self.departures.by_drains = self.drains.departures(cache, now);
            let inputs =
                ApprovalInputs { cache, drains: &self.departures.by_drains, me: "controller" };
            let plan = approval::plan(&mut self.store, &inputs, now);
            self.departures.by_approvals = plan.departures;
            calls.extend(plan.calls.into_iter().map(Call::Approval));
        } else if approval::stale_kind(cache).is_none() {
            self.departures.by_approvals.clear();
        }
        calls
    }

    pub fn finish(&mut self, result: CallResult, now: i64) {
        match result {
            CallResult::Drain(result) => self.drains.finish(result, at(now)),
            CallResult::Approval(uid, result) => self.store.report(&uid, *result, at(now)),
        }
    }
}

fn conflict(_: Conflict) -> CallError {
    CallError::Refused(serde_json::from_value(serde_json::json!({"code": 409})).unwrap())
}

fn scale(cluster: &mut Cluster, scaling: &Scaling) -> Result<(), CallError> {
    if let Some(mark) = &scaling.cost_patch {
        let is_set =
            mark.annotations.iter().any(|(key, value)| *key == SURGE_MARK && value.is_some());
        cluster.update_pod(index_of(&mark.pod.name), |pod| pod.goes_first = is_set);
    }
    let Some(replicas) = scaling.replicas else { return Ok(()) };
    let version = scaling.version.parse().unwrap();
    cluster.scale(index_of(&scaling.surge.name), version, replicas).map_err(conflict)
}

fn remove(cluster: &mut Cluster, removal: &DrainRemoval, caller: Caller) -> RemovalAnswer {
    let (pod, grace) = (index_of(&removal.pod.id.name), removal.grace.as_secs() as i64);
    let Some(scaling) = &removal.scale_down else {
        return cluster.remove_pod(pod, removal.method == Method::Evict, grace, caller);
    };
    match cluster.rehearse_eviction(pod) {
        RemovalAnswer::Accepted => scale(cluster, scaling).map_or_else(RemovalAnswer::of, |()| {
            cluster.judge_removal(pod, caller);
            RemovalAnswer::Accepted
        }),
        refusal => refusal,
    }
}

/// Whether a call reaches the API server, and whether its answer comes back.
struct Delivery<'a> {
    cluster: &'a mut Cluster,
    lands: bool,
    is_answered: bool,
}

impl Delivery<'_> {
    fn call<T>(
        &mut self,
        call: impl FnOnce(&mut Cluster) -> Result<T, CallError>,
    ) -> Result<T, CallError> {
        let answer = self.lands.then(|| call(self.cluster));
        answer.filter(|_| self.is_answered).unwrap_or(Err(CallError::TimedOut))
    }
}

impl Call {
    pub fn serve(self, cluster: &mut Cluster, lands: bool, is_answered: bool) -> CallResult {
        let delivery = Delivery { cluster, lands, is_answered };
        match self {
            Self::Drain(call) => CallResult::Drain(serve_drain(call, delivery)),
            Self::Approval(call) => {
                let (uid, result) = serve_approval(call, delivery);
                CallResult::Approval(uid, result.unwrap_or(ApprovalResult::Failed).into())
            }
        }
    }
}

fn serve_drain(call: DrainCall, mut delivery: Delivery) -> DrainResult {
    match call {
        DrainCall::Write(known, write) => {
            let index = index_of(&known.id.name);
            let written = delivery.call(|cluster| {
                match write {
                    MaintenanceWrite::Finalizer(guarded) => {
                        cluster.guard(index, known.version, guarded)
                    }
                    MaintenanceWrite::Status(status) => {
                        cluster.write_maintenance(index, known.version, *status)
                    }
                    MaintenanceWrite::Delete => unreachable!("no node is deleted here"),
                }
                .map_err(conflict)
            });
            let written =
                written.ok().filter(|it| !it.is_gone).map(|it| request(Some(&known), &it));
            DrainResult::Written(known.id.uid.clone(), written.map(Box::new))
        }
        DrainCall::Remove(request, removal) => {
            let caller = Caller::Drain(index_of(&request.id.name));
            let answer = delivery.call(|cluster| Ok(remove(cluster, &removal, caller)));
            let pod = removal.pod.uid().clone();
            DrainResult::Removed(
                request.id.uid.clone(),
                pod,
                answer.unwrap_or_else(RemovalAnswer::of),
            )
        }
        DrainCall::Scale(request, scaling) => {
            let fault = delivery.call(|cluster| scale(cluster, &scaling)).err();
            let warning = fault.filter(|it| !it.is_outdated()).map(|it| it.to_string());
            DrainResult::Scaled(request.id.uid.clone(), warning)
        }
        DrainCall::ListPods(request, asked) => {
            let pods = delivery.call(|cluster| {
                let pods = cluster.pods_on(index_of(&request.node));
                Ok(pods.map(|pod| format!("pod{}", pod.index).into()).collect())
            });
            DrainResult::Listed(request.id.uid.clone(), asked, pods.map_err(|it| it.to_string()))
        }
        DrainCall::Cordon(patch) => {
            let change =
                |node: &mut NodeObject| node.cordoned = patch.change != CordonChange::Uncordon;
            let (node, version) = (index_of(&patch.node), patch.version.parse().unwrap());
            let result = delivery.call(|it| it.patch_node(node, version, change).map_err(conflict));
            DrainResult::Cordoned(patch.node, result)
        }
        DrainCall::Conditions(patch) => {
            let change = |node: &mut NodeObject| {
                patch
                    .change
                    .iter()
                    .for_each(|(kind, status)| node.conditions[*kind as usize] = *status);
            };
            let (node, version) = (index_of(&patch.node), patch.version.parse().unwrap());
            let result = delivery.call(|it| it.patch_node(node, version, change).map_err(conflict));
            DrainResult::ConditionsSet(patch.node, result)
        }
    }
}

fn serve_approval(
    call: ApprovalCall,
    mut delivery: Delivery,
) -> (Uid, Result<ApprovalResult, CallError>) {
    let change = match call {
        ApprovalCall::Write(change) => *change,
        ApprovalCall::Detach(..) => unreachable!("no rule of the model has surge"),
        ApprovalCall::ReadPod(id, wanted) => {
            let read = delivery.call(|cluster| {
                let found = Some(&cluster.pods[index_of(&wanted.name)].0).filter(|it| !it.is_gone);
                let pod = found.map(views::pod).map(|pod| LivePod {
                    uid: pod.id.uid,
                    node_name: pod.node_name,
                    labels: pod.labels,
                    leaving: pod.terminating,
                    ..LivePod::default()
                });
                Ok(ApprovalResult::PodRead(PodRead { at: at(cluster.now), pod }))
            });
            return (id.uid, read);
        }
    };
    let (from, index) = (&change.from, index_of(&change.from.id.name));
    // Of two calls, either may be the one whose answer is lost.
    let loses_second =
        change.removal.is_some() && !delivery.is_answered && delivery.cluster.random.bool();
    delivery.is_answered |= loses_second;
    let written = delivery.call(|it| Ok(it.write_suggestion(index, from.version, change.to)));
    delivery.is_answered &= !loses_second;
    let result = written.map(|written| match (written, change.removal) {
        (Err(Conflict), _) => ApprovalResult::Outdated(from.version),
        (Ok(written), None) => ApprovalResult::Written(suggestion(&written)),
        (Ok(written), Some(removal)) => {
            let pod = index_of(&removal.pod.id.name);
            let result =
                match delivery.call(|it| Ok(it.remove_pod(pod, true, GRACE, Caller::Approval))) {
                    Ok(RemovalAnswer::Accepted) => EvictionResult::Accepted,
                    Ok(RemovalAnswer::Gone) => EvictionResult::Missed,
                    Ok(refusal) => EvictionResult::Refused(refusal.blocker().unwrap_or_default()),
                    Err(error) => EvictionResult::Unclear(error.to_string()),
                };
            ApprovalResult::Tried(suggestion(&written), result)
        }
    });
    (from.id.uid.clone(), result)
}
