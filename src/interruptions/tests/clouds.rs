//! What each cloud says, from its server to the drain that follows.

use serde_json::{Value, json};

use super::fake::{AZURE, AZURE_NAME, Fake, PREEMPTED, Reply, SPOT, TOKEN, body};
use super::{Agent, at, azure_event, azure_events};
use crate::interruptions::azure::machine_in;
use crate::interruptions::notice::MetadataFeed;
use crate::interruptions::plan::{MaintenanceChange, WithdrawalReason};
use crate::interruptions::poll::Poller;

const MAINTENANCE: &str = "/latest/meta-data/events/maintenance/scheduled";
const REBALANCE: &str = "/latest/meta-data/events/recommendations/rebalance";
const GCP_MAINTENANCE: &str = "/computeMetadata/v1/instance/maintenance-event";
const DAY: i64 = 86_400;

/// Polls every feed once, and expects no fault.
async fn round(agent: &mut Agent, fake: &Fake, now: i64) -> Vec<MaintenanceChange> {
    round_by(&fake.poller(), agent, now).await
}

pub async fn round_by(poller: &Poller, agent: &mut Agent, now: i64) -> Vec<MaintenanceChange> {
    let mut steps = Vec::new();
    for &feed in MetadataFeed::all_of(agent.known.provider) {
        let reading = poller.read(feed).await;
        assert_eq!(reading.fault, None, "{feed:?}");
        steps.extend(agent.reads(feed, reading, now));
    }
    steps
}

#[tokio::test]
async fn an_aws_spot_notice_is_filed_with_its_time() {
    for action in ["terminate", "stop", "hibernate"] {
        let (fake, mut agent) = (Fake::aws().await, Agent::new(json!({"provider": "AWS"})));
        assert_eq!(round(&mut agent, &fake, 0).await, []);
        assert_eq!(fake.calls().iter().filter(|call| call.ends_with(TOKEN)).count(), 1);
        fake.serve(SPOT, [body(json!({"action": action, "time": "2026-05-08T16:01:50.5Z"}))]);
        round(&mut agent, &fake, 0).await;
        assert_eq!(agent.deadline(), Some(at(110)));
        assert_eq!(agent.filed.unwrap().reason, format!("Cloud notice: AWS spot-{action}"));
    }
}

