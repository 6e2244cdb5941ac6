//! A leak while the API server or the agent itself is in trouble.

use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::drain::whole_cluster;
use crate::memory::kill_at_300_mib;
use crate::stale;
use crate::support::{Hog, SYSTEM_NAMESPACE, Scene, intercept, kubectl, lab_file, program, until};

const LEAK: &str = "hog mem 100000 300";
/// Longer than the 50 s after which Kubernetes gives up a node whose Lease is not renewed.
const OUTAGE: Duration = Duration::from_secs(60);

/// A node with an innocent pod that is over its request, and a leak that starts again at each restart.
fn stage(scene: &Scene) -> (String, crate::support::Run) {
    scene.policy(kill_at_300_mib());
    scene.start([
        Hog::ballast(900),
        Hog::new("other", "mem 300 0"),
        Hog::new("leak", "mem 100000 300").held(),
    ]);
    (scene.kernel_oom_kills(), scene.release("leak"))
}

/// Waits until the leak's container has been started that often, and is dead.
fn await_death(scene: &Scene, starts: usize) {
    let log = format!("/var/log/pods/{}_leak_*/hog/{}.log", scene.namespace, starts - 1);
    until("the leak is dead", || {
        scene.sh(&format!("[ -s {log} ]")).output().is_ok() && !scene.runs(LEAK)
    });
}

fn assert_only_the_leak_went(scene: &Scene, oom_kills: &str) {
    assert_the_leak_went(scene, oom_kills, &["ballast", "other"]);
}

fn assert_the_leak_went(scene: &Scene, oom_kills: &str, spared: &[&str]) {
    scene.await_gone("leak");
    scene.await_marks(&[]);
    assert_eq!(scene.kernel_oom_kills(), oom_kills);
    // After a long outage, Kubernetes shows them as not Ready for a while.
    until("the other pods are untouched", || scene.untouched_pods() == spared);
}

#[test]
fn with_the_api_server_down_a_leak_is_killed_and_a_blocked_drain_stays_blocked() {
    let scene = whole_cluster("api-down");
    let drained = &scene.nodes()[1];
    let pair = stale::block_a_drain(&scene, drained);
    let (oom_kills, release) = stage(&scene);
    let agent = scene.agent();
    let lists = || agent.api_calls().iter().filter(|call| *call == "list pods").count();
    let listed = lists();
    scene.afterwards(program("tests/lab/lab", "api start"));
    // Moves the cluster past the agent's last version, which a new API server then does not know.
    scene.kubectl("create configmap later").succeeds();
    program("tests/lab/lab", "api stop").succeeds();
    let stopped = Instant::now();

    release.succeeds();
    await_death(&scene, 2);
    std::thread::sleep(OUTAGE.saturating_sub(stopped.elapsed()));
    program("tests/lab/lab", "api start").succeeds();

    let spared = ["ballast", "other", &pair[0], &pair[1]];
    assert_the_leak_went(&scene, &oom_kills, &spared);
    stale::the_drain_goes_on_and_is_still_blocked(&scene, drained, &spared);
    until("the agent has listed the pods again", || lists() > listed);
    scene.launch([Hog::new("newcomer", "mem 100000 300")]);
    scene.await_event("Pod/newcomer", "Killed");
    assert_eq!(scene.victims(&[]), 2.0);
    kubectl("wait nodes --all --for condition=Ready --timeout 120s").succeeds();
}

#[test]
fn an_agent_that_is_cut_off_kills_a_leak_at_each_restart_and_removes_it_later() {
    let scene = Scene::on_one_node("cut-off");
    let (oom_kills, release) = stage(&scene);
    let reconnect = scene.cut_off_agent();
    release.succeeds();
    await_death(&scene, 2);
    reconnect.succeeds();
    assert_only_the_leak_went(&scene, &oom_kills);
    assert_eq!(scene.victims(&[]), 1.0);
}

