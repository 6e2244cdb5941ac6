//! What operators hold against the kubelet's eviction, and what should happen instead.

use super::*;

fn cached(name: &str, holds: u32, cache: f64) -> SimPod {
    pod(name).holds(holds).edit(|pod| pod.cache = cache)
}

#[test]
fn hot_cache_evicts_only_under_kubelet_accounting() {
    let spec = memory(json!({"enabled": false}), json!({"threshold": "1Gi"}));
    let node = |spec| Sim::new(spec, 12_288, vec![cached("db", 4096, 11_776.0)]);
    let mut sim = node(spec.clone());
    assert_eq!(sim.run(600).victims(), NOBODY);
    let shown = &sim.explain().signals[0];
    assert_eq!((shown.available >> 20, shown.kubelet_available), (12_288, Some(512 << 20)));
    assert_eq!(node(with(spec, "memoryAccounting", json!("Kubelet"))).run(600).victims(), ["db"]);
}

#[test]
fn sampling_speeds_up_in_time_for_a_fast_leak() {
    let spec = memory(json!({"enabled": false}), json!({"threshold": "500Mi"}));
    let mut sim = Sim::new(spec, 8192, vec![pod("leak")]);
    assert_eq!(sim.run(5).pace().quick_sample_every, Duration::from_secs(1));
    sim.pod("leak").rate = 500.0;
    assert_eq!(sim.run(20).victims(), ["leak"]);
    assert!(sim.least_available > 490.0);
}

#[test]
fn sampling_is_fastest_only_while_the_node_closes_in() {
    let mut sim = Sim::new(hard_only(), 305, vec![pod("leak").up_to(3)]);
    let wait = |sim: &Sim| sim.pace().quick_sample_every.as_millis();
    assert_eq!(wait(sim.run(2)), 20);
    sim.pod("leak").rate = 20.0;
    assert_eq!(wait(sim.run(0.3)), 1);
    assert_eq!(wait(sim.run(3)), 20);

    let at = |bytes| crate::model::QuickSample { pods_memory: Some(bytes), ..Default::default() };
    let pace = sim.pace();
    assert!(pace.is_still(&at(0), &at(100 << 10)) && !pace.is_still(&at(0), &at(1 << 20)));
}

#[test]
fn decisions_are_rare_only_while_no_threshold_is_near_and_no_timer_runs() {
    let mut sim = Sim::new(hard_only(), 3000, vec![pod("leak")]);
    let seconds = |sim: &Sim| sim.pace().next_deadline.duration_since(sim.now()).as_secs();
    assert_eq!(seconds(sim.run(2)), 5);
    sim.pod("leak").cache = 2500.0;
    assert_eq!(seconds(sim.run(2)), 1);
    sim.pod("leak").rate = 1000.0;
    assert_eq!(seconds(sim.run(10)), 1);
    assert_eq!(seconds(sim.run(20)), 5);
}

#[test]
fn a_little_credit_from_the_last_victim_delays_the_next_kill_by_little() {
    let mut sim = Sim::new(hard_only(), 700, vec![pod("first").grows(200.0), pod("second")]);
    sim.coarseness = 0.1;
    assert_eq!(sim.run(3).victims(), ["first"]);
    sim.host_takes(1.0, 100.0).pod("second").rate = 100.0;
    assert_eq!(sim.run(6).victims(), ["first", "second"]);
    assert!((297.0..299.0).contains(&sim.least_available), "{}", sim.least_available);
}

#[test]
fn a_thrashing_node_is_judged_by_its_working_set() {
    let mut sim =
        Sim::new(hard_only(), 3000, vec![cached("scan", 100, 0.0), cached("idle", 400, 0.0)]);
    sim.run(20).pod("scan").cache = 2900.0;
    assert_eq!(sim.run(60).victims(), NOBODY);
    sim.stall_percent = 60.0;
    assert_eq!(sim.run(5).victims(), ["scan"]);
    assert!(sim.named[0].1.reason.contains("thrashing"));
    assert_eq!(sim.run(60).victims(), ["scan"]);
}

#[test]
fn a_stall_alone_evicts_nobody() {
    let mut sim = Sim::new(hard_only(), 3000, vec![pod("a").holds(2000)]);
    sim.stall_percent = 90.0;
    assert_eq!(sim.run(600).victims(), NOBODY);
}

#[test]
fn a_pod_thrashing_at_its_own_limit_evicts_nobody() {
    // With PSI per pod as on cgroup v2, and without as on v1; beside hot cache, and on a roomy node.
    for (stall, cache) in [(Some(80.0), 2900.0), (None, 2900.0), (Some(80.0), 0.0)] {
        let bound = pod("bound").holds(256).edit(|pod| (pod.at_limit, pod.stall) = (true, stall));
        let db = cached("db", 100, cache).edit(|pod| pod.stall = stall.map(|_| 0.0));
        let mut sim = Sim::new(hard_only(), 3000, vec![bound, db]);
        sim.stall_percent = 80.0;
        assert_eq!(sim.run(300).victims(), NOBODY);
        let report = sim.explain();
        assert!(
            report
                .pods
                .iter()
                .any(|pod| pod.pod.name == "bound" && pod.why.contains("its own memory limit"))
        );
    }
}

