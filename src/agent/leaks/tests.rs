//! Writes down what `bailiff leaks` finds in the metrics of made-up nodes, as a test for promtool. The
//! cluster tests run that against the chart's rules.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::metrics;
use crate::model::{
    Ceiling, Growth, Leak, LeakEvidence, LeakForecast, LeakResource, LeakVerdict, Workload,
    leaks_in,
};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/leak-rules.json");

/// The few values of each field lie on both sides of every comparison.
fn draw(rng: &mut Rng, index: usize) -> LeakEvidence {
    let earliest_seconds = rng.u64(1..100) * 600;
    let growth = Growth {
        pod: "pod".into(),
        replicas: 1,
        usage: rng.u64(5..8),
        per_day: rng.u64(1..100) * 86_400,
        seconds: 1,
        restarts: 0,
        score: rng.choice([15, 49, 50, 84, 85, 99, 100]).unwrap(),
        forecast: LeakForecast {
            reaches: Ceiling::Limit,
            at_usage: 9,
            earliest_seconds,
            latest_seconds: earliest_seconds + rng.u64(0..100) * 600,
        },
    };
    // Each differs from four others in one label.
    let differs = |bit: usize| index >> bit & 1;
    LeakEvidence {
        workload: Workload {
            namespace: ["a", "b"][differs(0)].into(),
            kind: ["Deployment", "Job"][differs(1)].into(),
            name: format!("w{}", index >> 4),
        },
        resource: [LeakResource::Memory, LeakResource::Pid][differs(2)],
        container: [None, Some("c".into())][differs(3)].clone(),
        growth: (rng.f64() < 0.6).then_some(growth),
        earlier_score: (rng.f64() < 0.2).then(|| [15, 50, 85][rng.usize(0..3)]),
        normal: (rng.f64() < 0.25).then(|| rng.u64(4..7)),
    }
}

fn sample(leak: &Leak, name: &str, more: &str, value: u64) -> Value {
    let ([namespace, kind, workload], resource) = (leak.workload.labels(), leak.resource.name());
    let container = leak.container.as_ref().map(|it| format!(",workload_container='{it}'"));
    let labels = format!(
        "bailiff:{name}{{workload_namespace='{namespace}',workload_kind='{kind}',\
         workload='{workload}',resource='{resource}'{}{more}}}",
        container.unwrap_or_default()
    );
    json!({"labels": labels, "value": value})
}

#[test]
fn the_rules_are_tested_against_what_the_command_finds() {
    let rng = &mut Rng::with_seed(1);
    let nodes =
        ["n1", "n2", "n3"].map(|node| (node, Vec::from_iter((0..32).map(|it| draw(rng, it)))));
    let listed = leaks_in(nodes.iter().flat_map(|(node, all)| all.iter().map(|it| (*node, it))));
    let endings: BTreeSet<_> =
        listed.iter().filter_map(|it| it.reason.rsplit(' ').next()).collect();
    assert_eq!(endings, ["9.", "same.", "tasks.", "too.", "workload."].into(), "a case is missing");

    let mut input = Vec::new();
    for (node, evidence) in &nodes {
        for line in metrics(evidence).unwrap().lines().filter(|line| !line.starts_with('#')) {
            let (series, value) = line.rsplit_once("} ").unwrap();
            let series = series.replace('"', "'").replace("workload_container='',", "");
            input.push(json!({"series": format!("{series},node='{node}'}}"), "values": value}));
        }
    }
    let mut samples = Vec::new();
    for leak in listed.iter().filter(|it| it.verdict == LeakVerdict::Leaking) {
        let LeakForecast { earliest_seconds, latest_seconds, .. } = leak.forecast;
        samples.extend([
            sample(leak, "leak_score", "", leak.score.into()),
            sample(leak, "leak_rate", "", leak.per_day / 86_400),
            sample(leak, "leak_time_left_seconds", ",bound='earliest'", earliest_seconds),
            sample(leak, "leak_time_left_seconds", ",bound='latest'", latest_seconds),
        ]);
    }
    let query =
        json!({"expr": "{__name__=~'bailiff:leak_.*'}", "eval_time": "0s", "exp_samples": samples});
    let test = json!({"interval": "1m", "input_series": input, "promql_expr_test": [query]});
    let file = json!({"rule_files": ["../deploy/chart/files/alerts.yaml"], "tests": [test]});
    let text = file.to_string().replace("},{", "},\n{") + "\n";
    if std::env::var_os("REWRITE").is_some() {
        std::fs::write(FILE, &text).unwrap();
    }
    assert!(std::fs::read_to_string(FILE).unwrap() == text, "run this test with REWRITE=1");
}
