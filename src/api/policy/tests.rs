//! What policies mean once merged, and which of them wins.

use std::time::Duration;

use serde_json::{Value, json};

use crate::api::*;

const MI: u64 = 1 << 20;
const GI: u64 = 1 << 30;

fn merged(spec: &str) -> EffectivePolicy {
    let spec = parse_documents(spec).unwrap().remove(0);
    let object = json!({"metadata": {"name": "test"}, "spec": spec});
    EvictionPolicy::from_value(object).unwrap().effective().unwrap()
}

/// Soft, hard and minimum reclaim.
fn amounts(policy: &EffectivePolicy, signal: Signal, capacity: u64) -> [Option<u64>; 3] {
    let own = policy.signals[&signal];
    let [soft, hard] = Level::ALL.map(|level| own.threshold(level, capacity));
    [soft, hard, Some(own.minimum_reclaim.of(capacity))]
}

fn acts(
    policy: &EffectivePolicy,
    signal: Signal,
    level: Level,
) -> (Mode, Method, Option<TaintEffect>) {
    let own = policy.signals[&signal].level(level).unwrap();
    (own.mode, own.method, own.taint)
}

#[test]
fn the_defaults_watch_everything_and_touch_nothing() {
    let policy = EffectivePolicy::default();
    assert_eq!(policy.signals.len(), Signal::ALL.len());
    for level in policy.signals.values().flat_map(|own| [own.soft, own.hard]).flatten() {
        assert_eq!((level.mode, level.taint), (Mode::DryRun, None));
    }
    assert_eq!(amounts(&policy, Signal::Memory, 8 * GI), [450, 300, 100].map(|n| Some(n * MI)));
    assert_eq!(amounts(&policy, Signal::Memory, 100 * GI)[..2], [Some(3 * GI), Some(2 * GI)]);
    assert_eq!(amounts(&policy, Signal::Memory, 1024 * GI)[..2], [Some(6 * GI), Some(4 * GI)]);
    assert_eq!(amounts(&policy, Signal::Pids, 1000), [75, 50, 16].map(Some));
    assert_eq!(amounts(&policy, Signal::NodefsBytes, 1000), [180, 120, 12].map(Some));
    assert_eq!(amounts(&policy, Signal::ImagefsInodes, 1000), [90, 60, 6].map(Some));
    assert_eq!(policy.signals[&Signal::Memory].soft.unwrap().hold, Duration::from_secs(30));
    assert_eq!((policy.max_evictions_per_minute, policy.transition_period.as_secs()), (6, 300));
    assert!(policy.protect.daemon_sets);
}

#[test]
fn the_narrowest_mode_wins_unless_the_top_is_dry_run() {
    let signals = "signals: {memory.available: {mode: DryRun, hard: {mode: Enforce}}}";
    let policy = merged(&format!("{{mode: Suggest, {signals}}}"));
    let (strong, weak) = (Some(TaintEffect::NoSchedule), Some(TaintEffect::PreferNoSchedule));
    assert_eq!(acts(&policy, Signal::Memory, Level::Hard), (Mode::Enforce, Method::Kill, strong));
    assert_eq!(acts(&policy, Signal::Memory, Level::Soft), (Mode::DryRun, Method::Evict, None));
    assert_eq!(acts(&policy, Signal::Pids, Level::Hard), (Mode::Suggest, Method::Evict, weak));
    for top in ["", "mode: DryRun,"] {
        let policy = merged(&format!("{{{top} {signals}}}"));
        assert_eq!(acts(&policy, Signal::Memory, Level::Hard), (Mode::DryRun, Method::Kill, None));
    }
}

