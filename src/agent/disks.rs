//! The threads that touch filesystems, which can be slow or hang for good.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use crate::model::{Pods, Reading, Sample, UsageSnapshot};
use crate::node::{self, DiskScanner, Roots, Unseen};

const CALM_PACE: Duration = Duration::from_secs(1);
const FASTEST_PACE: Duration = Duration::from_millis(50);
/// With less than a twentieth left, a second's writing can fill a disk.
const LOW_SHARE: u64 = 20;
const LOW_PACE: Duration = Duration::from_millis(250);
/// How many looks are taken in the time that a disk would need to fill.
const LOOKS_UNTIL_FULL: f64 = 30.0;
/// The mounts change when a container starts, and one that fills the disk often begins at once.
const WARY_FOR: Duration = Duration::from_secs(3);
const WARY_PACE: Duration = Duration::from_millis(100);
/// Figures that have hardly moved wake the control loop only this often.
const REPEAT_EVERY: Duration = Duration::from_secs(5);

/// Each comes with what could not be read.
pub enum DiskReading {
    Filesystems(Sample, Vec<String>),
    Walk(UsageSnapshot, Vec<String>, Unseen),
}

/// Asks for walks of the pods' folders, one at a time.
pub struct Walker {
    requests: Sender<Arc<Pods>>,
    hurry: SyncSender<()>,
    busy: bool,
}

impl Walker {
    pub fn request(&mut self, pods: Arc<Pods>) {
        self.busy = self.busy || self.requests.send(pods).is_ok();
    }

    /// As `request`, for a walk that a decision waits for: the disk gets no rest before it.
    pub fn request_now(&mut self, pods: Arc<Pods>) {
        if !self.busy {
            let _ = self.hurry.try_send(());
        }
        self.request(pods);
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

/// How often to look, to keep up with how fast the disks have filled since `before`.
fn pace_of_filling(before: &Sample, sample: &Sample) -> Duration {
    let span = sample.at.duration_since(before.at).as_secs_f64();
    let paces = sample.readings.iter().filter_map(|(signal, now)| {
        let fall = before.readings.get(signal)?.available.checked_sub(now.available)?;
        let until_full = span * now.available as f64 / fall as f64;
        Duration::try_from_secs_f64(until_full / LOOKS_UNTIL_FULL).ok()
    });
    paces.fold(CALM_PACE, Duration::min).max(FASTEST_PACE)
}

fn is_low(sample: &Sample) -> bool {
    sample.readings.values().any(|reading| reading.available < reading.capacity / LOW_SHARE)
}

fn watch_filesystems(
    roots: &Roots,
    deliver: impl Fn(DiskReading) -> bool,
    mounts_changed: &Receiver<()>,
    hurry: &SyncSender<()>,
) {
    let (mut sent, mut last) = (None, None);
    let (mut filling, mut wary_until) = (CALM_PACE, Instant::now());
    loop {
        let (sample, problems) = node::filesystems(roots);
        if sent.as_ref().is_none_or(|sent| is_news(sent, &sample)) {
            sent = Some(sample.clone());
            if !deliver(DiskReading::Filesystems(sample.clone(), problems)) {
                return;
            }
        }
        let needed = last.as_ref().map_or(CALM_PACE, |last| pace_of_filling(last, &sample));
        if needed < CALM_PACE {
            let _ = hurry.try_send(());
        }
        // It slows down by steps, since a writer often pauses for its disk.
        filling = needed.min(filling * 2);
        let pace = match (Instant::now() < wary_until, is_low(&sample)) {
            (true, _) => WARY_PACE,
            (false, true) => LOW_PACE,
            (false, false) => CALM_PACE,
        };
        last = Some(sample);
        match mounts_changed.recv_timeout(pace.min(filling)) {
            Ok(()) => wary_until = Instant::now() + WARY_FOR,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => thread::sleep(pace.min(filling)),
        }
    }
}

/// The threads end once `deliver` returns false.
pub fn start(
    roots: &Roots,
    deliver: impl Fn(DiskReading) -> bool + Clone + Send + 'static,
) -> std::io::Result<Walker> {
    let (hurry, hurried) = mpsc::sync_channel(1);
    let (tell_of_mounts, mounts_changed) = mpsc::sync_channel(1);
    let mut scanner = DiskScanner::new(roots);

    let (statfs_roots, samples, hurry_walk) = (roots.clone(), deliver.clone(), hurry.clone());
    thread::Builder::new()
        .name("statfs".into())
        .spawn(move || watch_filesystems(&statfs_roots, samples, &mounts_changed, &hurry_walk))?;

    let watch = scanner.layer_watch();
    thread::Builder::new().name("mounts".into()).spawn(move || {
        watch.run(|| {
            let _ = tell_of_mounts.try_send(());
        });
    })?;

    let (requests, wanted) = mpsc::channel::<Arc<Pods>>();
    thread::Builder::new().name("disk-walk".into()).spawn(move || {
        for pods in wanted {
            let started = Instant::now();
            // This walk answers whatever haste there was.
            let _ = hurried.try_recv();
            let (snapshot, problems) = scanner.snapshot(&pods);
            let unseen = scanner.unseen(&pods);
            if !deliver(DiskReading::Walk(snapshot, problems, unseen)) {
                return;
            }
            // However many files there are, a disk that is not filling is left alone half of the time.
            let _ = hurried.recv_timeout(started.elapsed());
        }
    })?;
    Ok(Walker { requests, hurry, busy: false })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Signal;
    use crate::model::Moment;

    #[test]
    fn the_pace_follows_the_time_until_the_disk_is_full() {
        let start = Moment::now();
        let sample = |second, available| Sample {
            at: start + Duration::from_secs(second),
            readings: [(Signal::NodefsBytes, Reading { available, ..Reading::default() })].into(),
        };
        for (before, now, millis) in [
            (1500, 1500, 1000),
            (0, 0, 1000),
            (1000, 1500, 1000),
            (1501, 1500, 1000),
            (1600, 1500, 500),
            (1900, 900, 50),
        ] {
            let pace = pace_of_filling(&sample(0, before), &sample(1, now));
            assert_eq!(pace.as_millis(), millis, "{before} to {now}");
        }
    }
}
