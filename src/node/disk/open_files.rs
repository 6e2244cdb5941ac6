//! Searches one pod's descriptors for deleted files.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, io};

use procfs::process::MountInfo;
use rustix::fs::{AtFlags, CWD, FileType, StatxFlags, makedev, statx};

use super::mounts::{self, MAX_CONTAINER_TABLE_BYTES};
use crate::node::file::{KernelFile, fields};

const DELETED: &[u8] = b" (deleted)";
const MAX_FILES_PER_POD: usize = 20_000;

/// The only filesystems whose files are touched. A tenant's FUSE or NFS mount might never answer.
pub struct Disks {
    /// Those that the signals are about.
    pub devices: Vec<u64>,
    /// The device below each container's overlay, by the overlay's own.
    pub overlays: HashMap<u64, u64>,
}

impl Disks {
    fn device_if_local(&self, mount: &MountInfo) -> Option<u64> {
        let device = parse_device(&mount.majmin)?;
        // Each btrfs subvolume has a device number that the mount table does not show.
        let is_local = self.devices.contains(&device)
            || self.overlays.contains_key(&device)
            || mount.fs_type == "btrfs";
        is_local.then_some(device)
    }
}

pub struct SearchedProcess {
    pub dir: PathBuf,
    /// It is in none of the containers that the API server names.
    pub is_sandbox: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId {
    pub device: u64,
    inode: u64,
}

#[derive(Default)]
pub struct OpenFile {
    pub bytes: u64,
    pub is_writable: bool,
}

#[derive(Default)]
pub struct PodFiles {
    pub files: HashMap<FileId, OpenFile>,
    pub is_unfinished: bool,
    pub was_refused: bool,
}

impl PodFiles {
    pub fn search(processes: &[SearchedProcess], disks: &Disks, deadline: Instant) -> Self {
        let mut found = Self::default();
        for process in processes {
            if let Err(error) = found.search_process(&process.dir, disks, deadline) {
                found.note_failure(&error, process.is_sandbox);
            }
            if found.is_unfinished && Instant::now() >= deadline {
                break;
            }
        }
        found
    }

    fn note_failure(&mut self, error: &io::Error, is_sandbox: bool) {
        if error.kind() == io::ErrorKind::PermissionDenied {
            // AppArmor may shield a sandbox alone, and that writes no files.
            self.was_refused |= !is_sandbox;
        } else {
            self.is_unfinished |= !has_gone(error);
        }
    }

    fn search_process(&mut self, dir: &Path, disks: &Disks, deadline: Instant) -> io::Result<()> {
        let mut table: Option<Vec<MountInfo>> = None;
        for entry in fs::read_dir(dir.join("fd"))? {
            if Instant::now() >= deadline {
                return Err(io::ErrorKind::TimedOut.into());
            }
            let entry = entry?;
            match fs::read_link(entry.path()) {
                Ok(name) if name.as_os_str().as_bytes().ends_with(DELETED) => {}
                Err(error) if !has_gone(&error) => return Err(error),
                _ => continue,
            }
            let mut info = KernelFile::new(dir.join("fdinfo").join(entry.file_name()));
            let info = info.parse(|text| Some(fields(text, ["mnt_id:", "flags:"])));
            let Ok([Some(id), flags]) = info else { continue };
            // The flags are octal, and the access mode is the low two bits of the last digit.
            let is_writable = flags.is_some_and(|flags| matches!(flags % 10 % 4, 1 | 2));
            let table = table.get_or_insert_with(|| {
                let table = mounts::read(&dir.join("mountinfo"), MAX_CONTAINER_TABLE_BYTES, "");
                table.into_iter().flatten().collect()
            });
            let mount = table.iter().find(|it| u64::try_from(it.mnt_id) == Ok(id));
            if let Some(device) = mount.and_then(|mount| disks.device_if_local(mount)) {
                self.count(&entry.path(), device, is_writable, disks)?;
            }
        }
        Ok(())
    }

    fn count(
        &mut self,
        link: &Path,
        mount_device: u64,
        is_writable: bool,
        disks: &Disks,
    ) -> io::Result<()> {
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
        if self.files.len() >= MAX_FILES_PER_POD {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let own = makedev(stat.stx_dev_major, stat.stx_dev_minor);
        let device = disks.overlays.get(&mount_device).copied().unwrap_or(own);
        if disks.devices.contains(&device) {
            let file = self.files.entry(FileId { device, inode: stat.stx_ino }).or_default();
            file.bytes = stat.stx_blocks.saturating_mul(512);
            file.is_writable |= is_writable;
        }
        Ok(())
    }
}

pub fn parse_device(text: &str) -> Option<u64> {
    let (major, minor) = text.split_once(':')?;
    Some(makedev(major.parse().ok()?, minor.parse().ok()?))
}

/// The process has exited, or closed the file.
fn has_gone(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound || error.raw_os_error() == Some(libc::ESRCH)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_no_lower_bound_and_that_of_a_sandbox_is_nothing() {
        for (errno, is_sandbox, expected) in [
            (libc::EACCES, false, (true, false)),
            (libc::EACCES, true, (false, false)),
            (libc::ETIMEDOUT, false, (false, true)),
            (libc::ESRCH, false, (false, false)),
        ] {
            let mut found = PodFiles::default();
            found.note_failure(&io::Error::from_raw_os_error(errno), is_sandbox);
            assert_eq!((found.was_refused, found.is_unfinished), expected, "{errno}");
        }
    }
}
