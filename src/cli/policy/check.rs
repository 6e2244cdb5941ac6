//! `bailiff policy check`: what a policy will do, with nothing left implicit.

use std::collections::BTreeMap;
use std::path::PathBuf;

use kube::ResourceExt;
use serde_json::{Value, json};

use super::coverage::file_coverage;
use crate::api::{
    ContainerLimitsPolicy, EffectivePolicy, EvictionPolicy, InterruptionPolicy, Level, LevelPolicy,
    Mode, PodMethodRule, PolicyCoverage, Provider, Signal, Threshold, Unit, show_duration,
};
use crate::cli::connection::ConnectionFlags;
use crate::cli::output::{Output, print_text, table};
use crate::model::one_line;

#[derive(clap::Args)]
pub struct PolicyCheckArgs {
    /// YAML or JSON that holds one EvictionPolicy or more; - is standard input.
    file: PathBuf,
    /// Print a list for programs to read.
    #[arg(short, long)]
    output: Option<Output>,
    /// Do not ask the cluster for its nodes and its other policies.
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[arg(short, long, hide = true)]
    namespace: Option<String>,
}

impl PolicyCheckArgs {
    pub async fn run(self) -> anyhow::Result<()> {
        let values = super::read_policy_file(&self.file)?;
        let covered = file_coverage((!self.offline).then_some(&self.connection), &values).await;
        let mut policies = values.into_iter().map(Checked::new).collect::<Result<Vec<_>, _>>()?;
        for policy in &mut policies {
            policy.coverage = covered.coverage.get(&policy.written.name_any()).cloned();
        }
        match self.output {
            Some(output) => {
                output.print(&policies.iter().map(Checked::data).collect::<Vec<_>>())?
            }
            None => print_text(&policies.iter().map(Checked::text).collect::<Vec<_>>().join("\n"))?,
        }
        for warning in policies.iter().flat_map(Checked::warnings).chain(covered.warnings) {
            eprintln!("warning: {}", one_line(&warning));
        }
        Ok(())
    }
}

struct Checked {
    written: EvictionPolicy,
    effective: EffectivePolicy,
    nodes: String,
    /// `None` without a cluster.
    coverage: Option<PolicyCoverage>,
}

impl Checked {
    fn new(value: Value) -> anyhow::Result<Self> {
        let written = EvictionPolicy::from_value(value)?;
        let nodes = match &written.spec.node_selector {
            Some(selector) => selector.compile()?.to_string(),
            None => "all".to_owned(),
        };
        Ok(Self { effective: written.effective()?, written, nodes, coverage: None })
    }

    fn levels(&self) -> impl Iterator<Item = (Signal, Level, &LevelPolicy)> {
        self.effective.signals.iter().flat_map(|(&signal, own)| {
            Level::ALL.into_iter().filter_map(move |level| Some((signal, level, own.level(level)?)))
        })
    }

    fn pod_selectors(&self) -> Vec<String> {
        self.effective.protect.pod_selectors.iter().map(ToString::to_string).collect()
    }

