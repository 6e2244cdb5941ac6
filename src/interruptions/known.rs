//! What the cloud has said so far, and what follows from it. It does no I/O and is told the time.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::notice::{InterruptionNotice, MetadataFeed, NoticeClass};
use super::poll::PollResult;
use super::server::PollError;
use crate::api::{InterruptionPolicy, Provider};

pub const MAX_NOTICES_PER_FEED: usize = 32;
const HOUR: Duration = Duration::from_secs(3600);
/// Compute Engine names no time for a stop, and gives from a minute to an hour. The drain starts at
/// once for the first case, and overrides no budget before the second requires it.
const UNDATED_STOP: Duration = HOUR;
/// No cloud announces a termination earlier. A time further off is waited for.
const TERMINATION_HORIZON: Duration = HOUR;
/// A machine that is still here so long after its time has outlived the notice.
const STALE_AFTER: Duration = HOUR;

#[derive(Clone, Debug)]
struct SeenNotice {
    notice: InterruptionNotice,
    first: Timestamp,
    last: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct FeedState {
    seen: Vec<SeenNotice>,
    /// Whether any poll has succeeded. Until then, the absence of a notice means nothing.
    was_read: bool,
    /// WithdrawalReason the last poll failed.
    pub fault: Option<PollError>,
    pub failures_in_a_row: u32,
}

impl FeedState {
    pub fn is_up(&self) -> bool {
        self.was_read && self.fault.is_none()
    }
}

/// What one notice calls for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeEffect {
    Drain {
        deadline: Option<Timestamp>,
    },
    Wait {
        until: Timestamp,
    },
    /// Starts no drain, but ends none either.
    NoChange,
    Advise,
    Stale,
}

#[derive(Clone, Debug)]
pub struct KnownNotices {
    pub provider: Provider,
    pub feeds: BTreeMap<MetadataFeed, FeedState>,
}

impl KnownNotices {
    pub fn new(provider: Provider) -> Self {
        let feeds = MetadataFeed::all_of(provider).iter().map(|&feed| (feed, FeedState::default()));
        Self { provider, feeds: feeds.collect() }
    }

    pub fn record(&mut self, feed: MetadataFeed, reading: PollResult, now: Timestamp) {
        let state = self.feeds.entry(feed).or_default();
        let mut old = std::mem::take(&mut state.seen);
        for mut notice in reading.notices {
            if state.seen.iter().any(|seen| seen.notice.is_same(&notice)) {
                continue;
            }
            let position = old.iter().position(|seen| seen.notice.is_same(&notice));
            let known = position.map(|index| old.remove(index));
            // Azure blanks the time once an event has started.
            notice.at = notice.at.or(known.as_ref().and_then(|seen| seen.notice.at));
            let first = known.map_or(now, |seen| seen.first);
            state.seen.push(SeenNotice { notice, first, last: now });
        }
        if reading.fault.is_some() {
            state.seen.append(&mut old);
            state.failures_in_a_row = state.failures_in_a_row.saturating_add(1);
        } else {
            (state.was_read, state.failures_in_a_row) = (true, 0);
        }
        state.fault = reading.fault;
        state.seen.sort_by_key(|seen| (seen.notice.class, seen.notice.at));
        state.seen.truncate(MAX_NOTICES_PER_FEED);
    }

    /// Whether a notice that is not here is known not to stand.
    pub fn is_complete(&self) -> bool {
        self.feeds.values().all(|feed| feed.was_read)
    }

    pub fn effects(
        &self,
        policy: &InterruptionPolicy,
    ) -> impl Iterator<Item = (&InterruptionNotice, NoticeEffect)> {
        let seen = self.feeds.values().flat_map(|feed| &feed.seen);
        seen.map(|seen| (&seen.notice, seen.effect(policy)))
    }
}

impl SeenNotice {
    /// Judged as of the last poll that showed it, so that nothing starts or ends on old news.
    fn effect(&self, policy: &InterruptionPolicy) -> NoticeEffect {
        let Self { notice, first, last } = self;
        let later = |time: Timestamp, by| time.checked_add(by).unwrap_or(Timestamp::MAX);
        let until = notice.until.or(notice.at.map(|at| later(at, STALE_AFTER)));
        let at_once = |period: Option<Duration>| NoticeEffect::Drain {
            deadline: period.map(|period| whole_seconds(later(*first, period))),
        };
        let (at, lead) = match (notice.class, notice.at) {
            (NoticeClass::Underway | NoticeClass::WarmPool, _) => return NoticeEffect::NoChange,
            _ if until.is_some_and(|until| *last > until) => return NoticeEffect::Stale,
            (NoticeClass::Advisory, _) if !policy.drain_on_advisory => return NoticeEffect::Advise,
            (NoticeClass::Advisory, None) => return at_once(None),
            (NoticeClass::ScaleIn, _) => return at_once(policy.scale_in_period),
            (NoticeClass::Termination, None) => return at_once(Some(policy.notice_period)),
            (NoticeClass::Planned, None) => return at_once(Some(UNDATED_STOP)),
            (NoticeClass::Termination, Some(at)) => (at, TERMINATION_HORIZON),
            // This agent may be here because the restart is over.
            (NoticeClass::Planned, Some(at)) if at < *first => return NoticeEffect::NoChange,
            (NoticeClass::Planned | NoticeClass::Advisory, Some(at)) => (at, policy.lead_time),
        };
        let start = at.checked_sub(lead).unwrap_or(Timestamp::MIN);
        if *last < start {
            return NoticeEffect::Wait { until: whole_seconds(start) };
        }
        NoticeEffect::Drain {
            deadline: (notice.class != NoticeClass::Advisory).then_some(whole_seconds(at)),
        }
    }
}

/// As the API server keeps a time.
fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
