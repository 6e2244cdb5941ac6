//! Time that can be stored.

use std::ops::{Add, AddAssign, Sub};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// When the machine started. It is far from zero, so that "a day ago" exists on a new machine too.
const BOOT: Duration = Duration::from_hours(1000);

/// A reading of the machine's monotonic clock, in microseconds. Unlike an `Instant`, it means the
/// same to the next process, until the machine is restarted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(u64);

impl Moment {
    /// Not for the deciding core, which is told the time.
    pub fn now() -> Self {
        let since_boot = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
        Self::default() + BOOT + since_boot
    }

    /// Zero if `earlier` is later.
    pub fn duration_since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }

    pub fn elapsed(self) -> Duration {
        Self::now().duration_since(self)
    }

    /// The same moment by the wall clock, which shows `now`.
    pub fn by_clock(self, now: Timestamp) -> Timestamp {
        self.by_clock_of((Self::now(), now))
    }

    /// The same moment by a wall clock that showed `time` at `then`.
    pub fn by_clock_of(self, (then, time): (Self, Timestamp)) -> Timestamp {
        let ahead = time.checked_add(self.duration_since(then));
        ahead.and_then(|it| it.checked_sub(then.duration_since(self))).unwrap_or(time)
    }

    /// The time left until this moment, unless it has come.
    pub fn left_at(self, now: Self) -> Option<Duration> {
        (now < self).then(|| self.duration_since(now))
    }
}

fn micros(span: Duration) -> u64 {
    span.as_micros().try_into().unwrap_or(u64::MAX)
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(micros(span)))
    }
}

impl AddAssign<Duration> for Moment {
    fn add_assign(&mut self, span: Duration) {
        *self = *self + span;
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(micros(span)))
    }
}
