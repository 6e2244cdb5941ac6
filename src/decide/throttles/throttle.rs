//! One pod that is being held back.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::{Level, Mode, Signal};
use crate::decide::action::DropReason;
use crate::decide::detect::Thresholds;
use crate::decide::history::LimitHistory;
use crate::decide::inputs::Inputs;
use crate::decide::limit_policy;
use crate::decide::remedy::admission::Admission;
use crate::decide::remedy::{Ledger, VictimPhase};
use crate::decide::select::Exclusion;
use crate::decide::tuning::*;
use crate::model::{MemoryHigh, Moment, Pod, Source, ThrottleReport};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Throttle {
    pub pod: Arc<Pod>,
    pub source: Source,
    pub high: MemoryHigh,
    pub since: Moment,
    pub reason: String,
    /// `None` for a node's culprit.
    pub at_limit: Option<AtLimit>,
    pub(super) ramp: Option<Ramp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AtLimit {
    /// `None` for the pod's own limit.
    pub container: Option<String>,
    pub limit: u64,
}

/// How much a pod may hold while it shuts down. Given at once, the leak would take it all.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Ramp {
    began: Moment,
    lasts: Duration,
    from: u64,
    by: u64,
}

/// What a pod holds, and how much more it could have.
struct ThrottleFigures {
    held: u64,
    room: u64,
}

impl Throttle {
    /// Brings it up to date, or says why it is to be lifted.
    pub(super) fn follow(
        &mut self,
        admission: Admission,
        thresholds: &Thresholds,
        real: &Ledger,
    ) -> Result<(), DropReason> {
        let Admission { inputs, now, .. } = admission;
        let pod = inputs.pods.get(self.pod.uid()).filter(|pod| self.is_of(pod));
        let pod = pod.ok_or(DropReason::ContainerEnded)?;
        let longest = inputs.policy.longest_throttle.filter(|_| inputs.no_throttle.is_none());
        let mode = self.mode(inputs, pod);
        if inputs.is_paused() {
            return Err(DropReason::Paused);
        } else if mode == Mode::DryRun || longest.is_none() {
            return Err(DropReason::PolicyChanged);
        } else if longest.is_some_and(|longest| now >= self.since + longest) {
            return Err(DropReason::ThrottledTooLong);
        }
        let victim = real.victims.get(pod.uid());
        let has_sigterm = pod.terminating
            || victim.is_some_and(|it| {
                matches!(it.phase, VictimPhase::Terminating | VictimPhase::Signalled { .. })
            });
        if has_sigterm {
            let grace = victim.map_or(pod.grace, |it| it.order.grace);
            self.make_room(self.figures(admission, thresholds), grace, now);
            return Ok(());
        }
        match admission.exclusions(real, pod, mode, Level::Soft).next() {
            Some(Exclusion::Exempt(_)) => Err(DropReason::Exempt),
            Some(Exclusion::Protected(_)) => Err(DropReason::Protected),
            Some(Exclusion::Denied(_)) => Err(DropReason::Denied),
            _ => self.check_ground(admission, thresholds),
        }
    }

    /// Whether what is slowed still runs. A pod's sidecar may end before the container that leaks.
    fn is_of(&self, pod: &Pod) -> bool {
        let runs = |id: &String| pod.containers.iter().any(|it| it.id == *id);
        match &self.high.container_id {
            Some(id) => runs(id),
            None if self.pod.containers.is_empty() => !pod.finished,
            None => self.pod.containers.iter().any(|it| runs(&it.id)),
        }
    }

    fn mode(&self, inputs: &Inputs, pod: &Pod) -> Mode {
        let mode = match self.source.signal() {
            Some(signal) => inputs.policy.signals.get(&signal).and_then(|it| Some(it.soft?.mode)),
            None => inputs
                .policy
                .container_limits
                .as_ref()
                .map(|it| limit_policy::mode(inputs, it, pod)),
        };
        mode.unwrap_or(Mode::DryRun)
    }

    fn check_ground(
        &self,
        admission: Admission,
        thresholds: &Thresholds,
    ) -> Result<(), DropReason> {
        let Some(own) = &self.at_limit else {
            let soft = self.source.signal().and_then(|signal| thresholds.get(signal, Level::Soft));
            let goes_on = soft.is_some_and(|it| {
                it.short_since().is_some() && it.crossings.real.is_recent(admission.now)
            });
            return goes_on.then_some(()).ok_or(DropReason::PressureEnded);
        };
        let Some(past) = self.past(admission) else { return Ok(()) };
        if past.limit > own.limit {
            Err(DropReason::LimitRaised)
        } else if past.held + share(own.limit, LINE_STEP_SHARE) < self.high.bytes {
            Err(DropReason::GrowthEnded)
        } else {
            Ok(())
        }
    }

    /// After a crash, the stored history may be from before the leak.
    fn past<'a>(&self, admission: Admission<'a>) -> Option<&'a LimitHistory> {
        let container = self.at_limit.as_ref()?.container.as_deref();
        admission.history.limit(self.pod.uid(), container).filter(|it| it.read_at >= self.since)
    }

    fn figures(&self, admission: Admission, thresholds: &Thresholds) -> Option<ThrottleFigures> {
        if self.at_limit.is_some() {
            let past = self.past(admission)?;
            return Some(ThrottleFigures {
                held: past.held,
                room: past.limit.saturating_sub(past.held),
            });
        }
        let signal = self.source.signal()?;
        let usage = admission.inputs.latest_snapshot(signal)?.pods.get(self.pod.uid())?;
        let held = usage.memory?.saturating_sub(usage.swapped);
        Some(ThrottleFigures { held, room: room_above_hard(thresholds, signal)? })
    }

    fn make_room(&mut self, figures: Option<ThrottleFigures>, grace: Duration, now: Moment) {
        let Some(ThrottleFigures { held, room }) = figures else { return };
        let Ramp { began, lasts, from, by } = *self.ramp.get_or_insert(Ramp {
            began: now,
            lasts: (grace / RAMP_SHARE_OF_GRACE).clamp(SAMPLE_SLOWEST, LONGEST_RAMP),
            from: held,
            by: share(room, SHUTDOWN_ROOM_SHARE),
        });
        let allowed = from + share(by, now.duration_since(began).div_duration_f64(lasts).min(1.0));
        // By the room and not by the pod's size, of which a few percent may be more than all the room.
        let excess = (held.saturating_sub(allowed) as f64 / by.max(1) as f64).min(1.0);
        let overshoot = UNSLOWED_OVERSHOOT + excess * OVERSHOOT_WITH_NO_ROOM;
        self.high.bytes = share(held.max(allowed), 1.0 / (1.0 + overshoot));
    }

    pub(super) fn report(&self, now: Moment) -> ThrottleReport {
        ThrottleReport {
            pod: self.pod.id.clone(),
            source: self.source.to_string(),
            memory_high: self.high.bytes,
            seconds: now.duration_since(self.since).as_secs(),
            reason: self.reason.clone(),
        }
    }
}

/// What the node can still lose before the hard level kills or, without one, before it is full.
pub(super) fn room_above_hard(thresholds: &Thresholds, signal: Signal) -> Option<u64> {
    let view = |level| thresholds.get(signal, level)?.view();
    let floor = view(Level::Hard).map_or(0, |hard| hard.threshold);
    Some(view(Level::Soft)?.available.saturating_sub(floor))
}
