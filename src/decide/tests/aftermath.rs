//! What earlier victims mean for later ones.

use super::*;

fn hard_by(method: &str) -> Value {
    memory(json!({"enabled": false}), json!({"threshold": "300Mi", "method": method}))
}

fn both_levels() -> Value {
    memory(json!({"threshold": "600Mi", "for": "10s"}), json!({"threshold": "300Mi"}))
}

#[test]
fn a_victim_that_a_finalizer_keeps_hides_no_later_leak() {
    let kept = pod("kept").grace(3600).holds(2000).edit(|pod| pod.unkillable = true);
    let mut sim = Sim::new(both_levels(), 550, vec![kept, pod("leak")]);
    assert_eq!(sim.run(100).victims(), ["kept"]);
    *sim.pod("kept") = sim.pod("kept").clone().holds(0).edit(|sim| sim.pod.finished = true);
    sim.run(30).host_takes(400.0, 100.0).run(30).pod("leak").rate = 100.0;
    assert_eq!(sim.run(40).victims(), ["kept", "leak"]);
    assert!(sim.least_available > 250.0);
}

#[test]
fn a_replacement_that_is_leaving_is_killed_before_any_bystander() {
    let web = |name| pod(name).owned_by("StatefulSet").grace(600).requests(1990).holds(2000);
    let others = vec![pod("warm").requests(2000), pod("bystander").requests(900).holds(900)];
    let mut sim = Sim::new(both_levels(), 550, and(others, web("first").grace(1)));
    sim.run(100).pods.push(web("second"));
    assert_eq!(sim.run(75).victims(), ["first", "second"]);
    *sim.pod("warm") = sim.pod("warm").clone().grows(100.0).up_to(450);
    assert_eq!(sim.run(10).victims(), ["first", "second", "second"]);
}

#[test]
fn pods_yield_only_once_more_to_a_culprit_that_has_restarted() {
    let leak = pod("leak").priority(9).holds(3000).grows(20.0);
    let leak = leak.runs("first");
    let mut sim = Sim::new(hard_only(), 700, and(many(20, "batch", |pod| pod.holds(200)), leak));
    while sim.victims().is_empty() {
        sim.run(0.1);
    }
    *sim.pod("leak") = sim.pod("leak").clone().holds(0).grows(0.0).runs("second");
    let spare = sim.run(30).available() - 700.0;
    sim.pods.push(pod("newcomer").requests(9000).holds(spare as u32));
    sim.run(60).pod("leak").rate = 20.0;
    assert_eq!(sim.run(120).victims(), ["batch-0", "batch-1", "leak"]);
}

#[test]
fn a_deletion_overrides_an_eviction_that_a_budget_blocks() {
    let mut sim =
        Sim::new(hard_by("Evict"), 1000, vec![pod("a").under_budget().grows(99.0).up_to(750)]);
    assert_eq!(sim.run(20).victims(), ["a"]);
    let blocked = sim.engine.state().ledgers.real.victims.values().next().unwrap();
    let raised = |method| blocked.gives_way_to(Mode::Enforce, Level::Hard, method, sim.now());
    assert_eq!([Method::Evict, Method::Delete, Method::Kill].map(raised), [false, true, true]);
}

#[test]
fn a_restart_that_frees_nothing_is_not_repeated() {
    let holder = pod("tmpfs").grows(100.0).edit(|pod| pod.unkillable = true);
    let mut sim = Sim::new(hard_by("Restart"), 1000, vec![holder, pod("bystander").holds(900)]);
    assert_eq!(sim.run(300).victims(), ["tmpfs"]);
    assert!(
        sim.no_victims.iter().any(|verdict| verdict.reason.contains("tmpfs was killed and holds"))
    );
}

#[test]
fn a_killed_pod_that_came_back_and_then_left_is_not_killed_again() {
    let pods = vec![pod("first").grows(500.0).up_to(800), pod("second")];
    let mut sim = Sim::new(hard_only(), 1000, pods);
    sim.api_is_up = false;
    sim.run(2).pod("first").ceiling = Some(100.0);
    sim.run(5).pods.remove(0);
    sim.run(1).pod("second").rate = 500.0;
    assert_eq!(sim.run(2).victims(), ["first", "second"]);
    assert_eq!(sim.killed_again, 0);
}

#[test]
fn a_failed_kill_frees_nothing_so_another_leak_still_goes_in_time() {
    for method in ["Kill", "Restart"] {
        let immune = pod("immune")
            .grows(100.0)
            .up_to(705)
            .edit(|it| (it.kill_fails, it.unkillable) = (true, true));
        let mut sim =
            Sim::new(hard_by(method), 1000, vec![immune, pod("bystander").holds(900), pod("leak")]);
        assert_eq!(sim.run(8).victims(), ["immune"]);
        assert!(sim.no_victims[0].reason.contains("could not be killed"), "{:?}", sim.no_victims);
        sim.pod("leak").rate = 100.0;
        assert_eq!(sim.run(2.5).victims(), ["immune", "leak"]);
        assert!(sim.least_available > 120.0);
    }
}

