//! The cases in `docs/concepts/victims.md` that depend on a node's past.

use super::*;
use crate::model::Container;

#[test]
fn a_slow_leak_goes_alone_whatever_tips_the_node_over_and_whatever_it_leaks() {
    for signal in [Signal::Memory, Signal::Pids, Signal::NodefsBytes, Signal::NodefsInodes] {
        // Over two minutes, three hours and a week, and one too slow to show at all.
        for (hours, leaked) in [(0.035, 4), (3.0, 1400), (168.0, 1400), (0.035, 0)] {
            for tipper in ["newcomer", "redis"] {
                let leak = pod("leak")
                    .requests(100)
                    .holds(1600 - leaked)
                    .grows(f64::from(leaked) / hours / 3600.0);
                let redis = pod("redis").requests(300).holds(250);
                let mut sim = Sim::of(signal, hard_on(signal), 400 + leaked, vec![leak, redis]);
                sim.run_hours(hours).add(pod("newcomer").requests(64)).takes(tipper, 200.0, 50.0);
                assert_eq!(sim.run(120).victims(), ["leak"], "{signal}, {hours} h, {tipper}");
            }
        }
    }
}

#[test]
fn a_leak_of_days_beside_a_large_job_goes_first() {
    let pods = vec![pod("old").holds(30_000).grows(0.05), pod("job").grows(100.0).up_to(400)];
    assert_eq!(Sim::new(hard_only(), 650, pods).run(300).victims(), ["old"]);
}

#[test]
fn a_daily_peak_is_normal_however_far_over_its_request() {
    let pods = vec![pod("daily").requests(500).holds(500), pod("leak").requests(100).holds(100)];
    let mut sim = Sim::new(hard_only(), 2300, pods);
    for _ in 0..4 {
        sim.takes("daily", 1500.0, 1.0).run_hours(4.0).takes("daily", -1500.0, 1.0).run_hours(20.0);
    }
    sim.takes("leak", 600.0, 0.02).run_hours(10.0).takes("daily", 1500.0, 5.0);
    assert_eq!(sim.run(600).victims(), ["leak"]);
}

#[test]
fn a_neighbour_that_swings_does_not_pay_for_a_leak() {
    for (request, rate) in [(512, 5.0), (512, 0.5), (0, 5.0)] {
        let pods = vec![
            pod("gc").requests(request).holds(300).grows(50.0),
            pod("leak").requests(100).grows(rate),
        ];
        let mut sim = Sim::new(hard_only(), 1400, pods);
        while sim.victims().is_empty() {
            sim.run(6).pod("gc").holds = 300.0;
        }
        assert_eq!(sim.victims(), ["leak"], "{request} {rate}");
    }
}

#[test]
fn a_pod_that_has_just_warmed_up_does_not_pay_for_a_leak() {
    for rested in [0, 20, 600] {
        let mut sim = Sim::new(hard_only(), 900, vec![pod("leak").requests(50).holds(200)]);
        sim.run(5).add(pod("cache").requests(480).grows(100.0).up_to(520));
        sim.run(6 + rested).pod("leak").rate = 10.0;
        assert_eq!(sim.run(120).victims(), ["leak"], "after {rested} s");
    }
}

#[test]
fn of_many_leaking_replicas_as_few_go_as_will_do() {
    let leaky = many(15, "leaky", |pod| pod.replica_of("leaky").requests(16).holds(35).grows(0.8));
    let mut sim = Sim::new(hard_only(), 900, and(leaky, pod("steady").requests(400).holds(600)));
    assert_eq!(sim.run(55).victims(), ["leaky-0", "leaky-1"]);
    assert!(
        sim.reason(0).contains("15 replicas of StatefulSet default/leaky have grown here"),
        "{}",
        sim.reason(0)
    );
}

#[test]
fn many_steady_replicas_do_not_add_up_against_a_leak() {
    let web = many(20, "web", |pod| pod.replica_of("web").requests(100).holds(300));
    let mut sim = Sim::new(hard_only(), 800, and(web, pod("leak").grows(20.0)));
    assert_eq!(sim.run(120).victims(), ["leak"]);
}

