//! Plays an incident through the real engine, on the simulated node, at the hard level.

use serde_json::json;

use super::incident::{Incident, Resource, Victim};
use crate::api::{Mode, Signal, Unit};
use crate::decide::tests::{Sim, SimPod, pod};
use crate::model::CRITICAL_PRIORITY;

/// The past is read this many times at even steps, and half as often again at steps that shrink
/// towards the incident. The agent reads it every 30 s, so it misses fewer peaks.
const PAST_READINGS: u32 = 200;

fn times(incident: &Incident) -> Vec<f64> {
    let (from, until) = (incident.watched_from, incident.fine_from);
    let step = ((until - from) / f64::from(PAST_READINGS)).max(5.0);
    let even = (0..PAST_READINGS).map(|count| from + step * f64::from(count));
    let shrinking = (0..PAST_READINGS / 2).map(|count| until - 5.0 * 1.12f64.powf(count.into()));
    let arrivals =
        incident.pods.iter().flat_map(|pod| [0.0, 5.0, 15.0, 45.0].map(|age| pod.start + age));
    let mut times: Vec<_> =
        even.chain(shrinking).chain(arrivals).filter(|it| (from..until).contains(it)).collect();
    times.sort_by(f64::total_cmp);
    times.extend(incident.fine_times());
    times
}

fn sim_pod(incident: &Incident, index: usize) -> SimPod {
    let given = &incident.pods[index];
    let priority = if given.exempt { CRITICAL_PRIORITY } else { given.priority };
    let made = pod(&given.name).priority(priority).requests(given.request as u64);
    let made = made.edit(|it| it.pod.id.uid = index.to_string().into());
    given.workload.iter().fold(made, |made, workload| made.replica_of(workload))
}

fn index_of(uid: &str) -> usize {
    uid.parse().unwrap()
}

pub fn simulate(incident: &Incident) -> Sim {
    let signal = match incident.resource {
        Resource::Memory => Signal::Memory,
        Resource::Pids => Signal::Pids,
        Resource::DiskBytes => Signal::NodefsBytes,
        Resource::Inodes => Signal::NodefsInodes,
    };
    let quantity = |amount: f64| {
        (amount * if signal.unit() == Unit::Bytes { 1_048_576.0 } else { 1.0 }) as u64
    };
    let levels = json!({
        "soft": {"enabled": false},
        "hard": {"threshold": quantity(incident.threshold).to_string()},
        "minimumReclaim": quantity(incident.minimum_reclaim).to_string(),
    });
    // The pods' cgroup would cross before the incident says, where the host is within its reservation.
    let signals = json!({signal.name(): levels, "allocatableMemory.available": {"enabled": false}});
    let mut sim = Sim::of(signal, json!({"mode": "Enforce", "signals": signals}), 0, Vec::new());
    (sim.capacity, sim.reserved, sim.seconds) =
        (incident.capacity, incident.reservation, incident.watched_from);

    let (mut restarts, mut has_come) =
        (incident.restarts.iter().peekable(), vec![false; incident.pods.len()]);
    for time in times(incident) {
        sim.pass((time - sim.seconds).max(0.0));
        for (index, has_come) in has_come.iter_mut().enumerate() {
            if incident.pods[index].runs_at(time) && !std::mem::replace(has_come, true) {
                sim.add(sim_pod(incident, index));
            }
        }
        sim.pods.retain_mut(|pod| {
            let given = &incident.pods[index_of(pod.pod.uid())];
            pod.holds = if pod.dead_until == 0.0 { given.usage(time) } else { 0.0 };
            given.runs_at(time)
        });
        sim.host.holds = incident.host_usage(time);
        while restarts.next_if(|at| **at <= time).is_some() {
            sim.restart_agent(true);
        }
        sim.turn();
    }
    sim
}

pub fn play(incident: &Incident) -> Vec<Victim> {
    let named =
        simulate(incident).named.into_iter().filter(|(_, order)| order.mode == Mode::Enforce);
    named.map(|(time, order)| Victim { pod: index_of(order.pod.uid()), time }).collect()
}
