//! Thins the events out to one *step* a minute: the latest of each kind, with rounded figures.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::api::{Signal, Unit};
use crate::decide::{Event, Feed, Inputs};
use crate::model::{DiskUsage, LimitReadings, Moment, Sample, Usage, UsageSnapshot};

/// Snapshots come every 30 s and a little, so every second one makes a step.
const STEP: Duration = Duration::from_secs(55);
/// While the overview takes more than its share of bytes.
const LONGEST_STEP: Duration = Duration::from_mins(10);
/// A signal that moves by this share makes a step at once, so that a short dip is not lost.
const NOTABLE_MOVE: u64 = 8;
const SHORTEST_STEP: Duration = Duration::from_secs(2);
const BYTES_UNIT: u64 = 256 << 10;

/// The kinds of events that stand until the next of their kind, in the order in which a step has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EventKind {
    Rules,
    Namespaces,
    Pods,
    Reserves,
    Proposals,
    DiskUsage,
    DiskSample,
    Usage,
    Limits,
}

impl EventKind {
    pub fn of(event: &Event) -> Option<Self> {
        match event {
            Event::Rules { .. } => Some(Self::Rules),
            Event::Namespaces(_) => Some(Self::Namespaces),
            Event::Pods(_) => Some(Self::Pods),
            Event::Reserves(_) => Some(Self::Reserves),
            Event::Proposals(_) => Some(Self::Proposals),
            Event::Usage(Feed::Disks, _) => Some(Self::DiskUsage),
            Event::Sample(Feed::Disks, _) => Some(Self::DiskSample),
            Event::Usage(Feed::Cgroups, _) => Some(Self::Usage),
            Event::Limits(_) => Some(Self::Limits),
            Event::Sample(Feed::Cgroups, _)
            | Event::Outcome(..)
            | Event::ResizeFailed(_)
            | Event::EarlierKill(_)
            | Event::EarlierSuggestion(_) => None,
        }
    }

    pub fn is_reading(self) -> bool {
        self >= Self::DiskUsage
    }
}

/// What an engine that was saved knows without being told again.
pub fn standing_events(inputs: &Inputs) -> [Event; 3] {
    let (policy, paused_by) = (Arc::clone(&inputs.policy), inputs.paused_by.clone());
    [
        Event::Rules { policy, is_new: inputs.policy_is_new, paused_by },
        Event::Namespaces(inputs.namespaces.clone()),
        Event::Pods(Arc::clone(&inputs.pods)),
    ]
}

#[derive(Default)]
pub struct Overview {
    /// Each with whether a step has had it.
    latest: BTreeMap<EventKind, (Event, bool)>,
    last_step: Option<Moment>,
    available: BTreeMap<Signal, u64>,
}

impl Overview {
    pub fn note(&mut self, event: Event) {
        self.latest.extend(EventKind::of(&event).map(|kind| (kind, (event, false))));
    }

    /// Whether this event should end a step.
    pub fn is_due(&self, event: &Event, is_over_share: bool, now: Moment) -> bool {
        let has_waited = |span| self.last_step.is_none_or(|last| now >= last + span);
        let has_moved = |sample: &Sample| {
            sample.readings.iter().any(|(signal, it)| {
                let before = self.available.get(signal);
                before.is_none_or(|before| before.abs_diff(it.available) > before / NOTABLE_MOVE)
            })
        };
        match event {
            Event::Usage(..) if is_over_share => has_waited(LONGEST_STEP),
            Event::Usage(feed, snapshot) => {
                (*feed == Feed::Cgroups && has_waited(STEP))
                    || (has_waited(SHORTEST_STEP) && has_moved(&snapshot.sample))
            }
            _ => false,
        }
    }

    /// What is new since the last step. The first step of a part is `whole`.
    pub fn step(&mut self, whole: bool, now: Moment) -> Vec<Event> {
        self.last_step = Some(now);
        let mut events = Vec::new();
        for (event, is_written) in self.latest.values_mut() {
            if !std::mem::replace(is_written, true) || whole {
                if let Event::Usage(_, snapshot) = event {
                    let readings = snapshot.sample.readings.iter();
                    self.available.extend(readings.map(|(signal, it)| (*signal, it.available)));
                }
                events.push(rounded(event));
            }
        }
        events
    }
}

fn round(bytes: u64) -> u64 {
    bytes.saturating_add(BYTES_UNIT / 2) / BYTES_UNIT * BYTES_UNIT
}

fn rounded(event: &Event) -> Event {
    match event {
        Event::Sample(feed, sample) => Event::Sample(*feed, rounded_sample(sample)),
        Event::Usage(feed, snapshot) => {
            let mut snapshot = UsageSnapshot::clone(snapshot);
            snapshot.sample = rounded_sample(&snapshot.sample);
            snapshot.pods.values_mut().for_each(round_usage);
            snapshot.containers.values_mut().flatten().for_each(|it| it.memory = round(it.memory));
            Event::Usage(*feed, Arc::new(snapshot))
        }
        Event::Limits(readings) => {
            let mut readings = LimitReadings::clone(readings);
            readings.all.iter_mut().for_each(|it| it.held = round(it.held));
            Event::Limits(readings)
        }
        event => event.clone(),
    }
}

fn rounded_sample(sample: &Sample) -> Sample {
    let mut sample = sample.clone();
    for (_, reading) in sample.readings.iter_mut().filter(|(it, _)| it.unit() == Unit::Bytes) {
        (reading.available, reading.swappable) =
            (round(reading.available), round(reading.swappable));
        reading.kubelet_available = reading.kubelet_available.map(round);
    }
    sample
}

fn round_usage(usage: &mut Usage) {
    (usage.memory, usage.working_set) = (usage.memory.map(round), usage.working_set.map(round));
    usage.swapped = round(usage.swapped);
    usage.stall.iter_mut().for_each(|stall| stall.avg10 = stall.avg10.floor());
    for disk in [&mut usage.nodefs, &mut usage.imagefs, &mut usage.containerfs, &mut usage.disk] {
        *disk = disk.map(|it| DiskUsage { bytes: round(it.bytes), ..it });
    }
}
