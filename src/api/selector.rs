//! Label selectors. An absent one means all, so an empty one can be refused: it is what the API
//! server leaves of a Pod-style `{pool: batch}` after pruning unknown fields.

use std::collections::BTreeMap;

use kube::core::{Expression, Selector, SelectorExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{NameKind, PolicyError, at_most, cel};

const MAX_TERMS: usize = 32;
const MAX_VALUES: usize = 256;
const EMPTY: &str = "needs matchLabels or matchExpressions, as in {matchLabels: {pool: batch}}; \
                     to select all, leave it out";
const VALUES: &str = "In and NotIn need values; Exists and DoesNotExist take none";

/// Selects by labels. Every term must hold, and there must be at least one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a label selector")]
#[schemars(extend("x-kubernetes-validations" = selector_rules(), "x-kubernetes-map-type" = "atomic"))]
pub struct LabelSelector {
    /// Labels that must be there, with these values.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend(
        "maxProperties" = MAX_TERMS,
        "additionalProperties" = NameKind::LabelValue.schema(),
    ))]
    pub match_labels: Option<BTreeMap<String, String>>,
    /// Requirements that must all hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_TERMS))]
    pub match_expressions: Option<Vec<Requirement>>,
}

/// A condition on one label.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with key, operator and values")]
#[schemars(extend("x-kubernetes-validations" = requirement_rules()))]
pub struct Requirement {
    /// The label's key.
    #[schemars(transform = NameKind::Key.limits())]
    pub key: String,
    /// How the label relates to the values.
    pub operator: Operator,
    /// Needed for In and NotIn; refused for Exists and DoesNotExist.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_VALUES), extend("items" = NameKind::LabelValue.schema()))]
    pub values: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl LabelSelector {
    /// Validates the selector. Paths in errors start below it: see [`PolicyError::under`].
    pub fn compile(&self) -> Result<Selector, PolicyError> {
        let labels = self.match_labels.iter().flatten();
        let requirements = self.match_expressions.as_deref().unwrap_or_default();
        at_most("matchLabels", labels.clone().count(), MAX_TERMS)?;
        at_most("matchExpressions", requirements.len(), MAX_TERMS)?;
        let mut terms = Vec::new();
        for (key, value) in labels {
            NameKind::Key.check("matchLabels", key)?;
            NameKind::LabelValue.check(&format!("matchLabels[{key}]"), value)?;
            terms.push(Expression::Equal(key.clone(), value.clone()));
        }
        for (index, requirement) in requirements.iter().enumerate() {
            let path = format!("matchExpressions[{index}]");
            terms.push(requirement.compile().map_err(|error| error.under(&path))?);
        }
        if terms.is_empty() {
            return Err(PolicyError::new("", EMPTY));
        }
        Ok(terms.into_iter().collect())
    }
}

impl Requirement {
    fn compile(&self) -> Result<Expression, PolicyError> {
        let values = self.values.as_deref().unwrap_or_default();
        NameKind::Key.check("key", &self.key)?;
        at_most("values", values.len(), MAX_VALUES)?;
        NameKind::LabelValue.check_all("values", values)?;
        let (key, set) = (self.key.clone(), values.iter().cloned().collect());
        match (self.operator, values.is_empty()) {
            (Operator::In, false) => Ok(Expression::In(key, set)),
            (Operator::NotIn, false) => Ok(Expression::NotIn(key, set)),
            (Operator::Exists, true) => Ok(Expression::Exists(key)),
            (Operator::DoesNotExist, true) => Ok(Expression::DoesNotExist(key)),
            _ => Err(PolicyError::new("values", VALUES)),
        }
    }
}

/// Whether a raw selector field selects these labels; `None` if it is unreadable or invalid.
/// An absent field, which indexing a `Value` gives as null, selects all.
pub fn raw_selector_matches(field: &Value, labels: &BTreeMap<String, String>) -> Option<bool> {
    Some(raw_selector(field)?.matches(labels))
}

pub fn raw_selector(field: &Value) -> Option<Selector> {
    let written = Option::<LabelSelector>::deserialize(field).ok()?;
    written.map_or(Some(Selector::default()), |selector| selector.compile().ok())
}

fn selector_rules() -> [Value; 2] {
    let keys = format!(
        "!has(self.matchLabels)
         || self.matchLabels.all(key, size(key) <= {} && key.matches('{}'))",
        NameKind::Key.max_length(),
        NameKind::Key.pattern(),
    );
    [
        cel::rule(
            "(has(self.matchLabels) && size(self.matchLabels) > 0)
             || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",
            EMPTY,
        ),
        cel::rule_at(".matchLabels", &keys, "keys must be label keys such as example.com/pool"),
    ]
}

fn requirement_rules() -> [Value; 1] {
    [cel::rule_at(
        ".values",
        "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
        VALUES,
    )]
}
