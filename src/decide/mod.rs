//! Decides who goes. It does no I/O and is told the time.
//!
//! Each level of each signal has a [`Guard`] that tracks the threshold. When one fires, `judge` lays
//! out the pods, `choose` picks among them, and the [`Ledger`] remembers the victims until they are gone.
//! The plugins' victims join the same ledger through `proposals`.

mod advice;
mod choose;
mod explain;
mod guard;
mod history;
mod judge;
mod ledger;
mod limits;
mod pace;
mod plugins;
mod proposals;
mod scene;
mod stall;
mod survey;
#[cfg(test)]
mod tests;
mod trend;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

pub use advice::{Warning, warnings};
pub use explain::explain;
use guard::Guard;
pub use guard::POLICY_HOLD;
use ledger::Ledger;
pub use pace::{Pace, census_due};
use stall::StallWatch;
pub use survey::{Survey, survey};

use crate::api::{EffectivePolicy, EvictionSuggestionSpec, Level, Mode, Resource, Signal};
use crate::model::{
    Evidence, Moment, Order, Outcome, PluginName, PluginTaint, Pod, Pods, Pressure, Proposals,
    Reading, Sample, Source, Uid, UsageSnapshot,
};

/// Where figures come from: cgroups are quick to read, disks are walked in the background.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feed {
    Cgroups,
    Disks,
}

impl Feed {
    fn of(signal: Signal) -> Self {
        if signal.resource() == Resource::Disk { Self::Disks } else { Self::Cgroups }
    }

    fn pick<T>(self, cgroups: T, disks: T) -> T {
        if self == Self::Cgroups { cgroups } else { disks }
    }
}

/// The latest figures of one feed.
#[derive(Clone, Debug, Default)]
pub struct Measured {
    pub sample: Option<Sample>,
    pub census: Option<Arc<UsageSnapshot>>,
}

#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub policy: Arc<EffectivePolicy>,
    /// The policy was written just before the agent started, so it is held like any other change.
    pub policy_is_new: bool,
    pub paused: bool,
    /// Where bailiff's own pods run.
    pub own_namespace: String,
    pub pods: Arc<Pods>,
    pub cgroups: Measured,
    pub disks: Measured,
    pub proposals: Arc<Proposals>,
    /// The kubelet's hard memory threshold, if it is known.
    pub kubelet_threshold: Option<u64>,
}

impl Inputs {
    fn measured(&self, feed: Feed) -> &Measured {
        feed.pick(&self.cgroups, &self.disks)
    }

    /// The signal's value, unless it is missing or stale.
    fn reading(&self, signal: Signal, now: Moment) -> Option<&Reading> {
        let feed = Feed::of(signal);
        let sample = self.measured(feed).sample.as_ref()?;
        let fresh = now.duration_since(sample.at) <= Duration::from_secs(feed.pick(2, 15));
        sample.readings.get(&signal).filter(|_| fresh)
    }

    fn latest_census(&self, signal: Signal) -> Option<&Arc<UsageSnapshot>> {
        self.measured(Feed::of(signal)).census.as_ref()
    }

    /// The pods' usage, if it is recent enough to choose a victim by.
    fn fresh_census(&self, signal: Signal, now: Moment) -> Option<&Arc<UsageSnapshot>> {
        let max_age = Duration::from_secs(Feed::of(signal).pick(2, 150));
        self.latest_census(signal).filter(|census| now.duration_since(census.sample.at) <= max_age)
    }
}

/// Dry run keeps books of its own, so that nothing it names ever holds back a level that acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum World {
    Real,
    Dry,
}

impl World {
    const BOTH: [Self; 2] = [Self::Real, Self::Dry];

    fn of(mode: Mode) -> Self {
        if mode == Mode::DryRun { Self::Dry } else { Self::Real }
    }
}

/// One value for each [`World`].
#[derive(Debug, Default)]
struct PerWorld<T>([T; 2]);

impl<T> std::ops::Index<World> for PerWorld<T> {
    type Output = T;

    fn index(&self, world: World) -> &T {
        &self.0[world as usize]
    }
}

impl<T> std::ops::IndexMut<World> for PerWorld<T> {
    fn index_mut(&mut self, world: World) -> &mut T {
        &mut self.0[world as usize]
    }
}

/// All that one decision leaves for the next.
#[derive(Debug, Default)]
pub struct State {
    guards: BTreeMap<(Signal, Level), Guard>,
    stalls: BTreeMap<Signal, StallWatch>,
    ledgers: PerWorld<Ledger>,
    plugins: plugins::Plugins,
    /// Tells a workload's replacements from the replicas that were here all along.
    first_seen: HashMap<Uid, Moment>,
    inherited_pressure: Vec<(Signal, Level)>,
    known_pods: Arc<Pods>,
    last_order_id: u64,
}

/// A level that fired and took nobody.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NoVictim {
    pub signal: Signal,
    pub level: Level,
    pub reason: String,
    /// The cause lies outside every pod.
    pub blames_host: bool,
}

