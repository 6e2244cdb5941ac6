//! The order of pods and of workloads.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use super::candidates::{CandidatePod, Candidates, Eligibility, Exclusion};
use crate::decide::tuning::REPLICA_SHARE;

/// The replicas of a workload that may be taken and are over their requests, most blame first.
#[derive(Debug)]
pub struct Suspect<'s, 'a> {
    pub first: &'s CandidatePod<'a>,
    pub replicas: Vec<&'s CandidatePod<'a>>,
    pub growth: f64,
    pub blame: f64,
}

impl<'s, 'a> Suspect<'s, 'a> {
    fn of(mut replicas: Vec<&'s CandidatePod<'a>>) -> Option<Self> {
        replicas.sort_by_key(|pod| (Reverse(pod.blame.total() as u64), &pod.pod.id.name));
        let growth = replicas.iter().map(|pod| pod.blame.growth).sum();
        // A protected pod answers for growth alone. A settled excess counts once: ten healthy
        // replicas are no more likely to leak than one.
        let settled = |pod: &&CandidatePod| match pod.eligibility {
            Eligibility::LastResort(Exclusion::Protected(_)) => 0.0,
            _ => pod.blame.settled,
        };
        let blame = growth + replicas.iter().map(settled).fold(0.0, f64::max);
        Some(Self { first: replicas.first()?, replicas, growth, blame })
    }

    /// How long its latest `step` of growth took, if it is still growing. Replicas add up.
    pub fn growing(&self, step: f64) -> Option<Duration> {
        let risen = self
            .replicas
            .iter()
            .filter(|pod| pod.blame.growth >= self.first.blame.growth * REPLICA_SHARE);
        let own_step = step / if self.growth >= step { risen.count().max(1) as f64 } else { 1.0 };
        self.first.blame.growing(own_step)
    }

    pub fn seen_growth(&self) -> f64 {
        self.replicas.iter().map(|pod| pod.blame.seen_growth).sum()
    }

    /// As few of the replicas that grew as will free `need`, or else all of them.
    pub fn victims(&self, need: f64) -> Vec<&'s CandidatePod<'a>> {
        let most = self.replicas.iter().map(|pod| pod.blame.growth).fold(0.0, f64::max);
        let grown =
            || self.replicas.iter().copied().filter(|pod| pod.blame.growth >= most * REPLICA_SHARE);
        fewest(grown(), need).unwrap_or_else(|| grown().collect())
    }
}

/// Most blame first.
pub fn suspects<'s, 'a>(all: &'s Candidates<'a>) -> Vec<Suspect<'s, 'a>> {
    let (mut workloads, mut alone) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    let is_suspect =
        |pod: &&CandidatePod| all.may_take(pod) && pod.is_over_request() && !pod.pod.finished;
    for pod in all.pods.iter().filter(is_suspect) {
        match pod.history.and_then(|history| history.workload.as_ref()) {
            Some(workload) => workloads.entry(workload).or_default().push(pod),
            None => alone.push(vec![pod]),
        }
    }
    let mut suspects: Vec<_> =
        workloads.into_values().chain(alone).filter_map(Suspect::of).collect();
    suspects.sort_by_key(|it| (Reverse(it.blame as u64), rank(it.first)));
    suspects
}

/// Over its request, lower priority, more blame. Within requests, more growth and then the kubelet's
/// larger excess decide. The name settles ties.
pub fn rank<'p>(pod: &'p CandidatePod) -> impl Ord + use<'p> {
    let tier = match pod.eligibility {
        Eligibility::Named => 0,
        Eligibility::LastResort(_) => 2,
        _ => 1,
    };
    let blame = &pod.blame;
    let weight = if pod.is_over_request() { blame.total() } else { blame.above_normal() };
    (
        (tier, !pod.is_over_request(), pod.pod.priority),
        Reverse((weight as u64, blame.excess() as i64)),
        (&pod.pod.id.namespace, &pod.pod.id.name),
    )
}

/// Walks the order until `need` is covered, then spares each pod that is not needed, most important first.
pub fn fewest<'s, 'a>(
    pods: impl Iterator<Item = &'s CandidatePod<'a>>,
    need: f64,
) -> Option<Vec<&'s CandidatePod<'a>>> {
    let mut ranked: Vec<_> = pods.collect();
    ranked.sort_by_key(|pod| rank(pod));
    let mut surplus = -need;
    let last = ranked.iter().position(|pod| {
        surplus += pod.usage();
        surplus >= 0.0
    })?;
    let mut victims = Vec::new();
    for pod in ranked[..=last].iter().rev() {
        if pod.usage() <= surplus {
            surplus -= pod.usage();
        } else {
            victims.push(*pod);
        }
    }
    victims.reverse();
    Some(victims)
}
