//! On which nodes each policy is in force, and if on none, why.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::SelectorExt;
use serde::Serialize;
use serde_json::Value;

use super::{EvictionPolicy, rank, selector_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum CoverageReason {
    InForce,
    PartlyShadowed,
    Shadowed,
    NoMatchingNode,
    Invalid,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PolicyCoverage {
    pub nodes: u32,
    pub reason: CoverageReason,
    pub message: String,
}

#[derive(Default)]
struct Count<'a> {
    selected: u32,
    won: u32,
    lost_to: BTreeSet<&'a str>,
}

/// By name, for raw policies and the labels of every node.
pub fn coverage<'a>(
    policies: impl IntoIterator<Item = &'a Value>,
    nodes: impl IntoIterator<Item = &'a BTreeMap<String, String>>,
) -> BTreeMap<String, PolicyCoverage> {
    let name = |policy: &'a Value| policy["metadata"]["name"].as_str().unwrap_or_default();
    let mut all: Vec<_> =
        policies.into_iter().map(|it| (it, selector_of(it), Count::default())).collect();
    all.sort_by_key(|(policy, ..)| rank(policy));
    for labels in nodes {
        let mut winner = None;
        for (policy, selector, count) in &mut all {
            if selector.as_ref().is_some_and(|it| it.matches(labels)) {
                count.selected += 1;
                count.won += u32::from(winner.is_none());
                count.lost_to.extend(winner);
                winner = winner.or(Some(name(policy)));
            }
        }
    }
    all.into_iter().map(|(policy, _, count)| (name(policy).into(), judge(policy, count))).collect()
}

fn judge(policy: &Value, Count { selected, won, lost_to }: Count) -> PolicyCoverage {
    use CoverageReason::*;
    let nodes = |count| if count == 1 { "1 node".into() } else { format!("{count} nodes") };
    let winners = Vec::from_iter(lost_to).join(", ");
    let (reason, message) = match EvictionPolicy::from_value(policy.clone())
        .and_then(|it| it.effective())
    {
        Err(error) if won > 0 => {
            (Invalid, format!("it is invalid, so its nodes keep their last good policy: {error}"))
        }
        Err(error) => (Invalid, format!("it is invalid: {error}")),
        Ok(_) if selected == 0 => (NoMatchingNode, "its nodeSelector matches no node".into()),
        Ok(_) if won == selected => (InForce, format!("in force on {}", nodes(won))),
        Ok(_) if won == 0 => (
            Shadowed,
            format!("it selects {}, and is shadowed there by {winners}", nodes(selected)),
        ),
        Ok(_) => (
            PartlyShadowed,
            format!("in force on {}, and shadowed on {} by {winners}", nodes(won), selected - won),
        ),
    };
    PolicyCoverage { nodes: if reason == Invalid { 0 } else { won }, reason, message }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_policy_says_where_it_is_in_force_or_why_not() {
        let policy = |name, pool: Option<&str>, mut spec: Value| {
            spec["nodeSelector"] = json!(pool.map(|pool| json!({"matchLabels": {"pool": pool}})));
            json!({"metadata": {"name": name}, "spec": spec, "status": {"nodes": 9}})
        };
        let policies = [
            policy("all", None, json!({})),
            policy("batch", Some("batch"), json!({"priority": 1})),
            policy("batch-old", Some("batch"), json!({"priority": 1})),
            policy("broken", Some("web"), json!({"priority": 1, "mode": "Gently"})),
            policy("typo", Some("bacth"), json!({"priority": 9})),
        ];
        let nodes = ["batch", "batch", "web", "db"].map(|it| [("pool".into(), it.into())].into());
        let found = coverage(&policies, &nodes);
        let lines: Vec<_> = found
            .values()
            .map(|it| format!("{} {:?}: {}", it.nodes, it.reason, it.message))
            .collect();
        let expected = [
            "1 PartlyShadowed: in force on 1 node, and shadowed on 3 by batch, broken",
            "2 InForce: in force on 2 nodes",
            "0 Shadowed: it selects 2 nodes, and is shadowed there by batch",
            "0 Invalid: it is invalid, so its nodes keep their last good policy: spec.mode",
            "0 NoMatchingNode: its nodeSelector matches no node",
        ];
        assert!(lines.iter().zip(expected).all(|(is, start)| is.starts_with(start)), "{lines:#?}");
    }
}
