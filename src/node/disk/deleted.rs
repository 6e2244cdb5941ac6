//! Files that have no name any more, but keep their blocks because a pod has them open or mapped.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use procfs::process::MountInfo;
use rustix::fs::{AtFlags, CWD, FileType, StatxFlags, makedev, statx};

use super::mounts::{self, MAX_CONTAINER_TABLE_BYTES};
use super::sum;
use crate::model::DiskUsage;
use crate::node::file::{KernelFile, fields, process_directories};

const DELETED: &[u8] = b" (deleted)";
const TIME_PER_POD: Duration = Duration::from_millis(500);
const TIME_IN_ALL: Duration = Duration::from_secs(3);
/// Past this the search is taken to be stuck.
const PATIENCE: Duration = Duration::from_secs(4);
const MAX_FILES: usize = 100_000;
const MAX_MAPS_BYTES: u64 = 16 << 20;
/// Programs often map and delete a small library. One that cannot be measured hides nothing of note.
const SMALL_MAPPING: u64 = 16 << 20;

#[derive(Default)]
pub struct Deleted {
    /// By `Pod::uid_on_node` and device.
    pub held: HashMap<String, HashMap<u64, DiskUsage>>,
    /// Whether any pod's process was found.
    pub saw_pods: bool,
    /// Some process could not be searched to the end.
    pub is_partial: bool,
}

/// The only filesystems whose files are touched. A tenant's FUSE or NFS mount might never answer.
pub struct Disks {
    /// Those that the signals are about.
    pub devices: Vec<u64>,
    /// The device below each container's overlay, by the overlay's own.
    pub overlays: HashMap<u64, u64>,
}

/// Searches on a thread of its own, since a process that is stuck can block a read of its `maps`.
#[derive(Default)]
pub struct Searcher(Option<JoinHandle<()>>);

impl Searcher {
    pub fn search(&mut self, proc: &Path, disks: Disks) -> Deleted {
        let blind = || Deleted { is_partial: true, ..Deleted::default() };
        if self.0.as_ref().is_some_and(|stuck| !stuck.is_finished()) {
            return blind();
        }
        let (proc, (sender, result)) = (PathBuf::from(proc), mpsc::channel());
        let search = move || drop(sender.send(Search::new(disks).run(&proc)));
        self.0 = thread::Builder::new().name("deleted-files".into()).spawn(search).ok();
        result.recv_timeout(PATIENCE).inspect(|_| self.0 = None).unwrap_or_else(|_| blind())
    }
}

struct Search {
    disks: Disks,
    /// By device and inode.
    counted: HashSet<(u64, u64)>,
    found: Deleted,
}

struct Process<'a> {
    dir: &'a Path,
    pod: &'a str,
    deadline: Instant,
    /// Read when the first deleted file turns up.
    mounts: Option<Vec<MountInfo>>,
}

impl Process<'_> {
    fn mounts(&mut self) -> &[MountInfo] {
        self.mounts.get_or_insert_with(|| {
            let table = mounts::read(&self.dir.join("mountinfo"), MAX_CONTAINER_TABLE_BYTES, "");
            table.into_iter().flatten().collect()
        })
    }

    fn check_time(&self) -> io::Result<()> {
        if Instant::now() < self.deadline { Ok(()) } else { Err(io::ErrorKind::TimedOut.into()) }
    }
}

impl Search {
    fn new(disks: Disks) -> Self {
        Self { disks, counted: HashSet::new(), found: Deleted::default() }
    }

    fn run(mut self, proc: &Path) -> Deleted {
        let end = Instant::now() + TIME_IN_ALL;
        let mut by_pod: HashMap<String, Vec<PathBuf>> = HashMap::new();
        for dir in process_directories(proc) {
            if let Some((uid, _)) = mounts::container_of(&dir) {
                by_pod.entry(uid).or_default().push(dir);
            }
        }
        self.found.saw_pods = !by_pod.is_empty();
        // In a fixed order, so that a file that two pods hold does not pass between them.
        let mut by_pod = Vec::from_iter(by_pod);
        by_pod.sort();
        for (pod, dirs) in &by_pod {
            let deadline = end.min(Instant::now() + TIME_PER_POD);
            for dir in dirs {
                let mut process = Process { dir, pod, deadline, mounts: None };
                let searched =
                    self.open_files(&mut process).and_then(|()| self.mapped_files(&mut process));
                self.found.is_partial |= searched.is_err_and(|error| !has_gone(&error));
            }
        }
        self.found
    }

