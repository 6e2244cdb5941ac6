//! Carries out the orders whose eviction notice has run out.

use std::sync::Arc;
use std::time::Duration;

use super::action::{Action, Announcement, Kill};
use super::history::History;
use super::layout::candidates;
use super::limits;
use super::remedy::admission::Admission;
use super::remedy::plugins::live;
use super::remedy::{Victim, VictimPhase};
use super::select::{CandidatePod, Eligibility};
use super::signals::Effects;
use super::state::State;
use crate::api::{Level, Method, Mode, Resource, Signal, show_duration};
use crate::model::{Moment, Order, Source};

/// Gives what is to be done at once, besides the kills.
pub fn judge(
    state: &mut State,
    history: &History,
    now: Moment,
    effects: &mut Effects,
) -> Vec<Action> {
    let victims = state.ledgers.real.victims.values();
    let due: Vec<_> = victims.filter(|it| is_due(state, history, it, now)).cloned().collect();
    let mut actions = Vec::new();
    for victim in due {
        let Some(pod) = state.inputs.pods.get(victim.order.pod.uid()) else { continue };
        // Hard evictions may have used the part of the rate that was kept for it.
        if state.ledgers.real.room(Level::Hard, &state.inputs.policy, now) == 0 {
            break;
        }
        let waited = Duration::from_secs(now.duration_since(victim.since).as_secs());
        let note = format!(". It got an eviction notice {} earlier", show_duration(waited));
        state.last_order_id += 1;
        let order = Order {
            id: state.last_order_id,
            // Its containers may have been replaced meanwhile.
            pod: Arc::clone(pod),
            reason: victim.order.reason.clone() + &note,
            owner_reason: victim.order.owner_reason.clone().map(|reason| reason + &note),
            ..Order::clone(&victim.order)
        };
        let admission = Admission { inputs: &state.inputs, history, now };
        let order = admission.enter(&mut state.ledgers.real, order, victim.is_culprit);
        if order.method.kills() {
            effects.kills.push(Kill { order: Arc::clone(&order), again: false });
        } else if order.method == Method::Terminate {
            actions.push(Action::Terminate(Arc::clone(&order)));
        }
        effects.announcements.push(Announcement::Named(order));
    }
    actions
}

/// An order outlasts its pressure for a while. A pod that has ended the pressure must not go in that time.
fn is_due(state: &State, history: &History, victim: &Victim, now: Moment) -> bool {
    let (VictimPhase::Notified, Some(deadline)) = (&victim.phase, victim.deadline) else {
        return false;
    };
    let (inputs, uid) = (&state.inputs, victim.order.pod.uid());
    match &victim.order.source {
        _ if now < deadline && !hard_level_asks(state, victim, now) => false,
        Source::Signal(signal) => is_needed(state, history, *signal, now) == Some(true),
        Source::Plugin(name) => live(inputs, name, now).any(|one| one.pod == *uid),
        Source::ContainerLimits => limits::is_due(state, history, uid, now),
    }
}

/// Whether the soft threshold stays crossed unless the pods that have an eviction notice go.
fn is_needed(state: &State, history: &History, signal: Signal, now: Moment) -> Option<bool> {
    let (inputs, ledgers) = (&state.inputs, &state.ledgers);
    // A stored view is no reading.
    inputs.reading(signal, now)?;
    let tracker = state.thresholds.get(signal, Level::Soft)?;
    tracker.view().filter(|view| view.crossed())?;
    let snapshot = inputs.fresh_snapshot(signal, now)?;
    let all = candidates(Admission { inputs, history, now }, ledgers, tracker, snapshot)?;
    let waits = |pod: &&CandidatePod| {
        pod.eligibility == Eligibility::Leaving
            && ledgers.real.victims.get(pod.pod.uid()).is_some_and(Victim::is_notified)
    };
    let held: f64 = all.pods.iter().filter(waits).map(CandidatePod::usage).sum();
    Some(all.expected - held < all.threshold())
}

/// A hard level under `Enforce` replaces the order. One that only suggests cannot, so it ends the wait.
fn hard_level_asks(state: &State, victim: &Victim, now: Moment) -> bool {
    let at_limit = victim.order.source == Source::ContainerLimits;
    let resource = victim.resource().or(at_limit.then_some(Resource::Memory));
    state.thresholds.live().any(|(tracker, view)| {
        (view.level, view.mode) == (Level::Hard, Mode::Suggest)
            && resource == Some(tracker.signal.resource())
            && state.inputs.reading(tracker.signal, now).is_some()
            && tracker.has_fired(now)
    })
}
