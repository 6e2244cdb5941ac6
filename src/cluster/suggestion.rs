//! Reads and patches EvictionSuggestions, malformed ones too.

use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{CallError, ObjectId, timed};
use crate::api::{
    EvictionSuggestion, EvictionSuggestionSpec, EvictionSuggestionStatus, Phase, read_strictly,
};
use crate::model::PodRef;

/// The label of the suggestions that an agent files.
pub const BY_AGENT: (&str, &str) = ("app.kubernetes.io/managed-by", "bailiff-agent");

pub fn suggestions_in(client: &Client, namespace: &str) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), namespace, &ApiResource::erase::<EvictionSuggestion>(&()))
}

/// A suggestion at one resourceVersion.
#[derive(Clone, Debug, PartialEq)]
pub struct Suggestion {
    pub id: ObjectId,
    pub version: u64,
    pub created: Timestamp,
    /// Whether an agent filed it, and so renews and withdraws it.
    pub by_agent: bool,
    /// The error says why it cannot be read.
    pub spec: Result<EvictionSuggestionSpec, String>,
    pub status: EvictionSuggestionStatus,
    /// The field manager that wrote `decision`, and when.
    pub decided_through: Option<(String, Timestamp)>,
}

impl From<&DynamicObject> for Suggestion {
    fn from(object: &DynamicObject) -> Self {
        let (spec, status) = (&object.data["spec"], &object.data["status"]);
        let spec = read_strictly(spec).map_err(|error| error.under("spec"));
        let (spec, status) = match read_strictly::<Option<_>>(status) {
            Ok(status) => (spec, status.unwrap_or_default()),
            Err(error) => {
                let phase = Phase::deserialize(&status["phase"]).unwrap_or_default();
                (
                    Err(error.under("status")),
                    EvictionSuggestionStatus { phase, ..Default::default() },
                )
            }
        };
        let decided_through = object.managed_fields().iter().find_map(|entry| {
            entry.fields_v1.as_ref()?.0["f:status"].get("f:decision")?;
            Some((entry.manager.clone()?, entry.time.as_ref()?.0))
        });
        Self {
            id: ObjectId::of(object),
            version: object.resource_version().and_then(|text| text.parse().ok()).unwrap_or(0),
            created: object.creation_timestamp().map_or(Timestamp::UNIX_EPOCH, |time| time.0),
            by_agent: object.labels().get(BY_AGENT.0).is_some_and(|by| by == BY_AGENT.1),
            spec: spec.map_err(|error| error.to_string()),
            status,
            decided_through,
        }
    }
}

impl Suggestion {
    pub fn phase(&self) -> Phase {
        self.status.phase
    }

    pub fn pod(&self) -> Option<PodRef> {
        let pod = &self.spec.as_ref().ok()?.pod;
        let namespace = self.id.namespace.clone();
        Some(PodRef { namespace, name: pod.name.clone(), uid: pod.uid.as_str().into() })
    }

    /// Merges `fields` into the status. It ends in a 409 if the suggestion has changed since this version.
    pub async fn patch_status(
        &self,
        client: &Client,
        manager: &str,
        fields: Value,
    ) -> Result<Self, CallError> {
        let patch = Patch::Merge(
            json!({"metadata": {"resourceVersion": self.version.to_string()}, "status": fields}),
        );
        let params = PatchParams { field_manager: Some(manager.into()), ..PatchParams::default() };
        let api = suggestions_in(client, &self.id.namespace);
        Ok(Self::from(&timed(api.patch_status(&self.id.name, &params, &patch)).await?))
    }
}
