//! What a piece of work costs, for work that is spaced out to keep to a share of a core.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The result, and the CPU time that it took. By the wall clock, work on a busy node would seem
/// many times as dear, and would be put off just when it is needed.
pub fn with_cost<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let began = clock_gettime(ClockId::ThreadCPUTime);
    let result = work();
    let cost = clock_gettime(ClockId::ThreadCPUTime) - began;
    (result, cost.try_into().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_has_a_cost_and_waiting_has_none() {
        let (_, of_work) = with_cost(|| (0..100_000u64).map(std::hint::black_box).sum::<u64>());
        assert!(of_work > Duration::ZERO);
        let wait = Duration::from_millis(500);
        let ((), of_waiting) = with_cost(|| std::thread::sleep(wait));
        assert!(of_waiting < wait, "{of_waiting:?}");
    }
}
