//! The host, unattributed usage, finished pods and pods within their requests.

use super::*;
use crate::model::CRITICAL_PRIORITY;

#[test]
fn a_node_that_rests_below_the_threshold_loses_no_pod_within_its_request() {
    let within = || many(5, "web", |it| it.requests(900).holds(800));
    assert_eq!(Sim::new(hard_only(), 280, within()).run(3600).victims(), NOBODY);

    let mut sim = Sim::new(hard_only(), 360, within());
    assert_eq!(sim.run(60).takes("web-3", 90.0, 10.0).run(3600).victims(), NOBODY);
    assert!(sim.no_victims[0].reason.contains("within their requests"), "{:?}", sim.no_victims);
}

#[test]
fn a_pod_that_fills_the_node_within_its_request_goes_at_half_the_threshold() {
    let pods = and(
        many(5, "web", |it| it.requests(800).holds(800)),
        pod("leak").requests(9000).grows(200.0),
    );
    let mut sim = Sim::new(hard_only(), 1000, pods);
    assert_eq!(sim.run(60).victims(), ["leak"]);
    assert!((120.0..=150.0).contains(&sim.least_available), "{}", sim.least_available);
}

#[test]
fn the_host_stays_to_blame_when_the_pods_only_drift() {
    let mut sim = Sim::new(hard_only(), 2000, batch(5));
    sim.host_takes(1690.0, 50.0).run(60).run_hours(5.0).takes("batch-0", 20.0, 0.1);
    assert_eq!(sim.run(900).victims(), NOBODY);
}

#[test]
fn a_pod_that_leaks_now_goes_although_the_host_or_an_exempt_pod_took_more() {
    for taker in ["host", "dns"] {
        let pods =
            vec![pod("dns").priority(CRITICAL_PRIORITY), pod("large").holds(3000), pod("leak")];
        let mut sim = Sim::new(hard_only(), 2000, pods);
        sim.run(60);
        if taker == "host" {
            sim.host_takes(1720.0, 50.0)
        } else {
            sim.takes("dns", 1720.0, 50.0)
        };
        assert_eq!(sim.run(300).victims(), NOBODY);
        sim.pod("leak").rate = 10.0;
        assert_eq!(sim.run(60).victims(), ["leak"], "{taker}");
        assert!(sim.least_available > 120.0);
    }
}

#[test]
fn a_finished_pod_that_holds_the_disk_goes_before_any_that_runs() {
    for (holds, victims) in [(800, &["done"][..]), (50, &["done", "worker"]), (1, &["worker"])] {
        let done = pod("done").holds(holds).edit(|it| it.pod.finished = true);
        let pods = vec![done, pod("worker").grows(30.0).up_to(820)];
        let mut sim = Sim::of(Signal::NodefsBytes, hard_on(Signal::NodefsBytes), 1000, pods);
        assert_eq!(sim.run(600).victims(), victims);
    }
}

#[test]
fn a_pod_with_more_files_than_a_walk_can_count_is_ranked_by_its_lower_bound() {
    for held_at_first in [0, 6000] {
        let hog = pod("hog").holds(held_at_first).grows(50.0).edit(|it| it.counted = Some(5000.0));
        let pods = vec![hog, pod("store").holds(2000)];
        let mut sim = Sim::of(Signal::NodefsInodes, hard_on(Signal::NodefsInodes), 20_000, pods);
        assert_eq!(sim.run(600).victims(), ["hog"], "{held_at_first}");
    }
}

#[test]
fn use_that_no_pod_shows_is_not_called_the_hosts_and_costs_no_pod() {
    let mut sim = Sim::of(Signal::NodefsBytes, hard_on(Signal::NodefsBytes), 1500, batch(3));
    sim.has_unseen_use = true;
    sim.host_takes(1300.0, 60.0).run(120).replace_agent(start());
    assert_eq!(sim.run(600).victims(), NOBODY);
    assert!(sim.no_victims.iter().all(|it| !it.blames_host && it.reason.contains("unattributed")));
    assert_eq!(sim.no_victims.len(), 2);
}

#[test]
fn a_pod_that_creeps_does_not_pay_for_the_host() {
    let mut sim = Sim::new(hard_only(), 440, vec![pod("creeps").holds(900).grows(0.03)]);
    assert_eq!(sim.run(100).host_takes(250.0, 50.0).run(300).victims(), NOBODY);
}

#[test]
fn a_pod_that_leaks_below_an_old_peak_of_its_own_goes_before_the_node_is_full() {
    let pods = vec![pod("leak").holds(1500), pod("other")];
    let mut sim = Sim::of(Signal::NodefsBytes, hard_on(Signal::NodefsBytes), 1000, pods);
    sim.run_hours(1.0).takes("leak", -1300.0, 1.0).takes("other", 1300.0, 1.0).run_hours(20.0);
    assert_eq!(sim.takes("leak", 9000.0, 10.0).run(200).victims(), ["leak"]);
    assert!(sim.least_available > 10.0, "{}", sim.least_available);
}

#[test]
fn a_host_job_that_takes_the_room_again_costs_nobody() {
    let mut sim = Sim::new(hard_only(), 1800, vec![pod("web").holds(200)]);
    sim.host_takes(1450.0, 10.0).run(600).host_takes(-1450.0, 1.0).run_hours(100.0);
    assert_eq!(
        sim.takes("web", 90.0, 1.0).run(600).host_takes(1450.0, 10.0).run(600).victims(),
        NOBODY
    );
}

/// A node whose working set has long been past the threshold, with a host that is over its reservation.
fn beside_hot_cache(host_excess: f64, available: u32) -> Sim {
    let scan = pod("scan").holds(100).edit(|it| it.cache = 900.0);
    let mut sim = Sim::new(hard_only(), available, vec![scan, pod("small").holds(20)]);
    sim.reserved -= host_excess;
    sim.replace_agent(start()).run(600);
    sim
}

#[test]
fn on_a_thrashing_node_where_nothing_has_grown_the_larger_excess_answers() {
    for (host_excess, victims) in [(200.0, &["scan"][..]), (2000.0, &[])] {
        let mut sim = beside_hot_cache(host_excess, 1150);
        sim.stall_percent = 60.0;
        assert_eq!(sim.run(60).victims(), victims, "{host_excess}");
        assert_eq!(sim.no_victims.iter().any(|it| it.blames_host), victims.is_empty());
    }
}

#[test]
fn a_host_that_makes_the_node_thrash_costs_no_pod() {
    let mut sim = beside_hot_cache(200.0, 1500);
    sim.host_takes(350.0, 10.0).run(30).stall_percent = 60.0;
    assert_eq!(sim.run(300).victims(), NOBODY);
    assert!(sim.no_victims[0].blames_host);
}
