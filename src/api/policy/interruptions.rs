//! A policy's settings for cloud termination notices, and the rules they obey.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{GoDuration, LabelSelector, Mode, PolicyError, Provider, cel};

const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(720 * 3600);
const OUT_OF_RANGE: &str = "must be from 1s to 720h";
const NO_SUGGEST: &str = "a cloud does not wait for approval; use DryRun or Enforce";

/// What happens when the cloud says that it will take the node away.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map such as {provider: AWS}")]
#[schemars(extend("x-kubernetes-validations" = rules()))]
pub struct InterruptionsSpec {
    /// Whose metadata server the agent asks. Absent is off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<Provider>,
    /// DryRun (the default) only reports a notice; Enforce drains the node. The policy's mode is
    /// not inherited, but DryRun there overrides this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// Whether a pod that its disruption budget blocks is deleted in time to shut down before
    /// the deadline. If not, it dies with the node. Default true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub override_disruption_budgets: Option<bool>,
    /// How long before planned maintenance the drain starts. Default 15m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lead_time: Option<GoDuration>,
    /// How long the node has after a termination notice that names no time. By default 2m on AWS,
    /// and 30s on Azure and GCP. An AWS scale-in has no deadline unless this is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice_period: Option<GoDuration>,
    /// Whether to drain, with no deadline, for a notice that the node is expected to survive: a
    /// rebalance recommendation, a freeze or a live migration. Default false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain_on_advisory: Option<bool>,
    /// Steers the replacement pods away from other nodes that may be taken next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub avoid: Option<AvoidSpec>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map with a nodeSelector")]
#[schemars(extend("x-kubernetes-validations" = [range_rule("for", "__for__")]))]
pub struct AvoidSpec {
    /// The nodes that get a PreferNoSchedule taint.
    pub node_selector: LabelSelector,
    /// How long the taint stays. Default 10m.
    #[serde(rename = "for")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<GoDuration>,
}

pub fn check(spec: &InterruptionsSpec) -> Result<(), PolicyError> {
    if spec.mode == Some(Mode::Suggest) {
        return Err(PolicyError::new("mode", NO_SUGGEST));
    }
    if let Some(avoid) = &spec.avoid {
        avoid.node_selector.compile().map_err(|error| error.under("avoid.nodeSelector"))?;
    }
    for (path, duration) in [
        ("leadTime", spec.lead_time),
        ("noticePeriod", spec.notice_period),
        ("avoid.for", spec.avoid.as_ref().and_then(|avoid| avoid.hold)),
    ] {
        if duration.is_some_and(|set| !(SHORTEST..=LONGEST).contains(&set.0)) {
            return Err(PolicyError::new(path, OUT_OF_RANGE));
        }
    }
    Ok(())
}

fn rules() -> [Value; 3] {
    [
        cel::rule_at(".mode", "!has(self.mode) || self.mode != 'Suggest'", NO_SUGGEST),
        range_rule("leadTime", "leadTime"),
        range_rule("noticePeriod", "noticePeriod"),
    ]
}

fn range_rule(field: &str, cel_name: &str) -> Value {
    let (shortest, longest) = (GoDuration(SHORTEST), GoDuration(LONGEST));
    let within = format!(
        "!has(self.{cel_name}) || (duration(self.{cel_name}) >= duration('{shortest}')
                                   && duration(self.{cel_name}) <= duration('{longest}'))"
    );
    cel::rule_at(&format!(".{field}"), &within, OUT_OF_RANGE)
}
