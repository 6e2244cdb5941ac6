//! Leaks that are too fast for a graceful end.

use super::limits::{enforce, node, server};
use super::*;
use crate::model::NoThrottle;

fn throttling(spec: Value) -> Value {
    with(spec, "throttle", json!({"maxDuration": "1m"}))
}

/// The soft level at 450Mi for 30 s, and the hard one at 300Mi.
fn node_levels(mode: &str) -> Value {
    throttling(memory(json!({"threshold": "450Mi", "mode": mode}), json!({"threshold": "300Mi"})))
}

impl Sim {
    fn high(&self) -> Option<u64> {
        self.highs.first().map(|it| it.bytes >> 20)
    }

    fn run_until(&mut self, holds: impl Fn(&Self) -> bool) -> &mut Self {
        let end = self.seconds + 200.0;
        while !holds(self) {
            assert!(self.seconds < end, "it never happens");
            self.turn();
            self.pass(self.pace().quick_sample_every.as_secs_f64());
        }
        self
    }
}

#[test]
fn at_its_own_limit_a_leak_of_any_speed_is_evicted_and_has_room_to_shut_down() {
    for rate in [1.0, 20.0, 200.0, 3000.0] {
        let mut sim = node(throttling(enforce(json!({}))), vec![server("leak")]);
        assert_eq!(sim.high(), Some(217));
        let at_sigterm =
            sim.leaks("leak", rate).run_until(|it| !it.named.is_empty()).pod("leak").holds;
        let gained = sim.run(5).pod("leak").holds - at_sigterm;
        let in_the_end = sim.run(5).pod("leak").holds;
        assert!(
            gained >= 4.9 && in_the_end < 256.0,
            "{rate}: {at_sigterm}, {gained}, {in_the_end}"
        );
        sim.run(30);
        assert_eq!((sim.victims(), sim.high()), (vec!["leak"], None));
    }
}

#[test]
fn a_nodes_culprit_is_slowed_at_once_keeps_its_blame_and_is_never_killed() {
    for (size, rate) in [(100, 20.0), (100, 200.0), (100, 2000.0), (20_000, 2000.0)] {
        let pods = vec![pod("large").holds(3000).requests(2900), pod("leak").holds(size).grace(25)];
        let mut sim = Sim::new(node_levels("Enforce"), 1500, pods);
        sim.run(600).pod("leak").rate = rate;
        sim.run_until(|it| !it.highs.is_empty());
        assert_eq!((&*sim.highs[0].pod, sim.named.len()), ("leak", 0));
        let at_sigterm = sim.run_until(|it| !it.named.is_empty()).pod("leak").holds;
        assert!(sim.run(5).pod("leak").holds >= at_sigterm + 4.9);
        sim.run(60);
        let methods: Vec<_> =
            sim.named.iter().map(|(_, it)| (&*it.pod.id.name, it.method)).collect();
        assert_eq!(
            (methods, sim.high()),
            (vec![("leak", Method::Evict)], None),
            "{size} at {rate}"
        );
    }
}

#[test]
fn a_figure_that_wavers_around_the_threshold_does_not_put_off_a_slowed_culprits_eviction() {
    let mut sim = Sim::new(node_levels("Enforce"), 1500, vec![pod("leak").holds(100)]);
    // Beyond what is reserved for the host, so that the node runs short before the pods' share does.
    sim.host_takes(200.0, 100.0).run(600).pod("leak").rate = 20.0;
    sim.run_until(|it| !it.highs.is_empty());
    for _ in 0..4 {
        sim.host_takes(-40.0, 0.0).run(4).host_takes(40.0, 100.0).run(4);
    }
    assert_eq!(sim.victims(), ["leak"]);
}

#[test]
fn a_slow_leak_and_a_newcomer_that_tips_it_over_are_not_throttled() {
    let mut sim = Sim::new(node_levels("Enforce"), 1500, vec![pod("leak").holds(100).grows(0.2)]);
    sim.run(4800).add(pod("newcomer").requests(200).grows(50.0).up_to(150));
    sim.run_until(|it| !it.named.is_empty() || !it.highs.is_empty());
    assert_eq!((sim.victims(), sim.high()), (vec!["leak"], None));
}

#[test]
fn the_hard_level_stays_as_the_floor() {
    let mut sim = Sim::new(node_levels("Suggest"), 600, vec![pod("leak").holds(100)]);
    sim.run(60).pod("leak").rate = 200.0;
    sim.run_until(|it| !it.highs.is_empty()).run(70);
    assert_eq!(sim.lifted, ["throttle.maxDuration has passed"]);
    assert_eq!(sim.named.last().unwrap().1.method, Method::Kill);
}

