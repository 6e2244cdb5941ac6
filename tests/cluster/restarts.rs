//! A leak while the agent restarts.

use std::thread::sleep;
use std::time::Duration;

use crate::memory::kill_at_300_mib;
use crate::support::{AGENT_PID, Hog, Run, Scene, items, until};

/// A leak that waits a little short of the threshold.
struct Leak {
    pid: String,
    /// Lets it grow past the threshold. It stops before the kubelet or the kernel would act.
    release: Run,
    last_mib: u64,
}

fn stage(scene: &Scene) -> Leak {
    scene.policy(kill_at_300_mib());
    scene.start([Hog::ballast(750), Hog::new("other", "mem 150 0")]);
    let available = scene.agent().available_mib();
    let (first, last_mib) = (available - 330, available - 190);
    let release = scene.primed(Hog::new("leak", &format!("-f {first} -w mem {last_mib} 35")));
    until("the agent knows the leak", || {
        items(&scene.agent().explain()["pods"]).iter().any(|pod| pod["name"] == "leak")
    });
    Leak { pid: scene.sh("pgrep -f '^hog -f'").succeeds(), release, last_mib }
}

fn agent_pid(scene: &Scene) -> String {
    scene.sh(&format!("echo {AGENT_PID}")).succeeds().trim().to_owned()
}

fn is_alive(scene: &Scene, pid: &str) -> bool {
    scene.sh(&format!("kill -0 {pid}")).output().is_ok()
}

/// Ends the agent's process with a signal, and waits for the kubelet to start another.
fn restart_agent(scene: &Scene, signal: &str) {
    let old = agent_pid(scene);
    scene.sh(&format!("kill -{signal} {old}")).succeeds();
    until("another agent runs", || !is_alive(scene, &old) && !agent_pid(scene).is_empty());
}

#[test]
fn a_new_agent_pod_kills_a_leak_with_no_hold_although_the_policy_is_young() {
    let scene = Scene::on_one_node("replaced");
    let leak = stage(&scene);
    let old = agent_pid(&scene);
    scene.agent().replace();
    until("the agent has ended", || !is_alive(&scene, &old));

    leak.release.succeeds();
    scene.assert_kills_only("leak", &["ballast", "other"]);
    assert_eq!(scene.pods_with_event("WouldEvict"), [""; 0]);
}

#[test]
fn an_agent_that_crashes_while_the_api_server_is_away_still_kills_a_leak() {
    let scene = Scene::on_one_node("crash-offline");
    let leak = stage(&scene);
    scene.agent().await_checkpoint();
    let reconnect = scene.cut_off_agent();
    restart_agent(&scene, "KILL");

    leak.release.succeeds();
    until("the leak is dead", || !is_alive(&scene, &leak.pid));
    reconnect.succeeds();
    scene.await_gone("leak");
    scene.await_marks(&[]);
    assert_eq!(scene.pods_with_event("Killed"), ["leak"]);
    assert_eq!(scene.untouched_pods(), ["ballast", "other"]);
}

/// This is how an operator stops an agent that cannot hear of a pause.
#[test]
fn an_agent_that_was_stopped_cleanly_waits_for_the_api_server() {
    let scene = Scene::on_one_node("stop-offline");
    let leak = stage(&scene);
    scene.agent().await_checkpoint();
    let reconnect = scene.cut_off_agent();
    restart_agent(&scene, "TERM");

    leak.release.succeeds();
    let full = format!(" {}\n", leak.last_mib);
    until("the leak is far past the threshold", || {
        assert!(is_alive(&scene, &leak.pid), "the leak was killed");
        scene.kubectl("logs leak --tail 1").succeeds().ends_with(&full)
    });
    // Waiting has no sign to watch for. An agent that guards needs milliseconds.
    sleep(Duration::from_secs(3));
    assert!(is_alive(&scene, &leak.pid), "the leak was killed");

    reconnect.succeeds();
    scene.assert_kills_only("leak", &["ballast", "other"]);
}
