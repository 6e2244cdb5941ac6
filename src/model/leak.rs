//! What each node knows about leaks, and the verdict on a workload from all nodes together.
//!
//! The chart's rule `bailiff:node_leak_score` is [`leaks`] in PromQL. A change here needs the same change there.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Pod, Workload};
use crate::api::{Resource, Signal, Unit};

/// A score from which growth is called a leak.
pub const LEAK_SCORE: u32 = 100;

/// What is added to a score if a replica has settled: growth beyond its level is less likely a cache.
const SETTLED_SCORE: u32 = 15;
/// Growth with a lower score is too common to be listed.
const LISTED_SCORE: u32 = 30;

/// The labels of a workload's metrics. Prometheus gives `namespace` to bailiff's own.
pub const WORKLOAD_LABELS: [&str; 3] = ["workload_namespace", "workload_kind", "workload"];

/// What can leak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LeakResource {
    Memory,
    Pid,
    Disk,
    Inodes,
}

impl LeakResource {
    pub fn of(signal: Signal) -> Self {
        match (signal.resource(), signal.unit()) {
            (Resource::Memory, _) => Self::Memory,
            (Resource::Pid, _) => Self::Pid,
            (Resource::Disk, Unit::Inodes) => Self::Inodes,
            (Resource::Disk, _) => Self::Disk,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Pid => "pid",
            Self::Disk => "disk",
            Self::Inodes => "inodes",
        }
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::Memory | Self::Disk => Unit::Bytes,
            Self::Pid => Unit::Tasks,
            Self::Inodes => Unit::Inodes,
        }
    }
}

/// What one node has seen of one workload. Amounts are in the resource's unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LeakEvidence {
    pub workload: Workload,
    pub resource: LeakResource,
    /// One of several containers, which has a limit of its own. Absent for the whole pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// Of the replicas that grow here, the one with the highest score.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub growth: Option<Growth>,
    /// The score of replicas that were still growing when they left this node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_score: Option<u32>,
    /// The most at which a replica has stopped growing, with a margin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub normal: Option<u64>,
}

/// One replica's steady growth.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Growth {
    pub pod: String,
    /// How many of the workload's replicas grow on this node.
    pub replicas: u32,
    /// The most that it has held in this growth.
    pub usage: u64,
    pub per_day: u64,
    /// For how long it has grown, across its restarts.
    pub seconds: u64,
    /// How often it has restarted in that time.
    pub restarts: u32,
    /// How far it is on the way to being called a leak, at [`LEAK_SCORE`].
    pub score: u32,
    pub forecast: LeakForecast,
}

/// When the room runs out, if the growth goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LeakForecast {
    pub reaches: Ceiling,
    /// What the replica will hold then.
    pub at_usage: u64,
    pub earliest_seconds: u64,
    pub latest_seconds: u64,
}

/// What ends a leak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ceiling {
    /// The container's or the pod's own limit.
    Limit,
    /// The node's hard threshold.
    Node,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LeakVerdict {
    Leaking,
    /// It grows, but so would a cache.
    TooEarlyToTell,
}

impl LeakVerdict {
    pub fn words(self) -> &'static str {
        match self {
            Self::Leaking => "leaking",
            Self::TooEarlyToTell => "too early to tell",
        }
    }
}

/// A workload that grows. The figures are of the replicas that the verdict rests on.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Leak {
    pub workload: Workload,
    pub resource: LeakResource,
    /// Absent if the figures are the whole pod's.
    pub container: Option<String>,
    pub verdict: LeakVerdict,
    /// The highest, with what the other replicas add.
    pub score: u32,
    /// The fastest.
    pub per_day: u64,
    /// Of the first replica to run out.
    pub forecast: LeakForecast,
    /// How many replicas grow, on all nodes.
    pub replicas: u32,
    /// The most at which any replica has stopped growing, with a margin.
    pub normal: Option<u64>,
    pub reason: String,
    /// Each node on which it grows. The first is the one that `reason` tells of.
    pub nodes: Vec<NodeGrowth>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NodeGrowth {
    pub node: String,
    pub verdict: LeakVerdict,
    #[serde(flatten)]
    pub growth: Growth,
}

/// The workloads that grow, from each node's name and evidence: leaks first, and of those the most urgent.
pub fn leaks_in<'a>(evidence: impl IntoIterator<Item = (&'a str, &'a LeakEvidence)>) -> Vec<Leak> {
    let mut by_workload: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (node, it) in evidence {
        by_workload.entry((&it.workload, it.resource, &it.container)).or_default().push((node, it));
    }
    let mut leaks: Vec<_> = by_workload.values().filter_map(|all| judge(all)).collect();
    leaks.retain(|leak| leak.score >= LISTED_SCORE);
    leaks.sort_by_key(|leak| (leak.verdict, leak.forecast.earliest_seconds));
    leaks
}

