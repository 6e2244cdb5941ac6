use serde_json::json;

use super::*;

fn checked(memory: Value) -> CheckedPolicy {
    let spec = json!({"signals": {"memory.available": memory}});
    CheckedPolicy::new(json!({"metadata": {"name": "a"}, "spec": spec})).unwrap()
}

#[test]
fn prints_what_is_inherited() {
    let policy = checked(json!({"hard": {"threshold": "600Mi"}}));
    let text = policy.text();
    let soft = text.lines().find(|line| line.starts_with("memory.available")).unwrap();
    let cells: Vec<_> = soft.split_whitespace().skip(1).collect();
    assert_eq!(cells, ["soft", "900Mi", "30s", "DryRun", "Evict", "pod's", "-", "200Mi"]);
    let signals = &policy.data()["signals"];
    assert_eq!(signals["memory.available"]["soft"]["threshold"], json!({"amount": 900 << 20}));
    assert_eq!(signals["pid.available"]["hard"]["threshold"], json!({"percent": 5.0}));
    assert_eq!(policy.warnings(), [""; 0]);
}

#[test]
fn prints_interruptions_and_warns_if_they_cannot_act() {
    let checked = |own: Value| {
        CheckedPolicy::new(json!({"metadata": {"name": "a"}, "spec": {"interruptions": own}}))
            .unwrap()
    };
    let avoid = json!({"nodeSelector": {"matchLabels": {"pool": "spot"}}});
    let policy = checked(json!({"provider": "AWS", "mode": "Enforce", "avoid": avoid}));
    let text = policy.text();
    let cells: Vec<_> = text.lines().last().unwrap().split_whitespace().collect();
    assert_eq!(
        cells.join(" "),
        "AWS DryRun overridden 15m 2m (scale-in: none) report pool=spot for 10m"
    );
    assert!(policy.warnings()[0].contains("spec.mode is not set"));
    assert!(checked(json!({})).warnings()[0].contains("has no provider"));
}

#[test]
fn prints_pod_methods_and_warns_of_what_a_tenant_could_use() {
    let spec = json!({
        "podMethods": [
            {"namespaces": ["db"], "qosClasses": ["Guaranteed"], "hard": "Evict"},
            {"podSelector": {"matchLabels": {"tier": "db"}}, "hard": "Evict"},
            {"katalystQosLevels": ["reclaimed_cores"], "soft": "Delete", "hard": "Kill"},
        ],
        "evictionNotice": {"period": "2m"},
        "plugins": {"brief": {"rememberFor": "1m"}, "usual": {}},
    });
    let policy = CheckedPolicy::new(json!({"metadata": {"name": "a"}, "spec": spec})).unwrap();
    let text = Vec::from_iter(policy.text().split_whitespace().map(String::from)).join(" ");
    let rows = "0 all db Guaranteed all - Evict 1 tier=db all all all - Evict \
                2 all all all reclaimed_cores Delete Kill";
    assert!(text.ends_with(rows) && text.contains("Eviction notice: 2m"), "{text}");
    assert_eq!(policy.data()["podMethods"][2]["katalystQosLevels"][0], "reclaimed_cores");
    let warnings = policy.warnings();
    let [hard, forgotten] = &warnings[..] else { panic!("{warnings:?}") };
    assert!(hard.contains("podMethods[1].hard is Evict in every namespace"));
    assert!(forgotten.contains("plugins[brief].rememberFor"));
}

#[test]
fn warns_of_a_missing_suffix_and_of_a_mode_that_has_no_effect() {
    let warnings = checked(json!({"hard": {"threshold": 300, "mode": "Enforce"}})).warnings();
    let [suffix, mode] = &warnings[..] else { panic!("{warnings:?}") };
    assert!(suffix.contains("hard.threshold is only 300 bytes"));
    assert!(mode.contains("spec.mode is not set"));
}
