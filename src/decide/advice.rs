//! Settings that will not work as their author expects on this node.

use super::action::{Warning, WarningKind};
use super::detect::is_calm;
use super::inputs::Inputs;
use super::state::State;
use super::tuning::CALM_FACTOR;
use crate::api::{Level, Resource, Signal, Unit};
use crate::model::Moment;

pub fn warnings(state: &State, now: Moment) -> Vec<Warning> {
    let inputs = &state.inputs;
    let raised = Signal::ALL.into_iter().filter_map(|signal| soft_raised(inputs, signal, now));
    let too_high = Signal::ALL.into_iter().filter_map(|signal| too_high(inputs, signal, now));
    let no_throttle = (inputs.missing_throttle())
        .map(|why| Warning { kind: WarningKind::ThrottleUnavailable, message: why.to_string() });
    let others = [kubelet_acts_first(state, inputs, now), large_kernel_reserve(state), no_throttle];
    raised.chain(too_high).chain(others.into_iter().flatten()).collect()
}

fn large_kernel_reserve(state: &State) -> Option<Warning> {
    let view = state.thresholds.get(Signal::Memory, Level::Hard)?.view()?;
    let reserve = state.inputs.reserves.kernel_watermarks.filter(|it| *it > view.threshold)?;
    let [reserve, threshold] = [reserve, view.threshold].map(|amount| Unit::Bytes.show(amount));
    Some(Warning {
        kind: WarningKind::LargeKernelReserve,
        message: format!(
            "the kernel keeps {reserve} in reserve, which memory.available leaves out, so pods are evicted with far more than \
             the hard threshold of {threshold} free; lower vm.min_free_kbytes or the threshold"
        ),
    })
}

fn too_high(inputs: &Inputs, signal: Signal, now: Moment) -> Option<Warning> {
    let (policy, capacity) =
        (inputs.policy.signals.get(&signal)?, inputs.reading(signal, now)?.capacity);
    let levels = [Level::Hard, Level::Soft].into_iter();
    let mut thresholds = levels.filter_map(|level| policy.threshold(level, capacity));
    let threshold = thresholds.find(|threshold| *threshold >= capacity)?;
    let [threshold, capacity] = [threshold, capacity].map(|amount| signal.unit().show(amount));
    Some(Warning {
        kind: WarningKind::ThresholdTooHigh,
        message: format!(
            "the threshold of {threshold} on {signal} is always crossed, and no eviction can help: this node has {capacity} in all"
        ),
    })
}

fn soft_raised(inputs: &Inputs, signal: Signal, now: Moment) -> Option<Warning> {
    let (policy, capacity) =
        (inputs.policy.signals.get(&signal)?, inputs.reading(signal, now)?.capacity);
    let show = |amount| signal.unit().show(amount);
    let (soft, hard) =
        (policy.soft?.threshold.of(capacity), policy.threshold(Level::Hard, capacity)?);
    policy.raises_soft(capacity).then(|| Warning {
        kind: WarningKind::SoftThresholdRaised,
        message: format!(
            "on this node the soft threshold of {signal} is {}, below the hard one; it is raised to {}",
            show(soft),
            show(hard)
        ),
    })
}

fn kubelet_acts_first(state: &State, inputs: &Inputs, now: Moment) -> Option<Warning> {
    let theirs = inputs.reserves.kubelet_threshold?;
    let show = |amount| Unit::Bytes.show(amount);
    let hard = (Signal::ALL.into_iter().filter(|signal| signal.resource() == Resource::Memory))
        .filter_map(|signal| state.thresholds.get(signal, Level::Hard)?.view());
    let message = hard.into_iter().find_map(|view| {
        let signal = view.gauge.signal;
        if theirs >= view.threshold {
            let (theirs, ours) = (show(theirs), show(view.threshold));
            return Some(format!(
                "the kubelet's hard memory threshold of {theirs} comes before bailiff's {ours} on {signal}; raise bailiff's"
            ));
        }
        let their_figure = inputs.reading(signal, now)?.kubelet_available?;
        // Its figure is within twice its threshold while ours is still calm.
        let closing_in = their_figure < theirs.saturating_mul(CALM_FACTOR) && is_calm(view.available, view.threshold);
        closing_in.then(|| {
            format!(
                "the kubelet is about to reach its threshold of {} on {signal}, because it counts hot page cache as used; \
                 bailiff sees no shortage",
                show(theirs)
            )
        })
    })?;
    Some(Warning { kind: WarningKind::KubeletActsFirst, message })
}
