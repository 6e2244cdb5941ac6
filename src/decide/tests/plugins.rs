//! Plugins propose, and the core decides.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::{Basis, Health, PluginStatus, Proposal, TaintRequest};

fn naming(mode: &str, plugin: Value) -> Value {
    with(with(hard_only(), "mode", json!(mode)), "plugins", json!({"p": plugin, "q": {}}))
}

fn enforcing() -> Value {
    naming("Enforce", json!({}))
}

/// A calm node with three plugins: `p`, `q` and `unnamed`.
pub fn node(spec: Value, pods: Vec<SimPod>) -> Sim {
    with_plugins(Sim::new(spec, 5000, pods))
}

pub fn with_plugins(mut sim: Sim) -> Sim {
    let status = |name: &str| PluginStatus {
        socket: name.into(),
        name: Some(name.into()),
        health: Health::Healthy,
        problem: None,
        threshold: None,
    };
    Arc::make_mut(&mut sim.proposals).plugins = ["p", "q", "unnamed"].map(status).into();
    sim.run(1);
    sim
}

impl Sim {
    /// Replaces a plugin's proposals with some that stand for ten minutes.
    pub(super) fn propose(&mut self, plugin: &str, level: Level, pods: &[&str]) -> &mut Self {
        let named = self.now();
        let proposal = |pod: &&str| Proposal {
            plugin: plugin.into(),
            pod: (*pod).into(),
            level,
            basis: Basis::Pod,
            grace: None,
            reason: "it is naughty".into(),
            named,
            expires: named + Duration::from_secs(600),
        };
        let victims = &mut Arc::make_mut(&mut self.proposals).victims;
        victims.retain(|one| &*one.plugin != plugin);
        victims.extend(pods.iter().map(proposal));
        self
    }

    pub(super) fn amend(&mut self, change: impl FnMut(&mut Proposal)) -> &mut Self {
        Arc::make_mut(&mut self.proposals).victims.iter_mut().for_each(change);
        self
    }

    /// `p`'s threshold is met, and it chooses this pod.
    fn choose(&mut self, pod: &str) -> &mut Self {
        self.propose("p", Level::Hard, &[pod]).amend(|one| one.basis = Basis::Threshold)
    }

    fn verdicts(&self) -> Vec<String> {
        let proposals = self.explain().plugins.into_iter().flat_map(|plugin| plugin.proposals);
        proposals.map(|one| one.verdict).collect()
    }

    fn modes(&self) -> Vec<Mode> {
        self.named.iter().map(|(_, order)| order.mode).collect()
    }

    fn plugin_taints(&self) -> Vec<Option<TaintEffect>> {
        self.marks.plugin_taints.iter().map(|taint| taint.effect).collect()
    }
}

#[test]
fn an_unnamed_plugin_is_counted_once_and_a_named_one_evicts() {
    let mut sim = node(enforcing(), vec![pod("a"), pod("b")]);
    sim.propose("unnamed", Level::Hard, &["a"]).propose("p", Level::Soft, &["b"]).run(400);
    assert_eq!((sim.victims(), sim.modes()), (vec!["b", "a"], vec![Mode::Enforce, Mode::DryRun]));
    let order = &sim.named[0].1;
    assert_eq!((order.method, &*order.reason), (Method::Evict, "The plugin p says: it is naughty"));
    assert_eq!((sim.pods.len(), sim.explain().victims.len()), (1, 1));

    sim.propose("unnamed", Level::Hard, &[])
        .run(299)
        .propose("unnamed", Level::Hard, &["a"])
        .run(5);
    assert_eq!(sim.named.len(), 2, "within the transition period");
    sim.propose("unnamed", Level::Hard, &[])
        .run(301)
        .propose("unnamed", Level::Hard, &["a"])
        .run(5);
    assert_eq!(sim.named.len(), 3);
}

#[test]
fn grace_is_the_plugins_or_the_pods_within_a_second_and_the_cap() {
    for (asked, expected) in [(None, 5), (Some(0), 1), (Some(9), 9), (Some(999), 20)] {
        let mut sim = node(naming("Enforce", json!({"maxGracePeriod": "20s"})), vec![pod("a")]);
        sim.propose("p", Level::Hard, &["a"])
            .amend(|one| one.grace = asked.map(Duration::from_secs));
        assert_eq!(sim.run(1).named[0].1.grace.as_secs(), expected);
    }
}

#[test]
fn hard_goes_first_and_soft_ones_go_one_by_one_from_the_lowest_priority() {
    let pods = vec![pod("high").priority(9), pod("low"), pod("forced").priority(99).protected()];
    let mut sim = node(enforcing(), pods);
    sim.propose("p", Level::Soft, &["high", "low", "forced"]);
    sim.amend(|one| one.level = if &*one.pod == "forced" { Level::Hard } else { Level::Soft })
        .run(30);
    assert_eq!(sim.victims(), ["forced", "low", "high"]);
    assert!(sim.named[2].0 - sim.named[1].0 >= 5.0);
}

