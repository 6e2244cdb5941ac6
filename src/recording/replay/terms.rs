//! Where two policies differ, and what a recording cannot tell of the difference.

use crate::api::{EffectivePolicy, Resource};
use crate::model::Source;

fn treat_pods_alike(a: &EffectivePolicy, b: &EffectivePolicy) -> bool {
    let terms = |it: &EffectivePolicy| {
        (it.max_evictions_per_minute, it.transition_period, it.longest_throttle)
    };
    terms(a) == terms(b) && a.protect == b.protect
}

/// Whether both give this source the same terms. The signals of one resource count as one source.
pub fn agree_on(a: &EffectivePolicy, b: &EffectivePolicy, source: &Source) -> bool {
    treat_pods_alike(a, b)
        && match source {
            Source::ContainerLimits => a.container_limits == b.container_limits,
            Source::Plugin(name) => a.plugin(name) == b.plugin(name),
            Source::Signal(signal) => {
                let resource = signal.resource();
                let signals = |it: &EffectivePolicy| {
                    Vec::from_iter(
                        it.signals.clone().into_iter().filter(|(it, _)| it.resource() == resource),
                    )
                };
                signals(a) == signals(b)
                    && (resource != Resource::Memory || a.accounting == b.accounting)
            }
        }
}

/// Whether an engine cannot tell them apart.
pub fn agree(a: &EffectivePolicy, b: &EffectivePolicy) -> bool {
    treat_pods_alike(a, b)
        && (a.mode, a.accounting, &a.signals) == (b.mode, b.accounting, &b.signals)
        && (&a.plugins, &a.container_limits) == (&b.plugins, &b.container_limits)
}

/// What `tried` depends on, and an agent under `in_force` did not record.
pub fn unknowns(
    in_force: &EffectivePolicy,
    tried: &EffectivePolicy,
    knows_namespaces: bool,
) -> Vec<String> {
    let keys = tried
        .protect
        .annotation_keys
        .iter()
        .filter(|it| !in_force.protect.annotation_keys.contains(it));
    let mut unknowns: Vec<_> = keys
        .map(|key| format!("The recording does not say which pods have the annotation {key}, so it protects none here"))
        .collect();
    match (&in_force.container_limits, &tried.container_limits) {
        (None, Some(_)) => unknowns.push(
            "No container's limit was read while containerLimits was turned off, so it takes nobody in that time".into(),
        ),
        (Some(old), Some(new)) if new.namespaces.is_some() && new.namespaces != old.namespaces && !knows_namespaces => {
            unknowns.push(
                "The namespaces' labels are not known, so containerLimits is in dry run here for every pod".into(),
            );
        }
        _ => {}
    }
    unknowns
}
