//! Adds up folders whose contents a tenant controls, and may change while we look.

use std::collections::HashSet;
use std::ffi::CStr;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::fs::{
    AtFlags, Dir, FileType, Mode, OFlags, Statx, StatxAttributes, StatxFlags, fstat, makedev, open,
    openat, statx,
};
use rustix::io::{Errno, Result};

use super::PodFolder;
use crate::model::DiskUsage;
use crate::node::file::{KernelFile, fields};

/// Directories this near the top stay open while their children are walked. Deeper ones are closed
/// and found again through `..`, so that depth costs no descriptors.
const OPEN_LEVELS: usize = 32;

const DIRECTORY: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// For all of one pod's folders together.
#[derive(Clone, Copy)]
pub struct WalkLimits {
    pub entries: u64,
    /// A walk that runs out of time with fewer entries than this was held up by the disk, not the pod.
    pub many_entries: u64,
    pub depth: usize,
    pub time: Duration,
    /// How many files with several names are remembered.
    pub linked_files: usize,
}

impl Default for WalkLimits {
    fn default() -> Self {
        Self {
            entries: 5_000_000,
            many_entries: 100_000,
            depth: 100_000,
            time: Duration::from_secs(10),
            linked_files: 50_000,
        }
    }
}

/// Why a walk did not see everything.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Shortfall {
    #[error("it has too many files to count")]
    TooMany,
    #[error("its files could not be counted in time")]
    TooSlow,
    #[error("its folders are nested too deeply")]
    TooDeep,
    #[error("a folder was moved while it was counted")]
    Moved,
    #[error("some of its files cannot be read: {0}")]
    Unreadable(Errno),
}

pub struct Walk {
    limits: WalkLimits,
    started: Instant,
    entries: u64,
    /// Device and inode of the files with several names that have been counted.
    linked: HashSet<(u64, u64)>,
    shortfall: Option<Shortfall>,
}

/// Inodes are fractional because each name of a file that is not remembered counts for its share.
#[derive(Default)]
struct WalkTally {
    bytes: u64,
    inodes: f64,
}

impl Walk {
    pub fn new(limits: WalkLimits) -> Self {
        Self {
            limits,
            started: Instant::now(),
            entries: 0,
            linked: HashSet::new(),
            shortfall: None,
        }
    }

    pub fn shortfall(&self) -> Option<Shortfall> {
        self.shortfall
    }

    /// The folder's device, and what the folder holds on it.
    pub fn measure(&mut self, folder: &PodFolder) -> Result<(u64, DiskUsage)> {
        let mut top = open(&folder.root, DIRECTORY, Mode::empty())?;
        for name in &folder.below {
            top = openat(&top, name, DIRECTORY | OFlags::NOFOLLOW, Mode::empty())?;
        }
        let mut trail = Trail { current: Dir::new(top)?, open: Vec::new(), closed: Vec::new() };
        let top = inspect(trail.current.fd()?, c"")?;
        let mut tally = WalkTally::default();
        self.count(&top, &mut tally);
        loop {
            if self.entries >= self.limits.entries || self.started.elapsed() >= self.limits.time {
                let is_many = self.entries >= self.limits.many_entries.min(self.limits.entries);
                if is_many {
                    self.shortfall = Some(Shortfall::TooMany);
                }
                self.shortfall.get_or_insert(Shortfall::TooSlow);
                break;
            }
            let visited = match trail.current.read() {
                Some(entry) => entry.and_then(|entry| {
                    self.visit(&mut trail, entry.file_name(), entry.offset(), &top, &mut tally)
                }),
                None if self.leave(&mut trail) => Ok(()),
                None => break,
            };
            match visited {
                // Removed or replaced since it was listed.
                Ok(()) | Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => {}
                Err(errno) => self.shortfall = Some(Shortfall::Unreadable(errno)),
            }
        }
        Ok((device(&top), DiskUsage { bytes: tally.bytes, inodes: tally.inodes.round() as u64 }))
    }

