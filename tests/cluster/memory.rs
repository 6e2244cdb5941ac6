//! Leaks of memory.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::{Hog, Scene, assert_mentions, bailiff, enforce_hard, eventually, until};

pub fn kill_at_300_mib() -> Value {
    enforce_hard("memory.available", json!({"threshold": "300Mi"}))
}

#[test]
fn a_leak_of_500_mib_a_second_is_killed_before_the_kernel_acts() {
    let scene = Scene::on_one_node("fast-leak");
    scene.policy(kill_at_300_mib());
    scene.start([Hog::ballast(600)]);
    let before = scene.kernel_oom_kills();

    scene.launch([Hog::new("leak", "mem 100000 500")]);
    scene.await_gone("leak");

    assert_eq!(scene.kernel_oom_kills(), before);
    assert_mentions(&scene.await_event("Pod/leak", "Killed"), &["allocatableMemory", "300Mi"]);
    assert_eq!(scene.untouched_pods(), ["ballast"]);
    assert_eq!(scene.victims(&[("level", "hard"), ("method", "Kill")]), 1.0);
}

#[test]
fn a_slow_leak_of_high_priority_costs_one_pod() {
    let scene = Scene::on_one_node("slow-leak");
    scene.policy(kill_at_300_mib());
    let small = (1..=5).map(|n| Hog::new(&format!("small-{n}"), "mem 50 0"));
    scene.start(small.chain([Hog::ballast(1150)]));
    let bystanders = scene.untouched_pods();

    let leak = Hog::new("leak", "mem 100000 20").only_once();
    let leak = leak.with("priorityClassName", scene.priority_class(1000));
    scene.apply([scene.place(leak).deployment(1)]);
    let victim = eventually("the leak runs", || {
        scene.untouched_pods().into_iter().find(|name| name.starts_with("leak-"))
    });
    scene.await_gone(&victim);

    assert_mentions(&scene.await_event(&format!("Pod/{victim}"), "Killed"), &["300Mi", "grew"]);
    for object in ["Deployment/leak", &format!("Node/{}", scene.node)] {
        assert_mentions(&scene.await_event(object, "Killed"), &[&victim, "300Mi"]);
    }
    scene.await_marks(&[]);
    assert!(scene.untouched_pods().ends_with(&bystanders[1..]), "a small pod was taken");
    assert_eq!(scene.victims(&[]), 1.0);
}

#[test]
fn a_killed_job_pod_uses_up_no_retry() {
    let scene = Scene::on_one_node("job");
    scene.policy(kill_at_300_mib());
    let leak = Hog::new("work", "mem 100000 300").only_once().with("restartPolicy", "Never");
    let disrupted = json!({"type": "DisruptionTarget", "status": "True"});
    let ignore = json!({"action": "Ignore", "onPodConditions": [disrupted]});
    scene.apply([json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "work"},
        "spec": {
            "backoffLimit": 0,
            "podFailurePolicy": {"rules": [ignore]},
            "template": scene.place(leak).template(),
        },
    })]);

    let killed = scene.await_event("Job/work", "Killed");
    until("a second pod runs", || scene.untouched_pods().iter().any(|pod| !killed.contains(pod)));
    let status = &scene.kubectl("get job work --output json").json()["status"];
    assert!(status["failed"].is_null() && status["conditions"].is_null(), "{status}");
}

#[test]
fn restart_kills_the_processes_and_keeps_the_pod() {
    let scene = Scene::on_one_node("restart");
    let hard = json!({"threshold": "300Mi", "method": "Restart"});
    scene.policy(enforce_hard("memory.available", hard));
    scene.launch([Hog::new("leak", "mem 100000 300").only_once()]);

    scene.await_event("Pod/leak", "Restarted");
    let container = eventually("the container runs again", || {
        let mut pod = scene.get("pods/leak").expect("the pod stays");
        let container = pod["status"]["containerStatuses"][0].take();
        (container["restartCount"] == 1 && container["ready"] == true).then_some(container)
    });
    let end = &container["lastState"]["terminated"];
    assert_eq!((&end["exitCode"], &end["reason"]), (&json!(137), &json!("Error")));
    assert_eq!(scene.victims(&[("method", "Restart")]), 1.0);
}

