//! One pass over the pods of a node whose drain has started.

use std::collections::HashMap;

use k8s_openapi::jiff::Timestamp;

use super::MaintenanceRequest;
use super::filters::{ClassifiedPod, DrainContext, DrainObstacle, PodDisposition, Tier, Wave};
use super::pacing::Pacing;
use super::planned_calls::DrainPlan;
use super::removal::{Attempt, DrainRemoval};
use super::returning_pods::ReturningPods;
use super::stage::bounded;
use super::surge::{SurgeStep, Surges};
use crate::api::{Blocker, MAX_LISTED, Method, NodeMaintenanceStatus, PodProgress, PodState};
use crate::controller::cache::PodHealth;
use crate::model::{Pod, Uid};

/// More calls at once only queue up in the API server, where a timeout or a pause cannot stop them.
const CALLS_AT_ONCE: usize = 16;

/// What the drain may do at the moment.
#[derive(Clone, Copy, PartialEq)]
pub enum DrainGate {
    Full,
    /// The node is not cordoned yet, the drain is still queued, or the cache is out of date.
    DeadlineOnly,
    /// Paused, or not ready to begin.
    Hold,
    /// Timed out: surges are undone, too.
    Stop,
}

pub struct PodPass<'a> {
    pub drain: DrainContext<'a>,
    pub gate: DrainGate,
    pub request: &'a MaintenanceRequest,
    pub started: Timestamp,
    pub may_override_budgets: bool,
    pub is_cordoned: bool,
    pub attempts: &'a HashMap<Uid, Attempt>,
    pub returning: &'a mut ReturningPods,
    pub pacing: Pacing<'a>,
    pub surges: Surges<'a>,
    pub plan: DrainPlan,
    pub warnings: Vec<String>,
    /// Whether a pod needs an option.
    pub refused: bool,
}

enum PodSituation {
    Waiting(String),
    Blocked(Vec<DrainObstacle>),
    Terminating,
    Unconfirmed(String),
}

