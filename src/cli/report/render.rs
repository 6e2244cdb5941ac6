//! The comparison as tables, or as CSV.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::comparison::{Comparison, workload};
use super::decisions::Decided;
use super::judged::{JudgedRecord, RecordOutcome};
use crate::api::{RecordedAction, show_duration};
use crate::cli::output::table;
use crate::cluster::RECORDS_PER_NODE;
use crate::model::one_line;

/// The most rows in each table. The other formats have every row.
const MOST_ROWS: usize = 50;

fn minute(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

fn lead(seconds: f64) -> String {
    if seconds < 1.0 { "<1s".into() } else { show_duration(Duration::from_secs(seconds as u64)) }
}

/// A heading and the first rows below it; nothing if there is no row.
fn section<const N: usize>(heading: &str, headers: [&str; N], rows: Vec<[String; N]>) -> String {
    let more = match rows.len() {
        0 => return String::new(),
        1..=MOST_ROWS => String::new(),
        count => format!("and {} more; -o csv lists all\n", count - MOST_ROWS),
    };
    format!("\n{heading}\n{}{more}", table(&headers, rows.into_iter().take(MOST_ROWS)))
}

fn with(entries: &[JudgedRecord], outcome: RecordOutcome) -> impl Iterator<Item = &JudgedRecord> {
    entries.iter().rev().filter(move |entry| entry.outcome == outcome)
}

/// When, where, to which pod, and from which source.
fn place(JudgedRecord { record, .. }: &JudgedRecord) -> [String; 4] {
    let pod = format!("{}/{}", record.pod.namespace, record.pod.name);
    [minute(record.time.0), record.node_name.clone(), pod, record.source.clone()]
}

fn median_lead(harms: &[JudgedRecord]) -> String {
    let mut leads: Vec<_> = harms.iter().filter_map(|it| it.lead_seconds).collect();
    leads.sort_by(f64::total_cmp);
    let median = leads.get(leads.len().saturating_sub(1) / 2);
    median.map(|it| format!(" (median {} ahead)", lead(*it))).unwrap_or_default()
}

/// Empty if nothing came near a limit of its own.
fn summary_of_limits(comparison: &Comparison) -> String {
    let warnings = || comparison.alarms.iter().filter(|it| it.record.is_of_own_limit());
    if comparison.limit_kills.is_empty() && warnings().next().is_none() {
        return String::new();
    }
    let ended = |outcome| warnings().filter(|it| it.outcome == outcome).count();
    format!(
        "At own limits:    {} OOM-killed; containerLimits would have prevented {}{}\n\
         Its warnings:     {} followed by a kill, {} false, {} too recent to tell\n",
        comparison.limit_kills.len(),
        with(&comparison.limit_kills, RecordOutcome::Foreseen).count(),
        median_lead(&comparison.limit_kills),
        ended(RecordOutcome::HarmFollowed),
        ended(RecordOutcome::NoHarm),
        ended(RecordOutcome::TooRecent),
    )
}

fn summary(comparison: &Comparison) -> String {
    let all = || comparison.alarms.iter().chain(&comparison.harms);
    let did = |action| all().filter(|it| it.record.action == action).count();
    let of_nodes = || all().filter(|it| !it.record.is_of_own_limit());
    let ended = |outcome| of_nodes().filter(|it| it.outcome == outcome).count();
    let ahead = median_lead(&comparison.harms);
    let oldest = comparison.oldest_record.filter(|oldest| *oldest > comparison.since);
    let oldest = oldest.map(|it| format!("; the oldest record is from {}", minute(it)));
    format!(
        "Since {} UTC{}\n\
         bailiff:          {} in dry run, {} suggested, {} evicted\n\
         Others:           {} evicted by the kubelet, {} OOM-killed by the kernel\n\
         Of those:         {} seen coming{ahead}, {} missed\n\
         Unheeded alarms:  {} followed by harm, {} passed with none, {} too recent to tell\n",
        minute(comparison.since),
        oldest.unwrap_or_default(),
        did(RecordedAction::WouldEvict),
        did(RecordedAction::Suggested),
        did(RecordedAction::Evicted),
        did(RecordedAction::KubeletEvicted),
        did(RecordedAction::OomKilled),
        ended(RecordOutcome::Foreseen),
        ended(RecordOutcome::Missed),
        ended(RecordOutcome::HarmFollowed),
        ended(RecordOutcome::NoHarm),
        ended(RecordOutcome::TooRecent),
    )
}

/// `searched` ends a sentence that says that nothing was found.
pub fn for_people(comparison: &Comparison, searched: &str) -> String {
    if comparison.alarms.is_empty()
        && comparison.harms.is_empty()
        && comparison.limit_kills.is_empty()
        && comparison.decisions.is_empty()
    {
        return format!("There is no record since {} UTC {searched}.\n", minute(comparison.since));
    }
    let workloads = comparison.workloads.iter().map(|it| {
        let counts = [it.would_evict, it.suggested, it.evicted, it.budget_blocks, it.no_harm];
        let [dry, suggested, evicted, blocks, no_harm] = counts.map(|count| count.to_string());
        let sources = Vec::from_iter(it.sources.iter().map(String::as_str)).join(",");
        [
            it.namespace.clone(),
            it.workload.clone(),
            dry,
            suggested,
            evicted,
            blocks,
            no_harm,
            sources,
        ]
    });
    let foreseen = with(&comparison.harms, RecordOutcome::Foreseen).map(|it| {
        let [time, node, pod, by] = place(it);
        let named = it.named_instead.clone().unwrap_or_else(|| "the same pod".into());
        [time, node, pod, by, lead(it.lead_seconds.unwrap_or(0.0)), named]
    });
    let explained = |entry: &JudgedRecord| {
        let [time, node, pod, by] = place(entry);
        [time, node, pod, by, entry.record.reason.clone()]
    };
    let at_own_limit = |entry: &JudgedRecord| {
        let [time, node, pod, _, reason] = explained(entry);
        [time, node, pod, entry.lead_seconds.map_or("no".into(), lead), reason]
    };
    let decided = |it: &Decided| {
        let Decided(record) = it;
        let pod = format!("{}/{}", record.pod.namespace, record.pod.name);
        let [decision, by, why] =
            it.decision().map(|it| if it.is_empty() { "-".into() } else { it });
        [
            minute(record.time.0),
            record.node_name.clone(),
            pod,
            record.action.name().into(),
            decision,
            by,
            why,
        ]
    };
    let cut_short = match Vec::from_iter(comparison.full_nodes.iter().map(|it| one_line(it)))
        .join(", ")
    {
        nodes if nodes.is_empty() => nodes,
        nodes => {
            format!("These nodes have kept only their newest {RECORDS_PER_NODE} records: {nodes}\n")
        }
    };
    [
        summary(comparison),
        summary_of_limits(comparison),
        cut_short,
        section(
            "bailiff's victims, by workload",
            [
                "NAMESPACE",
                "WORKLOAD",
                "DRY RUN",
                "SUGGESTED",
                "EVICTED",
                "PDB WOULD BLOCK",
                "NO HARM",
                "SOURCES",
            ],
            workloads.collect(),
        ),
        section(
            "How suggestions ended",
            ["TIME", "NODE", "POD", "ENDED AS", "DECISION", "BY", "WHY"],
            comparison.decisions.iter().rev().map(decided).collect(),
        ),
        section(
            "Seen coming",
            ["TIME", "NODE", "POD", "BY", "AHEAD", "BAILIFF CHOSE"],
            foreseen.collect(),
        ),
        section(
            "Missed",
            ["TIME", "NODE", "POD", "BY", "WHAT HAPPENED"],
            with(&comparison.harms, RecordOutcome::Missed).map(explained).collect(),
        ),
        section(
            "OOM-killed at their own limits",
            ["TIME", "NODE", "POD", "WARNED AHEAD", "WHAT HAPPENED"],
            comparison.limit_kills.iter().rev().map(at_own_limit).collect(),
        ),
        section(
            "Alarms that passed with no harm",
            ["TIME", "NODE", "POD", "SOURCE", "WHY"],
            with(&comparison.alarms, RecordOutcome::NoHarm).map(explained).collect(),
        ),
    ]
    .concat()
}

/// A spreadsheet runs a cell such as `=cmd` and turns one such as `1e5` into a number, unless an
/// apostrophe comes first.
fn text_cell(text: &str) -> String {
    let is_plain = text.chars().next().is_none_or(char::is_alphabetic);
    format!("{}{}", if is_plain { "" } else { "'" }, one_line(text))
}

pub fn csv(comparison: &Comparison) -> anyhow::Result<String> {
    // Always quoted, since some locales split at semicolons.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    let headers = "time lead_seconds action outcome node namespace workload pod source level \
                   disruption_budget named_instead reason ended_as decision decided_by decision_reason";
    writer.write_record(headers.split(' '))?;
    let judged = comparison.alarms.iter().chain(&comparison.harms).chain(&comparison.limit_kills);
    let ends = comparison.decisions.iter().filter(|it| !it.0.action.is_alarm());
    let mut rows: Vec<_> =
        judged.map(|it| (&it.record, Some(it))).chain(ends.map(|it| (&it.0, None))).collect();
    rows.sort_by_key(|(record, _)| record.time.0);
    let by_suggestion: HashMap<_, _> = comparison
        .decisions
        .iter()
        .filter_map(|it| Some((&it.0.suggestion.as_ref()?.uid, it)))
        .collect();
    for (record, entry) in rows {
        let lead_seconds = entry.and_then(|it| it.lead_seconds);
        let end = record.suggestion.as_ref().and_then(|it| by_suggestion.get(&it.uid)).copied();
        let [decision, by, why] = end.map(Decided::decision).unwrap_or_default();
        let figures = [
            format!("{:.0}", record.time.0),
            lead_seconds.map(|it| it.to_string()).unwrap_or_default(),
        ];
        let texts = [
            record.action.name(),
            &entry.map(|it| format!("{:?}", it.outcome)).unwrap_or_default(),
            &record.node_name,
            &record.pod.namespace,
            &workload(record),
            &record.pod.name,
            &record.source,
            record.level.map_or("", |level| level.name()),
            &record.disruption_budget.map(|it| format!("{it:?}")).unwrap_or_default(),
            entry.and_then(|it| it.named_instead.as_deref()).unwrap_or_default(),
            &record.reason,
            end.map_or("", |it| it.0.action.name()),
            &decision,
            &by,
            &why,
        ]
        .map(text_cell);
        writer.write_record(figures.iter().chain(&texts))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}
