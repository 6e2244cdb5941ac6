//! Outages, relists and watches that fail.

use super::*;
use crate::controller::cache::{NodeLeaseView, WatchedKind};

impl Cluster {
    fn renew(&mut self, nodes: &[&str]) {
        let lease = NodeLeaseView { renewed: at(self.now), duration: Duration::from_secs(40) };
        nodes.iter().for_each(|node| self.cache.set_lease(node, Some(lease), at(self.now)));
    }

    /// Lets time pass while these kubelets renew their Leases.
    fn while_alive(&mut self, nodes: &[&str], seconds: i64) -> Vec<String> {
        let mut ten_seconds = |_| {
            self.renew(nodes);
            self.after(10)
        };
        (0..seconds / 10).flat_map(&mut ten_seconds).collect()
    }

    fn outage(&mut self, seconds: i64) {
        WatchedKind::ALL.into_iter().for_each(|kind| self.fail(kind));
        self.now += seconds;
        WatchedKind::ALL.into_iter().for_each(|kind| self.cache.set_current(kind, at(self.now)));
    }

    fn fail(&mut self, kind: WatchedKind) {
        self.cache.set_stale(kind, Some("no".into()), at(self.now));
    }

    /// What the controller manager does to a node whose Lease looks old.
    fn mark_unreachable(&mut self, name: &str) {
        let since = Some(at(self.now));
        self.node(name, |node| (node.ready, node.unknown_since) = (false, since));
        for pod in self.cache.pods.on_node(name).cloned().collect::<Vec<_>>() {
            self.put(Pod { ready: false, marked_unready: since, ..Pod::clone(&pod) });
        }
    }
}

const ALL: [&str; 3] = ["a", "b", "c"];

#[test]
fn pods_that_only_look_unready_after_an_outage_pass_neither_a_budget_nor_the_pacing() {
    for (budgeted, first) in [(true, 0), (false, 1)] {
        let mut cluster = Cluster::of(["web-1", "web-2"].map(pod));
        if budgeted {
            cluster.budget("web", 2, 2);
        }
        assert_eq!(cluster.drain("a", json!({})).while_alive(&ALL, 10).len(), first);
        cluster.outage(600);
        cluster.mark_unreachable("a");
        assert_eq!(cluster.after(5), NOBODY);
        cluster.node("a", |node| (node.ready, node.unknown_since) = (true, None));
        assert_eq!(cluster.while_alive(&ALL, 120), NOBODY);
        assert!(!cluster.stages()[0].is_drained());
    }
}

#[test]
fn a_replica_that_only_looks_ready_after_an_outage_frees_no_other() {
    for (alive, expected) in [(&ALL[..], 1), (&ALL[..1], 0)] {
        let mut cluster = Cluster::of([pod("web-1"), on("b", pod("web-2"))]);
        cluster.budget("web", 2, 2);
        cluster.drain("a", json!({})).while_alive(&ALL, 10);
        cluster.outage(60);
        cluster.budget("web", 1, 2);
        assert_eq!(cluster.while_alive(alive, 10), NOBODY);
        cluster.expect(Stage::Blocked, "to report on web-");
        assert_eq!(cluster.while_alive(alive, 120).len(), expected);
    }
}

#[test]
fn a_node_is_unreachable_only_after_its_lease_has_been_seen_to_lapse() {
    let mut cluster = Cluster::of([pod("web")]);
    cluster.drain("a", json!({})).while_alive(&ALL, 10);
    cluster.outage(600);
    cluster.mark_unreachable("a");
    cluster.after(39);
    cluster.expect(Stage::Draining, "waiting for shop/web");
    cluster.after(1);
    cluster.expect(Stage::Unconfirmed, "the node is unreachable");
    cluster.outage(60);
    cluster.crash().after(0);
    cluster.expect(Stage::Unconfirmed, "the node is unreachable");
}

#[test]
fn a_node_that_only_looks_down_does_not_skip_the_queue() {
    let mut cluster = Cluster::of([on("b", pod("web"))]);
    cluster.drain("a", json!({})).drain("b", json!({})).while_alive(&ALL, 10);
    cluster.outage(60);
    cluster.mark_unreachable("b");
    assert_eq!((cluster.after(39), cluster.stages()[1]), (vec![], Stage::Queued));
    assert_eq!(cluster.after(1), ["web"]);
}

#[test]
fn during_a_relist_only_a_deadline_acts_and_nothing_is_called_drained() {
    let mut cluster = Cluster::of([pod("web")]);
    cluster.file(json!({}), json!({"nodeName": "a", "deadline": at(100).to_string()})).pass();
    cluster.cache.set_stale(WatchedKind::Pods, None, at(0));
    assert_eq!(cluster.after(67), NOBODY);
    assert_eq!(cluster.after(1), ["web"]);
    cluster.bury("web");
    cluster.after(1);
    cluster.expect(Stage::Draining, "");
    cluster.cache.set_current(WatchedKind::Pods, at(cluster.now));
    cluster.after(1);
    cluster.expect(Stage::Drained, "");
}

#[test]
fn a_pod_that_the_watch_has_missed_keeps_the_node_from_being_drained() {
    let mut cluster = Cluster::of([]);
    cluster.unseen.push("late");
    cluster.drain("a", json!({})).after(0);
    cluster.after(60);
    cluster.expect(Stage::Draining, "");
    cluster.unseen.clear();
    cluster.after(1);
    cluster.expect(Stage::Drained, "");
}

#[test]
fn a_failing_watch_stops_only_the_drains_that_need_it_and_is_named() {
    use WatchedKind::*;
    for kind in WatchedKind::ALL {
        let (mut ordinary, mut spot) = (Cluster::of([pod("web")]), Cluster::of([pod("web")]));
        ordinary.drain("a", json!({})).fail(kind);
        let is_needed =
            matches!(kind, Pods | Nodes | Maintenances | Pauses | Budgets | ApprovalPolicies);
        assert_eq!(ordinary.after(0).is_empty(), is_needed, "{kind:?}");
        if is_needed {
            ordinary.expect(Stage::Queued, &format!("cannot watch {}: no", kind.plural()));
        }
        spot.policy("Enforce", "Enforce", true).notice("a", 120).fail(kind);
        assert_eq!(spot.after(0).is_empty(), kind == Pods, "{kind:?}");
    }
}
