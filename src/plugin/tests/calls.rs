//! What each call is sent, and what its reply means.

use std::collections::BTreeSet;

use futures::future::BoxFuture;
use kube::core::Selector;

use super::scripted::*;
use super::*;
use crate::api::{Level, TaintEffect};
use crate::model::Budget;
use crate::model::{Basis, Owner, PROTECT_KEY};
use crate::plugin::BudgetSource;

fn protected(name: &str) -> Pod {
    Pod { labels: [(PROTECT_KEY.into(), "true".into())].into(), ..pod(name) }
}

#[tokio::test]
async fn active_pods_arrive_byte_for_byte() {
    let mut rig = TestHost::new();
    let whole = pod_named("a").bytes(999, "a field from a later Kubernetes");
    rig.node = node([
        Pod { wire: whole.0.clone().into(), ..pod("a") },
        Pod { terminating: true, containers: vec![Default::default()], ..pod("leaving") },
        Pod { terminating: true, ..pod("stopped") },
        Pod { finished: true, ..pod("done") },
        Pod { priority: 2_000_000_000, ..pod("critical") },
    ]);
    let plugin = rig.plugin("p").await;
    rig.round("p", 2).await;
    for method in ["GetEvictPods", "ThresholdMet"] {
        let request = &plugin.calls(method)[0];
        assert_eq!(request.uids(), ["a", "leaving"]);
        assert_eq!(request.all(1)[0], whole);
    }
    assert!(plugin.calls("GetTopEvictionPods").is_empty());
}

#[tokio::test]
async fn force_and_deletion_options_keep_their_meaning() {
    let mut rig = TestHost::new();
    rig.node = node(["own", "empty", "set", "negative", "huge"].map(pod));
    let plugin = rig.plugin("p").await;
    let grace = |seconds| Wire::EMPTY.int(1, seconds);
    let entries = [
        entry("own").bytes(2, "a\x1b[2J\nb").bytes(5, "another-plugin"),
        entry("empty").bytes(3, Wire::EMPTY),
        entry("set"),
        entry("set").bytes(3, grace(7)).int(4, 1),
        entry("negative").bytes(3, grace(-1)),
        entry("huge").bytes(2, "é".repeat(9999)).bytes(3, grace(i64::MAX)),
    ];
    plugin.answer("GetEvictPods", list(entries));
    rig.round("p", 2).await;
    let victims = &rig.now().victims;
    let seen: Vec<_> =
        victims.iter().map(|v| (&*v.pod, v.level, v.grace.map(|g| g.as_secs()))).collect();
    let (soft, hard) = (Level::Soft, Level::Hard);
    assert_eq!(
        seen,
        [
            ("own", soft, None),
            ("empty", soft, Some(0)),
            ("set", hard, Some(7)),
            ("huge", soft, Some(604_800))
        ]
    );
    assert_eq!((&*victims[0].plugin, &*victims[0].reason), ("p", "a\\u{1b}[2J\\nb"));
    assert_eq!((&*victims[1].reason, victims[3].reason.len()), ("no reason given", 300));
    assert_eq!(rig.metric("rejections_total", &["negative_grace"]), 1.0);
}

#[tokio::test]
async fn only_our_own_copy_of_a_pod_counts() {
    let mut rig = TestHost::new();
    let critical = Pod { priority: 2_000_000_000, ..pod("critical") };
    rig.node = node([pod("a"), critical, protected("soft"), protected("hard")]);
    let plugin = rig.plugin("p").await;
    let by_name = Wire::EMPTY.bytes(1, Wire::EMPTY.bytes(1, "a").bytes(3, "default"));
    let entries = [
        entry("on-another-node"),
        Wire::EMPTY.bytes(1, by_name),
        Wire::EMPTY.bytes(1, [0xff; 9]),
        Wire::EMPTY,
        entry("critical").int(4, 1),
        entry("soft"),
        entry("hard").int(4, 1),
    ];
    plugin.answer("GetEvictPods", list(entries));
    rig.round("p", 2).await;
    assert_eq!(rig.victims(), ["hard"]);
    let counts = ["unknown_pod", "exempt_pod", "protected_pod"]
        .map(|why| rig.metric("rejections_total", &[why]));
    assert_eq!(counts, [4.0, 1.0, 1.0]);
    assert!(rig.problem("p").contains("default/critical is exempt: system-critical priority"));
}

