//! Sends SIGTERM to a container's main process, as the runtime does.

use std::path::Path;

use procfs::FromRead;
use procfs::process::Stat;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::cgroup::Cgroup;
use super::kill::{KillError, members};

/// The main process is the oldest: the others are its children, or came by `exec`.
pub fn terminate(container: Cgroup, proc_root: &Path) -> Result<(), KillError> {
    let container = [container];
    let started = |pid: u32| {
        let stat = Stat::from_file(proc_root.join(format!("{pid}/stat"))).ok()?;
        Some((stat.starttime, pid))
    };
    let (_, main) = members(&container)?
        .into_iter()
        .filter_map(started)
        .min()
        .ok_or(KillError::NoMainProcess)?;
    let pid = main.try_into().ok().and_then(Pid::from_raw).ok_or(KillError::NoMainProcess)?;
    let pidfd = pidfd_open(pid, PidfdFlags::empty()).map_err(KillError::of_signal)?;
    // The number may have passed to a stranger before the pidfd pinned it.
    if !members(&container)?.contains(&main) {
        return Err(KillError::NoMainProcess);
    }
    pidfd_send_signal(pidfd, Signal::TERM).map_err(KillError::of_signal)
}
