//! The answer to "who goes".

use serde::{Deserialize, Serialize};

use super::candidates::CandidatePod;

/// Why these pods go.
#[derive(Clone, Copy, Debug)]
pub enum Ground<'s, 'a> {
    Finished,
    Terminating,
    /// Their workload has the most blame, and has grown.
    Culprit,
    /// Some use is unattributed, and this pod's files could not all be counted.
    TooManyFiles,
    /// The node is all but full, and this pod has taken most of the threshold.
    TookTheThreshold,
    /// They make room for a culprit of higher priority.
    YieldsTo(&'s CandidatePod<'a>),
    /// No workload stands out by its growth.
    Order,
}

/// Why nobody is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// Earlier victims will free enough.
    Covered,
    /// It is too early to tell who is to blame.
    Watching,
    Host,
    Unattributed,
    ExcludedPod,
    AwaitingApproval,
    OverdueVictim,
    TooLittleToFree,
    Rate,
}

#[derive(Debug)]
pub enum Choice<'s, 'a> {
    /// Least important first.
    Take(Vec<&'s CandidatePod<'a>>, Ground<'s, 'a>),
    Nobody(Cause, String),
}

impl<'s, 'a> Choice<'s, 'a> {
    pub fn victims(&self) -> &[&'s CandidatePod<'a>] {
        match self {
            Self::Take(victims, _) => victims,
            Self::Nobody(..) => &[],
        }
    }
}
