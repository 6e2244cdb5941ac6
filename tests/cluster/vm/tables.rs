//! The plugin `kernel-tables`, with the machine's limits lowered.

use super::machine;
use crate::plugins::shipped::ShippedPlugin;
use crate::support::{Hog, assert_mentions};

const LIMITS: [(&str, u32); 3] = [
    ("fs.inotify.max_user_instances", 120),
    ("fs.inotify.max_user_watches", 2000),
    ("fs.file-max", 10_000),
];

#[test]
fn the_pod_that_fills_a_table_is_the_only_victim_and_the_host_is_named() {
    let scene = machine("tables");
    let args = ["--percent=70", "--for-seconds=0", "--scan-seconds=1", "--scan-cpu=100"];
    let plugin = ShippedPlugin::install(&scene, "kernel-tables", &args);
    let names = LIMITS.map(|(name, _)| name).join(" ");
    let before = scene.sh(&format!("sysctl {names} | tr -d ' ' | xargs")).succeeds();
    scene.afterwards(scene.sh(&format!("sysctl -w {before}")));
    let lowered = LIMITS.map(|(name, limit)| format!("{name}={limit}")).join(" ");
    scene.sh(&format!("sysctl -w {lowered}")).succeeds();

    // The innocent pod has 130 descriptors, for 10 instances.
    let watcher = Hog::new("watcher", "-w watches 1500 0 /scratch/file").with("hostUsers", false);
    let opener = Hog::new("opener", "-w files 7100 0");
    scene.start([
        Hog::new("innocent", "-s 12 inotify 10 0"),
        Hog::new("counted", "inotify 90 0"),
        watcher.clone(),
        opener.clone(),
    ]);
    let event = plugin.await_event("WouldEvict", "/counted");
    assert_mentions(&event, &["holds 90 of the 120 inotify instances of user 1000"]);
    assert_eq!(scene.untouched_pods(), ["counted", "innocent", "opener", "watcher"]);

    scene.kubectl("delete pod counted").succeeds();
    let stop = || scene.sh("[ ! -e /run/hog ] || kill $(cat /run/hog); rm -f /run/hog");
    scene.afterwards(stop());
    scene
        .sh("setpriv --reuid 1000 hog inotify 90 0 >/dev/null 2>&1 & echo $! >/run/hog")
        .succeeds();
    assert_mentions(
        &plugin.await_event("NoVictim", "the host holds 90 of the 120"),
        &["in hog (pid"],
    );
    plugin.enforce();
    assert_eq!(plugin.victims(), [1.0, 0.0]);

    // The host's table stays full, and must hide neither of the other two.
    scene.primed(watcher).succeeds();
    // The kernel charges a user namespace to the user who made it.
    assert_mentions(
        &plugin.await_event("Evicted", "/watcher"),
        &["of the 2000 inotify watches of user 0"],
    );
    scene.primed(opener).succeeds();
    assert_mentions(&plugin.await_event("Evicted", "/opener"), &["of the 10000 open files"]);
    scene.await_gone("opener");
    assert_eq!(scene.untouched_pods(), ["innocent"]);
    assert_eq!(plugin.victims(), [1.0, 2.0]);
}
