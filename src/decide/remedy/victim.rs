//! One victim, from its order until what it held has come back.
//!
//! ```text
//! DryRun            Counted ──────────────────────────────────┐
//! Evict, Delete     Requested ⇄ Blocked ──► Terminating ──────┼──► Gone
//! Kill, Restart     Killed ⇄ NotKilled ───────────────────────┘
//! Terminate         Signalled, until its container has ended
//! ```
//!
//! A pod that gets an eviction notice is `Notified` first. At the deadline it gets a new order.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::effect::Effect;
use crate::api::{Accounting, Level, Method, Mode, Resource, Signal};
use crate::decide::history::{ByGauge, Gauge, History};
use crate::decide::inputs::{Feed, Inputs};
use crate::decide::select::Delay;
use crate::decide::tuning::{NOISE_SHARE, RELEASE_TIME, share};
use crate::model::{Moment, Order, OrderOutcome};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum VictimPhase {
    /// A dry run's. What it holds counts as free there.
    Counted,
    /// It has an eviction notice. What it holds counts as free at the soft level, so no other pod goes for it.
    Notified,
    /// The API server, or whoever approves the suggestion of this name, has not answered.
    Requested {
        suggestion: Option<String>,
    },
    /// Refused for this reason, and tried again.
    Blocked(String),
    Terminating,
    /// With the least that it has held since, and what it has regained by coming back to life.
    Killed {
        removal_owed: bool,
        least: Option<u64>,
        regained: u64,
    },
    NotKilled {
        removal_owed: bool,
    },
    /// Its container has had SIGTERM. One that ignores it is left to the kernel.
    Signalled {
        has_ended: bool,
    },
    Gone,
}

/// What the pod held, and what no pod's figures showed, when it was named.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct UsageWhenChosen {
    pub usage: f64,
    pub remainder: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Victim {
    pub order: Arc<Order>,
    pub phase: VictimPhase,
    /// When it entered the phase.
    pub since: Moment,
    /// A finalizer can keep a pod that has ended for any length of time.
    ended: Option<Moment>,
    /// It arrived after another pod of its workload was evicted here.
    pub is_replacement: bool,
    /// Its workload caused the shortage, which therefore ends with it.
    pub is_culprit: bool,
    /// A restart has not freed what it holds, so another would not either.
    pub outlived_restart: bool,
    /// Of its eviction notice, which stands for as long as it is pending.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Moment>,
    baselines: ByGauge<UsageWhenChosen>,
}

impl Victim {
    pub fn new(
        order: Arc<Order>,
        is_replacement: bool,
        is_culprit: bool,
        history: &History,
        now: Moment,
    ) -> Self {
        let effect = Effect::of(order.method);
        let phase = match order.mode {
            Mode::DryRun => VictimPhase::Counted,
            Mode::Enforce if effect.kills => VictimPhase::killed(effect.removes),
            Mode::Enforce if !effect.removes => VictimPhase::Signalled { has_ended: false },
            Mode::Enforce | Mode::Suggest => VictimPhase::Requested { suggestion: None },
        };
        let baselines = history.gauges().filter_map(|(gauge, node)| {
            let usage = history.series(order.pod.uid(), gauge).latest()?.peak();
            Some((gauge, UsageWhenChosen { usage, remainder: node.remainder.latest()?.peak() }))
        });
        let baselines = baselines.collect();
        Self {
            order,
            phase,
            since: now,
            ended: None,
            is_replacement,
            is_culprit,
            outlived_restart: false,
            deadline: None,
            baselines,
        }
    }

    fn enter(&mut self, phase: VictimPhase, now: Moment) {
        (self.phase, self.since) = (phase, now);
    }

    fn age(&self, now: Moment) -> Duration {
        now.duration_since(self.since)
    }

    pub fn resource(&self) -> Option<Resource> {
        self.order.source.signal().map(Signal::resource)
    }

    pub fn record_outcome(&mut self, outcome: OrderOutcome, now: Moment) {
        match (&mut self.phase, outcome) {
            (VictimPhase::Requested { .. } | VictimPhase::Blocked(_), OrderOutcome::Accepted) => {
                self.enter(VictimPhase::Terminating, now);
            }
            (
                VictimPhase::Requested { .. } | VictimPhase::Blocked(_),
                OrderOutcome::Blocked(why),
            ) => {
                self.phase = VictimPhase::Blocked(why);
            }
            (VictimPhase::Requested { suggestion }, OrderOutcome::Suggested(name)) => {
                *suggestion = Some(name)
            }
            (
                VictimPhase::Killed { removal_owed, .. } | VictimPhase::NotKilled { removal_owed },
                OrderOutcome::Accepted,
            ) => {
                *removal_owed = false;
            }
            (&mut VictimPhase::Killed { removal_owed, .. }, OrderOutcome::KillFailed) => {
                self.enter(VictimPhase::NotKilled { removal_owed }, now);
            }
            // An answer that has been overtaken, or a refusal to remove a pod that is dead already.
            _ => {}
        }
    }

