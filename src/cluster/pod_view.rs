//! Turns a Pod into the model's `Pod`. Requests are added up as the kubelet does it.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use k8s_openapi::jiff::Timestamp;

use super::BY_AGENT;
use super::wire::{self, ContainerMessage, ResourceList};
use crate::api::{Quantity, parse_quantity};
use crate::model::{self, DETACHED_TEMPLATE_HASH, Owner, Pod, PodRef, Requests, clipped};

const DEFAULT_GRACE_SECONDS: i64 = 30;
const MAX_ANNOTATION_BYTES: usize = 256;

pub fn view(pod: wire::PodMessage, bytes: Bytes) -> Pod {
    let [requests, running_requests] =
        [RequestSpan::Lifetime, RequestSpan::Now].map(|span| Requests {
            memory: request(&pod, span, "memory", Quantity::units),
            ephemeral_storage: request(&pod, span, "ephemeral-storage", Quantity::units),
            milli_cpu: request(&pod, span, "cpu", Quantity::millis),
        });
    let containers = pod.spec.containers.iter().chain(&pod.spec.init_containers);
    let others: BTreeSet<_> = (containers
        .flat_map(|container| container.resources.requests.keys()))
    .filter(|name| !["memory", "ephemeral-storage", "cpu"].contains(&name.as_str()))
    .collect();
    let other_requests = others
        .into_iter()
        .map(|name| (name.clone(), request(&pod, RequestSpan::Lifetime, name, Quantity::units)))
        .collect();
    let external_kills = super::external_kills::external_kills(&pod);
    let wire::PodMessage { metadata, spec, status } = pod;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let annotation = |key: &str| metadata.annotations.get(key).map(|value| text(value));
    let statuses = [
        &status.container_statuses,
        &status.init_container_statuses,
        &status.ephemeral_container_statuses,
    ];
    let grace = spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS);
    let time = |time: &Option<wire::Time>| Timestamp::from_second(time.as_ref()?.seconds).ok();
    let claim = |volume: &wire::Volume| match &volume.source.claim {
        Some(claim) => Some(text(&claim.name)),
        None => volume.source.ephemeral.map(|()| format!("{}-{}", metadata.name, volume.name)),
    };
    let condition = |kind: &[u8]| status.conditions.iter().find(|it| it.kind == kind);
    let holds = |kind: &[u8]| condition(kind).is_some_and(|it| it.status == b"True");
    Pod {
        created: time(&metadata.creation_timestamp),
        started: time(&status.start_time),
        deletes_at: time(&metadata.deletion_timestamp),
        empty_dir: spec.volumes.iter().any(|volume| volume.source.empty_dir.is_some()),
        claims: spec.volumes.iter().filter_map(claim).collect(),
        static_uid: annotation("kubernetes.io/config.mirror")
            .map(|mirror| annotation("kubernetes.io/config.hash").unwrap_or(mirror)),
        annotations: (metadata.annotations.iter())
            .map(|(key, value)| {
                (
                    key.clone(),
                    clipped(&String::from_utf8_lossy(value), MAX_ANNOTATION_BYTES).to_owned(),
                )
            })
            .collect(),
        owner: metadata
            .owner_references
            .iter()
            .find(|owner| owner.controller)
            .map(|owner| Owner {
                api_version: text(&owner.api_version),
                kind: text(&owner.kind),
                name: text(&owner.name),
                uid: text(&owner.uid),
            })
            .or_else(|| former_owner(&metadata)),
        containers: (statuses.into_iter().flatten())
            .filter(|container| container.state.running.is_some())
            .filter_map(|status| running_container(&spec, status))
            .collect(),
        has_pod_limit: spec.resources.limits.contains_key("memory"),
        memory_limit: limit(&spec.resources.limits, "memory"),
        disk_limit: (spec.containers.iter())
            .chain(spec.init_containers.iter().filter(|it| it.restart_policy == "Always"))
            .filter_map(|it| limit(&it.resources.limits, "ephemeral-storage"))
            .reduce(u64::saturating_add),
        is_guaranteed: status.qos_class == "Guaranteed",
        is_best_effort: status.qos_class == "BestEffort",
        was_resized: (metadata.managed_fields.iter())
            .any(|write| write.manager == BY_AGENT.1.as_bytes() && write.subresource == b"resize"),
        resize_pending: holds(b"PodResizePending"),
        id: PodRef { namespace: metadata.namespace, name: metadata.name, uid: metadata.uid.into() },
        node_name: spec.node_name,
        labels: metadata.labels,
        priority: spec.priority,
        requests,
        running_requests,
        other_requests,
        grace: Duration::from_secs(grace.clamp(0, i32::MAX.into()).unsigned_abs()),
        ready: holds(b"Ready"),
        marked_unready: (condition(b"Ready"))
            .filter(|it| it.status != b"True" && it.reason != b"ReadinessGatesNotReady")
            .filter(|_| holds(b"ContainersReady"))
            .and_then(|it| time(&it.last_transition_time)),
        pending: status.phase == "Pending",
        finalizers: metadata.finalizers.iter().map(|name| text(name)).collect(),
        tolerates_cordon: spec.tolerations.iter().any(tolerates_cordon),
        terminating: metadata.deletion_timestamp.is_some(),
        finished: matches!(status.phase.as_str(), "Succeeded" | "Failed"),
        external_kills,
        wire: bytes,
    }
}