    fn text(&self) -> String {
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
                match own.max_grace {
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

    fn data(&self) -> Value {
        let (policy, protect) = (&self.effective, &self.effective.protect);
        let signals = policy.signals.iter().map(|(signal, own)| {
            let [soft, hard] = [own.soft, own.hard].map(|level| level.map(level_data));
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

    /// What is valid, but probably not what was meant.
    fn warnings(&self) -> Vec<String> {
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

fn interruptions_text(own: &InterruptionPolicy) -> String {
    let avoid = own.avoid.as_ref();
    let avoid = avoid.map(|avoid| format!("{} for {}", avoid.nodes, show_duration(avoid.hold)));
    let lacks_deadline = own.provider == Provider::Aws && own.scale_in_period.is_none();
    let row = [
        own.provider.to_string(),
        own.mode.to_string(),
        if own.override_disruption_budgets { "overridden" } else { "hold" }.into(),
        show_duration(own.lead_time),
        show_duration(own.notice_period) + if lacks_deadline { " (scale-in: none)" } else { "" },
        if own.drain_on_advisory { "drain" } else { "report" }.into(),
        avoid.unwrap_or("-".into()),
    ];
    let headers = ["INTERRUPTIONS", "MODE", "BUDGETS", "LEAD", "NOTICE", "ADVISORIES", "AVOID"];
    format!("\n{}", table(&headers, [row]))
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

fn level_data(level: LevelPolicy) -> Value {
    json!({
        "threshold": threshold_data(level.threshold),
        "for": show_duration(level.hold),
        "maxGracePeriod": level.max_grace.map(show_duration),
        "mode": level.mode,
        "method": level.method,
        "taint": level.taint,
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

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(memory: Value) -> Checked {
        let spec = json!({"signals": {"memory.available": memory}});
        Checked::new(json!({"metadata": {"name": "a"}, "spec": spec})).unwrap()
    }

    #[test]
    fn prints_what_is_inherited() {
        let policy = checked(json!({"hard": {"threshold": "600Mi"}}));
        let text = policy.text();
        let soft = text.lines().find(|line| line.starts_with("memory.available")).unwrap();
        let cells: Vec<_> = soft.split_whitespace().skip(1).collect();
        assert_eq!(cells, ["soft", "900Mi", "30s", "DryRun", "Evict", "pod's", "-", "200Mi"]);
        let signals = &policy.data()["signals"];
        assert_eq!(signals["memory.available"]["soft"]["threshold"], json!({"amount": 900 << 20}));
        assert_eq!(signals["pid.available"]["hard"]["threshold"], json!({"percent": 5.0}));
        assert_eq!(policy.warnings(), [""; 0]);
    }

    #[test]
    fn prints_interruptions_and_warns_if_they_cannot_act() {
        let checked = |own: Value| {
            Checked::new(json!({"metadata": {"name": "a"}, "spec": {"interruptions": own}}))
                .unwrap()
        };
        let avoid = json!({"nodeSelector": {"matchLabels": {"pool": "spot"}}});
        let policy = checked(json!({"provider": "AWS", "mode": "Enforce", "avoid": avoid}));
        let text = policy.text();
        let cells: Vec<_> = text.lines().last().unwrap().split_whitespace().collect();
        assert_eq!(
            cells.join(" "),
            "AWS DryRun overridden 15m 2m (scale-in: none) report pool=spot for 10m"
        );
        assert!(policy.warnings()[0].contains("spec.mode is not set"));
        assert!(checked(json!({})).warnings()[0].contains("has no provider"));
    }

    #[test]
    fn prints_pod_methods_and_warns_of_what_a_tenant_could_use() {
        let spec = json!({
            "podMethods": [
                {"namespaces": ["db"], "qosClasses": ["Guaranteed"], "hard": "Evict"},
                {"podSelector": {"matchLabels": {"tier": "db"}}, "hard": "Evict"},
                {"katalystQosLevels": ["reclaimed_cores"], "soft": "Delete", "hard": "Kill"},
            ],
            "evictionNotice": {"period": "2m"},
            "plugins": {"brief": {"rememberFor": "1m"}, "usual": {}},
        });
        let policy = Checked::new(json!({"metadata": {"name": "a"}, "spec": spec})).unwrap();
        let text = Vec::from_iter(policy.text().split_whitespace().map(String::from)).join(" ");
        let rows = "0 all db Guaranteed all - Evict 1 tier=db all all all - Evict \
                    2 all all all reclaimed_cores Delete Kill";
        assert!(text.ends_with(rows) && text.contains("Eviction notice: 2m"), "{text}");
        assert_eq!(policy.data()["podMethods"][2]["katalystQosLevels"][0], "reclaimed_cores");
        let warnings = policy.warnings();
        let [hard, forgotten] = &warnings[..] else { panic!("{warnings:?}") };
        assert!(hard.contains("podMethods[1].hard is Evict in every namespace"));
        assert!(forgotten.contains("plugins[brief].rememberFor"));
    }

    #[test]
    fn warns_of_a_missing_suffix_and_of_a_mode_that_has_no_effect() {
        let warnings = checked(json!({"hard": {"threshold": 300, "mode": "Enforce"}})).warnings();
        let [suffix, mode] = &warnings[..] else { panic!("{warnings:?}") };
        assert!(suffix.contains("hard.threshold is only 300 bytes"));
        assert!(mode.contains("spec.mode is not set"));
    }
}