    pub fn follow(&mut self, inputs: &Inputs, now: Moment) {
        let pod = inputs.pods.get(self.order.pod.uid());
        if pod.is_none_or(|pod| pod.finished && !self.order.pod.finished) {
            self.ended.get_or_insert(now);
        }
        if pod.is_none() && self.phase != VictimPhase::Gone {
            self.enter(VictimPhase::Gone, now);
        }
        if self.is_notified() && pod.is_some_and(|pod| pod.terminating) {
            self.enter(VictimPhase::Terminating, now);
        }
        if let (VictimPhase::Signalled { has_ended }, Some(pod)) = (&mut self.phase, pod) {
            let container = self.order.near_limit.as_ref().and_then(|it| it.container.as_deref());
            let mut signalled = self.order.pod.containers_under(container);
            *has_ended = signalled.any(|old| pod.containers.iter().all(|it| it.id != old.id));
        }
        if let VictimPhase::Killed { least, regained, .. } = &mut self.phase
            && let Some(signal) = self.order.source.signal()
            && let Some(snapshot) = inputs.latest_snapshot(signal)
            && let Some(usage) =
                (Gauge { signal, figure: Accounting::Kernel }).usage(snapshot, self.order.pod.uid())
        {
            *regained = usage - *least.insert(least.map_or(usage, |least| least.min(usage)));
        }
    }

    /// Enters `Killed` anew if the kubelet has restarted the pod before its removal, or the kill failed.
    pub fn kill_again(&mut self, now: Moment) -> bool {
        let removal_owed = match self.phase {
            VictimPhase::Killed { removal_owed, .. } if self.has_revived() => removal_owed,
            VictimPhase::NotKilled { removal_owed } if self.age(now) > RELEASE_TIME.cgroups => {
                removal_owed
            }
            _ => return false,
        };
        self.enter(VictimPhase::killed(removal_owed), now);
        true
    }

    fn has_revived(&self) -> bool {
        let noise =
            self.order.evidence.map_or(0, |evidence| share(evidence.threshold, NOISE_SHARE));
        matches!(self.phase, VictimPhase::Killed { regained, .. } if regained > noise)
    }

    /// Whether something is still to be done through the API.
    pub fn stands(&self) -> bool {
        match self.phase {
            VictimPhase::Requested { .. } | VictimPhase::Blocked(_) => true,
            VictimPhase::Killed { removal_owed, .. } | VictimPhase::NotKilled { removal_owed } => {
                removal_owed
            }
            VictimPhase::Counted
            | VictimPhase::Notified
            | VictimPhase::Terminating
            | VictimPhase::Signalled { .. }
            | VictimPhase::Gone => false,
        }
    }

    pub fn is_notified(&self) -> bool {
        self.phase == VictimPhase::Notified
    }

    /// Whether something is still to be done, now or at a deadline.
    pub fn is_open(&self) -> bool {
        self.stands() || self.is_notified()
    }

    /// Whether nothing has happened to the pod yet.
    pub fn is_pending(&self) -> bool {
        matches!(
            self.phase,
            VictimPhase::Notified | VictimPhase::Requested { .. } | VictimPhase::Blocked(_)
        )
    }

    pub fn blocked(&self) -> Option<&str> {
        if let VictimPhase::Blocked(why) = &self.phase { Some(why) } else { None }
    }

