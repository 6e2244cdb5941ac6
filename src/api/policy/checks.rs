//! Refuses a policy that breaks the rules of `rules.rs`, where no API server has done so.

use super::rules::{
    BYTE_SUFFIX, DISK_KILL, HARD_HOLD, MAX_EVICTIONS_PER_MINUTE, MAX_NAMESPACES, MAX_PROTECTIONS,
    SOFT_FIRST, SUGGESTED_KILL, ZERO,
};
use super::{
    EvictionPolicySpec, LevelSpec, ProtectSpec, SignalSpec, container_limits, interruptions, merge,
    plugin,
};
use crate::api::{
    Amount, EffectivePolicy, Level, Method, Mode, NameKind, PolicyError, Resource, Signal,
    Threshold, Unit, at_most,
};

pub fn check_written(spec: &EvictionPolicySpec) -> Result<(), PolicyError> {
    if let Some(selector) = &spec.node_selector {
        selector.compile().map_err(|error| error.under("nodeSelector"))?;
    }
    if spec.max_evictions_per_minute.is_some_and(|n| !(1..=MAX_EVICTIONS_PER_MINUTE).contains(&n)) {
        let problem = format!("must be from 1 to {MAX_EVICTIONS_PER_MINUTE}");
        return Err(PolicyError::new("maxEvictionsPerMinute", problem));
    }
    if let Some(protect) = &spec.protect {
        check_protect(protect).map_err(|error| error.under("protect"))?;
    }
    if let Some(own) = &spec.container_limits {
        container_limits::check(own, spec.mode).map_err(|error| error.under("containerLimits"))?;
    }
    if let Some(own) = &spec.throttle {
        super::throttle::check(own).map_err(|error| error.under("throttle"))?;
    }
    if let Some(own) = &spec.eviction_notice {
        super::eviction_notice::check(own).map_err(|error| error.under("evictionNotice"))?;
    }
    super::pod_methods::check(spec.pod_methods.as_deref().unwrap_or_default())?;
    if let Some(own) = &spec.interruptions {
        interruptions::check(own).map_err(|error| error.under("interruptions"))?;
    }
    for &signal in spec.signals.iter().flat_map(|signals| signals.keys()) {
        check_signal(spec, signal).map_err(|error| error.under(&format!("signals[{signal}]")))?;
    }
    spec.plugins.as_ref().map_or(Ok(()), plugin::check)
}

fn check_protect(protect: &ProtectSpec) -> Result<(), PolicyError> {
    for (path, names, kind, limit) in [
        ("namespaces", &protect.namespaces, NameKind::Namespace, MAX_NAMESPACES),
        ("annotationKeys", &protect.annotation_keys, NameKind::Key, MAX_PROTECTIONS),
    ] {
        let names = names.as_deref().unwrap_or_default();
        at_most(path, names.len(), limit)?;
        kind.check_all(path, names)?;
    }
    let selectors = protect.pod_selectors.as_deref().unwrap_or_default();
    at_most("podSelectors", selectors.len(), MAX_PROTECTIONS)?;
    for (index, selector) in selectors.iter().enumerate() {
        selector.compile().map_err(|error| error.under(&format!("podSelectors[{index}]")))?;
    }
    Ok(())
}

fn check_signal(spec: &EvictionPolicySpec, signal: Signal) -> Result<(), PolicyError> {
    let own = merge::inherited(spec, signal);
    refuse_if(misfits(signal, &own.minimum_reclaim), "minimumReclaim", BYTE_SUFFIX)?;
    for level in Level::ALL {
        let Some(written) = own.level(level) else { continue };
        let mode = merge::intended_mode(spec, &own, written);
        check_level(signal, level, written, mode).map_err(|error| error.under(level.name()))?;
    }
    let threshold = |level| SignalSpec::level(&own, level).filter(|l| l.enabled != Some(false));
    let threshold = |level| threshold(level)?.threshold.as_ref().map(Amount::threshold);
    check_order(signal, threshold(Level::Soft), threshold(Level::Hard), "the hard threshold")
}

fn check_level(
    signal: Signal,
    level: Level,
    own: &LevelSpec,
    mode: Mode,
) -> Result<(), PolicyError> {
    let kills = own.method.is_some_and(Method::kills);
    refuse_if(own.threshold.as_ref().is_some_and(Amount::is_zero), "threshold", ZERO)?;
    refuse_if(misfits(signal, &own.threshold), "threshold", BYTE_SUFFIX)?;
    refuse_if(level == Level::Hard && own.hold.is_some(), "for", HARD_HOLD)?;
    refuse_if(own.method == Some(Method::Terminate), "method", container_limits::ONLY_FOR_LIMITS)?;
    refuse_if(kills && signal.resource() == Resource::Disk, "method", DISK_KILL)?;
    refuse_if(kills && mode == Mode::Suggest, "method", SUGGESTED_KILL)
}

/// Finds a soft threshold that is below the default hard one.
pub fn check_merged(
    spec: &EvictionPolicySpec,
    merged: &EffectivePolicy,
) -> Result<(), PolicyError> {
    for (&signal, levels) in merged.signals.iter().filter(|(s, _)| spec.signal(**s).is_some()) {
        let threshold = |level| levels.level(level).map(|level| level.threshold);
        check_order(
            signal,
            threshold(Level::Soft),
            threshold(Level::Hard),
            "the default hard threshold",
        )
        .map_err(|error| error.under(&format!("signals[{signal}]")))?;
    }
    Ok(())
}

/// Refuses soft below hard where that is so on a node of any size.
fn check_order(
    signal: Signal,
    soft: Option<Threshold>,
    hard: Option<Threshold>,
    hard_name: &str,
) -> Result<(), PolicyError> {
    let Some((soft, hard)) = soft.zip(hard) else { return Ok(()) };
    let always_below = merge::is_always_below(soft, hard);
    let (soft, hard) = (soft.show(signal.unit()), hard.show(signal.unit()));
    let problem = format!("{soft} is below {hard_name} of {hard}; {SOFT_FIRST}");
    refuse_if(always_below, "soft.threshold", &problem)
}

fn misfits(signal: Signal, amount: &Option<Amount>) -> bool {
    signal.unit() != Unit::Bytes && amount.as_ref().is_some_and(Amount::has_byte_suffix)
}

fn refuse_if(wrong: bool, path: &str, problem: &str) -> Result<(), PolicyError> {
    if wrong { Err(PolicyError::new(path, problem)) } else { Ok(()) }
}
