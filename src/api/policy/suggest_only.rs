//! What an agent that may only suggest makes of a policy.

use super::EvictionPolicySpec;
use super::container_limits::LimitMethod;
use crate::api::Mode;

fn at_most_suggest(mode: &mut Option<Mode>) {
    *mode = mode.map(|it| it.min(Mode::Suggest));
}

impl EvictionPolicySpec {
    /// Call it before the merge, so that methods and taints get the defaults of `Suggest`.
    pub fn only_suggest(&mut self) {
        // Every field is named, so that a new one cannot be forgotten here.
        let Self {
            mode,
            signals,
            container_limits,
            plugins,
            interruptions,
            node_selector: _,
            priority: _,
            memory_accounting: _,
            throttle: _,
            // A rule never kills under Suggest, and no pod is told there.
            pod_methods: _,
            eviction_notice: _,
            protect: _,
            max_evictions_per_minute: _,
            transition_period: _,
            taint: _,
        } = self;
        at_most_suggest(mode);
        for signal in signals.iter_mut().flat_map(|it| it.values_mut()) {
            at_most_suggest(&mut signal.mode);
            for level in [&mut signal.soft, &mut signal.hard].into_iter().flatten() {
                at_most_suggest(&mut level.mode);
                level.method.take_if(|it| it.kills());
            }
        }
        if let Some(limits) = container_limits {
            at_most_suggest(&mut limits.mode);
            limits.method.take_if(|it| *it == LimitMethod::Terminate);
        }
        for plugin in plugins.iter_mut().flat_map(|it| it.values_mut()) {
            at_most_suggest(&mut plugin.mode);
        }
        // A cloud waits for no approval.
        if let Some(own) = interruptions.as_mut().filter(|it| it.mode == Some(Mode::Enforce)) {
            own.mode = Some(Mode::DryRun);
        }
    }
}
