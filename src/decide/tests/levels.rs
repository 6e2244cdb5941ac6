//! When a level fires, and when its orders are given up.

use super::*;

fn blocked_leak() -> Sim {
    let pods = vec![pod("leak").grows(20.0).up_to(800).under_budget(), pod("bystander").holds(500)];
    let mut sim = Sim::new(soft_only(), 1000, pods);
    assert_eq!(sim.run(60).victims(), ["leak"]);
    assert_eq!(sim.standing.len(), 1);
    sim
}

#[test]
fn the_soft_level_waits_and_one_healthy_sample_restarts_the_wait() {
    let mut sim = Sim::new(soft_only(), 1000, vec![pod("a")]);
    for holds in [0.0, 800.0, 0.0, 800.0, 0.0, 800.0] {
        sim.pod("a").holds = holds;
        assert_eq!(sim.run(8).victims(), NOBODY);
    }
    assert_eq!(sim.taint(), Some(TaintEffect::NoSchedule));
    assert_eq!(sim.run(4).victims(), ["a"]);
}

#[test]
fn exactly_the_threshold_is_not_past_it() {
    let node = |ceiling| {
        Sim::new(hard_only(), 1000, vec![pod("a").grows(100.0).up_to(ceiling)]).run(120).named.len()
    };
    assert_eq!((node(700), node(701)), (0, 1));
}

#[test]
fn a_blocked_leak_is_not_paid_for_by_a_bystander() {
    let mut sim = blocked_leak();
    assert_eq!(sim.run(200).victims(), ["leak"]);
    assert!(sim.no_victims[0].reason.contains("blocked: the budget allows no disruption"));
    sim.pod("leak").budget_blocks = false;
    assert_eq!(sim.run(20).pods.len(), 1);
}

#[test]
fn a_blocked_order_is_dropped_when_it_loses_its_ground() {
    type Change = fn(&mut Sim);
    let changes: [(&str, Change); 6] = [
        ("the pressure ended", |sim| sim.pod("leak").ceiling = Some(100.0)),
        ("evictions are paused", |sim| sim.paused = true),
        ("the policy changed", |sim| _ = sim.apply(with(soft_only(), "mode", json!("DryRun")))),
        ("the pod is now exempt", |sim| {
            _ = sim.apply(with(soft_only(), "protect", json!({"namespaces": ["default"]})))
        }),
        ("the pod is now protected", |sim| *sim.pod("leak") = sim.pod("leak").clone().protected()),
        ("the signal has no reading", |sim| sim.readable = false),
    ];
    for (why, change) in changes {
        let mut sim = blocked_leak();
        change(&mut sim);
        assert_eq!(sim.run(1).dropped, [("leak".into(), why.into())]);
        sim.pod("leak").budget_blocks = false;
        assert_eq!(sim.run(60).pods.len(), 2, "{why}");
    }
}

#[test]
fn a_pause_lifts_the_taint_and_resuming_acts_at_once() {
    let mut sim = Sim::new(
        hard_only(),
        1000,
        vec![pod("leak").grows(100.0).up_to(800), pod("other").holds(900)],
    );
    sim.paused = true;
    assert_eq!((sim.run(60).pods.len(), sim.taint(), sim.named[0].1.mode), (2, None, Mode::DryRun));
    sim.paused = false;
    assert_eq!(sim.run(1.5).victims(), ["leak", "leak"]);
    assert_eq!((sim.named[1].1.mode, sim.taint()), (Mode::Enforce, Some(TaintEffect::NoSchedule)));
}

#[test]
fn switching_to_enforce_takes_the_dry_run_victim_after_the_hold() {
    let pods = vec![pod("leak").priority(10).grows(100.0).up_to(800), pod("other").holds(250)];
    let mut sim = Sim::new(with(hard_only(), "mode", json!("DryRun")), 1000, pods);
    sim.run(400).apply(hard_only());
    assert_eq!(sim.run(29).pods.len(), 2);
    assert_eq!(sim.run(3).victims(), ["leak", "leak"]);
}

#[test]
fn the_earlier_threshold_still_acts_during_a_hold() {
    let mut sim = Sim::new(hard_only(), 1000, vec![pod("leak")]);
    sim.run(5)
        .apply(memory(json!({"enabled": false}), json!({"threshold": "2Gi"})))
        .run(2)
        .pod("leak")
        .rate = 200.0;
    let (_, last) = sim.run(10).named.last().unwrap().clone();
    assert_eq!((last.mode, last.evidence.unwrap().threshold), (Mode::Enforce, 300 << 20));
}

#[test]
fn rolling_a_bad_policy_back_leaves_no_mark() {
    let mut sim = Sim::new(hard_only(), 1000, many(9, "web", |pod| pod.holds(900)));
    sim.run(5)
        .apply(memory(json!({"enabled": false}), json!({"threshold": "4Gi"})))
        .run(20)
        .apply(hard_only());
    assert_eq!(sim.run(1).pressure.last().unwrap().1, []);
    assert_eq!(sim.run(120).pods.len(), 9);
    assert!(sim.pressure.iter().flat_map(|(_, all)| all).all(|pressure| pressure.taint.is_none()));
}

#[test]
fn a_dry_run_victim_is_never_credited_to_a_level_that_acts() {
    let spec = memory(
        json!({"threshold": "450Mi", "for": "1s", "mode": "DryRun"}),
        json!({"threshold": "300Mi"}),
    );
    let mut sim = Sim::new(spec, 1000, vec![pod("leak").grows(10.0)]);
    let modes: Vec<_> = sim.run(100).named.iter().map(|(_, order)| order.mode).collect();
    assert_eq!(modes, [Mode::DryRun, Mode::Enforce]);
    assert!(sim.least_available > 290.0);
}

