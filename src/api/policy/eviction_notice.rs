//! A policy's settings for telling a pod that it is next, and the rules they obey.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::duration_range::DurationRange;
use crate::api::{GoDuration, PolicyError};

const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_mins(5);
const OUT_OF_RANGE: &str = "must be from 1s to 5m; to tell no pod, set enabled: false";

/// Tells a soft victim that has opted in that it is next, and waits before evicting it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map such as {period: 1m}")]
#[schemars(extend("x-kubernetes-validations" = rules()))]
pub struct EvictionNoticeSpec {
    /// False evicts such a pod at once, like any other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// The longest time from the eviction notice to the eviction, from 1s to 5m. Default 30s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<GoDuration>,
}

const RANGE: DurationRange =
    DurationRange { field: "period", allowed: SHORTEST..=LONGEST, message: OUT_OF_RANGE };

pub fn check(spec: &EvictionNoticeSpec) -> Result<(), PolicyError> {
    RANGE.check(spec.period)
}

fn rules() -> [Value; 1] {
    [RANGE.rule()]
}
