//! When something was read from the cluster, and how long ago that is.

use std::time::{Duration, Instant, SystemTime};

/// A moment by both clocks: the monotonic one stands still while a laptop sleeps, and the other
/// can be set back.
#[derive(Clone, Copy)]
pub struct ReadTime(Instant, SystemTime);

impl ReadTime {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    pub fn later_by(self, time: Duration) -> Self {
        Self(self.0 + time, self.1 + time)
    }

    pub fn age(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }

    pub fn age_millis(self) -> u64 {
        self.age().as_millis().try_into().unwrap_or(u64::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_sleep_nor_a_clock_that_is_set_back_hides_age() {
        let (ReadTime(instant, time), minute) = (ReadTime::now(), Duration::from_secs(60));
        assert!(ReadTime(instant, time - minute).age() >= minute);
        assert!(ReadTime(instant - minute, time + minute).age() >= minute);
    }
}