#[test]
fn what_a_restart_cannot_free_goes_by_a_soft_eviction() {
    let spec = memory(
        json!({"threshold": "600Mi", "for": "10s"}),
        json!({"threshold": "300Mi", "method": "Restart"}),
    );
    let holder = pod("tmpfs").grows(200.0).edit(|pod| pod.unkillable = true);
    let mut sim = Sim::new(spec, 1000, vec![holder, pod("bystander").holds(900)]);
    let orders: Vec<_> =
        sim.run(120).named.iter().map(|(_, it)| (&*it.pod.id.name, it.method)).collect();
    assert_eq!(orders, [("tmpfs", Method::Restart), ("tmpfs", Method::Evict)]);
}

#[test]
fn a_pod_that_hangs_while_terminating_hides_no_leak_from_the_soft_level() {
    let hung = pod("hung").requests(9000).holds(8000).edit(|it| it.pod.terminating = true);
    let mut sim = Sim::new(soft_only(), 1000, vec![hung, pod("leak").grows(5.0).up_to(800)]);
    assert_eq!(sim.run(300).victims(), ["leak"]);
}

#[test]
fn a_victim_for_one_signal_counts_for_another_only_while_it_is_leaving() {
    let mut spec = hard_only();
    spec["signals"]["nodefs.available"] =
        json!({"hard": {"enabled": false}, "soft": {"threshold": "2Gi", "for": "0s"}});
    let filler = pod("filler").holds(8000).under_budget();
    let mut sim = Sim::new(spec, 1000, vec![filler, pod("leak")]);
    sim.run(5).pod("filler").also = Some((Signal::NodefsBytes, 65_000.0));
    sim.run(30).pod("leak").rate = 5.0;
    sim.pod("filler").pod.running_requests.memory = 8000 << 20;
    let orders: Vec<_> = sim
        .run(200)
        .named
        .iter()
        .map(|(_, it)| (&*it.pod.id.name, it.source.to_string()))
        .collect();
    assert_eq!(
        orders,
        [("filler", "nodefs.available".into()), ("leak", "memory.available".into())]
    );
}

#[test]
fn the_taint_is_lifted_soon_after_the_culprit_has_gone_and_the_condition_stays() {
    let mut sim = Sim::new(both_levels(), 1000, vec![pod("leak").grows(200.0)]);
    assert_eq!(sim.run(8).taint(), Some(TaintEffect::NoSchedule));
    assert_eq!((sim.run(5).taint(), sim.marks.pressure.len()), (None, 1));
    // The next shortage has another cause.
    sim.host_takes(800.0, 100.0).run(20).host_takes(-800.0, 1.0);
    assert_eq!(sim.run(200).taint(), Some(TaintEffect::NoSchedule));
}

#[test]
fn the_taint_stays_on_a_node_that_is_only_too_full() {
    let warm = pod("warm").requests(2000).grows(100.0).up_to(720);
    let mut sim = Sim::new(hard_only(), 1000, and(many(5, "web", |it| it.holds(200)), warm));
    assert_eq!((sim.run(200).named.len(), sim.taint()), (1, Some(TaintEffect::NoSchedule)));
}

#[test]
fn a_workload_that_keeps_coming_back_is_restarted_in_place_and_named_once() {
    for kind in ["StatefulSet", "DaemonSet"] {
        let mut sim = Sim::new(hard_only(), 800, Vec::new());
        while sim.seconds < 60.0 {
            if sim.pods.is_empty() {
                sim.add(pod(&format!("pinned-{}", sim.named.len())).owned_by(kind).grows(200.0));
            }
            sim.run(1);
        }
        let orders: Vec<_> =
            sim.named.iter().map(|(_, it)| (&*it.pod.id.name, it.method)).collect();
        assert_eq!(orders[..2], [("pinned-0", Method::Kill), ("pinned-1", Method::Kill)]);
        let is_kept = orders[2..].iter().all(|it| *it == ("pinned-2", Method::Restart));
        assert!(orders.len() > 5 && is_kept && sim.loops.len() == 1, "{kind}: {orders:?}");
    }
}

#[test]
fn a_workload_that_keeps_filling_the_disk_is_left_until_half_the_threshold_is_gone() {
    let mut sim =
        Sim::of(Signal::NodefsBytes, disk("hard", json!({"threshold": "300Mi"})), 800, Vec::new());
    while sim.seconds < 100.0 {
        if sim.pods.is_empty() {
            sim.add(
                pod(&format!("pinned-{}", sim.named.len()))
                    .replica_of("pinned")
                    .grows(100.0)
                    .up_to(600),
            );
        }
        sim.run(1);
    }
    assert_eq!(sim.named.len(), 2);
    assert!(sim.no_victims[0].reason.contains("replacements keep landing here"));
    assert_eq!((sim.takes("pinned-2", 100.0, 20.0).run(10).named.len(), sim.loops.len()), (3, 1));
}

#[test]
fn a_round_that_covered_its_gap_takes_nobody_more_above_the_threshold() {
    let old = pod("old").requests(200).holds(120).edit(|it| it.pod.terminating = true);
    let new = pod("new").requests(900).grows(500.0).up_to(160);
    let mut sim = Sim::new(hard_only(), 400, vec![old, new, pod("settled").holds(500)]);
    sim.release_lag = 1.0;
    assert_eq!(sim.run(200).victims(), ["old"]);
}