#[tokio::test]
async fn a_hard_threshold_yields_one_victim_after_its_grace() {
    let mut rig = TestHost::new();
    rig.node = node([pod("a"), pod("b"), protected("c")]);
    let plugin = rig.plugin("p").await;
    plugin.answer("ThresholdMet", met(HARD_MET).int(6, 2));
    plugin.answer(
        "GetTopEvictionPods",
        list(["c", "b", "a"].map(pod_named)).bytes(2, Wire::EMPTY.int(1, 9)),
    );
    rig.round("p", 2).await;
    rig.round("p", 2).await;
    plugin.answer(
        "ThresholdMet",
        ScriptedAnswer::Status(tonic::Code::Internal, "starts the time again"),
    );
    rig.round("p", 2).await;
    plugin.answer("ThresholdMet", met(SOFT_MET).int(6, 2));
    rig.round("p", 2).await;
    plugin.answer("ThresholdMet", met(HARD_MET).int(6, 2));
    rig.round("p", 2).await;
    assert!(plugin.calls("GetTopEvictionPods").is_empty());

    rig.round("p", 3).await;
    let [request] = &plugin.calls("GetTopEvictionPods")[..] else { panic!("not one call") };
    assert_eq!((request.uids().len(), request.number(2), &*request.text(3)), (3, 1, "load"));
    let [victim] = &rig.now().victims[..] else { panic!("not one victim") };
    assert_eq!((&*victim.pod, victim.level, victim.basis), ("b", Level::Hard, Basis::Threshold));
    assert_eq!(victim.grace, Some(Duration::from_secs(9)));
    assert_eq!(victim.reason, "load is 0.75, against a threshold of 0.5");
    assert_eq!(rig.metric("rejections_total", &["over_top_n"]), 2.0);

    plugin.answer("ThresholdMet", Wire::EMPTY);
    rig.round("p", 2).await;
    assert!(rig.victims().is_empty());
}

#[tokio::test]
async fn a_threshold_shows_its_cause_and_whether_the_plugin_names_nobody() {
    let mut rig = TestHost::new();
    let plugin = rig.plugin("p").await;
    let threshold = |rig: &TestHost| rig.status("p").unwrap().threshold;
    let cause = format!("a\nbackup {}", "x".repeat(999));
    plugin.answer("ThresholdMet", met(HARD_MET).int(6, 1).bytes(100, cause));
    rig.round("p", 2).await;
    let early = threshold(&rig).unwrap();
    assert!(early.to_string().starts_with("load is 0.75, against a threshold of 0.5: a\\nbackup"));
    assert_eq!((early.cause.unwrap().len(), early.no_victim), (300, false));

    let answers = [
        (Wire::EMPTY.into(), true),
        (ScriptedAnswer::Status(tonic::Code::Internal, "no answer"), false),
        (list([pod_named("a")]).into(), false),
    ];
    for (answer, no_victim) in answers {
        plugin.answer("GetTopEvictionPods", answer);
        rig.round("p", 3).await;
        assert_eq!(threshold(&rig).unwrap().no_victim, no_victim);
    }

    plugin.answer(
        "ThresholdMet",
        ScriptedAnswer::Status(tonic::Code::Internal, "the kernel has no PSI"),
    );
    rig.round("p", 2).await;
    assert!(rig.is("p", Health::Failing) && rig.problem("p").ends_with("the kernel has no PSI"));
    assert_eq!(threshold(&rig), None);
}

