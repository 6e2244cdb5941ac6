//! The invariants, judged by what is true and not by what the statuses say.

use std::collections::HashMap;
use std::fmt;

use super::api::{Caller, Cluster, PodTruth};
use super::objects::*;
use crate::api::Phase;

/// The longest that a true status takes to reach the leader, and its call the API server.
const IN_TRANSIT: i64 = 8;
/// The longest that lies between a list of a node's pods and the write that relies on it.
const SINCE_LISTED: i64 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// A serving pod was removed, and fewer than its PDB needs were left.
    BudgetExceeded,
    /// A serving pod was removed while the one before had no replacement.
    TwoReplicasAtOnce,
    FalselyDrained,
    /// Evictions or a status grew without bound.
    UnboundedWork,
    DeadlineMissed,
    /// A drain neither ended nor named a true blocker, or left something behind.
    NoEnd,
}

/// What the runs have exercised.
#[derive(Clone, Default)]
pub struct Tally {
    pub outages: u64,
    pub terms: u64,
    pub by_drains: u64,
    pub by_approvals: u64,
    pub surges: u64,
    pub drained: u64,
    pub blocked: u64,
}

impl Tally {
    fn counts(&mut self) -> [&mut u64; 7] {
        let Self { outages, terms, by_drains, by_approvals, surges, drained, blocked } = self;
        [outages, terms, by_drains, by_approvals, surges, drained, blocked]
    }

    pub fn add(&mut self, other: &Self) {
        self.counts().into_iter().zip(other.clone().counts()).for_each(|(sum, more)| *sum += *more);
    }

    pub fn covers_everything(&self) -> bool {
        self.clone().counts().into_iter().all(|count| *count > 0)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { outages, terms, by_drains, by_approvals, surges, drained, blocked } = self;
        write!(
            f,
            "{outages} outages, {terms} terms, {by_drains} pods removed by drains and {by_approvals} \
             by approvals, {surges} surges, {drained} nodes drained, {blocked} drains rightly blocked"
        )
    }
}

/// A replica that was removed and has no replacement yet.
struct Gap {
    /// How many served before.
    serving: usize,
    /// The seconds since then in which the API server was up.
    waited: i64,
}

#[derive(Default)]
pub struct Judge {
    pub fault: Option<(Fault, String)>,
    pub tally: Tally,
    /// By workload.
    gaps: HashMap<usize, Gap>,
    removals: HashMap<usize, u64>,
}

impl Cluster {
    pub fn report(&mut self, fault: Fault, why: String) {
        self.judge.fault.get_or_insert((fault, format!("at {} s, {why}", self.now)));
    }

    /// A failure that nobody could know of yet is not held against the leader.
    fn serving(&self, workload: usize) -> usize {
        let counts = |truth: &PodTruth| truth.serving || self.now < truth.unknowable_until;
        self.pods_of(workload).filter(|(_, truth)| counts(truth)).count()
    }

    fn is_open(&self, workload: usize, gap: &Gap) -> bool {
        let wanted = gap.serving.min(self.workloads[workload].replicas as usize);
        gap.waited < REPLACEMENT_TIMEOUT && self.serving(workload) < wanted
    }

    pub fn judge_removal(&mut self, index: usize, caller: Caller) {
        let (pod, truth) = self.pods[index];
        if pod.deletes_at.is_some() {
            return;
        }
        let (workload, tally) = (pod.workload, &mut self.judge.tally);
        let deadline = match caller {
            Caller::Drain(drain) => self.maintenances[drain].deadline,
            Caller::Approval => None,
        };
        *(if caller == Caller::Approval {
            &mut tally.by_approvals
        } else {
            &mut tally.by_drains
        }) += 1;
        self.judge_work(workload);
        if self.judge.gaps.get(&workload).is_some_and(|gap| !self.is_open(workload, gap)) {
            self.judge.gaps.remove(&workload);
        }
        if !truth.serving || pod.kind == WorkloadKind::Job {
            return;
        }
        let left = self.serving(workload) - 1;
        if let Some(&BudgetObject { needed, .. }) = self.budget_of(workload) {
            let is_overridden = deadline.is_some_and(|time| self.now >= time - GRACE - 2);
            if (left as i32) < needed && !is_overridden {
                let why = format!(
                    "{caller:?} took pod {index}, which left {left} of the {needed} needed"
                );
                self.report(Fault::BudgetExceeded, why);
            }
        } else if deadline.is_none() && truth.starts_at + IN_TRANSIT < self.now {
            if let Some(Gap { waited, .. }) = self.judge.gaps.get(&workload) {
                let why = format!(
                    "{caller:?} took pod {index} after waiting {waited} s for a replacement"
                );
                self.report(Fault::TwoReplicasAtOnce, why);
            }
            let is_known =
                |it: &PodTruth| it.shown_since.is_some_and(|at| at + IN_TRANSIT < self.now);
            let known = self.pods_of(workload).filter(|(_, it)| it.serving && is_known(it)).count();
            self.judge.gaps.insert(workload, Gap { serving: known, waited: 0 });
        }
    }

    /// Each term of each drain may take each replica and a surge's three times, and each suggestion one.
    fn judge_work(&mut self, workload: usize) {
        let WorkloadObject { kind, replicas, .. } = self.workloads[workload];
        let passes = self.maintenances.len() as u64 * self.judge.tally.terms;
        let most = 3 * u64::from(replicas + 1) * passes + self.suggestions.len() as u64;
        let count = *self.judge.removals.entry(workload).and_modify(|it| *it += 1).or_insert(1);
        if count > most && kind != WorkloadKind::Job {
            self.report(
                Fault::UnboundedWork,
                format!("{count} pods of a {kind:?} workload were removed"),
            );
        }
    }

