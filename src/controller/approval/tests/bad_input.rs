use super::*;
use crate::model::PROTECT_KEY;

#[test]
fn a_bad_suggestion_ends_with_its_reason_and_stalls_nothing() {
    let good = pod("a", "n1");
    let with = |change: fn(&mut Pod)| {
        let mut pod = good.clone();
        change(&mut pod);
        pod
    };
    let none = || json!({});
    for (victim, fields, phase, why) in [
        (
            good.clone(),
            json!({"urgency": "Now"}),
            Phase::Failed,
            "malformed: spec.urgency: unknown variant",
        ),
        (
            good.clone(),
            json!({"expiresAt": "9999-12-31T23:59:59Z"}),
            Phase::Failed,
            "malformed: spec.expiresAt",
        ),
        (
            good.clone(),
            json!({"expiresAt": "2027-01-04T12:00:00Z"}),
            Phase::Expired,
            "expired at 2027-01-04T12:00:00Z",
        ),
        (good.clone(), json!({"withdrawn": true}), Phase::Withdrawn, "withdrawn"),
        (
            good.clone(),
            json!({"pod": {"name": "b", "uid": "a"}}),
            Phase::Failed,
            "pod b does not exist",
        ),
        (
            good.clone(),
            json!({"pod": {"name": "a", "uid": "old"}}),
            Phase::Failed,
            "pod a was replaced",
        ),
        (good.clone(), json!({"nodeName": "n2"}), Phase::Failed, "pod a is on n1, not on n2"),
        (with(|pod| pod.terminating = true), none(), Phase::Expired, "pod a is ending anyway"),
        (
            with(|pod| pod.priority = 2_000_000_000),
            none(),
            Phase::Failed,
            "pod a is exempt: system-critical",
        ),
        (
            with(|pod| pod.labels = labels(PROTECT_KEY, "true")),
            none(),
            Phase::Failed,
            "pod a is protected",
        ),
    ] {
        let mut cluster = Cluster::new(approve_all());
        cluster.suggest_with(victim, fields);
        cluster.suggest("next", "n1");
        assert_eq!(cluster.settle(), ["next"], "{why}");
        let status = cluster.status("a");
        assert!(status.0 == phase && status.1.starts_with(why), "{status:?} should be {why}");
    }
}

#[test]
fn a_suggestion_reaches_no_pod_in_another_namespace() {
    let mut cluster = Cluster::new(approve_all());
    let mut claimed = pod("a", "n1");
    cluster.put(claimed.clone());
    claimed.id.namespace = "mine".into();
    cluster.file("a", &claimed, json!({}));
    assert_eq!(cluster.settle(), NOBODY);
    assert_eq!(cluster.status("a"), (Phase::Failed, "pod a does not exist"));
}

#[test]
fn one_pod_has_one_open_suggestion() {
    let mut cluster = Cluster::new(json!({}));
    cluster.suggest("a", "n1");
    cluster.file("again", &pod("a", "n1"), json!({}));
    cluster.settle();
    assert_eq!(cluster.status("a").0, Phase::Pending);
    assert_eq!(cluster.status("again"), (Phase::Failed, "another suggestion for this pod is open"));
}

#[test]
fn a_lagging_watch_neither_evicts_nor_fails_a_suggestion() {
    let mut cluster = Cluster::new(approve_all());
    cluster.suggest("protected", "n1");
    cluster.pods.get_mut("protected").unwrap().labels = labels(PROTECT_KEY, "true");
    cluster.suggest("replaced", "n2");
    cluster.pods.get_mut("replaced").unwrap().id.uid = "new".into();
    cluster.suggest("withdrawn", "n3");
    cluster.edit("withdrawn", |spec, _| spec.withdrawn = true);
    cluster.suggest("young", "n4");
    cluster.cache.set_pod(&"young".into(), None);
    assert_eq!(cluster.settle(), NOBODY);
    cluster.put(pod("young", "n4"));
    assert_eq!(cluster.settle(), ["young"]);
}

#[test]
fn an_invalid_policy_approves_nothing_and_keeps_its_budgets() {
    let window = json!({"start": "00:00", "end": "24:00", "timeZone": "Mars/Base"});
    for (rule, why) in [
        (
            json!({"windows": [window]}),
            "spec.rules[1].windows[0]: timeZone: \"Mars/Base\" is not in",
        ),
        (json!({"match": {}}), "spec.rules[1].match: needs urgency"),
        (
            json!({"match": {"podSelector": {}}}),
            "spec.rules[1].match.podSelector: needs matchLabels",
        ),
        (json!({"timeout": "1m"}), "spec.rules[1].timeout: only a Manual rule"),
        (json!({"mach": {}}), "spec.rules[1].mach: unknown field"),
    ] {
        let bad = merged(json!({"name": "bad", "action": "Approve"}), rule);
        let mut cluster = Cluster::new(
            json!({"rules": [{"name": "all", "action": "Approve"}, bad], "maxInFlight": {"cluster": 1}}),
        );
        cluster.suggest("a", "n1");
        cluster.suggest("b", "n2");
        assert_eq!(cluster.settle(), NOBODY);
        assert!(cluster.status("a").1.contains(why), "{:?}", cluster.status("a"));
        cluster.decide("a", Decision::Approved);
        cluster.decide("b", Decision::Approved);
        assert_eq!(cluster.settle(), ["a"]);
    }
}