#[test]
fn a_throttle_never_outlives_its_reason() {
    type Change = fn(&mut Sim);
    let denial = |sim: &mut Sim| {
        sim.send(Event::Outcome(sim.named[0].1.id, OrderOutcome::Denied(Duration::from_mins(10))));
    };
    let for_both: [(Change, &str); 5] = [
        (denial, "its suggestion was denied"),
        (|sim| sim.paused = true, "evictions are paused"),
        (|sim| _ = sim.apply(json!({"mode": "Enforce"})), "the policy changed"),
        (|sim| *sim.pod("leak") = sim.pod("leak").clone().protected(), "the pod is now protected"),
        (|sim| _ = sim.run(60), "throttle.maxDuration has passed"),
    ];
    let at_limit: [(Change, &str); 3] = [
        (|sim| _ = sim.takes("leak", -100.0, 0.0), "it has stopped growing"),
        (|sim| sim.pod("leak").limit = Some(250.0 * 100.0), "its limit was raised"),
        (|sim| sim.pod("leak").pod.containers.clear(), "its container has ended"),
    ];
    let on_node: [(Change, &str); 1] =
        [(|sim| _ = sim.takes("leak", 0.0, 0.0).host_takes(-2000.0, 0.0), "the pressure ended")];
    for (is_at_limit, own) in [(true, &at_limit[..]), (false, &on_node)] {
        for (change, why) in for_both.iter().chain(own) {
            let mut sim = match is_at_limit {
                true => node(throttling(enforce(json!({"mode": "Suggest"}))), vec![server("leak")]),
                false => Sim::new(
                    node_levels("Suggest"),
                    1500,
                    vec![pod("leak").runs("first").holds(10)],
                ),
            };
            sim.run(10).pod("leak").rate = 200.0;
            sim.run_until(|it| !it.named.is_empty()).restart_agent(true).run(1);
            assert_eq!((sim.highs.len(), sim.explain().throttles.len()), (1, 1));
            change(&mut sim);
            sim.run(2);
            assert_eq!(sim.lifted, [*why], "at its limit: {is_at_limit}");
            // A line may be set again, ahead of what the container holds.
            assert!(sim.high().is_none_or(|line| line > sim.pod("leak").holds as u64), "{why}");
            assert!(sim.explain().throttles.is_empty(), "{why}");
        }
    }
}

#[test]
fn a_throttle_outlasts_a_crash_after_which_the_history_is_old_or_missing() {
    for has_history in [true, false] {
        let mut sim = node(throttling(enforce(json!({"mode": "Suggest"}))), vec![server("leak")]);
        let history = if has_history { sim.checkpoint(true).history } else { Default::default() };
        sim.leaks("leak", 200.0).run_until(|it| !it.named.is_empty()).pod("leak").pod.ready = false;
        let start = Start { history, ..sim.run(1).checkpoint(true) };
        sim.replace_agent(start).run(5);
        assert_eq!((sim.lifted.len(), sim.high(), sim.standing.len()), (0, Some(217), 1));
    }
}

#[test]
fn throttled_replicas_that_are_not_ready_do_not_wait_for_each_other() {
    let replica = |name| server(name).grace(5).replica_of("web");
    let mut sim = node(throttling(enforce(json!({}))), ["a", "b", "c"].map(replica).into());
    for name in ["a", "b", "c"] {
        sim.leaks(name, 200.0).pod(name).pod.ready = false;
    }
    assert_eq!(sim.run(16).victims().len(), 3);
}

#[test]
fn a_jump_that_ends_below_the_line_pushes_it_away() {
    let mut sim = node(throttling(enforce(json!({}))), vec![server("app")]);
    sim.takes("app", 200.0, 500.0).run(60);
    assert_eq!((sim.victims(), sim.high(), sim.lifted.len()), (vec![], None, 0));
}

#[test]
fn no_line_is_in_the_way_of_a_warm_up_a_filling_cache_or_a_pod_that_would_not_be_ended() {
    let mut sim =
        Sim::new(throttling(enforce(json!({}))), 8000, vec![server("app").grows(30.0).up_to(248)]);
    assert_eq!((sim.run(9).pod("app").holds, sim.run(60).high()), (248.0, None));
    let mut sim = node(throttling(enforce(json!({}))), vec![server("app")]);
    sim.follows("app", 600.0, |t| 248.0 - 238.0 * (-t / 30.0).exp());
    assert_eq!((sim.victims(), sim.high(), sim.lifted.len()), (vec![], None, 0));
    for (spec, pod) in
        [(json!({"mode": "Enforce"}), server("a")), (enforce(json!({})), server("a").protected())]
    {
        assert_eq!(node(throttling(spec), vec![pod]).high(), None);
    }
}

#[test]
fn a_node_that_cannot_throttle_says_so_and_guards_as_before() {
    let mut sim = Sim::new(throttling(enforce(json!({}))), 8000, vec![server("leak")]);
    sim.replace_agent(Start { no_throttle: Some(NoThrottle::CgroupV1), ..start() }).run(10);
    assert_eq!((sim.high(), sim.marks.missing_throttle), (None, Some(NoThrottle::CgroupV1)));
    assert!(sim.explain().warnings.contains(&"throttle needs cgroup v2".into()));
    assert_eq!(sim.leaks("leak", 5.0).run(30).victims(), ["leak"]);
}

#[test]
fn a_throttled_pods_stall_is_not_the_nodes() {
    let reader = pod("reader").holds(100).edit(|it| it.refaulting = Some(true));
    let mut sim = Sim::new(node_levels("Suggest"), 1500, vec![reader, pod("leak").holds(10)]);
    sim.run(10).pod("leak").rate = 200.0;
    sim.run_until(|it| !it.highs.is_empty());
    (sim.stall_percent, sim.pod("reader").cache) = (50.0, 300.0);
    assert!(sim.run(20).named.is_empty());
}
