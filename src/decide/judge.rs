//! Turns a level that has fired into orders.

use std::sync::Arc;
use std::time::Duration;

use super::choose::{Cause, Choice, choose};
use super::guard::{Guard, View};
use super::limits::is_rated;
use super::scene::{Candidate, Scene};
use super::{Decision, Inputs, NoVictim, State, World};
use crate::api::{LEAST_GRACE, Level, Method, Mode, Signal};
use crate::model::{Evidence, Moment, Order, Source};

/// How often the same census is judged again, since outcomes and timers change the answer.
const JUDGE_AGAIN: Duration = Duration::from_secs(1);

pub fn judge(
    state: &mut State,
    inputs: &Inputs,
    signal: Signal,
    level: Level,
    now: Moment,
    decision: &mut Decision,
) {
    let key = (signal, level);
    let Some(census) = inputs.fresh_census(signal, now) else { return };
    let Some(guard) = state.guards.get_mut(&key) else { return };
    let Some(view) = fired(guard, now) else { return };
    if guard.judged.is_some_and(|(counted, at)| {
        counted == census.sample.at && now.duration_since(at) < JUDGE_AGAIN
    }) {
        return;
    }
    guard.judged = Some((census.sample.at, now));
    if view.mode == Mode::Enforce && view.policy.method.kills() {
        kill_the_revived(state, now, decision);
    }

    let Some(scene) = Scene::new(state, &state.guards[&key], inputs, census, now) else { return };
    let choice = choose(&scene);
    let reclaiming = match &choice {
        Choice::Round { .. } => true,
        Choice::Culprit(_) => false,
        Choice::Nobody(..) => scene.reclaiming,
    };
    let outcome = match &choice {
        Choice::Nobody(cause, why) => Err((*cause, why.clone())),
        _ => take(state, inputs, &scene, &choice, now, decision),
    };

    let Some(guard) = state.guards.get_mut(&key) else { return };
    guard.courses[World::of(view.mode)].reclaiming = reclaiming;
    match outcome {
        Ok(verdict) => guard.verdict = Some(verdict),
        Err((Cause::Covered, _)) if guard.verdict.is_some() => {}
        Err((cause, why)) => {
            guard.verdict = Some(format!("nobody: {why}"));
            if !matches!(cause, Cause::Covered | Cause::Watching)
                && !guard.reported.contains(&cause)
            {
                guard.reported.push(cause);
                let reason = format!("{}. No pod is taken: {why}", scene.view.measurement());
                decision.no_victims.push(NoVictim {
                    signal,
                    level,
                    reason,
                    blames_host: cause == Cause::Host,
                });
            }
        }
    }
}

/// The level's view, if it has been crossed for long enough or is in the middle of a round.
fn fired(guard: &Guard, now: Moment) -> Option<View> {
    let view = guard.view()?;
    let course = &guard.courses[World::of(view.mode)];
    let served =
        course.crossed_since.is_some_and(|since| now.duration_since(since) >= view.policy.hold);
    (served || course.reclaiming).then_some(*view)
}

/// The kubelet restarts a killed pod's containers until the pod is removed.
fn kill_the_revived(state: &mut State, now: Moment, decision: &mut Decision) {
    for victim in state.ledgers[World::Real].victims.values_mut() {
        if victim.was_killed() && victim.revived() {
            victim.killed_again(now);
            decision.kill_again.push(Arc::clone(&victim.order));
        }
    }
}

/// Enters the chosen pods in the ledger, as far as the rate allows, and gives the verdict.
fn take(
    state: &mut State,
    inputs: &Inputs,
    scene: &Scene,
    choice: &Choice,
    now: Moment,
    decision: &mut Decision,
) -> Result<String, (Cause, String)> {
    let view = &scene.view;
    let (world, source) = (World::of(view.mode), Source::Signal(view.gauge.signal));
    let mut names = Vec::new();
    for pod in choice.victims() {
        let order = Order {
            id: 0,
            pod: Arc::clone(pod.pod),
            source: source.clone(),
            level: view.level,
            mode: view.mode,
            method: view.policy.method,
            grace: grace(pod.pod.grace, view.policy.method, view.policy.max_grace),
            evidence: Some(Evidence {
                threshold: view.threshold,
                observed: view.available,
                usage: pod.usage,
                request: pod.request,
            }),
            reason: format!("{}. {}", view.measurement(), why_this_pod(scene, choice, pod)),
        };
        if let Some(order) = issue(state, inputs, order, now) {
            names.push(order.pod.id.to_string());
            decision.named.push(order);
        }
    }
    if names.is_empty() {
        let rate = inputs.policy.max_evictions_per_minute;
        return Err((Cause::Rate, format!("maxEvictionsPerMinute ({rate}) is used up")));
    }
    let ledger = &mut state.ledgers[world];
    if let Choice::Round { yield_for: Some(culprit), .. } = choice {
        let key = (Arc::clone(culprit.pod.uid()), view.gauge.measures());
        // The least, since a culprit that has restarted begins low again.
        let then = ledger.yielded_for.entry(key).or_insert(culprit.usage);
        *then = culprit.usage.min(*then);
    }
    decision.dropped.extend(ledger.pass_over_blocked(&source, view.level, now));
    Ok(format!("{} {}", view.policy.method, names.join(", ")))
}

/// Numbers an order and enters it in its ledger, unless the rate forbids it.
fn issue(state: &mut State, inputs: &Inputs, mut order: Order, now: Moment) -> Option<Arc<Order>> {
    let world = World::of(order.mode);
    let ledger = &state.ledgers[world];
    let rated = is_rated(order.level, order.method) && !ledger.has_paid_for(&order.pod);
    if rated && ledger.limits.room(inputs.policy.max_evictions_per_minute, now) == 0 {
        return None;
    }
    let replacement = ledger.is_replacement(&order.pod, state.arrived(&order.pod, now), now);
    order.id = state.next_order_id();
    let order = Arc::new(order);
    state.ledgers[world].admit(Arc::clone(&order), replacement, inputs, now);
    Some(order)
}

pub fn grace(asked: Duration, method: Method, cap: Option<Duration>) -> Duration {
    if method.kills() {
        LEAST_GRACE
    } else {
        asked.min(cap.unwrap_or(Duration::MAX)).max(LEAST_GRACE)
    }
}

impl<'s, 'a> Choice<'s, 'a> {
    pub fn victims(&self) -> &[&'s Candidate<'a>] {
        match self {
            Self::Culprit(pod) => std::slice::from_ref(pod),
            Self::Round { victims, .. } => victims,
            Self::Nobody(..) => &[],
        }
    }
}

pub fn why_this_pod(scene: &Scene, choice: &Choice, pod: &Candidate) -> String {
    let holds = match pod.request {
        0 => format!("holds {} with no request", scene.show(pod.usage)),
        request => {
            format!("holds {} against a request of {}", scene.show(pod.usage), scene.show(request))
        }
    };
    let (priority, gap) = (pod.pod.priority, scene.show(scene.gap()));
    match choice {
        Choice::Round { yield_for: Some(culprit), .. } => format!(
            "This pod {holds}, and at priority {priority} it yields to {} (priority {}), which grew by {}",
            culprit.pod.id,
            culprit.pod.priority,
            scene.show(culprit.growth.since_calm)
        ),
        Choice::Round { .. } => format!(
            "No one pod is to blame. This pod {holds}, and at priority {priority} it is among the first that can free {gap}"
        ),
        _ => {
            format!("This pod grew most, by {}, and {holds}", scene.show(pod.growth.most()))
        }
    }
}
