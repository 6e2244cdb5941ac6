//! A made-up node on a virtual clock. It answers the engine's actions as the agent, the kernel and
//! the API server would, and decides nothing itself. Amounts are MiB, or tasks or inodes.

use super::*;
use crate::api::{EffectivePolicy, EvictionPolicy};
use crate::decide::detect::pace::Pace;
use crate::model::{
    EvictionNotice, MemoryHigh, NoticeChannels, Pods, Pressure, Proposals, Report, Resize,
};

/// How long the kubelet takes to remove a pod whose processes are dead.
const TEARDOWN: f64 = 2.0;

pub struct Sim {
    /// The one that the pods fill. The others are read too, and have room unless a pod `also` takes it.
    pub signal: Signal,
    pub capacity: f64,
    /// The memory that the pods' cgroup leaves to the host.
    pub reserved: f64,
    pub seconds: f64,
    pub pods: Vec<SimPod>,
    pub host: SimPod,
    pub engine: Engine,
    policy: Arc<EffectivePolicy>,
    pub policy_is_new: bool,
    pub paused: bool,
    pub proposals: Arc<Proposals>,
    /// The policy and the pause that the engine was last told of.
    told: Option<(Arc<EffectivePolicy>, bool)>,
    pub api_is_up: bool,
    pub readable: bool,
    /// The pods' folders cannot be walked for now.
    pub walk_hangs: bool,
    pub has_unseen_use: bool,
    pub stall_percent: f32,
    pub stalled_for: Duration,
    /// How long what a pod frees stays out of the node's figure.
    pub release_lag: f64,
    lagging: Vec<(f64, f64)>,
    pub named: Vec<(f64, Arc<Order>)>,
    /// When each eviction notice was given, and for how long.
    pub notified: Vec<(f64, Duration)>,
    pub eviction_notices: Vec<EvictionNotice>,
    pub killed_again: usize,
    pub terminated: Vec<Arc<Order>>,
    pub resizes: Vec<Resize>,
    pub limit_readings: usize,
    pub highs: Vec<MemoryHigh>,
    pub lifted: Vec<String>,
    pub dropped: Vec<(String, String)>,
    pub no_victims: Vec<NoVictim>,
    pub loops: Vec<Arc<Order>>,
    pub pressure: Vec<(f64, Vec<Pressure>)>,
    pub marks: NodeMarks,
    pub standing: Vec<Arc<Order>>,
    pub least_available: f64,
    /// How much the fastest grower may take between two turns.
    pub coarseness: f64,
    pub slowest_decision: Duration,
    /// Everything is recorded once this is `Some`.
    pub recording: Option<SimRecording>,
}

pub fn start() -> Start {
    let notice_channels = NoticeChannels { file: true, annotation: true };
    Start { own_namespace: "bailiff-system".into(), notice_channels, ..Start::default() }
}

impl Sim {
    /// A node on which the host has left `available` MiB of memory, and holds just what is reserved for it.
    pub fn new(spec: Value, available: u32, pods: Vec<SimPod>) -> Self {
        Self::of(Signal::Memory, spec, available, pods)
    }

    pub fn of(signal: Signal, spec: Value, available: u32, pods: Vec<SimPod>) -> Self {
        let capacity = 65_536.0;
        let holds = capacity - f64::from(available) - pods.iter().map(|pod| pod.holds).sum::<f64>();
        let mut sim = Self {
            signal,
            capacity,
            reserved: holds,
            seconds: 0.0,
            pods,
            host: SimPod { holds, ..SimPod::default() },
            engine: Engine::new(start()),
            policy: Arc::default(),
            policy_is_new: false,
            paused: false,
            proposals: Arc::default(),
            told: None,
            api_is_up: true,
            readable: true,
            walk_hangs: false,
            has_unseen_use: false,
            stall_percent: 0.0,
            stalled_for: Duration::ZERO,
            release_lag: 0.0,
            lagging: Vec::new(),
            named: Vec::new(),
            notified: Vec::new(),
            eviction_notices: Vec::new(),
            killed_again: 0,
            terminated: Vec::new(),
            resizes: Vec::new(),
            limit_readings: 0,
            highs: Vec::new(),
            lifted: Vec::new(),
            dropped: Vec::new(),
            no_victims: Vec::new(),
            loops: Vec::new(),
            pressure: vec![(0.0, Vec::new())],
            marks: NodeMarks::default(),
            standing: Vec::new(),
            least_available: f64::MAX,
            coarseness: 2.0,
            slowest_decision: Duration::ZERO,
            recording: None,
        };
        sim.apply(spec);
        sim
    }

    pub fn apply(&mut self, spec: Value) -> &mut Self {
        let raw = json!({"apiVersion": "bailiff.dev/v1alpha1", "kind": "EvictionPolicy", "metadata": {"name": "p"}, "spec": spec});
        self.policy = Arc::new(EvictionPolicy::from_value(raw).unwrap().effective().unwrap());
        self
    }

    pub fn pod(&mut self, name: &str) -> &mut SimPod {
        self.pods.iter_mut().find(|pod| pod.pod.id.name == name).unwrap()
    }

