//! What has lately happened to each workload, for the alerts that go to its owner.
//!
//! A counter would keep a series for every Job that ever lost a pod. These series end by themselves.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use prometheus::{IntGaugeVec, Registry};

use crate::model::{Pod, WORKLOAD_LABELS};
use crate::service::{opts, registered};

const RECENT: Duration = Duration::from_mins(15);
/// A node has room for fewer workloads than this, unless they come and go very fast.
const MOST_SERIES: usize = 256;

/// Counts for each workload and one more label. A count ends when it has not risen for a while.
#[derive(Default)]
pub struct Recent(VecDeque<RecentCount>);

struct RecentCount {
    labels: [String; 4],
    count: i64,
    last: Instant,
}

impl Recent {
    pub fn count(&mut self, pod: &Pod, detail: &str, now: Instant) {
        let workload = pod.workload_or_self();
        let [namespace, kind, name] = workload.labels();
        let labels = [namespace, kind, name, detail].map(String::from);
        self.0.retain(|it| it.is_recent(now));
        let known = self.0.iter().position(|it| it.labels == labels);
        let count = known.and_then(|at| self.0.remove(at)).map_or(0, |it| it.count) + 1;
        self.0.truncate(MOST_SERIES - 1);
        self.0.push_front(RecentCount { labels, count, last: now });
    }

    /// `about` is the gauge's name, its help and its last label.
    pub fn show(&self, about: [&str; 3], to: &Registry, now: Instant) -> prometheus::Result<()> {
        let [name, help, detail] = about;
        let labels = [&WORKLOAD_LABELS[..], &[detail]].concat();
        let gauge = registered(to, IntGaugeVec::new(opts(name, help), &labels))?;
        for it in self.0.iter().filter(|it| it.is_recent(now)) {
            gauge.with_label_values(&it.labels).set(it.count);
        }
        Ok(())
    }
}

impl RecentCount {
    fn is_recent(&self, now: Instant) -> bool {
        now.duration_since(self.last) < RECENT
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Owner, PodRef};

    fn pod(name: &str, owner: Option<(&str, &str)>) -> Pod {
        let owner = owner.map(|(kind, name)| Owner {
            kind: kind.into(),
            name: name.into(),
            ..Owner::default()
        });
        let id = PodRef { namespace: "shop".into(), name: name.into(), uid: name.into() };
        Pod { id, owner, ..Pod::default() }
    }

    fn shown(recent: &Recent, now: Instant) -> Vec<String> {
        let registry = Registry::new();
        recent.show(["kills", "Kills", "by"], &registry, now).unwrap();
        let text = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
        text.lines().filter(|line| !line.starts_with('#')).map(Into::into).collect()
    }

    #[test]
    fn replicas_are_counted_together_until_they_have_been_quiet_for_a_while() {
        let (mut recent, start) = (Recent::default(), Instant::now());
        let (set, later) = (Some(("StatefulSet", "kv")), start + RECENT / 2);
        recent.count(&pod("etcd-a", Some(("Node", "a"))), "x", start);
        recent.count(&pod("kv-0", set), "x", start);
        recent.count(&pod("kv-1", set), "x", later);
        let line = |name, kind, count| {
            format!(
                r#"bailiff_kills{{by="x",workload="{name}",workload_kind="{kind}",workload_namespace="shop"}} {count}"#
            )
        };
        let kv = line("kv", "StatefulSet", 2);
        assert_eq!(shown(&recent, later), [line("etcd-a", "Pod", 1), kv.clone()]);
        assert_eq!(shown(&recent, start + RECENT), [kv]);
        assert_eq!(shown(&recent, later + RECENT), [""; 0]);
    }

    #[test]
    fn a_flood_of_jobs_keeps_the_latest() {
        let (mut recent, now) = (Recent::default(), Instant::now());
        (0..1000).for_each(|run| recent.count(&pod(&format!("run-{run}"), None), "x", now));
        let shown = shown(&recent, now);
        assert_eq!(shown.len(), MOST_SERIES);
        assert!(shown.iter().any(|line| line.contains("run-999")));
    }
}
