//! Compares the orders in Suggest mode with this node's suggestions, and says what to change. Pure.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::{
    Decision, EvictionSuggestionSpec, MAX_TEXT, Method, Phase, SuggestedMethod, SuggestedPod,
    SuggestionEvidence,
};
use crate::cluster::Suggestion;
use crate::model::{Order, OrderOutcome, Reader, clipped, one_line};

/// How long a suggestion outlives an agent that has died.
const LIFETIME: Duration = Duration::from_mins(3);
const RENEW_EVERY: Duration = Duration::from_mins(1);
/// How long a denial is respected. A suggestion that the controller refused counts as denied.
const DENIAL: Duration = Duration::from_mins(10);
/// Keeps a wrong clock, under which every suggestion expires at once, from flooding the API server.
const AFTER_EXPIRY: Duration = Duration::from_secs(20);

#[derive(Debug, PartialEq)]
pub enum SuggestionAction<'a> {
    File(&'a Arc<Order>, Box<EvictionSuggestionSpec>),
    Raise(&'a Suggestion, &'a Arc<Order>, Value),
    Renew(&'a Suggestion, Value),
    Withdraw(&'a Suggestion),
    Tell(&'a Arc<Order>, OrderOutcome),
}

/// Whether the suggestion still asks for its pod.
pub fn asks(suggestion: &Suggestion) -> bool {
    !suggestion.phase().is_final()
        && suggestion.status.decision != Some(Decision::Denied)
        && suggestion.spec.as_ref().is_ok_and(|spec| !spec.withdrawn)
}

/// Whether a suggestion can still bear on any order.
pub fn matters(suggestion: &Suggestion, now: Timestamp) -> bool {
    !suggestion.phase().is_final() || left_of(DENIAL, suggestion, now).is_some()
}

/// What is left of a period that began when the suggestion ended.
fn left_of(period: Duration, suggestion: &Suggestion, now: Timestamp) -> Option<Duration> {
    let finished = suggestion.status.finished_at.as_ref().map(|time| time.0);
    let ended = finished
        .or(suggestion.decided_through.as_ref().map(|(_, at)| *at))
        .unwrap_or(suggestion.created);
    let age = now.duration_since(ended).try_into().unwrap_or_default();
    period.checked_sub(age).filter(|left| !left.is_zero())
}

/// Withdrawals come first, so that a pod never has two open suggestions.
pub fn actions<'a>(
    orders: &'a [Arc<Order>],
    known: &[&'a Suggestion],
    now: Timestamp,
) -> Vec<SuggestionAction<'a>> {
    let mut kept = Vec::new();
    let mut actions = Vec::new();
    for order in orders {
        let for_pod = known
            .iter()
            .copied()
            .filter(|suggestion| suggestion.pod().as_ref() == Some(&order.pod.id));
        let wanted = spec_of(order, now);
        let same_request = |suggestion: &&Suggestion| {
            let same = |spec: &EvictionSuggestionSpec| {
                spec.source == wanted.source && spec.method == wanted.method
            };
            suggestion.by_agent && asks(suggestion) && suggestion.spec.as_ref().is_ok_and(same)
        };
        match for_pod
            .clone()
            .filter(same_request)
            .min_by_key(|suggestion| (suggestion.created, &suggestion.id))
        {
            Some(open) => {
                kept.push(&open.id);
                actions.extend(keep_up(open, order, &wanted));
            }
            None => actions.extend(ask_unless_answered(order, wanted, for_pod, now)),
        }
    }
    let unwanted = known.iter().filter(|suggestion| {
        suggestion.by_agent && asks(suggestion) && !kept.contains(&&suggestion.id)
    });
    unwanted.map(|suggestion| SuggestionAction::Withdraw(suggestion)).chain(actions).collect()
}

fn keep_up<'a>(
    open: &'a Suggestion,
    order: &'a Arc<Order>,
    wanted: &EvictionSuggestionSpec,
) -> Option<SuggestionAction<'a>> {
    let spec = open.spec.as_ref().ok()?;
    if wanted.urgency > spec.urgency {
        let fields = json!({
            "urgency": wanted.urgency,
            "gracePeriodSeconds": wanted.grace_period_seconds,
            "reason": wanted.reason,
            "evidence": wanted.evidence,
            "expiresAt": wanted.expires_at,
        });
        return Some(SuggestionAction::Raise(open, order, fields));
    }
    let drift = wanted.expires_at.0.duration_since(spec.expires_at.0).unsigned_abs();
    (drift >= RENEW_EVERY)
        .then(|| SuggestionAction::Renew(open, json!({"expiresAt": wanted.expires_at})))
}