#[test]
fn a_disk_signal_acts_and_taints_only_if_named() {
    let policy = merged("{mode: Enforce, taint: NoSchedule, signals: {nodefs.available: {}}}");
    let named = (Mode::Enforce, Method::Delete, Some(TaintEffect::NoSchedule));
    assert_eq!(acts(&policy, Signal::NodefsBytes, Level::Hard), named);
    assert_eq!(
        acts(&policy, Signal::NodefsInodes, Level::Hard),
        (Mode::DryRun, Method::Delete, None)
    );
    let own = policy.signals[&Signal::NodefsBytes];
    assert_eq!(
        own.hard.unwrap().longest_grace(Level::Hard, Method::Delete),
        Some(Duration::from_secs(1))
    );
    assert_eq!(own.soft.unwrap().max_grace, None);
}

#[test]
fn the_taint_field_overrides_the_mode() {
    let taint = |spec| acts(&merged(spec), Signal::Memory, Level::Soft).2;
    assert_eq!(taint("{taint: PreferNoSchedule}"), Some(TaintEffect::PreferNoSchedule));
    assert_eq!(taint("{taint: None, mode: Enforce}"), None);
}

#[test]
fn hard_memory_guards_allocatable_memory_unless_it_has_its_own() {
    let with = |other: &str| {
        merged(&format!(
            "{{mode: Enforce, signals: {{{other} memory.available:
               {{mode: Suggest, minimumReclaim: 7Mi, hard: {{threshold: 1Gi, method: Delete}}}}}}}}"
        ))
    };
    let copied = with("");
    let memory = copied.signals[&Signal::Memory];
    assert_eq!(copied.signals[&Signal::AllocatableMemory], memory);

    let own = with("allocatableMemory.available: {hard: {threshold: 30Mi}},");
    assert_eq!(amounts(&own, Signal::AllocatableMemory, GI), [45, 30, 10].map(|n| Some(n * MI)));
    assert_eq!(acts(&own, Signal::AllocatableMemory, Level::Hard).0, Mode::Enforce);

    let held = with("allocatableMemory.available: {mode: DryRun, soft: {}},");
    assert_eq!(amounts(&held, Signal::AllocatableMemory, GI)[..2], [Some(1536 * MI), Some(GI)]);
    assert_eq!(acts(&held, Signal::AllocatableMemory, Level::Hard).0, Mode::DryRun);
}

#[test]
fn a_threshold_is_never_inherited_without_its_mode_and_method() {
    let acts_under = |memory: &str, own: &str| {
        let signals = format!("{{memory.available: {memory}, allocatableMemory.available: {own}}}");
        let policy = merged(&format!("{{mode: Enforce, signals: {signals}}}"));
        let (mode, method, _) = acts(&policy, Signal::AllocatableMemory, Level::Hard);
        (mode, method)
    };
    for (memory, own, expected) in [
        ("{mode: DryRun, hard: {threshold: 2Gi}}", "{hard: {}}", (Mode::DryRun, Method::Kill)),
        ("{hard: {method: Evict}}", "{hard: {maxGracePeriod: 9s}}", (Mode::Enforce, Method::Evict)),
        ("{hard: {method: Kill}}", "{mode: Suggest}", (Mode::Suggest, Method::Evict)),
        ("{enabled: false}", "{enabled: true}", (Mode::Enforce, Method::Kill)),
    ] {
        assert_eq!(acts_under(memory, own), expected, "{memory} {own}");
    }
}

#[test]
fn what_is_turned_off_is_not_copied() {
    for (memory, expected) in [
        ("{enabled: false}", None),
        ("{hard: {enabled: false}}", Some((true, false))),
        ("{soft: {enabled: false}}", Some((false, true))),
    ] {
        let policy = merged(&format!("signals: {{memory.available: {memory}}}"));
        let own = policy.signals.get(&Signal::AllocatableMemory);
        assert_eq!(own.map(|own| (own.soft.is_some(), own.hard.is_some())), expected, "{memory}");
    }
}

#[test]
fn allocatable_memory_inherits_every_field_of_the_soft_level() {
    let soft = "{threshold: 2Gi, for: 7s, mode: Suggest, method: Delete, maxGracePeriod: 9s}";
    let written = format!("{{mode: Enforce, signals: {{memory.available: {{soft: {soft}}}}}}}");
    for policy in [merged("mode: Enforce"), merged(&written)] {
        assert_eq!(policy.signals[&Signal::AllocatableMemory], policy.signals[&Signal::Memory]);
    }
}

