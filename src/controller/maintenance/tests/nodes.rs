//! The queue, cordons, and when a node counts as drained.

use Stage::{Drained, Queued};

use super::super::conditions;
use super::super::cordons::CordonChange;
use super::super::node_patches::NodePatches;
use super::*;
use crate::api::CountOrShare;
use crate::cluster::CallError;
use crate::controller::cache::{Lifecycle, LifecycleCondition};

fn drain_all(cluster: &mut Cluster) -> Vec<Stage> {
    for name in ["a", "b", "c"] {
        cluster.drain(name, json!({}));
    }
    cluster.after(0);
    cluster.after(1);
    cluster.stages()
}

#[test]
fn a_slot_is_free_once_its_node_is_handed_back_and_ready() {
    let mut cluster = Cluster::of([]);
    assert_eq!(drain_all(&mut cluster), [Drained, Queued, Queued]);
    cluster.requests.remove(0);
    cluster.node("a", |node| (node.cordoned, node.ready) = (false, false));
    cluster.after(60);
    cluster.expect(Queued, "queued behind a: maintenance.maxUnavailable allows 1");
    cluster.node("a", |node| node.ready = true);
    cluster.after(0);
    cluster.after(1);
    assert_eq!(cluster.stages(), [Drained, Queued]);
}

#[test]
fn nodes_that_were_cordoned_together_still_take_turns() {
    let mut cluster = Cluster::of([]);
    ["a", "b", "c"].into_iter().for_each(|name| cluster.node(name, |node| node.cordoned = true));
    assert_eq!(drain_all(&mut cluster), [Drained, Queued, Queued]);
}

#[test]
fn the_limit_holds_per_label_and_never_admits_two_of_the_control_plane() {
    let mut zones = Cluster::of([]);
    zones.cache.approval_policy.maintenance.per_label = Some("zone".into());
    zones.node("c", |node| node.labels = labels(&[("zone", "2")]));
    assert_eq!(drain_all(&mut zones), [Drained, Queued, Drained]);

    let mut leaders = Cluster::of([]);
    leaders.cache.approval_policy.maintenance.max_unavailable = Some(CountOrShare::Count(3));
    for name in ["a", "b"] {
        leaders.node(name, |node| {
            node.labels = labels(&[("node-role.kubernetes.io/control-plane", "")])
        });
    }
    assert_eq!(drain_all(&mut leaders), [Drained, Queued, Drained]);
}

#[test]
fn drained_waits_for_the_pod_and_then_for_its_volume_but_not_for_ever() {
    let daemon = Pod { claims: vec!["logs".into()], ..owned_by("DaemonSet", "daemon") };
    let mut cluster = Cluster::of([pod("db"), daemon]);
    let workloads = &mut cluster.cache.workloads;
    workloads.daemon_sets.insert(("shop".into(), "daemon".into()));
    for claim in ["data", "logs"] {
        workloads.attachments.insert(claim.into(), ("a".into(), format!("pv-{claim}")));
        workloads.claims.insert(format!("pv-{claim}"), ("shop".into(), claim.into()));
    }
    cluster.drain("a", json!({})).after(0);
    cluster.after(30);
    cluster.expect(Stage::Draining, "shop/db");
    cluster.bury("db");
    cluster.after(0);
    cluster.expect(Stage::Detaching, "detach: pv-data");
    cluster.crash().after(600);
    cluster.expect(Stage::DetachTimedOut, "pv-data");
    cluster.cache.workloads.attachments.remove("data");
    cluster.after(0);
    cluster.expect(Drained, "");
}

#[test]
fn a_late_arrival_is_drained_with_a_timeout_of_its_own() {
    let mut cluster = Cluster::of([]);
    cluster.drain("a", json!({"timeout": "1m"})).after(0);
    cluster.after(1);
    cluster.put(pod("late"));
    assert_eq!(cluster.after(3600), ["late"]);
    cluster.expect(Stage::Draining, "shop/late");
}

#[test]
fn pods_on_an_unreachable_node_end_as_unconfirmed_and_are_never_forced() {
    let mut cluster = Cluster::of([Pod { ready: false, ..pod("web") }]);
    cluster.node("a", |node| (node.ready, node.unknown_since) = (false, Some(at(0))));
    cluster.drain("a", json!({})).after(0);
    cluster.expect(Stage::Draining, "unreachable");
    cluster.after(32);
    cluster.expect(Stage::Unconfirmed, "shop/web: the node is unreachable");
    assert_eq!((cluster.calls.len(), cluster.latest_call()), (1, (Method::Evict, 30)));
}

#[test]
fn a_missing_node_is_named_and_a_later_namesake_is_left_alone() {
    for existed in [true, false] {
        let mut cluster = Cluster::of([]);
        cluster.drain("a", json!({}));
        if existed {
            cluster.after(0);
        }
        cluster.cache.set_node("a", None);
        cluster.after(1);
        cluster.expect(Stage::NodeNotFound, "there is no node a");
        cluster.node("a", |node| (node.uid, node.created) = ("new".into(), at(1)));
        cluster.put(pod("web"));
        assert_eq!(cluster.crash().after(1), NOBODY);
        assert!(!cluster.cache.node("a").unwrap().cordoned);
    }
}

