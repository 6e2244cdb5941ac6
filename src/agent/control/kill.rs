//! Kills the engine's victims, each with an entry in the journal first.

use std::time::Duration;

use crate::agent::journal::Journal;
use crate::api::Method;
use crate::decide::Kill;
use crate::model::Pods;
use crate::node::{KillError, KillScope, Reaper, Sampler};

/// For the victim to exit, before its sandbox is killed and the kill is told of. Both set the runtime,
/// the kubelet and this agent to work, on the cores that free the memory.
const HEAD_START: Duration = Duration::from_millis(50);

/// How each kill went, and the last failure to write the journal.
pub fn kill_all(
    kills: &[Kill],
    pods: &Pods,
    journal: &mut Journal,
    sampler: &mut Sampler,
    reaper: &Reaper,
) -> (Vec<Result<(), KillError>>, std::io::Result<()>) {
    let (mut doomed, mut struck, mut journalled) = (Vec::new(), Vec::new(), Ok(()));
    for Kill { order, .. } in kills {
        let is_removed = order.method == Method::Kill;
        if is_removed {
            journalled = journal.record(order).and(journalled);
        }
        // The pod's containers may have been replaced since it was named.
        let pod = pods.get(order.pod.uid()).unwrap_or(&order.pod);
        let killed = sampler.kill(pod, KillScope::Containers);
        struck.push((is_removed, pod, killed.map(|pids| doomed.extend(pids))));
    }
    reaper.reap(doomed, HEAD_START);
    let results = struck.into_iter().map(|(is_removed, pod, killed)| {
        match is_removed.then(|| sampler.kill(pod, KillScope::WholePod)) {
            None | Some(Err(KillError::Gone)) => killed,
            // Only the sandbox was refused, and the kubelet ends that when the pod is removed.
            Some(Err(KillError::Confined | KillError::Refused(_))) if killed.is_ok() => killed,
            Some(rest) => rest.map(|pids| reaper.reap(pids, Duration::ZERO)),
        }
    });
    (results.collect(), journalled)
}
