//! What one life of a pod or container says about its workload.

use std::collections::BTreeMap;

use super::climb::SteadyGrowth;
use super::outline::{Outline, hours, span};
use super::room::Room;
use crate::api::Signal;
use crate::decide::history::{History, Track};
use crate::decide::tuning::{
    LEAK_COUNTS_AT_LEAST_HOURS, LEAK_COUNTS_FOR_LENGTHS, LEAK_FELL_SHARE, LEAK_LEAST_SCORE,
    LEAK_NORMAL_MARGIN, LEAK_NORMAL_ROOM_FACTOR, LEAK_SETTLES_HOURS, least_leak,
};
use crate::model::{Moment, Uid};

pub struct JudgedLife<'a> {
    pub pod: &'a Uid,
    pub track: Track<'a>,
    pub outline: Outline,
    pub room: Room<'a>,
    pub climb: Option<SteadyGrowth>,
}

/// The lives before a moment that each ended in a climb, taken together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Earlier {
    pub score: f64,
    pub hours: f64,
    pub lives: u32,
}

impl<'a> JudgedLife<'a> {
    pub fn of(
        pod: &'a Uid,
        track: Track<'a>,
        history: &'a History,
        thresholds: &BTreeMap<Signal, u64>,
    ) -> Option<Self> {
        // Most series of tasks and files are this small, and their outlines would only take memory.
        let least = least_leak(track.signal);
        track.series.points().iter().find(|point| point.peak() >= least)?;
        let (outline, room) = (Outline::of(track.series)?, Room::of(track, history, thresholds));
        let climb = SteadyGrowth::best(&outline, &room, least);
        Some(Self { pod, track, outline, room, climb })
    }

    /// Judges it again, as one of so many replicas that fill the node together.
    pub fn share_node(&mut self, replicas: usize) {
        self.room.share_of_node = 1.0 / replicas as f64;
        self.climb = SteadyGrowth::best(&self.outline, &self.room, least_leak(self.track.signal));
    }

    pub fn grows(&self) -> bool {
        self.climb.is_some_and(|climb| climb.score >= LEAK_LEAST_SCORE)
    }

    /// The level at which it has stopped growing, or from which it has come down, with a margin.
    pub fn normal(&self) -> Option<f64> {
        let (watched, record) = (self.outline.watched(), self.outline.last.record);
        let left = self.room.left(&self.outline, watched).amount;
        let left = left.min(record * LEAK_NORMAL_ROOM_FACTOR);
        let margin = left * LEAK_NORMAL_MARGIN;
        let has_stopped = record - self.outline.at(watched / 3.0).record <= margin
            && !(self.grows() && self.climb.is_some_and(|it| it.hours >= watched / 3.0));
        let came_down = self.climb.is_none()
            && record - self.outline.at(watched / 16.0).floor >= left * LEAK_FELL_SHARE;
        // What ran out of room did not stop by itself.
        let counts = watched >= LEAK_SETTLES_HOURS && margin > 0.0;
        (counts && (has_stopped || came_down)).then_some(record + margin)
    }
}

impl Earlier {
    /// `lives` are the latest first. Replicas that ran side by side count once.
    pub fn of<'a>(lives: impl Iterator<Item = &'a JudgedLife<'a>>, mut until: Moment) -> Self {
        let mut earlier = Self::default();
        for JudgedLife { outline, climb, .. } in lives {
            if outline.end > until {
                continue;
            }
            let counts = |climb: &SteadyGrowth| {
                hours(until.duration_since(outline.end))
                    <= (climb.hours * LEAK_COUNTS_FOR_LENGTHS).max(LEAK_COUNTS_AT_LEAST_HOURS)
            };
            let Some(climb) = climb.filter(counts) else { break };
            earlier.score += climb.score;
            earlier.hours += climb.hours;
            earlier.lives += 1;
            until = outline.end - span(outline.watched() / 2.0);
        }
        earlier
    }
}
