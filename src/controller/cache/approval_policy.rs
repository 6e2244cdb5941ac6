//! An ApprovalPolicy, validated and with its defaults filled in.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::core::{Selector, SelectorExt};
use serde_json::{Value, json};

use super::window::Window;
use super::{Freshness, Labels};
use crate::api::{
    ApprovalPolicySpec, ApprovalRule, CountOrShare, DEFAULT_REPLACEMENT_TIMEOUT, DEFAULT_RETENTION,
    EMPTY_MATCH, EvictionSuggestionSpec, GoDuration, LabelSelector, Level, Limit,
    MaintenanceLimits, ON_TIMEOUT_NEEDS_TIMEOUT, PolicyError, RuleAction, RuleMatch,
    SuggestedMethod, TIMEOUT_NEEDS_MANUAL, TimeoutAction, read_strictly, show_duration,
};
use crate::cluster::Suggestion;
use crate::controller::after;
use crate::model::Uid;

/// A timeout approves only after the cluster was reachable for this long, so that people could deny.
const TIME_TO_DENY: Duration = Duration::from_mins(5);

pub struct EffectiveApprovalPolicy {
    /// Of the object, for its Events.
    pub uid: Uid,
    /// An invalid policy has no rules, so it decides nothing.
    pub rules: Result<Vec<Rule>, PolicyError>,
    pub limits: ApprovalLimits,
    pub maintenance: MaintenanceLimits,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ApprovalLimits {
    pub cluster: u32,
    pub per_node: u32,
    pub per_namespace: u32,
    pub per_workload: u32,
    pub per_minute: u32,
    pub replacement_timeout: Duration,
    pub halt_share: CountOrShare,
    pub retention: Duration,
}

pub struct Rule {
    pub name: String,
    pub require_fit: bool,
    pub surge: bool,
    nodes: Selector,
    namespaces: Selector,
    pods: Selector,
    urgency: Option<Level>,
    sources: Option<Vec<String>>,
    action: RuleAction,
    timeout: Option<(Duration, TimeoutAction)>,
    allow_delete: bool,
    windows: Option<Vec<Window>>,
}

/// What a rule is matched against.
pub struct RuleInput<'a> {
    pub spec: &'a EvictionSuggestionSpec,
    pub node: &'a Labels,
    pub namespace: &'a Labels,
    pub pod: &'a Labels,
}

/// Each variant holds the reason.
#[derive(Debug, PartialEq)]
pub enum RuleDecision {
    Approve(String),
    Deny(String),
    Wait(String),
}

impl Default for EffectiveApprovalPolicy {
    fn default() -> Self {
        Self {
            uid: "".into(),
            rules: Ok(Vec::new()),
            limits: ApprovalLimits::from(&ApprovalPolicySpec::default()),
            maintenance: MaintenanceLimits::default(),
        }
    }
}

impl From<&ApprovalPolicySpec> for ApprovalLimits {
    fn from(spec: &ApprovalPolicySpec) -> Self {
        let in_flight = spec.max_in_flight.clone().unwrap_or_default();
        let or = |limit: Option<Limit>, default| limit.map_or(default, |limit| limit.0);
        Self {
            cluster: or(in_flight.cluster, 10),
            per_node: or(in_flight.per_node, 1),
            per_namespace: or(in_flight.per_namespace, 5),
            per_workload: or(in_flight.per_workload, 1),
            per_minute: or(spec.max_per_minute, 60),
            replacement_timeout: spec
                .replacement_timeout
                .map_or(DEFAULT_REPLACEMENT_TIMEOUT, |time| time.0),
            halt_share: (spec.halt_when_nodes_affected)
                .unwrap_or(CountOrShare::Share { per_million: 300_000 }),
            retention: spec.retention.map_or(DEFAULT_RETENTION, |time| time.0),
        }
    }
}

impl EffectiveApprovalPolicy {
    /// Reads a policy's raw spec. A fault in one field leaves the other limits in force, for drains
    /// and for the people who go on approving.
    pub fn read(spec: &Value) -> Self {
        let readable: Value = (spec.as_object().into_iter().flatten())
            .filter(|(field, _)| *field != "rules")
            .filter(|(field, value)| {
                read_strictly::<ApprovalPolicySpec>(&json!({*field: value})).is_ok()
            })
            .map(|(field, value)| (field.clone(), value.clone()))
            .collect();
        let mut limits = ApprovalLimits::from(&read_strictly(&readable).unwrap_or_default());
        if read_strictly::<Option<GoDuration>>(&spec["retention"]).is_err() {
            // It may be longer than the default.
            limits.retention = Duration::MAX;
        }
        let one_node =
            MaintenanceLimits { max_unavailable: Some(CountOrShare::Count(1)), per_label: None };
        let maintenance =
            read_strictly(&spec["maintenance"]).map_or(one_node, Option::unwrap_or_default);
        let rules = read_strictly(spec).and_then(|spec: ApprovalPolicySpec| {
            let rules = spec.rules.into_iter().flatten().enumerate();
            rules
                .map(|(i, rule)| {
                    Rule::new(rule).map_err(|error| error.under(&format!("rules[{i}]")))
                })
                .collect()
        });
        Self {
            uid: "".into(),
            rules: rules.map_err(|error| error.under("spec")),
            limits,
            maintenance,
        }
    }

