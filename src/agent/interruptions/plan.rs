//! Decides what becomes of the node's NodeMaintenance. It does no I/O.

use k8s_openapi::jiff::Timestamp;

use super::board::{Board, Call};
use super::notice::{Class, Notice};
use crate::agent::rules::Rules;
use crate::api::{InterruptionPolicy, Mode, Provider};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The key of its notice. Without one no agent filed it, and none changes or deletes it.
    pub cause: Option<String>,
    pub reason: String,
    pub deadline: Option<Timestamp>,
}

impl Request {
    fn new(provider: Provider, notice: &Notice, deadline: Option<Timestamp>) -> Self {
        let reason = format!("Cloud notice: {provider} {notice}");
        Self { cause: Some(notice.key(provider)), reason, deadline }
    }

    fn urgency(&self) -> Timestamp {
        self.deadline.unwrap_or(Timestamp::MAX)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    File(Request),
    /// Moves the deadline earlier.
    Hasten(Request),
    Withdraw(Why),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Why {
    #[error("the notice no longer calls for it")]
    Over,
    #[error("the cloud has put it off")]
    Postponed,
    #[error("the policy no longer gives the notice a deadline")]
    NoDeadline,
    #[error("bailiff is paused")]
    Paused,
    #[error("the policy no longer enforces interruptions")]
    NotEnforced,
}

/// A pause leaves a dry run.
pub fn mode(rules: &Rules, policy: &InterruptionPolicy) -> Mode {
    if rules.paused_by.is_empty() { policy.mode } else { Mode::DryRun }
}

/// `filed` is what the API server holds now.
pub fn next_step(rules: &Rules, board: Option<&Board>, filed: Option<&Request>) -> Option<Step> {
    if filed.is_some_and(|filed| filed.cause.is_none()) {
        return None;
    }
    let withdraw = |why| filed.map(|_| Step::Withdraw(why));
    match &rules.policy.interruptions {
        _ if !rules.paused_by.is_empty() => withdraw(Why::Paused),
        Some(policy) if policy.mode == Mode::Enforce => {
            enforce(policy, board.filter(|board| board.provider == policy.provider)?, filed)
        }
        // An agent that starts under an invalid policy has the defaults, which nobody asked for.
        _ if rules.refused.is_some() && rules.policy.name.is_none() => None,
        _ => withdraw(Why::NotEnforced),
    }
}

fn enforce(policy: &InterruptionPolicy, board: &Board, filed: Option<&Request>) -> Option<Step> {
    let requests = board.calls(policy).filter_map(|(notice, call)| match call {
        Call::Drain { deadline } => Some(Request::new(board.provider, notice, deadline)),
        _ => None,
    });
    let wanted = requests.min_by_key(Request::urgency);
    let Some(filed) = filed else { return wanted.map(Step::File) };
    if let Some(wanted) = wanted.as_ref().filter(|wanted| wanted.urgency() < filed.urgency()) {
        return Some(Step::Hasten(wanted.clone()));
    }
    if wanted.is_some_and(|wanted| wanted.urgency() == filed.urgency()) {
        return None;
    }
    // A deadline cannot move later. If a notice remains, it is filed afresh once this one is gone.
    let cause =
        board.calls(policy).find(|(notice, _)| Some(notice.key(board.provider)) == filed.cause);
    let why = match cause {
        None => board.is_complete().then_some(Why::Over),
        Some((_, Call::Advise | Call::Stale)) => Some(Why::Over),
        Some((_, Call::Hold)) => None,
        Some((_, Call::Drain { deadline: None })) => Some(Why::NoDeadline),
        // A restarted agent counts an undated notice from later, and a termination's time is rough.
        Some((notice, _)) if notice.at.is_none() || notice.class == Class::Termination => None,
        Some((notice, _)) if notice.at > filed.deadline && filed.deadline.is_some() => {
            Some(Why::Postponed)
        }
        Some((_, Call::Wait { .. })) => Some(Why::Over),
        Some((_, Call::Drain { .. })) => None,
    };
    why.map(Step::Withdraw)
}
