//! Says where a node stands, who would go next, and why each other pod would not.

use std::cmp::Reverse;
use std::time::Duration;

use super::advice::warnings;
use super::detect::{LevelView, Run, ThresholdTracker};
use super::history::History;
use super::inputs::Inputs;
use super::layout::candidates;
use super::remedy::admission::Admission;
use super::select::{
    CandidatePod, Candidates, Choice, Eligibility, choose, rank, runner_up, story,
};
use super::state::State;
use super::tuning::CALM_FACTOR;
use crate::api::{Accounting, Level, Mode, Signal, show_duration};
use crate::model::{
    LevelReport, LevelState, Moment, Pod, PodReport, Preview, Report, SignalReport, UsageReport,
    VictimReport,
};

pub fn explain(state: &State, history: &History, now: Moment) -> Report {
    let inputs = &state.inputs;
    let walk = inputs.disks.snapshot.as_ref();
    let mut report = Report {
        policy: inputs.policy.name.clone(),
        mode: if inputs.is_paused() { Mode::DryRun } else { inputs.policy.mode },
        paused_by: inputs.paused_by.clone(),
        signals: Signal::ALL.into_iter().filter_map(|it| signal_report(state, it, now)).collect(),
        plugins: super::proposals::report(state, history, now),
        container_limits: super::limits::report(state, history, now),
        throttles: state.throttles.report(now),
        victims: victim_reports(state, now),
        warnings: warnings(state, now).into_iter().map(|warning| warning.message).collect(),
        kubelet_threshold: inputs.reserves.kubelet_threshold,
        disk_walk_age_seconds: walk.map(|it| now.duration_since(it.sample.at).as_secs()),
        ..Report::default()
    };
    let Some(all) = nearest_level(state, history, now) else {
        let unknown = |pod| pod_report(inputs, pod, false, "no reading".into());
        report.pods = inputs.pods.values().map(|pod| unknown(pod)).collect();
        return report;
    };
    let choice = choose(&all);
    let is_next = |pod: &CandidatePod| choice.victims().iter().any(|victim| victim.is(pod));
    let mut pods: Vec<_> = all.pods.iter().collect();
    pods.sort_by_key(|pod| (!is_next(pod), !all.may_take(pod), rank(pod)));
    let next = runner_up(&all, choice.victims());
    let why = |pod| match choice {
        Choice::Take(_, ground) if is_next(pod) => story::of_victim(&all, ground, pod, next),
        _ => why_not(&all, pod),
    };
    report.pods =
        pods.into_iter().map(|it| pod_report(inputs, it.pod, is_next(it), why(it))).collect();
    let verdict = match &choice {
        Choice::Nobody(_, why) => format!("nobody: {why}"),
        Choice::Take(victims, _) => {
            Vec::from_iter(victims.iter().map(|it| it.pod.id.to_string())).join(", ")
        }
    };
    report.next = Some(Preview { signal: all.view.gauge.signal, level: all.view.level, verdict });
    report
}

/// The level with the least headroom, as it is or else as it would be just past its threshold.
fn nearest_level<'a>(
    state: &'a State,
    history: &'a History,
    now: Moment,
) -> Option<Candidates<'a>> {
    let nearness = |(_, view): &(&ThresholdTracker, &LevelView)| {
        let per_mille = u128::from(view.available) * 1000 / u128::from(view.threshold.max(1));
        // Past both of its levels, a signal is explained by the hard one.
        let graver = Reverse(view.crossed().then_some(view.level));
        // With room everywhere, memory is what people ask about.
        let (calm, resource) = (u128::from(CALM_FACTOR) * 1000, view.gauge.signal.resource());
        (view.policy.mode == Mode::DryRun, graver, per_mille.min(calm), resource, per_mille)
    };
    let mut levels: Vec<_> = state.thresholds.live().collect();
    levels.sort_by_key(nearness);
    let admission = Admission { inputs: &state.inputs, history, now };
    let mut all = levels.into_iter().find_map(|(tracker, _)| {
        candidates(
            admission,
            &state.ledgers,
            tracker,
            state.inputs.latest_snapshot(tracker.signal)?,
        )
    })?;
    if !all.is_crossed() {
        // As if pods had taken the room, and there had been time to watch them.
        all.pods_above_normal += all.expected.max(all.notable());
        all.expected = all.threshold() - 1.0;
        all.view.reclaim = all.view.reclaim.max(all.noise() as u64);
        (all.crossed_for, all.past_unknown, all.reclaiming) = (Duration::MAX, false, true);
    }
    Some(all)
}

