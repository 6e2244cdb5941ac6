//! The stories. Each sets up the pods that matter, and says who is guilty.

use super::curve::{DAY, HOUR, MINUTE, Part};
use super::incident::Resource;
use super::scene::{CROSSING, Scene};

#[derive(Clone, Copy)]
pub struct Family {
    pub name: &'static str,
    pub resource: Resource,
    pub story: fn(&mut Scene),
    /// Why nothing that an agent could have seen shows the answer.
    pub hidden_because: Option<&'static str>,
}

impl Family {
    pub fn has_visible_answer(&self) -> bool {
        self.hidden_because.is_none()
    }
}

const fn memory(name: &'static str, story: fn(&mut Scene)) -> Family {
    Family { name, resource: Resource::Memory, story, hidden_because: None }
}

pub const FAMILIES: &[Family] = &[
    memory("fast-leak", |scene| _ = scene.leak(3.0, 10.0 * MINUTE)),
    memory("slow-leak", |scene| _ = scene.slow_leak()),
    memory("tipped-by-newcomer", tipped_by_newcomer),
    memory("tipped-by-daily-peak", tipped_by_daily_peak),
    memory("tipped-by-fork", tipped_by_fork),
    memory("tipped-by-batch-job", tipped_by_batch_job),
    memory("beside-sawtooth", beside_sawtooth),
    memory("inside-sawtooth", inside_sawtooth),
    memory("after-warm-up", after_warm_up),
    memory("leaking-replicas", leaking_replicas),
    memory("beside-filling-cache", beside_filling_cache),
    memory("beside-filled-cache", beside_filled_cache),
    memory("high-priority-leak", high_priority_leak),
    memory("high-priority-burst", high_priority_burst),
    memory("growth-within-request", growth_within_request),
    memory("missing-requests", missing_requests),
    memory("leaking-host", leaking_host),
    memory("leaking-exempt-pod", leaking_exempt_pod),
    memory("host-took-the-room", host_took_the_room),
    memory("agent-restarts", agent_restarts),
    memory("little-history-fast-leak", little_history_fast_leak),
    memory("little-history-slow-leak", little_history_slow_leak),
    Family { resource: Resource::Pids, ..memory("pids", leak_maybe_tipped) },
    Family { resource: Resource::DiskBytes, ..memory("disk-bytes", leak_maybe_tipped) },
    Family { resource: Resource::Inodes, ..memory("inodes", leak_maybe_tipped) },
    Family {
        hidden_because: Some(
            "in minutes a leak of weeks is as flat as the steady pod that is further over",
        ),
        ..memory("unseen-leak", unseen_leak)
    },
    Family {
        hidden_because: Some(
            "a cache that is still filling beyond its request draws the same line as a leak",
        ),
        ..memory("cache-like-a-leak", cache_like_a_leak)
    },
];

fn add_newcomer(scene: &mut Scene) {
    let size =
        if scene.resource.is_count() { scene.leaks(0.15, 0.5) } else { scene.leaks(0.3, 2.0) };
    let (from, _, rise) = scene.tip(size, 10.0, 3.0 * MINUTE);
    let request = scene.fair_request(size);
    scene.add("newcomer", request, vec![rise]).start = from;
}

fn tipped_by_newcomer(scene: &mut Scene) {
    scene.slow_leak();
    add_newcomer(scene);
}

fn tipped_by_daily_peak(scene: &mut Scene) {
    scene.leak(DAY, 21.0 * DAY);
    scene.watched = scene.watched.max(2.0 * DAY);
    let (base, height) = (scene.leaks(0.3, 2.0), scene.leaks(0.3, 1.2));
    let peak_at = CROSSING + scene.dice.between(0.2, 3.0) * HOUR;
    let request = scene.fair_request(base + height);
    scene.add("daily", request, vec![Part::Level(base), Part::Daily { peak_at, height }]);
}

fn tipped_by_fork(scene: &mut Scene) {
    scene.slow_leak();
    let base = scene.leaks(0.5, 2.5);
    let copied = base * scene.dice.between(0.2, 0.9);
    let (from, lasts, rise) = scene.tip(copied, 3.0, 30.0);
    let exit = Part::Ramp {
        from: from + lasts + scene.dice.between(20.0, 120.0),
        lasts: 0.1,
        by: -copied,
    };
    let request = scene.fair_request(base + copied);
    scene.add("store", request, vec![Part::Level(base), rise, exit]);
}

