//! One pass over the active suggestions: what to look at, write and evict next. Pure.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::case::Case;
use super::docket::Docket;
use super::halt::{self, Halts};
use super::rulebook::{Rule, Rulebook, Ruling, Subject};
use super::slots::{Draw, Slots};
use super::step::{Change, Removal, Ruled, Step};
use super::vet::{Vetted, vet};
use super::{after, fit, flight};
use crate::api::{Decision, EvictionSuggestionSpec, Method, Phase};
use crate::controller::world::World;
use crate::model::Pod;

/// Calls under way at once, and how many of them paperwork may take: it must not delay an eviction.
const CALLS: usize = 48;
const PAPERWORK: usize = 16;
/// Times the number of active suggestions, the least time between rewordings of one message and
/// between searches for one pod's node. A long queue then costs no more per second than a short one.
const REWORD: Duration = Duration::from_millis(100);
const REFIT: Duration = Duration::from_millis(10);

pub struct Inputs<'a> {
    pub world: &'a World,
    pub rulebook: &'a Rulebook,
    /// The controller's user name.
    pub me: &'a str,
}

pub struct Plan {
    pub steps: Vec<Step>,
    pub halts: Halts,
}

enum Next {
    Nothing,
    Look,
    Write(Box<Change>),
    Wait(String),
}

impl From<Change> for Next {
    fn from(change: Change) -> Self {
        Self::Write(change.into())
    }
}

pub fn plan(docket: &mut Docket, inputs: &Inputs, now: Timestamp) -> Plan {
    let mut slots = Slots::default();
    slots.this_minute = docket.evictions_this_minute(now).try_into().unwrap_or(u32::MAX);
    let (mut urgent, mut paperwork, mut queue) = (Vec::new(), Vec::new(), Vec::new());
    let calls = docket.active.values().filter(|case| case.memo.busy).count();
    let size = docket.active.len().try_into().unwrap_or(u32::MAX);
    let mut spoken_for = HashSet::new();

    for case in docket.active.values_mut() {
        let phase = case.suggestion.phase();
        let held = flight::held(case, now);
        if let Some(flight) = held {
            slots.take(Draw::of(&case.suggestion, flight));
            slots.this_minute = slots.this_minute.saturating_add(u32::from(!phase.is_final()));
            spoken_for.extend(case.suggestion.pod().map(|pod| pod.uid));
        }
        if held.is_some() && phase.is_waiting() {
            continue;
        }
        if !phase.is_waiting() {
            let change = flight::follow(case, inputs.world, now);
            urgent.push((case, change.map_or(Next::Nothing, Next::from)));
            continue;
        }
        match vet(case, inputs.world, now) {
            Vetted::Stands { pod, confirmed } => queue.push((case, pod, confirmed)),
            Vetted::Ends(phase, why) => {
                let change = Change::new(&case.suggestion, phase, &why, now);
                paperwork.push((case, change.into()));
            }
            Vetted::NeedsLook => paperwork.push((case, Next::Look)),
            Vetted::Unseen => {}
        }
    }

    let asking = queue.iter().map(|(_, pod, _)| pod.node_name.as_str());
    let halts = halt::under_pressure(inputs.world, asking, inputs.rulebook.limits.halt_share);
    let rank = |case: &Case| {
        (
            Reverse(case.suggestion.spec.as_ref().ok().map(|spec| spec.urgency)),
            case.suggestion.created,
        )
    };
    queue.sort_unstable_by(|(a, ..), (b, ..)| {
        rank(a).cmp(&rank(b)).then_with(|| a.suggestion.id.cmp(&b.suggestion.id))
    });

    let mut pass = Pass { inputs, halts: &halts, slots, size, now };
    let mut first_for_pod = HashSet::new();
    for (case, pod, confirmed) in queue {
        let next = if !first_for_pod.insert(pod.uid().clone()) {
            let why = "another suggestion for this pod is open";
            Next::from(Change::new(&case.suggestion, Phase::Failed, why, now))
        } else if spoken_for.contains(pod.uid()) {
            Next::Wait("another suggestion for this pod is being carried out".into())
        } else {
            pass.judge(case, &pod, confirmed).unwrap_or_else(Next::Wait)
        };
        match &next {
            Next::Look => urgent.push((case, next)),
            Next::Write(change) if change.removal.is_some() => urgent.push((case, next)),
            _ => paperwork.push((case, next)),
        }
    }

    let mut steps = Vec::new();
    for (batch, limit) in [(urgent, CALLS), (paperwork, PAPERWORK)] {
        let room = limit.saturating_sub(calls + steps.len());
        steps.extend(batch.into_iter().filter_map(|(case, next)| pass.step(case, next)).take(room));
    }
    Plan { steps, halts }
}

struct Pass<'a> {
    inputs: &'a Inputs<'a>,
    halts: &'a Halts,
    slots: Slots,
    size: u32,
    now: Timestamp,
}

