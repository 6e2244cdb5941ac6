//! A policy's settings for slowing a fast leak, and the rules they obey.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::duration_range::DurationRange;
use crate::api::{GoDuration, PolicyError};

const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_hours(1);
const OUT_OF_RANGE: &str = "must be from 1s to 1h; a throttled pod is out of service";

/// Slows a leak that is too fast for a graceful end, through the cgroup's memory.high.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map; {} keeps the defaults")]
#[schemars(extend("x-kubernetes-validations" = rules()))]
pub struct ThrottleSpec {
    /// The longest that a pod is slowed. Default 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_duration: Option<GoDuration>,
}

const RANGE: DurationRange =
    DurationRange { field: "maxDuration", allowed: SHORTEST..=LONGEST, message: OUT_OF_RANGE };

pub fn check(spec: &ThrottleSpec) -> Result<(), PolicyError> {
    RANGE.check(spec.max_duration)
}

fn rules() -> [Value; 1] {
    [RANGE.rule()]
}
