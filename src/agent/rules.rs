//! Works out what binds this node: the winning policy, or the last good one, and the pauses.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::api::{EffectivePolicy, EvictionPolicy, PolicyInForce, winning_policy};
use crate::model::Rules;

/// Long enough for an upgrade that changes both a policy and the agents to reach this node.
const NEW_FOR: SignedDuration = SignedDuration::from_mins(5);

/// The policies on offer, or why they cannot be read.
pub type Policies = Result<Vec<Value>, String>;

/// Each part is `None` until it has first arrived.
#[derive(Default)]
pub struct RuleBook {
    pub labels: Option<BTreeMap<String, String>>,
    pub policies: Option<Policies>,
    pub pauses: Option<Vec<Value>>,
    /// The name and spec last considered; a change to anything else is no change of policy.
    considered: Option<Result<Option<(Value, Value)>, String>>,
    in_force: PolicyInForce,
    rules: Rules,
    suggest_only: bool,
}

#[derive(Debug)]
pub struct Update {
    pub rules: Rules,
    pub policy_changed: bool,
    pub pauses_changed: bool,
    /// The metadata of the policy that was refused just now.
    pub refused_object: Option<Value>,
}

impl RuleBook {
    /// `last_good` is the policy that an earlier run had in force.
    pub fn new(suggest_only: bool, last_good: Option<Arc<EffectivePolicy>>) -> Self {
        let rules = Rules { policy: last_good.unwrap_or_default(), ..Rules::default() };
        let in_force = PolicyInForce { policy: Arc::clone(&rules.policy), refused: None };
        Self { suggest_only, in_force, rules, ..Self::default() }
    }

    /// The rules, if they are complete and have changed.
    pub fn update(&mut self) -> Option<Update> {
        let (labels, policies, pauses) =
            (self.labels.as_ref()?, self.policies.as_ref()?, self.pauses.as_ref()?);
        let winner = policies
            .as_ref()
            .map(|policies| winning_policy(policies, labels))
            .map_err(Clone::clone);
        let identity = winner
            .clone()
            .map(|winner| winner.map(|raw| (raw["metadata"]["name"].clone(), raw["spec"].clone())));
        let policy_changed = self.considered.as_ref() != Some(&identity);
        let mut refused_object = None;
        if policy_changed {
            self.considered = Some(identity);
            self.rules.policy_is_new =
                matches!(winner, Ok(Some(raw)) if is_new(raw, Timestamp::now()));
            let raw = winner.clone().ok().flatten();
            let read =
                winner.and_then(|raw| effective_policy(raw, self.suggest_only)).map(Arc::new);
            self.in_force.update(read.clone().map_err(|_| raw.and_then(name_of)));
            self.rules.policy = Arc::clone(&self.in_force.policy);
            self.rules.refused = read.err().map(|why| match &self.rules.policy.name {
                Some(name) => format!("{why}; the last good version of {name} stays in force"),
                None => format!("{why}; the defaults, in DryRun, stay in force"),
            });
            refused_object =
                raw.filter(|_| self.rules.refused.is_some()).map(|raw| raw["metadata"].clone());
        }
        let paused_by: Vec<_> = (pauses.iter())
            .filter(|pause| self.in_force.is_paused_by(pause, labels))
            .map(|pause| name_of(pause).unwrap_or_default().to_owned())
            .collect();
        let pauses_changed = paused_by != self.rules.paused_by;
        self.rules.paused_by = paused_by;
        (policy_changed || pauses_changed).then(|| Update {
            rules: self.rules.clone(),
            policy_changed,
            pauses_changed,
            refused_object,
        })
    }
}

fn is_new(object: &Value, now: Timestamp) -> bool {
    let writes = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    let writes = writes.filter(|write| write["subresource"] != "status");
    let mut times = writes.filter_map(|write| write["time"].as_str()?.parse::<Timestamp>().ok());
    times.any(|written| now.duration_since(written) < NEW_FOR)
}

fn name_of(object: &Value) -> Option<&str> {
    object["metadata"]["name"].as_str()
}

