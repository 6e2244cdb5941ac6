//! What each record says happened.

use super::Step;
use crate::api::{
    Decision, EvictionRecordSpec, Method, RecordedAction, RecordedSuggestion, show_duration,
};
use crate::model::{Record, one_line};

/// Ends the text with a full stop, unless it has one.
pub fn sentence(text: &str) -> String {
    let text = text.trim();
    let is_ended = text.ends_with(['.', '!', '?']);
    format!("{text}{}", if is_ended { "" } else { "." })
}

/// Such as "denied by alice: the batch ends at noon". `None` if nobody decided.
pub fn decision_in_words(suggestion: &RecordedSuggestion) -> Option<String> {
    let verb = match suggestion.decision? {
        Decision::Approved => "approved",
        Decision::Denied => "denied",
    };
    let by = match (&suggestion.rule, &suggestion.decided_by) {
        (Some(rule), _) => format!("the rule {rule}"),
        (None, Some(user)) => user.clone(),
        (None, None) => "a user who gave no name".into(),
    };
    let why = suggestion.decision_reason.as_ref().filter(|it| !it.trim().is_empty());
    Some(format!("{verb} by {by}{}", why.map(|it| format!(": {it}")).unwrap_or_default()))
}

/// What was done to `pod`, without a full stop.
fn deed(record: &Record, pod: &str) -> String {
    let spec = &record.spec;
    let removal = || match spec.method {
        Some(Method::Evict) | None => format!("evicted {pod}"),
        Some(Method::Delete) => format!("deleted {pod}"),
        Some(Method::Kill) => format!("killed {pod}"),
        Some(Method::Restart) => format!("restarted {pod}"),
        Some(Method::Terminate) => format!("sent SIGTERM to {pod}"),
    };
    match spec.action {
        RecordedAction::Evicted => format!("bailiff {}", removal()),
        RecordedAction::WouldEvict => format!("bailiff would have {}", removal()),
        RecordedAction::Suggested => format!("bailiff suggested evicting {pod}"),
        RecordedAction::KubeletEvicted => format!("the kubelet evicted {pod}"),
        RecordedAction::OomKilled => format!("the kernel killed a process in {pod}"),
        RecordedAction::Denied => format!("the suggestion to evict {pod} was denied"),
        RecordedAction::Expired => format!("the suggestion to evict {pod} expired"),
        RecordedAction::Withdrawn => format!("the suggestion to evict {pod} was withdrawn"),
        RecordedAction::Failed => format!("the suggestion to evict {pod} failed"),
    }
}

pub fn summary(record: &Record) -> String {
    let EvictionRecordSpec { pod, node_name, time, action, .. } = &record.spec;
    let workload = pod.workload.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
    let pod = format!("the pod {}/{}{workload} on the node {node_name}", pod.namespace, pod.name);
    let end = match (action, record.status.outcome) {
        (RecordedAction::WouldEvict, _) => " It was a dry run, so the pod was not touched.".into(),
        (RecordedAction::Suggested, Some(phase)) => format!(" The suggestion ended as {phase:?}."),
        (RecordedAction::Suggested, None) => " No end of the suggestion is recorded.".into(),
        _ => String::new(),
    };
    format!("On {} UTC, {}.{end}", time.0.strftime("%Y-%m-%d at %H:%M:%S"), deed(record, &pod))
}

/// `records` are in order.
pub fn timeline(records: &[&Record]) -> Vec<Step> {
    let mut steps = Vec::new();
    for record in records {
        let spec = &record.spec;
        let suggestion = spec.suggestion.as_ref();
        let mut add = |time, text: String| {
            // The two clocks differ, and a decision's time is in whole seconds.
            let time = steps.last().map_or(time, |last: &Step| last.time.max(time));
            steps.push(Step { time, record: one_line(&record.name), text: one_line(&text) });
        };
        if let Some((suggestion, words)) =
            suggestion.and_then(|it| Some((it, decision_in_words(it)?)))
        {
            let time = suggestion.decided_at.as_ref().map_or(spec.time.0, |it| it.0);
            add(time, sentence(&format!("The suggestion {} was {words}", suggestion.name)));
            if spec.action == RecordedAction::Denied {
                continue;
            }
        }
        let detail = match spec.action {
            RecordedAction::Expired | RecordedAction::Withdrawn | RecordedAction::Failed => {
                suggestion.and_then(|it| it.message.as_ref()).map(|it| format!(": {it}"))
            }
            action if action.is_alarm() => {
                let level = spec.level.map(|it| format!(", {}", it.name())).unwrap_or_default();
                Some(format!(" ({}{level})", spec.source))
            }
            _ => None,
        };
        let text = deed(record, "the pod") + &detail.unwrap_or_default();
        let text = text.strip_prefix("the ").map_or(text.clone(), |rest| format!("The {rest}"));
        add(spec.time.0, sentence(&text));
    }
    steps
}

/// To two figures: `800ms`, `40s`, `12m`, `3h10m`.
pub fn span_in_words(millis: i64) -> String {
    let millis = millis.unsigned_abs();
    let step = match millis {
        0..1_000 => 10,
        1_000..300_000 => 1_000,
        300_000..10_800_000 => 60_000,
        _ => 600_000,
    };
    show_duration(std::time::Duration::from_millis(millis.saturating_add(step / 2) / step * step))
}