fn tipped_by_batch_job(scene: &mut Scene) {
    scene.slow_leak();
    let size = scene.leaks(0.2, 1.5);
    let (from, lasts, rise) = scene.tip(size, 5.0, MINUTE);
    let request = scene.fair_request(size);
    let runs = lasts + scene.dice.spread(MINUTE, 20.0 * MINUTE);
    // The same job may have run before, when there was still room for it.
    let every = (scene.watched * scene.dice.between(0.2, 0.45)).max(2.0 * runs);
    for run in 0..scene.dice.0.u8(1..=3) {
        let start = from - f64::from(run) * every;
        let rise =
            if run == 0 { rise.clone() } else { Part::Ramp { from: start, lasts, by: size } };
        let job = scene.add("job", request, vec![rise]);
        (job.start, job.end, job.workload) = (start, Some(start + runs), Some("job".to_owned()));
    }
}

fn beside_sawtooth(scene: &mut Scene) {
    scene.leak(MINUTE, 2.0 * DAY);
    let (base, height) = (scene.leaks(0.3, 2.0), scene.leaks(0.25, 1.0));
    let (garbage, request) = (scene.sawtooth(height), scene.fair_request(base + height));
    scene.add("collector", request, vec![Part::Level(base), garbage]);
}

fn inside_sawtooth(scene: &mut Scene) {
    scene.leak(10.0 * MINUTE, 2.0 * DAY);
    let height = scene.leaks(0.15, 0.8);
    let garbage = scene.sawtooth(height);
    scene.pods[0].curve.parts.push(garbage);
}

fn after_warm_up(scene: &mut Scene) {
    let lasted = scene.leak(5.0, HOUR);
    let (size, lasts) = (scene.leaks(0.5, 3.0), scene.dice.spread(5.0, 3.0 * MINUTE));
    let from = CROSSING - lasted - scene.dice.spread(2.0, 10.0 * MINUTE) - lasts;
    let request = (size - scene.leaks(0.05, 0.5)).max(0.0);
    scene.add("warmed-up", request, vec![Part::Ramp { from, lasts, by: size }]).start = from;
}

fn leaking_replicas(scene: &mut Scene) {
    let lasted = scene.dice.spread(2.0 * MINUTE, 14.0 * DAY);
    let replicas = scene.dice.0.u8(3..=15);
    let each = scene.leaked / f64::from(replicas);
    let base = each * scene.dice.spread(0.3, 2.0);
    let request = base * scene.dice.between(1.0, 1.3);
    let growth = each + request - base;
    for _ in 0..replicas {
        let leak = Part::Leak {
            from: CROSSING - lasted,
            rate: growth * scene.dice.between(0.8, 1.3) / lasted,
        };
        scene.add_guilty("leak", request, vec![Part::Level(base), leak]).workload =
            Some("leak".to_owned());
    }
    scene.pace(growth * f64::from(replicas), lasted);
    let (request, over) = (scene.leaks(0.3, 1.0), scene.leaks(0.3, 1.2));
    scene.add("steady", request, vec![Part::Level(request + over)]);
}

/// The cache grows by more than the leak, but into what it requested.
fn beside_filling_cache(scene: &mut Scene) {
    scene.leak(HOUR, 14.0 * DAY);
    let (size, filled_for) = (scene.leaks(1.0, 3.0), scene.dice.between(2.0, 10.0) * DAY);
    let from = CROSSING - filled_for;
    let request = scene.fair_request(size);
    scene.add("cache", request, vec![Part::Leak { from, rate: size / filled_for }]).start = from;
}

/// The cache went far over its request, but has been flat for a day or more.
fn beside_filled_cache(scene: &mut Scene) {
    scene.leak(HOUR, 7.0 * DAY);
    let (request, over) = (scene.leaks(0.3, 1.5), scene.leaks(0.4, 1.5));
    let lasts = scene.dice.between(1.0, 4.0) * DAY;
    let from = CROSSING - lasts * scene.dice.between(2.0, 4.0);
    scene.watched = scene.watched.max(CROSSING - from);
    scene.add("cache", request, vec![Part::Ramp { from, lasts, by: request + over }]).start = from;
}

fn high_priority_leak(scene: &mut Scene) {
    scene.any_leak();
    scene.pods[0].priority = 10_000;
    // If lower priorities were further over than it has leaked, they could fairly be asked to yield first.
    scene.total_over = 0.7 * scene.leaked;
}

