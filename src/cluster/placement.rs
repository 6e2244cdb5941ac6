//! The nodes that a pod's selector, affinity and tolerations admit.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    NodeSelectorRequirement, NodeSelectorTerm, PodSpec, Taint, Toleration,
};

/// Where a pod's spec lets it run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    selector: BTreeMap<String, String>,
    /// Required node affinity: any one term must hold.
    terms: Option<Vec<NodeSelectorTerm>>,
    tolerations: Vec<Toleration>,
}

impl From<PodSpec> for Placement {
    fn from(spec: PodSpec) -> Self {
        let required = spec.affinity.and_then(|affinity| {
            affinity.node_affinity?.required_during_scheduling_ignored_during_execution
        });
        Self {
            selector: spec.node_selector.unwrap_or_default(),
            terms: required.map(|required| required.node_selector_terms),
            tolerations: spec.tolerations.unwrap_or_default(),
        }
    }
}

impl Placement {
    pub fn selects(&self, name: &String, node_labels: &BTreeMap<String, String>) -> bool {
        let term_holds = |term: &NodeSelectorTerm| {
            let labels = term.match_expressions.as_deref().unwrap_or_default();
            let fields = term.match_fields.as_deref().unwrap_or_default();
            // The scheduler reads an empty term as "no node". The only field is the name.
            !(labels.is_empty() && fields.is_empty())
                && labels.iter().all(|wanted| holds(wanted, node_labels.get(&wanted.key)))
                && fields.iter().all(|wanted| holds(wanted, Some(name)))
        };
        self.selector.iter().all(|(key, value)| node_labels.get(key) == Some(value))
            && self.terms.as_ref().is_none_or(|terms| terms.iter().any(term_holds))
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        let text = |field: &'_ Option<String>| field.clone().unwrap_or_default();
        let any_or = |field: &Option<String>, wanted: &str| {
            field.as_deref().is_none_or(|field| field.is_empty() || field == wanted)
        };
        taint.effect == "PreferNoSchedule"
            || self.tolerations.iter().any(|toleration| {
                any_or(&toleration.effect, &taint.effect)
                    && any_or(&toleration.key, &taint.key)
                    && (toleration.operator.as_deref() == Some("Exists")
                        || any_or(&toleration.operator, "Equal")
                            && text(&toleration.value) == text(&taint.value))
            })
    }
}

fn holds(requirement: &NodeSelectorRequirement, value: Option<&String>) -> bool {
    let values = requirement.values.as_deref().unwrap_or_default();
    let listed = value.is_some_and(|value| values.contains(value));
    let order = || Some(value?.parse::<i64>().ok()?.cmp(&values.first()?.parse().ok()?));
    match requirement.operator.as_str() {
        "In" => listed,
        "NotIn" => !listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => order().is_some_and(|order| order.is_gt()),
        "Lt" => order().is_some_and(|order| order.is_lt()),
        _ => false,
    }
}