impl PodPass<'_> {
    /// Decides about every pod, and writes down how each stands.
    pub fn run(&mut self, status: &mut NodeMaintenanceStatus) {
        let mut pods = self.drain.classify_all();
        self.warnings = self.returning.apply(&mut pods, self.is_cordoned);
        self.keep_unconfirmed(&mut pods, status);
        self.refused = (pods.iter()).any(|it| {
            matches!(it.disposition, PodDisposition::Refused(_))
                && !self.drain.is_out_of_time(it.pod)
        });
        let wave = pods.iter().filter(|it| self.holds_wave(it)).map(|it| it.wave).min();
        let (mut present, mut blockers) = (Vec::new(), Vec::new());
        for classified in &pods {
            let id = &classified.pod.id;
            if !self.refused {
                self.warnings.extend(classified.warnings.iter().map(|what| format!("{what} {id}")));
            }
            let (state, message) = match self.situation(classified, wave) {
                None => continue,
                Some(PodSituation::Waiting(why)) => (PodState::Waiting, why),
                Some(PodSituation::Terminating) => (PodState::Terminating, String::new()),
                Some(PodSituation::Unconfirmed(why)) => (PodState::Unconfirmed, why),
                Some(PodSituation::Blocked(obstacles)) => {
                    blockers.extend(obstacles.iter().map(|obstacle| Blocker {
                        pod: id.to_string(),
                        reason: bounded(&obstacle.why),
                        cleared_by: obstacle.option.map(Into::into),
                    }));
                    let reasons: Vec<_> = obstacles.into_iter().map(|it| it.why).collect();
                    (PodState::Blocked, reasons.join("; "))
                }
            };
            let (namespace, name, uid) =
                (id.namespace.clone(), id.name.clone(), id.uid.to_string());
            present.push(PodProgress { namespace, name, uid, state, message: bounded(&message) });
        }
        blockers.truncate(MAX_LISTED);
        status.blockers = blockers;
        self.record(status, present);
    }

    /// A new leader begins its waits anew, but does not wait again for a pod that was given up on.
    fn keep_unconfirmed(&self, pods: &mut [ClassifiedPod], status: &NodeMaintenanceStatus) {
        let DrainContext { cache, node, settings, .. } = self.drain;
        let is_unknown = cache.node(node).is_some_and(|node| node.unknown_since.is_some());
        let still_holds = is_unknown || settings.skip_wait().is_some();
        for earlier in
            status.pods.iter().filter(|it| still_holds && it.state == PodState::Unconfirmed)
        {
            if let Some(classified) = pods.iter_mut().find(|it| **it.pod.uid() == earlier.uid) {
                classified.disposition = PodDisposition::Unconfirmed(earlier.message.clone());
                classified.warnings.clear();
            }
        }
    }

    /// When time is short, a pod that cannot leave does not keep later ones from moving.
    fn holds_wave(&self, classified: &ClassifiedPod) -> bool {
        let moves = || match classified.disposition {
            PodDisposition::Stuck(_) => false,
            _ if classified.pod.terminating => true,
            PodDisposition::Leaves => self.drain.budget_obstacle(classified.pod).is_none(),
            _ => false,
        };
        classified.counts() && (!self.request.is_urgent() || moves())
    }

    fn record(&self, status: &mut NodeMaintenanceStatus, mut present: Vec<PodProgress>) {
        let mut gone = std::mem::take(&mut status.pods);
        gone.retain(|pod| self.drain.cache.pods.get(&pod.uid).is_none());
        for pod in gone.iter_mut().filter(|pod| pod.state != PodState::Gone) {
            (pod.state, pod.message) = (PodState::Gone, String::new());
            status.progress.gone = status.progress.gone.saturating_add(1);
        }
        let count = u32::try_from(present.len()).unwrap_or(u32::MAX);
        status.progress.total = status.progress.gone.saturating_add(count);
        present.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        present.truncate(MAX_LISTED);
        gone.drain(..(gone.len() + present.len()).saturating_sub(MAX_LISTED));
        status.pods = [gone, present].concat();
    }

    fn situation(
        &mut self,
        classified: &ClassifiedPod,
        wave: Option<Wave>,
    ) -> Option<PodSituation> {
        let (drain, pod) = (self.drain, classified.pod);
        let attempt = self.attempts.get(pod.uid());
        // With no attempt of ours, an approval or the end of a surge may be removing it.
        let by_others = || drain.availability.is_being_removed(pod) && !drain.is_out_of_time(pod);
        let under_way = pod.terminating || attempt.map_or_else(by_others, Attempt::may_have_worked);
        let is_surged = classified.counts()
            && self.gate != DrainGate::Stop
            && (under_way || self.gate != DrainGate::Full)
            && self.surges.keep(pod);
        let acts = matches!(self.gate, DrainGate::Full | DrainGate::DeadlineOnly);
        Some(match &classified.disposition {
            PodDisposition::Stays(_) => return None,
            PodDisposition::Unconfirmed(why) => PodSituation::Unconfirmed(why.clone()),
            PodDisposition::Stuck(obstacle) => PodSituation::Blocked(vec![obstacle.clone()]),
            PodDisposition::Refused(obstacles) if !drain.is_out_of_time(pod) => {
                PodSituation::Blocked(obstacles.clone())
            }
            _ if pod.terminating => {
                let may_try_again = attempt.is_none_or(|it| {
                    it.answer.is_some() && it.at.as_second() + 2 < drain.now.as_second()
                });
                // A ReplicaSet gives the pod its own grace, and not the drain's.
                let too_slow = drain.overruns(pod) || (is_surged && drain.exceeds_grace(pod));
                if acts && too_slow && may_try_again {
                    self.remove(drain.removal(pod, false));
                }
                PodSituation::Terminating
            }
            _ if under_way => PodSituation::Waiting(String::new()),
            _ if acts && drain.is_out_of_time(pod) => self.remove_by_deadline(classified, attempt),
            PodDisposition::Awaited(why) => PodSituation::Waiting(why.clone()),
            PodDisposition::OptedOut(obstacle) => PodSituation::Blocked(vec![obstacle.clone()]),
            _ if self.refused => PodSituation::Waiting("another pod stops the drain".into()),
            _ if wave.is_some_and(|wave| wave < classified.wave) => {
                PodSituation::Waiting(match classified.wave {
                    Wave(Tier::Ordinary, order) => {
                        format!("waits for the pods of an order below {order}")
                    }
                    Wave(Tier::Critical, _) => "system-critical pods leave last".into(),
                    Wave(Tier::Controller, _) => "bailiff's controller leaves last".into(),
                })
            }
            _ if self.gate == DrainGate::Full => self.in_its_turn(classified, attempt),
            _ => self.as_it_stands(pod, attempt),
        })
    }

    fn in_its_turn(
        &mut self,
        classified: &ClassifiedPod,
        attempt: Option<&Attempt>,
    ) -> PodSituation {
        let (drain, pod) = (self.drain, classified.pod);
        let mut paced = !self.request.is_urgent() && !drain.budgeted(pod);
        let mut scale_down = None;
        match self.surges.ask(&drain, pod) {
            SurgeStep::Waiting(why) => return PodSituation::Waiting(why),
            SurgeStep::Blocked(obstacle) => return PodSituation::Blocked(vec![obstacle]),
            SurgeStep::Declined(why) => self.warnings.push(why),
            SurgeStep::Covered(scaling) => (paced, scale_down) = (false, scaling.map(|it| *it)),
            SurgeStep::NotNeeded => {}
        }
        // A refused pod's turn lapses meanwhile, so that the other replicas can leave.
        let awaits_retry = attempt.is_some_and(|it| it.awaits_retry(drain.now));
        if (awaits_retry && attempt.is_some_and(|it| it.obstacle().is_some()))
            || drain.budget_obstacle(pod).is_some()
        {
            return self.as_it_stands(pod, attempt);
        }
        if paced {
            if let Some(why) = self.pacing.obstacle(pod, self.request.created, self.started) {
                return PodSituation::Waiting(why);
            }
            let serves = drain.availability.health(pod) != PodHealth::Down;
            let is_stored = |turn| self.request.status.turns.contains(turn);
            if serves && self.pacing.take(pod).is_some_and(|turn| !is_stored(turn)) {
                self.plan.awaits_status = true;
                return self.as_it_stands(pod, attempt);
            }
        }
        if !awaits_retry {
            self.remove(DrainRemoval { scale_down, ..drain.removal(pod, false) });
        }
        self.as_it_stands(pod, attempt)
    }

    /// Evicts the pod. If a PDB blocks that or it has failed, deletes the pod where that is allowed.
    fn remove_by_deadline(
        &mut self,
        classified: &ClassifiedPod,
        attempt: Option<&Attempt>,
    ) -> PodSituation {
        let (drain, pod) = (self.drain, classified.pod);
        let obstacle = drain.budget_obstacle(pod).or_else(|| attempt?.obstacle());
        let delete = self.may_override_budgets && (obstacle.is_some() || attempt.is_some());
        let escalates = delete && attempt.is_some_and(|it| it.method == Method::Evict);
        let hopeless = !delete && drain.budget_obstacle(pod).is_some();
        if !hopeless && (escalates || !attempt.is_some_and(|it| it.awaits_retry(drain.now))) {
            let overridden = match &classified.disposition {
                PodDisposition::Awaited(why)
                | PodDisposition::OptedOut(DrainObstacle { why, .. }) => Some(why.clone()),
                PodDisposition::Refused(obstacles) => obstacles.first().map(|it| it.why.clone()),
                _ => None,
            };
            let all = overridden.into_iter().chain(obstacle.filter(|_| delete).map(|it| it.why));
            self.warnings
                .extend(all.map(|why| format!("the deadline overrides pod {}: {why}", pod.id)));
            self.remove(drain.removal(pod, delete));
        }
        self.as_it_stands(pod, attempt)
    }

    fn as_it_stands(&self, pod: &Pod, attempt: Option<&Attempt>) -> PodSituation {
        match self.drain.budget_obstacle(pod).or_else(|| attempt?.obstacle()) {
            Some(obstacle) => PodSituation::Blocked(vec![obstacle]),
            None => PodSituation::Waiting(
                attempt.and_then(|it| it.answer.as_ref()?.delay()).unwrap_or_default(),
            ),
        }
    }

    fn remove(&mut self, removal: DrainRemoval) {
        let under_way = self.attempts.values().filter(|it| it.answer.is_none()).count();
        if under_way + self.plan.removals.len() >= CALLS_AT_ONCE {
            return;
        }
        if !removal.pod.terminating {
            // Where a budget or a deadline sets the pace, the turn only tells the others.
            self.pacing.take(&removal.pod);
            self.drain.availability.note_removal(&removal.pod);
            self.returning.evicting(&removal.pod);
        }
        self.plan.removals.push(removal);
    }
}
