//! The simulation's leader, made of the drain planner of 0.1.0 and driven as that release drove it.
//! Its approval planner is left out: every suggestion expires.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::api::{Caller, Cluster};
use super::objects::*;
use super::views::{self, NAMESPACE, index_of, node_name, workload_name};
use crate::api::{EvictionSuggestionStatus, Method, NodeMaintenanceStatus, Phase};
use crate::cluster::{Answer, ObjectId};
use crate::controller::maintenance::facts::DeploymentView;
use crate::controller::maintenance::plan::{Memo, Planner};
use crate::controller::maintenance::removal::Removal;
use crate::controller::maintenance::{Request, Scaling};
use crate::controller::views::{BudgetView, NodeView};
use crate::controller::world::World;

pub struct Leader {
    world: World,
    memos: BTreeMap<String, Memo>,
    suggestions: BTreeMap<usize, u64>,
}

/// Each begins with an index, and a write goes on with the version that was read.
pub enum Call {
    Guard(usize, u64, bool),
    Status(usize, u64, Box<NodeMaintenanceStatus>),
    Cordon(usize, u64, bool),
    Expire(usize, u64),
    Remove(usize, Removal),
    Scale(Scaling),
}

/// The answer to a removal, with the NodeMaintenance and the pod.
pub type CallResult = Option<(usize, String, Answer)>;

impl Leader {
    pub fn elected(_now: i64, _after_outage: bool, _hides_marks: bool) -> Self {
        let mut world = World::new("");
        world.unlisted.extend(Watch::ALL.map(|watch| format!("{watch:?}")));
        world.set_policy("all", Some(views::eviction_policy()));
        let policy = serde_json::json!({"metadata": {}, "spec": views::approval_policy()});
        let policy = serde_json::from_value(policy).unwrap();
        world.facts.set_approval_policy(ObjectId::of(&policy), Some(policy));
        Self { world, memos: BTreeMap::new(), suggestions: BTreeMap::new() }
    }

    pub fn listed(&mut self, watch: Watch, _now: i64) {
        self.world.unlisted.remove(&format!("{watch:?}"));
    }

    /// It was not told when the pods were being listed again.
    pub fn watch_expired(&mut self, watch: Watch, now: i64) {
        if watch != Watch::Pods {
            self.watch_failed(watch, now);
        }
    }

    pub fn watch_failed(&mut self, watch: Watch, _now: i64) {
        self.world.unlisted.extend((watch != Watch::Leases).then(|| format!("{watch:?}")));
    }

    pub fn observe(&mut self, object: &Object, _now: i64) {
        let world = &mut self.world;
        match object {
            Object::Pod(it) => {
                let pod = views::pod(it);
                world.set_pod(&pod.uid().clone(), (!it.is_gone).then(|| Arc::new(pod)));
            }
            Object::Node(it) => {
                let node = NodeView {
                    version: it.version.to_string(),
                    cordoned: it.cordoned,
                    cordon_is_ours: it.cordoned,
                    ready: it.unknown_since.is_none(),
                    unreachable: it.unknown_since.is_some(),
                    ..NodeView::default()
                };
                world.set_node(&node_name(it.index), Some(node));
            }
            Object::Lease(..) => {}
            Object::Budget(it) => {
                let BudgetObject { allowed, healthy, needed, expected, .. } = *it;
                let name = workload_name(it.workload);
                let selector = [("app".to_owned(), name.clone())].into_iter().collect();
                let tolerates_surge = needed <= expected;
                let view =
                    BudgetView { selector, allowed, healthy, needed, expected, tolerates_surge };
                world.set_budget(NAMESPACE.into(), name, Some(view));
            }
            Object::Workload(it) => {
                let key = (NAMESPACE.to_owned(), workload_name(it.index));
                let WorkloadObject { generation, replicas, .. } = *it;
                let (uid, version) = (key.1.clone(), it.version.to_string());
                let view = DeploymentView { uid, version, generation, replicas, recreates: false };
                world.facts.daemon_sets.insert(key.clone());
                world.facts.deployments.insert(key, view);
            }
            Object::Maintenance(it) => {
                let request = Request {
                    version: it.version,
                    deleting: it.deleting,
                    finalizers: views::finalizers(it),
                    status: (*it.status).clone(),
                    ..Request::from(&views::maintenance(it))
                };
                match it.is_gone {
                    true => world.facts.requests.remove(&request.id.name),
                    false => world.facts.requests.insert(request.id.name.clone(), request.into()),
                };
            }
            Object::Suggestion(it) if it.status.phase == Phase::Pending => {
                self.suggestions.insert(it.index, it.version);
            }
            Object::Suggestion(it) => {
                self.suggestions.remove(&it.index);
            }
        }
    }

