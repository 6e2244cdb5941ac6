//! Tracks each plugin: the mode that it is in, its taints, and whether its orders still stand.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::Inputs;
use super::guard::POLICY_HOLD;
use super::ledger::{Ledger, Victim};
use crate::api::{EffectivePolicy, Level, Mode, PluginPolicy};
use crate::model::{Moment, PluginName, PluginTaint, Proposal, TaintRequest, Uid};

/// How long a suggestion from an earlier run waits for its plugin to register and propose the pod again.
const TIME_TO_RETURN: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct Plugins {
    pub courses: BTreeMap<PluginName, Course>,
    /// They outlast the plugin, so that its restart does not lift them.
    taints: BTreeMap<(PluginName, String), TaintRequest>,
    policy: Option<Arc<EffectivePolicy>>,
    pub judged: Option<Moment>,
    /// The last order that was restored from a suggestion, and when.
    pub restored: Option<(u64, Moment)>,
}

#[derive(Debug, Default)]
pub struct Course {
    /// The policy's, or `DryRun` under a pause or a hold.
    pub mode: Mode,
    /// What was proposed before the mode changed was proposed under other terms.
    pub mode_since: Option<Moment>,
    pub held_until: Option<Moment>,
    pub last_order: Option<Moment>,
    last_seen: Option<Moment>,
    /// Its own books, so that a plugin on trial hides no victim of a signal or of another plugin.
    pub dry: Ledger,
    /// When each dry-run victim was last proposed.
    pub wanted: HashMap<Uid, Moment>,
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
    /// Follows the plugins as they come and go, and the policy as it changes.
    pub fn observe(&mut self, inputs: &Inputs, now: Moment) {
        for request in &inputs.proposals.taints {
            self.taints.insert((request.plugin.clone(), request.key.clone()), request.clone());
        }
        self.taints.retain(|_, request| now < request.until);
        let present = || inputs.proposals.plugins.iter().filter_map(|plugin| plugin.name.as_ref());
        for name in present() {
            self.courses.entry(name.clone()).or_default();
        }

        let earlier = self.policy.replace(Arc::clone(&inputs.policy));
        let earlier = earlier.filter(|earlier| !Arc::ptr_eq(earlier, &inputs.policy));
        self.courses.retain(|name, course| {
            let terms = inputs.policy.plugin(name);
            let tainting = self.taints.keys().any(|(plugin, _)| plugin == name);
            let asking = || tainting || live(inputs, name, now).next().is_some();
            if earlier
                .as_ref()
                .is_some_and(|earlier| unleashes(earlier.plugin(name), terms, asking()))
            {
                course.held_until = Some(now + POLICY_HOLD);
            }
            course.held_until.take_if(|until| now >= *until || terms.mode == Mode::DryRun);
            let held_back = inputs.paused || course.held_until.is_some();
            let mode = if held_back { Mode::DryRun } else { terms.mode };
            if std::mem::replace(&mut course.mode, mode) != mode && course.last_seen.is_some() {
                course.mode_since = Some(now);
            }
            if tainting || present().any(|other| other == name) {
                course.last_seen = Some(now);
            }
            course.review_dry_run(inputs, name, now);
            let kept_for = inputs.policy.transition_period.max(POLICY_HOLD);
            course.last_seen.is_some_and(|seen| now.duration_since(seen) < kept_for)
        });
    }

    /// Why one of a plugin's real orders should be given up, if it should.
    pub fn objection(
        &self,
        plugin: &str,
        victim: &Victim,
        inputs: &Inputs,
        now: Moment,
    ) -> Option<&'static str> {
        let (order, protect) = (&victim.order, &inputs.policy.protect);
        let pod = inputs.pods.get(order.pod.uid()).filter(|_| victim.stands())?;
        let awaited = (self.restored)
            .is_some_and(|(last, at)| order.id <= last && now.duration_since(at) < TIME_TO_RETURN);
        let mode = self.courses.get(plugin).map(|course| course.mode);
        let mode = mode.or_else(|| awaited.then(|| inputs.policy.plugin(plugin).mode));
        let stands = |one: &Proposal| one.pod == *pod.uid() && one.level >= order.level;
        if inputs.paused {
            Some("evictions are paused")
        } else if mode != Some(order.mode) || inputs.policy.plugin(plugin).method != order.method {
            Some("the policy changed")
        } else if pod.exemption(protect, &inputs.own_namespace).is_some() {
            Some("the pod is now exempt")
        } else if order.level == Level::Soft && pod.shield(protect).is_some() {
            Some("the pod is now protected")
        } else {
            (!awaited && !live(inputs, plugin, now).any(stands))
                .then_some("the plugin no longer proposes it")
        }
    }

    /// Every taint that is asked for, with the effect that the policy lets it have.
    pub fn taints(&self, inputs: &Inputs) -> Vec<PluginTaint> {
        let taint = |request: &TaintRequest| {
            let held =
                self.courses.get(&request.plugin).is_some_and(|course| course.held_until.is_some());
            let allowed =
                inputs.policy.plugin(&request.plugin).taint.filter(|_| !inputs.paused && !held);
            let effect = allowed.map(|allowed| allowed.min(request.effect));
            PluginTaint { plugin: request.plugin.clone(), key: request.key.clone(), effect }
        };
        self.taints.values().map(taint).collect()
    }

    /// A plugin that only counts for now, because a policy change let it act on what it was asking.
    pub fn held(&self, inputs: &Inputs) -> Option<PluginName> {
        let held = self.courses.iter().find(|(_, course)| course.held_until.is_some());
        held.map(|(name, _)| name.clone()).filter(|_| !inputs.paused)
    }

    pub fn dry_run_victims(&self) -> impl Iterator<Item = (&Uid, &Victim)> {
        self.courses.values().flat_map(|course| &course.dry.victims)
    }
}

/// Whether a change of policy, with no change on the node, could cost pods.
fn unleashes(old: PluginPolicy, new: PluginPolicy, asking: bool) -> bool {
    let stronger = (new.mode, new.taint) > (old.mode, old.taint);
    // The host has been dropping these victims, so there is no telling whether it has any.
    let widened = new.soft_threshold_victims && !old.soft_threshold_victims;
    (asking && stronger) || widened
}

impl Course {
    /// A victim is counted once, until it is gone or has not been proposed for the transition period.
    fn review_dry_run(&mut self, inputs: &Inputs, plugin: &str, now: Moment) {
        if self.dry.victims.is_empty() {
            return self.wanted.clear();
        }
        self.dry.follow(inputs, now);
        self.wanted.retain(|_, last| now.duration_since(*last) < inputs.policy.transition_period);
        self.wanted.extend(live(inputs, plugin, now).map(|one| (one.pod.clone(), now)));
        self.dry.drop_where(|victim| {
            (!self.wanted.contains_key(victim.order.pod.uid())).then_some("no longer proposed")
        });
    }
}
