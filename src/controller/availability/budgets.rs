//! Whether a pod's PodDisruptionBudget lets it go, and if not, what is awaited.
//!
//! The API server goes by the budget's status, which can lag, and lets a pod that is not Ready past
//! without counting it. So a pod must pass both its rule and our own count.

use std::collections::BTreeMap;

use super::{Availability, ReplicaGroup};
use crate::controller::cache::{BudgetEntry, PodHealth, WatchedKind};
use crate::model::{Budget, Pod};

#[derive(Clone)]
pub(super) struct BudgetShortage {
    /// How many pods the budget covers when none is missing.
    replicas: u32,
    awaited: Option<String>,
}

pub(super) fn group(entry: &BudgetEntry) -> ReplicaGroup {
    ReplicaGroup::Budget(entry.budget.namespace.clone(), entry.budget.name.clone())
}

fn is_of_stateful_set(pod: &Pod) -> bool {
    pod.owner.as_ref().is_some_and(|owner| owner.kind == "StatefulSet")
}

impl Availability<'_> {
    /// Why the pod may not be evicted now.
    pub fn budget_refusal(&self, pod: &Pod) -> Option<String> {
        let mut entries = self.cache.budgets_of(pod).filter(|_| pod.is_staying());
        let entry = entries.next()?;
        let (budget, health) = (&entry.budget, self.cache.health(pod, self.now));
        let name = &budget.name;
        if health == PodHealth::InDoubt && !pod.ready {
            let node = &pod.node_name;
            return Some(format!(
                "PDB {name}: this pod may still be serving; waiting for node {node} to report on it"
            ));
        } else if !Budget::matters_to(pod) {
            return None;
        } else if let Some(BudgetEntry { budget: second, .. }) = entries.next() {
            return Some(format!(
                "PDBs {name} and {} both select it, so Kubernetes can never evict it",
                second.name
            ));
        }
        let count = self.count(group(entry), entry.pods.values());
        let needed = u32::try_from(budget.desired_healthy).unwrap_or(0);
        let leaves_enough = count.without(self.health(pod)).serving >= needed;
        // A status that is out of date here is left to the API server.
        let is_allowed =
            budget.allows(pod) || !self.cache.freshness.is_current(WatchedKind::Budgets);
        if is_allowed && (leaves_enough || (!pod.ready && budget.lets_unready_go)) {
            return None;
        }
        let BudgetShortage { replicas, awaited } =
            (self.shortages.borrow_mut().entry(group(entry)))
                .or_insert_with(|| self.shortage(entry))
                .clone();
        let counts = format!("PDB {name}: {} of {replicas} replicas are Ready", count.serving);
        Some(match awaited {
            _ if budget.outdated => format!("{counts}; waiting for Kubernetes to count them"),
            _ if !pod.ready => format!(
                "{counts}, and it needs {needed}; this pod is not Ready itself, so \
                 unhealthyPodEvictionPolicy: AlwaysAllow in the PDB would allow its eviction"
            ),
            _ if needed >= replicas => {
                format!("{counts}; it needs {needed}, so it can never allow one to leave")
            }
            Some(awaited) if !leaves_enough => format!("{counts}; waiting for {awaited}"),
            None if !leaves_enough => format!("{counts}; waiting for a missing replica"),
            _ => format!("{counts}; waiting for Kubernetes to count them"),
        })
    }

    fn shortage(&self, entry: &BudgetEntry) -> BudgetShortage {
        let mut pods: Vec<&Pod> = entry.pods.values().map(|pod| &**pod).collect();
        pods.retain(|pod| !pod.finished || pod.terminating);
        pods.sort_by_key(|pod| &pod.id.name);
        let mut present = BTreeMap::<Option<String>, u32>::new();
        for pod in &pods {
            // A StatefulSet replaces a pod only once it is gone.
            let counts = !pod.terminating || is_of_stateful_set(pod);
            *present.entry(pod.workload().map(|it| it.to_string())).or_default() +=
                u32::from(counts);
        }
        let replicas = present.iter().map(|(workload, present)| {
            workload.as_ref().and_then(|it| self.wanted(it)).unwrap_or(0).max(*present)
        });
        BudgetShortage { replicas: replicas.sum(), awaited: self.awaited(&pods) }
    }

    /// How many replicas a workload should have, where that is known.
    fn wanted(&self, workload: &str) -> Option<u32> {
        let deployment = self.cache.workloads.deployments.get(workload).map(|it| it.replicas);
        deployment.or_else(|| self.in_flight.borrow().get(workload)?.values().max().copied())
    }

    fn awaited(&self, pods: &[&Pod]) -> Option<String> {
        let with = |health| pods.iter().find(|pod| pod.is_staying() && self.health(pod) == health);
        if let Some(pod) = with(PodHealth::InDoubt) {
            return Some(format!("node {} to report on {}", pod.node_name, pod.id.name));
        }
        let leaving = pods.iter().find(|pod| pod.terminating || self.is_being_removed(pod));
        let pod = leaving.or(with(PodHealth::Down))?;
        let has_left_before = is_of_stateful_set(pod)
            && pod.workload().is_some_and(|it| self.others_in_flight(&it.to_string(), pod) > 0);
        Some(match leaving.is_some() || has_left_before {
            true => format!("the replacement of {}", pod.id.name),
            false => format!("{} to become Ready", pod.id.name),
        })
    }
}
