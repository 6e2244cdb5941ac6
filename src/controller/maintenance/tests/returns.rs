//! Pods that come back to the node.

use super::*;

/// Replaces each evicted pod on the same node for `seconds`, and returns how many were evicted.
fn chase(cluster: &mut Cluster, seconds: usize, next: impl Fn(usize) -> Pod) -> usize {
    let mut evictions = 0;
    for _ in 0..seconds {
        for name in cluster.after(1) {
            evictions += 1;
            cluster.bury(&name);
            cluster.put(next(cluster.calls.len()));
        }
    }
    evictions
}

fn tolerant(index: usize) -> Pod {
    Pod { tolerates_cordon: true, ..pod(&format!("web-{index}")) }
}

#[test]
fn a_pod_that_keeps_coming_back_is_reported_also_by_a_new_leader_and_past_a_deadline() {
    let mut cluster = Cluster::of([tolerant(0)]);
    cluster.file(json!({}), json!({"nodeName": "a", "deadline": at(90).to_string()}));
    assert_eq!(chase(&mut cluster, 30, tolerant), 3);
    assert_eq!(chase(cluster.crash(), 90, tolerant), 0);
    cluster.expect(
        Stage::Blocked,
        "Deployment shop/web puts it on the node again, because it tolerates",
    );
    assert_eq!(cluster.status().blockers[0].cleared_by.as_deref(), Some("drain.podSelector"));

    cluster.requests[0].0.generation += 1;
    assert_eq!(chase(&mut cluster, 30, tolerant), 3);
}

#[test]
fn a_new_owner_for_each_pod_does_not_hide_the_chase() {
    let next = |index| pod(&format!("run{index}"));
    let mut cluster = Cluster::of([next(0)]);
    cluster.drain("a", json!({}));
    assert_eq!(chase(&mut cluster, 100, next), 20);
    cluster.expect(Stage::Blocked, "it is bound to the node by name");
}

#[test]
fn many_pods_that_arrive_together_are_no_chase() {
    let mut cluster = Cluster::of([]);
    cluster.drain("a", json!({})).after(0);
    (0..10).for_each(|index| cluster.put(owned_by("Job", &format!("batch-{index}"))));
    assert_eq!(cluster.after(1).len(), 10);
}

#[test]
fn the_failed_pods_of_a_daemon_set_cost_one_eviction_and_one_warning() {
    let failed = |index| Pod {
        finished: true,
        ready: false,
        ..owned_by("DaemonSet", &format!("ds-{index}"))
    };
    let mut cluster = Cluster::of([failed(0)]);
    cluster.cache.workloads.daemon_sets.insert(("shop".into(), "ds".into()));
    cluster.drain("a", json!({}));
    assert_eq!(chase(&mut cluster, 5, failed), 1);
    for index in 1..20 {
        // The DaemonSet replaces them by itself, too.
        cluster.bury(&format!("ds-{index}"));
        cluster.put(Pod { finished: false, ..failed(index + 1) });
        cluster.after(1);
        cluster.put(failed(index + 1));
        assert_eq!(if index == 9 { cluster.crash() } else { &mut cluster }.after(1), NOBODY);
        cluster.expect(Stage::Drained, "");
    }
    cluster.put(Pod { terminating: true, ..failed(20) });
    assert_eq!(cluster.after(1), NOBODY);
    cluster.expect(Stage::Drained, "");
    let warning = "leaving the finished pods that DaemonSet shop/ds adds during the drain";
    assert_eq!(cluster.status().warnings, [warning]);
}
