//! The pods that a story is about, and the steps that stories share.

use fastrand::Rng;

use super::curve::{Curve, DAY, HOUR, MINUTE, Part};
use super::incident::{Pod, Resource};

/// Every story is told backwards from its crossing, which is late enough for no time to be negative.
pub const CROSSING: f64 = 200.0 * DAY;

#[derive(Clone)]
pub struct Dice(pub Rng);

impl Dice {
    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.f64()
    }

    /// Each order of magnitude is as likely as the next.
    pub fn spread(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.0.f64())
    }

    pub fn chance(&mut self, share: f64) -> bool {
        self.0.f64() < share
    }
}

pub struct Scene {
    pub dice: Dice,
    pub resource: Resource,
    pub capacity: f64,
    pub threshold: f64,
    pub reservation: f64,
    pub host: Vec<Part>,
    pub pods: Vec<Pod>,
    pub guilty: Vec<usize>,
    /// How far the guilty party has leaked at the crossing, beyond both its request and where it began.
    pub leaked: f64,
    /// Seconds that the agent has watched at the crossing.
    pub watched: f64,
    pub restarts: Vec<f64>,
    /// Seconds to simulate finely before and after the crossing.
    pub before: f64,
    pub after: f64,
    /// The most that one healthy workload is over its request, and the most that all are together.
    pub most_over: f64,
    pub total_over: f64,
    /// The share of healthy workloads that have no request, however large they are.
    pub without_requests: f64,
    /// Whether every pod over its request is right, the neighbours too.
    pub blames_those_over: bool,
}

impl Scene {
    pub fn new(mut dice: Dice, resource: Resource) -> Self {
        let (capacity, threshold_share, host_share) = match resource {
            Resource::Memory => (dice.spread(4096.0, 65536.0), 0.02, dice.between(0.04, 0.12)),
            Resource::Pids => (dice.spread(4096.0, 32768.0), 0.05, dice.between(0.04, 0.12)),
            Resource::DiskBytes => (dice.spread(20480.0, 204800.0), 0.05, dice.between(0.1, 0.3)),
            Resource::Inodes => (dice.spread(131072.0, 4e6), 0.05, dice.between(0.1, 0.3)),
        };
        let fixed = resource == Resource::Memory && dice.chance(0.6);
        let threshold = if fixed { 300.0 } else { (capacity * threshold_share).round() };
        let least = (2.0 * threshold).max(0.03 * capacity);
        let leaked =
            dice.spread(least, if resource == Resource::Memory { 0.2 } else { 0.4 } * capacity);
        let reservation = (capacity * host_share).round();
        Self {
            resource,
            capacity,
            threshold,
            reservation,
            host: vec![Part::Level(reservation * dice.between(0.6, 1.05))],
            pods: Vec::new(),
            guilty: Vec::new(),
            leaked,
            watched: dice.spread(HOUR, 7.0 * DAY),
            restarts: Vec::new(),
            before: 5.0 * MINUTE,
            after: 5.0 * MINUTE,
            most_over: leaked * if dice.chance(0.35) { 2.0 } else { 0.8 },
            total_over: f64::INFINITY,
            blames_those_over: false,
            without_requests: if resource == Resource::DiskBytes { 0.7 } else { 0.0 },
            dice,
        }
    }

    /// The most that a healthy workload moves beyond its request. This is what makes guilt plain on a graph.
    pub fn fair_swing(&self) -> f64 {
        self.leaked / 2.0
    }

    /// An amount between two multiples of the leak.
    pub fn leaks(&mut self, low: f64, high: f64) -> f64 {
        self.leaked * self.dice.spread(low, high)
    }

