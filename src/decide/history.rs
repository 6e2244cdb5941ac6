//! Who has grown: since the node was last calm, in the last minute, and lately.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use crate::api::{Accounting, Resource, Signal, Unit};
use crate::model::{Moment, Uid, UsageSnapshot};

/// Growth older than this is no longer "lately".
const LATELY: Duration = Duration::from_secs(300);
const CHECKPOINT_EVERY: Duration = Duration::from_secs(30);
const MAX_CHECKPOINTS: usize = 24;

/// One way of reading a census: a signal, and which of its figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gauge {
    pub signal: Signal,
    pub figure: Accounting,
}

/// Whether a figure is far from its threshold.
pub fn is_calm(available: u64, threshold: u64) -> bool {
    available / 2 >= threshold
}

impl Gauge {
    /// The same for gauges by which a pod's usage can be compared.
    pub fn measures(self) -> (Resource, Unit) {
        (self.signal.resource(), self.signal.unit())
    }

    pub fn available(self, census: &UsageSnapshot) -> Option<u64> {
        census.sample.readings.get(&self.signal)?.figure(self.figure)
    }

    pub fn usage(self, census: &UsageSnapshot, uid: &str) -> Option<u64> {
        census.pods.get(uid)?.of(self.signal, self.figure)
    }

    /// A lower bound is no ground to measure growth from: a better count would pass for growth.
    fn whole_usage(self, census: &UsageSnapshot, uid: &str) -> Option<u64> {
        census
            .pods
            .get(uid)
            .filter(|pod| pod.coverage == crate::model::Coverage::Whole)?
            .of(self.signal, self.figure)
    }

    /// A pod that was not there counts from zero. One that could not be read has no growth.
    pub fn growth(self, then: &UsageSnapshot, now: &UsageSnapshot, uid: &str) -> Option<i128> {
        let before = if then.pods.contains_key(uid) { self.whole_usage(then, uid)? } else { 0 };
        let after = if now.pods.contains_key(uid) { self.usage(now, uid)? } else { 0 };
        Some(i128::from(after) - i128::from(before))
    }

    /// How much more is in use than the pods' growth accounts for.
    pub fn outside_growth(self, then: &UsageSnapshot, now: &UsageSnapshot) -> i128 {
        let (Some(before), Some(after)) = (self.available(then), self.available(now)) else {
            return 0;
        };
        let departed = then.pods.keys().filter(|uid| !now.pods.contains_key(*uid));
        let by_pods: i128 =
            now.pods.keys().chain(departed).filter_map(|uid| self.growth(then, now, uid)).sum();
        i128::from(before) - i128::from(after) - by_pods
    }
}

#[derive(Debug)]
struct Checkpoint {
    census: Arc<UsageSnapshot>,
    available: u64,
}

#[derive(Debug)]
pub struct History {
    gauge: Gauge,
    /// The last census with twice the threshold, or else the first one.
    baseline: Arc<UsageSnapshot>,
    saw_calm: bool,
    /// First readings of the pods that were unreadable in the baseline.
    late: HashMap<Uid, u64>,
    checkpoints: VecDeque<Checkpoint>,
    /// The last three, however restless the node is.
    half_minutes: VecDeque<Arc<UsageSnapshot>>,
}

impl History {
    pub fn new(gauge: Gauge, census: &Arc<UsageSnapshot>) -> Self {
        Self {
            gauge,
            baseline: Arc::clone(census),
            saw_calm: false,
            late: HashMap::new(),
            checkpoints: VecDeque::new(),
            half_minutes: VecDeque::from([Arc::clone(census)]),
        }
    }

