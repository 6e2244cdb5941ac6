//! A whole machine with systemd, AppArmor, cgroup v2 and PSI. `make vm-test` runs these on the lab's emulated node.
//!
//! It has 2 GiB of memory and 2,000 PIDs, of which the system takes about 300 MiB and 250.

mod io;
mod tables;
mod throttle;

use serde_json::{Value, json};

use crate::figures::{apart, find};
use crate::support::{
    Hog, MIB, Run, Scene, assert_mentions, bailiff, enforce_hard, kubectl, program, until,
};

fn machine(name: &str) -> Scene {
    let scene = Scene::on_one_node(name);
    assert_eq!(scene.node, "vm", "this test exhausts its machine; use `make vm-test`");
    scene
}

/// `values` is empty, or begins with a comma.
fn install(values: &str) -> Run {
    program("tests/lab/install", &format!("--set controller.replicas=0{values}"))
}

fn memory(scene: &Scene) -> Value {
    find(&scene.agent().explain()["signals"], "/signal", "memory.available").clone()
}

/// Puts the hard threshold `mib` below what is available, and returns it in MiB.
fn kill_after_losing(scene: &Scene, mib: u32) -> u32 {
    let threshold = (memory(scene)["available"].as_f64().unwrap() / MIB) as u32 - mib;
    let mut spec = enforce_hard("memory.available", json!({"threshold": format!("{threshold}Mi")}));
    spec["signals"]["memory.available"]["minimumReclaim"] = "10Mi".into();
    scene.policy(spec);
    threshold
}

/// The node controller ignores Leases that are older than one it has seen, until the status changes.
fn forget_heartbeats_from_the_future() {
    kubectl("--namespace kube-node-lease delete lease vm").succeeds();
    let ready = json!({"type": "Ready", "lastHeartbeatTime": "2020-01-01T00:00:00Z"});
    let patch = json!({"status": {"conditions": [ready]}}).to_string();
    kubectl("patch node vm --subresource status --patch").arg(&patch).succeeds();
}

/// Processes that read `mib` of the slow disk over and over, at `rate` MiB a second; 0 is flat out.
/// The kernel counts few of one process's waits as a stall, so a steady stall needs many.
fn readers(name: &str, count: u32, mib: u32, rate: u32) -> Hog {
    let mut hog = Hog::new(name, "idle");
    let read = format!("hog cache {mib} {rate} /dev/vdc");
    let script = format!("for _ in $(seq {count}); do {read} & done; wait");
    hog.spec["containers"][0]["command"] = json!(["sh", "-c", format!("trap exit TERM; {script}")]);
    hog.spec["containers"][0]["securityContext"] = json!({"privileged": true, "runAsUser": 0});
    hog
}

#[test]
fn the_figures_agree_and_a_leak_and_a_fork_bomb_are_stopped_whatever_the_clock_does() {
    let scene = machine("machine");
    // As systemd mounts it. crun drops the option when it starts a privileged pod.
    scene.sh("mount -o remount,nsdelegate /sys/fs/cgroup").succeeds();
    let mut spec = enforce_hard("pid.available", json!({"threshold": 1000}));
    // The other pod crosses it, and the node is well clear of it again without that pod.
    let threshold = (memory(&scene)["available"].as_f64().unwrap() / MIB) as u32 - 400;
    let soft = json!({"threshold": format!("{threshold}Mi"), "for": "1h"});
    spec["signals"]["memory.available"] = json!({"soft": soft, "hard": {"threshold": "300Mi"}});
    spec["taint"] = "None".into();
    let oom_kills = scene.kernel_oom_kills();
    scene.policy(spec);
    scene.start([Hog::new("other", "mem 600 0")]);
    // containerd loads its profile with the first container that needs it.
    let node =
        "ls /sys/fs/cgroup; containerd --version; cat /sys/kernel/security/apparmor/profiles";
    assert_mentions(
        &scene.sh(node).succeeds(),
        &["kubepods.slice", "containerd/v2", "cri-containerd.apparmor.d (enforce)"],
    );
    until("the figures agree", || {
        let mut apart = apart(&scene, &["other"]);
        apart.retain(|name| !name.starts_with("diskBytes") && !name.starts_with("inodes"));
        apart.is_empty()
    });
    until("the soft level is crossed", || memory(&scene)["levels"][0]["state"] == "Crossed");

    // An agent that went by the wall clock would find the soft level's hour over.
    let step =
        |seconds: i32| scene.sh(&format!("date -s @$(($(date +%s) + {seconds}))")).succeeds();
    step(7200);
    scene.launch([Hog::new("leak", "mem 100000 0")]);
    scene.await_gone("leak");
    assert_mentions(&scene.await_event("Pod/leak", "Killed"), &["emory.available", "300Mi"]);
    step(-7200);
    forget_heartbeats_from_the_future();

    let mut bomb = Hog::new("bomb", "idle");
    bomb.spec["containers"][0]["command"] = json!(["sh", "-c", "f() { f & f & wait; }; f"]);
    scene.launch([bomb]);
    scene.await_gone("bomb");
    assert_mentions(&scene.await_event("Pod/bomb", "Killed"), &["pid.available"]);

    assert_eq!((scene.kernel_oom_kills(), scene.victims(&[])), (oom_kills, 2.0));
    assert_eq!(scene.untouched_pods(), ["other"]);
}

