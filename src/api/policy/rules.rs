//! What a policy may not say: first as checks of our own, then as CEL for the API server.
//! The policies in `tests/fixtures/policies` hold the two halves to the same answers.

use serde_json::Value;

use super::{
    EvictionPolicySpec, LevelSpec, ProtectSpec, SignalSpec, container_limits, defaults,
    interruptions, merge, plugin,
};
use crate::api::{
    Amount, EffectivePolicy, Level, Method, Mode, NameKind, PolicyError, Resource, Signal,
    Threshold, Unit, UnknownSignal, at_most, cel,
};

pub const MAX_EVICTIONS_PER_MINUTE: u32 = 1000;
pub const MAX_NAMESPACES: usize = 256;
pub const MAX_SHIELDS: usize = 32;

const ZERO: &str = "must be above zero; to turn the level off, set enabled: false";
const HARD_HOLD: &str = "the hard level acts at once; only soft takes `for`";
const BYTE_SUFFIX: &str = "PIDs and inodes are counted, so Ki, Mi and Gi do not apply; \
                           write a number or a percentage";
const DISK_KILL: &str = "Kill and Restart free no disk; use Evict or Delete";
const SUGGESTED_KILL: &str = "Kill and Restart cannot be suggested; \
                              use Evict or Delete, or give the level mode: Enforce";
const SOFT_FIRST: &str = "soft must be crossed first, so it needs the larger threshold";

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
        ("annotationKeys", &protect.annotation_keys, NameKind::Key, MAX_SHIELDS),
    ] {
        let names = names.as_deref().unwrap_or_default();
        at_most(path, names.len(), limit)?;
        kind.check_all(path, names)?;
    }
    let selectors = protect.pod_selectors.as_deref().unwrap_or_default();
    at_most("podSelectors", selectors.len(), MAX_SHIELDS)?;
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

pub fn for_level() -> [Value; 1] {
    let above_zero = format!(
        "!has(self.threshold) || {} > 0.0
         || (type(self.threshold) == string && !self.threshold.endsWith('%') && !isQuantity(self.threshold))",
        cel::number("self.threshold")
    );
    [cel::rule_at(".threshold", &above_zero, ZERO)]
}

pub fn for_signal() -> [Value; 2] {
    let (soft, hard) = ("self.soft.threshold", "self.hard.threshold");
    let ordered = format!(
        "!(has(self.soft) && has({soft}) && has(self.hard) && has({hard})) || {} || {} || {} != {} || {} >= {}",
        is_off("self.soft"),
        is_off("self.hard"),
        cel::ends_with(soft, "%"),
        cel::ends_with(hard, "%"),
        cel::number(soft),
        cel::number(hard),
    );
    [
        cel::rule_at(".hard.for", "!has(self.hard) || !has(self.hard.__for__)", HARD_HOLD),
        cel::rule_at(
            ".soft.threshold",
            &ordered,
            &format!("is below the hard threshold; {SOFT_FIRST}"),
        ),
    ]
}

/// The rules that depend on which signal it is. One rule for each, since only so can a failure
/// name its field.
pub fn for_signals() -> Vec<Value> {
    let names = Signal::ALL.map(Signal::name);
    let known = format!("self.all(name, name in {})", cel::list(names));
    let mut rules = vec![cel::rule(&known, &UnknownSignal.to_string())];
    for signal in Signal::ALL {
        let own = format!("self['{signal}']");
        let mut refuse = |field: &str, wrong: String, message: &str| {
            let expression = format!("!('{signal}' in self && {} && {wrong})", has(&own, field));
            rules.push(cel::rule_at(&format!("['{signal}'].{field}"), &expression, message));
        };
        if signal.unit() != Unit::Bytes {
            for field in ["soft.threshold", "hard.threshold", "minimumReclaim"] {
                refuse(field, cel::ends_with(&format!("{own}.{field}"), "i"), BYTE_SUFFIX);
            }
        }
        if signal.resource() == Resource::Disk {
            for field in ["soft.method", "hard.method"] {
                refuse(field, format!("{own}.{field} in ['Kill', 'Restart']"), DISK_KILL);
            }
        }
        // Its hard level may come from memory.available, which is left to our own check.
        if signal != Signal::AllocatableMemory {
            let hard = defaults::hard_threshold(signal);
            let shown = hard.show(signal.unit());
            let message = format!("is below the default hard threshold of {shown}; {SOFT_FIRST}");
            refuse("soft.threshold", below_default(&own, hard), &message);
        }
    }
    rules
}

pub fn for_spec() -> Vec<Value> {
    let own = "self.signals[name]";
    let unsuggested = |level: Level| {
        let level = level.name();
        let expression = format!(
            "!has(self.signals) || self.signals.all(name,
               !({} && {own}.{level}.method in ['Kill', 'Restart'])
               || (has({own}.{level}.mode) ? {own}.{level}.mode : has({own}.mode) ? {own}.mode
                   : has(self.mode) ? self.mode : 'DryRun') != 'Suggest')",
            has(own, &format!("{level}.method")),
        );
        cel::rule_at(".signals", &expression, &format!("{level}.method: {SUGGESTED_KILL}"))
    };
    Level::ALL.map(unsuggested).into_iter().chain([container_limits::rule_for_spec()]).collect()
}

/// CEL: the signal's soft threshold is below `hard` on any node, and `hard` is in force.
fn below_default(signal: &str, hard: Threshold) -> String {
    let soft = format!("{signal}.soft.threshold");
    let (is_share, number) = (cel::ends_with(&soft, "%"), cel::number(&soft));
    let below = match hard {
        Threshold::Share { per_million, max: u64::MAX, .. } => {
            format!("{is_share} && {number} < {:?}", f64::from(per_million) / 1e4)
        }
        bounded => format!("!{is_share} && {number} < {}.0", bounded.of(0)),
    };
    let (signal_off, soft_off) = (is_off(signal), is_off(&format!("{signal}.soft")));
    let hard_off = is_off(&format!("{signal}.hard"));
    format!(
        "!{signal_off} && !{soft_off}
         && !(has({signal}.hard) && (has({signal}.hard.threshold) || {hard_off})) && {below}"
    )
}

/// CEL: `field`, of one or two steps, is set in `object`.
fn has(object: &str, field: &str) -> String {
    match field.split_once('.') {
        Some((step, _)) => format!("has({object}.{step}) && has({object}.{field})"),
        None => format!("has({object}.{field})"),
    }
}

fn is_off(object: &str) -> String {
    format!("(has({object}.enabled) && !{object}.enabled)")
}
