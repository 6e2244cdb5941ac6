//! What a policy means when it says nothing.

use std::time::Duration;

use crate::api::{Level, Method, Mode, Provider, Resource, Signal, Threshold, Unit, WHOLE_SHARE};

pub const SOFT_HOLD: Duration = Duration::from_secs(30);
pub const TRANSITION_PERIOD: Duration = Duration::from_secs(300);
pub const EVICTIONS_PER_MINUTE: u32 = 6;
pub const REMEMBER_FOR: Duration = Duration::from_secs(300);
pub const LEAD_TIME: Duration = Duration::from_secs(900);
pub const LIMIT_THRESHOLD: Threshold = Threshold::share(100_000);
pub const LIMIT_LEAD_TIME: Duration = Duration::from_secs(60);
pub const LONGEST_THROTTLE: Duration = Duration::from_secs(300);
pub const EVICTION_NOTICE: Duration = Duration::from_secs(30);
pub const AVOID_FOR: Duration = Duration::from_secs(600);

/// For a policy that an earlier version stored, so that it equals the same policy merged today.
pub fn default_eviction_notice() -> Option<Duration> {
    Some(EVICTION_NOTICE)
}

pub fn hard_threshold(signal: Signal) -> Threshold {
    match (signal.resource(), signal.unit()) {
        (Resource::Memory, _) => {
            Threshold::Share { per_million: 20_000, min: 300 << 20, max: 4 << 30 }
        }
        (Resource::Pid, _) => Threshold::share(50_000),
        // Ahead of the kubelet's 5%.
        (Resource::Disk, Unit::Inodes) => Threshold::share(60_000),
        // Ahead of the kubelet's 10% for nodefs, but behind the 15% at which it collects images.
        (Resource::Disk, _) => Threshold::share(120_000),
    }
}

/// 1.5 times hard. A share goes at most halfway to 100%, which every node is always below.
pub fn soft_threshold(hard: Threshold) -> Threshold {
    match (hard, scaled(hard, 3, 2)) {
        (
            Threshold::Share { per_million: hard, .. },
            Threshold::Share { per_million, min, max },
        ) => {
            Threshold::Share { per_million: per_million.min(hard.midpoint(WHOLE_SHARE)), min, max }
        }
        (_, soft) => soft,
    }
}

/// Disk thresholds are large beside what pods hold, and a gap that they cannot cover evicts nobody.
pub fn minimum_reclaim(signal: Signal, hard: Threshold) -> Threshold {
    scaled(hard, 1, if signal.resource() == Resource::Disk { 10 } else { 3 })
}

/// `DryRun` has the methods of `Enforce`, so that it names what `Enforce` would do.
pub fn method(signal: Signal, level: Level, mode: Mode) -> Method {
    match (level, mode, signal.resource()) {
        (Level::Soft, _, _) | (_, Mode::Suggest, _) => Method::Evict,
        (_, _, Resource::Disk) => Method::Delete,
        _ => Method::Kill,
    }
}

/// What each cloud promises a spot machine.
pub fn notice_period(provider: Provider) -> Duration {
    match provider {
        Provider::Aws => Duration::from_secs(120),
        Provider::Azure | Provider::Gcp => Duration::from_secs(30),
    }
}

fn scaled(threshold: Threshold, times: u32, over: u32) -> Threshold {
    let scale = |amount: u64| {
        u64::try_from(u128::from(amount) * u128::from(times) / u128::from(over)).unwrap_or(u64::MAX)
    };
    match threshold {
        Threshold::Amount(amount) => Threshold::Amount(scale(amount)),
        Threshold::Share { per_million, min, max } => Threshold::Share {
            per_million: per_million * times / over,
            min: scale(min),
            max: if max == u64::MAX { max } else { scale(max) },
        },
    }
}
