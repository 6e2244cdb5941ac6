//! One file for each part of the recording, in a folder of `--state-dir`.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

use crate::model::Moment;
use crate::recording::{Part, PartName};

const FOLDER: &str = "recording.v1";
/// The kernel's boot id: times from another boot mean nothing.
const BOOT: &str = "boot";
/// A disk with less is under pressure, whatever the policy says.
const LEAST_FREE_BYTES: u64 = 64 << 20;

pub struct Folder {
    path: PathBuf,
    /// The names that the files have. Those of their parts may have changed since.
    files: Vec<PartName>,
}

fn is_same_part(a: PartName, b: PartName) -> bool {
    (a.began, a.detail()) == (b.began, b.detail())
}

impl Folder {
    /// With the parts that earlier runs have left.
    pub fn open(state_dir: &Path, boot: &str) -> io::Result<(Self, Vec<Part>)> {
        let path = state_dir.join(FOLDER);
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        let is_same_boot = fs::read_to_string(path.join(BOOT)).is_ok_and(|it| it == boot);
        let mut parts = Vec::new();
        for file in fs::read_dir(&path)? {
            let file = file?;
            match file.file_name().to_string_lossy().parse::<PartName>() {
                Ok(name) if is_same_boot && name.began <= Moment::now() => {
                    parts.push(Part { name, stored: file.metadata()?.len(), unstored: Vec::new() });
                }
                Ok(_) => fs::remove_file(file.path())?,
                Err(()) => {}
            }
        }
        if !is_same_boot {
            fs::write(path.join(BOOT), boot)?;
        }
        Ok((Self { path, files: parts.iter().map(|part| part.name).collect() }, parts))
    }

    /// Makes the files those of `parts`. While their disk is short of room, it only deletes.
    pub fn store(&mut self, parts: &mut [Part], is_disk_short: bool) -> io::Result<()> {
        let is_dropped = |file: &mut PartName| !parts.iter().any(|it| is_same_part(it.name, *file));
        for file in Vec::from_iter(self.files.extract_if(.., is_dropped)) {
            unless_gone(fs::remove_file(self.path_of(file)))?;
        }
        let disk = rustix::fs::statfs(&self.path)?;
        let is_in_memory = disk.f_type == libc::TMPFS_MAGIC;
        if !is_in_memory
            && (is_disk_short
                || disk.f_bavail.saturating_mul(disk.f_bsize as u64) < LEAST_FREE_BYTES)
        {
            return Ok(());
        }
        parts.iter_mut().try_for_each(|part| self.store_part(part))
    }

    fn store_part(&mut self, part: &mut Part) -> io::Result<()> {
        let path = self.path_of(part.name);
        match self.files.iter().position(|file| is_same_part(*file, part.name)) {
            Some(index) if self.files[index] != part.name => {
                unless_gone(fs::rename(self.path_of(self.files[index]), &path))?;
                self.files[index] = part.name;
            }
            Some(_) => {}
            None => self.files.push(part.name),
        }
        if !part.unstored.is_empty() {
            // At its place and not at the end, so that a write which failed halfway is written over.
            let file = OpenOptions::new().write(true).create(true).truncate(false).open(path)?;
            file.write_all_at(&part.unstored, part.stored)?;
            part.stored += std::mem::take(&mut part.unstored).len() as u64;
        }
        Ok(())
    }

    /// `None` if nothing of the part is stored.
    pub fn read(&self, part: &Part) -> io::Result<Option<File>> {
        let file = self.files.iter().find(|file| is_same_part(**file, part.name));
        file.map_or(Ok(None), |file| unless_gone(File::open(self.path_of(*file))))
    }

    fn path_of(&self, file: PartName) -> PathBuf {
        self.path.join(file.to_string())
    }
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(name: &str, unstored: &str) -> Part {
        Part { name: name.parse().unwrap(), stored: 0, unstored: unstored.into() }
    }

    fn files(dir: &Path) -> Vec<(String, String)> {
        let all = fs::read_dir(dir.join(FOLDER))
            .unwrap()
            .map(Result::unwrap)
            .filter(|it| it.file_name() != BOOT);
        let read = |it: fs::DirEntry| {
            let name = it.file_name().to_string_lossy().trim_start_matches('0').to_owned();
            (name, fs::read_to_string(it.path()).unwrap())
        };
        std::collections::BTreeSet::from_iter(all.map(read)).into_iter().collect()
    }

    #[test]
    fn the_files_follow_the_parts_and_last_for_one_boot() {
        let dir = tempfile::tempdir().unwrap();
        let (mut folder, _) = Folder::open(dir.path(), "first").unwrap();
        let mut parts = [part("1.calm", "a"), part("2.calm", "b")];
        folder.store(&mut parts, false).unwrap();
        parts[1] = Part { stored: 1, ..part("2.victim", "c") };
        folder.store(&mut parts[1..], false).unwrap();
        assert_eq!(files(dir.path()), [("2.victim".into(), "bc".into())]);

        let (_, left) = Folder::open(dir.path(), "first").unwrap();
        assert_eq!(
            Vec::from_iter(left.iter().map(|it| (it.name, it.stored))),
            [(parts[1].name, 2)]
        );
        assert!(
            Folder::open(dir.path(), "second").unwrap().1.is_empty()
                && files(dir.path()).is_empty()
        );
    }

    #[test]
    fn nothing_is_written_to_a_disk_under_pressure_and_nothing_is_lost() {
        // Beside the test's own program, since /tmp may be in memory.
        let dir = tempfile::tempdir_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap();
        let (mut folder, _) = Folder::open(dir.path(), "boot").unwrap();
        let mut parts = [part("1.calm", "a")];
        folder.store(&mut parts, true).unwrap();
        assert_eq!(files(dir.path()), []);
        folder.store(&mut parts, false).unwrap();
        assert_eq!(files(dir.path()), [("1.calm".into(), "a".into())]);
    }
}
