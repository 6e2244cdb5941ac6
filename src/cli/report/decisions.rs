//! How each suggestion ended, who decided it and why.

use serde::Serialize;

use crate::api::{EvictionRecordSpec as Record, RecordedAction};

/// The record of a suggestion's end.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct Decided(pub Record);

impl Decided {
    pub fn of(record: &Record) -> Option<Self> {
        let is_end = record.suggestion.is_some() && record.action != RecordedAction::Suggested;
        is_end.then(|| Self(record.clone()))
    }

    /// Approved or Denied, by whom, and why. Each is empty where it is not known.
    pub fn decision(&self) -> [String; 3] {
        let Some(it) = &self.0.suggestion else { return Default::default() };
        let by = it.rule.as_ref().map(|rule| format!("rule {rule}")).or(it.decided_by.clone());
        let why = [&it.decision_reason, &it.message].into_iter().flatten().map(String::as_str);
        let decision = it.decision.map(|decision| format!("{decision:?}"));
        [decision.unwrap_or_default(), by.unwrap_or_default(), Vec::from_iter(why).join("; ")]
    }
}
