//! Turns the plugins' proposals into orders, under the same exemptions, limits and modes as the signals.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use super::judge::grace;
use super::ledger::Ledger;
use super::plugins::live;
use super::scene::{Bar, ledger_bar};
use super::{Decision, Inputs, State, World};
use crate::api::{Level, Mode};
use crate::model::{
    Basis, Health, Moment, Order, PluginReport, Pod, Proposal, ProposalReport, Source,
};

/// How often the proposals are looked at, however fast the node is sampled.
const JUDGE_AGAIN: Duration = Duration::from_millis(100);

/// The least time between one plugin's orders. Soft ones go at Katalyst's pace.
fn spacing(level: Level) -> Duration {
    Duration::from_secs(if level == Level::Hard { 1 } else { 5 })
}

/// Why a proposal is no order.
#[derive(Debug, thiserror::Error)]
enum Obstacle {
    #[error("{0}")]
    Barred(Bar),
    #[error("gone")]
    Gone,
    #[error("terminating")]
    Leaving,
    #[error("named")]
    Named,
    #[error("proposed before the mode changed; the plugin must propose it again")]
    Outdated,
    #[error("waits to see what the plugin's last victim frees")]
    EarlierVictim,
    #[error("the plugins' half of maxEvictionsPerMinute is used up")]
    Rate,
}

/// Takes at most one victim of each plugin. The one that was served longest ago goes first.
pub fn judge(state: &mut State, inputs: &Inputs, now: Moment, decision: &mut Decision) {
    let recently = state.plugins.judged.is_some_and(|at| now.duration_since(at) < JUDGE_AGAIN);
    if recently || inputs.proposals.victims.is_empty() {
        return;
    }
    state.plugins.judged = Some(now);
    let courses = state.plugins.courses.iter();
    let mut turns: Vec<_> =
        courses.map(|(name, course)| (course.last_order, name.clone())).collect();
    turns.sort();
    for (last_order, plugin) in turns {
        let rested = |level| last_order.is_none_or(|at| now.duration_since(at) >= spacing(level));
        let open = live(inputs, &plugin, now).filter(|one| rested(one.level));
        let open = open.filter_map(|one| Some((one, admissible(state, inputs, one, now).ok()?)));
        let shielded = |pod: &Pod| pod.shield(&inputs.policy.protect).is_some();
        let first = open.min_by_key(|(one, pod)| (Reverse(one.level), shielded(pod), pod.priority));
        if let Some((proposal, pod)) = first {
            take(state, inputs, proposal, pod, now, decision);
        }
    }
}

/// Our own copy of the pod, if nothing keeps the proposal from becoming an order.
fn admissible<'a>(
    state: &State,
    inputs: &'a Inputs,
    proposal: &Proposal,
    now: Moment,
) -> Result<&'a Arc<Pod>, Obstacle> {
    let (protect, real) = (&inputs.policy.protect, &state.ledgers[World::Real]);
    let course = state.plugins.courses.get(&proposal.plugin).ok_or(Obstacle::Gone)?;
    let pod = inputs.pods.get(&proposal.pod).filter(|pod| !pod.finished).ok_or(Obstacle::Gone)?;
    let dry = course.mode == Mode::DryRun;
    let ledger = if dry { &course.dry } else { real };

    let earlier = real.victims.get(pod.uid());
    let raises =
        earlier.is_some_and(|earlier| earlier.yields_to_plugin(course.mode, proposal.level));
    let counted = [ledger, &state.ledgers[World::Dry]]
        .iter()
        .any(|books| books.victims.contains_key(pod.uid()));
    if (earlier.is_some() && !raises) || (dry && counted) {
        return Err(Obstacle::Named);
    } else if pod.terminating {
        return Err(Obstacle::Leaving);
    }
    // No plugin's pressure is so urgent that it overrides the back-off.
    let bar = (pod.exemption(protect, &inputs.own_namespace).map(Bar::Exempt))
        .or_else(|| {
            pod.shield(protect).filter(|_| proposal.level == Level::Soft).map(Bar::Shielded)
        })
        .or_else(|| real.denial(pod, course.mode, proposal.level, now).map(Bar::Denied))
        .or_else(|| ledger_bar(state, ledger, pod, now).filter(|_| !raises));
    if let Some(bar) = bar {
        return Err(Obstacle::Barred(bar));
    }
    if !dry && course.mode_since.is_some_and(|since| proposal.named < since) {
        return Err(Obstacle::Outdated);
    }
    if proposal.basis == Basis::Threshold && awaits_relief(ledger, proposal, now) {
        return Err(Obstacle::EarlierVictim);
    }
    // Half of the rate is kept for the signals, whatever the plugins ask.
    let rate = inputs.policy.max_evictions_per_minute;
    if !real.has_paid_for(pod) && ledger.limits.room(rate, now) <= (rate / 2) as usize {
        return Err(Obstacle::Rate);
    }
    Ok(pod)
}

