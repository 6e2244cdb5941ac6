//! What one plugin has asked for, and for how long each proposal and taint stands. Pure.

use std::time::Duration;

use super::reply::NamedVictim;
use super::{MAX_REPLY_PODS, NodeSnapshot};
use crate::api::{Level, TaintEffect};
use crate::model::{Basis, Moment, PluginName, Proposal, TaintRequest};

/// Taint keys that one plugin can hold at a time.
pub const MAX_TAINTS: usize = 4;

#[derive(Debug)]
pub struct StandingProposals {
    plugin: PluginName,
    listed: Vec<ListedProposal>,
    top: Vec<Proposal>,
    met_since: Option<Moment>,
    taints: Vec<TaintRequest>,
}

#[derive(Debug)]
struct ListedProposal {
    proposal: Proposal,
    /// A plugin that repeats itself withdraws a pod by leaving it out. One that lists it once cannot.
    repeats: bool,
}

impl StandingProposals {
    pub fn new(plugin: PluginName) -> Self {
        Self { plugin, listed: Vec::new(), top: Vec::new(), met_since: None, taints: Vec::new() }
    }

    pub fn proposals(&self) -> Vec<Proposal> {
        self.top.iter().chain(self.listed.iter().map(|listed| &listed.proposal)).cloned().collect()
    }

    pub fn has_threshold_victim(&self) -> bool {
        !self.top.is_empty()
    }

    pub fn taints(&self) -> &[TaintRequest] {
        &self.taints
    }

    /// Takes a `GetEvictPods` reply.
    pub fn list(&mut self, snapshot: &NodeSnapshot, victims: Vec<NamedVictim>, complete: bool) {
        let mut earlier = std::mem::take(&mut self.listed);
        earlier.retain(|ListedProposal { proposal, .. }| {
            snapshot.at < proposal.expires && snapshot.pods.contains_key(&proposal.pod)
        });
        for named in victims {
            let known = earlier.iter().position(|listed| listed.proposal.pod == named.pod);
            let repeats = known.map(|index| earlier.remove(index)).is_some() || complete;
            let mut proposal = self.proposal(snapshot, named, Basis::Pod);
            if !repeats {
                proposal.expires = proposal.expires.max(self.forget_at(snapshot, snapshot.at));
            }
            self.listed.push(ListedProposal { proposal, repeats });
        }
        self.listed.extend(earlier.into_iter().filter(|listed| !listed.repeats && !complete));
        self.listed.truncate(MAX_REPLY_PODS);
    }

    /// `GetEvictPods` failed, so what the plugin would have repeated is no longer known to be true.
    pub fn list_failed(&mut self) {
        self.listed.retain(|listed| !listed.repeats);
    }

    /// The threshold is met. Returns whether it has been so for `hold`; as in Katalyst, a change of
    /// scope or level does not start the time again.
    pub fn threshold_met(&mut self, snapshot: &NodeSnapshot, hold: Duration, level: Level) -> bool {
        // A plugin may name its victim once and then cool down. The victim stands meanwhile.
        let mut top = std::mem::take(&mut self.top);
        top.retain(|proposal| {
            snapshot.at < self.forget_at(snapshot, proposal.named)
                && snapshot.pods.contains_key(&proposal.pod)
                && proposal.level <= level
        });
        top.iter_mut().for_each(|proposal| proposal.expires = snapshot.valid_until);
        self.top = top;
        snapshot.at.duration_since(*self.met_since.get_or_insert(snapshot.at)) >= hold
    }

    /// The threshold is not met, or not known to be.
    pub fn threshold_clear(&mut self) {
        self.met_since = None;
        self.top.clear();
    }

    /// Takes a `GetTopEvictionPods` reply. New victims replace the old.
    pub fn choose(&mut self, snapshot: &NodeSnapshot, victims: Vec<NamedVictim>, complete: bool) {
        if complete || !victims.is_empty() {
            let proposal = |named| self.proposal(snapshot, named, Basis::Threshold);
            self.top = victims.into_iter().map(proposal).collect();
        }
    }

    /// A round is over. The taints that it did not ask for end with the transition period.
    pub fn expire_taints(&mut self, began: &NodeSnapshot) {
        for taint in self.taints.iter_mut().filter(|taint| taint.at < began.at) {
            taint.until = taint.at + began.policy.transition_period;
        }
    }

    /// Returns false if the plugin holds too many other keys.
    pub fn request_taint(
        &mut self,
        snapshot: &NodeSnapshot,
        key: String,
        effect: TaintEffect,
    ) -> bool {
        let (at, hold) = (snapshot.at, snapshot.policy.transition_period);
        let same = self.taints.iter().find(|taint| taint.key == key && taint.at == at);
        let effect = same.map_or(effect, |same| same.effect.max(effect));
        self.taints.retain(|taint| taint.key != key && at < taint.until);
        let until = snapshot.valid_until.max(at + hold);
        let fits = self.taints.len() < MAX_TAINTS;
        if fits {
            self.taints.push(TaintRequest { plugin: self.plugin.clone(), key, effect, at, until });
        }
        fits
    }

    fn forget_at(&self, snapshot: &NodeSnapshot, named: Moment) -> Moment {
        named + snapshot.policy.plugin(&self.plugin).remember_for
    }

    fn proposal(&self, snapshot: &NodeSnapshot, named: NamedVictim, basis: Basis) -> Proposal {
        let NamedVictim { pod, level, grace, reason } = named;
        let (named, expires) = (snapshot.at, snapshot.valid_until);
        Proposal { plugin: self.plugin.clone(), pod, level, basis, grace, reason, named, expires }
    }
}
