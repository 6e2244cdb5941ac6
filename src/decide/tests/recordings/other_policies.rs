//! A replay under another policy, beside a run of that policy on the same node.

use super::*;

fn dry() -> Value {
    with(hard_only(), "mode", json!("DryRun"))
}

fn soft_at(threshold: &str, hold: &str) -> Value {
    memory(json!({"threshold": threshold, "for": hold}), json!({"threshold": "300Mi"}))
}

/// Gives the replay, once it has named what a real run names, within `slack` seconds.
fn assert_foretells(
    node: impl Fn(Value) -> Sim,
    in_force: Value,
    tried: Value,
    slack: f64,
) -> Replay {
    let (replay, truth) = (replay(&node(in_force).recorded(), tried.clone()), node(tried));
    let guessed = names(&replay.replayed);
    assert_eq!(Vec::from_iter(guessed.iter().map(|(name, _)| *name)), truth.victims());
    for ((_, guess), (at, _)) in guessed.iter().zip(&truth.named) {
        assert!((guess - at).abs() <= slack, "{guess} for {at}");
    }
    replay
}

fn fast(spec: Value) -> Sim {
    let mut sim = leaking(spec, 2000, 200.0);
    sim.run(195);
    sim
}

#[test]
fn enforcing_takes_the_leak_alone_although_the_recording_shows_it_living_on() {
    let replay = assert_foretells(fast, dry(), hard_only(), 0.001);
    let [taken] = &replay.replayed[..] else { panic!() };
    assert_eq!((taken.remedy.mode, taken.estimate), (Mode::Enforce, true));
    assert_eq!(replay.first_difference.unwrap().time, replay.in_force[0].time);
}

#[test]
fn a_higher_threshold_takes_the_leak_sooner_and_the_real_kill_is_not_repeated() {
    let replay = assert_foretells(fast, hard_only(), soft_at("1200Mi", "20s"), 1.5);
    assert_eq!(replay.first_difference.unwrap().time, replay.replayed[0].time);
    assert!(replay.replayed[0].time < replay.in_force[0].time);
}

#[test]
fn a_policy_that_spares_the_victim_parts_from_the_recording_at_its_kill() {
    let lower = memory(json!({"enabled": false}), json!({"threshold": "100Mi"}));
    let replay = replay(&fast(hard_only()).recorded(), lower);
    assert_eq!(names(&replay.replayed), []);
    assert_eq!(replay.first_difference.unwrap().time, replay.in_force[0].time);
}

#[test]
fn a_crossing_that_only_the_overview_shows_is_found_with_its_for_and_said_to_be_coarse() {
    let node = |spec| {
        let mut sim = leaking(spec, 3000, 3.0 * 3600.0);
        sim.pod("leak").ceiling = Some(2100.0);
        sim.run_calmly(5.0 * 3600.0);
        sim
    };
    let replay = assert_foretells(node, hard_only(), soft_at("1500Mi", "10m"), 70.0);
    let coarseness = replay.first_difference.unwrap().seconds_between_readings;
    assert!((55.0..=70.0).contains(&coarseness) && replay.in_force.is_empty(), "{coarseness}");
}

#[test]
fn a_dip_of_seconds_stays_in_the_overview() {
    let node = |spec| {
        let mut sim = Sim::new(spec, 3000, vec![pod("steady").holds(400), pod("burst").holds(10)]);
        sim.record().run_calmly(1800.0).takes("burst", 2000.0, 200.0).run(14);
        if sim.named.is_empty() {
            sim.takes("burst", -2000.0, 0.0);
        }
        sim.run_calmly(3.0 * 3600.0);
        sim
    };
    let higher = memory(json!({"enabled": false}), json!({"threshold": "1400Mi"}));
    assert_foretells(node, hard_only(), higher, 5.0);
}

#[test]
fn a_disk_threshold_is_tried_on_walks_that_are_minutes_apart() {
    let node = |spec| {
        let writer = pod("writer").holds(100).grows(0.5).up_to(3600);
        let mut sim =
            Sim::of(Signal::NodefsBytes, spec, 5000, vec![pod("store").holds(900), writer]);
        sim.record().run_calmly(5.0 * 3600.0);
        sim
    };
    let [low, high] = ["300Mi", "2500Mi"].map(|it| disk("hard", json!({"threshold": it})));
    assert_foretells(node, low, high, 70.0);
}

#[test]
fn container_limits_are_tried_on_what_a_dry_run_has_read() {
    let node = |spec| {
        let mut sim = Sim::new(spec, 9000, vec![pod("leak").holds(100).limited_to(1000)]);
        sim.record().run(20).takes("leak", 880.0, 4.0).run(240);
        sim
    };
    let early =
        json!({"mode": "Enforce", "containerLimits": {"mode": "Enforce", "leadTime": "90s"}});
    assert_foretells(node, json!({}), early, 3.0);
}

#[test]
fn what_the_recording_cannot_tell_is_said() {
    let tried = with(hard_only(), "protect", json!({"annotationKeys": ["example.com/keep"]}));
    let warnings = replay(&fast(hard_only()).recorded(), tried).warnings;
    assert!(
        matches!(&warnings[..], [only] if only.contains("annotation example.com/keep")),
        "{warnings:?}"
    );
}
