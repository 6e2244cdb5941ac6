//! Reads the kernel's counters of I/O, for each disk and for each pod and service.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use bailiff_plugin::Result;
use procfs::FromRead;

use crate::processes::{cannot_read, pod_uid};

/// Pods lie three levels down, and deeper under a kubelet's `cgroupRoot`.
const MAX_DEPTH: usize = 6;
const SECTOR_BYTES: u64 = 512;

/// `major:minor`, as the kernel writes it.
pub type DeviceNumber = String;

#[derive(clap::Args)]
pub struct IoRoots {
    /// Where the node's cgroup v2 hierarchy is mounted. A container's own shows only that container
    #[arg(long, default_value = "/sys/fs/cgroup", value_name = "DIR")]
    cgroup_root: PathBuf,
    /// Where procfs is mounted. A container's own shows the whole node's disks
    #[arg(long, default_value = "/proc", value_name = "DIR")]
    proc_root: PathBuf,
    /// Where sysfs is mounted. A container's own shows how the node's disks are stacked
    #[arg(long, default_value = "/sys", value_name = "DIR")]
    sys_root: PathBuf,
}

pub struct IoReading {
    /// Seconds since boot, which no change of the clock disturbs.
    pub uptime: f64,
    /// Those that some cgroup has used.
    pub disks: BTreeMap<DeviceNumber, DiskCounters>,
    pub cgroups: BTreeMap<CgroupOwner, CgroupCounters>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CgroupOwner {
    /// By its UID.
    Pod(String),
    /// By its cgroup's path, such as `system.slice/backup.service`.
    Host(String),
}

pub struct DiskCounters {
    pub name: String,
    pub bytes: u64,
    /// As they were submitted, which is how a cgroup counts them.
    pub operations: u64,
    /// As they were completed, after the kernel had merged neighbours.
    pub requests: u64,
    /// The time that all requests together have taken.
    pub request_millis: u64,
    /// The disks that this one is built on, as LVM and RAID devices are.
    pub below: Vec<DeviceNumber>,
}

/// In the order of [`IO_STAT_KEYS`].
pub type IoFigures<T> = [T; 4];
const IO_STAT_KEYS: IoFigures<&str> = ["rbytes", "wbytes", "rios", "wios"];
const IO_MAX_KEYS: IoFigures<&str> = ["rbps", "wbps", "riops", "wiops"];

pub struct CgroupCounters {
    pub io_stall_micros: u64,
    pub moved: BTreeMap<DeviceNumber, IoFigures<u64>>,
    /// Each `io.max` of the cgroup and of its containers.
    pub limits: Vec<(DeviceNumber, IoFigures<Option<u64>>)>,
    pub memory_stall_micros: u64,
    /// What reclaim took and the cgroup had to read again, plus what it has in swap.
    pub paged_bytes: u64,
    /// How often it has reached a memory limit of its own.
    pub memory_limit_hits: u64,
}

impl IoRoots {
    pub fn read(&self, expects_pods: bool) -> Result<IoReading> {
        let root = &self.cgroup_root;
        if !root.join("cgroup.controllers").exists() {
            let root = root.display();
            return Err(
                format!("{root} is not cgroup v2, which alone shows who waits for I/O").into()
            );
        }
        let file = self.proc_root.join("pressure/io");
        fs::read(&file).map_err(|error| {
            format!("cannot read {} (is the kernel's PSI on?): {error}", file.display())
        })?;
        let uptime = self.parse::<procfs::Uptime>("uptime")?.uptime;
        let disks = self.parse::<procfs::DiskStats>("diskstats")?.0;
        let mut cgroups = BTreeMap::new();
        collect_cgroups(root, Path::new(""), &mut cgroups);
        if expects_pods && !cgroups.keys().any(|owner| matches!(owner, CgroupOwner::Pod(_))) {
            return Err(format!(
                "no pod's cgroup in {} has io.stat and io.pressure \
                 (is it the node's, and is the io controller on?)",
                root.display()
            )
            .into());
        }
        let devices = self.sys_root.join("dev/block");
        fs::metadata(&devices).map_err(|error| cannot_read(&devices, error))?;
        let used: BTreeSet<_> = cgroups.values().flat_map(|cgroup| cgroup.moved.keys()).collect();
        let disks = disks.into_iter().filter_map(|disk| {
            let number = format!("{}:{}", disk.major, disk.minor);
            let directory = devices.join(&number);
            // A loop device's I/O shows again on the disk that holds its file.
            let counts = used.contains(&number) && !directory.join("loop").exists();
            counts.then(|| (number, disk_counters(disk, &directory)))
        });
        Ok(IoReading { uptime, disks: disks.collect(), cgroups })
    }

