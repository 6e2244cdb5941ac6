//! Notes layers as they are mounted, since a container may be gone again before the next walk.

use std::fs::File;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::sleep;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::layers::Layers;
use crate::model::Pods;
use crate::node::Roots;

/// A container's cgroup is made a little after its layer is mounted. The first pause also lets a
/// burst of mounts be taken as one.
const LOOK_AFTER: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_millis(400), Duration::from_secs(1)];

pub struct LayerWatch {
    pub(super) roots: Roots,
    pub(super) layers: Arc<Mutex<Layers>>,
}

impl LayerWatch {
    /// Sleeps until the host's mounts change, and then calls `changed`. Returns only if they
    /// cannot be watched, which the next walk reports.
    pub fn run(&self, changed: impl Fn()) {
        let Ok(table) = File::open(self.roots.proc.join("1/mountinfo")) else { return };
        self.look();
        while retry_on_intr(|| poll(&mut [PollFd::new(&table, PollFlags::PRI)], None)).is_ok() {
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
