//! Whether the agent sees what it guards, and could kill it. One that cannot must not pass for one that can.

use std::collections::BTreeMap;
use std::time::Duration;

use super::NotReady;
use crate::api::Signal;
use crate::decide::{Inputs, Measured};
use crate::model::{Check, FailedCheck, Moment, NodePart, PodRef, Pods, UsageSnapshot};
use crate::node::{KillError, KillObstacle, Unseen};

/// A new pod may have a security profile of its own.
const KILL_CHECK_EVERY: Duration = Duration::from_mins(5);
/// The cgroup of a pod that ends is gone before the API server says so.
const MISSING_FOR: Duration = Duration::from_secs(20);

/// What the last snapshots failed to find.
#[derive(Default)]
pub struct SelfCheck {
    pub unseen: Unseen,
    /// Without one, only the machine's memory must be seen.
    has_kubelet: bool,
    may_kill: bool,
    sees_no_pod: bool,
    /// The running pods without a cgroup, and since when.
    missing: BTreeMap<PodRef, Moment>,
    long_missing: Option<PodRef>,
    obstacle: Option<KillObstacle>,
    kill_checked: Option<Moment>,
}

impl SelfCheck {
    pub fn new(has_kubelet: bool, may_kill: bool) -> Self {
        Self { has_kubelet, may_kill, ..Self::default() }
    }

    pub fn note(&mut self, snapshot: &UsageSnapshot, pods: &Pods) {
        let now = snapshot.sample.at;
        let running = || pods.values().filter(|pod| !pod.containers.is_empty());
        self.sees_no_pod = snapshot.pods.is_empty() && running().next().is_some();
        let missing =
            running().filter(|it| it.is_staying() && !snapshot.pods.contains_key(it.uid()));
        let since = |id| self.missing.get(id).copied().unwrap_or(now);
        self.missing = missing.map(|pod| (pod.id.clone(), since(&pod.id))).collect();
        let overdue = self.missing.iter().find(|(_, since)| now >= **since + MISSING_FOR);
        self.long_missing = overdue.map(|(pod, _)| pod.clone());
    }

    pub fn is_kill_check_due(&self, now: Moment) -> bool {
        // It is not ready meanwhile, so it looks more often.
        let is_harmless = self.obstacle.as_ref().is_some_and(|it| it.is_total);
        self.may_kill
            && self.kill_checked.is_none_or(|at| is_harmless || now >= at + KILL_CHECK_EVERY)
    }

    pub fn repeat_kill_check(&mut self) {
        self.kill_checked = None;
    }

    pub fn note_kill_check(&mut self, obstacle: Option<KillObstacle>, now: Moment) {
        (self.obstacle, self.kill_checked) = (obstacle, Some(now));
    }

    /// An agent that fails for some pods only still guards against the others, and stays ready.
    pub fn readiness(&self, inputs: &Inputs) -> Result<(), NotReady> {
        let harmless = || self.obstacle.as_ref().filter(|it| it.is_total).map(cannot_kill);
        let failed = self.unseen_part(inputs).map(NodePart::unseen).or_else(harmless);
        failed.map_or(Ok(()), |it| Err(NotReady::Failed(it)))
    }

    pub fn failed(&self, inputs: &Inputs) -> Vec<FailedCheck> {
        let no_cgroup = self.long_missing.as_ref().filter(|_| !self.sees_no_pod).map(|pod| {
            let remedy = "if the kubelet's cgroup driver or root has changed, restart the node";
            Check::Cgroups.failed(format!("cannot see the cgroup of pod {pod}"), remedy)
        });
        let no_layer = self.unseen.layer_of.as_ref().map(|pod| {
            Check::Layers.failed(
                format!("some writable layers are not counted, such as that of pod {pod}"),
                "set the chart's platform, or agent.paths.containerfs to the folder that holds them",
            )
        });
        let part = self.unseen_part(inputs).map(NodePart::unseen);
        [part, self.obstacle.as_ref().map(cannot_kill), no_cgroup, no_layer]
            .into_iter()
            .flatten()
            .collect()
    }

    fn unseen_part(&self, inputs: &Inputs) -> Option<NodePart> {
        let lacks = |measured: &Measured, signal| {
            measured.sample.as_ref().is_some_and(|sample| !sample.readings.contains_key(&signal))
        };
        let Inputs { cgroups, disks, .. } = inputs;
        if lacks(cgroups, Signal::Memory) {
            Some(NodePart::Memory)
        } else if !self.has_kubelet {
            None
        } else if lacks(cgroups, Signal::AllocatableMemory) || self.sees_no_pod {
            Some(NodePart::Cgroups)
        } else if lacks(disks, Signal::NodefsBytes) {
            Some(NodePart::KubeletDisk)
        } else if lacks(disks, Signal::ImagefsBytes) {
            Some(NodePart::RuntimeDisk)
        } else {
            self.unseen.folder
        }
    }
}

fn cannot_kill(KillObstacle { pod, error, is_total }: &KillObstacle) -> FailedCheck {
    let remedy = match error {
        KillError::Confined => {
            "set agent.securityContext.appArmorProfile.type=Unconfined and \
             agent.securityContext.seLinuxOptions.type=spc_t, as the chart does by default"
        }
        KillError::Hidden => "set agent.kill=signal",
        _ => "leave KILL in agent.securityContext.capabilities, and the agent running as root",
    };
    let whom = if *is_total { "any pod".into() } else { format!("all of pod {pod}") };
    Check::Kill.failed(format!("could not kill {whom}: {error}"), remedy)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::{Container, Pod, Sample, Usage};

    fn running(name: &str) -> Arc<Pod> {
        let id = PodRef { namespace: "shop".into(), name: name.into(), uid: name.into() };
        Arc::new(Pod { id, containers: vec![Container::default()], ..Pod::default() })
    }

    #[test]
    fn one_pod_without_a_cgroup_fails_the_check_after_a_while_and_the_agent_stays_ready() {
        let pods: Pods =
            ["seen", "unseen"].map(|name| (name.into(), running(name))).into_iter().collect();
        let (mut checks, start, inputs) =
            (SelfCheck::new(true, true), Moment::now(), Inputs::default());
        let mut problems_after = |seconds, seen: &[&str]| {
            let sample =
                Sample { at: start + Duration::from_secs(seconds), readings: BTreeMap::new() };
            let usages = seen.iter().map(|name| ((*name).into(), Usage::default())).collect();
            checks.note(&UsageSnapshot::new(sample, usages), &pods);
            let problems: Vec<_> =
                checks.failed(&inputs).into_iter().map(|it| it.problem).collect();
            (problems.concat(), checks.readiness(&inputs).is_ok())
        };
        assert_eq!(problems_after(0, &["seen"]), (String::new(), true));
        assert_eq!(
            problems_after(30, &["seen"]),
            ("cannot see the cgroup of pod shop/unseen".into(), true)
        );
        assert_eq!(problems_after(60, &["seen", "unseen"]), (String::new(), true));
        assert_eq!(
            problems_after(90, &[]),
            ("cannot see the pods' cgroups (--cgroup-root)".into(), false)
        );
    }
}
