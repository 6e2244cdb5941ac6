//! The controller's Prometheus metrics. On a replica that stands by, the gauges are zero.

use std::fmt::Display;

use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramOpts, IntCounterVec, IntGauge, Registry, TextEncoder,
};

use crate::api::Phase;
use crate::model::{Pod, WORKLOAD_LABELS, one_line};
use crate::service::{opts, registered};

const OPERATIONS: [&str; 9] =
    ["event", "halt", "lease", "maintenance", "policy", "prune", "record", "suggestion", "watch"];
const WAIT_BUCKETS: [f64; 9] = [1.0, 2.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0];

pub struct ControllerMetrics {
    registry: Registry,
    errors: IntCounterVec,
    pub leader: IntGauge,
    pub open: GaugeVec,
    open_by_workload: GaugeVec,
    pub in_flight: Gauge,
    pub maintenances: GaugeVec,
    pub drain_pods: GaugeVec,
    pub finished: IntCounterVec,
    pub removals: IntCounterVec,
    pub waited: Histogram,
    pub halted: Gauge,
    pub policy_invalid: Gauge,
}

impl ControllerMetrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let counter = |name, help, label| {
            registered(&registry, IntCounterVec::new(opts(name, help), &[label]))
        };
        let gauge = |name, help| registered(&registry, Gauge::with_opts(opts(name, help)));
        let waited = HistogramOpts::from(opts(
            "suggestion_wait_seconds",
            "Time from a suggestion's creation to its eviction",
        ));
        let metrics = Self {
            errors: counter("errors_total", "Failures, by what was being done", "operation")?,
            leader: registered(
                &registry,
                IntGauge::with_opts(opts("controller_leader", "1 on the replica that acts")),
            )?,
            open: registered(
                &registry,
                GaugeVec::new(opts("suggestions_open", "Suggestions in an open phase"), &["phase"]),
            )?,
            open_by_workload: registered(
                &registry,
                GaugeVec::new(
                    opts("workload_suggestions_open", "A workload's suggestions in an open phase"),
                    &WORKLOAD_LABELS,
                ),
            )?,
            maintenances: registered(
                &registry,
                GaugeVec::new(opts("maintenances", "NodeMaintenances in a phase"), &["phase"]),
            )?,
            drain_pods: registered(
                &registry,
                GaugeVec::new(
                    opts("drain_pods", "The pods that are to leave a node, or have left"),
                    &["drained_node", "state"],
                ),
            )?,
            in_flight: gauge("suggestions_in_flight", "Evictions that count against maxInFlight")?,
            finished: counter(
                "suggestions_finished_total",
                "Suggestions that reached a final phase",
                "phase",
            )?,
            removals: counter(
                "eviction_answers_total",
                "The API server's answers to evictions and deletions",
                "answer",
            )?,
            waited: registered(
                &registry,
                Histogram::with_opts(waited.buckets(WAIT_BUCKETS.into())),
            )?,
            halted: gauge(
                "approval_halted_policies",
                "EvictionPolicies under which automatic approval is halted",
            )?,
            policy_invalid: gauge(
                "approval_policy_invalid",
                "1 while the ApprovalPolicy is invalid and decides nothing",
            )?,
            registry,
        };
        // A series that starts at zero shows its first increase.
        for operation in OPERATIONS {
            metrics.errors.with_label_values(&[operation]);
        }
        for answer in crate::cluster::RemovalAnswer::NAMES {
            metrics.removals.with_label_values(&[answer]);
        }
        for phase in Phase::FINAL {
            metrics.finished.with_label_values(&[format!("{phase:?}")]);
        }
        metrics.step_down();
        Ok(metrics)
    }

    pub fn step_down(&self) {
        self.leader.set(0);
        self.open_by_workload.reset();
        self.maintenances.reset();
        self.drain_pods.reset();
        let open = Phase::OPEN.map(|phase| self.open.with_label_values(&[format!("{phase:?}")]));
        for gauge in open.iter().chain([&self.in_flight, &self.halted, &self.policy_invalid]) {
            gauge.set(0.0);
        }
    }

    /// Takes the pod of each open suggestion. A workload without one has no series.
    pub fn set_suggested<'a>(&self, pods: impl Iterator<Item = &'a Pod>) {
        self.open_by_workload.reset();
        for pod in pods {
            self.open_by_workload.with_label_values(&pod.workload_or_self().labels()).inc();
        }
    }

    pub fn error(&self, operation: &str, error: impl Display) {
        self.errors.with_label_values(&[operation]).inc();
        tracing::warn!(operation, "{}", one_line(&error.to_string()));
    }

    pub fn render(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

#[cfg(test)]
#[test]
fn every_released_metric_is_there() {
    ControllerMetrics::new().unwrap();
    crate::released::assert_kept("controller-metrics", crate::released::noted_metrics());
}
