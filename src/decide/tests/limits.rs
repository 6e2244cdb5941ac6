//! Containers that grow towards their own limits, and those that only look as if they did.

use super::*;
use crate::model::SelectedNamespaces;

pub fn enforce(terms: Value) -> Value {
    json!({"mode": "Enforce", "containerLimits": terms})
}

pub fn server(name: &str) -> SimPod {
    pod(name).limited_to(256).holds(10).grace(30)
}

/// The pods have had time to end their warm-up.
pub fn node(spec: Value, pods: Vec<SimPod>) -> Sim {
    let mut sim = Sim::new(spec, 8000, pods);
    sim.run(10);
    sim
}

impl Sim {
    pub fn leaks(&mut self, name: &str, rate: f64) -> &mut Self {
        let pod = self.pod(name);
        (pod.ceiling, pod.rate) = (pod.limit, rate);
        self
    }

    /// Runs until a pod is named, and gives the seconds that it then has left.
    fn left_when_named(&mut self, name: &str) -> Option<f64> {
        let before = self.named.len();
        while self.named.len() == before && Some(self.pod(name).holds) < self.pod(name).limit {
            self.turn();
            if self.named.len() == before {
                self.pass(self.pace().quick_sample_every.as_secs_f64());
            }
        }
        let (is_named, pod) = (self.named.len() > before, self.pod(name));
        is_named.then(|| (pod.limit.unwrap() - pod.holds) / pod.rate)
    }

    /// The pod holds `curve(seconds from now)`, until a pod is named.
    pub fn follows(&mut self, name: &str, seconds: f64, curve: impl Fn(f64) -> f64) -> &mut Self {
        let began = self.seconds;
        while self.seconds < began + seconds && self.named.is_empty() {
            self.pod(name).holds = curve(self.seconds - began);
            self.turn();
            self.pass(self.pace().quick_sample_every.as_secs_f64());
        }
        self
    }
}

#[test]
fn a_leak_is_ended_in_time_and_no_sooner_than_the_policy_says() {
    // By the threshold; by the lead time and the grace; once it has come halfway.
    for (rate, least, most) in [(0.01, 2500.0, 2560.0), (1.0, 85.0, 90.0), (20.0, 5.5, 6.2)] {
        let mut sim = node(enforce(json!({})), vec![server("leak"), server("calm")]);
        let left = sim.leaks("leak", rate).left_when_named("leak").unwrap();
        assert!((least..=most).contains(&left), "{left} s left at {rate} MiB/s");
        assert_eq!(sim.run(1).victims(), ["leak"]);
        assert!(sim.pod("leak").pod.terminating);
        assert_eq!(sim.named[0].1.grace.as_secs(), 30);
    }
}

#[test]
fn the_reason_has_the_figures() {
    let mut sim = node(enforce(json!({})), vec![server("leak")]);
    sim.leaks("leak", 1.0).left_when_named("leak");
    let reason = sim.reason(0);
    assert!(reason.starts_with("The container app holds 16"), "{reason}");
    assert!(reason.contains("of its memory limit of 256Mi. It has grown evenly by 8"), "{reason}");
    assert!(reason.contains("and will reach the limit in about 1m"), "{reason}");
}

#[test]
fn a_leak_from_the_start_is_ended_too_but_later() {
    for (rate, least) in [(0.5, 80.0), (2.0, 2.5)] {
        let mut sim = Sim::new(enforce(json!({})), 8000, vec![server("leak")]);
        let left = sim.leaks("leak", rate).left_when_named("leak").unwrap();
        assert!(left > least, "{left} s left at {rate} MiB/s");
    }
}

#[test]
fn a_collector_whose_teeth_keep_rising_leaks() {
    let mut sim = node(enforce(json!({})), vec![server("leak")]);
    sim.follows("leak", 1900.0, |t| 10.0 + t / 10.0 + (t % 10.0) * 5.0);
    assert_eq!(sim.victims(), ["leak"]);
}

#[test]
fn a_leak_in_steps_is_ended_before_the_step_that_would_kill_it() {
    for (step, every) in [(30.0, 120.0), (27.0, 120.0), (44.0, 300.0), (12.0, 30.0), (5.0, 200.0)] {
        let mut sim = node(enforce(json!({})), vec![server("leak")]);
        let last_step = (245.0_f64 / step).floor();
        sim.follows("leak", (last_step + 1.0) * every, |t| 10.0 + (t / every).floor() * step);
        assert_eq!(sim.victims(), ["leak"], "{step} MiB every {every} s");
        assert!(sim.pod("leak").holds > 128.0);
    }
}

