//! Every number that a decision depends on, with its reason. `docs/concepts/victims.md` explains the rules.

use std::time::Duration;

use crate::api::{Resource, Signal, Unit};

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A span for figures from cgroups, which are quick to read, and one for disks, which are walked.
#[derive(Clone, Copy)]
pub struct ByFeed {
    pub cgroups: Duration,
    pub disks: Duration,
}

const fn by_feed(cgroups: Duration, disks: Duration) -> ByFeed {
    ByFeed { cgroups, disks }
}

// Readings

/// An older sample is no reading. It allows for a few that come late.
pub const SAMPLE_LIFETIME: ByFeed = by_feed(seconds(2), seconds(15));
/// No victim is chosen by older figures of the pods. One walk of the disks may take 90 s.
pub const SNAPSHOT_LIFETIME: ByFeed = by_feed(seconds(2), seconds(150));
/// A figure older than this is shown with its age.
pub const AGE_WORTH_TELLING: Duration = seconds(5);

// History

/// Two weeks hold a weekly peak in their first half.
pub const HISTORY_SPAN: Duration = Duration::from_hours(14 * 24);
/// No point of a series covers more than this share of it, so that each quarter has several.
pub const COARSEST_SHARE_OF_SERIES: u32 = 16;
/// Nor more than this share of its own age, so that the latest minutes keep their detail.
pub const COARSEST_SHARE_OF_AGE: u32 = 2;
/// In a long series, readings that are closer together than this are merged at once.
pub const FINEST_STEP: Duration = seconds(1);
/// A series is thinned, and its storage grows, in steps of this many points.
pub const POINTS_PER_STEP: usize = 8;
/// How many workloads' departed pods are remembered. The oldest is forgotten first.
pub const MAX_PREDECESSORS: usize = 32;
/// A daily job finds yesterday's run.
pub const PREDECESSOR_LIFETIME: Duration = Duration::from_hours(48);

// Blame

/// The share of a settled excess that a pod answers for. After minutes it may be a leak too slow to
/// show, and after hours it hardly can.
pub const SETTLED_WEIGHT_EARLY: f64 = 1.0 / 2.0;
pub const SETTLED_WEIGHT_LATE: f64 = 1.0 / 8.0;
/// The weight falls from the one to the other between these lengths of watching.
pub const EARLY_UNTIL: Duration = Duration::from_mins(10);
pub const LATE_FROM: Duration = Duration::from_hours(3);
/// An even climb is taken to have lasted at least this long, so that minutes of it reveal a leak of hours.
pub const EVEN_CLIMB_LASTS: Duration = Duration::from_hours(6);
/// With fewer points in each quarter, noise would often pass for an even climb.
pub const EVEN_CLIMB_POINTS: usize = 3;
/// Nor is less than this share of a pod's use in each quarter: the kernel's counters move by that much.
pub const LEAST_EVEN_STEP_SHARE: f64 = 1.0 / 4096.0;
/// A replica shows what is normal for another once it has been watched this many times as long.
pub const ELDER_FACTOR: u32 = 2;
/// And only while it is no more than this share above its own normal.
pub const ELDER_TOLERANCE: f64 = 1.0 / 8.0;

// Choosing. Amounts are shares of the level's threshold: a quarter is 75 MiB of 300.

