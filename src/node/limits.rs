//! Reads one cgroup against its own memory limit, cheaply enough to do so for every container.

use std::time::Duration;

use super::cgroup::Cgroup;
use super::kernel_memory::Split;
use crate::model::Moment;

/// `memory.stat` costs ten times as much as the charge. It is read once the charge has moved by
/// this share of the limit.
const STEP: u64 = 512;
/// With less than this share free, cache may give way to other memory, at the limit or at a
/// `memory.high`. The charge then shows nothing.
const FULL: u64 = 6;
/// The node's reclaim does the same to any cgroup.
const REREAD_AFTER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct LimitGauge {
    last: Option<FullReading>,
}

#[derive(Clone, Copy)]
struct FullReading {
    at: Moment,
    charge: u64,
    held: u64,
}

impl LimitGauge {
    /// The limit, and what is held against it.
    pub fn read(
        &mut self,
        cgroup: &mut Cgroup,
        kernel: Split,
        has_swap: bool,
        now: Moment,
    ) -> Option<(u64, u64)> {
        let (limit, charge) = (cgroup.memory_limit().ok()??, cgroup.usage().ok()??);
        // At its limit, a container that may swap does that, and is killed only once it cannot.
        let (swapped, swap_left) = has_swap.then(|| cgroup.swap()).flatten().unwrap_or((0, 0));
        let is_current = |last: &FullReading| {
            last.charge.abs_diff(charge) < limit / STEP
                && (limit.saturating_sub(charge) > limit / FULL
                    || charge.saturating_sub(last.held) < limit / STEP)
                && swapped == 0
                && now < last.at + REREAD_AFTER
        };
        let held = match self.last.filter(is_current) {
            Some(last) => last.held.saturating_add(charge).saturating_sub(last.charge),
            None => {
                let memory = cgroup.memory().ok()?;
                let in_swap_alone = swapped.saturating_sub(memory.swap_cache);
                let held = memory.held(|total| kernel.held_of(total)).saturating_add(in_swap_alone);
                self.last.insert(FullReading { at: now, charge, held }).held
            }
        };
        let limit = limit.checked_add(swapped)?.checked_add(swap_left)?;
        Some((limit, held))
    }
}