#[tokio::test]
async fn a_termination_with_no_usable_time_gets_the_notice_period() {
    let (fake, mut agent) = (Fake::aws().await, Agent::new(json!({"provider": "AWS"})));
    fake.serve(SPOT, [body(r#"{"action": "stop", "time": "soon"}"#)]);
    round(&mut agent, &fake, 5).await;
    assert_eq!(round(&mut agent, &fake, 50).await, []);
    assert_eq!(agent.deadline(), Some(at(125)));
}

#[tokio::test]
async fn maintenance_two_weeks_away_is_drained_at_the_lead_time_and_undone_if_cancelled() {
    let event = |state| {
        let time = "8 May 2026 16:00:00 GMT";
        body(
            json!([{"Code": "system-reboot", "State": state, "EventId": "e-1", "NotBefore": time}]),
        )
    };
    let fake = Fake::aws().await;
    let mut agent = Agent::new(json!({"provider": "AWS", "leadTime": "2h"}));
    fake.serve(MAINTENANCE, [event("active")]);
    assert_eq!(round(&mut agent, &fake, -14 * DAY).await, []);
    assert_eq!(round(&mut agent, &fake, -7201).await, []);
    round(&mut agent, &fake, -7200).await;
    assert_eq!(agent.deadline(), Some(at(0)));
    fake.serve(MAINTENANCE, [event("canceled")]);
    assert_eq!(
        round(&mut agent, &fake, -7000).await,
        [MaintenanceChange::Withdraw(WithdrawalReason::Over)]
    );
}

#[tokio::test]
async fn a_rebalance_hint_drains_only_if_asked_and_then_only_for_an_hour() {
    let fake = Fake::aws().await;
    fake.serve(REBALANCE, [body(json!({"noticeTime": "2026-05-08T16:00:00Z"}))]);
    assert_eq!(round(&mut Agent::new(json!({"provider": "AWS"})), &fake, 1).await, []);

    let mut eager = Agent::new(json!({"provider": "AWS", "drainOnAdvisory": true}));
    round(&mut eager, &fake, 1).await;
    assert_eq!(eager.deadline(), None);
    assert_eq!(round(&mut eager, &fake, 3600).await, []);
    assert_eq!(
        round(&mut eager, &fake, 3601).await,
        [MaintenanceChange::Withdraw(WithdrawalReason::Over)]
    );
}

#[tokio::test]
async fn azure_events_count_only_for_the_machine_that_they_name() {
    let (fake, mut agent) = (Fake::start().await, Agent::new(json!({"provider": "Azure"})));
    let preempt = |name| azure_event("Preempt", "Scheduled", "Fri, 08 May 2026 16:00:30 GMT", name);
    fake.serve(AZURE, [body(azure_events(&["spot_10", "spot_", "xspot_1"].map(preempt)))]);
    assert_eq!(round(&mut agent, &fake, 0).await, []);
    fake.serve(AZURE, [body(azure_events(&["spot_10", "SPOT_1"].map(preempt)))]);
    round(&mut agent, &fake, 0).await;
    assert_eq!(agent.deadline(), Some(at(30)));
    assert!(fake.calls().iter().all(|call| call.starts_with("GET")), "nothing is acknowledged");
}

#[tokio::test]
async fn azure_s_events_drain_by_their_kind() {
    for (kind, status, time, deadline) in [
        ("Preempt", "Started", "", Some(30)),
        ("Terminate", "Scheduled", "Fri, 08 May 2026 16:20:00 GMT", Some(1200)),
        ("Redeploy", "Scheduled", "Fri, 08 May 2026 16:10:00 GMT", Some(600)),
        ("Reboot", "Scheduled", "Fri, 08 May 2026 16:15:00 GMT", Some(900)),
        ("Reboot", "Scheduled", "Fri, 15 May 2026 16:00:00 GMT", None),
        ("Reboot", "Started", "", None),
        ("Freeze", "Scheduled", "Fri, 08 May 2026 16:00:10 GMT", None),
    ] {
        let (fake, mut agent) = (Fake::start().await, Agent::new(json!({"provider": "Azure"})));
        fake.serve(AZURE, [body(azure_events(&[azure_event(kind, status, time, "spot_1")]))]);
        round(&mut agent, &fake, 0).await;
        let filed = agent.filed.map(|filed| filed.deadline);
        assert_eq!(filed, deadline.map(|seconds| Some(at(seconds))), "{kind} {status} {time}");
    }
}

#[test]
fn an_azure_machine_is_named_by_the_provider_id() {
    let of = |tail: &str| machine_in(&format!("azure:///subscriptions/s/Microsoft.Compute/{tail}"));
    assert_eq!(of("virtualMachineScaleSets/aks-1/virtualMachines/12").unwrap(), "aks-1_12");
    assert_eq!(of("virtualmachinescalesets/a/virtualmachines/a_1f").unwrap(), "a_1f");
    assert_eq!(of("virtualMachines/worker").unwrap(), "worker");
    assert_eq!(
        [of("virtualMachines/"), of("disks/a"), machine_in("aws:///a/i-1")],
        [None, None, None]
    );
}

#[tokio::test]
async fn without_a_provider_id_the_name_is_asked_for_until_it_is_known() {
    let fake = Fake::start().await;
    fake.serve(AZURE_NAME, [Reply::Status(503), body("<html>"), body("vm\n"), Reply::Status(503)]);
    fake.serve(AZURE, [body(azure_events(&[azure_event("Preempt", "Started", "", "vm")]))]);
    let poller = fake.poller_for(None);
    for notices in [0, 0, 1, 1] {
        let reading = poller.read(MetadataFeed::AzureEvents).await;
        assert_eq!((reading.notices.len(), reading.fault.is_some()), (notices, notices == 0));
    }
}

async fn gcp(policy: Value, preempted: &str, maintenance: &str) -> (Fake, Agent) {
    let (fake, mut agent) = (Fake::start().await, Agent::new(policy));
    fake.serve(PREEMPTED, [body(preempted)]);
    fake.serve(GCP_MAINTENANCE, [body(maintenance)]);
    round(&mut agent, &fake, 0).await;
    (fake, agent)
}

#[tokio::test]
async fn a_gcp_preemption_is_undone_when_the_machine_comes_back() {
    let (_, longer) = gcp(json!({"provider": "GCP", "noticePeriod": "150s"}), "TRUE", "NONE").await;
    assert_eq!(longer.deadline(), Some(at(150)));

    let (fake, mut agent) = gcp(json!({"provider": "GCP"}), "TRUE\n", "NONE").await;
    assert_eq!(agent.deadline(), Some(at(30)));
    agent.restart();
    fake.serve(PREEMPTED, [body("FALSE")]);
    assert_eq!(
        round(&mut agent, &fake, 300).await,
        [MaintenanceChange::Withdraw(WithdrawalReason::Over)]
    );
}

#[tokio::test]
async fn gcp_maintenance_drains_only_a_machine_that_will_be_stopped() {
    for (event, drains) in [("MIGRATE", false), ("TERMINATE", true), ("SHUTDOWN", true)] {
        let event = format!("{event}_ON_HOST_MAINTENANCE");
        let (_, agent) = gcp(json!({"provider": "GCP"}), "FALSE", &event).await;
        assert_eq!(agent.filed.map(|filed| filed.deadline), drains.then_some(Some(at(3600))));
    }
}

#[tokio::test]
async fn a_gcp_stop_keeps_its_hour_through_a_restart_of_the_agent() {
    let policy = json!({"provider": "GCP", "noticePeriod": "150s", "leadTime": "1s"});
    let (fake, mut agent) = gcp(policy, "FALSE", "TERMINATE_ON_HOST_MAINTENANCE").await;
    agent.restart();
    assert_eq!(round(&mut agent, &fake, 900).await, []);
    assert_eq!(agent.deadline(), Some(at(3600)));
    fake.serve(GCP_MAINTENANCE, [body("NONE")]);
    assert_eq!(
        round(&mut agent, &fake, 4000).await,
        [MaintenanceChange::Withdraw(WithdrawalReason::Over)]
    );
}
