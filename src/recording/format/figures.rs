//! The events that are readings, as tables. No figure that a decision uses is lost.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::Malformed;
use super::table::{LastTable, Names, Table};
use crate::api::Signal;
use crate::decide::{Event, Feed};
use crate::model::{
    ContainerUsage, Coverage, DiskUsage, LimitReading, LimitReadings, Moment, Reading, Sample,
    Stall, Usage, UsageSnapshot,
};

/// A part of any agent has far fewer rows. It bounds the work that a forged file can cause.
const MOST_ROWS: usize = 5_000_000;

/// A sample has `signals`, a snapshot also `pods` and `containers`, and a reading of the limits `limits`.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Figures {
    /// How long before the entry's time they were read.
    #[prost(sint64, tag = "1")]
    age_micros: i64,
    #[prost(bool, tag = "2")]
    of_disks: bool,
    #[prost(message, optional, tag = "3")]
    signals: Option<Table>,
    #[prost(message, optional, tag = "4")]
    pods: Option<Table>,
    #[prost(message, optional, tag = "5")]
    containers: Option<Table>,
    #[prost(bool, tag = "6")]
    has_unseen_use: bool,
    #[prost(message, optional, tag = "7")]
    limits: Option<Table>,
}

#[derive(Default)]
struct TablesOfFeed {
    signals: LastTable<7>,
    pods: LastTable<14>,
    containers: LastTable<1>,
}

/// The last table of each kind.
#[derive(Default)]
pub struct Tables {
    names: Names,
    feeds: [TablesOfFeed; 2],
    limits: LastTable<2>,
    rows_read: usize,
}

impl Tables {
    /// `None` if the event is no reading.
    pub fn write(&mut self, event: &Event, now: Moment) -> Option<Figures> {
        let age = |at| micros(now).wrapping_sub(micros(at)) as i64;
        let (feed, sample, snapshot) = match event {
            Event::Sample(feed, sample) => (feed, sample, None),
            Event::Usage(feed, snapshot) => (feed, &snapshot.sample, Some(snapshot)),
            Event::Limits(LimitReadings { at, all }) => {
                let rows = all.iter().map(|LimitReading { pod, container, limit, held }| {
                    ((&**pod, container.as_deref().unwrap_or_default()), [*limit, *held])
                });
                let limits = Some(self.limits.write(&Vec::from_iter(rows), &mut self.names));
                return Some(Figures { age_micros: age(*at), limits, ..Figures::default() });
            }
            _ => return None,
        };
        let of_disks = *feed == Feed::Disks;
        let (tables, names) = (&mut self.feeds[usize::from(of_disks)], &mut self.names);
        let rows = sample.readings.iter().map(|(signal, it)| ((signal.name(), ""), signal_row(it)));
        let signals = Some(tables.signals.write(&Vec::from_iter(rows), names));
        let mut figures =
            Figures { age_micros: age(sample.at), of_disks, signals, ..Figures::default() };
        if let Some(snapshot) = snapshot {
            let mut pods: Vec<_> =
                snapshot.pods.iter().map(|(uid, usage)| ((&**uid, ""), pod_row(usage))).collect();
            pods.sort_unstable_by_key(|(key, _)| *key);
            let mut containers: Vec<_> = (snapshot.containers.iter())
                .flat_map(|(uid, all)| all.iter().map(|it| ((&**uid, &*it.name), [it.memory])))
                .collect();
            containers.sort_by_key(|((uid, _), _)| *uid);
            figures.pods = Some(tables.pods.write(&pods, names));
            figures.containers = Some(tables.containers.write(&containers, names));
            figures.has_unseen_use = snapshot.has_unseen_use;
        }
        Some(figures)
    }

    pub fn read(&mut self, figures: Figures, now: Moment) -> Result<Event, Malformed> {
        if self.rows_read > MOST_ROWS {
            return Err(Malformed::TooManyFigures);
        }
        let at = moment(micros(now).wrapping_sub(figures.age_micros as u64));
        let (tables, names) = (&mut self.feeds[usize::from(figures.of_disks)], &mut self.names);
        if let Some(table) = figures.limits {
            let rows = self.limits.read(table, names)?;
            self.rows_read += rows.len();
            let all = rows.map(|((pod, container), [limit, held])| LimitReading {
                pod: Arc::clone(pod),
                container: (!container.is_empty()).then(|| container.to_string()),
                limit,
                held,
            });
            return Ok(Event::Limits(LimitReadings { at, all: all.collect() }));
        }
        let feed = if figures.of_disks { Feed::Disks } else { Feed::Cgroups };
        let rows = tables.signals.read(figures.signals.ok_or(Malformed::Table)?, names)?;
        self.rows_read += rows.len();
        let readings =
            rows.filter_map(|((name, _), row)| Some((Signal::from_name(name)?, reading(row))));
        let sample = Sample { at, readings: readings.collect() };
        let Some(table) = figures.pods else { return Ok(Event::Sample(feed, sample)) };

        let rows = tables.pods.read(table, names)?;
        self.rows_read += rows.len();
        let pods = rows.map(|((uid, _), row)| (Arc::clone(uid), usage(row))).collect();
        let mut containers = HashMap::<_, Vec<_>>::new();
        let rows = tables.containers.read(figures.containers.unwrap_or_default(), names)?;
        self.rows_read += rows.len();
        for ((uid, name), [memory]) in rows {
            let container = ContainerUsage { name: name.to_string(), memory };
            containers.entry(Arc::clone(uid)).or_default().push(container);
        }
        let has_unseen_use = figures.has_unseen_use;
        Ok(Event::Usage(feed, Arc::new(UsageSnapshot { sample, pods, containers, has_unseen_use })))
    }
}

