//! EvictionPause: the stop button.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{LabelSelector, NameKind, raw_selector_matches};

/// What to pause. With neither nodeSelector nor policy, everything.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "bailiff.dev",
    version = "v1alpha1",
    kind = "EvictionPause",
    category = "bailiff",
    doc = "Stops evictions for as long as it exists. Agents still report their victims, as in DryRun.",
    printcolumn(name = "Policy", type_ = "string", json_path = ".spec.policy"),
    printcolumn(name = "Nodes", type_ = "string", json_path = ".spec.nodeSelector"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".spec.reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EvictionPauseSpec {
    /// Why, for whoever finds the pause.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub reason: Option<String>,
    /// Pause only these nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<LabelSelector>,
    /// Pause only the nodes that this EvictionPolicy governs.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = NameKind::Object.limits())]
    pub policy: Option<String>,
}

/// Whether a raw EvictionPause stops a node with these labels, governed by the policy so named.
/// A pause errs on the side of stopping: one that cannot be understood applies.
pub fn pause_applies(
    pause: &Value,
    node_labels: &BTreeMap<String, String>,
    policy: Option<&str>,
) -> bool {
    let understood = || {
        let spec = EvictionPauseSpec::deserialize(&pause["spec"]).ok()?;
        let selected = raw_selector_matches(&pause["spec"]["nodeSelector"], node_labels)?;
        let Some(named) = spec.policy else { return Some(selected) };
        NameKind::Object.check("policy", &named).ok()?;
        Some(selected && policy == Some(&named))
    };
    understood().unwrap_or(true)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn applies(spec: Value, policy: Option<&str>) -> bool {
        pause_applies(&json!({"spec": spec}), &[("pool".into(), "batch".into())].into(), policy)
    }

    #[test]
    fn both_the_selector_and_the_policy_must_match() {
        let pool = |name| json!({"matchLabels": {"pool": name}});
        assert!(applies(json!({}), None));
        assert!(applies(json!({"nodeSelector": pool("batch"), "policy": "a"}), Some("a")));
        assert!(!applies(json!({"nodeSelector": pool("web"), "policy": "a"}), Some("a")));
        assert!(!applies(json!({"nodeSelector": pool("batch"), "policy": "a"}), Some("b")));
        assert!(!applies(json!({"policy": "a"}), None));
    }

    #[test]
    fn a_pause_that_is_not_understood_applies() {
        for spec in [
            json!(null),
            json!("stop"),
            json!({"policy": ""}),
            json!({"policy": 7}),
            json!({"policy": "other", "alsoNodes": ["a"]}),
            json!({"policy": "other", "nodeSelector": {}}),
            json!({"nodeSelector": {"pool": "web"}}),
        ] {
            assert!(applies(spec.clone(), Some("a")), "{spec}");
        }
    }
}
