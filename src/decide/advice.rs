//! Settings that will not work as their author expects on this node.

use crate::model::Moment;

use super::history::is_calm;
use super::{Inputs, State};
use crate::api::{Level, Resource, Signal, Unit};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// The reason of its Event.
    pub reason: &'static str,
    /// Stays the same while the warning holds, so that it is given once.
    pub message: String,
}

pub fn warnings(state: &State, inputs: &Inputs, now: Moment) -> Vec<Warning> {
    let raised = Signal::ALL.into_iter().filter_map(|signal| soft_raised(inputs, signal, now));
    let too_high = Signal::ALL.into_iter().filter_map(|signal| too_high(inputs, signal, now));
    raised.chain(too_high).chain(kubelet_acts_first(state, inputs, now)).collect()
}

fn too_high(inputs: &Inputs, signal: Signal, now: Moment) -> Option<Warning> {
    let (policy, capacity) =
        (inputs.policy.signals.get(&signal)?, inputs.reading(signal, now)?.capacity);
    let levels = [Level::Hard, Level::Soft].into_iter();
    let mut thresholds = levels.filter_map(|level| policy.threshold(level, capacity));
    let threshold = thresholds.find(|threshold| *threshold >= capacity)?;
    let [threshold, capacity] = [threshold, capacity].map(|amount| signal.unit().show(amount));
    Some(Warning {
        reason: "ThresholdTooHigh",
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
        reason: "SoftThresholdRaised",
        message: format!(
            "on this node the soft threshold of {signal} is {}, below the hard one; it is raised to {}",
            show(soft),
            show(hard)
        ),
    })
}

fn kubelet_acts_first(state: &State, inputs: &Inputs, now: Moment) -> Option<Warning> {
    let theirs = inputs.kubelet_threshold?;
    let show = |amount| Unit::Bytes.show(amount);
    let hard = (Signal::ALL.into_iter().filter(|signal| signal.resource() == Resource::Memory))
        .filter_map(|signal| state.guards.get(&(signal, Level::Hard))?.view());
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
        let closing_in = their_figure < theirs.saturating_mul(2) && is_calm(view.available, view.threshold);
        closing_in.then(|| {
            format!(
                "the kubelet is about to reach its threshold of {} on {signal}, because it counts hot page cache as used; \
                 bailiff sees no shortage",
                show(theirs)
            )
        })
    })?;
    Some(Warning { reason: "KubeletActsFirst", message })
}
