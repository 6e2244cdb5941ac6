//! Holds the program to the lists in `tests/released`, which name what users may rely on.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;

use prometheus::core::Collector;

use crate::api::{crds, field_paths, paths_in};

thread_local! {
    static METRICS: RefCell<Vec<String>> = RefCell::default();
}

/// A registry shows no metric that has no series yet, so each is noted as it is registered.
pub fn note_metric(metric: &impl Collector) {
    for it in metric.desc() {
        let labels = it.variable_labels.iter().map(|label| format!("{} {label}", it.fq_name));
        METRICS.with_borrow_mut(|all| all.extend(labels.chain([it.fq_name.clone()])));
    }
}

pub fn noted_metrics() -> Vec<String> {
    METRICS.take()
}

fn read(path: &str) -> String {
    fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// `RELEASING=1` adds what is new to the list. Nothing is ever taken off it.
pub fn assert_kept(list: &str, present: impl IntoIterator<Item = String>) {
    let (path, present) = (format!("tests/released/{list}.txt"), BTreeSet::from_iter(present));
    let released = read(&path);
    let missing: Vec<_> = released.lines().filter(|it| !present.contains(*it)).collect();
    assert!(missing.is_empty(), "released, and no longer there: {missing:#?}");
    if std::env::var_os("RELEASING").is_some() {
        fs::write(path, present.iter().map(|it| format!("{it}\n")).collect::<String>()).unwrap();
    } else {
        assert!(!released.is_empty());
    }
}

#[test]
fn every_released_field_is_there() {
    let of_crd = |crd| {
        let paths = field_paths(&crd).into_iter();
        paths.map(move |path| format!("{} {path}", crd.spec.names.kind))
    };
    assert_kept("fields", crds().into_iter().flat_map(of_crd));
}

#[test]
fn every_released_chart_value_is_there() {
    let schema = serde_json::from_str(&read("deploy/chart/values.schema.json")).unwrap();
    assert_kept("values", paths_in(&schema));
}
