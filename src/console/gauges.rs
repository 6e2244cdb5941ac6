//! How near a node is to its thresholds. Pure.

use serde::Serialize;

use crate::api::{Level, Method, Mode, Resource, Signal};
use crate::model::{LevelReport, LevelState, Report, SignalReport};

/// A node is near a threshold when its headroom is less than this share of the threshold.
const NEAR: f64 = 0.5;

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum GaugeSeverity {
    PastHard,
    Thrashing,
    PastSoft,
    Near,
    Calm,
}

#[derive(Clone, Debug, Serialize)]
pub struct ThresholdGauge {
    signal: Signal,
    unit: &'static str,
    capacity: u64,
    level: Level,
    threshold: u64,
    headroom: f64,
    pub ratio: f64,
    pub severity: GaugeSeverity,
    state: LevelState,
    mode: Mode,
    method: Method,
}

impl ThresholdGauge {
    fn new(signal: &SignalReport, level: &LevelReport) -> Self {
        let ratio = signal.headroom_ratio(level);
        let severity = match level.level {
            Level::Hard if ratio < 0.0 => GaugeSeverity::PastHard,
            _ if level.state == LevelState::Thrashing => GaugeSeverity::Thrashing,
            _ if ratio < 0.0 => GaugeSeverity::PastSoft,
            _ if ratio < NEAR => GaugeSeverity::Near,
            _ => GaugeSeverity::Calm,
        };
        Self {
            signal: signal.signal,
            unit: signal.signal.unit().name(),
            capacity: signal.capacity,
            level: level.level,
            threshold: level.threshold,
            headroom: signal.headroom(level) as f64,
            ratio,
            severity,
            state: level.state,
            mode: level.mode,
            method: level.method,
        }
    }
}

pub fn all(report: &Report) -> impl Iterator<Item = ThresholdGauge> {
    report
        .signals
        .iter()
        .flat_map(|it| it.levels.iter().map(|level| ThresholdGauge::new(it, level)))
}

pub fn worst(gauges: impl Iterator<Item = ThresholdGauge>) -> Option<ThresholdGauge> {
    gauges.min_by(|a, b| a.severity.cmp(&b.severity).then(a.ratio.total_cmp(&b.ratio)))
}

pub fn worst_of(report: &Report, resource: Resource) -> Option<ThresholdGauge> {
    worst(all(report).filter(|gauge| gauge.signal.resource() == resource))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Accounting;

    fn signal(signal: Signal, available: u64) -> SignalReport {
        let level = |(level, threshold)| LevelReport {
            level,
            threshold,
            judged_by: Accounting::Kubelet,
            mode: Mode::Enforce,
            method: Method::Evict,
            state: LevelState::Clear,
            verdict: None,
        };
        let levels = [(Level::Soft, 700), (Level::Hard, 400)].map(level).into();
        let (kubelet_available, stall_percent) = (None, None);
        SignalReport { signal, capacity: 2000, available, kubelet_available, stall_percent, levels }
    }

    fn shown(signals: Vec<SignalReport>) -> (GaugeSeverity, f64) {
        let gauge = worst_of(&Report { signals, ..Report::default() }, Resource::Memory).unwrap();
        (gauge.severity, gauge.headroom)
    }

    #[test]
    fn a_crossed_hard_threshold_hides_behind_no_soft_one() {
        let at = |available| shown(vec![signal(Signal::Memory, available)]);
        assert_eq!(at(321), (GaugeSeverity::PastHard, -79.0));
        assert_eq!(at(400), (GaugeSeverity::PastSoft, -300.0));
        assert_eq!(at(700), (GaugeSeverity::Near, 0.0));
        assert_eq!(at(1500), (GaugeSeverity::Calm, 800.0));
        let mut only_soft = signal(Signal::AllocatableMemory, 1);
        only_soft.levels.pop();
        assert_eq!(
            shown(vec![only_soft, signal(Signal::Memory, 399)]),
            (GaugeSeverity::PastHard, -1.0)
        );
    }

    #[test]
    fn a_node_that_thrashes_above_its_thresholds_is_not_calm() {
        let mut stalled = signal(Signal::Memory, 1500);
        stalled.levels[1].state = LevelState::Thrashing;
        assert_eq!(shown(vec![stalled]).0, GaugeSeverity::Thrashing);
    }
}
