//! The recording as it stood at one moment, read piece by piece so that a slow client costs little memory.

use std::collections::VecDeque;
use std::io;

use bytes::Bytes;
use futures::Stream;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, Take};

use super::folder::Folder;
use crate::recording::Writer;

const PIECE: usize = 16 << 10;

enum Source {
    /// It is open, so it can still be read once its part has been dropped.
    File(Take<File>),
    Memory(Bytes),
}

pub struct Download(VecDeque<Source>);

impl Download {
    pub(super) fn of(writer: &mut Writer, folder: Option<&Folder>) -> io::Result<Self> {
        let mut sources = VecDeque::new();
        for part in writer.parts() {
            if let Some(file) = folder.map_or(Ok(None), |folder| folder.read(part))? {
                let length = part.stored.min(file.metadata()?.len());
                sources.push_back(Source::File(File::from_std(file).take(length)));
            }
            sources.push_back(Source::Memory(part.unstored.clone().into()));
        }
        sources.push_back(Source::Memory(writer.closing_part()?.into()));
        Ok(Self(sources))
    }

    pub fn length(&self) -> u64 {
        let length = |source: &Source| match source {
            Source::File(file) => file.limit(),
            Source::Memory(bytes) => bytes.len() as u64,
        };
        self.0.iter().map(length).sum()
    }

    pub fn into_stream(self) -> impl Stream<Item = io::Result<Bytes>> {
        futures::stream::try_unfold(self.0, async |mut sources| {
            let piece = match sources.pop_front() {
                None => return Ok(None),
                Some(Source::Memory(bytes)) => bytes,
                Some(Source::File(mut file)) => {
                    let mut piece = Vec::with_capacity(PIECE);
                    if file.read_buf(&mut piece).await? > 0 {
                        sources.push_front(Source::File(file));
                    }
                    piece.into()
                }
            };
            Ok(Some((piece, sources)))
        })
    }
}
