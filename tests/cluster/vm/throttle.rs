//! Slowing a leak through `memory.high`, under systemd.

use serde_json::json;

use super::{install, machine, memory};
use crate::recording::assert_replay_repeats_the_agent;
use crate::support::{Hog, MIB, SYSTEM_NAMESPACE, Scene, assert_mentions, bailiff, program, until};

/// tests/lab/server.c. It leaks at `rate` once it is prodded.
fn server(name: &str, rate: u32) -> Hog {
    let mut hog = Hog::new(name, "idle").with("tolerations", json!([{"operator": "Exists"}]));
    hog.spec["containers"][0]["command"] = json!(["server", rate.to_string()]);
    hog
}

/// The values of `memory.high` that are set anywhere among the pods.
fn highs(scene: &Scene) -> Vec<String> {
    let script =
        "find /sys/fs/cgroup/kubepods.slice -name memory.high | xargs cat | grep -v max || :";
    scene.sh(script).succeeds().lines().map(String::from).collect()
}

fn await_highs(scene: &Scene, count: usize) {
    until(&format!("{count} cgroups have a memory.high"), || highs(scene).len() == count);
}

fn the_line_follows_a_resize(scene: &Scene) {
    scene.policy(
        json!({"mode": "Enforce", "containerLimits": {"method": "Terminate"}, "throttle": {}}),
    );
    scene.start([server("limited", 0).limited_to("128Mi")]);
    await_highs(scene, 1);
    let container = json!({"name": "hog", "resources": {"limits": {"memory": "256Mi"}}});
    let patch = json!({"spec": {"containers": [container]}}).to_string();
    scene.kubectl("patch pod limited --subresource resize --patch").arg(&patch).succeeds();
    until("the line is near the new limit", || {
        highs(scene).iter().any(|high| high.parse::<f64>().unwrap() > 200.0 * MIB)
    });
}

fn a_leak_at_full_speed_shuts_down_within_its_limit(scene: &Scene) {
    scene.prod("server 0").succeeds();
    assert_mentions(&scene.await_event("Pod/limited", "Terminated"), &["It is throttled"]);
    let container = || scene.get("pods/limited").unwrap()["status"]["containerStatuses"][0].clone();
    until("it runs again", || container()["restartCount"] == 1);
    assert_eq!(container()["lastState"]["terminated"]["reason"], "Completed");
}

fn a_nodes_culprit_is_held_through_a_reload_and_a_crash_until_a_denial(scene: &Scene) {
    let available = (memory(scene)["available"].as_f64().unwrap() / MIB) as u32;
    let soft =
        json!({"threshold": format!("{}Mi", available - 400), "for": "5s", "mode": "Suggest"});
    let levels = json!({"soft": soft, "hard": {"threshold": format!("{}Mi", available - 700)}});
    let signals =
        json!({"memory.available": levels, "allocatableMemory.available": {"enabled": false}});
    scene.policy(
        json!({"mode": "Enforce", "signals": signals, "containerLimits": {}, "throttle": {}}),
    );
    scene.start([server("culprit", 40)]);
    await_highs(scene, 1);
    scene.prod("server 40").succeeds();
    assert_mentions(&scene.await_event("Pod/culprit", "Throttled"), &["below the soft threshold"]);
    scene.await_event("Pod/culprit", "EvictionSuggested");
    assert_mentions(&bailiff("explain vm").exits(0), &["Throttled", "culprit for"]);

    let before = highs(scene);
    scene.sh("systemctl daemon-reload").succeeds();
    until("the throttle is back", || highs(scene) == before);
    scene.kill_agent();
    until("the next agent has it", || scene.agent().metric("bailiff_throttled_pods", &[]) == 1.0);
    assert_eq!(scene.pods_with_event("Killed"), [""; 0]);

    bailiff(&format!("deny --node vm --namespace {} --reason busy", scene.namespace)).exits(0);
    assert_mentions(&scene.await_event("Pod/culprit", "Unthrottled"), &["denied"]);
    assert_eq!(scene.await_killed(), ["culprit"]);
    scene.await_gone("culprit");
}

#[test]
fn a_throttle_buys_time_for_a_graceful_end_and_never_outlives_its_reason() {
    let scene = machine("throttle");
    scene.afterwards(install(""));
    scene.afterwards(scene.kubectl("delete evictionsuggestions --all --wait=false"));
    install(",agent.throttle=true").succeeds();
    let oom_kills = scene.kernel_oom_kills();
    the_line_follows_a_resize(&scene);
    a_leak_at_full_speed_shuts_down_within_its_limit(&scene);
    a_nodes_culprit_is_held_through_a_reload_and_a_crash_until_a_denial(&scene);
    assert_eq!(scene.kernel_oom_kills(), oom_kills);
    let replayed = assert_replay_repeats_the_agent(&scene, "throttle").join(", ");
    assert_mentions(&replayed, &["Terminate limited", "Throttle culprit", "Kill culprit"]);

    await_highs(&scene, 1);
    program("helm", &format!("uninstall bailiff --namespace {SYSTEM_NAMESPACE}")).succeeds();
    assert_eq!(highs(&scene), [""; 0]);
    install("").succeeds();
    assert_mentions(&scene.await_event("Node/vm", "ThrottleUnavailable"), &["agent.throttle=true"]);
}