/// Whether the plugin chose from figures that still held another of its victims.
fn awaits_relief(ledger: &Ledger, proposal: &Proposal, now: Moment) -> bool {
    let source = Source::Plugin(proposal.plugin.clone());
    let own = ledger.victims.values().filter(|victim| victim.order.source == source);
    own.filter(|victim| *victim.order.pod.uid() != proposal.pod).any(|victim| {
        match victim.gone_since() {
            Some(gone) => proposal.named <= gone,
            None => victim.blocked().is_none() && !victim.outstays_its_grace(now),
        }
    })
}

fn take(
    state: &mut State,
    inputs: &Inputs,
    proposal: &Proposal,
    pod: &Arc<Pod>,
    now: Moment,
    decision: &mut Decision,
) {
    let (id, arrived) = (state.next_order_id(), state.arrived(pod, now));
    let Some(course) = state.plugins.courses.get_mut(&proposal.plugin) else { return };
    let terms = inputs.policy.plugin(&proposal.plugin);
    let order = Arc::new(Order {
        id,
        pod: Arc::clone(pod),
        source: Source::Plugin(proposal.plugin.clone()),
        level: proposal.level,
        mode: course.mode,
        method: terms.method,
        grace: grace(proposal.grace.unwrap_or(pod.grace), terms.method, terms.max_grace),
        evidence: None,
        reason: format!("The plugin {} says: {}", proposal.plugin, proposal.reason),
    });
    course.last_order = Some(now);
    let ledger = if course.mode == Mode::DryRun {
        course.wanted.insert(pod.uid().clone(), now);
        &mut course.dry
    } else {
        &mut state.ledgers[World::Real]
    };
    ledger.admit(Arc::clone(&order), ledger.is_replacement(pod, arrived, now), inputs, now);
    // Blocked orders use none of the rate, so they must not pile up and then all succeed at once.
    decision.dropped.extend(ledger.pass_over_blocked(&order.source, order.level, now));
    decision.named.push(order);
}

/// Each socket's health, and what has become of its proposals. Calls no plugin.
pub fn report(state: &State, inputs: &Inputs, now: Moment) -> Vec<PluginReport> {
    let taints = state.plugins.taints(inputs);
    let proposal = |one: &Proposal| {
        let verdict = admissible(state, inputs, one, now)
            .map_or_else(|why| why.to_string(), |_| "waits its turn".into());
        let pod = inputs.pods.get(&one.pod)?.id.clone();
        Some(ProposalReport { pod, level: one.level, reason: one.reason.clone(), verdict })
    };
    let plugins = inputs.proposals.plugins.iter().map(|status| {
        // A refused socket may bear the name of one that is registered.
        let name =
            status.name.as_deref().filter(|_| status.health != Health::Refused).unwrap_or_default();
        let course = state.plugins.courses.get(name);
        PluginReport {
            status: status.clone(),
            mode: course.map(|course| course.mode),
            held: course.is_some_and(|course| course.held_until.is_some()),
            taints: taints.iter().filter(|taint| &*taint.plugin == name).cloned().collect(),
            proposals: live(inputs, name, now).filter_map(proposal).collect(),
        }
    });
    plugins.collect()
}
