//! Small kernel files, read again and again.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use crate::model::{Stall, one_line};

/// The longest of these files, `memory.stat`, has about 2 KiB.
const MAX_BYTES: usize = 8192;

/// The process's limit on open files, as far as we care to use it.
pub static OPEN_FILE_LIMIT: LazyLock<usize> =
    LazyLock::new(|| getrlimit(Resource::Nofile).current.map_or(4096, |n| n.min(4096) as usize));

static HELD_FILES: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", one_line(&path.to_string_lossy()))]
pub struct ReadError {
    path: PathBuf,
    cause: io::Error,
}

impl ReadError {
    pub fn new(path: &Path, cause: impl Into<io::Error>) -> Self {
        Self { path: path.into(), cause: cause.into() }
    }

    /// A file that is open when its cgroup is removed answers ENODEV.
    pub fn is_gone(&self) -> bool {
        matches!(Errno::from_io_error(&self.cause), Some(Errno::NOENT | Errno::NODEV))
    }
}

/// What could not be read. The same fault gives the same text each time.
#[derive(Default)]
pub struct Problems(BTreeSet<String>);

impl Problems {
    pub fn add(&mut self, problem: String) {
        self.0.insert(problem);
    }

    /// The value, or else a note of what is `lost` without it.
    pub fn check<T>(&mut self, lost: &str, result: Result<T, ReadError>) -> Option<T> {
        result.map_err(|error| self.add(format!("{lost}: {error}"))).ok()
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.iter().cloned().collect()
    }
}

/// A descriptor that stays open, which makes a read several times cheaper and spares it the
/// allocations of `open` when memory is short. At most half the limit is used this way.
struct Held(File);

impl Held {
    fn new(file: File) -> Option<Self> {
        const PROC_CGROUP_CGROUP2: [i128; 3] = [0x9fa0, 0x0027_e0eb, 0x6367_7270];
        // On other filesystems a descriptor would go on showing a file that has been replaced.
        let magic = i128::from(rustix::fs::fstatfs(&file).ok()?.f_type);
        if !PROC_CGROUP_CGROUP2.contains(&magic) || HELD_FILES.load(Relaxed) >= *OPEN_FILE_LIMIT / 2
        {
            return None;
        }
        HELD_FILES.fetch_add(1, Relaxed);
        Some(Self(file))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD_FILES.fetch_sub(1, Relaxed);
    }
}

/// A file that the kernel hands over whole in one read.
pub struct KernelFile {
    path: PathBuf,
    held: Option<Held>,
}

impl KernelFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, held: None }
    }

    pub fn parse<T>(&mut self, parse: impl FnOnce(&str) -> Option<T>) -> Result<T, ReadError> {
        let mut buffer = [0; MAX_BYTES];
        let length = self.read(&mut buffer).map_err(|cause| ReadError::new(&self.path, cause))?;
        let text = str::from_utf8(&buffer[..length]).ok().filter(|_| length < MAX_BYTES);
        text.and_then(parse)
            .ok_or_else(|| ReadError::new(&self.path, io::Error::other("unexpected contents")))
    }

    pub fn number(&mut self) -> Result<u64, ReadError> {
        self.parse(|text| text.trim().parse().ok())
    }

    /// `None` is unlimited, which cgroup v1 writes as a number near 2^63.
    pub fn limit(&mut self) -> Result<Option<u64>, ReadError> {
        self.parse(|text| match text.trim() {
            "max" => Some(None),
            number => number.parse().ok().map(|limit| (limit < 1 << 62).then_some(limit)),
        })
    }

    /// The `full` line of a PSI file. procfs's parser allocates, and panics on a short line.
    pub fn stall(&mut self) -> Result<Stall, ReadError> {
        self.parse(|text| {
            let line = text.lines().find_map(|line| line.strip_prefix("full "))?;
            let value = |key| line.split(' ').find_map(|pair| pair.strip_prefix(key));
            let avg10: f32 = value("avg10=")?.parse().ok()?;
            let total = Duration::from_micros(value("total=")?.parse().ok()?);
            (0.0..=100.0).contains(&avg10).then_some(Stall { avg10, total })
        })
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(Ok(length)) = self.held.as_ref().map(|held| held.0.read_at(buffer, 0)) {
            return Ok(length);
        }
        // A removed cgroup may have been made again under the same name.
        self.held = None;
        let file = File::open(&self.path)?;
        let length = file.read_at(buffer, 0)?;
        self.held = Held::new(file);
        Ok(length)
    }
}

/// The numbers after `keys` in lines such as `anon 4096` or `MemFree: 12 kB`.
pub fn fields<const N: usize>(text: &str, keys: [&str; N]) -> [Option<u64>; N] {
    let mut values = [None; N];
    for line in text.lines() {
        let end = line.bytes().position(|byte| byte == b' ' || byte == b'\t');
        let Some((key, rest)) = end.and_then(|end| line.split_at_checked(end)) else { continue };
        if let Some(index) = keys.iter().position(|wanted| *wanted == key) {
            values[index] = rest.split_ascii_whitespace().next().and_then(|word| word.parse().ok());
            if values.iter().all(Option::is_some) {
                break;
            }
        }
    }
    values
}

/// As `fields`, for procfs's sizes in kB.
pub fn sizes<const N: usize>(text: &str, keys: [&str; N]) -> [Option<u64>; N] {
    fields(text, keys).map(|kib| kib?.checked_mul(1024))
}

/// The names of the directories in `dir`, without symlinks.
pub fn subdirectories(dir: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().map_while(Result::ok);
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .filter_map(|entry| entry.file_name().into_string().ok())
}

/// The directory of each process below a procfs root.
pub fn process_directories(proc: &Path) -> impl Iterator<Item = PathBuf> {
    subdirectories(proc).filter(|name| name.parse::<u32>().is_ok()).map(|name| proc.join(name))
}
