//! Carries out the orders whose eviction notice has run out.

use std::sync::Arc;
use std::time::Duration;

use super::action::{Action, Announcement, Kill};
use super::history::History;
use super::limits;
use super::remedy::admission::Admission;
use super::remedy::plugins::live;
use super::remedy::{Victim, VictimPhase};
use super::signals::Effects;
use super::state::State;
use crate::api::{Level, Method, Mode, show_duration};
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
        _ if hard_level_asks(state, victim, now) => true,
        _ if now < deadline => false,
        Source::Signal(signal) => {
            let view = state.thresholds.get(*signal, Level::Soft).and_then(|it| it.view());
            // A stored view is no reading.
            inputs.reading(*signal, now).is_some() && view.is_some_and(|view| view.crossed())
        }
        Source::Plugin(name) => live(inputs, name, now).any(|one| one.pod == *uid),
        Source::ContainerLimits => limits::is_due(state, history, uid, now),
    }
}

/// A hard level under `Enforce` replaces the order. One that only suggests cannot, so it ends the wait.
fn hard_level_asks(state: &State, victim: &Victim, now: Moment) -> bool {
    state.thresholds.live().any(|(tracker, view)| {
        (view.level, view.mode) == (Level::Hard, Mode::Suggest)
            && victim.resource() == Some(tracker.signal.resource())
            && state.inputs.reading(tracker.signal, now).is_some()
            && tracker.has_fired(now)
    })
}
