//! What `containerLimits` says of one pod.

use kube::core::SelectorExt;

use super::inputs::Inputs;
use super::remedy::ChosenMethod;
use crate::api::{ContainerLimitsPolicy, EffectivePolicy, Method, Mode};
use crate::model::Pod;

pub fn mode(inputs: &Inputs, policy: &ContainerLimitsPolicy, pod: &Pod) -> Mode {
    let is_held_back = inputs.is_paused() || inputs.limits_held_until.is_some();
    if is_held_back { Mode::DryRun } else { selected_mode(inputs, policy, pod) }
}

/// A pod that the selectors leave out is only counted. So is one whose namespace is not known.
pub fn selected_mode(inputs: &Inputs, policy: &ContainerLimitsPolicy, pod: &Pod) -> Mode {
    let in_namespace = policy.namespaces.as_ref().is_none_or(|selector| {
        let known = inputs.namespaces.as_ref().filter(|known| known.selector == *selector);
        known.is_some_and(|known| known.names.contains(&pod.id.namespace))
    });
    let matches = policy.pods.as_ref().is_none_or(|selector| selector.matches(&pod.labels));
    if in_namespace && matches { policy.mode } else { Mode::DryRun }
}

/// A Job's container that ends well on SIGTERM would count as done, so its pod is evicted.
pub fn method(
    whole: &EffectivePolicy,
    policy: &ContainerLimitsPolicy,
    pod: &Pod,
    container: Option<&str>,
) -> ChosenMethod {
    let restarts = pod.containers_under(container).all(|it| it.restarts_always);
    let own =
        if policy.method == Method::Terminate && !restarts { Method::Evict } else { policy.method };
    ChosenMethod::near_limit(whole, own, pod)
}
