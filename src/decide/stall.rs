//! Tells a node that stalls for want of memory from a pod that stalls at its own limit.

use std::time::Duration;

use super::Inputs;
use crate::api::Signal;
use crate::model::{Moment, Stall, UsageSnapshot};

/// The share of time, in percent, from which a stall counts.
const STALL_PERCENT: f32 = 10.0;
const RATE_WINDOW: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct StallWatch {
    last_total: Option<(Moment, Duration)>,
    /// `avg10` stays high for many seconds after an eviction has ended a stall; this does not.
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
        if elapsed >= RATE_WINDOW {
            self.latest_percent =
                stall.total.saturating_sub(total).div_duration_f32(elapsed) * 100.0;
            self.last_total = Some((now, stall.total));
        }
        stall.avg10.min(self.latest_percent) >= STALL_PERCENT
            && inputs
                .latest_census(signal)
                .is_some_and(|census| !explained_by_limits(stall, census))
    }
}

fn explained_by_limits(node: Stall, census: &UsageSnapshot) -> bool {
    let pods = || census.pods.values();
    // cgroup v1 has no PSI per pod, so there any pod at its limit may be the cause.
    let suspect =
        pods().any(|pod| pod.at_limit && pod.stall.is_none_or(|own| own.avg10 * 2.0 >= node.avg10));
    let others_stall =
        pods().any(|pod| !pod.at_limit && pod.stall.is_some_and(|own| own.avg10 >= STALL_PERCENT));
    suspect && !others_stall
}
