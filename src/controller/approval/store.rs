//! All suggestions. Of a finished one only the name and the date are kept, and no pass visits it.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::entry::{EvictionResult, LeaderNotes, PodRead, StoreEntry};
use super::{after, before};
use crate::api::Phase;
use crate::cluster::{ObjectId, Suggestion};
use crate::model::Uid;

/// A minute, and the second that the API cuts off a timestamp.
const MINUTE: Duration = Duration::from_secs(61);
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// How one of the planner's steps ended.
#[derive(Debug)]
pub enum ApprovalResult {
    PodRead(PodRead),
    Detached,
    Written(Suggestion),
    /// The suggestion entered Evicting, and then this happened.
    Tried(Suggestion, EvictionResult),
    /// The suggestion has changed since this version.
    Outdated(u64),
    /// The call failed; a write may still have landed.
    Failed,
}

#[derive(Default)]
pub struct SuggestionStore {
    /// Open, or still in flight.
    pub active: HashMap<Uid, StoreEntry>,
    finished: HashMap<Uid, (Timestamp, ObjectId)>,
    by_age: BTreeSet<(Timestamp, Uid)>,
    evictions: BTreeSet<(Timestamp, Uid)>,
}

impl SuggestionStore {
    /// Takes in a version from the watch or from our own write, whichever comes first.
    pub fn observe(&mut self, suggestion: Suggestion) {
        let uid = suggestion.id.uid.clone();
        let known = self.active.get(&uid).map(|entry| entry.suggestion.version);
        let over = suggestion.phase().is_final() && suggestion.status.in_flight.is_none();
        if self.finished.contains_key(&uid) && !over || known >= Some(suggestion.version) {
            return;
        }
        let ended =
            suggestion.status.finished_at.as_ref().map_or(suggestion.created, |time| time.0);
        if suggestion.phase() == Phase::Evicted {
            self.evictions.insert((ended, uid.clone()));
        }
        let notes = self.active.remove(&uid).map(|entry| entry.notes).unwrap_or_default();
        if over {
            self.archive(suggestion.id, ended);
        } else {
            // A write that was made against an older version can no longer land.
            let claim = notes.claim.filter(|_| notes.busy);
            self.active.insert(
                uid,
                StoreEntry { suggestion, notes: LeaderNotes { retry_at: None, claim, ..notes } },
            );
        }
    }

    pub fn forget(&mut self, uid: &Uid) {
        self.active.remove(uid);
        if let Some((ended, _)) = self.finished.remove(uid) {
            self.by_age.remove(&(ended, uid.clone()));
        }
    }

    pub fn report(&mut self, uid: &Uid, report: ApprovalResult, now: Timestamp) {
        let Some(StoreEntry { suggestion, notes }) = self.active.get_mut(uid) else { return };
        notes.busy = false;
        if !matches!(report, ApprovalResult::Failed) {
            notes.claim = None;
        }
        match report {
            ApprovalResult::PodRead(read) => notes.read = Some(read),
            // The next read shows it.
            ApprovalResult::Detached => notes.read = None,
            ApprovalResult::Written(written) => self.observe(written),
            ApprovalResult::Tried(written, attempt) => {
                notes.read = None;
                notes.refusals += 1;
                if let EvictionResult::Refused(why) | EvictionResult::Unclear(why) = &attempt {
                    let pause = Duration::from_secs(1 << notes.refusals.min(6));
                    notes.wait = Some((why.clone(), after(now, pause)));
                }
                notes.attempt = Some((attempt, now));
                self.observe(written);
            }
            ApprovalResult::Outdated(version) if version < suggestion.version => {}
            ApprovalResult::Outdated(_) | ApprovalResult::Failed => {
                notes.retry_at = Some(after(now, RETRY_AFTER))
            }
        }
    }

    pub fn evictions_this_minute(&mut self, now: Timestamp) -> usize {
        while self.evictions.first().is_some_and(|(at, _)| *at <= before(now, MINUTE)) {
            self.evictions.pop_first();
        }
        self.evictions.len()
    }

    /// Hands out the oldest finished suggestion, if it is past its retention. The last minute's
    /// always stay, because a new leader reads the rate from them.
    pub fn next_to_prune(&mut self, retention: Duration, now: Timestamp) -> Option<ObjectId> {
        self.by_age.first().filter(|(ended, _)| *ended <= before(now, retention.max(MINUTE)))?;
        let (_, uid) = self.by_age.pop_first()?;
        self.finished.remove(&uid).map(|(_, id)| id)
    }

    pub fn archive(&mut self, id: ObjectId, ended: Timestamp) {
        self.forget(&id.uid);
        self.by_age.insert((ended, id.uid.clone()));
        self.finished.insert(id.uid.clone(), (ended, id));
    }
}
