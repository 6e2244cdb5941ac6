//! Turns the levels that have fired into orders, and gives up those that have lost their ground.

use std::cmp::Reverse;
use std::sync::Arc;

use super::action::{Announcement, DropReason, Kill, NoVictim};
use super::detect::{LevelView, Run, ThresholdTracker, is_calm};
use super::history::History;
use super::layout::candidates;
use super::remedy::admission::Admission;
use super::remedy::{ChosenMethod, Ledger, Victim};
use super::select::{
    CandidatePod, Candidates, Cause, Choice, Eligibility, Ground, choose, runner_up, spared, story,
};
use super::state::{LastVerdict, State};
use super::tuning::JUDGE_AGAIN;
use crate::api::{Level, Method, Mode};
use crate::model::{Evidence, Moment, Order, Reader, Source};

/// What one decision has come to.
#[derive(Default)]
pub struct Effects {
    pub kills: Vec<Kill>,
    pub announcements: Vec<Announcement>,
}

pub fn judge(state: &mut State, history: &History, now: Moment, effects: &mut Effects) {
    let fired = state.thresholds.live().filter(|(tracker, _)| tracker.has_fired(now));
    let mut fired: Vec<_> = fired.map(|(_, view)| *view).collect();
    // What acts goes first, and hard before soft, so that the others count its victims.
    fired.sort_by_key(|view| (view.run(), Reverse(view.level), view.gauge.signal));
    for view in fired {
        judge_level(state, history, &view, now, effects);
    }
    for (signal, levels) in &mut state.verdicts {
        levels.retain(|level, _| {
            state
                .thresholds
                .get(*signal, *level)
                .is_some_and(|it| it.under_pressure(&state.inputs, now))
        });
    }
}

fn judge_level(
    state: &mut State,
    history: &History,
    view: &LevelView,
    now: Moment,
    effects: &mut Effects,
) -> Option<()> {
    let State { inputs, thresholds, verdicts, ledgers, last_order_id, .. } = state;
    let (signal, level) = (view.gauge.signal, view.level);
    let snapshot = inputs.fresh_snapshot(signal, now)?;
    let verdict = verdicts.entry(signal).or_default().entry(level).or_default();
    if verdict
        .judged
        .is_some_and(|(taken, at)| taken == snapshot.sample.at && now < at + JUDGE_AGAIN)
    {
        return None;
    }
    verdict.judged = Some((snapshot.sample.at, now));
    if view.mode == Mode::Enforce {
        for victim in ledgers.real.victims.values_mut() {
            let method = ChosenMethod::at_level(&inputs.policy, view, &victim.order.pod).method;
            if method.kills() && victim.kill_again(now) {
                effects.kills.push(Kill { order: Arc::clone(&victim.order), again: true });
            }
        }
    }

    let (admission, tracker) =
        (Admission { inputs, history, now }, thresholds.get_mut(signal, level)?);
    let all = candidates(admission, ledgers, tracker, snapshot)?;
    let choice = choose(&all);
    let outcome = match &choice {
        Choice::Nobody(cause, why) => Err((*cause, why.clone())),
        Choice::Take(victims, ground) => {
            let ledger = &mut ledgers[view.run()];
            let earlier_orders = *last_order_id;
            let outcome = take(admission, ledger, &all, victims, *ground, last_order_id, effects);
            // A round that the rate has cut short goes on later.
            let is_cut_short = *last_order_id - earlier_orders < victims.len() as u64;
            tracker.crossings[view.run()].reclaiming =
                is_cut_short && !matches!(ground, Ground::Culprit);
            outcome
        }
    };
    match outcome {
        Ok(text) => verdict.text = Some(text),
        Err((cause, why)) => {
            effects.announcements.extend(take_nobody(verdict, &all.view, cause, &why))
        }
    }
    Some(())
}

fn take_nobody(
    verdict: &mut LastVerdict,
    view: &LevelView,
    cause: Cause,
    why: &str,
) -> Option<Announcement> {
    if cause != Cause::Covered || verdict.text.is_none() {
        verdict.text = Some(format!("nobody: {why}"));
    }
    let is_ordinary = match cause {
        Cause::Covered | Cause::Watching => true,
        Cause::AwaitingApproval => view.level == Level::Soft,
        _ => false,
    };
    if is_ordinary || verdict.reported.contains(&cause) {
        return None;
    }
    verdict.reported.push(cause);
    Some(Announcement::NoVictim(NoVictim {
        signal: view.gauge.signal,
        level: view.level,
        reason: format!("{}. No pod is evicted: {why}", view.measurement()),
        blames_host: cause == Cause::Host,
    }))
}

