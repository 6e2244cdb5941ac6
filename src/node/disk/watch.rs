//! Notes layers as they are mounted, since a container may be gone again before the next walk.

use std::collections::HashSet;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::layers::{Layers, OVERLAY};
use super::mounts::{self, MAX_HOST_TABLE_BYTES};
use crate::model::Pods;
use crate::node::Roots;

/// A container's cgroup is made a little after its layer is mounted. The first pause also lets a
/// burst of mounts be taken as one.
const LOOK_AFTER: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_millis(400), Duration::from_secs(1)];

/// Exec probes mount and unmount all day. The rest doubles with each change that brings no layer.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(1);
/// After this long without a change, the rests begin short again.
const QUIET: Duration = Duration::from_secs(5);

/// The writable overlays of the last look. Whole lines are hashed, since ids and devices are reused.
#[derive(Default)]
struct Overlays {
    hasher: RandomState,
    seen: HashSet<u64>,
    rest: Duration,
}

impl Overlays {
    fn has_new(&mut self, table: &Path) -> bool {
        let Ok(lines) = mounts::lines(table, MAX_HOST_TABLE_BYTES, OVERLAY) else { return false };
        let writable = lines.filter(|line| line.contains("upperdir="));
        let now: HashSet<_> = writable.map(|line| self.hasher.hash_one(line)).collect();
        let has_new = !now.is_subset(&self.seen);
        self.seen = now;
        if has_new {
            self.rest = Duration::ZERO;
        }
        has_new
    }

    /// How long to rest after a change that was `waited` for and brought nothing.
    fn next_rest(&mut self, waited: Duration) -> Duration {
        let doubled = if waited < QUIET { self.rest * 2 } else { Duration::ZERO };
        self.rest = doubled.clamp(SHORTEST_REST, LONGEST_REST);
        self.rest
    }
}

pub struct LayerWatch {
    pub(super) roots: Roots,
    pub(super) layers: Arc<Mutex<Layers>>,
}

impl LayerWatch {
    /// Sleeps until the host mounts a new layer, and then calls `changed`. Returns only if its
    /// mounts cannot be watched, which the next walk reports.
    pub fn run(&self, changed: impl Fn()) {
        let path = self.roots.proc.join("1/mountinfo");
        let Ok(table) = File::open(&path) else { return };
        let mut overlays = Overlays::default();
        overlays.has_new(&path);
        self.look();
        loop {
            let since = Instant::now();
            if retry_on_intr(|| poll(&mut [PollFd::new(&table, PollFlags::PRI)], None)).is_err() {
                return;
            }
            if !overlays.has_new(&path) {
                // A change during the rest is not lost: the next poll returns at once.
                sleep(overlays.next_rest(since.elapsed()));
                continue;
            }
            changed();
            for pause in LOOK_AFTER {
                sleep(pause);
                if !self.look() {
                    break;
                }
            }
        }
    }

    /// Whether a layer is left whose pod is not known.
    pub(in crate::node) fn look(&self) -> bool {
        let mut layers = self.layers.lock().unwrap_or_else(PoisonError::into_inner);
        layers.note_mounts(&self.roots, &Pods::new()).unwrap_or(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_writable_overlay_is_news_and_other_changes_slow_the_watch() {
        let table = tempfile::NamedTempFile::new().unwrap();
        let layer = |n| format!("9 1 0:50 / /rootfs rw - overlay overlay rw,upperdir=/{n}\n");
        let probe = "8 1 8:1 /runc /run/runc.1 ro - ext4 /dev/sda1 rw\n";
        let image = "7 1 0:51 / /tmp/mount ro - overlay overlay ro,lowerdir=/a:/b\n";
        let mut overlays = Overlays::default();
        for (text, is_news) in [
            (layer(1), true),
            (layer(1) + probe + image, false),
            (layer(2), true),
            (String::new(), false),
        ] {
            std::fs::write(&table, &text).unwrap();
            assert_eq!(overlays.has_new(table.path()), is_news, "{text}");
        }
        let rests = [0, 0, 0, 0, 0, 0, 9].map(|it| overlays.next_rest(Duration::from_secs(it)));
        assert_eq!(rests.map(|it| it.as_millis()), [100, 200, 400, 800, 1000, 1000, 100]);
    }
}
