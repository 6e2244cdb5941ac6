//! The node as the plugins are shown it.

use std::collections::{BTreeMap, HashMap};

use super::inputs::Inputs;
use super::state::State;
use crate::api::Signal;
use crate::model::{Moment, Reading, Uid, Usage, Workload};

/// Holds only figures that are fresh enough to choose a victim by.
pub struct PluginInput {
    /// When the pods' cgroups were read.
    pub at: Moment,
    pub inputs: Inputs,
    pub readings: BTreeMap<Signal, Reading>,
    pub usage: HashMap<Uid, Usage>,
    pub evictions: Vec<(Workload, Moment)>,
}

impl PluginInput {
    pub fn of(state: &State, now: Moment) -> Option<Self> {
        let inputs = &state.inputs;
        let cgroups = inputs.fresh_snapshot(Signal::Memory, now)?;
        let mut usage = cgroups.pods.clone();
        let disks = inputs.fresh_snapshot(Signal::NodefsBytes, now);
        for (uid, on_disk) in disks.iter().flat_map(|snapshot| &snapshot.pods) {
            usage.entry(uid.clone()).or_default().disk = on_disk.disk;
        }
        let reading = |signal| Some((signal, *inputs.reading(signal, now)?));
        Some(Self {
            at: cgroups.sample.at,
            inputs: inputs.clone(),
            readings: Signal::ALL.into_iter().filter_map(reading).collect(),
            usage,
            evictions: state.ledgers.real.recent.evictions().collect(),
        })
    }
}
