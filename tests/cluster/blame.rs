//! Which pod goes when a healthy one is the last to move. Each test has 1,748 MiB up to the threshold.

use serde_json::{Value, json};

use crate::figures::find;
use crate::memory::kill_at_300_mib;
use crate::recording::assert_replay_repeats_the_agent;
use crate::support::{Hog, MIB, Scene, assert_mentions, items, until};

#[test]
fn a_slow_leak_goes_and_not_the_newcomer_that_tips_the_node_over() {
    let scene = Scene::on_one_node("newcomer");
    scene.primed(Hog::new("leak", "-f 1570 -w mem 100000 0.1").requests("150Mi")).succeeds();
    // The leak is older than the agent, which sees only its last few MiB come.
    scene.agent().reset();
    scene.policy(kill_at_300_mib());

    scene.launch([Hog::new("newcomer", "mem 220 70").requests("96Mi")]);
    scene.assert_kills_only("leak", &["newcomer"]);
    assert_eq!(assert_replay_repeats_the_agent(&scene, "newcomer"), ["Kill leak"]);
}

#[test]
fn a_leak_goes_and_not_the_neighbour_whose_memory_swings() {
    let scene = Scene::on_one_node("sawtooth");
    scene.policy(kill_at_300_mib());
    let swing = "hog mem 180 0 & while :; do timeout 4 hog mem 260 80 || true; done";
    scene.start([Hog::script("collector", swing).requests("370Mi")]);

    scene.launch([Hog::new("leak", "-f 1160 mem 100000 8").requests("80Mi")]);
    scene.assert_kills_only("leak", &["collector"]);
    assert_eq!(assert_replay_repeats_the_agent(&scene, "sawtooth"), ["Kill leak"]);
}

#[test]
fn a_leak_goes_and_not_the_pod_that_has_just_warmed_up() {
    let scene = Scene::on_one_node("warm-up");
    scene.policy(kill_at_300_mib());
    scene.start([Hog::ballast(840)]);
    let release = scene.primed(Hog::new("leak", "-f 250 -w mem 100000 12").requests("60Mi"));
    scene.start([Hog::new("cache", "mem 560 0").requests("535Mi")]);

    release.succeeds();
    scene.assert_kills_only("leak", &["ballast", "cache"]);
    assert_mentions(&scene.await_event("Pod/leak", "Killed"), &["grew from", "next candidate"]);
}

#[test]
fn replicas_that_each_leak_a_little_go_and_not_the_steady_pod_over_its_request() {
    let scene = Scene::on_one_node("leaky-replicas");
    scene.policy(kill_at_300_mib());
    scene.start([Hog::new("steady", "mem 740 0").requests("560Mi")]);
    // A replacement is not prodded, and so takes nothing.
    let leak = "-w mem 110 10";
    scene.apply([scene.place(Hog::new("leaky", leak).requests("24Mi")).deployment(10)]);
    until("the replicas run", || scene.untouched_pods().len() == 11);

    scene.prod(&format!("hog {leak}")).succeeds();
    scene.await_killed().iter().for_each(|pod| scene.await_gone(pod));
    until("each replica is full or a replacement, and the node has room", || {
        let report = scene.agent().explain();
        let mib = |figure: &Value| figure.as_f64().unwrap_or(0.0) / MIB;
        let mut held = items(&report["pods"]).iter().map(|pod| mib(&pod["usage"]["memory"]));
        let signal = find(&report["signals"], "/signal", "allocatableMemory.available");
        held.all(|mib| !(50.0..110.0).contains(&mib)) && mib(&signal["available"]) >= 300.0
    });
    let killed = scene.pods_with_event("Killed");
    assert!(killed.iter().all(|pod| pod.starts_with("leaky-")), "{killed:?}");
    assert!(killed.len() <= 2, "two replicas are enough: {killed:?}");
}

#[test]
fn a_leak_does_not_hide_in_the_request_of_a_finished_init_container() {
    let scene = Scene::on_one_node("init-request");
    scene.policy(kill_at_300_mib());
    let others = ["web-1", "web-2", "web-3", "web-4"];
    scene.start(others.map(|name| Hog::new(name, "mem 135 0").requests("70Mi")));

    let migrate = Hog::script("migrate", "true").requests("1450Mi");
    let mut init = migrate.spec["containers"][0].clone();
    init["name"] = migrate.name.into();
    let leak = Hog::new("leak", "-f 800 mem 100000 60").requests("40Mi");
    scene.launch([leak.with("initContainers", json!([init]))]);
    scene.assert_kills_only("leak", &others);
}

#[test]
fn a_terminating_pod_that_holds_enough_goes_and_not_its_successor() {
    let scene = Scene::on_one_node("rollout");
    scene.policy(kill_at_300_mib());
    scene.start([Hog::ballast(620)]);
    let old = Hog::new("old", "-t 600 -f 780 -w mem 780 0").requests("800Mi");
    scene.primed(old.with("terminationGracePeriodSeconds", 600)).succeeds();
    // The kubelet does not shorten a grace period that has begun, so the scene could not end.
    scene.afterwards(scene.sh("pkill -KILL -f '^hog -t 600 ' || true"));
    scene.kubectl("delete pod old --wait=false").succeeds();

    scene.launch([Hog::new("new", "mem 390 80").requests("290Mi")]);
    scene.assert_kills_only("old", &["ballast", "new"]);
}
