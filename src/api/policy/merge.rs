//! The one place where defaults and inherited fields are filled in.

use std::time::Duration;

use super::{
    EvictionPolicySpec, LevelSpec, PluginSpec, PodMethodSpec, ProtectSpec, SignalSpec, TaintChoice,
    defaults,
};
use crate::api::{
    Amount, AvoidPolicy, ContainerLimitsPolicy, EffectivePolicy, InterruptionPolicy, LEAST_GRACE,
    Level, LevelPolicy, Method, Mode, PluginPolicy, PodMethodRule, Protection, Resource, Signal,
    SignalPolicy, TaintEffect, Threshold,
};

/// Expects a spec that has passed `checks::check_written`.
pub fn merge(name: Option<String>, spec: &EvictionPolicySpec) -> EffectivePolicy {
    let signals = Signal::ALL.into_iter();
    let plugins = spec.plugins.iter().flatten();
    let notice = spec.eviction_notice.clone().unwrap_or_default();
    EffectivePolicy {
        name,
        mode: spec.mode.unwrap_or_default(),
        accounting: spec.memory_accounting.unwrap_or_default(),
        signals: signals.filter_map(|signal| Some((signal, merge_signal(spec, signal)?))).collect(),
        plugins: plugins.map(|(name, own)| (name.clone(), merge_plugin(spec, own))).collect(),
        container_limits: merge_container_limits(spec),
        longest_throttle: (spec.throttle.as_ref())
            .map(|own| own.max_duration.map_or(defaults::LONGEST_THROTTLE, |set| set.0)),
        pod_methods: spec.pod_methods.iter().flatten().cloned().map(pod_method_rule).collect(),
        eviction_notice: is_on(notice.enabled)
            .then(|| notice.period.map_or(defaults::EVICTION_NOTICE, |set| set.0)),
        interruptions: merge_interruptions(spec),
        protect: protection(spec.protect.clone().unwrap_or_default()),
        max_evictions_per_minute: spec
            .max_evictions_per_minute
            .unwrap_or(defaults::EVICTIONS_PER_MINUTE),
        transition_period: spec.transition_period.map_or(defaults::TRANSITION_PERIOD, |set| set.0),
    }
}

/// A signal's settings with those that it takes from another signal.
pub fn inherited(spec: &EvictionPolicySpec, signal: Signal) -> SignalSpec {
    let mut own = spec.signal(signal).cloned().unwrap_or_default();
    if signal != Signal::AllocatableMemory {
        return own;
    }
    let memory = inherited(spec, Signal::Memory);
    let guard = memory.hard.clone().unwrap_or_default();
    let written = own.hard.clone().unwrap_or_default();
    if written.threshold.is_none() {
        // The mode comes with the threshold, or one that is on trial would act here.
        let mode = written.mode.or(own.mode).or(guard.mode).or(memory.mode);
        let asks_first = mode.or(spec.mode) == Some(Mode::Suggest);
        let copied = is_on(own.enabled.or(memory.enabled)) && is_on(guard.enabled);
        own.minimum_reclaim = own.minimum_reclaim.or(memory.minimum_reclaim.clone());
        own.hard = Some(LevelSpec {
            enabled: written.enabled.or(Some(own.hard.is_some() || copied)),
            threshold: guard.threshold,
            mode,
            method: written.method.or(guard.method.filter(|it| !(asks_first && it.kills()))),
            max_grace_period: written.max_grace_period.or(guard.max_grace_period),
            ..written
        });
    }
    if own.soft.is_none() {
        own.soft = Some(inherited_soft(spec, &own, &memory));
    }
    own
}

