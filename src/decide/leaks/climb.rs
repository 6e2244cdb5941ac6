//! Finds steady growth in one series, and scores how much it looks like a leak.

use std::array::from_fn;

use super::outline::{DAY_HOURS, Knot, Outline, hours};
use super::room::Room;
use crate::decide::tuning::{
    LEAK_DOUBLED_HOURS, LEAK_EVEN_NOISE, LEAK_FIRST_DAY_HOURS, LEAK_FIRST_EVEN_WEIGHT,
    LEAK_FIRST_HOURS, LEAK_FIRST_ROOM_SHARE, LEAK_HEADED_FACTOR, LEAK_HEADED_NOISE,
    LEAK_HEADED_SHARE, LEAK_HOURS, LEAK_KNOWN_ROOM_SHARE, LEAK_LAG_FACTOR, LEAK_LATELY_NOISE,
    LEAK_LATELY_SHARE, LEAK_OWN_SHARE, LEAK_RAN_OUT_SCORE, LEAK_RAN_OUT_SHARE, LEAK_RANGE_FACTOR,
    LEAK_ROOM_SHARE, LEAK_SCORE_POWER, LEAK_STEP_FACTOR, LEAK_STEP_NOISE, LEAST_READINGS,
};

/// Growth that lasts up to the end of a series. Amounts are in the signal's unit.
#[derive(Clone, Copy, Debug)]
pub struct SteadyGrowth {
    pub hours: f64,
    pub growth: f64,
    /// 1 is enough for a leak.
    pub score: f64,
    /// The deepest fall that it has come back from.
    pub noise: f64,
    /// What it may gain in each hour to come.
    pub slowest: f64,
    pub fastest: f64,
}

/// What a span gained in each eighth of its time.
struct Gains {
    eighths: [f64; 8],
    /// The lesser of what the floor and the record gained.
    of_both: f64,
    noise: f64,
}

impl Gains {
    /// At first the record still learns the ups and downs, and at last the floor does not know them yet.
    fn since(start: Knot, outline: &Outline) -> Self {
        let at: [_; 9] = from_fn(|index| outline.at(start.age * (8 - index) as f64 / 8.0));
        let eighths = from_fn(|index| match index {
            0..2 => at[index + 1].floor - at[index].floor,
            2..6 => at[index + 1].middle() - at[index].middle(),
            _ => at[index + 1].record - at[index].record,
        });
        let of_both = (at[6].floor - at[0].floor).min(at[8].record - at[2].record) / 0.75;
        Self { eighths, of_both, noise: outline.at(start.age + DAY_HOURS).fall }
    }

    /// Without the steps.
    fn steady(&self) -> f64 {
        let mut sorted = self.eighths;
        sorted.sort_by(f64::total_cmp);
        let most = sorted[3] * LEAK_STEP_FACTOR + self.noise * LEAK_STEP_NOISE;
        sorted.iter().map(|gain| gain.min(most)).sum::<f64>().min(self.of_both * LEAK_LAG_FACTOR)
    }

    fn halves(&self) -> [f64; 2] {
        [self.eighths[..4].iter().sum(), self.eighths[4..].iter().sum()]
    }

    fn goes_on(&self, growth: f64) -> bool {
        self.eighths[7] + self.noise * LEAK_LATELY_NOISE >= growth / 8.0 * LEAK_LATELY_SHARE
    }

    /// How much more it gains, if each half to come slows down as the last one did.
    fn still_to_come(&self) -> f64 {
        let [first, second] = self.halves();
        let kept = (second + self.noise * LEAK_HEADED_NOISE) / first;
        if kept < 1.0 { second * kept / (1.0 - kept) } else { f64::INFINITY }
    }

    /// The least quarter beside the mean: 1 for a straight line.
    fn evenness(&self) -> f64 {
        let least = self.eighths.chunks(2).map(|it| it.iter().sum()).fold(f64::MAX, f64::min);
        ((least + self.noise * LEAK_EVEN_NOISE) * 4.0 / self.eighths.iter().sum::<f64>()).min(1.0)
    }
}

impl SteadyGrowth {
    /// Each point is tried as the start, since a leak may begin at any time.
    pub fn best(outline: &Outline, room: &Room, least: f64) -> Option<Self> {
        let least = least.max(outline.last.record * LEAK_OWN_SHARE);
        let starts = outline.knots.iter().rev().skip(LEAST_READINGS - 1);
        let starts = starts.filter(|it| it.age > 0.0 && outline.last.record - it.record >= least);
        let all = starts.filter_map(|start| Self::since(*start, outline, room, least));
        all.max_by(|a, b| a.score.total_cmp(&b.score))
    }

    pub fn per_hour(&self) -> f64 {
        self.growth / self.hours
    }

    fn since(start: Knot, outline: &Outline, room: &Room, least: f64) -> Option<Self> {
        let (gains, lasted) = (Gains::since(start, outline), start.age);
        let growth = Some(gains.steady()).filter(|it| *it >= least && gains.goes_on(*it))?;
        let left = room.left(outline, lasted).amount;
        if gains.still_to_come() < (left * LEAK_HEADED_SHARE).min(growth * LEAK_HEADED_FACTOR) {
            return None;
        }
        let taken = growth / room.before(outline, start).max(growth + left);
        let (needed, least_hours) = if hours(room.watched(outline.end)) < LEAK_FIRST_DAY_HOURS {
            let doubt = 1.0 + LEAK_FIRST_EVEN_WEIGHT * (1.0 - gains.evenness());
            (LEAK_FIRST_ROOM_SHARE * doubt, LEAK_FIRST_HOURS)
        } else if outline.watched() - lasted >= DAY_HOURS {
            (LEAK_KNOWN_ROOM_SHARE, LEAK_HOURS)
        } else {
            (LEAK_ROOM_SHARE, LEAK_HOURS)
        };
        let by_room = (taken / needed).powf(LEAK_SCORE_POWER).min(lasted / least_hours);
        let doubled = growth * gains.evenness() * 2.0 / outline.last.record;
        let by_size = doubled.min(lasted / LEAK_DOUBLED_HOURS);
        // A process that is killed has gone on after its last reading.
        let ran_out = taken * (1.0 + outline.last_gap() / lasted) >= LEAK_RAN_OUT_SHARE;
        let (whole, lately) = (growth / lasted, gains.halves()[1] * 2.0 / lasted);
        Some(Self {
            hours: lasted,
            growth,
            score: by_room.max(by_size).max(if ran_out { LEAK_RAN_OUT_SCORE } else { 0.0 }),
            noise: start.fall,
            slowest: whole.min(lately) / LEAK_RANGE_FACTOR,
            fastest: whole.max(lately) * LEAK_RANGE_FACTOR,
        })
    }
}
