//! A checked policy, for people.

use kube::ResourceExt;

use super::CheckedPolicy;
use crate::api::{
    ContainerLimitsPolicy, InterruptionPolicy, Level, PodMethodRule, Provider, Signal, Unit,
    show_duration,
};
use crate::cli::output::table;

impl CheckedPolicy {
    pub fn text(&self) -> String {
        let (policy, protect) = (&self.effective, &self.effective.protect);
        let list =
            |items: &[String]| if items.is_empty() { "none".into() } else { items.join("; ") };
        let off = Signal::ALL.iter().filter(|signal| !policy.signals.contains_key(signal));
        let settings = [
            ["Policy:", &format!("{} (valid)", self.written.name_any())],
            ["Nodes:", &self.nodes],
            [
                "Once applied:",
                self.coverage.as_ref().map_or("not known without a cluster", |it| &it.message),
            ],
            ["Priority:", &self.written.spec.priority.unwrap_or(0).to_string()],
            ["Mode:", &policy.mode.to_string()],
            ["Memory accounting:", &policy.accounting.to_string()],
            ["Evictions a minute:", &policy.max_evictions_per_minute.to_string()],
            ["Transition period:", &show_duration(policy.transition_period)],
            [
                "Throttle:",
                &policy
                    .longest_throttle
                    .map_or("off".into(), |it| format!("for {} at most", show_duration(it))),
            ],
            [
                "Eviction notice:",
                &policy.eviction_notice.map_or("off".into(), |it| {
                    format!("{} for pods that opt in", show_duration(it))
                }),
            ],
            ["Exempt namespaces:", &list(&protect.namespaces)],
            ["Protected pods:", &list(&self.pod_selectors())],
            ["Protecting annotations:", &list(&protect.annotation_keys)],
            ["DaemonSets protected:", if protect.daemon_sets { "yes" } else { "no" }],
            ["Signals turned off:", &list(&off.map(Signal::to_string).collect::<Vec<_>>())],
        ];
        let rows = self.levels().map(|(signal, level, own)| {
            [
                signal.to_string(),
                level.name().to_owned(),
                own.threshold.show(signal.unit()),
                if level == Level::Soft { show_duration(own.hold) } else { "-".into() },
                own.mode.to_string(),
                own.method.to_string(),
                match own.longest_grace(level, own.method) {
                    _ if own.method.kills() => "-".into(),
                    Some(grace) => show_duration(grace),
                    None => "pod's".into(),
                },
                own.taint.map_or("-".into(), |effect| effect.to_string()),
                policy.signals[&signal].minimum_reclaim.show(signal.unit()),
            ]
        });
        let headers =
            ["SIGNAL", "LEVEL", "THRESHOLD", "FOR", "MODE", "METHOD", "GRACE", "TAINT", "RECLAIM"];
        format!(
            "{}\n{}{}{}{}{}",
            table(&[], settings),
            table(&headers, rows),
            policy.container_limits.as_ref().map(container_limits_text).unwrap_or_default(),
            self.plugins_text(),
            pod_methods_text(&policy.pod_methods),
            policy.interruptions.as_ref().map(interruptions_text).unwrap_or_default()
        )
    }

    fn plugins_text(&self) -> String {
        if self.effective.plugins.is_empty() {
            return String::new();
        }
        let rows = self.effective.plugins.iter().map(|(name, own)| {
            [
                name.clone(),
                own.mode.to_string(),
                own.method.to_string(),
                own.max_grace.map_or("any".into(), show_duration),
                own.taint.map_or("-".into(), |effect| effect.to_string()),
                show_duration(own.remember_for),
                if own.soft_threshold_victims { "yes" } else { "no" }.into(),
            ]
        });
        let headers = ["PLUGIN", "MODE", "METHOD", "GRACE", "TAINT", "REMEMBER", "SOFT VICTIMS"];
        format!("\n{}", table(&headers, rows))
    }
}

fn pod_methods_text(rules: &[PodMethodRule]) -> String {
    fn list(items: &[impl ToString]) -> String {
        let names = Vec::from_iter(items.iter().map(ToString::to_string));
        if names.is_empty() { "all".into() } else { names.join(",") }
    }
    let rows = rules.iter().enumerate().map(|(index, rule)| {
        let [soft, hard] =
            [rule.soft, rule.hard].map(|it| it.map_or("-".into(), |it| it.to_string()));
        [
            index.to_string(),
            list(rule.pods.as_slice()),
            list(&rule.namespaces),
            list(&rule.qos_classes),
            list(&rule.katalyst_qos_levels),
            soft,
            hard,
        ]
    });
    let headers = ["POD METHODS", "PODS", "NAMESPACES", "QOS", "KATALYST QOS", "SOFT", "HARD"];
    if rules.is_empty() { String::new() } else { format!("\n{}", table(&headers, rows)) }
}

fn container_limits_text(own: &ContainerLimitsPolicy) -> String {
    let [pods, namespaces] = [&own.pods, &own.namespaces]
        .map(|it| it.as_ref().map_or("all".into(), ToString::to_string));
    let row = [
        own.threshold.show(Unit::Bytes),
        show_duration(own.lead_time),
        own.mode.to_string(),
        own.method.to_string(),
        own.resize_max_percent.map_or("-".into(), |percent| format!("to {percent}%")),
        pods,
        namespaces,
    ];
    let headers = ["CONTAINER LIMITS", "LEAD", "MODE", "METHOD", "RESIZE", "PODS", "NAMESPACES"];
    format!("\n{}", table(&headers, [row]))
}

fn interruptions_text(own: &InterruptionPolicy) -> String {
    let avoid = own.avoid.as_ref();
    let avoid = avoid.map(|avoid| format!("{} for {}", avoid.nodes, show_duration(avoid.hold)));
    let lacks_deadline = own.provider == Provider::Aws && own.scale_in_period.is_none();
    let row = [
        own.provider.to_string(),
        own.mode.to_string(),
        if own.override_disruption_budgets { "overridden" } else { "honoured" }.into(),
        show_duration(own.lead_time),
        show_duration(own.notice_period) + if lacks_deadline { " (scale-in: none)" } else { "" },
        if own.drain_on_advisory { "drain" } else { "report" }.into(),
        avoid.unwrap_or("-".into()),
    ];
    let headers = ["INTERRUPTIONS", "MODE", "PDBS", "LEAD", "NOTICE", "ADVISORIES", "AVOID"];
    format!("\n{}", table(&headers, [row]))
}
