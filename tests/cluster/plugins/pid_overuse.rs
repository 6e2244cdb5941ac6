//! The plugin `pid-overuse`.

use super::shipped::ShippedPlugin;
use crate::support::{Hog, Scene, assert_mentions, lab_file};

#[test]
fn only_an_unprotected_pod_over_the_limit_goes_whatever_the_host_runs() {
    let scene = Scene::on_one_node("pid-overuse");
    let plugin = ShippedPlugin::install(&scene, "pid-overuse", &["--max-tasks=50"]);
    let on_host = format!("{} pids 81 0", lab_file("rootfs/bin/hog").display());
    let _host = scene.sh(&format!("exec {on_host} >/dev/null")).spawn();
    scene.start([Hog::new("innocent", "pids 40 0"), Hog::new("counted", "pids 80 0")]);
    assert_mentions(
        &plugin.await_event("WouldEvict", "/counted"),
        &["tasks, where 50 are allowed"],
    );
    assert_eq!(scene.untouched_pods(), ["counted", "innocent"]);

    scene.kubectl("label pod counted bailiff.dev/protect=true").succeeds();
    plugin.enforce();
    scene.launch([Hog::new("forker", "pids 80 0")]);
    plugin.await_event("Evicted", "/forker");
    scene.await_gone("forker");
    assert_eq!(scene.untouched_pods(), ["counted", "innocent"]);
    assert_eq!(plugin.victims(), [1.0, 1.0]);
    assert!(scene.runs(&on_host));
}
