//! Pods that are told before they go.

use super::limits::{enforce, server};
use super::plugins::with_plugins;
use super::*;
use crate::model::{Basis, KATALYST_NOTICE_KEY, NoticeChannels, WANTS_NOTICE_KEY};
use crate::recording::Replay;

impl SimPod {
    pub fn annotated(self, key: &str, value: &str) -> Self {
        self.edit(|sim| drop(sim.pod.annotations.insert(key.into(), value.into())))
    }

    fn opts_in(self) -> Self {
        self.annotated(KATALYST_NOTICE_KEY, "True")
    }
}

impl Sim {
    /// The pods whose notice stands.
    fn told(&self) -> Vec<&str> {
        self.eviction_notices.iter().map(|it| it.order.pod.id.name.as_str()).collect()
    }

    fn until_told(&mut self) -> &mut Self {
        let (earlier, end) = (self.notified.len(), self.seconds + 300.0);
        while self.notified.len() == earlier {
            assert!(self.run(0.1).seconds < end, "no pod was told");
        }
        self
    }

    /// From the first notice to the first victim.
    fn waited(&self) -> f64 {
        self.named[0].0 - self.notified[0].0
    }
}

/// Soft at 1000Mi, and hard at 300Mi.
fn levels() -> Value {
    memory(json!({"threshold": "1000Mi", "for": "10s"}), json!({"threshold": "300Mi"}))
}

/// `cache` has just begun to grow by 700Mi, which leaves 800Mi. `batch` would do in its place.
fn node_with(spec: Value, cache: SimPod) -> Sim {
    let mut other = pod("batch").holds(600);
    other.pod.id.namespace = "bank".into();
    let mut sim = Sim::new(spec, 1500, vec![cache.holds(100), other]);
    sim.record().run(60).takes("cache", 700.0, 100.0);
    sim
}

fn node(spec: Value) -> Sim {
    node_with(spec, pod("cache").opts_in())
}

#[test]
fn a_pod_that_ignores_its_notice_goes_at_the_deadline_and_no_other_in_its_place() {
    for (terms, period) in [(json!({}), 30.0), (json!({"period": "3m"}), 180.0)] {
        let mut sim = node(with(levels(), "evictionNotice", terms));
        sim.until_told().takes("cache", 100.0, 1.0).run(period - 1.0);
        assert_eq!((sim.told(), sim.victims(), sim.standing.len()), (vec!["cache"], vec![], 0));
        assert_eq!(sim.explain().victims[0].notice_seconds_left, Some(1));
        let order = &sim.eviction_notices[0].order;
        assert!(order.reason.contains("bank/batch"), "{}", order.reason);
        assert!(!order.reason_for(crate::model::Reader::Owner).contains("batch"));

        sim.run(200);
        assert_eq!((sim.told(), sim.victims(), sim.pods.len()), (vec![], vec!["cache"], 1));
        assert!((period..period + 1.0).contains(&sim.waited()), "{}", sim.waited());
        assert!(sim.reason(0).contains("It got an eviction notice"), "{}", sim.reason(0));
        assert_eq!((sim.notified.len(), sim.no_victims.len()), (1, 0));
    }
}

#[test]
fn a_pod_that_sheds_its_memory_stays_and_uses_none_of_the_rate() {
    let mut sim = node(with(levels(), "maxEvictionsPerMinute", json!(1)));
    sim.until_told().run(5).takes("cache", -700.0, 0.0).run(2);
    assert_eq!(sim.told(), NOBODY);
    assert_eq!(sim.dropped, [("cache".into(), "the pressure ended".into())]);
    assert_eq!(sim.takes("batch", 700.0, 100.0).run(25).victims(), ["batch"]);
}

#[test]
fn a_pod_that_gets_just_above_the_threshold_stays_unless_it_grows_back() {
    for (grows_back, victims) in [(0.0, vec![]), (100.0, vec!["cache"])] {
        let mut sim = node(levels());
        sim.until_told().run(5).takes("cache", -250.0, 0.0).run(40);
        assert_eq!((sim.told(), sim.victims()), (vec!["cache"], vec![]));
        assert_eq!(sim.takes("cache", grows_back, 100.0).run(3).victims(), victims);
        assert_eq!(sim.run(100).told(), NOBODY);
        assert_eq!(sim.victims(), victims);
    }
}

