//! Files that were cut, damaged or never were recordings.

use std::sync::LazyLock;

use proptest::prelude::*;

use super::*;
use crate::fuzzing::Damage;
use crate::recording::MAX_RECORDING_BYTES;

/// A victim at 170 s, and a restart after it.
static FILE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    leaking(hard_only(), 2000, 200.0).run(200).restart_agent(false).run(60).download()
});

fn refusal(file: &[u8]) -> String {
    Recording::read(file).err().unwrap().to_string()
}

#[test]
fn a_file_that_is_cut_anywhere_says_so_and_gives_no_less_than_a_shorter_one() {
    let mut reached = None;
    for length in 1..FILE.len() {
        match Recording::read(&FILE[..length]) {
            Ok(cut) => {
                assert!(cut.damage().iter().any(|it| it.contains(" at byte ")), "{length}");
                assert!(reached.replace(cut.end()) <= Some(cut.end()));
            }
            Err(error) => {
                assert!(reached.is_none() && error.to_string().contains("cut short"), "{error}")
            }
        }
    }
    assert_eq!(Recording::read(&FILE).unwrap().damage(), [""; 0]);
}

#[test]
fn the_overview_stands_in_for_a_damaged_part_in_full_detail() {
    let mut file = FILE.clone();
    file[100] ^= 1;
    let replay = replay(&Recording::read(&file).unwrap(), hard_only());
    assert_eq!(replay.warnings, ["It is damaged at byte 20"]);
    assert!(matches!(names(&replay.replayed)[..], [("leak", _)]));
}

#[test]
fn what_is_no_recording_is_refused_with_the_cause() {
    assert_eq!(refusal(b""), "it is empty");
    assert!(refusal(br#"{"node":"a","entries":[]}"#).starts_with("it is not a recording"));
    assert!(refusal(b"bailiff-recording 2\nmore").contains("newer bailiff"));
    assert!(refusal(&vec![0; MAX_RECORDING_BYTES + 1]).contains("larger than 32 MiB"));
}

proptest! {
    #![proptest_config(crate::fuzzing::config(64))]

    #[test]
    fn damage_is_told_of_and_invents_no_victim(damage in Damage::any()) {
        let file = damage.to(&*FILE);
        if let Ok(recording) = Recording::read(&file) {
            let replay = replay(&recording, hard_only());
            prop_assert_eq!(replay.warnings.is_empty(), file == *FILE);
            prop_assert!(names(&replay.replayed).iter().all(|(name, _)| *name == "leak"));
            prop_assert_eq!(Timeline::of(&recording, Duration::MAX).victims.len(), replay.in_force.len());
        }
    }
}
