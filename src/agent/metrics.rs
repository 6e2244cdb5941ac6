//! The agent's Prometheus metrics. No label holds free text, or the name of a pod that has an owner.

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use prometheus::{
    GaugeVec, Histogram, HistogramOpts, IntCounterVec, IntGauge, Registry, TextEncoder,
};

use super::recent_counts::Recent;
use crate::api::{CONTAINER_LIMITS, Level, Mode, OomLimit, Signal, Unit};
use crate::cluster::RemovalAnswer;
use crate::model::{
    Check, LevelState, Order, PluginTaint, Pod, Pressure, Report, Source, condition_type, one_line,
};
use crate::plugin::PluginMetrics;
use crate::service::{opts, registered};

const OPERATIONS: [&str; 16] = [
    "event",
    "eviction_notice",
    "kill",
    "maintenance",
    "mark",
    "metadata",
    "notice",
    "checkpoint",
    "policy",
    "read",
    "record",
    "recording",
    "remove",
    "suggest",
    "throttle",
    "watch",
];
const DECISION_BUCKETS: [f64; 10] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1.0];

#[derive(Debug, thiserror::Error)]
#[error("cannot set up the metrics; do two of --metric-pod-labels differ only in punctuation? {0}")]
pub struct MetricsError(#[from] prometheus::Error);

pub struct Metrics {
    registry: Registry,
    pod_labels: Vec<String>,
    victims: IntCounterVec,
    dry_run_victims: IntCounterVec,
    eviction_notices: IntCounterVec,
    no_victims: IntCounterVec,
    condition_requests: IntCounterVec,
    answers: IntCounterVec,
    interruption_notices: IntCounterVec,
    external_kills: IntCounterVec,
    oom_kills: IntCounterVec,
    resizes: IntCounterVec,
    throttles: IntCounterVec,
    errors: IntCounterVec,
    ready: IntGauge,
    policy_valid: IntGauge,
    decisions: Histogram,
    plugins: Arc<PluginMetrics>,
    recent_victims: Mutex<Recent>,
    recent_oom_kills: Mutex<Recent>,
}

impl Metrics {
    pub fn new(pod_labels: &[String]) -> Result<Self, MetricsError> {
        let registry = Registry::new();
        let counter = |name, help, labels: &[&str]| {
            registered(&registry, IntCounterVec::new(opts(name, help), labels))
        };
        let extra: Vec<_> = pod_labels
            .iter()
            .map(|key| format!("label_{}", key.replace(|c: char| !c.is_ascii_alphanumeric(), "_")))
            .collect();
        let of_victims: Vec<_> = ["source", "victim_namespace", "level", "method"]
            .into_iter()
            .chain(extra.iter().map(String::as_str))
            .collect();
        let decisions = HistogramOpts::from(opts(
            "decision_duration_seconds",
            "Time from the start of a sample to its decision, reading the pods and killing included",
        ));
        let metrics = Self {
            pod_labels: pod_labels.to_vec(),
            victims: counter(
                "victims_total",
                "Pods evicted, deleted, killed or restarted",
                &of_victims,
            )?,
            dry_run_victims: counter(
                "dryrun_victims_total",
                "Pods that would have been victims",
                &of_victims,
            )?,
            eviction_notices: counter(
                "eviction_notices_total",
                "Eviction notices that pods were given",
                &["source", "victim_namespace"],
            )?,
            no_victims: counter(
                "no_victim_total",
                "Times that a threshold was crossed and no pod could be evicted",
                &["source", "level"],
            )?,
            condition_requests: counter(
                "condition_requests_total",
                "Times that a node condition or taint was asked for",
                &["source", "condition", "effect"],
            )?,
            answers: counter(
                "eviction_answers_total",
                "The API server's answers to evictions and deletions",
                &["answer"],
            )?,
            interruption_notices: counter(
                "interruption_notices_total",
                "Interruption notices, by the mode in force when each was first seen",
                &["kind", "mode"],
            )?,
            external_kills: counter(
                "outside_victims_total",
                "Pods that the kubelet evicted or the kernel killed because the node was full",
                &["by"],
            )?,
            oom_kills: counter(
                "oom_kills_total",
                "Processes of pods that the kernel killed, by whose memory had run out",
                &["victim_namespace", "limit"],
            )?,
            resizes: counter(
                "resizes_total",
                "Requests to raise a container's memory limit, by the API server's answer",
                &["result"],
            )?,
            throttles: counter(
                "throttles_total",
                "Pods that were throttled",
                &["source", "victim_namespace"],
            )?,
            ready: registered(
                &registry,
                IntGauge::with_opts(opts("agent_ready", "0 while /readyz fails")),
            )?,
            errors: counter("errors_total", "Failures, by what was being done", &["operation"])?,
            policy_valid: registered(
                &registry,
                IntGauge::with_opts(opts(
                    "policy_valid",
                    "0 while a refused policy leaves an older one in force",
                )),
            )?,
            decisions: registered(
                &registry,
                Histogram::with_opts(decisions.buckets(DECISION_BUCKETS.into())),
            )?,
            plugins: Arc::new(PluginMetrics::register(&registry)?),
            recent_victims: Mutex::default(),
            recent_oom_kills: Mutex::default(),
            registry,
        };
        metrics.policy_valid(true);
        // `increase()` misses the first count of a series that was never 0.
        for (signal, level) in Signal::ALL.iter().flat_map(|it| Level::ALL.map(|level| (it, level)))
        {
            metrics.no_victims.with_label_values(&[signal.name(), level.name()]);
        }
        for answer in RemovalAnswer::NAMES {
            metrics.answers.with_label_values(&[answer]);
        }
        for operation in OPERATIONS {
            metrics.errors.with_label_values(&[operation]);
        }
        for by in ["kubelet", "kernel"] {
            metrics.external_kills.with_label_values(&[by]);
        }
        for result in ["accepted", "failed"] {
            metrics.resizes.with_label_values(&[result]);
        }
        Ok(metrics)
    }

    pub fn plugins(&self) -> Arc<PluginMetrics> {
        Arc::clone(&self.plugins)
    }

    fn source_label<'a>(&self, source: &'a Source) -> &'a str {
        match source {
            Source::Signal(signal) => signal.name(),
            Source::Plugin(name) => self.plugins.label(name),
            Source::ContainerLimits => CONTAINER_LIMITS,
        }
    }

    pub fn eviction_notice(&self, order: &Order) {
        let labels = [self.source_label(&order.source), &order.pod.id.namespace];
        self.eviction_notices.with_label_values(&labels).inc();
    }

    pub fn victim(&self, order: &Order) {
        let source = self.source_label(&order.source);
        let method = order.method.to_string();
        let of_pod =
            self.pod_labels.iter().map(|key| order.pod.labels.get(key).map_or("", String::as_str));
        let labels: Vec<_> = [source, &order.pod.id.namespace, order.level.name(), &method]
            .into_iter()
            .chain(of_pod)
            .collect();
        let counter =
            if order.mode == Mode::DryRun { &self.dry_run_victims } else { &self.victims };
        counter.with_label_values(&labels).inc();
        if order.mode != Mode::DryRun {
            locked(&self.recent_victims).count(&order.pod, source, Instant::now());
        }
    }

    pub fn external_kill(&self, by: &str) {
        self.external_kills.with_label_values(&[by]).inc();
    }

    pub fn oom_kill(&self, pod: &Pod, limit: OomLimit) {
        let limit = format!("{limit:?}");
        self.oom_kills.with_label_values(&[&pod.id.namespace, &limit]).inc();
        locked(&self.recent_oom_kills).count(pod, &limit, Instant::now());
    }

    pub fn resize(&self, is_accepted: bool) {
        self.resizes.with_label_values(&[if is_accepted { "accepted" } else { "failed" }]).inc();
    }

    pub fn throttle(&self, source: &Source, namespace: &str) {
        self.throttles.with_label_values(&[&source.to_string(), namespace]).inc();
    }

    pub fn no_victim(&self, signal: Signal, level: Level) {
        self.no_victims.with_label_values(&[signal.name(), level.name()]).inc();
    }

    pub fn condition_requested(&self, pressure: &Pressure) {
        let effect = pressure.taint.map_or("None".into(), |effect| effect.to_string());
        let labels = [pressure.signal.name(), condition_type(pressure.signal.resource()), &effect];
        self.condition_requests.with_label_values(&labels).inc();
    }

    /// The plugin chooses the taint's key, so that is no label.
    pub fn taint_requested(&self, taint: &PluginTaint) {
        let effect = taint.effect.map_or("None".into(), |effect| effect.to_string());
        let labels = [self.plugins.label(&taint.plugin), "Plugin", &effect];
        self.condition_requests.with_label_values(&labels).inc();
    }

    pub fn answer(&self, answer: &RemovalAnswer) {
        self.answers.with_label_values(&[answer.name()]).inc();
    }

    pub fn interruption_notice(&self, kind: &'static str, mode: Mode) {
        self.interruption_notices.with_label_values(&[kind, &mode.to_string()]).inc();
    }

    pub fn policy_valid(&self, valid: bool) {
        self.policy_valid.set(valid.into());
    }

    pub fn decided_in(&self, time: Duration) {
        self.decisions.observe(time.as_secs_f64());
    }

    pub fn count_error(&self, operation: &'static str) {
        self.errors.with_label_values(&[operation]).inc();
    }

    /// Counts a failure and logs it.
    pub fn error(&self, operation: &'static str, message: impl Display) {
        self.count_error(operation);
        tracing::warn!(operation, "{}", one_line(&message.to_string()));
    }

    /// The text format. Gauges are made afresh from the report, so that what has no reading has no series.
    pub fn render(&self, report: Option<&Report>, ready: bool) -> prometheus::Result<String> {
        self.ready.set(ready.into());
        let mut families = self.registry.gather();
        let (recent, now) = (Registry::new(), Instant::now());
        let help = "A workload's victims, until it has had none for 15 minutes";
        locked(&self.recent_victims).show(["workload_victims", help, "source"], &recent, now)?;
        let help = "A workload's OOM kills, until it has had none for 15 minutes";
        locked(&self.recent_oom_kills).show(["workload_oom_kills", help, "limit"], &recent, now)?;
        families.extend(recent.gather());
        if let Some(report) = report {
            families.extend(gauges(report)?.gather());
        }
        TextEncoder::new().encode_to_string(&families)
    }
}

