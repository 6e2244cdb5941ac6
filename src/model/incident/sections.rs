//! A record's reason, decision and picture in words.

use super::Section;
use super::steps::{decision_in_words, sentence, span_in_words};
use crate::api::{
    After, BudgetVerdict, EvictionRecordSpec, Method, Picture, PicturedLevel, PicturedPod,
    RecordedAction,
};
use crate::model::one_line;

pub fn all(
    spec: &EvictionRecordSpec,
    picture: Option<&Picture>,
    after: Option<&After>,
) -> Vec<Section> {
    let mut sections = vec![("Why", why(spec)), ("The decision", decision(spec))];
    match picture {
        Some(picture) => sections.extend([
            ("The node", room(spec, picture, after)),
            ("The pod", victim(picture, after)),
            ("The next candidates", candidates(picture)),
            ("Protected pods", protected(picture)),
            ("The policy in force", policy(picture)),
        ]),
        None => sections.push(("The node", vec!["This record has no picture of the node.".into()])),
    }
    let section = |(heading, lines): (_, Vec<String>)| Section {
        heading,
        lines: lines.iter().map(|line| one_line(line)).collect(),
    };
    sections.into_iter().filter(|(_, lines)| !lines.is_empty()).map(section).collect()
}

fn why(spec: &EvictionRecordSpec) -> Vec<String> {
    let reason = (!spec.reason.trim().is_empty()).then(|| sentence(&spec.reason));
    let budget = match (spec.disruption_budget, spec.method) {
        (Some(BudgetVerdict::Blocks), Some(Method::Evict)) => {
            Some("When the pod was chosen, its PodDisruptionBudget allowed no eviction.")
        }
        (Some(BudgetVerdict::Blocks), _) => {
            Some("Its PodDisruptionBudget allowed no eviction, but this method does not ask it.")
        }
        _ => None,
    };
    reason.into_iter().chain(budget.map(String::from)).collect()
}

fn decision(spec: &EvictionRecordSpec) -> Vec<String> {
    let Some(suggestion) = &spec.suggestion else { return Vec::new() };
    let name = format!("{}/{}", spec.pod.namespace, suggestion.name);
    let decided = match decision_in_words(suggestion) {
        Some(words) => sentence(&format!("The suggestion {name} was {words}")),
        None if spec.action == RecordedAction::Suggested => format!("The suggestion is {name}."),
        None => format!("Nobody approved or denied the suggestion {name}."),
    };
    let verb = match spec.action {
        RecordedAction::Expired => "expired",
        RecordedAction::Withdrawn => "was withdrawn",
        RecordedAction::Failed => "failed",
        _ => return vec![decided],
    };
    let message = suggestion.message.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
    vec![decided, sentence(&format!("It {verb}{message}"))]
}

fn show(picture: &Picture, amount: i64) -> String {
    picture.unit().show(amount.try_into().unwrap_or(0))
}

/// How long a curve lasts from one of its points to its end.
fn since(picture: &Picture, curve: &[i64], index: usize) -> String {
    span_in_words(picture.step_millis.saturating_mul((curve.len() - 1 - index) as i64))
}

/// "grew from 120Mi to 724Mi in 3h", "fell from ..." or "stayed near 724Mi for 3h".
fn course(picture: &Picture, curve: &[i64]) -> Option<String> {
    let (first, last) = (*curve.first()?, *curve.last()?);
    let (least, most) = (*curve.iter().min()?, *curve.iter().max()?);
    let noise = most / 20;
    let end = show(picture, last);
    let (verb, start) = match last.saturating_sub(first) {
        _ if curve.len() == 1 => return Some(format!("was {end}")),
        _ if most.saturating_sub(least) <= noise => {
            return Some(format!("stayed near {end} for {}", since(picture, curve, 0)));
        }
        change if change > noise => ("grew", least),
        change if change < -noise => ("fell", most),
        _ => {
            let (least, most) = (show(picture, least), show(picture, most));
            let time = since(picture, curve, 0);
            return Some(format!(
                "moved between {least} and {most} for {time}, and ended at {end}"
            ));
        }
    };
    let is_near = |amount: i64, to: i64| amount.abs_diff(to) <= start.abs_diff(last) / 50;
    let began = curve.iter().rposition(|it| is_near(*it, start))?;
    let ended = curve.iter().rposition(|it| !is_near(*it, last)).map_or(began, |it| it + 1);
    let change = format!("{verb} from {} to {end}", show(picture, curve[began]));
    // A warm-up must not read like a leak.
    Some(match ended > began && curve.len() - 1 - ended > ended - began {
        true => format!("{change}, and then stayed there for {}", since(picture, curve, ended)),
        false => format!("{change} in {}", since(picture, curve, began)),
    })
}

