//! Pods with too many processes and threads.

use std::cmp::Reverse;

use bailiff_plugin::{Node, Plugin, Pod, Result, Threshold, Victim};

/// Proposes every pod that runs more processes and threads than a limit, the largest first
#[derive(clap::Args)]
pub struct PidOveruse {
    /// How many processes and threads a pod may run
    #[arg(long, default_value_t = 10_000, value_name = "COUNT",
        value_parser = clap::value_parser!(u64).range(1..))]
    max_tasks: u64,
}

impl Plugin for PidOveruse {
    fn victims(&mut self, node: &Node) -> Result<Vec<Victim>> {
        let unprotected = node.pods.iter().filter(|pod| !pod.usage.protected);
        let mut over: Vec<_> = unprotected
            .filter_map(|pod| Some((pod, pod.usage.tasks.filter(|&tasks| tasks > self.max_tasks)?)))
            .collect();
        over.sort_by_key(|&(_, tasks)| Reverse(tasks));
        let reason = |tasks| format!("runs {tasks} tasks, where {} are allowed", self.max_tasks);
        Ok(over.into_iter().map(|(pod, tasks)| Victim::new(pod, reason(tasks))).collect())
    }

    /// It has no threshold, and only reports a node that counts no tasks.
    fn threshold(&mut self, node: &Node) -> Result<Option<Threshold>> {
        // A pod whose cgroup is not there yet has no figure at all.
        let measured = |pod: &&Pod| pod.usage.memory_bytes.is_some();
        let mut counts = node.pods.iter().filter(measured).map(|pod| pod.usage.tasks).peekable();
        if counts.peek().is_some() && counts.all(|tasks| tasks.is_none()) {
            return Err("the agent cannot count any pod's tasks; is the pids cgroup on?".into());
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{names, node, parse, pod};

    fn running(name: &str, tasks: Option<u64>) -> Pod {
        pod(name, |pod| {
            pod.usage.memory_bytes = Some(1);
            pod.usage.tasks = tasks;
            pod.usage.protected = name == "protected";
        })
    }

    #[test]
    fn proposes_each_unprotected_pod_over_the_limit_and_the_largest_first() {
        let counts = [("over", 101), ("at", 100), ("far", 900), ("protected", 999)];
        let mut pods = counts.map(|(name, tasks)| running(name, Some(tasks))).to_vec();
        pods.push(running("unread", None));
        let (mut plugin, node) =
            (parse::<PidOveruse>(&["--max-tasks=100"]).unwrap(), node(0, &pods));
        let victims = plugin.victims(&node).unwrap();
        assert_eq!(victims[0].reason(), "runs 900 tasks, where 100 are allowed");
        assert_eq!(names(&node, victims), ["far", "over"]);
        assert_eq!(plugin.threshold(&node).unwrap(), None);
    }

    #[test]
    fn a_node_that_counts_no_tasks_is_an_error_and_a_starting_pod_is_not() {
        let mut plugin: PidOveruse = parse(&[]).unwrap();
        assert!(plugin.threshold(&node(0, &[running("a", None)])).is_err());
        assert!(plugin.threshold(&node(0, &[pod("starting", |_| ())])).is_ok());
    }
}
