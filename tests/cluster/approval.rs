//! The controller, given suggestions that the tests file themselves.

use serde_json::{Value, json};

use crate::support::{
    Court, Hog, SYSTEM_NAMESPACE, Scene, Witness, apply, approval_policy, assert_mentions, budget,
    eventually, kill_leader, kubectl, leader, metric_in, name_of, ruled, set_approval_policy,
    until,
};

/// One paper pod for each name and rule, each on a node of its own.
fn paper_pods(court: &Court, pods: &[(&str, &str)]) -> Vec<String> {
    let nodes = court.paper_nodes(pods.len());
    court.apply(
        pods.iter()
            .zip(&nodes)
            .map(|((name, rule), node)| ruled(rule, Court::paper_pod(name, node))),
    );
    nodes
}

#[test]
fn rules_approve_deny_and_hold() {
    let court = Court::on_one_node("rules");
    let rules = ["approve", "delete", "deny", "timeout", "window"];
    paper_pods(
        &court,
        &[rules.map(|rule| (rule, rule)).as_slice(), &[("no-delete", "approve")]].concat(),
    );
    let deletion = |pod| {
        let mut suggestion = court.draft(pod);
        suggestion["spec"]["method"] = "Delete".into();
        suggestion
    };
    // One after the other, since more than three nodes that ask at once are a halt.
    for (suggestion, phase, words) in [
        (court.draft("approve"), "Evicted", "waiting for it to end"),
        (deletion("delete"), "Evicted", "waiting for it to end"),
        (court.draft("deny"), "Denied", "denied by rule deny"),
        (court.draft("timeout"), "Evicted", "waiting for it to end"),
        (court.draft("window"), "Pending", "rule window is outside its windows"),
        (deletion("no-delete"), "Pending", "rule approve does not allow Delete"),
    ] {
        court.apply([suggestion.clone()]);
        court.await_status(&name_of(&suggestion), phase, words);
    }
    assert_eq!(court.leaving(), ["approve", "delete", "timeout"]);
    assert_mentions(&court.await_event("Pod/approve", "Evicted"), &["approved by rule approve"]);
    court.await_event("EvictionSuggestion/deny", "Denied");
    let status = &court.await_status("approve", "Evicted", "")["status"];
    assert_eq!(
        status["decidedBy"],
        format!("system:serviceaccount:{SYSTEM_NAMESPACE}:bailiff-controller")
    );

    court.patch("window", json!({"status": {"decision": "Approved"}})).succeeds();
    let status = &court.await_status("window", "Evicted", "")["status"];
    assert_eq!(status["decisionReason"], "set with kubectl-patch");
    assert!(status["decidedAt"].is_string());
}

#[test]
fn a_withdrawal_just_before_or_after_approval_evicts_nothing() {
    let court = Court::on_one_node("withdrawal");
    let nodes = paper_pods(&court, &[("before", "none"), ("after", "none")]);
    court.suggest_every_pod();
    let withdraw = |name| court.patch(name, json!({"spec": {"withdrawn": true}})).succeeds();

    withdraw("before");
    if let Err(refusal) =
        court.patch("before", json!({"status": {"decision": "Approved"}})).output()
    {
        assert_mentions(&refusal, &["comes too late"]);
    }
    court.await_status("before", "Withdrawn", "");

    let pause = json!({"policy": format!("{}-paper", court.namespace)});
    court.apply([json!({"apiVersion": "bailiff.dev/v1alpha1", "kind": "EvictionPause", "metadata": {"name": nodes[1]}, "spec": pause})]);
    court.await_status("after", "Pending", "paused by EvictionPause");
    court.bailiff("approve after").succeeds();
    court.await_status("after", "Approved", "paused by EvictionPause");
    withdraw("after");
    kubectl(&format!("delete evictionpause {}", nodes[1])).succeeds();
    court.await_status("after", "Withdrawn", "");
    assert!(court.leaving().is_empty());
}

#[test]
fn the_namesake_of_a_stateful_set_pod_is_not_evicted() {
    let court = Court::on_one_node("namesake");
    let mut set = court.place(Hog::new("db", "idle")).deployment(1);
    set["kind"] = "StatefulSet".into();
    court.apply([set]);
    until("db-0 runs", || court.untouched_pods() == ["db-0"]);
    let mut stale = court.draft("db-0");
    court.apply([stale.clone()]);
    court.await_status("db-0", "Pending", "waiting");

    court.kubectl("delete pod db-0 --grace-period 1").succeeds();
    until("db-0 is back", || court.untouched_pods() == ["db-0"]);
    assert_mentions(&court.bailiff("approve db-0").fails(), &["has ended"]);
    court.kubectl("label pod db-0 rule=approve").succeeds();
    stale["metadata"]["name"] = "stale".into();
    court.apply([stale]);
    court.await_status("stale", "Failed", "pod db-0 was replaced");
    assert_eq!(court.untouched_pods(), ["db-0"]);
}

