//! What happens to a workload reaches its owner, through a real Prometheus and Alertmanager.

use serde_json::Value;

use crate::leaks;
use crate::memory::kill_at_300_mib;
use crate::support::{
    Alertmanager, Court, Hog, Prometheus, SYSTEM_NAMESPACE, assert_mentions, eventually,
};

/// The first such alert that the namespace's own receiver got.
fn received(alertmanager: &Alertmanager, court: &Court, name: &str, workload: &str) -> Value {
    let alert = eventually(&format!("the owner of {workload} has {name}"), || {
        let is_it = |it: &Value| it["alertname"] == name && it["workload"] == workload;
        alertmanager.received_by(&court.namespace).into_iter().find(|it| is_it(&it["labels"]))
    });
    println!("{alert:#}");
    assert_eq!(alert["labels"]["workload_kind"], "Deployment");
    alert
}

#[test]
fn the_owner_is_told_of_an_eviction_an_oom_kill_a_waiting_suggestion_and_a_leak() {
    let court = Court::on_one_node("owner");
    let alertmanager = Alertmanager::start(&[&court.namespace, SYSTEM_NAMESPACE]);
    let prometheus = Prometheus::alerting(&alertmanager);
    court.policy(kill_at_300_mib());
    let burst = Hog::new("burst", "-f 1400 mem 100000 300").only_once();
    let hogs = [leaks::leak(), burst, Hog::new("calm", "mem 30 0")];
    court.apply(hogs.map(|hog| court.place(hog).deployment(1)));
    let calm = eventually("calm has a pod", || {
        court.pods().into_iter().find(|pod| pod["metadata"]["labels"]["app"] == "calm")
    });
    court.apply([Court::suggestion_for(&calm)]);

    let told = |name, workload| received(&alertmanager, &court, name, workload);
    told("BailiffWorkloadSuggestionWaiting", "calm");
    let evicted = told("BailiffWorkloadEvicted", "burst");
    assert_eq!(evicted["labels"]["source"], "allocatableMemory.available");
    leaks::is_too_early_to_tell_and_goes_on(&court);
    assert_eq!(told("BailiffWorkloadOOMKilled", "leak")["labels"]["limit"], "Container");
    let leaking = told("BailiffWorkloadLeaking", "leak");
    assert_mentions(&leaking["annotations"].to_string(), &["(memory)", "at the latest"]);
    leaks::is_named_by_the_command_and_the_metrics(&court, &prometheus);

    for receiver in [SYSTEM_NAMESPACE, "platform"] {
        let is_ours = |it: &Value| it["labels"]["workload_namespace"] == *court.namespace;
        assert!(!alertmanager.received_by(receiver).iter().any(is_ours), "{receiver}");
    }
    court.kubectl("delete evictionsuggestions --all").succeeds();
    let open =
        format!("bailiff_workload_suggestions_open{{workload_namespace='{}'}}", court.namespace);
    eventually("the suggestion's series has ended", || {
        (prometheus.query(&format!("absent({open})")) == [1.0]).then_some(())
    });
    leaks::a_silent_agent_is_named(&court);
}
