//! Sums the facts up in a few lines whose length does not grow with the cluster. Pure.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Serialize;

use super::gather::{Controller, Facts, PartResult, Scoped};
use super::nodes::{NodeStatus, is_failing, resources_under_pressure};
use crate::api::{APPROVAL_HALTED, Decision, EvictionRecordSpec, Phase, RecordedAction};
use crate::cluster::Suggestion;
use crate::model::{Report, clipped, one_line, some_of, span_in_words};

const LATEST_VICTIMS: usize = 3;
/// A text that a user wrote is cut to this many bytes.
const LONGEST_QUOTE: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum StatusVerdict {
    Well,
    NeedsAttention,
    /// Nothing that could be read needs attention.
    Unknown,
}

#[derive(Debug, Serialize)]
pub struct StatusSummary {
    pub verdict: StatusVerdict,
    /// What needs attention, the gravest first.
    pub concerns: Vec<String>,
    pub parts: Vec<SummaryLine>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SummaryLine {
    pub name: &'static str,
    pub text: String,
    /// Whether all of it could be read.
    pub is_whole: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
}

impl SummaryLine {
    fn of<T>(name: &'static str, part: &PartResult<T>, text: impl FnOnce(&T) -> String) -> Self {
        let text = part.as_ref().map_or_else(|why| format!("unknown: {why}"), text);
        Self { name, text: one_line(&text), is_whole: part.is_ok(), details: Vec::new() }
    }

