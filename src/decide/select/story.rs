//! Says why, in figures.

use std::time::Duration;

use super::candidates::{CandidatePod, Candidates, Delay, Eligibility};
use super::choice::{Cause, Choice, Ground};
use super::outside::Party;
use crate::api::{Resource, show_duration};
use crate::decide::blame::Blame;
use crate::decide::history::Point;
use crate::decide::tuning::{AGE_WORTH_TELLING, CRITICAL_SHARE, STORY_STEP_SHARE};
use crate::model::{Coverage, Reader};

/// To about two figures: `40s`, `12m`, `3h`, `5 days`.
fn roughly(span: Duration) -> String {
    const MINUTE: u64 = 60;
    const HOUR: u64 = 60 * MINUTE;
    const DAY: u64 = 24 * HOUR;
    let seconds = span.as_secs_f64().round().max(1.0) as u64;
    let in_steps_of = |step: u64| (seconds + step / 2) / step;
    let step = match seconds {
        0..MINUTE => 1,
        _ if seconds < 5 * MINUTE => 10,
        _ if seconds < 2 * HOUR => MINUTE,
        _ if seconds < 3 * DAY => HOUR,
        _ => return format!("{} days", in_steps_of(DAY)),
    };
    show_duration(Duration::from_secs(in_steps_of(step) * step))
}

/// Where the party's present climb began: back from its normal, until it had rested for as long again.
pub fn climb_start(blame: &Blame, noise: f64) -> Option<Point> {
    let mut start = blame.past.last_at_most(blame.normal.min(blame.usage))?;
    let least_step = noise.min(blame.above_normal() * STORY_STEP_SHARE);
    for point in blame.past.points().iter().rev().skip_while(move |it| it.at() >= start.at()) {
        if point.low() < start.low() - least_step {
            start = *point;
        } else if start.at().duration_since(point.at()) > blame.read.duration_since(start.at()) {
            break;
        }
    }
    Some(start)
}

/// "grew from 120Mi to 724Mi in 3h", or "holds 724Mi and has not grown in 3h".
fn course(all: &Candidates, blame: &Blame) -> String {
    let (usage, noise) = (all.show(blame.usage), all.noise());
    let has_grown = blame.above_normal() >= noise || blame.growth >= noise;
    if let Some(start) = climb_start(blame, noise).filter(|it| has_grown && it.low() < blame.usage)
    {
        let took = roughly(blame.read.duration_since(blame.past.middle_of(start)));
        return format!("grew from {} to {usage} in {took}", all.show(start.low()));
    }
    match blame.past.points().iter().find(|point| point.peak() >= blame.usage - noise) {
        Some(first) if first.at() < blame.read => {
            format!(
                "holds {usage} and has not grown in {}",
                roughly(blame.read.duration_since(first.at()))
            )
        }
        _ => format!("holds {usage}"),
    }
}

/// The pod's course, with its request and what else bears on the figure.
pub fn of_pod(all: &Candidates, pod: &CandidatePod) -> String {
    let request = match pod.blame.request {
        0.0 => "no request".into(),
        request => format!("request {}", all.show(request)),
    };
    let notes = [
        Some(request),
        growing_container(all, pod).map(|name| format!("mostly in the container {name}")),
        (pod.coverage != Coverage::Whole).then(|| "not all of its files were counted".into()),
        age(all),
    ];
    format!(
        "{} ({})",
        course(all, &pod.blame),
        Vec::from_iter(notes.into_iter().flatten()).join("; ")
    )
}

fn age(all: &Candidates) -> Option<String> {
    (all.age >= AGE_WORTH_TELLING).then(|| format!("measured {} ago", roughly(all.age)))
}

fn growing_container<'a>(all: &Candidates, pod: &CandidatePod<'a>) -> Option<&'a str> {
    let is_memory = all.view.gauge.signal.resource() == Resource::Memory;
    let start = climb_start(&pod.blame, all.noise()).filter(|_| is_memory)?;
    let most = ((pod.usage() - start.low()) / 2.0).max(all.noise());
    pod.history?.containers().find_map(|(name, memory)| {
        (memory.latest()?.peak() - memory.low_at(start.at())? > most).then_some(name)
    })
}

/// Whether `reader` may be told of `other` in a text about `pod`.
fn may_know(reader: Reader, pod: &CandidatePod, other: &CandidatePod) -> bool {
    reader == Reader::Operator || other.pod.id.namespace == pod.pod.id.namespace
}

pub fn of_victim(
    all: &Candidates,
    ground: Ground,
    pod: &CandidatePod,
    runner_up: Option<&CandidatePod>,
) -> String {
    of_victim_for(Reader::Operator, all, ground, pod, runner_up)
}

