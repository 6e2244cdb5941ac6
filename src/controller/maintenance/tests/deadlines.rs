//! Deadlines, and the drains that stand for a cloud's notice.

use k8s_openapi::api::core::v1::Taint;

use super::*;
use crate::api::INTERRUPTION_LABEL;

impl Cluster {
    pub fn policy(&mut self, top: &str, mode: &str, overrides: bool) -> &mut Self {
        let interruptions =
            json!({"provider": "Azure", "mode": mode, "overrideDisruptionBudgets": overrides});
        let spec = json!({"mode": top, "interruptions": interruptions});
        let policy = json!({"apiVersion": "bailiff.dev/v1alpha1", "kind": "EvictionPolicy", "metadata": {"name": "spot"}, "spec": spec});
        self.cache.set_policy("spot", Some(policy));
        self
    }

    pub fn notice(&mut self, node: &str, seconds: i64) -> &mut Self {
        let spec = json!({"nodeName": node, "deadline": at(self.now + seconds).to_string()});
        self.file(json!({INTERRUPTION_LABEL: "true"}), spec)
    }
}

fn has_finalizer() -> Cluster {
    let mut cluster = Cluster::of([Pod { grace: Duration::from_secs(60), ..pod("web") }]);
    cluster.budget("web", 1, 1);
    cluster.node("b", |node| node.cordoned = true);
    cluster
}

#[test]
fn a_budget_holds_until_only_the_grace_is_left_and_the_override_is_recorded() {
    let mut cluster = has_finalizer();
    assert_eq!(cluster.policy("Enforce", "Enforce", true).notice("a", 120).after(0), NOBODY);
    cluster.expect(Stage::Blocked, "PDB web");
    assert_eq!(cluster.after(57), NOBODY);
    assert_eq!(
        (cluster.after(23), cluster.latest_call()),
        (vec!["web".into()], (Method::Delete, 40))
    );
    assert!(
        cluster.status().warnings[0].starts_with("the deadline overrides pod shop/web: PDB web")
    );
}

#[test]
fn a_policy_can_keep_budgets_in_force() {
    let mut cluster = has_finalizer();
    cluster.policy("Enforce", "Enforce", false).notice("a", 120).after(0);
    assert_eq!(cluster.after(200), NOBODY);
    cluster.budget("web", 0, 1);
    assert_eq!((cluster.after(1), cluster.latest_call()), (vec!["web".into()], (Method::Evict, 1)));
}

#[test]
fn a_short_notice_tries_an_eviction_before_a_deletion() {
    let mut cluster = Cluster::of([pod("web")]);
    cluster.refusals.insert("web", RemovalAnswer::Forbidden("a webhook says no".into()));
    assert_eq!(cluster.policy("Enforce", "Enforce", true).notice("a", 20).after(0), ["web"]);
    assert_eq!(
        cluster.calls.iter().map(|it| it.method).collect::<Vec<_>>(),
        [Method::Evict, Method::Delete]
    );
}

#[test]
fn a_notice_skips_the_pacing_and_the_options() {
    let mut cluster = Cluster::of([
        pod("web-1"),
        pod("web-2"),
        Pod { owner: None, empty_dir: true, ..pod("bare") },
    ]);
    let left = cluster.policy("Enforce", "Enforce", true).notice("a", 120).after(0);
    assert_eq!((left.len(), cluster.latest_call()), (3, (Method::Evict, 30)));
}

#[test]
fn a_notice_waits_a_moment_for_the_taints_that_steer_replacements() {
    let mut cluster = Cluster::of([pod("web")]);
    let avoid =
        json!({"nodeSelector": {"matchExpressions": [{"key": "x", "operator": "DoesNotExist"}]}});
    let interruptions = json!({"provider": "Azure", "mode": "Enforce", "avoid": avoid});
    let spec = json!({"mode": "Enforce", "interruptions": interruptions});
    cluster.cache.set_policy("spot", Some(json!({"metadata": {"name": "spot"}, "spec": spec})));
    assert_eq!(cluster.notice("a", 30).after(0), NOBODY);
    assert_eq!(cluster.after(2), ["web"]);
}

#[test]
fn a_notice_does_nothing_in_dry_run_or_where_karpenter_drains() {
    let mut cluster = Cluster::of([pod("web")]);
    assert_eq!(cluster.policy("Suggest", "Enforce", true).notice("a", 10).after(0), ["web"]);
    for (top, mode) in [("DryRun", "Enforce"), ("Suggest", "DryRun"), ("Enforce", "DryRun")] {
        let mut cluster = Cluster::of([pod("web")]);
        assert_eq!(cluster.policy(top, mode, true).notice("a", 10).after(0), NOBODY);
        assert_eq!((cluster.stages(), cluster.status().holds_cordon), (vec![Stage::DryRun], false));
    }
    let mut cluster = Cluster::of([pod("web")]);
    cluster.node("a", |node| {
        node.taints.push(Taint { key: "karpenter.sh/disrupted".into(), ..Taint::default() })
    });
    assert_eq!(cluster.policy("Enforce", "Enforce", true).notice("a", 10).after(0), NOBODY);
    cluster.expect(Stage::LeftToKarpenter, "");
}

