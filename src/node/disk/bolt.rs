//! Reads a bbolt database that another process is writing.
//!
//! A library would take the file's lock, which containerd never gives up. Pages are copied on write,
//! so what was read is sound if no commit came meanwhile. Anything unexpected gives `None`.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

const MAGIC: u32 = 0xED0C_DAED;
const BRANCH: u16 = 1;
const LEAF: u16 = 2;
/// The size of a page's header, of an element and of a bucket's header alike.
const HEADER: usize = 16;
/// For the pages of one bucket. It also ends a loop of pages.
const MAX_BUCKET_BYTES: usize = 4 << 20;

/// A key and its value. A nested bucket is a value too.
pub type BoltEntry = (Vec<u8>, Vec<u8>);

pub struct Bolt {
    file: File,
    page_size: usize,
    commit: u64,
    root: Vec<u8>,
}

impl Bolt {
    pub fn open(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        let page_size = u32::from_ne_bytes(field(&meta(&file, 0)?, 24)?) as usize;
        let (commit, root) = latest(&file, page_size).filter(|_| page_size >= 512)?;
        Some(Self { file, page_size, commit, root })
    }

    pub fn is_unchanged(&self) -> bool {
        latest(&self.file, self.page_size).is_some_and(|(commit, _)| commit == self.commit)
    }

    /// The entries of the bucket at `path` from the top.
    pub fn list(&self, path: &[&str]) -> Option<Vec<BoltEntry>> {
        self.entries(&self.get(&self.root, path)?)
    }

    /// The value at `path` below a bucket.
    pub fn get(&self, bucket: &[u8], path: &[&str]) -> Option<Vec<u8>> {
        path.iter().try_fold(bucket.to_vec(), |bucket, name| {
            Some(self.entries(&bucket)?.into_iter().find(|(key, _)| key == name.as_bytes())?.1)
        })
    }

    fn entries(&self, bucket: &[u8]) -> Option<Vec<BoltEntry>> {
        let (mut entries, mut pending, mut budget) = (Vec::new(), Vec::new(), MAX_BUCKET_BYTES);
        let mut page = match u64::from_ne_bytes(field(bucket, 0)?) {
            // A small bucket lies inside its parent.
            0 => bucket.get(HEADER..)?.to_vec(),
            id => self.page(id, &mut budget)?,
        };
        loop {
            let kind = u16::from_ne_bytes(field(&page, 8)?);
            for index in 0..usize::from(u16::from_ne_bytes(field(&page, 10)?)) {
                let element = page.get(HEADER * (index + 1)..)?;
                let size = |at| Some(u32::from_ne_bytes(field(element, at)?) as usize);
                match kind {
                    BRANCH => pending.push(u64::from_ne_bytes(field(element, 8)?)),
                    LEAF => {
                        let (key, rest) = element.get(size(4)?..)?.split_at_checked(size(8)?)?;
                        let value = rest.get(..size(12)?)?;
                        budget = budget.checked_sub(key.len() + value.len())?;
                        entries.push((key.to_vec(), value.to_vec()));
                    }
                    _ => return None,
                }
            }
            let Some(next) = pending.pop() else { return Some(entries) };
            page = self.page(next, &mut budget)?;
        }
    }

    fn page(&self, id: u64, budget: &mut usize) -> Option<Vec<u8>> {
        let offset = id.checked_mul(self.page_size as u64)?;
        let mut header = [0; HEADER];
        self.file.read_exact_at(&mut header, offset).ok()?;
        let pages = u32::from_ne_bytes(field(&header, 12)?) as usize + 1;
        let length = pages.checked_mul(self.page_size)?;
        *budget = budget.checked_sub(length)?;
        let mut page = vec![0; length];
        self.file.read_exact_at(&mut page, offset).ok()?;
        Some(page)
    }
}

/// The first two pages take turns to hold the last commit's number and top bucket.
fn latest(file: &File, page_size: usize) -> Option<(u64, Vec<u8>)> {
    let commits = [0, page_size as u64].into_iter().filter_map(|offset| {
        let meta = meta(file, offset)?;
        Some((u64::from_ne_bytes(field(&meta, 64)?), field::<HEADER>(&meta, 32)?.to_vec()))
    });
    commits.max()
}

fn meta(file: &File, offset: u64) -> Option<[u8; 72]> {
    let mut meta = [0; 72];
    file.read_exact_at(&mut meta, offset).ok()?;
    (u32::from_ne_bytes(field(&meta, 16)?) == MAGIC).then_some(meta)
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}
