//! Lays the summary and the worst nodes out on one screen.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::nodes::{self, NodeStatus};
use super::summary::{StatusSummary, StatusVerdict};
use crate::cli::output::table;
use crate::model::{one_line, some_of};

/// With these, the whole has at most 24 lines.
const NODES_SHOWN: usize = 5;
const NOTES_SHOWN: usize = 3;

pub fn screen(summary: &StatusSummary, nodes: &[NodeStatus], shows_all: bool) -> String {
    let verdict = match summary.verdict {
        StatusVerdict::Well => "All is well.".into(),
        StatusVerdict::NeedsAttention => {
            format!("Needs attention: {}.", summary.concerns.join(", "))
        }
        StatusVerdict::Unknown => {
            "Cannot tell whether all is well: some parts could not be read.".into()
        }
    };
    let rows = summary.parts.iter().flat_map(|part| {
        let details = part.details.iter().map(|detail| [String::new(), detail.clone()]);
        [[format!("{}:", part.name), part.text.clone()]].into_iter().chain(details)
    });
    let mut text = format!("{verdict}\n{}", table(&[], rows));
    if nodes.is_empty() {
        return text;
    }
    let (mut nodes, mut notes) = (Vec::from_iter(nodes), notes(nodes));
    let whole = (nodes.len(), notes.len());
    if !shows_all {
        nodes.sort_by(|a, b| nodes::worst_first(a, b));
        nodes.truncate(NODES_SHOWN);
        notes.truncate(NOTES_SHOWN);
    }
    text += &format!("\n{}", nodes::table(&nodes));
    if !notes.is_empty() {
        text += "\n";
    }
    for (note, names) in &notes {
        let names = if shows_all { names.join(", ") } else { some_of(names.iter()) };
        text += &(one_line(&format!("{names}: {note}")) + "\n");
    }
    if whole != (nodes.len(), notes.len()) {
        let (nodes, notes) = ((nodes.len(), whole.0), (notes.len(), whole.1));
        text += &format!(
            "These are the worst {} of {} nodes, and {} of {} warnings. --all-nodes lists all.\n",
            nodes.0, nodes.1, notes.0, notes.1
        );
    }
    text
}

/// Each warning or error once, with its nodes. Those of failing agents first, then the most common.
fn notes(nodes: &[NodeStatus]) -> Vec<(&str, Vec<&str>)> {
    let mut notes = BTreeMap::<&str, (bool, Vec<&str>)>::new();
    for node in nodes {
        let failed = node
            .report()
            .map(|it| Vec::from_iter(it.failed_checks.iter().map(ToString::to_string)));
        for note in node.notes() {
            let (is_grave, names) = notes.entry(note.trim()).or_default();
            *is_grave |= failed.as_ref().is_none_or(|failed| failed.contains(note));
            names.push(node.name());
        }
    }
    let mut notes = Vec::from_iter(notes);
    notes.sort_by_key(|(_, (is_grave, names))| Reverse((*is_grave, names.len())));
    notes.into_iter().map(|(note, (_, names))| (note, names)).collect()
}