#[test]
fn a_new_replica_is_as_normal_as_its_sibling_or_its_predecessor() {
    for old_one_leaves in [false, true] {
        let web = |name| pod(name).replica_of("web").requests(100);
        let mut sim = Sim::new(
            hard_only(),
            1600,
            vec![web("old").holds(900), pod("leak").requests(100).holds(100)],
        );
        sim.run_hours(6.0).takes("leak", 500.0, 1.0).run(600);
        if old_one_leaves {
            *sim.pod("old") = pod("other").requests(900).holds(900);
        }
        sim.run(1).add(web("new").grows(450.0).up_to(900));
        assert_eq!(sim.run(60).victims(), ["leak"], "{old_one_leaves}");
    }
}

#[test]
fn a_leak_that_the_kernel_has_ended_before_is_not_normal() {
    let leak = pod("leak").holds(2000).runs("first");
    let mut sim = Sim::new(hard_only(), 400, vec![leak, pod("steady").holds(1500)]);
    sim.run_hours(6.0);
    *sim.pod("leak") = pod("leak").runs("second");
    sim.run(1).add(pod("entitled").requests(1500).holds(1500)).run(60).pod("leak").rate = 200.0;
    assert_eq!(sim.run(60).victims(), ["leak"]);
}

#[test]
fn a_finished_init_containers_request_hides_no_leak() {
    let leak = pod("leak").requests(50).grows(30.0).edit(|it| it.pod.requests.memory = 1600 << 20);
    let mut sim =
        Sim::new(hard_only(), 1400, and(many(6, "web", |it| it.requests(20).holds(100)), leak));
    assert_eq!(sim.run(120).victims(), ["leak"]);
}

#[test]
fn a_terminating_pod_that_holds_enough_goes_unless_another_leaks() {
    for (ceiling, victim) in [(400, "old"), (520, "old"), (9000, "new")] {
        let old =
            pod("old").requests(900).holds(880).grace(30).edit(|it| it.pod.terminating = true);
        let new = pod("new").requests(350).grows(100.0).up_to(ceiling);
        let available = 280 + ceiling.min(900);
        assert_eq!(Sim::new(hard_only(), available, vec![old, new]).run(20).victims(), [victim]);
    }
}

#[test]
fn each_burst_of_an_important_pod_costs_a_batch_pod() {
    // The first burst either ends, or stays and is added to.
    for gives_back in [400.0, 0.0] {
        let important = pod("important").priority(1000).requests(500).holds(500);
        let mut sim = Sim::new(hard_only(), 650, vec![important, pod("first").holds(2000)]);
        sim.run(60)
            .takes("important", 400.0, 100.0)
            .run(60)
            .takes("important", -gives_back, 1.0)
            .run(60);
        let spare = sim.available() - 650.0;
        sim.add(pod("second").holds(spare as u32));
        sim.run_hours(168.0).takes("important", 410.0, 100.0);
        assert_eq!(sim.run(60).victims(), ["first", "second"], "{gives_back}");
    }
}

#[test]
fn no_pod_yields_to_an_important_pod_that_has_leaked_for_hours() {
    let leak = pod("leak").priority(1000).grows(0.05);
    let mut sim = Sim::new(hard_only(), 1000, and(batch(10), leak));
    assert_eq!(sim.run_hours(5.0).victims(), ["leak"]);
}

#[test]
fn a_large_settled_pod_goes_at_most_once_for_a_smaller_leak() {
    let pods = and(many(3, "large", |it| it.holds(9000)), pod("leak").grows(20.0));
    let mut sim = Sim::new(hard_only(), 700, pods);
    while sim.victims().is_empty() {
        sim.run(1);
    }
    let spare = sim.run(10).available() - 500.0;
    sim.add(pod("entitled").requests(9000).holds(spare as u32));
    assert_eq!(sim.run(60).victims(), ["large-0", "leak"]);
}

#[test]
fn no_second_pod_goes_for_what_may_be_measuring_noise() {
    for (holds, victims) in [(96, 1), (85, 2)] {
        let pods = and(many(3, "web", |it| it.holds(holds)), pod("warm").requests(2000));
        let mut sim = Sim::new(hard_only(), 1000, pods);
        assert_eq!(sim.run(60).takes("warm", 701.0, 100.0).run(600).named.len(), victims);
    }
}

