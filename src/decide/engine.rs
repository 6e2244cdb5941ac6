//! Takes events and returns actions.

mod saved;

use std::sync::Arc;
use std::time::Duration;

pub use saved::SavedEngine;
use serde::{Deserialize, Serialize};

use super::action::{Action, Announcement, NodeMarks};
use super::announced::Announced;
use super::detect::pace::{Pace, SnapshotNeed, snapshot_need};
use super::detect::{Run, pressure};
use super::event::Event;
use super::history::{Gauge, History, PodHistory};
use super::inputs::{Feed, Inputs};
use super::remedy::admission::Admission;
use super::remedy::{Effect, VictimPhase, grace};
use super::signals::Effects;
use super::state::State;
use super::tuning::{
    RELEASE_TIME, SAMPLE_CLOSING_IN, SAMPLE_LIFETIME, SNAPSHOT_CALM, SNAPSHOT_NEAR, SNAPSHOT_SHORT,
    SNAPSHOTS_PER_LIFE,
};
use super::{advice, deadlines, explain, limits, proposals, signals, throttles};
use crate::api::{CONTAINER_LIMITS, EvictionSuggestionSpec, Mode, Signal};
use crate::model::{
    Evidence, Moment, NoThrottle, NoticeChannels, Order, OrderOutcome, Pod, Report, Source, Uid,
};

/// What an engine starts from.
#[derive(Debug, Default)]
pub struct Start {
    pub own_namespace: String,
    /// The pods are process groups, which are never touched.
    pub standalone: bool,
    pub no_throttle: Option<NoThrottle>,
    /// How the agent can tell a pod that it is next.
    pub notice_channels: NoticeChannels,
    pub state: Option<State>,
    pub history: History,
    /// Go on under the stored rules and pods until new ones come. Otherwise nothing is decided before that.
    pub resume: bool,
}

/// What the engine has not been told since it started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Awaited {
    Rules,
    Pods,
}

/// The reading that has led to a decision.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Sample,
    Usage,
    Limits,
}

#[derive(Clone, Debug)]
pub struct Engine {
    state: State,
    history: History,
    awaited: Vec<Awaited>,
    resumed: bool,
    /// Whether `state` has a policy that was once in force.
    has_rules: bool,
    first_decision: Option<Moment>,
    announced: Announced,
    unsaved: bool,
    /// The past of the last decision's kills, for their records. No decision reads it.
    just_killed: Vec<(Uid, PodHistory)>,
}

