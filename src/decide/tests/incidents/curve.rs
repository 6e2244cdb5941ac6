//! Usage as a pure function of time.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::real_curves;

pub const MINUTE: f64 = 60.0;
pub const HOUR: f64 = 60.0 * MINUTE;
pub const DAY: f64 = 24.0 * HOUR;

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Level(f64),
    /// Changes by `by` at an even pace, and stays there.
    Ramp {
        from: f64,
        lasts: f64,
        by: f64,
    },
    Leak {
        from: f64,
        rate: f64,
    },
    Daily {
        peak_at: f64,
        height: f64,
    },
    /// Garbage that builds up and is collected at `drop_at`, and every `period` before and after.
    Sawtooth {
        drop_at: f64,
        period: f64,
        height: f64,
    },
    Real {
        row: Arc<[f64]>,
        shift: f64,
        scale: f64,
    },
}

impl Part {
    pub fn at(&self, time: f64) -> f64 {
        match *self {
            Part::Level(level) => level,
            Part::Ramp { from, lasts, by } => by * ((time - from) / lasts).clamp(0.0, 1.0),
            Part::Leak { from, rate } => rate * (time - from).max(0.0),
            Part::Daily { peak_at, height } => {
                height * (1.0 + (TAU * (time - peak_at) / DAY).cos()) / 2.0
            }
            Part::Sawtooth { drop_at, period, height } => {
                height * ((time - drop_at) / period).rem_euclid(1.0)
            }
            Part::Real { ref row, shift, scale } => scale * real_curves::value(row, time + shift),
        }
    }

    /// The least and the most around `time`, since sparse samples would step over a sawtooth's extremes.
    fn bounds(&self, time: f64) -> (f64, f64) {
        match *self {
            Part::Sawtooth { drop_at, period, height }
                if !(drop_at - period..drop_at).contains(&time) =>
            {
                (0.0, height)
            }
            _ => {
                let value = self.at(time);
                (value, value)
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Curve {
    pub parts: Vec<Part>,
    /// The most that a reading is off, either way.
    pub noise: f64,
    pub noise_seed: u64,
    /// Whether readings are counts.
    pub whole: bool,
}

impl Curve {
    pub fn at(&self, time: f64) -> f64 {
        let exact: f64 = self.parts.iter().map(|part| part.at(time)).sum();
        let error =
            (mix(self.noise_seed ^ time.to_bits()) >> 11) as f64 / (1u64 << 52) as f64 - 1.0;
        let reading = (exact + error * self.noise.min(exact / 100.0)).max(0.0);
        if self.whole { reading.round() } else { reading }
    }

    /// The least and the most around `time`, without noise.
    pub fn bounds(&self, time: f64) -> (f64, f64) {
        self.parts
            .iter()
            .map(|part| part.bounds(time))
            .fold((0.0, 0.0), |sum, part| (sum.0 + part.0, sum.1 + part.1))
    }
}

/// Scatters near numbers far apart (SplitMix64's finaliser).
pub fn mix(number: u64) -> u64 {
    let number = (number ^ (number >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ (number >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ (number >> 31)
}
