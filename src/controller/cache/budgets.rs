//! The PodDisruptionBudgets, each with the pods that it selects.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::model::{Budget, Pod, Pods};

pub struct BudgetEntry {
    pub budget: Budget,
    pub pods: Pods,
}

/// By namespace and name.
#[derive(Default)]
pub struct BudgetIndex(HashMap<String, BTreeMap<String, BudgetEntry>>);

impl BudgetIndex {
    pub fn set<'a>(
        &mut self,
        namespace: &str,
        name: &str,
        budget: Option<Budget>,
        candidates: impl Iterator<Item = &'a Arc<Pod>>,
    ) {
        let entries = self.0.entry(namespace.into()).or_default();
        let old = entries.remove(name);
        if let Some(budget) = budget {
            let pods = match old {
                Some(old) if old.budget.selector == budget.selector => old.pods,
                _ => (candidates.filter(|pod| budget.covers(pod)))
                    .map(|pod| (pod.uid().clone(), Arc::clone(pod)))
                    .collect(),
            };
            entries.insert(name.into(), BudgetEntry { budget, pods });
        } else if entries.is_empty() {
            self.0.remove(namespace);
        }
    }

    pub fn move_pod(&mut self, old: Option<&Arc<Pod>>, new: Option<&Arc<Pod>>) {
        let Some(pod) = new.or(old) else { return };
        for entry in self.0.get_mut(&pod.id.namespace).into_iter().flat_map(BTreeMap::values_mut) {
            match new.filter(|pod| entry.budget.covers(pod)) {
                Some(pod) => entry.pods.insert(pod.uid().clone(), Arc::clone(pod)),
                None => entry.pods.remove(pod.uid()),
            };
        }
    }

    pub fn of(&self, pod: &Pod) -> impl Iterator<Item = &BudgetEntry> {
        let entries = self.0.get(&pod.id.namespace).into_iter().flat_map(BTreeMap::values);
        entries.filter(|entry| entry.budget.covers(pod))
    }
}
