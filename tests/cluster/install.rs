//! Installing and removing, in other ways than the one that every test uses.

use serde_json::json;

use crate::support::{
    Court, Hog, SYSTEM_NAMESPACE, Scene, assert_mentions, bailiff, cordoned, get, kubectl, program,
    until,
};

const MARKS: [&str; 2] = ["bailiff.dev/memory-pressure:NoSchedule", "BailiffMemoryPressure"];

#[test]
fn the_api_server_accepts_the_charts_other_shape() {
    let _scene = Scene::on_one_node("install");
    let dry_run = || kubectl("apply --server-side --force-conflicts --dry-run=server --filename");

    let template = |values| {
        program("helm", "template bailiff deploy/chart --namespace bailiff-system --set")
            .arg(values)
    };
    let rendered =
        template("agent.kill=cgroup,agent.paths.containerfs=/layers,agent.metricPodLabels={a,b}")
            .succeeds();
    assert_mentions(&rendered, &["hostPID: false", "-path=/layers", "-labels=a,b"]);
    assert!(!rendered.contains("- KILL") && !rendered.contains("Unconfined"));
    dry_run().arg("-").input(rendered).succeeds();

    assert_mentions(&template("agent.kill=gently").fails(), &["kill", "signal", "cgroup"]);
    assert_mentions(&template("agent.kil=cgroup").fails(), &["kil"]);
}

fn system(words: &str) -> String {
    kubectl(&format!("--namespace {SYSTEM_NAMESPACE} {words}")).succeeds()
}

fn replicas(court: &Court) -> String {
    court.kubectl("get deployment single --output jsonpath={.spec.replicas}").succeeds()
}

/// node1 is under pressure, and node2 is in a drain whose second replica can start nowhere.
fn leave_marks(court: &Court) {
    let soft = json!({"threshold": "1Gi", "for": "1h"});
    court.policy(
        json!({"mode": "Enforce", "signals": {"allocatableMemory.available": {"soft": soft}}}),
    );
    let pinned = json!({"kubernetes.io/hostname": "node2"});
    let single = Hog::new("single", "idle").without_scratch().with("nodeSelector", pinned);
    court.apply([court.place(Hog::new("large", "mem 1100 0")).pod(), single.deployment(1)]);
    until("both pods run", || court.untouched_pods().len() == 2);
    bailiff("drain node2 --surge --pod-selector app=single --wait=false").succeeds();
    until("the Deployment is surged", || replicas(court) == "2");
    court.await_marks(&MARKS);
    kubectl("wait node/node2 --for condition=DrainInProgress").succeeds();
}

fn assert_nothing_is_left(court: &Court) {
    let node = get("/api/v1/nodes/node2").unwrap();
    assert!(!node["metadata"]["annotations"].to_string().contains("bailiff"), "{node}");
    assert!(!node["status"]["conditions"].to_string().contains("Maintenance"), "{node}");
    assert!(!json!(court.pods()).to_string().contains("deletion-cost"));
    assert_eq!(kubectl("get nodemaintenances --output name").succeeds(), "");
    assert_eq!((court.marks(), replicas(court), cordoned("node2")), (vec![], "1".into(), true));
    assert_eq!(bailiff("cleanup").succeeds(), "nothing of bailiff's is left\n");
    kubectl("uncordon node2").succeeds();
}

#[test]
fn neither_helm_nor_cleanup_leaves_anything_behind_and_a_blind_agent_says_so() {
    let court = Court::new(Scene::on_whole_cluster("lifecycle"));
    let image = system("get daemonset bailiff-agent --output jsonpath={..containers[0].image}");
    court.afterwards(program("tests/lab/install", ""));
    leave_marks(&court);
    program("helm", &format!("uninstall bailiff --namespace {SYSTEM_NAMESPACE}")).succeeds();
    assert_nothing_is_left(&court);
    assert!(
        !kubectl("get clusterroles,validatingadmissionpolicies").succeeds().contains("bailiff")
    );

    let state = "- --state-dir=/state";
    let manifest = include_str!("../../deploy/install.yaml")
        .replace(&format!("bailiff:{}", env!("CARGO_PKG_VERSION")), &image)
        .replace(
            state,
            &format!("{state}\n            - --metadata-url=http://10.96.0.1:9780/none"),
        );
    let blind = manifest.replace("--cgroup-root=/host/cgroup", "--cgroup-root=/state");
    kubectl("apply --filename -").input(blind).succeeds();
    until("an agent says what it lacks", || {
        bailiff("status").output().is_ok_and(|it| it.contains("cannot see the pods' cgroups"))
    });
    assert_eq!(system("get daemonset bailiff-agent --output jsonpath={.status.numberReady}"), "0");
    kubectl("apply --filename -").input(manifest).succeeds();
    system("rollout status daemonset/bailiff-agent --timeout 90s");
    // A new agent takes the pressure that it finds for the work of the recent policy.
    court.kubectl("delete pod large").succeeds();
    leave_marks(&court);

    assert_mentions(&bailiff("cleanup").exits(1), &["still run"]);
    // Without their rights they end as if they had crashed.
    kubectl("delete clusterrolebindings bailiff-agent bailiff-controller").succeeds();
    system("delete daemonset/bailiff-agent deployment/bailiff-controller");
    let rehearsal = bailiff("cleanup --wait 90s --dry-run").exits(0);
    assert_eq!(court.marks(), MARKS);
    assert_eq!(bailiff("cleanup").exits(0), rehearsal.replace(" (dry run)", ""));
    assert_mentions(&rehearsal, &["removed BailiffMemoryPressure", "kubectl uncordon node2"]);
    assert_nothing_is_left(&court);
    let kinds = "resourcequotas,serviceaccounts,roles,rolebindings,clusterroles,poddisruptionbudgets,\
                 validatingadmissionpolicies,validatingadmissionpolicybindings";
    system(&format!("delete {kinds} --selector app.kubernetes.io/name=bailiff"));
}
