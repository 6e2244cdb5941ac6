//! One pass over the active suggestions: what to look at, write and evict next. Pure.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::change::{ApprovalCall, ApprovedRemoval, RuleSource, StatusChange};
use super::entry::StoreEntry;
use super::halt::{self, Halts};
use super::limits::{InFlightCounts, InFlightKeys};
use super::store::SuggestionStore;
use super::surge::{self, SurgeProgress};
use super::validate::{Validity, validate};
use super::{after, fit, in_flight};
use crate::api::{CONTAINER_LIMITS, Decision, InFlight, Method, Phase};
use crate::controller::availability::Availability;
use crate::controller::cache::{
    ClusterCache, Departure, Rule, RuleDecision, RuleInput, StaleKind, WatchedKind,
};
use crate::model::{Pod, grace_within};

/// Calls under way at once, and how many of them may be routine ones, such as a new message. Those
/// must not delay an eviction.
const CALLS: usize = 48;
const ROUTINE_CALLS: usize = 16;
/// Times the number of active suggestions, the least time between rewordings of one message and
/// between searches for one pod's node. A long queue then costs no more per second than a short one.
const REWORD: Duration = Duration::from_millis(100);
const REFIT: Duration = Duration::from_millis(10);

pub struct ApprovalInputs<'a> {
    pub cache: &'a ClusterCache,
    /// What the drains have begun.
    pub drains: &'a [Departure],
    /// The controller's user name.
    pub me: &'a str,
}

pub struct ApprovalPlan {
    pub calls: Vec<ApprovalCall>,
    pub halts: Halts,
    /// What is in flight once the calls are under way.
    pub departures: Vec<Departure>,
    /// The detached pods that are to go back to their ReplicaSets.
    pub abandoned: Vec<Arc<Pod>>,
}

enum Next {
    Nothing,
    ReadPod,
    Detach(Arc<Pod>),
    Write(Box<StatusChange>),
    Wait(String),
}

impl From<StatusChange> for Next {
    fn from(change: StatusChange) -> Self {
        Self::Write(change.into())
    }
}

/// A kind whose cached objects are too old to plan from.
pub fn stale_kind(cache: &ClusterCache) -> Option<&StaleKind> {
    use WatchedKind::*;
    let needed =
        [Pods, Nodes, Namespaces, Budgets, Policies, Pauses, ApprovalPolicies, Suggestions];
    cache
        .freshness
        .stale_kind(&needed)
        .or_else(|| cache.freshness.first_list(&[Maintenances, Leases]))
}

fn departures(store: &SuggestionStore, cache: &ClusterCache, now: Timestamp) -> Vec<Departure> {
    (store.active.values())
        .filter_map(|it| Departure::of_approval(&it.suggestion, in_flight::held(it, cache, now)?))
        .collect()
}

