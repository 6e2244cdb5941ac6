//! Turns readings of the counters into rates. Pure.

use std::collections::BTreeMap;

use super::kernel::{CgroupCounters, CgroupOwner, DeviceNumber, IoFigures, IoReading};

/// A cgroup that reaches this share of its own `io.max` may be waiting for that limit.
const NEAR_IO_MAX: f64 = 0.5;
/// A cgroup thrashes if it waits for memory for this share of the time,
const THRASHING_STALL: f64 = 0.1;
/// or if paging is this share of the bytes that it moves. The kernel reports few such waits.
const THRASHING_BYTES: f64 = 0.5;

pub struct IoRates {
    /// Of stacked devices, only the lowest at which the kernel still knows whose I/O it is. That
    /// is where two volumes on one disk compete.
    pub disks: BTreeMap<DeviceNumber, DiskRates>,
    pub cgroups: BTreeMap<CgroupOwner, CgroupRates>,
}

/// In each second.
#[derive(Clone, Copy, Default)]
pub struct IoTraffic {
    pub bytes: f64,
    pub operations: f64,
}

pub struct DiskRates {
    pub name: String,
    pub traffic: IoTraffic,
    /// The mean time of a request, with its time in the queue.
    pub latency_seconds: f64,
    pub mean_requests_in_flight: f64,
}

pub struct CgroupRates {
    /// The share of the time in which some task waited for I/O, on whichever disk.
    pub stall: f64,
    pub traffic: BTreeMap<DeviceNumber, IoTraffic>,
    pub is_at_io_max: bool,
    pub is_thrashing: bool,
    pub is_at_memory_limit: bool,
}

impl IoRates {
    /// `None` until two readings lie apart.
    pub fn over(readings: &[IoReading]) -> Option<Self> {
        let (first, last) = (readings.first()?, readings.last()?);
        let seconds = Some(last.uptime - first.uptime).filter(|seconds| *seconds > 0.0)?;
        let rate = |then: u64, now: u64| now.saturating_sub(then) as f64 / seconds;
        let cgroups = last.cgroups.iter().filter_map(|(owner, now)| {
            // A newcomer counts from its first reading.
            let then = readings.iter().find_map(|reading| reading.cgroups.get(owner))?;
            Some((owner.clone(), CgroupRates::between(then, now, rate)))
        });
        let cgroups: BTreeMap<_, _> = cgroups.collect();
        let is_charged =
            |disk: &DeviceNumber| cgroups.values().any(|it| it.on(disk).operations > 0.0);
        let lowest = last.disks.iter().filter(|(_, disk)| !disk.below.iter().any(is_charged));
        let disks = lowest.filter_map(|(number, now)| {
            let then = first.disks.get(number)?;
            let requests = rate(then.requests, now.requests);
            let in_flight = rate(then.request_millis, now.request_millis) / 1e3;
            let disk = DiskRates {
                name: now.name.clone(),
                traffic: IoTraffic {
                    bytes: rate(then.bytes, now.bytes),
                    operations: rate(then.operations, now.operations),
                },
                latency_seconds: if requests > 0.0 { in_flight / requests } else { 0.0 },
                mean_requests_in_flight: in_flight,
            };
            Some((number.clone(), disk))
        });
        Some(Self { disks: disks.collect(), cgroups })
    }
}

impl CgroupRates {
    fn between(
        then: &CgroupCounters,
        now: &CgroupCounters,
        rate: impl Fn(u64, u64) -> f64,
    ) -> Self {
        let moved = |disk: &DeviceNumber| -> IoFigures<f64> {
            let [then, now] = [then, now].map(|it| it.moved.get(disk).copied().unwrap_or_default());
            std::array::from_fn(|figure| rate(then[figure], now[figure]))
        };
        let traffic = now.moved.keys().map(|disk| {
            let [read, written, reads, writes] = moved(disk);
            (disk.clone(), IoTraffic { bytes: read + written, operations: reads + writes })
        });
        let traffic: BTreeMap<_, _> = traffic.collect();
        let is_at_io_max = now.limits.iter().any(|(disk, limits)| {
            let mut pairs = moved(disk).into_iter().zip(*limits);
            pairs.any(|(rate, limit)| limit.is_some_and(|it| rate >= it as f64 * NEAR_IO_MAX))
        });
        // Not the sum, since stacked devices count the same bytes again.
        let bytes = traffic.values().map(|it| it.bytes).fold(0.0, f64::max);
        let memory_stall = rate(then.memory_stall_micros, now.memory_stall_micros) / 1e6;
        Self {
            stall: (rate(then.io_stall_micros, now.io_stall_micros) / 1e6).min(1.0),
            traffic,
            is_at_io_max,
            is_thrashing: memory_stall >= THRASHING_STALL
                || rate(then.paged_bytes, now.paged_bytes) > bytes * THRASHING_BYTES,
            is_at_memory_limit: now.memory_limit_hits > then.memory_limit_hits,
        }
    }

    pub fn on(&self, disk: &DeviceNumber) -> IoTraffic {
        self.traffic.get(disk).copied().unwrap_or_default()
    }
}
