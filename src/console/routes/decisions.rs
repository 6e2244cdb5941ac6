//! Says what approving a suggestion would come to, and approves or denies it.

use anyhow::{Context, anyhow};
use axum::Json;
use axum::extract::State;
use k8s_openapi::api::core::v1::Pod as ApiPod;
use kube::{Api, ResourceExt};
use serde::Deserialize;
use serde_json::json;

use super::response::{JsonResult, NotAfter, RouteError, SharedConsole};
use crate::api::{Decision, NameKind, SuggestedMethod};
use crate::cluster::{
    DecisionError, Suggestion, UserDecision, list_budgets, suggestions_in, timed, who_am_i,
};
use crate::model::{Budget, Pod, PodRef};

#[derive(Deserialize)]
pub struct SuggestionRef {
    namespace: String,
    name: String,
    uid: String,
}

impl SuggestionRef {
    fn check(&self) -> anyhow::Result<()> {
        NameKind::Namespace.check("namespace", &self.namespace)?;
        Ok(NameKind::Object.check("name", &self.name)?)
    }
}

/// The warnings for whoever is about to approve.
pub async fn approval_warnings(
    State(console): SharedConsole,
    Json(suggestion): Json<SuggestionRef>,
) -> JsonResult {
    suggestion.check()?;
    let (client, namespace) = (&console.client, &suggestion.namespace);
    let stored = timed(suggestions_in(client, namespace).get(&suggestion.name)).await?;
    let spec = Suggestion::from(&stored).spec.map_err(|why| anyhow!(why))?;
    let pods = Api::<ApiPod>::namespaced(client.clone(), namespace);
    let (live, budgets) =
        tokio::join!(timed(pods.get_opt(&spec.pod.name)), list_budgets(client, namespace));
    // A suggestion carries its pod's labels, for an approver who may not read pods.
    let id = PodRef { namespace: namespace.clone(), ..PodRef::default() };
    let mut pod = Pod { id, labels: stored.labels().clone(), ready: true, ..Pod::default() };
    let mut warnings = Vec::new();
    match live.map(|it| it.filter(|it| it.uid().as_ref() == Some(&spec.pod.uid))) {
        Ok(Some(live)) => {
            warnings.extend(losses(&live).map(String::from));
            let status = live.status.clone().unwrap_or_default();
            pod.pending = status.phase.as_deref() == Some("Pending");
            pod.ready = status
                .conditions
                .iter()
                .flatten()
                .any(|it| it.type_ == "Ready" && it.status == "True");
            pod.labels = live.labels().clone();
        }
        Ok(None) => warnings.push("The pod is gone already.".into()),
        Err(error) if error.code() == Some(403) => warnings.push(
            "You may not read the pod, so it is not known whether anything would replace it."
                .into(),
        ),
        Err(error) => return Err(error.into()),
    }
    match budgets {
        _ if spec.method == SuggestedMethod::Delete => {
            warnings.push("A deletion ignores PodDisruptionBudgets.".into());
        }
        Ok(budgets) => warnings.extend(budget_warning(&budgets, &pod)),
        Err(error) if error.code() == Some(403) => warnings.push(format!(
            "You may not list the PodDisruptionBudgets of {namespace}, so it is not known whether one would block the eviction."
        )),
        Err(error) => return Err(error.into()),
    }
    Ok(Json(json!({"warnings": warnings})))
}

fn losses(pod: &ApiPod) -> impl Iterator<Item = &'static str> {
    let is_bare = !pod.owner_references().iter().any(|it| it.controller == Some(true));
    let mut volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    let data = volumes.any(|it| it.empty_dir.is_some()).then_some("Its emptyDir data is lost.");
    is_bare.then_some("Nothing replaces this pod, so it is lost for good.").into_iter().chain(data)
}

fn budget_warning(budgets: &[Budget], pod: &Pod) -> Option<String> {
    let mut covering = budgets.iter().filter(|it| it.covers(pod) && Budget::matters_to(pod));
    let budget = covering.next()?;
    let Budget { name, desired_healthy: needed, current_healthy: ready, expected_pods, .. } =
        budget;
    if let Some(Budget { name: second, .. }) = covering.next() {
        Some(format!(
            "PDBs {name} and {second} both select this pod, so Kubernetes can never evict it."
        ))
    } else if budget.allows(pod) {
        None
    } else if pod.ready && !budget.outdated && needed >= expected_pods {
        Some(format!(
            "PDB {name} can never allow this eviction: it needs {needed} Ready of {expected_pods} replicas. \
             The pod stays until the PDB or the number of replicas changes."
        ))
    } else {
        Some(format!(
            "PDB {name} does not allow this eviction now: {ready} of {expected_pods} replicas are Ready, \
             and it needs {needed}. The controller would wait."
        ))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DecisionRequest {
    #[serde(flatten)]
    suggestion: SuggestionRef,
    decision: Decision,
    reason: Option<String>,
    #[serde(default)]
    not_after: NotAfter,
}

pub async fn decide(
    State(console): SharedConsole,
    Json(request): Json<DecisionRequest>,
) -> JsonResult {
    let DecisionRequest { suggestion, decision, reason, not_after } = request;
    suggestion.check()?;
    let user = who_am_i(&console.client).await.context("cannot find out who you are")?;
    not_after.check()?;
    let user_decision = UserDecision { decision, user: &user, reason: reason.as_deref() };
    match user_decision
        .write(&console.client, &suggestion.namespace, &suggestion.name, Some(&suggestion.uid))
        .await
    {
        Ok(stored) => Ok(Json(json!(stored.status))),
        Err(DecisionError::Call(error)) => Err(RouteError::of_write(error)),
        Err(error) => Err(error.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_that_blocks_for_now_is_told_from_one_that_always_will() {
        let budget = |ready, needed, replicas| Budget {
            current_healthy: ready,
            desired_healthy: needed,
            expected_pods: replicas,
            disruptions_allowed: (ready - needed).max(0),
            ..Budget::default()
        };
        let pod = Pod { ready: true, ..Pod::default() };
        let warning = |budgets: &[Budget]| budget_warning(budgets, &pod).unwrap_or_default();
        assert_eq!(warning(&[]) + &warning(&[budget(3, 2, 3)]), "");
        assert!(warning(&[budget(2, 2, 3)]).contains("not allow this eviction now"));
        assert!(warning(&[budget(3, 3, 3)]).contains("can never allow"));
        assert!(warning(&[budget(3, 2, 3), budget(3, 1, 3)]).contains("can never evict"));
    }
}