    /// The first rule that matches, or why there is none.
    pub fn rule_for(&self, subject: &RuleInput) -> Result<&Rule, String> {
        let rules = self.rules.as_ref();
        let rules = rules.map_err(|error| format!("the ApprovalPolicy is invalid: {error}"))?;
        rules.iter().find(|rule| rule.matches(subject)).ok_or_else(|| "no rule matches".into())
    }
}

impl Rule {
    fn new(rule: ApprovalRule) -> Result<Self, PolicyError> {
        if rule.matches == Some(RuleMatch::default()) {
            return Err(PolicyError::new("match", EMPTY_MATCH));
        } else if rule.timeout.is_some() && rule.action != RuleAction::Manual {
            return Err(PolicyError::new("timeout", TIMEOUT_NEEDS_MANUAL));
        } else if rule.on_timeout.is_some() && rule.timeout.is_none() {
            return Err(PolicyError::new("onTimeout", ON_TIMEOUT_NEEDS_TIMEOUT));
        }
        let matches = rule.matches.unwrap_or_default();
        let compile = |field: &str, selector: Option<LabelSelector>| match selector {
            Some(selector) => selector.compile().map_err(|error| error.under(field).under("match")),
            None => Ok(Selector::default()),
        };
        let window = |(i, window)| {
            Window::try_from(window).map_err(|why| PolicyError::new(&format!("windows[{i}]"), why))
        };
        let windows = rule.windows.as_ref().map(|all| all.iter().enumerate().map(window).collect());
        let on_timeout = rule.on_timeout.unwrap_or(TimeoutAction::Deny);
        Ok(Self {
            name: rule.name,
            require_fit: rule.require_fit,
            surge: rule.surge == Some(true),
            nodes: compile("nodeSelector", matches.node_selector)?,
            namespaces: compile("namespaceSelector", matches.namespace_selector)?,
            pods: compile("podSelector", matches.pod_selector)?,
            urgency: matches.urgency,
            sources: matches.sources,
            action: rule.action,
            timeout: rule.timeout.map(|timeout| (timeout.0, on_timeout)),
            allow_delete: rule.allow_delete,
            windows: windows.transpose()?,
        })
    }

    fn matches(&self, subject: &RuleInput) -> bool {
        self.urgency.is_none_or(|urgency| urgency == subject.spec.urgency)
            && self.sources.as_ref().is_none_or(|sources| sources.contains(&subject.spec.source))
            && self.nodes.matches(subject.node)
            && self.namespaces.matches(subject.namespace)
            && self.pods.matches(subject.pod)
    }

    pub fn decide(
        &self,
        suggestion: &Suggestion,
        freshness: &Freshness,
        now: Timestamp,
    ) -> RuleDecision {
        let rule = format!("rule {}", self.name);
        let (approve, why) = match (self.action, self.timeout) {
            (RuleAction::Manual, None) => return RuleDecision::Wait(format!("{rule} is Manual")),
            (RuleAction::Manual, Some((timeout, action))) => {
                let due = after(suggestion.created, timeout);
                let in_sight = timeout.min(TIME_TO_DENY);
                let approves = action == TimeoutAction::Approve;
                if now < due || (approves && !freshness.has_passed(due, in_sight, now)) {
                    return RuleDecision::Wait(format!(
                        "{rule} is Manual, then {action:?} at {due}"
                    ));
                }
                let why = format!("{rule} after {} undecided", show_duration(timeout));
                (approves, why)
            }
            (action, _) => (action == RuleAction::Approve, rule.clone()),
        };
        let deletes =
            !suggestion.spec.as_ref().is_ok_and(|spec| spec.method == SuggestedMethod::Evict);
        if self.windows.as_ref().is_some_and(|all| !all.iter().any(|window| window.is_open(now))) {
            RuleDecision::Wait(format!("{rule} is outside its windows"))
        } else if !approve {
            RuleDecision::Deny(why)
        } else if deletes && !self.allow_delete {
            RuleDecision::Wait(format!("{rule} does not allow Delete"))
        } else {
            RuleDecision::Approve(why)
        }
    }
}
