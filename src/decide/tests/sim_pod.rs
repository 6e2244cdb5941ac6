//! A made-up pod. Amounts are MiB, or tasks or inodes.

use super::*;
use crate::model::{Container, Owner, Pod, PodRef, Requests};

#[derive(Clone, Debug, Default)]
pub struct SimPod {
    pub pod: Pod,
    pub holds: f64,
    pub cache: f64,
    pub rate: f64,
    pub ceiling: Option<f64>,
    pub budget_blocks: bool,
    pub unkillable: bool,
    /// SIGKILL cannot be sent to it.
    pub kill_fails: bool,
    pub unreadable: bool,
    /// The most that a walk gets to see.
    pub counted: Option<f64>,
    /// What it holds of another signal than the node's main one.
    pub also: Option<(Signal, f64)>,
    /// How much of what it holds is in a container called `sidecar`.
    pub in_sidecar: Option<f64>,
    pub refaulting: Option<bool>,
    pub at_limit: bool,
    /// What its cgroup has, where its spec has a limit.
    pub limit: Option<f64>,
    pub stall: Option<f32>,
    pub dead_until: f64,
    pub leaves_at: Option<f64>,
}

pub fn pod(name: &str) -> SimPod {
    let id = PodRef { namespace: "default".into(), name: name.into(), uid: name.into() };
    SimPod { pod: Pod { id, grace: Duration::from_secs(5), ..Pod::default() }, ..SimPod::default() }
}

impl SimPod {
    pub fn holds(self, holds: u32) -> Self {
        Self { holds: holds.into(), ..self }
    }

    pub fn grows(self, rate: f64) -> Self {
        Self { rate, ..self }
    }

    pub fn up_to(self, ceiling: u32) -> Self {
        Self { ceiling: Some(ceiling.into()), ..self }
    }

    /// Over `high`, the kernel makes it sleep for each quarter of a MiB: for 64 s times the square
    /// of the overshoot, and 2 s at most.
    pub fn grow(&mut self, seconds: f64, high: Option<f64>) {
        let steps = if high.is_some() { (seconds * 1000.0).ceil() } else { 1.0 };
        for _ in 0..steps as u32 {
            let over = high.map_or(0.0, |high| (self.holds / high - 1.0).max(0.0));
            let rate = self.rate.min(0.25 / (64.0 * over * over).min(2.0));
            self.holds =
                (self.holds + rate * seconds / steps).min(self.ceiling.unwrap_or(f64::MAX));
        }
    }

    pub fn edit(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn priority(self, priority: i32) -> Self {
        self.edit(|sim| sim.pod.priority = priority)
    }

    pub fn requests(self, mib: u64) -> Self {
        self.edit(|sim| {
            sim.pod.running_requests =
                Requests { memory: mib << 20, ephemeral_storage: mib << 20, milli_cpu: 0 };
            sim.pod.requests = sim.pod.running_requests;
        })
    }

    pub fn grace(self, seconds: u64) -> Self {
        self.edit(|sim| sim.pod.grace = Duration::from_secs(seconds))
    }

    pub fn owned_by(self, kind: &str) -> Self {
        self.edit(|sim| {
            sim.pod.owner =
                Some(Owner { kind: kind.into(), name: "owner".into(), ..Owner::default() })
        })
    }

    pub fn replica_of(self, name: &str) -> Self {
        self.owned_by("StatefulSet")
            .edit(|sim| sim.pod.owner.iter_mut().for_each(|it| it.name = name.into()))
    }

    /// Its only container has this id from now on.
    pub fn runs(self, id: &str) -> Self {
        self.edit(|sim| {
            sim.pod.containers =
                vec![Container { name: "app".into(), id: id.into(), ..Container::default() }]
        })
    }

    /// It is Ready, and its only container has this limit.
    pub fn limited_to(self, mib: u32) -> Self {
        self.runs("first").edit(|sim| {
            (sim.limit, sim.pod.ready) = (Some(mib.into()), true);
            let container = &mut sim.pod.containers[0];
            (container.memory_limit, container.restarts_always) =
                (Some(u64::from(mib) << 20), true);
        })
    }

    pub fn protected(self) -> Self {
        self.edit(|sim| drop(sim.pod.labels.insert("bailiff.dev/protect".into(), "true".into())))
    }

    pub fn under_budget(self) -> Self {
        Self { budget_blocks: true, ..self }
    }
}
