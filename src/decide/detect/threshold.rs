//! Tracks one level of one signal: whether it is crossed, since when, and whether it may act.

use serde::{Deserialize, Serialize};

use super::view::{LevelView, PerRun, Run};
use crate::api::{Accounting, Level, LevelPolicy, Mode, Resource, Signal, SignalPolicy};
use crate::decide::history::Gauge;
use crate::decide::inputs::Inputs;
use crate::decide::tuning::{APPROACH_FADES_IN, LONGEST_BLIND_SPELL, ORDER_LINGER, POLICY_HOLD};
use crate::model::{Moment, Reading};

/// The part of a policy that decides whether a node is past a level.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct LevelConfig {
    signal: SignalPolicy,
    level: LevelPolicy,
    accounting: Accounting,
}

impl LevelConfig {
    fn of(signal: Signal, level: Level, inputs: &Inputs) -> Option<Self> {
        let policy = inputs.policy.signals.get(&signal)?;
        let is_memory = signal.resource() == Resource::Memory;
        let accounting = if is_memory { inputs.policy.accounting } else { Accounting::Kernel };
        Some(Self { signal: *policy, level: *policy.level(level)?, accounting })
    }
}

/// The dry run that follows a policy change.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct PolicyHold {
    until: Moment,
    /// Below this the earlier policy would have acted too, so it still may.
    earlier_threshold: u64,
    earlier_reclaim: u64,
}

/// A time in which the threshold was crossed, and `minimumReclaim` not yet reached.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Shortage {
    pub began: Moment,
    /// The same, or later if the node has since rested above the threshold.
    pub crossed: Moment,
    pub last_seen: Moment,
    pub goes_on: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Crossing {
    pub since: Option<Moment>,
    last_seen: Option<Moment>,
    /// A round of victims has begun, and goes on until `minimumReclaim` is covered.
    pub reclaiming: bool,
}

impl Crossing {
    pub fn is_recent(&self, now: Moment) -> bool {
        self.last_seen.is_some_and(|last| now.duration_since(last) < ORDER_LINGER)
    }

    fn observe(&mut self, available: u64, view: &LevelView, is_slowed: bool, now: Moment) {
        let watched =
            self.last_seen.is_some_and(|last| now.duration_since(last) <= LONGEST_BLIND_SPELL);
        let since = self.since.filter(|_| watched).unwrap_or(now);
        // A throttle stops the figure at the threshold, where any small release would restart `for`.
        let ends_at =
            if is_slowed && self.since.is_some() { view.target() } else { view.threshold };
        self.since = (available < ends_at).then_some(since);
        self.last_seen = self.since.map(|_| now).or(self.last_seen);
        self.reclaiming &= available < view.target() && self.is_recent(now);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ThresholdTracker {
    pub signal: Signal,
    pub level: Level,
    config: Option<LevelConfig>,
    view: Option<LevelView>,
    hold: Option<PolicyHold>,
    /// The latest one.
    pub shortage: Option<Shortage>,
    pub crossings: PerRun<Crossing>,
    /// The figure's net loss over about the last half second, and the reading that it ends at.
    #[serde(skip)]
    approach: Option<(f64, Moment, u64)>,
}

impl ThresholdTracker {
    pub fn new(signal: Signal, level: Level, inputs: &Inputs) -> Self {
        let config = LevelConfig::of(signal, level, inputs).filter(|_| !inputs.policy_is_new);
        Self { config, ..Self::off(signal, level) }
    }

    fn off(signal: Signal, level: Level) -> Self {
        let (config, view, hold, shortage, crossings, approach) = Default::default();
        Self { signal, level, config, view, hold, shortage, crossings, approach }
    }

    /// `None` while the level is off or has no reading.
    pub fn view(&self) -> Option<&LevelView> {
        self.view.as_ref()
    }

    /// `None` while the level is off.
    pub fn policy<'a>(&self, inputs: &'a Inputs) -> Option<&'a LevelPolicy> {
        inputs.policy.signals.get(&self.signal)?.level(self.level)
    }

    pub fn short_since(&self) -> Option<Moment> {
        self.shortage.filter(|shortage| shortage.goes_on).map(|shortage| shortage.began)
    }

    /// Short of room now, or within the transition period.
    pub fn under_pressure(&self, inputs: &Inputs, now: Moment) -> bool {
        self.shortage.is_some_and(|shortage| {
            shortage.goes_on
                || now.duration_since(shortage.last_seen) < inputs.policy.transition_period
        })
    }

    /// Whether it has been crossed for long enough, or is in the middle of a round.
    pub fn has_fired(&self, now: Moment) -> bool {
        self.view.is_some_and(|view| {
            let crossing = &self.crossings[view.run()];
            crossing.reclaiming
                || crossing.since.is_some_and(|since| now.duration_since(since) >= view.policy.hold)
        })
    }

