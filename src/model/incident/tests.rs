use serde_json::{Value, json};

use super::*;

const MIB: i64 = 1 << 20;

fn record(name: &str, second: u32, spec: Value, status: Value) -> Record {
    let mut whole = json!({
        "action": "Evicted", "time": format!("2026-03-01T10:00:{second:02}.000000Z"),
        "nodeName": "node1", "source": "memory.available", "level": "Soft", "method": "Evict",
        "pod": {"namespace": "shop", "name": "web-1", "uid": "u", "workload": "Deployment/web"},
        "reason": "it leaked",
    });
    whole.as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
    serde_json::from_value(json!({"name": name, "spec": whole, "status": status})).unwrap()
}

fn picture() -> Value {
    let mib = |curve: [i64; 4]| curve.map(|it| it * MIB);
    json!({
        "time": "2026-03-01T10:00:00.000000Z", "signal": "memory.available",
        "capacity": 2048 * MIB, "stepMillis": 60_000, "room": mib([900, 900, 600, 290]),
        "victim": {"namespace": "shop", "name": "web-1", "priority": 0, "request": 144 * MIB,
                   "usage": mib([120, 120, 420, 730])},
        "candidates": [{"namespace": "data", "name": "redis-0", "priority": 5, "request": 0,
                        "usage": mib([200, 201, 200, 200])}],
        "protected": [{"namespace": "logs", "name": "ship", "usage": 50 * MIB,
                       "why": "protected: DaemonSet pod"}],
        "moreProtected": 2,
        "policy": {"name": "default", "mode": "Enforce", "levels": [
            {"level": "Soft", "threshold": 300 * MIB, "mode": "Enforce", "method": "Evict"}]},
    })
}

fn lines(incident: &Incident) -> Vec<&str> {
    incident.sections.iter().flat_map(|it| &it.lines).map(String::as_str).collect()
}

#[test]
fn a_picture_is_told_in_whole_sentences() {
    let after = json!({"after": {"time": "2026-03-01T10:00:12.000000Z", "room": [1020 * MIB]}});
    let incident = Incident::of(&record("a", 0, json!({"picture": picture()}), after), &[]);
    assert_eq!(
        incident.summary,
        "On 2026-03-01 at 10:00:00 UTC, bailiff evicted the pod shop/web-1 (Deployment/web) on the node node1."
    );
    assert_eq!(
        lines(&incident),
        [
            "it leaked.",
            "Before: memory.available fell from 900Mi to 290Mi in 2m, of 2Gi in all.",
            "After: 12s later, it was 1020Mi.",
            "shop/web-1: its usage grew from 120Mi to 730Mi in 2m (request 144Mi, priority 0).",
            "After: it no longer ran on the node.",
            "data/redis-0: its usage stayed near 200Mi for 3m (no request, priority 5).",
            "logs/ship held 50Mi (protected: DaemonSet pod).",
            "2 smaller pods are not listed.",
            "The EvictionPolicy was default, in mode Enforce.",
            "The soft threshold of memory.available was 300Mi (mode Enforce, method Evict).",
        ]
    );
}

#[test]
fn a_pod_that_has_stopped_growing_is_not_said_to_grow_all_along() {
    let mut picture = picture();
    picture["candidates"][0]["usage"] = json!([0, 200 * MIB, 200 * MIB, 200 * MIB]);
    let incident = Incident::of(&record("a", 0, json!({"picture": picture}), json!({})), &[]);
    let text = lines(&incident).join("\n");
    assert!(text.contains("grew from 0 to 200Mi, and then stayed there for 2m"), "{text}");
}

#[test]
fn a_released_record_is_told_without_a_picture() {
    let incident = Incident::of(&record("a", 0, json!({}), json!({})), &[]);
    assert_eq!(lines(&incident), ["it leaked.", "This record has no picture of the node."]);
}

#[test]
fn the_record_of_a_suggestion_tells_how_that_one_ended() {
    let asked = |uid| json!({"action": "Suggested", "picture": picture(), "suggestion": {"name": uid, "uid": uid}});
    let denied = json!({"action": "Denied", "suggestion": {"name": "s1", "uid": "s1",
        "decision": "Denied", "decidedBy": "alice", "decisionReason": "not\x1b[2J now"}});
    let all = [
        record("second", 30, asked("s2"), json!({})),
        record("denial", 9, denied, json!({})),
        record("first", 0, asked("s1"), json!({})),
    ];
    let (first, second) = (Incident::of(&all[2], &all), Incident::of(&all[0], &all));
    assert_eq!((first.action, second.action), (RecordedAction::Denied, RecordedAction::Suggested));
    assert!(
        lines(&first).contains(&"The suggestion shop/s1 was denied by alice: not\\u{1b}[2J now.")
    );
    assert!(first.picture.is_some());
    let order: Vec<_> = first.timeline.iter().map(|it| it.record.as_str()).collect();
    assert_eq!(order, ["first", "denial", "second"]);
}

#[test]
fn the_room_after_a_suggestion_is_not_given_as_the_room_after_its_eviction() {
    let suggestion = json!({"name": "s", "uid": "s"});
    let after = json!({"after": {"time": "2026-03-01T10:00:30.000000Z", "room": [1]}});
    let asked = json!({"action": "Suggested", "picture": picture(), "suggestion": suggestion});
    let all = [
        record("a", 0, asked, after),
        record("b", 50, json!({"suggestion": suggestion}), json!({})),
    ];
    let incident = Incident::of(Incident::main_record(all.iter()).unwrap(), &all);
    assert_eq!((incident.record.as_str(), incident.after), ("b", None));
}

#[test]
fn figures_at_the_ends_of_their_range_are_told_without_a_panic() {
    for curve in [vec![], vec![i64::MIN], vec![i64::MIN, i64::MAX], vec![i64::MAX, -1, i64::MIN]] {
        for step in [i64::MIN, 0, i64::MAX] {
            let mut picture = picture();
            (picture["room"], picture["stepMillis"]) = (json!(curve), json!(step));
            let incident =
                Incident::of(&record("a", 0, json!({"picture": picture}), json!({})), &[]);
            assert_eq!(lines(&incident)[1].starts_with("Before"), !curve.is_empty());
        }
    }
}
