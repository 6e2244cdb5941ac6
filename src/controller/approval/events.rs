//! Says what happened, in the log, the metrics and Events.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tracing::info;

use super::records::{approved_by, ending};
use crate::api::{EvictionSuggestion, Phase};
use crate::cluster::{About, Note, RemovalAnswer, Suggestion};
use crate::controller::ControllerContext;
use crate::model::{Pod, one_line};

/// Who approved the eviction, and why it was suggested.
pub fn eviction_reason(suggestion: &Suggestion) -> String {
    let reason = suggestion.spec.as_ref().map_or("", |spec| &spec.reason);
    format!("{}{reason}", approved_by(suggestion)).trim_end().into()
}

pub fn written(context: &ControllerContext, from: &Suggestion, to: &Suggestion) {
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

pub fn answered(
    context: &ControllerContext,
    suggestion: &Suggestion,
    pod: &Arc<Pod>,
    answer: &RemovalAnswer,
) {
    context.metrics.removals.with_label_values(&[answer.name()]).inc();
    if *answer != RemovalAnswer::Accepted {
        return;
    }
    context
        .metrics
        .waited
        .observe(Timestamp::now().duration_since(suggestion.created).as_secs_f64());
    let eviction_reason = eviction_reason(suggestion);
    if let Some(ending) = ending(suggestion, Phase::Evicted, Some(pod), Timestamp::now()) {
        context.records.keep_ending(ending);
    }
    for (about, message) in [
        (About::WorkloadOf(Arc::clone(pod)), format!("Pod {}: {eviction_reason}", pod.id.name)),
        (About::pod(&pod.id), eviction_reason),
    ] {
        context.events.record(Note { about, warning: true, reason: "Evicted", message });
    }
}

pub fn about_surge(
    context: &ControllerContext,
    pod: &Arc<Pod>,
    reason: &'static str,
    message: String,
) {
    info!(namespace = pod.id.namespace, "{}", one_line(&message));
    for about in [About::WorkloadOf(Arc::clone(pod)), About::pod(&pod.id)] {
        context.events.record(Note { about, warning: false, reason, message: message.clone() });
    }
}