#[tokio::test]
async fn a_soft_threshold_has_victims_only_by_consent() {
    let mut rig = TestHost::new();
    let plugin = rig.plugin("p").await;
    plugin.answer("ThresholdMet", met(SOFT_MET));
    plugin.answer("GetTopEvictionPods", list(["b", "a"].map(pod_named)).bytes(2, Wire::EMPTY));
    rig.round("p", 3).await;
    assert_eq!(plugin.calls("GetTopEvictionPods")[0].number(2), 0);
    assert!(rig.victims().is_empty() && rig.problem("p").contains("softThresholdVictims"));
    assert!(!rig.status("p").unwrap().threshold.unwrap().no_victim, "none was asked for");

    rig.node.policy = policy(json!({"plugins": {"p": {"softThresholdVictims": true}}}));
    rig.round("p", 3).await;
    assert_eq!(rig.victims(), ["b", "a"]);
    assert!(rig.now().victims.iter().all(|v| v.level == Level::Soft && v.grace.is_none()));
}

struct FixedBudgets(Result<Vec<Budget>, String>);

impl BudgetSource for FixedBudgets {
    fn of(&self, _: BTreeSet<String>) -> BoxFuture<'_, Result<Vec<Budget>, String>> {
        Box::pin(std::future::ready(self.0.clone()))
    }
}

#[tokio::test]
async fn candidates_come_back_with_their_records() {
    let budget = |namespace: &str, disruptions_allowed| Budget {
        namespace: namespace.into(),
        selector: Selector::from_iter([("app", "web")]),
        disruptions_allowed,
        current_healthy: 4,
        desired_healthy: 3,
        expected_pods: 5,
        ..Budget::default()
    };
    let budgets = vec![budget("other", 0), budget("default", 2), budget("default", 1)];
    let mut rig = TestHost::with(|host| host.budgets = Some(Box::new(FixedBudgets(Ok(budgets)))));
    let owner = Some(Owner { kind: "StatefulSet".into(), name: "web".into(), ..Owner::default() });
    let web = Pod { labels: [("app".into(), "web".into())].into(), owner, ..pod("a") };
    let (workload, others) = (web.workload().unwrap(), [pod("b"), pod("c")]);
    rig.node = node(others.into_iter().chain([web]));
    rig.node.evictions = [0, 2900, 3500, 3590]
        .map(|s| (workload.clone(), rig.node.at + Duration::from_secs(s)))
        .into();
    rig.node.at += Duration::from_secs(3600);
    let plugin = rig.plugin("p").await;
    plugin.answer("ThresholdMet", met(HARD_MET).bytes(8, pod_named("a")).bytes(8, pod_named("b")));
    plugin.answer("GetTopEvictionPods", list([pod_named("c")]));
    rig.round("p", 3).await;

    let request = &plugin.calls("GetTopEvictionPods")[0];
    assert_eq!(request.uids(), ["a", "b"]);
    let [a, b] = &request.all(4)[..] else { panic!("not two records") };
    let figures = |record: &Wire| [2, 4, 5, 6, 7].map(|field| record.number(field));
    assert_eq!((&*a.text(1), figures(a), figures(b)), ("a", [1, 1, 4, 3, 5], [0; 5]));
    let buckets = a.all(3)[0].all(1);
    assert_eq!(buckets.iter().map(|b| b.number(3)).collect::<Vec<_>>(), [0, 0, 0, 0, 1, 2]);
    assert_eq!(buckets[5].number(1) + buckets[5].number(2), rig.node.since_epoch().as_secs());
    assert!(rig.victims().is_empty() && rig.problem("p").contains("not among its candidates"));

    rig.restart(|host| host.budgets = Some(Box::new(FixedBudgets(Err("forbidden".into())))));
    rig.rounds_until(|_| plugin.calls("GetTopEvictionPods").len() > 1).await;
    assert_eq!(plugin.calls("GetTopEvictionPods")[1].all(4), []);
    assert!(rig.metric("record_failures_total", &[]) > 0.0);
}

