//! Deletes the records, and their copies, that are too old or too many.

use std::cmp::Reverse;
use std::collections::HashMap;

use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams};
use kube::core::{NotUsed, Object};
use kube::{Api, ResourceExt};
use serde::Deserialize;

use super::{RecordStore, kind, pod_incidents_in};
use crate::api::{CONTAINER_LIMITS, EvictionRecord, NameKind, PodIncident};
use crate::cluster::{CallError, delete_if_there, each_listed};

pub const RECORDS_PER_NODE: usize = 100;
/// This many of a node's unimportant records compete by age alone. Otherwise a node that is full of
/// important ones would lose each new record at once.
const NEWEST_UNIMPORTANT: usize = 20;
pub const MOST_RECORDS: usize = 10_000;
/// A whole page is in memory at once, with its pictures.
const AGENTS_PAGE: u32 = 25;

/// What pruning needs of a record of any version.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct PruneFields {
    action: String,
    node_name: String,
    source: String,
    resource: Option<String>,
    pod: PrunePodFields,
    suggestion: PruneSuggestionFields,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct PrunePodFields {
    namespace: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct PruneSuggestionFields {
    decision: Option<String>,
}

impl PruneFields {
    /// Unimportant records are deleted first, since there can be very many: warnings and kills at
    /// pods' own limits, and suggestions that nobody decided.
    fn is_important(&self) -> bool {
        match self.action.as_str() {
            "WouldEvict" | "Suggested" => self.source != CONTAINER_LIMITS,
            "OOMKilled" => self.resource.is_some(),
            "Expired" | "Withdrawn" | "Failed" => self.suggestion.decision.is_some(),
            _ => true,
        }
    }
}

impl RecordStore {
    /// Deletes those written before `oldest`, and the oldest where a node or the cluster has too many.
    pub async fn prune(&self, node: Option<&str>, oldest: Timestamp) -> Result<(), CallError> {
        let api =
            Api::namespaced_with(self.client.clone(), &self.namespace, &kind::<EvictionRecord>());
        let params = ListParams {
            field_selector: node.map(|node| format!("spec.nodeName={node}")),
            limit: node.map(|_| AGENTS_PAGE),
            ..ListParams::default()
        };
        let mut copies = Ok(());
        for record in surplus(list(&api, params).await?, oldest) {
            // The copy first, since only its record leads to it. Its failure must not keep any record.
            copies = copies.and(self.delete_copy(&record).await);
            delete_if_there(&self.api(), &record.name, &DeleteParams::default()).await?;
        }
        copies
    }

    /// Like `prune`, for the copies. It finds those whose records someone else has deleted.
    pub async fn prune_copies(&self, oldest: Timestamp) -> Result<(), CallError> {
        let api = Api::all_with(self.client.clone(), &kind::<PodIncident>());
        let mut result = Ok(());
        for copy in surplus(list(&api, ListParams::default()).await?, oldest) {
            match self.delete_copy(&copy).await {
                Err(error) if error.is_transient() => return Err(error),
                // One namespace's webhook must not keep the copies in the others.
                deleted => result = result.and(deleted),
            }
        }
        result
    }

    async fn delete_copy(&self, of: &StoredRecord) -> Result<(), CallError> {
        // The name goes into a path, and a record's author may write any text there.
        if NameKind::Namespace.check("", &of.pod_namespace).is_err() {
            return Ok(());
        }
        let copies = pod_incidents_in(&self.client, &of.pod_namespace);
        delete_if_there(&copies, &of.name, &DeleteParams::default()).await
    }
}

async fn list(
    api: &Api<Object<PruneFields, NotUsed>>,
    params: ListParams,
) -> Result<Vec<StoredRecord>, CallError> {
    let mut all = Vec::new();
    each_listed(api, params, |record| {
        let is_copy = record.types.as_ref().is_some_and(|it| it.kind == "PodIncident");
        all.push(StoredRecord {
            is_important: record.spec.is_important(),
            written: record.creation_timestamp().map_or(Timestamp::MAX, |time| time.0),
            name: record.name_any(),
            pod_namespace: (record.namespace().filter(|_| is_copy))
                .unwrap_or(record.spec.pod.namespace),
            node: record.spec.node_name,
        });
    })
    .await?;
    Ok(all)
}

struct StoredRecord {
    is_important: bool,
    written: Timestamp,
    name: String,
    pod_namespace: String,
    node: String,
}

fn surplus(mut all: Vec<StoredRecord>, oldest: Timestamp) -> Vec<StoredRecord> {
    all.sort_by(|a, b| (b.written, &b.name).cmp(&(a.written, &a.name)));
    let mut surplus = Vec::from_iter(all.extract_if(.., |it| it.written < oldest));
    // Each of these stable sorts puts first what is kept first.
    let mut seen = HashMap::new();
    let mut ranked = Vec::from_iter(
        all.into_iter()
            .map(|it| (!it.is_important && count(&mut seen, &it) > NEWEST_UNIMPORTANT, it)),
    );
    ranked.sort_by_key(|(goes_first, _)| *goes_first);
    let (mut all, mut seen) = (Vec::from_iter(ranked.into_iter().map(|it| it.1)), HashMap::new());
    surplus.extend(all.extract_if(.., |it| count(&mut seen, it) > RECORDS_PER_NODE));
    all.sort_by_key(|it| (!it.is_important, Reverse(it.written)));
    surplus.extend(all.into_iter().skip(MOST_RECORDS));
    surplus
}

/// Counts the record for its node, and gives the count so far.
fn count(by_node: &mut HashMap<String, usize>, record: &StoredRecord) -> usize {
    *by_node.entry(record.node.clone()).and_modify(|count| *count += 1).or_insert(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(all: Vec<StoredRecord>) -> Vec<String> {
        all.into_iter().map(|it| it.name).collect()
    }

    fn surplus_of(nodes: impl Iterator<Item = usize>, oldest: i64) -> Vec<String> {
        let at = |second| Timestamp::from_second(second).unwrap();
        let stored = |(second, node): (i64, usize)| StoredRecord {
            is_important: true,
            written: at(second),
            name: second.to_string(),
            pod_namespace: "shop".into(),
            node: node.to_string(),
        };
        names(surplus((0..).zip(nodes).map(stored).collect(), at(oldest)))
    }

    #[test]
    fn the_oldest_go_by_age_by_node_and_in_all() {
        assert_eq!(surplus_of(0..3, 2), ["1", "0"]);
        let noisy = [7].into_iter().chain([8; RECORDS_PER_NODE + 1]);
        assert_eq!(surplus_of(noisy, 0), ["1"]);
        assert_eq!(surplus_of(0..=MOST_RECORDS, 0), ["0"]);
    }

    #[test]
    fn a_node_that_is_full_of_important_records_keeps_the_newest_of_the_others() {
        let stored = |second: usize| StoredRecord {
            is_important: second < RECORDS_PER_NODE,
            written: Timestamp::from_second(second as i64).unwrap(),
            name: second.to_string(),
            pod_namespace: "shop".into(),
            node: "a".into(),
        };
        let gone =
            |more: usize| names(surplus((0..100 + more).map(stored).collect(), Timestamp::MIN));
        assert_eq!(gone(1), ["0"]);
        assert_eq!(gone(21)[18..], ["1", "0", "100"]);
    }

    #[test]
    fn kills_at_pods_own_limits_push_out_no_other_record() {
        let stored = |second: usize| StoredRecord {
            is_important: second == 0,
            written: Timestamp::from_second(second as i64).unwrap(),
            name: second.to_string(),
            pod_namespace: "shop".into(),
            node: "a".into(),
        };
        let all = (0..=RECORDS_PER_NODE).map(stored).collect();
        assert_eq!(names(surplus(all, Timestamp::MIN)), ["1"]);
    }
}
