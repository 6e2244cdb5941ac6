//! How a node got here: the room over time, the pods that grew, and the victims. It is what charts draw.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::read::Dated;
use super::{Detail, Entry, Recording, Remedy};
use crate::api::{Accounting, EffectivePolicy, Level, Resource, Signal};
use crate::decide::{Event, Gauge};
use crate::model::{Moment, Pod, PodRef, Pods, Sample, Uid, UsageSnapshot};

/// The time is cut into at most this many steps, of whole seconds.
const MOST_STEPS: u64 = 600;
const MOST_GROWERS: usize = 5;
/// A pod has grown if it gained this share of the signal's capacity.
const LEAST_GROWTH_SHARE: u64 = 1000;
/// The host's figure is a difference of many, and so moves more.
const HOST_NOISE_FACTOR: u64 = 20;

/// Every curve has a value for each of `times`. It is `None` while there was no reading, or no such pod.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timeline {
    pub node: String,
    /// The policy that was in force at the end. Absent under the built-in defaults.
    pub policy: Option<String>,
    pub from: Timestamp,
    pub until: Timestamp,
    pub step_seconds: u64,
    /// When each step begins.
    pub times: Vec<Timestamp>,
    /// The one that came nearest to a threshold is first.
    pub signals: Vec<SignalTimeline>,
    pub victims: Vec<TimelineVictim>,
    /// The stretches that were recorded in full detail. The others have a reading about every minute.
    pub full_detail: Vec<(Timestamp, Timestamp)>,
    pub warnings: Vec<String>,
}

