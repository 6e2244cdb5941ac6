//! A part is one line of text, and then one DEFLATE stream that is cut into checked blocks. A block can
//! be read as soon as it is written, so a part needs no ending.

use std::io::{self, BufWriter, Read, Write};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;

/// A change that an older or newer reader cannot follow needs a new number, and a reader for this one.
pub const FIRST_LINE: &[u8] = b"bailiff-recording 1\n";
/// The same without the version.
pub const FORMAT_NAME: &[u8] = b"bailiff-recording ";
/// Higher levels save 3% of the bytes for twice the time.
const LEVEL: Compression = Compression::new(3);

pub struct BlockWriter {
    stream: BufWriter<DeflateEncoder<Vec<u8>>>,
    is_begun: bool,
    has_news: bool,
}

impl BlockWriter {
    pub fn new() -> Self {
        let stream = BufWriter::new(DeflateEncoder::new(Vec::new(), LEVEL));
        Self { stream, is_begun: false, has_news: false }
    }

    pub fn stream(&mut self) -> &mut impl Write {
        self.has_news = true;
        &mut self.stream
    }

    /// Appends all that was written since the last block, if anything was.
    pub fn end_block(&mut self, part: &mut Vec<u8>) -> io::Result<()> {
        if !std::mem::take(&mut self.has_news) {
            return Ok(());
        }
        self.stream.flush()?;
        let block = std::mem::take(self.stream.get_mut().get_mut());
        if !std::mem::replace(&mut self.is_begun, true) {
            part.extend(FIRST_LINE);
        }
        part.extend(u32::try_from(block.len()).map_err(io::Error::other)?.to_le_bytes());
        part.extend(crc32fast::hash(&block).to_le_bytes());
        part.extend(block);
        Ok(())
    }
}

/// The good blocks at the start of `bytes`, joined, and how many bytes they take there.
pub fn good_blocks(bytes: &[u8]) -> (Vec<u8>, usize) {
    let (mut stream, mut rest) = (Vec::new(), bytes);
    while let Some((block, after)) = first_block(rest) {
        stream.extend(block);
        rest = after;
    }
    (stream, bytes.len() - rest.len())
}

fn first_block(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let (block, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    // A run of zeros, as a crash leaves in a file, would pass for empty blocks.
    (!block.is_empty() && crc32fast::hash(block) == u32::from_le_bytes(*checksum))
        .then_some((block, rest))
}

/// `None` if it holds more than `limit` bytes.
pub fn inflate(stream: &[u8], limit: usize) -> Option<Vec<u8>> {
    let mut entries = Vec::new();
    // The stream has no final block, which the decoder takes for an error once it has given all the rest.
    let _ = DeflateDecoder::new(stream).take(limit as u64 + 1).read_to_end(&mut entries);
    (entries.len() <= limit).then_some(entries)
}
