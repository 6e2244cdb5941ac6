//! Sets bailiff's alarms against the harm that came, or did not.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::decisions::Decided;
use super::limits::{judge_kill, judge_warning};
use crate::api::{BudgetVerdict, EvictionRecordSpec as Record, RecordedAction};
use crate::cluster::RECORDS_PER_NODE;

/// How long after an alarm a harm still counts as the one foreseen: to the pod named, and to another.
pub const SAME_POD: SignedDuration = SignedDuration::from_hours(24);
const SAME_NODE: SignedDuration = SignedDuration::from_hours(1);
/// Between a node's clock and the controller's.
const SKEW: SignedDuration = SignedDuration::from_mins(5);
/// A pod's status gives times in whole seconds.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub since: Timestamp,
    /// Of all that is kept. Pruning may have cut the period short.
    pub oldest_record: Option<Timestamp>,
    /// Those that have probably lost records of the period to their limit.
    pub full_nodes: BTreeSet<String>,
    /// Those with the most victims first.
    pub workloads: Vec<Tally>,
    /// The kubelet's evictions and the kernel's kills for want of room on the node.
    pub harms: Vec<Entry>,
    /// The kernel's kills at a container's or a pod's own limit.
    pub limit_kills: Vec<Entry>,
    /// bailiff's victims, real or not.
    pub alarms: Vec<Entry>,
    /// The end of each suggestion. An approved one that was carried out is among the alarms too.
    pub decisions: Vec<Decided>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub record: Record,
    pub outcome: Outcome,
    /// From the alarm to the harm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lead_seconds: Option<f64>,
    /// The pod that the alarm named, if the harm came to another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named_instead: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Outcome {
    Foreseen,
    Missed,
    /// The pod was evicted, so nobody knows what would have come.
    ActedOn,
    HarmFollowed,
    NoHarm,
    TooRecent,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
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

/// The record of the eviction that the alarm led to, or was.
pub fn eviction<'a>(alarm: &Record, on_node: &[&'a Record]) -> Option<&'a Record> {
    on_node.iter().copied().find(|it| {
        it.action == RecordedAction::Evicted
            && it.pod.uid == alarm.pod.uid
            && (-SKEW..=SAME_POD).contains(&it.time.0.duration_since(alarm.time.0))
    })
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

pub fn seconds(lead: SignedDuration) -> f64 {
    lead.as_millis() as f64 / 1000.0
}

fn judge_harm(harm: &Record, on_node: &[&Record]) -> Entry {
    let alarms = on_node.iter().filter(|it| !it.action.is_harm());
    let closest = (alarms.filter_map(|alarm| Some((alarm, lead(alarm, harm, on_node)?))))
        .min_by_key(|(alarm, lead)| (alarm.pod.uid != harm.pod.uid, *lead));
    let other = closest.map(|(alarm, _)| &alarm.pod).filter(|pod| pod.uid != harm.pod.uid);
    Entry {
        record: harm.clone(),
        outcome: closest.map_or(Outcome::Missed, |_| Outcome::Foreseen),
        lead_seconds: closest.map(|(_, lead)| seconds(lead)),
        named_instead: other.map(|pod| format!("{}/{}", pod.namespace, pod.name)),
    }
}

fn judge_alarm(alarm: &Record, on_node: &[&Record], now: Timestamp) -> Entry {
    let harms = on_node.iter().filter(|it| it.action.is_harm());
    let first = harms.filter_map(|harm| lead(alarm, harm, on_node)).min();
    let outcome = match first {
        _ if alarm.action == RecordedAction::Evicted => Outcome::ActedOn,
        Some(_) => Outcome::HarmFollowed,
        None if eviction(alarm, on_node).is_some() => Outcome::ActedOn,
        None if now.duration_since(alarm.time.0) < SAME_NODE => Outcome::TooRecent,
        None => Outcome::NoHarm,
    };
    let lead_seconds = first.filter(|_| outcome == Outcome::HarmFollowed).map(seconds);
    Entry { record: alarm.clone(), outcome, lead_seconds, named_instead: None }
}

fn tally(alarms: &[Entry]) -> Vec<Tally> {
    let mut tallies = BTreeMap::<_, Tally>::new();
    for Entry { record, outcome, .. } in alarms {
        let key = (record.pod.namespace.clone(), workload(record));
        let tally = tallies.entry(key).or_default();
        *match record.action {
            RecordedAction::WouldEvict => &mut tally.would_evict,
            RecordedAction::Suggested => &mut tally.suggested,
            _ => &mut tally.evicted,
        } += 1;
        tally.budget_blocks += usize::from(record.disruption_budget == Some(BudgetVerdict::Blocks));
        tally.no_harm += usize::from(*outcome == Outcome::NoHarm);
        tally.sources.insert(record.source.clone());
    }
    let named = tallies.into_iter().map(|((namespace, workload), tally)| Tally {
        namespace,
        workload,
        ..tally
    });
    let mut tallies: Vec<_> = named.collect();
    tallies.sort_by_key(|it| std::cmp::Reverse(it.would_evict + it.suggested + it.evicted));
    tallies
}

impl Trial {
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
            workloads: tally(&alarms),
            harms,
            limit_kills,
            alarms,
            decisions: recent().filter_map(Decided::of).collect(),
        }
    }
}