#[test]
fn a_pod_at_its_limit_does_not_hide_the_stall_of_others() {
    let bound = pod("bound").holds(256).edit(|pod| (pod.at_limit, pod.stall) = (true, Some(80.0)));
    let mut sim = Sim::new(
        hard_only(),
        3000,
        vec![bound, cached("db", 100, 2900.0).edit(|pod| pod.stall = Some(50.0))],
    );
    sim.stall_percent = 80.0;
    assert_eq!(sim.run(10).victims(), ["db"]);
}

#[test]
fn a_release_that_shows_late_costs_no_second_pod() {
    for level in ["soft", "hard"] {
        let warm = pod("warm").requests(2000).grows(500.0).up_to(2000);
        let pods = and(many(4, "big", |pod| pod.holds(3072)), warm);
        let mut sim =
            Sim::of(Signal::NodefsBytes, disk(level, json!({"threshold": "2Gi"})), 3072, pods);
        sim.release_lag = 20.0;
        assert_eq!(sim.run(900).victims(), ["big-0"], "at the {level} level");
    }
    let second = pod("second").grows(90.0).up_to(350);
    let mut sim = Sim::new(hard_only(), 1000, vec![pod("leak").grows(100.0), second]);
    sim.release_lag = 3.0;
    assert_eq!(sim.run(60).victims(), ["leak"]);
}

#[test]
fn a_policy_that_puts_the_node_past_the_line_only_counts_at_first_and_keeps_to_the_rate() {
    let mut sim = Sim::new(soft_only(), 2000, many(40, "web", |pod| pod.holds(200)));
    sim.run(60).apply(memory(json!({"threshold": "6Gi", "for": "0s"}), json!({"enabled": false})));
    let preview = sim.run(2).explain();
    assert_eq!((sim.pressure[1].1[0].cause, sim.taint()), (PressureCause::PolicyChange, None));
    assert_eq!(preview.signals[0].levels[0].mode, Mode::DryRun);
    assert!(sim.run(27).named.iter().all(|(_, order)| order.mode == Mode::DryRun));
    let real =
        |sim: &Sim| sim.named.iter().filter(|(_, order)| order.mode == Mode::Enforce).count();
    assert_eq!(real(sim.run(60)), 6);
    assert_eq!(real(sim.run(600)), 22);
}

#[test]
fn a_disk_that_pods_cannot_free_costs_nobody() {
    let spec = disk("hard", json!({"threshold": "6Gi"}));
    let mut sim = Sim::of(Signal::NodefsBytes, spec, 1024, many(5, "small", |pod| pod.holds(10)));
    assert_eq!(sim.run(900).victims(), NOBODY);
    assert_eq!(sim.taint(), Some(TaintEffect::NoSchedule));
    assert!(
        sim.no_victims[0].reason.contains("pods are not the cause: the host's own usage holds")
    );

    let spec = memory(json!({"enabled": false}), json!({"threshold": "6Gi"}));
    let mut sim = Sim::new(spec, 1024, many(5, "small", |pod| pod.holds(10)));
    assert_eq!(sim.run(900).victims(), NOBODY);
    let reason = &sim.no_victims[0].reason;
    assert!(
        reason.ends_with("5.09Gi is needed, but the pods that may be evicted hold 50Mi"),
        "{reason}"
    );
}

#[test]
fn daemon_set_pods_are_left_alone_by_default() {
    let mut sim = Sim::new(
        soft_only(),
        250,
        vec![pod("daemon").owned_by("DaemonSet").holds(900), pod("web").holds(200)],
    );
    assert_eq!(sim.run(600).victims(), ["web"]);
}

#[test]
fn a_daemon_set_that_keeps_coming_back_is_backed_off() {
    let mut sim =
        Sim::new(with(soft_only(), "protect", json!({"daemonSets": false})), 1000, Vec::new());
    while sim.seconds < 1800.0 {
        if sim.pods.is_empty() {
            sim.pods.push(
                pod(&format!("daemon-{}", sim.seconds))
                    .owned_by("DaemonSet")
                    .grows(400.0)
                    .up_to(800),
            );
        }
        sim.run(1);
    }
    let gaps: Vec<_> =
        sim.named.windows(2).map(|pair| ((pair[1].0 - pair[0].0) / 60.0).round()).collect();
    assert_eq!(gaps, [0.0, 2.0, 4.0, 8.0]);
}

