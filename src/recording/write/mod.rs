//! Turns the entries of a `Tap` into the parts of a recording, within a fixed number of bytes.

mod overview;
mod retention;
mod tap;

use std::io;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use overview::Overview;
pub use overview::{EventKind, standing_events};
use retention::Worth;
pub use retention::{Part, PartName};
pub use tap::{Entries, Tap};

use super::format::blocks::BlockWriter;
use super::format::entries::CodecContext;
use super::{Detail, Entry, Header, NodeLabels, Remedy};
use crate::api::Mode;
use crate::decide::Event;
use crate::model::Moment;

/// For up to `USUAL_PODS`. With more pods every allowance grows in proportion, up to `MOST_PODS`.
pub const MOST_BYTES: u64 = 3 << 20;
const USUAL_PODS: u64 = 110;
const MOST_PODS: u64 = 550;
/// A part in full detail takes no more entries beyond this, so that two of them and the overview fit.
const MOST_BYTES_OF_A_PART: u64 = MOST_BYTES / 4;
const OVERVIEW_PART: Duration = Duration::from_hours(4);
/// What a part of the overview may have taken at its start, and what it may add until its end.
const OVERVIEW_BYTES_AT_ONCE: u64 = 48 << 10;
const OVERVIEW_BYTES_OVER_TIME: u64 = 144 << 10;
/// Full detail is kept for this long before and after a crossing or a victim.
const DETAIL_AROUND: Duration = Duration::from_mins(3);

/// The part that entries are added to.
struct OpenPart {
    began: Moment,
    blocks: BlockWriter,
    context: CodecContext,
}

impl OpenPart {
    fn new(header: Header, began: Moment) -> io::Result<Self> {
        let mut open = Self { began, blocks: BlockWriter::new(), context: CodecContext::default() };
        open.add(began, &Entry::Header(header))?;
        Ok(open)
    }

    fn add(&mut self, at: Moment, entry: &Entry) -> io::Result<()> {
        self.context.write(at, entry, self.blocks.stream())
    }
}

pub struct Writer {
    header: Header,
    /// The oldest first.
    parts: Vec<Part>,
    /// By `Detail`.
    open: [Option<OpenPart>; 2],
    overview: Overview,
    labels: Option<NodeLabels>,
    pods: u64,
    last_news: Option<Moment>,
}

impl Writer {
    /// `parts` are those of earlier runs, which are kept and never added to.
    pub fn new(header: Header, mut parts: Vec<Part>) -> Self {
        parts.sort_by_key(|part| part.name);
        let (open, overview) = Default::default();
        Self { header, parts, open, overview, labels: None, pods: 0, last_news: None }
    }

    pub fn parts(&mut self) -> &mut [Part] {
        &mut self.parts
    }

    /// `clock` is the present by both clocks.
    pub fn write(&mut self, entries: Entries, clock: (Moment, Timestamp)) -> io::Result<()> {
        self.header.clock = clock;
        for (at, entry) in entries {
            match entry {
                Entry::Engine(_) => self.begin_part(Detail::Full, at)?,
                Entry::End => self.end_part(Detail::Full)?,
                _ => {}
            }
            self.add(Detail::Full, at, &entry)?;
            self.add_to_overview(at, entry)?;
        }
        self.end_block(Detail::Full)?;
        self.end_block(Detail::Overview)?;
        if self.bytes_of_open(Detail::Full) > self.allowance(MOST_BYTES_OF_A_PART) {
            self.end_part(Detail::Full)?;
        }
        let most_bytes = self.allowance(MOST_BYTES);
        retention::prune(&mut self.parts, most_bytes, clock.0);
        Ok(())
    }

    fn add_to_overview(&mut self, at: Moment, entry: Entry) -> io::Result<()> {
        let is_over_share = self.is_overview_over_share(at);
        match entry {
            Entry::Engine(engine) => {
                self.pods = self.pods.max(engine.inputs().pods.len() as u64);
                standing_events(engine.inputs()).into_iter().for_each(|it| self.overview.note(it));
                self.labels
                    .clone()
                    .map_or(Ok(()), |it| self.add(Detail::Full, at, &Entry::NodeLabels(it)))
            }
            Entry::Event(event) => {
                if let Event::Pods(pods) = &event {
                    self.pods = self.pods.max(pods.len() as u64);
                }
                let is_due = self.overview.is_due(&event, is_over_share, at);
                self.overview.note(event);
                if is_due { self.step(at) } else { Ok(()) }
            }
            Entry::Remedy(remedy) => {
                self.keep_detail(
                    if remedy.mode == Mode::DryRun { Worth::DryRun } else { Worth::Victim },
                    at,
                );
                // A storm of victims must not push the day's figures out.
                let reason = if is_over_share {
                    String::new()
                } else {
                    self.step(at).map(|()| remedy.reason)?
                };
                self.add(Detail::Overview, at, &Entry::Remedy(Remedy { reason, ..remedy }))
            }
            Entry::Crossing => {
                self.keep_detail(Worth::Crossing, at);
                Ok(())
            }
            Entry::NodeLabels(ref labels) => {
                self.labels = Some(labels.clone());
                self.add(Detail::Overview, at, &entry)
            }
            Entry::Header(_) | Entry::End => Ok(()),
        }
    }

