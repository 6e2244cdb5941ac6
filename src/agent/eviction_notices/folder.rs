//! Keeps Katalyst's files: `ROOT/<name>@@__@@<namespace>/soft_eviction_notify`.
//!
//! A pod may be able to write anything below the root. So each step is taken from an open folder and
//! follows no link, and the only files that are opened are those that have just been created.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use rustix::fs::{AtFlags, Dir, Mode, OFlags, fchmod, mkdirat, openat, renameat, unlinkat};
use rustix::io::Errno;

use super::text;
use crate::agent::control::StandingNotices;
use crate::model::{EvictionNotice, Order, Pod};

pub const TIME_FILE: &str = "soft_eviction_notify";
pub const DETAILS_FILE: &str = "eviction_notice.json";
pub const NEW_FILE: &str = ".eviction_notice.new";
const SEPARATOR: &str = "@@__@@";
/// A namesake may have mounted the folder before the agent hears of it, and would never see a new one.
pub const UNUSED_FOR: Duration = Duration::from_mins(10);
/// Far more than a node has pods. A root that is full of other entries must not hold up the next notice.
const MOST_LISTED: usize = 4096;

const AS_FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);
const FOLDER_MODE: Mode = Mode::from_raw_mode(0o755);
const FILE_MODE: Mode = Mode::from_raw_mode(0o644);

#[derive(Debug, thiserror::Error)]
#[error("cannot keep the eviction notices in {}: {error}", path.display())]
pub struct FolderFault {
    /// The one whose notice could not be written, if it is that.
    pub order: Option<Arc<Order>>,
    pub path: PathBuf,
    pub error: io::Error,
}

pub struct NoticeFolder {
    root: PathBuf,
    started: Instant,
    /// The folders that may hold a notice.
    written: BTreeSet<String>,
    unused_since: BTreeMap<String, Instant>,
    /// The faults of the last pass, by path and order.
    reported: BTreeSet<(PathBuf, Option<u64>)>,
}

impl NoticeFolder {
    pub fn new(root: PathBuf) -> Self {
        let (written, unused_since, reported) = Default::default();
        Self { root, started: Instant::now(), written, unused_since, reported }
    }

    /// Writes the notices that stand and removes all others. Gives the faults that are new.
    pub fn sync(&mut self, standing: &StandingNotices, now: Instant) -> Vec<FolderFault> {
        let notices = standing.for_channel(|it| it.file);
        let mut faults = match self.open_root() {
            Ok(root) => self.sync_in(&root, &notices, standing, now),
            Err(errno) => {
                let orders = notices.iter().map(|it| Some(&it.order)).chain([None]);
                orders.map(|order| self.fault(order, "", errno.into())).collect()
            }
        };
        let key = |it: &FolderFault| (it.path.clone(), it.order.as_ref().map(|order| order.id));
        let known = std::mem::replace(&mut self.reported, faults.iter().map(key).collect());
        faults.retain(|fault| !known.contains(&key(fault)));
        faults
    }

    fn open_root(&self) -> Result<OwnedFd, Errno> {
        // If this fails, so does the next step, which says why.
        let _ = std::fs::create_dir_all(&self.root);
        rustix::fs::open(&self.root, AS_FOLDER, Mode::empty())
    }

    fn fault(&self, order: Option<&Arc<Order>>, folder: &str, error: io::Error) -> FolderFault {
        FolderFault { order: order.cloned(), path: self.root.join(folder), error }
    }

    fn sync_in(
        &mut self,
        root: &OwnedFd,
        notices: &[&EvictionNotice],
        standing: &StandingNotices,
        now: Instant,
    ) -> Vec<FolderFault> {
        let (mut faults, mut idle) = (Vec::new(), std::mem::take(&mut self.written));
        for notice in notices {
            let name = folder_name(&notice.order.pod);
            if let Err(error) = self.write(root, &name, notice) {
                faults.push(self.fault(Some(&notice.order), &name, error));
            }
            self.written.insert(name);
        }
        let pods = || standing.pods.iter().flat_map(|pods| pods.values());
        // Ahead of any notice, for a hostPath of the type Directory.
        for pod in pods().filter(|pod| pod.is_staying() && pod.notice_channels().file) {
            let name = folder_name(pod);
            if let Err(error) = make_folder(root, &name) {
                faults.push(self.fault(None, &name, error.into()));
            }
            idle.insert(name);
        }
        match list(root) {
            Ok(names) => idle.extend(names),
            Err(error) => faults.push(self.fault(None, "", error.into())),
        }
        idle.retain(|name| !self.written.contains(name));
        for name in &idle {
            if let Err(error) = clear(root, name) {
                faults.push(self.fault(None, name, error.into()));
            }
        }
        if standing.pods.is_some() {
            let in_use = BTreeSet::from_iter(pods().map(|pod| folder_name(pod)));
            self.remove_unused(root, &idle - &in_use, now);
        }
        faults
    }

