//! The plugins `io-pressure` and `cpu-pressure` under real contention, on the slow disk and both cores.

use serde_json::{Value, json};

use super::machine;
use crate::figures::find;
use crate::plugins::shipped::ShippedPlugin;
use crate::support::{Hog, Scene, assert_mentions, bailiff, until};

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

#[test]
fn a_pod_that_floods_the_disk_or_the_cpus_is_the_only_victim_and_the_host_is_named() {
    let scene = machine("io");
    let io = ShippedPlugin::install(&scene, "io-pressure", &["--for-seconds=4"]);
    let cpu = ShippedPlugin::install(&scene, "cpu-pressure", &["--load-hard=1", "--samples=2"]);
    io.await_health("Healthy");
    cpu.await_health("Healthy");
    let counted =
        |source| scene.agent().metric("bailiff_dryrun_victims_total", &[("source", source)]);

    let mut innocent = pod("innocent", SMALL_READS);
    innocent.spec["containers"][0]["resources"] = json!({"requests": {"cpu": "1"}});
    scene.start([innocent, pod("counted", FLOOD)]);
    let event = io.await_event("WouldEvict", "");
    assert_mentions(&event, &["/counted", "wait for the disk vdc", "of the disk's traffic"]);
    assert_eq!(scene.untouched_pods(), ["counted", "innocent"]);

    scene.kubectl("delete pod counted --wait=false").succeeds();
    scene.await_gone("counted");
    io.await_calm();
    let stop = || scene.sh("! systemctl is-active backup || systemctl stop backup");
    scene.afterwards(stop());
    scene.sh(&format!("systemd-run --collect --unit backup sh -c '{FLOOD}'")).succeeds();
    io.enforce();
    let event = io.await_event("NoVictim", "backup.service");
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
    assert_mentions(&io.await_event("Evicted", ""), &["/flood"]);
    assert_eq!(counted("cpu-pressure"), 0.0);

    scene.launch([pod("spinner", SPIN)]);
    let event = cpu.await_event("WouldEvict", "");
    assert_mentions(&event, &["/spinner", "the load for each core"]);
    scene.await_gone("flood");
    assert_eq!(scene.untouched_pods(), ["innocent", "spinner"]);
    assert_eq!([counted("io-pressure"), counted("cpu-pressure"), scene.victims(&[])], [1.0; 3]);
    assert_eq!(scene.events("Node/vm", "NoVictim").concat().matches("backup.service").count(), 1);
    // They would slow the plugins' removal.
    scene.kubectl("delete pods --all --wait=false").succeeds();
}