    fn step(&mut self, at: Moment) -> io::Result<()> {
        let open = &self.open[Detail::Overview as usize];
        let is_first = open.as_ref().is_none_or(|open| at >= open.began + OVERVIEW_PART);
        if is_first {
            self.begin_part(Detail::Overview, at)?;
        }
        let labels = self.labels.clone().filter(|_| is_first).map(Entry::NodeLabels);
        let events = self.overview.step(is_first, at).into_iter().map(Entry::Event);
        labels.into_iter().chain(events).try_for_each(|it| self.add(Detail::Overview, at, &it))
    }

    fn is_overview_over_share(&self, now: Moment) -> bool {
        self.open[Detail::Overview as usize].as_ref().is_some_and(|open| {
            let gone = now.duration_since(open.began).div_duration_f64(OVERVIEW_PART);
            let share = OVERVIEW_BYTES_AT_ONCE + (OVERVIEW_BYTES_OVER_TIME as f64 * gone) as u64;
            gone < 1.0 && self.bytes_of_open(Detail::Overview) > self.allowance(share)
        })
    }

    /// Raises the worth of the newest part in full detail, and of those that led up to `now`.
    fn keep_detail(&mut self, mut worth: Worth, now: Moment) {
        self.last_news = Some(now);
        for part in self.parts.iter_mut().rev().filter(|it| it.name.detail() == Detail::Full) {
            part.name.worth = part.name.worth.max(std::mem::replace(&mut worth, Worth::Crossing));
            if now >= part.name.began + DETAIL_AROUND {
                break;
            }
        }
    }

    fn begin_part(&mut self, detail: Detail, at: Moment) -> io::Result<()> {
        self.end_part(detail)?;
        let worth = match detail {
            Detail::Overview => Worth::Overview,
            Detail::Full if self.last_news.is_some_and(|it| at < it + DETAIL_AROUND) => {
                Worth::Crossing
            }
            Detail::Full => Worth::Calm,
        };
        self.parts.push(Part {
            name: PartName { began: at, worth },
            stored: 0,
            unstored: Vec::new(),
        });
        self.open[detail as usize] =
            Some(OpenPart::new(Header { detail, ..self.header.clone() }, at)?);
        Ok(())
    }

    fn add(&mut self, detail: Detail, at: Moment, entry: &Entry) -> io::Result<()> {
        self.open[detail as usize].as_mut().map_or(Ok(()), |open| open.add(at, entry))
    }

    fn end_part(&mut self, detail: Detail) -> io::Result<()> {
        self.end_block(detail)?;
        self.open[detail as usize] = None;
        Ok(())
    }

    fn end_block(&mut self, detail: Detail) -> io::Result<()> {
        let part = self.parts.iter_mut().rfind(|part| part.name.detail() == detail);
        let open = self.open[detail as usize].as_mut().zip(part);
        open.map_or(Ok(()), |(open, part)| open.blocks.end_block(&mut part.unstored))
    }

    fn bytes_of_open(&self, detail: Detail) -> u64 {
        self.parts.iter().rfind(|part| part.name.detail() == detail).map_or(0, Part::bytes)
    }

    fn allowance(&self, usual: u64) -> u64 {
        usual * self.pods.clamp(USUAL_PODS, MOST_PODS) / USUAL_PODS
    }

    /// What follows the parts in a download.
    pub fn closing_part(&self) -> io::Result<Vec<u8>> {
        let now = self.header.clock.0;
        let mut open =
            OpenPart::new(Header { detail: Detail::Overview, ..self.header.clone() }, now)?;
        open.add(now, &Entry::End)?;
        let mut bytes = Vec::new();
        open.blocks.end_block(&mut bytes).map(|()| bytes)
    }
}
