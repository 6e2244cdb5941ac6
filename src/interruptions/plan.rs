//! Decides what becomes of the node's NodeMaintenance. It does no I/O.

use k8s_openapi::jiff::Timestamp;

use super::known::{KnownNotices, NoticeEffect};
use super::notice::{InterruptionNotice, NoticeClass};
use crate::api::{InterruptionPolicy, Mode, Provider};
use crate::model::Rules;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WantedDrain {
    /// The key of its notice. Without one no agent filed it, and none changes or deletes it.
    pub cause: Option<String>,
    pub reason: String,
    pub deadline: Option<Timestamp>,
}

impl WantedDrain {
    fn new(provider: Provider, notice: &InterruptionNotice, deadline: Option<Timestamp>) -> Self {
        let reason = format!("Cloud notice: {provider} {notice}");
        Self { cause: Some(notice.key(provider)), reason, deadline }
    }

    fn urgency(&self) -> Timestamp {
        self.deadline.unwrap_or(Timestamp::MAX)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MaintenanceChange {
    File(WantedDrain),
    /// Moves the deadline earlier.
    AdvanceDeadline(WantedDrain),
    Withdraw(WithdrawalReason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WithdrawalReason {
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
pub fn next_change(
    rules: &Rules,
    known: Option<&KnownNotices>,
    filed: Option<&WantedDrain>,
) -> Option<MaintenanceChange> {
    if filed.is_some_and(|filed| filed.cause.is_none()) {
        return None;
    }
    let withdraw = |why| filed.map(|_| MaintenanceChange::Withdraw(why));
    match &rules.policy.interruptions {
        _ if !rules.paused_by.is_empty() => withdraw(WithdrawalReason::Paused),
        Some(policy) if policy.mode == Mode::Enforce => {
            enforce(policy, known.filter(|known| known.provider == policy.provider)?, filed)
        }
        // An agent that starts under an invalid policy has the defaults, which nobody asked for.
        _ if rules.refused.is_some() && rules.policy.name.is_none() => None,
        _ => withdraw(WithdrawalReason::NotEnforced),
    }
}

fn enforce(
    policy: &InterruptionPolicy,
    known: &KnownNotices,
    filed: Option<&WantedDrain>,
) -> Option<MaintenanceChange> {
    let requests = known.effects(policy).filter_map(|(notice, effect)| match effect {
        NoticeEffect::Drain { deadline } => {
            Some(WantedDrain::new(known.provider, notice, deadline))
        }
        _ => None,
    });
    let wanted = requests.min_by_key(WantedDrain::urgency);
    let Some(filed) = filed else { return wanted.map(MaintenanceChange::File) };
    if let Some(wanted) = wanted.as_ref().filter(|wanted| wanted.urgency() < filed.urgency()) {
        return Some(MaintenanceChange::AdvanceDeadline(wanted.clone()));
    }
    if wanted.is_some_and(|wanted| wanted.urgency() == filed.urgency()) {
        return None;
    }
    // A deadline cannot move later. If a notice remains, it is filed afresh once this one is gone.
    let cause =
        known.effects(policy).find(|(notice, _)| Some(notice.key(known.provider)) == filed.cause);
    let why = match cause {
        None => known.is_complete().then_some(WithdrawalReason::Over),
        Some((_, NoticeEffect::Advise | NoticeEffect::Stale)) => Some(WithdrawalReason::Over),
        Some((_, NoticeEffect::NoChange)) => None,
        Some((_, NoticeEffect::Drain { deadline: None })) => Some(WithdrawalReason::NoDeadline),
        // A restarted agent counts an undated notice from later, and a termination's time is rough.
        Some((notice, _)) if notice.at.is_none() || notice.class == NoticeClass::Termination => {
            None
        }
        Some((notice, _)) if notice.at > filed.deadline && filed.deadline.is_some() => {
            Some(WithdrawalReason::Postponed)
        }
        Some((_, NoticeEffect::Wait { .. })) => Some(WithdrawalReason::Over),
        Some((_, NoticeEffect::Drain { .. })) => None,
    };
    why.map(MaintenanceChange::Withdraw)
}
