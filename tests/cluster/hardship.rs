//! A leak on a node that is in other trouble too, and leaks that are hard to judge.

use serde_json::json;

use crate::memory::kill_at_300_mib;
use crate::support::{AGENT_PID, Hog, Scene, assert_mentions, items, until};

const LEAK: &str = "-w mem 100000 200";

/// Checks that the leak is killed while `fault` holds, and removed once `cure` has run.
fn leak_under(scene: &Scene, fault: &str, cure: &str) {
    let mut spec = kill_at_300_mib();
    spec["signals"]["pid.available"] = json!({"enabled": false});
    scene.policy(spec);
    let oom_kills = scene.kernel_oom_kills();
    scene.start([Hog::ballast(1000), Hog::new("other", "mem 300 0")]);
    let release = scene.primed(Hog::new("leak", LEAK));
    let leak = scene.sh("pgrep -f '^hog -w mem'").succeeds();

    let quietly = |script| scene.sh(&format!("exec </dev/null >/dev/null; {script}"));
    let cure = format!("set +e; {cure}; true");
    scene.afterwards(quietly(&*cure));
    quietly(fault).succeeds();
    release.succeeds();
    let has_memory = format!("grep -q VmRSS /proc/{}/status", leak.trim());
    until("the leak is dead", || scene.sh(&has_memory).output().is_err());
    quietly(&cure).succeeds();

    scene.await_gone("leak");
    scene.await_marks(&[]);
    assert_eq!((scene.kernel_oom_kills(), scene.victims(&[])), (oom_kills, 1.0));
    assert_eq!(scene.untouched_pods(), ["ballast", "other"]);
}

#[test]
fn a_leak_is_killed_on_a_full_disk() {
    let scene = Scene::on_one_node("full-disk");
    // The kubelet would empty the node for want of disk.
    let fill = "pkill -STOP -x kubelet; fallocate -l 3G /var/lib/full 2>&1 || true
        ! head -c 100M /dev/zero 2>&1 >/var/lib/rest";
    leak_under(&scene, fill, "rm /var/lib/full /var/lib/rest; pkill -CONT -x kubelet");
}

#[test]
fn a_leak_is_killed_behind_a_blocked_log_pipe() {
    let shim = format!("$(ps -o ppid= {AGENT_PID})");
    let block = format!("kill -STOP {shim}; ! timeout 1 yes >/proc/{AGENT_PID}/fd/2");
    leak_under(&Scene::on_one_node("log-pipe"), &block, &format!("kill -CONT {shim}"));
}