pub fn of_victim_for(
    reader: Reader,
    all: &Candidates,
    ground: Ground,
    pod: &CandidatePod,
    runner_up: Option<&CandidatePod>,
) -> String {
    let (story, priority) = (of_pod(all, pod), pod.pod.priority);
    let why = match ground {
        Ground::Culprit => replicas(all, pod),
        Ground::Finished => " It has finished, so it is evicted before any running pod.".into(),
        Ground::Terminating => " It is terminating already.".into(),
        Ground::TookTheThreshold => {
            " It has used most of the room since the threshold was crossed.".into()
        }
        Ground::TooManyFiles => {
            let rest = all.show(all.remainder.blame.usage);
            format!(" It has more files than a walk can count, and {rest} is unattributed.")
        }
        Ground::YieldsTo(culprit) if !may_know(reader, pod, culprit) => {
            format!(" At priority {priority} it yields to a pod of higher priority.")
        }
        Ground::YieldsTo(culprit) => format!(
            " At priority {priority} it yields to {} (priority {}), which {}.",
            culprit.pod.id,
            culprit.pod.priority,
            course(all, &culprit.blame)
        ),
        Ground::Order => format!(
            " No pod stands out by its growth. At priority {priority} it is among the first that can free {}.",
            all.show(all.gap())
        ),
    };
    let next = match runner_up {
        None => "There is no other candidate".into(),
        Some(next) if !may_know(reader, pod, next) => {
            "The next candidate is not in this namespace".into()
        }
        Some(next) => format!("The next candidate is {}, {}", next.pod.id, excess(all, next)),
    };
    format!("It {story}.{why} {next}")
}

fn replicas(all: &Candidates, pod: &CandidatePod) -> String {
    let workload = |pod: &CandidatePod<'_>| pod.history.and_then(|it| it.workload.clone());
    let Some(own) = workload(pod) else { return String::new() };
    let grown = all.pods.iter().filter(|it| it.blame.growth >= all.noise());
    let excesses: Vec<_> = grown
        .filter(|it| workload(it).as_ref() == Some(&own))
        .map(|it| it.blame.excess())
        .collect();
    let (count, total) = (excesses.len(), all.show(excesses.iter().sum()));
    if count < 2 {
        return String::new();
    }
    format!(" {count} replicas of {own} have grown here, and are {total} over their requests.")
}

fn excess(all: &Candidates, pod: &CandidatePod) -> String {
    match pod.blame.request {
        0.0 => format!("with {} and no request", all.show(pod.usage())),
        _ if pod.is_over_request() => format!("{} over its request", all.show(pod.blame.excess())),
        _ => "within its request".into(),
    }
}

pub fn nobody_because_of<'s, 'a>(all: &Candidates, party: Party) -> Choice<'s, 'a> {
    let (cause, why) = match party {
        Party::Remainder => {
            let blame = &all.remainder.blame;
            let reserved =
                (blame.request > 0.0).then(|| format!("{} reserved", all.show(blame.request)));
            let notes = Vec::from_iter(reserved.into_iter().chain(age(all))).join("; ");
            let story =
                course(all, blame) + &if notes.is_empty() { notes } else { format!(" ({notes})") };
            if all.remainder.is_host {
                (Cause::Host, format!("pods are not the cause: the host's own usage {story}"))
            } else {
                (
                    Cause::Unattributed,
                    format!("unattributed usage, which no pod's figures show, {story}"),
                )
            }
        }
        Party::Pod(pod) => match &pod.eligibility {
            Eligibility::Overdue { delay, .. } => {
                let is_asked = matches!(delay, Delay::Approval(_));
                let cause = if is_asked { Cause::AwaitingApproval } else { Cause::OverdueVictim };
                (cause, format!("{} {delay} and holds {}", pod.pod.id, all.show(pod.usage())))
            }
            other => {
                let why = if let Eligibility::Excluded(why) = other {
                    format!(" ({why})")
                } else {
                    String::new()
                };
                (
                    Cause::ExcludedPod,
                    format!("{} {} and cannot be evicted{why}", pod.pod.id, of_pod(all, pod)),
                )
            }
        },
    };
    Choice::Nobody(cause, why)
}

pub fn watching(all: &Candidates, pod: &CandidatePod) -> String {
    format!(
        "watching {}, which {}, until it stops, has the most blame or leaves only {}",
        pod.pod.id,
        of_pod(all, pod),
        all.show(all.threshold() * CRITICAL_SHARE)
    )
}

pub fn looping(all: &Candidates, pod: &CandidatePod) -> String {
    format!(
        "{} {}, but its workload's replacements keep landing here, so it is evicted only when {} is left",
        pod.pod.id,
        of_pod(all, pod),
        all.show(all.threshold() * CRITICAL_SHARE)
    )
}

/// `held` is what all running pods hold that the level may take.
pub fn too_little(all: &Candidates, held: f64, need: f64) -> String {
    let gap = all.show(all.gap());
    match held {
        0.0 => "there is no pod that may be evicted".into(),
        _ if held < need => {
            format!("{gap} is needed, but the pods that may be evicted hold {}", all.show(held))
        }
        _ => format!(
            "only pods that are within their requests, protected or backed off can free {gap}, \
             and they are evicted only if pods keep growing until {} is left",
            all.show(all.threshold() * CRITICAL_SHARE)
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_rounded_as_people_say_them() {
        let said = [0, 42, 127, 700, 11_000, 500_000].map(|it| roughly(Duration::from_secs(it)));
        assert_eq!(said, ["1s", "42s", "2m10s", "12m", "3h", "6 days"]);
    }
}
