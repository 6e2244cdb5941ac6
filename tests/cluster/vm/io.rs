//! The plugins `io-pressure` and `cpu-pressure` under real contention, on the slow disk and both cores.

use serde_json::{Value, json};

use super::{install, machine};
use crate::figures::find;
use crate::support::{Hog, Scene, assert_mentions, bailiff, eventually, items, program, until};

/// Keeps eight large reads in the disk's queue.
const FLOOD: &str = "for _ in 1 2 3 4 5 6 7 8; do \
                     dd if=/dev/vdc of=/dev/null bs=1M iflag=direct & done; wait";
/// Writes through the page cache, so it is the kernel's threads that do its I/O.
const WRITE: &str =
    "while :; do dd if=/dev/zero of=/slow/file bs=1M count=1500 conv=notrunc; done & wait";
/// Waits for the disk nearly all the time, with a flood or without.
const SMALL_READS: &str = "while :; do dd if=/dev/vdc of=/dev/null bs=4k iflag=direct; done & wait";
const SPIN: &str = "for _ in 1 2 3 4 5 6 7 8; do while :; do :; done & done; wait";

fn pod(name: &str, script: &str) -> Hog {
    let mut pod = Hog::script(name, &format!("trap exit TERM; {script}"));
    pod.spec["containers"][0]["securityContext"] = json!({"privileged": true, "runAsUser": 0});
    pod
}

fn threshold(scene: &Scene, plugin: &str) -> Value {
    find(&scene.agent().explain()["plugins"], "/name", plugin)["threshold"].clone()
}

/// Waits for an Event on the node that holds `words`.
#[track_caller]
fn await_node_event(scene: &Scene, reason: &str, words: &str) -> String {
    eventually(&format!("a {reason} Event says {words}"), || {
        scene.events("Node/vm", reason).into_iter().find(|event| event.contains(words))
    })
}

#[test]
fn a_pod_that_floods_the_disk_or_the_cpus_is_the_only_victim_and_the_host_is_named() {
    let scene = machine("io");
    scene.afterwards(install(""));
    let plugins = json!({"plugins": {"run": {
        "io-pressure": {"enabled": true, "args": ["--for-seconds=4"]},
        "cpu-pressure": {"enabled": true, "args": ["--load-hard=1", "--samples=2"]},
    }}});
    program("tests/lab/install", "--set controller.replicas=0 --values -")
        .input(plugins.to_string())
        .succeeds();
    until("both plugins are healthy", || {
        let report = scene.agent().explain();
        items(&report["plugins"]).iter().filter(|it| it["health"] == "Healthy").count() == 2
    });
    let counted =
        |source| scene.agent().metric("bailiff_dryrun_victims_total", &[("source", source)]);

    let mut innocent = pod("innocent", SMALL_READS);
    innocent.spec["containers"][0]["resources"] = json!({"requests": {"cpu": "1"}});
    scene.start([innocent, pod("counted", FLOOD)]);
    let event = await_node_event(&scene, "WouldEvict", "io-pressure");
    assert_mentions(&event, &["/counted", "wait for the disk vdc", "of the disk's traffic"]);
    assert_eq!(scene.untouched_pods(), ["counted", "innocent"]);

    scene.kubectl("delete pod counted --wait=false").succeeds();
    scene.await_gone("counted");
    let stop = || scene.sh("! systemctl is-active backup || systemctl stop backup");
    scene.afterwards(stop());
    scene.sh(&format!("systemd-run --collect --unit backup sh -c '{FLOOD}'")).succeeds();
    until("nothing is proposed, so that Enforce applies at once", || {
        items(&find(&scene.agent().explain()["plugins"], "/name", "io-pressure")["proposals"])
            .is_empty()
    });
    scene.policy(json!({"mode": "Enforce", "plugins": {"io-pressure": {}}}));
    let event = await_node_event(&scene, "NoVictim", "io-pressure");
    assert_mentions(&event, &["the host's system.slice/backup.service moves", "/innocent waits"]);
    let explained = bailiff("explain vm").succeeds();
    assert_mentions(&explained, &["Plugin io-pressure (hard, no victim)", "backup.service moves"]);
    // Tasks that wait for the disk count as load.
    until("the load has no victim", || threshold(&scene, "cpu-pressure")["noVictim"] == true);
    assert_eq!(scene.victims(&[]), 0.0);
    stop().succeeds();

    scene.afterwards(scene.sh("umount --lazy /slow"));
    scene.sh("mkdir -p /slow && mount /dev/vdc /slow").succeeds();
    let mut writer = pod("flood", WRITE);
    writer.spec["containers"][0]["volumeMounts"] = json!([{"name": "slow", "mountPath": "/slow"}]);
    scene
        .launch([writer.with("volumes", json!([{"name": "slow", "hostPath": {"path": "/slow"}}]))]);
    assert_mentions(&await_node_event(&scene, "Evicted", "io-pressure"), &["/flood"]);
    assert_eq!(counted("cpu-pressure"), 0.0);

    scene.launch([pod("spinner", SPIN)]);
    let event = await_node_event(&scene, "WouldEvict", "cpu-pressure");
    assert_mentions(&event, &["/spinner", "the load for each core"]);
    scene.await_gone("flood");
    assert_eq!(scene.untouched_pods(), ["innocent", "spinner"]);
    assert_eq!([counted("io-pressure"), counted("cpu-pressure"), scene.victims(&[])], [1.0; 3]);
    assert_eq!(scene.events("Node/vm", "NoVictim").concat().matches("backup.service").count(), 1);
    // They would slow the chart's upgrade.
    scene.kubectl("delete pods --all --wait=false").succeeds();
}
