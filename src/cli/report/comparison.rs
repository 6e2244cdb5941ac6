//! Compares bailiff's victims with what the kubelet and the kernel did. As in the JSON output, an
//! alarm is a victim of bailiff, and a harm is an eviction by the kubelet or an OOM kill.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::decisions::Decided;
use super::judged::{JudgedRecord, RecordOutcome, SAME_POD, eviction, seconds};
use super::limits::{judge_kill, judge_warning};
use crate::api::{BudgetVerdict, EvictionRecordSpec as Record, RecordedAction};
use crate::cluster::RECORDS_PER_NODE;

/// For this long after bailiff chose a victim, a kill of another pod on its node counts as foreseen.
const SAME_NODE: SignedDuration = SignedDuration::from_hours(1);
/// A pod's status gives times in whole seconds.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub since: Timestamp,
    /// The time of the oldest record that is kept. Pruning may have cut the period short.
    pub oldest_record: Option<Timestamp>,
    /// The nodes that have as many records as a node may keep, so some of the period are probably lost.
    pub full_nodes: BTreeSet<String>,
    /// Those with the most victims first.
    pub workloads: Vec<WorkloadCounts>,
    /// The kubelet's evictions and the kernel's kills for want of room on the node.
    pub harms: Vec<JudgedRecord>,
    /// The kernel's kills at a container's or a pod's own limit.
    pub limit_kills: Vec<JudgedRecord>,
    /// bailiff's victims, real or not.
    pub alarms: Vec<JudgedRecord>,
    /// The end of each suggestion. An approved one that was carried out is among the alarms too.
    pub decisions: Vec<Decided>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadCounts {
    pub namespace: String,
    pub workload: String,
    pub would_evict: usize,
    pub suggested: usize,
    pub evicted: usize,
    pub budget_blocks: usize,
    pub no_harm: usize,
    pub sources: BTreeSet<String>,
}

pub fn workload(record: &Record) -> String {
    record.pod.workload.clone().unwrap_or_else(|| format!("Pod/{}", record.pod.name))
}

/// How much earlier the alarm came, if it foresaw the harm. Both are on one node.
fn lead(alarm: &Record, harm: &Record, on_node: &[&Record]) -> Option<SignedDuration> {
    let same_pod = alarm.pod.uid == harm.pod.uid;
    // Harm to another pod after an eviction is what that eviction failed to prevent.
    if !same_pod && eviction(alarm, on_node).is_some_and(|it| it.time.0 <= harm.time.0) {
        return None;
    }
    let related = alarm.resource.map_or(same_pod, |short| Some(short) == harm.resource)
        && !alarm.is_of_own_limit()
        && !harm.is_of_own_limit();
    let lead = harm.time.0.duration_since(alarm.time.0);
    let window = -ROUNDING..=if same_pod { SAME_POD } else { SAME_NODE };
    (related && window.contains(&lead)).then(|| lead.max(SignedDuration::ZERO))
}

fn judge_harm(harm: &Record, on_node: &[&Record]) -> JudgedRecord {
    let alarms = on_node.iter().filter(|it| !it.action.is_harm());
    let closest = (alarms.filter_map(|alarm| Some((alarm, lead(alarm, harm, on_node)?))))
        .min_by_key(|(alarm, lead)| (alarm.pod.uid != harm.pod.uid, *lead));
    let other = closest.map(|(alarm, _)| &alarm.pod).filter(|pod| pod.uid != harm.pod.uid);
    JudgedRecord {
        record: harm.clone(),
        outcome: closest.map_or(RecordOutcome::Missed, |_| RecordOutcome::Foreseen),
        lead_seconds: closest.map(|(_, lead)| seconds(lead)),
        named_instead: other.map(|pod| format!("{}/{}", pod.namespace, pod.name)),
    }
}

fn judge_alarm(alarm: &Record, on_node: &[&Record], now: Timestamp) -> JudgedRecord {
    let harms = on_node.iter().filter(|it| it.action.is_harm());
    let first = harms.filter_map(|harm| lead(alarm, harm, on_node)).min();
    let outcome = match first {
        _ if alarm.action == RecordedAction::Evicted => RecordOutcome::ActedOn,
        Some(_) => RecordOutcome::HarmFollowed,
        None if eviction(alarm, on_node).is_some() => RecordOutcome::ActedOn,
        None if now.duration_since(alarm.time.0) < SAME_NODE => RecordOutcome::TooRecent,
        None => RecordOutcome::NoHarm,
    };
    let lead_seconds = first.filter(|_| outcome == RecordOutcome::HarmFollowed).map(seconds);
    JudgedRecord { record: alarm.clone(), outcome, lead_seconds, named_instead: None }
}

fn count_by_workload(alarms: &[JudgedRecord]) -> Vec<WorkloadCounts> {
    let mut workloads = BTreeMap::<_, WorkloadCounts>::new();
    for JudgedRecord { record, outcome, .. } in alarms {
        let key = (record.pod.namespace.clone(), workload(record));
        let counts = workloads.entry(key).or_default();
        *match record.action {
            RecordedAction::WouldEvict => &mut counts.would_evict,
            RecordedAction::Suggested => &mut counts.suggested,
            _ => &mut counts.evicted,
        } += 1;
        counts.budget_blocks +=
            usize::from(record.disruption_budget == Some(BudgetVerdict::Blocks));
        counts.no_harm += usize::from(*outcome == RecordOutcome::NoHarm);
        counts.sources.insert(record.source.clone());
    }
    let named = workloads.into_iter().map(|((namespace, workload), counts)| WorkloadCounts {
        namespace,
        workload,
        ..counts
    });
    let mut workloads: Vec<_> = named.collect();
    workloads.sort_by_key(|it| std::cmp::Reverse(it.would_evict + it.suggested + it.evicted));
    workloads
}

impl Comparison {
    /// Records from before `since` are not shown, but an alarm among them can have foreseen a harm.
    pub fn of(mut records: Vec<Record>, since: Timestamp, now: Timestamp) -> Self {
        records.sort_by_key(|record| record.time.0);
        let mut by_node = HashMap::<&str, Vec<&Record>>::new();
        records.iter().for_each(|it| by_node.entry(&it.node_name).or_default().push(it));
        let full = by_node
            .iter()
            .filter(|(_, own)| own.len() >= RECORDS_PER_NODE && own[0].time.0 > since);
        let full_nodes = full.map(|(node, _)| node.to_string()).collect();
        let recent = || records.iter().filter(|record| record.time.0 >= since);
        // The end of a suggestion is no second alarm.
        let is_judged = |it: &&Record| it.action.is_alarm() || it.action.is_harm();
        by_node.values_mut().for_each(|on_node| on_node.retain(is_judged));
        let (mut harms, mut limit_kills, mut alarms) = (Vec::new(), Vec::new(), Vec::new());
        for record in recent().filter(is_judged) {
            let on_node = &by_node[record.node_name.as_str()];
            match (record.action.is_harm(), record.is_of_own_limit()) {
                (true, false) => harms.push(judge_harm(record, on_node)),
                (true, true) => limit_kills.push(judge_kill(record, on_node)),
                (false, false) => alarms.push(judge_alarm(record, on_node, now)),
                (false, true) => alarms.push(judge_warning(record, on_node, now)),
            }
        }
        let oldest_record = records.first().map(|record| record.time.0);
        Self {
            since,
            oldest_record,
            full_nodes,
            workloads: count_by_workload(&alarms),
            harms,
            limit_kills,
            alarms,
            decisions: recent().filter_map(Decided::of).collect(),
        }
    }
}
