//! All that one decision leaves for the next, apart from the history.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::detect::{PerRun, Thresholds};
use super::inputs::Inputs;
use super::limit_watch::LimitWatch;
use super::remedy::Ledger;
use super::remedy::plugins::Plugins;
use super::select::Cause;
use super::throttles::Throttles;
use crate::api::{Level, Signal};
use crate::model::Moment;

/// It is stored, so a field that is added here or below needs a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub(super) inputs: Inputs,
    pub(super) thresholds: Thresholds,
    /// For the levels under pressure.
    pub(super) verdicts: BTreeMap<Signal, BTreeMap<Level, LastVerdict>>,
    pub(super) ledgers: PerRun<Ledger>,
    pub(super) plugins: Plugins,
    pub(super) limits: LimitWatch,
    pub(super) throttles: Throttles,
    pub(super) last_order_id: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LastVerdict {
    pub text: Option<String>,
    /// The causes that people have been told of.
    pub reported: Vec<Cause>,
    /// When the snapshot that was last judged was taken, and when it was judged.
    pub judged: Option<(Moment, Moment)>,
}

impl State {
    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    pub(super) fn verdict(&self, signal: Signal, level: Level) -> Option<&LastVerdict> {
        self.verdicts.get(&signal)?.get(&level)
    }
}
