//! Turns containers that climb towards their own limits into orders, under the same exemptions,
//! limits and modes as the signals.

mod near;
mod resize;

use std::sync::Arc;

use near::Near;

use super::action::{Action, Announcement};
use super::history::History;
use super::limit_policy::selected_mode;
use super::limit_watch::AskedResize;
use super::remedy::admission::Admission;
use super::remedy::{Ledger, Victim, VictimPhase};
use super::select::Exclusion;
use super::state::State;
use super::tuning::{LEAST_TIME_LEFT, POLICY_HOLD};
use crate::api::{ContainerLimitsPolicy, Level, Method, Mode};
use crate::model::{LimitReport, Moment, Resize, Source, Uid};

/// Why a climb leads to nothing, for now.
#[derive(Debug, thiserror::Error)]
enum ClimbObstacle {
    #[error("in its warm-up")]
    WarmUp,
    #[error("there is time")]
    NotDue,
    #[error("already a victim")]
    Named,
    #[error("terminating")]
    Leaving,
    #[error("{0}")]
    Excluded(Exclusion),
    #[error("too fast for a graceful end")]
    TooFast,
    #[error("waits for its resize")]
    Resizing,
    #[error("waits for {0}, another replica")]
    Replica(String),
    #[error("its half of maxEvictionsPerMinute is used up")]
    Rate,
}

enum ClimbRemedy {
    Resize(Resize),
    End,
}

/// Holds back if the change, and not growth, has made a climb due for more than counting.
pub fn policy_changed(
    state: &mut State,
    earlier: Option<&ContainerLimitsPolicy>,
    history: &History,
    now: Moment,
) {
    let inputs = &state.inputs;
    if earlier == inputs.policy.container_limits.as_ref() {
        return;
    }
    let in_force = earlier.filter(|_| inputs.limits_held_until.is_none());
    let is_newly_due = |near: &Near| {
        // The namespaces of a new selector are not known yet.
        let mode = match earlier.is_some_and(|it| it.namespaces == near.policy.namespaces) {
            true => selected_mode(inputs, near.policy, near.pod),
            false => near.policy.mode,
        };
        let was_due = |old: &&ContainerLimitsPolicy| {
            near.throttle_reason.is_some() || near.climb.is_due(near.past, old, near.pod.grace)
        };
        let old_mode = in_force.filter(was_due).map(|it| selected_mode(inputs, it, near.pod));
        near.is_due && mode > old_mode.unwrap_or(Mode::DryRun)
    };
    let all = Near::all(Admission { inputs, history, now }, &state.throttles);
    state.inputs.limits_held_until = all.iter().any(is_newly_due).then_some(now + POLICY_HOLD);
}

/// Call it after each reading of the limits. Gives what is to be done at once.
pub fn judge(
    state: &mut State,
    history: &History,
    now: Moment,
    announcements: &mut Vec<Announcement>,
) -> Vec<Action> {
    let (mut actions, inputs) = (Vec::new(), state.inputs.clone());
    let admission = Admission { inputs: &inputs, history, now };
    for near in Near::all(admission, &state.throttles) {
        if near.is_due {
            state.limits.note_due(near.pod.uid(), near.climb.lasted, now);
        }
        match next_step(state, admission, &near) {
            Err(_) => {}
            Ok(ClimbRemedy::Resize(resize)) => {
                let asked = AskedResize { to: resize.to, until: now + resize::wait(&near) };
                state.limits.resizes.insert(near.pod.uid().clone(), asked);
                actions.push(Action::Resize(resize));
            }
            Ok(ClimbRemedy::End) => {
                let order = near.order(state.last_order_id + 1, &inputs.policy, now);
                let ledger = match near.mode {
                    Mode::DryRun => &mut state.limits.dry,
                    Mode::Suggest | Mode::Enforce => &mut state.ledgers.real,
                };
                let Some(admitted) = admission.admit(ledger, order, false) else { continue };
                let order = &admitted.order;
                state.last_order_id = order.id;
                if admitted.is_enforced_now() && order.method == Method::Terminate {
                    actions.push(Action::Terminate(Arc::clone(order)));
                }
                announcements.push(admitted.news());
            }
        }
    }
    actions
}

/// Whether it is time to end one of the pod's containers.
pub fn is_due(state: &State, history: &History, pod: &Uid, now: Moment) -> bool {
    let all = Near::all(Admission { inputs: &state.inputs, history, now }, &state.throttles);
    all.iter().any(|near| near.pod.uid() == pod && near.is_due)
}