#[test]
fn a_pod_that_is_back_within_its_request_does_not_go_for_anothers_growth() {
    let mut sim = node_with(levels(), pod("cache").opts_in().requests(200));
    sim.until_told().takes("batch", 400.0, 100.0).run(1).takes("cache", -650.0, 0.0);
    sim.pod("batch").holds += 300.0;
    sim.takes("batch", 400.0, 100.0).run(120);
    assert_eq!(sim.dropped, [("cache".into(), "it is now within its request".into())]);
    assert_eq!(sim.victims(), ["batch"]);
}

#[test]
fn a_pod_that_has_freed_most_of_its_memory_does_not_go_for_anothers_growth() {
    let mut sim = node(levels());
    sim.pod("batch").budget_blocks = true;
    sim.until_told().run(5).takes("cache", -780.0, 0.0).pod("cache").holds = 20.0;
    sim.pod("batch").holds += 780.0;
    assert_eq!(sim.run(60).victims(), ["batch"]);
    assert_eq!(sim.dropped, [("cache".into(), "it has freed most of what it held".into())]);
}

#[test]
fn a_pod_stays_at_its_deadline_if_another_that_is_leaving_will_end_the_pressure() {
    let mut sim = node(levels());
    let leaves_at = Some(sim.until_told().seconds + 50.0);
    let batch = sim.pod("batch");
    (batch.pod.terminating, batch.leaves_at) = (true, leaves_at);
    batch.pod.grace = Duration::from_secs(60);
    sim.run(120);
    assert_eq!((sim.told(), sim.victims()), (vec![], vec![]));
}

#[test]
fn a_pod_that_waits_leaves_the_rate_to_a_hard_eviction_and_then_keeps_to_it() {
    let spec = with(levels(), "maxEvictionsPerMinute", json!(1));
    let mut sim = with_plugins(node(with(spec, "plugins", json!({"p": {}}))));
    sim.add(pod("noisy")).until_told().propose("p", Level::Hard, &["noisy"]).run(2);
    assert_eq!(sim.victims(), ["noisy"]);
    assert_eq!(sim.run(100).victims(), ["noisy", "cache"]);
    assert!(sim.named[1].0 - sim.named[0].0 >= 60.0);
}

#[test]
fn what_a_pod_frees_while_it_waits_is_not_counted_twice() {
    let mut sim = node(with(levels(), "evictionNotice", json!({"period": "5m"})));
    sim.until_told().takes("cache", -350.0, 0.0).host.holds += 350.0;
    sim.run(20).takes("batch", 600.0, 100.0).run(10);
    assert!(sim.named.iter().any(|(_, order)| order.level == Level::Hard));
}

#[test]
fn pressure_that_comes_and_goes_does_not_start_the_wait_again() {
    let mut sim = node(levels());
    sim.until_told().run(20).takes("cache", -700.0, 0.0).run(5).takes("cache", 700.0, 100.0);
    let second = sim.until_told().notified[1].1.as_secs_f64();
    assert!((8.0..10.5).contains(&second), "{second}");

    sim.takes("cache", -700.0, 0.0).run(900).takes("cache", 900.0, 100.0);
    assert_eq!(sim.until_told().notified[2].1.as_secs(), 30);
}

#[test]
fn the_hard_level_kills_as_soon_as_it_would_have_without_a_notice() {
    let killed_at = |cache: SimPod| {
        let mut sim = node_with(levels(), cache.grace(600));
        sim.run(25).takes("cache", 10_000.0, 200.0).run(10);
        let (at, order) = sim.named.last().unwrap();
        assert_eq!(
            (&*order.pod.id.name, order.level, order.method),
            ("cache", Level::Hard, Method::Kill)
        );
        assert_eq!((sim.told().len(), sim.pods.len()), (0, 1));
        (*at, sim.notified.len())
    };
    let ((with_notice, notices), (without, _)) =
        (killed_at(pod("cache").opts_in()), killed_at(pod("cache")));
    assert_eq!((with_notice, notices), (without, 1));
}

