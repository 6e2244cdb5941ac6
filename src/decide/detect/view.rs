//! A level as it stands right now.

use serde::{Deserialize, Serialize};

use crate::api::{Level, LevelPolicy, Mode};
use crate::decide::history::Gauge;
use crate::decide::tuning::CALM_FACTOR;

/// Whether a figure is far from its threshold.
pub fn is_calm(available: u64, threshold: u64) -> bool {
    available / CALM_FACTOR >= threshold
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LevelView {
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

impl LevelView {
    pub fn crossed(&self) -> bool {
        self.available < self.threshold
    }

    /// What must be available for a crossing to be over.
    pub fn target(&self) -> u64 {
        self.threshold.saturating_add(self.reclaim)
    }

    pub fn run(&self) -> Run {
        Run::of(self.mode)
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

/// A dry run keeps records of its own, so that nothing it names ever holds back a level that acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Run {
    Real,
    Dry,
}

impl Run {
    pub const BOTH: [Self; 2] = [Self::Real, Self::Dry];

    pub fn of(mode: Mode) -> Self {
        if mode == Mode::DryRun { Self::Dry } else { Self::Real }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PerRun<T> {
    pub real: T,
    pub dry: T,
}

impl<T> std::ops::Index<Run> for PerRun<T> {
    type Output = T;

    fn index(&self, run: Run) -> &T {
        if run == Run::Real { &self.real } else { &self.dry }
    }
}

impl<T> std::ops::IndexMut<Run> for PerRun<T> {
    fn index_mut(&mut self, run: Run) -> &mut T {
        if run == Run::Real { &mut self.real } else { &mut self.dry }
    }
}
