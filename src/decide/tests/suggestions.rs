//! Suggest mode: denials, and what a new run makes of the last one's suggestions.

use super::*;

const DENIAL: Duration = Duration::from_secs(600);

/// Soft at 1000Mi asks; hard at 300Mi has the mode given.
fn asking(hard_mode: &str) -> Value {
    let (soft, hard) = (
        json!({"threshold": "1000Mi", "for": "10s"}),
        json!({"threshold": "300Mi", "mode": hard_mode}),
    );
    with(memory(soft, hard), "mode", json!("Suggest"))
}

impl Sim {
    pub(super) fn restore_suggestion(&mut self, pod: &str, source: &str) -> &mut Self {
        let spec = json!({
            "pod": {"name": pod, "uid": pod},
            "nodeName": "n",
            "source": source,
            "urgency": "Soft",
            "evidence": {"threshold": 1000 << 20},
            "expiresAt": "2030-01-01T00:00:00Z",
        });
        self.run(0.1).send(Event::EarlierSuggestion(serde_json::from_value(spec).unwrap()))
    }

    pub(super) fn deny_all_for(&mut self, seconds: u32) -> &mut Self {
        for _ in 0..seconds {
            for order in
                self.run(1).standing.clone().iter().filter(|order| order.mode == Mode::Suggest)
            {
                self.send(Event::Outcome(order.id, OrderOutcome::Denied(DENIAL)));
            }
        }
        self
    }

    fn orders(&self) -> Vec<(&str, Level, Mode)> {
        self.named
            .iter()
            .map(|(_, order)| (order.pod.id.name.as_str(), order.level, order.mode))
            .collect()
    }
}

#[test]
fn a_denied_leak_costs_no_bystander_and_the_hard_level_still_takes_it() {
    for (hard_mode, mode) in [("Enforce", Mode::Enforce), ("Suggest", Mode::Suggest)] {
        for rate in [1.5, 10.0, 40.0] {
            let pods =
                and(many(5, "calm", |pod| pod.holds(400)), pod("leak").grows(rate).up_to(1850));
            let mut sim = Sim::new(asking(hard_mode), 2100, pods);
            sim.deny_all_for((1850.0 / rate) as u32 + 20);
            assert_eq!(
                sim.orders(),
                [("leak", Level::Soft, Mode::Suggest), ("leak", Level::Hard, mode)],
                "{rate}"
            );
        }
    }
}

#[test]
fn the_next_candidate_is_offered_only_if_it_covers_the_gap() {
    for (other_holds, expected) in [(500, &["first", "other"][..]), (50, &["first"])] {
        let mut sim = Sim::new(
            asking("Enforce"),
            900,
            vec![pod("first").holds(2000), pod("other").holds(other_holds)],
        );
        assert_eq!(sim.deny_all_for(300).victims(), expected);
    }
}

#[test]
fn a_denied_pod_is_asked_for_again_when_the_denial_has_lapsed() {
    let mut sim = Sim::new(asking("Enforce"), 900, vec![pod("only").holds(2000)]);
    assert_eq!(sim.deny_all_for(100).run(500).victims(), ["only"]);
    assert_eq!(sim.run(100).victims(), ["only", "only"]);
}

#[test]
fn a_restored_suggestion_stands_only_while_it_has_ground() {
    for (available, mode, stands) in
        [(900, "Suggest", true), (5000, "Suggest", false), (900, "DryRun", false)]
    {
        let policy = with(asking("Suggest"), "mode", json!(mode));
        let mut sim =
            Sim::new(policy, available, vec![pod("asked").holds(500), pod("larger").holds(2000)]);
        sim.restore_suggestion("asked", "memory.available");
        let standing: Vec<_> =
            sim.run(200).standing.iter().map(|order| order.pod.id.name.as_str()).collect();
        assert_eq!(standing, Vec::from_iter(stands.then_some("asked")));
    }
}

#[test]
fn a_restart_under_a_new_policy_keeps_a_suggestion_only_if_its_threshold_is_the_same() {
    for (threshold, stands) in [("1000Mi", true), ("1100Mi", false)] {
        let mut policy = asking("Suggest");
        policy["signals"]["memory.available"]["soft"]["threshold"] = json!(threshold);
        let mut sim = Sim::new(policy, 900, vec![pod("asked").holds(500)]);
        sim.policy_is_new = true;
        sim.restore_suggestion("asked", "memory.available").run(5);
        assert_eq!(sim.standing.len(), usize::from(stands));
    }
}

#[test]
fn an_unanswered_suggestion_is_named_and_hides_no_leak() {
    let mut sim = Sim::new(asking("Enforce"), 990, vec![pod("large").holds(8000), pod("leak")]);
    let id = sim.run(100).standing[0].id;
    sim.send(Event::Outcome(id, OrderOutcome::Suggested("default/large-3f09c1".into())));
    let verdict = sim.run(5).explain().signals[0].levels[0].verdict.clone().unwrap();
    assert_eq!(
        verdict,
        "nobody: default/large is waiting for approval (suggestion default/large-3f09c1) and holds 7.81Gi"
    );
    assert_eq!(sim.takes("leak", 600.0, 5.0).run(200).victims(), ["large", "leak"]);
}
