//! One NUMA node near its watermarks while the machine has room.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use bailiff_plugin::{Node, Plugin, Pod, Result, Threshold, Victim};

use crate::MIB;
use crate::processes::cannot_read;

/// When one NUMA node runs out of memory and the others have room, proposes a pod that fills it
#[derive(clap::Args)]
pub struct NumaMemory {
    /// A NUMA node is short with less than this above its watermarks, or 5% of its size if that is less
    #[arg(long, default_value_t = 256, value_name = "MIB")]
    margin_mib: u32,
    /// How long it must stay short
    #[arg(long, default_value_t = 60, value_name = "SECONDS")]
    for_seconds: u32,
    /// Where procfs is mounted. A container's own shows the whole node's zones
    #[arg(long, default_value = "/proc", value_name = "DIR")]
    proc_root: PathBuf,
}

/// One NUMA node's memory, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Zones {
    size: u64,
    free: u64,
    page_cache: u64,
    /// Page cache that must be written before it can be dropped.
    unwritten: u64,
    /// Below this, kswapd keeps reclaiming.
    high_watermark: u64,
}

impl Zones {
    /// What can be had before the watermarks. Free memory alone sits at them on any busy machine.
    fn room(&self) -> u64 {
        let clean = self.page_cache.saturating_sub(self.unwritten);
        self.free.saturating_add(clean).saturating_sub(self.high_watermark)
    }
}

/// Sums /proc/zoneinfo by NUMA node, leaving out those with no memory.
fn parse_zoneinfo(text: &str, page_size: u64) -> BTreeMap<u32, Zones> {
    let mut nodes = BTreeMap::<u32, Zones>::new();
    let mut current = None;
    for line in text.lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        let (key, pages) = match words[..] {
            ["Node", id, "zone", _] => {
                current = id.trim_end_matches(',').parse().ok();
                continue;
            }
            ["pages", key, pages] | [key, pages] => (key, pages),
            _ => continue,
        };
        let (Some(id), Ok(pages)) = (current, pages.parse::<u64>()) else { continue };
        let zones = nodes.entry(id).or_default();
        let sum = match key {
            "managed" => &mut zones.size,
            "free" => &mut zones.free,
            "nr_inactive_file" | "nr_active_file" => &mut zones.page_cache,
            "nr_dirty" | "nr_writeback" => &mut zones.unwritten,
            "high" => &mut zones.high_watermark,
            _ => continue,
        };
        *sum = sum.saturating_add(pages.saturating_mul(page_size));
    }
    nodes.retain(|_, zones| zones.size > 0);
    nodes
}

impl NumaMemory {
    fn margin(&self, zones: &Zones) -> u64 {
        (u64::from(self.margin_mib) * MIB).min(zones.size / 20)
    }

    /// The NUMA node with the least room, if it is short and another has twice the margin. A machine
    /// that is short everywhere is left to the agent's memory signal.
    fn shortest(&self) -> Result<Option<(u32, Zones)>> {
        let file = self.proc_root.join("zoneinfo");
        let text = std::fs::read_to_string(&file).map_err(|error| cannot_read(&file, error))?;
        let nodes = parse_zoneinfo(&text, procfs::page_size());
        if nodes.is_empty() {
            return Err(format!("{} lists no memory", file.display()).into());
        }
        let has_room = nodes.values().any(|zones| zones.room() >= 2 * self.margin(zones));
        let short = nodes.into_iter().filter(|(_, zones)| zones.room() < self.margin(zones));
        Ok(short.min_by_key(|(_, zones)| zones.room()).filter(|_| has_room))
    }
}

fn scope_of(id: u32) -> String {
    format!("MiB above the watermarks of NUMA node {id}")
}

impl Plugin for NumaMemory {
    fn threshold(&mut self, _node: &Node) -> Result<Option<Threshold>> {
        Ok(self.shortest()?.map(|(id, zones)| {
            let (room, margin) = (zones.room() / MIB, self.margin(&zones) / MIB);
            Threshold::hard(scope_of(id), room as f64, margin as f64)
                .lasting(Duration::from_secs(self.for_seconds.into()))
        }))
    }

