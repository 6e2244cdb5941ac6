//! From a file's text to the policy that an agent would obey.

use serde_json::{Value, json};

use super::*;
use crate::api::{EvictionPolicy, Level, Mode, Signal};

fn import(text: &str) -> anyhow::Result<render::Imported> {
    convert(from_file(text.as_bytes())?)
}

fn spec(text: &str) -> Value {
    parse_policies(import(text).unwrap().yaml.as_bytes()).unwrap().remove(0)["spec"].take()
}

fn hard(text: &str, signal: &str) -> Value {
    spec(text)["signals"][signal]["hard"]["threshold"].take()
}

#[test]
fn a_default_kubelet_gives_a_dry_run_policy_that_is_ahead_of_it() {
    let text = "kind: KubeletConfiguration\nevictionPressureTransitionPeriod: 0s";
    let value = parse_policies(import(text).unwrap().yaml.as_bytes()).unwrap().remove(0);
    let policy = EvictionPolicy::from_value(value).unwrap().effective().unwrap();
    let hard = |signal| policy.signals.get(&signal)?.threshold(Level::Hard, 1000);
    assert_eq!((policy.mode, policy.transition_period.as_secs()), (Mode::DryRun, 300));
    assert_eq!([Signal::Memory, Signal::AllocatableMemory].map(hard), [Some(300 << 20); 2]);
    assert_eq!([Signal::NodefsBytes, Signal::ImagefsBytes].map(hard), [Some(120), Some(180)]);
    assert_eq!(hard(Signal::Pids), None);
    assert_eq!(spec(text)["signals"]["imagefs.available"]["mode"], "DryRun");
}

#[test]
fn every_form_of_the_same_settings_gives_the_same_policy() {
    let maps = json!({
        "evictionHard": {"memory.available": "500Mi", "nodefs.available": "10%"},
        "evictionSoft": {"memory.available": "5Gi"},
        "evictionSoftGracePeriod": {"memory.available": "1m30s"},
        "evictionMaxPodGracePeriod": 60,
    });
    let expected = spec(&maps.to_string());
    assert_eq!(
        expected["signals"]["memory.available"],
        json!({
            "soft": {"threshold": "6Gi", "for": "1m30s", "maxGracePeriod": "1m"},
            "hard": {"threshold": "700Mi"},
            "minimumReclaim": 0,
        })
    );
    let rest =
        "--eviction-soft-grace-period=memory.available=1m30s --eviction-max-pod-grace-period 60";
    for text in [
        json!({"kubeletconfig": maps}).to_string(),
        json!({"kind": "ConfigMap", "data": {"kubelet": maps.to_string()}}).to_string(),
        format!(
            "KUBELET_KUBEADM_ARGS=\"--v=2 {rest} --eviction-soft=memory.available<5Gi \
             --eviction-hard=memory.available<500Mi,nodefs.available<10%\"\n"
        ),
        format!(
            "[Service]\r\n# --eviction-hard=pid.available<1, as in KubeletConfiguration\r\n\
             ExecStart=/usr/bin/kubelet \\\r\n  --eviction-hard 'memory.available<500Mi' \\\r\n\
             --eviction-hard=\\\"nodefs.available<10%%\\\" --eviction_soft=memory.available\\<5Gi {rest}"
        ),
        "kubelet-arg:\n- \"eviction-hard=memory.available<500Mi, nodefs.available<10%\"\n\
         - eviction-soft=memory.available<5Gi # was eviction-soft=pid.available<1\n\
         - eviction-soft-grace-period=memory.available=1m30s\n- eviction-max-pod-grace-period=60"
            .to_owned(),
    ] {
        assert_eq!(spec(&text), expected, "{text}");
    }
}