#[test]
fn thrashing_is_ended_but_not_hot_cache_or_a_stall_at_a_pods_own_limit() {
    let scene = machine("thrashing");
    // With a limit that equals its request, it gets no swap.
    let mut ballast = Hog::new("ballast", "mem 1050 0");
    ballast.spec["containers"][0]["resources"] = json!({"limits": {"memory": "1100Mi"}});
    scene.start([ballast]);
    // Otherwise the cache of earlier tests is reclaimed, and that ages the new pages out of the working set.
    scene.sh("sync; echo 1 >/proc/sys/vm/drop_caches").succeeds();
    let threshold = kill_after_losing(&scene, 100);
    let is_past =
        |memory: &Value| memory["kubeletAvailable"].as_f64().unwrap() / MIB < threshold.into();

    // Slowly, since a busy core hides a stall on the other one.
    scene.start([readers("cached", 2, 250, 20)]);
    until("the working set is past the threshold", || is_past(&memory(&scene)));
    // A file of holes costs no disk, so the time goes into reclaim, which always counts as a stall.
    let holes = "dd of=/scratch/holes bs=1M count=0 seek=500; exec hog cache 500 0 /scratch/holes";
    scene.start([Hog::script("confined", holes).limited_to("32Mi")]);
    until("the node has stalled for a while", || {
        let memory = memory(&scene);
        is_past(&memory) && memory["stallPercent"].as_f64() > Some(13.0)
    });
    assert_eq!(scene.victims(&[]), 0.0);
    scene.kubectl("delete pods cached confined").succeeds();

    let oom_kills = scene.kernel_oom_kills();
    scene.launch([Hog::new("small", "mem 10 0"), readers("thrasher", 16, 750, 0)]);
    // A pass over the disk takes 40 s. Only a later one stalls, and the kernel ages the pages out in between.
    let is_killed = || !scene.events("Pod/thrasher", "Killed").is_empty();
    until("the thrasher has filled the memory", || is_past(&memory(&scene)) || is_killed());
    until("the node stalls again", || {
        let memory = memory(&scene);
        (is_past(&memory) && memory["stallPercent"].as_f64() >= Some(10.0)) || is_killed()
    });
    assert_mentions(&scene.await_event("Pod/thrasher", "Killed"), &["thrashing"]);
    scene.await_gone("thrasher");
    assert_eq!((scene.kernel_oom_kills(), scene.victims(&[])), (oom_kills, 1.0));
    assert_eq!(scene.untouched_pods(), ["ballast", "small"]);
}

