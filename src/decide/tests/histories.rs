//! The rules that always hold, over thousands of seeded histories in which things go wrong.

use proptest::prelude::*;
use proptest::sample::Index;

use super::properties::{any_node, any_pod, both_levels};
use super::*;
use crate::fuzzing::config;

#[derive(Clone, Debug)]
enum Event {
    Arrives(Box<SimPod>),
    Leaks { pod: Index, amount: f64, rate: f64 },
    Hangs(Index),
    Leaves(Index),
    HostTakes { amount: f64, rate: f64 },
    ApiUp(bool),
    Readable(bool),
    Paused(bool),
    Mode(&'static str),
}

fn any_event() -> impl Strategy<Value = Event> {
    let modes = prop::sample::select(vec!["DryRun", "Suggest", "Enforce"]);
    prop_oneof![
        2 => any_pod().prop_map(|pod| Event::Arrives(Box::new(pod))),
        5 => (any::<Index>(), 50.0..700.0, 5.0..500.0)
            .prop_map(|(pod, amount, rate)| Event::Leaks { pod, amount, rate }),
        1 => any::<Index>().prop_map(Event::Hangs),
        1 => any::<Index>().prop_map(Event::Leaves),
        2 => (-300.0..400.0, 5.0..100.0).prop_map(|(amount, rate)| Event::HostTakes { amount, rate }),
        1 => any::<bool>().prop_map(Event::ApiUp),
        1 => any::<bool>().prop_map(Event::Readable),
        1 => any::<bool>().prop_map(Event::Paused),
        1 => modes.prop_map(Event::Mode),
    ]
}

fn happen(sim: &mut Sim, step: usize, event: Event) {
    let count = sim.pods.len();
    match event {
        Event::Arrives(mut new) => {
            new.pod.id = pod(&format!("late-{step}")).pod.id;
            sim.pods.push(*new);
        }
        Event::Leaks { .. } | Event::Hangs(_) | Event::Leaves(_) if count == 0 => {}
        Event::Leaks { pod, amount, rate } => {
            let pod = &mut sim.pods[pod.index(count)];
            (pod.ceiling, pod.rate) = (Some(pod.holds + amount), rate);
        }
        Event::Hangs(pod) => sim.pods[pod.index(count)].unkillable = true,
        Event::Leaves(pod) => drop(sim.pods.remove(pod.index(count))),
        Event::HostTakes { amount, rate } => drop(sim.host_takes(amount, rate)),
        Event::ApiUp(up) => sim.api_is_up = up,
        Event::Readable(readable) => sim.readable = readable,
        Event::Paused(paused) => sim.paused = paused,
        Event::Mode(mode) => drop(sim.apply(both_levels(mode))),
    }
}

fn check(sim: &Sim, order: &Order) {
    let (evidence, pod) = (order.evidence.unwrap(), &order.pod);
    let allowed = if sim.paused { Mode::DryRun } else { sim.engine.inputs().policy.mode };
    assert!(order.mode <= allowed, "it acts beyond the policy: {order:?}");
    assert!(sim.readable && evidence.usage > 0, "it had no reading: {order:?}");
    assert!(evidence.observed < evidence.threshold + (100 << 20), "no pressure: {order:?}");
    assert!(pod.priority < 2_000_000_000, "the pod is exempt: {order:?}");
    assert!(
        order.grace >= Duration::from_secs(1) && order.reason.contains(" candidate"),
        "{order:?}"
    );
    let is_fair_game = evidence.usage > evidence.request && pod.labels.is_empty();
    assert!(order.level == Level::Hard || is_fair_game, "no soft victim: {order:?}");
}

proptest! {
    #![proptest_config(config(2000))]

    #[test]
    fn whatever_happens_every_order_is_lawful_and_none_outlasts_the_pressure(
        node in any_node(),
        release_lag in 0.0..3.0,
        events in prop::collection::vec((any_event(), 0.1..12.0), 1..8),
    ) {
        let mut sim = Sim::new(both_levels("Enforce"), node.available, node.pods);
        (sim.release_lag, sim.coarseness) = (release_lag, 10.0);
        sim.run(1);
        for (step, (event, seconds)) in events.into_iter().enumerate() {
            happen(&mut sim, step, event);
            let before = sim.named.len();
            sim.run(seconds);
            sim.named[before..].iter().for_each(|(_, order)| check(&sim, order));
            let is_stopped = sim.paused || sim.engine.inputs().policy.mode == Mode::DryRun;
            prop_assert!(!is_stopped || (sim.standing.is_empty() && sim.taint().is_none()));
        }
        let kills = sim.named.iter().map(|(_, order)| order).filter(|order| order.mode == Mode::Enforce);
        for (index, order) in kills.clone().enumerate().filter(|(_, order)| order.method.kills()) {
            let name = &order.pod.id.name;
            let again = kills.clone().skip(index + 1).any(|later| later.pod.id == order.pod.id);
            prop_assert!(!again || sim.dropped.iter().any(|(pod, _)| pod == name), "{name} was named twice");
        }

        sim.pods.iter_mut().for_each(|pod| pod.rate = 0.0);
        (sim.api_is_up, sim.readable) = (true, true);
        sim.host_takes(-20_000.0, 1.0).host.holds -= 20_000.0;
        sim.reserved -= 20_000.0;
        let named = sim.named.len();
        sim.run(2).pass(300.0).run(2);
        prop_assert!(sim.named.len() == named && sim.standing.is_empty());
        prop_assert!(sim.pressure.last().is_some_and(|(_, marks)| marks.is_empty()));
    }
}
