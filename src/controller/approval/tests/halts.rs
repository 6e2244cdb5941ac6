use super::super::halt::by_policy_change;
use super::*;
use crate::model::PressureCause;

fn eviction_policy(spec: Value) -> Option<Value> {
    let spec = merged(json!({"nodeSelector": {"matchLabels": {"pool": "batch"}}}), spec);
    Some(json!({"metadata": {"name": "batch"}, "spec": spec}))
}

/// `size` nodes under the policy `batch`, the first `affected` of them under pressure, and many others.
fn fleet(size: usize, affected: usize, cause: PressureCause) -> Cluster {
    let mut cluster = Cluster::new(json!({"rules": [{"name": "all", "action": "Approve"}]}));
    cluster.cache.set_policy("batch", eviction_policy(json!({"mode": "Suggest"})));
    for index in 0..size {
        let pressure = (index < affected).then_some(cause);
        cluster.cache.set_node(
            &format!("n{index}"),
            Some(NodeView { labels: labels("pool", "batch"), pressure, ..node() }),
        );
    }
    (0..100).for_each(|index| cluster.cache.set_node(&format!("other{index}"), Some(node())));
    cluster
}

#[test]
fn a_halt_takes_more_than_three_nodes_and_more_than_the_share() {
    for (size, affected, halted) in [(3, 3, false), (4, 4, true), (20, 6, false), (20, 7, true)] {
        let pauses = |cluster: &Cluster| {
            by_policy_change(&cluster.cache, cluster.cache.approval_policy.limits.halt_share).len()
        };
        assert_eq!(
            pauses(&fleet(size, affected, PressureCause::PolicyChange)),
            usize::from(halted)
        );

        let mut cluster = fleet(size, affected, PressureCause::ThresholdCrossed);
        assert_eq!(pauses(&cluster), 0);
        cluster.suggest("a", "n0");
        assert_eq!(cluster.settle().is_empty(), halted, "{affected} of {size}");
    }
}

#[test]
fn wide_pressure_stops_only_automatic_approval_and_only_under_that_policy() {
    let mut cluster = fleet(10, 0, PressureCause::ThresholdCrossed);
    for name in ["n0", "n1", "n2", "n3", "other0"] {
        cluster.suggest(name, name);
    }
    assert_eq!(cluster.settle(), ["other0"]);
    assert_eq!(
        cluster.status("n0").1,
        "waiting: a decision; automatic approval is halted: 4 of the 10 nodes of EvictionPolicy batch are under pressure"
    );
    cluster.decide("n2", Decision::Approved);
    assert_eq!(
        cluster.settle(),
        ["other0", "n2", "n0", "n1", "n3"],
        "three nodes are left, which is no halt"
    );
}

#[test]
fn a_pause_and_a_dry_run_policy_bind_a_persons_approval() {
    let mut cluster = fleet(1, 0, PressureCause::ThresholdCrossed);
    cluster.cache.set_pause("stop", Some(json!({"spec": {"policy": "batch"}})));
    cluster.suggest("a", "n0");
    cluster.decide("a", Decision::Approved);
    cluster.suggest("b", "other0");
    assert_eq!(cluster.settle(), ["b"]);
    assert_eq!(cluster.status("a"), (Phase::Approved, "waiting: paused by EvictionPause stop"));

    cluster.cache.set_policy("batch", eviction_policy(json!({"mode": "DryRun"})));
    cluster.cache.set_pause("stop", None);
    assert_eq!(cluster.after(1), ["b"]);
    assert_eq!(cluster.status("a").1, "waiting: EvictionPolicy batch is in DryRun");

    cluster.cache.set_policy("batch", eviction_policy(json!({"mode": "Suggest"})));
    assert_eq!(cluster.settle(), ["b", "a"]);
}

#[test]
fn the_last_good_policy_still_protects() {
    let mut cluster = fleet(1, 0, PressureCause::ThresholdCrossed);
    cluster.cache.set_policy(
        "batch",
        eviction_policy(json!({"mode": "Suggest", "protect": {"namespaces": ["shop"]}})),
    );
    cluster.cache.set_policy("batch", eviction_policy(json!({"mode": "Sugest"})));
    cluster.suggest_with(pod("a", "n0"), json!({"urgency": "Hard"}));
    assert_eq!(cluster.settle(), NOBODY);
    assert_eq!(cluster.status("a").1, "pod a is exempt: its namespace is in protect.namespaces");
}