    pub fn pass(&mut self, now: i64) -> Vec<Call> {
        let Self { world, memos, suggestions } = self;
        if !world.unlisted.is_empty() {
            return Vec::new();
        }
        let requests = || world.facts.requests.values().map(|it| &**it);
        for request in requests() {
            memos.entry(request.id.name.clone()).or_insert_with(|| Memo::of(request));
        }
        let statuses = requests().map(|it| (it, &memos[&it.id.name].status));
        let mut planner = Planner::new(world, &[], statuses, at(now));
        let mut calls: Vec<_> = suggestions.iter().map(|(it, at)| Call::Expire(*it, *at)).collect();
        let mut held = Vec::new();
        for request in requests() {
            let (index, version) = (index_of(&request.id.name), request.version);
            let memo = memos.get_mut(&request.id.name).unwrap();
            let is_cordoned = world.node(&request.node).unwrap().cordoned;
            let plan = planner.plan(request, memo, is_cordoned.then_some(()).ok_or("".into()));
            memo.begin(&plan, at(now));
            calls.extend(plan.removals.into_iter().map(|it| Call::Remove(index, it)));
            calls.extend(plan.scalings.into_iter().map(Call::Scale));
            let status = &memo.status;
            held.extend(
                (status.holds_cordon && request.status.holds_cordon).then_some(&request.node),
            );
            calls.extend(if request.deleting {
                (!is_cordoned && status.surges.is_empty())
                    .then_some(Call::Guard(index, version, false))
            } else if !request.guarded() {
                Some(Call::Guard(index, version, true))
            } else {
                (*status != request.status)
                    .then(|| Call::Status(index, version, status.clone().into()))
            });
        }
        for (name, node) in world.nodes().filter(|(name, it)| it.cordoned != held.contains(name)) {
            calls.push(Call::Cordon(index_of(name), node.version.parse().unwrap(), !node.cordoned));
        }
        calls
    }

    pub fn finish(&mut self, result: CallResult, now: i64) {
        if let Some((index, pod, answer)) = result
            && let Some(memo) = self.memos.get_mut(&format!("maintenance{index}"))
        {
            memo.answered(&pod, answer, at(now));
        }
    }
}

impl Call {
    pub fn serve(self, cluster: &mut Cluster, lands: bool, is_answered: bool) -> CallResult {
        // A write that meets a newer version is planned again.
        let _ = match self {
            Self::Remove(index, Removal { pod, method, grace }) => {
                let (target, grace) = (index_of(&pod.id.name), grace.as_secs() as i64);
                let answer = lands.then(|| {
                    cluster.remove_pod(target, method == Method::Evict, grace, Caller::Drain(index))
                });
                let answer = answer.filter(|_| is_answered);
                let lost = Answer::Unavailable("no answer".into());
                return Some((index, pod.id.name.clone(), answer.unwrap_or(lost)));
            }
            _ if !lands => Ok(()),
            Self::Guard(index, version, guarded) => {
                cluster.guard(index, version, guarded).map(drop)
            }
            Self::Status(index, version, status) => {
                cluster.write_maintenance(index, version, *status).map(drop)
            }
            Self::Cordon(index, version, cordoned) => {
                cluster.patch_node(index, version, |node| node.cordoned = cordoned)
            }
            Self::Expire(index, version) => {
                let expired =
                    EvictionSuggestionStatus { phase: Phase::Expired, ..Default::default() };
                cluster.write_suggestion(index, version, expired).map(drop)
            }
            Self::Scale(Scaling { surge, version, replicas }) => {
                cluster.scale(index_of(&surge.name), version.parse().unwrap(), replicas)
            }
        };
        None
    }
}
