//! Says where a node stands, who would go next, and why each other pod would not.

use std::time::Duration;

use super::choose::{Choice, choose, rank};
use super::guard::{Guard, View};
use super::judge::why_this_pod;
use super::scene::{Candidate, Scene, Standing};
use super::{Inputs, State, World, warnings};
use crate::api::{Accounting, Level, Mode, Signal};
use crate::model::{
    LevelReport, LevelState, Moment, Pod, PodReport, Preview, Report, SignalReport, UsageReport,
    VictimReport,
};

/// The caller adds what the core does not know: the node's name, the pauses and trouble with readings.
pub fn explain(state: &State, inputs: &Inputs, now: Moment) -> Report {
    let mut report = Report {
        policy: inputs.policy.name.clone(),
        mode: if inputs.paused { Mode::DryRun } else { inputs.policy.mode },
        signals: Signal::ALL
            .into_iter()
            .filter_map(|signal| signal_report(state, inputs, signal, now))
            .collect(),
        plugins: super::proposals::report(state, inputs, now),
        victims: victim_reports(state, inputs),
        warnings: warnings(state, inputs, now).into_iter().map(|warning| warning.message).collect(),
        kubelet_threshold: inputs.kubelet_threshold,
        ..Report::default()
    };
    let Some(scene) = nearest_scene(state, inputs, now) else {
        report.pods = inputs
            .pods
            .values()
            .map(|pod| pod_report(inputs, pod, false, "no reading".into()))
            .collect();
        return report;
    };
    let choice = choose(&scene);
    let is_next =
        |pod: &Candidate| choice.victims().iter().any(|victim| victim.pod.uid() == pod.pod.uid());
    let mut pods: Vec<_> = scene.candidates.iter().collect();
    pods.sort_by_key(|pod| (!is_next(pod), !scene.may_take(pod), rank(pod)));
    report.pods = (pods.into_iter())
        .map(|pod| {
            let why = if is_next(pod) {
                why_this_pod(&scene, &choice, pod)
            } else {
                why_not(&scene, &choice, pod)
            };
            pod_report(inputs, pod.pod, is_next(pod), why)
        })
        .collect();
    let names: Vec<_> = choice.victims().iter().map(|pod| pod.pod.id.to_string()).collect();
    report.next = Some(Preview {
        signal: scene.view.gauge.signal,
        level: scene.view.level,
        verdict: if let Choice::Nobody(_, why) = &choice {
            format!("nobody: {why}")
        } else {
            names.join(", ")
        },
    });
    report
}

/// The level with the least headroom, as it is or else as it would be just past its threshold.
fn nearest_scene<'a>(state: &State, inputs: &'a Inputs, now: Moment) -> Option<Scene<'a>> {
    let nearness = |guard: &&Guard| {
        let view = guard.view()?;
        let per_mille = u128::from(view.available) * 1000 / u128::from(view.threshold.max(1));
        // Past both of its levels, a signal is explained by the hard one.
        let graver = std::cmp::Reverse(view.crossed().then_some(view.level));
        // With room everywhere, memory is what people ask about.
        let resource = view.gauge.signal.resource();
        Some((view.policy.mode == Mode::DryRun, graver, per_mille.min(2000), resource, per_mille))
    };
    let mut guards: Vec<_> = state.guards.values().filter(|guard| guard.view().is_some()).collect();
    guards.sort_by_key(nearness);
    let mut scene = guards.into_iter().find_map(|guard| {
        Scene::new(state, guard, inputs, inputs.latest_census(guard.view()?.gauge.signal)?, now)
    })?;
    if scene.expected >= scene.view.threshold {
        scene.expected = scene.view.threshold.saturating_sub(1);
        (scene.crossed_for, scene.watched_only) = (Duration::MAX, None);
    }
    Some(scene)
}

