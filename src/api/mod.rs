//! The `bailiff.dev/v1alpha1` API: custom resources, their values, defaults and validation.

mod amount;
mod approval;
pub mod cel;
mod documents;
mod duration;
mod effective;
mod error;
#[cfg(test)]
mod fuzz;
mod in_force;
mod maintenance;
mod names;
mod pause;
mod picture;
mod pod_incident;
mod policy;
mod qos;
mod quantity;
mod record;
mod selector;
mod signal;
mod suggestion;
mod threshold;

use std::collections::BTreeSet;

pub use amount::*;
pub use approval::*;
pub use documents::*;
pub use duration::*;
pub use effective::*;
pub use error::*;
pub use in_force::*;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use kube::CustomResourceExt;
pub use maintenance::*;
pub use names::*;
pub use pause::*;
pub use picture::*;
pub use pod_incident::*;
pub use policy::*;
pub use qos::*;
pub use quantity::*;
pub use record::*;
pub use selector::*;
use serde_json::Value;
pub use signal::*;
pub use suggestion::*;
pub use threshold::*;

/// Every CustomResourceDefinition that bailiff needs.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let mut crds = vec![
        EvictionPolicy::crd(),
        EvictionPause::crd(),
        EvictionSuggestion::crd(),
        ApprovalPolicy::crd(),
        NodeMaintenance::crd(),
        EvictionRecord::crd(),
        PodIncident::crd(),
    ];
    let versions = crds.iter_mut().flat_map(|crd| &mut crd.spec.versions);
    versions
        .filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
        .for_each(make_null_absent);
    crds
}

/// Every field of a CRD, such as `spec.signals.*.soft`, where `*` is any entry of a map or a list.
pub fn field_paths(crd: &CustomResourceDefinition) -> BTreeSet<String> {
    let versions = crd.spec.versions.iter();
    let schemas = versions.filter_map(|it| it.schema.as_ref()?.open_api_v3_schema.as_ref());
    schemas.flat_map(|schema| paths_in(&serde_json::json!(schema))).collect()
}

/// The same for any JSON schema.
pub fn paths_in(schema: &Value) -> BTreeSet<String> {
    let named = schema["properties"].as_object().into_iter().flatten();
    let entries = [&schema["items"], &schema["additionalProperties"]].into_iter();
    let parts = (named.map(|(name, part)| (name.as_str(), part)))
        .chain(entries.filter(|it| it.is_object()).map(|part| ("*", part)));
    let with_those_below = |(name, part): (&str, _)| {
        let below: Vec<_> = paths_in(part).iter().map(|path| format!("{name}.{path}")).collect();
        below.into_iter().chain([name.to_owned()])
    };
    parts.flat_map(with_those_below).collect()
}

/// The API server drops a null from a field that is not nullable, as from those of built-in kinds.
/// It would keep one in a nullable field, and refuse one in a nullable enum.
fn make_null_absent(schema: &mut JSONSchemaProps) {
    schema.nullable = None;
    if let Some(values) = &mut schema.enum_ {
        values.retain(|value| !value.0.is_null());
    }
    schema.properties.iter_mut().flat_map(|fields| fields.values_mut()).for_each(make_null_absent);
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        make_null_absent(item);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(entry)) = &mut schema.additional_properties {
        make_null_absent(entry);
    }
}
