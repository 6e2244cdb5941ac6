//! Finds out whether a kill would work, and harms no process.

use std::path::Path;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use super::cgroup::Hierarchy;
use super::kill::{KillError, open_cgroup_kill, own_members};
use crate::model::PodRef;

/// What stands in the way of a kill.
#[derive(Debug)]
pub struct KillObstacle {
    /// The first pod that it was met in.
    pub pod: PodRef,
    pub error: KillError,
    /// No pod could be killed but the agent's own.
    pub is_total: bool,
}

/// Opens `cgroup.kill` without writing to it. Failing that, it signals one process of
/// each container and sandbox: a security module judges each by its own profile.
pub fn check_kills<'a>(
    hierarchy: &Hierarchy,
    pods: impl Iterator<Item = (&'a PodRef, &'a Path)>,
    signal: impl Fn(Pid) -> Result<(), Errno>,
) -> Option<KillObstacle> {
    let (mut first, mut any_works) = (None, false);
    for (pod, path) in pods {
        let cgroup = hierarchy.cgroup(path);
        if open_cgroup_kill(&cgroup.dir).is_ok() {
            any_works = true;
            continue;
        }
        let paths = cgroup.children().map(|name| path.join(name));
        for outcome in paths.filter_map(|path| probe(hierarchy, &path, &signal)) {
            match outcome {
                Ok(()) => any_works = true,
                Err(error) => drop(first.get_or_insert_with(|| (pod.clone(), error))),
            }
        }
    }
    // Cgroup v1 shows no process that is exiting either, so one that is seen clears the rest.
    let (pod, error) = first.filter(|(_, it)| !(any_works && matches!(it, KillError::Hidden)))?;
    Some(KillObstacle { pod, error, is_total: !any_works })
}

/// Sends a signal that the kernel checks and then discards, because the process ignores it.
/// Signal 0 is only the last resort, since AppArmor's profiles allow that where they forbid a kill.
pub fn signal_harmlessly(pid: Pid) -> Result<(), Errno> {
    let status = procfs::process::Process::new(pid.as_raw_pid()).and_then(|it| it.status());
    let noticed =
        status.ok().filter(|it| it.tracerpid == 0).map_or(u64::MAX, |it| it.sigcgt | it.sigblk);
    let is_ignored = |signal: &Signal| noticed & 1 << (signal.as_raw() - 1) == 0;
    match [Signal::URG, Signal::WINCH].into_iter().find(is_ignored) {
        Some(signal) => kill_process(pid, signal),
        None => test_kill_process(pid),
    }
}

/// `None` if the cgroup has no process to try.
fn probe(
    hierarchy: &Hierarchy,
    path: &Path,
    signal: impl Fn(Pid) -> Result<(), Errno>,
) -> Option<Result<(), KillError>> {
    let mut cgroup = hierarchy.cgroup(path);
    // crun keeps the processes one level down.
    let below = cgroup.children().map(|name| cgroup.dir.join(name));
    let mut dirs = [cgroup.dir.clone()].into_iter().chain(below);
    let pid = dirs.find_map(|dir| own_members(&dir).ok()?.first().copied());
    if pid == Some(std::process::id()) {
        return None;
    }
    match pid.and_then(|pid| Pid::from_raw(pid.try_into().ok()?)).map(signal) {
        None => cgroup.tasks().is_ok_and(|tasks| tasks > 0).then_some(Err(KillError::Hidden)),
        Some(Err(Errno::SRCH)) => None,
        Some(sent) => Some(sent.map_err(KillError::of_signal)),
    }
}