/// What an agent makes of the policy that wins its node.
pub fn effective_policy(
    winner: Option<&Value>,
    suggest_only: bool,
) -> Result<EffectivePolicy, String> {
    let Some(raw) = winner else { return Ok(EffectivePolicy::default()) };
    let effective = EvictionPolicy::from_value(raw.clone()).and_then(|mut policy| {
        if suggest_only {
            policy.spec.only_suggest();
        }
        policy.effective()
    });
    effective.map_err(|error| {
        format!("EvictionPolicy {} is invalid: {error}", name_of(raw).unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::{Method, Mode, Signal};

    fn policy(name: &str, spec: Value) -> Value {
        json!({"apiVersion": "bailiff.dev/v1alpha1", "kind": "EvictionPolicy", "metadata": {"name": name}, "spec": spec})
    }

    fn book(policies: Vec<Value>) -> RuleBook {
        RuleBook {
            labels: Some(BTreeMap::new()),
            policies: Some(Ok(policies)),
            pauses: Some(Vec::new()),
            ..RuleBook::default()
        }
    }

    #[test]
    fn there_are_no_rules_until_the_pauses_are_known() {
        let mut book =
            RuleBook { pauses: None, ..book(vec![policy("p", json!({"mode": "Enforce"}))]) };
        assert!(book.update().is_none());
        book.pauses = Some(vec![json!({"metadata": {"name": "stop"}, "spec": {}})]);
        assert_eq!(book.update().unwrap().rules.paused_by, ["stop"]);
        assert!(book.update().is_none());
    }

    #[test]
    fn a_bad_policy_leaves_the_last_good_one_in_force() {
        let mut book = book(vec![policy("p", json!({"mode": "Enforce"}))]);
        book.update().unwrap();
        book.policies = Some(Ok(vec![policy("p", json!({"mode": "Enforced"}))]));
        let update = book.update().unwrap();
        assert_eq!(update.rules.policy.mode, Mode::Enforce);
        let refused = update.rules.refused.unwrap();
        assert!(
            refused.contains("spec.mode")
                && refused.ends_with("the last good version of p stays in force"),
            "{refused}"
        );

        book.policies = Some(Ok(Vec::new()));
        let rules = book.update().unwrap().rules;
        assert_eq!((rules.policy.mode, rules.refused), (Mode::DryRun, None));
    }

    #[test]
    fn a_policy_is_new_by_its_last_write() {
        let written = json!({"metadata": {"managedFields": [{"time": "2026-01-01T00:00:00Z"}, {"time": "2026-06-01T12:00:00Z"}]}});
        assert!(is_new(&written, "2026-06-01T12:04:00Z".parse().unwrap()));
        assert!(!is_new(&written, "2026-06-01T12:06:00Z".parse().unwrap()));
        let status = json!({"time": "2026-06-01T12:00:00Z", "subresource": "status"});
        let counted = json!({"metadata": {"managedFields": [status]}});
        assert!(!is_new(&counted, "2026-06-01T12:01:00Z".parse().unwrap()));
    }

    #[test]
    fn a_suggest_only_agent_suggests_where_it_should_enforce() {
        let hard = json!({"mode": "Enforce", "method": "Restart"});
        let spec = json!({"mode": "Enforce", "signals": {"memory.available": {"hard": hard}}});
        let rules = RuleBook { suggest_only: true, ..book(vec![policy("p", spec)]) }
            .update()
            .unwrap()
            .rules;
        let hard = rules.policy.signals[&Signal::Memory].hard.unwrap();
        assert_eq!(
            (rules.policy.mode, hard.mode, hard.method),
            (Mode::Suggest, Mode::Suggest, Method::Evict)
        );
    }

    #[test]
    fn a_bad_winner_does_not_let_a_runner_up_act() {
        let bad = policy("a", json!({"priority": 1, "modes": "DryRun"}));
        let rules =
            book(vec![bad, policy("b", json!({"mode": "Enforce"}))]).update().unwrap().rules;
        assert_eq!(rules.policy.mode, Mode::DryRun);
    }
}