/// Less than this is measuring noise.
pub const NOISE_SHARE: f64 = 1.0 / 32.0;
/// In bytes. Measuring gets no worse because a threshold is large.
pub const MOST_NOISE: f64 = (32 << 20) as f64;
/// The least loss of room by which pods are told from the host on a node that is all but full.
pub const LEAST_LOSS_SHARE: f64 = 1.0 / 8.0;
/// Growth that makes a culprit.
pub const NOTABLE_SHARE: f64 = 1.0 / 4.0;
/// With no more than this left, there is no room to wait for better evidence.
pub const CRITICAL_SHARE: f64 = 1.0 / 2.0;
/// With no more than this left, a pod that took the room goes even if it has held as much before.
pub const LAST_SHARE: f64 = 1.0 / 4.0;
/// A party is behind a loss of room if it gained this share of it. The rest allows for busy neighbours.
pub const MOST_OF_A_LOSS: f64 = 3.0 / 4.0;
/// A replica goes with the culprit if it has grown by at least this share of the culprit's growth.
pub const REPLICA_SHARE: f64 = 1.0 / 4.0;
/// How long a node on which nothing grows is watched first. A leak of 0.2 MiB a second needs that
/// long to stand out of the noise.
pub const WATCH_A_STILL_NODE: Duration = seconds(60);
/// A pod that pauses for less than this has not stopped growing.
pub const SHORTEST_PAUSE: Duration = seconds(3);
/// It has stopped once a step takes this many times as long as the step before.
pub const SLOWDOWN_FACTOR: u32 = 3;
/// A rival is waited for, although the culprit grows too, if it is this many times as fast.
pub const FASTER_FACTOR: u32 = 2;
/// A climb is levelling off once a quarter of it adds less than this share of what an earlier one did.
pub const FADED_CLIMB_SHARE: f64 = 1.0 / 2.0;
/// In a story, a climb reaches back over each step of at least this share of it, or of noise.
pub const STORY_STEP_SHARE: f64 = 1.0 / 8.0;
/// Growth whose latest half took this long is no burst, so no other pod yields for it.
pub const LONGEST_BURST: Duration = Duration::from_mins(15);
/// Growth whose latest half took this long is no warm-up, so what the host took earlier does not excuse it.
pub const LONGEST_WARM_UP: Duration = Duration::from_mins(3);
/// How long it is remembered that other pods went in a growing pod's place.
pub const SPARED_FOR: Duration = Duration::from_hours(1);
/// How often the same figures are judged again, since outcomes and timers change the answer.
pub const JUDGE_AGAIN: Duration = seconds(1);

// Thresholds

/// How long a level only counts after a policy change has put the node past it.
pub const POLICY_HOLD: Duration = seconds(30);
/// A pod could do nothing with a shorter eviction notice.
pub const SHORTEST_NOTICE: Duration = seconds(1);
/// A pod's eviction notices within this time share one period. It is three times the longest period.
pub const NOTICE_TIME_ADDS_UP_FOR: Duration = Duration::from_mins(15);
/// What a notice may take of the time that a container has beyond its grace. The rest allows for a leak that speeds up.
pub const NOTICE_SHARE_OF_SPARE_TIME: f64 = 1.0 / 2.0;
/// How long an order outlasts the crossing while the node is still short of `minimumReclaim`.
pub const ORDER_LINGER: Duration = seconds(60);
/// A node is calm with this many times its threshold available.
pub const CALM_FACTOR: u64 = 2;
/// The taint stays this long after the culprit has gone, so that its replacement lands elsewhere.
pub const TAINT_AFTER_CULPRIT: Duration = seconds(5);
/// The share of time, in percent, from which a stall counts.
pub const STALL_PERCENT: f32 = 10.0;
/// PSI's own average stays high long after a stall has ended, so the last second must agree.
pub const STALL_WINDOW: Duration = seconds(1);
/// After a longer break in watching, nobody knows that a threshold stayed crossed.
pub const LONGEST_BLIND_SPELL: Duration = seconds(60);

// Victims

/// How long what a victim held may take to come back. It exceeds the age of any snapshot in use.
pub const RELEASE_TIME: ByFeed = by_feed(seconds(10), seconds(180));
/// How long a blocked pod is passed over once another has taken its place.
pub const PASSED_OVER_FOR: Duration = seconds(60);
/// The minute of `maxEvictionsPerMinute`.
pub const RATE_WINDOW: Duration = seconds(60);
/// How long an eviction counts against its workload. It exceeds the longest back-off.
pub const EVICTION_REMEMBERED: Duration = Duration::from_hours(1);
/// The back-off doubles from the first to the longest, much as the kubelet's for a crash loop does.
pub const FIRST_BACKOFF: Duration = Duration::from_mins(2);
pub const LONGEST_BACKOFF: Duration = Duration::from_mins(30);

// Container limits. Amounts are shares of the limit.