impl Pass<'_> {
    /// Decides a suggestion that stands. The error is what it waits for.
    fn judge(&mut self, case: &mut Case, pod: &Arc<Pod>, confirmed: bool) -> Result<Next, String> {
        let Inputs { world, rulebook, me } = *self.inputs;
        let (Ok(spec), now) = (&case.suggestion.spec, self.now) else { return Ok(Next::Nothing) };
        let node = world.node(&spec.node_name);
        let node = node.ok_or_else(|| format!("there is no node {}", spec.node_name))?;
        let namespace =
            world.namespaces.get(&pod.id.namespace).ok_or("its namespace is not known yet")?;
        if let Some(why) = world.standstill(&spec.node_name) {
            return Err(why.into());
        }
        let subject = Subject { spec, node: &node.labels, namespace, pod: &pod.labels };
        let rule = rulebook.rule_for(&subject);

        let status = &case.suggestion.status;
        let mut ruled = None;
        if status.decision.is_none() || status.rule.is_some() {
            let halt = self.halts.get(&world.policy_name(&spec.node_name));
            let ruling = match rule.as_ref().map(|rule| (rule, rule.rule_on(&case.suggestion, now)))
            {
                Ok((_, Ruling::Approve(_))) if let Some(halt) = halt => Err(halt.clone()),
                Ok((_, Ruling::Wait(why))) => Err(why),
                Ok((rule, Ruling::Approve(why))) => Ok((Decision::Approved, &rule.name, why)),
                Ok((rule, Ruling::Deny(why))) => Ok((Decision::Denied, &rule.name, why)),
                Err(why) => Err(why.clone()),
            };
            if status.decision.is_some() && !matches!(ruling, Ok((Decision::Approved, ..))) {
                // A decision cannot be taken back, so the author has to ask again.
                let why = "its automatic approval lapsed before the pod could be evicted";
                return Ok(Next::from(Change::new(&case.suggestion, Phase::Expired, why, now)));
            }
            let (decision, rule, why) = ruling.map_err(|why| format!("a decision; {why}"))?;
            let by = Ruled { controller: me, rule, why };
            if decision == Decision::Denied {
                let change = Change::new(
                    &case.suggestion,
                    Phase::Denied,
                    &format!("denied by {}", by.why),
                    now,
                );
                return Ok(Next::from(change.decided(decision, &by, now)));
            }
            ruled = Some(by);
        }

        let next = self.admit(case, pod, confirmed, rule.ok())?;
        Ok(match (next, ruled) {
            (Next::Write(change), Some(by)) => {
                Next::from(change.decided(Decision::Approved, &by, now))
            }
            (next, _) => next,
        })
    }

    /// Finds room in the budgets for an approved eviction, and takes it.
    fn admit(
        &mut self,
        Case { suggestion, memo }: &mut Case,
        pod: &Arc<Pod>,
        confirmed: bool,
        rule: Option<&Rule>,
    ) -> Result<Next, String> {
        let (world, limits) = (self.inputs.world, &self.inputs.rulebook.limits);
        let (Ok(spec), now) = (&suggestion.spec, self.now) else { return Ok(Next::Nothing) };
        let (method, grace) = (spec.method.into(), grace(spec, pod));
        if method == Method::Evict
            && let Some(why) = world.budget_refusal(pod)
        {
            return Err(why);
        }
        if let Some((why, _)) = memo.hold.as_ref().filter(|(_, until)| now < *until) {
            return Err(why.clone());
        }
        if memo.rest > Some(now) {
            return Ok(Next::Nothing);
        }
        let mut flight = flight::begin(pod, world, after(now, grace + limits.replacement_timeout));
        self.slots.check(Draw::of(suggestion, &flight), limits)?;
        if rule.is_some_and(|rule| rule.require_fit)
            && let Some(seen) = memo.look.as_ref().and_then(|look| look.pod.as_ref())
        {
            let found = fit::find_node(pod, &seen.placement, world, &self.slots.promised);
            let node = found.inspect_err(|why| {
                memo.hold = Some((why.clone(), after(now, REFIT * self.size)));
            })?;
            flight.fits_on = Some(node.into());
        }
        self.slots.take(Draw::of(suggestion, &flight));
        self.slots.this_minute += 1;
        if !confirmed {
            return Ok(Next::Look);
        }
        let mut change = Change::new(suggestion, Phase::Evicting, "evicting", now);
        change.to.in_flight = Some(flight);
        change.removal = Some(Removal { pod: pod.clone(), method, grace });
        Ok(change.into())
    }

    /// Turns a wish into a call, unless the case has one under way or has nothing new to say.
    fn step(&self, Case { suggestion, memo }: &mut Case, next: Next) -> Option<Step> {
        if memo.busy || memo.rest > Some(self.now) {
            return None;
        }
        let step = match next {
            Next::Nothing => return None,
            Next::Look => Step::Look(suggestion.id.clone(), suggestion.pod()?),
            Next::Write(change) => {
                if change.removal.is_some() {
                    memo.claim.clone_from(&change.to.in_flight);
                    memo.attempt = None;
                }
                Step::Write(change)
            }
            Next::Wait(why) => {
                let decided = suggestion.status.decision.is_some();
                let phase = if decided { Phase::Approved } else { Phase::Pending };
                let lately = memo.noted.is_some_and(|at| self.now < after(at, REWORD * self.size));
                if suggestion.status.phase == phase && lately {
                    return None;
                }
                memo.noted = Some(self.now);
                let change = Change::new(suggestion, phase, &format!("waiting: {why}"), self.now);
                Step::Write(Some(change).filter(|change| change.to != suggestion.status)?.into())
            }
        };
        memo.busy = true;
        Some(step)
    }
}

/// A suggestion may shorten the pod's own grace, but never to a force delete.
fn grace(spec: &EvictionSuggestionSpec, pod: &Pod) -> Duration {
    let cap = spec.grace_period_seconds.map(|seconds| Duration::from_secs(seconds.into()));
    cap.map_or(pod.grace, |cap| cap.min(pod.grace)).max(Duration::from_secs(1))
}
