//! The rules that always hold, over seeded random nodes.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;

const RUN_SECONDS: u32 = 90;

#[derive(Clone, Debug)]
pub struct Node {
    pub available: u32,
    host_rate: f64,
    pub pods: Vec<SimPod>,
}

impl Node {
    fn run(&self, spec: Value, prepare: impl FnOnce(&mut Sim)) -> Sim {
        let mut sim = Sim::new(spec, self.available, self.pods.clone());
        prepare(sim.host_takes(500.0, self.host_rate));
        sim.run(RUN_SECONDS);
        sim
    }
}

pub fn any_pod() -> impl Strategy<Value = SimPod> {
    let priority = prop::sample::select(vec![-10, 0, 0, 0, 1000, 2_000_000_000]);
    let rate = prop_oneof![3 => Just(0.0), 1 => 1.0..40.0];
    let traits = prop::array::uniform3(prop::bool::weighted(0.15));
    (priority, 0..600u64, 0..600u32, rate, 0..1200u32, 0..40u64, traits).prop_map(
        |(priority, request, holds, rate, more, grace, [protected, budget, unreadable])| {
            let pod = pod("")
                .priority(priority)
                .requests(request)
                .holds(holds)
                .grows(rate)
                .up_to(holds + more)
                .grace(grace);
            let pod = pod.edit(|pod| (pod.budget_blocks, pod.unreadable) = (budget, unreadable));
            if protected { pod.protected() } else { pod }
        },
    )
}

pub fn any_node() -> impl Strategy<Value = Node> {
    let host_rate = prop_oneof![3 => Just(0.0), 1 => 1.0..20.0];
    (200..1200u32, host_rate, prop::collection::vec(any_pod(), 1..12)).prop_map(
        |(available, host_rate, mut pods)| {
            for (n, sim) in pods.iter_mut().enumerate() {
                sim.pod.id = pod(&format!("pod-{n}")).pod.id;
            }
            Node { available, host_rate, pods }
        },
    )
}

pub fn both_levels(mode: &str) -> Value {
    with(
        memory(json!({"threshold": "450Mi", "for": "5s"}), json!({"threshold": "300Mi"})),
        "mode",
        json!(mode),
    )
}

/// The first victims, all named at one moment.
fn first_round(sim: &Sim) -> Vec<(f64, &str, &str)> {
    let round = sim.named.iter().take_while(|(at, _)| *at == sim.named[0].0);
    round.map(|(at, order)| (*at, order.pod.id.name.as_str(), order.reason.as_str())).collect()
}

proptest! {
    #![proptest_config(crate::fuzzing::config(48))]

    #[test]
    fn nothing_is_touched_in_dry_run_or_under_a_pause(node in any_node(), paused: bool) {
        let mut spec = both_levels(if paused { "Enforce" } else { "DryRun" });
        spec["signals"]["memory.available"]["hard"]["mode"] = json!("Enforce");
        let sim = node.run(spec, |sim| sim.paused = paused);
        prop_assert!(sim.named.iter().all(|(_, order)| order.mode == Mode::DryRun));
        prop_assert!(sim.pods.len() == node.pods.len() && sim.pods.iter().all(|pod| !pod.pod.terminating));
        prop_assert!(sim.pressure.iter().flat_map(|(_, all)| all).all(|pressure| pressure.taint.is_none()));
    }

    #[test]
    fn every_mode_names_the_same_victims(node in any_node()) {
        let [dry, suggest, real] = ["DryRun", "Suggest", "Enforce"].map(|mode| node.run(both_levels(mode), |_| ()));
        prop_assert_eq!(first_round(&dry), first_round(&real));
        prop_assert_eq!(first_round(&suggest), first_round(&real));
    }

    #[test]
    fn dry_run_counts_a_pod_once(node in any_node()) {
        let sim = node.run(both_levels("DryRun"), |_| ());
        prop_assert_eq!(sim.victims().len(), BTreeSet::from_iter(sim.victims()).len());
    }

    #[test]
    fn a_dry_level_changes_nothing_for_one_that_acts(node in any_node()) {
        let soft = json!({"threshold": "300Mi", "for": "0s", "mode": "DryRun"});
        let beside = node.run(memory(soft, json!({"threshold": "300Mi"})), |_| ());
        let alone = node.run(hard_only(), |_| ());
        let real = beside.named.iter().filter(|(_, order)| order.mode == Mode::Enforce);
        prop_assert_eq!(real.map(|(_, order)| order.pod.id.name.as_str()).collect::<Vec<_>>(), alone.victims());
    }

    #[test]
    fn every_order_is_lawful_and_says_why(node in any_node()) {
        let sim = node.run(with(both_levels("Enforce"), "maxEvictionsPerMinute", json!(2)), |_| ());
        for (_, order) in &sim.named {
            let given = node.pods.iter().find(|pod| pod.pod.id == order.pod.id).unwrap();
            let evidence = order.evidence.unwrap();
            prop_assert!(order.pod.priority < 2_000_000_000 && !given.unreadable && evidence.usage > 0);
            prop_assert!(evidence.observed < evidence.threshold + (100 << 20));
            prop_assert!(order.grace >= Duration::from_secs(1));
            prop_assert!(order.reason.contains("emory.available is ") && order.reason.contains(" candidate"));
            if order.level == Level::Soft {
                prop_assert!(evidence.usage > evidence.request && order.pod.labels.is_empty());
            }
        }
        let evicted = |order: &Order| order.level == Level::Soft && !node.pods.iter().any(|pod| pod.pod.id == order.pod.id && pod.budget_blocks);
        let times: Vec<_> = sim.named.iter().filter(|(_, order)| evicted(order)).map(|(at, _)| at).collect();
        prop_assert!(times.windows(3).all(|three| three[2] - three[0] >= 59.9), "{times:?}");
    }

    #[test]
    fn no_victim_of_a_round_could_have_been_spared(node in any_node()) {
        let sim = node.run(hard_only(), |_| ());
        let round: Vec<_> = sim.named.iter().take(first_round(&sim).len()).filter_map(|(_, order)| order.evidence).collect();
        let freed: u64 = round.iter().map(|evidence| evidence.usage).sum();
        for evidence in &round {
            prop_assert!(evidence.observed + freed - evidence.usage < 400 << 20);
        }
    }

    #[test]
    fn a_crossed_level_always_has_a_verdict(node in any_node()) {
        let sim = node.run(with(hard_only(), "mode", json!("DryRun")), |_| ());
        let report = sim.explain();
        let level = &report.signals[0].levels[0];
        prop_assert!(report.signals[0].headroom(level) > -(20 << 20) || level.verdict.is_some());
        prop_assert!(report.pods.len() == node.pods.len() && report.pods.iter().all(|pod| !pod.why.is_empty()));
    }

    #[test]
    fn a_lone_leak_is_the_only_victim_among_its_equals(node in any_node(), rate in 15.0..500.0) {
        let still = node.pods.iter().map(|pod| pod.clone().grows(0.0).priority(0));
        let mut sim = Sim::new(hard_only(), node.available.max(300), and(still.collect(), pod("leak")));
        sim.run_hours(4.0).pod("leak").rate = rate;
        sim.run(RUN_SECONDS);
        prop_assert_eq!(sim.victims(), ["leak"]);
        prop_assert!(sim.least_available > 150.0);
    }

    #[test]
    fn no_reading_is_no_reason(node in any_node()) {
        let sim = node.run(both_levels("Enforce"), |sim| sim.readable = false);
        prop_assert!(sim.named.is_empty() && sim.pressure.len() == 1);
    }
}