    fn open_files(&mut self, process: &mut Process<'_>) -> io::Result<()> {
        for entry in fs::read_dir(process.dir.join("fd"))? {
            process.check_time()?;
            let entry = entry?;
            match fs::read_link(entry.path()) {
                Ok(name) if name.as_os_str().as_bytes().ends_with(DELETED) => {}
                Err(error) if !has_gone(&error) => return Err(error),
                _ => continue,
            }
            let mut info = KernelFile::new(process.dir.join("fdinfo").join(entry.file_name()));
            let Ok(id) = info.parse(|text| fields(text, ["mnt_id:"])[0]) else { continue };
            let mount = process.mounts().iter().find(|it| u64::try_from(it.mnt_id) == Ok(id));
            if let Some(device) = mount.and_then(|mount| self.device_if_local(mount)) {
                self.count(process.pod, &entry.path(), device)?;
            }
        }
        Ok(())
    }

    fn mapped_files(&mut self, process: &mut Process<'_>) -> io::Result<()> {
        let maps = File::open(process.dir.join("maps"))?.take(MAX_MAPS_BYTES);
        for line in BufReader::new(maps).split(b'\n') {
            process.check_time()?;
            let line = line?;
            let Some(mapping) = line.strip_suffix(DELETED).and_then(Mapping::parse) else {
                continue;
            };
            // Older kernels show the file below an overlay, and that disk need not be mounted here.
            let Mapping { start, end, device } = mapping;
            let is_ours =
                self.disks.devices.contains(&device) || self.disks.overlays.contains_key(&device);
            if !is_ours {
                continue;
            }
            let link = process.dir.join(format!("map_files/{start:x}-{end:x}"));
            if self.count(process.pod, &link, device).is_err() {
                self.found.is_partial |= end.saturating_sub(start) > SMALL_MAPPING;
            }
        }
        Ok(())
    }

    fn device_if_local(&self, mount: &MountInfo) -> Option<u64> {
        let device = parse_device(&mount.majmin, 10)?;
        // Each btrfs subvolume has a device number that the mount table does not show.
        let is_local = self.disks.devices.contains(&device)
            || self.disks.overlays.contains_key(&device)
            || mount.fs_type == "btrfs";
        is_local.then_some(device)
    }

    fn count(&mut self, pod: &str, link: &Path, mount_device: u64) -> io::Result<()> {
        let wanted = StatxFlags::TYPE | StatxFlags::INO | StatxFlags::NLINK | StatxFlags::BLOCKS;
        // The descriptor may have become another file since we looked at its mount.
        let flags = AtFlags::STATX_DONT_SYNC | AtFlags::NO_AUTOMOUNT;
        let stat = match statx(CWD, link, flags, wanted).map_err(io::Error::from) {
            Err(error) if has_gone(&error) => return Ok(()),
            other => other?,
        };
        // A file that still has a name is the walk's to count, or is part of an image.
        if stat.stx_nlink > 0 || !FileType::from_raw_mode(stat.stx_mode.into()).is_file() {
            return Ok(());
        }
        if self.counted.len() >= MAX_FILES {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let own = makedev(stat.stx_dev_major, stat.stx_dev_minor);
        let device = self.disks.overlays.get(&mount_device).copied().unwrap_or(own);
        if self.disks.devices.contains(&device) && self.counted.insert((device, stat.stx_ino)) {
            let held = self.found.held.entry(pod.into()).or_default().entry(device).or_default();
            *held = sum(*held, DiskUsage { bytes: stat.stx_blocks.saturating_mul(512), inodes: 1 });
        }
        Ok(())
    }
}

/// A line of `maps`: `start-end permissions offset major:minor inode path`.
struct Mapping {
    start: u64,
    end: u64,
    device: u64,
}

impl Mapping {
    fn parse(line: &[u8]) -> Option<Self> {
        let line = String::from_utf8_lossy(line);
        let mut words = line.split_ascii_whitespace();
        let (start, end) = words.next()?.split_once('-')?;
        Some(Self {
            start: u64::from_str_radix(start, 16).ok()?,
            end: u64::from_str_radix(end, 16).ok()?,
            device: parse_device(words.nth(2)?, 16)?,
        })
    }
}

pub fn parse_device(text: &str, radix: u32) -> Option<u64> {
    let (major, minor) = text.split_once(':')?;
    Some(makedev(u32::from_str_radix(major, radix).ok()?, u32::from_str_radix(minor, radix).ok()?))
}

/// The process has exited, or closed the file.
fn has_gone(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound || error.raw_os_error() == Some(libc::ESRCH)
}
