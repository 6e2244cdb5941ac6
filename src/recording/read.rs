//! Reads a recording, or as much of it as is whole, into one row of entries in the order of time.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use k8s_openapi::jiff::Timestamp;

use super::format::Malformed;
use super::format::blocks::{FIRST_LINE, FORMAT_NAME, good_blocks, inflate};
use super::format::entries::{CodecContext, StoredEntry};
use super::write::EventKind;
use super::{Detail, Entry, Header, NodeLabels};
use crate::model::Moment;

/// Each is at least twice what the largest node writes.
pub const MAX_RECORDING_BYTES: usize = 32 << 20;
const MAX_INFLATED_BYTES: usize = 512 << 20;
const MAX_ENTRIES: usize = 2_000_000;
const MAX_PARTS: usize = 2_000;
/// An agent writes more often than this, so it was not running.
const LONGEST_SILENCE: Duration = Duration::from_mins(11);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RecordingError {
    #[error("it is empty")]
    Empty,
    #[error("it is larger than {} MiB, which no recording is", MAX_RECORDING_BYTES >> 20)]
    TooLarge,
    #[error("it unpacks to more than any recording holds")]
    UnpacksTooLarge,
    #[error(
        "it is not a recording. Save one with `bailiff recording NODE > FILE`, without -o, and do not compress it or convert it to text"
    )]
    NotARecording,
    #[error("it is in a format that only a newer bailiff can read")]
    NewerFormat,
    #[error("it holds the recordings of two nodes, {0} and {1}")]
    TwoNodes(String, String),
    #[error("nothing in it can be read: {0}")]
    NothingWhole(String),
}

struct ReadPart {
    header: Header,
    began: Moment,
    ended: Moment,
    entries: Vec<StoredEntry>,
}

pub struct Recording {
    /// The oldest first. There is at least one.
    parts: Vec<ReadPart>,
    /// The last moment that it knows of.
    end: Moment,
    damage: RefCell<Vec<String>>,
}

/// An entry, and the kind of part that it is from.
pub struct Dated {
    pub at: Moment,
    pub detail: Detail,
    pub entry: Entry,
}

impl Recording {
    pub fn read(file: &[u8]) -> Result<Self, RecordingError> {
        if file.len() > MAX_RECORDING_BYTES {
            return Err(RecordingError::TooLarge);
        }
        let find_part =
            |from: usize| memchr::memmem::find(&file[from..], FIRST_LINE).map(|it| from + it);
        let mut next = Some(find_part(0).ok_or(match file {
            [] => RecordingError::Empty,
            _ if FIRST_LINE.starts_with(file) => {
                RecordingError::NothingWhole("it is cut short".into())
            }
            _ if file.starts_with(FORMAT_NAME) => RecordingError::NewerFormat,
            _ => RecordingError::NotARecording,
        })?);
        let mut damage = Vec::from_iter(
            next.filter(|at| *at > 0).map(|at| format!("Its first {at} bytes are damaged")),
        );
        let mut parts = Vec::new();
        let (mut bytes_left, mut entries_left) = (MAX_INFLATED_BYTES, MAX_ENTRIES);
        while let Some(start) = next.map(|at| at + FIRST_LINE.len()) {
            let (stream, length) = good_blocks(&file[start..]);
            let bytes = inflate(&stream, bytes_left).ok_or(RecordingError::UnpacksTooLarge)?;
            bytes_left -= bytes.len();
            let part = ReadPart::read(bytes.into(), &mut entries_left)?;
            let end = start + length;
            next = find_part(end);
            let is_closed = part.as_ref().is_some_and(ReadPart::is_closing);
            if next.map_or(!is_closed || end < file.len(), |next| next != end) || part.is_none() {
                let what = if next.is_some() || is_closed { "damaged" } else { "cut short" };
                let lost = match &part {
                    Some(part) if !is_closed => {
                        format!(", so {} stops at {:.0}", part.name(), part.stop())
                    }
                    _ => String::new(),
                };
                damage.push(format!("It is {what} at byte {end}{lost}"));
            }
            parts.extend(part);
            if parts.len().max(damage.len()) > MAX_PARTS {
                return Err(RecordingError::UnpacksTooLarge);
            }
        }
        let end = parts.iter().map(|part| part.ended).max();
        parts.retain(|part| !part.is_closing());
        parts.sort_by_key(|part| part.began);
        let (Some(first), Some(end)) = (parts.first(), end) else {
            return Err(RecordingError::NothingWhole(damage.join(". ")));
        };
        if let Some(other) = parts.iter().find(|it| it.header.node != first.header.node) {
            return Err(RecordingError::TwoNodes(
                first.header.node.clone(),
                other.header.node.clone(),
            ));
        }
        Ok(Self { parts, end, damage: damage.into() })
    }

    /// That of the newest part.
    pub fn header(&self) -> &Header {
        &self.parts[self.parts.len() - 1].header
    }