#[test]
fn a_slow_api_server_delays_only_the_removal() {
    let scene = Scene::on_one_node("slow-api");
    let (oom_kills, release) = stage(&scene);
    let (hurry, hurried) = channel::<()>();
    intercept(&scene, "DELETE", "pods", move |_| {
        let _ = hurried.recv();
        None
    });
    let probe = || scene.kubectl("delete pod other --dry-run=server --request-timeout 1s").output();
    until("deletions hang", || probe().is_err());

    release.succeeds();
    await_death(&scene, 2);
    assert!(scene.get("pods/leak").unwrap()["metadata"]["deletionTimestamp"].is_null());
    drop(hurry);
    assert_only_the_leak_went(&scene, &oom_kills);
    assert_eq!(scene.victims(&[]), 1.0);
}

#[test]
fn an_agent_that_dies_between_the_kill_and_the_removal_finishes_it_afterwards() {
    let scene = Scene::on_one_node("crash");
    scene.policy(kill_at_300_mib());
    let oom_kills = scene.kernel_oom_kills();
    scene.start([Hog::ballast(900), Hog::new("other", "mem 300 0")]);
    // Restarted, it only waits, so nothing but the journal can make the agent remove it.
    let release = scene.primed(Hog::new("leak", "-w mem 100000 300"));
    let first = scene.sh("pgrep -f '^hog -w mem'").succeeds();
    let reconnect = scene.cut_off_agent();
    release.succeeds();
    until("the leak is dead", || scene.sh(&format!("kill -0 {first}")).output().is_err());

    scene.kill_agent();
    reconnect.succeeds();
    assert_only_the_leak_went(&scene, &oom_kills);
}

#[test]
fn a_taint_outlives_a_crash_of_the_agent_and_not_the_pressure() {
    let scene = Scene::on_one_node("tainted");
    let soft = json!({"threshold": "1Gi", "for": "1h"});
    scene.policy(
        json!({"mode": "Enforce", "signals": {"allocatableMemory.available": {"soft": soft}}}),
    );
    scene.start([Hog::new("large", "mem 1100 0")]);
    let marks = ["bailiff.dev/memory-pressure:NoSchedule", "BailiffMemoryPressure"];
    scene.await_marks(&marks);
    let writes = || scene.agent().api_calls().iter().filter(|it| *it == "patch nodes").count();
    let written = writes();

    scene.kill_agent();
    until("the agent has restarted", || {
        scene.agent_pod()["status"]["containerStatuses"][0]["restartCount"] == 1
    });
    assert_eq!((scene.marks(), writes()), (marks.map(String::from).into(), written));
    assert_eq!(scene.untouched_pods(), ["large"]);

    let reconnect = scene.cut_off_agent();
    scene.kill_agent();
    scene.kubectl("delete pod large").succeeds();
    assert_eq!(scene.marks(), marks);
    reconnect.succeeds();
    scene.await_marks(&[]);
}

#[test]
fn an_agent_goes_on_with_a_rotated_token() {
    let scene = Scene::on_one_node("token");
    let secret = |verb| kubectl(&format!("-n {SYSTEM_NAMESPACE} {verb} {}", scene.namespace));
    secret("create secret generic").succeeds();
    let second = scene.agent_token("Pod", &scene.agent().pod);
    let _agent =
        scene.plain_agent(kill_at_300_mib(), &scene.agent_token("Secret", &scene.namespace));
    let log = || std::fs::read_to_string(lab_file(&format!("{}.state.log", scene.namespace)));
    until("it has started", || log().is_ok_and(|log| log.contains("a policy is in force")));

    // The first token names no node, so it could remove no pod even while it was valid.
    std::fs::write(lab_file(&format!("{}.token", scene.namespace)), second).unwrap();
    secret("delete secret").succeeds();
    let oom_kills = scene.kernel_oom_kills();
    scene.start([Hog::ballast(900), Hog::new("other", "mem 300 0")]);
    scene.primed(Hog::new("leak", "-w mem 100000 300")).succeeds();
    assert_only_the_leak_went(&scene, &oom_kills);
}
