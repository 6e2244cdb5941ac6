//! Undoes all that agents and the controller have left on nodes, pods, Deployments and NodeMaintenances.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use crate::api::{CORDON_ANNOTATION, NodeMaintenance, Surge};
use crate::cluster::{
    CallError, Marks, ObjectId, delete_if_there, each_listed, mark_node, marks_on, reattach,
    retry_on_conflict, timed, untyped,
};
use crate::controller::AVOID_TAINT_KEY;
use crate::controller::maintenance::{
    DeletionCostPatch, MaintenanceRequest, Scaling, removal_of_conditions, scale, set_conditions,
    set_finalizer,
};
use crate::model::{DETACHED_TEMPLATE_HASH, PodRef};

/// What was done to one object, or why it could not be.
pub struct Cleaned {
    pub object: String,
    pub outcome: Result<Vec<String>, CallError>,
}

pub struct Cleanup<'a> {
    pub client: &'a Client,
    pub dry_run: bool,
}

impl Cleanup<'_> {
    /// An object that cannot be cleaned holds up no other.
    pub async fn run(&self, mut tell: impl FnMut(Cleaned)) -> Result<(), CallError> {
        let mut requests = Vec::new();
        let maintenances = untyped::<NodeMaintenance>(self.client);
        match each_listed(&maintenances, ListParams::default(), |it| {
            requests.push(MaintenanceRequest::from(&it))
        })
        .await
        {
            Err(error) if error.code() != Some(404) => return Err(error),
            _ => {}
        }
        let mut marked = Vec::new();
        each_listed(&Api::<Node>::all(self.client.clone()), ListParams::default(), |node| {
            if !leftovers(&node, false).is_empty() {
                marked.push(node.name_any());
            }
        })
        .await?;

        for name in marked {
            let held =
                requests.iter().any(|it| it.node == name && it.status.holds_cordon && !it.deleting);
            let outcome = retry_unless_gone(|| self.clean_node(&name, held)).await;
            // Without its maintenance, a second run would uncordon the node.
            requests.retain(|it| outcome.is_ok() || it.node != name);
            tell(Cleaned { object: format!("node/{name}"), outcome });
        }
        for request in &requests {
            let outcome = retry_unless_gone(|| self.release(&request.id.name)).await;
            tell(Cleaned { object: format!("nodemaintenance/{}", request.id.name), outcome });
        }
        let (mut detached, params) =
            (Vec::new(), ListParams::default().labels(DETACHED_TEMPLATE_HASH));
        each_listed(&Api::<Pod>::all(self.client.clone()), params, |pod| detached.push(pod))
            .await?;
        for pod in detached.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
            let ObjectId { namespace, name, uid } = ObjectId::of(pod);
            let id = PodRef { namespace, name, uid };
            let outcome = retry_unless_gone(|| self.give_back(&id, pod)).await;
            tell(Cleaned { object: format!("pod/{id}"), outcome });
        }
        Ok(())
    }

    async fn give_back(&self, id: &PodRef, pod: &Pod) -> Result<Vec<String>, CallError> {
        if let Some(hash) = pod.labels().get(DETACHED_TEMPLATE_HASH).filter(|_| !self.dry_run) {
            reattach(self.client, id, hash).await?;
        }
        Ok(vec!["given back to its ReplicaSet".into()])
    }

    async fn clean_node(&self, name: &str, held: bool) -> Result<Vec<String>, CallError> {
        let nodes = Api::<Node>::all(self.client.clone());
        let mut node = timed(nodes.get(name)).await?;
        let done = leftovers(&node, held);
        if self.dry_run {
            return Ok(done);
        }
        let mut spec = node.spec.take().unwrap_or_default();
        let taints: Vec<_> =
            spec.taints.iter().flatten().filter(|it| it.key != AVOID_TAINT_KEY).collect();
        let is_ours = node.annotations().contains_key(CORDON_ANNOTATION);
        spec.unschedulable.take_if(|_| is_ours && !held);
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": node.resource_version(), "annotations": {CORDON_ANNOTATION: null}},
            "spec": {"taints": taints, "unschedulable": spec.unschedulable},
        }));
        node = timed(nodes.patch(name, &PatchParams::default(), &patch)).await?;
        mark_node(self.client, &node, &Marks::default()).await?;
        let removals = removal_of_conditions(&node);
        if !removals.is_empty() {
            let version = timed(nodes.get_metadata(name)).await?.resource_version();
            set_conditions(self.client, name, &version.unwrap_or_default(), &removals).await?;
        }
        Ok(done)
    }

    /// Deletes it, or a later install would drain a node that has long been back in use.
    async fn release(&self, name: &str) -> Result<Vec<String>, CallError> {
        let maintenances = untyped::<NodeMaintenance>(self.client);
        let request = MaintenanceRequest::from(&timed(maintenances.get(name)).await?);
        let mut done = Vec::new();
        for surge in &request.status.surges {
            done.extend(self.scale_back(surge.clone(), &request.node).await?);
        }
        if !self.dry_run {
            set_finalizer(self.client, &request, false).await?;
            delete_if_there(&maintenances, name, &DeleteParams::default()).await?;
        }
        done.push("deleted".into());
        Ok(done)
    }

    async fn scale_back(&self, surge: Surge, node: &str) -> Result<Option<String>, CallError> {
        let deployments = Api::<Deployment>::namespaced(self.client.clone(), &surge.namespace);
        let is_surged = |it: &Deployment| {
            let replicas = it.spec.as_ref().and_then(|spec| spec.replicas);
            it.uid().as_ref() == Some(&surge.uid)
                && surge
                    .is_in_force(it.metadata.generation.unwrap_or(0), replicas.unwrap_or(1).into())
        };
        let found = timed(deployments.get_opt(&surge.name)).await?.filter(is_surged);
        let version = found.and_then(|it| it.resource_version());
        let name = format!("Deployment {}/{}", surge.namespace, surge.name);
        let done = version.as_ref().map(|_| format!("scaled {name} back to 1"));
        if !self.dry_run {
            let cost_patch = self.mark_to_clear(&surge, node).await?;
            let (replicas, version) = (version.as_ref().map(|_| 1), version.unwrap_or_default());
            scale(self.client, &Scaling { surge, cost_patch, replicas, version }).await?;
        }
        Ok(done)
    }

    async fn mark_to_clear(
        &self,
        surge: &Surge,
        node: &str,
    ) -> Result<Option<DeletionCostPatch>, CallError> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), &surge.namespace);
        let params = ListParams::default().fields(&format!("spec.nodeName={node}"));
        let all = timed(pods.list_metadata(&params)).await?;
        let pod = all.iter().find(|pod| pod.uid().as_ref() == Some(&surge.pod_uid));
        Ok(pod.filter(|pod| DeletionCostPatch::is_on(pod.annotations())).map(|pod| {
            let (namespace, uid) = (surge.namespace.clone(), surge.pod_uid.as_str().into());
            DeletionCostPatch::clear(
                PodRef { namespace, name: pod.name_any(), uid },
                pod.annotations(),
            )
        }))
    }
}

/// What cleaning the node amounts to. One that is `held` may be half way through a repair.
fn leftovers(node: &Node, held: bool) -> Vec<String> {
    let taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    let avoided =
        taints.filter(|taint| taint.key == AVOID_TAINT_KEY).map(|taint| taint.key.clone());
    let cordon = node.annotations().get(CORDON_ANNOTATION).map(|_| match held {
        true => format!(
            "left cordoned for its maintenance; end that with: kubectl uncordon {}",
            node.name_any()
        ),
        false => "uncordoned".into(),
    });
    let conditions = removal_of_conditions(node).into_iter().map(|(it, _)| it.name().to_owned());
    marks_on(node)
        .chain(avoided)
        .chain(conditions)
        .map(|name| format!("removed {name}"))
        .chain(cordon)
        .collect()
}

/// An object that has gone meanwhile is clean.
async fn retry_unless_gone<F: Future<Output = Result<Vec<String>, CallError>>>(
    step: impl FnMut() -> F,
) -> Result<Vec<String>, CallError> {
    match retry_on_conflict(step).await {
        Err(error) if error.code() == Some(404) => Ok(Vec::new()),
        outcome => outcome,
    }
}