#[test]
fn an_inherited_soft_level_makes_no_policy_invalid_and_ends_no_trial() {
    for (memory, own, mib, mode) in [
        ("{soft: {threshold: 500Mi}}", "{hard: {threshold: 2Gi}}", 3072, Mode::Enforce),
        ("{}", "{hard: {threshold: 2Gi, mode: DryRun}}", 3072, Mode::DryRun),
        ("{soft: {threshold: 9Mi}, hard: {enabled: false}}", "{hard: {}}", 450, Mode::Enforce),
        ("{mode: Suggest}", "{soft: {method: Kill}}", 450, Mode::Enforce),
        ("{soft: {method: Kill}}", "{mode: Suggest}", 450, Mode::Suggest),
    ] {
        let signals = format!("{{memory.available: {memory}, allocatableMemory.available: {own}}}");
        let policy = merged(&format!("{{mode: Enforce, signals: {signals}}}"));
        let soft = policy.signals[&Signal::AllocatableMemory].soft.unwrap();
        assert_eq!((soft.threshold.of(8 * GI) / MI, soft.mode), (mib, mode), "{signals}");
    }
}

fn allocatable_soft(top: &str, memory: &str, own: &str) -> LevelPolicy {
    let signals = format!("{{memory.available: {memory}, allocatableMemory.available: {own}}}");
    let policy = merged(&format!("{{mode: {top}, signals: {signals}}}"));
    policy.signals[&Signal::AllocatableMemory].soft.unwrap()
}

#[test]
fn an_inherited_soft_level_takes_the_weakest_mode() {
    for (top, memory, own, mode) in [
        ("Suggest", "{}", "{hard: {threshold: 2Gi, mode: Enforce}}", Mode::Suggest),
        ("Suggest", "{mode: Enforce}", "{hard: {threshold: 2Gi, mode: Enforce}}", Mode::Suggest),
        ("Suggest", "{mode: Enforce}", "{}", Mode::Enforce),
        ("Enforce", "{}", "{hard: {mode: DryRun}}", Mode::DryRun),
        ("Enforce", "{hard: {threshold: 2Gi, mode: DryRun}}", "{}", Mode::DryRun),
        ("Enforce", "{soft: {threshold: 4Gi, mode: DryRun}}", "{mode: Enforce}", Mode::DryRun),
    ] {
        assert_eq!(allocatable_soft(top, memory, own).mode, mode, "{top} {memory} {own}");
    }
}

#[test]
fn a_soft_level_inherits_nothing_if_it_is_written_or_the_source_is_off() {
    let plain = allocatable_soft("Enforce", "{}", "{}");
    let fields = "threshold: 4Gi, for: 7s, method: Kill, mode: DryRun";
    for (memory, own) in [
        (format!("{{soft: {{{fields}}}}}"), "{soft: {}}"),
        (format!("{{soft: {{{fields}, enabled: false}}}}"), "{soft: {}}"),
        (format!("{{soft: {{{fields}}}, enabled: false}}"), "{enabled: true}"),
    ] {
        assert_eq!(allocatable_soft("Enforce", &memory, own), plain, "{memory} {own}");
    }
    let own = "{hard: {threshold: 1Gi, mode: DryRun}, soft: {for: 1m}}";
    assert_eq!(allocatable_soft("Enforce", "{}", own).mode, Mode::Enforce);
}

#[test]
fn a_derived_soft_share_stays_below_the_whole() {
    let policy = merged("signals: {nodefs.available: {hard: {threshold: 80%}}}");
    assert_eq!(amounts(&policy, Signal::NodefsBytes, 100)[0], Some(90));
}

#[test]
fn a_derived_soft_amount_saturates() {
    let policy = merged("signals: {memory.available: {hard: {threshold: 100E}}}");
    assert_eq!(amounts(&policy, Signal::Memory, GI)[0], Some(u64::MAX));
}

