//! Who goes. `docs/concepts/victims.md` gives the steps in the same order, with examples.

mod candidates;
mod choice;
mod order;
mod outside;
pub mod story;

use std::collections::HashSet;

pub use candidates::{CandidatePod, Candidates, Delay, Eligibility, Exclusion, Remainder};
pub use choice::{Cause, Choice, Ground};
pub use order::rank;
use order::{Suspect, fewest, suspects};
use outside::{
    Party, outgrows_the_outside, outside_cause, pods_use_up_the_rest, took_the_threshold,
};

use super::tuning::{FASTER_FACTOR, LONGEST_BURST, WATCH_A_STILL_NODE};
use crate::model::Coverage;

pub fn choose<'s, 'a>(all: &'s Candidates<'a>) -> Choice<'s, 'a> {
    if !(all.is_crossed() || all.reclaiming) {
        return Choice::Nobody(Cause::Covered, "pods that are leaving will free enough".into());
    } else if all.need() <= 0.0 {
        return Choice::Nobody(Cause::Covered, "no more than measuring noise is missing".into());
    }
    let is_finished = |pod: &&CandidatePod| pod.pod.finished && pod.usage() > all.noise();
    let finished = || all.pods.iter().filter(is_finished).filter(|pod| all.may_take(pod));
    if let Some(victims) = fewest(finished(), all.need()) {
        return Choice::Take(victims, Ground::Finished);
    }
    match choose_running(all) {
        Choice::Take(..) if finished().next().is_some() => {
            Choice::Take(finished().collect(), Ground::Finished)
        }
        choice => choice,
    }
}

fn choose_running<'s, 'a>(all: &'s Candidates<'a>) -> Choice<'s, 'a> {
    match (choose_by_blame(all), took_the_threshold(all)) {
        (Choice::Nobody(cause, _), Some(pod)) if cause != Cause::Covered => {
            Choice::Take(vec![pod], Ground::TookTheThreshold)
        }
        (choice, _) => choice,
    }
}

fn choose_by_blame<'s, 'a>(all: &'s Candidates<'a>) -> Choice<'s, 'a> {
    let suspects = suspects(all);
    let outside = outside_cause(all, suspects.iter().map(Suspect::seen_growth).fold(0.0, f64::max));
    let cannot_wait = pods_use_up_the_rest(all);
    let culprit = match outside {
        None => culprit(all, &suspects),
        // The settled pods fitted beside what the host took, so only growth counts.
        Some(party) => {
            let grown = suspects.iter().rev().filter(|it| it.seen_growth() >= all.noise());
            let grew_most = grown.max_by_key(|it| it.seen_growth() as u64);
            if !cannot_wait && !grew_most.is_some_and(|it| outgrows_the_outside(all, it)) {
                return spare_the_pods(all, party, &suspects);
            }
            grew_most
        }
    };

    let overdue = || all.pods.iter().filter(|pod| is_owed(pod));
    let need =
        all.need() - if cannot_wait { 0.0 } else { overdue().map(CandidatePod::usage).sum() };
    if culprit.is_none_or(|it| it.growth < all.threshold()) {
        if let Some(pod) = overdue().max_by_key(|pod| pod.usage() as u64).filter(|_| need <= 0.0) {
            return story::nobody_because_of(all, Party::Pod(pod));
        }
        let terminating = all.pods.iter().filter(|pod| pod.pod.terminating && all.may_take(pod));
        if let Some(victims) = fewest(terminating, need) {
            let is_culprit = culprit.is_some_and(|it| victims.iter().any(|pod| pod.is(it.first)));
            return Choice::Take(
                victims,
                if is_culprit { Ground::Culprit } else { Ground::Terminating },
            );
        }
    }
    let choice = match culprit {
        Some(culprit) => take_culprit(all, culprit),
        None => take_in_order(all, need, cannot_wait),
    };
    match reason_to_wait(all, &suspects, culprit, choice.victims()) {
        Some(why) => Choice::Nobody(Cause::Watching, why),
        None => choice,
    }
}

