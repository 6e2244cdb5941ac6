//! Turns the plugins' proposals into orders, under the same exemptions, limits and modes as the signals.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use super::action::Announcement;
use super::history::History;
use super::inputs::Feed;
use super::remedy::admission::Admission;
use super::remedy::plugins::live;
use super::remedy::{ChosenMethod, Ledger, VictimPhase};
use super::select::{Delay, Exclusion};
use super::state::State;
use super::tuning::{HARD_PROPOSAL_SPACING, JUDGE_PROPOSALS_AGAIN, SOFT_PROPOSAL_SPACING};
use crate::api::{Level, Mode};
use crate::model::{
    Basis, Health, Moment, Order, PluginReport, Pod, Proposal, ProposalReport, Source,
};

fn spacing(level: Level) -> Duration {
    if level == Level::Hard { HARD_PROPOSAL_SPACING } else { SOFT_PROPOSAL_SPACING }
}

/// Why a proposal is no order.
#[derive(Debug, thiserror::Error)]
enum ProposalObstacle {
    #[error("{0}")]
    Excluded(Exclusion),
    #[error("gone")]
    Gone,
    #[error("terminating")]
    Leaving,
    #[error("already a victim")]
    Named,
    #[error("proposed before the mode changed; the plugin must propose it again")]
    Outdated,
    #[error("waits to see what the plugin's last victim frees")]
    EarlierVictim,
    #[error("the plugins' half of maxEvictionsPerMinute is used up")]
    Rate,
}

/// Takes at most one victim of each plugin. The one that was served longest ago goes first.
pub fn judge(
    state: &mut State,
    history: &History,
    now: Moment,
    announcements: &mut Vec<Announcement>,
) {
    let recently = state.plugins.judged.is_some_and(|at| now < at + JUDGE_PROPOSALS_AGAIN);
    if recently || state.inputs.proposals.victims.is_empty() {
        return;
    }
    state.plugins.judged = Some(now);
    let plugins = state.plugins.states.iter();
    let mut turns: Vec<_> =
        plugins.map(|(name, plugin)| (plugin.last_order, name.clone())).collect();
    turns.sort();
    for (last_order, plugin) in turns {
        let rested = |level| last_order.is_none_or(|at| now >= at + spacing(level));
        let open = live(&state.inputs, &plugin, now).filter(|one| rested(one.level));
        let open = open.filter_map(|one| Some((one, admissible(state, history, one, now).ok()?)));
        let is_protected = |pod: &Pod| pod.protection(&state.inputs.policy.protect).is_some();
        let first =
            open.min_by_key(|(one, pod)| (Reverse(one.level), is_protected(pod), pod.priority));
        if let Some((proposal, pod)) = first.map(|(one, pod)| (one.clone(), Arc::clone(pod))) {
            announcements.extend(take(state, history, &proposal, pod, now).into_iter().flatten());
        }
    }
}

/// Our own copy of the pod, if nothing keeps the proposal from becoming an order.
fn admissible<'a>(
    state: &'a State,
    history: &History,
    proposal: &Proposal,
    now: Moment,
) -> Result<&'a Arc<Pod>, ProposalObstacle> {
    let (inputs, real, level) = (&state.inputs, &state.ledgers.real, proposal.level);
    let plugin = state.plugins.states.get(&proposal.plugin).ok_or(ProposalObstacle::Gone)?;
    let pod =
        inputs.pods.get(&proposal.pod).filter(|pod| !pod.finished).ok_or(ProposalObstacle::Gone)?;
    let dry = plugin.mode == Mode::DryRun;
    let ledger = if dry { &plugin.dry } else { real };

    let earlier = real.victims.get(pod.uid());
    let method = ChosenMethod::for_plugin(&inputs.policy, &proposal.plugin, level, pod).method;
    let raises = earlier.is_some_and(|it| it.gives_way_to_plugin(plugin.mode, level, method, now));
    let counted = [ledger, &state.ledgers.dry].iter().any(|it| it.victims.contains_key(pod.uid()));
    if (earlier.is_some() && !raises) || (dry && counted) {
        return Err(ProposalObstacle::Named);
    } else if pod.terminating {
        return Err(ProposalObstacle::Leaving);
    }
    let binds = |why: &Exclusion| match why {
        Exclusion::Protected(_) => level == Level::Soft,
        // No plugin's pressure is so urgent that it overrides the back-off.
        Exclusion::BackedOff(_) | Exclusion::Blocked(_) => !raises,
        _ => true,
    };
    let admission = Admission { inputs, history, now };
    if let Some(why) = admission.exclusions(ledger, pod, plugin.mode, level).find(binds) {
        Err(ProposalObstacle::Excluded(why))
    } else if !dry && plugin.mode_since.is_some_and(|since| proposal.named < since) {
        Err(ProposalObstacle::Outdated)
    } else if proposal.basis == Basis::Threshold && awaits_relief(ledger, proposal, now) {
        Err(ProposalObstacle::EarlierVictim)
    } else if !admission.has_room(ledger, &Source::Plugin(proposal.plugin.clone()), level, pod) {
        Err(ProposalObstacle::Rate)
    } else {
        Ok(pod)
    }
}

