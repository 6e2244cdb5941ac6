//! Finds the sockets in the plugin directory. Nothing there is ever removed: a plugin would not notice.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Directories below the plugin directory.
const MAX_DEPTH: usize = 2;
/// In each directory, so that one plugin's flood of files hides no other's socket.
const MAX_ENTRIES: usize = 256;
/// In one scan.
const MAX_DIRECTORIES: usize = 64;
const MAX_SOCKETS: usize = 128;

/// One socket file. Another at the same path is a different one. They sort oldest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SocketFile {
    made: (i64, i64),
    inode: u64,
    pub path: PathBuf,
}

impl SocketFile {
    /// Follows no link, so that a plugin cannot aim the agent at some other program's socket.
    pub fn at(path: &Path) -> Option<Self> {
        Self::from_metadata(path, &fs::symlink_metadata(path).ok()?)
    }

    fn from_metadata(path: &Path, file: &Metadata) -> Option<Self> {
        let made = (file.mtime(), file.mtime_nsec());
        file.file_type().is_socket().then(|| Self { made, inode: file.ino(), path: path.into() })
    }
}

#[derive(Debug, Default)]
pub struct DirectoryScan {
    pub sockets: BTreeSet<SocketFile>,
    /// The first reason why some may have been missed.
    pub problem: Option<String>,
}

/// The `known` sockets are looked for by name, so no limit ever drops one.
pub fn scan<'a>(root: &Path, known: impl Iterator<Item = &'a SocketFile>) -> DirectoryScan {
    let mut sockets: BTreeSet<_> =
        known.filter_map(|socket| SocketFile::at(&socket.path)).collect();
    let mut problems = Vec::new();
    let mut directories = vec![(root.to_owned(), 0)];
    let mut next = 0;
    while let Some((directory, depth)) = directories.get(next).cloned() {
        next += 1;
        let mut entries = match fs::read_dir(&directory) {
            Ok(entries) => entries.flatten(),
            // The first plugin may be the one to make it.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
            Err(error) => {
                problems.push(format!("cannot read {}: {error}", directory.display()));
                continue;
            }
        };
        for entry in entries.by_ref().take(MAX_ENTRIES) {
            let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            let Some(file) = entry.metadata().ok().filter(|_| !hidden) else { continue };
            if file.is_dir() && depth < MAX_DEPTH {
                if directories.len() < MAX_DIRECTORIES {
                    directories.push((entry.path(), depth + 1));
                } else {
                    problems.push(format!("more than {MAX_DIRECTORIES} directories"));
                }
            } else if let Some(socket) = SocketFile::from_metadata(&entry.path(), &file) {
                if sockets.len() < MAX_SOCKETS {
                    sockets.insert(socket);
                } else if !sockets.contains(&socket) {
                    problems.push(format!("more than {MAX_SOCKETS} sockets"));
                }
            }
        }
        if entries.next().is_some() {
            problems.push(format!("more than {MAX_ENTRIES} files in {}", directory.display()));
        }
    }
    DirectoryScan { sockets, problem: problems.into_iter().next() }
}
