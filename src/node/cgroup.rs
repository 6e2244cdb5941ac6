//! One cgroup's figures, under cgroup v1 or v2.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::file::{KernelFile, ReadError, fields, subdirectories};
use crate::model::Stall;

/// A pod has a cgroup for each container; only a privileged one can make more.
const MAX_CONTAINERS: usize = 256;

/// The lines of `memory.stat`, in the order in which `Cgroup::memory` takes them.
const V2_STAT: [&str; 9] = [
    "anon",
    "inactive_file",
    "active_file",
    "file",
    "slab_reclaimable",
    "hugetlb",
    "workingset_refault_file",
    "pgmajfault",
    "swapcached",
];
const V1_STAT: [&str; 9] = [
    "total_rss",
    "total_inactive_file",
    "total_active_file",
    "total_cache",
    // v1 has neither of these two.
    "slab_reclaimable",
    "hugetlb",
    "total_workingset_refault_file",
    "total_pgmajfault",
    "total_swapcached",
];

#[derive(Clone, Copy, PartialEq)]
enum Version {
    V1,
    V2,
}

/// The mounted cgroup filesystems.
pub struct Hierarchy {
    root: PathBuf,
    version: Version,
}

impl Hierarchy {
    pub fn detect(root: &Path) -> Self {
        let is_v1 = !root.join("cgroup.controllers").exists() && root.join("memory").is_dir();
        Self { root: root.into(), version: if is_v1 { Version::V1 } else { Version::V2 } }
    }

    pub fn is_v2(&self) -> bool {
        self.version == Version::V2
    }

    /// The tree in which cgroups are looked up and killed.
    pub fn top(&self) -> PathBuf {
        self.controller("memory")
    }

    fn controller(&self, name: &str) -> PathBuf {
        match self.version {
            Version::V1 => self.root.join(name),
            Version::V2 => self.root.clone(),
        }
    }

