//! Remembers, through restarts of the agent, that the machine has been in service since it booted.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Holds the id of that boot.
const FILE: &str = "in-service.v1";

pub struct InService {
    path: PathBuf,
    boot: String,
    seen: AtomicBool,
}

impl InService {
    pub fn open(state_dir: &Path, boot: &str) -> Self {
        let path = state_dir.join(FILE);
        let seen = std::fs::read(&path).is_ok_and(|stored| stored == boot.as_bytes());
        Self { path, boot: boot.into(), seen: seen.into() }
    }

    pub fn was_seen(&self) -> bool {
        self.seen.load(Relaxed)
    }

    pub fn record(&self) {
        if !self.seen.swap(true, Relaxed)
            && let Err(error) = std::fs::write(&self.path, &self.boot)
        {
            tracing::warn!(
                "cannot write {}: {error}; a return to the warm pool is missed if the agent is down then",
                self.path.display()
            );
        }
    }
}