    /// Why a level cannot count on what the pod holds. Only the soft level waits out a grace period.
    pub fn delay(&self, level: Level, feed: Feed, now: Moment) -> Option<Delay> {
        let is_late =
            |grace: Duration| self.age(now) > grace.saturating_add(feed.span(RELEASE_TIME));
        match &self.phase {
            VictimPhase::Counted | VictimPhase::Gone => None,
            VictimPhase::Notified => (level == Level::Hard).then_some(Delay::Notified),
            VictimPhase::Requested { .. } if self.age(now) <= RELEASE_TIME.cgroups => None,
            VictimPhase::Requested { suggestion } if self.order.mode == Mode::Suggest => {
                Some(Delay::Approval(suggestion.clone()))
            }
            VictimPhase::Requested { .. } => Some(Delay::ApiServer),
            VictimPhase::Blocked(why) => Some(Delay::Blocked(why.clone())),
            VictimPhase::Terminating | VictimPhase::Signalled { .. } => {
                let grace = if level == Level::Soft { self.order.grace } else { Duration::ZERO };
                is_late(grace).then_some(Delay::Terminating)
            }
            // A restart frees no files.
            VictimPhase::Killed { .. } if feed == Feed::Disks && self.is_restart() => {
                Some(Delay::Killed)
            }
            VictimPhase::Killed { .. } => is_late(Duration::ZERO).then_some(Delay::Killed),
            VictimPhase::NotKilled { .. } => Some(Delay::NotKilled),
        }
    }

    /// A pod that was only told of its restart has not had one.
    pub fn is_restart(&self) -> bool {
        self.order.method == Method::Restart && self.deadline.is_none()
    }

    /// Whether an order on these terms would do more than the one it is under.
    pub fn gives_way_to(&self, mode: Mode, level: Level, method: Method, now: Moment) -> bool {
        let (old, new) = (&self.order, Effect::of(method));
        // A plugin's order may wait on a budget or a long grace, which the hard level cannot.
        let old_level = if old.source.signal().is_some() { old.level } else { Level::Soft };
        match self.phase {
            _ if self.outlived_restart && !new.removes => false,
            VictimPhase::Notified
            | VictimPhase::Requested { .. }
            | VictimPhase::Blocked(_)
            | VictimPhase::Terminating
            | VictimPhase::Counted => {
                (mode, level, new.strength) > (old.mode, old_level, Effect::of(old.method).strength)
            }
            // What a restart has not freed goes only with the pod.
            VictimPhase::Killed { .. } => {
                self.is_restart() && new.removes && self.age(now) > RELEASE_TIME.cgroups
            }
            VictimPhase::NotKilled { .. } => self.is_restart() && new.removes,
            VictimPhase::Signalled { .. } => level == Level::Hard || self.age(now) > old.grace,
            VictimPhase::Gone => false,
        }
    }

    /// The same for a plugin's proposal, which never takes a pending order from a signal's hard level.
    pub fn gives_way_to_plugin(
        &self,
        mode: Mode,
        level: Level,
        method: Method,
        now: Moment,
    ) -> bool {
        let old = &self.order;
        if !Effect::of(old.method).removes && !self.is_notified() {
            return self.gives_way_to(mode, level, method, now);
        }
        let is_last_line = old.source.signal().is_some() && old.level == Level::Hard;
        self.is_pending() && !is_last_line && (mode, level) > (old.mode, old.level)
    }

    /// Whether there is no more to know about it.
    pub fn is_over(&self, now: Moment) -> bool {
        match self.phase {
            VictimPhase::Gone => {
                self.order.mode == Mode::DryRun || self.age(now) > RELEASE_TIME.disks
            }
            // A restarted pod has a right to its memory, and is judged like any other.
            VictimPhase::Killed { least, .. } if self.is_restart() => {
                let held = self.order.evidence.map_or(u64::MAX, |evidence| evidence.usage);
                // Another restart would not empty a tmpfs either.
                let let_go = least.is_none_or(|least| least <= held / 2);
                self.has_revived() || (let_go && self.age(now) > RELEASE_TIME.cgroups)
            }
            VictimPhase::NotKilled { .. } => {
                self.is_restart() && self.age(now) > RELEASE_TIME.disks
            }
            VictimPhase::Signalled { has_ended } => has_ended,
            _ => false,
        }
    }

    /// The figures that it was named under, while what it frees may still be on its way.
    pub fn baseline(&self, gauge: Gauge, now: Moment) -> Option<UsageWhenChosen> {
        let feed = Feed::of(gauge.signal);
        let is_due = match self.ended {
            Some(ended) => now.duration_since(ended) <= feed.span(RELEASE_TIME),
            // What a pod frees over a long wait has shown in the node's figure long ago.
            None => !self.is_notified() && self.delay(Level::Soft, feed, now).is_none(),
        };
        self.baselines.get(gauge).copied().filter(|_| is_due)
    }
}

impl VictimPhase {
    fn killed(removal_owed: bool) -> Self {
        Self::Killed { removal_owed, least: None, regained: 0 }
    }
}