pub type Curve = Vec<Option<u64>>;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SignalTimeline {
    pub signal: Signal,
    /// `bytes`, `inodes` or `tasks`.
    pub unit: &'static str,
    pub capacity: u64,
    /// The least in each step, by the policy's accounting.
    pub available: Curve,
    pub soft: Curve,
    pub hard: Curve,
    /// What was in use outside the pods: the most in each step.
    pub host: Curve,
    /// Where its largest rise began and ended, if it grew.
    pub host_grew: Option<(u64, u64)>,
    /// Those that grew most, first beyond their requests.
    pub pods: Vec<PodTimeline>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodTimeline {
    #[serde(flatten)]
    pub pod: PodRef,
    pub request: u64,
    /// Its largest rise began and ended at these.
    pub grew_from: u64,
    pub grew_to: u64,
    /// The most in each step.
    pub usage: Curve,
}

#[derive(Debug, Serialize)]
pub struct TimelineVictim {
    pub time: Timestamp,
    #[serde(flatten)]
    pub remedy: Remedy,
}

impl SignalTimeline {
    /// The least room there was, in multiples of the highest threshold. `None` if the signal has none.
    pub fn tightness(&self) -> Option<f64> {
        let steps = self.available.iter().zip(self.soft.iter().zip(&self.hard));
        let ratios = steps.filter_map(|(room, (soft, hard))| {
            Some((*room)? as f64 / soft.or(*hard)?.max(1) as f64)
        });
        ratios.reduce(f64::min)
    }
}

/// The readings of one amount, at most one for each step.
#[derive(Default)]
struct Readings {
    steps: Vec<(usize, u64)>,
    /// The last one, which stands until the next.
    latest: u64,
    least: Option<u64>,
    rise: (u64, u64),
}

impl Readings {
    fn add(&mut self, step: usize, amount: u64, extreme: fn(u64, u64) -> u64) {
        match self.steps.last_mut() {
            Some((last, kept)) if *last >= step => *kept = extreme(*kept, amount),
            // Steps without a reading are drawn on a line from the last one, and not from the extreme.
            Some(&mut (last, kept)) if last + 1 < step && kept != self.latest => {
                self.steps.extend([(last + 1, self.latest), (step, amount)])
            }
            _ => self.steps.push((step, amount)),
        }
        self.latest = amount;
        let least = *self.least.insert(self.least.map_or(amount, |it| it.min(amount)));
        if amount - least > self.growth() {
            self.rise = (least, amount);
        }
    }

    fn growth(&self) -> u64 {
        self.rise.1 - self.rise.0
    }

    fn curve(&self, is_watched: &[bool]) -> Curve {
        let mut curve = vec![None; is_watched.len()];
        for (index, &(step, amount)) in self.steps.iter().enumerate() {
            let (next_step, next) =
                self.steps.get(index + 1).copied().unwrap_or((step + 1, amount));
            for between in (step..next_step).filter(|it| is_watched.get(*it) == Some(&true)) {
                let part = (between - step) as f64 / (next_step - step) as f64;
                curve[between] =
                    Some((amount as f64 + (next as f64 - amount as f64) * part) as u64);
            }
        }
        curve
    }
}

#[derive(Default)]
struct SignalReadings {
    capacity: u64,
    available: Readings,
    /// From each step on.
    thresholds: BTreeMap<usize, [Option<u64>; 2]>,
    host: Readings,
    pods: BTreeMap<Uid, (Arc<Pod>, Readings)>,
}

/// Follows the entries.
#[derive(Default)]
struct Follower {
    policy: Arc<EffectivePolicy>,
    pods: Arc<Pods>,
    signals: BTreeMap<Signal, SignalReadings>,
}

impl Follower {
    fn gauge(&self, signal: Signal) -> Gauge {
        let is_memory = signal.resource() == Resource::Memory;
        Gauge {
            signal,
            figure: if is_memory { self.policy.accounting } else { Accounting::Kernel },
        }
    }

    fn add_sample(&mut self, step: usize, sample: &Sample) {
        for (signal, reading) in &sample.readings {
            let Some(available) = reading.figure(self.gauge(*signal).figure) else { continue };
            let own = self.signals.entry(*signal).or_default();
            let policy = self.policy.signals.get(signal);
            own.capacity = reading.capacity;
            own.available.add(step, available, u64::min);
            own.thresholds
                .insert(step, Level::ALL.map(|it| policy?.threshold(it, reading.capacity)));
        }
    }

    fn add_snapshot(&mut self, step: usize, snapshot: &UsageSnapshot) {
        for signal in snapshot.sample.readings.keys() {
            let gauge = self.gauge(*signal);
            let own = self.signals.entry(*signal).or_default();
            // A pod that arrives while the node is watched begins with nothing.
            let least = (!own.host.steps.is_empty()).then_some(0);
            gauge.remainder(snapshot).into_iter().for_each(|it| own.host.add(step, it, u64::max));
            for (uid, pod) in self.pods.iter() {
                if let Some(usage) = gauge.usage(snapshot, uid) {
                    let fresh = || (Arc::clone(pod), Readings { least, ..Readings::default() });
                    own.pods.entry(Arc::clone(uid)).or_insert_with(fresh).1.add(
                        step,
                        usage,
                        u64::max,
                    );
                }
            }
        }
    }
}

impl Timeline {
    /// The last `since` of the recording, or all of it if it is shorter.
    pub fn of(recording: &Recording, since: Duration) -> Self {
        let (from, until) = ((recording.end() - since).max(recording.start()), recording.end());
        let step_seconds = until.duration_since(from).as_secs() / MOST_STEPS + 1;
        let step_of = |at: Moment| (at.duration_since(from).as_secs() / step_seconds) as usize;
        let (mut follower, mut victims) = (Follower::default(), Vec::new());
        for Dated { at, entry, detail } in recording.entries(from) {
            match entry {
                Entry::Engine(engine) => {
                    follower.policy = Arc::clone(&engine.inputs().policy);
                    follower.pods = Arc::clone(&engine.inputs().pods);
                }
                Entry::Event(Event::Rules { policy, .. }) => follower.policy = policy,
                Entry::Event(Event::Pods(pods)) => follower.pods = pods,
                _ if at < from => {}
                Entry::Event(Event::Sample(_, sample)) => follower.add_sample(step_of(at), &sample),
                Entry::Event(Event::Usage(_, snapshot)) => {
                    // A walk of the disks ends long after its sample, and in full detail there are later ones.
                    if detail == Detail::Overview {
                        follower.add_sample(step_of(at), &snapshot.sample);
                    }
                    follower.add_snapshot(step_of(at), &snapshot);
                }
                Entry::Remedy(remedy) => {
                    victims.push(TimelineVictim { time: recording.time_of(at), remedy })
                }
                _ => {}
            }
        }

        let spans = |detail| recording.spans(detail).into_iter().filter(|(_, end)| *end >= from);
        let mut is_watched = vec![false; step_of(until) + 1];
        spans(Detail::Overview)
            .for_each(|(start, end)| is_watched[step_of(start)..=step_of(end)].fill(true));
        let mut signals: Vec<_> = follower
            .signals
            .into_iter()
            .map(|(signal, it)| it.timeline(signal, &is_watched))
            .collect();
        let tightness = |it: &SignalTimeline| it.tightness().unwrap_or(f64::MAX);
        signals.sort_by(|a, b| tightness(a).total_cmp(&tightness(b)));
        let time = |at| recording.time_of(at);
        Self {
            node: recording.header().node.clone(),
            policy: follower.policy.name.clone(),
            from: time(from),
            until: time(until),
            step_seconds,
            times: (0..is_watched.len() as u64)
                .map(|it| time(from + Duration::from_secs(it * step_seconds)))
                .collect(),
            signals,
            victims,
            full_detail: spans(Detail::Full)
                .map(|(start, end)| (time(start.max(from)), time(end)))
                .collect(),
            warnings: recording.damage(),
        }
    }
}

impl SignalReadings {
    fn timeline(self, signal: Signal, is_watched: &[bool]) -> SignalTimeline {
        let least = (self.capacity / LEAST_GROWTH_SHARE).max(1);
        let mut grown: Vec<_> =
            self.pods.into_values().filter(|(_, it)| it.growth() >= least).collect();
        // On a busy node, every replacement grows from nothing to about its request.
        grown.sort_by_key(|(pod, it)| {
            let beyond_request = it.rise.1.saturating_sub(it.rise.0.max(pod.request(signal)));
            std::cmp::Reverse((beyond_request, it.growth()))
        });
        let pods = grown.into_iter().take(MOST_GROWERS).map(|(pod, readings)| PodTimeline {
            pod: pod.id.clone(),
            request: pod.request(signal),
            grew_from: readings.rise.0,
            grew_to: readings.rise.1,
            usage: readings.curve(is_watched),
        });
        let [soft, hard] = [0, 1].map(|level| {
            let at = |step| {
                self.thresholds.range(..=step).next_back()?.1[level].filter(|_| is_watched[step])
            };
            (0..is_watched.len()).map(at).collect()
        });
        SignalTimeline {
            signal,
            unit: signal.unit().name(),
            capacity: self.capacity,
            available: self.available.curve(is_watched),
            soft,
            hard,
            host: self.host.curve(is_watched),
            host_grew: (self.host.growth() >= least * HOST_NOISE_FACTOR).then_some(self.host.rise),
            pods: pods.collect(),
        }
    }
}