#[test]
fn dry_run_names_the_victim_and_leaves_it_running() {
    let scene = Scene::on_one_node("dry-run");
    let mut spec = kill_at_300_mib();
    spec["mode"] = "DryRun".into();
    scene.policy(spec);
    scene.start([
        Hog::ballast(1000),
        Hog::new("small", "mem 20 0"),
        Hog::new("leak", "mem 780 200"),
    ]);

    assert_mentions(&scene.await_event("Pod/leak", "WouldEvict"), &["300Mi"]);
    scene.await_marks(&["BailiffMemoryPressure"]);
    let explained = bailiff(&format!("explain {}", scene.node)).succeeds();
    assert_mentions(&explained, &["DryRun", "allocatableMemory.available", "leak", "ballast"]);

    let ours = [("victim_namespace", scene.namespace.as_str())];
    assert_eq!(scene.agent().metric("bailiff_dryrun_victims_total", &ours), 1.0);
    assert_eq!(scene.victims(&[]), 0.0);
    assert_eq!(scene.untouched_pods(), ["ballast", "leak", "small"]);
}

#[test]
fn the_default_policy_evicts_a_slow_leak_gracefully() {
    let scene = Scene::on_one_node("default-soft");
    scene.policy(json!({"mode": "Enforce"}));
    scene.start([Hog::ballast(500)]);
    // It passes the soft threshold of 450Mi, and would stop short of the hard one of 300Mi.
    let first = scene.agent().available_mib() - 455;
    let leak = Hog::new("leak", &format!("-f {first} mem {} 2", first + 110));
    scene.launch([leak.requests("100Mi")]);

    let signal = "allocatableMemory.available";
    assert_mentions(&scene.await_event("Pod/leak", "Evicted"), &[signal, "450Mi"]);
    scene.await_gone("leak");
    assert_eq!(scene.untouched_pods(), ["ballast"]);
    assert_eq!(scene.victims(&[("source", signal), ("level", "soft"), ("method", "Evict")]), 1.0);
    assert_eq!(scene.victims(&[]), 1.0);
}

/// On cgroup v1 one figure covers all kernel memory, whether or not it can be reclaimed.
#[test]
fn a_leak_of_socket_buffers_is_not_taken_for_the_hosts_directory_cache() {
    let scene = Scene::on_one_node("socket-leak");
    scene.policy(kill_at_300_mib());
    scene.afterwards(scene.sh("rmdir /var/lib/names"));
    let fill = "mkdir /var/lib/names
        exec $LAB_STATE/rootfs/bin/hog -f 1100 -w names 1100 0 /var/lib/names";
    let mut filler = scene.sh(fill).spawn();
    scene.start([Hog::ballast(300)]);
    let line = BufReader::new(filler.0.stdout.take().unwrap()).lines().next();
    assert_eq!(line.expect("the filler runs").unwrap(), "waiting");
    let cache = scene.sh("awk '/^SReclaimable/ {print int($2 / 1024)}' /proc/meminfo").succeeds();
    assert!(cache.trim().parse::<u32>().unwrap() > 600, "{cache} MiB would hide nothing");
    let oom_kills = scene.kernel_oom_kills();

    scene.launch([Hog::new("leak", "sockets 100000 200")]);
    until("a pod is killed, or the kernel acts", || {
        !scene.pods_with_event("Killed").is_empty() || scene.kernel_oom_kills() != oom_kills
    });
    assert_eq!(scene.kernel_oom_kills(), oom_kills);
    scene.assert_kills_only("leak", &["ballast"]);
}