    /// The pod takes `amount` more at `rate` a second, or gives it back at once.
    pub fn takes(&mut self, name: &str, amount: f64, rate: f64) -> &mut Self {
        let pod = self.pod(name);
        (pod.ceiling, pod.rate) = (Some(pod.holds + amount), rate);
        self
    }

    /// The same for the host.
    pub fn host_takes(&mut self, amount: f64, rate: f64) -> &mut Self {
        (self.host.ceiling, self.host.rate) = (Some(self.host.holds + amount), rate);
        self
    }

    pub fn add(&mut self, pod: SimPod) -> &mut Self {
        self.pods.push(pod);
        self
    }

    pub fn now(&self) -> Moment {
        // A machine has been up for a while before it runs pods.
        Moment::default() + Duration::from_secs_f64(86_400.0 + self.seconds)
    }

    pub fn pods_hold(&self) -> f64 {
        let lagging = self.lagging.iter().filter(|(until, _)| *until > self.seconds);
        self.pods.iter().map(|pod| pod.holds).chain(lagging.map(|(_, amount)| *amount)).sum()
    }

    pub fn available(&self) -> f64 {
        (self.capacity - self.host.holds - self.pods_hold()).max(0.0)
    }

    /// Every name in the order named, once for each order.
    pub fn victims(&self) -> Vec<&str> {
        self.named.iter().map(|(_, order)| order.pod.id.name.as_str()).collect()
    }

    pub fn reason(&self, index: usize) -> &str {
        &self.named[index].1.reason
    }

    pub fn taint(&self) -> Option<TaintEffect> {
        self.marks.pressure.first()?.taint
    }

    pub fn pace(&self) -> Pace {
        self.engine.pace(self.now())
    }

    pub fn explain(&self) -> Report {
        self.engine.explain(self.now())
    }

    /// What a new agent would find. It waits for the API server unless the old one `crashed`.
    pub fn checkpoint(&self, crashed: bool) -> Start {
        let stored = serde_json::to_vec(&(self.engine.state(), self.engine.history())).unwrap();
        let (state, history) = serde_json::from_slice(&stored).unwrap();
        Start { state, history, resume: crashed, ..start() }
    }

    pub fn restart_agent(&mut self, crashed: bool) -> &mut Self {
        self.replace_agent(self.checkpoint(crashed))
    }

    pub fn replace_agent(&mut self, start: Start) -> &mut Self {
        (self.engine, self.told, self.standing) = (Engine::new(start), None, Vec::new());
        self.eviction_notices.clear();
        let now = self.now();
        self.recording.iter_mut().for_each(|it| it.restart(now));
        self
    }

    pub fn run(&mut self, seconds: impl Into<f64>) -> &mut Self {
        let end = self.seconds + seconds.into();
        while self.seconds < end {
            self.turn();
            let growing =
                self.pods.iter().chain([&self.host]).filter(|pod| pod.ceiling != Some(pod.holds));
            // Turns in which next to nothing changes only slow the test down.
            let worthwhile =
                (self.coarseness / growing.map(|pod| pod.rate).fold(0.0, f64::max)).min(0.5);
            self.pass(self.pace().quick_sample_every.as_secs_f64().max(worthwhile));
        }
        self
    }

    /// Lets a long time go by in 200 turns.
    pub fn run_hours(&mut self, hours: f64) -> &mut Self {
        for _ in 0..200 {
            self.turn();
            self.pass(hours * 3600.0 / 200.0);
        }
        self
    }

    /// Lets time go by with no turn.
    pub fn pass(&mut self, seconds: f64) -> &mut Self {
        self.seconds += seconds;
        self.stalled_for +=
            Duration::from_secs_f64(seconds * f64::from(self.stall_percent) / 100.0);
        let alive = self
            .pods
            .iter_mut()
            .chain([&mut self.host])
            .filter(|pod| pod.dead_until <= self.seconds);
        for pod in alive {
            let high = self.highs.iter().find(|it| it.pod == *pod.pod.uid());
            pod.grow(seconds, high.map(|it| it.bytes as f64 / 1_048_576.0));
        }
        let gone = |pod: &mut SimPod| {
            !pod.unkillable && pod.leaves_at.is_some_and(|at| at <= self.seconds)
        };
        let released = self.seconds + self.release_lag;
        self.lagging.extend(self.pods.extract_if(.., gone).map(|pod| (released, pod.holds)));
        self.least_available = self.least_available.min(self.available());
        self
    }

