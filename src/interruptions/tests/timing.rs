//! When a drain is filed, hastened and withdrawn.

use serde_json::{Value, json};

use super::{Agent, at, rules};
use crate::interruptions::filing::request_in;
use crate::interruptions::messages::{InterruptionNews, Notifier};
use crate::interruptions::notice::MetadataFeed::{self, AzureEvents};
use crate::interruptions::notice::{InterruptionNotice, NoticeClass};
use crate::interruptions::plan::{self, MaintenanceChange, WantedDrain, WithdrawalReason};
use crate::interruptions::poll::PollResult;
use crate::interruptions::server::PollError;
use crate::model::Rules;

fn preempt(time: Option<i64>) -> InterruptionNotice {
    InterruptionNotice {
        at: time.map(at),
        ..InterruptionNotice::new("Preempt", NoticeClass::Termination)
    }
}

fn reboot(time: i64) -> InterruptionNotice {
    InterruptionNotice {
        at: Some(at(time)),
        ..InterruptionNotice::new("Reboot", NoticeClass::Planned)
    }
}

fn said<const N: usize>(notices: [InterruptionNotice; N]) -> PollResult {
    PollResult { notices: notices.into(), fault: None }
}

fn failed() -> PollResult {
    PollResult { notices: Vec::new(), fault: Some(PollError::TimedOut) }
}

fn azure() -> Agent {
    Agent::new(json!({"provider": "Azure"}))
}

fn preempted() -> Agent {
    let mut agent = azure();
    agent.reads(AzureEvents, said([preempt(Some(30))]), 0);
    assert_eq!(agent.deadline(), Some(at(30)));
    agent
}

#[test]
fn a_graver_notice_hastens_the_drain_and_its_cancellation_gives_the_time_back() {
    let mut agent = azure();
    agent.reads(AzureEvents, said([reboot(600)]), 0);
    let steps = agent.reads(AzureEvents, said([reboot(600), preempt(Some(40))]), 10);
    assert!(
        matches!(steps[..], [MaintenanceChange::AdvanceDeadline(_)])
            && agent.deadline() == Some(at(40))
    );
    let steps = agent.reads(AzureEvents, said([reboot(600)]), 20);
    assert!(matches!(
        steps[..],
        [MaintenanceChange::Withdraw(WithdrawalReason::Over), MaintenanceChange::File(_)]
    ));
    assert_eq!(agent.deadline(), Some(at(600)));
}

#[test]
fn postponed_maintenance_loses_its_old_deadline() {
    let mut agent = azure();
    agent.reads(AzureEvents, said([reboot(100)]), 0);
    agent.reads(AzureEvents, said([reboot(800)]), 1);
    assert_eq!(agent.deadline(), Some(at(800)));
    let steps = agent.reads(AzureEvents, said([reboot(90_000)]), 2);
    assert_eq!(steps, [MaintenanceChange::Withdraw(WithdrawalReason::Postponed)]);
}

#[test]
fn a_termination_keeps_its_deadline_when_its_time_drifts_or_is_blanked_or_the_agent_restarts() {
    let mut agent = preempted();
    assert_eq!(agent.reads(AzureEvents, said([preempt(Some(35))]), 5), []);
    assert_eq!(agent.reads(AzureEvents, said([preempt(None)]), 10), []);
    agent.restart();
    assert_eq!(agent.acts(), []);
    assert_eq!(agent.reads(AzureEvents, said([preempt(None)]), 20), []);
}

#[test]
fn a_restarted_agent_undoes_a_drain_only_once_every_feed_has_answered() {
    let mut agent = Agent::settled(json!({"provider": "GCP"}));
    agent.reads(MetadataFeed::GcpPreempted, said([preempt(None)]), 0);
    agent.restart();
    assert_eq!(agent.reads(MetadataFeed::GcpMaintenance, said([]), 10), []);
    assert_eq!(agent.reads(MetadataFeed::GcpPreempted, failed(), 10), []);
    assert_eq!(
        agent.reads(MetadataFeed::GcpPreempted, said([]), 11),
        [MaintenanceChange::Withdraw(WithdrawalReason::Over)]
    );
}

#[test]
fn the_lead_time_starts_no_drain_on_old_news() {
    let mut agent = azure();
    agent.reads(AzureEvents, said([reboot(5000)]), 0);
    assert_eq!(agent.reads(AzureEvents, failed(), 4500), []);
    assert_eq!(agent.reads(AzureEvents, said([reboot(5000)]), 4501).len(), 1);
}

