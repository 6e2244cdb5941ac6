//! Which thresholds are crossed, whether the node stalls, and when to look again.

pub mod climb;
pub mod pace;
mod pressure;
mod stall;
mod threshold;
mod view;

use serde::{Deserialize, Serialize};

pub use pressure::pressure;
use stall::StallWatch;
pub use threshold::ThresholdTracker;
pub use view::{LevelView, PerRun, Run, is_calm};

use super::history::Gauge;
use super::inputs::{Feed, Inputs};
use crate::api::{Level, Resource, Signal};
use crate::model::Moment;

/// A tracker for each level of each signal, in the order of `Signal::ALL`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Thresholds {
    trackers: Vec<ThresholdTracker>,
    stalls: std::collections::BTreeMap<Signal, StallWatch>,
}

/// What bailiff's own throttles do to the figures.
pub struct Throttled {
    /// The signals whose culprit is being slowed.
    pub signals: Vec<Signal>,
    /// Whether a stall of the node may be that of a pod which is slowed on purpose.
    pub explains_a_stall: bool,
}

impl Thresholds {
    /// `counted_as_free` is what a dry run's victims hold. A `pending` feed has not been read since a restart.
    pub fn observe(
        &mut self,
        inputs: &Inputs,
        counted_as_free: impl Fn(Gauge) -> u64,
        pending: Option<Feed>,
        throttled: &Throttled,
        now: Moment,
    ) {
        for signal in Signal::ALL.into_iter().filter(|signal| Some(Feed::of(*signal)) != pending) {
            let stalls = signal.resource() == Resource::Memory
                && self.stalls.entry(signal).or_default().stalls(
                    signal,
                    inputs,
                    throttled.explains_a_stall,
                    now,
                );
            for level in Level::ALL {
                if self.get(signal, level).is_none() {
                    self.trackers.push(ThresholdTracker::new(signal, level, inputs));
                }
                let is_slowed = level == Level::Soft && throttled.signals.contains(&signal);
                if let Some(tracker) = self.get_mut(signal, level) {
                    tracker.observe(inputs, stalls, is_slowed, &counted_as_free, now);
                }
            }
        }
    }

    pub fn get(&self, signal: Signal, level: Level) -> Option<&ThresholdTracker> {
        self.trackers.iter().find(|it| (it.signal, it.level) == (signal, level))
    }

    pub fn get_mut(&mut self, signal: Signal, level: Level) -> Option<&mut ThresholdTracker> {
        self.trackers.iter_mut().find(|it| (it.signal, it.level) == (signal, level))
    }

    pub fn all(&self) -> impl Iterator<Item = &ThresholdTracker> {
        self.trackers.iter()
    }

    /// The levels that are on and have a reading.
    pub fn live(&self) -> impl Iterator<Item = (&ThresholdTracker, &LevelView)> {
        self.all().filter_map(|tracker| Some((tracker, tracker.view()?)))
    }
}
