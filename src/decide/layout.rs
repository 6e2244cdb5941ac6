//! Lays out the candidates for one level, from the history and the ledgers.

use std::time::Duration;

use super::blame::{Blame, Times, elders};
use super::detect::{LevelView, PerRun, Run, ThresholdTracker};
use super::inputs::Feed;
use super::remedy::admission::Admission;
use super::remedy::{ChosenMethod, Ledger, Victim};
use super::select::{CandidatePod, Candidates, Delay, Eligibility, Exclusion, Remainder};
use super::tuning::RELEASE_TIME;
use crate::api::{Level, Mode, Signal};
use crate::model::{Pod, UsageSnapshot};

pub fn candidates<'a>(
    admission: Admission<'a>,
    ledgers: &PerRun<Ledger>,
    tracker: &ThresholdTracker,
    snapshot: &UsageSnapshot,
) -> Option<Candidates<'a>> {
    let Admission { inputs, history, now } = admission;
    let mut view = *tracker.view()?;
    let (gauge, node, read) = (view.gauge, history.node(view.gauge)?, snapshot.sample.at);
    // Both the latest reading and the one that the pods were read with must call for a victim.
    view.available = view.available.max(gauge.available(snapshot)?);
    let crossed = tracker.shortage.filter(|it| it.goes_on).map(|it| it.crossed);
    let times = Times { read, normal_until: crossed.map_or(read, |crossed| crossed.min(read)) };

    let elders = elders(history, gauge);
    let pods: Vec<_> = (inputs.pods.iter())
        .map(|(uid, pod)| {
            let (usage, past) = (gauge.usage(snapshot, uid), history.pod(uid));
            let elder = past.and_then(|past| elders.get(past.workload.as_ref()?)).copied();
            let [held, request] =
                [usage.unwrap_or(0), pod.request(gauge.signal)].map(|it| it as f64);
            CandidatePod {
                pod,
                history: past,
                eligibility: eligibility(admission, ledgers, &view, pod, usage.is_some()),
                blame: Blame::of(held, request, history.series(uid, gauge), elder, times),
                coverage: snapshot.pods.get(uid).map(|usage| usage.coverage).unwrap_or_default(),
                spared_at: ledgers[view.run()].spared_at(pod, gauge),
            }
        })
        .collect();

    let remainder = gauge.remainder(snapshot)? as f64;
    let unseen = ledgers.real.unseen_releases(gauge, snapshot, remainder, now);
    // The pods may have changed since, so the history is asked what the snapshot showed at the time.
    let is_host = node.host.latest().map(|it| it.at()) == node.remainder.latest().map(|it| it.at());
    let past = if is_host { &node.host } else { &node.remainder };
    let blame = Blame::of(remainder - unseen, reserved(gauge.signal, snapshot), past, None, times);

    let is_leaving = |pod: &&CandidatePod| pod.eligibility == Eligibility::Leaving;
    let leaving: f64 = pods.iter().filter(is_leaving).map(CandidatePod::usage).sum();
    let is_open = |pod: &&CandidatePod| pod.eligibility.is_open();
    let each: f64 = pods.iter().filter(is_open).map(|pod| pod.blame.above_normal()).sum();
    let together = Blame::of(gauge.pods_total(snapshot) as f64, 0.0, &node.pods, None, times);
    let crossing = &tracker.crossings[view.run()];
    Some(Candidates {
        remainder: Remainder { blame, is_host },
        node,
        // The sum counts a replacement as growth, and the total counts a pod that cannot be taken.
        pods_above_normal: each.min(together.above_normal()),
        expected: view.available as f64
            + leaving
            + unseen
            + ledgers.real.departed(gauge, snapshot, now),
        crossed_for: crossing.since.map_or(Duration::ZERO, |since| now.duration_since(since)),
        past_unknown: crossed.is_some_and(|since| node.available.start() >= Some(since)),
        reclaiming: crossing.reclaiming,
        age: now.duration_since(read),
        pods,
        view,
    })
}

/// The host's request: the memory that the kubelet keeps out of the pods' cgroup.
fn reserved(signal: Signal, snapshot: &UsageSnapshot) -> f64 {
    let capacity = |signal| Some(snapshot.sample.readings.get(&signal)?.capacity);
    let both = capacity(Signal::Memory).zip(capacity(Signal::AllocatableMemory));
    both.filter(|_| signal == Signal::Memory)
        .map_or(0.0, |(node, pods)| node.saturating_sub(pods) as f64)
}

fn eligibility(
    admission: Admission,
    ledgers: &PerRun<Ledger>,
    view: &LevelView,
    pod: &Pod,
    is_measured: bool,
) -> Eligibility {
    let (run, now, signal) = (view.run(), admission.now, view.gauge.signal);
    if run == Run::Dry && ledgers.dry.victims.contains_key(pod.uid()) {
        return Eligibility::Leaving;
    }
    let victim = ledgers.real.victims.get(pod.uid());
    let is_for_this = |victim: &Victim| victim.resource() == Some(signal.resource());
    // Dry run names what enforcing would.
    let mode = if run == Run::Dry { Mode::Enforce } else { view.mode };
    let method = || ChosenMethod::at_level(&admission.inputs.policy, view, pod).method;
    if let Some(victim) = victim.filter(|it| !it.gives_way_to(mode, view.level, method(), now)) {
        return match victim.delay(view.level, Feed::of(signal), now) {
            None => Eligibility::Leaving,
            Some(Delay::Blocked(why)) if view.level == Level::Soft => {
                Eligibility::Excluded(Exclusion::Blocked(why))
            }
            Some(delay) => Eligibility::Overdue { delay, for_this: is_for_this(victim) },
        };
    }
    let terminating_since =
        admission.history.pod(pod.uid()).and_then(|past| past.terminating_since);
    if let Some(since) = terminating_since.filter(|_| view.level == Level::Soft) {
        let is_late = now > since + pod.grace + Feed::of(signal).span(RELEASE_TIME);
        let overdue = Eligibility::Overdue { delay: Delay::Terminating, for_this: true };
        return if is_late { overdue } else { Eligibility::Leaving };
    }
    match admission.exclusions(&ledgers[run], pod, view.mode, view.level).next() {
        Some(why @ (Exclusion::Exempt(_) | Exclusion::Denied(_))) => Eligibility::Excluded(why),
        // Only its files outlast a pod's containers.
        _ if pod.finished && Feed::of(signal) != Feed::Disks => {
            Eligibility::Excluded(Exclusion::Finished)
        }
        _ if !is_measured => Eligibility::Excluded(Exclusion::Unmeasured),
        Some(why) if view.level == Level::Soft => Eligibility::Excluded(why),
        // Before the back-off, which its own eviction may have begun.
        _ if victim.is_some_and(is_for_this) => Eligibility::Named,
        Some(why @ (Exclusion::Protected(_) | Exclusion::BackedOff(_))) => {
            Eligibility::LastResort(why)
        }
        _ => Eligibility::Open,
    }
}
