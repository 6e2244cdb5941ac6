//! Reads procfs, cgroups and filesystems, and kills a cgroup. Every root is a parameter.
//! `docs/concepts/signals.md` gives the formulas.

mod cgroup;
mod disk;
mod file;
mod host;
mod kernel_memory;
mod kill;
mod kill_check;
mod lately;
mod layout;
mod limits;
mod numa;
mod oom_log;
mod pod_cgroup;
mod processes;
mod reap;
mod sampler;
mod suspect;
mod terminate;
#[cfg(test)]
mod tests;
mod throttle;

use std::path::{Path, PathBuf};

pub use disk::{DiskScanner, Unseen, filesystems};
pub use host::describe_host;
pub use kill::{KillError, KillScope};
pub use kill_check::KillObstacle;
pub use numa::numa_rss;
pub use oom_log::OomLog;
pub use processes::ProcessGroups;
pub use reap::Reaper;
pub use sampler::{SampleDetail, Sampler};
pub use suspect::HostProcesses;
pub use throttle::{CgroupHigh, Throttler};

use crate::model::{Reading, Sample};

/// Where the node's files are mounted. The last four must have the same path as on the host.
#[derive(Clone, Debug)]
pub struct Roots {
    pub proc: PathBuf,
    pub cgroup: PathBuf,
    /// The kubelet's directory.
    pub nodefs: PathBuf,
    /// The container runtime's directory.
    pub imagefs: PathBuf,
    /// Where the writable layers lie, if not below `imagefs`.
    pub containerfs: Option<PathBuf>,
    pub pod_logs: PathBuf,
}

impl Roots {
    fn containerfs(&self) -> &Path {
        self.containerfs.as_deref().unwrap_or(&self.imagefs)
    }
}

/// The sample of a snapshot: the higher of each figure. A signal that was read only once is left out,
/// since that reading may be the lower one.
fn higher_of(mut before: Sample, after: &Sample) -> Sample {
    before.readings.retain(|signal, reading| {
        let Some(later) = after.readings.get(signal) else { return false };
        let in_memory = |it: &Reading| it.available.saturating_sub(it.swappable);
        let most_in_memory = in_memory(reading).max(in_memory(later));
        if later.available > reading.available {
            (reading.available, reading.capacity) = (later.available, later.capacity);
        }
        reading.swappable = reading.available - most_in_memory;
        reading.kubelet_available =
            reading.kubelet_available.zip(later.kubelet_available).map(|(a, b)| a.max(b));
        reading.stall = later.stall;
        true
    });
    before
}

pub fn boot_id(proc_root: &Path) -> String {
    let boot = std::fs::read_to_string(proc_root.join("sys/kernel/random/boot_id"));
    boot.unwrap_or_default().trim().into()
}
