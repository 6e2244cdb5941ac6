//! A policy's methods for particular kinds of pod, and the rules they obey.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::container_limits::ONLY_FOR_LIMITS;
use super::rules::MAX_NAMESPACES;
use crate::api::{
    KatalystQosLevel, LabelSelector, Method, NameKind, PolicyError, QosClass, at_most, cel,
};

pub const MAX_RULES: usize = 16;
const MAX_QOS_CLASSES: usize = 3;
const MAX_QOS_LEVELS: usize = 4;

const NO_PODS: &str = "needs podSelector, namespaces, qosClasses or katalystQosLevels; \
                       for all pods, set the method of the level or the plugin";
const NO_METHOD: &str = "needs a method in soft or hard, as in {soft: Delete}";
const EMPTY_LIST: &str = "is empty, so it matches no pod; to match all, leave it out";

/// The methods for the pods that match. Every field that selects pods must match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a map such as {qosClasses: [BestEffort], soft: Delete}"
)]
#[schemars(extend("x-kubernetes-validations" = rules()))]
pub struct PodMethodSpec {
    /// Selects pods by their labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<LabelSelector>,
    /// Selects the pods in these namespaces.
    #[schemars(length(min = 1, max = MAX_NAMESPACES), extend("items" = NameKind::Namespace.schema()))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<String>>,
    /// Selects the pods of these Kubernetes QoS classes.
    #[schemars(length(min = 1, max = MAX_QOS_CLASSES))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub qos_classes: Option<Vec<QosClass>>,
    /// Selects pods by the annotation, or else the label, katalyst.kubewharf.io/qos_level. A pod
    /// with neither is shared_cores.
    #[schemars(length(min = 1, max = MAX_QOS_LEVELS))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub katalyst_qos_levels: Option<Vec<KatalystQosLevel>>,
    /// The method at a soft level, for a plugin's soft proposal and for containerLimits. Kill and
    /// Restart apply only to memory and PID signals, and not under Suggest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soft: Option<Method>,
    /// The same at a hard level, and for a plugin's hard proposal. Absent leaves those as they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hard: Option<Method>,
}

pub fn check(all: &[PodMethodSpec]) -> Result<(), PolicyError> {
    at_most("podMethods", all.len(), MAX_RULES)?;
    all.iter().enumerate().try_for_each(|(index, rule)| {
        check_rule(rule).map_err(|error| error.under(&format!("podMethods[{index}]")))
    })
}

fn check_rule(rule: &PodMethodSpec) -> Result<(), PolicyError> {
    if let Some(selector) = &rule.pod_selector {
        selector.compile().map_err(|error| error.under("podSelector"))?;
    }
    let lists = [
        ("namespaces", rule.namespaces.as_ref().map(Vec::len), MAX_NAMESPACES),
        ("qosClasses", rule.qos_classes.as_ref().map(Vec::len), MAX_QOS_CLASSES),
        ("katalystQosLevels", rule.katalyst_qos_levels.as_ref().map(Vec::len), MAX_QOS_LEVELS),
    ];
    for (path, entries, limit) in lists {
        if entries == Some(0) {
            return Err(PolicyError::new(path, EMPTY_LIST));
        }
        at_most(path, entries.unwrap_or(0), limit)?;
    }
    NameKind::Namespace.check_all("namespaces", rule.namespaces.as_deref().unwrap_or_default())?;
    for (path, method) in [("soft", rule.soft), ("hard", rule.hard)] {
        if method == Some(Method::Terminate) {
            return Err(PolicyError::new(path, ONLY_FOR_LIMITS));
        }
    }
    // The API server may have dropped a misspelt field, and the rule must not then match every pod.
    if rule.pod_selector.is_none() && lists.iter().all(|(_, entries, _)| entries.is_none()) {
        Err(PolicyError::new("", NO_PODS))
    } else if rule.soft.or(rule.hard).is_none() {
        Err(PolicyError::new("", NO_METHOD))
    } else {
        Ok(())
    }
}

fn rules() -> [Value; 2] {
    let selects = "has(self.podSelector) || has(self.namespaces) || has(self.qosClasses)
                   || has(self.katalystQosLevels)";
    [cel::rule(selects, NO_PODS), cel::rule("has(self.soft) || has(self.hard)", NO_METHOD)]
}