    pub fn record(&mut self, census: &Arc<UsageSnapshot>, available: u64, threshold: u64) {
        if is_calm(available, threshold) {
            *self = Self { saw_calm: true, ..Self::new(self.gauge, census) };
        } else {
            self.note_late_readings(census);
        }
        if self
            .half_minutes
            .back()
            .is_some_and(|last| census.sample.at.duration_since(last.sample.at) >= CHECKPOINT_EVERY)
        {
            self.half_minutes.push_back(Arc::clone(census));
            self.half_minutes.drain(..self.half_minutes.len().saturating_sub(3));
        }
        let age =
            |checkpoint: &Checkpoint| census.sample.at.duration_since(checkpoint.census.sample.at);
        let differs = |last: &Checkpoint| {
            last.available.abs_diff(available) > threshold / 16 || age(last) >= CHECKPOINT_EVERY
        };
        if self.checkpoints.back().is_none_or(differs) {
            self.checkpoints.push_back(Checkpoint { census: Arc::clone(census), available });
        }
        while self.checkpoints.len() > MAX_CHECKPOINTS
            || (self.checkpoints.len() > 2 && age(&self.checkpoints[0]) > LATELY)
        {
            self.checkpoints.pop_front();
        }
    }

    fn note_late_readings(&mut self, census: &UsageSnapshot) {
        for uid in self
            .baseline
            .pods
            .keys()
            .filter(|uid| self.gauge.whole_usage(&self.baseline, uid).is_none())
        {
            if let Some(usage) = self.gauge.whole_usage(census, uid) {
                self.late.entry(Arc::clone(uid)).or_insert(usage);
            }
        }
    }

    /// "Lately" begins just before the last eighth of a threshold was lost: measuring by loss and not by
    /// time treats a slow leak like a fast one.
    pub fn seen_from<'a>(
        &'a self,
        now: &'a UsageSnapshot,
        available: u64,
        threshold: u64,
    ) -> Past<'a> {
        let enough = available.saturating_add((threshold / 8).max(1));
        let start = self.checkpoints.iter().rfind(|checkpoint| checkpoint.available >= enough);
        let lately = start
            .or(self.checkpoints.front())
            .map_or(&self.baseline, |checkpoint| &checkpoint.census);
        Past {
            history: self,
            now,
            lately,
            a_minute_ago: self.half_minutes.front().unwrap_or(&self.baseline),
        }
    }

    /// How long the node has been watched, if it was short of room from the start.
    pub fn watched_only(&self, now: Moment) -> Option<Duration> {
        (!self.saw_calm).then(|| now.duration_since(self.baseline.sample.at))
    }
}

/// Growth over three spans of time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Growth {
    /// Since the node last had twice the threshold.
    pub since_calm: i128,
    pub last_minute: i128,
    pub lately: i128,
}

impl Growth {
    pub fn most(self) -> i128 {
        self.since_calm.max(self.lately)
    }
}

impl std::iter::Sum for Growth {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            since_calm: a.since_calm + b.since_calm,
            last_minute: a.last_minute + b.last_minute,
            lately: a.lately + b.lately,
        })
    }
}

/// The censuses that the latest one is compared with.
pub struct Past<'a> {
    history: &'a History,
    now: &'a UsageSnapshot,
    a_minute_ago: &'a UsageSnapshot,
    lately: &'a UsageSnapshot,
}

impl Past<'_> {
    pub fn growth_of(&self, uid: &str) -> Growth {
        let History { gauge, baseline, late, .. } = self.history;
        let since = |then| gauge.growth(then, self.now, uid);
        let since_first_reading =
            || Some(i128::from(gauge.usage(self.now, uid)?) - i128::from(*late.get(uid)?));
        Growth {
            since_calm: since(baseline).or_else(since_first_reading).unwrap_or(0),
            last_minute: since(self.a_minute_ago).unwrap_or(0),
            lately: since(self.lately).unwrap_or(0),
        }
    }

    pub fn departed(&self) -> u64 {
        let History { gauge, baseline, .. } = self.history;
        let gone = baseline.pods.keys().filter(|uid| !self.now.pods.contains_key(*uid));
        gone.filter_map(|uid| gauge.usage(baseline, uid)).fold(0, u64::saturating_add)
    }

    /// `unseen` is what victims have released, which only looks like the host's.
    pub fn outside_growth(&self, unseen: u64) -> Growth {
        let since = |then| self.history.gauge.outside_growth(then, self.now) - i128::from(unseen);
        Growth {
            since_calm: since(&self.history.baseline),
            last_minute: since(self.a_minute_ago),
            lately: since(self.lately),
        }
    }
}
