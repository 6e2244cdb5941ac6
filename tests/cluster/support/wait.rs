//! Waiting on conditions.

use std::io::{Write, stderr};
use std::panic::Location;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Far above what anything needs: it ends a failing test, and is no measure of speed.
const PATIENCE: Duration = Duration::from_secs(150);
const INTERVAL: Duration = Duration::from_millis(250);
/// A slow probe, as of the emulated node, gets a longer rest so that it starves nothing.
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);

/// Polls until `probe` finds something, and returns that.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let began = Instant::now();
        if let Some(found) = probe() {
            if deadline - Instant::now().min(deadline) < PATIENCE / 2 {
                // A wait that uses half of its time here may run out of it on a slower machine.
                let _ = writeln!(stderr(), "{}: waited long until {what}", Location::caller());
            }
            return found;
        }
        if Instant::now() >= deadline {
            // Also past the capture, where a shortened log still shows it.
            let _ = writeln!(stderr(), "{}: timed out waiting until {what}", Location::caller());
            panic!("timed out waiting until {what}");
        }
        sleep((began.elapsed() * 3).clamp(INTERVAL, LONGEST_INTERVAL));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}