/// Whether the pod has been told to make room in this resource, and has not.
fn is_owed(pod: &CandidatePod) -> bool {
    matches!(pod.eligibility, Eligibility::Overdue { for_this: true, .. })
}

fn spare_the_pods<'s, 'a>(
    all: &'s Candidates<'a>,
    party: Party<'s, 'a>,
    suspects: &[Suspect<'s, 'a>],
) -> Choice<'s, 'a> {
    let pods = suspects.iter().flat_map(|it| it.replicas.iter().copied());
    let uncounted =
        pods.filter(|pod| pod.coverage == Coverage::TooManyFiles && pod.usage() >= all.noise());
    let has_grown = all.remainder.blame.growth >= all.notable();
    match (party, uncounted.max_by_key(|pod| pod.blame.excess() as u64)) {
        (Party::Remainder, Some(pod)) if has_grown => Choice::Take(vec![pod], Ground::TooManyFiles),
        _ => story::nobody_because_of(all, party),
    }
}

/// The workload with the most blame if it has grown, or one that grows on after others went for it.
fn culprit<'x, 's, 'a>(
    all: &Candidates,
    suspects: &'x [Suspect<'s, 'a>],
) -> Option<&'x Suspect<'s, 'a>> {
    let is_growing = |it: &Suspect| it.growing(all.noise()).is_some();
    let grows_on = |it: &&Suspect| grew_since_spared(it.first) >= all.notable() && is_growing(it);
    let has_grown =
        |it: &&Suspect| it.growth >= all.notable() || (all.is_critical() && is_growing(it));
    suspects.iter().find(grows_on).or(suspects.first().filter(has_grown))
}

fn grew_since_spared(pod: &CandidatePod) -> f64 {
    pod.spared_at.map_or(0.0, |then| pod.usage() - then)
}

/// The room below the threshold is used to tell a warm-up, which stops, from a leak, which does not.
fn reason_to_wait(
    all: &Candidates,
    suspects: &[Suspect],
    culprit: Option<&Suspect>,
    victims: &[&CandidatePod],
) -> Option<String> {
    if all.reclaiming || all.view.thrashing {
        return None;
    }
    let step_time = |it: &Suspect| it.growing(all.noise());
    let leader = culprit.or(suspects.first());
    let may_overtake = |it: &&Suspect| {
        // If it keeps climbing, it will answer for all of its excess.
        let lead =
            leader.map_or(0.0, |leader| leader.blame - it.blame.max(it.first.blame.excess()));
        let is_faster =
            |own| culprit.and_then(step_time).is_none_or(|its| its > own * FASTER_FACTOR);
        // Nothing is gained by watching a pod that would go alone anyway.
        let goes_alone = matches!(victims, [only] if only.is(it.first));
        !goes_alone && lead < all.room_to_wait() && step_time(it).is_some_and(is_faster)
    };
    if let Some(rival) = suspects.iter().find(may_overtake).filter(|_| !all.is_critical()) {
        return Some(story::watching(all, rival.first));
    }
    let is_watched = culprit.is_some() || all.crossed_for >= WATCH_A_STILL_NODE;
    (!is_watched && is_still(all, leader)).then(|| "watching for what grows".into())
}

/// Whether the pods have lately added too little to tell their growth from a slow leak that has just begun.
fn is_still(all: &Candidates, leader: Option<&Suspect>) -> bool {
    let (pods, remainder) = (&all.node.pods, &all.remainder.blame);
    let lately = remainder.read - all.crossed_for - WATCH_A_STILL_NODE;
    let by_all =
        pods.latest().zip(pods.low_since(lately)).map_or(0.0, |(now, low)| now.peak() - low);
    let others = all.pods.iter().filter(|pod| !pod.eligibility.is_open());
    let by_others: f64 = others.map(|pod| pod.blame.gained_since(lately).max(0.0)).sum();
    let enough = match leader {
        _ if all.is_critical() => all.noise(),
        // No pod can overtake this one in time, so the only question is whether it is the pods that grow.
        Some(leader) if leader.blame >= all.room_to_wait() && !all.past_unknown => {
            (by_others + remainder.gained_since(lately)).max(0.0).min(all.notable())
        }
        _ => all.notable(),
    };
    by_all - by_others <= enough
}

