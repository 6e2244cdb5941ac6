//! The calls that a maintenance makes. A write fails with a 409 if its object has changed since it
//! was judged.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tracing::{info, warn};

use super::MaintenanceRequest;
use super::conditions::{self, ConditionChanges};
use super::removal::DrainRemoval;
use super::surge::{DeletionCostPatch, Scaling};
use crate::api::{
    CORDON_ANNOTATION, MAINTENANCE_FINALIZER, NodeMaintenance, NodeMaintenanceStatus,
};
use crate::cluster::{CallError, RemovalAnswer, Remover, dry_run_removal, remove, timed, untyped};
use crate::model::Uid;

pub async fn write_status(
    client: &Client,
    request: &MaintenanceRequest,
    status: NodeMaintenanceStatus,
) -> Result<MaintenanceRequest, CallError> {
    let kind = ApiResource::erase::<NodeMaintenance>(&());
    let mut object = DynamicObject::new(&request.id.name, &kind).data(json!({"status": status}));
    object.metadata.resource_version = Some(request.version.to_string());
    let api = untyped::<NodeMaintenance>(client);
    let written =
        timed(api.replace_status(&request.id.name, &PostParams::default(), &object)).await?;
    Ok(MaintenanceRequest::from(&written))
}

/// Adds or removes our finalizer.
pub async fn set_finalizer(
    client: &Client,
    request: &MaintenanceRequest,
    is_wanted: bool,
) -> Result<Option<MaintenanceRequest>, CallError> {
    let others =
        request.finalizers.iter().map(String::as_str).filter(|it| *it != MAINTENANCE_FINALIZER);
    let finalizers: Vec<_> = others.chain(is_wanted.then_some(MAINTENANCE_FINALIZER)).collect();
    let patch = json!({"metadata": {"resourceVersion": request.version.to_string(), "finalizers": finalizers}});
    let api = untyped::<NodeMaintenance>(client);
    let written =
        timed(api.patch(&request.id.name, &PatchParams::default(), &Patch::Merge(patch))).await?;
    Ok(is_wanted.then(|| MaintenanceRequest::from(&written)))
}

pub async fn delete(client: &Client, request: &MaintenanceRequest) -> Result<(), CallError> {
    let params = request.id.only_this();
    timed(untyped::<NodeMaintenance>(client).delete(&request.id.name, &params)).await.map(drop)
}

/// `ours` marks the cordon as one to undo when no NodeMaintenance holds it.
pub async fn cordon(
    client: &Client,
    node: &str,
    version: &str,
    cordoned: bool,
    ours: bool,
) -> Result<(), CallError> {
    let patch = json!({
        "metadata": {"resourceVersion": version, "annotations": {CORDON_ANNOTATION: ours.then_some("true")}},
        "spec": {"unschedulable": cordoned.then_some(true)},
    });
    let nodes = Api::<Node>::all(client.clone());
    timed(nodes.patch_metadata(node, &PatchParams::default(), &Patch::Merge(patch))).await.map(drop)
}

pub async fn set_conditions(
    client: &Client,
    node: &str,
    version: &str,
    changes: &ConditionChanges,
) -> Result<(), CallError> {
    let patch = Patch::Strategic(conditions::patch(version, changes, Timestamp::now()));
    let nodes = Api::<Node>::all(client.clone());
    timed(nodes.patch_status(node, &PatchParams::default(), &patch)).await.map(drop)
}

pub async fn list_pods(client: &Client, node: &str) -> Result<Vec<Uid>, CallError> {
    let params = ListParams::default().fields(&format!("spec.nodeName={node}"));
    let pods = timed(Api::<Pod>::all(client.clone()).list_metadata(&params)).await?;
    Ok(pods.iter().filter_map(|pod| Some(pod.uid()?.into())).collect())
}

/// A pod that leaves with a scale-down must first pass budgets and admission, as a dry run.
pub async fn remove_pod(client: &Client, removal: &DrainRemoval, why: &str) -> RemovalAnswer {
    let DrainRemoval { pod, method, grace, scale_down } = removal;
    let Some(scaling) = scale_down else {
        return remove(client, Remover::Other, &pod.id, *method, *grace, why).await;
    };
    match dry_run_removal(client, &pod.id, *method).await {
        RemovalAnswer::Accepted => scale(client, scaling)
            .await
            .map_or_else(RemovalAnswer::of, |()| RemovalAnswer::Accepted),
        answer => answer,
    }
}

pub async fn scale(client: &Client, scaling: &Scaling) -> Result<(), CallError> {
    let Scaling { surge, cost_patch, replicas, version } = scaling;
    if let Some(cost_patch) = cost_patch {
        match annotate(client, cost_patch).await {
            // Without the deletion cost, the pod is evicted as usual.
            Err(error) if !error.is_transient() => {
                warn!(pod = %cost_patch.pod, %error, "cannot annotate")
            }
            result => result?,
        }
    }
    let Some(replicas) = replicas else { return Ok(()) };
    let patch = json!({"metadata": {"resourceVersion": version}, "spec": {"replicas": replicas}});
    let deployments = Api::<Deployment>::namespaced(client.clone(), &surge.namespace);
    timed(deployments.patch_scale(&surge.name, &PatchParams::default(), &Patch::Merge(patch)))
        .await?;
    info!("scaled Deployment {}/{} to {replicas}", surge.namespace, surge.name);
    Ok(())
}

/// Through the status, which takes annotations and needs no right to change what the pod runs.
async fn annotate(
    client: &Client,
    DeletionCostPatch { pod, annotations }: &DeletionCostPatch,
) -> Result<(), CallError> {
    let annotations: Value = annotations.iter().cloned().collect();
    // A UID cannot change, so this fails on a namesake.
    let patch = Patch::Merge(json!({"metadata": {"uid": pod.uid, "annotations": annotations}}));
    let pods = Api::<Pod>::namespaced(client.clone(), &pod.namespace);
    timed(pods.patch_status(&pod.name, &PatchParams::default(), &patch)).await.map(drop)
}
