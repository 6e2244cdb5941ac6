//! What the agent would read on the made-up node: all nine signals, and each pod's share of them.

use super::*;
use crate::api::Unit;
use crate::model::{
    ContainerUsage, Coverage, DiskUsage, LimitReading, LimitReadings, Reading, Sample, Stall,
    Usage, UsageSnapshot,
};

fn amount(signal: Signal, value: f64) -> u64 {
    (value * if signal.unit() == Unit::Bytes { 1_048_576.0 } else { 1.0 }) as u64
}

impl Sim {
    fn holds(&self, pod: &SimPod, signal: Signal) -> f64 {
        match pod.also {
            _ if signal == self.signal => pod.holds,
            Some((other, holds)) if other == signal => holds,
            _ => 0.0,
        }
    }

    fn reading(&self, signal: Signal) -> Reading {
        let pods_only = signal == Signal::AllocatableMemory;
        let own = if pods_only { Signal::Memory } else { signal };
        let (capacity, available) = match own == self.signal {
            true if pods_only => {
                let capacity = self.capacity - self.reserved;
                (capacity, capacity - self.pods_hold())
            }
            true => (self.capacity, self.available()),
            false => {
                (65_536.0, 65_536.0 - self.pods.iter().map(|pod| self.holds(pod, own)).sum::<f64>())
            }
        };
        let is_memory = own == Signal::Memory;
        let cache = || self.pods.iter().map(|pod| pod.cache).sum::<f64>();
        Reading {
            capacity: amount(signal, capacity),
            available: amount(signal, available),
            kubelet_available: is_memory.then(|| amount(signal, available - cache())),
            stall: is_memory
                .then_some(Stall { avg10: self.stall_percent, total: self.stalled_for }),
            pods_only,
            swappable: 0,
        }
    }

    pub fn sample(&self, feed: Feed) -> Sample {
        let signals = Signal::ALL.into_iter().filter(|it| self.readable && Feed::of(*it) == feed);
        Sample { at: self.now(), readings: signals.map(|it| (it, self.reading(it))).collect() }
    }

    fn usage(&self, pod: &SimPod, feed: Feed) -> Usage {
        let held =
            |signal| amount(signal, self.holds(pod, signal).min(pod.counted.unwrap_or(f64::MAX)));
        let is_cut_short = pod.counted.is_some_and(|counted| counted < pod.holds);
        match feed {
            _ if pod.unreadable => Usage::default(),
            Feed::Cgroups => Usage {
                memory: Some(held(Signal::Memory)),
                working_set: Some(amount(
                    Signal::Memory,
                    self.holds(pod, Signal::Memory) + pod.cache,
                )),
                tasks: Some(held(Signal::Pids)),
                at_limit: pod.at_limit,
                stall: pod.stall.map(|avg10| Stall { avg10, ..Stall::default() }),
                refaulting: pod.refaulting,
                ..Usage::default()
            },
            Feed::Disks => Usage {
                nodefs: Some(DiskUsage {
                    bytes: held(Signal::NodefsBytes),
                    inodes: held(Signal::NodefsInodes),
                }),
                imagefs: Some(DiskUsage::default()),
                containerfs: Some(DiskUsage::default()),
                coverage: if is_cut_short { Coverage::TooManyFiles } else { Coverage::Whole },
                ..Usage::default()
            },
        }
    }

    pub fn limits(&self) -> LimitReadings {
        let reading = |sim: &SimPod| {
            Some(LimitReading {
                pod: sim.pod.uid().clone(),
                container: (!sim.pod.has_pod_limit).then(|| "app".into()),
                limit: amount(Signal::Memory, sim.limit?),
                held: amount(Signal::Memory, sim.holds),
            })
        };
        LimitReadings { at: self.now(), all: self.pods.iter().filter_map(reading).collect() }
    }

    pub fn snapshot(&self, feed: Feed) -> UsageSnapshot {
        let containers = |pod: &SimPod| {
            let sidecar = pod.in_sidecar?;
            let usage = |(name, mib): (&str, _)| ContainerUsage {
                name: name.into(),
                memory: amount(Signal::Memory, mib),
            };
            Some((
                pod.pod.uid().clone(),
                [("app", pod.holds - sidecar), ("sidecar", sidecar)].map(usage).into(),
            ))
        };
        UsageSnapshot {
            sample: self.sample(feed),
            pods: self
                .pods
                .iter()
                .map(|pod| (pod.pod.uid().clone(), self.usage(pod, feed)))
                .collect(),
            containers: self
                .pods
                .iter()
                .filter(|_| feed == Feed::Cgroups)
                .filter_map(containers)
                .collect(),
            has_unseen_use: self.has_unseen_use && feed == Feed::Disks,
        }
    }
}