    fn scoped<T>(
        name: &'static str,
        part: &PartResult<Scoped<T>>,
        text: impl FnOnce(&[T]) -> String,
    ) -> Self {
        let mut line = Self::of(name, part, |it| text(&it.items));
        if let Ok(Scoped { only_in: Some(namespace), .. }) = part {
            line.text += &format!(" (you can see only the namespace {})", one_line(namespace));
            line.is_whole = false;
        }
        line
    }
}

/// `1 node is` or `2 nodes are`. Nothing for none.
fn counted(count: usize, one: &str, several: &str) -> Option<String> {
    (count > 0).then(|| format!("{count} {}", if count == 1 { one } else { several }))
}

fn joined(parts: impl IntoIterator<Item = Option<String>>, or: &str) -> String {
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() { or.into() } else { parts.join("; ") }
}

fn quoted(text: &str) -> String {
    let start = clipped(text, LONGEST_QUOTE);
    format!("{start}{}", if start.len() < text.len() { "..." } else { "" })
}

fn age(time: Timestamp, now: Timestamp) -> String {
    span_in_words(now.duration_since(time).as_secs().max(1).saturating_mul(1000))
}

impl StatusSummary {
    pub fn of(facts: &Facts, now: Timestamp) -> Self {
        let mut agents = SummaryLine::of("Agents", &facts.nodes, |it| agents(it, &facts.missing));
        agents.is_whole &= facts.missing.is_ok();
        let mut last_day = SummaryLine::scoped("Last day", &facts.records, last_day);
        last_day.details = latest_victims(items(&facts.records), now);
        let parts = vec![
            SummaryLine::of("Modes", &facts.nodes, |it| modes(it)),
            SummaryLine::of("Pauses", &facts.pauses, |it| pauses(it)),
            agents,
            SummaryLine::of("Controller", &facts.controller, |it| controller(*it, facts)),
            SummaryLine::scoped("Suggestions", &facts.suggestions, |it| suggestions(it, now)),
            SummaryLine::of("Drains", &facts.maintenances, |it| drains(it)),
            last_day,
        ];
        let concerns = concerns(facts);
        let verdict = match (concerns.is_empty(), parts.iter().all(|it| it.is_whole)) {
            (false, _) => StatusVerdict::NeedsAttention,
            (true, false) => StatusVerdict::Unknown,
            (true, true) => StatusVerdict::Well,
        };
        Self { verdict, concerns, parts }
    }
}

fn items<T>(part: &PartResult<Scoped<T>>) -> &[T] {
    part.as_ref().map_or(&[], |it| &it.items)
}

fn concerns(facts: &Facts) -> Vec<String> {
    let nodes = facts.nodes.as_deref().unwrap_or_default();
    let with =
        |is: fn(&Report) -> bool| nodes.iter().filter(|it| it.report().is_some_and(is)).count();
    let silent = nodes.iter().filter(|it| it.report().is_none()).count();
    let undecided = items(&facts.suggestions).iter().filter(|it| is_undecided(it));
    let maintenances = facts.maintenances.as_deref().unwrap_or_default();
    let has_work = !items(&facts.suggestions).is_empty() || !maintenances.is_empty();
    let lacks_controller = facts.controller == Ok(Controller::NoLeader)
        || (facts.controller == Ok(Controller::NotInstalled) && has_work);
    let is_warned = |it: &Report| it.failed_checks.is_empty() && !it.warnings.is_empty();
    let concerns = [
        counted(
            with(|it| !resources_under_pressure(it).is_empty()),
            "node under pressure",
            "nodes under pressure",
        ),
        counted(facts.missing.as_ref().map_or(0, Vec::len), "agent missing", "agents missing"),
        counted(silent, "agent without an answer", "agents without an answer"),
        counted(with(is_failing), "agent failing", "agents failing"),
        lacks_controller.then(|| "no controller".into()),
        counted(facts.pauses.as_ref().map_or(0, Vec::len), "pause", "pauses"),
        halt(facts).map(|_| "approval halted".into()),
        counted(undecided.count(), "suggestion to decide", "suggestions to decide"),
        counted(
            maintenances.iter().filter(|it| is_stuck(it)).count(),
            "drain stuck",
            "drains stuck",
        ),
        counted(with(is_warned), "node with warnings", "nodes with warnings"),
    ];
    concerns.into_iter().flatten().collect()
}

fn modes(nodes: &[NodeStatus]) -> String {
    let mut groups = BTreeMap::<_, (usize, BTreeSet<&str>)>::new();
    for report in nodes.iter().filter_map(NodeStatus::report) {
        let levels = report.signals.iter().flat_map(|it| &it.levels).map(|it| it.mode);
        let strongest = levels.chain(report.plugins.iter().filter_map(|it| it.mode)).max();
        let group = groups.entry((Reverse(report.mode), strongest.filter(|it| *it > report.mode)));
        let (count, policies) = group.or_default();
        *count += 1;
        policies.insert(report.policy.as_deref().unwrap_or("the defaults"));
    }
    let groups = groups.into_iter().map(|((Reverse(mode), strongest), (count, policies))| {
        let in_part = strongest.map(|it| format!(", in part {it},")).unwrap_or_default();
        let nodes = counted(count, "node", "nodes")?;
        Some(format!("{mode}{in_part} on {nodes} ({})", some_of(policies.into_iter())))
    });
    joined(groups, "unknown: no agent answers")
}

fn pauses(pauses: &[DynamicObject]) -> String {
    let Some(first) = pauses.first() else { return "none".into() };
    let reason = first.data["spec"]["reason"].as_str().map(|it| format!(" ({})", quoted(it)));
    let more = counted(pauses.len() - 1, "more", "more").map(|it| format!(" and {it}"));
    format!("{}{}{}", first.name_any(), reason.unwrap_or_default(), more.unwrap_or_default())
}

fn agents(nodes: &[NodeStatus], missing: &PartResult<Vec<String>>) -> String {
    let named = |what: &str, is: fn(&NodeStatus) -> bool| {
        let names: Vec<_> = nodes.iter().filter(|it| is(it)).map(NodeStatus::name).collect();
        (!names.is_empty()).then(|| format!("{what} {}", some_of(names.into_iter())))
    };
    let answering = nodes.iter().filter_map(NodeStatus::report).count();
    let missing = match missing {
        Ok(names) => (!names.is_empty()).then(|| format!("missing on {}", some_of(names.iter()))),
        Err(why) => Some(format!("unknown whether any is missing: {why}")),
    };
    let parts = [
        Some(format!("{answering} of {} answer", nodes.len())),
        named("no answer on", |it| it.report().is_none()),
        named("failing on", |it| it.report().is_some_and(is_failing)),
        missing,
    ];
    joined(parts, "")
}

/// A halt shows in the suggestions that it holds back.
fn halt(facts: &Facts) -> Option<&str> {
    let mut messages =
        items(&facts.suggestions).iter().filter_map(|it| it.status.message.as_deref());
    messages.find_map(|message| Some(&message[message.find(APPROVAL_HALTED)?..]))
}

fn controller(controller: Controller, facts: &Facts) -> String {
    let state = match controller {
        Controller::Leads => "running",
        Controller::NoLeader => {
            "no replica holds the Lease, so no suggestion or drain is carried out"
        }
        Controller::NotInstalled => "not installed",
    };
    joined([Some(state.into()), halt(facts).map(Into::into)], "")
}

/// A decision leaves the phase as it is until the controller has seen it.
fn is_undecided(suggestion: &Suggestion) -> bool {
    suggestion.phase() == Phase::Pending && suggestion.status.decision.is_none()
}

fn suggestions(open: &[Suggestion], now: Timestamp) -> String {
    let pending = || open.iter().filter(|it| is_undecided(it));
    let oldest = pending().min_by_key(|it| it.created).map(|it| {
        format!("the oldest is {}/{} ({})", it.id.namespace, it.id.name, age(it.created, now))
    });
    let waiting = counted(pending().count(), "waits for a decision", "wait for a decision");
    let denied = open.iter().filter(|it| it.status.decision == Some(Decision::Denied)).count();
    let approved = counted(open.len() - pending().count() - denied, "is approved", "are approved");
    joined([waiting, oldest, approved], "none waiting")
}

fn stage(maintenance: &DynamicObject) -> &str {
    maintenance.data["status"]["conditions"][0]["reason"].as_str().unwrap_or("Pending")
}

fn is_stuck(maintenance: &DynamicObject) -> bool {
    maintenance.data["status"]["phase"] == "Failed"
        || ["Blocked", "Refused", "CordonRefused"].contains(&stage(maintenance))
}

fn drains(maintenances: &[DynamicObject]) -> String {
    let mut all: Vec<_> = maintenances.iter().collect();
    all.sort_by_key(|it| !is_stuck(it));
    let described = all.iter().map(|it| {
        let node = it.data["spec"]["nodeName"].as_str().unwrap_or_default();
        let progress = &it.data["status"]["progress"];
        let gone = match progress["total"].as_u64().filter(|total| *total > 0) {
            Some(total) => {
                format!(", {} of {total} pods gone", progress["gone"].as_u64().unwrap_or(0))
            }
            None => String::new(),
        };
        format!("{node} ({}{gone})", stage(it))
    });
    if all.is_empty() { "none".into() } else { some_of(described) }
}

fn last_day(records: &[EvictionRecordSpec]) -> String {
    let kinds = [
        (RecordedAction::Evicted, "evicted by bailiff"),
        (RecordedAction::WouldEvict, "chosen in dry run"),
        (RecordedAction::KubeletEvicted, "evicted by the kubelet"),
        (RecordedAction::OomKilled, "OOM-killed"),
        (RecordedAction::Denied, "spared by a denial"),
    ];
    let count = |(action, words)| {
        let pods = records.iter().filter(|it| it.action == action).map(|it| &it.pod.uid);
        let pods = counted(BTreeSet::from_iter(pods).len(), "pod", "pods")?;
        Some(format!("{pods} {words}"))
    };
    joined(kinds.map(count), "no victim")
}

/// Real victims before those of a dry run, and each pod once.
fn latest_victims(records: &[EvictionRecordSpec], now: Timestamp) -> Vec<String> {
    let is_real =
        |it: &EvictionRecordSpec| it.action == RecordedAction::Evicted || it.action.is_harm();
    let mut victims: Vec<_> = records
        .iter()
        .filter(|it| is_real(it) || it.action == RecordedAction::WouldEvict)
        .collect();
    victims.sort_by_key(|it| Reverse((is_real(it), it.time.0)));
    let mut seen = BTreeSet::new();
    victims.retain(|it| seen.insert(&it.pod.uid));
    let describe = |it: &&EvictionRecordSpec| {
        let (pod, action, age) = (&it.pod, it.action.name(), age(it.time.0, now));
        one_line(&format!(
            "{}/{}: {action} on {}, {age} ago",
            pod.namespace, pod.name, it.node_name
        ))
    };
    victims.iter().take(LATEST_VICTIMS).map(describe).collect()
}
