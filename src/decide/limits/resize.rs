//! Whether a limit is raised before its container is ended, and how far.

use std::sync::Arc;
use std::time::Duration;

use super::near::Near;
use crate::api::{Mode, Signal};
use crate::decide::remedy::admission::Admission;
use crate::decide::state::State;
use crate::decide::tuning::{
    LEAST_RAISE_SHARE, LONGEST_RESIZE_WAIT, RESIZE_ROOM_SHARE, RESIZE_WAIT_SHARE, share,
};
use crate::model::{Pod, Resize};

const MIB: u64 = 1 << 20;

pub fn propose(state: &State, admission: Admission, near: &Near) -> Option<Resize> {
    let percent = near.policy.resize_max_percent.filter(|_| near.mode == Mode::Enforce)?;
    let (pod, limit) = (near.pod, near.past.limit);
    let container = pod.containers_under(Some(near.past.container.as_deref()?)).next()?;
    // A limit that differs from the spec's has swap in it, or someone else's resize on its way.
    let is_as_written = container.memory_limit.is_some_and(|it| it.abs_diff(limit) < MIB);
    if was_resized(state, pod) || container.restarts_on_resize || !is_as_written {
        return None;
    }
    let allowed = u64::try_from(u128::from(limit) * u128::from(percent) / 100).ok()? - limit;
    let raise = allowed.min(share(spare_memory(state, admission)?, RESIZE_ROOM_SHARE));
    let to = (limit + raise) / MIB * MIB;
    let is_worthwhile = to > limit && raise >= allowed.min(share(limit, LEAST_RAISE_SHARE));
    is_worthwhile.then(|| Resize {
        pod: Arc::clone(pod),
        container: container.clone(),
        to,
        reason: near.story(),
    })
}

/// How long the method waits for the resize to show.
pub fn wait(near: &Near) -> Duration {
    near.climb.time_left.mul_f64(RESIZE_WAIT_SHARE).min(LONGEST_RESIZE_WAIT)
}

fn was_resized(state: &State, pod: &Pod) -> bool {
    pod.was_resized || state.limits.resizes.contains_key(pod.uid())
}

/// What the node has above its thresholds, less what earlier resizes have promised.
fn spare_memory(state: &State, Admission { inputs, history, now }: Admission) -> Option<u64> {
    let above_threshold = |signal| {
        let levels = state.thresholds.live().filter(|(tracker, _)| tracker.signal == signal);
        let threshold = levels.map(|(_, view)| view.threshold).max().unwrap_or(0);
        Some(inputs.reading(signal, now)?.available.saturating_sub(threshold))
    };
    let spare = [Signal::Memory, Signal::AllocatableMemory].into_iter().filter_map(above_threshold);
    let promised = history.limits().filter_map(|(uid, past)| {
        inputs.pods.get(uid).filter(|pod| was_resized(state, pod))?;
        let asked = state.limits.resizes.get(uid).map_or(0, |asked| asked.to);
        Some(past.limit.max(asked).saturating_sub(past.held))
    });
    Some(promised.fold(spare.min()?, u64::saturating_sub))
}