#[test]
fn a_pause_stops_evictions_and_keeps_the_cordon() {
    let mut cluster = Cluster::of([pod("web-1"), pod("web-2")]);
    cluster.drain("a", json!({})).after(0);
    cluster.cache.set_pause("stop", Some(json!({"spec": {}})));
    cluster.put(on("b", pod("web-3")));
    assert_eq!(cluster.after(1), NOBODY);
    cluster.expect(Stage::Paused, "EvictionPause stop");
    assert!(cluster.status().holds_cordon);
    cluster.cache.set_pause("stop", None);
    assert_eq!(cluster.after(1), ["web-2"]);
}

#[test]
fn only_our_own_cordon_is_undone_and_an_uncordon_by_hand_is_noticed() {
    let mut cluster = Cluster::of([]);
    cluster.drain("a", json!({})).after(0);
    cluster.node("b", |node| node.cordoned = true);
    cluster.node("c", |node| (node.cordoned, node.cordon_is_ours) = (true, true));
    cluster.node("a", |node| (node.cordoned, node.cordon_is_ours) = (false, true));
    let (cache, mut patches) = (&cluster.cache, NodePatches::default());
    let needed = |name: &str, node: &NodeView| {
        CordonChange::needed(node, (name == "a").then_some(&cluster.requests[0].0))
    };
    let changes = patches.next(cache, at(0), needed).into_iter().map(|it| (it.node, it.change));
    let expected =
        [("a".into(), CordonChange::CordonAgain("0".into())), ("c".into(), CordonChange::Uncordon)];
    assert_eq!(changes.collect::<Vec<_>>(), expected);
    assert_eq!(patches.next(cache, at(0), needed), []);
    assert_eq!(Cordon::of(cache, &patches, "c"), Cordon::Pending);

    patches.answered("a", Err(CallError::TimedOut), at(0));
    assert_eq!(Cordon::of(cache, &patches, "a"), Cordon::Pending);
    let status = serde_json::from_value(json!({"code": 422, "message": "no"})).unwrap();
    patches.answered("a", Err(CallError::Refused(status)), at(0));
    assert_eq!(patches.next(cache, at(2), needed).len(), 1);
    assert_eq!(Cordon::of(cache, &patches, "a"), Cordon::Refused("no (HTTP 422)".into()));
}

/// Writes the conditions of a request's node, and names those that are true.
fn true_conditions(cluster: &mut Cluster, index: usize) -> Vec<&'static str> {
    let request = cluster.requests[index].0.clone();
    let statuses = Vec::from_iter((!request.deleting).then_some(&request.status));
    cluster.node(&request.node, |node| {
        for (condition, status) in conditions::changes(node, &statuses) {
            node.lifecycle.remove(&condition);
            node.lifecycle
                .extend(status.map(|is_true| (condition, Lifecycle { is_true, is_ours: true })));
        }
        assert_eq!(conditions::changes(node, &statuses), []);
    });
    let all = &cluster.cache.node(&request.node).unwrap().lifecycle;
    all.iter().filter(|(_, it)| it.is_true).map(|(condition, _)| condition.name()).collect()
}

#[test]
fn the_node_conditions_follow_the_drain_and_leave_those_of_others_alone() {
    let mut cluster = Cluster::of([pod("web")]);
    cluster.drain("a", json!({})).drain("b", json!({})).after(0);
    assert_eq!(true_conditions(&mut cluster, 0), ["MaintenanceInProgress", "DrainInProgress"]);
    assert_eq!(true_conditions(&mut cluster, 1), ["MaintenancePlanned"]);
    cluster.bury("web");
    cluster.after(1);
    assert_eq!(true_conditions(&mut cluster, 0), ["MaintenanceInProgress", "Drained"]);

    let theirs =
        (LifecycleCondition::MaintenancePlanned, Lifecycle { is_true: true, is_ours: false });
    cluster.node("a", |node| node.lifecycle.extend([theirs]));
    cluster.requests[0].0.deleting = true;
    true_conditions(&mut cluster, 0);
    assert_eq!(cluster.cache.node("a").unwrap().lifecycle, [theirs].into());
}

#[test]
fn a_finalizer_blocks_once_the_grace_has_run_out_and_a_deadline_does_not_hide_it() {
    let mut cluster =
        Cluster::of([Pod { finalizers: vec!["example.com/hold".into()], ..pod("web") }]);
    cluster.file(json!({}), json!({"nodeName": "a", "deadline": at(35).to_string()})).after(0);
    cluster.after(32);
    cluster.expect(Stage::Draining, "shop/web");
    cluster.after(10);
    cluster.expect(Stage::Blocked, "it still has the finalizer example.com/hold");
    let cleared_by = cluster.status().blockers[0].cleared_by.as_deref();
    assert_eq!(cleared_by, Some("drain.skipWaitForDeleteTimeout"));
}
