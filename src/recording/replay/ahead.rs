//! Guesses the readings that another policy would have asked for, from those before and after.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crate::decide::{Event, Feed};
use crate::model::{DiskUsage, Moment, Reading, Sample, Usage, UsageSnapshot};
use crate::recording::Entry;
use crate::recording::read::Dated;

/// The agent reads each feed more often than this, so a later reading is from after a break.
const FURTHEST: Duration = Duration::from_mins(11);
const MOST_ENTRIES_AHEAD: usize = 4096;

/// The entries of a recording, with a view of the readings on both sides of the present one.
pub struct ReadingsAhead<I> {
    entries: I,
    ahead: VecDeque<Dated>,
    /// By feed.
    samples: [Option<Sample>; 2],
    snapshots: [Option<Arc<UsageSnapshot>>; 2],
}

impl<I: Iterator<Item = Dated>> ReadingsAhead<I> {
    pub fn new(entries: I) -> Self {
        let (ahead, samples, snapshots) = Default::default();
        Self { entries, ahead, samples, snapshots }
    }

    pub fn peek(&mut self, index: usize) -> Option<&Dated> {
        if index == self.ahead.len() {
            self.ahead.extend(self.entries.next());
        }
        self.ahead.get(index)
    }

    pub fn next(&mut self) -> Option<Dated> {
        let dated = self.ahead.pop_front().or_else(|| self.entries.next())?;
        match &dated.entry {
            Entry::Event(Event::Sample(feed, sample)) => {
                self.samples[*feed as usize] = Some(sample.clone())
            }
            Entry::Event(Event::Usage(feed, snapshot)) => {
                self.snapshots[*feed as usize] = Some(Arc::clone(snapshot));
                if *feed == Feed::Cgroups {
                    self.samples[*feed as usize] = Some(snapshot.sample.clone());
                }
            }
            _ => {}
        }
        Some(dated)
    }

    fn find<T>(&mut self, now: Moment, pick: impl Fn(&Event) -> Option<T>) -> Option<T> {
        for index in 0..MOST_ENTRIES_AHEAD {
            if let Entry::Event(event) =
                &self.peek(index).filter(|it| it.at <= now + FURTHEST)?.entry
                && let Some(found) = pick(event)
            {
                return Some(found);
            }
        }
        None
    }

    fn next_snapshot(&mut self, feed: Feed, now: Moment) -> Option<Arc<UsageSnapshot>> {
        self.find(now, |event| match event {
            Event::Usage(own, snapshot) if *own == feed => Some(Arc::clone(snapshot)),
            _ => None,
        })
    }

    /// How far apart the recorded figures of the pods are around `now`.
    pub fn spacing(&mut self, feed: Feed, now: Moment) -> Duration {
        let before = self.snapshots[feed as usize].as_ref().map_or(now, |it| it.sample.at);
        self.next_snapshot(feed, now).map_or(now, |it| it.sample.at).duration_since(before)
    }

    /// On the straight line between two samples. `None` in a break.
    pub fn sample(&mut self, feed: Feed, now: Moment) -> Option<Sample> {
        let next = self.find(now, |event| match event {
            Event::Sample(own, sample) if *own == feed => Some(sample.clone()),
            Event::Usage(Feed::Cgroups, it) if feed == Feed::Cgroups => Some(it.sample.clone()),
            _ => None,
        })?;
        let mut sample =
            self.samples[feed as usize].clone().filter(|it| next.at <= it.at + FURTHEST)?;
        let part = part_of_time(sample.at, now, next.at);
        for (signal, reading) in &mut sample.readings {
            if let Some(next) = next.readings.get(signal) {
                *reading = reading_between(reading, next, part);
            }
        }
        Some(Sample { at: now, ..sample })
    }

    /// The pods' figures that go with `sample`. They are as far from the last snapshot to the next as
    /// the node's figure is, so that a pod's growth is not taken for the host's.
    pub fn snapshot(&mut self, feed: Feed, sample: &Sample) -> Option<UsageSnapshot> {
        let next = self.next_snapshot(feed, sample.at);
        let last = self.snapshots[feed as usize].as_ref()?;
        let mut snapshot = UsageSnapshot { sample: sample.clone(), ..UsageSnapshot::clone(last) };
        if let Some(next) = next {
            let part = part_of_change(&last.sample, sample, &next.sample)
                .unwrap_or_else(|| part_of_time(last.sample.at, sample.at, next.sample.at));
            for (uid, later) in &next.pods {
                let usage = snapshot.pods.entry(Arc::clone(uid)).or_default();
                *usage = usage_between(usage, later, part);
            }
            snapshot.containers.clear();
        }
        Some(snapshot)
    }
}

fn part_of_time(before: Moment, now: Moment, after: Moment) -> f64 {
    let whole = after.duration_since(before).max(Duration::from_micros(1));
    now.duration_since(before).div_duration_f64(whole).min(1.0)
}

/// By the signal that changes most. `None` if none changes.
fn part_of_change(before: &Sample, now: &Sample, after: &Sample) -> Option<f64> {
    let changes = before.readings.iter().filter_map(|(signal, first)| {
        let change =
            |to: &Sample| Some(to.readings.get(signal)?.available as f64 - first.available as f64);
        let whole = change(after).filter(|it| *it != 0.0)?;
        Some((whole.abs() / first.available.max(1) as f64, change(now)? / whole))
    });
    changes.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, part)| part.clamp(0.0, 1.0))
}

fn between(before: u64, after: u64, part: f64) -> u64 {
    (before as f64 + (after as f64 - before as f64) * part).round() as u64
}

fn reading_between(before: &Reading, after: &Reading, part: f64) -> Reading {
    let kubelet = before.kubelet_available.zip(after.kubelet_available);
    let mut reading = Reading {
        available: between(before.available, after.available, part),
        kubelet_available: kubelet.map(|(before, after)| between(before, after, part)),
        ..*before
    };
    if let Some((stall, later)) = reading.stall.as_mut().zip(after.stall) {
        stall.total =
            stall.total.saturating_add(later.total.saturating_sub(stall.total).mul_f64(part));
    }
    reading
}

/// A pod that has no earlier figure is new, and began with nothing.
fn usage_between(before: &Usage, after: &Usage, part: f64) -> Usage {
    let amount = |old: Option<u64>, new: Option<u64>| {
        new.map(|new| between(old.unwrap_or(0), new, part)).or(old)
    };
    let disk = |old: Option<DiskUsage>, new: Option<DiskUsage>| {
        Some(DiskUsage {
            bytes: amount(old.map(|it| it.bytes), new.map(|it| it.bytes))?,
            inodes: amount(old.map(|it| it.inodes), new.map(|it| it.inodes))?,
        })
    };
    Usage {
        memory: amount(before.memory, after.memory),
        working_set: amount(before.working_set, after.working_set),
        tasks: amount(before.tasks, after.tasks),
        nodefs: disk(before.nodefs, after.nodefs),
        imagefs: disk(before.imagefs, after.imagefs),
        containerfs: disk(before.containerfs, after.containerfs),
        ..*before
    }
}
