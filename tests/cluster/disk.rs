//! Full disks. Each test stays short of the kubelet's own thresholds.

use serde_json::json;

use crate::support::{Hog, Scene, assert_mentions, budget, enforce_hard, on_node, until};

/// What the pods of a test leave free: below its threshold, and well above the kubelet's 300 MiB.
const LEFT_MIB: u64 = 500;

#[test]
fn a_host_file_that_fills_the_disk_costs_no_pod() {
    let scene = Scene::on_one_node("host-file");
    scene.policy(enforce_hard("nodefs.available", json!({"threshold": "600Mi"})));
    let pods = ["a", "b", "c"];
    scene.start(pods.map(|name| Hog::new(name, "disk 20 0 /scratch/data")));

    let remove = || on_node(&scene.node, "rm -f /var/lib/filler");
    scene.afterwards(remove());
    let leave_450_mib = "fallocate -l $(($(df -m --output=avail /var/lib | tail -1) - 450))M";
    on_node(&scene.node, &format!("{leave_450_mib} /var/lib/filler")).succeeds();

    let event = scene.await_event(&format!("Node/{}", scene.node), "NoVictim");
    assert_mentions(&event, &["nodefs.available", "600Mi"]);
    scene.await_marks(&["bailiff.dev/disk-pressure:NoSchedule", "BailiffDiskPressure"]);
    remove().succeeds();
    scene.await_marks(&[]);
    assert_eq!(scene.untouched_pods(), pods);
    assert_eq!(scene.victims(&[]), 0.0);
}

/// The filler has the higher priority and a budget that forbids its eviction, and goes all the same.
fn the_filler_alone_is_deleted(scene: &Scene, signal: &str, bystander: &str, filler: Hog) {
    scene.apply([budget("filler", "filler")]);
    scene.start([Hog::new("bystander", bystander)]);
    scene.launch([filler.with("priorityClassName", scene.priority_class(1000))]);

    assert_mentions(&scene.await_event("Pod/filler", "Evicted"), &[signal]);
    scene.await_gone("filler");
    scene.await_marks(&[]);
    assert_eq!(scene.untouched_pods(), ["bystander"]);
    assert_eq!(scene.victims(&[("source", signal), ("method", "Delete")]), 1.0);
}

#[test]
fn the_pod_that_fills_its_writable_layer_goes() {
    let scene = Scene::on_one_node("disk-bytes");
    scene.policy(enforce_hard("nodefs.available", json!({"threshold": "600Mi"})));
    let mib = scene.free_disk_mib() - 100 - LEFT_MIB;
    let filler = Hog::new("filler", &format!("disk {mib} 150 /tmp/data"));
    the_filler_alone_is_deleted(&scene, "nodefs.available", "disk 100 0 /scratch/data", filler);
}

#[test]
fn the_pod_that_uses_up_the_inodes_in_an_empty_dir_goes() {
    let scene = Scene::on_one_node("inodes");
    scene.policy(enforce_hard("nodefs.inodesFree", json!({"threshold": 10000})));
    let (bystander, filler) = ("inodes 1000 0 /scratch/file", "inodes 24000 3000 /scratch/file");
    the_filler_alone_is_deleted(&scene, "nodefs.inodesFree", bystander, Hog::new("filler", filler));
}

#[test]
fn the_pod_that_fills_the_disk_through_a_deleted_file_goes() {
    let scene = Scene::on_one_node("deleted-file");
    scene.policy(enforce_hard("nodefs.available", json!({"threshold": "700Mi"})));
    let mib = scene.free_disk_mib() - 160 - LEFT_MIB;
    let write = format!("exec hog disk {mib} 120 /proc/self/fd/7");
    let filler = Hog::script("filler", &format!("exec 7>/scratch/log; rm /scratch/log; {write}"));
    the_filler_alone_is_deleted(&scene, "nodefs.available", "disk 160 0 /scratch/data", filler);
}

#[test]
fn a_writer_that_takes_the_disk_in_an_instant_goes() {
    let scene = Scene::on_one_node("fast-writer");
    scene.policy(enforce_hard("nodefs.available", json!({"threshold": "700Mi"})));
    // It is done between two walks, so the last one shows the bystander as the larger.
    let mib = scene.free_disk_mib() - 260 - LEFT_MIB;
    let filler = Hog::new("filler", &format!("-d 3 disk {mib} 0 /tmp/data"));
    the_filler_alone_is_deleted(&scene, "nodefs.available", "disk 260 0 /scratch/data", filler);
}

#[test]
fn a_finished_pod_that_holds_the_disk_goes_before_one_that_runs() {
    let scene = Scene::on_one_node("finished");
    scene.policy(enforce_hard("nodefs.available", json!({"threshold": "700Mi"})));
    // In the writable layer, which outlasts the container. An emptyDir does not.
    let mib = scene.free_disk_mib() - 300 - LEFT_MIB;
    let done = Hog::script("done", &format!("fallocate -l {mib}M /tmp/result"));
    scene.launch([done.with("restartPolicy", "Never")]);
    until("it has finished", || scene.get("pods/done").unwrap()["status"]["phase"] == "Succeeded");

    scene.start([Hog::new("worker", "disk 300 70 /scratch/data")]);
    until("a pod is gone", || scene.pods().len() < 2);
    assert_eq!(scene.untouched_pods(), ["worker"]);
    scene.await_marks(&[]);
    assert_eq!(scene.untouched_pods(), ["worker"]);
    assert_eq!(scene.victims(&[]), 1.0);
}
