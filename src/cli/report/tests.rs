use serde_json::json;

use super::judged::{JudgedRecord, RecordOutcome::*};
use super::*;
use crate::api::EvictionRecordSpec;

const DAY: i64 = 86_400;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// As the first release stores it.
fn record(second: i64, action: &str, pod: &str, resource: Option<&str>) -> EvictionRecordSpec {
    serde_json::from_value(json!({
        "action": action,
        "time": format!("{:.6}", at(second)),
        "nodeName": "a",
        "pod": {"namespace": "shop", "name": pod, "uid": pod, "workload": "Deployment/web"},
        "source": "any",
        "resource": resource,
        "level": "Hard",
        "method": "Kill",
        "reason": "it grew",
        "evidence": {"threshold": 300, "observed": 290, "usage": 900, "request": 0},
        "disruptionBudget": "Blocks",
    }))
    .unwrap()
}

fn memory(second: i64, action: &str, pod: &str) -> EvictionRecordSpec {
    record(second, action, pod, Some("memory"))
}

fn comparison(records: Vec<EvictionRecordSpec>) -> Comparison {
    Comparison::of(records, at(0), at(10 * DAY))
}

fn outcomes(entries: &[JudgedRecord]) -> Vec<(judged::RecordOutcome, Option<f64>)> {
    entries.iter().map(|entry| (entry.outcome, entry.lead_seconds)).collect()
}

#[test]
fn a_harm_is_foreseen_only_by_a_recent_alarm_for_its_node_and_resource() {
    let elsewhere =
        EvictionRecordSpec { node_name: "b".into(), ..memory(DAY - 5, "WouldEvict", "x") };
    for (alarm, expected) in [
        (memory(DAY - 90, "WouldEvict", "web"), Some(90.0)),
        (memory(DAY - 7200, "WouldEvict", "web"), Some(7200.0)),
        (memory(DAY - 90, "Suggested", "other"), Some(90.0)),
        (memory(DAY + 1, "WouldEvict", "web"), Some(0.0)),
        (record(DAY - 5, "WouldEvict", "web", None), Some(5.0)),
        (memory(DAY - 7200, "WouldEvict", "other"), None),
        (memory(DAY + 2, "WouldEvict", "web"), None),
        (record(DAY - 5, "WouldEvict", "web", Some("disk")), None),
        (record(DAY - 5, "WouldEvict", "other", None), None),
        (elsewhere, None),
    ] {
        let comparison = comparison(vec![memory(DAY, "OOMKilled", "web"), alarm.clone()]);
        let (harm, alarmed) = expected.map_or((Missed, NoHarm), |_| (Foreseen, HarmFollowed));
        assert_eq!(outcomes(&comparison.harms), [(harm, expected)], "{alarm:?}");
        assert_eq!(outcomes(&comparison.alarms), [(alarmed, expected)], "{alarm:?}");
    }
}

#[test]
fn an_alarm_for_the_same_pod_counts_first_even_from_before_the_period() {
    let alarms = [memory(-60, "WouldEvict", "web"), memory(5, "WouldEvict", "other")];
    let comparison = comparison(
        [&alarms[..], &[memory(10, "KubeletEvicted", "web"), memory(20, "OOMKilled", "third")]]
            .concat(),
    );
    assert_eq!(outcomes(&comparison.harms), [(Foreseen, Some(70.0)), (Foreseen, Some(15.0))]);
    assert_eq!(comparison.harms[1].named_instead.as_deref(), Some("shop/other"));
    assert_eq!(comparison.alarms.len(), 1);
}

#[test]
fn an_alarm_has_not_passed_if_it_was_acted_on_or_is_recent() {
    let comparison = comparison(vec![
        memory(1, "Suggested", "a"),
        memory(60, "Evicted", "a"),
        memory(90, "WouldEvict", "b"),
        memory(10 * DAY - 60, "WouldEvict", "c"),
    ]);
    assert_eq!(
        outcomes(&comparison.alarms),
        [ActedOn, ActedOn, NoHarm, TooRecent].map(|it| (it, None))
    );
    let text = render::for_people(&comparison, "");
    let rows: Vec<_> =
        text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    assert!(rows.contains(&"shop Deployment/web 2 1 1 4 1 any".into()), "{text}");
}

#[test]
fn harm_after_another_pods_eviction_is_a_miss_even_if_the_clocks_differ() {
    let comparison = comparison(vec![
        memory(100, "Suggested", "a"),
        memory(98, "Evicted", "a"),
        memory(900, "OOMKilled", "b"),
    ]);
    assert_eq!(outcomes(&comparison.alarms), [(ActedOn, None); 2]);
    assert_eq!(outcomes(&comparison.harms), [(Missed, None)]);
}

