//! Drains while the controller's picture of the cluster is out of date.
//!
//! An outage takes minutes, so its steps run in the scene of `outages`.

use serde_json::json;

use crate::drain::{deploy_on, plain, whole_cluster};
use crate::maintenance::pod;
use crate::support::{
    Court, await_stage, bailiff, budget, hand_back, kill_leader, kubectl, maintenance,
    maintenance_manifest, managed, until,
};

const NEVER: &str = "PDB pair: 2 of 2 replicas are Ready; it needs 2, so it can never allow one";

/// Starts a drain that a budget blocks for good, and returns the pods that it must leave alone.
pub fn block_a_drain(court: &Court, node: &str) -> Vec<String> {
    deploy_on(court, node, &[("pair", 2, 0)]);
    let mut both = budget("pair", "pair");
    both["spec"]["minAvailable"] = 2.into();
    court.apply([both]);
    let pods = court.untouched_pods();
    until("the budget has counted the pods", || {
        court.kubectl("get pdb pair --output jsonpath={.status.currentHealthy}").succeeds() == "2"
    });
    bailiff(&format!("drain {node} --wait=false --pod-selector"))
        .arg("app in (pair,late)")
        .succeeds();
    await_stage(node, "Blocked", NEVER);
    pods
}

/// Once it has taken a newcomer, the drain has been at work again.
pub fn the_drain_goes_on_and_is_still_blocked(court: &Court, node: &str, spared: &[&str]) {
    court.apply([managed(plain("late").with("nodeName", node).pod())]);
    court.await_gone("late");
    until("the pods are Ready, and the drain has counted them", || {
        assert_eq!(court.leaving(), [""; 0]);
        let status = maintenance(node)["status"].take();
        court.untouched_pods() == spared
            && status["progress"]["gone"] != 0
            && status["conditions"][0]["message"].as_str().is_some_and(|it| it.contains(NEVER))
    });
}

#[test]
fn a_watch_that_fails_stops_the_drains_that_need_it_and_no_spot_drain() {
    let court = whole_cluster("one-watch");
    let mut role = kubectl("get clusterrole bailiff-controller --output json").json();
    let set_rules = |rules: &serde_json::Value| {
        kubectl("patch clusterrole bailiff-controller --type merge --field-manager helm --patch")
            .arg(&json!({"rules": rules}).to_string())
    };
    let all_rules = role["rules"].clone();
    court.afterwards(set_rules(&all_rules));
    role["rules"].as_array_mut().unwrap().retain(|rule| rule["apiGroups"][0] != "policy");
    set_rules(&role["rules"]).succeeds();
    // A watch that is open keeps its rights.
    kill_leader();

    let nodes = court.paper_nodes(2);
    hand_back(&court, &nodes);
    let (ordinary, spot) = (&nodes[0], &nodes[1]);
    let interruptions =
        json!({"spec": {"interruptions": {"provider": "Azure", "mode": "Enforce"}}});
    kubectl(&format!("patch evictionpolicy {}-paper --type merge --patch", court.namespace))
        .arg(&interruptions.to_string())
        .succeeds();
    court.apply([pod("ordinary", ordinary), pod("spot", spot)]);
    bailiff(&format!("drain {ordinary} --wait=false")).succeeds();
    await_stage(ordinary, "Queued", "cannot watch poddisruptionbudgets");

    let mut notice =
        maintenance_manifest(spot, json!({"nodeName": spot, "deadline": "2200-01-01T00:00:00Z"}));
    notice["metadata"]["labels"] = json!({"bailiff.dev/interruption": "true"});
    court.apply([notice]);
    until("the spot node's pod is leaving, and no other", || court.leaving() == ["spot"]);
    court.bury();
    await_stage(spot, "Drained", "");

    bailiff(&format!("uncordon {spot}")).succeeds();
    set_rules(&all_rules).succeeds();
    until("the other drain goes on", || court.leaving() == ["ordinary"]);
}