fn judge(all: &[(&str, &LeakEvidence)]) -> Option<Leak> {
    let adds = |it: &LeakEvidence| it.earlier_score.or(it.normal.map(|_| SETTLED_SCORE));
    let added = all.iter().filter_map(|(_, it)| adds(it)).max().unwrap_or(0);
    let had_earlier = all.iter().any(|(_, it)| it.earlier_score.is_some());
    let normal = all.iter().filter_map(|(_, it)| it.normal).max();
    let on_node = |(node, it): &(&str, &LeakEvidence)| {
        let growth = it.growth.clone()?;
        let is_leaking = growth.score.saturating_add(added) >= LEAK_SCORE
            && normal.is_none_or(|normal| growth.usage > normal);
        let verdict = if is_leaking { LeakVerdict::Leaking } else { LeakVerdict::TooEarlyToTell };
        Some(NodeGrowth { node: (*node).into(), verdict, growth })
    };
    let mut nodes: Vec<_> = all.iter().filter_map(on_node).collect();
    nodes.sort_by_key(|it| (it.verdict, it.growth.forecast.earliest_seconds));
    let (first, (_, evidence)) = (nodes.first()?, all.first()?);
    let deciding = || nodes.iter().filter(|it| it.verdict == first.verdict).map(|it| &it.growth);
    let latest_seconds = deciding().map(|it| it.forecast.latest_seconds).min()?;
    Some(Leak {
        workload: evidence.workload.clone(),
        resource: evidence.resource,
        container: evidence.container.clone(),
        verdict: first.verdict,
        score: deciding().map(|it| it.score).max()?.saturating_add(added),
        per_day: deciding().map(|it| it.per_day).max()?,
        forecast: LeakForecast { latest_seconds, ..first.growth.forecast },
        replicas: nodes.iter().map(|it| it.growth.replicas).fold(0, u32::saturating_add),
        normal,
        reason: reason(first, evidence, had_earlier, normal),
        nodes,
    })
}

fn reason(on: &NodeGrowth, of: &LeakEvidence, had_earlier: bool, normal: Option<u64>) -> String {
    let NodeGrowth { node, verdict, growth } = on;
    let unit = of.resource.unit();
    let who = match &of.container {
        Some(container) => format!("The container {container} of {}", growth.pod),
        None => growth.pod.clone(),
    };
    let restarts = match growth.restarts {
        0 => String::new(),
        1 => " and across a restart".into(),
        count => format!(" and across {count} restarts"),
    };
    let (usage, ceiling) = (unit.show(growth.usage), unit.show(growth.forecast.at_usage));
    let room = match growth.forecast.reaches {
        Ceiling::Limit => format!("its limit is {ceiling}"),
        Ceiling::Node => format!("the node is full at {ceiling}"),
    };
    let judgement = match (verdict, normal.filter(|normal| growth.usage <= *normal)) {
        (_, Some(normal)) => format!(" Up to {} is normal for this workload.", unit.show(normal)),
        (LeakVerdict::TooEarlyToTell, _) => " A cache that fills would look the same.".into(),
        (LeakVerdict::Leaking, _) if had_earlier => " Earlier replicas grew too.".into(),
        (LeakVerdict::Leaking, _) => String::new(),
    };
    let lasted = roughly(growth.seconds);
    format!(
        "{who} on {node} has grown for {lasted}{restarts}. It has reached {usage}, and {room}.{judgement}"
    )
}

impl Leak {
    /// `12Mi/h`, or `40 tasks/d` for a slow one.
    pub fn rate(&self) -> String {
        let unit = self.resource.unit();
        let least_per_hour = if unit == Unit::Bytes { 10 << 20 } else { 10 };
        match self.per_day / 24 {
            per_hour if per_hour >= least_per_hour => format!("{}/h", unit.show(per_hour)),
            _ => format!("{}/d", unit.show(self.per_day)),
        }
    }
}

impl LeakForecast {
    /// `5h to 9h`.
    pub fn range(&self) -> String {
        let [earliest, latest] = [self.earliest_seconds, self.latest_seconds].map(roughly);
        if earliest == latest { earliest } else { format!("{earliest} to {latest}") }
    }
}

/// In one unit, since a forecast is no more exact than that.
fn roughly(seconds: u64) -> String {
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, 's'));
    format!("{}{unit}", seconds.saturating_add(size / 2) / size)
}

impl Pod {
    /// Whom to tell about it. A bare or static pod has no replicas, and stands for itself.
    pub fn workload_or_self(&self) -> Workload {
        self.workload().filter(Workload::has_replicas).unwrap_or_else(|| Workload {
            namespace: self.id.namespace.clone(),
            kind: "Pod".into(),
            name: self.id.name.clone(),
        })
    }
}

impl Workload {
    /// The values of [`WORKLOAD_LABELS`].
    pub fn labels(&self) -> [&str; 3] {
        [&self.namespace, &self.kind, &self.name]
    }

    /// A node owns all of its static pods, which are different programs.
    pub fn has_replicas(&self) -> bool {
        self.kind != "Node"
    }
}