#[test]
fn the_reason_tells_the_victims_story_and_names_the_runner_up() {
    let containers = ["app", "sidecar"].map(|name| Container {
        name: name.into(),
        id: name.into(),
        ..Default::default()
    });
    let leak = pod("leak")
        .requests(144)
        .holds(120)
        .edit(|it| (it.pod.containers, it.in_sidecar) = (containers.into(), Some(20.0)));
    let mut sim = Sim::new(hard_only(), 902, vec![leak, pod("redis").requests(500).holds(689)]);
    sim.run_hours(20.0)
        .takes("leak", 600.0, 600.0 / 10_800.0)
        .run_hours(3.0)
        .takes("leak", 4.0, 4.0);
    assert_eq!(sim.run(2).victims(), ["leak"]);
    let (story, rest) = sim.reason(0).split_once(" to 72").unwrap();
    let from: u32 = story.strip_suffix("Mi").unwrap().rsplit(' ').next().unwrap().parse().unwrap();
    assert!((120..130).contains(&from) && story.contains(". It grew from "), "{story}");
    assert_eq!(
        &rest[1..],
        "Mi in 3h (request 144Mi; mostly in the container app). The next candidate is default/redis, 189Mi over its request"
    );
}

#[test]
fn a_figure_from_an_old_walk_is_shown_with_its_age() {
    let mut sim =
        Sim::of(Signal::NodefsBytes, hard_on(Signal::NodefsBytes), 350, vec![pod("a").holds(500)]);
    sim.run(1).walk_hangs = true;
    let report = sim.run(90).explain();
    assert!(report.pods[0].why.contains("measured 1m30s ago"), "{}", report.pods[0].why);
    assert_eq!(report.disk_walk_age_seconds, Some(91));
}

#[test]
fn minutes_of_an_even_climb_outweigh_a_large_newcomer_on_a_calm_node() {
    let mut sim =
        Sim::new(hard_only(), 830, vec![pod("leak").requests(100).holds(1200).grows(0.03)]);
    sim.run(125).add(pod("newcomer").requests(64).grows(50.0).up_to(700));
    assert_eq!(sim.run(60).victims(), ["leak"]);
}

#[test]
fn a_pod_that_warmed_up_while_a_leak_was_killed_does_not_pay_for_the_next() {
    let pods = vec![pod("first").grows(100.0), pod("second"), pod("jvm").grows(12.0).up_to(400)];
    let mut sim = Sim::new(hard_only(), 1500, pods);
    sim.run(15).pod("second").rate = 100.0;
    assert_eq!(sim.run(60).victims(), ["first", "second"]);
}

#[test]
fn a_sidecar_that_crashes_does_not_make_its_pod_new() {
    let containers = |id: u32| {
        [("app", 0), ("sidecar", id)].map(|(name, id)| Container {
            name: name.into(),
            id: id.to_string(),
            ..Default::default()
        })
    };
    let db = pod("db").holds(1000).edit(|it| it.pod.containers = containers(0).into());
    let mut sim = Sim::new(hard_only(), 900, vec![db, pod("leak")]);
    sim.run_hours(5.0).takes("leak", 9000.0, 100.0).run(5).pod("db").pod.containers =
        containers(1).into();
    assert_eq!(sim.run(60).victims(), ["leak"]);
}

#[test]
fn replicas_that_leak_slowly_are_waited_for_as_one() {
    let leaky = many(15, "leaky", |it| it.replica_of("leaky").requests(100).holds(100));
    let mut sim = Sim::new(hard_only(), 500, and(leaky, pod("steady").holds(2000)));
    sim.run_hours(5.0).pods.iter_mut().take(15).for_each(|it| it.rate = 0.1);
    assert_eq!(sim.run(200).victims(), ["leaky-0", "leaky-1"]);
}

#[test]
fn a_pod_that_came_while_the_node_rested_just_above_the_threshold_settles() {
    let mut sim =
        Sim::new(hard_only(), 290, vec![pod("old").requests(9000).holds(1200), pod("leak")]);
    sim.run(5).takes("old", -470.0, 1.0).pass(1.0).add(pod("flat").holds(400)).run_hours(72.0);
    assert_eq!(sim.takes("leak", 9000.0, 10.0).run(60).victims(), ["leak"]);
}

#[test]
fn a_leak_that_would_go_anyway_is_not_watched_first() {
    let mut sim = Sim::new(hard_only(), 340, vec![pod("leak").holds(1100), pod("web").holds(100)]);
    sim.run_hours(0.1).pod("leak").rate = 20.0;
    assert_eq!(sim.run(10).victims(), ["leak"]);
    assert!(sim.least_available > 297.0, "{}", sim.least_available);
}
