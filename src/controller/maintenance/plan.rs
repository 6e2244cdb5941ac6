//! One pass over one NodeMaintenance: its next status, and the calls to make.

use std::collections::HashSet;
use std::mem::{replace, take};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::cordons::Cordon;
use super::filters::{CONTROLLER_STAYS, DrainContext, Filter};
use super::outcome::{finished, remaining};
use super::pacing::Pacing;
use super::planned_calls::DrainPlan;
use super::pod_pass::{DrainGate, PodPass};
use super::queue::DrainQueue;
use super::returning_pods::ReturningPods;
use super::stage::{Stage, stored_micros};
use super::state::{Confirmation, DrainState};
use super::surge::Surges;
use super::{DrainSettings, MaintenanceRequest};
use crate::api::{NodeMaintenanceStatus, PodState, show_duration};
use crate::controller::availability::Availability;
use crate::controller::cache::{ClusterCache, StaleKind, WatchedKind};
use crate::controller::{after, avoid_taints};

/// A pod that was scheduled just before the cordon may be bound just after it.
const SETTLE: Duration = Duration::from_secs(1);
/// The longest that a drain in a hurry waits for the cordon and the taints that steer replacements.
const HEAD_START: Duration = Duration::from_secs(2);

/// What the requests share during one pass.
pub struct Planner<'a> {
    pub(super) cache: &'a ClusterCache,
    pub(super) availability: &'a Availability<'a>,
    pub(super) filters: &'a [Filter<'a>],
    pub(super) now: Timestamp,
    pub(super) queue: DrainQueue<'a>,
}

/// A kind that the drain needs and that is not current. Only a deadline removes pods meanwhile.
pub fn stale_kind<'a>(
    cache: &'a ClusterCache,
    request: &MaintenanceRequest,
    settings: &DrainSettings,
) -> Option<&'a StaleKind> {
    let mut needed = vec![WatchedKind::Pods];
    if !request.interruption {
        needed.extend([WatchedKind::Nodes, WatchedKind::Maintenances, WatchedKind::Pauses]);
        // A pause may name a policy.
        needed.extend(cache.policies.has_pauses().then_some(WatchedKind::Policies));
        needed.extend((!settings.options.disable_eviction).then_some(WatchedKind::Budgets));
        needed.extend((!settings.options.rules.is_empty()).then_some(WatchedKind::Namespaces));
    }
    cache.freshness.stale_kind(&needed)
}

/// Whether the first lists have come or failed. A notice with a deadline waits for fewer.
fn can_begin(cache: &ClusterCache, request: &MaintenanceRequest) -> bool {
    use WatchedKind::*;
    let awaited: &[WatchedKind] = match request.is_urgent() {
        true => &[Pods, Policies, Pauses, Budgets, DaemonSets],
        false => &WatchedKind::ALL,
    };
    cache.freshness.was_listed(Nodes) && cache.freshness.first_list(awaited).is_none()
}

