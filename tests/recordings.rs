//! Recordings of real incidents, through the commands that read them. The files stay as their agents wrote them.

#![allow(clippy::unwrap_used)]

use std::process::Command;

use serde_json::Value;

const FOLDER: &str = "tests/fixtures/recordings";

/// Each file, and what is right in it.
const INCIDENTS: [(&str, &[&str]); 4] = [
    ("kill", &["Kill leak"]),
    ("limit-and-disk", &["Evict near", "Evict writer"]),
    ("newcomer", &["Kill leak"]),
    ("sawtooth", &["Kill leak"]),
];

/// Whether it succeeded, and all that it printed.
fn bailiff(words: &str) -> (bool, String) {
    let command =
        Command::new(env!("CARGO_BIN_EXE_bailiff")).args(words.split(' ')).output().unwrap();
    (
        command.status.success(),
        String::from_utf8([command.stdout, command.stderr].concat()).unwrap(),
    )
}

#[test]
fn todays_engine_takes_the_right_pods_in_each_recorded_incident() {
    assert_eq!(std::fs::read_dir(FOLDER).unwrap().count(), INCIDENTS.len());
    for (name, right) in INCIDENTS {
        let (_, printed) =
            bailiff(&format!("replay -o json --recording {FOLDER}/{name}.recording"));
        let replay = &serde_json::from_str::<Value>(&printed).expect(&printed)["nodes"][0];
        let words = |it: &Value| {
            format!("{} {}", it["kind"].as_str().unwrap(), it["pod"]["name"].as_str().unwrap())
        };
        assert_eq!(
            Vec::from_iter(replay["replayed"].as_array().unwrap().iter().map(words)),
            right,
            "{name}"
        );
        assert_eq!(replay["warnings"], serde_json::json!([]));
    }
}

#[test]
fn a_policy_is_tried_only_on_the_nodes_that_it_selects() {
    let folder = tempfile::tempdir().unwrap();
    let replay = |os: &str| {
        let path = folder.path().join(os);
        let spec = format!(
            "{{mode: Enforce, nodeSelector: {{matchLabels: {{kubernetes.io/os: {os}}}}}, \
             signals: {{memory.available: {{soft: {{threshold: 750Mi, for: 1s}}}}}}}}"
        );
        let head = "\u{feff}apiVersion: bailiff.dev/v1alpha1\r\nkind: EvictionPolicy\r\nmetadata: {name: a}";
        std::fs::write(&path, format!("{head}\r\nspec: {spec}\r\n")).unwrap();
        bailiff(&format!("replay --policy {} --recording {FOLDER}/kill.recording", path.display()))
    };
    let ((succeeded, table), (other_succeeded, refusal)) = (replay("linux"), replay("windows"));
    assert!(
        succeeded && table.contains("Evict (soft)") && table.contains("first act differently at"),
        "{table}"
    );
    assert!(!other_succeeded && refusal.contains("no policy in the file selects it"), "{refusal}");
}

#[test]
fn a_cut_file_is_drawn_with_a_warning_and_an_endless_one_is_refused() {
    let (file, cut) = (
        std::fs::read(format!("{FOLDER}/kill.recording")).unwrap(),
        tempfile::NamedTempFile::new().unwrap(),
    );
    std::fs::write(&cut, &file[..file.len() / 2]).unwrap();
    let (succeeded, drawn) = bailiff(&format!("explain --recording {}", cut.path().display()));
    assert!(
        succeeded && drawn.contains("It is cut short at byte") && drawn.contains("█"),
        "{drawn}"
    );
    let (succeeded, refusal) = bailiff("replay --recording /dev/zero");
    assert!(!succeeded && refusal.contains("/dev/zero: it is larger than 32 MiB"), "{refusal}");
}
