//! A policy's settings for containers that grow towards their own memory limit, and the rules they obey.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Amount, GoDuration, LabelSelector, Method, Mode, PolicyError, cel};

/// The name of this source in metrics, records and suggestions.
pub const CONTAINER_LIMITS: &str = "containerLimits";
pub const ONLY_FOR_LIMITS: &str = "Terminate is only for containerLimits";

const LONGEST_LEAD: Duration = Duration::from_hours(24);
const LEAD_TOO_LONG: &str = "must be 24h at most";
const SUGGESTED_TERMINATE: &str = "Terminate cannot be suggested; \
                                   use Evict or Delete, or give containerLimits mode: Enforce";
const RESIZE_RANGE: &str = "must be a whole percentage of the original limit, from 101% to 1000%";
const RESIZE_PATTERN: &str = "^(10[1-9]|1[1-9][0-9]|[2-9][0-9][0-9]|1000)%$";

/// What happens to a container that grows towards its own memory limit, or its pod's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map; {} keeps the defaults")]
#[schemars(extend("x-kubernetes-validations" = rules()))]
pub struct ContainerLimitsSpec {
    /// False stops the watching, and so the counting too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// By default the policy's mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// A container that is still growing is ended when less than this is left: a percentage of its
    /// limit, or a quantity. Default 10%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<Amount>,
    /// It is also ended if it will reach the limit within this time plus its grace period. Default 1m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lead_time: Option<GoDuration>,
    /// Evict (the default) honours disruption budgets; Delete is graceful but ignores them;
    /// Terminate sends SIGTERM to the container, and keeps the pod and its volumes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<LimitMethod>,
    /// The pods that may be evicted. The others are in dry run. Absent means all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<LabelSelector>,
    /// The same by the labels of the pod's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// Under Enforce, first raise the container's limit in place, once in a pod's life.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resize: Option<ResizeSpec>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LimitMethod {
    Evict,
    Delete,
    Terminate,
}

impl From<LimitMethod> for Method {
    fn from(method: LimitMethod) -> Self {
        match method {
            LimitMethod::Evict => Self::Evict,
            LimitMethod::Delete => Self::Delete,
            LimitMethod::Terminate => Self::Terminate,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as {max: 200%}")]
#[schemars(extend("x-kubernetes-validations" = [cel::rule_at(".max", &format!("self.max.matches('{RESIZE_PATTERN}')"), RESIZE_RANGE)]))]
pub struct ResizeSpec {
    /// The highest limit, as a percentage of the original one: from 101% to 1000%.
    #[schemars(length(max = 16))]
    pub max: String,
}

impl ResizeSpec {
    pub fn max_percent(&self) -> Option<u32> {
        let percent = self.max.strip_suffix('%')?.parse().ok()?;
        ((101..=1000).contains(&percent) && self.max == format!("{percent}%")).then_some(percent)
    }
}

/// `top` is the policy's mode.
pub fn check(spec: &ContainerLimitsSpec, top: Option<Mode>) -> Result<(), PolicyError> {
    for (path, selector) in
        [("podSelector", &spec.pod_selector), ("namespaceSelector", &spec.namespace_selector)]
    {
        if let Some(selector) = selector {
            selector.compile().map_err(|error| error.under(path))?;
        }
    }
    if spec.lead_time.is_some_and(|set| set.0 > LONGEST_LEAD) {
        Err(PolicyError::new("leadTime", LEAD_TOO_LONG))
    } else if spec.method == Some(LimitMethod::Terminate)
        && spec.mode.or(top) == Some(Mode::Suggest)
    {
        Err(PolicyError::new("method", SUGGESTED_TERMINATE))
    } else if spec.resize.as_ref().is_some_and(|resize| resize.max_percent().is_none()) {
        Err(PolicyError::new("resize.max", RESIZE_RANGE))
    } else {
        Ok(())
    }
}

fn rules() -> [Value; 1] {
    let longest = GoDuration(LONGEST_LEAD);
    let within = format!("!has(self.leadTime) || duration(self.leadTime) <= duration('{longest}')");
    [cel::rule_at(".leadTime", &within, LEAD_TOO_LONG)]
}

/// The rule that needs the policy's mode.
pub fn rule_for_spec() -> Value {
    let unsuggested = "self.?containerLimits.?method.orValue('') != 'Terminate'
                       || self.containerLimits.?mode.orValue(self.?mode.orValue('')) != 'Suggest'";
    cel::rule_at(".containerLimits.method", unsuggested, SUGGESTED_TERMINATE)
}
