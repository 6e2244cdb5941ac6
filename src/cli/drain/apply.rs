//! Creates each node's NodeMaintenance, or updates the one that is there.

use anyhow::bail;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client, ResourceExt};

use super::follow::Followed;
use super::nodes::{DryRun, NodeSelection};
use super::{NotInstalled, flags};
use crate::api::{CONFIRMED_BY_ANNOTATION, NodeMaintenance, NodeMaintenanceSpec};
use crate::cluster::{CallError, timed};
use crate::controller::maintenance::Stage;

pub async fn apply_all(
    client: &Client,
    target: &NodeSelection,
    nodes: &[Node],
    spec: &NodeMaintenanceSpec,
) -> anyhow::Result<Vec<Followed>> {
    const TRIES: usize = 20;
    let params =
        PostParams { dry_run: target.dry_run() == DryRun::Server, ..PostParams::default() };
    let api = Api::all(client.clone());
    let mut all = Vec::new();
    for node in nodes {
        let spec = NodeMaintenanceSpec { node_name: node.name_any(), ..spec.clone() };
        let mut tries = 1;
        let maintenance = loop {
            match apply(&api, node, &spec, &params).await? {
                Ok(maintenance) => break maintenance,
                // The controller has written the status meanwhile.
                Err(error) if error.code() == Some(409) && tries < TRIES => tries += 1,
                Err(error) if error.code() == Some(404) => bail!(NotInstalled),
                Err(error) => {
                    bail!("cannot create the NodeMaintenance {}: {error}", spec.node_name)
                }
            }
        };
        all.push(Followed::new(&maintenance, node, !drains(&spec)));
    }
    Ok(all)
}

fn drains(spec: &NodeMaintenanceSpec) -> bool {
    spec.drain.as_ref().is_none_or(|drain| drain.enabled != Some(false))
}

/// Creates the NodeMaintenance that has the node's name, or brings it in line.
async fn apply(
    api: &Api<NodeMaintenance>,
    node: &Node,
    spec: &NodeMaintenanceSpec,
    params: &PostParams,
) -> anyhow::Result<Result<NodeMaintenance, CallError>> {
    let name = &spec.node_name;
    let mut found = match timed(api.get_opt(name)).await {
        Ok(Some(found)) => found,
        Ok(None) => {
            return Ok(timed(api.create(params, &NodeMaintenance::new(name, spec.clone()))).await);
        }
        Err(error) => return Ok(Err(error)),
    };
    let status = found.status.clone().unwrap_or_default();
    if found.spec.node_name != *name {
        bail!("the NodeMaintenance {name} exists, and is for node {}", found.spec.node_name);
    } else if found.metadata.deletion_timestamp.is_some() {
        bail!("node {name} is still being handed back; try again when its NodeMaintenance is gone");
    } else if status.node_uid.is_some() && status.node_uid != node.uid() {
        bail!(
            "the NodeMaintenance {name} is for an earlier node of that name; run: bailiff uncordon {name}"
        );
    }
    if !drains(spec) {
        let waits = matches!(Stage::of(&status), Some(Stage::Queued | Stage::Paused));
        if waits && !status.holds_cordon {
            let why = Stage::message(&status);
            bail!(
                "node {name} has a drain that is {why}. To cordon it now, run: kubectl cordon {name}"
            );
        }
        // A cordon does not call off a drain.
        return Ok(Ok(found));
    }
    let wanted = wanted(&found, spec)?;
    if wanted == found.spec {
        return Ok(Ok(found));
    }
    found.spec = wanted;
    found.annotations_mut().remove(CONFIRMED_BY_ANNOTATION);
    Ok(timed(api.replace(name, params, &found)).await)
}

/// What the spec becomes when the command is run again.
pub fn wanted(
    found: &NodeMaintenance,
    spec: &NodeMaintenanceSpec,
) -> anyhow::Result<NodeMaintenanceSpec> {
    let wanted = flags::amended(&found.spec, spec, &found.status.clone().unwrap_or_default());
    let kept =
        found.spec.deadline.as_ref().filter(|_| spec.deadline.is_none() && wanted != found.spec);
    if let Some(passed) = kept.filter(|deadline| deadline.0 <= Timestamp::now()) {
        let name = found.name_any();
        bail!(
            "the NodeMaintenance {name} has the deadline {}, which has passed, so every pod would be removed at once. \
             Give --deadline again, or first run: bailiff uncordon {name}",
            passed.0
        );
    }
    Ok(wanted)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

    use super::*;
    use crate::api::DrainOptions;

    #[test]
    fn a_deadline_that_has_passed_is_not_carried_into_a_new_drain() {
        let flags = |force, deadline: Option<Timestamp>| NodeMaintenanceSpec {
            deadline: deadline.map(Time),
            drain: Some(DrainOptions { force, ..DrainOptions::default() }),
            ..NodeMaintenanceSpec::default()
        };
        let past = Some(Timestamp::UNIX_EPOCH);
        let found = NodeMaintenance::new("a", flags(false, past));
        assert_eq!(wanted(&found, &flags(false, None)).unwrap(), found.spec);
        assert!(wanted(&found, &flags(true, None)).unwrap_err().to_string().contains("has passed"));
        assert_eq!(wanted(&found, &flags(true, past)).unwrap(), flags(true, past));
    }
}
