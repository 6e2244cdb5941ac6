//! An agent's report, for people.

use std::time::Duration;

use crate::api::{Level, Unit, show_duration};
use crate::cli::output::{lines, table};
use crate::model::{
    InterruptionReport, LevelState, PluginReport, PodReport, Report, SignalReport, VictimReport,
};

pub fn render(report: &Report) -> String {
    let paused = if report.paused_by.is_empty() {
        String::new()
    } else {
        format!(", paused by {}", report.paused_by.join(" and "))
    };
    let policy =
        report.policy.as_ref().map_or("the default policy".into(), |name| format!("policy {name}"));
    let head = format!("Node {}: {policy}, {}{paused}", report.node, report.mode);
    let warnings = report.warnings.iter().map(|warning| format!("Warning: {warning}"));

    let verdicts = report.signals.iter().flat_map(|signal| {
        let verdict = |level: &crate::model::LevelReport| {
            Some(format!(
                "Last verdict for {} ({}): {}",
                signal.signal,
                level.level.name(),
                level.verdict.as_ref()?
            ))
        };
        signal.levels.iter().filter_map(verdict)
    });
    let throttles = report.throttles.iter().map(|it| {
        let (lasted, high) =
            (show_duration(Duration::from_secs(it.seconds)), Unit::Bytes.show(it.memory_high));
        format!("Throttled {} for {lasted} (memory.high {high}): {}", it.pod, it.reason)
    });
    let next = report.next.iter().map(|next| {
        format!("Next at the {} threshold of {}: {}", next.level.name(), next.signal, next.verdict)
    });
    let disk = match report.disk_walk_age_seconds {
        Some(age @ 5..) => format!("DISK ({} AGO)", show_duration(Duration::from_secs(age))),
        _ => "DISK".into(),
    };
    [
        lines(std::iter::once(head).chain(warnings)),
        table(
            &["SIGNAL", "AVAILABLE", "BY THE KUBELET", "CAPACITY", "SOFT", "HARD"],
            report.signals.iter().map(signal_row),
        ),
        limit_table(report),
        plugin_tables(report),
        report.interruptions.as_ref().map(interruption_lines).unwrap_or_default(),
        lines(verdicts.chain(throttles).chain(report.victims.iter().map(victim_line)).chain(next)),
        table(
            &["POD", "PRIORITY", "MEMORY", "REQUEST", "TASKS", &disk, "VERDICT"],
            report.pods.iter().map(pod_row),
        ),
    ]
    .into_iter()
    .filter(|part| !part.is_empty())
    .collect::<Vec<_>>()
    .join("\n")
}

/// Empty if nothing is growing towards a limit of its own.
fn limit_table(report: &Report) -> String {
    let rows = report.container_limits.iter().map(|it| {
        [
            it.pod.to_string(),
            it.container.clone().unwrap_or_else(|| "(whole pod)".into()),
            Unit::Bytes.show(it.memory),
            Unit::Bytes.show(it.limit),
            show_duration(Duration::from_secs(it.seconds_left)),
            it.mode.to_string(),
            it.verdict.clone(),
        ]
    });
    let headers = ["GROWING", "CONTAINER", "MEMORY", "LIMIT", "TIME LEFT", "MODE", "VERDICT"];
    if report.container_limits.is_empty() { String::new() } else { table(&headers, rows) }
}

