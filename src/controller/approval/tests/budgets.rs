use super::*;
use crate::api::Level;
use crate::controller::cache::WatchedKind;
use crate::model::Budget;

fn limited(fields: Value) -> Cluster {
    Cluster::new(merged(approve_all(), fields))
}

#[test]
fn each_budget_holds_and_is_named_also_after_a_failover() {
    for (limit, second, node, why) in [
        ("perWorkload", "web-2", "n2", "perWorkload (1) is used up for StatefulSet shop/web"),
        ("perNode", "x", "n1", "perNode (1) is used up for n1"),
        ("perNamespace", "x", "n2", "perNamespace (1) is used up for shop"),
        ("cluster", "x", "n2", "cluster (1) is used up"),
    ] {
        let mut cluster = limited(json!({"maxInFlight": {limit: 1}}));
        cluster.suggest("web-1", "n1");
        cluster.suggest(second, node);
        assert_eq!(cluster.settle(), ["web-1"]);
        cluster.fail_over();
        assert_eq!(cluster.after(100), ["web-1"]);
        assert_eq!(
            cluster.status(second),
            (Phase::Pending, &*format!("waiting: maxInFlight.{why}"))
        );
        cluster.replace("web-1");
        assert_eq!(cluster.settle(), ["web-1", second]);
        assert_eq!(cluster.status("web-1"), (Phase::Evicted, "evicted; its replacement is Ready"));
    }
}

#[test]
fn a_flight_needs_the_pod_gone_and_a_ready_replacement_or_the_timeout() {
    let mut cluster = limited(json!({"replacementTimeout": "70s"}));
    for (name, node) in [("web-1", "n1"), ("web-2", "n2"), ("web-3", "n3")] {
        cluster.suggest(name, node);
    }
    cluster.settle();
    cluster.put(pod("web-4", "n4"));
    assert_eq!(cluster.settle(), ["web-1"], "it is still terminating");
    cluster.remove("web-1");
    assert_eq!(cluster.settle(), ["web-1", "web-2"]);
    cluster.remove("web-2");
    cluster.put(Pod { ready: false, ..pod("web-5", "n4") });
    assert_eq!(cluster.after(99), ["web-1", "web-2"]);
    assert_eq!(cluster.after(1), ["web-1", "web-2", "web-3"]);
    assert_eq!(
        cluster.status("web-2").1,
        "evicted; no replacement became Ready within replacementTimeout"
    );
}

#[test]
fn the_rate_holds_across_a_failover() {
    let mut cluster = limited(json!({"maxPerMinute": 2}));
    for name in ["a", "b", "c"] {
        cluster.suggest(name, name);
    }
    assert_eq!(cluster.settle(), ["a", "b"]);
    cluster.remove("a");
    cluster.settle();
    cluster.fail_over();
    assert_eq!(cluster.after(60), ["a", "b"]);
    assert_eq!(cluster.status("c").1, "waiting: maxPerMinute (2) is used up");
    assert_eq!(cluster.after(1), ["a", "b", "c"]);
}

#[test]
fn hard_goes_first_and_then_the_oldest() {
    let mut cluster = limited(json!({"maxInFlight": {"cluster": 1}}));
    for name in ["old", "new", "raised"] {
        cluster.suggest(name, name);
        cluster.now += Duration::from_secs(1);
    }
    let raised = cluster.edit("raised", |spec, _| spec.urgency = Level::Hard);
    cluster.store.observe(raised);
    for name in ["raised", "old", "new"] {
        assert_eq!(cluster.settle().last(), Some(&name));
        cluster.remove(name);
    }
}

