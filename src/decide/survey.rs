//! The node as the plugins are shown it.

use std::collections::{BTreeMap, HashMap};

use super::{Inputs, State, World};
use crate::api::Signal;
use crate::model::{Moment, Reading, Uid, Usage, Workload};

/// Holds only figures that are fresh enough to choose a victim by.
pub struct Survey {
    /// When the pods' cgroups were read.
    pub at: Moment,
    pub inputs: Inputs,
    pub readings: BTreeMap<Signal, Reading>,
    pub usage: HashMap<Uid, Usage>,
    pub evictions: Vec<(Workload, Moment)>,
}

pub fn survey(state: &State, inputs: &Inputs, now: Moment) -> Option<Survey> {
    let cgroups = inputs.fresh_census(Signal::Memory, now)?;
    let mut usage = cgroups.pods.clone();
    let disks = inputs.fresh_census(Signal::NodefsBytes, now);
    for (uid, on_disk) in disks.iter().flat_map(|census| &census.pods) {
        usage.entry(uid.clone()).or_default().disk = on_disk.disk;
    }
    let reading = |signal| Some((signal, *inputs.reading(signal, now)?));
    Some(Survey {
        at: cgroups.sample.at,
        inputs: inputs.clone(),
        readings: Signal::ALL.into_iter().filter_map(reading).collect(),
        usage,
        evictions: state.ledgers[World::Real].limits.evictions().collect(),
    })
}
