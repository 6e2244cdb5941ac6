//! PodIncident: the copy of an EvictionRecord that the pod's owner may read.
//!
//! It is a kind of its own, since a client that lists the records of every namespace would count a
//! second EvictionRecord as a second eviction.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EvictionRecordSpec, EvictionRecordStatus, Picture};

/// One thing that happened to one pod of this namespace. Immutable.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "bailiff.dev",
    version = "v1alpha1",
    kind = "PodIncident",
    namespaced,
    status = "EvictionRecordStatus",
    category = "bailiff",
    doc = "A copy of an EvictionRecord in the pod's namespace. It tells nothing of other namespaces' pods.",
    selectable = ".spec.nodeName",
    selectable = ".spec.pod.name",
    printcolumn(name = "Action", type_ = "string", json_path = ".spec.action"),
    printcolumn(name = "Pod", type_ = "string", json_path = ".spec.pod.name"),
    printcolumn(name = "Source", type_ = "string", json_path = ".spec.source"),
    printcolumn(name = "Outcome", type_ = "string", json_path = ".status.outcome"),
    printcolumn(name = "Age", type_ = "date", json_path = ".spec.time"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".spec.reason", priority = 1)
)]
#[serde(transparent)]
pub struct PodIncidentSpec(EvictionRecordSpec);

impl PodIncidentSpec {
    /// `reason` takes the place of the record's own, which may name any pod.
    pub fn of(record: &EvictionRecordSpec, reason: String) -> Self {
        let picture = record.picture.clone().map(Picture::for_owner);
        Self(EvictionRecordSpec { reason, picture, ..record.clone() }.fitted())
    }
}
