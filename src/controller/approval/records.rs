//! Makes the EvictionRecord for the end of each suggestion, with who decided and why.

use std::collections::HashSet;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::before;
use crate::api::{
    Decision, EvictionRecordSpec, MAX_TEXT, Phase, RecordedAction, RecordedSuggestion,
};
use crate::cluster::{Ending, Suggestion};
use crate::controller::cache::ClusterCache;
use crate::model::{Pod, Uid, clipped, record};

/// A leader that stops may leave records unwritten. The next one writes them again for
/// the suggestions that ended within this time.
const WRITTEN_AGAIN_WITHIN: Duration = Duration::from_mins(15);

/// Which suggestions this leader has recorded.
#[derive(Default)]
pub struct RecordedEnds(HashSet<Uid>);

impl RecordedEnds {
    /// For an eviction, which is recorded as soon as it is accepted.
    pub fn note_recorded(&mut self, uid: &Uid) {
        self.0.insert(uid.clone());
    }

    /// Takes in a version from the watch.
    pub fn seen(
        &mut self,
        suggestion: &Suggestion,
        cache: &ClusterCache,
        now: Timestamp,
    ) -> Option<Ending> {
        let phase = suggestion.phase();
        let ended = suggestion.status.finished_at.as_ref().map_or(now, |time| time.0);
        let oldest = before(now, WRITTEN_AGAIN_WITHIN.min(cache.approval_policy.limits.retention));
        if !phase.is_final() || ended < oldest || !self.0.insert(suggestion.id.uid.clone()) {
            return None;
        }
        // The status has whole seconds, which would put the end before the suggestion's own record.
        let time = if ended > before(now, Duration::from_secs(2)) { now } else { ended };
        let ending = ending(suggestion, phase, cached_pod(suggestion, cache), time)?;
        Some(Ending { is_inherited: true, ..ending })
    }

    /// Takes in a deletion. `open` is the last that was seen of the suggestion, unless that was its end.
    pub fn deleted(
        &mut self,
        uid: &Uid,
        open: Option<&Suggestion>,
        cache: &ClusterCache,
        now: Timestamp,
    ) -> Option<Ending> {
        let was_recorded = self.0.remove(uid);
        let mut last = open.filter(|it| !was_recorded && !it.phase().is_final())?.clone();
        let is_denied = last.status.decision == Some(Decision::Denied);
        last.status.message = Some("the suggestion was deleted".into());
        let phase = if is_denied { Phase::Denied } else { Phase::Withdrawn };
        ending(&last, phase, cached_pod(&last, cache), now)
    }
}

fn cached_pod<'a>(suggestion: &Suggestion, cache: &'a ClusterCache) -> Option<&'a Pod> {
    let named = suggestion.pod()?;
    cache.pods.get(&named.uid).filter(|pod| pod.id == named).map(|pod| &**pod)
}

/// `None` for a malformed suggestion, which names no pod.
pub fn ending(
    suggestion: &Suggestion,
    phase: Phase,
    pod: Option<&Pod>,
    time: Timestamp,
) -> Option<Ending> {
    let (spec, status) = (suggestion.spec.as_ref().ok()?, &suggestion.status);
    let action = RecordedAction::ending(phase)?;
    let gone = Pod { id: suggestion.pod()?, ..Pod::default() };
    // The schema counts characters, and the record's size is in bytes.
    let text = |text: &Option<String>| text.as_deref().map(|it| clipped(it, MAX_TEXT).into());
    let decided = RecordedSuggestion {
        name: suggestion.id.name.clone(),
        uid: suggestion.id.uid.to_string(),
        decision: status.decision,
        decided_by: text(&status.decided_by),
        rule: status.rule.clone(),
        decision_reason: text(&status.decision_reason),
        decided_at: status.decided_at.clone(),
        message: text(&status.message).filter(|_| !matches!(phase, Phase::Evicted | Phase::Denied)),
    };
    let spec = EvictionRecordSpec {
        node_name: spec.node_name.clone(),
        level: Some(spec.urgency),
        method: Some(spec.method.into()),
        evidence: spec.evidence,
        suggestion: Some(decided),
        ..record(action, pod.unwrap_or(&gone), &spec.source, &spec.reason, time)
    };
    let preface = if phase == Phase::Evicted { approved_by(suggestion) } else { String::new() };
    let filed = suggestion.by_agent.then_some(suggestion.created);
    Some(Ending { spec, preface, phase, filed, is_inherited: false })
}

/// A sentence that says who approved. It ends in a space, since the reason follows it.
pub fn approved_by(suggestion: &Suggestion) -> String {
    let status = &suggestion.status;
    let by = match (&status.rule, &status.decided_by) {
        (Some(rule), _) => format!(" by rule {rule}"),
        (None, Some(user)) => format!(" by {user}"),
        (None, None) => String::new(),
    };
    format!("EvictionSuggestion {} was approved{by}. ", suggestion.id.name)
}