#[test]
fn a_blocked_order_is_dropped_as_soon_as_it_has_lost_its_ground() {
    type Change = fn(&mut Sim);
    let cases: [(Change, _); 7] = [
        (|sim| _ = sim.propose("p", Level::Soft, &[]), "the plugin no longer proposes it"),
        (|sim| _ = sim.run(600), "the plugin no longer proposes it"),
        (|sim| sim.paused = true, "evictions are paused"),
        (|sim| _ = sim.apply(hard_only()), "the policy changed"),
        (|sim| _ = sim.apply(naming("Enforce", json!({"mode": "DryRun"}))), "the policy changed"),
        (|sim| sim.pod("a").pod.priority = i32::MAX, "the pod is now exempt"),
        (|sim| *sim.pod("a") = pod("a").under_budget().protected(), "the pod is now protected"),
    ];
    for (change, why) in cases {
        let mut sim = node(enforcing(), vec![pod("a").under_budget()]);
        assert_eq!(sim.propose("p", Level::Soft, &["a"]).run(10).standing.len(), 1);
        change(&mut sim);
        sim.run(1).pod("a").budget_blocks = false;
        assert_eq!(sim.run(30).dropped, [("a".into(), why.into())]);
        assert!(!sim.pod("a").pod.terminating, "{why}");
    }
}

#[test]
fn a_blocked_pod_holds_up_no_other() {
    let mut sim = node(enforcing(), vec![pod("a").under_budget(), pod("b")]);
    sim.propose("p", Level::Soft, &["a", "b"]).run(20);
    assert_eq!((sim.victims(), sim.pods.len()), (vec!["a", "b"], 1));
}

#[test]
fn a_threshold_waits_to_see_what_its_victim_frees() {
    let mut sim = node(enforcing(), vec![pod("a").grace(20), pod("b")]);
    sim.choose("a").run(5).choose("b").run(40);
    assert_eq!((sim.victims(), sim.pods.len()), (vec!["a"], 1));
    assert_eq!(sim.verdicts(), ["waits to see what the plugin's last victim frees"]);
    assert_eq!(sim.choose("b").run(1).victims(), ["a", "b"]);

    let mut dry = node(naming("DryRun", json!({})), vec![pod("a"), pod("b")]);
    assert_eq!(dry.choose("a").run(5).choose("b").run(40).victims(), ["a"]);
}

#[test]
fn a_policy_that_lets_a_plugin_act_holds_it_back_and_voids_its_old_proposals() {
    let mut sim = node(hard_only(), vec![pod("a")]);
    sim.propose("p", Level::Hard, &["a"]).run(5).apply(enforcing()).run(20);
    sim.propose("p", Level::Hard, &["a"]).run(9);
    assert_eq!(sim.marks.held_plugin.as_deref(), Some("p"));
    assert_eq!(sim.run(60).modes(), [Mode::DryRun]);
    assert!(sim.verdicts()[0].contains("must propose it again"));
    assert_eq!(sim.propose("p", Level::Hard, &["a"]).run(1).modes(), [Mode::DryRun, Mode::Enforce]);

    let mut calm = node(hard_only(), vec![pod("a")]);
    calm.apply(enforcing()).run(1).propose("p", Level::Hard, &["a"]).run(1);
    assert_eq!(calm.modes(), [Mode::Enforce]);
}

#[test]
fn a_flood_leaves_half_of_the_rate_to_the_signals_and_a_turn_to_other_plugins() {
    let mut sim = node(enforcing(), and(many(30, "n", |pod| pod), pod("other")));
    let names: Vec<_> = (0..30).map(|n| format!("n-{n}")).collect();
    sim.propose("p", Level::Hard, &names.iter().map(String::as_str).collect::<Vec<_>>()).run(30);
    assert_eq!(sim.named.len(), 3);
    assert_eq!(sim.engine.state().ledgers.real.recent.room(6, &[], sim.now()), 3);
    assert!(sim.verdicts()[0].contains("maxEvictionsPerMinute"));
    assert_eq!(sim.propose("q", Level::Soft, &["other"]).run(31).victims()[3], "other");
}

#[test]
fn no_plugin_hides_a_leak_from_the_hard_level() {
    for (mode, plugin) in [("Enforce", "p"), ("Enforce", "unnamed"), ("DryRun", "p")] {
        let mut spec = naming(mode, json!({}));
        spec["signals"]["memory.available"]["hard"]["method"] = json!("Delete");
        let mut sim = node(
            spec,
            vec![pod("leak").grows(100.0).up_to(4800).under_budget(), pod("other").holds(900)],
        );
        sim.propose(plugin, Level::Hard, &["leak"]).run(70);
        assert_eq!(sim.victims(), ["leak", "leak"], "{mode} {plugin}");
        assert_eq!(sim.named[1].1.source, Source::Signal(Signal::Memory));
    }
}

