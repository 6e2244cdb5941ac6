//! Brings the cgroups in line with what is wanted, each with an entry in the journal first.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::CgroupHigh;
use super::lowering::{Lowering, write_high};
use crate::node::file::{KernelFile, subdirectories};
use crate::node::layout::container_id;

const JOURNAL: &str = "throttles.v1";

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct HighWriteError {
    path: PathBuf,
    cause: io::Error,
}

struct Changed {
    /// What it had before. `u64::MAX` is no limit.
    own: u64,
    /// As last read.
    current: u64,
    /// What we have written since, or may still write.
    written: Vec<u64>,
    /// No write of ours was under way when it was read.
    is_settled: bool,
    high: KernelFile,
    usage: KernelFile,
}

impl Changed {
    fn new(dir: &Path, own: u64) -> Self {
        let [mut high, usage] =
            ["memory.high", "memory.current"].map(|name| KernelFile::new(dir.join(name)));
        let current = read(&mut high).unwrap_or(own);
        Self { own, current, written: Vec::new(), is_settled: true, high, usage }
    }
}

fn read(high: &mut KernelFile) -> Option<u64> {
    Some(high.limit().ok()?.unwrap_or(u64::MAX))
}

pub struct Keeper {
    journal: PathBuf,
    /// What the journal holds: by cgroup, its own value.
    saved: BTreeMap<PathBuf, u64>,
    changed: BTreeMap<PathBuf, Changed>,
    lowering: Lowering,
}

impl Keeper {
    pub fn open(state_dir: &Path) -> io::Result<Self> {
        let journal = state_dir.join(JOURNAL);
        let read = std::fs::read(&journal).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        let saved: BTreeMap<PathBuf, u64> = read.unwrap_or_else(|error| {
            // An agent that does not start would leave the node unguarded as well.
            if error.kind() != io::ErrorKind::NotFound {
                tracing::warn!(
                    "cannot read {}, so no earlier throttle is lifted: {error}",
                    journal.display()
                );
            }
            BTreeMap::new()
        });
        let changed =
            saved.iter().map(|(dir, own)| (dir.clone(), Changed::new(dir, *own))).collect();
        Ok(Self { journal, saved, changed, lowering: Lowering::start()? })
    }

    /// Whether a cgroup is being slowed or written, so that it should be looked at again soon.
    pub fn keep(&mut self, wanted: &[CgroupHigh]) -> Result<bool, HighWriteError> {
        let mut is_urgent = wanted.iter().any(|it| it.high.is_slowing);
        let wanted: BTreeMap<_, _> =
            wanted.iter().filter_map(|it| Some((self.dir_of(it)?, it.high.bytes))).collect();
        for dir in wanted.keys().filter(|dir| !self.changed.contains_key(*dir)).collect::<Vec<_>>()
        {
            let fresh = Changed::new(dir, u64::MAX);
            self.changed.insert(dir.clone(), Changed { own: fresh.current, ..fresh });
        }
        self.changed.retain(|dir, it| {
            it.is_settled = self.lowering.cancel(dir);
            let Some(current) = read(&mut it.high) else { return false };
            // Someone else has written it, so that is its own value now.
            if current != it.current && !it.written.contains(&current) {
                it.own = current;
            }
            it.current = current;
            it.written.retain(|_| !it.is_settled);
            true
        });
        let saved = self.save();

        let mut failure = self.lowering.take_error();
        self.changed.retain(|dir, it| {
            let bytes = wanted.get(dir).filter(|_| saved.is_ok() || self.saved.contains_key(dir));
            let target = bytes.map_or(it.own, |bytes| it.own.min(*bytes));
            let usage = it.usage.number().unwrap_or(0);
            let mut is_written = it.current == target;
            if !is_written && bytes.is_some() && target < usage {
                self.lowering.write(dir, target);
            } else if !is_written {
                let error = write_high(dir, target).err();
                is_written = error.is_none();
                failure = failure.take().or(error.map(|error| (dir.clone(), error)));
            }
            if !it.written.contains(&target) {
                it.written.push(target);
            }
            is_urgent |= !it.is_settled;
            bytes.is_some() || !it.is_settled || !is_written
        });
        let failure = failure.filter(|(dir, _)| dir.exists());
        let written =
            failure.map(|(dir, cause)| HighWriteError { path: dir.join("memory.high"), cause });
        written.map_or(saved.and(self.save()).map(|()| is_urgent), Err)
    }

    fn dir_of(&self, wanted: &CgroupHigh) -> Option<PathBuf> {
        let Some(id) = wanted.high.container_id.as_deref() else {
            return Some(wanted.pod_dir.clone());
        };
        let is_its = |dir: &PathBuf| {
            dir.file_name().and_then(|name| container_id(name.to_str()?)) == Some(id)
        };
        let known = self.changed.range(wanted.pod_dir.clone()..).map(|(dir, _)| dir.clone());
        let listed = std::iter::once_with(|| subdirectories(&wanted.pod_dir)).flatten();
        let known = known.take_while(|dir| dir.starts_with(&wanted.pod_dir));
        known.chain(listed.map(|name| wanted.pod_dir.join(name))).find(is_its)
    }

    fn save(&mut self) -> Result<(), HighWriteError> {
        let own: BTreeMap<_, _> =
            self.changed.iter().map(|(dir, it)| (dir.clone(), it.own)).collect();
        if own != self.saved {
            let draft = self.journal.with_extension("new");
            let write = || {
                std::fs::write(&draft, serde_json::to_vec(&own)?)?;
                std::fs::rename(&draft, &self.journal)
            };
            write().map_err(|cause| HighWriteError { path: self.journal.clone(), cause })?;
            self.saved = own;
        }
        Ok(())
    }
}
