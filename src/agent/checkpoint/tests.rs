use std::fs;

use super::*;
use crate::api::Mode;
use crate::decide::Event;

/// What the first version of the format looks like, in the middle of an incident.
const STATE_V1: &str = include_str!("state.v1.json");
const HISTORY_V1: &str = include_str!("history.v1.json");

fn store(dir: &Path) -> Store {
    Store { dir: dir.into(), boot: "boot".into(), suggest_only: false }
}

fn stored_v1() -> (tempfile::TempDir, Moment) {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join(STATE), STATE_V1).unwrap();
    fs::write(dir.path().join(HISTORY), HISTORY_V1).unwrap();
    (dir, serde_json::from_str::<CheckpointFile<StoredState>>(STATE_V1).unwrap().saved)
}

/// Whether all that `old` holds is in `new` too.
fn is_kept(old: &serde_json::Value, new: &serde_json::Value) -> bool {
    use serde_json::Value::{Array, Object};
    match (old, new) {
        (Object(old), _) => old.iter().all(|(key, value)| is_kept(value, &new[key])),
        (Array(old), Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(a, b)| is_kept(a, b))
        }
        _ => old == new,
    }
}

#[test]
fn the_first_format_opens_whole() {
    let (dir, saved) = stored_v1();
    let Restored { start, losses } = store(dir.path()).restore(saved);
    assert_eq!((losses.len(), start.resume), (0, true));
    let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let [state, history] =
        [serde_json::to_string(&start.state), serde_json::to_string(&start.history)];
    assert!(is_kept(&json(STATE_V1)["contents"]["engine"], &json(&state.unwrap())));
    assert!(is_kept(&json(HISTORY_V1)["contents"], &json(&history.unwrap())));
    let report = Engine::new(start).explain(saved);
    assert_eq!((report.mode, report.victims.len()), (Mode::Enforce, 1));
}

#[test]
fn an_agent_resumes_only_from_a_recent_crash_of_its_like_on_this_boot() {
    let (dir, saved) = stored_v1();
    let found = |store: Store, now| {
        let start = store.restore(now).start;
        (start.resume, start.state.is_some(), start.history.last_reading().is_some())
    };
    let same = || store(dir.path());
    assert_eq!(found(same(), saved + RESUME_WITHIN), (false, true, true));
    assert_eq!(found(Store { suggest_only: true, ..same() }, saved), (false, false, true));
    assert_eq!(found(Store { boot: "next".into(), ..same() }, saved), (false, false, false));
    assert_eq!(found(same(), Moment::default()), (false, false, false));
}

#[test]
fn a_damaged_file_is_reported_and_costs_only_itself() {
    for damaged in [&STATE_V1[..STATE_V1.len() / 2], "", "\u{0}\u{0}", "[]"] {
        let (dir, saved) = stored_v1();
        fs::write(dir.path().join(STATE), damaged).unwrap();
        let Restored { start, losses } = store(dir.path()).restore(saved);
        assert!(losses.len() == 1 && losses[0].contains("state.v1"), "{losses:?}");
        assert!(start.state.is_none() && !start.resume && start.history.last_reading().is_some());
    }
}

#[test]
fn a_clean_stop_is_stored_as_one_and_an_agent_that_never_guarded_stores_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let close = |engine: &Engine| {
        Checkpoints::start(store(dir.path()), |error| panic!("{error}")).unwrap().close(engine)
    };
    let mut engine = Engine::new(Start::default());
    close(&engine);
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);

    engine.handle(Event::Pods(Arc::default()), Moment::now());
    engine.handle(
        Event::Rules { policy: Arc::default(), is_new: false, paused_by: vec!["stop".into()] },
        Moment::now(),
    );
    close(&engine);
    let start = store(dir.path()).restore(Moment::now()).start;
    assert_eq!((start.resume, start.state.unwrap().inputs().is_paused()), (false, true));
}
