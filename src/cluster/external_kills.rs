//! Finds the kubelet's evictions and the kernel's OOM kills in a pod's status.

use k8s_openapi::jiff::Timestamp;

use super::wire;
use crate::api::Resource;
use crate::model::{ExternalCause, ExternalKill, clipped};

/// Its other evictions, as for a pod's own storage limit, begin otherwise.
const NODE_PRESSURE: &str = "The node was low on resource: ";

pub fn external_kills(pod: &wire::PodMessage) -> Vec<ExternalKill> {
    let time = |time: &Option<wire::Time>| Timestamp::from_second(time.as_ref()?.seconds).ok();
    let by_kubelet = |condition: &wire::PodCondition| {
        let message = str::from_utf8(&condition.message).ok()?;
        let resource = match message.strip_prefix(NODE_PRESSURE)?.split('.').next()? {
            "memory" => Resource::Memory,
            "pids" => Resource::Pid,
            _ => Resource::Disk,
        };
        let cause = ExternalCause::Kubelet(resource, clipped(message, 512).trim_end().into());
        Some(ExternalKill { time: time(&condition.last_transition_time)?, cause })
    };
    let conditions = pod.status.conditions.iter();
    let evictions =
        conditions.filter(|it| it.reason == b"TerminationByKubelet").filter_map(by_kubelet);

    let has_limit = |resources: &wire::Resources| resources.limits.contains_key("memory");
    let is_limited = |name: &str| {
        let mut containers = pod.spec.containers.iter().chain(&pod.spec.init_containers);
        // An ephemeral container is bound by its pod's limit, if the others add up to one.
        has_limit(&pod.spec.resources)
            || containers.find(|it| it.name == name).is_none_or(|it| has_limit(&it.resources))
    };
    let statuses = pod.status.container_statuses.iter().chain(&pod.status.init_container_statuses);
    let kills = statuses.flat_map(|status| {
        [&status.last_state, &status.state].into_iter().filter_map(|state| {
            let end = state.terminated.as_ref().filter(|end| end.reason == b"OOMKilled")?;
            let (container, limited) = (status.name.clone(), is_limited(&status.name));
            let container_id = end.container_id.split_once("://")?.1.into();
            Some(ExternalKill {
                time: time(&end.finished_at)?,
                cause: ExternalCause::OutOfMemory { container, container_id, limited },
            })
        })
    });
    evictions.chain(kills).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_eviction_for_node_pressure_is_an_external_kill() {
        let causes = |message: &str| {
            let mut pod = wire::PodMessage::default();
            pod.status.conditions.push(wire::PodCondition {
                reason: "TerminationByKubelet".into(),
                message: message.into(),
                last_transition_time: Some(wire::Time { seconds: 1 }),
                ..Default::default()
            });
            external_kills(&pod).into_iter().map(|kill| kill.cause).collect::<Vec<_>>()
        };
        for (name, resource) in [("inodes", Resource::Disk), ("pids", Resource::Pid)] {
            let message = format!("{NODE_PRESSURE}{name}. Threshold quantity: 5.");
            assert_eq!(causes(&message), [ExternalCause::Kubelet(resource, message)]);
        }
        assert_eq!(causes("Pod was terminated in response to imminent node shutdown."), []);
    }
}