fn next_step(
    state: &State,
    admission: Admission,
    near: &Near,
) -> Result<ClimbRemedy, ClimbObstacle> {
    let (pod, real, now) = (near.pod, &state.ledgers.real, admission.now);
    let ledger = if near.mode == Mode::DryRun { &state.limits.dry } else { real };
    let earlier = ledger.victims.get(pod.uid()).or(real.victims.get(pod.uid()));
    if earlier.is_some_and(|it| !gives_way(it, near, now)) {
        return Err(ClimbObstacle::Named);
    } else if pod.terminating {
        return Err(ClimbObstacle::Leaving);
    } else if !near.is_due {
        return Err(if near.past.is_warm() {
            ClimbObstacle::NotDue
        } else {
            ClimbObstacle::WarmUp
        });
    }
    let exclusion = admission.exclusions(ledger, pod, near.mode, Level::Soft).next();
    if !matches!(exclusion, Some(Exclusion::Exempt(_) | Exclusion::Protected(_)))
        && let Some(resize) = resize::propose(state, admission, near)
    {
        return Ok(ClimbRemedy::Resize(resize));
    }
    let resizing = state.limits.resizes.get(pod.uid()).filter(|_| !pod.resize_pending);
    if let Some(why) = exclusion {
        Err(ClimbObstacle::Excluded(why))
    } else if near.climb.time_left < LEAST_TIME_LEFT {
        Err(ClimbObstacle::TooFast)
    } else if resizing.is_some_and(|asked| now < asked.until) {
        Err(ClimbObstacle::Resizing)
    } else if let Some(replica) = replica_in_the_way(real, admission, near) {
        Err(ClimbObstacle::Replica(replica))
    } else if !admission.has_room(ledger, &Source::ContainerLimits, Level::Soft, pod) {
        Err(ClimbObstacle::Rate)
    } else {
        Ok(ClimbRemedy::End)
    }
}

/// A pending order gives way to a stronger mode. So does another source's eviction notice, if it
/// would leave the container no time for its grace period.
fn gives_way(earlier: &Victim, near: &Near, now: Moment) -> bool {
    let must_begin = now + near.climb.time_left.saturating_sub(near.pod.grace);
    let waits_too_long = earlier.is_notified()
        && earlier.order.source != Source::ContainerLimits
        && near.mode == Mode::Enforce
        && earlier.deadline > Some(must_begin);
    waits_too_long || (earlier.is_pending() && near.mode > earlier.order.mode)
}

/// Another replica on this node that is leaving or, while there is time to wait, is not Ready.
/// Suggestions are put in order by the controller, which sees every node.
fn replica_in_the_way(real: &Ledger, admission: Admission, near: &Near) -> Option<String> {
    let workload = near.pod.workload().filter(|_| near.mode == Mode::Enforce)?;
    // One that is out of service has nothing to wait for, and two such would wait for each other.
    let serves = near.pod.ready && near.throttle_reason.is_none();
    let can_wait = serves && near.climb.time_left > near.pod.grace;
    let mut others = admission.inputs.pods.values().filter(|it| {
        it.uid() != near.pod.uid() && !it.finished && it.workload().as_ref() == Some(&workload)
    });
    let in_the_way = others.find(|other| {
        let is_leaving = real.victims.get(other.uid()).is_some_and(|victim| match victim.phase {
            VictimPhase::Notified | VictimPhase::Requested { .. } | VictimPhase::Blocked(_) => {
                victim.order.mode == Mode::Enforce
            }
            _ => admission.now <= victim.since + victim.order.grace,
        });
        is_leaving || (can_wait && !other.ready)
    });
    in_the_way.map(|other| other.id.name.clone())
}

/// Each climb, and what becomes of it.
pub fn report(state: &State, history: &History, now: Moment) -> Vec<LimitReport> {
    let admission = Admission { inputs: &state.inputs, history, now };
    let report = |near: Near| LimitReport {
        pod: near.pod.id.clone(),
        container: near.past.container.clone(),
        limit: near.past.limit,
        memory: near.past.held,
        seconds_left: near.climb.time_left.as_secs(),
        mode: near.mode,
        verdict: next_step(state, admission, &near)
            .map_or_else(|why| why.to_string(), |_| "is next".into()),
    };
    Near::all(admission, &state.throttles).into_iter().map(report).collect()
}
