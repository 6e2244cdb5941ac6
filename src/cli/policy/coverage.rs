//! Where a file's policies would be in force, once they are applied.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;
use kube::api::{ListParams, PartialObjectMeta};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use crate::api::{CoverageReason, EvictionPolicy, PolicyCoverage, coverage, winning_policy};
use crate::cli::connection::ConnectionFlags;
use crate::cluster::{CallError, each_listed, untyped};

type LabelsOfNode = BTreeMap<String, String>;

#[derive(Default)]
pub struct FileCoverage {
    /// By name. Empty without a cluster.
    pub coverage: BTreeMap<String, PolicyCoverage>,
    pub warnings: Vec<String>,
}

/// A cluster that cannot be asked is no fault of the file's.
pub async fn file_coverage(
    connection: Option<&ConnectionFlags>,
    written: &[Value],
) -> FileCoverage {
    let asked = async {
        let Some(connection) = connection else { return Ok(None) };
        match connection.connect().await {
            Err(error) if error.is_no_cluster() => Ok(None),
            client => anyhow::Ok(Some(policies_and_nodes(&client?).await?)),
        }
    };
    match asked.await {
        Ok(Some((stored, nodes))) => in_cluster(written, &stored, &nodes),
        Ok(None) => within_file(written),
        Err(error) => {
            let mut covered = within_file(written);
            covered.warnings.push(format!(
                "cannot compare with the cluster (--offline does not try): {error:#}"
            ));
            covered
        }
    }
}

async fn policies_and_nodes(client: &Client) -> Result<(Vec<Value>, Vec<LabelsOfNode>), CallError> {
    let (mut policies, mut nodes, all) = (Vec::new(), Vec::new(), ListParams::default);
    let node_api = Api::<PartialObjectMeta<Node>>::all(client.clone());
    each_listed(&node_api, all(), |node| nodes.push(node.labels().clone())).await?;
    match each_listed(&untyped::<EvictionPolicy>(client), all(), |it| policies.push(json!(it)))
        .await
    {
        // bailiff is not installed yet.
        Err(error) if error.code() != Some(404) => Err(error),
        _ => Ok((policies, nodes)),
    }
}

fn name(policy: &Value) -> &str {
    policy["metadata"]["name"].as_str().unwrap_or_default()
}

fn in_cluster(written: &[Value], stored: &[Value], nodes: &[LabelsOfNode]) -> FileCoverage {
    let is_written = |wanted: &str| written.iter().any(|it| name(it) == wanted);
    let kept = stored.iter().filter(|it| !is_written(name(it)));
    let (before, after) = (coverage(stored, nodes), coverage(kept.chain(written), nodes));
    let warnings = after.iter().filter(|(_, it)| it.nodes == 0).filter_map(|(name, it)| {
        let was_in_force = before.get(name).is_some_and(|it| it.nodes > 0);
        let is_news = is_written(name) || (was_in_force && it.reason == CoverageReason::Shadowed);
        is_news.then(|| format!("{name} would be in force on no node: {}", it.message))
    });
    FileCoverage { warnings: warnings.collect(), coverage: after }
}

/// Whatever the nodes, a policy loses to one before it that selects all nodes, or the same ones.
fn within_file(written: &[Value]) -> FileCoverage {
    let shadowed = written.iter().filter_map(|policy| {
        let covers = |other: &&Value| {
            [&Value::Null, &policy["spec"]["nodeSelector"]].contains(&&other["spec"]["nodeSelector"])
        };
        let unselective = |it: &Value| json!({"metadata": it["metadata"], "spec": {"priority": it["spec"]["priority"]}});
        let rivals: Vec<_> = written.iter().filter(covers).map(unselective).collect();
        let (own, winner) = (name(policy), name(winning_policy(&rivals, &LabelsOfNode::new())?));
        (own != winner).then(|| format!("{own} would be in force on no node: it is shadowed by {winner}"))
    });
    FileCoverage { warnings: shadowed.collect(), ..FileCoverage::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(name: &str, pool: Option<&str>, priority: i32) -> Value {
        let selector = pool.map(|pool| json!({"matchLabels": {"pool": pool}}));
        json!({"metadata": {"name": name}, "spec": {"nodeSelector": selector, "priority": priority}})
    }

    #[test]
    fn it_warns_of_the_files_idle_policies_and_of_those_that_the_file_would_shadow() {
        let nodes = [[("pool".into(), "batch".into())].into()];
        let stored =
            [policy("old", None, 0), policy("idle", Some("web"), 0), policy("new", None, -1)];
        let written = [policy("new", Some("batch"), 1), policy("typo", Some("bacth"), 0)];
        let FileCoverage { coverage, warnings } = in_cluster(&written, &stored, &nodes);
        assert_eq!(coverage["new"].nodes, 1);
        let expected = [
            "old would be in force on no node: it selects 1 node, and is shadowed there by new",
            "typo would be in force on no node: its nodeSelector matches no node",
        ];
        assert_eq!(warnings, expected);
    }

    #[test]
    fn without_a_cluster_it_still_sees_a_policy_that_can_never_win() {
        let written = [
            policy("all", None, 0),
            policy("batch", Some("batch"), 0),
            policy("web", Some("web"), 1),
        ];
        assert_eq!(
            within_file(&written).warnings,
            ["batch would be in force on no node: it is shadowed by all"]
        );
    }
}
