//! Reads how busy the node's CPUs are from procfs.

use std::path::Path;

use bailiff_plugin::Result;
use procfs::{FromRead, FromReadSI};

use crate::processes::cannot_read;

/// Seconds since boot, of all CPUs together.
#[derive(Clone, Copy)]
pub struct CpuTimes {
    pub in_tasks: f64,
    pub in_interrupts: f64,
    /// Idle, waiting for a disk, or taken by the hypervisor.
    pub unused: f64,
    pub cores: usize,
}

/// PSI's `some avg10`. Only the first line is parsed, since kernels before 5.13 write no second.
pub fn read_waiting(proc_root: &Path) -> Result<f64> {
    let file = proc_root.join("pressure/cpu");
    let read = || -> Result<_> {
        let text = std::fs::read_to_string(&file)?;
        Ok(procfs::parse_pressure_record(text.lines().next().unwrap_or_default())?)
    };
    let some = read().map_err(|error| {
        let hint = "without it, use --load-hard or --use-hard";
        format!("cannot read {} (is the kernel's PSI on? {hint}): {error}", file.display())
    })?;
    Ok(hundredths(some.avg10.into()))
}

/// The one-minute average.
pub fn read_load(proc_root: &Path) -> Result<f64> {
    let file = proc_root.join("loadavg");
    let load = procfs::LoadAverage::from_file(&file).map_err(|error| cannot_read(&file, error))?;
    Ok(hundredths(load.one.into()))
}

pub fn read_times(proc_root: &Path) -> Result<CpuTimes> {
    let file = proc_root.join("stat");
    let stat = procfs::KernelStats::from_file(&file, procfs::current_system_info())
        .map_err(|error| cannot_read(&file, error))?;
    let seconds = |ticks: &[Option<u64>]| {
        let sum: f64 = ticks.iter().flatten().map(|&ticks| ticks as f64).sum();
        sum / procfs::ticks_per_second() as f64
    };
    let time = stat.total;
    Ok(CpuTimes {
        in_tasks: seconds(&[time.user, time.nice, time.system].map(Some)),
        in_interrupts: seconds(&[time.irq, time.softirq]),
        unused: seconds(&[Some(time.idle), time.iowait, time.steal]),
        cores: stat.cpu_time.len(),
    })
}

pub fn hundredths(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}