fn locked(recent: &Mutex<Recent>) -> MutexGuard<'_, Recent> {
    recent.lock().unwrap_or_else(PoisonError::into_inner)
}

fn gauges(report: &Report) -> prometheus::Result<Registry> {
    let registry = Registry::new();
    let gauge = |name: &str, help, labels: &[&str]| {
        registered(&registry, GaugeVec::new(opts(name, help), labels))
    };
    let set = |gauge: &GaugeVec, labels: &[&str], value: u64| {
        gauge.with_label_values(labels).set(value as f64)
    };
    let count = |test: fn(&crate::model::PodReport) -> bool| {
        report.pods.iter().filter(|pod| test(pod)).count() as u64
    };

    set(
        &gauge("running_pods", "Pods on this node that have not finished", &[])?,
        &[],
        count(|pod| pod.running),
    );
    set(
        &gauge("candidate_pods", "Running pods that are not exempt", &[])?,
        &[],
        count(|pod| pod.candidate),
    );
    set(
        &gauge("paused", "1 while an EvictionPause applies", &[])?,
        &[],
        (!report.paused_by.is_empty()).into(),
    );
    set(
        &gauge("throttled_pods", "Pods that are throttled now", &[])?,
        &[],
        report.throttles.len() as u64,
    );
    set(
        &gauge("notified_pods", "Pods that are waiting under an eviction notice", &[])?,
        &[],
        report.victims.iter().filter(|it| it.notice_seconds_left.is_some()).count() as u64,
    );
    let mode = gauge("mode", "1 for the top-level mode in force", &["mode"])?;
    for each in [Mode::DryRun, Mode::Suggest, Mode::Enforce] {
        set(&mode, &[&each.to_string()], (report.mode == each).into());
    }

    let failed = gauge("self_check_failed", "1 while the agent lacks something", &["check"])?;
    for check in Check::ALL {
        let has_failed = report.failed_checks.iter().any(|it| it.check == check.name());
        set(&failed, &[check.name()], has_failed.into());
    }

    if let Some(interruptions) = &report.interruptions {
        let help = "1 if the last poll of the cloud's metadata server succeeded";
        let up = gauge("interruption_feed_up", help, &["provider", "feed"])?;
        for feed in &interruptions.feeds {
            set(&up, &[&interruptions.provider.to_string(), &feed.name], feed.up.into());
        }
    }

    if let Some(threshold) = report.kubelet_threshold {
        set(
            &gauge("kubelet_threshold_bytes", "The kubelet's hard memory threshold", &[])?,
            &[],
            threshold,
        );
    }
    let headroom = gauge(
        "signal_headroom_ratio",
        "How far a signal is above a threshold, in multiples of that threshold",
        &["signal", "level"],
    )?;
    let crossed = gauge(
        "signal_crossed",
        "1 while a signal is below a threshold",
        &["signal", "level", "mode"],
    )?;
    for unit in [Unit::Bytes, Unit::Inodes, Unit::Tasks] {
        let name = |what: &str| format!("signal_{what}_{}", unit.name());
        let capacity = gauge(&name("capacity"), "A signal's capacity", &["signal"])?;
        let available = gauge(
            &name("available"),
            "A signal's value; memory has two",
            &["signal", "accounting"],
        )?;
        let threshold =
            gauge(&name("threshold"), "A signal's threshold on this node", &["signal", "level"])?;
        for signal in report.signals.iter().filter(|signal| signal.signal.unit() == unit) {
            let name = signal.signal.name();
            set(&capacity, &[name], signal.capacity);
            set(&available, &[name, "Kernel"], signal.available);
            if let Some(value) = signal.kubelet_available {
                set(&available, &[name, "Kubelet"], value);
            }
            for level in &signal.levels {
                set(&threshold, &[name, level.level.name()], level.threshold);
                headroom
                    .with_label_values(&[name, level.level.name()])
                    .set(signal.headroom_ratio(level));
                let below = !matches!(level.state, LevelState::Clear | LevelState::Recovering);
                set(&crossed, &[name, level.level.name(), &level.mode.to_string()], below.into());
            }
        }
    }
    Ok(registry)
}

#[cfg(test)]
#[test]
fn every_released_metric_is_there() {
    let interruptions =
        serde_json::json!({"provider": "AWS", "mode": "DryRun", "feeds": [], "notices": []});
    let report = serde_json::json!({"kubeletThreshold": 1, "interruptions": interruptions});
    Metrics::new(&[])
        .unwrap()
        .render(Some(&serde_json::from_value(report).unwrap()), true)
        .unwrap();
    super::leaks::metrics(&[]).unwrap();
    crate::released::assert_kept("agent-metrics", crate::released::noted_metrics());
}