#[test]
fn a_restart_that_is_under_way_holds_a_drain_but_starts_none() {
    for begun in [reboot(100), InterruptionNotice::new("Reboot", NoticeClass::Underway)] {
        assert_eq!(azure().reads(AzureEvents, said([begun.clone()]), 200), []);
        let mut agent = azure();
        agent.reads(AzureEvents, said([reboot(100)]), 0);
        agent.restart();
        assert_eq!(agent.reads(AzureEvents, said([begun]), 200), []);
        assert_eq!(
            agent.reads(AzureEvents, said([]), 300),
            [MaintenanceChange::Withdraw(WithdrawalReason::Over)]
        );
    }
}

#[test]
fn a_termination_long_past_or_far_ahead_drains_nothing() {
    for time in [-1_778_256_000, -3601, 3601, 250_000_000_000] {
        assert_eq!(azure().reads(AzureEvents, said([preempt(Some(time))]), 0), [], "{time}");
    }
    let steps = preempted().reads(AzureEvents, said([preempt(Some(30))]), 3631);
    assert_eq!(steps, [MaintenanceChange::Withdraw(WithdrawalReason::Over)]);
}

#[test]
fn a_pause_or_a_milder_policy_withdraws_the_drain_and_its_end_files_it_again() {
    let enforcing = azure().rules;
    for (milder, why) in [
        (Rules { paused_by: vec!["stop".into()], ..enforcing.clone() }, WithdrawalReason::Paused),
        (rules(json!({"provider": "Azure", "mode": "DryRun"})), WithdrawalReason::NotEnforced),
        (Rules::default(), WithdrawalReason::NotEnforced),
    ] {
        let mut agent = preempted();
        agent.rules = milder;
        assert_eq!(agent.acts(), [MaintenanceChange::Withdraw(why)]);
        agent.rules = enforcing.clone();
        agent.acts();
        assert_eq!(agent.deadline(), Some(at(30)));
    }
}

#[test]
fn an_invalid_policy_at_the_start_withdraws_nothing() {
    let mut agent = preempted();
    agent.rules = Rules { refused: Some("a typo".into()), ..Rules::default() };
    assert_eq!(agent.acts(), []);
}

fn stored(annotations: Value, reason: &str) -> WantedDrain {
    let spec = json!({"nodeName": "a", "reason": reason, "deadline": at(30)});
    let object = json!({"metadata": {"annotations": annotations}, "spec": spec});
    request_in(&serde_json::from_value(object).unwrap())
}

#[test]
fn a_drain_is_known_by_its_annotation_or_by_the_reason_that_version_0_1_0_gave_it() {
    for filed in [
        stored(json!({"bailiff.dev/notice": "Azure/Preempt/C7-06"}), "in other words"),
        stored(json!({}), "Cloud notice: Azure Preempt C7-06"),
    ] {
        let mut agent = azure();
        agent.filed = Some(filed);
        let notice = preempt(None).with_id(&json!("C7-06"));
        assert_eq!(agent.reads(AzureEvents, said([notice]), 20), []);
        assert_eq!(
            agent.reads(AzureEvents, said([]), 21),
            [MaintenanceChange::Withdraw(WithdrawalReason::Over)]
        );
    }
}

#[test]
fn a_maintenance_that_someone_else_wrote_is_left_alone() {
    let mut agent = azure();
    agent.filed = Some(stored(json!({}), "a rehearsal"));
    assert_eq!(agent.reads(AzureEvents, said([]), 0), []);
    agent.rules = Rules::default();
    assert_eq!(agent.acts(), []);
}

#[test]
fn a_dry_run_files_nothing_and_tells_each_thing_once() {
    let mut agent = Agent::new(json!({"provider": "Azure", "mode": "DryRun"}));
    let policy = agent.rules.policy.interruptions.clone().unwrap();
    let (mode, mut notifier) = (plan::mode(&agent.rules, &policy), Notifier::default());
    let mut news = Vec::new();
    for now in [0, 1, 2700, 2701] {
        assert_eq!(agent.reads(AzureEvents, said([reboot(3600)]), now), []);
        news.extend(notifier.news(&agent.known, &policy, mode));
    }
    let told = |is_new: bool, what: &str| InterruptionNews::Notice {
        kind: "Reboot",
        is_new,
        would_drain: !is_new,
        verdict: format!("Azure announces Reboot for 2026-05-08T17:00:00Z: dry run; {what}"),
    };
    let expected = [
        told(true, "the drain would start at 2026-05-08T16:45:00Z"),
        told(false, "the node would be drained by 2026-05-08T17:00:00Z"),
    ];
    assert_eq!(news, expected);
}