impl Engine {
    pub fn new(
        Start { own_namespace, standalone, no_throttle, notice_channels, state, history, resume }: Start,
    ) -> Self {
        let (has_rules, mut state) = (state.is_some(), state.unwrap_or_default());
        (state.inputs.own_namespace, state.inputs.standalone) = (own_namespace, standalone);
        (state.inputs.no_throttle, state.inputs.notice_channels) = (no_throttle, notice_channels);
        Self {
            state,
            history,
            awaited: if standalone {
                vec![Awaited::Rules]
            } else {
                vec![Awaited::Rules, Awaited::Pods]
            },
            resumed: resume && has_rules,
            has_rules,
            first_decision: None,
            announced: Announced::default(),
            unsaved: true,
            just_killed: Vec::new(),
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub(super) fn just_killed(&self) -> &[(Uid, PodHistory)] {
        &self.just_killed
    }

    pub fn inputs(&self) -> &Inputs {
        &self.state.inputs
    }

    pub fn awaited(&self) -> Option<Awaited> {
        self.awaited.first().copied()
    }

    pub fn is_guarding(&self) -> bool {
        self.resumed || self.awaited.is_empty()
    }

    /// Whether a level is crossed, or not yet back at its target.
    pub fn is_short(&self) -> bool {
        self.short_signals().next().is_some()
    }

    /// The signal of each such level.
    pub fn short_signals(&self) -> impl Iterator<Item = Signal> {
        self.state.thresholds.all().filter(|it| it.short_since().is_some()).map(|it| it.signal)
    }

    /// Whether the node loses room so fast that a kill may be due at any moment.
    pub fn is_closing_in(&self, now: Moment) -> bool {
        self.pace_of_signals(now).quick_sample_every <= SAMPLE_CLOSING_IN
    }

    pub fn handle(&mut self, event: Event, now: Moment) -> Vec<Action> {
        let inputs = &mut self.state.inputs;
        match event {
            Event::Sample(feed, sample) => {
                inputs.measured_mut(feed).sample = Some(sample);
                if feed == Feed::Cgroups && self.is_guarding() {
                    return self.after_sample(now);
                }
            }
            Event::Usage(feed, snapshot) => {
                self.history.record(&snapshot, &inputs.pods);
                inputs.measured_mut(feed).snapshot = Some(snapshot);
                if feed == Feed::Cgroups && self.is_guarding() {
                    self.observe(now);
                    return self.decide(Occasion::Usage, now);
                }
            }
            Event::Limits(readings) => {
                let throttled = &self.state.throttles.active;
                // A throttled pod is seldom Ready, and a crash may have lost its history.
                let is_watched = |pod: &Pod| pod.ready || throttled.contains_key(pod.uid());
                self.history.record_limits(&readings, &inputs.pods, is_watched);
                let is_throttling = !throttled.is_empty();
                self.state.limits.note_reading(inputs, &self.history, is_throttling, now);
                if self.is_guarding() {
                    return self.decide(Occasion::Limits, now);
                }
            }
            Event::Namespaces(namespaces) => inputs.namespaces = namespaces,
            Event::ResizeFailed(pod) => self.state.limits.note_failed_resize(&pod, now),
            Event::Reserves(reserves) => inputs.reserves = reserves,
            Event::Proposals(proposals) => inputs.proposals = proposals,
            Event::Pods(pods) => {
                self.history.follow(&pods, now);
                inputs.pods = pods;
                self.state.limits.note_new_pods();
                self.received(Awaited::Pods, now);
            }
            Event::Rules { policy, is_new, paused_by } => {
                let earlier = std::mem::replace(&mut inputs.policy, policy);
                (inputs.policy_is_new, inputs.paused_by) = (is_new, paused_by);
                if std::mem::replace(&mut self.has_rules, true) {
                    self.state.plugins.policy_changed(&earlier, inputs, now);
                    let earlier = earlier.container_limits.as_ref();
                    limits::policy_changed(&mut self.state, earlier, &self.history, now);
                }
                self.received(Awaited::Rules, now);
            }
            Event::Outcome(order_id, outcome) => {
                let is_accepted = outcome == OrderOutcome::Accepted;
                let order = self.state.ledgers.real.record_outcome(order_id, outcome, now);
                if let Some(order) = order.filter(|_| is_accepted) {
                    self.history.note_victim(order.pod.uid());
                }
                self.unsaved = true;
            }
            Event::EarlierKill(order) => self.take_up(*order, now),
            Event::EarlierSuggestion(spec) => {
                if let Some(order) = order_of(*spec, inputs) {
                    self.take_up(order, now);
                    self.await_plugins(now);
                }
            }
        }
        Vec::new()
    }

    /// How to wait for the next sample of the cgroups.
    pub fn pace(&self, now: Moment) -> Pace {
        let pace = self.pace_of_signals(now);
        let limits = self.state.limits.next_reading(&self.state.inputs);
        limits.map_or(pace, |(moment, bytes)| pace.or_sooner(moment, bytes, now))
    }

    fn pace_of_signals(&self, now: Moment) -> Pace {
        let State { inputs, thresholds, ledgers, .. } = &self.state;
        let is_recent = |moment: Moment| now <= moment + RELEASE_TIME.cgroups;
        let mut victims = Run::BOTH.into_iter().flat_map(|run| ledgers[run].victims.values());
        let timers_run = thresholds
            .all()
            .any(|it| it.shortage.is_some_and(|it| is_recent(it.last_seen)))
            || victims.any(|victim| victim.phase != VictimPhase::Gone || is_recent(victim.since))
            || !self.state.throttles.active.is_empty()
            || !inputs.proposals.plugins.is_empty();
        Pace::of(thresholds.live(), inputs, timers_run, now)
    }

    /// The caller adds what the engine does not know: the node's name, and trouble with readings.
    pub fn explain(&self, now: Moment) -> Report {
        explain::explain(&self.state, &self.history, now)
    }

    fn received(&mut self, what: Awaited, now: Moment) {
        self.unsaved = true;
        if self.awaited.contains(&what) {
            self.awaited.retain(|awaited| *awaited != what);
            self.await_plugins(now);
        }
    }

    /// Gives the plugins time to propose again what they proposed to an earlier run.
    fn await_plugins(&mut self, now: Moment) {
        self.state.plugins.restored = Some((self.state.last_order_id, now));
    }

    /// Enters an earlier run's order, unless the checkpoint had it. Like any order, it stands only while it has ground.
    fn take_up(&mut self, order: Order, now: Moment) {
        let State { inputs, ledgers, last_order_id, .. } = &mut self.state;
        let known = ledgers.real.victims.get(order.pod.uid());
        if known.is_none_or(|known| known.gives_way_to(order.mode, order.level, order.method, now))
        {
            *last_order_id += 1;
            let admission = Admission { inputs, history: &self.history, now };
            admission.enter(&mut ledgers.real, Order { id: *last_order_id, ..order }, false);
            self.unsaved = true;
        }
    }

    /// Asks for the pods' figures where they are due. The decision waits for those of the cgroups.
    fn after_sample(&mut self, now: Moment) -> Vec<Action> {
        if self.first_decision.is_none() {
            // The history may be older than the stored pods.
            self.history.follow(&self.state.inputs.pods, now);
        }
        self.observe(now);
        let read = |feed| {
            let State { inputs, thresholds, .. } = &self.state;
            let need = snapshot_need(
                thresholds.live(),
                inputs,
                feed,
                self.snapshot_interval(feed, now),
                now,
            )?;
            Some(Action::ReadUsage { feed, hurry: need == SnapshotNeed::Urgent })
        };
        let (cgroups, disks) = (read(Feed::Cgroups), read(Feed::Disks));
        let mut actions =
            cgroups.map_or_else(|| self.decide(Occasion::Sample, now), |read| vec![read]);
        actions.extend(disks);
        // Last, and not while the node closes in on a threshold, so that it delays no kill.
        if self.state.limits.is_reading_due(&self.state.inputs, now) && !self.is_closing_in(now) {
            actions.push(Action::ReadLimits);
        }
        actions
    }

    /// The longest time between two snapshots, however calm the node is.
    fn snapshot_interval(&self, feed: Feed, now: Moment) -> Duration {
        if feed == Feed::Disks {
            return SNAPSHOT_CALM.disks;
        }
        // A killed pod is watched closely, to see it come back.
        if self.state.ledgers.real.standing().any(|order| Effect::of(order.method).kills) {
            return SNAPSHOT_SHORT.cgroups;
        }
        // A new pod needs readings all through its short life, to have a normal or show a climb.
        let youngest =
            self.history.last_arrival().map_or(Duration::MAX, |at| now.duration_since(at));
        (youngest / SNAPSHOTS_PER_LIFE).clamp(SNAPSHOT_NEAR.cgroups, SNAPSHOT_CALM.cgroups)
    }

    fn observe(&mut self, now: Moment) {
        let State { inputs, thresholds, ledgers, throttles, .. } = &mut self.state;
        let started = *self.first_decision.get_or_insert(now);
        // The first reading of the disks is on its way, and their stored state holds until then.
        let is_pending = inputs.disks.sample.is_none() && now < started + SAMPLE_LIFETIME.disks;
        let counted = |gauge: Gauge| {
            inputs.latest_snapshot(gauge.signal).map_or(0, |it| ledgers.dry.held(gauge, it))
        };
        let pending = is_pending.then_some(Feed::Disks);
        thresholds.observe(inputs, counted, pending, &throttles.effect(now), now);
    }

    fn decide(&mut self, occasion: Occasion, now: Moment) -> Vec<Action> {
        let mut effects = Effects { kills: Vec::new(), announcements: self.review_victims(now) };
        // A pause may have begun meanwhile, so a deadline waits until the API server has been heard.
        let at_deadlines = match self.awaited.is_empty() {
            true => deadlines::judge(&mut self.state, &self.history, now, &mut effects),
            false => Vec::new(),
        };
        signals::judge(&mut self.state, &self.history, now, &mut effects);
        proposals::judge(&mut self.state, &self.history, now, &mut effects.announcements);
        let Effects { kills, mut announcements } = effects;
        self.just_killed.clear();
        for uid in kills.iter().map(|kill| kill.order.pod.uid()) {
            self.just_killed.extend(self.history.pod(uid).map(|past| (uid.clone(), past.clone())));
            self.history.note_kill(uid, now);
        }
        let State { inputs, thresholds, ledgers, throttles: slowed, .. } = &mut self.state;
        let admission = Admission { inputs, history: &self.history, now };
        let node = throttles::NodeSituation { admission, thresholds, ledgers };
        throttles::review(slowed, node, &mut announcements);
        // A kill must not wait for a second ranking of the pods.
        if kills.is_empty() {
            throttles::slow_culprits(slowed, node, &mut announcements);
        }
        if occasion == Occasion::Limits {
            throttles::set_lines(slowed, node, &mut announcements);
        }
        // Like the deadlines, these wait for the API server.
        let for_limits = match occasion == Occasion::Limits && self.awaited.is_empty() {
            true => limits::judge(&mut self.state, &self.history, now, &mut announcements),
            false => Vec::new(),
        };
        self.unsaved |= !kills.is_empty() || !announcements.is_empty();
        if occasion == Occasion::Usage {
            self.announced.warnings(advice::warnings(&self.state, now), &mut announcements);
        }

        let mut actions = Vec::from_iter((!kills.is_empty()).then_some(Action::Kill(kills)));
        actions.extend(self.announced.throttles(self.state.throttles.wanted()));
        actions.extend(at_deadlines.into_iter().chain(for_limits));
        if self.state.inputs.notice_channels.any() {
            let standing = self.state.ledgers.real.eviction_notices().collect();
            actions.extend(self.announced.eviction_notices(standing));
        }
        // So does all that is asked of it.
        if self.awaited.is_empty() {
            let State { inputs, thresholds, ledgers, plugins, .. } = &self.state;
            let culprit_left = |resource| ledgers.real.culprit_left.get(&resource).copied();
            let marks = NodeMarks {
                pressure: pressure(thresholds.all(), inputs, culprit_left, now),
                plugin_taints: plugins.taints(inputs),
                held_plugin: plugins.held(inputs),
                holds_limits: inputs.limits_held_until.is_some() && !inputs.is_paused(),
                missing_throttle: inputs.missing_throttle(),
            };
            // Marks first: a removal waits for the taint.
            actions.extend(self.announced.marks(marks, &mut announcements));
            actions.extend(self.announced.orders(ledgers.real.standing().cloned().collect()));
        }
        let must_save = std::mem::take(&mut self.unsaved) || !actions.is_empty();
        actions.extend(announcements.into_iter().map(Action::Tell));
        actions.extend(must_save.then_some(Action::Checkpoint));
        actions
    }

    /// Forgets the victims that are gone, and drops the orders that have lost their ground.
    fn review_victims(&mut self, now: Moment) -> Vec<Announcement> {
        let State { inputs, thresholds, ledgers, plugins, limits, .. } = &mut self.state;
        inputs.limits_held_until.take_if(|until| now >= *until);
        let admission = Admission { inputs, history: &self.history, now };
        plugins.observe(admission);
        limits.observe(admission);
        let [real, _dry] = Run::BOTH.map(|run| {
            ledgers[run].follow(inputs, &self.history, now);
            ledgers[run].drop_where(|victim| match &victim.order.source {
                Source::Plugin(name) => plugins.objection(name, victim, admission),
                Source::ContainerLimits => limits.objection(victim, admission),
                Source::Signal(signal) => signals::objection(
                    thresholds.get(*signal, victim.order.level)?,
                    victim,
                    admission,
                ),
            })
        });
        real
    }
}

fn order_of(spec: EvictionSuggestionSpec, inputs: &Inputs) -> Option<Order> {
    // Only the checkpoint can tell that a container still climbs.
    let pod = inputs.pods.get(spec.pod.uid.as_str()).filter(|_| spec.source != CONTAINER_LIMITS)?;
    let plugin = || Source::Plugin(spec.source.as_str().into());
    let cap = spec.grace_period_seconds.map(|seconds| Duration::from_secs(seconds.into()));
    Some(Order {
        id: 0,
        pod: Arc::clone(pod),
        source: Signal::from_name(&spec.source).map_or_else(plugin, Source::Signal),
        level: spec.urgency,
        mode: Mode::Suggest,
        method: spec.method.into(),
        grace: grace(pod.grace, spec.method.into(), cap),
        evidence: spec.evidence.map(Evidence::from),
        near_limit: None,
        reason: spec.reason,
        owner_reason: None,
    })
}
