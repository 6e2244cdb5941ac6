//! The life of a machine in an AWS Auto Scaling group.

use serde_json::{Value, json};

use super::clouds::round_by;
use super::fake::{Fake, SPOT, body};
use super::{Agent, at, rules};
use crate::interruptions::plan::{MaintenanceChange, WithdrawalReason};
use crate::interruptions::poll::Poller;

const LIFECYCLE: &str = "/latest/meta-data/autoscaling/target-lifecycle-state";

struct Member {
    fake: Fake,
    poller: Poller,
    agent: Agent,
}

impl Member {
    async fn new(policy: Value) -> Self {
        let fake = Fake::aws().await;
        Self { poller: fake.poller(), fake, agent: Agent::new(policy) }
    }

    async fn becomes(&mut self, state: &str, now: i64) -> Vec<MaintenanceChange> {
        self.fake.serve(LIFECYCLE, [body(state)]);
        round_by(&self.poller, &mut self.agent, now).await
    }

    fn restart_agent(&mut self) {
        self.poller = self.fake.poller();
        self.agent.restart();
    }

    fn reboot(&mut self) {
        self.fake.boot = "second";
        self.restart_agent();
    }
}

#[tokio::test]
async fn a_scale_in_has_no_deadline_until_a_spot_notice_follows() {
    for state in ["Terminated", "Warmed:Stopped", "Warmed:Running", "Warmed:Hibernated"] {
        let mut member = Member::new(json!({"provider": "AWS"})).await;
        assert_eq!(member.becomes("InService", 0).await, []);
        member.becomes(state, 1).await;
        assert_eq!(member.agent.deadline(), None, "{state}");
        assert_eq!(member.becomes(state, 2).await, []);

        let notice = json!({"action": "terminate", "time": "2026-05-08T16:02:10Z"});
        member.fake.serve(SPOT, [body(notice)]);
        assert!(
            matches!(member.becomes(state, 10).await[..], [MaintenanceChange::AdvanceDeadline(_)]),
            "{state}"
        );
        assert_eq!(member.agent.deadline(), Some(at(130)));
    }
}

#[tokio::test]
async fn a_written_notice_period_is_a_scale_in_s_deadline_even_if_it_equals_the_default() {
    for state in ["Terminated", "Warmed:Stopped"] {
        let mut member = Member::new(json!({"provider": "AWS", "noticePeriod": "2m"})).await;
        member.becomes("InService", 0).await;
        member.becomes(state, 5).await;
        member.restart_agent();
        assert_eq!(member.becomes(state, 50).await, []);
        assert_eq!(member.agent.deadline(), Some(at(125)), "{state}");
    }
}

#[tokio::test]
async fn a_machine_that_starts_in_the_warm_pool_is_not_drained() {
    let mut member = Member::new(json!({"provider": "AWS"})).await;
    assert_eq!(round_by(&member.poller, &mut member.agent, 0).await, [], "it has no state yet");
    for (now, state) in (1..).zip(["Warmed:Running", "Warmed:Stopped", "InService", "Standby"]) {
        assert_eq!(member.becomes(state, now).await, [], "{state}");
    }
}

#[tokio::test]
async fn a_return_to_the_warm_pool_while_the_agent_is_down_is_a_scale_in() {
    let mut member = Member::new(json!({"provider": "AWS"})).await;
    member.becomes("InService", 0).await;
    member.restart_agent();
    assert!(matches!(member.becomes("Warmed:Stopped", 60).await[..], [MaintenanceChange::File(_)]));
}

#[tokio::test]
async fn service_during_an_earlier_boot_does_not_count() {
    let mut member = Member::new(json!({"provider": "AWS"})).await;
    member.becomes("InService", 0).await;
    member.reboot();
    assert_eq!(member.becomes("Warmed:Running", 60).await, []);
}

#[tokio::test]
async fn a_state_folder_that_cannot_be_written_hides_no_scale_in() {
    let mut member = Member::new(json!({"provider": "AWS"})).await;
    std::fs::remove_dir(member.fake.state_dir.path()).unwrap();
    member.becomes("InService", 0).await;
    assert!(matches!(member.becomes("Warmed:Stopped", 1).await[..], [MaintenanceChange::File(_)]));
}

#[tokio::test]
async fn a_node_stays_drained_in_the_warm_pool_and_is_given_back_in_service() {
    let mut member = Member::new(json!({"provider": "AWS"})).await;
    member.becomes("InService", 0).await;
    let meanwhile: [fn(&mut Member); 4] =
        [|_| {}, Member::restart_agent, Member::reboot, Member::restart_agent];
    for (now, meanwhile) in (1..).map(|round| round * 200_000).zip(meanwhile) {
        assert!(matches!(
            member.becomes("Warmed:Stopped", now).await[..],
            [MaintenanceChange::File(_)]
        ));
        meanwhile(&mut member);
        assert_eq!(member.becomes("Warmed:Stopped", now + 86_400).await, []);
        assert_eq!(
            member.becomes("InService", now + 86_401).await,
            [MaintenanceChange::Withdraw(WithdrawalReason::Over)]
        );
    }
}

#[tokio::test]
async fn a_scale_in_loses_a_deadline_that_the_policy_no_longer_gives() {
    let mut member = Member::new(json!({"provider": "AWS", "noticePeriod": "30m"})).await;
    member.becomes("Terminated", 0).await;
    assert_eq!(member.agent.deadline(), Some(at(1800)));
    member.agent.rules = rules(json!({"provider": "AWS"}));
    member.becomes("Terminated", 60).await;
    assert_eq!(member.agent.deadline(), None);
}