fn why_not(scene: &Scene, choice: &Choice, pod: &Candidate) -> String {
    match (&pod.standing, choice) {
        (Standing::Barred(bar), _) => bar.to_string(),
        (Standing::LastResort(bar), _) => format!("ranks last ({bar})"),
        (Standing::Leaving, _) if pod.pod.terminating => "terminating".into(),
        (Standing::Leaving, _) => "already named".into(),
        (Standing::Stuck, _) => "ordered out, and has not gone".into(),
        _ if pod.usage == 0 => "would free nothing".into(),
        _ if !pod.over_request() => format!("within its request of {}", scene.show(pod.request)),
        (_, Choice::Culprit(_)) => {
            format!("not the culprit: grew by {}", scene.show(pod.growth.since_calm))
        }
        (_, Choice::Round { .. }) => format!(
            "not needed: {} over its request, priority {}",
            scene.show(pod.excess()),
            pod.pod.priority
        ),
        (_, Choice::Nobody(..)) => "taking it would not help".into(),
    }
}

fn signal_report(
    state: &State,
    inputs: &Inputs,
    signal: Signal,
    now: Moment,
) -> Option<SignalReport> {
    let reading = inputs.reading(signal, now)?;
    let level = |level| {
        let guard = state.guards.get(&(signal, level))?;
        let view = guard.view()?;
        let unjudged = view.crossed() && inputs.fresh_census(signal, now).is_none();
        let waiting = unjudged.then(|| "nobody: the pods are still being measured".to_owned());
        Some(LevelReport {
            level,
            threshold: view.threshold,
            judged_by: view.gauge.figure,
            mode: view.mode,
            method: view.policy.method,
            state: level_state(guard, view, inputs, now),
            verdict: guard.verdict.clone().or(waiting),
        })
    };
    Some(SignalReport {
        signal,
        capacity: reading.capacity,
        available: reading.available,
        kubelet_available: reading.figure(Accounting::Kubelet),
        stall_percent: reading.stall.map(|stall| stall.avg10),
        levels: [Level::Soft, Level::Hard].into_iter().filter_map(level).collect(),
    })
}

fn level_state(guard: &Guard, view: &View, inputs: &Inputs, now: Moment) -> LevelState {
    match view.crossed() {
        true if view.held => LevelState::HeldAfterPolicyChange,
        true if view.thrashing => LevelState::Thrashing,
        true => LevelState::Crossed,
        false if guard.under_pressure(inputs, now) => LevelState::Recovering,
        false => LevelState::Clear,
    }
}

fn victim_reports(state: &State, inputs: &Inputs) -> Vec<VictimReport> {
    (World::BOTH.into_iter().flat_map(|world| &state.ledgers[world].victims))
        .chain(state.plugins.dry_run_victims())
        .filter(|(uid, _)| inputs.pods.contains_key(*uid))
        .map(|(_, victim)| VictimReport {
            pod: victim.order.pod.id.clone(),
            source: victim.order.source.to_string(),
            mode: victim.order.mode,
            method: victim.order.method,
            reason: victim.order.reason.clone(),
            blocked: victim.blocked().map(str::to_owned),
        })
        .collect()
}

fn pod_report(inputs: &Inputs, pod: &Pod, next: bool, why: String) -> PodReport {
    let usage = |signal| {
        inputs.latest_census(signal).and_then(|census| census.pods.get(pod.uid()).copied())
    };
    let cgroup = usage(Signal::Memory).unwrap_or_default();
    let disk = usage(Signal::NodefsBytes).and_then(|usage| usage.disk);
    PodReport {
        pod: pod.id.clone(),
        priority: pod.priority,
        memory_request: pod.requests.memory,
        usage: UsageReport {
            memory: cgroup.memory,
            working_set: cgroup.working_set,
            tasks: cgroup.tasks,
            disk_bytes: disk.map(|disk| disk.bytes),
            inodes: disk.map(|disk| disk.inodes),
        },
        running: !pod.finished,
        candidate: !pod.finished
            && pod.exemption(&inputs.policy.protect, &inputs.own_namespace).is_none(),
        next,
        why: if cgroup.at_limit {
            format!("{why}; reclaiming at its own memory limit")
        } else {
            why
        },
    }
}