impl<'a> Planner<'a> {
    pub fn new<'r>(
        cache: &'a ClusterCache,
        availability: &'a Availability<'a>,
        filters: &'a [Filter<'a>],
        all: impl Iterator<Item = (&'r MaintenanceRequest, &'r NodeMaintenanceStatus)>,
        now: Timestamp,
    ) -> Self {
        let admitted = all.filter(|(_, it)| it.started_at.is_some() && !it.ahead_of_queue);
        let draining: HashSet<_> = admitted.map(|(request, _)| request.node.as_str()).collect();
        Self { cache, availability, filters, now, queue: DrainQueue::new(cache, &draining, now) }
    }

    /// Call it for the oldest request first.
    pub fn plan(
        &mut self,
        request: &'a MaintenanceRequest,
        state: &mut DrainState,
        cordon: Cordon,
    ) -> DrainPlan {
        let (cache, now, status) = (self.cache, self.now, &mut state.status);
        if !can_begin(cache, request) {
            return DrainPlan::default();
        }
        let amended =
            status.observed_generation.replace(request.generation) != Some(request.generation);
        if amended && Stage::of(status).is_some_and(Stage::is_drained) {
            status.warnings.clear();
        }
        let is_cordoned = cordon == Cordon::Done;
        if (replace(&mut state.was_uncordoned, !is_cordoned) && is_cordoned) || amended {
            state.returning = ReturningPods::default();
        }
        state.attempts.retain(|uid, it| {
            let matters =
                |pod| !it.has_missed(pod, cache, now) && (!amended || it.may_land(cache, now));
            cache.pods.get(uid).is_some_and(|pod| matters(pod))
        });
        state.scaled.retain(|uid, _| status.surges.iter().any(|surge| surge.uid == *uid));
        let (plan, (stage, mut message)) = match self.admit(request, status, amended, &cordon) {
            Ok((drain, started)) => self.drain(request, state, drain, started, &cordon),
            Err(outcome) => (self.wind_down(state), outcome),
        };
        if is_cordoned && matches!(stage, Stage::Refused | Stage::Blocked | Stage::TimedOut) {
            message += ". The node stays cordoned until this NodeMaintenance is deleted";
        } else if stage == Stage::Draining && state.status.ahead_of_queue {
            message += ". It is still queued, so each pod stays until its time is up";
        }
        stage.enter(&mut state.status, &message, now);
        plan
    }

    /// With no drain, surges are undone, and the replicas that have left keep their turns.
    fn wind_down(&self, state: &mut DrainState) -> DrainPlan {
        let (Self { cache, availability, now, .. }, status) = (self, &mut state.status);
        status.blockers.clear();
        status.pods.retain(|pod| pod.state == PodState::Gone);
        status.turns = Pacing::new(cache, availability, take(&mut status.turns), *now).finish();
        let surges = Surges::new(cache, *now, take(&mut status.surges), &[], &state.scaled);
        let scalings;
        (status.surges, scalings) = surges.finish();
        DrainPlan { scalings, ..DrainPlan::default() }
    }

    fn drain(
        &self,
        request: &MaintenanceRequest,
        state: &mut DrainState,
        drain: DrainContext,
        started: Timestamp,
        cordon: &Cordon,
    ) -> (DrainPlan, (Stage, String)) {
        let DrainContext { cache, now, settings, .. } = drain;
        let stage = Stage::of(&state.status);
        let (pause, stale_kind) =
            (cache.policies.paused(drain.node), stale_kind(cache, request, settings));
        // If a watch failed before the stage was stored, the stage must be reached again.
        let stands = stale_kind.is_none() || Stage::of(&request.status) == stage;
        let drained = stage.filter(|it| it.is_drained() && stands);
        let timed_out =
            settings.timeout().filter(|it| drained.is_none() && now >= after(started, *it));
        let unsteered = now < after(started, HEAD_START)
            && (*cordon != Cordon::Done || avoid_taints::is_pending(cache, request, now));
        let rules_are_unknown = !settings.options.rules.is_empty()
            && !cache.freshness.was_listed(WatchedKind::Namespaces);
        let gate = if timed_out.is_some() {
            DrainGate::Stop
        } else if pause.is_some()
            || request.status.started_at.is_none()
            || unsteered
            || rules_are_unknown
        {
            DrainGate::Hold
        } else if *cordon != Cordon::Done || state.status.ahead_of_queue || stale_kind.is_some() {
            DrainGate::DeadlineOnly
        } else {
            DrainGate::Full
        };
        let (mut plan, refused) = match cache.freshness.was_listed(WatchedKind::Pods) {
            true => self.pass(request, state, drain, started, gate),
            false => Default::default(),
        };

        let status = &state.status;
        let failing = stale_kind.filter(|it| it.error.is_some() && drained.is_none());
        let held_up = cordon.unfinished().or_else(|| {
            let pods = remaining(&drain, status, refused);
            let outcome =
                failing.map(|stale_kind| (Stage::Blocked, stale_kind.to_string())).or(pods)?;
            Some(pause.filter(|_| timed_out.is_none()).map_or(outcome, |why| (Stage::Paused, why)))
        });
        let draining = |why: &str| (Stage::Draining, why.to_owned());
        let nothing_left = draining("no pod is left to evict");
        let mut is_confirming = false;
        let outcome = match (held_up, timed_out, drained) {
            (Some((_, why)), Some(timeout), _) => {
                (Stage::TimedOut, format!("timed out after {}; {why}", show_duration(timeout)))
            }
            (Some(outcome), None, _) => outcome,
            (None, _, Some(stage)) if stale_kind.is_some() => {
                (stage, Stage::message(status).into())
            }
            (None, _, None) if stale_kind.is_some() || now < after(started, SETTLE) => nothing_left,
            _ if !status.surges.is_empty() => draining("restoring replica counts"),
            _ => match finished(&drain, status) {
                outcome if outcome.0.is_drained() && drained.is_none() => {
                    is_confirming = true;
                    match state.confirmation(cache, drain.node, now) {
                        Confirmation::Confirmed => outcome,
                        Confirmation::Failed(why) => {
                            (Stage::Blocked, format!("cannot list the pods on the node: {why}"))
                        }
                        waiting => {
                            plan.lists_pods = matches!(waiting, Confirmation::MustList);
                            nothing_left
                        }
                    }
                }
                outcome => outcome,
            },
        };
        state.listing.take_if(|_| !is_confirming);
        if drained.is_some() && !outcome.0.is_drained() {
            state.status.started_at = Some(stored_micros(now));
        }
        (plan, outcome)
    }

    /// Decides about each pod. It also says whether one of them needs an option.
    fn pass(
        &self,
        request: &MaintenanceRequest,
        state: &mut DrainState,
        drain: DrainContext,
        started: Timestamp,
        gate: DrainGate,
    ) -> (DrainPlan, bool) {
        let (DrainContext { cache, availability, now, .. }, status) = (drain, &mut state.status);
        let policy = cache.policies.in_force(drain.node).interruptions.as_ref();
        let overrides = policy.is_some_and(|it| it.override_disruption_budgets);
        let (stored, surges) = (&request.status, take(&mut status.surges));
        let mut pass = PodPass {
            drain,
            gate,
            request,
            started,
            may_override_budgets: overrides || !request.interruption,
            is_cordoned: !state.was_uncordoned,
            attempts: &state.attempts,
            returning: &mut state.returning,
            pacing: Pacing::new(cache, availability, take(&mut status.turns), now),
            surges: Surges::new(cache, now, surges, &stored.surges, &state.scaled),
            plan: DrainPlan::default(),
            warnings: Vec::new(),
            refused: false,
        };
        pass.run(status);
        let PodPass { mut plan, pacing, surges, warnings, refused, .. } = pass;
        (status.surges, plan.scalings) = surges.finish();
        status.turns = pacing.finish();
        plan.awaits_status |= status.surges != stored.surges;
        status.warnings.retain(|it| !it.starts_with(CONTROLLER_STAYS) || warnings.contains(it));
        warnings.iter().for_each(|warning| state.warn(warning));
        (plan, refused)
    }
}
