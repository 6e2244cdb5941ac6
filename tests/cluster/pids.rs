//! Running out of PIDs below the cap of the kubepods cgroup.

use serde_json::json;

use crate::support::{Hog, Scene, assert_mentions, enforce_hard};

#[test]
fn the_pod_that_uses_up_the_pids_goes() {
    let scene = Scene::on_one_node("pids");
    let mut spec = enforce_hard("pid.available", json!({"threshold": 500}));
    // The kill ends the pressure at once, so only the transition period lets the marks be seen.
    spec["transitionPeriod"] = "10s".into();
    scene.policy(spec);
    scene.start([Hog::new("bystander", "pids 200 0")]);
    let forker = Hog::new("forker", "pids 100000 300");
    scene.launch([forker.with("priorityClassName", scene.priority_class(1000))]);

    scene.await_marks(&["bailiff.dev/pid-pressure:NoSchedule", "BailiffPIDPressure"]);
    assert_mentions(&scene.await_event("Pod/forker", "Killed"), &["pid.available", "500"]);
    scene.await_gone("forker");
    scene.await_marks(&[]);
    assert_eq!(scene.untouched_pods(), ["bystander"]);
    assert_eq!(scene.victims(&[("source", "pid.available")]), 1.0);
}

#[test]
fn a_slow_leak_of_pids_goes_and_not_the_newcomer_that_tips_the_node_over() {
    let scene = Scene::on_one_node("pids-newcomer");
    scene.primed(Hog::new("leak", "-f 1490 -w pids 100000 0.1")).succeeds();
    // The leak is older than the agent, which sees only its last few processes come.
    scene.agent().reset();
    scene.policy(enforce_hard("pid.available", json!({"threshold": 400})));

    scene.launch([Hog::new("newcomer", "pids 160 40")]);
    scene.assert_kills_only("leak", &["newcomer"]);
}