#[test]
fn a_dry_run_victim_counts_again_only_after_the_transition_period() {
    let mut sim = Sim::new(with(hard_only(), "mode", json!("DryRun")), 1000, vec![pod("a")]);
    for (calm_for, counted) in [(5, 1), (200, 1), (320, 2)] {
        sim.pod("a").holds = 0.0;
        sim.run(calm_for).pod("a").holds = 800.0;
        assert_eq!(sim.run(30).named.len(), counted);
    }
}

#[test]
fn stale_or_missing_readings_evict_nobody() {
    let mut sim = Sim::new(hard_only(), 1000, vec![pod("leak").grows(100.0)]);
    sim.run(2).readable = false;
    assert_eq!(sim.run(60).victims(), NOBODY);

    let mut sim = Sim::new(soft_only(), 1000, vec![pod("leak").grows(100.0)]);
    let stale = sim.run(9).sample(Feed::Cgroups);
    assert_eq!(sim.pass(60.0).send(Event::Sample(Feed::Cgroups, stale)).victims(), NOBODY);
}

#[test]
fn a_crossed_level_says_that_it_waits_for_the_pods_figures() {
    let verdict = |available| {
        let spec = disk("soft", json!({"threshold": "300Mi"}));
        let mut sim = Sim::of(Signal::NodefsBytes, spec, available, vec![pod("large").holds(500)]);
        sim.walk_hangs = true;
        sim.run(1).explain().signals[3].levels[0].verdict.clone()
    };
    assert_eq!(verdict(100).as_deref(), Some("nobody: the pods are still being measured"));
    assert_eq!(verdict(5000), None);
}

#[test]
fn hard_kills_are_not_held_to_the_rate() {
    let warm = pod("warm").requests(4000).grows(100.0).up_to(2000);
    let spec = with(hard_only(), "maxEvictionsPerMinute", json!(1));
    let mut sim = Sim::new(spec, 1000, and(many(20, "other", |pod| pod.holds(150)), warm));
    assert_eq!(sim.run(30).named.len(), 9);
}

#[test]
fn a_restored_kill_is_removed_on_a_calm_node() {
    let mut sim = Sim::new(hard_only(), 1000, vec![pod("leak").grows(500.0).up_to(800)]);
    sim.api_is_up = false;
    let order = (*sim.run(2).named[0].1).clone();
    let mut sim = Sim::new(hard_only(), 5000, vec![pod("leak")]);
    sim.run(1).send(Event::EarlierKill(Box::new(order)));
    assert_eq!((sim.run(10).pods.len(), sim.named.len()), (0, 0));
}

#[test]
fn thresholds_that_clash_on_this_node_are_warned_of() {
    let mut sim = Sim::new(
        memory(json!({"threshold": "500Mi"}), json!({"threshold": "1%"})),
        9000,
        Vec::new(),
    );
    sim.send(Event::Reserves(Reserves {
        kubelet_threshold: Some(750 << 20),
        ..Reserves::default()
    }));
    let report = sim.run(1).explain();
    assert_eq!(report.signals[0].levels[0].threshold, report.signals[0].levels[1].threshold);
    assert!(
        report.warnings[0].ends_with("is 500Mi, below the hard one; it is raised to 655Mi"),
        "{:?}",
        report.warnings
    );
    assert!(
        report.warnings[1].starts_with(
            "the kubelet's hard memory threshold of 750Mi comes before bailiff's 655Mi"
        )
    );
}

#[test]
fn a_blocked_round_ends_with_the_pressure() {
    let warm = pod("warm").requests(2000).grows(50.0).up_to(720);
    let mut sim = Sim::new(soft_only(), 1000, vec![warm, pod("db").holds(500).under_budget()]);
    assert_eq!(sim.run(40).victims(), ["db"]);
    sim.pod("warm").ceiling = Some(650.0);
    sim.run(3600);
    let (orders, dropped) = (sim.named.len(), sim.dropped.len());
    sim.pod("db").budget_blocks = false;
    assert_eq!((orders, dropped, sim.run(30).pods.len()), (1, 1, 2));
}

#[test]
fn a_hold_keeps_the_earlier_minimum_reclaim() {
    let spec = |threshold| {
        json!({"mode": "Enforce", "signals": {"memory.available":
            {"soft": {"enabled": false}, "hard": {"threshold": threshold}}}})
    };
    let warm = pod("warm").requests(2000).up_to(720);
    let mut sim = Sim::new(spec("300Mi"), 1000, and(many(60, "web", |pod| pod.holds(200)), warm));
    sim.run(5).apply(spec("30Gi")).run(1).pod("warm").rate = 100.0;
    sim.run(25);
    assert_eq!(sim.pods.len(), 60);
}

#[test]
fn an_agent_that_starts_under_a_new_policy_holds_it() {
    let mut sim = Sim::new(hard_only(), 100, many(30, "web", |pod| pod.holds(200)));
    sim.policy_is_new = true;
    assert_eq!(
        (sim.run(29).pressure.last().unwrap().1[0].cause, sim.taint()),
        (PressureCause::PolicyChange, None)
    );
    assert_eq!(sim.run(2).taint(), Some(TaintEffect::NoSchedule));
}
