//! One row for each node.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde::Serialize;

use crate::api::{Level, Resource};
use crate::cli::output;
use crate::cluster::{Agent, ReportError};
use crate::model::{Health, LevelState, PluginReport, Report, SignalReport};

#[derive(Serialize)]
#[serde(untagged)]
pub enum NodeStatus {
    Answered(Box<Report>),
    Silent { node: String, error: String },
}

impl NodeStatus {
    pub fn of(agent: &Agent, answer: Result<Report, ReportError>) -> Self {
        match answer {
            Ok(report) => Self::Answered(Box::new(report)),
            Err(error) => Self::Silent { node: agent.node.clone(), error: format!("{error:#}") },
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Answered(report) => &report.node,
            Self::Silent { node, .. } => node,
        }
    }

    pub fn report(&self) -> Option<&Report> {
        if let Self::Answered(report) = self { Some(report) } else { None }
    }

    /// Its warnings, or why it did not answer.
    pub fn notes(&self) -> &[String] {
        match self {
            Self::Answered(report) => &report.warnings,
            Self::Silent { error, .. } => std::slice::from_ref(error),
        }
    }
}

/// Past a hard threshold, under pressure, failing, and then the least headroom. The silent come last.
pub fn worst_first(a: &NodeStatus, b: &NodeStatus) -> Ordering {
    let rank = |node: &NodeStatus| {
        let Some(report) = node.report() else { return ([true; 3], f64::INFINITY) };
        let levels =
            || report.signals.iter().flat_map(|it| it.levels.iter().map(move |level| (it, level)));
        let is_past_hard =
            levels().any(|(it, level)| level.level == Level::Hard && it.headroom(level) < 0);
        let least = levels().map(|(it, level)| it.headroom_ratio(level)).fold(f64::MAX, f64::min);
        ([!is_past_hard, resources_under_pressure(report).is_empty(), !is_failing(report)], least)
    };
    let ((a_class, a_least), (b_class, b_least)) = (rank(a), rank(b));
    a_class.cmp(&b_class).then(a_least.total_cmp(&b_least))
}

pub fn table(nodes: &[&NodeStatus]) -> String {
    let rows = nodes.iter().map(|node| match node {
        NodeStatus::Answered(report) => row(report),
        NodeStatus::Silent { node, .. } => {
            [node, "-", "-", "-", "-", "-", "no answer"].map(String::from).into()
        }
    });
    output::table(
        &["NODE", "POLICY", "MODE", "MEMORY HEADROOM", "PID HEADROOM", "DISK HEADROOM", "STATE"],
        rows,
    )
}

pub fn resources_under_pressure(report: &Report) -> BTreeSet<Resource> {
    (report.signals.iter())
        .filter(|signal| signal.levels.iter().any(|level| level.state != LevelState::Clear))
        .map(|signal| signal.signal.resource())
        .collect()
}

pub fn is_failing(report: &Report) -> bool {
    let is_unhealthy =
        |it: &PluginReport| matches!(it.status.health, Health::Failing | Health::Refused);
    !report.failed_checks.is_empty() || report.plugins.iter().any(is_unhealthy)
}

fn row(report: &Report) -> Vec<String> {
    let policy = report.policy.clone().unwrap_or_else(|| "(defaults)".into());
    let headrooms =
        Resource::ALL.map(|resource| headroom(report, resource).unwrap_or_else(|| "-".into()));
    [report.node.clone(), policy, report.mode.to_string()]
        .into_iter()
        .chain(headrooms)
        .chain([state(report)])
        .collect()
}

/// The room left above the resource's nearest threshold, and its modes where they are not the policy's.
fn headroom(report: &Report, resource: Resource) -> Option<String> {
    let signals = report.signals.iter().filter(|signal| signal.signal.resource() == resource);
    let levels = || {
        signals.clone().flat_map(|signal| signal.levels.iter().map(move |level| (signal, level)))
    };
    let (signal, level) = report.nearest(resource)?;
    let mode_at = |wanted| {
        levels().filter(|(_, level)| level.level == wanted).map(|(_, level)| level.mode).max()
    };
    let modes = match (mode_at(Level::Soft), mode_at(Level::Hard)) {
        (Some(soft), Some(hard)) if soft != hard => format!(" (soft {soft}, hard {hard})"),
        (soft, hard) => soft
            .or(hard)
            .filter(|&mode| mode != report.mode)
            .map(|mode| format!(" ({mode})"))
            .unwrap_or_default(),
    };
    Some(signed(signal, signal.headroom(level)) + &modes)
}

fn signed(signal: &SignalReport, amount: i128) -> String {
    let size = signal.signal.unit().show(u64::try_from(amount.unsigned_abs()).unwrap_or(u64::MAX));
    if amount < 0 { format!("-{size}") } else { size }
}

fn state(report: &Report) -> String {
    let paused = (!report.paused_by.is_empty())
        .then(|| format!("paused by {}", report.paused_by.join(" and ")));
    let unhealthy = report.plugins.iter().map(|plugin| &plugin.status).filter_map(|plugin| {
        let name = plugin.name.as_deref().unwrap_or(&plugin.socket);
        match plugin.health {
            Health::Failing => Some(format!("plugin {name} failing")),
            Health::Refused => Some(format!("plugin {name} refused")),
            Health::Starting | Health::Healthy => None,
        }
    });
    let failed = report.failed_checks.iter().map(|it| format!("self-check {} failed", it.check));
    let states: Vec<_> = failed
        .chain(paused)
        .chain(
            resources_under_pressure(report)
                .iter()
                .map(|resource| format!("{} pressure", resource.name())),
        )
        .chain(unhealthy)
        .collect();
    if states.is_empty() { "calm".into() } else { states.join(", ") }
}
