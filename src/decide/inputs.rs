//! The latest that the engine has been told.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::tuning::{ByFeed, SAMPLE_LIFETIME, SNAPSHOT_LIFETIME};
use crate::api::{EffectivePolicy, Level, Mode, Resource, Signal};
use crate::model::{
    Moment, NoThrottle, NoticeChannels, Pod, Pods, Proposals, Reading, Sample, SelectedNamespaces,
    UsageSnapshot,
};

/// Where figures come from: cgroups are quick to read, disks are walked in the background.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Feed {
    Cgroups,
    Disks,
}

impl Feed {
    pub fn of(signal: Signal) -> Self {
        match signal.resource() {
            Resource::Memory | Resource::Pid => Self::Cgroups,
            Resource::Disk => Self::Disks,
        }
    }

    pub(super) fn span(self, spans: ByFeed) -> Duration {
        match self {
            Self::Cgroups => spans.cgroups,
            Self::Disks => spans.disks,
        }
    }
}

/// The latest figures of one feed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measured {
    pub sample: Option<Sample>,
    pub snapshot: Option<Arc<UsageSnapshot>>,
}

/// The memory that others keep free, as far as it is known.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Reserves {
    /// The kubelet's hard threshold.
    pub kubelet_threshold: Option<u64>,
    pub kernel_watermarks: Option<u64>,
}

/// Readings and proposals are not stored, since they are stale by the next start.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Inputs {
    pub policy: Arc<EffectivePolicy>,
    /// The policy was written just before the agent started, so it is held like any other change.
    pub policy_is_new: bool,
    pub paused_by: Vec<String>,
    /// Set while `containerLimits` only counts, because a change of policy has made a climb due.
    pub limits_held_until: Option<Moment>,
    /// Where bailiff's own pods run.
    pub own_namespace: String,
    pub pods: Arc<Pods>,
    /// Only while `containerLimits` has a `namespaceSelector`.
    pub namespaces: Option<Arc<SelectedNamespaces>>,
    /// The pods are process groups, which are never touched.
    #[serde(skip)]
    pub standalone: bool,
    #[serde(skip)]
    pub no_throttle: Option<NoThrottle>,
    #[serde(skip)]
    pub notice_channels: NoticeChannels,
    #[serde(skip)]
    pub cgroups: Measured,
    #[serde(skip)]
    pub disks: Measured,
    #[serde(skip)]
    pub proposals: Arc<Proposals>,
    #[serde(skip)]
    pub reserves: Reserves,
}

impl Inputs {
    pub fn is_paused(&self) -> bool {
        self.standalone || !self.paused_by.is_empty()
    }

    /// Why the throttle that the policy asks for cannot work here.
    pub fn missing_throttle(&self) -> Option<NoThrottle> {
        self.no_throttle.filter(|_| self.policy.longest_throttle.is_some())
    }

    /// The longest eviction notice that the pod gets before an order on these terms, if it gets any.
    pub fn notice_period(&self, pod: &Pod, mode: Mode, level: Level) -> Option<Duration> {
        self.policy.eviction_notice.filter(|_| {
            (mode, level) == (Mode::Enforce, Level::Soft)
                && pod.is_staying()
                && self.notice_channels.overlap(pod.notice_channels())
        })
    }

    pub fn measured(&self, feed: Feed) -> &Measured {
        match feed {
            Feed::Cgroups => &self.cgroups,
            Feed::Disks => &self.disks,
        }
    }

    pub(super) fn measured_mut(&mut self, feed: Feed) -> &mut Measured {
        match feed {
            Feed::Cgroups => &mut self.cgroups,
            Feed::Disks => &mut self.disks,
        }
    }

    /// The signal's value, unless it is missing or stale.
    pub(super) fn reading(&self, signal: Signal, now: Moment) -> Option<&Reading> {
        let feed = Feed::of(signal);
        let sample = self.measured(feed).sample.as_ref()?;
        let fresh = now.duration_since(sample.at) <= feed.span(SAMPLE_LIFETIME);
        sample.readings.get(&signal).filter(|_| fresh)
    }

    pub(super) fn latest_snapshot(&self, signal: Signal) -> Option<&UsageSnapshot> {
        self.measured(Feed::of(signal)).snapshot.as_deref()
    }

    /// The pods' usage, if it is recent enough to choose a victim by.
    pub(super) fn fresh_snapshot(&self, signal: Signal, now: Moment) -> Option<&UsageSnapshot> {
        let lifetime = Feed::of(signal).span(SNAPSHOT_LIFETIME);
        self.latest_snapshot(signal).filter(|it| now.duration_since(it.sample.at) <= lifetime)
    }
}
