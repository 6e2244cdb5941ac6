//! Follows `--policy-file`.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::rules::Policies;

const FILE_POLL: Duration = Duration::from_millis(500);

/// A file that stands in for the EvictionPolicy objects.
#[derive(Clone)]
pub struct PolicyFile {
    pub path: PathBuf,
    pub read: fn(&Path) -> anyhow::Result<Vec<Value>>,
    /// What it held at the start, when a bad file is fatal.
    pub first: Vec<Value>,
}

impl PolicyFile {
    pub async fn follow(&self, mut on_change: impl FnMut(Policies)) -> Infallible {
        on_change(Ok(self.first.clone()));
        // A pipe has nothing more to give.
        if !tokio::fs::metadata(&self.path).await.is_ok_and(|file| file.is_file()) {
            return std::future::pending().await;
        }
        let mut seen = None;
        loop {
            tokio::time::sleep(FILE_POLL).await;
            let file = tokio::fs::metadata(&self.path).await.ok();
            let stamp = Some(file.map(|file| {
                (file.modified().ok(), file.len(), std::os::unix::fs::MetadataExt::ino(&file))
            }));
            if stamp == seen {
                continue;
            }
            let (read, path) = (self.read, self.path.clone());
            if let Ok(policies) = tokio::task::spawn_blocking(move || read(&path)).await {
                seen = stamp;
                on_change(policies.map_err(|error| format!("{error:#}")));
            }
        }
    }
}
