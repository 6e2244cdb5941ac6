//! Raises a container's memory limit in place.

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;

use super::{BY_AGENT, CallError, timed};
use crate::model::Resize;

/// The API server's yes does not mean that the kubelet will carry it out.
pub async fn resize(
    client: &Client,
    Resize { pod, container, to, .. }: &Resize,
) -> Result<(), CallError> {
    let memory = json!({"memory": to.to_string()});
    let mut resources = json!({"limits": memory});
    // A resize may not change the QoS class.
    if pod.is_guaranteed {
        resources["requests"] = memory;
    }
    let list = if container.is_init { "initContainers" } else { "containers" };
    let patch = json!({
        // A UID cannot change, so this fails on a namesake.
        "metadata": {"uid": pod.uid()},
        "spec": {list: [{"name": container.name, "resources": resources}]},
    });
    // The manager's name stays on the pod, and tells a later agent that this was done.
    let params = PatchParams { field_manager: Some(BY_AGENT.1.into()), ..PatchParams::default() };
    let pods = Api::<Pod>::namespaced(client.clone(), &pod.id.namespace);
    timed(pods.patch_subresource("resize", &pod.id.name, &params, &Patch::Strategic(patch)))
        .await?;
    Ok(())
}
