//! How long a pod may wait under an eviction notice.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::decide::inputs::Inputs;
use crate::decide::tuning::{NOTICE_SHARE_OF_SPARE_TIME, NOTICE_TIME_ADDS_UP_FOR, SHORTEST_NOTICE};
use crate::model::{Moment, Order, Uid};

/// The time that each pod has lately spent under notices. Without it, pressure that comes and goes,
/// or a plugin that wavers, would start the wait again for ever.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NoticeTime(BTreeMap<Uid, SpentTime>);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct SpentTime {
    first: Moment,
    /// `total` covers the time up to here.
    until: Moment,
    total: Duration,
}

impl NoticeTime {
    /// Begins a notice for the order's pod if it is to have one, and gives the deadline.
    pub fn begin(&mut self, order: &Order, inputs: &Inputs, now: Moment) -> Option<Moment> {
        let period = inputs.notice_period(&order.pod, order.mode, order.level)?;
        let spent = self.0.get(order.pod.uid()).map_or(Duration::ZERO, |it| it.total);
        // The pod must still have its grace period before it reaches its limit.
        let before_limit = order.near_limit.as_ref().map_or(Duration::MAX, |near| {
            let spare = near.due.duration_since(now).saturating_sub(order.grace);
            spare.mul_f64(NOTICE_SHARE_OF_SPARE_TIME)
        });
        let wait = period.saturating_sub(spent).min(before_limit);
        (wait >= SHORTEST_NOTICE).then(|| {
            let new = SpentTime { first: now, until: now, total: Duration::ZERO };
            self.0.entry(order.pod.uid().clone()).or_insert(new).until = now;
            now + wait
        })
    }

    /// Call it before each decision. `is_waiting` says which pods are under a notice.
    pub fn follow(&mut self, is_waiting: impl Fn(&Uid) -> bool, now: Moment) {
        self.0.retain(|uid, spent| {
            if !is_waiting(uid) {
                return now < spent.first + NOTICE_TIME_ADDS_UP_FOR;
            }
            spent.total += now.duration_since(std::mem::replace(&mut spent.until, now));
            true
        });
    }
}
