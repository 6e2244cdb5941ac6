//! The conditions and taints that the levels ask for.

use std::cmp::Reverse;

use super::threshold::ThresholdTracker;
use crate::api::{Mode, Resource};
use crate::decide::inputs::Inputs;
use crate::decide::tuning::TAINT_AFTER_CULPRIT;
use crate::model::{Moment, Pressure, PressureCause};

/// For each resource under pressure, its gravest level with the strongest taint that any level asks for.
pub fn pressure<'a>(
    trackers: impl Iterator<Item = &'a ThresholdTracker>,
    inputs: &Inputs,
    culprit_left: impl Fn(Resource) -> Option<Moment>,
    now: Moment,
) -> Vec<Pressure> {
    let of = |it: &ThresholdTracker| of_level(it, inputs, culprit_left(it.signal.resource()), now);
    let all: Vec<_> = trackers.filter_map(of).collect();
    let gravest = |resource| {
        let own = || all.iter().filter(move |pressure| pressure.signal.resource() == resource);
        let first = own().max_by_key(|it| (it.cause, it.level, Reverse(it.signal)))?;
        Some(Pressure { taint: own().filter_map(|pressure| pressure.taint).max(), ..*first })
    };
    Resource::ALL.into_iter().filter_map(gravest).collect()
}

fn of_level(
    tracker: &ThresholdTracker,
    inputs: &Inputs,
    culprit_left: Option<Moment>,
    now: Moment,
) -> Option<Pressure> {
    let shortage = tracker.shortage.filter(|_| tracker.under_pressure(inputs, now))?;
    let policy = tracker.policy(inputs)?;
    let held = tracker.view().is_some_and(|view| view.held);
    let cause = match policy.mode {
        _ if inputs.is_paused() => PressureCause::DryRun,
        Mode::DryRun => PressureCause::DryRun,
        _ if held => PressureCause::PolicyChange,
        _ => PressureCause::ThresholdCrossed,
    };
    // The transition period guards against a cause that is still here.
    let is_solved = !shortage.goes_on
        && culprit_left.is_some_and(|left| {
            left >= shortage.began && now >= left.max(shortage.last_seen) + TAINT_AFTER_CULPRIT
        });
    let taint = policy.taint.filter(|_| !inputs.is_paused() && !held && !is_solved);
    Some(Pressure { signal: tracker.signal, level: tracker.level, cause, taint })
}
