//! Which kinds are up to date, and when the watches of pods and nodes were down.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::controller::{after, before};

/// A watch that is down for less than this has only reconnected.
const OUTAGE: Duration = Duration::from_secs(10);
const MOST_SPANS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WatchedKind {
    Pods,
    Nodes,
    Leases,
    Namespaces,
    Budgets,
    Policies,
    Pauses,
    ApprovalPolicies,
    Maintenances,
    Suggestions,
    DaemonSets,
    Deployments,
    Autoscalers,
    Attachments,
    Volumes,
}

impl WatchedKind {
    pub const ALL: [Self; 15] = [
        Self::Pods,
        Self::Nodes,
        Self::Leases,
        Self::Namespaces,
        Self::Budgets,
        Self::Policies,
        Self::Pauses,
        Self::ApprovalPolicies,
        Self::Maintenances,
        Self::Suggestions,
        Self::DaemonSets,
        Self::Deployments,
        Self::Autoscalers,
        Self::Attachments,
        Self::Volumes,
    ];

    pub fn plural(self) -> &'static str {
        match self {
            Self::Pods => "pods",
            Self::Nodes => "nodes",
            Self::Leases => "leases",
            Self::Namespaces => "namespaces",
            Self::Budgets => "poddisruptionbudgets",
            Self::Policies => "evictionpolicies",
            Self::Pauses => "evictionpauses",
            Self::ApprovalPolicies => "approvalpolicies",
            Self::Maintenances => "nodemaintenances",
            Self::Suggestions => "evictionsuggestions",
            Self::DaemonSets => "daemonsets",
            Self::Deployments => "deployments",
            Self::Autoscalers => "horizontalpodautoscalers",
            Self::Attachments => "volumeattachments",
            Self::Volumes => "persistentvolumes",
        }
    }
}

/// What is known of the time before the watches began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CacheStart {
    /// No wait was under way, so times count as they are written.
    #[default]
    Fresh,
    /// The watches of an earlier leader may have been down for any length of time.
    NewLeader,
    /// Like `NewLeader`, and the API server was unreachable a moment ago.
    AfterOutage,
}

/// A kind whose cached objects are incomplete or out of date.
#[derive(Clone, Debug, PartialEq)]
pub struct StaleKind {
    pub kind: WatchedKind,
    /// `None` while a list is under way.
    pub error: Option<String>,
    was_listed: bool,
}

impl fmt::Display for StaleKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.error {
            Some(error) => write!(f, "cannot watch {}: {error}", self.kind.plural()),
            None => write!(f, "has not listed {}", self.kind.plural()),
        }
    }
}

#[derive(Default)]
pub struct Freshness {
    start: CacheStart,
    began: Timestamp,
    stale_kinds: BTreeMap<WatchedKind, StaleKind>,
    /// The spans without current pods and nodes, oldest first.
    unseen: VecDeque<(Timestamp, Timestamp)>,
    unseen_since: Option<Timestamp>,
    outage_ended: Option<Timestamp>,
}

impl Freshness {
    pub(super) fn unlisted(kinds: &[WatchedKind], start: CacheStart, now: Timestamp) -> Self {
        let stale_kind = |&kind| (kind, StaleKind { kind, error: None, was_listed: false });
        Self {
            start,
            began: now,
            stale_kinds: kinds.iter().map(stale_kind).collect(),
            unseen_since: Some(if start == CacheStart::Fresh { now } else { Timestamp::MIN }),
            ..Self::default()
        }
    }

    pub(super) fn set_stale(&mut self, kind: WatchedKind, error: Option<String>, since: Timestamp) {
        self.stale_kinds
            .entry(kind)
            .or_insert(StaleKind { kind, error: None, was_listed: true })
            .error = error;
        if matches!(kind, WatchedKind::Pods | WatchedKind::Nodes) {
            let last_end = self.unseen.back().map_or(Timestamp::MIN, |(_, end)| *end);
            self.unseen_since.get_or_insert(since.max(last_end));
        }
    }