/// Call it only while there is no `stale_kind`.
pub fn plan(store: &mut SuggestionStore, inputs: &ApprovalInputs, now: Timestamp) -> ApprovalPlan {
    let cache = inputs.cache;
    // `used` counts our own replicas, so `availability` counts only those of drains.
    let own = departures(store, cache, now).into_iter().map(|it| Departure { replica: None, ..it });
    let drains = cache.stored_turns().chain(inputs.drains.iter().cloned());
    let availability = Availability::new(cache, own.chain(drains), now);
    let mut used = InFlightCounts::default();
    used.this_minute = store.evictions_this_minute(now).try_into().unwrap_or(u32::MAX);
    let (mut urgent, mut routine, mut queue) = (Vec::new(), Vec::new(), Vec::new());
    let busy = store.active.values().filter(|entry| entry.notes.busy).count();
    let size = store.active.len().try_into().unwrap_or(u32::MAX);
    let mut being_evicted = HashSet::new();

    for entry in store.active.values_mut() {
        let phase = entry.suggestion.phase();
        let held = in_flight::held(entry, cache, now);
        if let Some(in_flight) = held {
            used.take(InFlightKeys::of(&entry.suggestion, in_flight));
            used.this_minute = used.this_minute.saturating_add(u32::from(!phase.is_final()));
            being_evicted.extend(entry.suggestion.pod().map(|pod| pod.uid));
        }
        if held.is_some() && phase.is_waiting() {
            continue;
        }
        if !phase.is_waiting() {
            let change = in_flight::follow(entry, cache, &availability, now);
            urgent.push((entry, change.map_or(Next::Nothing, Next::from)));
            continue;
        }
        match validate(entry, inputs.cache, now) {
            Validity::Valid { pod, confirmed } => queue.push((entry, pod, confirmed)),
            Validity::Ends(phase, why) => {
                let change = StatusChange::new(&entry.suggestion, phase, &why, now);
                routine.push((entry, change.into()));
            }
            Validity::NeedsRead => routine.push((entry, Next::ReadPod)),
            Validity::Unseen => {}
        }
    }

    // Replicas that leak in step towards their own limits say nothing about their nodes.
    let asking = queue.iter().filter(|(entry, ..)| {
        entry.suggestion.spec.as_ref().is_ok_and(|spec| spec.source != CONTAINER_LIMITS)
    });
    let asking = asking.map(|(_, pod, _)| pod.node_name.as_str());
    let halts = halt::under_pressure(inputs.cache, asking, cache.approval_policy.limits.halt_share);
    let rank = |entry: &StoreEntry, pod: &Pod| {
        let spec = entry.suggestion.spec.as_ref().ok();
        // One that names no time is about a node's shortage, which is there already.
        let due = spec.and_then(|spec| Some(spec.due_at.as_ref()?.0));
        // A surge that has begun keeps its place within the limits.
        let is_surging = pod.is_detached() || entry.notes.surge_began.is_some();
        (Reverse(spec.map(|spec| spec.urgency)), !is_surging, due, entry.suggestion.created)
    };
    queue.sort_unstable_by(|(a, of_a, _), (b, of_b, _)| {
        rank(a, of_a).cmp(&rank(b, of_b)).then_with(|| a.suggestion.id.cmp(&b.suggestion.id))
    });

    let mut pass =
        ApprovalPass { inputs, availability: &availability, halts: &halts, used, size, now };
    let mut first_for_pod = HashSet::new();
    for (entry, pod, confirmed) in queue {
        let next = if !first_for_pod.insert(pod.uid().clone()) {
            let why = "another suggestion for this pod is open";
            Next::from(StatusChange::new(&entry.suggestion, Phase::Failed, why, now))
        } else if being_evicted.contains(pod.uid()) {
            Next::Wait("another suggestion for this pod is being carried out".into())
        } else if availability.is_being_removed(&pod) {
            Next::Wait("a drain is evicting this pod".into())
        } else {
            pass.judge(entry, &pod, confirmed).unwrap_or_else(Next::Wait)
        };
        match &next {
            Next::ReadPod | Next::Detach(_) => urgent.push((entry, next)),
            Next::Write(change) if change.removal.is_some() => urgent.push((entry, next)),
            _ => routine.push((entry, next)),
        }
    }

    let mut calls = Vec::new();
    for (batch, limit) in [(urgent, CALLS), (routine, ROUTINE_CALLS)] {
        let room = limit.saturating_sub(busy + calls.len());
        calls.extend(
            batch.into_iter().filter_map(|(entry, next)| pass.call(entry, next)).take(room),
        );
    }
    let abandoned = surge::abandoned(store, cache);
    ApprovalPlan { calls, halts, departures: departures(store, cache, now), abandoned }
}

struct ApprovalPass<'a> {
    inputs: &'a ApprovalInputs<'a>,
    availability: &'a Availability<'a>,
    halts: &'a Halts,
    used: InFlightCounts,
    size: u32,
    now: Timestamp,
}