/// It expects the kill 100 s later.
fn warning(second: i64, action: &str, pod: &str) -> EvictionRecordSpec {
    let due_at = Some(k8s_openapi::apimachinery::pkg::apis::meta::v1::Time(at(second + 100)));
    EvictionRecordSpec {
        source: "containerLimits".into(),
        due_at,
        ..record(second, action, pod, None)
    }
}

#[test]
fn a_warning_prevents_only_the_next_kill_at_its_own_pods_limit() {
    let kill = |second, pod| record(second, "OOMKilled", pod, None);
    let comparison = comparison(vec![
        warning(10, "WouldEvict", "leak"),
        kill(100, "leak"),
        kill(200, "leak"),
        memory(290, "WouldEvict", "sudden"),
        kill(300, "sudden"),
        warning(400, "WouldEvict", "levelled"),
        memory(450, "OOMKilled", "levelled"),
        warning(500, "Evicted", "late"),
        kill(505, "late"),
        warning(10 * DAY - 200, "WouldEvict", "recent"),
    ]);
    let missed = (Missed, None);
    assert_eq!(outcomes(&comparison.limit_kills), [(Foreseen, Some(90.0)), missed, missed, missed]);
    let warnings = comparison.alarms.iter().filter(|it| it.record.is_of_own_limit());
    assert_eq!(
        Vec::from_iter(warnings.map(|it| it.outcome)),
        [HarmFollowed, NoHarm, ActedOn, TooRecent]
    );
    let text = render::for_people(&comparison, "");
    assert!(
        text.contains("4 OOM-killed; containerLimits would have prevented 1 (median 1m30s ahead)"),
        "{text}"
    );
    assert!(text.contains("1 followed by a kill, 1 false, 1 too recent to tell"), "{text}");
    assert!(text.contains("0 evicted by the kubelet, 1 OOM-killed by the kernel"), "{text}");
}

#[test]
fn a_node_that_has_lost_records_of_the_period_is_named() {
    let of = |seconds: std::ops::Range<i64>| {
        comparison(seconds.map(|it| memory(it, "WouldEvict", "a")).collect())
    };
    assert!(render::for_people(&of(1..101), "").contains("their newest 100 records: a\n"));
    assert!(of(1..100).full_nodes.is_empty() && of(-1..99).full_nodes.is_empty());
}

#[test]
fn other_peoples_text_stays_text() {
    let reason = "=cmd|\"/c calc\"!A1\n\x1b[2J".into();
    let comparison =
        comparison(vec![EvictionRecordSpec { reason, ..memory(1, "WouldEvict", "1e5") }]);
    let csv = render::csv(&comparison).unwrap();
    let row = csv.lines().nth(1).unwrap();
    assert!(
        row.contains(r#","'1e5","#) && row.contains(r#","'=cmd|""/c calc""!A1\n\u{1b}[2J""#),
        "{row}"
    );
    assert!(!render::for_people(&comparison, "").contains('\x1b'));
}

#[test]
fn a_suggestions_end_is_listed_with_its_decision_and_is_no_second_alarm() {
    let with = |suggestion, record| EvictionRecordSpec {
        suggestion: serde_json::from_value(suggestion).unwrap(),
        ..record
    };
    let denial = json!({"name": "s", "uid": "s", "decision": "Denied", "decidedBy": "alice", "decisionReason": "=1"});
    let comparison = comparison(vec![
        with(json!({"name": "s", "uid": "s"}), memory(1, "Suggested", "web")),
        with(denial, memory(60, "Denied", "web")),
        memory(91, "OOMKilled", "web"),
    ]);
    assert_eq!(outcomes(&comparison.alarms), [(HarmFollowed, Some(90.0))]);
    assert_eq!(outcomes(&comparison.harms), [(Foreseen, Some(90.0))]);
    assert_eq!((comparison.workloads[0].suggested, comparison.workloads[0].evicted), (1, 0));
    let text = Vec::from_iter(render::for_people(&comparison, "").split_whitespace()).join(" ");
    assert!(text.contains("a shop/web Denied Denied alice =1"), "{text}");
    let csv = render::csv(&comparison).unwrap();
    assert_eq!(
        csv.lines().filter(|it| it.ends_with(r#""Denied","Denied","alice","'=1""#)).count(),
        2
    );
}
