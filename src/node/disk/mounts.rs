//! Mount tables, and the pod that a process runs in.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use procfs::process::MountInfo;

use crate::node::file::KernelFile;
use crate::node::layout;

pub const MAX_HOST_TABLE_BYTES: u64 = 64 << 20;
/// A container's root and volumes are among its first mounts.
pub const MAX_CONTAINER_TABLE_BYTES: u64 = 256 << 10;

/// The mounts whose lines contain `mark`.
pub fn read(
    mountinfo: &Path,
    max_bytes: u64,
    mark: &'static str,
) -> io::Result<impl Iterator<Item = MountInfo> + use<>> {
    Ok(lines(mountinfo, max_bytes, mark)?.filter_map(|line| MountInfo::from_line(&line).ok()))
}

/// The same, not parsed.
pub fn lines(
    mountinfo: &Path,
    max_bytes: u64,
    mark: &'static str,
) -> io::Result<impl Iterator<Item = String> + use<>> {
    let lines = BufReader::new(File::open(mountinfo)?.take(max_bytes)).split(b'\n');
    let lines = lines.map_while(Result::ok).filter_map(|line| String::from_utf8(line).ok());
    Ok(lines.filter(move |line| line.contains(mark)))
}

/// A process's pod UID and container id. `cgroup.procs` would not do: without hostPID it hides the PIDs.
///
/// The outermost pod in the path counts, since a pod can name the cgroups inside its own. From our
/// cgroup namespace the path may begin with `..` in the place of kubepods.
pub fn container_of(process: &Path) -> Option<(String, String)> {
    let in_line = |line: &str| {
        let mut names = line.splitn(3, ':').nth(2)?.split('/');
        names.find(|name| *name == ".." || layout::is_kubepods(name))?;
        let uid = names.find_map(layout::pod_uid)?;
        Some((uid, layout::container_id(names.next()?)?.to_owned()))
    };
    KernelFile::new(process.join("cgroup")).parse(|text| text.lines().find_map(in_line)).ok()
}

/// The container id of a process in another container of our own pod, whose path is `/../NAME`.
pub fn sidecar_of(process: &Path) -> Option<String> {
    let in_line = |line: &str| {
        let name = line.strip_prefix("0::/../")?.split('/').next().filter(|name| *name != "..")?;
        layout::container_id(name).map(String::from)
    };
    KernelFile::new(process.join("cgroup")).parse(|text| text.lines().find_map(in_line)).ok()
}
