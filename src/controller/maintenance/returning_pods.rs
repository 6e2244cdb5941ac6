//! Notices the pods that come back to a node, so that a drain does not evict them without end.
//!
//! A pod's round is the number of evictions in a row that have led to it. The pods that were there
//! first are of round 0, their replacements on the same node of round 1, and so on.

use std::collections::{HashMap, HashSet};

use super::filters::{ClassifiedPod, DrainObstacle, PodDisposition};
use super::stage::Stage;
use crate::api::NodeMaintenanceStatus;
use crate::model::{Pod, Uid};

/// A pod of this round is not evicted.
const LAST_ROUND: u8 = 3;
/// Of the owners that appear during a drain, this many are told apart. The rest count as one, or an
/// operator that makes a new owner for each pod would never be noticed.
const MOST_NEW_OWNERS: usize = 16;
/// No other blocker is cleared by this field, so a new leader knows these by it.
const POD_SELECTOR: &str = "drain.podSelector";

struct Arrival {
    /// `None` stands for all the owners that are not told apart.
    owner: Option<String>,
    round: u8,
    /// It came after the drain began.
    is_late: bool,
    /// The drain has waited for it, and goes on doing so if it finishes while it terminates.
    was_awaited: bool,
}

#[derive(Default)]
pub struct ReturningPods {
    pods: HashMap<Uid, Arrival>,
    /// By owner: the round of its next pod.
    rounds: HashMap<Option<String>, u8>,
    new_owners: usize,
    has_begun: bool,
    /// The pods that an earlier leader has given up on.
    recalled: HashSet<String>,
}

fn owner_of(pod: &Pod) -> String {
    pod.workload().map_or_else(|| format!("whatever creates pod {}", pod.id), |it| it.to_string())
}

impl ReturningPods {
    pub fn recalled(status: &NodeMaintenanceStatus) -> Self {
        let blockers = status.blockers.iter();
        let given_up = blockers.filter(|it| it.cleared_by.as_deref() == Some(POD_SELECTOR));
        Self {
            has_begun: Stage::of(status).is_some_and(Stage::is_drained),
            recalled: given_up.map(|it| it.pod.clone()).collect(),
            ..Self::default()
        }
    }

    /// Changes what becomes of the pods that have come back. It returns the warnings for that.
    pub fn apply(&mut self, pods: &mut [ClassifiedPod], is_cordoned: bool) -> Vec<String> {
        let mut known = std::mem::take(&mut self.pods);
        let mut warnings = Vec::new();
        for classified in pods {
            let pod = classified.pod;
            let mut arrival = known.remove(pod.uid()).unwrap_or_else(|| self.arrive(classified));
            let is_leaving = pod.terminating && arrival.was_awaited;
            if arrival.is_late && classified.counts() && pod.finished && !is_leaving {
                let owner = owner_of(pod);
                warnings
                    .push(format!("leaving the finished pods that {owner} adds during the drain"));
                classified.disposition =
                    PodDisposition::Stays("it came late and has finished".into());
            } else if arrival.round >= LAST_ROUND && classified.counts() && pod.is_staying() {
                classified.disposition = PodDisposition::Stuck(obstacle(pod, is_cordoned));
                classified.warnings.clear();
            }
            // Or each new pod of a DaemonSet would add a line.
            if arrival.is_late && !classified.counts() {
                classified.warnings.clear();
            }
            arrival.was_awaited = classified.counts();
            self.pods.insert(pod.uid().clone(), arrival);
        }
        self.has_begun = true;
        self.recalled.clear();
        warnings
    }

    fn arrive(&mut self, classified: &ClassifiedPod) -> Arrival {
        let mut owner = Some(owner_of(classified.pod));
        if self.has_begun && !self.rounds.contains_key(&owner) {
            owner.take_if(|_| self.new_owners >= MOST_NEW_OWNERS);
            self.new_owners = self.new_owners.saturating_add(1);
        }
        let next = self.rounds.entry(owner.clone()).or_default();
        let mut round = if self.has_begun { *next } else { 0 };
        if self.recalled.contains(&classified.pod.id.to_string()) {
            (round, *next) = (LAST_ROUND, LAST_ROUND);
        }
        Arrival { owner, round, is_late: self.has_begun, was_awaited: false }
    }

    pub fn evicting(&mut self, pod: &Pod) {
        if let Some(Arrival { owner, round, .. }) = self.pods.get(pod.uid()) {
            let next = self.rounds.entry(owner.clone()).or_default();
            *next = (round + 1).clamp(*next, LAST_ROUND);
        }
    }
}

fn obstacle(pod: &Pod, is_cordoned: bool) -> DrainObstacle {
    let (why, cure) = match (is_cordoned, pod.tolerates_cordon) {
        (false, _) => ("the node is not cordoned", "Cordon the node"),
        (true, true) => {
            ("it tolerates the taint node.kubernetes.io/unschedulable", "Remove that toleration")
        }
        (true, false) => ("it is bound to the node by name", "Change where it runs"),
    };
    let why = format!(
        "it has come back {LAST_ROUND} times: {} puts it on the node again, because {why}. \
         {cure}, or leave the pod out of the drain",
        owner_of(pod)
    );
    DrainObstacle::new(why, POD_SELECTOR)
}