pub fn micros(moment: Moment) -> u64 {
    moment.duration_since(Moment::default()).as_micros() as u64
}

pub fn moment(micros: u64) -> Moment {
    Moment::default() + Duration::from_micros(micros)
}

/// The first is the lowest bit.
fn bits<const COUNT: usize>(flags: [bool; COUNT]) -> u64 {
    flags.into_iter().rev().fold(0, |all, flag| all << 1 | u64::from(flag))
}

fn flags<const COUNT: usize>(bits: u64) -> [bool; COUNT] {
    std::array::from_fn(|index| bits >> index & 1 == 1)
}

fn signal_row(reading: &Reading) -> [u64; 7] {
    let Reading { capacity, available, swappable, kubelet_available, stall, pods_only } = *reading;
    let Stall { avg10, total } = stall.unwrap_or_default();
    [
        bits([kubelet_available.is_some(), stall.is_some(), pods_only]),
        capacity,
        available,
        swappable,
        kubelet_available.unwrap_or(0),
        avg10.to_bits().into(),
        total.as_nanos() as u64,
    ]
}

fn reading([bits, capacity, available, swappable, kubelet, avg10, total]: [u64; 7]) -> Reading {
    let [has_kubelet, has_stall, pods_only] = flags(bits);
    let stall = Stall { avg10: f32::from_bits(avg10 as u32), total: Duration::from_nanos(total) };
    Reading {
        capacity,
        available,
        swappable,
        kubelet_available: has_kubelet.then_some(kubelet),
        stall: has_stall.then_some(stall),
        pods_only,
    }
}

fn pod_row(usage: &Usage) -> [u64; 14] {
    let Usage {
        memory,
        swapped,
        working_set,
        tasks,
        stall,
        at_limit,
        nodefs,
        imagefs,
        containerfs,
        disk,
        coverage,
        refaulting,
        // Only plugins are told these, and their proposals are recorded.
        rss: _,
        cpu_time: _,
    } = *usage;
    let bits = bits([
        memory.is_some(),
        working_set.is_some(),
        tasks.is_some(),
        stall.is_some(),
        nodefs.is_some(),
        imagefs.is_some(),
        containerfs.is_some(),
        disk.is_some(),
        at_limit,
        refaulting.is_some(),
        refaulting == Some(true),
        coverage == Coverage::Unreadable,
        coverage == Coverage::TooManyFiles,
    ]);
    let [nodefs, imagefs, containerfs, disk] =
        [nodefs, imagefs, containerfs, disk].map(Option::unwrap_or_default);
    let memory = memory.unwrap_or(0);
    [
        bits,
        memory,
        swapped,
        // The two mostly move together.
        working_set.unwrap_or(0).wrapping_sub(memory),
        tasks.unwrap_or(0),
        stall.unwrap_or_default().avg10.to_bits().into(),
        nodefs.bytes,
        nodefs.inodes,
        imagefs.bytes,
        imagefs.inodes,
        containerfs.bytes,
        containerfs.inodes,
        disk.bytes,
        disk.inodes,
    ]
}

fn usage([bits, memory, swapped, beyond_memory, tasks, avg10, disks @ ..]: [u64; 14]) -> Usage {
    let [has_memory, has_working_set, has_tasks, has_stall, rest @ ..] = flags::<13>(bits);
    let [has_disk @ .., at_limit, knows_refaults, refaulting, is_unreadable, has_too_many] = rest;
    let [nodefs, imagefs, containerfs, disk] = std::array::from_fn(|it| {
        has_disk[it].then_some(DiskUsage { bytes: disks[it * 2], inodes: disks[it * 2 + 1] })
    });
    Usage {
        memory: has_memory.then_some(memory),
        swapped,
        working_set: has_working_set.then_some(memory.wrapping_add(beyond_memory)),
        tasks: has_tasks.then_some(tasks),
        stall: has_stall.then(|| Stall { avg10: f32::from_bits(avg10 as u32), ..Stall::default() }),
        at_limit,
        nodefs,
        imagefs,
        containerfs,
        disk,
        coverage: match (is_unreadable, has_too_many) {
            (true, _) => Coverage::Unreadable,
            (_, true) => Coverage::TooManyFiles,
            _ => Coverage::Whole,
        },
        refaulting: knows_refaults.then_some(refaulting),
        rss: None,
        cpu_time: None,
    }
}
