//! The table of cases in `docs/concepts/victims.md`, row by row.

use super::*;

fn five_small() -> Vec<SimPod> {
    many(5, "small", |pod| pod.holds(50))
}

fn leak(rate: f64) -> SimPod {
    pod("leak").priority(1000).grows(rate)
}

#[test]
fn a_high_priority_leak_goes_alone_at_any_rate() {
    for rate in [0.2, 2.0, 20.0, 100.0, 500.0] {
        let mut sim = Sim::new(hard_only(), 1000, and(five_small(), leak(rate)));
        assert_eq!(sim.run(700.0 / rate + 120.0).victims(), ["leak"], "at {rate}");
        assert!(sim.least_available > 280.0, "{} at {rate}", sim.least_available);
    }
}

#[test]
fn a_burst_that_stops_costs_the_batch_pod_alone() {
    for (hours, why) in
        [(0.0, "At priority 0 it is among the first"), (6.0, "yields to default/burst")]
    {
        let burst = pod("burst").priority(1000).requests(500).holds(500);
        let mut sim =
            Sim::new(hard_only(), 650, vec![burst, pod("batch").requests(100).holds(2100)]);
        assert_eq!(sim.run_hours(hours).takes("burst", 400.0, 100.0).run(600).victims(), ["batch"]);
        assert!(sim.reason(0).contains(why), "{}", sim.reason(0));
    }
}

#[test]
fn a_burst_that_never_stops_costs_one_round_and_then_the_leak() {
    for rate in [0.5, 100.0, 500.0] {
        let mut sim =
            Sim::new(hard_only(), 650, and(many(10, "batch", |pod| pod.holds(200)), leak(rate)));
        assert_eq!(sim.run(1000.0 / rate + 60.0).victims(), ["batch-0", "leak"], "at {rate}");
    }
}

#[test]
fn warming_up_within_a_request_costs_only_enough_of_the_others() {
    let warm = pod("warm").requests(2000).grows(50.0).up_to(1050);
    let mut sim = Sim::new(
        hard_only(),
        1000,
        and(many(20, "other", |pod| pod.requests(10).holds(210)), warm),
    );
    assert_eq!(sim.run(600).victims(), ["other-0", "other-1"]);
}

#[test]
fn two_leaks_go_each_in_its_turn() {
    let second = pod("second").priority(1000).grows(15.0);
    let mut sim = Sim::new(hard_only(), 1000, and(and(five_small(), leak(20.0)), second));
    assert_eq!(sim.run(120).victims(), ["leak", "second"]);
    assert!(sim.named[1].0 - sim.named[0].0 > 20.0);
}

#[test]
fn a_leak_on_the_host_costs_nobody() {
    for rate in [0.2, 20.0, 500.0] {
        let mut sim = Sim::new(hard_only(), 700, many(10, "batch", |pod| pod.holds(200)));
        assert_eq!(
            sim.host_takes(690.0, rate).run(690.0 / rate + 120.0).victims(),
            NOBODY,
            "at {rate}"
        );
        assert_eq!(sim.taint(), Some(TaintEffect::NoSchedule));
        assert_eq!(
            sim.no_victims.iter().map(|verdict| verdict.blames_host).collect::<Vec<_>>(),
            [true]
        );
    }
}

#[test]
fn a_leak_in_a_critical_pod_costs_nobody_and_is_named() {
    let critical = pod("dns").priority(2_000_000_000).grows(10.0).up_to(900);
    let mut sim =
        Sim::new(hard_only(), 1000, and(many(10, "batch", |pod| pod.holds(200)), critical));
    assert_eq!(sim.run(200).victims(), NOBODY);
    assert_eq!(sim.taint(), Some(TaintEffect::NoSchedule));
    let reason = &sim.no_victims[0].reason;
    assert!(
        reason.contains("default/dns grew from 0 to") && reason.contains("system-critical"),
        "{reason}"
    );
}

#[test]
fn a_leak_is_found_after_the_host_took_the_headroom() {
    for (left, rate) in [(450, 5.0), (320, 0.2), (302, 0.2), (302, 500.0)] {
        let mut sim = Sim::new(hard_only(), 2000, and(five_small(), leak(0.0)));
        sim.host_takes(f64::from(2000 - left), 10.0).run(900).pod("leak").rate = rate;
        assert_eq!(
            sim.run(300.0 / rate + 120.0).victims(),
            ["leak"],
            "with {left} left, at {rate}"
        );
        assert!(sim.least_available > 190.0);
    }
}

#[test]
fn hot_page_cache_costs_nobody_but_warns_of_the_kubelet() {
    let mut sim =
        Sim::new(hard_only(), 4150, vec![pod("db").holds(100).edit(|pod| pod.cache = 4000.0)]);
    sim.send(Event::Reserves(Reserves {
        kubelet_threshold: Some(100 << 20),
        ..Reserves::default()
    }));
    assert_eq!(sim.run(600).victims(), NOBODY);
    assert_eq!(sim.pressure.len(), 1);
    assert!(
        sim.explain().warnings[0].contains("the kubelet is about to reach its threshold of 100Mi")
    );
}

#[test]
fn a_soft_victim_that_keeps_growing_is_killed_at_the_hard_level() {
    let spec = memory(json!({"threshold": "450Mi", "for": "10s"}), json!({"threshold": "300Mi"}));
    let mut sim = Sim::new(
        spec,
        1000,
        and(many(10, "other", |pod| pod.priority(1000).holds(200)), leak(5.0).grace(600)),
    );
    let orders: Vec<_> = (sim.run(300).named.iter())
        .map(|(_, order)| (order.pod.id.name.as_str(), order.method, order.grace.as_secs()))
        .collect();
    assert_eq!(orders, [("leak", Method::Evict, 600), ("leak", Method::Kill, 1)]);
}

#[test]
fn a_killed_pod_that_restarts_is_killed_again() {
    for rate in [20.0, 500.0] {
        let mut sim = Sim::new(
            hard_only(),
            1000,
            and(many(10, "other", |pod| pod.priority(1000).holds(200)), leak(rate)),
        );
        sim.api_is_up = false;
        assert_eq!(sim.run(3000.0 / rate + 5.0).victims(), ["leak"], "at {rate}");
        assert!(
            sim.killed_again >= 3 && sim.least_available > 250.0,
            "{} {}",
            sim.killed_again,
            sim.least_available
        );
        sim.api_is_up = true;
        assert_eq!(sim.run(10).pods.len(), 10);
    }
}