#[test]
fn an_approved_eviction_waits_for_the_disruption_budget() {
    let court = Court::on_one_node("approved-budget");
    court.start([Hog::new("web", "idle"), Hog::new("twice", "idle")]);
    court.apply([budget("web", "web")]);
    court.apply(["first", "second"].map(|name| {
        let mut generous = budget(name, "twice");
        generous["spec"]["minAvailable"] = 0.into();
        generous
    }));
    court.suggest_every_pod();
    court.bailiff("approve web twice").succeeds();
    court.await_status("web", "Approved", "waiting: PDB web: 1 of 1 replicas are Ready");
    court.await_status("twice", "Approved", "PDBs first and second both select it");
    assert_eq!(court.untouched_pods(), ["twice", "web"]);

    court.kubectl("delete poddisruptionbudget web").succeeds();
    court.await_gone("web");
    assert_eq!(court.untouched_pods(), ["twice"]);
}

#[test]
fn require_fit_waits_until_another_node_has_room() {
    let court = Court::on_one_node("fit");
    let nodes = court.paper_nodes(2);
    let large = |name, node| {
        let mut pod = ruled("fit", Court::paper_pod(name, node));
        pod["spec"]["containers"][0]["resources"] = json!({"requests": {"memory": "600Mi"}});
        pod["spec"]["nodeSelector"] = json!({"paper": court.namespace});
        pod["spec"]["tolerations"] = json!([{"key": "paper", "operator": "Exists"}]);
        pod
    };
    court.apply([large("web", &nodes[0]), large("resident", &nodes[1])]);
    court.apply([court.draft("web")]);
    court.await_status("web", "Pending", "1 short of room");
    court.kubectl("delete pod resident --force").succeeds();
    assert_eq!(court.await_status("web", "Evicted", "")["status"]["inFlight"]["fitsOn"], nodes[1]);
}

#[test]
fn pressure_on_many_nodes_halts_rules_but_not_people() {
    let court = Court::on_one_node("halt");
    let nodes = paper_pods(&court, &["a", "b", "c", "d"].map(|name| (name, "none")));
    let pressed = json!({"status": {"conditions": [{"type": "BailiffMemoryPressure", "status": "True", "reason": "ThresholdCrossed"}]}});
    for node in &nodes {
        kubectl(&format!("patch node {node} --subresource status --patch {pressed}")).succeeds();
    }
    court.suggest_every_pod();
    court.await_status("a", "Pending", "no rule matches");
    court.kubectl("label pods --all --overwrite rule=approve").succeeds();
    court.await_status("a", "Pending", "automatic approval is halted: 4 of the 4 nodes");
    court.await_event("ApprovalPolicy/default", "ApprovalHalted");
    court.bailiff("approve b").succeeds();
    court.await_status("b", "Evicted", "");
    assert_eq!(court.leaving(), ["b"]);
}

#[test]
fn bad_suggestions_end_with_their_reason_and_old_ones_are_pruned() {
    let court = Court::on_one_node("bad-suggestions");
    let node = court.paper_nodes(1).remove(0);
    court.admit_critical_pods();
    let mut critical = ruled("approve", Court::paper_pod("critical", &node));
    critical["spec"]["priorityClassName"] = "system-cluster-critical".into();
    court.apply([critical, ruled("approve", Court::paper_pod("web", &node))]);
    let with = |name: &str, field: &str, value: Value| {
        let mut suggestion = court.draft("web");
        (suggestion["metadata"]["name"], suggestion["spec"][field]) = (name.into(), value);
        suggestion
    };
    for (field, value) in [
        ("urgency", json!("Now")),
        ("method", json!("Kill")),
        ("expiresAt", json!("soon")),
        ("reason", json!("x".repeat(2000))),
    ] {
        assert_mentions(
            &apply(&with("refused", field, value)).fails(),
            &[&format!("spec.{field}")],
        );
    }
    for (suggestion, phase, words) in [
        (
            with("malformed", "expiresAt", json!("9999-12-31T23:59:59Z")),
            "Failed",
            "malformed: spec.expiresAt",
        ),
        (with("expired", "expiresAt", json!("2001-01-01T00:00:00Z")), "Expired", "expired at 2001"),
        (
            with("missing", "pod", json!({"name": "nobody", "uid": "1"})),
            "Failed",
            "pod nobody does not exist",
        ),
        (
            with("elsewhere", "nodeName", json!(court.node)),
            "Failed",
            &format!("is on {node}, not on"),
        ),
        (court.draft("critical"), "Failed", "exempt: system-critical"),
    ] {
        court.apply([suggestion.clone()]);
        court.await_status(&name_of(&suggestion), phase, words);
    }
    assert!(court.leaving().is_empty());
    court.apply([with("web", "urgency", json!("Hard"))]);
    court.await_status("web", "Evicted", "");

    for (patch, words) in [
        (json!({"spec": {"urgency": "Soft"}}), "only rises"),
        (json!({"spec": {"pod": {"uid": "other"}}}), "is immutable"),
        (json!({"spec": {"gracePeriodSeconds": 1}}), "only together with urgency"),
        (json!({"status": {"decision": "Denied"}}), "is set once"),
        (json!({"status": {"phase": "Pending"}}), "is final"),
    ] {
        assert_mentions(&court.patch("web", patch).fails(), &[words]);
    }
    court.patch("expired", json!({"status": {"finishedAt": "2001-01-01T00:00:00Z"}})).succeeds();
    until("only the old one is pruned", || court.suggestions().len() == 5);
}

