//! Seeded workloads whose truth is known. Amounts are shares of the ceiling, and times are hours since
//! the agents began to watch, which is at five on a Monday morning: every daily rise is still to come.

use std::f64::consts::TAU;
use std::ops::Range;

use fastrand::Rng;

use crate::api::Signal;

pub const DAY: f64 = 24.0;
const WEEK: f64 = 7.0 * DAY;
/// How long the healthy workloads are watched.
pub const WATCHED: f64 = 16.0 * DAY;
/// Between two readings.
pub const STEP: f64 = 5.0 / 60.0;
/// How long a leak takes from its start to its ceiling.
const LEAK_TAKES: Range<f64> = 0.5 * DAY..14.0 * DAY;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Noise,
    WarmUp,
    Cache,
    DailyPeak,
    WeeklyPeak,
    Sawtooth,
    Steps,
    RiseAndStop,
    Leak,
    LeakByTraffic,
    LeakUnderSawtooth,
    LeakWithRestarts,
}

impl Kind {
    pub const HEALTHY: [Self; 8] = [
        Self::Noise,
        Self::WarmUp,
        Self::Cache,
        Self::DailyPeak,
        Self::WeeklyPeak,
        Self::Sawtooth,
        Self::Steps,
        Self::RiseAndStop,
    ];
    pub const LEAKS: [Self; 4] =
        [Self::Leak, Self::LeakByTraffic, Self::LeakUnderSawtooth, Self::LeakWithRestarts];

    pub fn name(self) -> &'static str {
        match self {
            Self::Noise => "noise and bursts",
            Self::WarmUp => "warm-up",
            Self::Cache => "filling cache",
            Self::DailyPeak => "daily peak",
            Self::WeeklyPeak => "weekly peak",
            Self::Sawtooth => "sawtooth",
            Self::Steps => "steps",
            Self::RiseAndStop => "rises for hours, then stops",
            Self::Leak => "even leak",
            Self::LeakByTraffic => "leak that follows traffic",
            Self::LeakUnderSawtooth => "leak under a sawtooth",
            Self::LeakWithRestarts => "leak with restarts",
        }
    }
}

/// What a replica holds beyond its base, from 0 to 1.
#[derive(Clone, Debug)]
enum Shape {
    /// A cache with a hit rate, or a warm-up: it nears its size with this time constant.
    Saturating(f64),
    /// A cache that only misses until it is full, after this long.
    FillsEvenly(f64),
    /// A cache of keys with a long tail: it grows by the root of time until it is full.
    FillsByRoot(f64),
    Traffic,
    /// Once a week it rises for so long, holds as long, and lets go.
    WeeklyJob {
        at: f64,
        rises: f64,
    },
    Sawtooth {
        period: f64,
    },
    /// From this time on, over so long, by so much.
    Changes(Vec<(f64, f64, f64)>),
    /// The share of readings that catch one.
    Bursts(f64),
}

#[derive(Clone, Debug)]
struct Traffic {
    peak_at: f64,
    /// Flat by day and by night, and no sine.
    office_hours: bool,
    weekend: f64,
}

#[derive(Clone, Debug)]
pub struct Leak {
    pub begins: f64,
    /// Until the first replica would reach the ceiling, if none were restarted.
    pub takes: f64,
    per_hour: f64,
    /// The share of its full rate that is left without traffic.
    at_night: f64,
    only_first_replica: bool,
}

/// At this time a replica begins anew.
#[derive(Clone, Copy, Debug)]
pub struct Restart {
    pub at: f64,
    /// `None` for all of them.
    pub replica: Option<usize>,
    pub is_new_pod: bool,
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub kind: Kind,
    pub seed: u64,
    pub signal: Signal,
    /// The ceiling in the signal's unit.
    pub size: f64,
    /// Otherwise the ceiling is the node's.
    pub has_limit: bool,
    pub replicas: usize,
    /// Negative if it was there before the agents.
    pub created: f64,
    pub restarts: Vec<Restart>,
    pub leak: Option<Leak>,
    base: f64,
    starts_up_in: f64,
    /// From one reading to the next, over an hour, and over half a day, as shares of the base.
    noise: [f64; 3],
    traffic: Traffic,
    shapes: Vec<(f64, Shape)>,
}

