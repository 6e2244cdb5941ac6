//! The tutorial, with its commands and its output taken from the page.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};

use crate::manual::code_blocks;
use crate::support::{
    BAILIFF, Run, SYSTEM_NAMESPACE, Scene, bailiff, items, kubectl, program, until,
};

const PAGE: &str = "docs/getting-started/tutorial.md";
/// The lab has no route to a registry. Its tools image holds busybox.
const IMAGES: [(&str, &str); 2] =
    [("registry.example.com", "lab.local"), ("busybox:1.37", "lab.local/tools:1")];
/// In shown output, it stands for any number of lines.
const GAP: &str = "...";

/// An `sh` block, and the `text` block after it if there is one.
struct PageStep {
    commands: String,
    shown: Option<String>,
}

impl PageStep {
    /// A reader may ask again until the cluster has caught up, but does each change only once.
    fn only_reads(&self) -> bool {
        self.commands.starts_with("bailiff ") || self.commands.contains(" get ")
    }
}

fn steps(page: &str) -> Vec<PageStep> {
    let mut steps = Vec::<PageStep>::new();
    for (language, text) in code_blocks(page) {
        match (&*language, steps.last_mut()) {
            ("sh", _) => steps.push(PageStep { commands: text, shown: None }),
            ("text", Some(PageStep { shown: shown @ None, .. })) => *shown = Some(text),
            _ => panic!("this block is neither commands nor their output:\n{text}"),
        }
    }
    steps
}

/// Each line's words, without what differs from run to run: figures, curves and column widths.
fn shape(text: &str) -> Vec<String> {
    let varies = |it: char| it.is_ascii_digit() || ('▁'..='█').contains(&it);
    let line = |line: &str| {
        let mut words: Vec<_> =
            line.split_whitespace().map(|it| if it.contains(varies) { "#" } else { it }).collect();
        words.dedup();
        words.join(" ")
    };
    text.lines().map(line).collect()
}

fn fits(shown: &[String], real: &[String]) -> bool {
    match shown {
        [] => real.is_empty(),
        [gap, rest @ ..] if gap == GAP => (0..=real.len()).any(|skip| fits(rest, &real[skip..])),
        [line, rest @ ..] => real.first() == Some(line) && fits(rest, &real[1..]),
    }
}

/// A reader's shell: a folder with the chart, `bailiff` on the `PATH`, and variables that last.
struct ReaderShell(tempfile::TempDir);

impl ReaderShell {
    /// `values` are the lab's own: the image's tag, and the address of its fake cloud.
    fn new(values: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        symlink(Path::new(env!("CARGO_MANIFEST_DIR")).join("deploy"), path("deploy")).unwrap();
        fs::create_dir(path("bin")).unwrap();
        symlink(BAILIFF, path("bin/bailiff")).unwrap();
        fs::write(path("lab-values.json"), values).unwrap();
        fs::write(path("variables"), "PATH=$PWD/bin:$PATH").unwrap();
        Self(folder)
    }

    fn run(&self, commands: &str) -> Run {
        let commands = IMAGES.iter().fold(commands.to_owned(), |it, (a, b)| it.replace(a, b));
        let script = format!(
            "cd \"$0\"; . ./variables\n\
             helm() {{ command helm \"$@\" --values lab-values.json; }}\n\
             {commands}\n\
             export -p >variables"
        );
        program("timeout", "150 bash -e -o pipefail -c")
            .arg(&script)
            .arg(self.0.path().to_str().unwrap())
    }

    fn follow(&self, step: &PageStep) {
        println!("$ {}", step.commands);
        let mut last = None;
        until(&format!("the page shows the output of {}", step.commands), || {
            let output = self.run(&step.commands).output();
            if last.as_ref() != Some(&output) {
                println!("{}", output.as_ref().unwrap_or_else(|error| error));
            }
            let is_as_shown = output.as_ref().is_ok_and(|real| {
                step.shown.as_ref().is_none_or(|shown| fits(&shape(shown), &shape(real)))
            });
            assert!(is_as_shown || step.only_reads(), "{PAGE} shows {:?}", step.shown);
            last = Some(output);
            is_as_shown
        });
    }
}

/// The action and the outcome of each entry in one of the report's lists.
fn outcomes(report: &Value, list: &str) -> Value {
    items(&report[list])
        .iter()
        .map(|it| json!([it["pod"]["name"], it["action"], it["outcome"]]))
        .collect()
}

#[test]
fn the_tutorials_commands_lead_to_an_eviction_and_print_what_it_shows() {
    let scene = Scene::on_whole_cluster("tutorial");
    let helm = |words| program("helm", &format!("{words} --namespace {SYSTEM_NAMESPACE}"));
    let shell = ReaderShell::new(&helm("get values bailiff --output json").succeeds());
    // These run last to first.
    scene.afterwards(kubectl("delete namespace tutorial --ignore-not-found --wait=false"));
    scene.afterwards(kubectl("delete pods --all --namespace tutorial --grace-period 1"));
    scene.afterwards(kubectl("label nodes --all example.com/pool-"));
    scene.afterwards(kubectl("delete evictionpolicy tutorial --ignore-not-found"));
    scene.afterwards(program("tests/lab/install", ""));
    // The reader's cluster has no bailiff, and no records of other tests.
    helm("uninstall bailiff --no-hooks --wait").succeeds();
    kubectl("delete --filename deploy/crds").succeeds();

    for step in steps(&fs::read_to_string(PAGE).unwrap()) {
        shell.follow(&step);
    }

    let report = bailiff("report --output json").json();
    assert_eq!(
        outcomes(&report, "alarms"),
        json!([["leak", "WouldEvict", "HarmFollowed"], ["leak", "Evicted", "ActedOn"]])
    );
    assert_eq!(outcomes(&report, "limitKills"), json!([["leak", "OOMKilled", "Foreseen"]]));
    assert_eq!(outcomes(&report, "harms"), json!([]), "the node must never run short");
    assert_eq!(kubectl("get evictionpolicies --output name").succeeds(), "");
    assert_eq!(kubectl("get nodes --selector example.com/pool --output name").succeeds(), "");
}

#[test]
fn shown_output_may_differ_in_its_figures_and_not_in_its_words() {
    let real = shape("Modes:  Enforce on 1 node\nleak ▁▂█ 0 to 31Mi\nend\n");
    for (shown, expected) in [
        ("Modes: Enforce on 12 node\nleak ▁ 1Mi to 2Gi\nend", true),
        ("...\nend", true),
        ("Modes: DryRun on 1 node\n...", false),
        ("Modes: Enforce on 1 node\nend", false),
        ("...\nend\nmore", false),
    ] {
        assert_eq!(fits(&shape(shown), &real), expected, "{shown}");
    }
}