#[test]
fn a_blocked_suggestion_holds_up_no_other() {
    let mut cluster = limited(json!({"maxInFlight": {"cluster": 1}}));
    let selector = labels("app", "web").into_iter().collect();
    let (namespace, name) = ("shop".into(), "web".into());
    let budget = Budget { namespace, name, selector, desired_healthy: 1, ..Budget::default() };
    cluster.cache.set_budget("shop", "web", Some(budget));
    cluster.put(Pod { labels: labels("app", "web"), ready: false, ..pod("starting", "n2") });
    cluster.suggest_with(Pod { labels: labels("app", "web"), ..pod("budgeted", "n1") }, json!({}));
    cluster.answers.insert("refused".into(), EvictionResult::Refused("no".into()));
    cluster.suggest("refused", "n1");
    cluster.suggest("third", "n1");
    assert_eq!(cluster.settle(), ["third"]);
    assert_eq!(
        cluster.status("budgeted").1,
        "waiting: PDB web: 1 of 2 replicas are Ready; waiting for starting to become Ready"
    );

    cluster.remove("third");
    cluster.cache.set_budget("shop", "web", None);
    assert_eq!(cluster.settle(), ["third", "budgeted"]);
    cluster.remove("budgeted");
    cluster.answers.clear();
    assert_eq!(cluster.after(2), ["third", "budgeted", "refused"]);
}

#[test]
fn an_unanswered_eviction_keeps_its_budget_until_it_can_no_longer_land() {
    let mut cluster = limited(json!({}));
    cluster.answers.insert("a".into(), EvictionResult::Unclear("timed out".into()));
    cluster.suggest("a", "n1");
    cluster.suggest("b", "n1");
    cluster.settle();
    assert_eq!(cluster.after(14), NOBODY);
    assert_eq!(cluster.status("a").0, Phase::Evicting);
    cluster.put(Pod { terminating: true, ..pod("a", "n1") });
    assert_eq!(cluster.after(60), NOBODY);
    assert_eq!(cluster.status("a").0, Phase::Evicted);
}

#[test]
fn a_new_leader_judges_an_interrupted_eviction_again() {
    for withdrawn in [false, true] {
        let mut cluster = limited(json!({}));
        cluster.answers.insert("a".into(), EvictionResult::Unclear("the leader died".into()));
        cluster.suggest("a", "n1");
        cluster.settle();
        cluster.answers.clear();
        cluster.edit("a", |spec, _| spec.withdrawn = withdrawn);
        cluster.fail_over();
        assert_eq!(cluster.settle().len(), usize::from(!withdrawn));
        assert_eq!(
            cluster.status("a").0,
            if withdrawn { Phase::Withdrawn } else { Phase::Evicted }
        );
    }
}

#[test]
fn calls_grow_in_step_with_the_work() {
    let calls_each = |count: usize| {
        let mut cluster =
            limited(json!({"maxPerMinute": 10_000, "maxInFlight": {"perNamespace": 20}}));
        for index in 0..count {
            cluster.suggest(&format!("p{index}"), &format!("n{}", index / 2));
        }
        while cluster.settle().len() < count {
            let leaving: Vec<_> =
                cluster.pods.values().filter(|pod| pod.terminating).cloned().collect();
            leaving.iter().for_each(|pod| drop(cluster.remove(&pod.id.name)));
            cluster.now += Duration::from_millis(500);
        }
        cluster.calls.div_ceil(count)
    };
    assert!(calls_each(40) <= 6);
    assert!(calls_each(400) <= 6);
}

#[test]
fn a_replica_that_a_drain_has_taken_counts_against_the_workload() {
    let mut cluster = limited(json!({}));
    cluster.put(Pod { terminating: true, ..pod("web-1", "n1") });
    let replica = Some(("StatefulSet shop/web".into(), 2));
    cluster.drains.push(Departure {
        pod: "web-1".into(),
        replica,
        until: None,
        removal_sent: true,
    });
    cluster.suggest("web-2", "n2");
    assert_eq!(cluster.settle(), NOBODY);
    assert!(cluster.status("web-2").1.ends_with("StatefulSet shop/web, counting a drain"));
    cluster.replace("web-1");
    assert_eq!(cluster.settle(), ["web-2"]);
}

#[test]
fn time_without_sight_does_not_count_towards_the_replacement_timeout() {
    let mut cluster = limited(json!({"replacementTimeout": "70s"}));
    cluster.suggest("web-1", "n1");
    cluster.suggest("web-2", "n2");
    cluster.settle();
    cluster.remove("web-1");
    cluster.after(30);
    cluster.cache.set_stale(WatchedKind::Pods, None, cluster.now);
    cluster.now += Duration::from_secs(600);
    cluster.cache.set_current(WatchedKind::Pods, cluster.now);
    assert_eq!(cluster.after(69), ["web-1"]);
    assert_eq!(cluster.after(1), ["web-1", "web-2"]);
}