/// The least growth that is judged, so that a container which rests near its limit is left alone.
pub const LEAST_CLIMB_SHARE: f64 = 1.0 / 32.0;
/// Growth that is over sooner than this was an allocation, and no leak.
pub const SHORTEST_CLIMB: Duration = seconds(4);
/// Each quarter of a climb adds at least this share of their mean. A single step does not.
pub const LEAST_QUARTER_SHARE: f64 = 1.0 / 4.0;
/// Growth that slows down must be headed for this many times the room, since that estimate is rough.
pub const OVERSHOOT_FACTOR: f64 = 2.0;
/// A peak that rises by less than this for `SHORTEST_PAUSE` has paused.
pub const LEAST_RISE_SHARE: f64 = 1.0 / 1024.0;
/// A warm-up may use all but this much. A JVM or a database that is sized to its limit rests at 97%.
pub const WARM_UP_ROOM_SHARE: f64 = 1.0 / 40.0;
/// With less time left, the kernel comes before any SIGTERM.
pub const LEAST_TIME_LEFT: Duration = seconds(1);
/// An order outlasts a pause in the climb by this long, or by a quarter of the climb.
pub const LIMIT_ORDER_LINGER: Duration = seconds(10);
/// A resize gets this share of the time left to take effect, and no more than the longest wait.
pub const RESIZE_WAIT_SHARE: f64 = 1.0 / 3.0;
pub const LONGEST_RESIZE_WAIT: Duration = seconds(10);
/// One resize takes no more than this share of what the node can spare.
pub const RESIZE_ROOM_SHARE: f64 = 1.0 / 2.0;
/// A smaller raise than this is not worth a pod's one resize, unless the policy allows no more.
pub const LEAST_RAISE_SHARE: f64 = 1.0 / 10.0;
/// Between readings of the limits: so many in the time that the fastest has left, within bounds.
pub const READINGS_PER_TIME_LEFT: u32 = 40;
pub const LIMITS_READ_FASTEST: Duration = millis(250);
pub const LIMITS_READ_SLOWEST: Duration = seconds(5);
/// They are also read once the pods' memory has moved by this share of the least room, or these bytes.
pub const LIMITS_STEP_SHARE: f64 = 1.0 / 32.0;
pub const LEAST_LIMITS_STEP: u64 = 4 << 20;

// Throttling. The kernel slows a cgroup by how far it is over `memory.high`, and never stops it. At 4% it
// lets through 2 MiB a second of large allocations, but as little as 40 KiB of single pages.

/// No sampling is fast enough for a small limit, so `memory.high` is set beforehand, halfway from
/// what the container held `SETTLED_AFTER` ago to its limit. The line lies between these shares of
/// the limit: a lower one ends healthy containers, and a higher one does not hold a leak back.
pub const LOWEST_LINE_SHARE: f64 = 0.85;
pub const HIGHEST_LINE_SHARE: f64 = 0.9;
pub const SETTLED_AFTER: Duration = seconds(10);
/// A line moves in steps of this share of the limit, so that it is seldom written.
pub const LINE_STEP_SHARE: f64 = 1.0 / 64.0;
/// A container is at its line within this share, since the files that it has in use count there too.
pub const AT_LINE_SHARE: f64 = 1.0 / 256.0;
/// Bounds on the time that a throttled container is taken to have left.
pub const THROTTLE_BUYS_AT_LEAST: Duration = seconds(15);
pub const THROTTLE_BUYS_AT_MOST: Duration = seconds(180);
/// A node's culprit gets this share of what it holds, which all but stops a pod of any size.
pub const CULPRIT_HIGH_SHARE: f64 = 0.8;
/// A culprit's speed is measured over this time.
pub const SPEED_MEASURED_OVER: Duration = seconds(5);
/// The kernel does not slow a cgroup that is less than this share over `memory.high`.
pub const UNSLOWED_OVERSHOOT: f64 = 0.0125;
/// A pod that takes more than it is allowed is put further over it, by up to this share.
pub const OVERSHOOT_WITH_NO_ROOM: f64 = 0.1;
/// From its SIGTERM on, a pod is allowed this share of the room that is left, over a third of the
/// grace period, and no longer than the longest ramp.
pub const SHUTDOWN_ROOM_SHARE: f64 = 1.0 / 2.0;
pub const RAMP_SHARE_OF_GRACE: u32 = 3;
pub const LONGEST_RAMP: Duration = seconds(10);
/// A throttled pod's stall shows in the node's for this long after it.
pub const THROTTLE_STALL_LASTS: Duration = seconds(3);

