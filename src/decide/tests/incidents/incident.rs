//! What a guard is given, and what it answers.

use super::curve::Curve;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    Memory,
    Pids,
    DiskBytes,
    Inodes,
}

impl Resource {
    /// Counts are whole numbers, and no pod can request them.
    pub fn is_count(self) -> bool {
        matches!(self, Resource::Pids | Resource::Inodes)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub name: String,
    pub workload: Option<String>,
    pub priority: i32,
    /// Zero if it has none.
    pub request: f64,
    /// Of the Guaranteed class, which only the kernel's score looks at.
    pub guaranteed: bool,
    pub exempt: bool,
    pub start: f64,
    pub end: Option<f64>,
    pub curve: Curve,
}

impl Pod {
    pub fn runs_at(&self, time: f64) -> bool {
        self.start <= time && self.end.is_none_or(|end| time < end)
    }

    pub fn usage(&self, time: f64) -> f64 {
        if self.runs_at(time) { self.curve.at(time) } else { 0.0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Victim {
    /// An index into `Incident::pods`.
    pub pod: usize,
    pub time: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Incident {
    pub family: &'static str,
    pub seed: u64,
    pub resource: Resource,
    pub capacity: f64,
    /// The hard threshold.
    pub threshold: f64,
    pub minimum_reclaim: f64,
    /// What is set aside for the host.
    pub reservation: f64,
    /// Read it through `host_usage`.
    pub host: Curve,
    pub pods: Vec<Pod>,
    /// When the agent first saw the node.
    pub watched_from: f64,
    /// When the agent restarts, in order.
    pub restarts: Vec<f64>,
    /// When less than the threshold is first available. It is one of `fine_times`.
    pub crossing: f64,
    pub fine_from: f64,
    pub step: f64,
    pub end: f64,
    /// The pods that may be taken, as far as they are needed. Empty if nobody is right.
    pub guilty: Vec<usize>,
}

impl Incident {
    /// Before the crossing the host gives way by a few percent of the threshold where it must, so that noise
    /// cannot cross early at whatever times a guard samples.
    pub fn host_usage(&self, time: f64) -> f64 {
        let wanted = self.host.at(time);
        if time >= self.crossing {
            return wanted;
        }
        wanted.min(self.capacity - self.threshold - 1.0 - self.pods_usage(time, &[])).max(0.0)
    }

    /// What is available once the victims taken up to `time` have freed all that they held.
    pub fn available(&self, time: f64, victims: &[Victim]) -> f64 {
        self.capacity - self.host_usage(time) - self.pods_usage(time, victims)
    }

    /// From `fine_from` to `end`, by `step`.
    pub fn fine_times(&self) -> impl Iterator<Item = f64> {
        let steps = ((self.end - self.fine_from) / self.step).round() as u32;
        (0..=steps).map(|count| self.fine_from + f64::from(count) * self.step)
    }

    /// How few of the guilty cover the threshold and `minimum_reclaim` at the crossing.
    pub fn must_go(&self) -> usize {
        let mut held: Vec<f64> =
            self.guilty.iter().map(|&pod| self.pods[pod].usage(self.crossing)).collect();
        held.sort_by(|a, b| b.total_cmp(a));
        let gap = self.threshold + self.minimum_reclaim - self.available(self.crossing, &[]);
        (0..held.len())
            .find(|&count| held[..count].iter().sum::<f64>() >= gap)
            .unwrap_or(held.len())
    }

    fn pods_usage(&self, time: f64, victims: &[Victim]) -> f64 {
        let is_gone =
            |index| victims.iter().any(|victim| victim.pod == index && victim.time <= time);
        self.pods
            .iter()
            .enumerate()
            .filter(|&(index, _)| !is_gone(index))
            .map(|(_, pod)| pod.usage(time))
            .sum()
    }
}