#[test]
fn a_long_grace_that_has_begun_is_shortened_once() {
    let mut cluster =
        Cluster::of([Pod { terminating: true, deletes_at: Some(at(600)), ..pod("web") }]);
    cluster.policy("Enforce", "Enforce", true).notice("a", 20).after(0);
    cluster.after(60);
    assert_eq!((cluster.calls.len(), cluster.latest_call()), (1, (Method::Evict, 20)));
}

#[test]
fn a_deadline_takes_a_queued_drain_out_of_the_queue_in_time() {
    let mut cluster = has_finalizer();
    cluster.file(json!({}), json!({"nodeName": "a", "deadline": at(600).to_string()})).after(537);
    cluster.expect(Stage::Queued, "");
    assert_eq!(cluster.after(1), ["web"]);
}

#[test]
fn fifty_notices_start_together_and_one_blocked_node_delays_no_other() {
    let mut cluster = has_finalizer();
    cluster.policy("Enforce", "Enforce", true).notice("a", 120);
    for node in (0..49).map(|index| format!("spot{index}")) {
        cluster.node(&node, |_| ());
        (0..30).for_each(|index| cluster.put(on(&node, pod(&format!("api-{node}-{index}")))));
        cluster.notice(&node, 120);
    }
    assert_eq!(cluster.after(0).len(), 49 * 30);
}

#[test]
fn a_deadline_leaves_daemon_set_pods_where_they_are() {
    let mut cluster = Cluster::of([pod("web"), owned_by("DaemonSet", "cni")]);
    cluster.cache.workloads.daemon_sets.insert(("shop".into(), "cni".into()));
    let options = json!({"ignoreDaemonSets": false});
    let spec = json!({"nodeName": "a", "deadline": at(600).to_string(), "drain": options});
    assert_eq!(cluster.file(json!({}), spec).after(0), NOBODY);
    assert_eq!(cluster.after(600), ["web"]);
}

#[test]
fn one_pod_that_cannot_wait_takes_no_other_past_the_queue() {
    let slow = Pod { grace: Duration::from_secs(3600), ..pod("slow") };
    let mut cluster = Cluster::of([slow, pod("web"), on("b", pod("first"))]);
    cluster.drain("b", json!({}));
    cluster.file(json!({}), json!({"nodeName": "a", "deadline": at(3600).to_string()}));
    assert_eq!(cluster.after(0), ["first", "slow"]);
    assert_eq!(cluster.crash().after(60), NOBODY);
    cluster.requests.remove(0);
    cluster.node("b", |node| node.cordoned = false);
    assert_eq!(cluster.after(1), ["web"]);
}

#[test]
fn a_policy_that_cannot_be_read_gives_no_doomed_node_back() {
    let mut cluster = has_finalizer();
    cluster.policy("Enforce", "Enforce", true).notice("a", 120).after(0);
    cluster.cache.set_policy("spot", None);
    assert_eq!(cluster.policy("Enfroce", "Enforce", true).crash().after(200), NOBODY);
    cluster.expect(Stage::Paused, "EvictionPolicy spot is invalid");
    assert!(cluster.status().holds_cordon);
}

#[test]
fn the_preview_tells_what_a_deadline_overrides() {
    use crate::controller::maintenance::{Outcome, preview};
    let outcomes = |seconds| {
        let mut cluster = has_finalizer();
        cluster.put(Pod { owner: None, ..pod("bare") });
        cluster.file(json!({}), json!({"nodeName": "a", "deadline": at(seconds).to_string()}));
        let settings = cluster.requests[0].0.settings.as_ref().unwrap();
        let pods = preview(&cluster.cache, "a", settings, &[], at(0));
        assert!(pods.iter().all(|pod| pod.reason.contains("the deadline")));
        pods.iter().map(|pod| pod.outcome).collect::<Vec<_>>()
    };
    assert_eq!(outcomes(600), [Outcome::Refuses, Outcome::Leaves]);
    assert_eq!(outcomes(10), [Outcome::Leaves, Outcome::Leaves]);
}

#[test]
fn a_notice_without_a_deadline_keeps_the_pace() {
    let mut cluster = Cluster::of([pod("web-1"), pod("web-2")]);
    cluster.policy("Enforce", "Enforce", true);
    cluster.file(json!({INTERRUPTION_LABEL: "true"}), json!({"nodeName": "a"}));
    assert_eq!(cluster.after(0), ["web-1"]);
}

#[test]
fn a_new_invalid_policy_leaves_a_node_the_one_that_it_had_as_its_agent_does() {
    let mut cluster = Cluster::of([pod("web")]);
    cluster.policy("Enforce", "Enforce", true);
    let spec = json!({"priority": 9, "mode": "Enfroce"});
    cluster.cache.set_policy("new", Some(json!({"metadata": {"name": "new"}, "spec": spec})));
    assert_eq!(cluster.notice("a", 120).after(0), ["web"]);
}
