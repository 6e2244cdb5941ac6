//! Keeps `memory.high` as the engine wants it, and gives each cgroup its own value back.
//!
//! A write below a cgroup's usage blocks while the kernel reclaims. So no write is made on the
//! caller's thread, and those that can block are not made on the thread that lifts.

mod keeper;
mod lowering;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

pub(super) use keeper::Keeper;

use crate::model::MemoryHigh;

/// How often the values are read back, since a resize or `systemctl daemon-reload` resets them.
const CHECK_WHILE_SLOWING: Duration = Duration::from_millis(100);
const CHECK_OTHERWISE: Duration = Duration::from_secs(10);
/// What an earlier run has set is lifted, unless it is asked for again within this time.
const TAKEN_UP_WITHIN: Duration = Duration::from_secs(3);

/// A value for a pod's cgroup, or for one of its containers'.
#[derive(Clone, Debug)]
pub struct CgroupHigh {
    pub pod_dir: PathBuf,
    pub high: MemoryHigh,
}

pub struct Throttler {
    wanted: mpsc::Sender<Vec<CgroupHigh>>,
    thread: JoinHandle<()>,
}

impl Throttler {
    /// `on_error` hears of a fault once while it lasts.
    pub fn start(
        state_dir: &Path,
        on_error: impl Fn(String) + Send + 'static,
    ) -> std::io::Result<Self> {
        let (mut keeper, (wanted, changes)) = (Keeper::open(state_dir)?, mpsc::channel());
        let thread = std::thread::Builder::new().name("throttle".into()).spawn(move || {
            let (mut wanted, mut rest, mut last_error) = (Vec::new(), TAKEN_UP_WITHIN, None);
            loop {
                let change = changes.recv_timeout(rest);
                let is_last = matches!(change, Err(RecvTimeoutError::Disconnected));
                wanted = change.into_iter().chain(changes.try_iter()).last().unwrap_or(wanted);
                let kept = keeper.keep(if is_last { &[] } else { &wanted });
                rest = if matches!(kept, Ok(true)) { CHECK_WHILE_SLOWING } else { CHECK_OTHERWISE };
                let earlier =
                    std::mem::replace(&mut last_error, kept.err().map(|it| it.to_string()));
                last_error.clone().filter(|_| earlier.is_none()).into_iter().for_each(&on_error);
                if is_last {
                    return;
                }
            }
        })?;
        Ok(Self { wanted, thread })
    }

    pub fn want(&self, all: Vec<CgroupHigh>) {
        // Fails only if the thread has panicked, and then the agent has ended.
        let _ = self.wanted.send(all);
    }

    /// Lifts everything.
    pub fn stop(self) {
        drop(self.wanted);
        let _ = self.thread.join();
    }
}