fn room(spec: &EvictionRecordSpec, picture: &Picture, after: Option<&After>) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(course) = course(picture, &picture.room) {
        let (signal, capacity) = (&picture.signal, show(picture, picture.capacity));
        lines.push(format!("Before: {signal} {course}, of {capacity} in all."));
    }
    let waited = spec.time.0.duration_since(picture.time.0);
    if waited.as_secs() >= 2 && !spec.action.is_harm() {
        let waited = span_in_words(waited.as_secs().saturating_mul(1000));
        lines.push(format!("That was when the pod was chosen, {waited} before this record."));
    }
    lines.push(match after.and_then(|it| Some((it.time.0, *it.room.last()?))) {
        Some((time, room)) => {
            let later = time.duration_since(picture.time.0).as_millis();
            let later = span_in_words(later.try_into().unwrap_or(i64::MAX));
            format!("After: {later} later, it was {}.", show(picture, room))
        }
        None => "After: not recorded, or not yet.".into(),
    });
    let outside = course(picture, &picture.outside_pods);
    lines.extend(outside.map(|course| format!("The usage outside the pods {course}.")));
    lines
}

fn of_pod(picture: &Picture, pod: &PicturedPod) -> String {
    let course = course(picture, &pod.usage).unwrap_or_else(|| "was not measured".into());
    let request = match pod.request {
        0 => "no request".into(),
        request => format!("request {}", show(picture, request)),
    };
    let limit = pod.limit.map(|it| format!(", limit {}", show(picture, it))).unwrap_or_default();
    format!(
        "{}/{}: its usage {course} ({request}{limit}, priority {}).",
        pod.namespace, pod.name, pod.priority
    )
}

fn victim(picture: &Picture, after: Option<&After>) -> Vec<String> {
    let later = after.map(|after| match after.usage {
        Some(usage) => {
            format!("After: it was still on the node, and held {}.", show(picture, usage))
        }
        None => "After: it no longer ran on the node.".into(),
    });
    [of_pod(picture, &picture.victim)].into_iter().chain(later).collect()
}

fn candidates(picture: &Picture) -> Vec<String> {
    picture.candidates.iter().map(|pod| of_pod(picture, pod)).collect()
}

fn protected(picture: &Picture) -> Vec<String> {
    let listed = picture.protected.iter().map(|pod| {
        format!("{}/{} held {} ({}).", pod.namespace, pod.name, show(picture, pod.usage), pod.why)
    });
    let more = match picture.more_protected {
        ..=0 => None,
        1 => Some("1 smaller pod is not listed.".into()),
        count => Some(format!("{count} smaller pods are not listed.")),
    };
    listed.chain(more).collect()
}

fn policy(picture: &Picture) -> Vec<String> {
    let policy = &picture.policy;
    let mut lines = vec![match &policy.name {
        Some(name) => format!("The EvictionPolicy was {name}, in mode {}.", policy.mode),
        None => format!("No EvictionPolicy applied, so the mode was {}.", policy.mode),
    }];
    if !policy.paused_by.is_empty() {
        lines.push(format!("Evictions were paused by {}.", policy.paused_by.join(" and ")));
    }
    lines.extend(policy.source.iter().map(|it| sentence(it)));
    lines.extend(policy.levels.iter().map(|&PicturedLevel { level, threshold, mode, method }| {
        let (level, signal, threshold) = (level.name(), &picture.signal, show(picture, threshold));
        format!("The {level} threshold of {signal} was {threshold} (mode {mode}, method {method}).")
    }));
    lines
}
