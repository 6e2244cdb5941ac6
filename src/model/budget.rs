//! A PodDisruptionBudget and its status.

use kube::core::{Selector, SelectorExt};

use super::Pod;
use crate::api::BudgetVerdict;

#[derive(Clone, Debug, Default)]
pub struct Budget {
    pub namespace: String,
    pub name: String,
    pub selector: Selector,
    pub disruptions_allowed: i32,
    pub current_healthy: i32,
    pub desired_healthy: i32,
    pub expected_pods: i32,
    /// Its `unhealthyPodEvictionPolicy` is `AlwaysAllow`.
    pub lets_unready_go: bool,
    /// Its status does not describe its latest spec yet.
    pub outdated: bool,
    /// Whether it would let one pod go if there were one more.
    pub tolerates_surge: bool,
}

impl Budget {
    pub fn covers(&self, pod: &Pod) -> bool {
        self.namespace == pod.id.namespace && self.selector.matches(&pod.labels)
    }

    /// Whether the Eviction API asks any budget about the pod.
    pub fn matters_to(pod: &Pod) -> bool {
        pod.is_staying() && !pod.pending
    }

    /// What the Eviction API would answer, if this is the pod's only budget.
    pub fn allows(&self, pod: &Pod) -> bool {
        let is_met = self.desired_healthy > 0 && self.current_healthy >= self.desired_healthy;
        !Self::matters_to(pod)
            || (!pod.ready && (self.lets_unready_go || is_met))
            || (!self.outdated && self.disruptions_allowed > 0)
    }

    /// What the Eviction API would answer.
    pub fn verdict(budgets: &[Self], pod: &Pod) -> BudgetVerdict {
        let covering: Vec<_> = budgets.iter().filter(|budget| budget.covers(pod)).collect();
        match covering[..] {
            [] => BudgetVerdict::NoBudget,
            _ if !Self::matters_to(pod) => BudgetVerdict::Allows,
            [one] if one.allows(pod) => BudgetVerdict::Allows,
            _ => BudgetVerdict::Blocks,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_blocks_as_the_eviction_api_does() {
        let spent = Budget { current_healthy: 2, desired_healthy: 2, ..Budget::default() };
        let roomy = Budget { disruptions_allowed: 1, ..spent.clone() };
        let broken = Budget { current_healthy: 1, ..spent.clone() };
        let elsewhere = Budget { namespace: "other".into(), ..spent.clone() };
        for (budgets, ready, expected) in [
            (vec![elsewhere], true, BudgetVerdict::NoBudget),
            (vec![roomy.clone()], true, BudgetVerdict::Allows),
            (vec![Budget { outdated: true, ..roomy.clone() }], true, BudgetVerdict::Blocks),
            (vec![roomy.clone(), roomy], true, BudgetVerdict::Blocks),
            (vec![spent.clone()], true, BudgetVerdict::Blocks),
            (vec![spent], false, BudgetVerdict::Allows),
            (vec![broken.clone()], false, BudgetVerdict::Blocks),
            (vec![Budget { lets_unready_go: true, ..broken }], false, BudgetVerdict::Allows),
        ] {
            assert_eq!(Budget::verdict(&budgets, &Pod { ready, ..Pod::default() }), expected);
        }
    }
}
