//! Turns the kernel's counters, which only ever rise, into "lately".

use std::time::Duration;

use crate::model::Moment;

/// Whether a cgroup runs into its own memory limit.
#[derive(Default)]
pub(super) struct LimitHits {
    count: Option<u64>,
    recent_until: Option<Moment>,
}

impl LimitHits {
    const RECENT: Duration = Duration::from_secs(15);
    /// Hits from before our first look may be days old or still coming. They count until a second
    /// look can tell, so that a pod's own stall is not taken for the node's just after a start.
    const UNDATED: Duration = Duration::from_secs(2);

    pub(super) fn are_recent(&mut self, count: Option<u64>, now: Moment) -> bool {
        if count > Some(self.count.unwrap_or(0)) {
            let lasts = if self.count.is_some() { Self::RECENT } else { Self::UNDATED };
            self.recent_until = Some(now + lasts);
        }
        self.count = count.or(self.count);
        self.recent_until.is_some_and(|until| now < until)
    }
}

/// Whether a cgroup reads back what reclaim took from it.
#[derive(Default)]
pub(super) struct Refaults {
    since: Option<(u64, Moment)>,
    recent_until: Option<Moment>,
    is_known: bool,
}

impl Refaults {
    const RECENT: Duration = Duration::from_secs(15);
    /// A rate over less time would be mostly chance.
    const LEAST_SPAN: Duration = Duration::from_millis(500);
    /// Any pod that reads files refaults a page now and then.
    const PAGES_PER_SECOND: f64 = 25.0;

    /// `None` until two looks can be compared.
    pub(super) fn are_recent(&mut self, count: Option<u64>, now: Moment) -> Option<bool> {
        let count = count?;
        let (then, at) = *self.since.get_or_insert((count, now));
        let span = now.duration_since(at);
        if span >= Self::LEAST_SPAN {
            if count.saturating_sub(then) as f64 >= Self::PAGES_PER_SECOND * span.as_secs_f64() {
                self.recent_until = Some(now + Self::RECENT);
            }
            (self.since, self.is_known) = (Some((count, now)), true);
        }
        self.is_known.then(|| self.recent_until.is_some_and(|until| now < until))
    }
}
