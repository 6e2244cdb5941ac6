//! Replicas that leak in step, and replacements that come first.

use super::*;
use crate::controller::approval::surge::abandoned;
use crate::controller::cache::{DeploymentView, WatchedKind};

fn replica(name: &str) -> Pod {
    let owner = Owner { kind: "ReplicaSet".into(), name: "web-5d".into(), ..Owner::default() };
    Pod { owner: Some(owner), labels: labels(TEMPLATE_HASH, "5d"), ..pod(name, name) }
}

/// Each replica is suggested, and has so many seconds left.
fn leaking(surge: bool, replicas: &[(&str, u64)]) -> Cluster {
    let rules = json!({"rules": [{"name": "leaks", "action": "Approve", "surge": surge}]});
    let mut cluster = Cluster::new(merged(approve_all(), rules));
    let deployment =
        DeploymentView { replicas: replicas.len() as u32, ..DeploymentView::default() };
    cluster.cache.workloads.deployments.insert("Deployment shop/web".into(), deployment);
    for (name, left) in replicas {
        let due = cluster.now + Duration::from_secs(*left);
        cluster.suggest_with(replica(name), json!({"source": "containerLimits", "dueAt": due}));
    }
    cluster
}

impl Cluster {
    fn detached(&self) -> Vec<&str> {
        self.cache.pods.detached().map(|pod| pod.id.name.as_str()).collect()
    }
}

#[test]
fn the_most_urgent_replica_goes_first() {
    assert_eq!(leaking(false, &[("a", 90), ("b", 70), ("c", 80)]).settle(), ["b"]);
}

#[test]
fn leaks_on_many_nodes_do_not_halt_approval() {
    let mut cluster = leaking(false, &[("a", 90), ("b", 70), ("c", 80), ("d", 95), ("e", 99)]);
    cluster.cache.approval_policy.limits.halt_share = crate::api::CountOrShare::Count(1);
    assert_eq!(cluster.settle(), ["b"]);
}

#[test]
fn a_pod_goes_once_its_replacement_is_ready_and_one_at_a_time() {
    let mut cluster = leaking(true, &[("a", 900), ("b", 700)]);
    assert_eq!(cluster.settle(), NOBODY);
    cluster.put(Pod { ready: false, ..replica("new") });
    cluster.fail_over();
    assert_eq!(cluster.after(20), NOBODY);
    assert_eq!(cluster.detached(), ["b"]);
    assert_eq!(cluster.status("b").1, "waiting: a Ready replacement in Deployment shop/web");
    cluster.put(replica("new"));
    assert_eq!(cluster.after(1), ["b"]);
    assert_eq!(cluster.detached(), ["b"]);
    cluster.remove("b");
    assert_eq!(cluster.after(1), ["b"]);
    assert_eq!(cluster.detached(), ["a"]);
}

#[test]
fn a_replacement_is_awaited_only_while_the_pod_has_time_and_until_the_timeout() {
    for (left, waits) in [(90, 60), (20, 10), (9000, 300)] {
        let mut cluster = leaking(true, &[("a", left)]);
        cluster.settle();
        assert_eq!(cluster.after(waits - 1), NOBODY);
        assert_eq!(cluster.after(2), ["a"]);
    }
}

#[test]
fn a_pod_waits_for_the_list_of_deployments_while_it_has_time() {
    let mut cluster = leaking(true, &[("a", 90)]);
    cluster.cache.workloads.deployments.clear();
    cluster.cache.set_stale(WatchedKind::Deployments, Some("forbidden".into()), cluster.now);
    assert_eq!(cluster.after(59), NOBODY);
    assert_eq!(cluster.after(2), ["a"]);
}

#[test]
fn a_deployment_that_forbids_two_pods_and_a_stateful_set_get_no_surge() {
    let mut cluster = leaking(true, &[("a", 900)]);
    cluster.cache.workloads.deployments.values_mut().for_each(|it| it.recreates = true);
    cluster.suggest("db-0", "other");
    let mut evicted = cluster.settle();
    evicted.sort();
    assert_eq!(evicted, ["a", "db-0"]);
    assert_eq!(cluster.detached(), NOBODY);
}

#[test]
fn a_pod_goes_back_to_its_replica_set_once_nothing_asks_for_it() {
    let mut cluster = leaking(true, &[("a", 900)]);
    cluster.settle();
    assert!(abandoned(&cluster.store, &cluster.cache).is_empty());
    let withdrawn = cluster.edit("a", |spec, _| spec.withdrawn = true);
    cluster.store.observe(withdrawn);
    assert_eq!(cluster.settle(), NOBODY);
    assert_eq!(abandoned(&cluster.store, &cluster.cache).len(), 1);
}