#[derive(Debug, Default)]
pub struct Decision {
    /// Victims named just now, in any mode.
    pub named: Vec<Arc<Order>>,
    /// Killed pods that have come back to life.
    pub kill_again: Vec<Arc<Order>>,
    /// Every order that is to be carried out through the API, old or new.
    pub standing: Vec<Arc<Order>>,
    /// Orders given up just now, and why.
    pub dropped: Vec<(Arc<Order>, &'static str)>,
    /// Each cause once per spell of pressure.
    pub no_victims: Vec<NoVictim>,
    pub pressure: Vec<Pressure>,
    pub plugin_taints: Vec<PluginTaint>,
    /// A plugin that only counts for now, after a policy change.
    pub held_plugin: Option<PluginName>,
}

pub fn decide(state: &mut State, inputs: &Inputs, now: Moment) -> Decision {
    let mut decision = Decision::default();
    state.note_pods(&inputs.pods, now);
    state.observe(inputs, now);
    state.plugins.observe(inputs, now);
    state.review_victims(inputs, now, &mut decision);

    // What acts goes first, and hard before soft, so that the others count its victims.
    let mut due: Vec<_> = state
        .guards
        .iter()
        .filter_map(|(&(signal, level), guard)| {
            Some((World::of(guard.view()?.mode), signal, level))
        })
        .collect();
    due.sort_by_key(|&(world, signal, level)| (world, std::cmp::Reverse(level), signal));
    for (_, signal, level) in due {
        judge::judge(state, inputs, signal, level, now, &mut decision);
    }
    proposals::judge(state, inputs, now, &mut decision);

    decision.standing = state.ledgers[World::Real].standing().cloned().collect();
    decision.pressure = guard::pressure(state.guards.values(), inputs, now);
    decision.plugin_taints = state.plugins.taints(inputs);
    decision.held_plugin = state.plugins.held(inputs);
    decision
}

impl State {
    /// Takes over the pressure that an earlier run marked the node with, so that a crash lifts no taint.
    pub fn inherit_pressure(&mut self, levels: Vec<(Signal, Level)>) {
        self.inherited_pressure = levels;
    }

    /// Takes note of how an order has fared.
    pub fn hear(&mut self, order_id: u64, outcome: Outcome, now: Moment) {
        self.ledgers[World::Real].hear(order_id, outcome, now);
    }

    /// Takes up a kill that an earlier run of the agent made, so that the pod is still removed.
    pub fn restore(&mut self, mut order: Order, inputs: &Inputs, now: Moment) {
        order.id = self.next_order_id();
        self.ledgers[World::Real].admit(Arc::new(order), false, inputs, now);
    }

    /// Takes up a suggestion that an earlier run left open. Like any order, it stands only while it has ground.
    pub fn restore_suggestion(
        &mut self,
        spec: EvictionSuggestionSpec,
        inputs: &Inputs,
        now: Moment,
    ) {
        let unnamed = |pod: &&Arc<Pod>| !self.ledgers[World::Real].victims.contains_key(pod.uid());
        let pod = inputs.pods.get(spec.pod.uid.as_str()).filter(unnamed);
        let Some(pod) = pod else { return };
        let plugin = || Source::Plugin(spec.source.as_str().into());
        let cap = spec.grace_period_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        let order = Order {
            id: 0,
            pod: Arc::clone(pod),
            source: Signal::from_name(&spec.source).map_or_else(plugin, Source::Signal),
            level: spec.urgency,
            mode: Mode::Suggest,
            method: spec.method.into(),
            grace: judge::grace(pod.grace, spec.method.into(), cap),
            evidence: spec.evidence.map(Evidence::from),
            reason: spec.reason,
        };
        self.restore(order, inputs, now);
        self.plugins.restored = Some((self.last_order_id, now));
    }

    fn next_order_id(&mut self) -> u64 {
        self.last_order_id += 1;
        self.last_order_id
    }

    /// When the pod was first seen here.
    fn arrived(&self, pod: &Pod, now: Moment) -> Moment {
        self.first_seen.get(pod.uid()).copied().unwrap_or(now)
    }

    fn note_pods(&mut self, pods: &Arc<Pods>, now: Moment) {
        if Arc::ptr_eq(pods, &self.known_pods) {
            return;
        }
        self.known_pods = Arc::clone(pods);
        self.first_seen.retain(|uid, _| pods.contains_key(uid));
        for uid in pods.keys() {
            self.first_seen.entry(Arc::clone(uid)).or_insert(now);
        }
    }

    fn observe(&mut self, inputs: &Inputs, now: Moment) {
        for signal in Signal::ALL {
            let stalls = signal.resource() == Resource::Memory
                && self.stalls.entry(signal).or_default().stalls(signal, inputs, now);
            for level in [Level::Soft, Level::Hard] {
                let guard = self
                    .guards
                    .entry((signal, level))
                    .or_insert_with(|| Guard::new(signal, level, inputs));
                if self.inherited_pressure.contains(&(signal, level)) {
                    guard.inherit_pressure(inputs, now);
                }
                guard.observe(inputs, stalls, &self.ledgers[World::Dry], now);
            }
        }
        self.inherited_pressure.clear();
    }

    /// Forgets the victims that are gone, and drops the orders that have lost their ground.
    fn review_victims(&mut self, inputs: &Inputs, now: Moment, decision: &mut Decision) {
        for world in World::BOTH {
            self.ledgers[world].follow(inputs, now);
            let dropped = self.ledgers[world].drop_where(|victim| match victim.order.source {
                Source::Plugin(ref name) => self.plugins.objection(name, victim, inputs, now),
                Source::Signal(signal) => {
                    self.guards.get(&(signal, victim.order.level))?.objection(victim, inputs, now)
                }
            });
            if world == World::Real {
                decision.dropped.extend(dropped);
            }
        }
    }
}
