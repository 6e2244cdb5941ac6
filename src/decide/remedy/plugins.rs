//! Tracks each plugin: the mode that it is in, its taints, and whether its orders still stand.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::admission::Admission;
use super::ledger::Ledger;
use super::method::ChosenMethod;
use super::victim::Victim;
use crate::api::{EffectivePolicy, Mode, PluginPolicy};
use crate::decide::action::DropReason;
use crate::decide::inputs::Inputs;
use crate::decide::tuning::{PLUGIN_RETURNS_WITHIN, POLICY_HOLD};
use crate::model::{Basis, Moment, PluginName, PluginTaint, Proposal, TaintRequest, Uid};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Plugins {
    pub states: BTreeMap<PluginName, PluginState>,
    /// By plugin and key. They outlast the plugin, so that its restart does not lift them.
    taints: BTreeMap<PluginName, BTreeMap<String, TaintRequest>>,
    pub judged: Option<Moment>,
    /// The last order of an earlier run, and when it was taken up.
    pub restored: Option<(u64, Moment)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PluginState {
    /// The policy's, or `DryRun` under a pause or a hold.
    pub mode: Mode,
    /// What was proposed before the mode changed was proposed under other terms.
    pub mode_since: Option<Moment>,
    pub held_until: Option<Moment>,
    pub last_order: Option<Moment>,
    last_seen: Option<Moment>,
    /// Its own, so that a plugin on trial hides no victim of a signal or of another plugin.
    pub dry: Ledger,
    /// When each dry-run victim was last proposed.
    pub wanted: BTreeMap<Uid, Moment>,
}

/// A plugin's proposals that have not expired.
pub fn live<'a>(
    inputs: &'a Inputs,
    plugin: &'a str,
    now: Moment,
) -> impl Iterator<Item = &'a Proposal> {
    inputs.proposals.victims.iter().filter(move |one| &*one.plugin == plugin && now < one.expires)
}

impl Plugins {
    /// Holds back each plugin that the policy in `inputs` lets act on what it is asking already.
    pub fn policy_changed(&mut self, earlier: &EffectivePolicy, inputs: &Inputs, now: Moment) {
        for (name, state) in &mut self.states {
            let asking = self.taints.contains_key(name) || live(inputs, name, now).next().is_some();
            if enables_action(earlier.plugin(name), inputs.policy.plugin(name), asking) {
                state.held_until = Some(now + POLICY_HOLD);
            }
        }
    }

    /// Follows the plugins as they come and go.
    pub fn observe(&mut self, admission: Admission) {
        let Admission { inputs, now, .. } = admission;
        for request in &inputs.proposals.taints {
            let own = self.taints.entry(request.plugin.clone()).or_default();
            own.insert(request.key.clone(), request.clone());
        }
        self.taints.retain(|_, own| {
            own.retain(|_, request| now < request.until);
            !own.is_empty()
        });
        let present = || inputs.proposals.plugins.iter().filter_map(|plugin| plugin.name.as_ref());
        for name in present() {
            self.states.entry(name.clone()).or_default();
        }
        self.states.retain(|name, state| {
            let wanted = inputs.policy.plugin(name).mode;
            state.held_until.take_if(|until| now >= *until || wanted == Mode::DryRun);
            let held_back = inputs.is_paused() || state.held_until.is_some();
            let mode = if held_back { Mode::DryRun } else { wanted };
            if std::mem::replace(&mut state.mode, mode) != mode && state.last_seen.is_some() {
                state.mode_since = Some(now);
            }
            if self.taints.contains_key(name) || present().any(|other| other == name) {
                state.last_seen = Some(now);
            }
            state.review_dry_run(admission, name);
            let kept_for = inputs.policy.transition_period.max(POLICY_HOLD);
            state.last_seen.is_some_and(|seen| now.duration_since(seen) < kept_for)
        });
    }

    /// Why one of a plugin's real orders should be given up, if it should.
    pub fn objection(
        &self,
        plugin: &str,
        victim: &Victim,
        admission: Admission,
    ) -> Option<DropReason> {
        let (Admission { inputs, now, .. }, order) = (admission, &victim.order);
        if !victim.is_open() {
            return None;
        }
        let awaited = order.mode == Mode::Suggest
            && self
                .restored
                .is_some_and(|(last, at)| order.id <= last && now < at + PLUGIN_RETURNS_WITHIN);
        let policy = inputs.policy.plugin(plugin);
        let mode =
            self.states.get(plugin).map(|state| state.mode).or(awaited.then_some(policy.mode));
        // While its threshold is met, a plugin's next choice does not go in place of a pod that has time left.
        let has_time = victim.is_notified() && victim.deadline.is_some_and(|it| now < it);
        let stands = |one: &Proposal| {
            (one.pod == *order.pod.uid() && one.level >= order.level)
                || (has_time && one.basis == Basis::Threshold)
        };
        let method =
            ChosenMethod::for_plugin(&inputs.policy, plugin, order.level, &order.pod).method;
        admission.objection(victim, mode.filter(|_| method == order.method)).or_else(|| {
            (!awaited && !live(inputs, plugin, now).any(stands)).then_some(DropReason::NotProposed)
        })
    }

    /// Every taint that is asked for, with the effect that the policy lets it have.
    pub fn taints(&self, inputs: &Inputs) -> Vec<PluginTaint> {
        let taint = |request: &TaintRequest| {
            let held =
                self.states.get(&request.plugin).is_some_and(|state| state.held_until.is_some());
            let allowed = inputs
                .policy
                .plugin(&request.plugin)
                .taint
                .filter(|_| !inputs.is_paused() && !held);
            let effect = allowed.map(|allowed| allowed.min(request.effect));
            PluginTaint { plugin: request.plugin.clone(), key: request.key.clone(), effect }
        };
        self.taints.values().flat_map(BTreeMap::values).map(taint).collect()
    }

    /// A plugin that is in dry run for now, because a policy change let it act on what it was asking.
    pub fn held(&self, inputs: &Inputs) -> Option<PluginName> {
        let held = self.states.iter().find(|(_, state)| state.held_until.is_some());
        held.map(|(name, _)| name.clone()).filter(|_| !inputs.is_paused())
    }

    pub fn dry_run_victims(&self) -> impl Iterator<Item = (&Uid, &Victim)> {
        self.states.values().flat_map(|state| &state.dry.victims)
    }
}

/// Whether a change of policy, with no change on the node, could cost pods.
fn enables_action(old: PluginPolicy, new: PluginPolicy, asking: bool) -> bool {
    let stronger = (new.mode, new.taint) > (old.mode, old.taint);
    // The host has been dropping these victims, so there is no telling whether it has any.
    let widened = new.soft_threshold_victims && !old.soft_threshold_victims;
    (asking && stronger) || widened
}

impl PluginState {
    /// A victim is counted once, until it is gone or has not been proposed for the transition period.
    fn review_dry_run(&mut self, Admission { inputs, history, now }: Admission, plugin: &str) {
        if self.dry.victims.is_empty() {
            return self.wanted.clear();
        }
        self.dry.follow(inputs, history, now);
        self.wanted.retain(|_, last| now.duration_since(*last) < inputs.policy.transition_period);
        self.wanted.extend(live(inputs, plugin, now).map(|one| (one.pod.clone(), now)));
        self.dry.drop_where(|victim| {
            (!self.wanted.contains_key(victim.order.pod.uid())).then_some(DropReason::NotProposed)
        });
    }
}