    /// A NodeMaintenance that is gone has taken its turns with it, so no new leader can know them.
    pub fn forget_handed_back_turns(&mut self) {
        for turn in
            self.maintenances.iter().filter(|it| it.deleting).flat_map(|it| &it.status.turns)
        {
            self.judge.gaps.remove(&self.pods[super::views::index_of(&turn.pod_uid)].0.workload);
        }
    }

    pub fn judge_status(&mut self, before: &MaintenanceObject, written: &MaintenanceObject) {
        if written.status.warnings.len() > 20 {
            self.report(Fault::UnboundedWork, "the warnings keep growing".into());
        }
        if written.reason() != before.reason()
            && written.status.phase != before.status.phase
            && let Some(pod) = self.pod_that_contradicts(written, SINCE_LISTED)
        {
            let why = format!(
                "node {} is called {} with pod {pod} on it",
                written.node,
                written.reason()
            );
            self.report(Fault::FalselyDrained, why);
        }
    }

    fn pod_that_contradicts(
        &self,
        maintenance: &MaintenanceObject,
        least_age: i64,
    ) -> Option<usize> {
        // A pod that was given up on while its node was down stays so until the node reports.
        let (node, kubelet) = self.nodes[maintenance.node];
        let was_down = kubelet
            .was_down_at
            .is_some_and(|at| self.now - at < 30 || node.unknown_since.is_some());
        let is_excused = |pod: &PodObject| match maintenance.reason() {
            _ if matches!(pod.kind, WorkloadKind::Failing(_)) => true,
            "Drained" => pod.created > self.now - least_age,
            "Unconfirmed" => pod.created > self.now - least_age || (was_down && !pod.is_staying()),
            _ => true,
        };
        self.pods_on(maintenance.node).find(|pod| !is_excused(pod)).map(|pod| pod.index)
    }

    /// `able_since` is since when a leader has had the API server and the watches that a notice needs.
    pub fn judge_second(&mut self, able_since: Option<i64>) {
        let mut gaps = std::mem::take(&mut self.judge.gaps);
        gaps.retain(|workload, gap| {
            gap.waited += i64::from(self.is_up);
            self.is_open(*workload, gap)
        });
        self.judge.gaps = gaps;

        let long_ago = self.now - 20;
        let is_due = |it: &&MaintenanceObject| {
            !it.deleting
                && it.deadline.is_some_and(|time| self.now >= time)
                && it.created < long_ago
        };
        let due = self.maintenances.iter().filter(is_due);
        let mut pods = due
            .filter(|_| able_since.is_some_and(|it| it < long_ago))
            .flat_map(|it| self.pods_on(it.node));
        if let Some(pod) = pods.find(|pod| pod.is_staying() && pod.created < long_ago).copied() {
            drop(pods);
            self.report(Fault::DeadlineMissed, format!("pod {} has not been removed", pod.index));
        }
    }

    fn is_true_blocker(&self, name: &str) -> bool {
        let pod = self.pods[super::views::index_of(name)].0;
        let others = self.serving(pod.workload) as i32 - i32::from(pod.ready);
        // A new leader cannot tell who has scaled a surge back.
        let was_kept = self.workloads[pod.workload].generation > 2 && self.judge.tally.terms > 1;
        matches!(pod.kind, WorkloadKind::Returning(_))
            || was_kept
            || self.budget_of(pod.workload).is_some_and(|budget| others < budget.needed)
    }

    /// What is not as it should be at the end. Until then, the run goes on.
    pub fn unfinished(&self) -> Option<String> {
        let open = || self.maintenances.iter().filter(|it| !it.is_gone);
        let names_blocker = |it: &MaintenanceObject| match it.reason() {
            "Drained" => self.pod_that_contradicts(it, 0).is_none(),
            "Queued" => open().any(|other| other.status.holds_cordon),
            "Blocked" => {
                let blockers = &it.status.blockers;
                !blockers.is_empty() && blockers.iter().all(|it| self.is_true_blocker(&it.pod))
            }
            _ => false,
        };
        if let Some(it) = open().find(|it| it.deleting || !names_blocker(it)) {
            return Some(format!("node {} stands at {:?}", it.node, it.status.conditions));
        }
        let is_held = |node: usize| open().any(|it| it.node == node);
        let is_marked = |it: &NodeObject| it.cordoned || it.conditions != [None; 4];
        if let Some((node, _)) =
            self.nodes.iter().find(|(it, _)| is_marked(it) && !is_held(it.index))
        {
            return Some(format!("{node:?} was not handed back"));
        }
        if self.workloads.iter().any(|it| it.generation > 1 && it.replicas != 1)
            || self.pods.iter().any(|(pod, _)| pod.goes_first && pod.is_staying())
        {
            return Some("a surge was not undone".into());
        }
        let is_stuck = |it: &&SuggestionObject| {
            let waits = matches!(it.status.phase, Phase::Pending | Phase::Approved);
            it.status.in_flight.is_some()
                || (waits && !self.is_true_blocker(&it.pod.index.to_string()))
        };
        let stuck = self.suggestions.iter().find(is_stuck)?;
        Some(format!("a suggestion stands at {:?}", stuck.status))
    }
}