#[tokio::test]
async fn candidates_that_are_all_unknown_do_not_widen_to_every_pod() {
    let mut rig = TestHost::new();
    let plugin = rig.plugin("p").await;
    plugin.answer("ThresholdMet", met(HARD_MET).bytes(8, pod_named("gone")));
    rig.round("p", 2).await;
    rig.round("p", 2).await;
    assert!(plugin.calls("GetTopEvictionPods").is_empty());
}

#[tokio::test]
async fn conditions_become_taint_requests() {
    let mut rig = TestHost::new();
    let plugin = rig.plugin("p").await;
    let taints = |rig: &TestHost| {
        rig.now().taints.iter().map(|t| (t.key.clone(), t.effect)).collect::<Vec<_>>()
    };
    plugin.answer("ThresholdMet", Wire::EMPTY.bytes(7, condition("NotMet", "NoSchedule")));
    for unfit in [
        Wire::EMPTY.bytes(2, "NoSchedule").bytes(3, "False"),
        condition("Cnr", "NoSchedule").int(1, 1),
        condition("a/b", "NoSchedule"),
        condition("", "NoSchedule"),
        condition("Typo", "noschedule"),
    ] {
        plugin.answer("GetEvictPods", Wire::EMPTY.bytes(2, unfit));
        rig.round("p", 2).await;
    }
    assert_eq!((taints(&rig), rig.metric("rejections_total", &["bad_condition"])), (vec![], 4.0));

    plugin.answer("GetEvictPods", Wire::EMPTY.bytes(2, condition("Hot", "NoExecute")));
    plugin.answer(
        "ThresholdMet",
        met(SOFT_MET).int(6, 999).bytes(7, condition("Busy", "NoSchedule")),
    );
    rig.round("p", 2).await;
    let key = |name| format!("bailiff.dev/plugin-{name}");
    assert_eq!(
        taints(&rig),
        [(key("Hot"), TaintEffect::NoExecute), (key("Busy"), TaintEffect::NoSchedule)]
    );
    assert_eq!(rig.metric("rejections_total", &["no_execute"]), 1.0);

    for name in ["3", "4", "5"] {
        plugin.answer("GetEvictPods", Wire::EMPTY.bytes(2, condition(name, "NoSchedule")));
        rig.round("p", 2).await;
    }
    assert_eq!(
        (taints(&rig).len(), rig.metric("rejections_total", &["too_many_conditions"])),
        (4, 1.0)
    );
}

#[tokio::test]
async fn an_unimplemented_method_is_no_fault_unless_both_are() {
    let mut rig = TestHost::new();
    let plugin = rig.plugin("p").await;
    let missing = ScriptedAnswer::Status(tonic::Code::Unimplemented, "");
    plugin.answer("GetEvictPods", missing.clone());
    rig.round("p", 2).await;
    rig.round("p", 1).await;
    assert!(rig.is("p", Health::Healthy) && plugin.calls("GetEvictPods").len() == 1);
    plugin.answer("ThresholdMet", missing);
    rig.round("p", 1).await;
    assert!(rig.is("p", Health::Failing) && rig.problem("p").contains("neither"));
}

#[tokio::test]
async fn a_stale_snapshot_starts_no_round() {
    let mut rig = TestHost::new();
    let plugin = rig.plugin("p").await;
    let stale = NodeSnapshot { valid_until: rig.node.at, ..node([pod("stale")]) };
    rig.snapshots.send_replace(Arc::new(stale));
    tokio::time::sleep(Duration::from_millis(20)).await;
    rig.round("p", 2).await;
    assert_eq!(plugin.calls("GetEvictPods")[0].uids(), ["a", "b", "c"]);
}
