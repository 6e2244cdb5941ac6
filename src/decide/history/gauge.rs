//! The ways of reading a snapshot.

use serde::{Deserialize, Serialize};

use crate::api::{Accounting, Signal};
use crate::model::{Coverage, Pods, Usage, UsageSnapshot};

/// A signal, and which of its figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gauge {
    pub signal: Signal,
    pub figure: Accounting,
}

impl Gauge {
    /// Those that have a value in the snapshot.
    pub fn all_in(snapshot: &UsageSnapshot) -> impl Iterator<Item = Self> {
        let both = |&signal| {
            [Accounting::Kernel, Accounting::Kubelet].map(|figure| Self { signal, figure })
        };
        let all = snapshot.sample.readings.keys().flat_map(both);
        all.filter(|gauge| gauge.available(snapshot).is_some())
    }

    /// The same for gauges to which a pod adds the same amount.
    pub fn for_pods(self) -> Self {
        let is_memory = self.signal == Signal::AllocatableMemory;
        Self { signal: if is_memory { Signal::Memory } else { self.signal }, ..self }
    }

    pub fn available(self, snapshot: &UsageSnapshot) -> Option<u64> {
        snapshot.sample.readings.get(&self.signal)?.figure(self.figure)
    }

    pub fn usage(self, snapshot: &UsageSnapshot, uid: &str) -> Option<u64> {
        self.of(snapshot.pods.get(uid)?)
    }

    fn of(self, usage: &Usage) -> Option<u64> {
        usage.of(self.signal, self.figure)
    }

    /// A lower bound is no ground to measure growth from: a better count would pass for growth.
    pub fn whole(self, usage: &Usage) -> Option<u64> {
        self.of(usage).filter(|_| usage.coverage == Coverage::Whole)
    }

    pub fn pods_total(self, snapshot: &UsageSnapshot) -> u64 {
        snapshot.pods.values().filter_map(|usage| self.of(usage)).fold(0, u64::saturating_add)
    }

    /// What is in use beyond the pods' figures.
    pub fn remainder(self, snapshot: &UsageSnapshot) -> Option<u64> {
        let reading = snapshot.sample.readings.get(&self.signal)?;
        let mut used = reading.capacity.saturating_sub(self.available(snapshot)?);
        if self.for_pods() == (Self { signal: Signal::Memory, figure: Accounting::Kernel }) {
            // Swap is in both `available` and the pods' figures, but not in the capacity.
            let swapped = snapshot.pods.values().map(|usage| usage.swapped);
            used = swapped.chain([reading.swappable]).fold(used, u64::saturating_add);
        }
        Some(used.saturating_sub(self.pods_total(snapshot)))
    }

    /// Whether the remainder is the host's, because every pod was counted in full.
    pub fn shows_host(self, snapshot: &UsageSnapshot, pods: &Pods) -> bool {
        let is_counted = |uid: &str, runs: bool| {
            snapshot.pods.get(uid).map_or(!runs, |usage| self.whole(usage).is_some())
        };
        !snapshot.has_unseen_use
            && snapshot.sample.readings.get(&self.signal).is_some_and(|reading| !reading.pods_only)
            && pods.iter().all(|(uid, pod)| is_counted(uid, !pod.containers.is_empty()))
    }
}

/// One value for each gauge that has any.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ByGauge<T>(Vec<(Gauge, T)>);

impl<T> Default for ByGauge<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> ByGauge<T> {
    pub fn get(&self, gauge: Gauge) -> Option<&T> {
        self.0.iter().find(|(own, _)| *own == gauge).map(|(_, value)| value)
    }

    pub fn get_or_insert_with(&mut self, gauge: Gauge, make: impl FnOnce() -> T) -> &mut T {
        let index = self.0.iter().position(|(own, _)| *own == gauge).unwrap_or_else(|| {
            self.0.reserve_exact(1);
            self.0.push((gauge, make()));
            self.0.len() - 1
        });
        &mut self.0[index].1
    }

    pub fn iter(&self) -> impl Iterator<Item = (Gauge, &T)> {
        self.0.iter().map(|(gauge, value)| (*gauge, value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Gauge, &mut T)> {
        self.0.iter_mut().map(|(gauge, value)| (*gauge, value))
    }
}

impl<T> FromIterator<(Gauge, T)> for ByGauge<T> {
    fn from_iter<I: IntoIterator<Item = (Gauge, T)>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Moment, Reading, Sample};

    #[test]
    fn swap_hides_nothing_of_the_remainder() {
        let plain = Reading { capacity: 100, kubelet_available: Some(50), ..Reading::default() };
        let readings = [(Signal::Memory, Reading { available: 70, swappable: 20, ..plain })].into();
        let pod =
            Usage { memory: Some(45), swapped: 15, working_set: Some(30), ..Usage::default() };
        let sample = Sample { at: Moment::now(), readings };
        let snapshot = UsageSnapshot::new(sample, [("pod".into(), pod)].into());
        for figure in [Accounting::Kernel, Accounting::Kubelet] {
            assert_eq!(Gauge { signal: Signal::Memory, figure }.remainder(&snapshot), Some(20));
        }
    }
}