/// The manual names this limit: until its first collection, such a heap is the same as a leak.
#[test]
fn a_first_climb_after_a_rest_counts_even_if_a_collection_would_have_followed() {
    for (top, expected) in [(150.0, &NOBODY[..]), (240.0, &["app"])] {
        let mut sim = node(enforce(json!({})), vec![server("app").holds(60)]);
        sim.follows("app", 600.0, |t| 60.0 + (t * 10.0) % (top - 60.0));
        assert_eq!(sim.victims(), expected);
    }
}

#[test]
fn a_change_of_policy_that_makes_a_climb_due_only_counts_at_first() {
    let changes = [
        (json!({}), json!({"threshold": "90%"}), true),
        (json!({}), json!({"leadTime": "24h"}), true),
        (json!({"leadTime": "24h", "mode": "DryRun"}), json!({"leadTime": "24h"}), true),
        (json!({}), json!({"threshold": "11%"}), false),
    ];
    for (before, after, is_held) in changes {
        let mut sim = node(enforce(before), vec![server("leak")]);
        sim.leaks("leak", 0.5).run(280).apply(enforce(after.clone())).run(25);
        assert_eq!(sim.marks.holds_limits, is_held, "{after}");
        assert!(!sim.pod("leak").pod.terminating, "{after}");
        assert_eq!(sim.run(10).pod("leak").pod.terminating, is_held, "{after}");
        assert!(!sim.marks.holds_limits);
    }
}

#[test]
fn what_rests_levels_off_or_swings_is_left_alone() {
    type Curve = fn(f64) -> f64;
    let from_the_start: [(&str, Curve); 7] = [
        ("at 97% at once", |_| 248.0),
        ("at 97% with noise", |t| 247.0 + (t * 7.0).sin() + (t / 90.0).sin()),
        ("an even warm-up to 97%", |t| (t * 5.0).min(248.0)),
        ("a fast warm-up", |t| (t * 40.0).min(248.0)),
        ("a slow warm-up that levels off", |t| 248.0 * (1.0 - (-t / 300.0).exp())),
        ("a sawtooth", |t| 60.0 + (t % 19.0) * 10.0),
        ("a slow sawtooth", |t| 100.0 + (t % 140.0)),
    ];
    let after_a_rest: [(&str, Curve); 7] = [
        ("slow, even growth to 85%", |t| (10.0 + t / 10.0).min(218.0)),
        ("a heap that grows in steps to 70%", |t| 10.0 + (t / 120.0).floor().min(5.0) * 34.0),
        ("one allocation", |t| if t < 1.0 { 10.0 } else { 248.0 }),
        ("two allocations", |t| [10.0, 130.0, 248.0][(t as usize / 20).min(2)]),
        ("a cache that fills", |t| 248.0 - 238.0 * (-t / 20.0).exp()),
        ("a cache that fills slowly", |t| 248.0 - 238.0 * (-t / 400.0).exp()),
        ("a burst of less than half the room", |t| 10.0 + (t % 60.0).min(11.0) * 10.0),
    ];
    for (rests, curves) in [(0, &from_the_start[..]), (10, &after_a_rest)] {
        for (name, curve) in curves {
            let mut sim = Sim::new(enforce(json!({})), 8000, vec![server("app")]);
            sim.run(rests).follows("app", 3000.0, curve);
            assert_eq!(sim.victims(), NOBODY, "{name}: {}", sim.reason(0));
        }
    }
}

#[test]
fn a_pod_is_not_watched_before_it_is_ready_but_stays_watched() {
    let mut sim = node(enforce(json!({})), vec![server("app").edit(|it| it.pod.ready = false)]);
    assert_eq!(sim.takes("app", 190.0, 5.0).run(60).victims(), NOBODY);
    sim.pod("app").pod.ready = true;
    sim.run(10).pod("app").pod.ready = false;
    assert!(sim.leaks("app", 1.0).left_when_named("app").is_some());
}

#[test]
fn a_leak_that_leaves_no_time_is_left_to_the_kernel() {
    let mut sim = node(enforce(json!({})), vec![server("leak")]);
    assert_eq!(sim.leaks("leak", 200.0).left_when_named("leak"), None);
    assert_eq!(sim.run(30).victims(), NOBODY);
}