#[test]
fn the_settings_are_found_by_their_shape_in_any_tools_file() {
    let configuration = "kind: KubeletConfiguration\nevictionHard:\n  memory.available: 400Mi\n";
    let encoded = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, configuration);
    let flag = "memory.available<400Mi";
    for text in [
        "[settings.kubernetes.eviction-hard]\n\"memory.available\" = \"400Mi\"".to_owned(),
        "kind: Pool\nspec: {a: [{kubelet: {evictionHard: {memory.available: 400Mi}}}]}".into(),
        "kubelet: {evictionHard: {memoryAvailable: 400Mi}, evictionSoft: null}".into(),
        "kubelet_eviction_hard: {memory_available: 400Mi}".into(),
        format!("spec: {{kubelet: {{evictionHard: {flag}}}}}"),
        format!("extraArgs: {{eviction-hard: [{flag}], v: 2}}"),
        format!("extraArgs: [{{name: v, value: '2'}}, {{name: eviction-hard, value: {flag}}}]"),
        json!([{"Component": "kubelet", "Key": "eviction-hard", "Value": flag}]).to_string(),
        json!([{"op": "add", "path": "/evictionHard", "value": {"memory.available": "400Mi"}}]).to_string(),
        json!({"command": ["kubelet", "--eviction-hard", flag, "--v=2"]}).to_string(),
        json!({"patches": [configuration], "again": configuration}).to_string(),
        json!({"files": [{"content": encoded}]}).to_string(),
        json!({"source": format!("data:text/plain;base64,{encoded}")}).to_string(),
        json!({"a": json!({"b": format!("#!/bin/sh\nstart --args '--eviction-hard={flag}'")}).to_string()}).to_string(),
        json!({"about": "sets evictionHard, or eviction-hard", "evictionHard": {"memory.available": "400Mi"},
            "metadata": {"managedFields": [{"f:evictionHard": {"f:memory.available": {}}}]}}).to_string(),
        format!("#!/bin/bash\ncat >/etc/kubelet.yaml <<EOF\n{configuration}EOF\necho done: $?\n"),
        format!("Content-Type: multipart/mixed; boundary=B\n\n--B\nContent-Type: x\n\n{configuration}\n--B--\n"),
        "#!/bin/sh\njq '.evictionHard = {\"memory.available\": \"400Mi\"}' a >b".into(),
        "resource \"pool\" \"a\" {\n  eviction_hard = {\n    \"memory.available\" = \"400Mi\"\n  }\n}".into(),
        format!("minikube start --extra-config=kubelet.eviction-hard=\"{flag}\""),
        format!("{{\"--eviction-hard\": \"{flag}\", {{{{ more }}}} : ]"),
        format!("KUBELET_EVICTION_HARD='{flag}'"),
    ] {
        assert_eq!(hard(&text, "memory.available"), "600Mi", "{text}");
    }
}

#[test]
fn flags_override_the_configuration_beside_them_and_leave_the_rest() {
    let text = "kubelet:
  extraArgs: {eviction-pressure-transition-period: 2m, eviction-soft: 'memory.available<2Gi'}
  extraConfig:
    evictionHard: {memory.available: 1Gi}
    evictionSoft: {pid.available: 9}
    evictionSoftGracePeriod: {memory.available: 1m}";
    let spec = spec(text);
    let memory = &spec["signals"]["memory.available"];
    assert_eq!(
        (&memory["hard"]["threshold"], &memory["soft"]["for"]),
        (&json!("1229Mi"), &json!("1m"))
    );
    assert_eq!(spec["transitionPeriod"], "2m");
    assert_eq!(spec["signals"]["pid.available"], json!({"enabled": false}));
}

#[test]
fn two_different_answers_are_refused_and_both_are_named() {
    let args = |amount| format!("args: {{eviction-hard: memory.available<{amount}}}");
    let map = |amount| format!("evictionHard: {{memory.available: {amount}}}");
    let flag = |amount| format!("kubelet --eviction-hard=memory.available<{amount}");
    for (text, places) in [
        (
            format!("{}\n---\n{}", args("1Gi"), args("2Gi")),
            ["[document 1].args", "[document 2].args"],
        ),
        (format!("pools: [{{{}}}, {{{}}}]", map("1Gi"), map("2Gi")), ["pools[0]", "pools[1]"]),
        (format!("if big; then\n{}\nelse\n{}\nfi", flag("1Gi"), flag("2Gi")), ["", ""]),
        (format!("A=\"{}\"\nB=\"{}\"", flag("1Gi"), flag("2Gi")), ["", ""]),
        (format!("#!/bin/sh\ncat <<A\n{}\nA\ncat <<B\n{}\nB", map("1Gi"), map("2Gi")), ["", ""]),
    ] {
        let error = format!("{:#}", import(&text).err().expect(&text));
        let wanted = ["two different answers", "1Gi", "2Gi"].into_iter().chain(places);
        wanted.for_each(|words| assert!(error.contains(words), "{text}: {error}"));
    }
}

