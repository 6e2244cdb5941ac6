//! Says when the plugin directories are worth scanning again.

use std::path::PathBuf;
use std::time::Duration;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::time::{sleep, timeout};

/// For what inotify does not tell, such as a new mount.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Falls back on polling where inotify cannot be had, as on a node that has used up its instances.
pub struct DirWatcher {
    inotify: Option<Receiver>,
    watched: Vec<i32>,
}

impl DirWatcher {
    pub fn new() -> Self {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        Self {
            inotify: inotify.and_then(|it| Receiver::from_owned_fd_unchecked(it).ok()),
            watched: Vec::new(),
        }
    }

    /// Ends with `pause`, which lets a new socket start to listen and bounds the cost of a flood of files.
    pub async fn wait(&mut self, scanned: &[PathBuf], pause: Duration) {
        if self.watch(scanned)
            && let Some(inotify) = &mut self.inotify
        {
            // Whatever it says, a scan follows.
            let _ = timeout(LONGEST_WAIT, inotify.read(&mut [0; 8192])).await;
        }
        sleep(pause).await;
    }

    /// Whether all were being watched already, so that no change since the scan can have gone unseen.
    fn watch(&mut self, directories: &[PathBuf]) -> bool {
        let Some(inotify) = &self.inotify else { return false };
        let changes =
            WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ATTRIB;
        let add = |directory| {
            inotify::add_watch(inotify, directory, changes | WatchFlags::MOVE_SELF).ok()
        };
        let now: Vec<_> = directories.iter().filter_map(add).collect();
        for old in self.watched.iter().filter(|old| !now.contains(old)) {
            // It is gone already if its directory is.
            let _ = inotify::remove_watch(inotify, *old);
        }
        let unchanged = now == self.watched && now.len() == directories.len();
        self.watched = now;
        unchanged
    }
}
