//! Tracks one level of one signal: whether it is crossed, since when, and whether it may act.

use std::collections::BTreeMap;
use std::time::Duration;

use super::choose::Cause;
use super::history::{Gauge, History};
use super::ledger::{Ledger, Victim};
use super::pace::Approach;
use super::{Inputs, PerWorld, World};
use crate::api::{Accounting, Level, LevelPolicy, Method, Mode, Resource, Signal, SignalPolicy};
use crate::model::{Moment, Pressure, PressureCause, Reading};

/// How long a level only counts after a policy change has put the node past it.
pub const POLICY_HOLD: Duration = Duration::from_secs(30);
/// How long a round, or a waiting order, outlasts the crossing while the node is still short of `minimumReclaim`.
const ORDER_LINGER: Duration = Duration::from_secs(60);

/// The part of a policy that decides whether a node is past a level.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Terms {
    signal: SignalPolicy,
    level: LevelPolicy,
    accounting: Accounting,
}

impl Terms {
    fn of(signal: Signal, level: Level, inputs: &Inputs) -> Option<Self> {
        let policy = inputs.policy.signals.get(&signal)?;
        let accounting = if signal.resource() == Resource::Memory {
            inputs.policy.accounting
        } else {
            Accounting::Kernel
        };
        Some(Self { signal: *policy, level: *policy.level(level)?, accounting })
    }
}

#[derive(Clone, Copy, Debug)]
struct Hold {
    until: Moment,
    /// Below this the earlier policy would have acted too, so it still may.
    earlier_threshold: u64,
    earlier_reclaim: u64,
}

/// A level as it stands right now.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub gauge: Gauge,
    pub level: Level,
    pub policy: LevelPolicy,
    /// The policy's mode, or `DryRun` under a pause or a hold.
    pub mode: Mode,
    pub threshold: u64,
    pub reclaim: u64,
    pub available: u64,
    pub thrashing: bool,
    pub held: bool,
}

impl View {
    pub fn crossed(&self) -> bool {
        self.available < self.threshold
    }

    /// What must be available for a crossing to be over.
    pub fn target(&self) -> u64 {
        self.threshold.saturating_add(self.reclaim)
    }

    /// The measurement, as the start of a sentence.
    pub fn measurement(&self) -> String {
        let show = |amount| self.gauge.signal.unit().show(amount);
        let (available, threshold) = (show(self.available), show(self.threshold));
        let relation = match self.available {
            _ if self.crossed() => "below",
            available if available < self.target() => "short of minimumReclaim above",
            _ => "above",
        };
        let thrashing =
            if self.thrashing { " by working set, and the node is thrashing" } else { "" };
        format!(
            "{} is {available}, {relation} the {} threshold of {threshold}{thrashing}",
            self.gauge.signal,
            self.level.name()
        )
    }
}

/// The course of a level in one world.
#[derive(Debug, Default)]
pub struct Course {
    pub crossed_since: Option<Moment>,
    last_crossed: Option<Moment>,
    /// A round of victims has begun, and goes on until `minimumReclaim` is covered.
    pub reclaiming: bool,
    pub histories: BTreeMap<Accounting, History>,
}

impl Course {
    fn lately_crossed(&self, now: Moment) -> bool {
        self.last_crossed.is_some_and(|last| now.duration_since(last) < ORDER_LINGER)
    }
}

#[derive(Debug)]
pub struct Guard {
    signal: Signal,
    level: Level,
    terms: Option<Terms>,
    view: Option<View>,
    hold: Option<Hold>,
    /// Crossed, and not yet back at the target.
    short: bool,
    last_short: Option<Moment>,
    recorded_census: Option<Moment>,
    pub approach: Approach,
    pub courses: PerWorld<Course>,
    /// The census last judged, and when.
    pub judged: Option<(Moment, Moment)>,
    pub verdict: Option<String>,
    pub reported: Vec<Cause>,
}

impl Guard {
    pub fn new(signal: Signal, level: Level, inputs: &Inputs) -> Self {
        Self::under(
            signal,
            level,
            Terms::of(signal, level, inputs).filter(|_| !inputs.policy_is_new),
        )
    }

    /// Takes over the pressure that an earlier run marked the node with. It is no work of a new policy.
    pub fn inherit_pressure(&mut self, inputs: &Inputs, now: Moment) {
        self.last_short = Some(now);
        self.terms = Terms::of(self.signal, self.level, inputs);
    }

