//! The method for one pod: its source's, unless the policy's `podMethods` give it another.

use std::time::Duration;

use super::effect::grace;
use crate::api::{EffectivePolicy, Level, Method, Mode, Resource};
use crate::decide::detect::LevelView;
use crate::model::Pod;

#[derive(Clone, Copy, Debug)]
pub struct ChosenMethod {
    pub method: Method,
    /// The index in `podMethods`, if that changed the method.
    rule: Option<usize>,
    max_grace: Option<Duration>,
}

impl ChosenMethod {
    pub fn at_level(policy: &EffectivePolicy, view: &LevelView, pod: &Pod) -> Self {
        let own = Self { method: view.policy.method, rule: None, max_grace: None };
        // The same limits as on a level's own method.
        let may_kill =
            view.gauge.signal.resource() != Resource::Disk && view.policy.mode != Mode::Suggest;
        let chosen = own.for_pod(policy, pod, view.level, may_kill);
        Self { max_grace: view.policy.longest_grace(view.level, chosen.method), ..chosen }
    }

    pub fn for_plugin(policy: &EffectivePolicy, plugin: &str, level: Level, pod: &Pod) -> Self {
        let own = policy.plugin(plugin);
        Self { method: own.method, rule: None, max_grace: own.max_grace }
            .for_pod(policy, pod, level, false)
    }

    /// `method` is that of `containerLimits`.
    pub fn near_limit(policy: &EffectivePolicy, method: Method, pod: &Pod) -> Self {
        Self { method, rule: None, max_grace: None }.for_pod(policy, pod, Level::Soft, false)
    }

    fn for_pod(self, policy: &EffectivePolicy, pod: &Pod, level: Level, may_kill: bool) -> Self {
        let Some((index, rule)) = pod.method_rule(&policy.pod_methods) else { return self };
        match rule.method(level) {
            Some(method) if method != self.method && (may_kill || !method.kills()) => {
                Self { method, rule: Some(index), ..self }
            }
            _ => self,
        }
    }

    pub fn grace(self, asked: Duration) -> Duration {
        grace(asked, self.method, self.max_grace)
    }

    /// What to add to an order's reason.
    pub fn note(self) -> String {
        let note = |index| format!(". The policy's podMethods[{index}] sets its method");
        self.rule.map(note).unwrap_or_default()
    }
}
