//! What one pod and its containers have held.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::gauge::{ByGauge, Gauge};
use super::lives::{Life, Lives};
use super::series::Series;
use crate::api::{Accounting, Resource, Signal, Unit};
use crate::decide::inputs::Feed;
use crate::decide::tuning::CONTAINER_READ_WITHIN;
use crate::model::{Container, Moment, Pod, Uid, UsageSnapshot, Workload};

const MEMORY: Gauge = Gauge { signal: Signal::Memory, figure: Accounting::Kernel };

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PodHistory {
    pub workload: Option<Workload>,
    /// When it was first seen here.
    pub arrived: Moment,
    pub terminating_since: Option<Moment>,
    /// It has been a victim, so it shows no other replica what is normal.
    pub was_victim: bool,
    /// It came while the node was watched, so it began with nothing.
    is_newcomer: bool,
    usage: ByGauge<Series>,
    containers: BTreeMap<String, ContainerHistory>,
    limits: PodLimits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct PodLimits {
    memory: Option<u64>,
    disk: Option<u64>,
}

impl PodLimits {
    fn of(pod: &Pod) -> Self {
        let only = pod.containers.first().filter(|_| pod.containers.len() == 1);
        let memory = only.and_then(|it| it.memory_limit).into_iter().chain(pod.memory_limit).min();
        Self { memory, disk: pod.disk_limit }
    }

    fn on(self, signal: Signal) -> Option<u64> {
        match (signal.resource(), signal.unit()) {
            (Resource::Memory, _) => self.memory,
            (Resource::Disk, Unit::Bytes) => self.disk,
            _ => None,
        }
    }
}

/// A series in which a leak would show, with the limit that it would reach.
#[derive(Clone, Copy, Debug)]
pub struct Track<'a> {
    /// `None` for the whole pod.
    pub container: Option<&'a str>,
    pub signal: Signal,
    pub limit: Option<u64>,
    pub series: &'a Series,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct ContainerHistory {
    id: String,
    /// Empty for a pod's only container, whose memory is the pod's.
    memory: Series,
    limit: Option<u64>,
}

impl PodHistory {
    pub fn new(pod: &Pod, is_newcomer: bool, now: Moment) -> Self {
        Self { workload: pod.workload(), arrived: now, is_newcomer, ..Self::default() }
    }

    pub fn series(&self, gauge: Gauge) -> &Series {
        self.usage.get(gauge.for_pods()).unwrap_or(Series::EMPTY)
    }

    /// Each container's memory, where the pod has several.
    pub fn containers(&self) -> impl Iterator<Item = (&str, &Series)> {
        self.containers.iter().map(|(name, container)| (name.as_str(), &container.memory))
    }