// Leaks. Times are in hours, a score of 1 is a leak, and noise is the deepest fall that a climb has come
// back from. The shares were fitted to the simulation in `leaks/tests`, on seeds below 1,000,000,000.

/// How many ended lives a node remembers, at 1 KiB each, and how many of one workload's signal.
pub const MAX_LIVES: usize = 96;
pub const MAX_LIVES_OF_A_KIND: usize = 4;
/// Fewer readings show no shape.
pub const LEAST_READINGS: usize = 5;
/// A container that was not read for this long has ended, or is its pod's only one again.
pub const CONTAINER_READ_WITHIN: Duration = Duration::from_mins(10);
/// Growth by less than this share of a replica's size is not looked at.
pub const LEAK_OWN_SHARE: f64 = 0.04;
/// A leak has lasted this long and taken this share of its room. Both must come before half of its time.
pub const LEAK_HOURS: f64 = 5.0;
pub const LEAK_ROOM_SHARE: f64 = 0.31;
/// Less will do if the replica was watched for a day before, so that its daily peak is known.
pub const LEAK_KNOWN_ROOM_SHARE: f64 = 0.28;
/// On a node's first day every daily peak is new. More is needed then, and much more if it is uneven.
pub const LEAK_FIRST_DAY_HOURS: f64 = 26.0;
pub const LEAK_FIRST_HOURS: f64 = 6.0;
pub const LEAK_FIRST_ROOM_SHARE: f64 = 0.4;
pub const LEAK_FIRST_EVEN_WEIGHT: f64 = 3.75;
pub const LEAK_EVEN_NOISE: f64 = 0.16;
/// However much room there is, a replica that has doubled evenly over this time leaks.
pub const LEAK_DOUBLED_HOURS: f64 = 120.0;
/// Below 1, so that short lives count for more than their share: the start of each is lost to its warm-up.
pub const LEAK_SCORE_POWER: f64 = 0.7;
/// A climb that took this share of its room has this score at least. Twice is a leak, however fast.
pub const LEAK_RAN_OUT_SHARE: f64 = 0.9;
pub const LEAK_RAN_OUT_SCORE: f64 = 0.5;
/// What an eighth of a climb gains beyond this many times the median, and this much noise, is a step.
pub const LEAK_STEP_FACTOR: f64 = 2.2;
pub const LEAK_STEP_NOISE: f64 = 0.02;
/// Under a daily peak, either the floor or the record lags behind a leak by about this factor.
pub const LEAK_LAG_FACTOR: f64 = 1.16;
/// A climb goes on while its last eighth, with this much noise, gains this share of the mean.
pub const LEAK_LATELY_SHARE: f64 = 0.8;
pub const LEAK_LATELY_NOISE: f64 = 0.14;
/// A climb that slows down must be headed for this share of its room, or this many times its growth.
pub const LEAK_HEADED_SHARE: f64 = 0.67;
pub const LEAK_HEADED_FACTOR: f64 = 4.8;
pub const LEAK_HEADED_NOISE: f64 = 0.25;
/// A younger replica shows nothing as normal.
pub const LEAK_SETTLES_HOURS: f64 = 0.5;
/// A replica has stopped if the last third of its life took no more than this share of its room. So
/// much more is normal for the others too.
pub const LEAK_NORMAL_MARGIN: f64 = 0.1;
/// For that, the room counts up to this many times the replica's size.
pub const LEAK_NORMAL_ROOM_FACTOR: f64 = 4.0;
/// A peak is normal once the replica has come down from it by this share of its room.
pub const LEAK_FELL_SHARE: f64 = 0.15;
/// Departed replicas are never enough by themselves: the rollout may have mended the leak.
pub const LEAK_MOST_EARLIER_SCORE: f64 = 0.85;
/// A lower score cannot make a leak even with theirs, and is not reported.
pub const LEAK_LEAST_SCORE: f64 = 0.15;
/// A climb counts after its end for this many times its length, or at least this long.
pub const LEAK_COUNTS_FOR_LENGTHS: f64 = 4.0;
pub const LEAK_COUNTS_AT_LEAST_HOURS: f64 = 1.0;
/// A restarted container is taken to grow as before, for this share of its last climb.
pub const LEAK_CARRIED_SHARE: f64 = 1.0 / 3.0;
/// From this score on, a pod's growth shortens the time that the others on its node have left.
pub const LEAK_FILLS_NODE_SCORE: f64 = 0.5;
/// A forecast allows for growth that is so many times as fast, or as slow.
pub const LEAK_RANGE_FACTOR: f64 = 1.3;