    fn choose(&mut self, node: &Node, scope: &str) -> Result<Option<Victim>> {
        let Some((id, zones)) = self.shortest()?.filter(|(id, _)| scope_of(*id) == scope) else {
            return Ok(None);
        };
        let gap = self.margin(&zones) - zones.room();
        let held = |pod: &Pod| pod.usage.numa_rss_bytes.get(&id).copied().unwrap_or(0);
        let within_request =
            |pod: &Pod| pod.usage.rss_bytes <= Some(pod.usage.memory_request_bytes);
        let enough = node.pods.iter().filter(|pod| held(pod) >= gap && !pod.usage.protected);
        let first =
            enough.min_by_key(|pod| (within_request(pod), pod.spec.priority, Reverse(held(pod))));
        Ok(first
            .map(|pod| Victim::new(pod, format!("holds {}Mi on NUMA node {id}", held(pod) / MIB))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{names, node, parse, pod};

    /// A machine of 16Gi NUMA nodes with watermarks of 100Mi, from each one's (free, page cache) MiB.
    fn machine(nodes: &[(u64, u64)]) -> (tempfile::TempDir, NumaMemory) {
        let pages = |mib: u64| mib * MIB / procfs::page_size();
        let zone = |(id, &(free, cache))| {
            let [free, cache, high, size] = [free, cache, 100, 16384].map(pages);
            format!(
                "Node {id}, zone   Normal\n  per-node stats\n      nr_inactive_file {cache}\n  \
                 pages free     {free}\n        high     {high}\n        managed  {size}\n      \
                 nr_zone_inactive_file {cache}\n  pagesets\n    cpu: 0\n              high:  9999\n\
                 Node 7, zone  Movable\n  pages free     0\n        managed  0\n"
            )
        };
        let proc = tempfile::tempdir().unwrap();
        let text: String = nodes.iter().enumerate().map(zone).collect();
        std::fs::write(proc.path().join("zoneinfo"), text).unwrap();
        let plugin = parse(&["--proc-root", proc.path().to_str().unwrap()]).unwrap();
        (proc, plugin)
    }

    #[test]
    fn is_met_only_if_one_node_is_short_and_another_has_room() {
        let met = |nodes: &[_]| {
            let (_proc, mut plugin) = machine(nodes);
            plugin.threshold(&node(0, &[])).unwrap()
        };
        let short = Threshold::hard(scope_of(1), 56.0, 256.0).lasting(Duration::from_secs(60));
        assert_eq!(met(&[(8000, 0), (120, 36)]), Some(short));
        assert_eq!(met(&[(8000, 0), (100, 9000)]), None, "page cache is room");
        assert_eq!(met(&[(400, 0), (120, 0)]), None, "the whole machine is short");
        assert_eq!(met(&[(120, 0)]), None, "there is only one node");
    }

    #[test]
    fn chooses_among_the_pods_that_would_close_the_gap() {
        let on = |name, numa, mib: u64, request: u64, priority| {
            pod(name, |pod| {
                pod.usage.numa_rss_bytes.insert(numa, mib * MIB);
                pod.usage.rss_bytes = Some(mib * MIB);
                pod.usage.memory_request_bytes = request * MIB;
                pod.spec.priority = priority;
            })
        };
        let mut pods = vec![
            on("elsewhere", 0, 7000, 0, 0),
            on("small", 1, 199, 0, 0),
            on("within-request", 1, 9000, 9000, 0),
            on("important", 1, 4000, 0, 9),
            on("smaller", 1, 300, 0, 0),
            on("larger", 1, 900, 0, 0),
        ];
        let (_proc, mut plugin) = machine(&[(8000, 0), (156, 0)]);
        for expected in ["larger", "smaller", "important", "within-request"] {
            let node = node(0, &pods);
            assert_eq!(names(&node, plugin.choose(&node, &scope_of(1)).unwrap()), [expected]);
            assert_eq!(plugin.choose(&node, &scope_of(0)).unwrap(), None);
            pods.retain(|pod| pod.metadata.name != expected);
        }
        assert_eq!(plugin.choose(&node(0, &pods), &scope_of(1)).unwrap(), None);
    }

    #[test]
    fn this_kernels_zoneinfo_is_understood() {
        let text = std::fs::read_to_string("/proc/zoneinfo").unwrap();
        let first = parse_zoneinfo(&text, procfs::page_size()).into_values().next().unwrap();
        for part in [first.free, first.page_cache, first.high_watermark] {
            assert!((1..first.size).contains(&part), "{first:?}");
        }
    }
}