#[test]
fn it_only_counts_unless_the_policy_names_it_and_selects_the_pod() {
    let (web, shop) =
        (json!({"matchLabels": {"app": "web"}}), json!({"matchLabels": {"team": "shop"}}));
    for (spec, paused, expected) in [
        (json!({"mode": "Enforce"}), false, Mode::DryRun),
        (json!({"containerLimits": {"mode": "Enforce"}}), false, Mode::DryRun),
        (enforce(json!({})), true, Mode::DryRun),
        (enforce(json!({"podSelector": web})), false, Mode::DryRun),
        (enforce(json!({"namespaceSelector": shop})), false, Mode::DryRun),
        (enforce(json!({"mode": "Suggest"})), false, Mode::Suggest),
    ] {
        let mut sim = node(spec.clone(), vec![server("leak")]);
        sim.paused = paused;
        sim.leaks("leak", 1.0).run(240);
        assert_eq!(Vec::from_iter(sim.named.iter().map(|(_, it)| it.mode)), [expected], "{spec}");
        assert!(!sim.pod("leak").pod.terminating);
    }
}

#[test]
fn namespaces_count_only_if_they_were_chosen_by_the_selector_in_force() {
    for (team, expected) in [("shop", Mode::Enforce), ("other", Mode::DryRun)] {
        let spec = enforce(json!({"namespaceSelector": {"matchLabels": {"team": "shop"}}}));
        let mut sim = node(spec, vec![server("leak")]);
        let selector = [("team", team)].into_iter().collect();
        let selected = SelectedNamespaces { selector, names: ["default".into()].into() };
        sim.send(Event::Namespaces(Some(selected.into()))).leaks("leak", 1.0).run(200);
        assert_eq!(sim.named[0].1.mode, expected);
    }
}

#[test]
fn nothing_is_read_if_it_is_off_or_no_pod_has_a_limit() {
    assert_eq!(node(enforce(json!({"enabled": false})), vec![server("a")]).limit_readings, 0);
    assert_eq!(node(enforce(json!({})), vec![pod("a")]).limit_readings, 0);
    let mut sim = node(enforce(json!({})), vec![server("a")]);
    let before = sim.limit_readings;
    assert_eq!(sim.run(100).limit_readings - before, 20);
}

#[test]
fn a_dry_run_counts_each_run_of_a_container_once_and_hides_it_from_no_other_mode() {
    let mut sim = node(json!({}), vec![server("leak")]);
    sim.leaks("leak", 1.0).run(245);
    *sim.pod("leak") = server("leak").edit(|it| it.pod.containers[0].id = "second".into());
    assert_eq!(sim.run(10).leaks("leak", 1.0).run(200).victims(), ["leak"; 2]);
    sim.apply(enforce(json!({}))).run(33);
    assert!(sim.pod("leak").pod.terminating);
}

#[test]
fn protection_and_the_rate_hold() {
    let spec = with(enforce(json!({})), "maxEvictionsPerMinute", json!(4));
    let mut sim =
        node(spec, vec![server("a"), server("b"), server("c"), server("kept").protected()]);
    for (name, rate) in [("a", 5.0), ("b", 5.1), ("c", 5.2), ("kept", 6.0)] {
        sim.leaks(name, rate);
    }
    assert_eq!(sim.run(35).victims(), ["c", "b"]);
    let verdicts: Vec<_> =
        sim.explain().container_limits.into_iter().map(|it| it.verdict).collect();
    assert_eq!(verdicts[0], "protected: it has bailiff.dev/protect");
    assert_eq!(verdicts[3], "its half of maxEvictionsPerMinute is used up");
}

#[test]
fn replicas_that_leak_in_step_leave_one_at_a_time_and_the_most_urgent_first() {
    let replica = |name, holds| server(name).holds(holds).grace(5).replica_of("web");
    let mut sim =
        node(enforce(json!({})), vec![replica("a", 10), replica("b", 12), replica("c", 11)]);
    sim.leaks("a", 1.0).leaks("b", 1.0).leaks("c", 1.0).run(230);
    assert_eq!(sim.victims(), ["b", "c", "a"]);
    assert!(sim.named.windows(2).all(|pair| pair[1].0 - pair[0].0 >= 5.0), "{:?}", sim.named);
}

#[test]
fn an_order_that_waits_is_dropped_once_its_ground_is_gone() {
    type Change = fn(&mut SimPod);
    let changes: [(Change, &str); 4] = [
        (|it| it.rate = 0.0, "it has stopped growing"),
        (|it| it.holds = 20.0, "it has stopped growing"),
        (|it| it.limit = Some(1024.0), "its limit was raised"),
        (|it| it.pod.containers[0].id = "second".into(), "its container has ended"),
    ];
    for (change, why) in changes {
        let mut sim = node(enforce(json!({})), vec![server("leak").under_budget()]);
        sim.leaks("leak", 1.0).run(170);
        assert_eq!(sim.standing.len(), 1);
        change(sim.pod("leak"));
        sim.run(45);
        assert_eq!((sim.standing.len(), &sim.dropped[..]), (0, &[("leak".into(), why.into())][..]));
    }
}