/// The soft level of `allocatableMemory.available` where none is written, given its hard level.
/// Nothing that it inherits can make a policy invalid, or act where the author has not said so.
fn inherited_soft(spec: &EvictionPolicySpec, own: &SignalSpec, memory: &SignalSpec) -> LevelSpec {
    let guard = memory.soft.clone().unwrap_or_default();
    if !is_on(own.enabled.or(memory.enabled)) || !is_on(guard.enabled) {
        return LevelSpec { enabled: Some(false), ..LevelSpec::default() };
    }
    let guard = if is_on(memory.enabled) { guard } else { LevelSpec::default() };
    let written_hard = spec.signal(Signal::AllocatableMemory).and_then(|it| it.hard.as_ref());
    let has_own_threshold = written_hard.is_some_and(|hard| hard.threshold.is_some());
    let hard = own.hard.clone().unwrap_or_default();
    let least = hard.threshold.as_ref();
    let least = least.map_or(defaults::hard_threshold(Signal::Memory), Amount::threshold);
    let threshold = (guard.threshold.clone())
        .filter(|soft| !has_own_threshold && !is_always_below(soft.threshold(), least));
    let modes = [
        is_on(memory.enabled).then(|| intended_mode(spec, memory, &guard)),
        own.mode,
        written_hard.and_then(|hard| hard.mode),
        // A threshold that follows from the hard one is on trial if that is.
        threshold.is_none().then(|| intended_mode(spec, own, &hard)),
        (has_own_threshold || !is_on(memory.enabled))
            .then(|| intended_mode(spec, own, &LevelSpec::default())),
    ];
    let mode = modes.into_iter().flatten().min();
    let method = guard.method.filter(|it| !(mode == Some(Mode::Suggest) && it.kills()));
    LevelSpec { threshold, mode, method, ..guard }
}

/// The mode that a level has unless the whole policy is in `DryRun`.
pub fn intended_mode(spec: &EvictionPolicySpec, signal: &SignalSpec, level: &LevelSpec) -> Mode {
    level.mode.or(signal.mode).or(spec.mode).unwrap_or_default()
}

fn is_on(enabled: Option<bool>) -> bool {
    enabled.unwrap_or(true)
}

pub fn is_always_below(soft: Threshold, hard: Threshold) -> bool {
    match (soft, hard) {
        (Threshold::Amount(soft), _) => soft < hard.of(0),
        (_, Threshold::Share { per_million, max: u64::MAX, .. }) => {
            soft.of(u64::MAX) < Threshold::share(per_million).of(u64::MAX)
        }
        _ => false,
    }
}

fn merge_signal(spec: &EvictionPolicySpec, signal: Signal) -> Option<SignalPolicy> {
    let own = inherited(spec, signal);
    let written = |level| own.level(level)?.threshold.as_ref().map(Amount::threshold);
    let hard = written(Level::Hard).unwrap_or(defaults::hard_threshold(signal));
    let soft = written(Level::Soft).unwrap_or(defaults::soft_threshold(hard));
    let reclaim = own.minimum_reclaim.as_ref().map(Amount::threshold);
    let merged = SignalPolicy {
        soft: merge_level(spec, signal, &own, Level::Soft, soft),
        hard: merge_level(spec, signal, &own, Level::Hard, hard),
        minimum_reclaim: reclaim.unwrap_or_else(|| {
            // With no hard level, its default may be out of all proportion to the soft threshold.
            let hard_is_on = own.hard.as_ref().is_none_or(|hard| is_on(hard.enabled));
            defaults::minimum_reclaim(signal, if hard_is_on { hard } else { soft })
        }),
    };
    (is_on(own.enabled) && merged.soft.or(merged.hard).is_some()).then_some(merged)
}

fn merge_level(
    spec: &EvictionPolicySpec,
    signal: Signal,
    signal_spec: &SignalSpec,
    level: Level,
    threshold: Threshold,
) -> Option<LevelPolicy> {
    let own = signal_spec.level(level).cloned().unwrap_or_default();
    let intended = intended_mode(spec, signal_spec, &own);
    let only_watched = signal.resource() == Resource::Disk && spec.signal(signal).is_none();
    let held_back = only_watched || spec.mode.unwrap_or_default() == Mode::DryRun;
    let mode = if held_back { Mode::DryRun } else { intended };
    let method = own.method.unwrap_or(defaults::method(signal, level, intended));
    let max_grace = own.max_grace_period.map(|set| set.0.max(LEAST_GRACE));
    is_on(own.enabled).then_some(LevelPolicy {
        threshold,
        hold: match level {
            Level::Soft => own.hold.map_or(defaults::SOFT_HOLD, |set| set.0),
            Level::Hard => Duration::ZERO,
        },
        max_grace,
        mode,
        method,
        taint: taint(spec.taint, mode).filter(|_| !only_watched),
    })
}