    fn write(&self, root: &OwnedFd, name: &str, notice: &EvictionNotice) -> io::Result<()> {
        let folder = make_folder(root, name)?;
        // The details come first, for a pod that waits for the other file.
        let details = replace(&folder, DETAILS_FILE, &(text::details(notice) + "\n"));
        let time = text::go_time(Timestamp::now(), self.started.elapsed());
        replace(&folder, TIME_FILE, &time).and(details)
    }

    fn remove_unused(&mut self, root: &OwnedFd, unused: BTreeSet<String>, now: Instant) {
        self.unused_since.retain(|name, _| unused.contains(name));
        for name in unused {
            let since = *self.unused_since.entry(name.clone()).or_insert(now);
            // It fails on a folder in which a pod has left files, such as a heap dump.
            if now >= since + UNUSED_FOR && unlinkat(root, &name, AtFlags::REMOVEDIR).is_ok() {
                self.unused_since.remove(&name);
            }
        }
    }
}

/// The API server allows no slash in either part.
pub fn folder_name(pod: &Pod) -> String {
    format!("{}{SEPARATOR}{}", pod.id.name, pod.id.namespace)
}

fn open_folder(root: &OwnedFd, name: &str) -> Result<OwnedFd, Errno> {
    openat(root, name, AS_FOLDER | OFlags::NOFOLLOW, Mode::empty())
}

/// A folder that exists is kept, since a pod may have mounted it. Anything else of that name is replaced.
fn make_folder(root: &OwnedFd, name: &str) -> Result<OwnedFd, Errno> {
    match open_folder(root, name) {
        Err(Errno::NOENT) => {}
        Err(Errno::NOTDIR | Errno::LOOP) => unlinkat(root, name, AtFlags::empty())?,
        opened => return opened,
    }
    match mkdirat(root, name, FOLDER_MODE) {
        // The kubelet was faster.
        Err(Errno::EXIST) => open_folder(root, name),
        made => {
            let folder = made.and_then(|()| open_folder(root, name))?;
            fchmod(&folder, FOLDER_MODE).map(|()| folder)
        }
    }
}

/// A reader finds the old text or the new one, and never a part.
fn replace(folder: &OwnedFd, name: &str, text: &str) -> io::Result<()> {
    remove(folder, NEW_FILE)?;
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut file = File::from(openat(folder, NEW_FILE, flags, FILE_MODE)?);
    fchmod(&file, FILE_MODE)?;
    file.write_all(text.as_bytes())?;
    let rename = || renameat(folder, NEW_FILE, folder, name);
    Ok(match rename() {
        Err(Errno::ISDIR) => remove(folder, name).and_then(|()| rename()),
        renamed => renamed,
    }?)
}

/// Removes a link and not its target, and a folder only if it is empty.
fn remove(folder: &OwnedFd, name: &str) -> Result<(), Errno> {
    match unlinkat(folder, name, AtFlags::empty()) {
        Err(Errno::NOENT) => Ok(()),
        Err(Errno::ISDIR) => unlinkat(folder, name, AtFlags::REMOVEDIR),
        removed => removed,
    }
}

fn clear(root: &OwnedFd, name: &str) -> Result<(), Errno> {
    match open_folder(root, name) {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(()),
        opened => {
            let folder = opened?;
            let removals = [TIME_FILE, DETAILS_FILE, NEW_FILE].map(|file| remove(&folder, file));
            removals.into_iter().collect()
        }
    }
}

fn list(root: &OwnedFd) -> Result<Vec<String>, Errno> {
    let entries = Dir::read_from(root)?.take(MOST_LISTED).collect::<Result<Vec<_>, _>>()?;
    let names = entries.iter().filter_map(|entry| entry.file_name().to_str().ok());
    Ok(names.filter(|name| name.contains(SEPARATOR)).map(String::from).collect())
}