    fn under(signal: Signal, level: Level, terms: Option<Terms>) -> Self {
        Self {
            signal,
            level,
            terms,
            view: None,
            hold: None,
            short: false,
            last_short: None,
            recorded_census: None,
            approach: Approach::default(),
            courses: PerWorld::default(),
            judged: None,
            verdict: None,
            reported: Vec::new(),
        }
    }

    /// `None` while the level is off or has no reading.
    pub fn view(&self) -> Option<&View> {
        self.view.as_ref()
    }

    pub fn is_short(&self) -> bool {
        self.short
    }

    pub fn observe(&mut self, inputs: &Inputs, stalls: bool, dry: &Ledger, now: Moment) {
        let Some(terms) = Terms::of(self.signal, self.level, inputs) else {
            *self = Self::under(self.signal, self.level, None);
            return;
        };
        let reading = inputs.reading(self.signal, now);
        self.view =
            reading.and_then(|reading| self.look(terms, reading, stalls, inputs.paused, now));
        let Some(view) = self.view else {
            self.short = false;
            for world in World::BOTH {
                (self.courses[world].crossed_since, self.courses[world].reclaiming) = (None, false);
            }
            return;
        };

        self.approach.observe(view.available, now);
        self.short = view.crossed() || (self.short && view.available < view.target());
        self.last_short = self.short.then_some(now).or(self.last_short);
        if !self.under_pressure(inputs, now) {
            self.verdict = None;
            self.reported.clear();
        }

        let census = inputs.latest_census(self.signal);
        for world in World::BOTH {
            let add_back = census
                .filter(|_| world == World::Dry)
                .map_or(0, |census| dry.held(view.gauge, census));
            let available = view.available.saturating_add(add_back);
            let course = &mut self.courses[world];
            course.crossed_since =
                (available < view.threshold).then(|| course.crossed_since.unwrap_or(now));
            course.last_crossed = course.crossed_since.map(|_| now).or(course.last_crossed);
            course.reclaiming &= available < view.target() && course.lately_crossed(now);
        }
        self.record_census(inputs, view.threshold, dry);
    }

