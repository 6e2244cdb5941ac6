//! Watches the cluster and hands the control loop its snapshots.

use std::cell::RefCell;
use std::convert::Infallible;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Node;
use kube::api::{ApiResource, DynamicObject};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::Value;
use tokio::sync::watch;

use super::control::{ControlLoop, Kubelet, Message};
use super::eviction_records::Recorder;
use super::oom_kills::{self, OomKills};
use super::reporter::Reporter;
use super::rules::RuleBook;
use super::{Options, external_kills};
use crate::api::{EvictionPause, EvictionPolicy, parse_quantity};
use crate::cluster::{PodScope, PodUpdate, WatchUpdate, watch_objects, watch_pods};
use crate::model::{Pod, Pods};

pub async fn follow(
    client: &Client,
    options: &Options,
    book: RuleBook,
    control: &ControlLoop,
    reporter: &Reporter,
    recorder: &Arc<Recorder>,
    own_node: watch::Sender<Option<Node>>,
) -> Infallible {
    let book = RefCell::new(book);
    let revise = |change: &mut dyn FnMut(&mut RuleBook)| {
        let mut book = book.borrow_mut();
        change(&mut book);
        pass_on(&mut book, control, reporter);
    };
    let node =
        watch_objects(Api::<Node>::all(client.clone()), Some(&options.node_name), |update| {
            match update {
                WatchUpdate::Failed(error) => {
                    reporter.metrics().error("watch", format!("cannot watch the node: {error}"))
                }
                WatchUpdate::Changed(nodes) => {
                    let node = nodes.get(&options.node_name);
                    match node {
                        Some(node) => {
                            control.send(Message::NodeLabels(node.labels().clone()));
                            revise(&mut |book| book.labels = Some(node.labels().clone()));
                        }
                        None => reporter.metrics().error(
                            "watch",
                            format!("there is no node named {} (--node-name)", options.node_name),
                        ),
                    }
                    control.send(Message::Kubelet(node.map(kubelet).unwrap_or_default()));
                    own_node.send_replace(node.cloned());
                }
            }
        });
    let pauses = watch_raw::<EvictionPause>(client, reporter, |pauses| {
        revise(&mut |book| book.pauses = Some(pauses.clone()))
    });
    let policies = async {
        let offer = |policies: super::rules::Policies| {
            revise(&mut |book| book.policies = Some(policies.clone()))
        };
        match &options.policy_file {
            Some(file) => file.follow(offer).await,
            None => {
                watch_raw::<EvictionPolicy>(client, reporter, |policies| offer(Ok(policies))).await
            }
        }
    };
    tokio::select! {
        never = node => never,
        never = pauses => never,
        never = policies => never,
        never = follow_pods(client, options, control, reporter, recorder) => never,
    }
}

/// Tells the control loop, and people, if the rules have changed.
pub fn pass_on(book: &mut RuleBook, control: &ControlLoop, reporter: &Reporter) {
    if let Some(update) = book.update() {
        control.set_rules(update.rules.clone());
        reporter.rules_changed(&update);
    }
}

async fn watch_raw<K: Resource<DynamicType = ()>>(
    client: &Client,
    reporter: &Reporter,
    mut on_change: impl FnMut(Vec<Value>),
) -> Infallible {
    let api = Api::<DynamicObject>::all_with(client.clone(), &ApiResource::erase::<K>(&()));
    watch_objects(api, None, |update| match update {
        WatchUpdate::Changed(objects) => on_change(
            objects.values().filter_map(|object| serde_json::to_value(object).ok()).collect(),
        ),
        WatchUpdate::Failed(error) => {
            reporter.metrics().error("watch", format!("cannot watch {}: {error}", K::plural(&())))
        }
    })
    .await
}

async fn follow_pods(
    client: &Client,
    options: &Options,
    control: &ControlLoop,
    reporter: &Reporter,
    recorder: &Arc<Recorder>,
) -> Infallible {
    let known = RefCell::new((Pods::new(), OomKills::new(&options.roots.proc, recorder, reporter)));
    let scope = PodScope { node: Some(options.node_name.clone()), keep_bytes: true };
    let watching = watch_pods(client.clone(), scope, |update| {
        let (pods, oom_kills) = &mut *known.borrow_mut();
        let mut record_kills = |pod: &Arc<Pod>| {
            let before = pods.get(pod.uid()).map(|it| &**it);
            let (exhausted, metrics) = (control.last_exhausted(), reporter.metrics());
            external_kills::record_new(before, pod, exhausted, recorder, metrics, oom_kills);
        };
        match &update {
            PodUpdate::Listed(all) => all.values().for_each(record_kills),
            PodUpdate::Applied(pod) | PodUpdate::Deleted(pod) => record_kills(pod),
            PodUpdate::Stale(_) | PodUpdate::Resumed => {}
        }
        match update {
            PodUpdate::Listed(all) => *pods = all,
            PodUpdate::Applied(pod) => drop(pods.insert(Arc::clone(pod.uid()), pod)),
            PodUpdate::Deleted(pod) => drop(pods.remove(pod.uid())),
            PodUpdate::Resumed | PodUpdate::Stale(None) => return,
            PodUpdate::Stale(Some(error)) => {
                return reporter.metrics().error("watch", format!("cannot watch pods: {error}"));
            }
        }
        let pods = Arc::new(pods.clone());
        control.send(Message::Pods(Arc::clone(&pods)));
        recorder.follow(pods);
    });
    let polling = async {
        loop {
            tokio::time::sleep(oom_kills::POLL_EVERY).await;
            let (pods, oom_kills) = &mut *known.borrow_mut();
            oom_kills.poll(pods);
        }
    };
    tokio::select! {
        never = watching => never,
        never = polling => never,
    }
}

fn kubelet(node: &Node) -> Kubelet {
    let info = node.status.as_ref().and_then(|status| status.node_info.as_ref());
    let minor_version = info.and_then(|info| info.kubelet_version.split('.').nth(1)?.parse().ok());
    Kubelet { allocatable: allocatable_memory(node), minor_version }
}

fn allocatable_memory(node: &Node) -> Option<u64> {
    let allocatable =
        node.status.as_ref()?.allocatable.as_ref().filter(|all| all.contains_key("memory"))?;
    (allocatable.iter().filter(|(name, _)| *name == "memory" || name.starts_with("hugepages-")))
        .try_fold(0u64, |sum, (_, amount)| sum.checked_add(parse_quantity(&amount.0).ok()?.units()))
}