/// One life of a replica.
#[derive(Clone, Copy, Debug)]
pub struct Process {
    replica: usize,
    born: f64,
    leaked: f64,
}

impl Process {
    pub fn new(replica: usize, born: f64) -> Self {
        Self { replica, born, leaked: 0.0 }
    }
}

fn between(rng: &mut Rng, range: Range<f64>) -> f64 {
    range.start + rng.f64() * (range.end - range.start)
}

/// Each order of magnitude is as likely as the next.
fn spread(rng: &mut Rng, range: Range<f64>) -> f64 {
    between(rng, range.start.ln()..range.end.ln()).exp()
}

/// From -1 to 1, and the same for the same arguments.
fn scatter(key: u64, index: f64) -> f64 {
    let seed = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ (index.floor() as i64 as u64);
    Rng::with_seed(Rng::with_seed(seed).u64(..)).f64() * 2.0 - 1.0
}

fn wander(key: u64, position: f64) -> f64 {
    let part = position - position.floor();
    scatter(key, position) * (1.0 - part) + scatter(key, position + 1.0) * part
}

impl Workload {
    pub fn draw(kind: Kind, seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        loop {
            let mut workload = Self::plain(kind, rng);
            if Kind::HEALTHY.contains(&kind) {
                workload.add_healthy_shape(rng);
                workload.add_restarts(rng);
                return workload;
            }
            if workload.add_leak(rng).is_some() {
                return workload;
            }
        }
    }

    fn plain(kind: Kind, rng: &mut Rng) -> Self {
        let gib = f64::from(1 << 30);
        let (signal, size, has_limit, base) = match rng.u32(0..100) {
            0..60 => (Signal::Memory, 0.25 * gib..16.0 * gib, true, 0.15..0.6),
            60..76 => (Signal::Memory, 2.0 * gib..32.0 * gib, false, 0.05..0.5),
            76..84 => (Signal::Pids, 4000.0..32_000.0, false, 0.01..0.2),
            84..92 => (Signal::NodefsBytes, gib..20.0 * gib, true, 0.02..0.4),
            _ => (Signal::NodefsBytes, 10.0 * gib..100.0 * gib, false, 0.01..0.3),
        };
        // Most workloads of a cluster serve one time zone.
        let peak_at =
            if rng.f64() < 0.6 { between(rng, 7.0..11.0) } else { between(rng, 0.0..DAY) };
        Self {
            kind,
            seed: rng.u64(..),
            signal,
            size: spread(rng, size),
            has_limit,
            replicas: [1, 1, 2, 3][rng.usize(0..4)],
            created: between(rng, -28.0 * DAY..14.0 * DAY),
            restarts: Vec::new(),
            leak: None,
            base: between(rng, base),
            starts_up_in: spread(rng, 0.01..0.2),
            noise: [0.002..0.03, 0.002..0.03, 0.002..0.03].map(|range| spread(rng, range)),
            traffic: Traffic { peak_at, office_hours: rng.bool(), weekend: between(rng, 0.6..1.0) },
            shapes: Vec::new(),
        }
    }

    fn add(&mut self, share_of_room: f64, shape: Shape) {
        self.shapes.push((share_of_room * (1.0 - self.base), shape));
    }

