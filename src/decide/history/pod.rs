//! What one pod and its containers have held.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::gauge::{ByGauge, Gauge};
use super::series::Series;
use crate::api::{Accounting, Signal};
use crate::decide::inputs::Feed;
use crate::model::{Moment, Pod, UsageSnapshot, Workload};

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
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct ContainerHistory {
    id: String,
    /// Empty for a pod's only container, whose memory is the pod's.
    memory: Series,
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

    pub(super) fn is_current(&self, pod: &Pod) -> bool {
        pod.terminating == self.terminating_since.is_some()
            && (pod.containers.iter())
                .all(|it| self.containers.get(&it.name).is_some_and(|known| known.id == it.id))
    }

    pub(super) fn follow(&mut self, pod: &Pod, now: Moment) {
        self.terminating_since = pod.terminating.then(|| self.terminating_since.unwrap_or(now));
        for container in &pod.containers {
            let fresh = || ContainerHistory { id: container.id.clone(), memory: Series::default() };
            let known = self.containers.entry(container.name.clone()).or_insert_with(fresh);
            if known.id != container.id {
                let earlier = std::mem::replace(known, fresh());
                if pod.containers.len() == 1 || self.was_mostly(&earlier, now) {
                    self.restart(now);
                }
            }
        }
    }

    fn was_mostly(&self, container: &ContainerHistory, now: Moment) -> bool {
        let pod = self.series(Gauge { signal: Signal::Memory, figure: Accounting::Kernel });
        container.memory.peak_until(now).is_some_and(|peak| Some(peak * 2.0) >= pod.peak_until(now))
    }

    /// Its processes have ended. Kept, the peak of an earlier leak would make the next one normal.
    pub(super) fn restart(&mut self, now: Moment) {
        for (_, series) in
            self.usage.iter_mut().filter(|(it, _)| Feed::of(it.signal) == Feed::Cgroups)
        {
            *series = Series::default();
            series.record(now, 0);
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
