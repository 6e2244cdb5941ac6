//! Judges a guard's victims, and adds the verdicts up by family.

use std::ops::Range;

use super::families::Family;
use super::incident::{Incident, Resource, Victim};
use super::neighbours::generate;
use super::real_curves::RealCurves;

const THREADS: usize = 2;

pub struct Guard {
    pub name: &'static str,
    pub play: fn(&Incident) -> Vec<Victim>,
    pub memory_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Right,
    Innocents(usize),
    /// A guilty pod went although the threshold and `minimum_reclaim` were covered.
    TooMany,
    /// The guilty were left, or too few went, or they went only after the node had run out.
    Missed,
}

pub fn judge(incident: &Incident, victims: &[Victim]) -> Verdict {
    // A pod that is killed twice is lost once.
    let mut taken = victims.to_vec();
    taken.sort_by(|a, b| a.time.total_cmp(&b.time));
    let mut seen = std::collections::HashSet::new();
    taken.retain(|victim| seen.insert(victim.pod));

    let innocents = taken.iter().filter(|victim| !incident.guilty.contains(&victim.pod)).count();
    if innocents > 0 {
        return Verdict::Innocents(innocents);
    }
    if incident.guilty.is_empty() {
        return Verdict::Right;
    }
    let room_before = |count: usize| incident.available(taken[count].time, &taken[..count]);
    if (1..taken.len())
        .any(|count| room_before(count) >= incident.threshold + incident.minimum_reclaim)
    {
        return Verdict::TooMany;
    }
    // The incident may end just as the remaining replicas cross again, so a small shortage is let pass.
    let left_short = taken.len() < incident.guilty.len()
        && incident.available(incident.end, &taken) < 0.75 * incident.threshold;
    if taken.is_empty() || left_short || (0..taken.len()).any(|count| room_before(count) <= 0.0) {
        return Verdict::Missed;
    }
    Verdict::Right
}

/// One guard's results.
#[derive(Clone, Debug, Default)]
pub struct Score {
    pub incidents: usize,
    pub innocents: usize,
    /// The seeds of the incidents that it got wrong.
    pub misses: Vec<u64>,
}

impl Score {
    pub fn share_right(&self) -> f64 {
        1.0 - self.misses.len() as f64 / self.incidents as f64
    }

    pub fn innocents_per_incident(&self) -> f64 {
        self.innocents as f64 / self.incidents as f64
    }

    fn add(&mut self, other: &Score) {
        self.incidents += other.incidents;
        self.innocents += other.innocents;
        self.misses.extend(&other.misses);
        self.misses.sort_unstable();
    }
}

pub struct Row {
    pub family: Family,
    /// In the order of the guards.
    pub scores: Vec<Score>,
}

/// Plays each of the seeds in each family through each guard.
pub fn run(
    guards: &[Guard],
    families: &[Family],
    seeds: Range<u64>,
    real: Option<&RealCurves>,
) -> Vec<Row> {
    let row = |family: &Family| {
        let mut scores = vec![Score::default(); guards.len()];
        std::thread::scope(|scope| {
            let shares: [_; THREADS] = std::array::from_fn(|thread| {
                let seeds = seeds.clone().skip(thread).step_by(THREADS);
                scope.spawn(move || play(guards, family, seeds, real))
            });
            for share in shares {
                scores
                    .iter_mut()
                    .zip(share.join().unwrap())
                    .for_each(|(sum, score)| sum.add(&score));
            }
        });
        Row { family: *family, scores }
    };
    families.iter().map(row).collect()
}

/// One guard's score over the families that have a visible answer.
pub fn total(rows: &[Row], guard: usize) -> Score {
    let mut sum = Score::default();
    rows.iter()
        .filter(|row| row.family.has_visible_answer())
        .for_each(|row| sum.add(&row.scores[guard]));
    sum
}

fn play(
    guards: &[Guard],
    family: &Family,
    seeds: impl Iterator<Item = u64>,
    real: Option<&RealCurves>,
) -> Vec<Score> {
    let mut scores = vec![Score::default(); guards.len()];
    for seed in seeds {
        let incident = generate(family, seed, real);
        for (guard, score) in guards.iter().zip(&mut scores) {
            if guard.memory_only && incident.resource != Resource::Memory {
                continue;
            }
            let verdict = judge(&incident, &(guard.play)(&incident));
            score.incidents += 1;
            if let Verdict::Innocents(count) = verdict {
                score.innocents += count;
            }
            if verdict != Verdict::Right {
                score.misses.push(seed);
            }
        }
    }
    scores
}