#[test]
fn replacements_that_keep_landing_here_are_backed_off() {
    let mut sim = node(enforcing(), Vec::new());
    for name in ["first", "second", "third"] {
        sim.pods.push(pod(name).owned_by("StatefulSet"));
        sim.propose("p", Level::Hard, &[name]).run(20);
    }
    assert_eq!(sim.victims(), ["first", "second"]);
    assert!(sim.verdicts()[0].starts_with("backed off"));
    let read = sim.engine.inputs().cgroups.snapshot.as_ref().unwrap().sample.at;
    let shown = |age| PluginInput::of(sim.engine.state(), read + Duration::from_secs(age));
    assert_eq!(shown(0).unwrap().evictions.len(), 2);
    assert!(shown(3).is_none(), "stale figures are shown to no plugin");
}

#[test]
fn a_taint_is_as_strong_as_the_policy_allows_and_outlasts_its_plugin() {
    let consent = json!({"allowNoExecute": true});
    for (spec, expected) in [
        (hard_only(), None),
        (naming("DryRun", consent.clone()), None),
        (naming("Suggest", consent.clone()), Some(TaintEffect::PreferNoSchedule)),
        (enforcing(), Some(TaintEffect::NoSchedule)),
        (naming("Enforce", consent), Some(TaintEffect::NoExecute)),
    ] {
        let mut sim = node(spec, Vec::new());
        let (at, effect) = (sim.now(), TaintEffect::NoExecute);
        let request = TaintRequest {
            plugin: "p".into(),
            key: "k".into(),
            effect,
            at,
            until: at + Duration::from_secs(300),
        };
        Arc::make_mut(&mut sim.proposals).taints.push(request);
        sim.run(1).proposals = Arc::default();
        assert_eq!(sim.run(290).plugin_taints(), [expected]);
        sim.paused = true;
        assert_eq!(sim.run(1).plugin_taints(), [None]);
        assert_eq!(sim.run(10).plugin_taints(), []);
    }
}

/// Priority class, protected, under a budget.
type Traits = (u8, bool, bool);
/// Plugin, hard, threshold, the pods named, and the seconds until the next round.
type Round = (usize, bool, bool, Vec<usize>, u32);

fn play(spec: Value, pods: &[Traits], rounds: &[Round], paused: bool) -> Sim {
    let make = |(index, &(class, protected, budget)): (usize, &Traits)| {
        let pod = pod(&index.to_string()).priority([0, 5, i32::MAX][usize::from(class)]);
        let pod = pod.edit(|pod| pod.budget_blocks = budget);
        if protected { pod.protected() } else { pod }
    };
    let mut sim = node(spec, pods.iter().enumerate().map(make).collect());
    sim.paused = paused;
    for (plugin, hard, threshold, named, seconds) in rounds {
        let (plugin, level) =
            (["p", "q", "unnamed"][*plugin], if *hard { Level::Hard } else { Level::Soft });
        let names: Vec<_> = named.iter().map(usize::to_string).collect();
        sim.propose(plugin, level, &names.iter().map(String::as_str).collect::<Vec<_>>());
        sim.amend(|one| {
            if *threshold && &*one.plugin == plugin {
                one.basis = Basis::Threshold;
            }
        });
        sim.run(*seconds);
    }
    sim
}

fn any_pods() -> impl Strategy<Value = Vec<Traits>> {
    prop::collection::vec((0..3u8, prop::bool::weighted(0.2), prop::bool::weighted(0.2)), 12)
}

