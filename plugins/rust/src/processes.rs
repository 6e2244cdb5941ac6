//! The node's processes, and the pod that each belongs to.

use std::path::{Path, PathBuf};
use std::{fs, io};

use bailiff_plugin::Result;
use procfs::FromRead;
use procfs::process::Stat;

/// The kernel's `PF_EXITING`.
const EXITING: u32 = 0x4;

#[derive(Clone, Debug)]
pub struct NodeProcess {
    pub pid: u32,
    /// Never the command line, which may hold secrets.
    pub name: String,
    /// In ticks since the boot.
    pub started: u64,
    /// The UID of its pod, or `None` on the host.
    pub pod: Option<String>,
    /// Its folder in procfs.
    pub folder: PathBuf,
}

impl NodeProcess {
    /// Tells a process that ended during a read from one that may not be read: both can give EACCES.
    pub fn has_ended(&self) -> bool {
        match fs::read(self.folder.join("stat")) {
            Ok(stat) => Stat::from_read(&*stat)
                .is_ok_and(|stat| stat.starttime != self.started || stat.flags & EXITING != 0),
            Err(error) => is_gone(&error),
        }
    }
}

pub fn is_gone(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound || error.raw_os_error() == Some(libc::ESRCH)
}

pub fn cannot_read(path: &Path, error: impl std::fmt::Display) -> String {
    format!("cannot read {}: {error}", path.display())
}

/// A process may give itself a name that is not UTF-8.
pub fn read_text(path: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}

/// All processes, by PID. If the node `has_pods`, to find none of theirs is an error.
pub fn list(proc_root: &Path, has_pods: bool) -> Result<Vec<NodeProcess>> {
    let mut processes = Vec::new();
    for entry in fs::read_dir(proc_root).map_err(|error| cannot_read(proc_root, error))? {
        let entry = entry.map_err(|error| cannot_read(proc_root, error))?;
        let Ok(pid) = entry.file_name().to_string_lossy().parse() else { continue };
        match read(pid, entry.path()) {
            Ok(process) => processes.push(process),
            Err(error) if is_gone(&error) => {}
            Err(error) => return Err(cannot_read(&entry.path(), error).into()),
        }
    }
    if has_pods && processes.iter().all(|process| process.pod.is_none()) {
        let root = proc_root.display();
        return Err(format!("{root} shows no process of any pod; is it the node's?").into());
    }
    processes.sort_by_key(|process| process.pid);
    Ok(processes)
}

fn read(pid: u32, folder: PathBuf) -> io::Result<NodeProcess> {
    let stat = Stat::from_read(&*fs::read(folder.join("stat"))?).map_err(io::Error::other)?;
    let pod = read_text(&folder.join("cgroup"))?.lines().find_map(pod_in);
    Ok(NodeProcess { pid, name: stat.comm, started: stat.starttime, pod, folder })
}

/// From `pod<uid>`, or from systemd's `kubepods-burstable-pod<uid with underscores>.slice`.
pub fn pod_uid(cgroup_name: &str) -> Option<String> {
    let uid = cgroup_name.trim_end_matches(".slice").rsplit_once("pod")?.1.replace('_', "-");
    // A static pod's has no dashes.
    let fits = matches!(uid.len(), 32 | 36);
    (fits && uid.chars().all(|it| it == '-' || it.is_ascii_hexdigit())).then_some(uid)
}

/// The UID in a cgroup's path. The outermost counts, since a pod may run a cluster of its own.
fn pod_in(path: &str) -> Option<String> {
    let mut parts = path.split('/');
    let uid = parts.find_map(pod_uid)?;
    // CRI-O keeps its monitor, a process of the host, in the pod's cgroup.
    (!parts.next().is_some_and(|part| part.starts_with("crio-conmon-"))).then_some(uid)
}

#[cfg(test)]
pub mod made_up {
    use super::*;

    /// The UID of the made-up pod with this number.
    pub fn uid(pod: u32) -> String {
        format!("{pod:08}-0000-0000-0000-000000000000")
    }

    /// Writes a process that started at the tick `pid`, and returns its folder.
    pub fn process(proc_root: &Path, pid: u32, name: &str, pod: Option<u32>) -> PathBuf {
        let folder = proc_root.join(pid.to_string());
        fs::create_dir_all(&folder).unwrap();
        let stat = format!("{pid} ({name}) S{} {pid}{}\n", " 0".repeat(18), " 0".repeat(30));
        fs::write(folder.join("stat"), stat).unwrap();
        let cgroup = pod.map_or("system.slice".into(), |pod| format!("pod{}/0a", uid(pod)));
        fs::write(folder.join("cgroup"), format!("0::/../../{cgroup}\n")).unwrap();
        folder
    }
}

#[cfg(test)]
mod tests {
    use super::made_up::{process, uid};
    use super::*;

    #[test]
    fn finds_the_pod_under_either_cgroup_driver() {
        let (outer, inner) = (uid(1), uid(2));
        let slice = format!("kubepods-besteffort-pod{}.slice", outer.replace('-', "_"));
        for path in [
            format!("4:memory:/kubepods/burstable/pod{outer}/0a"),
            format!("0::/../../../kubepods-besteffort.slice/{slice}/cri-containerd-0a.scope"),
            format!("0::/kubepods/pod{outer}/0a/kubepods/pod{inner}/0b"),
        ] {
            assert_eq!(pod_in(&path).as_ref(), Some(&outer), "{path}");
        }
        for path in
            ["0::/kubepods.slice", "0::/podman.service", &format!("0::/{slice}/crio-conmon-0a")]
        {
            assert_eq!(pod_in(path), None, "{path}");
        }
    }

    #[test]
    fn passes_over_a_process_that_ends_and_refuses_a_procfs_without_pods() {
        let root = tempfile::tempdir().unwrap();
        let folder = process(root.path(), 1, "a) b", None);
        fs::create_dir(root.path().join("2")).unwrap();
        let listed = list(root.path(), false).unwrap();
        assert_eq!((listed.len(), &*listed[0].name, listed[0].has_ended()), (1, "a) b", false));
        assert!(list(root.path(), true).unwrap_err().to_string().contains("no process of any pod"));
        fs::remove_dir_all(folder).unwrap();
        assert!(listed[0].has_ended());
    }
}
