//! For one level: what each party holds and answers for, and whether it may be taken.

use std::sync::Arc;
use std::time::Duration;

use crate::api::{Level, Unit, show_duration};
use crate::decide::blame::Blame;
use crate::decide::detect::LevelView;
use crate::decide::history::{NodeHistory, PodHistory};
use crate::decide::tuning::{CRITICAL_SHARE, MOST_NOISE, NOISE_SHARE, NOTABLE_SHARE};
use crate::model::{Coverage, Exemption, Pod, Protected};

/// Why a pod cannot be taken.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Exclusion {
    #[error("exempt: {0}")]
    Exempt(Exemption),
    #[error("protected: {0}")]
    Protected(Protected),
    #[error("backed off for {}: its workload's replacements keep landing here", rounded_up(.0))]
    BackedOff(Duration),
    #[error("blocked: {0}")]
    Blocked(String),
    #[error("its suggestion was denied; not asked again for {}", rounded_up(.0))]
    Denied(Duration),
    #[error("finished")]
    Finished,
    #[error("no reading")]
    Unmeasured,
}

fn rounded_up(left: &Duration) -> String {
    show_duration(Duration::from_secs(left.as_secs() + 1))
}

/// What keeps a pod here that should be on its way out. Each completes "POD ... and holds 1Gi".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Delay {
    #[error("is waiting for approval{}", .0.as_ref().map(|name| format!(" (suggestion {name})")).unwrap_or_default())]
    Approval(Option<String>),
    #[error("has an eviction notice")]
    Notified,
    #[error("is waiting for the API server to evict it")]
    ApiServer,
    #[error("cannot be evicted ({0})")]
    Blocked(String),
    #[error("is still terminating")]
    Terminating,
    #[error("was killed")]
    Killed,
    #[error("could not be killed")]
    NotKilled,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Eligibility {
    /// A weaker order for this resource has named it already, so it goes first.
    Named,
    Open,
    /// At the hard level: may be the culprit, and otherwise ranks last.
    LastResort(Exclusion),
    Excluded(Exclusion),
    /// What it holds is counted as free.
    Leaving,
    /// It should go and has not. With `for_this`, it is to make room in this resource.
    Overdue {
        delay: Delay,
        for_this: bool,
    },
}

impl Eligibility {
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Named | Self::Open | Self::LastResort(_))
    }
}

#[derive(Clone, Debug)]
pub struct CandidatePod<'a> {
    pub pod: &'a Arc<Pod>,
    pub history: Option<&'a PodHistory>,
    pub eligibility: Eligibility,
    pub blame: Blame<'a>,
    pub coverage: Coverage,
    /// What it held when other pods went in its place.
    pub spared_at: Option<f64>,
}

impl CandidatePod<'_> {
    pub fn usage(&self) -> f64 {
        self.blame.usage
    }

    pub fn is_over_request(&self) -> bool {
        self.blame.excess() > 0.0
    }

    pub fn is(&self, other: &CandidatePod) -> bool {
        self.pod.uid() == other.pod.uid()
    }
}

/// What is in use beyond the pods' figures.
#[derive(Clone, Copy, Debug)]
pub struct Remainder<'a> {
    pub blame: Blame<'a>,
    /// Otherwise some of it may be a pod's, and it is called unattributed.
    pub is_host: bool,
}

#[derive(Debug)]
pub struct Candidates<'a> {
    /// Its `available` is the real figure, with nothing credited.
    pub view: LevelView,
    pub pods: Vec<CandidatePod<'a>>,
    pub remainder: Remainder<'a>,
    pub node: &'a NodeHistory,
    /// What all pods together hold beyond their normal.
    pub pods_above_normal: f64,
    /// What will be available once earlier victims have gone.
    pub expected: f64,
    pub crossed_for: Duration,
    /// The node was already short when it was first seen.
    pub past_unknown: bool,
    pub reclaiming: bool,
    /// How old the pods' figures are.
    pub age: Duration,
}

impl Candidates<'_> {
    pub fn threshold(&self) -> f64 {
        self.view.threshold as f64
    }

    pub fn noise(&self) -> f64 {
        let most = if self.view.gauge.signal.unit() == Unit::Bytes { MOST_NOISE } else { f64::MAX };
        (self.threshold() * NOISE_SHARE).clamp(1.0, most)
    }

    pub fn notable(&self) -> f64 {
        (self.threshold() * NOTABLE_SHARE).max(1.0)
    }

    /// What may still be lost while bailiff waits for better evidence.
    pub fn room_to_wait(&self) -> f64 {
        self.expected - self.threshold() * CRITICAL_SHARE
    }

    pub fn is_critical(&self) -> bool {
        self.room_to_wait() <= 0.0
    }

    pub fn is_crossed(&self) -> bool {
        self.expected < self.threshold()
    }

    /// What is missing of the threshold and `minimumReclaim`.
    pub fn gap(&self) -> f64 {
        self.view.target() as f64 - self.expected
    }

    /// What victims must free. No pod is evicted for what may be measuring noise.
    pub fn need(&self) -> f64 {
        self.gap() - self.noise()
    }

    pub fn show(&self, amount: f64) -> String {
        self.view.gauge.signal.unit().show(amount as u64)
    }

    /// Whether the level may take this pod at all.
    pub fn may_take(&self, pod: &CandidatePod) -> bool {
        let is_fair = self.view.level == Level::Hard || pod.is_over_request() || pod.pod.finished;
        pod.eligibility.is_open() && is_fair && pod.usage() > 0.0
    }
}
