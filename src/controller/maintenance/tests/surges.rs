//! Surges.

use super::*;

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

fn surging() -> Cluster {
    let mut cluster = Cluster::of([pod("solo-1")]);
    cluster.scale("solo", 1);
    cluster.drain("a", json!({"surge": true, "timeout": "1h"}));
    cluster
}

fn make_second_ready(cluster: &mut Cluster) {
    cluster.put(on("b", pod("solo-2")));
    cluster.deployment("solo").available = 2;
}

fn annotations(cluster: &Cluster) -> &BTreeMap<String, String> {
    &cluster.cache.pods.get("solo-1").unwrap().annotations
}

#[test]
fn the_old_pod_leaves_with_the_scale_down_wherever_the_controller_crashes() {
    for crash_at in 0..8 {
        let mut cluster = surging();
        for pass in 0..8 {
            if pass == crash_at {
                cluster.crash();
            }
            assert_eq!(cluster.pass(), NOBODY);
        }
        assert_eq!((cluster.after(900), cluster.replicas("solo")), (vec![], 2));
        assert_eq!(annotations(&cluster)[DELETION_COST], "-2147483648");
        make_second_ready(&mut cluster);
        assert_eq!(
            (cluster.crash().after(1), cluster.replicas("solo")),
            (vec!["solo-1".into()], 1)
        );
        cluster.bury("solo-1");
        cluster.crash().after(1);
        assert_eq!((cluster.calls.len(), cluster.status().surges.len()), (1, 0));
        cluster.expect(Stage::Drained, "");
    }
}

#[test]
fn a_pod_without_the_mark_is_evicted_and_the_count_restored_when_it_is_gone() {
    let mut cluster = surging();
    cluster.after(0);
    cluster.put(pod("solo-1"));
    make_second_ready(&mut cluster);
    assert_eq!((cluster.after(1), cluster.replicas("solo")), (vec!["solo-1".into()], 2));
    cluster.bury("solo-1");
    cluster.after(1);
    assert_eq!(cluster.replicas("solo"), 1);
}

#[test]
fn a_surge_that_is_called_off_gives_the_pod_its_own_deletion_cost_back() {
    for own in [labels(&[]), labels(&[(DELETION_COST, "7")])] {
        let mut cluster = surging();
        cluster.put(Pod { annotations: own.clone(), ..pod("solo-1") });
        cluster.after(0);
        assert_ne!(*annotations(&cluster), own);
        cluster.requests[0].0.deleting = true;
        cluster.crash().after(1);
        assert_eq!(*annotations(&cluster), own);
    }
}

#[test]
fn the_drains_grace_holds_for_a_pod_that_its_replica_set_removes() {
    let mut cluster = Cluster::of([pod("solo-1")]);
    cluster.scale("solo", 1);
    cluster.drain("a", json!({"surge": true, "gracePeriodSeconds": 5})).after(0);
    make_second_ready(&mut cluster);
    cluster.after(1);
    cluster.after(3);
    assert_eq!(cluster.cache.pods.get("solo-1").unwrap().deletes_at, Some(at(9)));
}

#[test]
fn no_pod_is_started_that_would_not_help() {
    let (mut hopeless, mut rolling) = (surging(), surging());
    hopeless.budget("solo", 2, 1);
    rolling.put(Pod { ready: false, ..on("b", pod("solo-2")) });
    for mut cluster in [hopeless, rolling] {
        assert_eq!((cluster.after(60), cluster.replicas("solo")), (vec![], 1));
    }
}

#[test]
fn a_surge_is_stored_first_and_undone_by_a_timeout_or_a_deletion() {
    for deleted in [true, false] {
        let mut cluster = surging();
        cluster.pass();
        cluster.stores = false;
        cluster.after(0);
        assert_eq!(cluster.replicas("solo"), 1);
        cluster.stores = true;
        cluster.after(0);
        assert_eq!(cluster.replicas("solo"), 2);
        cluster.requests[0].0.deleting = deleted;
        assert_eq!(cluster.after(if deleted { 1 } else { 3600 }), NOBODY);
        assert_eq!(cluster.replicas("solo"), 1);
    }
}

#[test]
fn a_count_that_someone_else_wrote_is_left_alone() {
    for theirs in [1, 5] {
        let mut cluster = surging();
        cluster.after(0);
        cluster.scale("solo", theirs);
        assert_eq!(cluster.after(1).is_empty(), theirs == 1);
        cluster.requests[0].0.deleting = true;
        cluster.after(1);
        assert_eq!((cluster.replicas("solo"), cluster.status().surges.len()), (theirs, 0));
    }
}

#[test]
fn an_autoscaled_or_recreated_deployment_is_not_surged_and_the_status_says_so() {
    let (mut scaled, mut recreated) = (surging(), surging());
    scaled.cache.workloads.autoscalers.insert(("shop".into(), "hpa".into()), "solo".into());
    recreated.scale("solo", 1).recreates = true;
    for (mut cluster, why) in [(scaled, "HorizontalPodAutoscaler hpa"), (recreated, "Recreate")] {
        assert_eq!((cluster.after(0), cluster.replicas("solo")), (vec!["solo-1".into()], 1));
        assert!(cluster.status().warnings[0].contains(why));
    }
}