fn ask_unless_answered<'a>(
    order: &'a Arc<Order>,
    wanted: EvictionSuggestionSpec,
    earlier: impl Iterator<Item = &'a Suggestion> + Clone,
    now: Timestamp,
) -> Option<SuggestionAction<'a>> {
    if order.pod.terminating
        || earlier.clone().any(|suggestion| suggestion.phase() == Phase::Evicted)
    {
        return Some(SuggestionAction::Tell(order, OrderOutcome::Accepted));
    }
    // A no to a soft request is no answer to a hard one.
    let denial = |suggestion: &Suggestion| {
        let refused = suggestion.status.decision == Some(Decision::Denied)
            || suggestion.phase() == Phase::Failed;
        let binding =
            refused && suggestion.spec.as_ref().is_ok_and(|spec| spec.urgency >= order.level);
        left_of(DENIAL, suggestion, now).filter(|_| binding)
    };
    if let Some(left) = earlier.clone().filter_map(denial).max() {
        return Some(SuggestionAction::Tell(order, OrderOutcome::Denied(left)));
    }
    let in_the_way = |suggestion: &Suggestion| match suggestion.phase() {
        Phase::Evicting => true,
        Phase::Expired => left_of(AFTER_EXPIRY, suggestion, now).is_some(),
        _ => asks(suggestion),
    };
    (!earlier.into_iter().any(in_the_way)).then(|| SuggestionAction::File(order, wanted.into()))
}

