//! A node with one signal, driven as the reflex thread drives the core. Amounts are MiB, or tasks or inodes.

use std::collections::BTreeMap;

use super::*;
use crate::api::{EvictionPolicy, Unit};
use crate::model::{DiskUsage, Moment, Owner, Pod, PodRef, Report, Stall, Usage};

const CAPACITY: f64 = 65_536.0;
/// How long the kubelet takes to remove a pod whose processes are dead.
const TEARDOWN: f64 = 2.0;

#[derive(Clone, Debug, Default)]
pub struct SimPod {
    pub pod: Pod,
    pub holds: f64,
    pub cache: f64,
    pub rate: f64,
    pub ceiling: Option<f64>,
    pub budget_blocks: bool,
    pub unkillable: bool,
    pub unreadable: bool,
    /// The most that a walk gets to see.
    pub counted: Option<f64>,
    pub at_limit: bool,
    pub stall: Option<f32>,
    dead_until: f64,
    leaves_at: Option<f64>,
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

    pub fn edit(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn priority(self, priority: i32) -> Self {
        self.edit(|sim| sim.pod.priority = priority)
    }

    pub fn requests(self, mib: u64) -> Self {
        self.edit(|sim| sim.pod.requests.memory = mib << 20)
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

    pub fn protected(self) -> Self {
        self.edit(|sim| drop(sim.pod.labels.insert("bailiff.dev/protect".into(), "true".into())))
    }

    pub fn under_budget(self) -> Self {
        Self { budget_blocks: true, ..self }
    }
}

pub struct Sim {
    signal: Signal,
    epoch: Moment,
    pub seconds: f64,
    pub pods: Vec<SimPod>,
    pub host: SimPod,
    pub state: State,
    pub inputs: Inputs,
    pub api_is_up: bool,
    pub readable: bool,
    pub stall_percent: f32,
    stalled_for: Duration,
    /// How long what a pod frees stays out of the node's figure.
    pub release_lag: f64,
    lagging: Vec<(f64, f64)>,
    pub named: Vec<(f64, Arc<Order>)>,
    pub killed_again: usize,
    pub dropped: Vec<(String, &'static str)>,
    pub no_victims: Vec<NoVictim>,
    pub pressure: Vec<(f64, Vec<Pressure>)>,
    pub standing: Vec<Arc<Order>>,
    pub least_available: f64,
    /// How much the fastest grower may take between two turns.
    pub coarseness: f64,
    pub slowest_decision: Duration,
}

impl Sim {
    /// A node on which the host has left `available` MiB of memory.
    pub fn new(spec: Value, available: u32, pods: Vec<SimPod>) -> Self {
        Self::of(Signal::Memory, spec, available, pods)
    }

    pub fn of(signal: Signal, spec: Value, available: u32, pods: Vec<SimPod>) -> Self {
        let holds = CAPACITY - f64::from(available) - pods.iter().map(|pod| pod.holds).sum::<f64>();
        let mut sim = Self {
            signal,
            epoch: Moment::now(),
            seconds: 0.0,
            pods,
            host: SimPod { holds, ..SimPod::default() },
            state: State::default(),
            inputs: Inputs { own_namespace: "bailiff-system".into(), ..Inputs::default() },
            api_is_up: true,
            readable: true,
            stall_percent: 0.0,
            stalled_for: Duration::ZERO,
            release_lag: 0.0,
            lagging: Vec::new(),
            named: Vec::new(),
            killed_again: 0,
            dropped: Vec::new(),
            no_victims: Vec::new(),
            pressure: vec![(0.0, Vec::new())],
            standing: Vec::new(),
            least_available: f64::MAX,
            coarseness: 2.0,
            slowest_decision: Duration::ZERO,
        };
        sim.apply(spec);
        sim
    }

    pub fn apply(&mut self, spec: Value) -> &mut Self {
        let raw = json!({"apiVersion": "bailiff.dev/v1alpha1", "kind": "EvictionPolicy", "metadata": {"name": "p"}, "spec": spec});
        self.inputs.policy =
            Arc::new(EvictionPolicy::from_value(raw).unwrap().effective().unwrap());
        self
    }

    pub fn pod(&mut self, name: &str) -> &mut SimPod {
        self.pods.iter_mut().find(|pod| pod.pod.id.name == name).unwrap()
    }

    /// The host takes `amount` more, or gives it back, at `rate` a second.
    pub fn host_takes(&mut self, amount: f64, rate: f64) -> &mut Self {
        (self.host.ceiling, self.host.rate) = (Some(self.host.holds + amount), rate);
        self
    }

    pub fn now(&self) -> Moment {
        self.epoch + Duration::from_secs_f64(self.seconds)
    }

    pub fn available(&self) -> f64 {
        let lagging = self
            .lagging
            .iter()
            .filter(|(until, _)| *until > self.seconds)
            .map(|(_, amount)| amount);
        (CAPACITY
            - self.host.holds
            - self.pods.iter().map(|pod| pod.holds).sum::<f64>()
            - lagging.sum::<f64>())
        .max(0.0)
    }

    /// Every name in the order named, once for each order.
    pub fn victims(&self) -> Vec<&str> {
        self.named.iter().map(|(_, order)| order.pod.id.name.as_str()).collect()
    }

    pub fn taint(&self) -> Option<TaintEffect> {
        self.pressure.last()?.1.first()?.taint
    }

    pub fn pace(&self) -> Pace {
        Pace::of(&self.state, &self.inputs, self.measured_at())
    }

    fn measured_at(&self) -> Moment {
        self.inputs.cgroups.sample.as_ref().map_or(self.now(), |sample| sample.at)
    }

    pub fn explain(&self) -> Report {
        explain(&self.state, &self.inputs, self.now())
    }

    pub fn run(&mut self, seconds: impl Into<f64>) -> &mut Self {
        let end = self.seconds + seconds.into();
        while self.seconds < end {
            self.turn();
            let growing = |pod: &&SimPod| pod.ceiling != Some(pod.holds);
            let fastest = self
                .pods
                .iter()
                .chain([&self.host])
                .filter(growing)
                .map(|pod| pod.rate)
                .fold(0.0, f64::max);
            // Turns in which next to nothing changes only slow the test down.
            let worthwhile = (self.coarseness / fastest).min(0.5);
            self.pass(self.pace().glance_every.as_secs_f64().max(worthwhile));
        }
        self
    }

    /// Lets time go by with no turn.
    pub fn skip(&mut self, seconds: u32) -> &mut Self {
        self.pass(seconds.into());
        self
    }

    fn pass(&mut self, seconds: f64) {
        self.seconds += seconds;
        self.stalled_for +=
            Duration::from_secs_f64(seconds * f64::from(self.stall_percent) / 100.0);
        for pod in self
            .pods
            .iter_mut()
            .chain([&mut self.host])
            .filter(|pod| pod.dead_until <= self.seconds)
        {
            pod.holds = (pod.holds + pod.rate * seconds).min(pod.ceiling.unwrap_or(f64::MAX));
        }
        let gone = |pod: &mut SimPod| {
            !pod.unkillable && pod.leaves_at.is_some_and(|at| at <= self.seconds)
        };
        self.lagging.extend(
            self.pods.extract_if(.., gone).map(|pod| (self.seconds + self.release_lag, pod.holds)),
        );
        self.least_available = self.least_available.min(self.available());
    }

    fn amount(&self, value: f64) -> u64 {
        (value * if self.signal.unit() == Unit::Bytes { 1_048_576.0 } else { 1.0 }) as u64
    }

    fn sample(&self) -> Sample {
        let is_memory = self.signal.resource() == Resource::Memory;
        let cache: f64 = self.pods.iter().map(|pod| pod.cache).sum();
        let reading = Reading {
            capacity: self.amount(CAPACITY),
            available: self.amount(self.available()),
            kubelet_available: is_memory.then(|| self.amount(self.available() - cache)),
            stall: is_memory
                .then_some(Stall { avg10: self.stall_percent, total: self.stalled_for }),
            pods_only: false,
        };
        Sample {
            at: self.now(),
            readings: BTreeMap::from_iter(self.readable.then_some((self.signal, reading))),
        }
    }

    fn usage(&self, pod: &SimPod) -> Usage {
        let held = self.amount(pod.counted.unwrap_or(pod.holds));
        let usage = Usage {
            memory: Some(held),
            working_set: Some(self.amount(pod.holds + pod.cache)),
            tasks: Some(held),
            nodefs: Some(DiskUsage { bytes: held, inodes: held }),
            at_limit: pod.at_limit,
            coverage: if pod.counted.is_some() {
                crate::model::Coverage::TooManyFiles
            } else {
                Default::default()
            },
            stall: pod.stall.map(|avg10| Stall { avg10, ..Stall::default() }),
            ..Usage::default()
        };
        if pod.unreadable { Usage::default() } else { usage }
    }

    fn measured(&mut self) -> &mut Measured {
        Feed::of(self.signal).pick(&mut self.inputs.cgroups, &mut self.inputs.disks)
    }

    fn turn(&mut self) {
        let now = self.now();
        let pods = &self.inputs.pods;
        if pods.len() != self.pods.len()
            || self
                .pods
                .iter()
                .any(|sim| pods.get(sim.pod.uid()).is_none_or(|pod| **pod != sim.pod))
        {
            self.inputs.pods = Arc::new(
                self.pods
                    .iter()
                    .map(|sim| (sim.pod.uid().clone(), Arc::new(sim.pod.clone())))
                    .collect(),
            );
        }
        self.measured().sample = Some(self.sample());
        if census_due(&self.state, &self.inputs, Feed::of(self.signal), now) {
            let pods =
                self.pods.iter().map(|pod| (pod.pod.uid().clone(), self.usage(pod))).collect();
            self.measured().census = Some(Arc::new(UsageSnapshot::new(self.sample(), pods)));
        }
        let started = Moment::now();
        let decision = decide(&mut self.state, &self.inputs, now);
        self.slowest_decision = self.slowest_decision.max(started.elapsed());
        let kills = decision
            .named
            .iter()
            .filter(|order| order.mode == Mode::Enforce && order.method.kills());
        kills.chain(&decision.kill_again).for_each(|order| self.kill(order));
        for order in decision.standing.iter().filter(|order| order.mode == Mode::Enforce) {
            self.remove(order);
        }
        self.killed_again += decision.kill_again.len();
        self.named.extend(decision.named.into_iter().map(|order| (self.seconds, order)));
        self.dropped.extend(
            decision.dropped.into_iter().map(|(order, why)| (order.pod.id.name.clone(), why)),
        );
        self.no_victims.extend(decision.no_victims);
        self.standing = decision.standing;
        if self.pressure.last().is_some_and(|(_, last)| *last != decision.pressure) {
            self.pressure.push((self.seconds, decision.pressure));
        }
    }

    fn kill(&mut self, order: &Order) {
        let (seconds, lag) = (self.seconds, self.release_lag);
        let pod = self.pod(&order.pod.id.name);
        let freed = if pod.unkillable { 0.0 } else { std::mem::take(&mut pod.holds) };
        (pod.cache, pod.dead_until) = (0.0, if pod.unkillable { f64::MAX } else { seconds + 1.0 });
        self.lagging.push((seconds + lag, freed));
    }

    fn remove(&mut self, order: &Order) {
        if !self.api_is_up {
            return;
        }
        let (seconds, now) = (self.seconds, self.now());
        let pod = self.pod(&order.pod.id.name);
        let outcome = if pod.budget_blocks && order.method == Method::Evict {
            Outcome::Blocked("the budget allows no disruption".into())
        } else {
            pod.pod.terminating = true;
            pod.leaves_at = Some(seconds + order.grace.as_secs_f64() + TEARDOWN);
            if order.method == Method::Kill {
                pod.dead_until = f64::MAX;
            }
            Outcome::Accepted
        };
        self.state.hear(order.id, outcome, now);
    }
}
