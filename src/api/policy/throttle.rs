//! A policy's settings for slowing a fast leak, and the rules they obey.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{GoDuration, PolicyError, cel};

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

pub fn check(spec: &ThrottleSpec) -> Result<(), PolicyError> {
    match spec.max_duration {
        Some(set) if !(SHORTEST..=LONGEST).contains(&set.0) => {
            Err(PolicyError::new("maxDuration", OUT_OF_RANGE))
        }
        _ => Ok(()),
    }
}

fn rules() -> [Value; 1] {
    let (shortest, longest) = (GoDuration(SHORTEST), GoDuration(LONGEST));
    let within = format!(
        "!has(self.maxDuration) || (duration(self.maxDuration) >= duration('{shortest}')
                                    && duration(self.maxDuration) <= duration('{longest}'))"
    );
    [cel::rule_at(".maxDuration", &within, OUT_OF_RANGE)]
}