#[test]
fn an_invalid_approval_policy_approves_nothing() {
    let court = Court::new(Scene::on_whole_cluster("bad-approval"));
    let policy = |mut rule: Value| {
        (rule["name"], rule["action"]) = ("second".into(), "Approve".into());
        approval_policy(json!({"rules": [{"name": "all", "action": "Approve"}, rule]}))
    };
    let mut misnamed = policy(json!({}));
    misnamed["metadata"]["name"] = "other".into();
    for (manifest, words) in [
        (misnamed, "must be named default"),
        (
            policy(json!({"match": {"nodeSelctor": {"matchLabels": {"a": "b"}}}})),
            "spec.rules[1].match",
        ),
        (
            policy(json!({"match": {"podSelector": {"app": "web"}}})),
            "spec.rules[1].match.podSelector",
        ),
        (policy(json!({"timeout": "1m"})), "only a Manual rule"),
        (policy(json!({"windows": [{"start": "9am", "end": "17:00"}]})), "windows[0].start"),
        (approval_policy(json!({"maxInFlight": {"cluster": 0}})), "spec.maxInFlight.cluster"),
        (approval_policy(json!({"retention": "14d"})), "spec.retention"),
    ] {
        // As Helm sends it: the API server drops unknown fields without a word.
        let refusal =
            kubectl("apply --validate=false --filename -").input(manifest.to_string()).fails();
        assert_mentions(&refusal, &[words]);
    }

    set_approval_policy(policy(json!({"windows": [{"start": "09:00", "end": "17:00", "timeZone": "Mars/Base"}]}))["spec"].take());
    assert_mentions(&court.await_event("ApprovalPolicy/default", "InvalidPolicy"), &["Mars/Base"]);
    paper_pods(&court, &[("web", "approve")]);
    court.suggest_every_pod();
    court.await_status("web", "Pending", "the ApprovalPolicy is invalid: spec.rules[1].windows[0]");
    assert_eq!(leader_metric("bailiff_approval_policy_invalid"), 1.0);
    assert!(court.leaving().is_empty());
}

fn leader_metric(name: &str) -> f64 {
    metric_in(
        &kubectl("get --raw").arg(&format!("{}:9744/proxy/metrics", leader())).succeeds(),
        name,
        &[],
    )
}

#[test]
fn budgets_hold_when_the_leader_is_killed_in_mid_burst() {
    const PODS: usize = 36;
    let court = Court::new(Scene::on_whole_cluster("failover"));
    set_approval_policy(json!({
        "rules": [{"name": "all", "action": "Approve"}],
        "maxInFlight": {"cluster": 4},
        "maxPerMinute": 1000,
        "haltWhenNodesAffected": "100%",
    }));
    let nodes = court.paper_nodes(9);
    court.apply((0..PODS).map(|index| Court::paper_pod(&format!("p{index}"), &nodes[index % 9])));
    let witness = Witness::of(&court);

    court.suggest_every_pod();
    until("the burst is under way", || {
        court.bury();
        court.pods().len() <= PODS - 8
    });
    kill_leader();
    until("it has filled the budget, counting its forerunner's", || {
        leader_metric("bailiff_suggestions_in_flight") == 4.0
    });
    eventually("every pod is gone", || {
        court.bury();
        court.pods().is_empty().then_some(())
    });

    let leaving = witness.counts(|pod| !pod["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(leaving.into_iter().max(), Some(4));
    until("every suggestion has ended as evicted", || {
        court
            .suggestions()
            .iter()
            .filter(|suggestion| suggestion["status"]["message"] == "evicted")
            .count()
            == PODS
    });
}
