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
    pub fn stalls(&mut self, signal: Signal, inputs: &Inputs, now: Moment) -> bool {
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
            && inputs.latest_snapshot(signal).is_some_and(|snapshot| pods_suffer(stall, snapshot))
    }
}

/// Whether a pod stalls although it is not at its own limit.
fn pods_suffer(node: Stall, snapshot: &UsageSnapshot) -> bool {
    let pods = || snapshot.pods.values();
    let suffers = |pod: &Usage| match pod.stall {
        Some(own) => own.avg10 >= STALL_PERCENT.min(node.avg10 / 2.0),
        None => pod.refaulting != Some(false),
    };
    // cgroup v1 has no PSI per pod, so there any pod at its limit may be the whole cause.
    pods().any(|pod| !pod.at_limit && suffers(pod))
        && !pods().any(|pod| pod.at_limit && pod.stall.is_none())
}
