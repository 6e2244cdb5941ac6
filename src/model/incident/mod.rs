//! Turns a pod's records into the story that `bailiff incident` and the console both tell. Pure.

mod sections;
mod steps;
#[cfg(test)]
mod tests;

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
pub use steps::span_in_words;

use super::{Record, one_line};
use crate::api::{After, Picture, RecordedAction, RecordedPod};

/// Every text in it is one line of plain text.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Incident {
    /// The record that the story is about.
    pub record: String,
    pub action: RecordedAction,
    pub time: Timestamp,
    pub node: String,
    pub pod: RecordedPod,
    /// What happened, in one sentence.
    pub summary: String,
    pub sections: Vec<Section>,
    /// All of the pod's records, the oldest first.
    pub timeline: Vec<Step>,
    /// The record's own, or that of its suggestion.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub picture: Option<Picture>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<After>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Section {
    pub heading: &'static str,
    /// Whole sentences.
    pub lines: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Step {
    pub time: Timestamp,
    pub record: String,
    /// A whole sentence, or several.
    pub text: String,
}

impl Incident {
    /// The story of `main`. Those of `all` that are of the same pod make the timeline.
    pub fn of(main: &Record, all: &[Record]) -> Self {
        let is_other = |it: &&Record| it.spec.pod.uid == main.spec.pod.uid && it.name != main.name;
        let mut own: Vec<_> = all.iter().filter(is_other).chain([main]).collect();
        own.sort_by_key(|it| (it.spec.time.0, it.spec.action != RecordedAction::Suggested));
        // The records of one suggestion tell one story: the first has the picture, the last the end.
        let shares_suggestion = |it: &&Record| {
            let both = it.spec.suggestion.as_ref().zip(main.spec.suggestion.as_ref());
            both.is_some_and(|(its, mains)| its.uid == mains.uid)
        };
        let related: Vec<_> = own.iter().copied().filter(shares_suggestion).collect();
        let end = related.iter().copied().rfind(|it| it.spec.action != RecordedAction::Suggested);
        let told = end.unwrap_or(main);
        let sources = || [told, main].into_iter().chain(related.iter().rev().copied());
        let picture = sources().find_map(|it| it.spec.picture.as_ref());
        // The room after the suggestion is not the room after the eviction.
        let is_of_this_end = |it: &&Record| {
            (it.spec.action == told.spec.action || told.spec.action != RecordedAction::Evicted)
                && it
                    .spec
                    .picture
                    .as_ref()
                    .is_none_or(|it| Some(&it.time) == picture.map(|it| &it.time))
        };
        let after = sources().filter(is_of_this_end).find_map(|it| it.status.after.as_ref());
        Self {
            record: one_line(&main.name),
            action: told.spec.action,
            time: told.spec.time.0,
            node: one_line(&main.spec.node_name),
            pod: main.spec.pod.clone(),
            summary: one_line(&steps::summary(told)),
            sections: sections::all(&told.spec, picture, after),
            timeline: steps::timeline(&own),
            picture: picture.cloned(),
            after: after.cloned(),
        }
    }

    /// The record that says best what became of a pod: the last that ended it, or else the last.
    pub fn main_record<'a>(of_pod: impl Iterator<Item = &'a Record>) -> Option<&'a Record> {
        of_pod.max_by_key(|it| {
            let action = it.spec.action;
            (action == RecordedAction::Evicted || action.is_harm(), it.spec.time.0)
        })
    }
}