#[test]
fn a_host_process_or_a_victim_that_will_not_die_costs_no_other_pod() {
    let scene = machine("beyond-reach");
    kill_after_losing(&scene, 500);
    scene.start([Hog::new("other", "mem 50 0")]);

    let stop = || scene.sh("[ ! -e /run/leak ] || kill $(cat /run/leak); rm -f /run/leak");
    scene.afterwards(stop());
    scene.sh("hog mem 800 50 >/dev/null 2>&1 & echo $! >/run/leak").succeeds();
    assert_mentions(&scene.await_event("Node/vm", "NoVictim"), &["the host's own usage", "hog"]);
    stop().succeeds();
    scene.await_marks(&[]);

    // One process blocks on a frozen filesystem, and keeps the other's tmpfs files in memory.
    let script = "hog -f 30 -w mem 99 0 >/spare/log & exec hog -d 3 -w disk 700 100 /memory/file";
    let mut stuck = Hog::new("stuck", "idle").with("securityContext", json!({})).with(
        "volumes",
        json!([{"name": "spare", "hostPath": {"path": "/spare"}}, {"name": "memory", "emptyDir": {"medium": "Memory"}}]),
    );
    stuck.spec["containers"][0]["command"] = json!(["sh", "-c", script]);
    stuck.spec["containers"][0]["volumeMounts"] = json!([{"name": "spare", "mountPath": "/spare"}, {"name": "memory", "mountPath": "/memory"}]);
    scene.start([stuck]);
    until("it holds its memory", || scene.sh("grep -q waiting /spare/log").output().is_ok());
    let thaw = || scene.sh("fsfreeze --unfreeze /spare || true");
    scene.afterwards(thaw());
    scene.sh("fsfreeze --freeze /spare").succeeds();
    scene.prod("hog -.* -w").succeeds();
    scene.await_event("Pod/stuck", "Killed");

    let blocked = "for status in $(grep -l '^Name:.hog' /proc/[0-9]*/status); do \
                   ! grep -q '^State:.D' $status || grep RssAnon $status; done";
    until("the blocked process has lost its memory", || {
        scene.sh(blocked).output().is_ok_and(|line| line.ends_with(" 0 kB\n"))
    });
    scene.start([Hog::new("entitled", "mem 100 0")
        .requests("150Mi")
        .with("tolerations", json!([{"operator": "Exists"}]))]);
    until("the agent blames the victim", || {
        scene
            .events("Node/vm", "NoVictim")
            .iter()
            .any(|it| it.contains("stuck was killed and holds"))
    });
    thaw().succeeds();
    scene.await_gone("stuck");
    scene.await_marks(&[]);
    assert_eq!(
        (scene.untouched_pods(), scene.victims(&[])),
        (vec!["entitled".into(), "other".into()], 1.0)
    );
}

#[test]
fn an_agent_that_apparmor_confines_says_so_and_both_ways_of_the_chart_can_kill() {
    let scene = machine("apparmor");
    scene.afterwards(install(""));
    let failed = || scene.agent().metric("bailiff_self_check_failed", &[]);
    let leak = |name: &str, privileged: bool| {
        let mut hog =
            Hog::new(name, "mem 700 0").with("tolerations", json!([{"operator": "Exists"}]));
        hog.spec["containers"][0]["securityContext"] = json!({"privileged": privileged});
        scene.launch([hog]);
        scene.await_gone(name);
        until("the kill is told of", || {
            ["Killed", "KillFailed"]
                .iter()
                .any(|it| scene.pods_with_event(it).contains(&name.into()))
        });
        scene.events(&format!("Pod/{name}"), "KillFailed").concat()
    };
    // With no pod that it could kill, the confined agent would not become ready.
    scene.start([Hog::new("other", "idle")]);
    kill_after_losing(&scene, 400);
    assert_eq!((leak("free", true), failed()), (String::new(), 0.0));

    install(",agent.securityContext.appArmorProfile.type=RuntimeDefault").succeeds();
    until("the check has failed", || failed() == 1.0);
    let remedy = "agent.securityContext.appArmorProfile.type=Unconfined";
    assert_mentions(&bailiff("status").succeeds(), &["self-check kill failed", "AppArmor", remedy]);
    assert_mentions(&bailiff("doctor").exits(1), &["Fault (self-check) vm", remedy]);
    assert_mentions(&leak("privileged", true), &["AppArmor or SELinux forbids"]);
    // Its sandbox is refused too, which is no failure of the kill.
    assert_eq!(leak("ordinary", false), "");

    install(",agent.kill=cgroup").succeeds();
    assert_eq!((leak("by-cgroup", true), failed()), (String::new(), 0.0));
}