fn any_rounds() -> impl Strategy<Value = Vec<Round>> {
    let named = prop::collection::vec(0..14usize, 0..14);
    prop::collection::vec((0..3usize, any::<bool>(), any::<bool>(), named, 1..30u32), 1..10)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn whatever_is_proposed_the_exemptions_modes_and_rate_hold(pods in any_pods(), rounds in any_rounds()) {
        let sim = play(enforcing(), &pods, &rounds, false);
        for (_, order) in &sim.named {
            let (class, protected, _) = pods[order.pod.id.name.parse::<usize>().unwrap()];
            prop_assert!(class != 2 && !(protected && order.level == Level::Soft));
            prop_assert_eq!(order.mode == Mode::DryRun, order.source.to_string() == "unnamed");
        }
        let went = |order: &Order| order.mode == Mode::Enforce && !pods[order.pod.id.name.parse::<usize>().unwrap()].2;
        // An order that is raised from soft to hard is still one eviction.
        let mut seen = std::collections::BTreeSet::new();
        let evicted = sim.named.iter().filter(|(_, order)| went(order) && seen.insert(order.pod.uid()));
        let times: Vec<_> = evicted.map(|(at, _)| *at).collect();
        prop_assert!(times.windows(4).all(|four| four[3] - four[0] >= 60.0), "{:?}", times);
    }

    #[test]
    fn no_proposal_is_acted_on_in_dry_run_or_under_a_pause(pods in any_pods(), rounds in any_rounds(), paused: bool) {
        let top = if paused { "Enforce" } else { "DryRun" };
        let sim = play(naming(top, json!({"mode": "Enforce"})), &pods, &rounds, paused);
        prop_assert!(sim.modes().iter().all(|mode| *mode == Mode::DryRun));
        prop_assert!(sim.pods.len() == pods.len() && sim.pods.iter().all(|pod| !pod.pod.terminating));
    }

    #[test]
    fn dry_run_names_the_victims_of_a_list_that_enforcing_would(mut pods in any_pods(), hard: bool, named in prop::collection::vec(0..14usize, 0..14)) {
        pods.iter_mut().for_each(|pod| pod.2 = false);
        let rounds = [(0, hard, false, named, 150)];
        let [dry, real] = ["DryRun", "Enforce"].map(|mode| play(naming(mode, json!({})), &pods, &rounds, false));
        prop_assert_eq!(dry.victims(), real.victims());
    }
}

#[test]
fn a_denied_proposal_is_not_suggested_again_and_holds_up_no_other() {
    let mut sim = node(naming("Suggest", json!({})), vec![pod("a"), pod("b")]);
    sim.propose("p", Level::Soft, &["a", "b"]).deny_all_for(100);
    assert_eq!((sim.victims(), sim.modes()), (vec!["a", "b"], vec![Mode::Suggest; 2]));
    assert!(sim.verdicts()[0].starts_with("its suggestion was denied"));
}

#[test]
fn a_restored_suggestion_waits_a_while_for_its_plugin() {
    let mut sim = node(naming("Suggest", json!({})), vec![pod("a"), pod("b")]);
    sim.restore_suggestion("a", "p").restore_suggestion("b", "p").run(20);
    assert_eq!(sim.standing.len(), 2);
    sim.propose("p", Level::Soft, &["a"]).run(20);
    assert_eq!((sim.standing.len(), &*sim.standing[0].pod.id.name), (1, "a"));
    assert_eq!(sim.victims(), NOBODY);
}

#[test]
fn orders_do_not_pile_up_while_the_api_server_is_away() {
    let mut sim = node(enforcing(), many(9, "a", |pod| pod));
    let names: Vec<_> = sim.pods.iter().map(|pod| pod.pod.id.name.clone()).collect();
    sim.api_is_up = false;
    sim.propose("p", Level::Hard, &names.iter().map(String::as_str).collect::<Vec<_>>()).run(300);
    sim.api_is_up = true;
    assert_eq!(sim.run(55).victims().len(), 3);
    assert_eq!(sim.run(20).victims().len(), 6);
}

#[test]
fn a_plugins_unanswered_suggestion_hides_no_leak_from_the_soft_level() {
    let spec = with(with(soft_only(), "mode", json!("Suggest")), "plugins", json!({"p": {}}));
    let mut sim = node(spec, vec![pod("large").holds(8000), pod("leak")]);
    sim.propose("p", Level::Soft, &["large"]).run(20).takes("leak", 4750.0, 100.0);
    assert_eq!(sim.run(100).victims(), ["large", "leak"]);
}

#[test]
fn after_a_restart_a_plugin_must_propose_its_victim_again() {
    for (mode, stands) in [("Suggest", 1), ("Enforce", 0)] {
        let mut sim = node(naming(mode, json!({})), vec![pod("a").under_budget()]);
        sim.propose("p", Level::Soft, &["a"]).run(5).restart_agent(true).proposals = Arc::default();
        assert_eq!((sim.run(20).standing.len(), sim.run(20).standing.len()), (stands, 0));
    }
}

#[test]
fn a_plugins_words_reach_the_owner_only_if_the_policy_says_so() {
    for shows in [false, true] {
        let pods = vec![pod("first").holds(70), pod("second").holds(30), pod("calm").holds(900)];
        let mut sim = node(naming("Enforce", json!({"showReasonToOwners": shows})), pods);
        sim.propose("p", Level::Soft, &["first", "second"]).turn();
        let order = &sim.named[0].1;
        assert_eq!(order.reason_for(crate::model::Reader::Owner).contains("naughty"), shows);
        let picture = sim.picture(Subject::Order(order)).0;
        assert_eq!(picture.victim.usage.last(), Some(&(70 << 20)));
        assert_eq!(Vec::from_iter(picture.candidates.iter().map(|it| &it.name)), ["second"]);
    }
}
