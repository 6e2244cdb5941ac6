//! A method for each kind of pod.

use super::limits::{enforce, server};
use super::*;
use crate::api::KatalystQosLevel;

fn cache() -> SimPod {
    pod("cache").edit(|sim| drop(sim.pod.labels.insert("tier".into(), "cache".into())))
}

fn for_caches(spec: Value, methods: Value) -> Value {
    let rule = with(methods, "podSelector", json!({"matchLabels": {"tier": "cache"}}));
    with(spec, "podMethods", json!([rule]))
}

/// The pod grows until 200Mi are left.
fn under_pressure(signal: Signal, spec: Value, leak: SimPod) -> Sim {
    let mut sim = Sim::of(signal, spec, 900, vec![leak]);
    sim.record().run(60).takes("cache", 700.0, 100.0).run(40);
    sim
}

fn method(spec: Value, leak: SimPod) -> Method {
    let sim = under_pressure(Signal::Memory, spec, leak);
    assert_eq!(sim.dropped, []);
    sim.named[0].1.method
}

#[test]
fn a_rule_changes_only_the_level_that_it_names_for_the_pods_that_it_matches() {
    use Method::*;
    for (level, methods, pod, expected) in [
        (soft_only(), json!({"soft": "Delete"}), cache(), Delete),
        (soft_only(), json!({"soft": "Kill"}), cache(), Kill),
        (soft_only(), json!({"soft": "Delete"}), pod("cache"), Evict),
        (soft_only(), json!({"hard": "Delete"}), cache(), Evict),
        (hard_only(), json!({"soft": "Evict"}), cache(), Kill),
        (hard_only(), json!({"hard": "Evict"}), cache(), Evict),
        (hard_only(), json!({"hard": "Restart"}), cache(), Restart),
    ] {
        assert_eq!(method(for_caches(level, methods.clone()), pod), expected, "{methods}");
    }
}

#[test]
fn the_first_rule_whose_fields_all_match_applies() {
    let rules = json!([
        {"namespaces": ["db"], "qosClasses": ["BestEffort"], "soft": "Restart"},
        {"qosClasses": ["Guaranteed"], "hard": "Kill"},
        {"katalystQosLevels": ["reclaimed_cores"], "soft": "Kill"},
        {"qosClasses": ["BestEffort"], "katalystQosLevels": ["shared_cores"], "soft": "Delete"},
    ]);
    let key = KatalystQosLevel::KEY;
    let best_effort = || pod("cache").edit(|sim| sim.pod.is_best_effort = true);
    let labelled = || {
        best_effort().edit(|sim| drop(sim.pod.labels.insert(key.into(), "reclaimed_cores".into())))
    };
    let reclaimed = || pod("cache").annotated(key, "reclaimed_cores");
    for (pod, expected) in [
        (pod("cache"), Method::Evict),
        (best_effort(), Method::Delete),
        (best_effort().edit(|sim| sim.pod.id.namespace = "db".into()), Method::Restart),
        (reclaimed(), Method::Kill),
        (reclaimed().edit(|sim| sim.pod.is_guaranteed = true), Method::Evict),
        (labelled(), Method::Kill),
        (labelled().annotated(key, "dedicated_cores"), Method::Evict),
    ] {
        assert_eq!(method(with(soft_only(), "podMethods", rules.clone()), pod), expected);
    }
}

#[test]
fn no_rule_makes_a_disk_signal_a_suggestion_a_plugin_or_a_limit_kill() {
    for (asked, expected) in
        [("Kill", Method::Evict), ("Restart", Method::Evict), ("Delete", Method::Delete)]
    {
        let ruled = |spec| for_caches(spec, json!({"soft": asked, "hard": asked}));
        let on_disk = ruled(disk("soft", json!({"threshold": "300Mi", "for": "1s"})));
        let mut disk = under_pressure(Signal::NodefsBytes, on_disk, cache());
        let suggesting = ruled(with(hard_only(), "mode", json!("Suggest")));
        let mut suggestion = under_pressure(Signal::Memory, suggesting, cache());
        let naming = ruled(with(hard_only(), "plugins", json!({"p": {}})));
        let mut plugin = super::plugins::node(naming, vec![cache()]);
        plugin.propose("p", Level::Hard, &["cache"]).api_is_up = false;
        let leak = server("cache").edit(|sim| sim.pod.labels = cache().pod.labels);
        let mut limit = super::limits::node(ruled(enforce(json!({}))), vec![leak]);
        limit.leaks("cache", 2.0).api_is_up = false;
        for sim in [&mut disk, &mut suggestion, &mut plugin, &mut limit] {
            let methods = Vec::from_iter(sim.run(100).named.iter().map(|(_, it)| it.method));
            assert_eq!((methods, sim.dropped.len()), (vec![expected], 0), "{asked}");
        }
    }
}

#[test]
fn a_hard_delete_gives_a_second_whatever_the_pod_asks() {
    let spec = for_caches(hard_only(), json!({"hard": "Delete"}));
    let sim = under_pressure(Signal::Memory, spec, cache().grace(3600));
    assert_eq!(sim.named[0].1.grace.as_secs(), 1);
    assert!(sim.reason(0).ends_with("The policy's podMethods[0] sets its method"));
}

#[test]
fn a_rule_that_evicts_where_the_hard_level_deletes_gives_the_pod_its_own_grace() {
    let spec = for_caches(disk("hard", json!({"threshold": "300Mi"})), json!({"hard": "Evict"}));
    let sim = under_pressure(Signal::NodefsBytes, spec, cache().grace(90));
    assert_eq!((sim.named[0].1.method, sim.named[0].1.grace.as_secs()), (Method::Evict, 90));
}

#[test]
fn a_new_rule_replaces_a_blocked_order_and_a_new_label_does_not_drop_one() {
    let spec = |method| {
        let mut spec = for_caches(soft_only(), json!({"soft": method}));
        spec["signals"]["memory.available"]["soft"]["method"] = json!("Delete");
        spec
    };
    let mut sim = under_pressure(Signal::Memory, spec("Evict"), cache().under_budget());
    assert!(sim.explain().pods[0].why.ends_with("; podMethods[0]: soft Evict"));
    sim.apply(spec("Delete")).run(5);
    assert_eq!(sim.dropped, [("cache".into(), "the policy changed".into())]);
    assert_eq!(sim.named[1].1.method, Method::Delete);

    let mut sim = Sim::new(for_caches(soft_only(), json!({"soft": "Delete"})), 900, vec![cache()]);
    sim.run(60).api_is_up = false;
    sim.takes("cache", 700.0, 100.0).run(30).pod("cache").pod.labels.clear();
    assert_eq!((sim.run(30).standing.len(), sim.dropped.len()), (1, 0));
}

#[test]
fn a_dry_run_and_a_replay_name_the_rules_method() {
    let spec = for_caches(hard_only(), json!({"hard": "Restart"}));
    assert_eq!(method(with(spec.clone(), "mode", json!("DryRun")), cache()), Method::Restart);
    let recording = under_pressure(Signal::Memory, hard_only(), cache()).recorded();
    let tried = super::recordings::replay(&recording, spec);
    assert_eq!(tried.in_force[0].remedy.action(), "Kill (hard)");
    assert_eq!(tried.replayed[0].remedy.action(), "Restart (hard)");
}
