//! Keeps the node's evidence of leaks. The control thread only hands over a copy of the history.

use std::sync::Arc;
use std::time::{Duration, Instant};

use prometheus::{GaugeVec, Registry, TextEncoder};
use tokio::sync::Mutex;

use super::control::ControlLoop;
use super::cost::with_cost;
use crate::model::{LeakEvidence, WORKLOAD_LABELS};
use crate::service::{opts, registered};

/// The evidence is kept for this many times the CPU time that it took to make, which is 0.005% of a core.
const KEPT_PER_COST: u32 = 20_000;
const KEPT_AT_LEAST: Duration = Duration::from_secs(2);
const KEPT_AT_MOST: Duration = Duration::from_mins(5);

/// The same evidence for `/explain` and for `/metrics`, so that the command and the alert agree.
pub struct LeakFindings {
    pub evidence: Vec<LeakEvidence>,
    pub metrics: String,
}

impl LeakFindings {
    fn of(evidence: Vec<LeakEvidence>) -> Self {
        let metrics = metrics(&evidence)
            .inspect_err(|error| tracing::warn!("cannot write the leaks' metrics: {error}"));
        Self { metrics: metrics.unwrap_or_default(), evidence }
    }
}

#[derive(Default)]
pub struct Leaks(Mutex<Option<(Instant, Arc<LeakFindings>)>>);

impl Leaks {
    /// `None` if the control loop does not answer.
    pub async fn findings(&self, control: &ControlLoop) -> Option<Arc<LeakFindings>> {
        let mut kept = self.0.lock().await;
        if kept.as_ref().is_none_or(|(until, _)| *until <= Instant::now()) {
            let input = control.for_leaks().await?;
            let (findings, cost) = with_cost(|| LeakFindings::of(input.evidence()));
            let lifetime = (cost * KEPT_PER_COST).clamp(KEPT_AT_LEAST, KEPT_AT_MOST);
            *kept = Some((Instant::now() + lifetime, Arc::new(findings)));
        }
        kept.as_ref().map(|(_, findings)| Arc::clone(findings))
    }
}

/// In the text format. The chart's rules join these as [`crate::model::leaks`] does.
pub fn metrics(evidence: &[LeakEvidence]) -> prometheus::Result<String> {
    let registry = Registry::new();
    let gauge = |name, help, more: &[&str]| {
        let labels = [&WORKLOAD_LABELS[..], &["resource", "workload_container"], more].concat();
        registered(&registry, GaugeVec::new(opts(name, help), &labels))
    };
    let score = gauge("growth_score", "How much a replica's growth looks like a leak", &[])?;
    let usage = gauge("growth_usage", "The most that the growing replica has held", &[])?;
    let rate = gauge("growth_rate", "What the growing replica gains in a second", &[])?;
    let time_left = gauge(
        "growth_time_left_seconds",
        "Until the growing replica reaches its limit or fills its node",
        &["bound"],
    )?;
    let earlier =
        gauge("growth_earlier_score", "The score of replicas that left while they grew", &[])?;
    let normal =
        gauge("growth_normal_usage", "The most at which a replica has stopped growing", &[])?;
    for it in evidence {
        let set = |gauge: &GaugeVec, more: &[&str], value: f64| {
            let what = [it.resource.name(), it.container.as_deref().unwrap_or_default()];
            let labels = [&it.workload.labels()[..], &what, more].concat();
            gauge.with_label_values(&labels).set(value);
        };
        if let Some(growth) = &it.growth {
            set(&score, &[], growth.score.into());
            set(&usage, &[], growth.usage as f64);
            set(&rate, &[], growth.per_day as f64 / 86_400.0);
            set(&time_left, &["earliest"], growth.forecast.earliest_seconds as f64);
            set(&time_left, &["latest"], growth.forecast.latest_seconds as f64);
        }
        it.earlier_score.into_iter().for_each(|score| set(&earlier, &[], score.into()));
        it.normal.into_iter().for_each(|level| set(&normal, &[], level as f64));
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}

#[cfg(test)]
mod tests;
