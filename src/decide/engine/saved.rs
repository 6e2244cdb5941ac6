//! A whole engine as data, for a replay. A checkpoint leaves out what would be stale by the next start.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Awaited, Engine};
use crate::api::EffectivePolicy;
use crate::decide::announced::Announced;
use crate::decide::history::History;
use crate::decide::inputs::{Inputs, Measured, Reserves};
use crate::decide::state::State;
use crate::model::{Moment, NoThrottle, NoticeChannels, Order, Proposals};

/// It is in recordings, so a field that is added here needs a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedEngine {
    state: State,
    history: History,
    awaited: Vec<Awaited>,
    resumed: bool,
    has_rules: bool,
    first_decision: Option<Moment>,
    announced: Announced,
    unsaved: bool,
    standalone: bool,
    no_throttle: Option<NoThrottle>,
    notice_channels: NoticeChannels,
    cgroups: Measured,
    disks: Measured,
    proposals: Arc<Proposals>,
    reserves: Reserves,
}

impl SavedEngine {
    pub fn inputs(&self) -> &Inputs {
        &self.state.inputs
    }
}

impl Engine {
    pub fn save(&self) -> SavedEngine {
        let Self {
            state,
            history,
            awaited,
            resumed,
            has_rules,
            first_decision,
            announced,
            unsaved,
            just_killed: _,
        } = self.clone();
        let Inputs {
            standalone,
            no_throttle,
            notice_channels,
            cgroups,
            disks,
            proposals,
            reserves,
            ..
        } = state.inputs.clone();
        SavedEngine {
            state,
            history,
            awaited,
            resumed,
            has_rules,
            first_decision,
            announced,
            unsaved,
            standalone,
            no_throttle,
            notice_channels,
            cgroups,
            disks,
            proposals,
            reserves,
        }
    }

    pub fn restore(saved: SavedEngine) -> Self {
        let SavedEngine { mut state, standalone, no_throttle, cgroups, disks, proposals, .. } =
            saved;
        let (reserves, notice_channels) = (saved.reserves, saved.notice_channels);
        state.inputs = Inputs {
            standalone,
            no_throttle,
            notice_channels,
            cgroups,
            disks,
            proposals,
            reserves,
            ..state.inputs
        };
        Self {
            state,
            history: saved.history,
            awaited: saved.awaited,
            resumed: saved.resumed,
            has_rules: saved.has_rules,
            first_decision: saved.first_decision,
            announced: saved.announced,
            unsaved: saved.unsaved,
            just_killed: Vec::new(),
        }
    }

    /// This engine as if `policy` had been in force all along, so with no hold after the change.
    /// `earlier` has followed the node under that policy, and knows since when its levels are crossed.
    pub fn under(&self, policy: &Arc<EffectivePolicy>, earlier: &Self) -> Self {
        let mut engine = self.clone();
        let State { inputs, thresholds, verdicts, .. } = &mut engine.state;
        if (&policy.signals, policy.accounting)
            != (&inputs.policy.signals, inputs.policy.accounting)
        {
            thresholds.clone_from(&earlier.state.thresholds);
            verdicts.clone_from(&earlier.state.verdicts);
            inputs.policy_is_new = false;
        }
        if policy.container_limits != inputs.policy.container_limits {
            inputs.limits_held_until = None;
        }
        inputs.policy = Arc::clone(policy);
        engine
    }

    /// The orders that were given outside a dry run, and whose pods are still followed.
    pub fn orders(&self) -> impl Iterator<Item = &Order> {
        self.state.ledgers.real.victims.values().map(|victim| &*victim.order)
    }
}