    /// Adds a pod that was there before the agent. Most have a workload of their own.
    pub fn add(&mut self, name: &str, request: f64, parts: Vec<Part>) -> &mut Pod {
        let index = self.pods.len();
        self.pods.push(Pod {
            name: format!("{name}-{index}"),
            workload: self.dice.chance(0.8).then(|| name.to_owned()),
            request: if self.resource.is_count() { 0.0 } else { request.round() },
            start: CROSSING - 100.0 * DAY,
            curve: Curve { parts, ..Curve::default() },
            ..Pod::default()
        });
        &mut self.pods[index]
    }

    pub fn add_guilty(&mut self, name: &str, request: f64, parts: Vec<Part>) -> &mut Pod {
        self.guilty.push(self.pods.len());
        self.add(name, request, parts)
    }

    /// A request that a healthy pod stays within at `peak`, or passes by no more than is fair.
    pub fn fair_request(&mut self, peak: f64) -> f64 {
        if self.dice.chance(0.3) {
            return peak * self.dice.between(1.02, 1.3);
        }
        (peak - self.fair_swing() * self.dice.between(0.1, 1.0)).max(0.0)
    }

    /// Sets the clocks for something that has grown by `growth` in the `lasted` seconds up to the crossing.
    pub fn pace(&mut self, growth: f64, lasted: f64) {
        let time_left = lasted * self.threshold / growth;
        self.after =
            if time_left < HOUR { time_left } else { self.dice.between(5.0, 10.0) * MINUTE };
        self.before = if lasted < 20.0 * MINUTE {
            (1.1 * lasted).min(15.0 * time_left)
        } else {
            5.0 * MINUTE
        };
        let of_the_leak = lasted * self.dice.spread(0.8, 3.0);
        self.watched = if lasted < HOUR { self.watched.max(of_the_leak) } else { of_the_leak };
    }

    /// Adds the guilty pod, new or old, which has leaked for `shortest` to `longest` seconds. Returns how long.
    pub fn leak(&mut self, shortest: f64, longest: f64) -> f64 {
        let lasted = self.dice.spread(shortest, longest);
        let from = CROSSING - lasted;
        let base = self.leaks(0.05, 0.8);
        let has_request =
            !self.resource.is_count() && !self.dice.chance(self.without_requests.max(0.1));
        let request = if has_request { base * self.dice.between(0.9, 1.6) } else { 0.0 };
        let growth = self.leaked + (request - base).max(0.0);
        let leak = Part::Leak { from, rate: growth / lasted };
        if self.dice.chance(0.5) {
            let warm_up = Part::Ramp { from, lasts: (lasted / 3.0).min(MINUTE), by: base };
            self.add_guilty("leak", request, vec![warm_up, leak]).start = from;
        } else {
            self.add_guilty("leak", request, vec![Part::Level(base), leak]);
        }
        self.pace(growth, lasted);
        lasted
    }

    pub fn slow_leak(&mut self) -> f64 {
        self.leak(2.0 * HOUR, 21.0 * DAY)
    }

    pub fn any_leak(&mut self) -> f64 {
        self.leak(10.0, 7.0 * DAY)
    }

    /// A rise of `by` that is under way at the crossing. Returns when it began, how long it lasts, and the rise.
    pub fn tip(&mut self, by: f64, shortest: f64, longest: f64) -> (f64, f64, Part) {
        // It spans several steps, and what is left of it gives a guard a few of them to act in.
        let step = (self.before + self.after) / 300.0;
        let lasts =
            self.dice.spread(shortest, longest).max(step * (4.0 * by / self.threshold).max(4.0));
        let from = CROSSING - lasts * self.dice.between(0.4, 0.95);
        self.before = self.before.max(1.1 * (CROSSING - from));
        (from, lasts, Part::Ramp { from, lasts, by })
    }

    pub fn sawtooth(&mut self, height: f64) -> Part {
        let period = self.dice.spread(20.0, 10.0 * MINUTE).max(self.after / 10.0);
        Part::Sawtooth { drop_at: CROSSING + period * self.dice.spread(0.02, 0.6), period, height }
    }
}
