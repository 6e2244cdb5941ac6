//! Usage over time, for each container, pod and workload and for the host. It knows no policy.

mod gauge;
mod limit;
mod lives;
mod pod;
mod series;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

pub use gauge::{ByGauge, Gauge};
pub use limit::LimitHistory;
use lives::Lives;
pub use pod::{PodHistory, Track};
use serde::{Deserialize, Serialize};
pub use series::{Point, Series};

use super::tuning::{MAX_PREDECESSORS, PREDECESSOR_LIFETIME};
use crate::model::{LimitReadings, Moment, Pod, Pods, Uid, UsageSnapshot, Workload};

/// A copy is cheap, and shares each pod's part until that changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    node: ByGauge<NodeHistory>,
    pods: BTreeMap<Uid, Arc<PodHistory>>,
    /// The last pod to leave of each workload, and when. A workload's history is this and its pods'.
    predecessors: VecDeque<(Moment, Arc<PodHistory>)>,
    limits: BTreeMap<Uid, Vec<LimitHistory>>,
    has_seen_pods: bool,
    lives: Lives,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeHistory {
    pub available: Series,
    /// All pods together.
    pub pods: Series,
    /// What the pods' figures do not account for.
    pub remainder: Series,
    /// The remainder, at the times when it was known to be the host's.
    pub host: Series,
}

impl History {
    pub fn node(&self, gauge: Gauge) -> Option<&NodeHistory> {
        self.node.get(gauge)
    }

    pub fn gauges(&self) -> impl Iterator<Item = (Gauge, &NodeHistory)> {
        self.node.iter()
    }

    pub fn pod(&self, uid: &str) -> Option<&PodHistory> {
        self.pods.get(uid).map(Arc::as_ref)
    }

    pub fn series(&self, uid: &str, gauge: Gauge) -> &Series {
        self.pod(uid).map_or(Series::EMPTY, |pod| pod.series(gauge))
    }

    /// Every pod that is remembered, here or departed.
    pub fn all_pods(&self) -> impl Iterator<Item = &PodHistory> {
        self.pods.values().chain(self.predecessors.iter().map(|(_, pod)| pod)).map(Arc::as_ref)
    }

    /// What restarted containers and departed pods held, each with its pod's workload and UID.
    pub fn earlier_lives(&self) -> impl Iterator<Item = (Option<&Workload>, &Uid, Track<'_>)> {
        self.lives.iter().map(|life| {
            let (container, series) = (life.container.as_deref(), &life.series);
            let track = Track { container, signal: life.signal, limit: life.limit, series };
            (life.workload.as_ref(), &life.pod, track)
        })
    }

    pub fn last_reading(&self) -> Option<Moment> {
        self.node.iter().filter_map(|(_, node)| Some(node.available.latest()?.at())).max()
    }

    /// When the newest pod came.
    pub fn last_arrival(&self) -> Option<Moment> {
        self.pods.values().map(|pod| pod.arrived).max()
    }

    pub fn follow(&mut self, pods: &Pods, now: Moment) {
        self.lives.forget_old(now);
        for (uid, left) in self.pods.extract_if(.., |uid, _| !pods.contains_key(uid)) {
            left.depart(&uid, &mut self.lives, now);
            if left.workload.is_some() && !left.was_victim {
                self.predecessors.retain(|(_, earlier)| earlier.workload != left.workload);
                self.predecessors.push_front((now, left));
            }
        }
        self.predecessors.truncate(MAX_PREDECESSORS);
        self.predecessors.retain(|(left, _)| now.duration_since(*left) < PREDECESSOR_LIFETIME);
        for (uid, pod) in pods {
            let fresh = || Arc::new(PodHistory::new(pod, self.has_seen_pods, now));
            let known = self.pods.entry(Arc::clone(uid)).or_insert_with(fresh);
            if !known.is_current(pod) {
                Arc::make_mut(known).follow(pod, &mut self.lives, now);
            }
        }
        self.limits.retain(|uid, limits| {
            limits.retain(|past| pods.get(uid).is_some_and(|pod| past.is_of(pod)));
            !limits.is_empty()
        });
        self.has_seen_pods = true;
    }

    /// Each limit that is watched, with its pod.
    pub fn limits(&self) -> impl Iterator<Item = (&Uid, &LimitHistory)> {
        self.limits.iter().flat_map(|(uid, limits)| limits.iter().map(move |past| (uid, past)))
    }

    pub fn limit(&self, uid: &str, container: Option<&str>) -> Option<&LimitHistory> {
        self.limits.get(uid)?.iter().find(|past| past.container.as_deref() == container)
    }

    pub fn record_limits(
        &mut self,
        readings: &LimitReadings,
        pods: &Pods,
        is_watched: impl Fn(&Pod) -> bool,
    ) {
        for reading in &readings.all {
            let mut known = self.limits.get_mut(&reading.pod).into_iter().flatten();
            if let Some(past) = known.find(|past| past.container == reading.container) {
                past.record(reading, readings.at);
            } else if let Some(pod) = pods.get(&reading.pod).filter(|pod| is_watched(pod)) {
                let past = LimitHistory::new(pod, reading, readings.at);
                self.limits.entry(Arc::clone(&reading.pod)).or_default().push(past);
            }
        }
    }

    pub fn record(&mut self, snapshot: &UsageSnapshot, pods: &Pods) {
        let (at, mut for_pods) = (snapshot.sample.at, Vec::new());
        for gauge in Gauge::all_in(snapshot) {
            let Some((available, remainder)) =
                gauge.available(snapshot).zip(gauge.remainder(snapshot))
            else {
                continue;
            };
            let node = self.node.get_or_insert_with(gauge, NodeHistory::default);
            node.available.record(at, available);
            node.pods.record(at, gauge.pods_total(snapshot));
            node.remainder.record(at, remainder);
            if gauge.shows_host(snapshot, pods) {
                node.host.record(at, remainder);
            }
            if !for_pods.contains(&gauge.for_pods()) {
                for_pods.push(gauge.for_pods());
            }
        }
        for (uid, pod) in &mut self.pods {
            Arc::make_mut(pod).record(uid, &for_pods, snapshot);
        }
    }

    pub fn note_victim(&mut self, uid: &str) {
        if let Some(pod) = self.pods.get_mut(uid) {
            Arc::make_mut(pod).was_victim = true;
        }
    }

    pub fn note_kill(&mut self, uid: &Uid, now: Moment) {
        self.note_victim(uid);
        if let Some(pod) = self.pods.get_mut(uid) {
            Arc::make_mut(pod).restart(uid, &mut self.lives, now);
        }
    }
}
