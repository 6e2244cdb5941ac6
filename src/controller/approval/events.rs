//! Says what happened, in the log, the metrics and Events.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tracing::info;

use super::ends::ending;
use crate::api::{EvictionSuggestion, Phase};
use crate::cluster::{About, Answer, Note, Suggestion};
use crate::controller::Context;
use crate::model::{Pod, one_line};

/// On whose word the pod goes, as a sentence that another follows.
pub fn approval(suggestion: &Suggestion) -> String {
    let status = &suggestion.status;
    let by = match (&status.rule, &status.decided_by) {
        (Some(rule), _) => format!(" by rule {rule}"),
        (None, Some(user)) => format!(" by {user}"),
        (None, None) => String::new(),
    };
    format!("EvictionSuggestion {} was approved{by}. ", suggestion.id.name)
}

/// Why the pod goes, and on whose word.
pub fn grounds(suggestion: &Suggestion) -> String {
    let reason = suggestion.spec.as_ref().map_or("", |spec| &spec.reason);
    format!("{}{reason}", approval(suggestion)).trim_end().into()
}

pub fn written(context: &Context, from: &Suggestion, to: &Suggestion) {
    let (phase, message) = (to.phase(), to.status.message.as_deref().unwrap_or_default());
    if phase == from.phase() || !phase.is_final() {
        return;
    }
    info!(suggestion = %format_args!("{}/{}", to.id.namespace, to.id.name), ?phase, "{}", one_line(message));
    context.metrics.finished.with_label_values(&[format!("{phase:?}")]).inc();
    match phase {
        Phase::Denied => context.note::<EvictionSuggestion>(&to.id, false, "Denied", message),
        Phase::Failed => context.note::<EvictionSuggestion>(&to.id, true, "Failed", message),
        _ => {}
    }
}

pub fn answered(context: &Context, suggestion: &Suggestion, pod: &Arc<Pod>, answer: &Answer) {
    context.metrics.removals.with_label_values(&[answer.name()]).inc();
    if *answer != Answer::Accepted {
        return;
    }
    context
        .metrics
        .waited
        .observe(Timestamp::now().duration_since(suggestion.created).as_secs_f64());
    let grounds = grounds(suggestion);
    if let Some(ending) = ending(suggestion, Phase::Evicted, Some(pod), Timestamp::now()) {
        context.records.keep_ending(ending);
    }
    for (about, message) in [
        (About::WorkloadOf(Arc::clone(pod)), format!("Pod {}: {grounds}", pod.id.name)),
        (About::pod(&pod.id), grounds),
    ] {
        context.events.record(Note { about, warning: true, reason: "Evicted", message });
    }
}

pub fn about_surge(context: &Context, pod: &Arc<Pod>, reason: &'static str, message: String) {
    info!(namespace = pod.id.namespace, "{}", one_line(&message));
    for about in [About::WorkloadOf(Arc::clone(pod)), About::pod(&pod.id)] {
        context.events.record(Note { about, warning: false, reason, message: message.clone() });
    }
}
