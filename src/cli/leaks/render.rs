//! The findings, for people.

use super::LeaksOutput;
use crate::cli::output::{lines, table};
use crate::model::{Ceiling, Leak, LeakVerdict};

const HEADERS: [&str; 8] =
    ["NAMESPACE", "WORKLOAD", "RESOURCE", "VERDICT", "REPLICAS", "RATE", "REACHES", "IN"];

pub fn render(findings: &LeaksOutput) -> String {
    let LeaksOutput { workloads, nodes_judged, nodes_left_out } = findings;
    let head = match (workloads.is_empty(), nodes_judged) {
        (_, 0) => String::new(),
        (true, 1) => "No workload grows steadily on the 1 node that was asked.\n".into(),
        (true, count) => {
            format!("No workload grows steadily on the {count} nodes that were asked.\n")
        }
        (false, _) => table(&HEADERS, workloads.iter().map(row)),
    };
    let leaking = workloads.iter().filter(|it| it.verdict == LeakVerdict::Leaking);
    let reasons =
        leaking.map(|it| format!("{} ({}): {}", it.workload, it.resource.name(), it.reason));
    let left_out =
        nodes_left_out.iter().map(|it| format!("Warning: {} is left out: {}", it.node, it.problem));
    let parts = [head, lines(reasons), lines(left_out)];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn row(leak: &Leak) -> [String; 8] {
    let reaches = match (leak.forecast.reaches, leak.nodes.first()) {
        (Ceiling::Node, Some(first)) => format!("all of {}", first.node),
        _ => format!("limit of {}", leak.resource.unit().show(leak.forecast.at_usage)),
    };
    [
        leak.workload.namespace.clone(),
        format!("{}/{}", leak.workload.kind, leak.workload.name),
        match &leak.container {
            Some(container) => format!("{} of {container}", leak.resource.name()),
            None => leak.resource.name().into(),
        },
        leak.verdict.words().into(),
        leak.replicas.to_string(),
        leak.rate(),
        reaches,
        leak.forecast.range(),
    ]
}
