//! Pods far above their memory request.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use bailiff_plugin::proto::ResourceRequirements;
use bailiff_plugin::{Node, Plugin, Pod, Result, Victim};

use crate::{MIB, SILENCE, number_in};

const OVERRIDE: &str = "bailiff.dev/rss-overuse-ratio";

/// Proposes pods whose anonymous memory stays far above their memory request
#[derive(clap::Args)]
pub struct RssOveruse {
    /// How many times its request a pod may hold. Its annotation bailiff.dev/rss-overuse-ratio wins
    #[arg(long, default_value = "2", value_parser = parse_ratio)]
    ratio: f64,
    /// How long a pod must stay above that
    #[arg(long, default_value_t = 60, value_name = "SECONDS")]
    for_seconds: u32,
    #[arg(skip)]
    over_since: HashMap<String, SystemTime>,
    #[arg(skip)]
    last_round: Option<SystemTime>,
    /// The pods whose annotation has been complained of.
    #[arg(skip)]
    unreadable: HashSet<String>,
}

fn parse_ratio(text: &str) -> std::result::Result<f64, String> {
    number_in(1.0..=1e6, text)
}

/// Whether the request speaks for the whole pod: a container without one may hold any amount.
fn states_its_need(pod: &Pod) -> bool {
    let asks = |resources: &Option<ResourceRequirements>| {
        resources.as_ref().is_some_and(|resources| resources.requests.contains_key("memory"))
    };
    let sidecars = pod.spec.init_containers.iter().filter(|it| it.restart_policy == "Always");
    let each_asks =
        pod.spec.containers.iter().chain(sidecars).all(|container| asks(&container.resources));
    pod.usage.memory_request_bytes > 0 && (each_asks || asks(&pod.spec.resources))
}

impl Plugin for RssOveruse {
    fn victims(&mut self, node: &Node) -> Result<Vec<Victim>> {
        let mut was_over = std::mem::take(&mut self.over_since);
        if self.last_round.replace(node.time).is_some_and(|last| last + SILENCE < node.time) {
            was_over.clear();
        }
        let was_unreadable = std::mem::take(&mut self.unreadable);
        let mut victims = Vec::new();
        for pod in node.pods.iter().filter(|pod| states_its_need(pod) && !pod.usage.protected) {
            let uid = &pod.metadata.uid;
            // Its owner meant some other ratio than the default, so the pod is left alone.
            let allowed = match pod.annotation(OVERRIDE).map_or(Ok(self.ratio), parse_ratio) {
                Ok(allowed) => allowed,
                Err(error) => {
                    if !was_unreadable.contains(uid) {
                        eprintln!("rss-overuse: passing over {pod}: {OVERRIDE} is {error}");
                    }
                    self.unreadable.insert(uid.clone());
                    continue;
                }
            };
            let (Some(rss), request) = (pod.usage.rss_bytes, pod.usage.memory_request_bytes) else {
                continue;
            };
            let ratio = rss as f64 / request as f64;
            if ratio <= allowed {
                continue;
            }
            let since = was_over.get(uid).copied().unwrap_or(node.time);
            self.over_since.insert(uid.clone(), since);
            let lasted = node.time.duration_since(since).unwrap_or_default();
            if lasted.as_secs() >= self.for_seconds.into() {
                let (rss, request) = (rss / MIB, request / MIB);
                let reason = format!(
                    "holds {rss}Mi, {ratio:.1} times its request of {request}Mi, where {allowed} times is allowed"
                );
                victims.push((ratio / allowed, Victim::new(pod, reason)));
            }
        }
        victims.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(victims.into_iter().map(|(_, victim)| victim).collect())
    }
}

#[cfg(test)]
mod tests {
    use bailiff_plugin::proto::Container;

    use super::*;
    use crate::testing::{names, node, parse, pod};

    fn holding(name: &str, mib: u64, ratio: Option<&str>) -> Pod {
        pod(name, |pod| {
            pod.usage.rss_bytes = Some(mib * MIB);
            pod.usage.memory_request_bytes = 100 * MIB;
            pod.metadata.annotations.extend(ratio.map(|ratio| (OVERRIDE.into(), ratio.into())));
        })
    }

    fn round(plugin: &mut RssOveruse, second: u64, pods: &[Pod]) -> Vec<String> {
        let node = node(second, pods);
        names(&node, plugin.victims(&node).unwrap())
    }

    #[test]
    fn a_pod_must_stay_over_without_a_break() {
        let mut plugin = parse(&[]).unwrap();
        let (over, within) = ([holding("a", 201, None)], [holding("a", 200, None)]);
        for (second, pods) in [(0, &over), (59, &over), (60, &within), (61, &over), (120, &over)] {
            assert!(round(&mut plugin, second, pods).is_empty(), "at {second} s");
        }
        let victims = plugin.victims(&node(121, &over)).unwrap();
        let reason = "holds 201Mi, 2.0 times its request of 100Mi, where 2 times is allowed";
        assert_eq!(victims[0].reason(), reason);
        assert!(round(&mut plugin, 300, &over).is_empty(), "it was not watched meanwhile");
    }

    #[test]
    fn the_annotation_wins_and_a_bad_one_spares_the_pod() {
        let pods = [
            holding("default", 210, None),
            holding("raised", 390, Some("4")),
            holding("lowered", 150, Some(" 1.1 ")),
            holding("typo", 900, Some("4x")),
            holding("nan", 900, Some("NaN")),
            holding("zero", 900, Some("0")),
        ];
        let mut plugin = parse(&["--for-seconds=0"]).unwrap();
        assert_eq!(round(&mut plugin, 0, &pods), ["lowered", "default"]);
        assert!(parse::<RssOveruse>(&["--ratio=0.5"]).is_err());
    }

    #[test]
    fn pods_that_cannot_be_judged_are_spared() {
        let mut pods =
            ["unread", "no-request", "half-request", "protected", "pod-level", "sidecar"]
                .map(|name| holding(name, 900, None));
        pods[0].usage.rss_bytes = None;
        pods[1].usage.memory_request_bytes = 0;
        pods[2].spec.containers.push(Container::default());
        pods[3].usage.protected = true;
        pods[4].spec.containers.push(Container::default());
        let sidecar = Container { restart_policy: "Always".into(), ..Container::default() };
        pods[5].spec.init_containers.push(sidecar);
        let whole = pods[4].spec.resources.insert(ResourceRequirements::default());
        whole.requests.insert("memory".into(), Default::default());
        assert_eq!(round(&mut parse(&["--for-seconds=0"]).unwrap(), 0, &pods), ["pod-level"]);
    }
}