    fn add_healthy_shape(&mut self, rng: &mut Rng) {
        let (size, shape) = match self.kind {
            Kind::WarmUp => (0.1..0.8, Shape::Saturating(spread(rng, 0.1..3.0))),
            Kind::Cache => {
                let fills_in = spread(rng, 1.0..3.0 * DAY);
                let shape = match rng.u32(0..3) {
                    0 => Shape::Saturating(fills_in / 2.0),
                    1 => Shape::FillsEvenly(fills_in),
                    _ => Shape::FillsByRoot(fills_in),
                };
                (0.1..0.85, shape)
            }
            Kind::DailyPeak => (0.1..0.7, Shape::Traffic),
            Kind::WeeklyPeak if rng.bool() => {
                self.traffic.weekend = between(rng, 0.0..0.3);
                (0.1..0.7, Shape::Traffic)
            }
            Kind::WeeklyPeak => {
                let (at, rises) = (between(rng, 0.0..WEEK), spread(rng, 0.5..12.0));
                (0.1..0.7, Shape::WeeklyJob { at, rises })
            }
            Kind::Sawtooth => (0.1..0.7, Shape::Sawtooth { period: spread(rng, 0.05..DAY) }),
            Kind::Steps => {
                let count = rng.u32(1..=5);
                let step = |_| (between(rng, 0.0..WATCHED), STEP, between(rng, -0.15..0.5));
                (0.2..0.8, Shape::Changes((0..count).map(step).collect()))
            }
            Kind::RiseAndStop => {
                let rise = (between(rng, 0.0..WATCHED), spread(rng, 1.0..DAY), 1.0);
                (0.05..0.6, Shape::Changes(vec![rise]))
            }
            _ => {
                self.noise = [0.01..0.1, 0.01..0.1, 0.01..0.15].map(|range| spread(rng, range));
                (0.0..0.5, Shape::Bursts(spread(rng, 0.001..0.05)))
            }
        };
        self.add(between(rng, size), shape);
        if rng.f64() < 0.3 {
            self.add(between(rng, 0.0..0.1), Shape::Traffic);
        }
    }

    /// Half of the workloads are rolled out every day or week, and a third have containers that crash.
    fn add_restarts(&mut self, rng: &mut Rng) {
        for (share, is_new_pod) in [(0.5, true), (0.33, false)] {
            let (has_them, every) = (rng.f64() < share, spread(rng, DAY..WEEK));
            let mut at = self.created + every * between(rng, 0.2..1.8);
            while has_them && at < WATCHED {
                let replica = (!is_new_pod).then(|| rng.usize(0..self.replicas));
                self.restarts.push(Restart { at, replica, is_new_pod });
                at += every * between(rng, 0.2..1.8);
            }
        }
        self.restarts.sort_by(|a, b| a.at.total_cmp(&b.at));
    }

    /// `None` if the leak turns out faster or slower than the range.
    fn add_leak(&mut self, rng: &mut Rng) -> Option<()> {
        if self.kind == Kind::LeakUnderSawtooth {
            self.add(between(rng, 0.1..0.4), Shape::Sawtooth { period: spread(rng, 0.05..6.0) });
        }
        let follows_traffic = self.kind == Kind::LeakByTraffic;
        if follows_traffic || rng.f64() < 0.3 {
            self.add(between(rng, 0.0..0.25), Shape::Traffic);
        }
        if rng.f64() < 0.15 {
            self.add(between(rng, 0.0..0.2), Shape::Bursts(spread(rng, 0.001..0.05)));
        }
        // It comes with a new workload, with a rollout, or in the middle of a life.
        let begins = between(rng, 0.0..WEEK);
        self.created = begins;
        if rng.f64() < 0.7 {
            self.created -= between(rng, 0.0..WEEK);
            self.restarts.extend(rng.bool().then_some(Restart {
                at: begins,
                replica: None,
                is_new_pod: true,
            }));
        }
        let room = 1.0 - self.base - self.shapes.iter().map(|(size, _)| size).sum::<f64>();
        let at_night = if follows_traffic { between(rng, 0.1..0.5) } else { 1.0 };
        let mean_rate = (1.0 + at_night) / 2.0;
        let per_hour = room / spread(rng, LEAK_TAKES) / mean_rate;
        let only_first_replica = rng.f64() < 0.2;
        self.leak = Some(Leak { begins, takes: 0.0, per_hour, at_night, only_first_replica });
        let takes = (0..self.replicas).filter_map(|it| self.runs_out(it, begins)).reduce(f64::min);
        let takes = takes.filter(|takes| LEAK_TAKES.contains(takes))?;
        self.leak.as_mut()?.takes = takes;
        if self.kind == Kind::LeakWithRestarts {
            let (is_new_pod, mut at) = (rng.bool(), begins);
            while at < begins + takes {
                at += takes * between(rng, 0.15..0.6);
                self.restarts.push(Restart { at, replica: None, is_new_pod });
            }
        }
        Some(())
    }

