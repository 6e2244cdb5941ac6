//! Which nodes have no agent that runs, and why.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::{ContainerState, Event, Node, Pod, PodSpec};
use kube::ResourceExt;

use super::findings::DoctorFindings;
use crate::cli::install::BUILT_IN_TAINTS;
use crate::cluster::Placement;

/// Returns the agents' pods that run, one for each node.
pub fn check<'a>(
    nodes: &[Node],
    template: PodSpec,
    pods: &'a [Pod],
    warnings: &[Event],
    findings: &mut DoctorFindings,
) -> Vec<&'a Pod> {
    let mut pods: Vec<_> = pods.iter().collect();
    pods.sort_by_key(|pod| pod.creation_timestamp());
    let mut by_node: HashMap<_, _> =
        pods.into_iter().filter_map(|pod| Some((node_of(pod)?, pod))).collect();
    let placement = Placement::from(template);
    for node in nodes {
        let name = node.name_any();
        let taints = node.spec.iter().flat_map(|it| it.taints.iter().flatten());
        let mut repelling =
            taints.filter(|it| !it.key.starts_with(BUILT_IN_TAINTS) && !placement.tolerates(it));
        if let Some(pod) = by_node.get(&*name) {
            if !runs(pod) {
                let why = why_not_running(pod, warnings);
                findings.fault(
                    "agents",
                    &name,
                    format!("its agent does not run: {why}"),
                    remedy_for(&why),
                );
            }
        } else if !placement.selects(&name, node.labels()) {
            let remedy = "if it should have one, change agent.nodeSelector, agent.affinity or agent.skipVirtualNodes";
            findings.warning(
                "agents",
                &name,
                "it has no agent, because the DaemonSet does not select it",
                remedy,
            );
        } else if let Some(taint) = repelling.next() {
            let problem =
                format!("it has no agent, because of its taint {}:{}", taint.key, taint.effect);
            findings.warning(
                "agents",
                &name,
                problem,
                "if it should have one, add to agent.tolerations",
            );
        } else {
            let why =
                latest(warnings, |it| it.involved_object.kind.as_deref() == Some("DaemonSet"));
            let why = why.unwrap_or("the DaemonSet has not created one yet");
            findings.fault("agents", &name, format!("it has no agent: {why}"), remedy_for(why));
        }
    }
    by_node.retain(|_, pod| runs(pod));
    by_node.into_values().collect()
}

/// Until it is scheduled, a DaemonSet's pod names its node only in its affinity.
fn node_of(pod: &Pod) -> Option<&str> {
    let spec = pod.spec.as_ref()?;
    spec.node_name.as_deref().or_else(|| {
        let affinity = spec.affinity.as_ref()?.node_affinity.as_ref()?;
        let required = affinity.required_during_scheduling_ignored_during_execution.as_ref()?;
        let field = required.node_selector_terms.first()?.match_fields.as_ref()?.first()?;
        Some(field.values.as_ref()?.first()?)
    })
}

fn agent_state(pod: &Pod) -> Option<&ContainerState> {
    let mut containers = pod.status.as_ref()?.container_statuses.iter().flatten();
    containers.find(|it| it.name == "agent")?.state.as_ref()
}

fn runs(pod: &Pod) -> bool {
    agent_state(pod).is_some_and(|it| it.running.is_some())
}

fn latest(events: &[Event], is_about: impl Fn(&Event) -> bool) -> Option<&str> {
    let time = |it: &&Event| it.last_timestamp.clone().or(it.creation_timestamp());
    events.iter().filter(|it| is_about(it)).max_by_key(time)?.message.as_deref()
}

fn why_not_running(pod: &Pod, warnings: &[Event]) -> String {
    let waiting = agent_state(pod).and_then(|it| it.waiting.as_ref()?.reason.as_deref());
    let warning = latest(warnings, |it| it.involved_object.uid == pod.metadata.uid);
    let known: Vec<_> = [waiting, warning].into_iter().flatten().collect();
    if known.is_empty() { "its kubelet has not started it".into() } else { known.join(": ") }
}

fn remedy_for(why: &str) -> &'static str {
    const BY_WORDS: [(&str, &str); 8] = [
        ("security context constraint", "set platform=openshift"),
        ("PodSecurity", "label the namespace pod-security.kubernetes.io/enforce=privileged"),
        ("quota", "set priorityQuota=true, or raise the namespace's quota"),
        ("hostPath", "set platform, or agent.paths"),
        ("Image", "check image.repository, image.tag and image.pullSecrets"),
        ("CrashLoopBackOff", "read the pod's log with kubectl logs --previous"),
        ("Insufficient", "lower agent.resources, or raise agent.priorityClassName"),
        ("not started", "check that the node is Ready"),
    ];
    let found = BY_WORDS.iter().find(|(words, _)| why.contains(words));
    found.map_or("run kubectl describe on the DaemonSet and the pod", |(_, remedy)| remedy)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn each_node_without_an_agent_gets_its_cause() {
        let node = |name: &str, os: &str, taint: &str| {
            let taints = json!([{"key": taint, "effect": "NoSchedule"}]);
            from_value(json!({"metadata": {"name": name, "labels": {"os": os}}, "spec": {"taints": taints}})).unwrap()
        };
        let cordon = "node.kubernetes.io/unschedulable";
        let nodes = [
            node("fine", "linux", cordon),
            node("stuck", "linux", cordon),
            node("windows", "windows", cordon),
            node("gpu", "linux", "gpu"),
            node("refused-1", "linux", cordon),
            node("refused-2", "linux", cordon),
        ];
        let pod = |node: &str, state| {
            let status = json!({"containerStatuses": [{"name": "agent", "state": state}]});
            from_value(
                json!({"metadata": {"uid": node}, "spec": {"nodeName": node}, "status": status}),
            )
            .unwrap()
        };
        let pods = [
            pod("fine", json!({"running": {}})),
            pod("stuck", json!({"waiting": {"reason": "ContainerCreating"}})),
        ];
        let event = |about, message: &str| {
            from_value(json!({"metadata": {}, "involvedObject": about, "message": message}))
                .unwrap()
        };
        let events = [
            event(json!({"uid": "stuck"}), "hostPath type check failed"),
            event(json!({"kind": "DaemonSet"}), "insufficient quota to match these scopes"),
        ];
        let (template, mut findings) = (
            from_value(json!({"nodeSelector": {"os": "linux"}})).unwrap(),
            DoctorFindings::default(),
        );
        assert_eq!(check(&nodes, template, &pods, &events, &mut findings), [&pods[0]]);
        let expected = [
            "Fault (agents) refused-1, refused-2: it has no agent: insufficient quota to match these scopes. Remedy: set priorityQuota",
            "Fault (agents) stuck: its agent does not run: ContainerCreating: hostPath type check failed. Remedy: set platform",
            "Warning (agents) gpu: it has no agent, because of its taint gpu:NoSchedule.",
            "Warning (agents) windows: it has no agent, because the DaemonSet does not select it.",
        ];
        let text = findings.text();
        assert!(
            text.lines().count() == 4
                && text.lines().zip(expected).all(|(is, start)| is.starts_with(start)),
            "{text}"
        );
    }
}
