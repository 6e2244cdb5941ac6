//! Notes what an engine is told and what it does. It runs beside the kills, so it only keeps copies.

use std::time::Duration;

use crate::decide::{Action, Engine, Event};
use crate::model::Moment;
use crate::recording::{Entry, Remedy};

pub type Entries = Vec<(Moment, Entry)>;

/// A part in full detail is kept or dropped whole. It ends after this long, or at this weight.
pub const LONGEST_PART: Duration = Duration::from_hours(1);
const PART_WEIGHT: u32 = 256 * WEIGHT_OF_ALL_PODS;
/// What an event that covers every pod weighs, beside a sample.
const WEIGHT_OF_ALL_PODS: u32 = 32;
/// Entries are handed over after this long, at this weight, or as soon as something has happened.
const HELD_FOR: Duration = Duration::from_secs(10);
const HELD_WEIGHT: u32 = 8 * WEIGHT_OF_ALL_PODS;

#[derive(Default)]
pub struct Tap {
    held: Entries,
    held_weight: u32,
    has_news: bool,
    /// When the open part began, and its weight.
    part: Option<(Moment, u32)>,
}

impl Tap {
    /// `Engine::handle`, on the record.
    pub fn handle(&mut self, engine: &mut Engine, event: Event, now: Moment) -> Vec<Action> {
        if self.part.is_none() {
            self.begin_part(engine, now);
        }
        self.note(Entry::Event(event.clone()), now);

        let (entries, short_levels) = (self.held.len(), engine.short_signals().count());
        let actions = engine.handle(event, now);
        let crossing = (engine.short_signals().count() > short_levels).then_some(Entry::Crossing);
        let remedies = actions.iter().filter_map(Remedy::of).map(Entry::Remedy);
        self.held.extend(crossing.into_iter().chain(remedies).map(|entry| (now, entry)));
        self.has_news |= self.held.len() > entries;
        actions
    }

    /// Call it once all actions have been carried out. Gives the entries that are due to be written.
    pub fn end_turn(&mut self, engine: &Engine, now: Moment) -> Option<Entries> {
        let (began, weight) = self.part?;
        let is_full = weight >= PART_WEIGHT || now >= began + LONGEST_PART;
        // Until a saved engine is written, the next snapshot has to copy the history.
        if is_full && (weight >= 2 * PART_WEIGHT || !engine.is_closing_in(now)) {
            self.begin_part(engine, now);
        }
        let is_old = self.held.first().is_some_and(|(at, _)| now >= *at + HELD_FOR);
        (self.has_news || is_old || self.held_weight >= HELD_WEIGHT).then(|| self.take())
    }

    pub fn take(&mut self) -> Entries {
        (self.held_weight, self.has_news) = (0, false);
        std::mem::take(&mut self.held)
    }

    /// Takes back what the writer had no room for. Too much is dropped, and a new part begins.
    pub fn give_back(&mut self, entries: Entries) {
        let weight = entries.iter().map(|(_, entry)| weight(entry)).sum();
        if weight < PART_WEIGHT / 4 {
            (self.held, self.held_weight) = (entries, weight);
        } else {
            let is_kept =
                |(_, it): &(_, Entry)| matches!(it, Entry::Remedy(_) | Entry::NodeLabels(_));
            let lost = entries.first().map(|(at, _)| (*at, Entry::End));
            self.held = lost.into_iter().chain(entries.into_iter().filter(is_kept)).collect();
            self.part = None;
        }
    }

    pub fn note(&mut self, entry: Entry, now: Moment) {
        self.held_weight += weight(&entry);
        self.part.iter_mut().for_each(|(_, so_far)| *so_far += weight(&entry));
        self.held.push((now, entry));
    }

    fn begin_part(&mut self, engine: &Engine, now: Moment) {
        self.held.push((now, Entry::Engine(Box::new(engine.save()))));
        (self.part, self.has_news) = (Some((now, 0)), true);
    }
}

fn weight(entry: &Entry) -> u32 {
    match entry {
        Entry::Event(Event::Usage(..) | Event::Limits(_) | Event::Pods(_)) => WEIGHT_OF_ALL_PODS,
        Entry::Event(Event::Proposals(_)) => WEIGHT_OF_ALL_PODS / 4,
        _ => 1,
    }
}
