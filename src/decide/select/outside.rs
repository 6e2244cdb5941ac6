//! The parties that cannot be taken: the host, unattributed usage, and excluded or overdue pods.

use super::candidates::{CandidatePod, Candidates, Eligibility, Exclusion};
use super::order::Suspect;
use crate::decide::blame::Blame;
use crate::decide::tuning::{
    CALM_FACTOR, CRITICAL_SHARE, LAST_SHARE, LEAST_LOSS_SHARE, LONGEST_WARM_UP, MOST_OF_A_LOSS,
};
use crate::model::Moment;

#[derive(Clone, Copy, Debug)]
pub enum Party<'s, 'a> {
    Remainder,
    Pod(&'s CandidatePod<'a>),
}

fn parties<'s, 'a>(
    all: &'s Candidates<'a>,
) -> impl Iterator<Item = (Party<'s, 'a>, &'s Blame<'a>)> {
    let beyond_reach = |pod: &&CandidatePod| {
        matches!(pod.eligibility, Eligibility::Excluded(_) | Eligibility::Overdue { .. })
    };
    let pods = all.pods.iter().filter(beyond_reach).map(|pod| (Party::Pod(pod), &pod.blame));
    pods.chain([(Party::Remainder, &all.remainder.blame)])
}

/// The host, unattributed use and exempt pods.
fn is_system(party: Party) -> bool {
    match party {
        Party::Remainder => true,
        Party::Pod(pod) => matches!(pod.eligibility, Eligibility::Excluded(Exclusion::Exempt(_))),
    }
}

/// Where nothing shows how the room was lost, no pod pays for the system's excess. A node that thrashes
/// is in trouble although nothing grows, so there the larger excess answers.
fn system_answers_for_its_excess(all: &Candidates, pods_growth: f64) -> bool {
    let is_unexplained = all.past_unknown || pods_growth.max(all.pods_above_normal) < all.notable();
    let system = parties(all).filter(|(party, _)| is_system(*party));
    let excess: f64 = system.map(|(_, blame)| blame.excess().max(0.0)).sum();
    let is_further_over = |pod: &CandidatePod| all.may_take(pod) && pod.blame.excess() > excess;
    is_unexplained && !(all.view.thrashing && all.pods.iter().any(is_further_over))
}

/// The party to name, if the node would have room but for those that cannot be taken, and they
/// answer for more than `pods_growth`, the most that a workload has grown.
pub fn outside_cause<'s, 'a>(all: &'s Candidates<'a>, pods_growth: f64) -> Option<Party<'s, 'a>> {
    let excess_counts = system_answers_for_its_excess(all, pods_growth);
    let last_had = |room: f64| Some(all.node.available.last_at_least(room)?.at());
    // If it is behind the latest notable loss it has taken the room, even if it has done so before.
    let taken = |blame: &Blame| {
        let latest = blame.gained_since(last_had(all.view.available as f64 + all.notable())?);
        let since_calm = blame.gained_since(last_had(all.threshold() * CALM_FACTOR as f64)?);
        (latest >= all.notable() * MOST_OF_A_LOSS).then_some(since_calm)
    };
    let part = |party: Party, blame: &Blame| {
        let excess = blame.excess().max(0.0);
        match (is_system(party), excess_counts) {
            (false, _) => blame.growth,
            (true, true) => excess,
            (true, false) => blame.growth.max(taken(blame).unwrap_or(0.0).min(excess)),
        }
    };
    let caused: f64 = parties(all).map(|(party, blame)| part(party, blame)).sum();
    let stands_out = caused >= all.notable() || caused > all.pods_above_normal.max(all.noise());
    if !stands_out || caused <= pods_growth || all.expected + caused < all.threshold() {
        return None;
    }
    // Whatever has grown is named before what has only been large.
    let weight = |(party, blame): &(Party, &Blame)| {
        let has_grown = blame.growth >= all.noise();
        (has_grown, (if has_grown { blame.growth } else { part(*party, blame) }) as u64)
    };
    parties(all).max_by_key(weight).map(|(party, _)| party)
}

/// What those that cannot be taken have added since a moment.
fn gained_outside(all: &Candidates, since: Moment) -> f64 {
    let pods = all.pods.iter().filter(|pod| !pod.eligibility.is_open()).map(|pod| &pod.blame);
    pods.chain([&all.remainder.blame]).map(|blame| blame.gained_since(since).max(0.0)).sum()
}

/// Whether a workload leaks now: it has grown for longer than a warm-up, and by more than the outside meanwhile.
pub fn outgrows_the_outside(all: &Candidates, suspect: &Suspect) -> bool {
    suspect.growth >= all.notable()
        && suspect.first.blame.has_grown_for(LONGEST_WARM_UP).is_some_and(|since| {
            let gained: f64 =
                suspect.replicas.iter().map(|pod| pod.blame.gained_since(since)).sum();
            gained > gained_outside(all, since)
        })
}

/// Whether the node is critical, and pods that may be taken have used up the latest half of its room.
pub fn pods_use_up_the_rest(all: &Candidates) -> bool {
    let loss = all.expected.max(all.threshold() * LEAST_LOSS_SHARE);
    let before = all.node.available.last_at_least(all.view.available as f64 + loss);
    let Some(before) = before.filter(|_| all.is_critical()) else { return false };
    // A swing that a pod has made before is no reason.
    let is_new = |pod: &&CandidatePod| all.may_take(pod) && pod.blame.above_normal() >= all.noise();
    let new_use =
        |pod: &CandidatePod| pod.blame.above_normal().min(pod.blame.gained_since(before.at()));
    let by_pods: f64 = all.pods.iter().filter(is_new).map(new_use).sum();
    gained_outside(all, before.at()) < loss / 2.0 && by_pods >= loss / 2.0
}

/// On a node that is all but full, the pod that has taken most of the threshold, whatever it held before.
pub fn took_the_threshold<'s, 'a>(all: &'s Candidates<'a>) -> Option<&'s CandidatePod<'a>> {
    let before = all.node.available.last_at_least(all.threshold());
    let before = before.filter(|_| all.expected <= all.threshold() * LAST_SHARE)?.at();
    let gained = |pod: &CandidatePod| pod.blame.gained_since(before);
    let most = all.pods.iter().filter(|pod| all.may_take(pod)).max_by_key(|pod| gained(pod) as u64);
    let enough = (all.threshold() * CRITICAL_SHARE).max(gained_outside(all, before));
    most.filter(|pod| gained(pod) > enough)
}
