//! An entry is a length-delimited protobuf `Frame`. One without figures is followed by a line of JSON.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use prost::Message;
use serde::{Deserialize, Serialize};

use super::Malformed;
use super::figures::{Figures, Tables, micros, moment};
use crate::decide::Event;
use crate::model::{Moment, Pod, Pods, Uid};
use crate::recording::Entry;

#[derive(Clone, PartialEq, prost::Message)]
struct Frame {
    /// Since the entry before. For the first of a part, since the clock's zero.
    #[prost(uint64, tag = "1")]
    after_micros: u64,
    /// A `Figures`.
    #[prost(bytes = "bytes", optional, tag = "2")]
    figures: Option<Bytes>,
    /// The JSON is a `PodChanges`, and not an `Entry`.
    #[prost(bool, tag = "3")]
    changes_pods: bool,
}

/// `Event::Pods`, as the difference to the last one.
#[derive(Serialize, Deserialize)]
pub struct PodChanges {
    changed: Vec<Arc<Pod>>,
    gone: Vec<Uid>,
}

impl PodChanges {
    pub fn between(old: &Pods, new: &Pods) -> Self {
        let is_known =
            |pod: &Arc<Pod>| old.get(pod.uid()).is_some_and(|it| Arc::ptr_eq(it, pod) || it == pod);
        Self {
            changed: new.values().filter(|pod| !is_known(pod)).cloned().collect(),
            gone: old.keys().filter(|uid| !new.contains_key(*uid)).cloned().collect(),
        }
    }
}

/// What the earlier entries of a part mean for the next. A writer and a reader each keep one.
#[derive(Default)]
pub struct CodecContext {
    time: Moment,
    tables: Tables,
    pods: Arc<Pods>,
}

impl CodecContext {
    pub fn write(&mut self, at: Moment, entry: &Entry, to: &mut impl Write) -> io::Result<()> {
        let at = at.max(self.time);
        let after_micros = micros(at) - micros(std::mem::replace(&mut self.time, at));
        let event = if let Entry::Event(event) = entry { Some(event) } else { None };
        let figures = event.and_then(|event| self.tables.write(event, at));
        let frame = Frame {
            after_micros,
            figures: figures.map(|it| it.encode_to_vec().into()),
            changes_pods: matches!(event, Some(Event::Pods(_))),
        };
        to.write_all(&frame.encode_length_delimited_to_vec())?;
        match event {
            _ if frame.figures.is_some() => return Ok(()),
            Some(Event::Pods(pods)) => {
                serde_json::to_writer(&mut *to, &PodChanges::between(&self.pods, pods))?
            }
            _ => serde_json::to_writer(&mut *to, entry)?,
        }
        self.note_pods(entry);
        to.write_all(b"\n")
    }

    pub fn read(&mut self, stored: &StoredEntry) -> Result<Entry, Malformed> {
        let entry = match stored.kind {
            FrameKind::Figures => {
                Entry::Event(self.tables.read(Figures::decode(&*stored.bytes)?, stored.at)?)
            }
            FrameKind::Json => serde_json::from_slice(&stored.bytes)?,
            FrameKind::PodChanges => {
                let PodChanges { changed, gone } = serde_json::from_slice(&stored.bytes)?;
                let mut pods = Pods::clone(&self.pods);
                gone.iter().for_each(|uid| drop(pods.remove(uid)));
                pods.extend(changed.into_iter().map(|pod| (Arc::clone(pod.uid()), pod)));
                Entry::Event(Event::Pods(Arc::new(pods)))
            }
        };
        self.note_pods(&entry);
        Ok(entry)
    }

    fn note_pods(&mut self, entry: &Entry) {
        match entry {
            Entry::Event(Event::Pods(pods)) => self.pods = Arc::clone(pods),
            Entry::Engine(engine) => self.pods = Arc::clone(&engine.inputs().pods),
            _ => {}
        }
    }
}

#[derive(Clone, Copy)]
enum FrameKind {
    Figures,
    PodChanges,
    Json,
}

/// An entry of which only the time has been read.
pub struct StoredEntry {
    pub at: Moment,
    kind: FrameKind,
    bytes: Bytes,
}

impl StoredEntry {
    /// Whether it is this variant of `Entry`, which is quicker to tell than to read it.
    pub fn is_json_of(&self, variant: &str) -> bool {
        let rest = self.bytes.strip_prefix(b"{\"").filter(|_| matches!(self.kind, FrameKind::Json));
        rest.is_some_and(|rest| rest.starts_with(variant.as_bytes()))
    }

    /// Takes the first entry off `bytes`. `time` is that of the one before.
    pub fn take(bytes: &mut Bytes, time: Moment) -> Result<Self, Malformed> {
        let frame = Frame::decode_length_delimited(&mut *bytes)?;
        let at = moment(micros(time).saturating_add(frame.after_micros));
        if let Some(bytes) = frame.figures {
            return Ok(Self { at, kind: FrameKind::Figures, bytes });
        }
        let line = bytes.split_to(memchr::memchr(b'\n', bytes).ok_or(Malformed::Incomplete)?);
        bytes.advance(1);
        Ok(Self {
            at,
            kind: if frame.changes_pods { FrameKind::PodChanges } else { FrameKind::Json },
            bytes: line,
        })
    }
}
