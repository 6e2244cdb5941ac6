//! The console in Chromium. Each test sets a scene for one script of tests/console.

use serde_json::json;

use crate::support::{
    Agent, BAILIFF, Court, Hog, SYSTEM_NAMESPACE, Scene, hand_back, items, kubectl, program, until,
};

fn with_paper_nodes(scene: Scene, count: usize) -> Court {
    let court = Court::new(scene);
    hand_back(&court, &court.paper_nodes(count));
    let kinds = "nodes,clusterroles,clusterrolebindings";
    court.afterwards(kubectl(&format!("delete {kinds} --selector console={}", court.namespace)));
    court
}

fn browse(court: &Court, script: &str) {
    let python =
        program("target/python/venv/bin/python3", &format!("-B tests/console/{script}.py"));
    python.arg(BAILIFF).arg(&court.namespace).exits(0);
}

#[test]
fn a_drain_does_only_what_was_confirmed_and_nothing_old_passes_for_current() {
    browse(&with_paper_nodes(Scene::on_one_node("drains"), 2), "drains");
}

#[test]
fn decisions_are_found_afterwards_and_offered_only_to_those_who_may_make_them() {
    browse(&with_paper_nodes(Scene::on_one_node("decisions"), 1), "decisions");
}

#[test]
fn the_worst_node_is_first_and_has_a_chart_until_the_api_server_stops() {
    let court = with_paper_nodes(Scene::on_whole_cluster("store"), 1);
    let levels = json!({"soft": {"threshold": "1000Mi"}, "hard": {"threshold": "700Mi"}});
    court.policy(json!({"mode": "DryRun", "signals": {"allocatableMemory.available": levels}}));
    let pods = [("node2", "web", 1080), ("node3", "queue", 1200), ("node4", "importer", 1430)];
    court.apply(pods.map(|(node, name, mib)| {
        Hog::new(name, &format!("mem {mib} 150")).with("nodeName", node).requests("64Mi").pod()
    }));
    until("node4 has named a pod", || !items(&Agent::of("node4").explain()["victims"]).is_empty());
    court.afterwards(kubectl(&format!(
        "delete evictionpause {} --ignore-not-found",
        court.namespace
    )));
    let controller = format!("--namespace {SYSTEM_NAMESPACE} deployment/bailiff-controller");
    court.afterwards(kubectl(&format!("rollout status {controller} --timeout 150s")));
    court.afterwards(kubectl(&format!("scale {controller} --replicas 2")));
    court.afterwards(program("tests/lab/lab", "api start"));
    browse(&court, "pressure");
    kubectl("wait nodes node1 node2 node3 node4 --for condition=Ready --timeout 120s").succeeds();
}