#[test]
fn a_hard_level_that_evicts_or_only_suggests_ends_the_wait_too() {
    for hard in [json!({"method": "Evict"}), json!({"mode": "Suggest"})] {
        let hard = with(hard, "threshold", json!("300Mi"));
        let mut sim = node(memory(json!({"threshold": "1000Mi", "for": "10s"}), hard));
        sim.until_told().takes("cache", 600.0, 200.0).run(4);
        assert!(sim.pod("cache").pod.terminating);
        assert_eq!(sim.run(60).victims(), ["cache"]);
    }
}

#[test]
fn a_restart_of_the_agent_keeps_the_deadline_or_finds_that_the_pressure_has_ended() {
    for crashed in [true, false] {
        let mut sim = node(levels());
        let before = sim.until_told().eviction_notices.clone();
        assert_eq!(sim.run(10).restart_agent(crashed).run(1).eviction_notices, before);
        assert_eq!(sim.run(60).victims(), ["cache"]);
        assert!((30.0..31.0).contains(&sim.waited()), "{}", sim.waited());

        let mut sim = node(levels());
        sim.until_told().restart_agent(crashed).takes("cache", -700.0, 0.0).pass(40.0).run(60);
        assert_eq!((sim.told(), sim.victims()), (vec![], vec![]));
    }
}

#[test]
fn a_deadline_waits_for_an_agent_that_cannot_know_of_a_pause() {
    let mut spec = levels();
    spec["signals"]["memory.available"]["soft"]["method"] = json!("Kill");
    let mut sim = node(spec);
    sim.until_told().restart_agent(true).api_is_up = false;
    assert_eq!(sim.run(60).victims(), NOBODY);
    sim.api_is_up = true;
    assert_eq!(sim.run(2).victims(), ["cache"]);
}

#[test]
fn a_dry_run_a_pause_and_a_suggestion_tell_no_pod() {
    for (mode, paused) in [("DryRun", false), ("Enforce", true), ("Suggest", false)] {
        let mut sim = node(with(levels(), "mode", json!(mode)));
        sim.paused = paused;
        assert_eq!(sim.run(25).victims(), ["cache"], "{mode}");
        assert_eq!(sim.run(60).notified, []);
        assert_eq!(sim.told(), NOBODY);
    }
}

#[test]
fn a_pause_a_dry_run_protection_or_a_lost_reading_takes_the_notice_back() {
    type Change = fn(&mut Sim);
    let changes: [(Change, &str); 4] = [
        (|sim| sim.paused = true, "evictions are paused"),
        (|sim| _ = sim.apply(with(levels(), "mode", json!("DryRun"))), "the policy changed"),
        (
            |sim| *sim.pod("cache") = sim.pod("cache").clone().protected(),
            "the pod is now protected",
        ),
        (|sim| sim.readable = false, "the signal has no reading"),
    ];
    for (change, why) in changes {
        let mut sim = node(levels());
        change(sim.until_told());
        assert_eq!(sim.run(10).told(), NOBODY);
        assert_eq!(sim.dropped, [("cache".into(), why.into())]);
        assert!(!sim.run(60).pod("cache").pod.terminating);
    }
}

#[test]
fn a_pod_that_cannot_be_told_goes_at_once() {
    let off = with(levels(), "evictionNotice", json!({"enabled": false}));
    let [file, annotation] = [(true, false), (false, true)]
        .map(|(file, annotation)| NoticeChannels { file, annotation });
    for (spec, notice_channels, (key, value), said) in [
        (off, file, (KATALYST_NOTICE_KEY, "true"), Some("the policy turns off")),
        (levels(), annotation, (KATALYST_NOTICE_KEY, "true"), Some("cannot give")),
        (levels(), file, (WANTS_NOTICE_KEY, "true"), Some("cannot give")),
        (levels(), file, (KATALYST_NOTICE_KEY, "false"), None),
    ] {
        let mut sim = node_with(spec, pod("cache").annotated(key, value));
        let report =
            sim.replace_agent(Start { notice_channels, ..sim.checkpoint(true) }).run(1).explain();
        let why = &report.pods.iter().find(|it| it.pod.name == "cache").unwrap().why;
        assert!(said.map_or(!why.contains("notice"), |said| why.contains(said)), "{why}");
        assert_eq!((sim.run(25).notified.len(), sim.victims()), (0, vec!["cache"]));
    }
}

