//! The machine as a whole, from procfs.

use std::path::{Path, PathBuf};

use sysinfo::System;

use super::file::{KernelFile, ReadError, fields, sizes};
use super::kernel_memory::MachineKernel;
use crate::model::{Reading, Stall, one_line};

/// The operating system and kernel, for the start-up log.
pub fn describe_host() -> String {
    let system = System::long_os_version().unwrap_or_else(|_| "Linux".into());
    let kernel = System::kernel_version().unwrap_or_else(|_| "unknown".into());
    one_line(&format!("{system}, kernel {kernel}, {}", std::env::consts::ARCH))
}

#[derive(Clone, Copy)]
pub struct HostMemory {
    pub total: u64,
    pub available: u64,
    pub kernel: MachineKernel,
    pub hugepages: u64,
    /// `None` on a machine without swap.
    pub free_swap: Option<u64>,
}

impl HostMemory {
    /// Picks out a few lines: procfs's `Meminfo` builds a map of all of them on each read.
    fn parse(meminfo: &str, arc: ZfsCache) -> Option<Self> {
        let [total, available, swap, free_swap, accounted @ ..] = sizes(
            meminfo,
            [
                "MemTotal:",
                "MemAvailable:",
                "SwapTotal:",
                "SwapFree:",
                "SReclaimable:",
                "Hugetlb:",
                "MemFree:",
                "Active:",
                "Inactive:",
                "Unevictable:",
            ],
        );
        let total = total.filter(|total| *total > 0)?;
        let [cache, hugepages, ..] = accounted.map(|size| size.unwrap_or(0));
        // Pipe buffers and the like have no line of their own, so the kernel's part is what is left.
        let held =
            accounted.into_iter().flatten().chain([arc.size]).fold(total, u64::saturating_sub);
        Some(Self {
            total,
            available: available?.saturating_add(arc.size.saturating_sub(arc.least)).min(total),
            kernel: MachineKernel {
                cache,
                held,
                held_growth: 0,
                usual_held: total / 100,
                scanned: None,
            },
            hugepages,
            free_swap: free_swap.filter(|_| swap > Some(0)),
        })
    }
}

/// ZFS's ARC, which shrinks under pressure but is not in `MemAvailable`.
#[derive(Clone, Copy, Default)]
struct ZfsCache {
    size: u64,
    least: u64,
}

impl ZfsCache {
    /// Lines are `name type value`, and too many for a `KernelFile`.
    fn read(arcstats: &Path) -> Option<Self> {
        let text = std::fs::read_to_string(arcstats).ok()?;
        let value = |name: &str| {
            let line = text.lines().find_map(|line| line.strip_prefix(name))?;
            line.split_ascii_whitespace().nth(1)?.parse().ok()
        };
        Some(Self { size: value("size ")?, least: value("c_min ")? })
    }
}

pub struct Host {
    arcstats: PathBuf,
    has_zfs: bool,
    lowest_kernel_held: u64,
    zoneinfo: PathBuf,
    meminfo: KernelFile,
    vmstat: KernelFile,
    pressure: KernelFile,
    loadavg: KernelFile,
    pid_max: KernelFile,
    threads_max: KernelFile,
}

impl Host {
    pub fn new(proc: &Path) -> Self {
        let file = |name| KernelFile::new(proc.join(name));
        let arcstats = proc.join("spl/kstat/zfs/arcstats");
        Self {
            has_zfs: arcstats.exists(),
            arcstats,
            lowest_kernel_held: u64::MAX,
            zoneinfo: proc.join("zoneinfo"),
            meminfo: file("meminfo"),
            vmstat: file("vmstat"),
            pressure: file("pressure/memory"),
            loadavg: file("loadavg"),
            pid_max: file("sys/kernel/pid_max"),
            threads_max: file("sys/kernel/threads-max"),
        }
    }

    pub fn memory(&mut self) -> Result<HostMemory, ReadError> {
        let arc = self.has_zfs.then(|| ZfsCache::read(&self.arcstats)).flatten();
        let mut memory =
            self.meminfo.parse(|text| HostMemory::parse(text, arc.unwrap_or_default()))?;
        self.lowest_kernel_held = self.lowest_kernel_held.min(memory.kernel.held);
        memory.kernel.held_growth = memory.kernel.held - self.lowest_kernel_held;
        Ok(memory)
    }

    /// For `MachineKernel::scanned`, which only cgroup v1 needs.
    pub fn slabs_scanned(&mut self) -> Option<u64> {
        self.vmstat.parse(|text| fields(text, ["slabs_scanned"])[0]).ok()
    }

    /// The module may be loaded after the agent has started.
    pub fn look_for_zfs(&mut self) {
        self.has_zfs = self.arcstats.exists();
    }

    /// The sum of the zones' high watermarks.
    pub fn watermarks(&self) -> Option<u64> {
        let text = std::fs::read_to_string(&self.zoneinfo).ok()?;
        let pages = text
            .lines()
            .filter_map(|line| line.trim_start().strip_prefix("high ")?.trim().parse::<u64>().ok());
        Some(pages.reduce(u64::saturating_add)?.saturating_mul(procfs::page_size()))
    }

    pub fn available_memory(&mut self) -> Option<u64> {
        self.meminfo.parse(|text| sizes(text, ["MemAvailable:"])[0]).ok()
    }

    pub fn tasks(&mut self) -> Result<u64, ReadError> {
        self.loadavg.parse(|text| text.split(' ').nth(3)?.split_once('/')?.1.parse().ok())
    }

    pub fn stall(&mut self) -> Result<Stall, ReadError> {
        self.pressure.stall()
    }

    pub fn pids(&mut self) -> Result<Reading, ReadError> {
        let positive = |text: &str| text.trim().parse().ok().filter(|limit: &u64| *limit > 0);
        let capacity = self.pid_max.parse(positive)?.min(self.threads_max.parse(positive)?);
        let tasks = self.tasks()?;
        Ok(Reading { capacity, available: capacity.saturating_sub(tasks), ..Reading::default() })
    }
}
