//! Eviction records: how well each candidate's workload could bear an eviction.

use std::collections::BTreeSet;

use futures::future::BoxFuture;

use super::{NodeSnapshot, wire};
use crate::model::{Budget, Pod};

const WINDOW_SECONDS: i64 = 600;
const WINDOWS: i64 = 6;

/// Where the budgets come from. Asked only while a threshold is met, so a calm node reads none.
pub trait BudgetSource: Send + Sync {
    fn of(&self, namespaces: BTreeSet<String>) -> BoxFuture<'_, Result<Vec<Budget>, String>>;
}

pub fn records(
    snapshot: &NodeSnapshot,
    pods: &[&Pod],
    budgets: &[Budget],
) -> Vec<wire::EvictionRecord> {
    let record = |pod: &&Pod| {
        let budget = budgets
            .iter()
            .filter(|budget| budget.covers(pod))
            .min_by_key(|budget| budget.disruptions_allowed);
        let status = |field: fn(&Budget) -> i32| budget.map_or(0, field);
        wire::EvictionRecord {
            uid: pod.uid().to_string(),
            has_pdb: budget.is_some(),
            buckets: Some(buckets(snapshot, pod)),
            disruptions_allowed: status(|budget| budget.disruptions_allowed),
            current_healthy: status(|budget| budget.current_healthy),
            desired_healthy: status(|budget| budget.desired_healthy),
            expected_pods: status(|budget| budget.expected_pods),
        }
    };
    pods.iter().map(record).collect()
}

/// Equal windows that end with the snapshot.
fn buckets(snapshot: &NodeSnapshot, pod: &Pod) -> wire::Buckets {
    let workload = pod.workload();
    let own = snapshot.evictions.iter().filter(|(evicted, _)| Some(evicted) == workload.as_ref());
    let ages: Vec<_> =
        own.map(|(_, at)| snapshot.at.duration_since(*at).as_secs() as i64).collect();
    let now = snapshot.since_epoch().as_secs() as i64;
    let bucket = |back: i64| wire::Bucket {
        time: now - (back + 1) * WINDOW_SECONDS,
        duration: WINDOW_SECONDS,
        count: ages.iter().filter(|&age| age / WINDOW_SECONDS == back).count() as i64,
    };
    wire::Buckets { list: (0..WINDOWS).rev().map(bucket).collect() }
}
