//! Which replicas serve and which are in flight. Drains and approvals both ask here.
//! It is worked out anew for each pass. Pure.

mod budgets;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::cache::{ClusterCache, Departure, PodHealth, WatchedKind};
use crate::model::{Pod, Uid};

/// What each planner has begun, as of its last pass. Not all of it is stored yet.
#[derive(Default)]
pub struct Departures {
    pub by_drains: Vec<Departure>,
    pub by_approvals: Vec<Departure>,
}

/// Pods that are counted together.
#[derive(Clone, PartialEq, Eq, Hash)]
enum ReplicaGroup {
    Workload(String),
    /// By namespace and name.
    Budget(String, String),
}

#[derive(Clone, Copy, Default)]
struct ReplicaCount {
    serving: u32,
    in_doubt: u32,
}

impl ReplicaCount {
    fn without(self, health: PodHealth) -> Self {
        Self {
            serving: self.serving.saturating_sub((health == PodHealth::Serving).into()),
            in_doubt: self.in_doubt.saturating_sub((health == PodHealth::InDoubt).into()),
        }
    }
}

/// Its fields are cells, so that all planners of one pass can share it.
pub struct Availability<'a> {
    cache: &'a ClusterCache,
    now: Timestamp,
    /// Pods that may be leaving, though the watch does not show it.
    removal_sent: RefCell<HashSet<Uid>>,
    /// By workload: the pods whose replacement is awaited, each with the number of Ready pods
    /// at which it counts as replaced.
    in_flight: RefCell<HashMap<String, BTreeMap<Uid, u32>>>,
    counts: RefCell<HashMap<ReplicaGroup, ReplicaCount>>,
    shortages: RefCell<HashMap<ReplicaGroup, budgets::BudgetShortage>>,
}

impl<'a> Availability<'a> {
    pub fn new(
        cache: &'a ClusterCache,
        departures: impl IntoIterator<Item = Departure>,
        now: Timestamp,
    ) -> Self {
        let open: Vec<_> = (departures.into_iter())
            .filter(|it| !it.until.is_some_and(|until| has_timed_out(cache, until, now)))
            .collect();
        let removal_sent =
            open.iter().filter(|it| it.removal_sent).map(|it| it.pod.clone()).collect();
        let (in_flight, counts, shortages) = Default::default();
        let availability = Self {
            cache,
            now,
            removal_sent: RefCell::new(removal_sent),
            in_flight,
            counts,
            shortages,
        };
        for Departure { pod, replica, .. } in open {
            let Some((workload, ready_pods)) = replica else { continue };
            let stays = cache.pods.get(&pod).is_some_and(|pod| pod.is_staying());
            if stays || !availability.is_replaced(&workload, ready_pods) {
                availability.await_replacement(&pod, workload, ready_pods);
            }
        }
        availability
    }

    pub fn is_being_removed(&self, pod: &Pod) -> bool {
        self.removal_sent.borrow().contains(pod.uid())
    }

    pub fn health(&self, pod: &Pod) -> PodHealth {
        if self.is_being_removed(pod) { PodHealth::Down } else { self.cache.health(pod, self.now) }
    }

    /// Notes that a call to remove the pod is about to be made.
    pub fn note_removal(&self, pod: &Pod) {
        // The counts were made from the cached pod, and the caller's copy may be newer.
        let Some(pod) = self.cache.pods.get(pod.uid()) else { return };
        let health = self.health(pod);
        self.removal_sent.borrow_mut().insert(pod.uid().clone());
        let workload = pod.workload().map(|it| ReplicaGroup::Workload(it.to_string()));
        for group in self.cache.budgets_of(pod).map(budgets::group).chain(workload) {
            self.shortages.borrow_mut().remove(&group);
            self.counts.borrow_mut().entry(group).and_modify(|it| *it = it.without(health));
        }
    }

    pub fn await_replacement(&self, pod: &Uid, workload: String, ready_pods: u32) {
        self.in_flight.borrow_mut().entry(workload).or_default().insert(pod.clone(), ready_pods);
    }

    /// How many other replicas of the pod's workload are in flight.
    pub fn others_in_flight(&self, workload: &str, pod: &Pod) -> usize {
        let in_flight = self.in_flight.borrow();
        in_flight.get(workload).map_or(0, |all| all.keys().filter(|it| *it != pod.uid()).count())
    }

    /// Like `others_in_flight`. Until the NodeMaintenances have been listed, it counts every other
    /// replica that does not serve.
    pub fn others_draining(&self, workload: &str, pod: &Pod) -> usize {
        if self.cache.freshness.was_listed(WatchedKind::Maintenances) {
            return self.others_in_flight(workload, pod);
        }
        let others = self.cache.pods.of_workload(workload).filter(|it| it.uid() != pod.uid());
        others.filter(|it| !it.finished && self.health(it) != PodHealth::Serving).count()
    }

    /// How many of a workload's pods are known to serve.
    pub fn serving(&self, workload: &str) -> u32 {
        self.count_workload(workload).serving
    }

    /// How many pods of its workload must serve for the pod to count as replaced.
    pub fn replaced_at(&self, workload: &str, pod: &Pod) -> u32 {
        let others = self.count_workload(workload).without(self.health(pod));
        others.serving + others.in_doubt + 1
    }

    pub fn is_replaced(&self, workload: &str, ready_pods: u32) -> bool {
        // A Deployment that was scaled down meanwhile will not have as many again.
        let replicas = self.cache.workloads.deployments.get(workload).map(|it| it.replicas);
        self.serving(workload) >= ready_pods.min(replicas.unwrap_or(ready_pods))
    }

    fn count_workload(&self, workload: &str) -> ReplicaCount {
        self.count(ReplicaGroup::Workload(workload.into()), self.cache.pods.of_workload(workload))
    }

    fn count<'p>(
        &self,
        group: ReplicaGroup,
        pods: impl Iterator<Item = &'p Arc<Pod>>,
    ) -> ReplicaCount {
        *self.counts.borrow_mut().entry(group).or_insert_with(|| {
            pods.map(|pod| self.health(pod)).fold(ReplicaCount::default(), |count, health| {
                ReplicaCount {
                    serving: count.serving + u32::from(health == PodHealth::Serving),
                    in_doubt: count.in_doubt + u32::from(health == PodHealth::InDoubt),
                }
            })
        })
    }
}

/// Whether a wait for a replacement, due to end at `until`, is over.
pub fn has_timed_out(cache: &ClusterCache, until: Timestamp, now: Timestamp) -> bool {
    cache.freshness.has_passed(until, cache.approval_policy.limits.replacement_timeout, now)
}
