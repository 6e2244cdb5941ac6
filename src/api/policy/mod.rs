//! EvictionPolicy: its fields, their defaults, the rules they obey and the files it comes in.

mod checks;
mod container_limits;
mod coverage;
mod defaults;
mod duration_range;
mod eviction_notice;
mod file;
mod interruptions;
mod merge;
mod plugin;
mod pod_methods;
mod rules;
mod spec;
mod suggest_only;
#[cfg(test)]
mod tests;
mod throttle;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kube::Resource;
use kube::api::ObjectMeta;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

pub use self::container_limits::{CONTAINER_LIMITS, ContainerLimitsSpec};
pub use self::coverage::*;
pub use self::defaults::default_eviction_notice;
pub use self::eviction_notice::EvictionNoticeSpec;
pub use self::file::*;
pub use self::interruptions::InterruptionsSpec;
pub use self::plugin::{PluginSpec, check_plugin_name};
pub use self::pod_methods::PodMethodSpec;
pub use self::spec::*;
pub use self::throttle::ThrottleSpec;
use super::{EffectivePolicy, NameKind, PluginPolicy, PolicyError, raw_selector, read_strictly};

/// The derived `Deserialize` would let a field beside `spec` pass unnoticed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "an EvictionPolicy")]
struct Envelope {
    api_version: Option<String>,
    kind: Option<String>,
    metadata: ObjectMeta,
    spec: EvictionPolicySpec,
    #[serde(default, rename = "status")]
    _status: serde::de::IgnoredAny,
}

impl EvictionPolicy {
    /// Reads a raw object, and refuses unknown fields. [`Self::effective`] checks the rest.
    pub fn from_value(value: Value) -> Result<Self, PolicyError> {
        let Envelope { api_version, kind, metadata, spec, .. } = read_strictly(&value)?;
        for (path, written, expected) in
            [("apiVersion", api_version, Self::api_version(&())), ("kind", kind, Self::kind(&()))]
        {
            if let Some(written) = written.filter(|written| *written != expected) {
                return Err(PolicyError::new(path, format!("must be {expected}, not {written:?}")));
            }
        }
        match &metadata.name {
            Some(name) => NameKind::Object.check("metadata.name", name)?,
            None => return Err(PolicyError::new("metadata.name", "is missing")),
        }
        Ok(Self { metadata, spec, status: None })
    }

    /// Validates the policy, and fills in what it inherits or leaves to the defaults.
    pub fn effective(&self) -> Result<EffectivePolicy, PolicyError> {
        let validated = || {
            checks::check_written(&self.spec)?;
            let effective = merge::merge(self.metadata.name.clone(), &self.spec);
            checks::check_merged(&self.spec, &effective)?;
            Ok(effective)
        };
        validated().map_err(|error: PolicyError| error.under("spec"))
    }
}

impl Default for EffectivePolicy {
    /// The built-in defaults, in `DryRun`.
    fn default() -> Self {
        merge::merge(None, &EvictionPolicySpec::default())
    }
}

impl EffectivePolicy {
    /// A plugin that the policy does not name has the defaults, in `DryRun`.
    pub fn plugin(&self, name: &str) -> PluginPolicy {
        let unnamed = || merge::merge_plugin(&Default::default(), &Default::default());
        self.plugins.get(name).copied().unwrap_or_else(unnamed)
    }
}

/// Which of these raw objects governs a node: the highest priority, then the first name.
///
/// An invalid policy can win, so that its nodes do not fall to a policy never meant for them. Its
/// priority counts as 0 if unreadable, and it selects no node if its selector is at fault.
pub fn winning_policy<'a>(
    policies: impl IntoIterator<Item = &'a Value>,
    node_labels: &BTreeMap<String, String>,
) -> Option<&'a Value> {
    let selects = |policy: &&Value| selector_of(policy).is_some_and(|it| it.matches(node_labels));
    policies.into_iter().filter(selects).min_by_key(|policy| rank(policy))
}

/// `None` if it is at fault.
fn selector_of(policy: &Value) -> Option<Selector> {
    raw_selector(&policy["spec"]["nodeSelector"]).filter(|_| policy["spec"].is_object())
}

/// The least wins.
fn rank(policy: &Value) -> (Reverse<i64>, Option<&str>) {
    (Reverse(policy["spec"]["priority"].as_i64().unwrap_or(0)), policy["metadata"]["name"].as_str())
}