fn limit(limits: &ResourceList, resource: &str) -> Option<u64> {
    let limit = parse_quantity(&limits.get(resource)?.text).ok()?;
    Some(limit.units()).filter(|limit| *limit > 0)
}

/// A ReplicaSet takes its reference off a detached pod, which still belongs to the workload.
fn former_owner(metadata: &wire::ObjectMeta) -> Option<Owner> {
    metadata.labels.get(DETACHED_TEMPLATE_HASH)?;
    let name = str::from_utf8(&metadata.generate_name).ok()?.strip_suffix('-')?.into();
    Some(Owner {
        api_version: "apps/v1".into(),
        kind: "ReplicaSet".into(),
        name,
        uid: String::new(),
    })
}

fn running_container(
    pod: &wire::PodSpec,
    status: &wire::ContainerStatus,
) -> Option<model::Container> {
    let (name, id) = (status.name.clone(), status.container_id.split_once("://")?.1.to_owned());
    let init = pod.init_containers.iter().find(|it| it.name == name);
    // An ephemeral container is in neither list.
    let Some(spec) = init.or(pod.containers.iter().find(|it| it.name == name)) else {
        return Some(model::Container { name, id, ..Default::default() });
    };
    let inherits = spec.restart_policy.is_empty() && init.is_none();
    Some(model::Container {
        name,
        id,
        memory_limit: limit(&spec.resources.limits, "memory"),
        is_init: init.is_some(),
        restarts_always: *if inherits { &pod.restart_policy } else { &spec.restart_policy }
            == "Always",
        restarts_on_resize: (spec.resize_policy.iter())
            .any(|it| it.resource == "memory" && it.restart_policy == "RestartContainer"),
    })
}

/// An empty key or effect matches all.
fn tolerates_cordon(toleration: &wire::Toleration) -> bool {
    matches!(&toleration.key[..], b"" | b"node.kubernetes.io/unschedulable")
        && matches!(&toleration.effect[..], b"" | b"NoSchedule")
        && toleration.value.is_empty()
}

#[derive(Clone, Copy)]
enum RequestSpan {
    /// The most that the pod needs at any time, which the scheduler sets aside.
    Lifetime,
    /// What the containers that run at this stage need.
    Now,
}

/// An init container that failed is run again, so only success ends its stage.
fn has_succeeded(pod: &wire::PodMessage, init: &ContainerMessage) -> bool {
    let status = pod.status.init_container_statuses.iter().find(|status| status.name == init.name);
    status.and_then(|status| status.state.terminated.as_ref()).is_some_and(|end| end.exit_code == 0)
}