fn why_not(all: &Candidates, pod: &CandidatePod) -> String {
    let story = || story::of_pod(all, pod);
    let blame = || format!("blame {}: it {}", all.show(pod.blame.total()), story());
    match &pod.eligibility {
        Eligibility::Excluded(why) if pod.blame.growth >= all.noise() => {
            format!("{why}; it {}", story())
        }
        Eligibility::Excluded(why) => why.to_string(),
        Eligibility::LastResort(why) => format!("ranks last ({why}); it {}", story()),
        Eligibility::Leaving if pod.pod.terminating => "terminating".into(),
        Eligibility::Leaving => "already named".into(),
        Eligibility::Overdue { delay, .. } => format!("it {delay}"),
        _ if pod.usage() == 0.0 => "would free nothing".into(),
        _ if !pod.is_over_request() => format!("within its request: it {}", story()),
        Eligibility::Named | Eligibility::Open => blame(),
    }
}

fn signal_report(state: &State, signal: Signal, now: Moment) -> Option<SignalReport> {
    let inputs = &state.inputs;
    let reading = inputs.reading(signal, now)?;
    let level = |level| {
        let tracker = state.thresholds.get(signal, level)?;
        let view = tracker.view()?;
        let unjudged = view.crossed() && inputs.fresh_snapshot(signal, now).is_none();
        let waiting = unjudged.then(|| "nobody: the pods are still being measured".to_owned());
        Some(LevelReport {
            level,
            threshold: view.threshold,
            judged_by: view.gauge.figure,
            mode: view.mode,
            method: view.policy.method,
            state: match view.crossed() {
                true if view.held => LevelState::HeldAfterPolicyChange,
                true if view.thrashing => LevelState::Thrashing,
                true => LevelState::Crossed,
                false if tracker.under_pressure(inputs, now) => LevelState::Recovering,
                false => LevelState::Clear,
            },
            verdict: state.verdict(signal, level).and_then(|last| last.text.clone()).or(waiting),
        })
    };
    Some(SignalReport {
        signal,
        capacity: reading.capacity,
        available: reading.available,
        kubelet_available: reading.figure(Accounting::Kubelet),
        stall_percent: reading.stall.map(|stall| stall.avg10),
        levels: Level::ALL.into_iter().filter_map(level).collect(),
    })
}

fn victim_reports(state: &State, now: Moment) -> Vec<VictimReport> {
    (Run::BOTH.into_iter().flat_map(|run| &state.ledgers[run].victims))
        .chain(state.plugins.dry_run_victims())
        .chain(&state.limits.dry.victims)
        .filter(|(uid, _)| state.inputs.pods.contains_key(*uid))
        .map(|(_, victim)| VictimReport {
            pod: victim.order.pod.id.clone(),
            source: victim.order.source.to_string(),
            mode: victim.order.mode,
            method: victim.order.method,
            reason: victim.order.reason.clone(),
            blocked: victim.blocked().map(str::to_owned),
            notice_seconds_left: (victim.deadline.filter(|_| victim.is_notified()))
                .map(|deadline| deadline.duration_since(now).as_secs_f64().ceil() as u64),
        })
        .collect()
}

fn pod_report(inputs: &Inputs, pod: &Pod, next: bool, why: String) -> PodReport {
    let usage =
        |signal| inputs.latest_snapshot(signal).and_then(|it| it.pods.get(pod.uid()).copied());
    let cgroup = usage(Signal::Memory).unwrap_or_default();
    let disk = usage(Signal::NodefsBytes).and_then(|usage| usage.disk);
    let at_limit = cgroup.at_limit.then(|| "reclaiming at its own memory limit".to_owned());
    PodReport {
        pod: pod.id.clone(),
        priority: pod.priority,
        memory_request: pod.request(Signal::Memory),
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
        why: Vec::from_iter(
            [Some(why), at_limit, own_methods(inputs, pod), notice_terms(inputs, pod)]
                .into_iter()
                .flatten(),
        )
        .join("; "),
    }
}

fn own_methods(inputs: &Inputs, pod: &Pod) -> Option<String> {
    let (index, rule) = pod.method_rule(&inputs.policy.pod_methods)?;
    let methods = Level::ALL
        .into_iter()
        .filter_map(|level| Some(format!("{} {}", level.name(), rule.method(level)?)));
    Some(format!("podMethods[{index}]: {}", Vec::from_iter(methods).join(", ")))
}

/// What becomes of a pod's wish for an eviction notice.
fn notice_terms(inputs: &Inputs, pod: &Pod) -> Option<String> {
    let wanted = Some(pod.notice_channels()).filter(|it| it.any())?;
    let outcome = match inputs.policy.eviction_notice {
        None => ", which the policy turns off".into(),
        Some(_) if !inputs.notice_channels.overlap(wanted) => {
            ", which this agent cannot give (agent.evictionNotices)".into()
        }
        Some(period) => format!(" ({} under Enforce)", show_duration(period)),
    };
    Some(format!("asks for an eviction notice{outcome}"))
}