#[test]
fn a_leak_is_killed_beside_a_hung_filesystem() {
    // A FUSE mount that nobody serves. The script ends once the agent is stuck in it.
    let hang = format!(
        "exec 3<>/dev/fuse
        mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other hung /var/lib/containerd
        sleep 1001 2>&- &
        until grep -q fuse /proc/{AGENT_PID}/task/*/wchan; do sleep 0.1; done"
    );
    let cure = "pkill -f '^sleep 1001'; umount -l -t fuse hung";
    leak_under(&Scene::on_one_node("hung-disk"), &hang, cure);
}

#[test]
fn a_leak_is_killed_with_no_pids_left() {
    let kubepods = "cd /sys/fs/cgroup; [ -d kubepods ] || cd pids; cd kubepods";
    let (take, give) = ("cat pids.current >pids.max", "echo 2000 >pids.max");
    let scene = Scene::on_one_node("no-pids");
    leak_under(&scene, &format!("{kubepods}; {take}"), &format!("{kubepods}; {give}"));
}

#[test]
fn a_leak_is_killed_with_every_core_busy() {
    let scene = Scene::on_whole_cluster("busy");
    scene.afterwards(scene.sh("pkill -STOP -fx 'yes spin' || true"));
    let mut spinner = Hog::new("spinner", "idle");
    let script = "for _ in $(seq $(($(nproc) * 4))); do yes spin >/dev/null & done; wait";
    spinner.spec["containers"][0]["command"] = json!(["sh", "-c", script]);
    scene.policy(kill_at_300_mib());
    let oom_kills = scene.kernel_oom_kills();
    scene.start([Hog::ballast(1300)]);
    let release = scene.primed(Hog::new("leak", LEAK));
    scene.start([spinner.requests("10Mi")]);
    release.succeeds();
    scene.await_gone("leak");
    assert_eq!((scene.kernel_oom_kills(), scene.victims(&[])), (oom_kills, 1.0));
    assert_eq!(scene.untouched_pods(), ["ballast", "spinner"]);
}

#[test]
fn a_pod_with_a_million_files_is_counted_and_delays_nothing() {
    let scene = Scene::on_one_node("million");
    scene.start([Hog::new("hoarder", "idle")]);
    let uid = scene.get("pods/hoarder").unwrap()["metadata"]["uid"].take();
    let folder =
        format!("/var/lib/kubelet/pods/{}/volumes/kubernetes.io~empty-dir", uid.as_str().unwrap());
    // In memory, and charged to the node's own cgroup: its disk has too few inodes.
    scene.afterwards(scene.sh(&format!("umount -l {folder}")));
    let fill = "$LAB_STATE/rootfs/bin/hog -f 1000000 -w inodes 1000000 0 file";
    let script = format!(
        "mount -t tmpfs -o nr_inodes=2m files {folder}; cd {folder}
        {fill} | {{ read -r _; pkill -f 'hog -f 1000000 -w inodes 1000000 0 file$'; }}"
    );
    scene.sh(&script).succeeds();

    // A new agent walks the folders at once.
    scene.agent().replace();
    scene.policy(kill_at_300_mib());
    let oom_kills = scene.kernel_oom_kills();
    scene.launch([Hog::new("leak", "mem 100000 500")]);
    scene.await_gone("leak");
    until("the files are counted, or found too many", || {
        let report = scene.agent().explain();
        let pod = items(&report["pods"]).iter().find(|pod| pod["name"] == "hoarder").unwrap();
        pod["usage"]["inodes"].as_u64() > Some(1_000_000)
            || report["warnings"].to_string().contains("too many files")
    });
    assert_eq!((scene.kernel_oom_kills(), scene.victims(&[])), (oom_kills, 1.0));
    assert_eq!(scene.untouched_pods(), ["hoarder"]);
}

#[test]
fn two_leaks_at_once_cost_those_two() {
    let scene = Scene::on_one_node("two-leaks");
    scene.policy(kill_at_300_mib());
    let oom_kills = scene.kernel_oom_kills();
    scene.start([Hog::ballast(900), Hog::new("other", "mem 300 0")]);
    let [_, release] = ["one", "two"].map(|name| scene.primed(Hog::new(name, LEAK)));
    release.succeeds();
    ["one", "two"].into_iter().for_each(|name| scene.await_gone(name));
    assert_eq!((scene.kernel_oom_kills(), scene.victims(&[])), (oom_kills, 2.0));
    assert_eq!(scene.untouched_pods(), ["ballast", "other"]);
}

#[test]
fn a_leak_in_an_exempt_pod_costs_no_pod() {
    let scene = Scene::on_one_node("exempt-leak");
    scene.admit_critical_pods();
    scene.policy(kill_at_300_mib());
    scene.start([Hog::ballast(900), Hog::new("other", "mem 300 0")]);
    scene
        .start([Hog::new("leak", "mem 600 100").with("priorityClassName", "system-node-critical")]);
    let verdict = scene.await_event(&format!("Node/{}", scene.node), "NoVictim");
    assert_mentions(&verdict, &["/leak grew from", "exempt"]);
    scene.await_marks(&["bailiff.dev/memory-pressure:NoSchedule", "BailiffMemoryPressure"]);
    assert_eq!((scene.untouched_pods().len(), scene.victims(&[])), (3, 0.0));
}

#[test]
fn a_leak_that_is_past_the_threshold_when_the_agent_starts_is_found() {
    let scene = Scene::on_one_node("late-start");
    scene.start([Hog::ballast(600), Hog::new("other", "mem 700 0")]);
    let token = scene.agent_token("Pod", &scene.agent().pod);
    // It is the smaller of the two that are over their requests.
    scene.primed(Hog::new("leak", "-f 450 -w mem 100000 10")).succeeds();
    let _agent = scene.plain_agent(kill_at_300_mib(), &token);
    scene.await_gone("leak");
    assert_mentions(&scene.await_event("Pod/leak", "Killed"), &["grew from"]);
    scene.await_marks(&[]);
    assert_eq!(scene.untouched_pods(), ["ballast", "other"]);
}