    pub(super) fn set_current(&mut self, kind: WatchedKind, now: Timestamp) {
        self.stale_kinds.remove(&kind);
        let sees = self.stale_kind(&[WatchedKind::Pods, WatchedKind::Nodes]).is_none();
        let Some(since) = self.unseen_since.take_if(|_| sees) else { return };
        let was_outage = match self.unseen.is_empty() && since == Timestamp::MIN {
            true => self.start == CacheStart::AfterOutage || now >= after(self.began, OUTAGE),
            false => now >= after(since, OUTAGE),
        };
        self.outage_ended = was_outage.then_some(now).or(self.outage_ended);
        self.unseen.push_back((since, now));
        if self.unseen.len() > MOST_SPANS
            && let (Some((oldest, _)), Some(next)) =
                (self.unseen.pop_front(), self.unseen.front_mut())
        {
            next.0 = oldest;
        }
    }

    pub fn is_current(&self, kind: WatchedKind) -> bool {
        !self.stale_kinds.contains_key(&kind)
    }

    pub fn was_listed(&self, kind: WatchedKind) -> bool {
        self.stale_kinds.get(&kind).is_none_or(|stale_kind| stale_kind.was_listed)
    }

    /// One of the kinds that is not current. One that fails comes before one that is being listed.
    pub fn stale_kind(&self, kinds: &[WatchedKind]) -> Option<&StaleKind> {
        let stale_kinds = kinds.iter().filter_map(|kind| self.stale_kinds.get(kind));
        stale_kinds.min_by_key(|stale_kind| stale_kind.error.is_none())
    }

    /// For kinds that work can do without: one whose first list has neither ended nor failed.
    pub fn first_list(&self, kinds: &[WatchedKind]) -> Option<&StaleKind> {
        let mut stale_kinds = kinds.iter().filter_map(|kind| self.stale_kinds.get(kind));
        stale_kinds.find(|stale_kind| !stale_kind.was_listed && stale_kind.error.is_none())
    }

    pub(super) fn lists_after_outage(&self, kind: WatchedKind) -> bool {
        self.start == CacheStart::AfterOutage && !self.was_listed(kind)
    }

    pub(super) fn outage_ended(&self) -> Option<Timestamp> {
        self.outage_ended
    }

    /// Whether `length` has passed since `from`. Time in which pods or nodes could not be watched
    /// does not count.
    pub fn has_waited(&self, from: Timestamp, length: Duration, now: Timestamp) -> bool {
        let spans = self.unseen.iter().copied().chain(self.unseen_since.map(|since| (since, now)));
        let due = spans.fold(after(from, length), |due, (start, end)| {
            let unseen = end.duration_since(start.max(from)).try_into().unwrap_or_default();
            if start < due { after(due, unseen) } else { due }
        });
        now >= due
    }

    /// Like `has_waited`, for a wait of `length` that would end at `due`.
    pub fn has_passed(&self, due: Timestamp, length: Duration, now: Timestamp) -> bool {
        now >= due && self.has_waited(before(due, length), length, now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_second(seconds).unwrap()
    }

    fn end_of_a_minute_from(freshness: &Freshness, from: i64) -> Option<i64> {
        (0..2000).find(|now| freshness.has_waited(at(from), Duration::from_secs(60), at(*now)))
    }

    #[test]
    fn only_the_time_with_pods_and_nodes_in_sight_counts() {
        let mut freshness = Freshness::default();
        freshness.set_stale(WatchedKind::Volumes, None, at(0));
        freshness.set_stale(WatchedKind::Pods, None, at(100));
        freshness.set_stale(WatchedKind::Nodes, None, at(101));
        freshness.set_current(WatchedKind::Pods, at(150));
        assert_eq!(end_of_a_minute_from(&freshness, 90), None);
        freshness.set_current(WatchedKind::Nodes, at(200));
        let ends = [0, 90, 120, 300].map(|from| end_of_a_minute_from(&freshness, from));
        assert_eq!(ends, [60, 250, 260, 360].map(Some));
    }

    #[test]
    fn a_new_leader_begins_every_wait_anew() {
        for (start, end) in [(CacheStart::NewLeader, 1061), (CacheStart::Fresh, 60)] {
            let mut freshness = Freshness::unlisted(&[WatchedKind::Pods], start, at(1000));
            freshness.set_current(WatchedKind::Pods, at(1001));
            assert_eq!(end_of_a_minute_from(&freshness, 0), Some(end));
        }
    }
}
