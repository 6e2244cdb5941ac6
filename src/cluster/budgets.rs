//! Reads PodDisruptionBudgets.

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ListParams;
use kube::{Api, Client};

use super::{CallError, timed};
use crate::api::CountOrShare;
use crate::model::Budget;

pub async fn list_budgets(client: &Client, namespace: &str) -> Result<Vec<Budget>, CallError> {
    let api = Api::<PodDisruptionBudget>::namespaced(client.clone(), namespace);
    // From the API server's cache: many nodes may ask at once.
    let list = timed(api.list(&ListParams::default().match_any())).await?;
    Ok(list.into_iter().filter_map(read_budget).collect())
}

/// `None` for a budget that selects no pod.
pub fn read_budget(object: PodDisruptionBudget) -> Option<Budget> {
    let (metadata, spec, status) =
        (object.metadata, object.spec?, object.status.unwrap_or_default());
    let amount = |it: Option<IntOrString>| CountOrShare::try_from(it?).ok();
    let pods = u64::try_from(status.expected_pods).unwrap_or(0);
    // Kubernetes rounds a percentage up.
    let tolerates_surge = match (amount(spec.min_available), amount(spec.max_unavailable)) {
        (Some(CountOrShare::Count(least)), _) => u64::from(least) <= pods,
        (Some(share), _) => share.of((pods + 1) * 100) <= pods * 100,
        (None, most) => most.is_some_and(|most| most.of(100) > 0),
    };
    Some(Budget {
        namespace: metadata.namespace?,
        name: metadata.name?,
        // An absent selector covers no pod, and an empty one covers all.
        selector: spec.selector?.try_into().ok()?,
        disruptions_allowed: status.disruptions_allowed,
        current_healthy: status.current_healthy,
        desired_healthy: status.desired_healthy,
        expected_pods: status.expected_pods,
        lets_unready_go: spec.unhealthy_pod_eviction_policy.is_some_and(|it| it == "AlwaysAllow"),
        outdated: status.observed_generation < metadata.generation,
        tolerates_surge,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_budget_tolerates_a_surge_if_one_more_pod_makes_room() {
        for (field, amount, pods, expected) in [
            ("minAvailable", json!(1), 1, true),
            ("minAvailable", json!(2), 1, false),
            ("minAvailable", json!(3), 3, true),
            ("minAvailable", json!("50%"), 1, true),
            ("minAvailable", json!("51%"), 1, false),
            ("maxUnavailable", json!(0), 1, false),
            ("maxUnavailable", json!("1%"), 1, true),
        ] {
            let object = json!({
                "metadata": {"namespace": "shop", "name": "web"},
                "spec": {field: amount, "selector": {}},
                "status": {"expectedPods": pods},
            });
            let budget = read_budget(serde_json::from_value(object).unwrap()).unwrap();
            assert_eq!(budget.tolerates_surge, expected, "{field} {amount} of {pods}");
        }
    }
}
