//! The two threads that touch filesystems, which can be slow or hang for good.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::reflex::Message;
use crate::model::{Pods, Reading, Sample};
use crate::node::{self, DiskScanner, Roots};

const STATFS_EVERY: Duration = Duration::from_secs(1);
/// Figures that have hardly moved wake the reflex only this often.
const REPEAT_EVERY: Duration = Duration::from_secs(5);

/// Asks for walks of the pods' folders, one at a time.
pub struct Walker {
    requests: Sender<Arc<Pods>>,
    busy: bool,
}

impl Walker {
    pub fn request(&mut self, pods: Arc<Pods>) {
        self.busy = self.busy || self.requests.send(pods).is_ok();
    }

    pub fn finished(&mut self) {
        self.busy = false;
    }
}

fn is_news(sent: &Sample, sample: &Sample) -> bool {
    let has_moved = |(then, now): (&Reading, &Reading)| {
        then.available.abs_diff(now.available) > now.capacity / 10_000
    };
    sample.at.duration_since(sent.at) >= REPEAT_EVERY
        || sent.readings.keys().ne(sample.readings.keys())
        || sent.readings.values().zip(sample.readings.values()).any(has_moved)
}

pub fn start(roots: &Roots, reflex: &Sender<Message>) -> std::io::Result<Walker> {
    let (statfs_roots, samples) = (roots.clone(), reflex.clone());
    thread::Builder::new().name("statfs".into()).spawn(move || {
        let mut sent = None;
        loop {
            let (sample, problems) = node::filesystems(&statfs_roots);
            if sent.as_ref().is_none_or(|sent| is_news(sent, &sample)) {
                sent = Some(sample.clone());
                if samples.send(Message::Filesystems(sample, problems)).is_err() {
                    return;
                }
            }
            thread::sleep(STATFS_EVERY);
        }
    })?;

    let (requests, wanted) = mpsc::channel::<Arc<Pods>>();
    let (roots, snapshots) = (roots.clone(), reflex.clone());
    thread::Builder::new().name("disk-walk".into()).spawn(move || {
        let mut scanner = DiskScanner::new(&roots);
        for pods in wanted {
            let started = Instant::now();
            let (snapshot, problems) = scanner.snapshot(&pods);
            let unseen = scanner.unseen_folder(&pods);
            if snapshots.send(Message::DiskSnapshot(snapshot, problems, unseen)).is_err() {
                return;
            }
            // However many files there are, the disk is left alone half of the time.
            thread::sleep(started.elapsed());
        }
    })?;
    Ok(Walker { requests, busy: false })
}