    /// The pod's own without page cache, and those of containers that have a limit.
    pub fn tracks(&self) -> impl Iterator<Item = Track<'_>> {
        let own = self.usage.iter().filter(|(gauge, _)| self.is_tracked(*gauge));
        let own = own.map(|(Gauge { signal, .. }, series)| Track {
            container: None,
            signal,
            limit: self.limits.on(signal),
            series,
        });
        let read = |series: &Series| series.latest().map(|point| point.at());
        let since = read(self.series(MEMORY)).map(|at| at - CONTAINER_READ_WITHIN);
        let limited = (self.containers.iter())
            .filter(move |(_, it)| it.limit.is_some() && read(&it.memory) >= since);
        own.chain(limited.map(|(name, it)| Track {
            container: Some(name),
            signal: Signal::Memory,
            limit: it.limit,
            series: &it.memory,
        }))
    }

    /// Where each of several containers has its limit, the pod's memory would only repeat theirs.
    fn is_tracked(&self, gauge: Gauge) -> bool {
        let is_split = self.limits.memory.is_none()
            && self.containers.len() > 1
            && self.containers.values().all(|it| it.limit.is_some());
        gauge.figure == Accounting::Kernel && !(gauge == MEMORY && is_split)
    }

    pub(super) fn is_current(&self, pod: &Pod) -> bool {
        let is_known = |it: &Container| {
            let known = self.containers.get(&it.name);
            known.is_some_and(|known| known.id == it.id && known.limit == it.memory_limit)
        };
        pod.terminating == self.terminating_since.is_some()
            && pod.containers.iter().all(is_known)
            && (!pod.ready || !shows_limits(pod) || self.limits == PodLimits::of(pod))
    }

    pub(super) fn follow(&mut self, pod: &Pod, lives: &mut Lives, now: Moment) {
        self.terminating_since = pod.terminating.then(|| self.terminating_since.unwrap_or(now));
        for container in &pod.containers {
            let fresh = || ContainerHistory { id: container.id.clone(), ..Default::default() };
            let known = self.containers.entry(container.name.clone()).or_insert_with(fresh);
            let earlier = (known.id != container.id).then(|| std::mem::replace(known, fresh()));
            known.limit = container.memory_limit;
            let Some(earlier) = earlier else { continue };
            if pod.containers.len() == 1 || self.was_mostly(&earlier, now) {
                self.restart(pod.uid(), lives, now);
            }
            if let ContainerHistory { memory: series, limit: limit @ Some(_), .. } = earlier {
                let (workload, pod) = (self.workload.clone(), Arc::clone(pod.uid()));
                let (container, signal) = (Some(container.name.clone()), Signal::Memory);
                lives.add(Life { workload, pod, container, signal, limit, series }, now);
            }
        }
        if shows_limits(pod) {
            self.limits = PodLimits::of(pod);
        }
    }

    /// A pod without replicas has no successor to learn from it, and each run of a Job has a new name.
    pub(super) fn depart(&self, uid: &Uid, lives: &mut Lives, now: Moment) {
        if self.workload.as_ref().is_some_and(|it| it.has_replicas() && it.kind != "Job") {
            for Track { container, signal, limit, series } in self.tracks() {
                let (workload, pod) = (self.workload.clone(), Arc::clone(uid));
                let (container, series) = (container.map(Into::into), series.clone());
                lives.add(Life { workload, pod, container, signal, limit, series }, now);
            }
        }
    }

    fn was_mostly(&self, container: &ContainerHistory, now: Moment) -> bool {
        let pod = self.series(MEMORY);
        container.memory.peak_until(now).is_some_and(|peak| Some(peak * 2.0) >= pod.peak_until(now))
    }

    /// Its processes have ended. Kept, the peak of an earlier leak would make the next one normal.
    pub(super) fn restart(&mut self, uid: &Uid, lives: &mut Lives, now: Moment) {
        let tracks_memory = self.is_tracked(MEMORY);
        for (Gauge { signal, figure }, current) in
            self.usage.iter_mut().filter(|(it, _)| Feed::of(it.signal) == Feed::Cgroups)
        {
            let series = std::mem::take(current);
            current.record(now, 0);
            if figure == Accounting::Kernel && (tracks_memory || signal != Signal::Memory) {
                let (workload, pod) = (self.workload.clone(), Arc::clone(uid));
                let limit = self.limits.on(signal);
                lives.add(Life { workload, pod, container: None, signal, limit, series }, now);
            }
        }
    }

    pub(super) fn record(&mut self, uid: &str, gauges: &[Gauge], snapshot: &UsageSnapshot) {
        let (Some(usage), at) = (snapshot.pods.get(uid), snapshot.sample.at) else { return };
        for (gauge, amount) in gauges.iter().filter_map(|it| Some((*it, it.whole(usage)?))) {
            let series = self.usage.get_or_insert_with(gauge, Series::default);
            if self.is_newcomer && series.start().is_none() {
                series.record(self.arrived.min(at), 0);
            }
            series.record(at, amount);
        }
        for container in snapshot.containers.get(uid).into_iter().flatten() {
            if let Some(known) = self.containers.get_mut(&container.name) {
                known.memory.record(at, container.memory);
            }
        }
    }
}

/// The model lists only running containers, so it loses their limits once they stop.
fn shows_limits(pod: &Pod) -> bool {
    !pod.terminating && !pod.containers.is_empty()
}
