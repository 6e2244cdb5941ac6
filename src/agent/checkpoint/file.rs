//! The checkpoint's two files. Each is one JSON object, and is replaced whole by a rename.

use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::decide::State;
use crate::model::Moment;

/// A change that an older or newer agent cannot read needs a new name, and a migration from this one.
pub const STATE: &str = "state.v1";
pub const HISTORY: &str = "history.v1";
/// Many times what a full node needs.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct CheckpointFile<T> {
    /// The kernel's boot id: times from another boot mean nothing.
    pub boot: String,
    pub saved: Moment,
    pub contents: T,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredState {
    /// The agent was told to stop, and did.
    pub stopped: bool,
    /// The flag that the stored policy was worked out under.
    pub suggest_only: bool,
    pub engine: State,
}

/// `None` if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Option<CheckpointFile<T>>> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => Ok(Some(serde_json::from_reader(BufReader::new(file?.take(MAX_BYTES)))?)),
    }
}

pub fn write<T: Serialize>(path: &Path, stored: &CheckpointFile<T>) -> io::Result<()> {
    let draft = path.with_extension("new");
    let file =
        OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    let mut writer = BufWriter::new(file);
    serde_json::to_writer(&mut writer, stored)?;
    writer.flush()?;
    std::fs::rename(draft, path)
}