    /// Counts one entry of the current directory, and enters it if it is a directory itself.
    fn visit(
        &mut self,
        trail: &mut Trail,
        name: &CStr,
        resume_at: i64,
        top: &Statx,
        tally: &mut WalkTally,
    ) -> Result<()> {
        if name == c"." || name == c".." {
            return Ok(());
        }
        self.entries += 1;
        let parent = trail.current.fd()?;
        let stat = inspect(parent, name)?;
        if device(&stat) != device(top) || stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)
        {
            return Ok(());
        }
        self.count(&stat, tally);
        if !is_directory(&stat) {
            return Ok(());
        }
        if trail.open.len() + trail.closed.len() >= self.limits.depth {
            self.shortfall = Some(Shortfall::TooDeep);
            return Ok(());
        }
        let child = openat(parent, name, DIRECTORY | OFlags::NOFOLLOW, Mode::empty())?;
        let opened = fstat(&child)?;
        let is_same = (opened.st_dev, opened.st_ino) == (device(&stat), stat.stx_ino);
        // Before Linux 5.8, statx does not mark a bind mount from the same device.
        let is_marked = stat.stx_attributes_mask.contains(StatxAttributes::MOUNT_ROOT);
        if is_same && (is_marked || mount_id(&child) == mount_id(&parent)) {
            trail.enter(child, resume_at)?;
        }
        Ok(())
    }

    /// Goes up one level; false at the top.
    fn leave(&mut self, trail: &mut Trail) -> bool {
        if let Some(parent) = trail.closed.pop() {
            if let Some(dir) = parent.reopen(&trail.current) {
                trail.current = dir;
                return true;
            }
            self.shortfall = Some(Shortfall::Moved);
            trail.closed.clear();
        }
        trail.open.pop().map(|dir| trail.current = dir).is_some()
    }

    fn count(&mut self, stat: &Statx, tally: &mut WalkTally) {
        let mut names = if is_directory(stat) { 1 } else { stat.stx_nlink.max(1) };
        if names > 1 {
            let file = (device(stat), stat.stx_ino);
            if self.linked.contains(&file) {
                return;
            }
            if self.linked.len() < self.limits.linked_files {
                self.linked.insert(file);
                names = 1;
            }
        }
        let bytes = stat.stx_blocks.saturating_mul(512) / u64::from(names);
        tally.bytes = tally.bytes.saturating_add(bytes);
        tally.inodes += 1.0 / f64::from(names);
    }
}

/// The directory being read, and the way back from it.
struct Trail {
    current: Dir,
    open: Vec<Dir>,
    closed: Vec<Bookmark>,
}

impl Trail {
    fn enter(&mut self, child: OwnedFd, resume_at: i64) -> Result<()> {
        let child = Dir::new(child)?;
        if self.open.len() < OPEN_LEVELS {
            self.open.push(std::mem::replace(&mut self.current, child));
        } else {
            let stat = self.current.stat()?;
            self.closed.push(Bookmark { identity: (stat.st_dev, stat.st_ino), resume_at });
            self.current = child;
        }
        Ok(())
    }
}

struct Bookmark {
    identity: (u64, u64),
    resume_at: i64,
}

impl Bookmark {
    /// `None` if `child` has been moved, so that its `..` is some other directory.
    fn reopen(&self, child: &Dir) -> Option<Dir> {
        let parent = openat(child.fd().ok()?, c"..", DIRECTORY, Mode::empty()).ok()?;
        let stat = fstat(&parent).ok()?;
        let mut dir = Dir::new(parent).ok()?;
        dir.seek(self.resume_at).ok()?;
        ((stat.st_dev, stat.st_ino) == self.identity).then_some(dir)
    }
}

fn inspect(dir: BorrowedFd<'_>, name: &CStr) -> Result<Statx> {
    // The last two keep us from waking or waiting for whatever is mounted there.
    let flags = AtFlags::EMPTY_PATH
        | AtFlags::SYMLINK_NOFOLLOW
        | AtFlags::NO_AUTOMOUNT
        | AtFlags::STATX_DONT_SYNC;
    let wanted = StatxFlags::TYPE | StatxFlags::INO | StatxFlags::NLINK | StatxFlags::BLOCKS;
    statx(dir, name, flags, wanted)
}

fn device(stat: &Statx) -> u64 {
    makedev(stat.stx_dev_major, stat.stx_dev_minor)
}

fn is_directory(stat: &Statx) -> bool {
    FileType::from_raw_mode(stat.stx_mode.into()).is_dir()
}

fn mount_id(file: &impl AsRawFd) -> Option<u64> {
    let mut info = KernelFile::new(format!("/proc/self/fdinfo/{}", file.as_raw_fd()).into());
    info.parse(|text| fields(text, ["mnt_id:"])[0]).ok()
}
