//! Where two policies differ, and what a recording cannot tell of the difference.

use crate::api::{EffectivePolicy, Resource};
use crate::model::Source;

fn treat_pods_alike(a: &EffectivePolicy, b: &EffectivePolicy) -> bool {
    let terms = |it: &EffectivePolicy| {
        (it.max_evictions_per_minute, it.transition_period, it.longest_throttle, it.eviction_notice)
    };
    terms(a) == terms(b) && a.protect == b.protect && a.pod_methods == b.pod_methods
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

/// What `tried` needs to name any victim, and an agent under `in_force` did not record.
pub fn unread_limits(in_force: &EffectivePolicy, tried: &EffectivePolicy) -> Option<String> {
    (in_force.container_limits.is_none() && tried.container_limits.is_some()).then(|| {
        "No container's limit was read while containerLimits was turned off, so it has no victim in that time".into()
    })
}

/// What may have spared a victim of `tried` or changed its mode, and was not recorded.
pub fn doubts(
    in_force: &EffectivePolicy,
    tried: &EffectivePolicy,
    source: &Source,
    knows_namespaces: bool,
) -> Vec<String> {
    let is_new = |key: &&String| !in_force.protect.annotation_keys.contains(key);
    let keys = tried.protect.annotation_keys.iter().filter(is_new).map(|key| {
        format!("The recording does not say which pods have the annotation {key}, so it protects none here")
    });
    let selector = |it: &EffectivePolicy| it.container_limits.as_ref()?.namespaces.clone();
    let has_new_selector = selector(tried).is_some_and(|new| Some(new) != selector(in_force));
    let namespaces = (*source == Source::ContainerLimits && has_new_selector && !knows_namespaces)
        .then(|| "The namespaces' labels are not known, so containerLimits is in dry run here for every pod".into());
    keys.chain(namespaces).collect()
}