/// Enters the chosen pods in the ledger, as far as the limits allow, and gives the verdict.
fn take<'s, 'a>(
    admission: Admission,
    ledger: &mut Ledger,
    all: &'s Candidates<'a>,
    victims: &[&'s CandidatePod<'a>],
    ground: Ground<'s, 'a>,
    last_order_id: &mut u64,
    effects: &mut Effects,
) -> Result<String, (Cause, String)> {
    let (view, source) = (&all.view, Source::Signal(all.view.gauge.signal));
    let next = runner_up(all, victims);
    let (mut verdict, mut refusal) = (None, None);
    for pod in victims {
        // The back-off of a pod that is named already may be its own eviction's doing.
        let is_looping =
            pod.eligibility != Eligibility::Named && admission.backoff(ledger, pod.pod).is_some();
        let mut chosen = ChosenMethod::at_level(&admission.inputs.policy, view, pod.pod);
        let method = match chosen.method {
            // A new pod would start at once, but the kubelet restarts a container ever more slowly.
            Method::Kill if is_looping && !ledger.victims.contains_key(pod.pod.uid()) => {
                Method::Restart
            }
            Method::Evict | Method::Delete if is_looping && !all.is_critical() => {
                refusal = Some((Cause::ExcludedPod, story::looping(all, pod)));
                continue;
            }
            method => method,
        };
        chosen.method = method;
        let why = |reader| story::of_victim_for(reader, all, ground, pod, next);
        let order = order(*last_order_id + 1, view, pod, chosen, why);
        let freed = (all.expected + pod.usage()) as u64;
        let is_culprit = matches!(ground, Ground::Culprit) || is_calm(freed, view.threshold);
        let Some(admitted) = admission.admit(ledger, order, is_culprit) else { continue };
        let order = Arc::clone(&admitted.order);
        *last_order_id = order.id;
        verdict = Some(match verdict {
            None => format!("{method} {}", order.pod.id),
            Some(earlier) => format!("{earlier}, {}", order.pod.id),
        });
        if admitted.is_enforced_now() && method.kills() {
            effects.kills.push(Kill { order: Arc::clone(&order), again: false });
        }
        effects.announcements.push(admitted.news());
        if is_looping
            && order.mode != Mode::DryRun
            && order.pod.workload().is_some_and(|it| ledger.recent.note_loop(it))
        {
            effects.announcements.push(Announcement::Loop(order));
        }
    }
    let rate = admission.inputs.policy.max_evictions_per_minute;
    let used_up = || (Cause::Rate, format!("maxEvictionsPerMinute ({rate}) is used up"));
    let verdict = verdict.ok_or_else(|| refusal.unwrap_or_else(used_up))?;
    for pod in spared(all, victims, ground) {
        ledger.spare(
            pod.pod,
            view.gauge,
            pod.usage(),
            pod.blame.growth.min(pod.blame.above_normal()),
            admission.now,
        );
    }
    effects.announcements.extend(ledger.pass_over_blocked(&source, view.level, admission.now));
    Ok(verdict)
}

fn order(
    id: u64,
    view: &LevelView,
    pod: &CandidatePod,
    chosen: ChosenMethod,
    why: impl Fn(Reader) -> String,
) -> Order {
    let reason = |reader| format!("{}. {}{}", view.measurement(), why(reader), chosen.note());
    let [usage, request] = [pod.usage(), pod.blame.request].map(|amount| amount as u64);
    Order {
        id,
        pod: Arc::clone(pod.pod),
        source: Source::Signal(view.gauge.signal),
        level: view.level,
        mode: view.mode,
        method: chosen.method,
        grace: chosen.grace(pod.pod.grace),
        evidence: Some(Evidence {
            threshold: view.threshold,
            observed: view.available,
            usage,
            request,
        }),
        near_limit: None,
        reason: reason(Reader::Operator),
        owner_reason: Some(reason(Reader::Owner)),
    }
}

/// Why one of a level's orders should be given up, if it should.
pub fn objection(
    tracker: &ThresholdTracker,
    victim: &Victim,
    admission: Admission,
) -> Option<DropReason> {
    let (Admission { inputs, now, .. }, order) = (admission, &victim.order);
    if Run::of(order.mode) == Run::Dry {
        return (!tracker.under_pressure(inputs, now)).then_some(DropReason::PressureEnded);
    } else if !victim.is_open() {
        return None;
    }
    let policy = tracker.policy(inputs);
    if let Some(objection) = admission.objection(victim, policy.map(|policy| policy.mode)) {
        return Some(objection);
    }
    // A killed pod is removed whatever the pressure does: the kill is what ended it. So
    // may a suggestion have, whose outcome is still on its way.
    let is_terminating = inputs.pods.get(order.pod.uid())?.terminating;
    if !victim.is_pending() || (order.mode == Mode::Suggest && is_terminating) {
        return None;
    }
    let Some(view) = tracker.view() else { return Some(DropReason::NoReading) };
    // An agent without a checkpoint holds any recent policy, also the one that made the suggestion.
    let has_same_threshold = order.evidence.is_some_and(|it| it.threshold == view.threshold);
    let is_held = view.held && !(order.mode == Mode::Suggest && has_same_threshold);
    // By the labels that it was chosen with, so that changing them is no way out.
    let method = ChosenMethod::at_level(&inputs.policy, view, &order.pod).method;
    if is_held || method != order.method {
        Some(DropReason::PolicyChanged)
    } else if tracker.short_since().is_none() || !tracker.crossings.real.is_recent(now) {
        Some(DropReason::PressureEnded)
    } else if victim.is_notified() {
        let usage =
            view.gauge.usage(inputs.fresh_snapshot(tracker.signal, now)?, order.pod.uid())?;
        has_made_room(victim, usage, order.pod.request(tracker.signal), now)
    } else {
        None
    }
}

/// Whether a pod has done what its eviction notice asked. The level then chooses again, and may still choose it.
fn has_made_room(victim: &Victim, usage: u64, request: u64, now: Moment) -> Option<DropReason> {
    let then = victim.order.evidence?.usage;
    if usage <= request {
        Some(DropReason::WithinRequest)
    } else {
        let has_halved = usage - request <= then.saturating_sub(request) / 2;
        (has_halved && now >= victim.deadline?).then_some(DropReason::UsageFell)
    }
}
