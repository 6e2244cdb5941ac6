//! The thread for the writes that may block.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

/// `u64::MAX` is no limit. Linux 6.16 and later do not reclaim under `O_NONBLOCK`.
pub fn write_high(dir: &Path, bytes: u64) -> io::Result<()> {
    let text = if bytes == u64::MAX { "max".into() } else { bytes.to_string() };
    let mut options = OpenOptions::new();
    let file = options.write(true).truncate(true).custom_flags(libc::O_NONBLOCK);
    file.open(dir.join("memory.high"))?.write_all(text.as_bytes())
}

#[derive(Default)]
struct PendingWrites {
    waiting: BTreeMap<PathBuf, u64>,
    under_way: Option<PathBuf>,
    error: Option<(PathBuf, io::Error)>,
}

pub struct Lowering {
    queue: Arc<Mutex<PendingWrites>>,
    wake: mpsc::Sender<()>,
}

fn locked(queue: &Mutex<PendingWrites>) -> MutexGuard<'_, PendingWrites> {
    queue.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Lowering {
    pub fn start() -> io::Result<Self> {
        let (queue, (wake, woken)) = (Arc::<Mutex<PendingWrites>>::default(), mpsc::channel());
        let shared = Arc::clone(&queue);
        std::thread::Builder::new().name("throttle-write".into()).spawn(move || {
            for () in woken {
                let mut queue = locked(&shared);
                let Some((dir, bytes)) = queue.waiting.pop_first() else { continue };
                queue.under_way = Some(dir.clone());
                drop(queue);
                let error = write_high(&dir, bytes).err();
                let mut queue = locked(&shared);
                (queue.under_way, queue.error) = (None, error.map(|error| (dir, error)));
            }
        })?;
        Ok(Self { queue, wake })
    }

    pub fn write(&self, dir: &Path, bytes: u64) {
        if locked(&self.queue).waiting.insert(dir.into(), bytes).is_none() {
            let _ = self.wake.send(());
        }
    }

    /// Whether no write to the cgroup can still take effect.
    pub fn cancel(&self, dir: &Path) -> bool {
        let mut queue = locked(&self.queue);
        queue.waiting.remove(dir);
        queue.under_way.as_deref() != Some(dir)
    }

    pub fn take_error(&self) -> Option<(PathBuf, io::Error)> {
        locked(&self.queue).error.take()
    }
}
