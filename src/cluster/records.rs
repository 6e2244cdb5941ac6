//! Writes EvictionRecords from a bounded queue, reads them, and deletes them.

use std::collections::HashMap;

use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DeleteParams, DynamicObject, ListParams};
use kube::{Api, Client, ResourceExt};
use serde::Deserialize;

use super::outbox::Outbox;
use super::{CallError, create_patiently, delete_if_there, each_listed};
use crate::api::{EvictionRecord, EvictionRecordSpec, EvictionRecordStatus, RecordedAction};
use crate::model::Record;

pub const RECORDS_PER_NODE: usize = 100;
const MOST_RECORDS: usize = 10_000;

/// The records in bailiff's namespace.
#[derive(Clone)]
pub struct RecordStore(Api<DynamicObject>);

impl RecordStore {
    pub fn new(client: &Client, namespace: &str) -> Self {
        let kind = ApiResource::erase::<EvictionRecord>(&());
        Self(Api::namespaced_with(client.clone(), namespace, &kind))
    }

    pub fn api(&self) -> Api<DynamicObject> {
        self.0.clone()
    }

    /// `None` for one that a later version wrote and this one cannot read.
    pub fn read(object: &DynamicObject) -> Option<EvictionRecordSpec> {
        EvictionRecordSpec::deserialize(&object.data["spec"]).ok()
    }

    /// The same with its name and status. It also reads a PodIncident.
    pub fn read_whole(object: &DynamicObject) -> Option<Record> {
        let status = EvictionRecordStatus::deserialize(&object.data["status"]).unwrap_or_default();
        Some(Record { name: object.name_any(), spec: Self::read(object)?, status })
    }

    /// Deletes those written before `oldest`, and the oldest where a node or the cluster has too many.
    pub async fn prune(&self, node: Option<&str>, oldest: Timestamp) -> Result<(), CallError> {
        let field_selector = node.map(|node| format!("spec.nodeName={node}"));
        let mut all = Vec::new();
        each_listed(&self.0, ListParams { field_selector, ..ListParams::default() }, |record| {
            let is_done = |it: &EvictionRecordSpec| it.action == RecordedAction::Evicted;
            all.push(Kept {
                is_weighty: Self::read(&record)
                    .is_none_or(|it| is_done(&it) || !it.is_of_own_limit()),
                written: record.creation_timestamp().map_or(Timestamp::MAX, |time| time.0),
                name: record.name_any(),
                node: record.data["spec"]["nodeName"].as_str().unwrap_or_default().into(),
            });
        })
        .await?;
        for name in surplus(all, oldest) {
            delete_if_there(&self.0, &name, &DeleteParams::default()).await?;
        }
        Ok(())
    }

    async fn write(&self, name: &str, spec: &EvictionRecordSpec) -> Result<(), CallError> {
        let kind = ApiResource::erase::<EvictionRecord>(&());
        let record = DynamicObject::new(name, &kind).data(serde_json::json!({"spec": spec}));
        create_patiently(&self.0, &record).await
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kept {
    /// Warnings and kills at pods' own limits can be many, so they go first.
    is_weighty: bool,
    written: Timestamp,
    name: String,
    node: String,
}

fn surplus(mut all: Vec<Kept>, oldest: Timestamp) -> Vec<String> {
    all.sort();
    let (mut per_node, mut total, mut surplus) = (HashMap::new(), 0, Vec::new());
    for Kept { written, name, node, .. } in all.into_iter().rev() {
        let of_node = per_node.entry(node).or_insert(0);
        if written >= oldest && *of_node < RECORDS_PER_NODE && total < MOST_RECORDS {
            (*of_node, total) = (*of_node + 1, total + 1);
        } else {
            surplus.push(name);
        }
    }
    surplus
}

/// The same for the same happening, so that a retry or a restarted agent writes no twin.
fn name(key: &str, spec: &EvictionRecordSpec) -> String {
    let plain = |text: &str| String::from_iter(text.chars().filter(char::is_ascii_alphanumeric));
    let key: Vec<_> = key.split('-').map(plain).collect();
    format!("{}-{}-{}", spec.action.name(), key.join("-"), plain(&spec.pod.uid))
        .to_ascii_lowercase()
}

#[derive(Clone)]
pub struct Records(Outbox<(String, EvictionRecordSpec)>);

impl Records {
    /// For an agent, which may have no controller to prune after it.
    pub fn of_own_node(
        store: RecordStore,
        on_error: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        Self::start(store, 1, true, on_error)
    }

    /// For the controller. Listing after each write would make the cost of a burst quadratic.
    pub fn of_all_nodes(
        store: RecordStore,
        writers: usize,
        on_error: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        Self::start(store, writers, false, on_error)
    }

    fn start(
        store: RecordStore,
        writers: usize,
        prunes: bool,
        on_error: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        let write = move |(name, spec): (String, EvictionRecordSpec)| {
            let store = store.clone();
            async move {
                let failed = |verb, error| format!("cannot {verb} an EvictionRecord: {error}");
                store.write(&name, &spec).await.map_err(|error| failed("keep", error))?;
                if prunes {
                    let pruned = store.prune(Some(&spec.node_name), Timestamp::MIN).await;
                    pruned.map_err(|error| failed("prune", error))?;
                }
                Ok(())
            }
        };
        Self(Outbox::start("an EvictionRecord", writers, write, on_error))
    }

    pub fn keep(&self, spec: EvictionRecordSpec) {
        self.keep_as(&spec.time.0.as_second().to_string(), spec);
    }

    /// For what may be seen at two different times. `key` tells it from the pod's other records.
    pub fn keep_as(&self, key: &str, spec: EvictionRecordSpec) {
        self.0.post((name(key, &spec), spec));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn surplus_of(nodes: impl Iterator<Item = usize>, oldest: i64) -> Vec<String> {
        let at = |second| Timestamp::from_second(second).unwrap();
        let kept = |(second, node): (i64, usize)| Kept {
            is_weighty: true,
            written: at(second),
            name: second.to_string(),
            node: node.to_string(),
        };
        surplus((0..).zip(nodes).map(kept).collect(), at(oldest))
    }

    #[test]
    fn the_oldest_go_by_age_by_node_and_in_all() {
        assert_eq!(surplus_of(0..3, 2), ["1", "0"]);
        let noisy = [7].into_iter().chain([8; RECORDS_PER_NODE + 1]);
        assert_eq!(surplus_of(noisy, 0), ["1"]);
        assert_eq!(surplus_of(0..=MOST_RECORDS, 0), ["0"]);
    }

    #[test]
    fn kills_at_pods_own_limits_push_out_no_other_record() {
        let kept = |second: usize| Kept {
            is_weighty: second == 0,
            written: Timestamp::from_second(second as i64).unwrap(),
            name: second.to_string(),
            node: "a".into(),
        };
        assert_eq!(surplus((0..=RECORDS_PER_NODE).map(kept).collect(), Timestamp::MIN), ["1"]);
    }
}
