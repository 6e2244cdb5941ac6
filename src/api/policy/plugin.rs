//! A policy's settings for one plugin, and the rules they obey.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{GoDuration, Method, Mode, NameKind, PolicyError, Signal, at_most, cel};

pub const MAX_NAMED: usize = 64;

const NO_KILL: &str = "a plugin cannot Kill or Restart; use Evict or Delete";
const SIGNAL_NAME: &str = "a plugin cannot have a signal's name";

/// What becomes of one plugin's proposals.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map; {} keeps the defaults")]
#[schemars(extend("x-kubernetes-validations" = rules()))]
pub struct PluginSpec {
    /// By default the policy's mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// Evict (the default) honours disruption budgets; Delete is graceful but ignores them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
    /// Caps the termination grace, whether the pod's own or the plugin's. By default no cap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_grace_period: Option<GoDuration>,
    /// How long a proposal that the plugin made only once stays valid. Default 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remember_for: Option<GoDuration>,
    /// Whether the pods that the plugin names at a soft threshold, where none is asked for, become
    /// soft proposals. Default false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soft_threshold_victims: Option<bool>,
    /// Whether the plugin may set a NoExecute taint under Enforce. Kubernetes then deletes every pod
    /// that does not tolerate it, whatever the exemptions, PDBs and rate limit. Default false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_no_execute: Option<bool>,
    /// Whether the plugin's reason is also written in the pod's namespace. Set it only for a plugin
    /// whose reasons name no other pod. Default false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub show_reason_to_owners: Option<bool>,
}

/// What a plugin may be called: its name appears wherever a signal's does.
pub fn check_plugin_name(path: &str, name: &str) -> Result<(), PolicyError> {
    NameKind::Plugin.check(path, name)?;
    Signal::from_name(name).map_or(Ok(()), |_| Err(PolicyError::new(path, SIGNAL_NAME)))
}

pub fn check(plugins: &BTreeMap<String, PluginSpec>) -> Result<(), PolicyError> {
    at_most("plugins", plugins.len(), MAX_NAMED)?;
    for (name, plugin) in plugins {
        check_plugin_name("plugins", name)?;
        let problem = match plugin.method {
            Some(Method::Kill | Method::Restart) => NO_KILL,
            Some(Method::Terminate) => super::container_limits::ONLY_FOR_LIMITS,
            Some(Method::Evict | Method::Delete) | None => continue,
        };
        return Err(PolicyError::new(&format!("plugins[{name}].method"), problem));
    }
    Ok(())
}

fn rules() -> [Value; 1] {
    [cel::rule_at(".method", "!has(self.method) || self.method in ['Evict', 'Delete']", NO_KILL)]
}

pub fn name_rules() -> [Value; 2] {
    let valid = format!("self.all(name, name.matches('{}'))", NameKind::Plugin.pattern());
    let signals = cel::list(Signal::ALL.map(Signal::name));
    [
        cel::rule(
            &valid,
            "not a valid plugin name: use up to 63 letters, digits, '-', '_' and '.'",
        ),
        cel::rule(&format!("self.all(name, !(name in {signals}))"), SIGNAL_NAME),
    ]
}
