//! How long a proposal stands.

use super::*;
use crate::api::{Level, TaintEffect};
use crate::plugin::proposals::StandingProposals;
use crate::plugin::reply::NamedVictim;

struct ProposalsOverTime {
    standing: StandingProposals,
    node: NodeSnapshot,
}

fn named(uids: &[&str]) -> Vec<NamedVictim> {
    let one = |uid: &&str| NamedVictim {
        pod: (*uid).into(),
        level: Level::Hard,
        grace: None,
        reason: String::new(),
    };
    uids.iter().map(one).collect()
}

impl ProposalsOverTime {
    fn new() -> Self {
        Self { standing: StandingProposals::new("p".into()), node: node(["a", "b"].map(pod)) }
    }

    fn after(&mut self, seconds: u64) -> &mut Self {
        self.node.at += Duration::from_secs(seconds);
        self.node.valid_until = self.node.at + Duration::from_secs(20);
        self
    }

    fn list(&mut self, uids: &[&str], complete: bool) -> String {
        self.standing.list(&self.node, named(uids), complete);
        self.standing()
    }

    fn top(&mut self, level: Level, uids: &[&str]) -> String {
        assert!(self.standing.threshold_met(&self.node, Duration::ZERO, level));
        self.standing.choose(&self.node, named(uids), false);
        self.standing()
    }

    fn standing(&self) -> String {
        let live = self.standing.proposals().into_iter().filter(|p| self.node.at < p.expires);
        live.map(|proposal| proposal.pod.to_string()).collect()
    }
}

#[test]
fn a_pod_listed_once_stands_until_it_expires_or_is_gone() {
    let mut plugin = ProposalsOverTime::new();
    assert_eq!(plugin.list(&["a", "b"], false), "ab");
    plugin.standing.list_failed();
    assert_eq!(plugin.after(5).list(&[], false), "ab");
    plugin.node.pods = node([pod("a")]).pods;
    assert_eq!(plugin.after(294).list(&[], false), "a");
    assert_eq!(plugin.after(1).list(&[], false), "");
}

#[test]
fn a_pod_listed_again_or_in_a_complete_list_is_withdrawn_by_silence() {
    let mut plugin = ProposalsOverTime::new();
    plugin.list(&["a"], false);
    assert_eq!(plugin.after(5).list(&["b", "a"], false), "ba");
    assert_eq!(plugin.after(5).list(&[], false), "b");
    assert_eq!(plugin.after(5).list(&["a"], true), "a");
    assert_eq!(plugin.after(20).standing(), "", "with no rounds it goes stale");
    plugin.list(&["a"], true);
    plugin.standing.list_failed();
    assert_eq!(plugin.standing(), "");
}

#[test]
fn a_thresholds_victim_outlasts_a_cool_down_but_not_the_threshold() {
    let mut plugin = ProposalsOverTime::new();
    plugin.node.policy = policy(json!({"plugins": {"p": {"rememberFor": "1m"}}}));
    assert_eq!(plugin.top(Level::Hard, &["a"]), "a");
    assert_eq!(plugin.after(59).top(Level::Hard, &[]), "a");
    assert_eq!(plugin.after(1).top(Level::Hard, &[]), "");
    plugin.top(Level::Hard, &["a"]);
    assert_eq!(plugin.after(5).top(Level::Hard, &["b"]), "b");
    assert_eq!(plugin.after(5).top(Level::Soft, &[]), "");
}

#[test]
fn a_taint_lasts_from_round_to_round_and_then_for_the_transition_period() {
    let mut plugin = ProposalsOverTime::new();
    plugin.node.policy = policy(json!({"transitionPeriod": "3s"}));
    let asked = plugin.after(0).node.at;
    assert!(plugin.standing.request_taint(&plugin.node, "k".into(), TaintEffect::NoSchedule));
    for (later, lasts) in [(0, 20), (5, 3)] {
        plugin.after(later);
        plugin.standing.expire_taints(&plugin.node);
        assert_eq!(
            plugin.standing.taints()[0].until.duration_since(asked),
            Duration::from_secs(lasts)
        );
    }
}

#[test]
fn only_a_complete_reply_withdraws_a_thresholds_victim() {
    let mut plugin = ProposalsOverTime::new();
    assert_eq!([plugin.top(Level::Hard, &["a"]), plugin.top(Level::Hard, &[])], ["a", "a"]);
    plugin.standing.choose(&plugin.node, Vec::new(), true);
    assert_eq!(plugin.standing(), "");
}
