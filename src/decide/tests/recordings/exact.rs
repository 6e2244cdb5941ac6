//! Under the policy that was in force, a replay does exactly what was done.

use proptest::prelude::*;

use super::super::properties::{any_node, both_levels};
use super::*;
use crate::recording::{Dated, Entry};

/// Every action of the engines that the recording holds, and not only the victims.
fn actions_in(recording: &Recording) -> Vec<(Moment, Action)> {
    let (mut engine, mut actions) = (Engine::new(Start::default()), Vec::new());
    for Dated { at, entry, .. } in recording.entries_of(Detail::Full, Moment::default()) {
        match entry {
            Entry::Engine(saved) => engine = Engine::restore(*saved),
            Entry::Event(event) => {
                actions.extend(
                    engine
                        .handle(event, at)
                        .into_iter()
                        .filter(|it| !is_reading(it))
                        .map(|it| (at, it)),
                );
            }
            _ => {}
        }
    }
    actions
}

fn assert_replays_exactly(sim: &mut Sim, spec: Value) {
    let recording = sim.recorded();
    let spans = recording.spans(Detail::Full);
    let all = sim.recording.as_ref().unwrap().actions.clone().into_iter();
    // A part begins at the end of a turn, which has the same time here.
    let is_kept = |(at, _): &(Moment, Action)| spans.iter().any(|(from, to)| from < at && at < to);
    let (done, replayed) =
        (all.filter(is_kept), actions_in(&recording).into_iter().filter(is_kept));
    assert_eq!(Vec::from_iter(replayed), Vec::from_iter(done));
    for replay in [Replay::of(&recording, None, None), replay(&recording, spec)] {
        assert_eq!(json!(replay.replayed), json!(replay.in_force));
        assert!(
            replay.repeats_the_agent
                && replay.first_difference.is_none()
                && replay.warnings.is_empty()
        );
        let orders = replay.replayed.iter().filter(|it| it.remedy.kind.to_string() != "Throttle");
        let reasons = Vec::from_iter(sim.named.iter().map(|(_, order)| &order.reason));
        assert_eq!(Vec::from_iter(orders.map(|it| &it.remedy.reason)), reasons);
    }
}

proptest! {
    #![proptest_config(crate::fuzzing::config(32))]

    #[test]
    fn any_run_replays_to_the_same_actions(
        node in any_node(),
        mode in prop::sample::select(&["DryRun", "Suggest", "Enforce"][..]),
        (limits, throttle, crashed) in any::<(bool, bool, bool)>(),
        restart_at in 5..80u32,
    ) {
        let mut spec = both_levels(mode);
        if limits {
            spec["containerLimits"] = json!({"mode": mode});
        }
        if throttle {
            spec["throttle"] = json!({"maxDuration": "30s"});
        }
        let limited = |pod: SimPod| {
            let limit = pod.ceiling.unwrap_or(0.0) as u32 + 10;
            if limits { pod.limited_to(limit) } else { pod }
        };
        let mut sim = Sim::new(spec.clone(), node.available, node.pods.into_iter().map(limited).collect());
        sim.record().run(restart_at).restart_agent(crashed).run(90 - restart_at);
        assert_replays_exactly(&mut sim, spec);
    }

    /// The trial's own engine must run here, since its policy differs.
    #[test]
    fn a_change_that_does_not_bear_on_the_incident_changes_nothing(node in any_node()) {
        let mut sim = Sim::new(both_levels("Enforce"), node.available, node.pods);
        let mut other = both_levels("Enforce");
        other["signals"]["pid.available"] = json!({"soft": {"enabled": false}, "hard": {"threshold": "7"}});
        let replay = replay(&sim.record().run(90).recorded(), other);
        prop_assert_eq!(json!(replay.replayed), json!(replay.in_force));
        prop_assert!(replay.first_difference.is_none());
    }
}

#[test]
fn a_leak_of_hours_replays_exactly_although_most_of_its_past_is_only_in_the_overview() {
    let mut sim = leaking(hard_only(), 2300, 5.0 * 3600.0);
    assert_eq!(sim.run_calmly(7.0 * 3600.0).victims(), ["leak"]);
    let spans = sim.recorded().spans(Detail::Full);
    assert!(spans[0].0 > Moment::default() + Duration::from_hours(27), "{spans:?}");
    assert_replays_exactly(&mut sim, hard_only());
}

#[test]
fn a_change_of_policy_and_a_pause_replay_exactly() {
    let mut sim = leaking(with(hard_only(), "mode", json!("DryRun")), 600, 30.0);
    sim.run(17).apply(hard_only()).paused = true;
    sim.run(5).paused = false;
    let replay = Replay::of(&sim.run(60).recorded(), None, None);
    let modes = Vec::from_iter(replay.replayed.iter().map(|it| it.remedy.mode));
    assert_eq!((modes, replay.repeats_the_agent), (vec![Mode::DryRun, Mode::Enforce], true));
}