/// Less growth is no leak. The kubelet lets a container's logs grow to 50Mi.
pub fn least_leak(signal: Signal) -> f64 {
    match (signal.resource(), signal.unit()) {
        (Resource::Memory, _) => f64::from(8 << 20),
        (_, Unit::Bytes) => f64::from(64 << 20),
        (_, Unit::Inodes) => 1000.0,
        (_, Unit::Tasks) => 100.0,
    }
}

// Plugins

/// How often the proposals are looked at, however fast the node is sampled.
pub const JUDGE_PROPOSALS_AGAIN: Duration = millis(100);
/// The least time between one plugin's orders. Soft ones go at Katalyst's pace.
pub const HARD_PROPOSAL_SPACING: Duration = seconds(1);
pub const SOFT_PROPOSAL_SPACING: Duration = seconds(5);
/// The plugins and the container limits leave this share of the rate to the signals, whatever they ask.
pub const RATE_KEPT_FOR_SIGNALS: f64 = 1.0 / 2.0;
/// How long a suggestion from an earlier run waits for its plugin to propose the pod again.
pub const PLUGIN_RETURNS_WITHIN: Duration = seconds(30);

// Sampling

/// The fastest loss, per second, that sampling keeps up with.
pub const FASTEST_BYTES: f64 = (4u64 << 30) as f64;
pub const FASTEST_TASKS: f64 = 20_000.0;
/// The shortest wait for a node that is closing in on a threshold, and for one that rests near it.
pub const SAMPLE_CLOSING_IN: Duration = millis(1);
pub const SAMPLE_RESTING: Duration = millis(20);
/// The same for a node that rests past it.
pub const SAMPLE_CROSSED: Duration = millis(50);
/// A level with a `for` is sampled this many times in it, since a moment more or less matters little.
pub const SAMPLES_PER_WAIT: u32 = 30;
pub const SAMPLE_SLOWEST: Duration = seconds(1);
/// Between decisions where no timer runs and every threshold is far.
pub const DECIDE_WHEN_IDLE: Duration = seconds(5);
/// A decision is due after this many quick samples, since they do not show everything.
pub const QUICK_SAMPLES_PER_DECISION: u32 = 50;
/// Or once they have moved by this share of the way to a threshold.
pub const QUICK_SAMPLE_SLACK: u64 = 8;
/// The memory of the measure by which a node is seen to close in.
pub const APPROACH_FADES_IN: Duration = millis(500);

/// Between snapshots of the pods: far from every threshold, near one, and past one.
pub const SNAPSHOT_CALM: ByFeed = by_feed(seconds(30), seconds(600));
pub const SNAPSHOT_NEAR: ByFeed = by_feed(seconds(5), seconds(20));
pub const SNAPSHOT_SHORT: ByFeed = by_feed(seconds(1), seconds(20));
/// A new pod is read about this many times in its life so far, which gives each quarter enough points.
pub const SNAPSHOTS_PER_LIFE: u32 = 16;
/// The least time between two that are taken because the figure has moved.
pub const SNAPSHOT_REST: ByFeed = by_feed(millis(20), seconds(2));
/// Near means within this share of a threshold above it.
pub const NEAR_SHARE: f64 = 1.0 / 2.0;
/// Near a threshold, a snapshot is taken each time the figure has moved by this share of it.
pub const SNAPSHOT_STEP_SHARE: f64 = 1.0 / 16.0;
/// A stall of this many percent keeps the pods' figures fresh, in case it grows into thrashing.
pub const STALL_WORTH_WATCHING: f32 = 1.0;

/// A share of an amount.
pub fn share(amount: u64, share: f64) -> u64 {
    (amount as f64 * share) as u64
}
