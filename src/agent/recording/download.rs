//! The recording as it stood at one moment, read piece by piece so that a slow client costs little memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Cursor, Read};

use super::folder::Folder;
use crate::recording::Writer;

const PIECE: u64 = 16 << 10;

/// Its files are open, so a part can still be read once it has been dropped. They are read on the
/// caller's thread, since no other can be started once PIDs have run out.
#[derive(Default)]
pub struct Download {
    sources: VecDeque<Box<dyn Read + Send>>,
    pub length: u64,
}

impl Download {
    pub(super) fn of(writer: &mut Writer, folder: Option<&Folder>) -> io::Result<Self> {
        let mut download = Self::default();
        for part in writer.parts() {
            if let Some(file) = folder.map_or(Ok(None), |folder| folder.read(part))? {
                download.add_file(file, part.stored)?;
            }
            download.add_bytes(part.unstored.clone());
        }
        download.add_bytes(writer.closing_part()?);
        Ok(download)
    }

    fn add_file(&mut self, file: File, stored: u64) -> io::Result<()> {
        let length = stored.min(file.metadata()?.len());
        self.length += length;
        self.sources.push_back(Box::new(file.take(length)));
        Ok(())
    }

    fn add_bytes(&mut self, bytes: Vec<u8>) {
        self.length += bytes.len() as u64;
        self.sources.push_back(Box::new(Cursor::new(bytes)));
    }
}

impl Iterator for Download {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut piece = Vec::new();
        loop {
            match self.sources.front_mut()?.take(PIECE).read_to_end(&mut piece) {
                Ok(0) => drop(self.sources.pop_front()),
                read => return Some(read.map(|_| piece)),
            }
        }
    }
}