impl ApprovalPass<'_> {
    /// Decides a valid suggestion. The error is what it waits for.
    fn judge(
        &mut self,
        entry: &mut StoreEntry,
        pod: &Arc<Pod>,
        confirmed: bool,
    ) -> Result<Next, String> {
        let ApprovalInputs { cache, me, .. } = *self.inputs;
        let (Ok(spec), now) = (&entry.suggestion.spec, self.now) else { return Ok(Next::Nothing) };
        let node = cache.node(&spec.node_name);
        let node = node.ok_or_else(|| format!("there is no node {}", spec.node_name))?;
        let namespace =
            cache.namespaces.get(&pod.id.namespace).ok_or("its namespace is not known yet")?;
        if let Some(why) = cache.policies.eviction_ban(&spec.node_name) {
            return Err(why);
        }
        let subject = RuleInput { spec, node: &node.labels, namespace, pod: &pod.labels };
        let rule = cache.approval_policy.rule_for(&subject);

        let status = &entry.suggestion.status;
        let mut ruled = None;
        if status.decision.is_none() || status.rule.is_some() {
            let halt = self.halts.get(&cache.policies.winner(&spec.node_name));
            let decided = match rule
                .as_ref()
                .map(|rule| (rule, rule.decide(&entry.suggestion, &cache.freshness, now)))
            {
                Ok((_, RuleDecision::Approve(_))) if let Some(halt) = halt => Err(halt.clone()),
                Ok((_, RuleDecision::Wait(why))) => Err(why),
                Ok((rule, RuleDecision::Approve(why))) => Ok((Decision::Approved, &rule.name, why)),
                Ok((rule, RuleDecision::Deny(why))) => Ok((Decision::Denied, &rule.name, why)),
                Err(why) => Err(why.clone()),
            };
            if status.decision.is_some() && !matches!(decided, Ok((Decision::Approved, ..))) {
                // A decision cannot be taken back, so the author has to ask again.
                let why = "its automatic approval lapsed before the pod could be evicted";
                return Ok(Next::from(StatusChange::new(
                    &entry.suggestion,
                    Phase::Expired,
                    why,
                    now,
                )));
            }
            let (decision, rule, why) = decided.map_err(|why| format!("a decision; {why}"))?;
            let by = RuleSource { controller: me, rule, why };
            if decision == Decision::Denied {
                let change = StatusChange::new(
                    &entry.suggestion,
                    Phase::Denied,
                    &format!("denied by {}", by.why),
                    now,
                );
                return Ok(Next::from(change.decided(decision, &by, now)));
            }
            ruled = Some(by);
        }

        let next = self.admit(entry, pod, confirmed, rule.ok())?;
        Ok(match (next, ruled) {
            (Next::Write(change), Some(by)) => {
                Next::from(change.decided(Decision::Approved, &by, now))
            }
            (next, _) => next,
        })
    }

    /// Starts an approved eviction, if the pod's PDB and the approval limits allow it.
    fn admit(
        &mut self,
        StoreEntry { suggestion, notes }: &mut StoreEntry,
        pod: &Arc<Pod>,
        confirmed: bool,
        rule: Option<&Rule>,
    ) -> Result<Next, String> {
        let (cache, availability) = (self.inputs.cache, self.availability);
        let limits = &cache.approval_policy.limits;
        let (Ok(spec), now) = (&suggestion.spec, self.now) else { return Ok(Next::Nothing) };
        let cap = spec.grace_period_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        let (method, grace) = (spec.method.into(), grace_within(pod.grace, cap));
        let surge = match rule.is_some_and(|rule| rule.surge) {
            true => surge::next(
                suggestion,
                pod,
                notes.surge_began.unwrap_or(now),
                cache,
                availability,
                now,
            ),
            false => SurgeProgress::Over,
        };
        // It is the replacement that makes room in the pod's budget.
        if method == Method::Evict
            && matches!(surge, SurgeProgress::Over)
            && let Some(why) = availability.budget_refusal(pod)
        {
            return Err(why);
        }
        if let Some((why, _)) = notes.wait.as_ref().filter(|(_, until)| now < *until) {
            return Err(why.clone());
        }
        if notes.retry_at > Some(now) && matches!(surge, SurgeProgress::Over) {
            return Ok(Next::Nothing);
        }
        let workload = pod.workload().map(|workload| workload.to_string());
        let draining = workload.as_ref().map_or(0, |it| availability.others_draining(it, pod));
        let until = Time(after(now, grace.saturating_add(limits.replacement_timeout)));
        let mut in_flight = InFlight { workload, ready_pods: None, fits_on: None, until };
        self.used.check(InFlightKeys::of(suggestion, &in_flight), draining, limits)?;
        in_flight.ready_pods =
            in_flight.workload.as_ref().map(|it| availability.replaced_at(it, pod));
        // A detached pod's replacement has taken its room already.
        if rule.is_some_and(|rule| rule.require_fit && !pod.is_detached())
            && let Some(seen) = notes.read.as_ref().and_then(|read| read.pod.as_ref())
        {
            let found = fit::find_node(pod, &seen.placement, cache, &self.used.promised);
            let node = found.inspect_err(|why| {
                notes.wait = Some((why.clone(), after(now, REFIT * self.size)));
            })?;
            in_flight.fits_on = Some(node.into());
        }
        self.used.take(InFlightKeys::of(suggestion, &in_flight));
        if !matches!(surge, SurgeProgress::Over) {
            notes.surge_began.get_or_insert(now);
        }
        match surge {
            SurgeProgress::Over => {}
            SurgeProgress::Waiting(why) => return Err(why),
            SurgeProgress::Detach if confirmed => return Ok(Next::Detach(Arc::clone(pod))),
            SurgeProgress::Detach => return Ok(Next::ReadPod),
        }
        self.used.this_minute += 1;
        availability.note_removal(pod);
        if !confirmed {
            return Ok(Next::ReadPod);
        }
        let mut change = StatusChange::new(suggestion, Phase::Evicting, "evicting", now);
        change.to.in_flight = Some(in_flight);
        change.removal = Some(ApprovedRemoval { pod: pod.clone(), method, grace });
        Ok(change.into())
    }

    /// Turns the next step into a call, unless the suggestion has one under way or has nothing new to say.
    fn call(
        &self,
        StoreEntry { suggestion, notes }: &mut StoreEntry,
        next: Next,
    ) -> Option<ApprovalCall> {
        if notes.busy || notes.retry_at > Some(self.now) {
            return None;
        }
        let call = match next {
            Next::Nothing => return None,
            Next::ReadPod => ApprovalCall::ReadPod(suggestion.id.clone(), suggestion.pod()?),
            Next::Detach(pod) => ApprovalCall::Detach(suggestion.id.clone(), pod),
            Next::Write(change) => {
                if change.removal.is_some() {
                    notes.claim.clone_from(&change.to.in_flight);
                    notes.attempt = None;
                }
                ApprovalCall::Write(change)
            }
            Next::Wait(why) => {
                let decided = suggestion.status.decision.is_some();
                let phase = if decided { Phase::Approved } else { Phase::Pending };
                let lately = notes
                    .message_written
                    .is_some_and(|at| self.now < after(at, REWORD * self.size));
                if suggestion.status.phase == phase && lately {
                    return None;
                }
                notes.message_written = Some(self.now);
                let change =
                    StatusChange::new(suggestion, phase, &format!("waiting: {why}"), self.now);
                ApprovalCall::Write(
                    Some(change).filter(|change| change.to != suggestion.status)?.into(),
                )
            }
        };
        notes.busy = true;
        Some(call)
    }
}
