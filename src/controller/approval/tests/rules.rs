use super::*;
use crate::api::Method;

fn rules(rules: Value) -> Cluster {
    Cluster::new(
        json!({"rules": rules, "haltWhenNodesAffected": "100%", "maxInFlight": {"perNamespace": 10}}),
    )
}

#[test]
fn without_a_policy_a_person_decides() {
    let mut cluster = Cluster::new(json!({}));
    cluster.suggest("a", "n1");
    cluster.suggest("b", "n2");
    assert_eq!(cluster.settle(), NOBODY);
    assert_eq!(cluster.status("a"), (Phase::Pending, "waiting: a decision; no rule matches"));

    cluster.decide("a", Decision::Approved);
    cluster.decide("b", Decision::Denied);
    assert_eq!(cluster.settle(), ["a"]);
    assert_eq!(cluster.status("b"), (Phase::Denied, "denied by ada"));
    let record = &cluster.stored["a"].status;
    assert_eq!((record.decided_by.as_deref(), &record.rule), (Some("ada"), &None));
    assert_eq!(record.decided_at.as_ref().unwrap().0, cluster.now);
}

#[test]
fn the_first_rule_that_matches_in_every_field_decides() {
    let all = json!({
        "nodeSelector": {"matchLabels": {"pool": "batch"}},
        "namespaceSelector": {"matchLabels": {"tier": "dev"}},
        "podSelector": {"matchLabels": {"app": "job"}},
        "urgency": "Soft",
        "sources": ["memory.available"],
    });
    let mut cluster = rules(
        json!([{"name": "batch", "match": all, "action": "Approve"}, {"name": "rest", "action": "Deny"}]),
    );
    cluster.cache.set_node("batch", Some(NodeView { labels: labels("pool", "batch"), ..node() }));
    cluster.cache.namespaces.insert("shop".into(), labels("tier", "dev"));
    let job = |name, node| Pod { labels: labels("app", "job"), ..pod(name, node) };
    let mut elsewhere = job("namespace", "batch");
    elsewhere.id.namespace = "bank".into();
    cluster.suggest_with(elsewhere, json!({}));
    cluster.suggest_with(job("node", "other"), json!({}));
    cluster.suggest_with(pod("labels", "batch"), json!({}));
    cluster.suggest_with(job("urgency", "batch"), json!({"urgency": "Hard"}));
    cluster.suggest_with(job("source", "batch"), json!({"source": "rss-overuse"}));
    cluster.suggest_with(job("matching", "batch"), json!({}));

    assert_eq!(cluster.settle(), ["matching"]);
    for name in ["namespace", "node", "labels", "urgency", "source"] {
        assert_eq!(cluster.status(name), (Phase::Denied, "denied by rule rest"), "{name}");
    }
    let record = &cluster.stored["matching"].status;
    assert_eq!(
        (record.decided_by.as_deref(), record.rule.as_deref()),
        (Some("controller"), Some("batch"))
    );
}

#[test]
fn outside_its_windows_a_rule_holds_its_suggestions_but_not_a_person() {
    let windows =
        json!([{"days": ["Mon"], "start": "14:00", "end": "17:00", "timeZone": "Europe/Berlin"}]);
    let mut cluster = rules(
        json!([{"name": "day", "action": "Approve", "windows": windows}, {"name": "rest", "action": "Approve"}]),
    );
    cluster.suggest("a", "n1");
    cluster.suggest("b", "n2");
    cluster.decide("b", Decision::Approved);
    assert_eq!(cluster.after(3599), ["b"]);
    assert_eq!(cluster.status("a").1, "waiting: a decision; rule day is outside its windows");
    assert_eq!(cluster.after(1), ["b", "a"]);
}

#[test]
fn a_manual_timeout_decides_and_denies_by_default() {
    let mut cluster = rules(json!([
        {"name": "hard", "match": {"urgency": "Hard"}, "action": "Manual", "timeout": "1m", "onTimeout": "Approve"},
        {"name": "soft", "action": "Manual", "timeout": "1m"},
    ]));
    cluster.suggest_with(pod("hard", "n1"), json!({"urgency": "Hard"}));
    cluster.suggest("soft", "n2");
    assert_eq!(cluster.after(59), NOBODY);
    assert_eq!(
        cluster.status("soft").1,
        "waiting: a decision; rule soft is Manual, then Deny at 2027-01-04T12:01:00Z"
    );
    assert_eq!(cluster.after(1), ["hard"]);
    assert_eq!(cluster.status("soft"), (Phase::Denied, "denied by rule soft after 1m undecided"));
}

#[test]
fn delete_needs_allow_delete() {
    for (rule, allowed) in [
        (json!({"action": "Approve"}), false),
        (json!({"action": "Manual", "timeout": "0s", "onTimeout": "Approve"}), false),
        (json!({"action": "Approve", "allowDelete": true}), true),
    ] {
        let mut cluster = rules(json!([merged(rule, json!({"name": "r"}))]));
        cluster.suggest_with(pod("a", "n1"), json!({"method": "Delete"}));
        cluster.settle();
        let methods: Vec<_> = cluster.removals.iter().map(|removal| removal.method).collect();
        assert_eq!(methods, Vec::from_iter(allowed.then_some(Method::Delete)));
        assert_eq!(cluster.status("a").1.ends_with("rule r does not allow Delete"), !allowed);
    }
}

#[test]
fn grace_is_the_pods_own_unless_capped_and_never_zero() {
    for (own, cap, sent) in [(30, None, 30), (30, Some(5), 5), (30, Some(600), 30), (0, None, 1)] {
        let mut cluster = Cluster::new(approve_all());
        let pod = Pod { grace: Duration::from_secs(own), ..pod("a", "n1") };
        cluster.suggest_with(pod, json!({"gracePeriodSeconds": cap}));
        cluster.settle();
        assert_eq!(cluster.removals[0].grace.as_secs(), sent);
    }
}

#[test]
fn an_automatic_approval_does_not_outlive_its_rule() {
    let mut cluster = Cluster::new(approve_all());
    cluster.answers.insert("a".into(), EvictionResult::Refused("a webhook says no".into()));
    cluster.suggest("a", "n1");
    cluster.settle();
    assert_eq!(cluster.status("a"), (Phase::Approved, "waiting: a webhook says no"));
    cluster.answers.clear();
    cluster.cache.approval_policy = EffectiveApprovalPolicy::default();
    assert_eq!(cluster.after(60), NOBODY);
    assert_eq!(cluster.status("a").0, Phase::Expired);
}

#[test]
fn only_finished_suggestions_past_their_retention_are_pruned() {
    let mut cluster = Cluster::new(json!({}));
    for name in ["open", "denied", "flying"] {
        cluster.suggest(name, name);
    }
    cluster.decide("denied", Decision::Denied);
    cluster.decide("flying", Decision::Approved);
    cluster.settle();
    let mut prune = |retention, after| {
        let now = cluster.now + Duration::from_secs(after);
        cluster.store.next_to_prune(Duration::from_secs(retention), now).map(|id| id.name)
    };
    assert_eq!(prune(0, 60), None, "the last minute stays");
    assert_eq!(prune(100, 99), None);
    assert_eq!(prune(100, 100).as_deref(), Some("denied"));
    assert_eq!(prune(100, 100), None);
}
