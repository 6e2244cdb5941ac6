//! Whether the agents and the controller have the rights that they use.

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::authentication::v1::UserInfo;
use k8s_openapi::api::authorization::v1::ResourceAttributes;
use kube::Client;

use super::findings::DoctorFindings;
use crate::cli::install::ASKED_AT_ONCE;
use crate::cluster::{CallError, is_allowed};

/// Verbs, and resources written as `NAME[/SUBRESOURCE][.GROUP]`. `@` marks bailiff's own namespace.
type RbacRules = &'static [(&'static str, &'static str)];

const AGENT: RbacRules = &[
    (
        "list watch",
        "pods evictionpolicies.bailiff.dev evictionpauses.bailiff.dev nodemaintenances.bailiff.dev",
    ),
    ("get list watch patch", "nodes"),
    ("list watch", "namespaces"),
    ("patch", "nodes/status"),
    ("create patch", "events"),
    ("get", "replicasets.apps"),
    ("list", "poddisruptionbudgets.policy"),
    ("list watch create patch", "evictionsuggestions.bailiff.dev"),
    ("create get list delete", "@evictionrecords.bailiff.dev"),
    ("create delete", "podincidents.bailiff.dev"),
    ("patch", "@evictionrecords/status.bailiff.dev podincidents/status.bailiff.dev"),
];
const AGENT_THAT_ACTS: RbacRules = &[
    ("delete", "pods"),
    ("create", "pods/eviction"),
    ("patch", "pods/status pods/resize"),
    ("create patch delete", "nodemaintenances.bailiff.dev"),
];
const CONTROLLER: RbacRules = &[
    ("get list watch delete", "pods"),
    ("create", "pods/eviction"),
    ("create patch", "events events.events.k8s.io"),
    ("get", "replicasets.apps"),
    (
        "list watch",
        "nodes namespaces persistentvolumes poddisruptionbudgets.policy leases.coordination.k8s.io",
    ),
    ("list watch", "daemonsets.apps deployments.apps horizontalpodautoscalers.autoscaling"),
    (
        "list watch",
        "volumeattachments.storage.k8s.io evictionpolicies.bailiff.dev approvalpolicies.bailiff.dev",
    ),
    ("list watch create", "evictionpauses.bailiff.dev"),
    ("list watch delete execute", "evictionsuggestions.bailiff.dev"),
    ("list watch patch delete", "nodemaintenances.bailiff.dev"),
    ("update", "nodemaintenances/status.bailiff.dev"),
    ("patch", "nodes nodes/status pods/status deployments/scale.apps"),
    ("patch", "evictionsuggestions/status.bailiff.dev evictionpolicies/status.bailiff.dev"),
    ("create get list delete", "@evictionrecords.bailiff.dev"),
    ("create list delete", "podincidents.bailiff.dev"),
    ("patch", "@evictionrecords/status.bailiff.dev podincidents/status.bailiff.dev"),
    ("create get update", "@leases.coordination.k8s.io"),
];

/// A verb and a resource.
pub type Right = (&'static str, &'static str);

fn each(rules: RbacRules) -> impl Iterator<Item = Right> {
    rules.iter().flat_map(|(verbs, resources)| {
        resources.split(' ').flat_map(|resource| verbs.split(' ').map(move |verb| (verb, resource)))
    })
}

pub fn of_agent(acts: bool) -> Vec<Right> {
    each(AGENT).chain(each(AGENT_THAT_ACTS).filter(|_| acts)).collect()
}

pub fn of_controller() -> Vec<Right> {
    each(CONTROLLER).collect()
}

fn attributes((verb, resource): Right, own_namespace: &str) -> ResourceAttributes {
    let own = resource.strip_prefix('@');
    let whole = own.unwrap_or(resource);
    let (path, group) = whole.split_once('.').unwrap_or((whole, ""));
    let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
    let is_own_lease = own.is_some() && resource == "leases" && verb != "create";
    ResourceAttributes {
        verb: Some(verb.into()),
        group: Some(group.into()),
        resource: Some(resource.into()),
        subresource: Some(subresource.into()),
        namespace: own.map(|_| own_namespace.into()),
        name: is_own_lease.then(|| crate::controller::NAME.into()),
        ..ResourceAttributes::default()
    }
}

pub async fn check(
    client: &Client,
    namespace: &str,
    account: &str,
    needed: Vec<Right>,
    findings: &mut DoctorFindings,
) -> Result<(), CallError> {
    let groups = [
        "system:authenticated".into(),
        "system:serviceaccounts".into(),
        format!("system:serviceaccounts:{namespace}"),
    ];
    let username = Some(format!("system:serviceaccount:{namespace}:{account}"));
    let user = UserInfo { username, groups: Some(groups.into()), ..UserInfo::default() };
    let ask = async |right: Right| {
        let allowed = is_allowed(client, user.clone(), attributes(right, namespace)).await?;
        Ok::<_, CallError>(
            (!allowed).then(|| format!("{} {}", right.0, right.1.trim_start_matches('@'))),
        )
    };
    let answers: Vec<_> =
        futures::stream::iter(needed).map(ask).buffered(ASKED_AT_ONCE).try_collect().await?;
    let missing: Vec<_> = answers.into_iter().flatten().collect();
    if !missing.is_empty() {
        let remedy = "upgrade the chart or apply deploy/install.yaml, which restores the roles";
        findings.fault("rights", account, format!("it may not {}", missing.join(", ")), remedy);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use super::*;

    fn texts(list: &Value) -> impl Iterator<Item = &str> {
        list.as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    #[test]
    fn the_rights_that_are_checked_are_those_that_the_chart_grants() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/install.yaml");
        let objects: Vec<Value> =
            serde_saphyr::from_multiple(&std::fs::read_to_string(path).unwrap()).unwrap();
        for (account, needed) in
            [("bailiff-agent", of_agent(true)), ("bailiff-controller", of_controller())]
        {
            let mut granted = BTreeSet::new();
            let roles = objects.iter().filter(|it| {
                [account, "bailiff-records"].iter().any(|name| it["metadata"]["name"] == *name)
            });
            for (role, rule) in roles.flat_map(|role| {
                role["rules"].as_array().into_iter().flatten().map(move |it| (role, it))
            }) {
                let scope = if role["kind"] == "Role" { "@" } else { "" };
                for (group, resource) in texts(&rule["apiGroups"])
                    .flat_map(|group| texts(&rule["resources"]).map(move |it| (group, it)))
                {
                    let resource = format!("{scope}{resource}.{group}");
                    granted.extend(
                        texts(&rule["verbs"])
                            .map(|verb| format!("{verb} {}", resource.trim_end_matches('.'))),
                    );
                }
            }
            let needed: BTreeSet<_> =
                needed.iter().map(|(verb, resource)| format!("{verb} {resource}")).collect();
            assert_eq!(needed, granted);
        }
    }
}
