use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::gather::{Controller, Facts, Scoped};
use super::nodes::NodeStatus;
use super::render::screen;
use super::summary::{StatusSummary, StatusVerdict};
use crate::cluster::Suggestion;

fn now() -> Timestamp {
    "2026-03-01T10:00:00Z".parse().unwrap()
}

fn level(level: &str, mib: u64, mode: &str, available: u64) -> Value {
    let state = if available < mib { "Crossed" } else { "Clear" };
    json!({"level": level, "threshold": mib << 20, "judgedBy": "Kernel", "mode": mode, "method": "Evict", "state": state})
}

fn node(name: &str, available: u64, [soft, hard]: [u64; 2], warnings: &[&str]) -> NodeStatus {
    let levels =
        [level("Soft", soft, "Enforce", available), level("Hard", hard, "Enforce", available)];
    let memory = json!({"signal": "memory.available", "capacity": 1, "available": available << 20, "levels": levels});
    let report = json!({"node": name, "policy": "default", "mode": "Enforce", "warnings": warnings, "signals": [memory]});
    NodeStatus::Answered(serde_json::from_value(report).unwrap())
}

fn object(name: &str, parts: Value) -> DynamicObject {
    let metadata =
        json!({"name": name, "namespace": "shop", "creationTimestamp": "2026-03-01T09:48:00Z"});
    DynamicObject { types: None, metadata: serde_json::from_value(metadata).unwrap(), data: parts }
}

fn facts(nodes: Vec<NodeStatus>) -> Facts {
    Facts {
        nodes: Ok(nodes),
        missing: Ok(Vec::new()),
        controller: Ok(Controller::Leads),
        pauses: Ok(Vec::new()),
        suggestions: Ok(Scoped { items: Vec::new(), only_in: None }),
        maintenances: Ok(Vec::new()),
        records: Ok(Scoped { items: Vec::new(), only_in: None }),
    }
}

fn lines(facts: &Facts, shows_all: bool) -> Vec<String> {
    let nodes = facts.nodes.as_deref().unwrap_or_default();
    let text = screen(&StatusSummary::of(facts, now()), nodes, shows_all);
    text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

#[test]
fn each_node_shows_its_nearest_thresholds_and_where_modes_differ() {
    let report = json!({"node": "a", "policy": "batch", "mode": "Enforce", "warnings": ["no PSI"], "signals": [
        {"signal": "memory.available", "capacity": 1, "available": 400 << 20,
         "levels": [level("Soft", 450, "DryRun", 400), level("Hard", 300, "Enforce", 400)]},
        {"signal": "nodefs.available", "capacity": 1, "available": 900 << 20, "levels": [level("Hard", 100, "DryRun", 900)]},
    ]});
    let silent = NodeStatus::Silent { node: "b".into(), error: "refused\n".into() };
    let all = facts(vec![NodeStatus::Answered(serde_json::from_value(report).unwrap()), silent]);
    let first =
        "a batch Enforce -50Mi (soft DryRun, hard Enforce) - 800Mi (DryRun) memory pressure";
    assert_eq!(
        lines(&all, false)[10..],
        [first, "b - - - - - no answer", "", "b: refused", "a: no PSI"]
    );
}

#[test]
fn all_is_well_only_if_every_part_could_be_read() {
    let mut all = facts(vec![node("a", 900, [450, 300], &[])]);
    assert_eq!(lines(&all, false)[0], "All is well.");
    all.records = Ok(Scoped { items: Vec::new(), only_in: Some("shop".into()) });
    assert_eq!(StatusSummary::of(&all, now()).verdict, StatusVerdict::Unknown);
    all.pauses = Err("you may not list evictionpauses".into());
    assert_eq!(lines(&all, false)[2], "Pauses: unknown: you may not list evictionpauses");
    all.missing = Ok(vec!["b".into()]);
    assert_eq!(lines(&all, false)[0], "Needs attention: 1 agent missing.");
}

#[test]
fn a_thousand_nodes_in_every_kind_of_trouble_fit_one_screen_with_the_worst_first() {
    let mut nodes: Vec<_> = (0..1000)
        .map(|it| node(&format!("n{it}"), 1000 + it, [450, 300], &[&format!("w{it}")]))
        .collect();
    nodes[700] = node("far-past-soft", 400, [2000, 300], &[]);
    nodes[800] = node("past-hard", 299, [450, 300], &[]);
    nodes[900] = NodeStatus::Silent { node: "silent".into(), error: "refused".into() };
    let many =
        |parts: Value| Vec::from_iter((0..500).map(|it| object(&format!("o{it}"), parts.clone())));
    let message =
        "waiting: a decision; automatic approval is halted: 9 of the 20 nodes are under pressure";
    let suggestions = many(json!({"status": {"message": message}}));
    let victim = |it| {
        json!({"action": "Evicted", "time": "2026-03-01T09:00:00.000000Z", "nodeName": "n1",
        "source": "memory.available", "pod": {"namespace": "shop", "name": "web\x1b[2J", "uid": format!("{it}")}})
    };
    let victims = (0..500).map(|it| serde_json::from_value(victim(it)).unwrap());
    let all = Facts {
        missing: Ok((0..50).map(|it| format!("m{it}")).collect()),
        pauses: Ok(many(json!({"spec": {"reason": "x\n".repeat(500)}}))),
        suggestions: Ok(Scoped {
            items: suggestions.iter().map(Suggestion::from).collect(),
            only_in: None,
        }),
        maintenances: Ok(many(
            json!({"spec": {"nodeName": "n2"}, "status": {"conditions": [{"reason": "Blocked"}]}}),
        )),
        records: Ok(Scoped { items: victims.collect(), only_in: None }),
        ..facts(nodes)
    };
    let screen = lines(&all, false);
    let text = screen.join("\n");
    assert!(screen.len() <= 24 && screen.iter().all(|line| line.len() < 200), "{text}");
    assert!(
        screen[13].starts_with("past-hard ") && screen[14].starts_with("far-past-soft "),
        "{text}"
    );
    for words in [
        "Modes: Enforce on 999 nodes (default)",
        "999 of 1000 answer; no answer on silent; missing on m0, m1, m2 and 47 more",
        "running; automatic approval is halted: 9 of the 20 nodes",
        "500 wait for a decision; the oldest is shop/o0 (12m)",
        "500 drains stuck",
        "500 pods evicted by bailiff",
        "shop/web\\u{1b}[2J: Evicted on n1, 1h ago",
        "silent: refused",
    ] {
        assert!(text.contains(words), "{words} in {text}");
    }
    assert!(lines(&all, true).len() > 1990);
}

#[test]
fn a_suggestion_that_is_decided_waits_for_no_decision_even_if_no_controller_has_seen_it() {
    let decided = |decision: &str| {
        let status = json!({"status": {"phase": "Pending", "decision": decision}});
        Suggestion::from(&object(decision, status))
    };
    let mut all = facts(vec![node("a", 900, [450, 300], &[])]);
    all.suggestions =
        Ok(Scoped { items: ["Approved", "Denied"].map(decided).into(), only_in: None });
    let screen = lines(&all, false);
    assert_eq!([&screen[0], &screen[5]], ["All is well.", "Suggestions: 1 is approved"]);
}