/// The plugins, and below them their thresholds and proposals. Empty if there are none.
fn plugin_tables(report: &Report) -> String {
    let name = |plugin: &PluginReport| or_dash(plugin.status.name.as_deref().map(String::from));
    let plugins = report.plugins.iter().map(|plugin| {
        let held = if plugin.held { " (after a policy change)" } else { "" };
        let taints = plugin.taints.iter().map(|taint| match taint.effect {
            Some(effect) => format!("{}:{effect}", taint.key),
            None => format!("{} (not set)", taint.key),
        });
        [
            name(plugin),
            plugin.status.socket.clone(),
            format!("{:?}", plugin.status.health),
            or_dash(plugin.mode.map(|mode| format!("{mode}{held}"))),
            or_dash(taints.reduce(|all, next| format!("{all}, {next}"))),
            or_dash(plugin.status.problem.clone()),
        ]
    });
    let proposals = report.plugins.iter().flat_map(|plugin| {
        plugin.proposals.iter().map(|one| {
            [
                one.pod.to_string(),
                name(plugin),
                one.level.name().into(),
                one.verdict.clone(),
                one.reason.clone(),
            ]
        })
    });
    let thresholds = report.plugins.iter().filter_map(|plugin| {
        let met = plugin.status.threshold.as_ref()?;
        let outcome = if met.no_victim { ", no victim" } else { "" };
        Some(format!("Plugin {} ({}{outcome}): {met}", name(plugin), met.level.name()))
    });
    let tables = [
        (!report.plugins.is_empty())
            .then(|| table(&["PLUGIN", "SOCKET", "HEALTH", "MODE", "TAINTS", "PROBLEM"], plugins)),
        thresholds.clone().next().is_some().then(|| lines(thresholds)),
        (proposals.clone().next().is_some())
            .then(|| table(&["PROPOSED", "BY", "LEVEL", "VERDICT", "REASON"], proposals)),
    ];
    tables.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn interruption_lines(report: &InterruptionReport) -> String {
    let quiet = report.notices.is_empty() && report.feeds.iter().all(|feed| feed.up);
    let head = format!(
        "Interruptions: {}, {}{}",
        report.provider,
        report.mode,
        if quiet { ", no notice" } else { "" }
    );
    let faults = report.feeds.iter().filter(|feed| !feed.up).map(|feed| {
        let problem = feed.problem.as_deref().unwrap_or("no answer yet");
        format!("Cannot read the feed {}: {problem}", feed.name)
    });
    let notices = report.notices.iter().map(|notice| notice.verdict.clone());
    lines(std::iter::once(head).chain(faults).chain(notices))
}

fn or_dash(value: Option<String>) -> String {
    value.unwrap_or_else(|| "-".into())
}

fn signal_row(signal: &SignalReport) -> [String; 6] {
    let show = |amount| signal.signal.unit().show(amount);
    let level = |wanted| {
        or_dash(signal.levels.iter().find(|level| level.level == wanted).map(|level| {
            let state = match level.state {
                LevelState::Clear => "",
                LevelState::Crossed => " (crossed)",
                LevelState::Thrashing => " (thrashing)",
                LevelState::HeldAfterPolicyChange => {
                    " (crossed by a policy change; dry run for now)"
                }
                LevelState::Recovering => " (recovering)",
            };
            format!("{} {}/{}{state}", show(level.threshold), level.mode, level.method)
        }))
    };
    let kubelet = or_dash(signal.kubelet_available.map(show));
    [
        signal.signal.to_string(),
        show(signal.available),
        kubelet,
        show(signal.capacity),
        level(Level::Soft),
        level(Level::Hard),
    ]
}

fn victim_line(victim: &VictimReport) -> String {
    if let Some(seconds) = victim.notice_seconds_left {
        let when = match seconds {
            0 => "as soon as the pressure returns".into(),
            _ => format!(
                "in {} if the pressure remains",
                show_duration(Duration::from_secs(seconds))
            ),
        };
        return format!(
            "Eviction notice for {} ({} {when}): {}",
            victim.pod, victim.method, victim.reason
        );
    }
    let blocked =
        victim.blocked.as_ref().map(|why| format!(", blocked: {why}")).unwrap_or_default();
    format!("Victim {} ({}/{}{blocked}): {}", victim.pod, victim.mode, victim.method, victim.reason)
}

fn pod_row(pod: &PodReport) -> [String; 7] {
    let bytes = |amount: Option<u64>| or_dash(amount.map(|amount| Unit::Bytes.show(amount)));
    [
        pod.pod.to_string(),
        pod.priority.to_string(),
        bytes(pod.usage.memory),
        bytes(Some(pod.memory_request)),
        or_dash(pod.usage.tasks.map(|tasks| tasks.to_string())),
        bytes(pod.usage.disk_bytes),
        if pod.next { format!("NEXT: {}", pod.why) } else { pod.why.clone() },
    ]
}
