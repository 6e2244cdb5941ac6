//! EvictionRecords, and their copies for the pods' owners: reading, writing and deleting them.

mod prune;
#[cfg(test)]
mod tests;
mod write;

use kube::api::{ApiResource, DynamicObject};
use kube::{Api, Client, Resource, ResourceExt};
pub use prune::RECORDS_PER_NODE;
use serde::Deserialize;
pub use write::{Ending, NewRecord, RecordId, Records};

use crate::api::{EvictionRecord, EvictionRecordSpec, EvictionRecordStatus, PodIncident};
use crate::model::Record;

/// The records in bailiff's namespace.
#[derive(Clone)]
pub struct RecordStore {
    client: Client,
    namespace: String,
}

impl RecordStore {
    pub fn new(client: &Client, namespace: &str) -> Self {
        Self { client: client.clone(), namespace: namespace.into() }
    }

    pub fn api(&self) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &kind::<EvictionRecord>())
    }

    /// `None` for one that a later version wrote and this one cannot read.
    pub fn read(object: &DynamicObject) -> Option<EvictionRecordSpec> {
        EvictionRecordSpec::deserialize(&object.data["spec"]).ok()
    }

    /// Like `read`, with the name and the status. It also reads a PodIncident.
    pub fn read_whole(object: &DynamicObject) -> Option<Record> {
        let status = EvictionRecordStatus::deserialize(&object.data["status"]).unwrap_or_default();
        Some(Record { name: object.name_any(), spec: Self::read(object)?, status })
    }
}

/// The copies of the records of one namespace's pods. Each has the name of its record.
pub fn pod_incidents_in(client: &Client, namespace: &str) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), namespace, &kind::<PodIncident>())
}

fn kind<K: Resource<DynamicType = ()>>() -> ApiResource {
    ApiResource::erase::<K>(&())
}