#[test]
fn a_pod_that_leaves_by_itself_is_not_evicted_and_costs_no_other() {
    let mut sim = node_with(levels(), pod("cache").opts_in().grace(60));
    let leaves_at = Some(sim.until_told().seconds + 50.0);
    let cache = sim.pod("cache");
    (cache.pod.terminating, cache.leaves_at) = (true, leaves_at);
    assert_eq!(sim.run(1).told(), NOBODY);
    assert_eq!(sim.run(120).victims(), NOBODY);
}

#[test]
fn the_notice_stands_while_a_budget_blocks_the_eviction() {
    let mut sim = Sim::new(levels(), 1500, vec![pod("cache").opts_in().under_budget()]);
    sim.run(60).takes("cache", 700.0, 100.0).until_told().run(60);
    assert_eq!((sim.told(), sim.victims(), sim.notified.len()), (vec!["cache"], vec!["cache"], 1));
}

#[test]
fn a_soft_kill_or_restart_comes_only_at_the_deadline() {
    for (method, pods_left) in [("Kill", 1), ("Restart", 2)] {
        let mut spec = levels();
        spec["signals"]["memory.available"]["soft"]["method"] = json!(method);
        let mut sim = node(spec);
        assert_eq!(sim.until_told().run(29).pod("cache").holds, 800.0);
        sim.pod("cache").rate = 0.0;
        sim.run(2);
        assert_eq!((sim.available(), sim.told()), (1600.0, vec![]));
        assert_eq!(sim.run(60).victims(), ["cache"]);
        assert_eq!(sim.pods.len(), pods_left);
    }
}

fn plugin_node(pods: Vec<SimPod>) -> Sim {
    super::plugins::node(with(hard_only(), "plugins", json!({"p": {}})), pods)
}

#[test]
fn a_plugins_soft_victim_is_told_and_its_hard_one_is_not() {
    let mut sim = plugin_node(["a", "b", "c"].map(|name| pod(name).opts_in()).into());
    sim.propose("p", Level::Soft, &["a"]).run(29);
    assert_eq!((sim.told(), sim.victims()), (vec!["a"], vec![]));
    assert_eq!(sim.run(2).victims(), ["a"]);

    assert_eq!(sim.propose("p", Level::Soft, &["b"]).run(10).told(), ["b"]);
    assert_eq!(sim.propose("p", Level::Soft, &[]).run(1).told(), NOBODY);
    assert_eq!(sim.run(60).propose("p", Level::Soft, &["b"]).run(5).told(), ["b"]);
    assert_eq!(sim.propose("p", Level::Hard, &["b", "c"]).run(3).victims(), ["a", "b", "c"]);
}

#[test]
fn a_plugins_next_choice_waits_for_the_deadline_unless_it_is_hard() {
    for (level, goes_at_once) in [(Level::Soft, false), (Level::Hard, true)] {
        let mut sim = plugin_node(vec![pod("a").opts_in(), pod("b")]);
        sim.propose("p", Level::Soft, &["a"]).amend(|one| one.basis = Basis::Threshold).run(10);
        sim.propose("p", level, &["b"]).amend(|one| one.basis = Basis::Threshold).run(15);
        assert_eq!((sim.told(), !sim.named.is_empty()), (vec!["a"], goes_at_once));
        assert_eq!(sim.run(60).victims(), ["b"]);
        assert_eq!(sim.told(), NOBODY);
    }
}