fn take_culprit<'s, 'a>(all: &'s Candidates<'a>, culprit: &Suspect<'s, 'a>) -> Choice<'s, 'a> {
    match yielding(all, culprit) {
        Some(victims) => Choice::Take(victims, Ground::YieldsTo(culprit.first)),
        None if all.is_crossed() => Choice::Take(culprit.victims(all.need()), Ground::Culprit),
        None => Choice::Nobody(Cause::Covered, "the node is above the threshold again".into()),
    }
}

/// The lower-priority pods that go in the culprit's place, if any do.
fn yielding<'s, 'a>(
    all: &'s Candidates<'a>,
    culprit: &Suspect,
) -> Option<Vec<&'s CandidatePod<'a>>> {
    let first = culprit.first;
    if first.eligibility == Eligibility::Named || first.blame.has_grown_for(LONGEST_BURST).is_some()
    {
        return None;
    }
    let is_lower = |pod: &&CandidatePod| pod.pod.priority < first.pod.priority;
    let lower = || all.pods.iter().filter(|pod| is_first_choice(all, pod)).filter(is_lower);
    if grew_since_spared(first) >= all.noise() {
        // Its one round is over only when the pods named for it have gone.
        let named: Vec<_> = lower().filter(|pod| pod.eligibility == Eligibility::Named).collect();
        return fewest(named.iter().copied(), all.need()).or((!named.is_empty()).then_some(named));
    }
    let excess: f64 = lower().map(|pod| pod.blame.excess()).sum();
    // With no past to go by, all of the culprit's excess may be growth.
    let its_part = if all.past_unknown { first.blame.excess() } else { culprit.blame };
    (excess > its_part.max(all.threshold())).then(|| fewest(lower(), all.need()))?
}

/// Over its request, and neither protected nor backed off.
fn is_first_choice(all: &Candidates, pod: &CandidatePod) -> bool {
    let is_named = pod.eligibility == Eligibility::Named;
    all.may_take(pod)
        && !pod.pod.finished
        && (is_named || (pod.is_over_request() && pod.eligibility == Eligibility::Open))
}

fn take_in_order<'s, 'a>(all: &'s Candidates<'a>, need: f64, cannot_wait: bool) -> Choice<'s, 'a> {
    let running = || all.pods.iter().filter(|pod| all.may_take(pod) && !pod.pod.finished);
    // A node that thrashes is in trouble already.
    let anyone = cannot_wait || all.view.thrashing;
    match fewest(running().filter(|pod| anyone || is_first_choice(all, pod)), need) {
        Some(victims) => Choice::Take(victims, Ground::Order),
        None => {
            let held = running().map(CandidatePod::usage).sum();
            Choice::Nobody(Cause::TooLittleToFree, story::too_little(all, held, need))
        }
    }
}

/// The pods that grow on while settled ones go, so that they are not spared twice.
pub fn spared<'s, 'a>(
    all: &'s Candidates<'a>,
    victims: &[&CandidatePod],
    ground: Ground<'s, 'a>,
) -> Vec<&'s CandidatePod<'a>> {
    let grows = |pod: &&CandidatePod| {
        all.may_take(pod)
            && pod.blame.growth >= all.notable()
            && pod.blame.growing(all.noise()).is_some()
            && !victims.iter().any(|victim| victim.is(pod))
    };
    match ground {
        Ground::YieldsTo(culprit) => vec![culprit],
        Ground::Order => all.pods.iter().filter(grows).collect(),
        _ => Vec::new(),
    }
}

/// The pod that would go if the victims were not there.
pub fn runner_up<'s, 'a>(
    all: &'s Candidates<'a>,
    victims: &[&CandidatePod],
) -> Option<&'s CandidatePod<'a>> {
    let victims: HashSet<_> = victims.iter().map(|it| it.pod.uid()).collect();
    let others =
        all.pods.iter().filter(|pod| all.may_take(pod) && !victims.contains(pod.pod.uid()));
    others.min_by_key(|pod| rank(pod))
}