    fn runs_out(&self, replica: usize, begins: f64) -> Option<f64> {
        let born = self.restarts.last().map_or(self.created, |restart| restart.at);
        let mut process = Process::new(replica, born);
        let steps = (begins / STEP).ceil() as u32..((begins + LEAK_TAKES.end) / STEP) as u32;
        let mut times = steps.map(|step| f64::from(step) * STEP);
        Some(times.find(|time| self.advance(&mut process, *time) >= 1.0)? - begins)
    }

    /// From 0 at night to about 1 on a busy day.
    fn traffic(&self, time: f64) -> f64 {
        let Traffic { peak_at, office_hours, weekend } = self.traffic;
        let wave = ((time - peak_at) / DAY * TAU).cos();
        let wave = if office_hours { (wave * 2.0).clamp(-1.0, 1.0) } else { wave };
        let day = (time - peak_at) / DAY + 0.5;
        let busy = if day.rem_euclid(7.0) >= 5.0 { weekend } else { 1.0 };
        (wave + 1.0) / 2.0 * busy * (1.0 + 0.15 * scatter(self.seed, day))
    }

    fn shape(&self, shape: &Shape, key: u64, time: f64, age: f64) -> f64 {
        match *shape {
            Shape::Saturating(constant) => 1.0 - (-age / constant).exp(),
            Shape::FillsEvenly(takes) => (age / takes).min(1.0),
            Shape::FillsByRoot(takes) => (age / takes).min(1.0).sqrt(),
            Shape::Traffic => self.traffic(time),
            Shape::WeeklyJob { at, rises } => match (time - at).rem_euclid(WEEK) / rises {
                part @ ..2.0 => part.min(1.0),
                _ => 0.0,
            },
            Shape::Sawtooth { period } => {
                let turns = age / period;
                turns.fract() * (1.0 + 0.1 * scatter(key, turns))
            }
            Shape::Changes(ref all) => {
                let done =
                    |&(at, takes, by): &(f64, f64, f64)| ((time - at) / takes).clamp(0.0, 1.0) * by;
                all.iter().map(done).sum::<f64>().clamp(0.0, 1.0)
            }
            Shape::Bursts(share) => match scatter(key ^ 7, time / STEP + 0.5) < share * 2.0 - 1.0 {
                true => scatter(key ^ 8, time / STEP + 0.5).abs(),
                false => 0.0,
            },
        }
    }

    /// What the process holds at this reading. It is to be called once for each.
    pub fn advance(&self, process: &mut Process, time: f64) -> f64 {
        let key = self.seed ^ ((process.replica as u64 + 1) << 32);
        let age = (time - process.born).max(0.0);
        // Replicas get unequal shares of the work.
        let load = 1.0 + 0.1 * scatter(key, -1e9);
        let [fast, hourly, slow] = self.noise;
        let noise = fast * scatter(key ^ 1, time / STEP + 0.5)
            + hourly * wander(key ^ 2, time)
            + slow * wander(self.seed ^ 3, time / 12.0);
        let shapes = self.shapes.iter().map(|(size, it)| size * self.shape(it, key, time, age));
        let started = 1.0 - 0.7 * (-age / self.starts_up_in).exp();
        let healthy = (self.base * (1.0 + noise) + shapes.sum::<f64>() * load) * started;
        if let Some(leak) = &self.leak
            && time >= leak.begins
            && (process.replica == 0 || !leak.only_first_replica)
        {
            let rate = leak.at_night + (1.0 - leak.at_night) * self.traffic(time);
            process.leaked += leak.per_hour * rate * load * STEP;
        }
        healthy.min(0.97) + process.leaked
    }

    /// What the node's other pods leave free beyond the ceiling. They have a daily peak too.
    pub fn spare(&self, time: f64) -> f64 {
        match self.has_limit {
            true => 3.0,
            false => 0.05 * (1.0 + ((time + 3.0) / DAY * TAU).cos()),
        }
    }
}