#[test]
fn a_container_is_told_only_for_as_long_as_leaves_it_its_grace() {
    for (method, rate, least, most) in
        [("Evict", 1.0, 25.0, 30.0), ("Terminate", 1.0, 25.0, 30.0), ("Evict", 3.0, 2.0, 7.0)]
    {
        let mut sim =
            super::limits::node(enforce(json!({"method": method})), vec![server("leak").opts_in()]);
        let wait = sim.leaks("leak", rate).until_told().notified[0].1.as_secs_f64();
        assert!((least..=most).contains(&wait), "{wait} s at {rate} MiB/s");
        assert_eq!((sim.victims(), sim.terminated.len()), (vec![], 0));
        sim.run(wait + 1.0);
        assert_eq!(
            (sim.victims(), sim.terminated.len()),
            (vec!["leak"], usize::from(method == "Terminate"))
        );
        assert!((256.0 - sim.pod("leak").holds) / rate >= 30.0);
    }
    let mut sim = super::limits::node(enforce(json!({})), vec![server("leak").opts_in()]);
    sim.leaks("leak", 20.0).run(8);
    assert_eq!((sim.notified.len(), sim.victims()), (0, vec!["leak"]));
}

#[test]
fn a_container_that_sheds_memory_just_before_the_deadline_stays() {
    let mut sim = super::limits::node(enforce(json!({})), vec![server("leak").opts_in()]);
    let wait = sim.leaks("leak", 1.0).until_told().notified[0].1.as_secs_f64();
    sim.run(wait - 6.0).takes("leak", -60.0, 0.0).run(120);
    assert_eq!((sim.told(), sim.victims()), (vec![], vec![]));
}

#[test]
fn the_notice_of_a_slow_leak_ends_soon_after_the_container_has_saved_itself() {
    let mut sim = super::limits::node(enforce(json!({})), vec![server("leak").opts_in()]);
    sim.leaks("leak", 0.05);
    while sim.notified.is_empty() {
        assert!(sim.run(5).seconds < 5000.0, "no pod was told");
    }
    sim.takes("leak", -80.0, 0.0).run(60);
    assert_eq!((sim.told(), sim.victims()), (vec![], vec![]));
}

#[test]
fn a_long_notice_from_another_source_does_not_let_a_container_reach_its_limit() {
    for method in ["Evict", "Terminate"] {
        let spec = with(enforce(json!({"method": method})), "plugins", json!({"p": {}}));
        let spec = with(spec, "evictionNotice", json!({"period": "5m"}));
        let mut sim = with_plugins(super::limits::node(spec, vec![server("leak").opts_in()]));
        sim.run(40).propose("p", Level::Soft, &["leak"]).run(1).leaks("leak", 2.0).run(95);
        assert_eq!((sim.victims(), sim.notified.len()), (vec!["leak"], 2), "{method}");
    }
}

#[test]
fn a_hard_level_that_only_suggests_ends_the_wait_of_a_container_too() {
    let hard = json!({"threshold": "300Mi", "mode": "Suggest"});
    let spec = with(memory(json!({"enabled": false}), hard), "containerLimits", json!({}));
    let mut sim = super::limits::node(spec, vec![server("leak").opts_in()]);
    sim.leaks("leak", 1.0).until_told().host_takes(7600.0, 7600.0).run(5);
    assert_eq!(sim.victims(), ["leak"]);
}

#[test]
fn a_replay_repeats_the_notice_and_can_try_a_policy_without_it() {
    let mut sim = node(levels());
    let recording = sim.until_told().run(60).recorded();
    let steps =
        |replay: &Replay| Vec::from_iter(replay.replayed.iter().map(|it| it.remedy.action()));
    let same = Replay::of(&recording, None, None);
    assert!(same.repeats_the_agent);
    assert_eq!(steps(&same), ["Notify (soft)", "Evict (soft)"]);

    let off = with(levels(), "evictionNotice", json!({"enabled": false}));
    let tried = super::recordings::replay(&recording, off);
    assert_eq!(steps(&tried), ["Evict (soft)"]);
    assert_eq!(tried.replayed[0].time, same.replayed[0].time);
}
