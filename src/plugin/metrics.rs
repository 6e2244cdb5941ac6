//! What the plugins did, for Prometheus. No label holds a plugin's free text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGaugeVec, Opts, Registry,
};

use super::AuthFailure;
use super::connection::Rpc;
use crate::model::{Health, PluginName, PluginStatus};
use crate::service::registered;

/// A plugin that keeps changing its name must not grow the series without end.
const MAX_NAMES: usize = 64;
/// Stands for a name that is unknown or past the limit, and is no valid one.
const OTHER: &str = "_other";

pub struct PluginMetrics {
    names: Mutex<BTreeSet<PluginName>>,
    calls: IntCounterVec,
    durations: HistogramVec,
    validations: IntCounterVec,
    rejections: IntCounterVec,
    healthy: IntGaugeVec,
    record_failures: IntCounter,
}

impl PluginMetrics {
    pub fn register(registry: &Registry) -> prometheus::Result<Self> {
        let counter = |name: &str, help: &str, labels: &[&str]| {
            registered(registry, IntCounterVec::new(Opts::new(name, help), labels))
        };
        let durations = HistogramOpts::new(
            "bailiff_plugin_call_duration_seconds",
            "How long plugins take to answer.",
        )
        .buckets(vec![0.005, 0.025, 0.1, 0.5, 2.5, 10.0]);
        let healthy = Opts::new(
            "bailiff_plugin_healthy",
            "1 if every call of a plugin's last round succeeded.",
        );
        Ok(Self {
            names: Mutex::default(),
            calls: counter(
                "bailiff_plugin_calls_total",
                "Calls to plugins.",
                &["plugin", "method", "result"],
            )?,
            durations: registered(registry, HistogramVec::new(durations, &["plugin", "method"]))?,
            validations: counter(
                "bailiff_plugin_validations_total",
                "Attempts to register a plugin: ok, or why not.",
                &["plugin", "reason"],
            )?,
            rejections: counter(
                "bailiff_plugin_rejections_total",
                "Pods and conditions in plugins' replies that were ignored.",
                &["plugin", "reason"],
            )?,
            healthy: registered(registry, IntGaugeVec::new(healthy, &["plugin"]))?,
            record_failures: registered(
                registry,
                IntCounter::new(
                    "bailiff_plugin_record_failures_total",
                    "Calls made without eviction records, because the disruption budgets could not be read.",
                ),
            )?,
        })
    }

    /// A plugin's name as a label.
    pub fn label<'a>(&self, name: &'a PluginName) -> &'a str {
        let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        if names.len() < MAX_NAMES {
            names.insert(name.clone());
        }
        if names.contains(name) { name } else { OTHER }
    }

    pub(super) fn registered(&self, name: &PluginName) {
        self.validation(Some(name), "ok");
        // From zero, so that the first failure shows in `increase()`.
        for reason in AuthFailure::LABELS {
            self.validations.with_label_values(&[self.label(name), reason]);
        }
    }

    pub(super) fn validation(&self, name: Option<&PluginName>, reason: &str) {
        let name = name.map_or(OTHER, |name| self.label(name));
        self.validations.with_label_values(&[name, reason]).inc();
    }

    pub(super) fn call(&self, name: &PluginName, rpc: Rpc, result: &str, took: Duration) {
        let (name, method) = (self.label(name), &*rpc.to_string());
        self.calls.with_label_values(&[name, method, result]).inc();
        self.durations.with_label_values(&[name, method]).observe(took.as_secs_f64());
    }

    pub(super) fn rejection(&self, name: &PluginName, reason: &str) {
        self.rejections.with_label_values(&[self.label(name), reason]).inc();
    }

    pub(super) fn records_failed(&self) {
        self.record_failures.inc();
    }

    /// A name is healthy if any of its sockets is. One with no socket left has no series.
    pub(super) fn health(&self, plugins: &[PluginStatus]) {
        let mut healthy = BTreeMap::<&str, bool>::new();
        for plugin in plugins.iter().filter(|plugin| plugin.health != Health::Starting) {
            let name = plugin.name.as_ref().map_or(OTHER, |name| self.label(name));
            *healthy.entry(name).or_default() |= plugin.health == Health::Healthy;
        }
        let names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        for name in names.iter().map(|name| &**name).chain([OTHER]) {
            match healthy.get(name) {
                Some(&well) => self.healthy.with_label_values(&[name]).set(well.into()),
                None => drop(self.healthy.remove_label_values(&[name])),
            }
        }
    }
}