    fn parse<T: FromRead>(&self, name: &str) -> Result<T> {
        let file = self.proc_root.join(name);
        Ok(T::from_file(&file).map_err(|error| cannot_read(&file, error))?)
    }
}

fn disk_counters(disk: procfs::DiskStat, directory: &Path) -> DiskCounters {
    let whole_disk = |part: PathBuf| {
        // A cgroup's I/O is counted for the whole disk, whose directory holds its partitions'.
        let file = if part.join("partition").exists() { "../dev" } else { "dev" };
        Some(fs::read_to_string(part.join(file)).ok()?.trim().to_owned())
    };
    let requests = disk.reads.saturating_add(disk.writes);
    DiskCounters {
        bytes: disk.sectors_read.saturating_add(disk.sectors_written).saturating_mul(SECTOR_BYTES),
        operations: requests.saturating_add(disk.merged).saturating_add(disk.writes_merged),
        requests,
        request_millis: disk.time_reading.saturating_add(disk.time_writing),
        below: entries(&directory.join("slaves"))
            .map(|it| it.path())
            .filter_map(whole_disk)
            .collect(),
        name: disk.name,
    }
}

/// Adds each pod, and each of the smallest parts of the host whose I/O the kernel counts.
fn collect_cgroups(root: &Path, parent: &Path, found: &mut BTreeMap<CgroupOwner, CgroupCounters>) {
    for name in children(&root.join(parent)) {
        let path = parent.join(&name);
        let directory = root.join(&path);
        let owner = match pod_uid(&name) {
            Some(uid) => CgroupOwner::Pod(uid),
            None if path.iter().count() < MAX_DEPTH && is_divided(&name, &directory) => {
                collect_cgroups(root, &path, found);
                continue;
            }
            None => CgroupOwner::Host(path.display().to_string()),
        };
        // One that cannot be read is left out, so its I/O is charged to nobody.
        found.extend(cgroup_counters(&directory).map(|counters| (owner, counters)));
    }
}

/// Whether its children have owners and counters of their own. What a service holds is its own.
fn is_divided(name: &str, directory: &Path) -> bool {
    let controllers = fs::read_to_string(directory.join("cgroup.subtree_control"));
    !name.ends_with(".service")
        && !name.ends_with(".scope")
        && controllers.is_ok_and(|all| all.split_whitespace().any(|one| one == "io"))
}

fn cgroup_counters(directory: &Path) -> Option<CgroupCounters> {
    let read = |name: &str| fs::read_to_string(directory.join(name)).ok();
    let stall =
        |name: &str| Some(procfs::parse_pressure_record(read(name)?.lines().next()?).ok()?.total);
    // The memory files are absent where that controller is off, and the swap file without swap.
    let sum = |name: &str, counts: fn(&str) -> bool| {
        let text = read(name).unwrap_or_default();
        let lines = text.lines().filter_map(|line| line.split_once(' '));
        let values = lines.filter(|(key, _)| counts(key)).filter_map(|(_, it)| it.parse().ok());
        values.fold(0, u64::saturating_add)
    };
    let refaults = sum("memory.stat", |key| key.starts_with("workingset_refault"));
    let swapped = read("memory.swap.current").and_then(|it| it.trim().parse().ok()).unwrap_or(0);
    let moved = by_device(&read("io.stat")?, IO_STAT_KEYS).into_iter();
    let limit_files = children(directory).map(|child| format!("{child}/io.max"));
    let limits = limit_files.chain(["io.max".into()]).filter_map(|file| read(&file));
    Some(CgroupCounters {
        io_stall_micros: stall("io.pressure")?,
        // The kernel leaves the figures out for a disk that the cgroup has not used.
        moved: moved.map(|(disk, figures)| (disk, figures.map(|it| it.unwrap_or(0)))).collect(),
        limits: limits.flat_map(|text| by_device(&text, IO_MAX_KEYS)).collect(),
        memory_stall_micros: stall("memory.pressure").unwrap_or(0),
        paged_bytes: refaults.saturating_mul(procfs::page_size()).saturating_add(swapped),
        memory_limit_hits: sum("memory.events", |key| matches!(key, "high" | "max")),
    })
}

/// Parses lines such as `8:0 rbps=1048576 wbps=max`.
fn by_device(text: &str, keys: IoFigures<&str>) -> Vec<(DeviceNumber, IoFigures<Option<u64>>)> {
    let device = |line: &str| {
        // Some kernels write no line break after a device that has no figures.
        let number = line.split_whitespace().take_while(|word| !word.contains('=')).last()?;
        let pairs = || line.split_whitespace().filter_map(|word| word.split_once('='));
        let figures = keys.map(|key| pairs().find(|(name, _)| *name == key)?.1.parse().ok());
        Some((number.to_owned(), figures))
    };
    text.lines().filter_map(device).collect()
}

fn entries(directory: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

fn children(directory: &Path) -> impl Iterator<Item = String> + use<> {
    let is_directory = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
    entries(directory).filter(is_directory).filter_map(|it| it.file_name().into_string().ok())
}
