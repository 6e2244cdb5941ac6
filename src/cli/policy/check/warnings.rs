//! What is valid in a policy, but probably not what was meant.

use kube::ResourceExt;

use super::CheckedPolicy;
use crate::api::{Level, Mode, PodMethodRule, Threshold, Unit};

impl CheckedPolicy {
    pub fn warnings(&self) -> Vec<String> {
        let name = self.written.name_any();
        let mut warnings = Vec::new();
        for (signal, level, own) in self.levels() {
            let written = self.written.spec.signal(signal).and_then(|signal| signal.level(level));
            if let Threshold::Amount(bytes @ ..0x10_0000) = own.threshold
                && signal.unit() == Unit::Bytes
                && written.is_some_and(|level| level.threshold.is_some())
            {
                warnings.push(format!(
                    "{name}: spec.signals[{signal}].{}.threshold is only {bytes} bytes; \
                     is a suffix such as Mi missing?",
                    level.name()
                ));
            }
        }
        let signals = self.written.spec.signals.iter().flatten().map(|(_, signal)| signal);
        let plugins = self.written.spec.plugins.iter().flatten().filter_map(|(_, own)| own.mode);
        let interruptions = self.written.spec.interruptions.as_ref();
        if interruptions.is_some_and(|own| own.provider.is_none()) {
            warnings.push(format!("{name}: spec.interruptions has no provider, so it is off"));
        }
        let limits = self.effective.container_limits.as_ref();
        if limits.is_some_and(|own| own.mode == Mode::Suggest && own.resize_max_percent.is_some()) {
            warnings
                .push(format!("{name}: spec.containerLimits.resize is done only under Enforce"));
        }
        let limits = self.written.spec.container_limits.as_ref().and_then(|own| own.mode);
        let others = plugins.chain(interruptions.and_then(|own| own.mode)).chain(limits);
        let mut narrower = others.chain(signals.flat_map(|signal| {
            let [soft, hard] = Level::ALL.map(|level| signal.level(level)?.mode);
            [signal.mode, soft, hard].into_iter().flatten()
        }));
        if self.written.spec.mode.is_none() && narrower.any(|mode| mode != self.effective.mode) {
            warnings.push(format!(
                "{name}: spec.mode is not set, so it is DryRun, which overrides the modes below it"
            ));
        }
        warnings.extend(self.tenant_warnings().map(|warning| format!("{name}: {warning}")));
        warnings
    }

    /// Settings by which a pod's author can put off its eviction further than may be meant.
    fn tenant_warnings(&self) -> impl Iterator<Item = String> {
        let policy = &self.effective;
        let is_open = |rule: &PodMethodRule| rule.namespaces.is_empty();
        let rules = policy.pod_methods.iter().enumerate().filter(move |(_, rule)| is_open(rule));
        let weakened = rules.filter_map(|(index, rule)| {
            let method = rule.hard.filter(|method| !method.kills())?;
            Some(format!(
                "spec.podMethods[{index}].hard is {method} in every namespace, so whoever writes a pod \
                 can keep the hard level from killing it; is namespaces missing?"
            ))
        });
        let period = self.written.spec.eviction_notice.as_ref().and(policy.eviction_notice);
        let forgotten =
            policy.plugins.iter().filter(move |(_, own)| period >= Some(own.remember_for));
        weakened.chain(forgotten.map(|(plugin, _)| {
            format!(
                "spec.plugins[{plugin}].rememberFor is not longer than evictionNotice.period, so a \
                 proposal that is made only once ends before the deadline"
            )
        }))
    }
}
