//! Reads from procfs how full each table is, and which processes hold its entries.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bailiff_plugin::Result;

use super::distinct::{CompareFiles, Descriptor, distinct};
use super::syscalls::{namespace_owner, parent_namespace};
use crate::processes::{self, NodeProcess, cannot_read, is_gone, read_text};

/// inotify has a limit for each user id, which pods and the host share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    Instances { user: u32 },
    Watches { user: u32 },
    Files,
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instances { user } => write!(f, "inotify instances of user {user}"),
            Self::Watches { user } => write!(f, "inotify watches of user {user}"),
            Self::Files => f.write_str("open files of the node"),
        }
    }
}

#[derive(Debug, Default)]
pub struct TableUse {
    pub used: u64,
    pub limit: u64,
    pub by_pid: BTreeMap<u32, u64>,
}

impl TableUse {
    pub fn percent(&self) -> f64 {
        100.0 * self.used as f64 / self.limit.max(1) as f64
    }
}

#[derive(Debug, Default)]
pub struct TableScan {
    pub processes: BTreeMap<u32, NodeProcess>,
    pub tables: BTreeMap<Table, TableUse>,
    /// The processes that could not be read, each with the cause.
    pub unreadable: BTreeMap<u32, String>,
}

impl TableScan {
    pub fn problem(&self) -> Option<String> {
        let (count, first) = (self.unreadable.len(), self.unreadable.values().next()?);
        Some(format!(
            "cannot read {count} of {} processes, such as {first}; the plugin needs SYS_PTRACE, \
             DAC_READ_SEARCH and no AppArmor profile",
            self.processes.len()
        ))
    }

    /// What a read of a process gave. A failure is noted, unless the process has ended.
    fn read<T>(&mut self, pid: u32, read: impl FnOnce(&NodeProcess) -> io::Result<T>) -> Option<T> {
        let process = self.processes.get(&pid)?;
        let result = read(process);
        if let Err(error) = &result
            && !is_gone(error)
            && !process.has_ended()
        {
            self.unreadable.insert(pid, format!("{} (pid {pid}): {error}", process.name));
        }
        result.ok()
    }

    fn add(&mut self, table: Table, limit: u64, pid: u32, count: u64) {
        let entry = self.tables.entry(table).or_insert(TableUse { limit, ..TableUse::default() });
        entry.used += count;
        *entry.by_pid.entry(pid).or_default() += count;
    }
}

/// Open files are traced to their holders only from `percent` of the limit on, since that costs most.
pub fn scan(root: &Path, has_pods: bool, percent: f64, compare: CompareFiles) -> Result<TableScan> {
    let limits = root.join("sys/fs");
    let [max_instances] = numbers(&limits.join("inotify/max_user_instances"))?;
    let [max_watches] = numbers(&limits.join("inotify/max_user_watches"))?;
    let [used, _, limit] = numbers(&limits.join("file-nr"))?;
    let mut files = TableUse { used, limit, ..TableUse::default() };
    let traces_files = files.percent() >= percent;

    let listed = processes::list(root, has_pods)?;
    let processes = listed.iter().map(|process| (process.pid, process.clone())).collect();
    let mut scan = TableScan { processes, ..TableScan::default() };
    // Only descriptors with the same target can be the same file.
    let (hasher, mut by_target) = (RandomState::new(), HashMap::<u64, Vec<_>>::new());
    let mut instances = Vec::new();
    for process in &listed {
        scan.read(process.pid, |process| {
            each_descriptor(process, |descriptor, target| {
                if traces_files {
                    by_target.entry(hasher.hash_one(&target)).or_default().push(descriptor);
                }
                if target == Path::new("anon_inode:inotify") {
                    instances.push(descriptor);
                }
            })
        });
    }

    let distinct = |all: &[Descriptor]| {
        distinct(all, compare)
            .map_err(|error| format!("cannot tell which descriptors are shared: kcmp: {error}"))
    };
    for Descriptor { pid, number, .. } in distinct(&instances)? {
        let read = |it: &NodeProcess| Ok((charged_user(root, it)?, watches(it, number)?));
        if let Some((user, watches)) = scan.read(pid, read) {
            scan.add(Table::Instances { user }, max_instances, pid, 1);
            scan.add(Table::Watches { user }, max_watches, pid, watches);
        }
    }
    for same_target in by_target.values() {
        for file in distinct(same_target)? {
            *files.by_pid.entry(file.pid).or_default() += 1;
        }
    }
    scan.tables.insert(Table::Files, files);
    Ok(scan)
}

fn numbers<const N: usize>(file: &Path) -> Result<[u64; N]> {
    let text = read_text(file).map_err(|error| cannot_read(file, error))?;
    let numbers: Option<Vec<u64>> = text.split_whitespace().map(|it| it.parse().ok()).collect();
    let numbers = numbers.and_then(|numbers| numbers.try_into().ok());
    numbers.ok_or_else(|| cannot_read(file, format!("{:?} is not as expected", text.trim())).into())
}

fn each_descriptor(
    process: &NodeProcess,
    mut visit: impl FnMut(Descriptor, PathBuf),
) -> io::Result<()> {
    for entry in fs::read_dir(process.folder.join("fd"))? {
        let entry = entry?;
        let Ok(number) = entry.file_name().to_string_lossy().parse() else { continue };
        let descriptor = Descriptor { pid: process.pid, number, on_host: process.pod.is_none() };
        match fs::read_link(entry.path()) {
            Ok(target) => visit(descriptor, target),
            Err(error) if error.raw_os_error() == Some(libc::ENAMETOOLONG) => {
                visit(descriptor, PathBuf::new())
            }
            Err(error) if is_gone(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Line by line, since a million watches are over 100 MB of text.
fn watches(process: &NodeProcess, number: u32) -> io::Result<u64> {
    let info = BufReader::new(File::open(process.folder.join(format!("fdinfo/{number}")))?);
    info.split(b'\n')
        .try_fold(0, |count, line| Ok(count + u64::from(line?.starts_with(b"inotify wd:"))))
}

/// The user whose limit on the node a process uses up. In a user namespace, that is the user who
/// made the outermost one.
fn charged_user(root: &Path, process: &NodeProcess) -> io::Result<u32> {
    let mut namespace = match File::open(process.folder.join("ns/user")) {
        Ok(namespace) => namespace,
        // The kernel has no user namespaces, or the process has ended.
        Err(error) if is_gone(&error) => return effective_user(process),
        Err(error) => return Err(error),
    };
    let (of_host, mut owner) = (fs::metadata(root.join("1/ns/user"))?.ino(), None);
    while namespace.metadata()?.ino() != of_host {
        owner = Some(namespace_owner(&namespace)?);
        namespace = parent_namespace(&namespace)?;
    }
    owner.map_or_else(|| effective_user(process), Ok)
}

fn effective_user(process: &NodeProcess) -> io::Result<u32> {
    let status = read_text(&process.folder.join("status"))?;
    let ids = status.lines().find_map(|line| line.strip_prefix("Uid:"));
    let user = ids.and_then(|ids| ids.split_whitespace().nth(1)?.parse().ok());
    user.ok_or_else(|| io::Error::other("its status names no user"))
}