#[test]
fn a_restart_of_the_agent_changes_nothing() {
    let named_at = |restarts: bool| {
        let mut sim = node(enforce(json!({"mode": "Suggest"})), vec![server("leak")]);
        sim.leaks("leak", 1.0);
        for _ in 0..2 {
            sim.run(100);
            if restarts {
                sim.restart_agent(true);
            }
        }
        assert_eq!((sim.run(5).standing.len(), sim.named.len()), (1, 1));
        sim.named[0].0
    };
    assert!((named_at(true) - named_at(false)).abs() < 3.0);
}

#[test]
fn terminate_signals_each_run_once_and_keeps_the_pod() {
    let mut sim = node(enforce(json!({"method": "Terminate"})), vec![server("leak")]);
    assert_eq!(sim.leaks("leak", 1.0).run(240).terminated.len(), 1);
    *sim.pod("leak") = server("leak").edit(|it| it.pod.containers[0].id = "second".into());
    assert_eq!(sim.run(10).leaks("leak", 1.0).run(200).terminated.len(), 2);
    assert!(sim.standing.is_empty() && !sim.pod("leak").pod.terminating);
}

#[test]
fn a_container_that_would_not_be_started_again_is_evicted_instead() {
    let job = server("job").edit(|it| it.pod.containers[0].restarts_always = false);
    let mut sim = node(enforce(json!({"method": "Terminate"})), vec![job]);
    sim.leaks("job", 1.0).run(170);
    assert!(sim.terminated.is_empty() && sim.pod("job").pod.terminating);
}

#[test]
fn the_hard_level_still_kills_a_container_that_ignores_its_sigterm() {
    let spec = with(hard_only(), "containerLimits", json!({"method": "Terminate"}));
    let mut sim = Sim::new(spec, 1200, vec![server("leak").limited_to(1024)]);
    sim.run(10).leaks("leak", 10.0).run(100);
    let methods: Vec<_> = sim.named.iter().map(|(_, order)| order.method).collect();
    assert_eq!(methods, [Method::Terminate, Method::Kill]);
}

#[test]
fn a_pods_own_limit_counts_too() {
    let whole = server("leak")
        .edit(|it| (it.pod.has_pod_limit, it.pod.containers[0].memory_limit) = (true, None));
    let mut sim = node(enforce(json!({"resize": {"max": "200%"}})), vec![whole]);
    sim.leaks("leak", 1.0).run(170);
    assert!(sim.reason(0).starts_with("The pod holds") && sim.resizes.is_empty());
}

/// Just after its resize was asked for.
fn resizing(available: u32) -> Sim {
    let mut sim =
        Sim::new(enforce(json!({"resize": {"max": "200%"}})), available, vec![server("leak")]);
    sim.run(10).leaks("leak", 1.0).run(160);
    sim
}

#[test]
fn a_resize_comes_first_and_only_once() {
    let mut sim = resizing(8000);
    assert_eq!((sim.resizes[0].to >> 20, sim.named.len()), (512, 0));
    let pod = sim.pod("leak");
    (pod.limit, pod.pod.containers[0].memory_limit) = (Some(512.0), Some(512 << 20));
    let left = sim.leaks("leak", 1.0).left_when_named("leak").unwrap();
    assert!(left > 80.0 && sim.pod("leak").holds > 400.0 && sim.resizes.len() == 1);
}

#[test]
fn a_resize_that_is_refused_deferred_or_ignored_falls_back_in_time() {
    type Answer = fn(&mut Sim);
    let answers: [(Answer, f64); 3] = [
        (|sim| _ = sim.send(Event::ResizeFailed("leak".into())), 82.0),
        (|sim| sim.pod("leak").pod.resize_pending = true, 82.0),
        (|_| {}, 75.0),
    ];
    for (answer, least) in answers {
        let mut sim = resizing(8000);
        answer(&mut sim);
        let left = sim.left_when_named("leak").unwrap();
        assert!(left > least, "{left}");
    }
}

#[test]
fn a_resize_takes_half_of_what_the_node_can_spare() {
    // The soft threshold is 1.5 times 2% of 64Gi, which is 1966Mi.
    let raise = (resizing(1966 + 157 + 200).resizes[0].to >> 20) - 256;
    assert!((98..=101).contains(&raise), "{raise}");
    let sim = resizing(1966 + 157 + 40);
    assert_eq!((sim.resizes.len(), sim.victims()), (0, vec!["leak"]));
}
