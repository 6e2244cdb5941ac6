//! Fills the node around a story with healthy pods, until it crosses when the story says.

use std::ops::Range;

use fastrand::Rng;

use super::curve::{Curve, DAY, HOUR, MINUTE, Part, mix};
use super::families::Family;
use super::incident::{Incident, Pod, Victim};
use super::real_curves::{INTERVAL, RealCurves};
use super::scene::{CROSSING, Dice, Scene};

/// As shares of the threshold: a reading's error, how short the node is at the crossing, and how much more
/// than then may have been used earlier, which the host makes up for.
const NOISE: f64 = 0.002;
const DEPTH: f64 = 0.02;
const LEEWAY: f64 = 0.02;

/// Neighbours are drawn again many times before the story is, or only the easiest stories would be left.
const DRAWS_PER_STORY: usize = 50;
const MOST_STORIES: usize = 5_000;

/// Draws nodes until one first crosses at the story's moment, and is cured by taking the guilty.
pub fn generate(family: &Family, seed: u64, real: Option<&RealCurves>) -> Incident {
    let mut seeds = Rng::with_seed(
        family.name.bytes().fold(mix(seed), |hash, byte| mix(hash ^ u64::from(byte))),
    );
    for _ in 0..MOST_STORIES {
        let mut scene = Scene::new(Dice(seeds.fork()), family.resource);
        (family.story)(&mut scene);
        let mut dice = Dice(seeds.fork());
        let mut incident = frame(family, seed, &scene);
        let told: f64 = scene.pods.iter().map(|pod| pod.usage(CROSSING)).sum();
        let room = scene.capacity - scene.threshold - incident.host.at(CROSSING) - told;
        if room < 0.15 * scene.capacity {
            continue;
        }
        let count = dice.0.usize(5..=30 - scene.pods.len());
        for _ in 0..DRAWS_PER_STORY {
            incident.pods.truncate(scene.pods.len());
            let workloads = populate(&mut incident, &scene, &mut dice, real, count, room);
            if settle(&mut incident, &scene, &mut dice, &workloads, real.is_some()).is_some() {
                return incident;
            }
        }
    }
    panic!(
        "no node fits {:?} with seed {seed}: the healthy pods' curves swing too much",
        family.name
    )
}

fn frame(family: &Family, seed: u64, scene: &Scene) -> Incident {
    // In 128ths of a second, so that steps add up exactly and land on the crossing.
    let step = ((scene.before + scene.after) / 390.0 * 128.0).ceil() / 128.0;
    let watched_from = (CROSSING - scene.watched).floor();
    Incident {
        family: family.name,
        seed,
        resource: scene.resource,
        capacity: scene.capacity,
        threshold: scene.threshold,
        minimum_reclaim: (scene.threshold / 3.0).round(),
        reservation: scene.reservation,
        host: Curve { parts: scene.host.clone(), ..Curve::default() },
        pods: scene.pods.clone(),
        watched_from,
        restarts: scene.restarts.clone(),
        crossing: CROSSING,
        fine_from: CROSSING - step * (scene.before.min(scene.watched) / step).floor(),
        step,
        end: CROSSING + step * (scene.after / step).ceil(),
        guilty: scene.guilty.clone(),
    }
}

/// Adds `count` pods that hold `room` at the crossing, and returns which of them are replicas of each other.
fn populate(
    incident: &mut Incident,
    scene: &Scene,
    dice: &mut Dice,
    real: Option<&RealCurves>,
    count: usize,
    room: f64,
) -> Vec<Range<usize>> {
    let (mut next, last) = (incident.pods.len(), incident.pods.len() + count);
    let (mut workloads, mut weights) = (Vec::new(), Vec::new());
    while next < last {
        let replicas = if dice.chance(0.25) { dice.0.usize(2..=4).min(last - next) } else { 1 };
        let weight = dice.spread(1.0, 30.0);
        weights.extend((0..replicas).map(|_| weight * dice.between(0.9, 1.1)));
        workloads.push(next..next + replicas);
        next += replicas;
    }
    let unit = room / weights.iter().sum::<f64>();
    for workload in &workloads {
        let kind = dice.0.u8(0..10);
        let swing = dice.spread(0.02, 0.35);
        // Most daily peaks are near the crossing, since that is when a filling node first runs short.
        let peak_at = CROSSING
            + dice.between(-1.0, 1.0) * if dice.chance(0.7) { 2.0 * HOUR } else { 12.0 * HOUR };
        for index in workload.clone() {
            let size = unit * weights[index - scene.pods.len()];
            let height = (size * swing).min(scene.leaked / workload.len() as f64);
            let mut pod = Pod { start: CROSSING - 100.0 * DAY, ..Pod::default() };
            if let Some(real) = real {
                pod.curve.parts.push(real_part(real, dice, size));
            } else if kind == 0 && !scene.resource.is_count() {
                let lasts = dice.spread(5.0, 2.0 * MINUTE);
                pod.start = CROSSING - lasts - scene.watched * dice.between(0.1, 1.0);
                pod.curve.parts.push(Part::Ramp { from: pod.start, lasts, by: size });
            } else {
                let period = dice.spread(20.0, 10.0 * MINUTE);
                let moving = match kind {
                    1..=3 => Part::Daily { peak_at, height },
                    4 => Part::Sawtooth {
                        drop_at: CROSSING + period * dice.between(0.01, 0.8),
                        period,
                        height,
                    },
                    _ => Part::Level(0.0),
                };
                pod.curve.parts = vec![Part::Level(size - moving.at(CROSSING)), moving];
            }
            incident.pods.push(pod);
        }
    }
    workloads
}

