//! Takes a pod out of its ReplicaSet, and gives it back, by renaming the label that selects it.

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;

use super::{CallError, timed};
use crate::model::{DETACHED_TEMPLATE_HASH, PodRef, TEMPLATE_HASH};

pub async fn detach(client: &Client, pod: &PodRef, hash: &str) -> Result<(), CallError> {
    rename_label(client, pod, TEMPLATE_HASH, DETACHED_TEMPLATE_HASH, hash).await
}

pub async fn reattach(client: &Client, pod: &PodRef, hash: &str) -> Result<(), CallError> {
    rename_label(client, pod, DETACHED_TEMPLATE_HASH, TEMPLATE_HASH, hash).await
}

/// Through the status, since the right to patch a pod itself would allow a change of its image.
async fn rename_label(
    client: &Client,
    pod: &PodRef,
    from: &str,
    to: &str,
    value: &str,
) -> Result<(), CallError> {
    // A UID cannot change, so this fails on a namesake.
    let patch =
        Patch::Merge(json!({"metadata": {"uid": pod.uid, "labels": {from: null, to: value}}}));
    let pods = Api::<Pod>::namespaced(client.clone(), &pod.namespace);
    timed(pods.patch_status(&pod.name, &PatchParams::default(), &patch)).await.map(drop)
}