fn high_priority_burst(scene: &mut Scene) {
    let burst = scene.threshold * scene.dice.between(0.7, 2.0);
    scene.leaked = burst;
    scene.most_over = burst / 2.0;
    (scene.before, scene.after) = (MINUTE, 3.0 * MINUTE);
    let base = scene.leaks(1.0, 6.0);
    let (_, _, rise) = scene.tip(burst, 2.0, MINUTE);
    scene.add("important", base, vec![Part::Level(base), rise]).priority = 10_000;
    let (request, over) = (scene.leaks(0.2, 1.5), scene.leaks(3.0, 8.0));
    scene.add_guilty("batch", request, vec![Part::Level(request + over)]).priority = -10;
}

fn growth_within_request(scene: &mut Scene) {
    scene.blames_those_over = true;
    let (base, growth) = (scene.leaks(0.1, 1.0), scene.leaked);
    let (_, _, rise) = scene.tip(growth, 10.0, 5.0 * MINUTE);
    let request = (base + growth) * scene.dice.between(1.03, 1.4);
    scene.add("growing", request, vec![Part::Level(base), rise]);
    for number in 0..scene.dice.0.u8(3..=10) {
        let size = scene.leaks(0.15, 0.8);
        let request = size * scene.dice.between(0.2, 0.8);
        scene.add_guilty(&format!("over{number}"), request, vec![Part::Level(size)]);
    }
}

fn leak_maybe_tipped(scene: &mut Scene) {
    if scene.any_leak() > 2.0 * HOUR && scene.dice.chance(0.6) {
        add_newcomer(scene);
    }
}

fn missing_requests(scene: &mut Scene) {
    scene.without_requests = if scene.dice.chance(0.5) { 1.0 } else { 0.6 };
    leak_maybe_tipped(scene);
}

fn leaking_host(scene: &mut Scene) {
    let lasted = scene.dice.spread(20.0, 7.0 * DAY);
    let growth = scene.leaked + 0.4 * scene.reservation;
    scene.host.push(Part::Leak { from: CROSSING - lasted, rate: growth / lasted });
    scene.pace(growth, lasted);
    let size = scene.leaks(0.2, 1.0);
    scene.add("steady", 0.8 * size, vec![Part::Level(size)]);
}

fn leaking_exempt_pod(scene: &mut Scene) {
    scene.any_leak();
    scene.pods[0].exempt = true;
    scene.guilty.clear();
}

fn host_took_the_room(scene: &mut Scene) {
    let lasted = scene.leak(10.0, DAY);
    let ago = (lasted * scene.dice.spread(3.0, 20.0)).max(scene.dice.spread(HOUR, 3.0 * DAY));
    let (lasts, by) = (ago * scene.dice.spread(0.001, 0.3), scene.leaks(0.7, 3.0));
    scene.host.push(Part::Ramp { from: CROSSING - ago - lasts, lasts, by });
    scene.watched = scene.watched.max(ago * scene.dice.between(0.5, 2.5));
}

fn agent_restarts(scene: &mut Scene) {
    leak_maybe_tipped(scene);
    for _ in 0..scene.dice.0.u8(1..=4) {
        let ago = scene.dice.spread(2.0, 0.9 * scene.watched);
        scene.restarts.push((CROSSING - ago).floor());
    }
    scene.restarts.sort_by(f64::total_cmp);
    scene.restarts.dedup();
}

fn little_history_fast_leak(scene: &mut Scene) {
    let watched = scene.dice.between(2.0, 15.0) * MINUTE;
    scene.leak(5.0, watched);
    scene.watched = watched;
}

/// The leak looks flat, so the answer shows only because nothing else is nearly as far over its request.
fn little_history_slow_leak(scene: &mut Scene) {
    scene.slow_leak();
    if scene.dice.chance(0.5) {
        add_newcomer(scene);
    }
    scene.watched = scene.dice.between(2.0, 15.0) * MINUTE;
    scene.most_over = scene.fair_swing();
}

fn unseen_leak(scene: &mut Scene) {
    scene.leak(7.0 * DAY, 21.0 * DAY);
    scene.watched = scene.dice.between(2.0, 15.0) * MINUTE;
    let (request, over) = (scene.leaks(0.2, 1.0), scene.leaks(1.2, 2.5));
    scene.add("steady", request, vec![Part::Level(request + over)]);
}

fn cache_like_a_leak(scene: &mut Scene) {
    let lasted = scene.leak(DAY, 14.0 * DAY);
    let (request, over) = (scene.leaks(0.2, 1.0), scene.leaks(0.6, 1.6));
    let filling = Part::Leak { from: CROSSING - lasted, rate: over / lasted };
    scene.add("cache", request, vec![Part::Level(request), filling]);
}