pub fn merge_plugin(spec: &EvictionPolicySpec, own: &PluginSpec) -> PluginPolicy {
    let mode = match spec.mode.unwrap_or_default() {
        Mode::DryRun => Mode::DryRun,
        top => own.mode.unwrap_or(top),
    };
    let may_execute = own.allow_no_execute == Some(true) && mode == Mode::Enforce;
    PluginPolicy {
        mode,
        method: own.method.unwrap_or(Method::Evict),
        max_grace: own.max_grace_period.map(|set| set.0.max(LEAST_GRACE)),
        remember_for: own.remember_for.map_or(defaults::REMEMBER_FOR, |set| set.0),
        soft_threshold_victims: own.soft_threshold_victims == Some(true),
        shows_reason: own.show_reason_to_owners == Some(true),
        taint: match taint(spec.taint, mode) {
            Some(TaintEffect::NoSchedule) if may_execute => Some(TaintEffect::NoExecute),
            weaker => weaker,
        },
    }
}

fn merge_container_limits(spec: &EvictionPolicySpec) -> Option<ContainerLimitsPolicy> {
    let own = spec.container_limits.clone().unwrap_or_default();
    is_on(own.enabled).then(|| ContainerLimitsPolicy {
        mode: match spec.mode.unwrap_or_default() {
            top if top != Mode::DryRun && spec.container_limits.is_some() => {
                own.mode.unwrap_or(top)
            }
            _ => Mode::DryRun,
        },
        threshold: own.threshold.map_or(defaults::LIMIT_THRESHOLD, |set| set.threshold()),
        lead_time: own.lead_time.map_or(defaults::LIMIT_LEAD_TIME, |set| set.0),
        method: own.method.map_or(Method::Evict, Into::into),
        pods: own.pod_selector.and_then(|selector| selector.compile().ok()),
        namespaces: own.namespace_selector.and_then(|selector| selector.compile().ok()),
        resize_max_percent: own.resize.and_then(|resize| resize.max_percent()),
    })
}

fn pod_method_rule(spec: PodMethodSpec) -> PodMethodRule {
    PodMethodRule {
        pods: spec.pod_selector.and_then(|selector| selector.compile().ok()),
        namespaces: spec.namespaces.unwrap_or_default(),
        qos_classes: spec.qos_classes.unwrap_or_default(),
        katalyst_qos_levels: spec.katalyst_qos_levels.unwrap_or_default(),
        soft: spec.soft,
        hard: spec.hard,
    }
}

fn merge_interruptions(spec: &EvictionPolicySpec) -> Option<InterruptionPolicy> {
    let own = spec.interruptions.as_ref()?;
    let provider = own.provider?;
    Some(InterruptionPolicy {
        provider,
        mode: match spec.mode.unwrap_or_default() {
            Mode::DryRun => Mode::DryRun,
            _ => own.mode.unwrap_or_default(),
        },
        override_disruption_budgets: is_on(own.override_disruption_budgets),
        lead_time: own.lead_time.map_or(defaults::LEAD_TIME, |set| set.0),
        notice_period: own.notice_period.map_or(defaults::notice_period(provider), |set| set.0),
        scale_in_period: own.notice_period.map(|set| set.0),
        drain_on_advisory: own.drain_on_advisory == Some(true),
        avoid: own.avoid.as_ref().and_then(|avoid| {
            Some(AvoidPolicy {
                nodes: avoid.node_selector.compile().ok()?,
                hold: avoid.hold.map_or(defaults::AVOID_FOR, |set| set.0),
            })
        }),
    })
}

fn taint(choice: Option<TaintChoice>, mode: Mode) -> Option<TaintEffect> {
    match (choice, mode) {
        (Some(TaintChoice::NoSchedule), _) | (None, Mode::Enforce) => Some(TaintEffect::NoSchedule),
        (Some(TaintChoice::PreferNoSchedule), _) | (None, Mode::Suggest) => {
            Some(TaintEffect::PreferNoSchedule)
        }
        (Some(TaintChoice::None), _) | (None, Mode::DryRun) => None,
    }
}

fn protection(spec: ProtectSpec) -> Protection {
    let selectors = spec.pod_selectors.iter().flatten();
    Protection {
        pod_selectors: selectors.filter_map(|selector| selector.compile().ok()).collect(),
        namespaces: spec.namespaces.unwrap_or_default(),
        annotation_keys: spec.annotation_keys.unwrap_or_default(),
        daemon_sets: is_on(spec.daemon_sets),
    }
}