fn request(
    pod: &wire::PodMessage,
    span: RequestSpan,
    resource: &str,
    amount: fn(Quantity) -> u64,
) -> u64 {
    let read = |list: &ResourceList| parse_quantity(&list.get(resource)?.text).ok().map(amount);
    // While a resize is pending, the kubelet goes by what it has allocated, not by what is wished for.
    let of = |container: &ContainerMessage| {
        let mut statuses =
            pod.status.container_statuses.iter().chain(&pod.status.init_container_statuses);
        let status = statuses.find(|status| status.name == container.name);
        let allocated = status.and_then(|status| read(&status.allocated_resources));
        allocated.or_else(|| read(&container.resources.requests)).unwrap_or(0)
    };
    let whole = read(&pod.spec.resources.requests);
    if let Some(granted) = whole.and(read(&pod.status.allocated_resources)) {
        return granted;
    }
    // The status of an init container can be lost once the runtime has removed it.
    let has_begun = pod.status.container_statuses.iter().any(|it| it.state.running.is_some());
    let (mut sidecars, mut init_peak, mut initialising) = (0u64, 0, None);
    for container in &pod.spec.init_containers {
        let with_sidecars = sidecars.saturating_add(of(container));
        if container.restart_policy == "Always" {
            sidecars = with_sidecars;
        } else if !has_begun && !has_succeeded(pod, container) {
            initialising.get_or_insert(with_sidecars);
        }
        init_peak = init_peak.max(with_sidecars);
    }
    let steady = pod.spec.containers.iter().map(of).fold(sidecars, u64::saturating_add);
    let of_containers = match span {
        RequestSpan::Lifetime => steady.max(init_peak),
        RequestSpan::Now => initialising.unwrap_or(steady),
    };
    match whole.unwrap_or(of_containers) {
        0 => 0,
        total => total.saturating_add(read(&pod.spec.overhead).unwrap_or(0)),
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    fn list(resource: &str, text: &str) -> ResourceList {
        [(resource.to_owned(), wire::QuantityMessage { text: text.into() })].into()
    }

    fn container(name: &str, mib: u64) -> ContainerMessage {
        let restart_policy = if name.starts_with("sidecar") { "Always" } else { "" };
        let resources =
            wire::Resources { requests: list("memory", &format!("{mib}Mi")), ..Default::default() };
        ContainerMessage {
            name: name.into(),
            resources,
            restart_policy: restart_policy.into(),
            ..Default::default()
        }
    }

    fn pod(init: &[(&str, u64)], apps: &[(&str, u64)]) -> wire::PodMessage {
        let containers =
            |all: &[(&str, u64)]| all.iter().map(|&(name, mib)| container(name, mib)).collect();
        let spec = wire::PodSpec {
            init_containers: containers(init),
            containers: containers(apps),
            ..Default::default()
        };
        wire::PodMessage { spec, ..Default::default() }
    }

    fn through_the_wire(pod: &wire::PodMessage) -> Pod {
        view(wire::PodMessage::decode(&*pod.encode_to_vec()).unwrap(), Bytes::new())
    }

    fn mib(pod: &wire::PodMessage) -> u64 {
        through_the_wire(pod).requests.memory >> 20
    }

    #[test]
    fn containers_and_sidecars_add_up() {
        assert_eq!(mib(&pod(&[("sidecar", 30), ("init", 10)], &[("a", 100), ("b", 50)])), 180);
    }

    #[test]
    fn an_init_container_peaks_with_the_sidecars_before_it() {
        assert_eq!(
            mib(&pod(&[("sidecar-1", 30), ("init", 500), ("sidecar-2", 70)], &[("a", 100)])),
            530
        );
    }

    #[test]
    fn the_running_request_follows_the_init_containers() {
        let init = [("sidecar-1", 30), ("first", 500), ("sidecar-2", 70), ("second", 900)];
        for (exit_codes, expected) in [(&[][..], 530), (&[1], 530), (&[0], 1000), (&[0, 0], 200)] {
            let mut pod = pod(&init, &[("a", 100)]);
            for (name, &exit_code) in ["first", "second"].into_iter().zip(exit_codes) {
                let mut status = wire::ContainerStatus { name: name.into(), ..Default::default() };
                status.state.terminated =
                    Some(wire::Termination { exit_code, ..Default::default() });
                pod.status.init_container_statuses.push(status);
            }
            let running = through_the_wire(&pod).running_requests.memory >> 20;
            assert_eq!((running, mib(&pod)), (expected, 1000), "{exit_codes:?}");
        }
    }

    #[test]
    fn a_pending_resize_of_the_whole_pod_counts_as_what_was_granted() {
        let mut pod = pod(&[], &[("a", 100)]);
        pod.spec.overhead = list("memory", "20Mi");
        pod.spec.resources.requests = list("memory", "9000Mi");
        pod.status.allocated_resources = list("memory", "420Mi");
        assert_eq!((mib(&pod), through_the_wire(&pod).running_requests.memory >> 20), (420, 420));
    }

    #[test]
    fn the_disk_limit_is_that_of_the_containers_and_sidecars() {
        let mut pod = pod(&[("sidecar", 30), ("init", 10)], &[("a", 100), ("b", 50)]);
        assert_eq!(through_the_wire(&pod).disk_limit, None);
        for container in pod.spec.init_containers.iter_mut().chain(&mut pod.spec.containers[..1]) {
            container.resources.limits = list("ephemeral-storage", "1Gi");
        }
        pod.spec.resources.limits = list("memory", "400Mi");
        let view = through_the_wire(&pod);
        assert_eq!((view.disk_limit, view.memory_limit), (Some(2 << 30), Some(400 << 20)));
    }

    #[test]
    fn overhead_is_added_only_to_a_request() {
        for (request, expected) in [(100, 120), (0, 0)] {
            let mut pod = pod(&[], &[("a", request)]);
            pod.spec.overhead = list("memory", "20Mi");
            assert_eq!(mib(&pod), expected);
        }
    }

    #[test]
    fn pod_level_resources_replace_only_what_they_name() {
        let mut pod = pod(&[], &[("a", 100)]);
        pod.spec.containers[0].resources.requests.extend(list("ephemeral-storage", "1Gi"));
        pod.spec.containers[0].resources.requests.extend(list("cpu", "250m"));
        pod.spec.resources.requests = list("memory", "400Mi");
        let expected = Requests { memory: 400 << 20, ephemeral_storage: 1 << 30, milli_cpu: 250 };
        assert_eq!(through_the_wire(&pod).requests, expected);
    }

    #[test]
    fn a_pending_resize_counts_as_what_was_allocated() {
        let mut pod = pod(&[], &[("a", 9000), ("b", 50)]);
        let allocated_resources = list("memory", "100Mi");
        pod.status.container_statuses.push(wire::ContainerStatus {
            name: "a".into(),
            allocated_resources,
            ..Default::default()
        });
        assert_eq!(mib(&pod), 150);
    }

    #[test]
    fn a_mirror_pod_carries_the_kubelets_uid() {
        let mut pod = pod(&[], &[]);
        pod.metadata.annotations.insert("kubernetes.io/config.hash".into(), b"abc".into());
        assert_eq!(through_the_wire(&pod).static_uid, None);
        pod.metadata.annotations.insert("kubernetes.io/config.mirror".into(), b"abc".into());
        assert_eq!(through_the_wire(&pod).uid_on_node(), "abc");
    }

    #[test]
    fn a_pod_is_marked_unready_only_if_its_kubelet_gave_no_reason() {
        for (containers, reason, expected) in [
            ("True", "", true),
            ("False", "ContainersNotReady", false),
            ("True", "ReadinessGatesNotReady", false),
        ] {
            let mut pod = pod(&[], &[]);
            for (kind, status) in [("Ready", "False"), ("ContainersReady", containers)] {
                pod.status.conditions.push(wire::PodCondition {
                    kind: kind.into(),
                    status: status.into(),
                    reason: reason.into(),
                    last_transition_time: Some(wire::Time { seconds: 7 }),
                    ..Default::default()
                });
            }
            assert_eq!(through_the_wire(&pod).marked_unready.is_some(), expected, "{reason}");
        }
    }

    #[test]
    fn invalid_text_does_not_hide_a_pod() {
        let mut pod = pod(&[], &[("a", 100)]);
        pod.metadata.annotations.insert("note".into(), vec![0xff; 1000]);
        assert_eq!(mib(&pod), 100);
    }
}