fn spec_of(order: &Order, now: Timestamp) -> EvictionSuggestionSpec {
    let pod = &order.pod;
    EvictionSuggestionSpec {
        pod: SuggestedPod { name: pod.id.name.clone(), uid: pod.id.uid.to_string() },
        node_name: pod.node_name.clone(),
        source: order.source.to_string(),
        urgency: order.level,
        method: if order.method == Method::Delete {
            SuggestedMethod::Delete
        } else {
            SuggestedMethod::Evict
        },
        grace_period_seconds: order
            .grace
            .as_secs()
            .try_into()
            .ok()
            .filter(|_| order.grace < pod.grace),
        reason: clipped(&one_line(&order.reason_for(Reader::Owner)), MAX_TEXT).into(),
        evidence: order.evidence.map(SuggestionEvidence::from),
        // It is set on filing, by the clocks.
        due_at: None,
        expires_at: Time(now.checked_add(LIFETIME).unwrap_or(now)),
        withdrawn: false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{EvictionSuggestionStatus, Level, Mode, Signal};
    use crate::cluster::ObjectId;
    use crate::model::{Pod, PodRef, Source};

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn order(level: Level, method: Method) -> [Arc<Order>; 1] {
        let id = PodRef { namespace: "shop".into(), name: "web".into(), uid: "1".into() };
        [Arc::new(Order {
            id: 1,
            pod: Arc::new(Pod { id, grace: Duration::from_secs(30), ..Pod::default() }),
            source: Source::Signal(Signal::Memory),
            near_limit: None,
            level,
            mode: Mode::Suggest,
            method,
            grace: Duration::from_secs(if level == Level::Hard { 5 } else { 30 }),
            evidence: None,
            reason: "why".into(),
            owner_reason: None,
        })]
    }

    fn soft() -> [Arc<Order>; 1] {
        order(Level::Soft, Method::Evict)
    }

    /// A soft suggestion, filed at second 0 and in `phase` since then.
    fn suggestion(name: &str, phase: Phase) -> Suggestion {
        let decision = (phase == Phase::Denied).then_some(Decision::Denied);
        Suggestion {
            id: ObjectId { namespace: "shop".into(), name: name.into(), uid: name.into() },
            version: 1,
            created: at(0),
            by_agent: true,
            spec: Ok(spec_of(&soft()[0], at(0))),
            status: EvictionSuggestionStatus { phase, decision, ..Default::default() },
            decided_through: None,
        }
    }

    #[test]
    fn a_standing_order_is_filed_once_and_renewed_once_a_minute() {
        let (orders, open) = (soft(), suggestion("a", Phase::Pending));
        assert!(matches!(actions(&orders, &[], at(0))[..], [SuggestionAction::File(..)]));
        assert_eq!(actions(&orders, &[&open], at(59)), []);
        assert_eq!(
            actions(&orders, &[&open], at(60)),
            [SuggestionAction::Renew(&open, json!({"expiresAt": Time(at(240))}))]
        );
    }

    #[test]
    fn a_hard_order_raises_the_suggestion_unless_its_method_differs() {
        let open = suggestion("a", Phase::Pending);
        let hard = order(Level::Hard, Method::Evict);
        let [SuggestionAction::Raise(_, _, fields)] = &actions(&hard, &[&open], at(1))[..] else {
            panic!("no raise")
        };
        assert_eq!(
            (&fields["urgency"], &fields["gracePeriodSeconds"]),
            (&json!("Hard"), &json!(5))
        );
        assert_eq!(
            actions(&order(Level::Hard, Method::Delete), &[&open], at(1)),
            [SuggestionAction::Withdraw(&open)]
        );
    }

    #[test]
    fn only_the_agents_own_surplus_is_withdrawn() {
        let (first, second) = (suggestion("a", Phase::Approved), suggestion("b", Phase::Pending));
        let foreign = Suggestion { by_agent: false, ..suggestion("c", Phase::Pending) };
        assert_eq!(actions(&[], &[&first, &foreign], at(1)), [SuggestionAction::Withdraw(&first)]);
        assert_eq!(
            actions(&soft(), &[&second, &first], at(1)),
            [SuggestionAction::Withdraw(&second)]
        );
        assert_eq!(actions(&soft(), &[&foreign], at(1)), []);
    }

    #[test]
    fn a_denial_lasts_ten_minutes_and_does_not_answer_a_hard_order() {
        for phase in [Phase::Denied, Phase::Failed] {
            let (orders, ended) = (soft(), suggestion("a", phase));
            let denied = OrderOutcome::Denied(Duration::from_secs(1));
            assert_eq!(
                actions(&orders, &[&ended], at(599)),
                [SuggestionAction::Tell(&orders[0], denied)]
            );
            assert!(matches!(
                actions(&orders, &[&ended], at(600))[..],
                [SuggestionAction::File(..)]
            ));
            assert!(matches!(
                actions(&order(Level::Hard, Method::Evict), &[&ended], at(1))[..],
                [SuggestionAction::File(..)]
            ));
        }
    }

    #[test]
    fn an_eviction_ends_the_order_and_an_expiry_only_delays_it() {
        let (orders, evicted, expired) =
            (soft(), suggestion("a", Phase::Evicted), suggestion("a", Phase::Expired));
        assert_eq!(
            actions(&orders, &[&evicted], at(1)),
            [SuggestionAction::Tell(&orders[0], OrderOutcome::Accepted)]
        );
        assert_eq!(actions(&orders, &[&expired], at(19)), []);
        assert!(matches!(actions(&orders, &[&expired], at(20))[..], [SuggestionAction::File(..)]));
    }
}
