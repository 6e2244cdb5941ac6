//! The other pods of a picture: who would have gone next, and who could not go.

use std::sync::Arc;

use super::EngineCopy;
use crate::api::{Level, Signal};
use crate::decide::layout::candidates;
use crate::decide::limits;
use crate::decide::remedy::admission::Admission;
use crate::decide::remedy::plugins::live;
use crate::decide::select::{Eligibility, Exclusion, rank};
use crate::model::{Pod, Uid};

#[derive(Default)]
pub struct Others<'a> {
    /// The first first.
    pub candidates: Vec<&'a Arc<Pod>>,
    pub protected: Vec<(&'a Arc<Pod>, String)>,
}

impl<'a> Others<'a> {
    pub fn at_level(copy: &'a EngineCopy, signal: Signal, level: Level) -> Option<Self> {
        let EngineCopy { state, history, now, .. } = copy;
        let admission = Admission { inputs: &state.inputs, history, now: *now };
        let (tracker, snapshot) =
            (state.thresholds.get(signal, level)?, state.inputs.latest_snapshot(signal)?);
        let all = candidates(admission, &state.ledgers, tracker, snapshot)?;
        let mut open: Vec<_> = all.pods.iter().filter(|pod| all.may_take(pod)).collect();
        open.sort_by_key(|pod| rank(pod));
        let protected = all.pods.iter().filter_map(|pod| match &pod.eligibility {
            Eligibility::Excluded(Exclusion::Finished | Exclusion::Unmeasured) => None,
            Eligibility::Excluded(why) => Some((pod.pod, why.to_string())),
            Eligibility::LastResort(why) => Some((pod.pod, format!("{why}; a last resort"))),
            Eligibility::Overdue { delay, .. } => Some((pod.pod, format!("it {delay}"))),
            Eligibility::Named | Eligibility::Open | Eligibility::Leaving => None,
        });
        Some(Self {
            candidates: open.into_iter().map(|pod| pod.pod).collect(),
            protected: protected.collect(),
        })
    }

    pub fn proposed_by(copy: &'a EngineCopy, plugin: &str) -> Self {
        let proposals = live(&copy.state.inputs, plugin, copy.now);
        Self::among(copy, proposals.map(|one| (one.pod.clone(), one.level)))
    }

    pub fn near_their_limits(copy: &'a EngineCopy) -> Self {
        let near = limits::report(&copy.state, &copy.history, copy.now);
        Self::among(copy, near.into_iter().map(|it| (it.pod.uid, Level::Soft)))
    }

    fn among(copy: &'a EngineCopy, named: impl Iterator<Item = (Uid, Level)>) -> Self {
        let (inputs, mut others) = (&copy.state.inputs, Self::default());
        let mut seen = std::collections::BTreeSet::new();
        for (uid, level) in named.filter(|(uid, _)| seen.insert(uid.clone())) {
            let Some(pod) = inputs.pods.get(&uid).filter(|pod| pod.is_staying()) else { continue };
            match pod.ineligible(level, &inputs.policy.protect, &inputs.own_namespace) {
                Some(why) => others.protected.push((pod, why.to_string())),
                None => others.candidates.push(pod),
            }
        }
        others
    }
}
