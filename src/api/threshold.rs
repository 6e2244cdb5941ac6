//! The value of a threshold.

use serde::{Deserialize, Serialize};

use super::Unit;

/// An amount, or a share of a signal's capacity held within bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Threshold {
    Amount(u64),
    Share { per_million: u32, min: u64, max: u64 },
}

impl Threshold {
    /// A share with no bounds.
    pub const fn share(per_million: u32) -> Self {
        Self::Share { per_million, min: 0, max: u64::MAX }
    }

    /// The threshold as a person would say it: `300Mi`, `5%`, `2% (300Mi to 4Gi)`.
    pub fn show(self, unit: Unit) -> String {
        match self {
            Self::Amount(amount) => unit.show(amount),
            Self::Share { per_million, min: 0, max: u64::MAX } => show_percentage(per_million),
            Self::Share { per_million, min, max } => {
                format!(
                    "{} ({} to {})",
                    show_percentage(per_million),
                    unit.show(min),
                    unit.show(max)
                )
            }
        }
    }

    pub fn of(self, capacity: u64) -> u64 {
        match self {
            Self::Amount(amount) => amount,
            Self::Share { per_million, min, max } => {
                let share = u128::from(capacity) * u128::from(per_million) / 1_000_000;
                u64::try_from(share).unwrap_or(u64::MAX).min(max).max(min)
            }
        }
    }
}

/// Writes 25,000 millionths as `2.5%`.
pub fn show_percentage(per_million: u32) -> String {
    format!("{}%", f64::from(per_million) / 1e4)
}