#[test]
fn killed_pods_leave_no_object_and_no_entry_behind() {
    let mut sim = Sim::new(hard_only(), 1000, Vec::new());
    for n in 0..100 {
        sim.pods.push(pod(&format!("leak-{n}")).grows(500.0));
        sim.run(36);
    }
    assert_eq!((sim.named.len(), sim.pods.len()), (100, 0));
    assert_eq!(
        (
            sim.run(300).engine.state().ledgers.real.victims.len(),
            sim.engine.history().all_pods().count()
        ),
        (0, 0)
    );
}

#[test]
fn a_budget_sends_the_eviction_to_the_next_candidate() {
    let mut sim = Sim::new(
        soft_only(),
        250,
        vec![pod("replica").holds(900).under_budget(), pod("next").holds(400)],
    );
    assert_eq!(sim.run(600).victims(), ["replica", "next"]);
    assert_eq!(sim.dropped, [("replica".into(), "another pod is evicted in its place".into())]);
    assert_eq!(sim.pods[0].pod.id.name, "replica");
}

#[test]
fn dry_run_gives_the_same_reason_and_touches_nothing() {
    let node = |mode| {
        Sim::new(
            with(hard_only(), "mode", json!(mode)),
            1000,
            vec![pod("leak").grows(20.0).up_to(900)],
        )
    };
    let (mut dry, mut real) = (node("DryRun"), node("Enforce"));
    assert_eq!(dry.run(100).named[0].1.reason, real.run(100).named[0].1.reason);
    assert_eq!((dry.named.len(), dry.pods.len(), dry.standing.len(), dry.taint()), (1, 1, 0, None));
    assert_eq!(dry.pressure.last().unwrap().1[0].cause, PressureCause::DryRun);
}

#[test]
fn a_signal_that_swings_around_the_threshold_is_one_spell_of_pressure() {
    let mut sim =
        Sim::of(Signal::NodefsBytes, disk("hard", json!({"threshold": "10%"})), 6600, Vec::new());
    for _ in 0..20 {
        sim.host_takes(100.0, 100.0).run(200).host_takes(-100.0, 0.0).run(400);
    }
    assert_eq!(sim.pressure.len(), 2);
    let relieved = sim.seconds;
    sim.host_takes(-100.0, 0.0).run(400);
    assert_eq!((sim.pressure.len(), sim.taint()), (3, None));
    assert!((299.0..303.0).contains(&(sim.pressure[2].0 - relieved)));
}

#[test]
fn grace_is_the_pods_own_when_soft_short_when_hard_and_never_zero() {
    let grace = |signal, spec, own| {
        let mut sim = Sim::of(signal, spec, 1000, vec![pod("a").grace(own).grows(10.0)]);
        sim.run(150).named[0].1.grace.as_secs()
    };
    assert_eq!(grace(Signal::Memory, soft_only(), 60), 60);
    assert_eq!(grace(Signal::Memory, soft_only(), 0), 1);
    assert_eq!(
        grace(
            Signal::Memory,
            memory(
                json!({"threshold": "450Mi", "maxGracePeriod": "20s", "for": "1s"}),
                json!({"enabled": false})
            ),
            60
        ),
        20
    );
    assert_eq!(grace(Signal::Memory, hard_only(), 60), 1);
    assert_eq!(grace(Signal::NodefsBytes, disk("hard", json!({"threshold": "300Mi"})), 60), 1);
}

#[test]
fn naming_one_signal_leaves_the_others_watched() {
    let mut sim = Sim::of(
        Signal::NodefsBytes,
        hard_only(),
        30_000,
        vec![pod("filler").grows(100.0).up_to(29_000)],
    );
    assert_eq!(sim.run(400).victims(), ["filler"]);
    assert_eq!((sim.named[0].1.mode, sim.taint()), (Mode::DryRun, None));
}

#[test]
fn a_host_service_thrashing_at_its_own_limit_evicts_nobody() {
    // With PSI per pod as on cgroup v2, and with only the refault counters of v1.
    for (stall, refaulting) in [(Some(0.0), Some(false)), (None, Some(false))] {
        let db =
            cached("db", 100, 2900.0).edit(|pod| (pod.stall, pod.refaulting) = (stall, refaulting));
        let mut sim = Sim::new(hard_only(), 3000, vec![db]);
        sim.stall_percent = 80.0;
        sim.run(300);
        assert_eq!((sim.victims(), sim.taint()), (vec![], None));
    }
}

#[test]
fn a_pod_that_reads_back_its_cache_while_only_kswapd_stalls_is_thrashing() {
    let scan = cached("scan", 100, 2900.0)
        .edit(|pod| (pod.stall, pod.refaulting) = (Some(1.0), Some(true)));
    let mut sim = Sim::new(hard_only(), 3000, vec![scan]);
    sim.stall_percent = 15.0;
    assert_eq!(sim.run(10).victims(), ["scan"]);
}
