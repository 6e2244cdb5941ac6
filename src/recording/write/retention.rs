//! The parts that a node has, and which of them go when.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::tap::LONGEST_PART;
use crate::model::Moment;
use crate::recording::Detail;

pub const KEPT_FOR: Duration = Duration::from_hours(24);
/// Each is a file in a tmpfs, which takes whole pages.
const PAGE: u64 = 4096;
/// It bounds the time that a replay takes, where the figures compress well.
const MOST_FULL_PARTS: usize = 24;
/// The open part and the one before it, which hold what leads up to the next crossing.
const NEWEST_PARTS: usize = 2;

/// Why a part is kept. The least goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worth {
    Calm,
    /// It has a crossing, or the minutes next to one.
    Crossing,
    /// It has a victim of a dry run.
    DryRun,
    Victim,
    Overview,
}

impl Worth {
    const ALL: [Self; 5] = [Self::Calm, Self::Crossing, Self::DryRun, Self::Victim, Self::Overview];

    fn name(self) -> &'static str {
        match self {
            Self::Calm => "calm",
            Self::Crossing => "crossing",
            Self::DryRun => "dry-run",
            Self::Victim => "victim",
            Self::Overview => "overview",
        }
    }
}

/// All that is needed to decide on a part, so that a restart need not read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartName {
    pub began: Moment,
    pub worth: Worth,
}

impl PartName {
    pub fn detail(self) -> Detail {
        if self.worth == Worth::Overview { Detail::Overview } else { Detail::Full }
    }
}

impl fmt::Display for PartName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let micros = self.began.duration_since(Moment::default()).as_micros();
        write!(f, "{micros:016}.{}", self.worth.name())
    }
}

impl FromStr for PartName {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (micros, worth) = text.split_once('.').ok_or(())?;
        let began = Moment::default() + Duration::from_micros(micros.parse().map_err(drop)?);
        Ok(Self { began, worth: Worth::ALL.into_iter().find(|it| it.name() == worth).ok_or(())? })
    }
}

#[derive(Debug)]
pub struct Part {
    pub name: PartName,
    /// The bytes that the caller has taken into its storage.
    pub stored: u64,
    /// Those that follow them.
    pub unstored: Vec<u8>,
}

impl Part {
    pub fn bytes(&self) -> u64 {
        self.stored + self.unstored.len() as u64
    }
}

/// Drops what is too old or of no use, and then the least worthy until the rest fits. `parts` has the oldest first.
pub fn prune(parts: &mut Vec<Part>, most_bytes: u64, now: Moment) {
    let later = |parts: &[Part], index: usize| {
        let is_alike = |it: &&Part| it.name.detail() == parts[index].name.detail();
        parts[index + 1..].iter().filter(is_alike).map(|it| it.name.began).collect::<Vec<_>>()
    };
    for index in (0..parts.len()).rev() {
        let (PartName { began, worth }, later) = (parts[index].name, later(parts, index));
        let Some(&next) = later.first() else { continue };
        let ended = if worth == Worth::Overview { next } else { next.min(began + LONGEST_PART) };
        if now.duration_since(ended) > KEPT_FOR
            || (worth == Worth::Calm && later.len() >= NEWEST_PARTS)
        {
            parts.remove(index);
        }
    }
    let is_too_much = |parts: &[Part]| {
        parts.iter().map(|it| it.bytes().next_multiple_of(PAGE)).sum::<u64>() > most_bytes
            || parts.iter().filter(|it| it.name.detail() == Detail::Full).count() > MOST_FULL_PARTS
    };
    while is_too_much(parts) {
        let closed = (0..parts.len()).map(|index| (index, later(parts, index).len()));
        let least = closed.filter(|(_, later)| *later > 0).min_by_key(|&(index, later)| {
            let worth = parts[index].name.worth;
            (if later < NEWEST_PARTS { worth.max(Worth::Crossing) } else { worth }, index)
        });
        let Some((index, _)) = least else { return };
        parts.remove(index);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each part is given by its hour and its name's ending, and takes one page.
    fn kept(parts: &[(u64, &str)], pages: u64, hour: u64) -> Vec<u64> {
        let part = |(hour, worth): &(u64, &str)| Part {
            name: format!("{}.{worth}", hour * 3_600_000_000).parse().unwrap(),
            stored: 1,
            unstored: Vec::new(),
        };
        let mut parts = parts.iter().map(part).collect();
        prune(&mut parts, pages * PAGE, Moment::default() + Duration::from_hours(hour));
        parts
            .iter()
            .map(|it| it.name.began.duration_since(Moment::default()).as_secs() / 3600)
            .collect()
    }

    #[test]
    fn the_overview_reaches_back_a_whole_day() {
        let parts = [(0, "overview"), (4, "overview"), (8, "overview")];
        assert_eq!((kept(&parts, 9, 28), kept(&parts, 9, 29)), (vec![0, 4, 8], vec![4, 8]));
    }

    #[test]
    fn victims_outlast_dry_runs_and_crossings_and_the_overview_outlasts_all() {
        let parts = [
            (0, "overview"),
            (1, "victim"),
            (2, "dry-run"),
            (3, "crossing"),
            (4, "overview"),
            (5, "calm"),
            (6, "calm"),
            (7, "calm"),
        ];
        assert_eq!(kept(&parts, 9, 7), [0, 1, 2, 3, 4, 6, 7]);
        assert_eq!(kept(&parts, 6, 7), [0, 1, 2, 4, 6, 7]);
        assert_eq!(kept(&parts, 4, 7), [0, 1, 4, 7]);
        assert_eq!(kept(&parts, 3, 7), [0, 4, 7]);
        assert_eq!(kept(&parts, 0, 7), [4, 7]);
    }
}
