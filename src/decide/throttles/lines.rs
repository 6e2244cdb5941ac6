//! Keeps a line below each container's limit, and notices the container that reaches it.

use std::sync::Arc;

use super::throttle::{AtLimit, Throttle};
use super::{NodeSituation, Throttles, is_on};
use crate::api::{Level, Mode, Unit};
use crate::decide::action::Announcement;
use crate::decide::history::LimitHistory;
use crate::decide::limit_policy;
use crate::decide::remedy::admission::Admission;
use crate::decide::tuning::*;
use crate::model::{MemoryHigh, Pod, Source};

/// Call it after each reading of the limits.
pub fn set_lines(
    throttles: &mut Throttles,
    node: NodeSituation,
    announcements: &mut Vec<Announcement>,
) {
    let NodeSituation { admission, ledgers, .. } = node;
    let Admission { inputs, history, .. } = admission;
    let earlier = std::mem::take(&mut throttles.lines);
    let Some(policy) = inputs.policy.container_limits.as_ref().filter(|_| is_on(inputs)) else {
        return;
    };
    for (uid, past) in history.limits() {
        let Some(pod) = inputs.pods.get(uid).filter(|pod| throttles.may_begin(pod)) else {
            continue;
        };
        let (mode, is_ordered) =
            (limit_policy::mode(inputs, policy, pod), ledgers.real.victims.contains_key(uid));
        // A pod that will not be ended is not slowed either.
        let is_excluded =
            admission.exclusions(&ledgers.real, pod, mode, Level::Soft).next().is_some();
        if mode == Mode::DryRun || (!is_ordered && (is_excluded || pod.terminating)) {
            continue;
        }
        let container_id = container_id(pod, past);
        let old = earlier.iter().find(|it| it.pod == *uid && it.container_id == container_id);
        let is_at = |line: u64| past.held + share(past.limit, AT_LINE_SHARE) >= line;
        let next = line(past, is_ordered && old.is_some()).filter(|line| !is_at(*line));
        if let Some(old) = old.filter(|it| is_at(it.bytes)) {
            throttles.begin(held_back(pod, past, old.clone()), announcements);
        } else if let Some(bytes) = next {
            throttles.lines.push(MemoryHigh {
                pod: Arc::clone(uid),
                container_id,
                bytes,
                is_slowing: false,
            });
        }
    }
}

fn container_id(pod: &Pod, past: &LimitHistory) -> Option<String> {
    Some(pod.containers_under(Some(past.container.as_deref()?)).next()?.id.clone())
}

/// Slow growth pushes the line ahead of it, and in the end away, unless the container `is_doomed`.
fn line(past: &LimitHistory, is_doomed: bool) -> Option<u64> {
    let settled = past.peak_before(SETTLED_AFTER).max(past.warm_peak? as f64);
    let halfway = (settled / past.limit as f64 + 1.0) / 2.0;
    let in_steps = (halfway / LINE_STEP_SHARE).ceil() * LINE_STEP_SHARE;
    (is_doomed || halfway <= HIGHEST_LINE_SHARE)
        .then(|| share(past.limit, in_steps.clamp(LOWEST_LINE_SHARE, HIGHEST_LINE_SHARE)))
}

fn held_back(pod: &Arc<Pod>, past: &LimitHistory, high: MemoryHigh) -> Throttle {
    let before = past.peak_before(SETTLED_AFTER) as u64;
    let [before, held, limit] = [before, past.held, past.limit].map(|it| Unit::Bytes.show(it));
    let reason = format!(
        "{} has grown from {before} to {held} within {}s, and its memory limit is {limit}",
        past.subject(),
        SETTLED_AFTER.as_secs()
    );
    let at_limit = Some(AtLimit { container: past.container.clone(), limit: past.limit });
    let (pod, source) = (Arc::clone(pod), Source::ContainerLimits);
    let high = MemoryHigh { is_slowing: true, ..high };
    Throttle { pod, source, high, since: past.read_at, reason, at_limit, ramp: None }
}