#[test]
fn a_partial_map_drops_the_defaults_unless_they_are_merged() {
    let partial = "evictionHard: {pid.available: 1Ki, nodefs.available: 0%}\n";
    assert_eq!(hard(partial, "pid.available"), 1229);
    assert_eq!(spec(partial)["signals"]["memory.available"], json!({"enabled": false}));
    assert!(
        import(partial).unwrap().warnings[0].contains("no hard threshold for memory.available")
    );

    let merged = format!("{partial}mergeDefaultEvictionSettings: true");
    assert_eq!(hard(&merged, "memory.available"), "300Mi");
    assert_eq!(spec(&merged)["signals"]["nodefs.available"], json!({"enabled": false}));
    assert_eq!(hard("ARGS=\"--eviction-hard=\"\nOTHER=\"\"", "memory.available"), Value::Null);
}

#[test]
fn a_flag_replaces_the_map_in_the_file() {
    let file = from_file(b"evictionHard: {memory.available: 1Gi}").unwrap();
    let settings = flags::apply(file, [(Setting::Hard, "pid.available<10%".to_owned())]).unwrap();
    assert_eq!(json!(settings.eviction_hard), json!({"pid.available": "10%"}));
}

#[test]
fn allocatable_memory_is_guarded_only_if_the_kubelet_guards_it() {
    let text = "kind: KubeletConfiguration\nenforceNodeAllocatable: [none]";
    assert_eq!(spec(text)["signals"]["allocatableMemory.available"], json!({"enabled": false}));
}

#[test]
fn a_soft_level_for_allocatable_memory_leaves_the_copied_reclaim_alone() {
    let text = "evictionSoft: {allocatableMemory.available: 1Gi}
evictionSoftGracePeriod: {allocatableMemory.available: 1m}";
    let own = &spec(text)["signals"]["allocatableMemory.available"];
    assert!(own["soft"].is_object() && own["minimumReclaim"].is_null(), "{own}");
}

#[test]
fn warns_of_what_does_not_carry_over() {
    for (text, expected) in [
        ("evictionHard: {memory.available: 100.0%}", "is always crossed"),
        ("evictionHard: {memory.available: 300m}", "was Mi meant?"),
        ("evictionHard: {containerfs.available: 5%}", "overwritten by the kubelet"),
        ("kind: KubeletConfiguration\nevictionhard: {}", "\"evictionhard\" is no field"),
        (
            "nodeRegistration: {kubeletExtraArgs: {eviction-hard: memory.available<4Gi}}\n---\nkind: KubeletConfiguration",
            "override the configuration at [document 2]",
        ),
        (
            "eviction_hard: {memory.available: 1Gi}\neviction_hard_control_plane: {}",
            "control_plane was not read",
        ),
        ("--config=/a --eviction-hard=memory.available<1Gi", "--config was not read"),
        (
            "--eviction-soft=memory.available<1Mi --eviction-soft-grace-period=memory.available=1s",
            "below the hard threshold",
        ),
    ] {
        let imported = import(text).unwrap();
        assert!(imported.warnings[0].contains(expected), "{text}: {:?}", imported.warnings);
        assert!(imported.yaml.contains(expected));
    }
}

#[test]
fn refuses_what_the_kubelet_would() {
    for (text, expected) in [
        ("evictionHard: {memory.free: 1Gi}", "evictionHard[memory.free]: the kubelet has no such"),
        ("evictionHard: {memory.available: 101%}", "is not from 0% to 100%"),
        ("evictionHard: {memory.available: 0}", "must be above zero"),
        ("evictionSoft: {memory.available: 1Gi}", "evictionSoftGracePeriod[memory.available]"),
        ("evictionHard: {memory.available: 1Gi", "not valid YAML"),
        ("--eviction-hard=memory.available>1Gi", "SIGNAL<VALUE"),
        ("--eviction-hard=$THRESHOLDS", "SIGNAL<VALUE"),
        ("--eviction-hard --v=2", "has no value"),
        ("--eviction-hrad=memory.available<1Gi", "no flag --eviction-hrad"),
        (
            "#!/bin/sh\njq '.evictionHard.\"memory.available\"=1' --eviction-soft=",
            "line 2 sets evictionHard",
        ),
        ("KUBELET_ARGS=--v=2", "holds no KubeletConfiguration"),
    ] {
        let error = format!("{:#}", import(text).err().expect(text));
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn the_soft_memory_level_is_not_copied_since_the_kubelet_does_not_copy_it() {
    let text = "evictionSoft: {memory.available: 1Gi}
evictionSoftGracePeriod: {memory.available: 1m}";
    let own = &spec(text)["signals"]["allocatableMemory.available"];
    assert_eq!(*own, json!({"soft": {"enabled": false}}));
}
