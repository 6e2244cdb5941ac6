//! Tells a node that stalls for want of memory from a pod or a service that stalls at its own limit.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::Signal;
use crate::decide::inputs::Inputs;
use crate::decide::tuning::{STALL_PERCENT, STALL_WINDOW};
use crate::model::{Moment, Stall, Usage, UsageSnapshot};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StallWatch {
    last_total: Option<(Moment, Duration)>,
    latest_percent: f32,
}

impl StallWatch {
    pub fn stalls(
        &mut self,
        signal: Signal,
        inputs: &Inputs,
        is_throttling: bool,
        now: Moment,
    ) -> bool {
        let Some(stall) = inputs.reading(signal, now).and_then(|reading| reading.stall) else {
            *self = Self::default();
            return false;
        };
        let (since, total) = *self.last_total.get_or_insert((now, stall.total));
        let elapsed = now.duration_since(since);
        if elapsed >= STALL_WINDOW {
            self.latest_percent =
                stall.total.saturating_sub(total).div_duration_f32(elapsed) * 100.0;
            self.last_total = Some((now, stall.total));
        }
        stall.avg10.min(self.latest_percent) >= STALL_PERCENT
            && inputs
                .latest_snapshot(signal)
                .is_some_and(|snapshot| pods_suffer(stall, snapshot, is_throttling))
    }
}

/// Whether a pod that is not at its own limit loses memory, and neither a throttle nor a pod at its
/// limit explains the stall.
fn pods_suffer(node: Stall, snapshot: &UsageSnapshot, is_throttling: bool) -> bool {
    let pods = |at_limit: bool| snapshot.pods.values().filter(move |pod| pod.at_limit == at_limit);
    let stalls = |pod: &Usage| pod.stall.is_some_and(|own| own.avg10 >= STALL_PERCENT);
    // cgroup v1 has no PSI per pod, so there any pod at its limit may be the cause.
    let explains = |pod: &Usage| pod.stall.is_none_or(|own| own.avg10 * 2.0 >= node.avg10);
    // A pod that only waits for its disk has no stall of its own: kswapd stalls for it.
    let refaults = |pod: &Usage| pod.refaulting != Some(false);
    pods(false).any(stalls)
        || (pods(false).any(refaults) && !is_throttling && !pods(true).any(explains))
}