/// Whether the plugin chose from figures that still held another of its victims.
fn awaits_relief(ledger: &Ledger, proposal: &Proposal, now: Moment) -> bool {
    let source = Source::Plugin(proposal.plugin.clone());
    let own = ledger.victims.values().filter(|victim| victim.order.source == source);
    own.filter(|victim| *victim.order.pod.uid() != proposal.pod).any(|victim| match victim.phase {
        VictimPhase::Gone => proposal.named <= victim.since,
        VictimPhase::Notified => proposal.level == Level::Soft,
        _ => {
            let delay = victim.delay(Level::Soft, Feed::Cgroups, now);
            matches!(delay, None | Some(Delay::Approval(_) | Delay::ApiServer))
        }
    })
}

fn take(
    state: &mut State,
    history: &History,
    proposal: &Proposal,
    pod: Arc<Pod>,
    now: Moment,
) -> Option<Vec<Announcement>> {
    let plugin = state.plugins.states.get_mut(&proposal.plugin)?;
    let policy = state.inputs.policy.plugin(&proposal.plugin);
    let reason = format!("The plugin {} says: {}", proposal.plugin, proposal.reason);
    // A plugin sees every pod of the node, and its words are its own.
    let owner_reason = match policy.shows_reason {
        true => reason.clone(),
        false => format!(
            "The plugin {} asked for it. The cluster's operator can see the plugin's reason",
            proposal.plugin
        ),
    };
    let chosen =
        ChosenMethod::for_plugin(&state.inputs.policy, &proposal.plugin, proposal.level, &pod);
    let order = Order {
        id: state.last_order_id + 1,
        source: Source::Plugin(proposal.plugin.clone()),
        level: proposal.level,
        mode: plugin.mode,
        method: chosen.method,
        grace: chosen.grace(proposal.grace.unwrap_or(pod.grace)),
        evidence: None,
        near_limit: None,
        reason: reason + &chosen.note(),
        owner_reason: Some(owner_reason + &chosen.note()),
        pod,
    };
    let ledger = if plugin.mode == Mode::DryRun {
        plugin.wanted.insert(order.pod.uid().clone(), now);
        &mut plugin.dry
    } else {
        &mut state.ledgers.real
    };
    let admitted = Admission { inputs: &state.inputs, history, now }.admit(ledger, order, false)?;
    let order = &admitted.order;
    (state.last_order_id, plugin.last_order) = (order.id, Some(now));
    let mut announcements = ledger.pass_over_blocked(&order.source, order.level, now);
    announcements.push(admitted.news());
    Some(announcements)
}

/// Each socket's health, and what has become of its proposals. Calls no plugin.
pub fn report(state: &State, history: &History, now: Moment) -> Vec<PluginReport> {
    let inputs = &state.inputs;
    let taints = state.plugins.taints(inputs);
    let proposal = |one: &Proposal| {
        let verdict = admissible(state, history, one, now)
            .map_or_else(|why| why.to_string(), |_| "waits its turn".into());
        let pod = inputs.pods.get(&one.pod)?.id.clone();
        Some(ProposalReport { pod, level: one.level, reason: one.reason.clone(), verdict })
    };
    let plugins = inputs.proposals.plugins.iter().map(|status| {
        // A refused socket may bear the name of one that is registered.
        let name =
            status.name.as_deref().filter(|_| status.health != Health::Refused).unwrap_or_default();
        let plugin = state.plugins.states.get(name);
        PluginReport {
            status: status.clone(),
            mode: plugin.map(|plugin| plugin.mode),
            held: plugin.is_some_and(|plugin| plugin.held_until.is_some()),
            taints: taints.iter().filter(|taint| &*taint.plugin == name).cloned().collect(),
            proposals: live(inputs, name, now).filter_map(proposal).collect(),
        }
    });
    plugins.collect()
}