    /// Tells the engine what has changed, and reads the node.
    pub fn turn(&mut self) {
        let is_told =
            |(policy, paused): &(_, _)| Arc::ptr_eq(policy, &self.policy) && *paused == self.paused;
        let is_first = self.told.is_none();
        // A running agent has heard of a change just before an outage.
        if self.api_is_up || !is_first || self.seconds == 0.0 {
            if !self.told.as_ref().is_some_and(is_told) {
                self.told = Some((Arc::clone(&self.policy), self.paused));
                let paused_by = Vec::from_iter(self.paused.then(|| "pause".to_owned()));
                self.send(Event::Rules {
                    policy: Arc::clone(&self.policy),
                    is_new: self.policy_is_new,
                    paused_by,
                });
            }
            let known = &self.engine.inputs().pods;
            let is_known =
                |sim: &SimPod| known.get(sim.pod.uid()).is_some_and(|pod| **pod == sim.pod);
            if is_first || known.len() != self.pods.len() || !self.pods.iter().all(is_known) {
                let pods: Pods = self
                    .pods
                    .iter()
                    .map(|it| (it.pod.uid().clone(), Arc::new(it.pod.clone())))
                    .collect();
                self.send(Event::Pods(Arc::new(pods)));
            }
        }
        if !Arc::ptr_eq(&self.proposals, &self.engine.inputs().proposals) {
            self.send(Event::Proposals(Arc::clone(&self.proposals)));
        }
        self.send(Event::Sample(Feed::Disks, self.sample(Feed::Disks)));
        self.send(Event::Sample(Feed::Cgroups, self.sample(Feed::Cgroups)));
        for order in self.standing.clone().iter().filter(|order| order.mode == Mode::Enforce) {
            self.remove(order);
        }
        let now = self.now();
        self.recording.iter_mut().for_each(|it| it.end_turn(&self.engine, now));
    }

    pub fn send(&mut self, event: Event) -> &mut Self {
        let now = self.now();
        let started = std::time::Instant::now();
        let actions = match &mut self.recording {
            Some(recording) => recording.handle(&mut self.engine, event, now),
            None => self.engine.handle(event, now),
        };
        self.slowest_decision = self.slowest_decision.max(started.elapsed());
        actions.into_iter().for_each(|action| self.perform(action));
        self
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::ReadUsage { feed: Feed::Disks, .. } if self.walk_hangs => {}
            Action::ReadUsage { feed, .. } => {
                self.send(Event::Usage(feed, Arc::new(self.snapshot(feed))));
                if feed == Feed::Disks {
                    // The end of a walk wakes the agent.
                    self.send(Event::Sample(Feed::Cgroups, self.sample(Feed::Cgroups)));
                }
            }
            Action::Kill(kills) => kills.iter().for_each(|kill| self.kill(kill)),
            Action::ReadLimits => {
                self.limit_readings += 1;
                self.send(Event::Limits(self.limits()));
            }
            Action::Terminate(order) => self.terminated.push(order),
            Action::Resize(resize) => self.resizes.push(resize),
            Action::Throttle(highs) => self.highs = highs,
            Action::Tell(Announcement::Unthrottled(_, why)) => self.lifted.push(why.to_string()),
            Action::Mark(marks) => {
                if marks.pressure != self.marks.pressure {
                    self.pressure.push((self.seconds, marks.pressure.clone()));
                }
                self.marks = marks;
            }
            Action::Remove(standing) => self.standing = standing,
            Action::Notify(standing) => self.eviction_notices = standing,
            Action::Tell(Announcement::Notified(_, wait)) => {
                self.notified.push((self.seconds, wait))
            }
            Action::Tell(Announcement::Named(order)) => self.named.push((self.seconds, order)),
            Action::Tell(Announcement::Dropped(order, why)) => {
                self.dropped.push((order.pod.id.name.clone(), why.to_string()));
            }
            Action::Tell(Announcement::NoVictim(verdict)) => self.no_victims.push(verdict),
            Action::Tell(Announcement::Loop(order)) => self.loops.push(order),
            Action::Tell(_) | Action::Checkpoint => {}
        }
    }

    fn kill(&mut self, Kill { order, again }: &Kill) {
        self.killed_again += usize::from(*again);
        let (seconds, lag) = (self.seconds, self.release_lag);
        let pod = self.pods.iter_mut().find(|pod| pod.pod.id == order.pod.id).unwrap();
        if pod.kill_fails {
            self.send(Event::Outcome(order.id, OrderOutcome::KillFailed));
            return;
        }
        let freed = if pod.unkillable { 0.0 } else { std::mem::take(&mut pod.holds) };
        (pod.cache, pod.dead_until) = (0.0, if pod.unkillable { f64::MAX } else { seconds + 1.0 });
        pod.pod.containers.iter_mut().for_each(|container| container.id.push('+'));
        self.lagging.push((seconds + lag, freed));
    }

    fn remove(&mut self, order: &Order) {
        let (seconds, api_is_up) = (self.seconds, self.api_is_up);
        let pod = self.pods.iter_mut().find(|pod| pod.pod.id == order.pod.id);
        let Some(pod) = pod.filter(|_| api_is_up) else { return };
        let outcome = if pod.budget_blocks && order.method == Method::Evict {
            OrderOutcome::Blocked("the budget allows no disruption".into())
        } else {
            pod.pod.terminating = true;
            let leaves_at = seconds + order.grace.as_secs_f64() + TEARDOWN;
            pod.leaves_at = Some(pod.leaves_at.map_or(leaves_at, |at| at.min(leaves_at)));
            if order.method == Method::Kill && !pod.kill_fails {
                pod.dead_until = f64::MAX;
            }
            OrderOutcome::Accepted
        };
        self.send(Event::Outcome(order.id, outcome));
    }
}
