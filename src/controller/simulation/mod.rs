//! Runs the drain and approval planners against a model cluster, through seeded histories of
//! outages, late and lost watch events, leader changes, slow replacements and returning pods.
//!
//! The model keeps what is true apart from what the API server shows, and `judge` goes by the truth.
//! Only `leader` knows the planners, so the rest can be pointed at another version of them.

mod api;
mod control_plane;
mod history;
mod judge;
mod leader;
mod objects;
mod run;
mod views;
mod watches;

use std::collections::BTreeMap;

use judge::{Fault, Tally};
use run::Run;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

#[derive(Default)]
struct Findings {
    /// For each kind of fault: the seeds in which it was the first, and what happened.
    faults: BTreeMap<Fault, BTreeMap<u64, String>>,
    tally: Tally,
}

fn simulate(seeds: std::ops::Range<u64>, hides_marks: bool) -> Findings {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let findings = std::sync::Mutex::new(Findings::default());
    let work = |thread| {
        for seed in seeds.clone().skip(thread).step_by(threads) {
            let (tally, fault) = Run::new(seed, hides_marks).finish();
            let mut findings = findings.lock().unwrap();
            findings.tally.add(&tally);
            if let Some((fault, why)) = fault {
                findings.faults.entry(fault).or_default().insert(seed, why);
            }
        }
    };
    std::thread::scope(|scope| {
        (0..threads).for_each(|thread| drop(scope.spawn(move || work(thread))))
    });
    findings.into_inner().unwrap()
}

/// `SIMULATION_RUNS=1 SIMULATION_SEED=7` repeats one run, and prints what happens in it.
#[test]
fn no_history_breaks_an_invariant() {
    let (first, runs) = (setting("SIMULATION_SEED", 0), setting("SIMULATION_RUNS", 300));
    let Findings { faults, tally } = simulate(first..first + runs, false);
    println!("{runs} runs: {tally}");
    for (fault, seeds) in &faults {
        println!("{fault:?} in {} runs", seeds.len());
        seeds.iter().take(5).for_each(|(seed, why)| println!("  seed {seed}: {why}"));
    }
    assert!(faults.is_empty());
    assert!(runs < 100 || tally.covers_everything(), "{tally}");
}

#[test]
fn a_leader_that_takes_statuses_at_face_value_is_found_out() {
    let is_found = |batch: u64| {
        simulate(batch * 20..batch * 20 + 20, true).faults.contains_key(&Fault::BudgetExceeded)
    };
    assert!((0..50).any(is_found));
}