fn real_part(real: &RealCurves, dice: &mut Dice, size: f64) -> Part {
    let row = &real.rows[dice.0.usize(..real.rows.len())];
    loop {
        let index = dice.0.usize(..row.len());
        if row[index] > 0.0 {
            // A whole number of round trips is added, so that the row is never read before its start.
            let round_trip = 2.0 * INTERVAL * (row.len() - 1).max(1) as f64;
            let shift =
                index as f64 * INTERVAL - CROSSING + (CROSSING / round_trip).ceil() * round_trip;
            return Part::Real { row: row.clone(), shift, scale: size / row[index] };
        }
    }
}

/// Finishes the incident, or returns nothing if these neighbours do not fit the story.
fn settle(
    incident: &mut Incident,
    scene: &Scene,
    dice: &mut Dice,
    workloads: &[Range<usize>],
    real: bool,
) -> Option<()> {
    // Most draws fail, so sparse looks come first. The last meets every value of a real curve.
    let dense = scene.watched / 400.0;
    let dense = if real { INTERVAL / (INTERVAL / dense).ceil() } else { dense };
    let near = (CROSSING - incident.fine_from) / 60.0;
    let mut ranges = vec![(f64::INFINITY, 0.0); incident.pods.len()];
    for (every, span) in
        [(scene.watched / 7.0, scene.watched), (near, 60.0 * near), (dense, scene.watched)]
    {
        for count in 1..=(span / every) as u32 {
            let used = observe(incident, CROSSING - f64::from(count) * every, &mut ranges);
            (used <= scene.capacity - scene.threshold * (1.0 - LEEWAY)).then_some(())?;
        }
    }
    for count in 0..=8 {
        observe(
            incident,
            CROSSING + (incident.end - CROSSING) * f64::from(count) / 8.0,
            &mut ranges,
        );
    }
    set_requests(incident, scene, dice, workloads, &ranges)?;

    for curve in incident.pods.iter_mut().map(|pod| &mut pod.curve).chain([&mut incident.host]) {
        curve.noise = NOISE * scene.threshold;
        curve.noise_seed = dice.0.u64(..);
        curve.whole = scene.resource.is_count();
    }
    let used = incident.capacity - incident.available(CROSSING, &[]);
    incident.capacity = (used + scene.threshold * (1.0 - DEPTH)).floor();
    let stays_short = (1..=2).all(|count| {
        incident.available(CROSSING + f64::from(count) * incident.step, &[]) < incident.threshold
    });

    if scene.blames_those_over {
        let is_over = |pod: &Pod| !pod.exempt && pod.usage(CROSSING) > pod.request;
        incident.guilty =
            (0..incident.pods.len()).filter(|&pod| is_over(&incident.pods[pod])).collect();
    }
    let taken: Vec<_> = incident.guilty.iter().map(|&pod| Victim { pod, time: CROSSING }).collect();
    let enough = incident.threshold + incident.minimum_reclaim;
    let mut later = incident.fine_times().filter(|&time| time >= CROSSING).step_by(3);
    (stays_short
        && (taken.is_empty() || later.all(|time| incident.available(time, &taken) >= enough)))
    .then_some(())
}

/// Widens each pod's range by what it holds around `time`, and returns the most that the node may use then.
fn observe(incident: &Incident, time: f64, ranges: &mut [(f64, f64)]) -> f64 {
    let mut used = incident.host.bounds(time).1;
    for (pod, range) in incident.pods.iter().zip(ranges) {
        let (least, most) = if pod.runs_at(time) { pod.curve.bounds(time) } else { (0.0, 0.0) };
        *range = (range.0.min(least), range.1.max(most));
        used += most;
    }
    used
}

/// Requests follow from the curves, so that no healthy workload swings unfairly far beyond its own.
fn set_requests(
    incident: &mut Incident,
    scene: &Scene,
    dice: &mut Dice,
    workloads: &[Range<usize>],
    ranges: &[(f64, f64)],
) -> Option<()> {
    let mut may_be_over = scene.total_over;
    for (number, workload) in workloads.iter().enumerate() {
        let replicas = workload.len() as f64;
        let ranges = &ranges[workload.clone()];
        let peak = ranges.iter().map(|range| range.1).fold(0.0, f64::max);
        let swings_far =
            ranges.iter().map(|range| range.1 - range.0).sum::<f64>() > scene.fair_swing();
        let most_over = scene.most_over.min(may_be_over).min(if swings_far {
            scene.fair_swing()
        } else {
            f64::MAX
        });
        let request = if scene.resource.is_count() {
            (!swings_far).then_some(0.0)?
        } else if (!swings_far && dice.chance(scene.without_requests))
            || (peak * replicas < most_over && dice.chance(0.2))
        {
            0.0
        } else if !scene.blames_those_over && dice.chance(0.4) {
            peak - (most_over * dice.between(0.05, 1.0) / replicas).min(0.7 * peak)
        } else {
            peak * dice.between(1.03, 1.6)
        };
        may_be_over = (may_be_over - (peak - request).max(0.0) * replicas).max(0.0);
        let within = request > peak;
        let (guaranteed, exempt) = (within && dice.chance(0.3), within && dice.chance(0.1));
        let priority = if dice.chance(0.15) { 1000 } else { 0 };
        let has_workload = workload.len() > 1 || dice.chance(0.8);
        for (replica, pod) in incident.pods[workload.clone()].iter_mut().enumerate() {
            pod.name = format!("app{number}-{replica}");
            pod.workload = has_workload.then(|| format!("app{number}"));
            (pod.request, pod.guaranteed, pod.exempt, pod.priority) =
                (request.ceil(), guaranteed, exempt, priority);
        }
    }
    Some(())
}
