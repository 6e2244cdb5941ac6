//! Whether a container is on its way to its own memory limit.

use std::iter::successors;
use std::time::Duration;

use crate::api::ContainerLimitsPolicy;
use crate::decide::history::LimitHistory;
use crate::decide::tuning::*;

/// Even growth, beyond all that was held before, which does not level off below the limit.
#[derive(Clone, Copy, Debug)]
pub struct Climb {
    pub gained: f64,
    pub lasted: Duration,
    pub time_left: Duration,
}

/// What the peak has gained in each quarter of a time.
struct Quarters {
    lasted: Duration,
    gains: [f64; 4],
}

impl Quarters {
    /// The time in which the last `amount` was gained.
    fn of(past: &LimitHistory, amount: f64) -> Option<Self> {
        let lasted = past.age_of(past.peak() - amount)?.max(SHORTEST_CLIMB);
        let peaks = [4, 3, 2, 1, 0].map(|quarters| past.peak_before(lasted * quarters / 4));
        Some(Self { lasted, gains: [0, 1, 2, 3].map(|it| peaks[it + 1] - peaks[it]) })
    }

    fn is_even(&self) -> bool {
        let mean = self.gains.iter().sum::<f64>() / 4.0;
        self.gains.iter().all(|gain| *gain >= mean * LEAST_QUARTER_SHARE)
            && self.gains[3] >= mean * FADED_CLIMB_SHARE
    }
}

impl Climb {
    /// The part that is judged has covered as much as is still left, so a container must have come
    /// halfway before it counts. Growth in steps is even only over more, up to all since the warm-up.
    pub fn of(past: &LimitHistory) -> Option<Self> {
        let (peak, room) = (past.peak(), past.room());
        let least = room.max(past.limit as f64 * LEAST_CLIMB_SHARE);
        let is_in_steps = past.last_step() >= least / 4.0;
        let most = past.warm_peak.filter(|_| is_in_steps).map_or(0.0, |warm| peak - warm as f64);
        let more = |amount: &f64| (*amount < most).then(|| most.min(amount * 2.0));
        let mut parts = successors(Some(least), more).map_while(|it| Quarters::of(past, it));
        let Quarters { lasted, gains } = parts.find(Quarters::is_even)?;
        let (earlier, later) = (gains[0] + gains[1], gains[2] + gains[3]);
        let gained = earlier + later;

        // If each half adds a fixed share of the one before, later² / (earlier - later) is still to come.
        let goes_on = later * later > (earlier - later) * room * OVERSHOOT_FACTOR;
        let still_holds = past.held as f64 >= peak - gained / 4.0;
        let time_left =
            Duration::try_from_secs_f64(room / later * lasted.as_secs_f64() / 2.0).ok()?;
        (lasted <= past.watched() && goes_on && still_holds).then_some(Self {
            gained,
            lasted,
            time_left,
        })
    }

    /// What a throttled container has done lately. Its speed keeps falling, so it has at least this long.
    pub fn held_back(past: &LimitHistory) -> Self {
        let gained = past.peak() - past.peak_before(SAMPLE_SLOWEST);
        let time_left = Duration::try_from_secs_f64(past.room() / gained).unwrap_or(Duration::MAX);
        Self {
            gained,
            lasted: SAMPLE_SLOWEST,
            time_left: time_left.clamp(THROTTLE_BUYS_AT_LEAST, THROTTLE_BUYS_AT_MOST),
        }
    }

    /// Whether it is time to end the container.
    pub fn is_due(
        &self,
        past: &LimitHistory,
        policy: &ContainerLimitsPolicy,
        grace: Duration,
    ) -> bool {
        let is_near = past.room() < (policy.threshold.of(past.limit) as f64).max(past.last_step());
        let is_soon = self.time_left <= policy.lead_time.saturating_add(grace);
        let is_excused = !past.is_warm() && past.room() >= past.limit as f64 * WARM_UP_ROOM_SHARE;
        (is_near || is_soon) && !is_excused
    }
}

/// How long until the limit should be read again.
pub fn read_within(past: &LimitHistory) -> Duration {
    let lately = past.peak() - past.peak_before(SAMPLE_SLOWEST);
    let time_left = Duration::try_from_secs_f64(past.room() / lately).unwrap_or(Duration::MAX);
    // A pause ends a warm-up, so it must not be slept through.
    let slowest = if past.is_warm() { LIMITS_READ_SLOWEST } else { SAMPLE_SLOWEST };
    (time_left / READINGS_PER_TIME_LEFT).clamp(LIMITS_READ_FASTEST, slowest)
}
