//! Replicas and budgets.

use super::*;
use crate::api::CountOrShare;
use crate::controller::cache::Departure;
use crate::controller::maintenance::{Outcome, preview};

fn three_replicas() -> Cluster {
    Cluster::of(["web-1", "web-2", "web-3"].map(pod))
}

#[test]
fn replicas_leave_one_at_a_time_also_across_a_crash_and_other_workloads_at_once() {
    let mut cluster = three_replicas();
    ["api", "db"].into_iter().for_each(|name| cluster.put(pod(name)));
    assert_eq!(cluster.drain("a", json!({})).after(0), ["api", "db", "web-1"]);
    cluster.bury("web-1");
    assert_eq!(cluster.crash().after(60), NOBODY);
    cluster.put(on("b", pod("web-4")));
    assert_eq!(cluster.after(1), ["web-2"]);
    // A replacement that never comes delays the next by its grace and five minutes.
    assert_eq!(cluster.after(329), NOBODY);
    assert_eq!(cluster.after(1), ["web-3"]);
}

#[test]
fn a_turn_is_stored_before_it_is_taken() {
    let mut cluster = three_replicas();
    cluster.drain("a", json!({})).pass();
    cluster.stores = false;
    assert_eq!(cluster.after(1), NOBODY);
    cluster.stores = true;
    assert_eq!(cluster.after(1), ["web-1"]);
}

#[test]
fn two_drains_share_the_turns_and_a_later_one_waits_for_the_last_replacement() {
    let mut cluster = Cluster::of([pod("web-1"), on("b", pod("web-2"))]);
    cluster.cache.approval_policy.maintenance.max_unavailable = Some(CountOrShare::Count(2));
    assert_eq!(cluster.drain("a", json!({})).drain("b", json!({})).after(0), ["web-1"]);
    cluster.put(Pod { ready: false, created: Some(at(0)), ..on("c", pod("web-3")) });
    cluster.requests.remove(0);
    assert_eq!(cluster.after(10), NOBODY);
    cluster.put(on("c", pod("web-3")));
    assert_eq!(cluster.after(1), ["web-2"]);
}

#[test]
fn a_budget_sets_the_pace_unless_evictions_are_disabled() {
    for (disabled, expected) in [(false, 3), (true, 1)] {
        let mut cluster = three_replicas();
        cluster.budget("web", 0, 3);
        assert_eq!(
            cluster.drain("a", json!({"disableEviction": disabled})).after(0).len(),
            expected
        );
        assert_eq!(cluster.latest_call().0 == Method::Delete, disabled);
    }
}

#[test]
fn a_hopeless_budget_is_named_and_a_timeout_stops_evictions_until_the_spec_changes() {
    let mut cluster = Cluster::of([pod("web")]);
    cluster.budget("web", 1, 1);
    assert_eq!(cluster.drain("a", json!({"timeout": "1m"})).after(0), NOBODY);
    cluster.expect(
        Stage::Blocked,
        "shop/web cannot leave: PDB web: 1 of 1 replicas are Ready; it needs 1, so it can never",
    );
    cluster.crash().after(60);
    cluster.expect(Stage::TimedOut, "PDB web");
    cluster.budget("web", 0, 1);
    assert_eq!(cluster.after(10), NOBODY);
    cluster.requests[0].0.generation += 1;
    assert_eq!(cluster.after(0), ["web"]);
}

#[test]
fn a_refused_pod_is_tried_again_after_a_rest_and_its_namesake_elsewhere_never() {
    let mut cluster = Cluster::of([owned_by("StatefulSet", "db-0")]);
    cluster.refusals.insert("db-0", RemovalAnswer::Budget("needs 1 healthy pod".into()));
    cluster.drain("a", json!({})).after(0);
    cluster.expect(Stage::Blocked, "needs 1 healthy pod");
    cluster.after(5);
    assert_eq!(cluster.calls.len(), 2);
    cluster.bury("db-0");
    let mut namesake = on("b", owned_by("StatefulSet", "db-0"));
    namesake.id.uid = "new".into();
    cluster.put(namesake);
    cluster.refusals.clear();
    assert_eq!(cluster.after(5), NOBODY);
    cluster.expect(Stage::Drained, "");
}

#[test]
fn a_replica_that_admission_refuses_holds_up_no_other() {
    let mut cluster = Cluster::of([pod("db-0"), pod("db-1")]);
    cluster.refusals.insert("db-0", RemovalAnswer::Forbidden("a webhook says no".into()));
    assert_eq!(cluster.drain("a", json!({})).after(0), ["db-1"]);
}

#[test]
fn a_budgets_message_counts_the_missing_replica_and_names_what_is_awaited() {
    let mut cluster = Cluster::of(["kv-0", "kv-1"].map(|name| owned_by("StatefulSet", name)));
    cluster.put(on("b", owned_by("StatefulSet", "kv-2")));
    cluster.budget("kv", 2, 3);
    assert_eq!(cluster.drain("a", json!({})).after(0), ["kv-0"]);
    let expect = |cluster: &mut Cluster, awaited: &str| {
        assert_eq!(cluster.after(1), NOBODY);
        let expected = format!("PDB kv: 2 of 3 replicas are Ready; waiting for {awaited}");
        assert_eq!(cluster.status().blockers[0].reason, expected);
    };
    expect(&mut cluster, "the replacement of kv-0");
    cluster.bury("kv-0");
    cluster.budget("kv", 2, 2);
    expect(&mut cluster, "a missing replica");
    let mut replacement = Pod { ready: false, ..on("c", owned_by("StatefulSet", "kv-0")) };
    replacement.id.uid = "new".into();
    cluster.put(replacement);
    expect(&mut cluster, "the replacement of kv-0");
}

#[test]
fn the_preview_and_the_drain_agree_on_pods_that_are_not_ready() {
    for (pending, healthy, leaves) in [(false, 0, false), (false, 1, true), (true, 0, true)] {
        let mut cluster = Cluster::of([Pod { ready: false, pending, ..pod("web-1") }]);
        cluster.put(Pod { ready: healthy == 1, ..on("b", pod("web-2")) });
        cluster.budget("web", 1, healthy);
        cluster.drain("a", json!({}));
        let settings = cluster.requests[0].0.settings.as_ref().unwrap();
        let forecast = preview(&cluster.cache, "a", settings, &[], at(0)).remove(0);
        assert_eq!(forecast.outcome == Outcome::Leaves, leaves, "{}", forecast.reason);
        assert_eq!(forecast.reason.contains("unhealthyPodEvictionPolicy: AlwaysAllow"), !leaves);
        assert_eq!(cluster.after(0).len(), usize::from(leaves));
    }
}

#[test]
fn a_replica_that_an_approval_has_taken_holds_up_the_next() {
    let mut cluster = Cluster::of([pod("web-1"), on("b", pod("web-2"))]);
    let replica = Some(("Deployment shop/web".into(), 2));
    let flight =
        Departure { pod: "web-2".into(), replica, until: Some(at(330)), removal_sent: true };
    cluster.cache.approvals_in_flight.insert("suggestion".into(), flight);
    assert_eq!(cluster.drain("a", json!({})).after(0), NOBODY);
    cluster.bury("web-2");
    assert_eq!(cluster.after(60), NOBODY);
    cluster.put(on("b", pod("web-3")));
    assert_eq!(cluster.after(1), ["web-1"]);
}