    pub fn lost_lately(&self) -> f64 {
        self.approach.map_or(0.0, |(lost, ..)| lost)
    }

    pub fn observe(
        &mut self,
        inputs: &Inputs,
        stalls: bool,
        is_slowed: bool,
        counted_as_free: impl Fn(Gauge) -> u64,
        now: Moment,
    ) {
        let Some(config) = LevelConfig::of(self.signal, self.level, inputs) else {
            *self = Self::off(self.signal, self.level);
            return;
        };
        let reading = inputs.reading(self.signal, now);
        self.view = reading.and_then(|it| self.look(config, it, stalls, inputs.is_paused(), now));
        let short_since = self.short_since();
        self.shortage.iter_mut().for_each(|shortage| shortage.goes_on = false);
        let Some(view) = self.view else {
            for run in Run::BOTH {
                (self.crossings[run].since, self.crossings[run].reclaiming) = (None, false);
            }
            return;
        };
        if view.crossed() || (short_since.is_some() && view.available < view.target()) {
            let began = short_since.unwrap_or(now);
            let earlier = self.shortage.filter(|_| short_since.is_some());
            let has_rested =
                self.crossings.real.since.is_none() && !self.crossings.real.is_recent(now);
            let crossed = earlier.filter(|_| !has_rested).map_or(now, |earlier| earlier.crossed);
            self.shortage = Some(Shortage { began, crossed, last_seen: now, goes_on: true });
        }
        let lost = self.approach.map_or(0.0, |(lost, then, before)| {
            let kept = (-now.duration_since(then).div_duration_f64(APPROACH_FADES_IN)).exp();
            (lost * kept + before as f64 - view.available as f64).max(0.0)
        });
        self.approach = Some((lost, now, view.available));
        self.crossings.real.observe(view.available, &view, is_slowed, now);
        self.crossings.dry.observe(
            view.available.saturating_add(counted_as_free(view.gauge)),
            &view,
            false,
            now,
        );
    }

    fn look(
        &mut self,
        config: LevelConfig,
        reading: &Reading,
        stalls: bool,
        paused: bool,
        now: Moment,
    ) -> Option<LevelView> {
        let threshold = config.signal.threshold(self.level, reading.capacity)?;
        let thrashing = stalls
            && config.accounting == Accounting::Kernel
            && reading.available >= threshold
            && reading.kubelet_available.is_some_and(|available| available < threshold);
        let figure = if thrashing { Accounting::Kubelet } else { config.accounting };
        let mut view = LevelView {
            gauge: Gauge { signal: self.signal, figure },
            level: self.level,
            policy: config.level,
            mode: config.level.mode,
            threshold,
            reclaim: config.signal.minimum_reclaim.of(reading.capacity),
            available: reading.figure(figure)?,
            thrashing,
            held: false,
        };
        if self.config != Some(config) {
            self.adopt(config, &view, reading.capacity, now);
        }
        self.hold = self.hold.filter(|hold| now < hold.until);
        match self.hold {
            Some(hold) if view.available < hold.earlier_threshold => {
                view.threshold = threshold.min(hold.earlier_threshold);
                view.reclaim = view.reclaim.min(hold.earlier_reclaim);
            }
            Some(_) => (view.mode, view.held) = (Mode::DryRun, true),
            None => {}
        }
        if paused {
            view.mode = Mode::DryRun;
        }
        Some(view)
    }

    /// Switches to a changed policy, and holds back if that, not usage, put the node past the threshold.
    fn adopt(&mut self, config: LevelConfig, view: &LevelView, capacity: u64, now: Moment) {
        let old = self.config.replace(config);
        let old_threshold = old
            .filter(|old| old.accounting == config.accounting)
            .and_then(|old| old.signal.threshold(self.level, capacity));
        // Going from Suggest to Enforce takes away a check, so it counts as a new threshold.
        let acted_below = old_threshold
            .filter(|_| old.is_some_and(|old| old.level.mode >= view.mode))
            .unwrap_or(0);
        if view.mode == Mode::DryRun || !view.crossed() {
            self.hold = None;
        } else if view.threshold > acted_below {
            let reclaim = old.map_or(0, |old| old.signal.minimum_reclaim.of(capacity));
            self.hold = Some(PolicyHold {
                until: now + POLICY_HOLD,
                earlier_threshold: self
                    .hold
                    .map_or(acted_below, |hold| hold.earlier_threshold.min(acted_below)),
                earlier_reclaim: self.hold.map_or(reclaim, |hold| hold.earlier_reclaim),
            });
        }
        // Pressure that only the old threshold saw must not keep a fleet tainted after a rollback.
        if old_threshold != Some(view.threshold) && !view.crossed() {
            self.shortage = None;
        }
    }
}
