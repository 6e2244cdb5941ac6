//! A real Prometheus that finds bailiff's pods as the chart's PodMonitor says.

use serde_json::{Value, json};

use super::command::Background;
use super::{Alertmanager, SYSTEM_NAMESPACE, items, kubectl, lab_file, program, until};

/// One at a time: the other test that starts one has the whole cluster.
const ADDRESS: &str = "127.0.0.1:9090";

pub struct Prometheus {
    _process: Background,
}

/// The objects that the chart's monitoring options add, by kind.
pub fn monitoring(kind: &str) -> Value {
    let options = "monitoring.podMonitor.enabled=true,monitoring.dashboard.enabled=true,\
                   monitoring.prometheusRule.enabled=true";
    let template = "template bailiff deploy/chart --show-only templates/monitoring.yaml --set";
    let yaml = program("helm", template).arg(options).succeeds();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&yaml).expect("helm writes YAML");
    objects.into_iter().find(|object| object["kind"] == kind).expect("the chart has it")
}

/// What discovery would make of the pod. Debian builds Prometheus without that for Kubernetes.
fn target(monitor: &Value, pod: &Value) -> Option<Value> {
    let (selector, labels) = (&monitor["selector"], &pod["metadata"]["labels"]);
    let selected =
        selector["matchLabels"].as_object()?.iter().all(|(key, value)| labels[key] == *value)
            && items(&selector["matchExpressions"]).iter().all(|rule| {
                items(&rule["values"]).contains(&labels[rule["key"].as_str().expect("a key")])
            });
    let ports = items(&pod["spec"]["containers"][0]["ports"]);
    let port =
        ports.iter().find(|port| port["name"] == monitor["podMetricsEndpoints"][0]["port"])?;
    let mut meta = json!({"__meta_kubernetes_pod_node_name": pod["spec"]["nodeName"]});
    // The Operator adds these to every target.
    meta["namespace"] = pod["metadata"]["namespace"].clone();
    meta["pod"] = pod["metadata"]["name"].clone();
    meta["container"] = pod["spec"]["containers"][0]["name"].clone();
    for (key, value) in labels.as_object()? {
        meta[format!("__meta_kubernetes_pod_label_{}", key.replace(['.', '/', '-'], "_"))] =
            value.clone();
    }
    let address = format!("{}:{}", pod["status"]["podIP"].as_str()?, port["containerPort"]);
    (selected && pod["metadata"]["deletionTimestamp"].is_null())
        .then(|| json!({"targets": [address], "labels": meta}))
}

impl Prometheus {
    pub fn start() -> Self {
        let prometheus = Self::with(monitoring("PrometheusRule")["spec"].take(), &[]);
        until("every pod is scraped", || prometheus.query("sum(up)") == [6.0]);
        prometheus
    }

    /// Its alerts fire at once: promtool tests how long each waits.
    pub fn alerting(alertmanager: &Alertmanager) -> Self {
        let mut rules = monitoring("PrometheusRule")["spec"].take();
        for rule in rules["groups"][0]["rules"].as_array_mut().expect("a list") {
            rule.as_object_mut().expect("a rule").remove("for");
        }
        Self::with(rules, &[alertmanager.address()])
    }

    fn with(rules: Value, alertmanagers: &[&str]) -> Self {
        let monitor = &monitoring("PodMonitor")["spec"];
        let endpoint = &monitor["podMetricsEndpoints"][0];
        let relabelings: Vec<_> = items(&endpoint["relabelings"]).iter().map(|rule| {
            let replacement = rule["replacement"].as_str().unwrap_or("$1");
            json!({"source_labels": rule["sourceLabels"], "target_label": rule["targetLabel"], "replacement": replacement})
        }).collect();
        let pods = kubectl(&format!("-n {SYSTEM_NAMESPACE} get pods -o json")).json();
        let targets: Vec<_> =
            items(&pods["items"]).iter().filter_map(|pod| target(monitor, pod)).collect();
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "2s"},
            "rule_files": [lab_file("rules.yaml")],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": alertmanagers}]}]},
            "scrape_configs": [{
                "job_name": "bailiff",
                "static_configs": targets,
                "relabel_configs": relabelings,
            }],
        });
        for (name, contents) in [("prometheus.yaml", &config), ("rules.yaml", &rules)] {
            std::fs::write(lab_file(name), contents.to_string()).expect("the folder is writable");
        }
        let (config, data) = (
            lab_file("prometheus.yaml"),
            lab_file(&format!("tsdb-{}-{}", std::process::id(), alertmanagers.len())),
        );
        let flags = format!(
            "--config.file {} --storage.tsdb.path {} --web.listen-address {ADDRESS} --log.level error",
            config.display(),
            data.display()
        );
        Self { _process: program("prometheus", &flags).spawn() }
    }

    /// Waits until the dashboard's queries that `is_wanted` picks all have data, and counts them.
    pub fn await_panels(&self, is_wanted: impl Fn(&str) -> bool) -> usize {
        let dashboard = monitoring("ConfigMap")["data"]["bailiff.json"].take();
        let dashboard: Value =
            serde_json::from_str(dashboard.as_str().expect("text")).expect("JSON");
        let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
        let queries = targets.map(|target| target["expr"].as_str().expect("a query"));
        let wanted: Vec<_> = queries.filter(|query| is_wanted(query)).collect();
        for query in &wanted {
            let query = query
                .replace("$node", ".*")
                .replace("$__range", "10m")
                .replace("$__rate_interval", "10m");
            until(&query, || !self.query(&query).is_empty());
        }
        wanted.len()
    }

    /// The value of each series; none if the query fails.
    pub fn query(&self, expression: &str) -> Vec<f64> {
        let query = program("promtool", &format!("query instant -o json http://{ADDRESS}"));
        let answer = query.arg(expression).output().map_err(|error| println!("{error}"));
        let answer: Value =
            answer.map_or(Value::Null, |it| serde_json::from_str(&it).expect("JSON"));
        items(&answer)
            .iter()
            .filter_map(|series| series["value"][1].as_str()?.parse().ok())
            .collect()
    }
}
