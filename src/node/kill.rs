//! Sends SIGKILL to a pod's cgroup.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open, pidfd_send_signal};

use super::cgroup::{Cgroup, Hierarchy};
use super::file::{OPEN_FILE_LIMIT, ReadError, subdirectories};
use super::layout::container_id;
use crate::model::Pod;

const MAX_CGROUPS: usize = 4096;
/// A pause process holds less than 1 MiB. A sandbox that holds more than this runs the containers.
const LARGEST_PAUSE: u64 = 16 << 20;
/// Signalling gives up once it has had both this many rounds for new processes and this much time.
const EXTRA_ROUNDS: usize = 8;
const MAX_TIME: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KillScope {
    WholePod,
    /// Spares the sandbox, so that the pod keeps its network.
    Containers,
}

#[derive(Debug, thiserror::Error)]
pub enum KillError {
    #[error("the pod has no cgroup on this node")]
    Gone,
    #[error("the pod has no running container")]
    NoContainers,
    #[error("the container has ended, or its processes are not visible: needs agent.kill: signal")]
    NoMainProcess,
    #[error("the pod's cgroup holds this agent")]
    Ourselves,
    #[error("the pod's processes are not visible: needs hostPID, or a writable cgroup v2 mount")]
    Hidden,
    #[error("cannot signal the pod's processes (needs CAP_KILL): {0}")]
    Refused(io::Error),
    #[error("AppArmor or SELinux forbids the agent to signal the pod's processes")]
    Confined,
    #[error("the pod still had new processes after {0} were killed")]
    Unfinished(usize),
    #[error(transparent)]
    Unreadable(#[from] ReadError),
}

impl KillError {
    pub(super) fn of_signal(errno: Errno) -> Self {
        // The kernel's own refusal is EPERM.
        if errno == Errno::ACCESS { Self::Confined } else { Self::Refused(errno.into()) }
    }
}

#[derive(Default)]
pub struct Killer {
    has_seen_pod_processes: bool,
}

impl Killer {
    pub fn kill(
        &mut self,
        hierarchy: &Hierarchy,
        path: &Path,
        pod: &Pod,
        scope: KillScope,
    ) -> Result<Vec<u32>, KillError> {
        let cgroup = hierarchy.cgroup(path);
        if !cgroup.dir.exists() {
            return Err(KillError::Gone);
        }
        let targets = match scope {
            KillScope::WholePod => without_monitors(hierarchy, cgroup),
            KillScope::Containers => containers(hierarchy, &cgroup, pod),
        };
        if targets.is_empty() {
            return Err(KillError::NoContainers);
        }
        let seen = members(&targets).unwrap_or_default();
        if seen.contains(&std::process::id()) {
            return Err(KillError::Ourselves);
        }
        self.end(hierarchy, targets).map(|()| seen.into_iter().collect())
    }

    fn end(&mut self, hierarchy: &Hierarchy, mut targets: Vec<Cgroup>) -> Result<(), KillError> {
        targets
            .retain(|it| open_cgroup_kill(&it.dir).and_then(|mut it| it.write_all(b"1")).is_err());
        let pids = members(&targets)?;
        if pids.is_empty() {
            // v1 leaves out the processes of other PID namespaces, but also those that are exiting.
            let has_tasks = targets.iter_mut().any(|target| !matches!(target.tasks(), Ok(0)));
            let is_hidden = has_tasks && !self.sees_processes(hierarchy);
            return if is_hidden { Err(KillError::Hidden) } else { Ok(()) };
        }
        // v2 lists them as 0.
        let is_hidden = pids.contains(&0);
        self.has_seen_pod_processes |= !is_hidden;
        signal_all(pids, || members(&targets))?;
        if is_hidden { Err(KillError::Hidden) } else { Ok(()) }
    }

