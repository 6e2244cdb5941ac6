//! What a recording holds.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{Level, Method, Mode};
use crate::decide::{Action, Announcement, Event, SavedEngine};
use crate::model::{Moment, PodRef, Source};

pub type NodeLabels = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    /// The first of each part.
    Header(Header),
    /// The second of each part in full detail.
    Engine(Box<SavedEngine>),
    Event(Event),
    /// What the event before it led to.
    Remedy(Remedy),
    /// The event before it crossed a threshold.
    Crossing,
    /// They say which policy of a file selects the node.
    NodeLabels(NodeLabels),
    /// Ends a download, so that a file which was cut between two blocks is known to be cut. From a
    /// `Tap`, it ends a part because entries were lost.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Detail {
    Overview,
    Full,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub node: String,
    /// The agent's.
    pub version: String,
    /// Where bailiff's own pods run.
    pub own_namespace: String,
    pub suggest_only: bool,
    pub detail: Detail,
    /// One moment by the entries' clock, and by the wall clock.
    pub clock: (Moment, Timestamp),
}

impl Header {
    pub fn time_of(&self, moment: Moment) -> Timestamp {
        moment.by_clock_of(self.clock)
    }
}

/// What the engine did to a pod, or in a dry run would have done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remedy {
    pub pod: PodRef,
    pub source: Source,
    pub level: Level,
    pub mode: Mode,
    pub kind: RemedyKind,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RemedyKind {
    Throttle,
    Resize,
    /// An eviction notice.
    Notify,
    #[serde(untagged)]
    Method(Method),
}

impl fmt::Display for RemedyKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Remedy {
    pub fn of(action: &Action) -> Option<Self> {
        let gentle = |kind, pod: &PodRef, source: &Source, reason: &String| Self {
            pod: pod.clone(),
            source: source.clone(),
            level: Level::Soft,
            mode: Mode::Enforce,
            kind,
            reason: reason.clone(),
        };
        match action {
            Action::Tell(Announcement::Named(order)) => Some(Self {
                level: order.level,
                mode: order.mode,
                ..gentle(
                    RemedyKind::Method(order.method),
                    &order.pod.id,
                    &order.source,
                    &order.reason,
                )
            }),
            Action::Tell(Announcement::Notified(order, _)) => {
                Some(gentle(RemedyKind::Notify, &order.pod.id, &order.source, &order.reason))
            }
            Action::Tell(Announcement::Throttled { pod, source, reason }) => {
                Some(gentle(RemedyKind::Throttle, &pod.id, source, reason))
            }
            Action::Resize(it) => {
                Some(gentle(RemedyKind::Resize, &it.pod.id, &Source::ContainerLimits, &it.reason))
            }
            _ => None,
        }
    }

    /// Whether the same happens to the same pod, in whatever words.
    pub fn has_effect_of(&self, other: &Self) -> bool {
        (&self.pod, self.mode, self.kind) == (&other.pod, other.mode, other.kind)
    }

    /// Such as `Kill (hard)` or `Evict (soft, dry run)`.
    pub fn action(&self) -> String {
        let mode = match self.mode {
            Mode::DryRun => ", dry run",
            Mode::Suggest => ", suggested",
            Mode::Enforce => "",
        };
        format!("{} ({}{mode})", self.kind, self.level.name())
    }
}