    fn look(
        &mut self,
        terms: Terms,
        reading: &Reading,
        stalls: bool,
        paused: bool,
        now: Moment,
    ) -> Option<View> {
        let threshold = terms.signal.threshold(self.level, reading.capacity)?;
        let thrashing = stalls
            && terms.accounting == Accounting::Kernel
            && reading.available >= threshold
            && reading.kubelet_available.is_some_and(|available| available < threshold);
        let figure = if thrashing { Accounting::Kubelet } else { terms.accounting };
        let mut view = View {
            gauge: Gauge { signal: self.signal, figure },
            level: self.level,
            policy: terms.level,
            mode: terms.level.mode,
            threshold,
            reclaim: terms.signal.minimum_reclaim.of(reading.capacity),
            available: reading.figure(figure)?,
            thrashing,
            held: false,
        };
        if self.terms != Some(terms) {
            self.adopt(terms, &view, reading.capacity, now);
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

    /// Switches to changed terms, and holds back if they, not usage, put the node past the threshold.
    fn adopt(&mut self, terms: Terms, view: &View, capacity: u64, now: Moment) {
        let old = self.terms.replace(terms);
        let old_threshold = old
            .filter(|old| old.accounting == terms.accounting)
            .and_then(|old| old.signal.threshold(self.level, capacity));
        // Going from Suggest to Enforce takes away a check, so it counts as a new threshold.
        let acted_below = old_threshold
            .filter(|_| old.is_some_and(|old| old.level.mode >= view.mode))
            .unwrap_or(0);
        if view.mode == Mode::DryRun || !view.crossed() {
            self.hold = None;
        } else if view.threshold > acted_below {
            let reclaim = old.map_or(0, |old| old.signal.minimum_reclaim.of(capacity));
            self.hold = Some(Hold {
                until: now + POLICY_HOLD,
                earlier_threshold: self
                    .hold
                    .map_or(acted_below, |hold| hold.earlier_threshold.min(acted_below)),
                earlier_reclaim: self.hold.map_or(reclaim, |hold| hold.earlier_reclaim),
            });
        }
        // Pressure that only the old threshold saw must not keep a fleet tainted after a rollback.
        if old_threshold != Some(view.threshold) && !view.crossed() {
            (self.short, self.last_short) = (false, None);
        }
    }

    fn record_census(&mut self, inputs: &Inputs, threshold: u64, dry: &Ledger) {
        let Some(census) = inputs.latest_census(self.signal) else { return };
        if self.recorded_census.replace(census.sample.at) == Some(census.sample.at) {
            return;
        }
        for figure in [Accounting::Kernel, Accounting::Kubelet] {
            let gauge = Gauge { signal: self.signal, figure };
            let Some(available) = gauge.available(census) else { continue };
            for (world, add_back) in [(World::Real, 0), (World::Dry, dry.held(gauge, census))] {
                let history = self.courses[world]
                    .histories
                    .entry(figure)
                    .or_insert_with(|| History::new(gauge, census));
                history.record(census, available.saturating_add(add_back), threshold);
            }
        }
    }

    /// Short of room now, or within the transition period.
    pub fn under_pressure(&self, inputs: &Inputs, now: Moment) -> bool {
        self.short
            || self
                .last_short
                .is_some_and(|last| now.duration_since(last) < inputs.policy.transition_period)
    }

    /// Why one of this level's orders should be given up, if it should.
    pub fn objection(&self, victim: &Victim, inputs: &Inputs, now: Moment) -> Option<&'static str> {
        let order = &victim.order;
        if order.mode == Mode::DryRun {
            return (!self.under_pressure(inputs, now)).then_some("the pressure ended");
        }
        if !victim.stands() {
            return None;
        }
        if inputs.paused {
            return Some("evictions are paused");
        }
        let terms = Terms::of(self.signal, self.level, inputs);
        let Some(terms) = terms.filter(|terms| terms.level.mode == order.mode) else {
            return Some("the policy changed");
        };
        let (pod, protect) = (inputs.pods.get(order.pod.uid())?, &inputs.policy.protect);
        if pod.exemption(protect, &inputs.own_namespace).is_some() {
            return Some("the pod is now exempt");
        }
        // A killed pod is removed whatever the pressure does: the kill is what ended it. So
        // may a suggestion have, whose outcome is still on its way.
        if order.method == Method::Kill || (order.mode == Mode::Suggest && pod.terminating) {
            return None;
        }
        let lately_crossed = self.courses[World::Real].lately_crossed(now);
        // A hold that only a restart began leaves an earlier run's suggestion its ground.
        let has_ground = |view: View| {
            order.mode == Mode::Suggest
                && order.evidence.is_some_and(|evidence| evidence.threshold == view.threshold)
        };
        if terms.level.method != order.method
            || self.view.is_some_and(|view| view.held && !has_ground(view))
        {
            Some("the policy changed")
        } else if self.level == Level::Soft && pod.shield(protect).is_some() {
            Some("the pod is now protected")
        } else if self.view.is_none() {
            Some("the signal has no reading")
        } else {
            (!self.short || !lately_crossed).then_some("the pressure ended")
        }
    }

    fn pressure(&self, inputs: &Inputs, now: Moment) -> Option<Pressure> {
        let policy = Terms::of(self.signal, self.level, inputs)?.level;
        if !self.under_pressure(inputs, now) {
            return None;
        }
        let held = self.view.is_some_and(|view| view.held);
        let cause = match policy.mode {
            _ if inputs.paused => PressureCause::DryRun,
            Mode::DryRun => PressureCause::DryRun,
            _ if held => PressureCause::PolicyChange,
            _ => PressureCause::ThresholdCrossed,
        };
        let taint = policy.taint.filter(|_| !inputs.paused && !held);
        Some(Pressure { signal: self.signal, level: self.level, cause, taint })
    }
}

/// For each resource under pressure, its gravest level with the strongest taint that any level asks for.
pub fn pressure<'a>(
    guards: impl Iterator<Item = &'a Guard>,
    inputs: &Inputs,
    now: Moment,
) -> Vec<Pressure> {
    let all: Vec<_> = guards.filter_map(|guard| guard.pressure(inputs, now)).collect();
    let gravest = |resource| {
        let own = || all.iter().filter(move |pressure| pressure.signal.resource() == resource);
        let first = own().max_by_key(|pressure| {
            (pressure.cause, pressure.level, std::cmp::Reverse(pressure.signal))
        })?;
        Some(Pressure { taint: own().filter_map(|pressure| pressure.taint).max(), ..*first })
    };
    Resource::ALL.into_iter().filter_map(gravest).collect()
}
