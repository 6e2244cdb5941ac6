//! A kubelet's eviction settings as written, and their names in each spelling.

use std::collections::BTreeMap;

use anyhow::bail;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::api::{PolicyError, parse_duration, read_strictly};
use crate::model::clipped;

/// Values by signal name.
pub type BySignal = BTreeMap<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    Hard,
    Soft,
    SoftGrace,
    MaxPodGrace,
    MinimumReclaim,
    Transition,
    EnforceAllocatable,
    MergeDefaults,
}

impl Setting {
    const FIELDS: [(Self, &str); 8] = [
        (Self::Hard, "evictionHard"),
        (Self::Soft, "evictionSoft"),
        (Self::SoftGrace, "evictionSoftGracePeriod"),
        (Self::MaxPodGrace, "evictionMaxPodGracePeriod"),
        (Self::MinimumReclaim, "evictionMinimumReclaim"),
        (Self::Transition, "evictionPressureTransitionPeriod"),
        (Self::EnforceAllocatable, "enforceNodeAllocatable"),
        (Self::MergeDefaults, "mergeDefaultEvictionSettings"),
    ];

    /// Adds the setting to a configuration. It may be there already, but not with another value.
    pub fn put_in(self, fields: &mut Map<String, Value>, value: Value) -> anyhow::Result<()> {
        let field = self.field();
        if let Some(earlier) = fields.get(field).filter(|earlier| **earlier != value) {
            let [earlier, value] = [earlier, &value].map(Value::to_string);
            let [earlier, value] = [&earlier, &value].map(|it| clipped(it, 200));
            bail!("holds two different answers for {field}: {earlier} and {value}");
        }
        fields.insert(field.into(), value);
        Ok(())
    }

    /// Its name in a KubeletConfiguration.
    pub fn field(self) -> &'static str {
        Self::FIELDS[self as usize].1
    }

    /// Tools write `eviction-hard`, `kubelet_eviction_hard` or `evictionMaxPodGracePeriodSeconds`.
    pub fn named(key: &str) -> Option<Self> {
        let key = letters(key);
        let key = key.strip_suffix("seconds").unwrap_or(&key);
        let found = Self::FIELDS.iter().find(|(_, field)| key.ends_with(&letters(field)));
        found.map(|(setting, _)| *setting)
    }

    /// Whether a text is worth a closer look.
    pub fn may_be_in(text: &str) -> bool {
        let text = letters(text);
        ["eviction", "kubeletconfiguration", "enforcenodeallocatable"]
            .iter()
            .any(|it| text.contains(it))
    }
}

/// A name without its case and punctuation.
pub fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a KubeletConfiguration")]
pub struct KubeletSettings {
    pub eviction_hard: Option<BySignal>,
    pub eviction_soft: Option<BySignal>,
    pub eviction_soft_grace_period: Option<BySignal>,
    pub eviction_max_pod_grace_period: Option<i32>,
    pub eviction_minimum_reclaim: Option<BySignal>,
    pub eviction_pressure_transition_period: Option<String>,
    pub merge_default_eviction_settings: Option<bool>,
    pub enforce_node_allocatable: Option<Vec<String>>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl KubeletSettings {
    /// From a KubeletConfiguration, in which the kubelet takes each name only as it is spelt.
    pub fn read(configuration: &Value) -> Result<Self, PolicyError> {
        let mut settings: Self = read_strictly(configuration)?;
        let keys = configuration.as_object().into_iter().flat_map(|fields| fields.keys());
        for key in keys.filter(|key| key.to_lowercase().starts_with("evict")) {
            if !Setting::FIELDS.iter().any(|(_, field)| field == key) {
                let key = clipped(key, 100);
                settings
                    .warnings
                    .push(format!("{key:?} is no field of the kubelet's, and was ignored"));
            }
        }
        // In the file, unlike the flag, zero stands for the default.
        settings
            .eviction_pressure_transition_period
            .take_if(|period| parse_duration(period).is_ok_and(|period| period.is_zero()));
        Ok(settings)
    }
}

/// Only what is set.
impl std::fmt::Display for KubeletSettings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let all = serde_json::json!(self);
        let set = all.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let set: Vec<_> = set.map(|(name, value)| format!("{name}: {value}")).collect();
        f.write_str(&if set.is_empty() { "the defaults".into() } else { set.join(", ") })
    }
}
