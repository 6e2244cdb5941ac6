//! Who is behind a shortage that pods share with the host, and what the agent is told of it.

use std::time::SystemTime;

use bailiff_plugin::{Node, Pod, Threshold, Victim};

use crate::SILENCE;

/// What one pod, or the host, takes of the resource.
pub struct Share {
    /// The pod's UID. `None` is the host, or a part that has no known owner.
    pub pod: Option<String>,
    pub amount: f64,
    /// For a pod, what follows its name: "holds 12 files". Otherwise a whole sentence.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Blame {
    /// The UID of the pod that should go, and the reason for it.
    pub victim: Option<(String, String)>,
    pub because: String,
}

impl Blame {
    pub fn nobody(because: impl Into<String>) -> Self {
        Self { victim: None, because: because.into() }
    }

    pub fn pod(pod: &Pod, reason: &str) -> Self {
        let victim = Some((pod.metadata.uid.clone(), format!("this pod {reason}")));
        Self { victim, because: format!("{pod} {reason}") }
    }

    /// Only the largest share is ever blamed, so no pod goes in the place of another or of the host.
    pub fn largest(shares: &[Share], least: f64, node: &Node) -> Self {
        let order = |a: &&Share, b: &&Share| {
            a.amount.total_cmp(&b.amount).then(a.pod.is_none().cmp(&b.pod.is_none()))
        };
        let Some(Share { pod, amount, text }) = shares.iter().max_by(order) else {
            return Self::nobody("no process is known to use it");
        };
        let Some(uid) = pod else { return Self::nobody(text) };
        match find(node, uid) {
            None => Self::nobody(format!(
                "the pod with the UID {uid}, which is exempt or has ended, {text}"
            )),
            Some(pod) if *amount < least => {
                Self::nobody(format!("no pod reaches --min-share; the largest, {pod}, {text}"))
            }
            Some(pod) if pod.usage.protected => {
                Self::nobody(format!("{pod}, which is protected, {text}"))
            }
            Some(pod) => Self::pod(pod, text),
        }
    }

    pub fn uid(&self) -> Option<&str> {
        self.victim.as_ref().map(|(uid, _)| uid.as_str())
    }
}

/// One threshold that is crossed.
#[derive(Clone, Debug)]
pub struct Finding {
    pub scope: String,
    pub observed: f64,
    pub threshold: f64,
    /// Whether it has lasted, with the same pod to blame if there is one.
    pub confirmed: bool,
    pub blame: Blame,
}

impl Finding {
    fn victim(&self, node: &Node) -> Option<Victim> {
        let (uid, reason) = self.blame.victim.as_ref().filter(|_| self.confirmed)?;
        find(node, uid).filter(|pod| !pod.usage.protected).map(|pod| Victim::new(pod, reason))
    }
}

/// The protocol carries one threshold. One that no eviction can relieve must not hide another.
pub fn most_urgent(findings: &[Finding], node: &Node) -> Option<Threshold> {
    // Figures that still hold a pod that has left are out of date.
    let current = |it: &&Finding| it.blame.uid().is_none_or(|uid| find(node, uid).is_some());
    let urgency = |it: &&Finding| (it.victim(node).is_some(), it.confirmed);
    let found = findings.iter().filter(current).rev().max_by_key(urgency)?;
    // The agent times a plugin's thresholds as one, so each stays soft until it has lasted here.
    let level = if found.confirmed { Threshold::hard } else { Threshold::soft };
    let observed = (found.observed * 10.0).round() / 10.0;
    Some(level(found.scope.clone(), observed, found.threshold).because(&found.blame.because))
}

pub fn victim_for(findings: &[Finding], node: &Node, scope: &str) -> Option<Victim> {
    findings.iter().find(|finding| finding.scope == scope)?.victim(node)
}

/// Notes a round, and says whether the one before it is too long ago to build on.
pub fn follows_silence(last_round: &mut Option<SystemTime>, node: &Node) -> bool {
    let gap = last_round.replace(node.time).map(|last| node.time.duration_since(last));
    gap.is_some_and(|gap| !gap.is_ok_and(|gap| gap <= SILENCE))
}

pub fn find<'a>(node: &'a Node, uid: &str) -> Option<&'a Pod> {
    node.pods.iter().find(|pod| pod.metadata.uid == uid)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{names, node, pod};

    fn two_pods() -> Node {
        node(0, &[pod("a", |_| ()), pod("protected", |pod| pod.usage.protected = true)])
    }

    #[test]
    fn no_pod_goes_in_the_place_of_a_larger_user() {
        let blame = |rival: Option<&str>, amount, least| {
            let share = |pod: Option<&str>, amount| Share {
                pod: pod.map(Into::into),
                amount,
                text: "uses it".into(),
            };
            Blame::largest(&[share(rival, amount), share(Some("a"), 40.0)], least, &two_pods())
        };
        assert_eq!(blame(None, 39.0, 40.0).uid(), Some("a"));
        for (blame, because) in [
            (blame(None, 40.0, 0.0), "uses it"),
            (blame(Some("protected"), 41.0, 0.0), "/protected, which is protected, uses it"),
            (
                blame(Some("x"), 41.0, 0.0),
                "the pod with the UID x, which is exempt or has ended, uses it",
            ),
            (blame(None, 1.0, 41.0), "no pod reaches --min-share; the largest, /a, uses it"),
        ] {
            assert_eq!(blame, Blame::nobody(because));
        }
    }

    #[test]
    fn a_finding_with_a_victim_comes_first_until_that_pod_has_left() {
        let finding = |scope: &str, blame| Finding {
            scope: scope.into(),
            observed: 95.0,
            threshold: 90.0,
            confirmed: true,
            blame,
        };
        let (with, without) = (two_pods(), node(0, &[]));
        let findings = [
            finding("x", Blame::nobody("the host")),
            finding("y", Blame::pod(&with.pods[0], "uses it")),
        ];
        let met =
            |scope: &str, because: &str| Some(Threshold::hard(scope, 95.0, 90.0).because(because));
        assert_eq!(most_urgent(&findings, &with), met("y", "/a uses it"));
        assert_eq!(names(&with, victim_for(&findings, &with, "y")), ["a"]);
        assert_eq!(victim_for(&findings, &with, "x"), None);
        assert_eq!(most_urgent(&findings, &without), met("x", "the host"));
    }

    #[test]
    fn a_long_gap_or_a_clock_that_steps_back_is_a_silence() {
        let mut last = None;
        let silences =
            [0, 60, 200, 100].map(|second| follows_silence(&mut last, &node(second, &[])));
        assert_eq!(silences, [false, false, true, true]);
    }
}