    /// Opens nothing yet. `path` is relative, and empty for the root.
    pub fn cgroup(&self, path: &Path) -> Cgroup {
        let is_v2 = self.version == Version::V2;
        let file = |controller, v1, v2| {
            let name: &str = if is_v2 { v2 } else { v1 };
            KernelFile::new(self.controller(controller).join(path).join(name))
        };
        let dir: PathBuf = self.top().join(path).components().collect();
        let is_machine_v2 = is_v2 && dir == self.root && !dir.join("memory.current").exists();
        Cgroup {
            version: self.version,
            path: path.into(),
            usage: (!is_machine_v2)
                .then(|| file("memory", "memory.usage_in_bytes", "memory.current")),
            stat: file("memory", "memory.stat", "memory.stat"),
            memory_limit: file("memory", "memory.limit_in_bytes", "memory.max"),
            tasks: file("pids", "pids.current", "pids.current"),
            task_limit: file("pids", "pids.max", "pids.max"),
            cpu: file("cpuacct", "cpuacct.usage", "cpu.stat"),
            kernel_usage: KernelFile::new(dir.join("memory.kmem.usage_in_bytes")),
            pressure: KernelFile::new(dir.join("memory.pressure")),
            floor: KernelFile::new(dir.join("memory.min")),
            dir,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Memory {
    pub usage: u64,
    pub working_set: u64,
    pub anonymous: u64,
    pub active_file: u64,
    /// Hugepages, where the kernel is told to charge them as memory.
    pub hugepages: u64,
    /// Pages that are in swap and in memory at once, and are charged to both.
    pub swap_cache: u64,
    pub kernel: Kernel,
    /// How many pages it has had to read back.
    pub refaults: Option<u64>,
}

/// What the kernel says of its own memory in a cgroup.
#[derive(Clone, Copy)]
pub enum Kernel {
    /// cgroup v2: the directory and inode caches.
    Cache(u64),
    /// cgroup v1: those and the rest in one figure.
    Total(u64),
}

impl Memory {
    /// What reclaim cannot take. `held_of` says how much of a `Kernel::Total` that is.
    pub fn held(&self, held_of: impl FnOnce(u64) -> u64) -> u64 {
        let kernel_cache = match self.kernel {
            Kernel::Cache(cache) => cache,
            Kernel::Total(total) => total.saturating_sub(held_of(total)),
        };
        self.working_set.saturating_sub(self.active_file).saturating_sub(kernel_cache)
    }
}

pub struct Cgroup {
    version: Version,
    /// Relative to the hierarchy.
    pub path: PathBuf,
    pub dir: PathBuf,
    /// A machine's v2 root has no such file, though a kind node's has.
    usage: Option<KernelFile>,
    stat: KernelFile,
    memory_limit: KernelFile,
    tasks: KernelFile,
    task_limit: KernelFile,
    cpu: KernelFile,
    kernel_usage: KernelFile,
    pressure: KernelFile,
    floor: KernelFile,
}

impl Cgroup {
    /// Dirty page cache counts as free, as in `MemAvailable`: reclaim waits for the disk and then takes it.
    pub fn memory(&mut self) -> Result<Memory, ReadError> {
        let keys = match self.version {
            Version::V1 => V1_STAT,
            Version::V2 => V2_STAT,
        };
        let before = self.usage()?;
        let (anonymous, inactive, active_file, rest) = self.stat.parse(|text| {
            let [anonymous, inactive, active, rest @ ..] = fields(text, keys);
            Some((anonymous?, inactive?, active?, rest))
        })?;
        let [file, slab, hugepages, refaults, major_faults, swap_cache] = rest;
        let kernel = match self.version {
            // The root's figure is not used, and is read on every sample.
            Version::V1 if self.path.as_os_str().is_empty() => Kernel::Total(0),
            Version::V1 => Kernel::Total(self.kernel_usage.number().unwrap_or(0)),
            Version::V2 => Kernel::Cache(slab.unwrap_or(0)),
        };
        // Cache that comes or goes between two reads would pass for held memory; the lower usage rules that out.
        let usage = before.min(self.usage()?);
        let usage = usage.unwrap_or(anonymous.saturating_add(file.unwrap_or(0)));
        Ok(Memory {
            usage,
            working_set: usage.saturating_sub(inactive),
            anonymous,
            active_file,
            hugepages: hugepages.unwrap_or(0),
            swap_cache: swap_cache.unwrap_or(0),
            kernel,
            refaults: refaults.or(major_faults),
        })
    }

    /// `memory.min`: the kernel reclaims nothing from a cgroup that uses less.
    pub fn floor(&mut self) -> u64 {
        match self.version {
            Version::V1 => 0,
            Version::V2 => self.floor.limit().map_or(0, |floor| floor.unwrap_or(u64::MAX)),
        }
    }

    /// What it has in swap, and how much more it may put there. The kubelet grants swap on v2 only.
    pub fn swap(&self) -> Option<(u64, u64)> {
        let file =
            |name| (self.version == Version::V2).then(|| KernelFile::new(self.dir.join(name)));
        let used = file("memory.swap.current")?.number().ok()?;
        let limit = file("memory.swap.max")?.limit().ok()?.unwrap_or(u64::MAX);
        Some((used, limit.saturating_sub(used)))
    }

    /// Everything charged to the cgroup, cache included.
    pub fn usage(&mut self) -> Result<Option<u64>, ReadError> {
        self.usage.as_mut().map(KernelFile::number).transpose()
    }

    pub fn memory_limit(&mut self) -> Result<Option<u64>, ReadError> {
        self.memory_limit.limit()
    }

    pub fn tasks(&mut self) -> Result<u64, ReadError> {
        self.tasks.number()
    }

    pub fn task_limit(&mut self) -> Result<Option<u64>, ReadError> {
        self.task_limit.limit()
    }

    pub fn cpu_time(&mut self) -> Option<Duration> {
        match self.version {
            Version::V1 => self.cpu.number().map(Duration::from_nanos).ok(),
            Version::V2 => {
                let micros = self.cpu.parse(|text| fields(text, ["usage_usec"])[0]);
                micros.map(Duration::from_micros).ok()
            }
        }
    }

    pub fn stall(&mut self) -> Option<Stall> {
        (self.version == Version::V2).then(|| self.pressure.stall().ok()).flatten()
    }

    /// The names of a pod's child cgroups.
    pub fn children(&self) -> impl Iterator<Item = String> + use<> {
        subdirectories(&self.dir).take(MAX_CONTAINERS)
    }

    /// The files that count how often this cgroup or a child has run into its own memory limit. The
    /// kernel counts a hit at the cgroup whose limit it was, so the kubepods limit never shows here.
    pub fn limit_counters(&self) -> LimitCounters {
        if self.version == Version::V2 {
            return LimitCounters::Events(KernelFile::new(self.dir.join("memory.events")));
        }
        let dirs = self.children().map(|name| self.dir.join(name)).chain([self.dir.clone()]);
        // With swap accounting, the limit on memory plus swap is the one that is hit first.
        let paths = dirs
            .flat_map(|dir| ["memory.failcnt", "memory.memsw.failcnt"].map(|name| dir.join(name)));
        LimitCounters::Failures(paths.filter(|path| path.exists()).map(KernelFile::new).collect())
    }
}

pub enum LimitCounters {
    Events(KernelFile),
    Failures(Vec<KernelFile>),
}

impl LimitCounters {
    pub fn read(&mut self) -> Option<u64> {
        match self {
            Self::Events(file) => {
                let events = file.parse(|text| Some(fields(text, ["max", "high"]))).ok()?;
                events.into_iter().flatten().reduce(u64::saturating_add)
            }
            Self::Failures(files) => {
                files.iter_mut().filter_map(|file| file.number().ok()).reduce(u64::saturating_add)
            }
        }
    }
}