#[test]
fn a_grace_of_zero_becomes_a_second() {
    let policy = merged("signals: {pid.available: {soft: {maxGracePeriod: 0s}}}");
    assert_eq!(policy.signals[&Signal::Pids].soft.unwrap().max_grace, Some(Duration::from_secs(1)));
}

#[test]
fn the_highest_priority_wins_and_then_the_first_name() {
    let winner = |specs: &[(&str, Value)]| {
        let named =
            |(name, spec): &(&str, Value)| json!({"metadata": {"name": name}, "spec": spec});
        let policies: Vec<_> = specs.iter().map(named).collect();
        let labels = [("pool".to_owned(), "batch".to_owned())].into();
        winning_policy(&policies, &labels).map(|policy| policy["metadata"]["name"].clone())
    };
    assert_eq!(winner(&[("b", json!({})), ("a", json!({})), ("c", json!({}))]), Some(json!("a")));
    let broken = json!({"priority": 1, "mode": "Typo"});
    assert_eq!(winner(&[("a", json!({})), ("b", broken)]), Some(json!("b")));
    for selector in [json!({}), json!({"pool": "batch"}), json!({"matchLabels": {"pool": "web"}})] {
        assert_eq!(winner(&[("a", json!({"nodeSelector": selector}))]), None);
    }
    assert_eq!(winner(&[("a", json!("text"))]), None);
}

#[test]
fn a_plugin_acts_and_taints_only_if_named() {
    let plugins =
        "plugins: {a: {}, b: {mode: Suggest, allowNoExecute: true}, c: {allowNoExecute: true}}";
    let acts = |top: &str| {
        let policy = merged(&format!("{{{top}, {plugins}}}"));
        ["a", "b", "c", "unnamed"].map(|name| (policy.plugin(name).mode, policy.plugin(name).taint))
    };
    let idle = (Mode::DryRun, None);
    let expected = [
        (Mode::Enforce, Some(TaintEffect::NoSchedule)),
        (Mode::Suggest, Some(TaintEffect::PreferNoSchedule)),
        (Mode::Enforce, Some(TaintEffect::NoExecute)),
        idle,
    ];
    assert_eq!(acts("mode: Enforce"), expected);
    assert_eq!(acts("mode: DryRun"), [idle; 4]);
    let counted = (Mode::DryRun, Some(TaintEffect::NoSchedule));
    assert_eq!(acts("taint: NoSchedule"), [counted, counted, counted, idle]);
}

#[test]
fn interruptions_need_a_provider_and_act_only_if_both_modes_allow() {
    let mode = |top: &str, own: &str| {
        let spec = format!("{{{top} interruptions: {{provider: GCP, {own}}}}}");
        merged(&spec).interruptions.unwrap().mode
    };
    assert_eq!(mode("mode: Suggest,", "mode: Enforce"), Mode::Enforce);
    assert_eq!(mode("mode: Enforce,", ""), Mode::DryRun);
    assert_eq!(mode("", "mode: Enforce"), Mode::DryRun);
    assert_eq!(merged("{mode: Enforce, interruptions: {mode: Enforce}}").interruptions, None);
    assert_eq!(EffectivePolicy::default().interruptions, None);
}

#[test]
fn the_notice_period_defaults_to_the_provider_s() {
    let seconds = |own: &str| {
        merged(&format!("interruptions: {{{own}}}")).interruptions.unwrap().notice_period.as_secs()
    };
    let written = ["provider: AWS", "provider: Azure", "provider: GCP, noticePeriod: 150s"];
    assert_eq!(written.map(seconds), [120, 30, 150]);
}

#[test]
fn a_stored_policy_with_no_scale_in_period_still_reads() {
    let policy = merged("interruptions: {provider: AWS}").interruptions.unwrap();
    let mut stored = serde_json::to_value(&policy).unwrap();
    stored.as_object_mut().unwrap().remove("scale_in_period").unwrap();
    assert_eq!(serde_json::from_value(stored).ok(), Some(policy));
}
