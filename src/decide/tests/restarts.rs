//! An upgrade or a crash of the agent changes no decision.

use proptest::prelude::*;

use super::properties::{any_node, both_levels};
use super::*;
use crate::model::CRITICAL_PRIORITY;

fn leaking() -> Sim {
    Sim::new(hard_only(), 1000, vec![pod("web").holds(600), pod("leak").grows(25.0)])
}

#[test]
fn room_that_the_host_or_an_exempt_pod_took_costs_nobody_after_any_restart() {
    let restarts: [fn(&mut Sim) -> &mut Sim; 3] = [
        |sim| sim.restart_agent(true),
        |sim| sim.restart_agent(false),
        |sim| sim.replace_agent(start()),
    ];
    for (index, restart) in restarts.into_iter().enumerate() {
        for taker in ["host", "dns"] {
            let pods =
                and(many(10, "batch", |it| it.holds(200)), pod("dns").priority(CRITICAL_PRIORITY));
            let mut sim = Sim::new(hard_only(), 700, pods);
            if taker == "host" {
                sim.host_takes(600.0, 20.0)
            } else {
                sim.takes("dns", 600.0, 20.0)
            };
            assert_eq!(restart(sim.run(120)).run(900).victims(), NOBODY, "{index} {taker}");
        }
    }
}

#[test]
fn a_restart_soon_after_a_write_of_the_policy_disarms_nothing() {
    let mut sim = leaking();
    sim.run(25).restart_agent(false).pass(5.0).policy_is_new = true;
    sim.run(0.1);
    assert_eq!((sim.victims(), sim.named[0].1.mode), (vec!["leak"], Mode::Enforce));
}

#[test]
fn a_policy_that_changed_while_the_agent_was_away_is_held() {
    let mut sim = Sim::new(hard_only(), 1000, many(9, "web", |pod| pod.holds(900)));
    sim.run(60)
        .restart_agent(false)
        .apply(memory(json!({"enabled": false}), json!({"threshold": "4Gi"})));
    assert_eq!(sim.run(20).marks.pressure[0].cause, PressureCause::PolicyChange);
}

#[test]
fn without_the_api_server_an_agent_guards_after_a_crash_and_waits_after_a_stop() {
    for (crashed, victims) in [(true, &["leak"][..]), (false, &[])] {
        let mut sim = leaking();
        sim.run(10).restart_agent(crashed).api_is_up = false;
        sim.run(25);
        assert_eq!((sim.victims(), sim.standing.len()), (victims.to_vec(), 0));
        sim.api_is_up = true;
        sim.run(10);
        assert_eq!((sim.victims(), sim.pods.len()), (vec!["leak"], 1));
    }
}

#[test]
fn a_pause_that_began_while_the_agent_was_down_stops_its_stored_eviction() {
    let mut sim =
        Sim::new(soft_only(), 1000, vec![pod("leak").grows(20.0).up_to(800).under_budget()]);
    sim.run(60).restart_agent(true).pod("leak").budget_blocks = false;
    (sim.api_is_up, sim.paused) = (false, true);
    assert!(sim.run(5).standing.is_empty());
    sim.api_is_up = true;
    assert_eq!((sim.run(30).pods.len(), &*sim.dropped[0].1), (1, "evictions are paused"));
}

#[test]
fn a_taint_the_rate_and_an_order_for_the_disk_outlast_a_crash() {
    let mut sim = Sim::new(hard_only(), 1000, Vec::new());
    sim.host_takes(800.0, 100.0).run(20).host_takes(-800.0, 1.0).run(100).restart_agent(true);
    assert_eq!((sim.run(195).taint(), sim.run(10).taint()), (Some(TaintEffect::NoSchedule), None));

    let spec = with(
        disk("soft", json!({"threshold": "2Gi", "for": "0s"})),
        "maxEvictionsPerMinute",
        json!(1),
    );
    let pods = and(
        many(9, "web", |it| it.holds(200).under_budget()),
        pod("warm").requests(9000).grows(900.0).up_to(1000),
    );
    let mut sim = Sim::of(Signal::NodefsBytes, spec, 2500, pods);
    sim.api_is_up = false;
    sim.run(20).restart_agent(true);
    sim.send(Event::Sample(Feed::Cgroups, sim.sample(Feed::Cgroups)));
    assert_eq!((sim.run(20).named.len(), sim.dropped.len()), (1, 0));
}

proptest! {
    #![proptest_config(crate::fuzzing::config(16))]

    #[test]
    fn restarts_at_any_moment_change_no_victim(node in any_node(), every in 3..40u32, crashed: bool) {
        let victims = |restarts: bool| {
            let mut sim = Sim::new(both_levels("Enforce"), node.available, node.pods.clone());
            for step in 1..=180 {
                sim.turn();
                sim.pass(0.5);
                if restarts && step % every == 0 {
                    // A new agent reads the node at once. Here it does not, so that only what is stored can differ.
                    let (mut start, old) = (sim.checkpoint(crashed), sim.engine.inputs());
                    let inputs = &mut start.state.as_mut().unwrap().inputs;
                    (inputs.cgroups, inputs.disks) = (old.cgroups.clone(), old.disks.clone());
                    sim.replace_agent(start);
                }
            }
            Vec::from_iter(sim.named.iter().map(|(_, order)| (order.pod.id.name.clone(), order.method, order.reason.clone())))
        };
        prop_assert_eq!(victims(true), victims(false));
    }
}