    fn sees_processes(&self, hierarchy: &Hierarchy) -> bool {
        self.has_seen_pod_processes
            || own_members(&hierarchy.top()).is_ok_and(|pids| pids.iter().any(|pid| *pid > 0))
    }
}

/// CRI-O may keep a monitor for each container in the pod, and needs it to learn of the exit.
fn without_monitors(hierarchy: &Hierarchy, pod: Cgroup) -> Vec<Cgroup> {
    let (others, monitors): (Vec<_>, Vec<_>) =
        pod.children().partition(|name| container_id(name).is_some());
    match monitors.is_empty() || others.is_empty() {
        true => vec![pod],
        false => others.iter().map(|name| hierarchy.cgroup(&pod.path.join(name))).collect(),
    }
}

/// The pod's children without the sandbox. The API does not name the sandbox, and may not yet name a
/// container that has restarted, so the sandbox is taken to be the smallest child that it does not name.
fn containers(hierarchy: &Hierarchy, cgroup: &Cgroup, pod: &Pod) -> Vec<Cgroup> {
    let (mut named, mut unnamed) = (Vec::new(), Vec::new());
    let is_empty = |cgroup: &mut Cgroup| matches!(cgroup.tasks(), Ok(0));
    for name in cgroup.children() {
        let Some(id) = container_id(&name) else { continue };
        let mut child = hierarchy.cgroup(&cgroup.path.join(&name));
        if pod.containers.iter().any(|known| known.id == id) {
            named.push(child);
        } else if !is_empty(&mut child) {
            unnamed.push((child.usage().ok().flatten(), child));
        } else if name.starts_with("crio-") {
            // CRI-O's sandbox has no process, as a rule.
            unnamed.push((None, child));
        }
    }
    unnamed.sort_by_key(|(usage, _)| *usage);
    let mut unnamed = unnamed.into_iter().map(|(_, child)| child);
    let mut sandbox = unnamed.next();
    // gVisor runs every container in the sandbox, and leaves their own cgroups empty.
    let are_hollow = !named.is_empty() && named.iter_mut().all(is_empty);
    let is_large = |it: &mut Cgroup| it.memory().is_ok_and(|it| it.held(|_| 0) > LARGEST_PAUSE);
    named.extend(unnamed.chain(sandbox.take_if(|it| are_hollow && is_large(it))));
    named
}

/// Writing to it kills the whole subtree at once, on cgroup v2 from Linux 5.14.
pub(super) fn open_cgroup_kill(dir: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).open(dir.join("cgroup.kill"))
}

pub(super) fn own_members(dir: &Path) -> Result<Vec<u32>, ReadError> {
    let path = dir.join("cgroup.procs");
    let text = fs::read_to_string(&path).map_err(|cause| ReadError::new(&path, cause))?;
    let pids: Result<_, _> = text.lines().map(str::parse).collect();
    pids.map_err(|_| ReadError::new(&path, io::Error::other("unexpected contents")))
}

/// The processes in `targets` and below.
pub(super) fn members(targets: &[Cgroup]) -> Result<BTreeSet<u32>, ReadError> {
    let mut dirs: Vec<PathBuf> = targets.iter().map(|target| target.dir.clone()).collect();
    let mut pids = BTreeSet::new();
    let mut next = 0;
    while let Some(dir) = dirs.get(next) {
        match own_members(dir) {
            Ok(own) => pids.extend(own),
            Err(error) if next < targets.len() && !error.is_gone() => return Err(error),
            // Removed meanwhile, or a threaded cgroup, whose processes its parent lists.
            Err(_) => {}
        }
        let room = MAX_CGROUPS.saturating_sub(dirs.len());
        let children: Vec<_> = subdirectories(dir).take(room).map(|name| dir.join(name)).collect();
        dirs.extend(children);
        next += 1;
    }
    Ok(pids)
}

/// Signals `listed`, and whatever else `list` shows meanwhile, until it shows nothing new.
///
/// Each process is pinned by a pidfd and signalled only if it is still listed afterwards, so a PID
/// that has passed to a stranger is left alone.
pub(super) fn signal_all(
    mut listed: BTreeSet<u32>,
    mut list: impl FnMut() -> Result<BTreeSet<u32>, ReadError>,
) -> Result<(), KillError> {
    let started = Instant::now();
    let batch_size = (*OPEN_FILE_LIMIT / 4).max(1);
    let min_rounds = listed.len() / batch_size + EXTRA_ROUNDS;
    let mut done = HashSet::from([0, 1, std::process::id()]);
    let (mut rounds, mut killed, mut refusal) = (0, 0, None);
    loop {
        let batch: Vec<_> = (listed.iter().filter(|pid| !done.contains(pid)))
            .filter_map(|&number| Some((number, Pid::from_raw(number.try_into().ok()?)?)))
            .take(batch_size)
            .map(|(number, pid)| (number, pid, pidfd_open(pid, PidfdFlags::empty())))
            .collect();
        if batch.is_empty() {
            return refusal.map_or(Ok(()), |errno| Err(KillError::of_signal(errno)));
        }
        if rounds >= min_rounds && started.elapsed() > MAX_TIME {
            return Err(KillError::Unfinished(killed));
        }
        listed = list()?;
        for (number, pid, pidfd) in batch.into_iter().filter(|entry| listed.contains(&entry.0)) {
            done.insert(number);
            let sent = match pidfd {
                Ok(pidfd) => pidfd_send_signal(pidfd, Signal::KILL),
                Err(Errno::SRCH) => continue,
                // Before Linux 5.3, or out of descriptors: the listing is microseconds old.
                Err(_) => kill_process(pid, Signal::KILL),
            };
            match sent {
                Ok(()) => killed += 1,
                Err(Errno::SRCH) => {}
                Err(errno) => refusal = Some(errno),
            }
        }
        // Only a listing made after the signals shows a child that was forked just before them.
        listed = list()?;
        rounds += 1;
    }
}