    /// The latest. `None` if the agent never heard of its node.
    pub fn node_labels(&self) -> Option<NodeLabels> {
        self.parts.iter().rev().find_map(|part| {
            part.entries.iter().rev().filter(|it| it.is_json_of("NodeLabels")).find_map(|stored| {
                match CodecContext::default().read(stored) {
                    Ok(Entry::NodeLabels(labels)) => Some(labels),
                    _ => None,
                }
            })
        })
    }

    pub fn start(&self) -> Moment {
        self.parts[0].began
    }

    pub fn end(&self) -> Moment {
        self.end
    }

    /// By the wall clock of the time.
    pub fn time_of(&self, moment: Moment) -> Timestamp {
        let index = self.parts.partition_point(|part| part.began <= moment).saturating_sub(1);
        self.parts[index].header.time_of(moment)
    }

    /// Each place at which reading had to stop, as a sentence. Reading the entries may add to them.
    pub fn damage(&self) -> Vec<String> {
        self.damage.borrow().clone()
    }

    /// The stretches of time that it holds in this detail or better.
    pub fn spans(&self, detail: Detail) -> Vec<(Moment, Moment)> {
        let slack = if detail == Detail::Full { Duration::from_secs(10) } else { LONGEST_SILENCE };
        let mut spans = Vec::<(Moment, Moment)>::new();
        for part in self.parts.iter().filter(|part| part.header.detail >= detail) {
            match spans.last_mut() {
                Some((_, ended)) if part.began <= *ended + slack => *ended = part.ended.max(*ended),
                _ => spans.push((part.began, part.ended)),
            }
        }
        spans
    }

    /// The entries of each part that reaches `from`, part after part.
    pub fn entries_of(&self, detail: Detail, from: Moment) -> impl Iterator<Item = Dated> {
        let parts =
            self.parts.iter().filter(move |it| it.header.detail == detail && it.ended >= from);
        parts.flat_map(move |part| {
            let mut context = CodecContext::default();
            part.entries.iter().map_while(move |stored| {
                let entry =
                    context.read(stored).map_err(|why| self.note_damage(part, stored.at, &why));
                Some(Dated { at: stored.at, detail, entry: entry.ok()? })
            })
        })
    }

    /// The same in full detail where there is any, and from the overview in between.
    pub fn entries(&self, from: Moment) -> impl Iterator<Item = Dated> {
        let mut full = self.entries_of(Detail::Full, from).peekable();
        let mut overview = self.entries_of(Detail::Overview, from).peekable();
        let parts = self.parts.iter().filter(|part| part.header.detail == Detail::Full);
        let spans = Vec::from_iter(parts.map(|part| (part.began, part.ended)));
        // The overview tells only of changes, so those that were passed over are told when it resumes.
        let mut passed_over = BTreeMap::new();
        std::iter::from_fn(move || {
            let is_covered =
                |it: &Dated| spans.iter().any(|(from, to)| (from..=to).contains(&&it.at));
            let before = full.peek().map(|it| it.at);
            let is_earlier = |it: &Dated| before.is_none_or(|before| it.at < before);
            while let Some(dated) = overview.next_if(|it| is_earlier(it) && is_covered(it)) {
                if let Entry::Event(event) = dated.entry {
                    passed_over.extend(
                        EventKind::of(&event).filter(|it| !it.is_reading()).map(|it| (it, event)),
                    );
                }
            }
            let Some(&Dated { at, detail, .. }) = overview.peek().filter(|it| is_earlier(it))
            else {
                return full.next();
            };
            let owed = passed_over.pop_first().map(|(_, it)| Dated {
                at,
                detail,
                entry: Entry::Event(it),
            });
            owed.or_else(|| overview.next())
        })
    }

    fn note_damage(&self, part: &ReadPart, at: Moment, why: &Malformed) {
        let (name, time) = (part.name(), part.header.time_of(at));
        let sentence = format!(
            "An entry of {time:.0} cannot be read ({why}), so {name} stops there. It was written by bailiff {}",
            part.header.version
        );
        let mut damage = self.damage.borrow_mut();
        if !damage.contains(&sentence) {
            damage.push(sentence);
        }
    }
}

impl ReadPart {
    /// `None` if not even its header can be read.
    fn read(mut bytes: Bytes, entries_left: &mut usize) -> Result<Option<Self>, RecordingError> {
        let (mut entries, mut ended) = (Vec::new(), Moment::default());
        while let Ok(stored) = StoredEntry::take(&mut bytes, ended) {
            *entries_left = entries_left.checked_sub(1).ok_or(RecordingError::UnpacksTooLarge)?;
            ended = stored.at;
            entries.push(stored);
        }
        Ok(match entries.first().map(|first| (first.at, CodecContext::default().read(first))) {
            Some((began, Ok(Entry::Header(header)))) => {
                Some(Self { header, began, ended, entries })
            }
            _ => None,
        })
    }

    fn is_closing(&self) -> bool {
        matches!(&self.entries[..], [_, last] if matches!(CodecContext::default().read(last), Ok(Entry::End)))
    }

    fn name(&self) -> &'static str {
        match self.header.detail {
            Detail::Overview => "a part of the overview",
            Detail::Full => "a part in full detail",
        }
    }

    fn stop(&self) -> Timestamp {
        self.header.time_of(self.ended)
    }
}
