//! A checked policy, for programs.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::CheckedPolicy;
use crate::api::{
    ContainerLimitsPolicy, InterruptionPolicy, Level, LevelPolicy, PodMethodRule, Threshold,
    show_duration,
};

impl CheckedPolicy {
    pub fn data(&self) -> Value {
        let (policy, protect) = (&self.effective, &self.effective.protect);
        let signals = policy.signals.iter().map(|(signal, own)| {
            let [soft, hard] = Level::ALL.map(|level| Some(level_data(level, own.level(level)?)));
            let reclaim = threshold_data(own.minimum_reclaim);
            (signal, json!({"soft": soft, "hard": hard, "minimumReclaim": reclaim}))
        });
        let plugins = policy.plugins.iter().map(|(name, own)| {
            let data = json!({
                "mode": own.mode,
                "method": own.method,
                "maxGracePeriod": own.max_grace.map(show_duration),
                "rememberFor": show_duration(own.remember_for),
                "softThresholdVictims": own.soft_threshold_victims,
                "taint": own.taint,
            });
            (name, data)
        });
        json!({
            "name": policy.name,
            "nodeSelector": self.written.spec.node_selector,
            "coverage": self.coverage,
            "priority": self.written.spec.priority.unwrap_or(0),
            "mode": policy.mode,
            "memoryAccounting": policy.accounting,
            "signals": signals.collect::<BTreeMap<_, _>>(),
            "containerLimits": policy.container_limits.as_ref().map(container_limits_data),
            "throttle": policy.longest_throttle.map(|it| json!({"maxDuration": show_duration(it)})),
            "plugins": plugins.collect::<BTreeMap<_, _>>(),
            "podMethods": Vec::from_iter(policy.pod_methods.iter().map(pod_method_data)),
            "evictionNotice": policy.eviction_notice.map(|it| json!({"period": show_duration(it)})),
            "interruptions": policy.interruptions.as_ref().map(interruptions_data),
            "protect": {
                "namespaces": protect.namespaces,
                "podSelectors": self.pod_selectors(),
                "annotationKeys": protect.annotation_keys,
                "daemonSets": protect.daemon_sets,
            },
            "maxEvictionsPerMinute": policy.max_evictions_per_minute,
            "transitionPeriod": show_duration(policy.transition_period),
        })
    }
}

fn pod_method_data(rule: &PodMethodRule) -> Value {
    json!({
        "podSelector": rule.pods.as_ref().map(ToString::to_string),
        "namespaces": rule.namespaces,
        "qosClasses": rule.qos_classes,
        "katalystQosLevels": rule.katalyst_qos_levels,
        "soft": rule.soft,
        "hard": rule.hard,
    })
}

fn container_limits_data(own: &ContainerLimitsPolicy) -> Value {
    json!({
        "mode": own.mode,
        "threshold": threshold_data(own.threshold),
        "leadTime": show_duration(own.lead_time),
        "method": own.method,
        "podSelector": own.pods.as_ref().map(ToString::to_string),
        "namespaceSelector": own.namespaces.as_ref().map(ToString::to_string),
        "resizeMaxPercent": own.resize_max_percent,
    })
}

fn interruptions_data(own: &InterruptionPolicy) -> Value {
    json!({
        "provider": own.provider,
        "mode": own.mode,
        "overrideDisruptionBudgets": own.override_disruption_budgets,
        "leadTime": show_duration(own.lead_time),
        "noticePeriod": show_duration(own.notice_period),
        "drainOnAdvisory": own.drain_on_advisory,
        "avoid": own.avoid.as_ref().map(|avoid| {
            json!({"nodeSelector": avoid.nodes.to_string(), "for": show_duration(avoid.hold)})
        }),
    })
}

fn level_data(level: Level, own: &LevelPolicy) -> Value {
    json!({
        "threshold": threshold_data(own.threshold),
        "for": show_duration(own.hold),
        "maxGracePeriod": own.longest_grace(level, own.method).map(show_duration),
        "mode": own.mode,
        "method": own.method,
        "taint": own.taint,
    })
}

fn threshold_data(threshold: Threshold) -> Value {
    match threshold {
        Threshold::Amount(amount) => json!({"amount": amount}),
        Threshold::Share { per_million, min, max } => {
            let percent = f64::from(per_million) / 1e4;
            if threshold == Threshold::share(per_million) {
                json!({"percent": percent})
            } else {
                json!({"percent": percent, "min": min, "max": max})
            }
        }
    }
}
