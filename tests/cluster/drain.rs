//! Drains of real nodes, beside the real `kubectl drain`.

use std::collections::BTreeSet;
use std::thread::scope;

use serde_json::{Value, json};

use crate::support::{
    BAILIFF, Court, Hog, SYSTEM_NAMESPACE, Scene, Witness, assert_mentions, bailiff, budget,
    cordoned, hand_back, is_ready, kill_leader, kubectl, lab_file, leader_pod, maintenance,
    managed, name_of, program, until,
};

pub fn whole_cluster(name: &str) -> Court {
    let court = Court::new(Scene::on_whole_cluster(name));
    hand_back(&court, court.nodes());
    court
}

pub fn plain(name: &str) -> Hog {
    Hog::new(name, "idle").without_scratch()
}

const ROLES: [&str; 11] = [
    "bare",
    "daemon",
    "finished",
    "guarded",
    "managed",
    "orphan",
    "scratch",
    "slow",
    "static",
    "stuck",
    "unselected",
];

/// One pod of each role on a node. Its name is `ROLE-NODE`.
fn cast(court: &Court, node: &str) -> Vec<Value> {
    let name = |role| format!("{role}-{node}");
    let mut finished = Hog::new(&name("finished"), "").with("restartPolicy", "Never").pod();
    finished["spec"]["containers"][0]["command"] = json!(["true"]);
    let mut orphan = managed(plain(&name("orphan")).pod());
    // The garbage collector leaves a pod alone while one of its owners is of an unknown kind.
    let mut unknown = orphan["metadata"]["ownerReferences"][0].take();
    unknown["controller"] = false.into();
    let gone = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "gone", "uid": "gone", "controller": true});
    orphan["metadata"]["ownerReferences"] = json!([unknown, gone]);
    let mut stuck = managed(plain(&name("stuck")).pod());
    stuck["metadata"]["finalizers"] = json!(["test.bailiff.dev/stuck"]);
    let slow = Hog::new(&name("slow"), "-t 600 idle")
        .without_scratch()
        .with("terminationGracePeriodSeconds", 600);
    let mut pods = vec![
        plain(&name("bare")).pod(),
        finished,
        managed(plain(&name("guarded")).pod()),
        managed(plain(&name("managed")).pod()),
        orphan,
        managed(Hog::new(&name("scratch"), "idle").pod()),
        managed(slow.pod()),
        stuck,
        plain(&name("unselected")).pod(),
    ];
    for pod in &mut pods {
        pod["spec"]["nodeName"] = node.into();
        pod["metadata"]["labels"]["role"] = role_of(pod).into();
    }
    let mut mirror = plain("static").pod();
    mirror["metadata"]["namespace"] = court.namespace.as_str().into();
    mirror["metadata"]["labels"]["role"] = "static".into();
    let file = lab_file(node).join("manifests/static.json");
    std::fs::write(&file, mirror.to_string()).unwrap();
    court.afterwards(program("rm", "").arg(file.to_str().unwrap()));
    let unstick = format!("patch pod {} --type merge --patch", name("stuck"));
    court.afterwards(court.kubectl(&unstick).arg(r#"{"metadata": {"finalizers": null}}"#));
    pods.push(budget(&name("guarded"), &name("guarded")));
    pods
}

fn role_of(pod: &Value) -> String {
    name_of(pod).split('-').next().unwrap().to_owned()
}

fn roles_on(court: &Court, node: &str) -> BTreeSet<String> {
    court.pods().iter().filter(|pod| pod["spec"]["nodeName"] == node).map(role_of).collect()
}

#[test]
fn the_same_pods_leave_stay_and_block_as_under_kubectl_drain() {
    let court = whole_cluster("parity");
    let (theirs, ours) = (&court.nodes()[0], &court.nodes()[1]);
    let mut daemons = plain("daemon").deployment(1);
    daemons["kind"] = "DaemonSet".into();
    daemons["spec"].as_object_mut().unwrap().remove("replicas");
    daemons["spec"]["template"]["metadata"]["labels"]["role"] = "daemon".into();
    court.apply([cast(&court, theirs), cast(&court, ours), vec![daemons]].concat());
    until("every pod runs or has finished", || {
        let settled = |pod: &Value| is_ready(pod) || pod["status"]["phase"] == "Succeeded";
        [theirs, ours].iter().all(|node| roles_on(&court, node).len() == ROLES.len())
            && court.pods().iter().all(settled)
    });
    court.kubectl("delete pods --selector role=stuck --grace-period 1 --wait=false").succeeds();
    // Or the other node, once kubectl has cordoned it, would keep this one in the queue.
    assert_eq!(bailiff(&format!("cordon {ours}")).succeeds(), format!("node/{ours} cordoned\n"));

    let all = "role,role!=unselected";
    let mut remaining: BTreeSet<_> = ROLES.map(String::from).into();
    // The flags, the pod selector, our exit code, the pods that block and the pods that leave.
    for (flags, selector, code, blocking, leaving) in [
        ("", all, 3, "bare daemon orphan scratch", ""),
        ("--ignore-daemonsets", all, 3, "bare orphan scratch", ""),
        ("--ignore-daemonsets --force", all, 3, "scratch", ""),
        ("--ignore-daemonsets --delete-emptydir-data --chunk-size=1", all, 3, "bare orphan", ""),
        ("--dry-run=client", "role in (managed,bare)", 3, "bare", ""),
        ("--dry-run=server --force", "role in (managed,bare)", 0, "", ""),
        ("", "role in (managed,finished,static)", 0, "", "finished managed"),
        ("--force", "role in (bare,orphan)", 0, "", "bare orphan"),
        ("--delete-emptydir-data", "role=scratch", 0, "", "scratch"),
        ("--timeout=3s", "role=guarded", 4, "guarded", ""),
        ("--disable-eviction", "role=guarded", 0, "", "guarded"),
        ("--grace-period=1", "role=slow", 0, "", "slow"),
        ("--ignore-daemonsets --skip-wait-for-delete-timeout=1", all, 0, "", ""),
    ] {
        let drain = |tool: fn(&str) -> crate::support::Run, node| {
            tool(&format!("drain {node} {flags} --pod-selector")).arg(selector)
        };
        let (said_theirs, said_ours) = scope(|scope| {
            let reference = scope.spawn(|| drain(kubectl, theirs).exits(code.min(1)));
            let said = drain(bailiff, ours).exits(code);
            (reference.join().unwrap(), said)
        });
        remaining.retain(|role| !leaving.contains(role.as_str()));
        for (node, said, signs) in [
            (theirs, &said_theirs, ["cannot delete", "error when evicting"]),
            (ours, &said_ours, ["cannot evict", " blocks "]),
        ] {
            assert_eq!(roles_on(&court, node), remaining, "{flags} on {node}:\n{said}");
            let complaints: Vec<_> =
                said.lines().filter(|line| signs.iter().any(|it| line.contains(it))).collect();
            let named = ROLES.into_iter().filter(|role| {
                complaints.iter().any(|line| {
                    line.contains(&format!("/{role}-")) || line.contains(&format!("/\"{role}-"))
                })
            });
            assert_eq!(named.collect::<Vec<_>>().join(" "), blocking, "{flags} on {node}:\n{said}");
        }
        if !leaving.is_empty() && !flags.contains("disable") {
            let lines = |said: &str, node: &str| -> BTreeSet<_> {
                said.lines()
                    .filter(|line| !line.starts_with("Warning"))
                    .map(|line| line.replace(node, "N"))
                    .collect()
            };
            assert_eq!(lines(&said_ours, ours), lines(&said_theirs, theirs));
        }
    }
    assert_eq!(
        remaining.into_iter().collect::<Vec<_>>(),
        ["daemon", "static", "stuck", "unselected"]
    );
}

/// Starts Deployments, each of whose pods takes some seconds to become Ready, all on one node.
pub fn deploy_on(court: &Court, node: &str, deployments: &[(&str, u32, u32)]) {
    let others: Vec<_> = court.nodes().iter().filter(|it| *it != node).cloned().collect();
    kubectl(&format!("cordon {}", others.join(" "))).succeeds();
    court.apply(deployments.iter().map(|&(name, replicas, seconds)| {
        let mut hog = plain(name);
        hog.spec["containers"][0]["readinessProbe"] =
            json!({"exec": {"command": ["true"]}, "initialDelaySeconds": seconds, "periodSeconds": 1});
        hog.deployment(replicas)
    }));
    let total: u32 = deployments.iter().map(|(_, replicas, _)| replicas).sum();
    until("the replicas are Ready", || court.untouched_pods().len() == total as usize);
    kubectl(&format!("uncordon {}", others.join(" "))).succeeds();
}

pub fn fewest_ready(witness: Witness, app: &str) -> Option<usize> {
    witness.counts(|pod| is_ready(pod) && pod["metadata"]["labels"]["app"] == app).into_iter().min()
}

#[test]
fn a_drain_keeps_replicas_ready_and_surges_though_the_controller_is_killed() {
    let court = whole_cluster("paced");
    let node = &court.node;
    deploy_on(&court, node, &[("web", 3, 2), ("solo", 1, 6), ("reference", 3, 0)]);
    let [web, solo, solos, reference] = [(); 4].map(|()| Witness::of(&court));
    let replicas =
        || court.kubectl("get deployment solo --output jsonpath={.spec.replicas}").succeeds();
    let drain =
        || bailiff(&format!("drain {node} --surge --pod-selector")).arg("app in (web,solo)");

    let terminal = drain().spawn();
    until("the drain is under way", || {
        replicas() == "2" && !maintenance(node)["status"]["turns"][0]["until"].is_null()
    });
    drop(terminal);
    kill_leader();
    assert_ne!(maintenance(node)["status"]["phase"], "Succeeded");
    let said = drain().exits(0);
    assert_mentions(&said, &["already cordoned", "evicting pod", &format!("node/{node} drained")]);
    assert_eq!(maintenance(node)["status"]["progress"], json!({"gone": 4, "total": 4}));
    assert_eq!(replicas(), "1");
    assert_eq!((fewest_ready(web, "web"), fewest_ready(solo, "solo")), (Some(2), Some(1)));
    let most = solos.counts(|pod| pod["metadata"]["labels"]["app"] == "solo").into_iter().max();
    assert_eq!(most, Some(2));
    assert!(court.pods().iter().all(|pod| pod["metadata"]["annotations"].is_null()));

    kubectl(&format!("drain {node} --pod-selector app=reference")).succeeds();
    assert_eq!(fewest_ready(reference, "reference"), Some(0));
    assert_eq!(
        bailiff(&format!("uncordon {node}")).succeeds(),
        format!("node/{node} uncordoned\n")
    );
    assert!(!cordoned(node));
}

#[test]
fn the_controller_drains_its_own_node_and_its_absence_has_an_exit_code() {
    let court = whole_cluster("own-node");
    let leader = leader_pod();
    let node = leader["spec"]["nodeName"].as_str().unwrap();
    let drain = format!("{} drain {node} --ignore-daemonsets", BAILIFF);
    // `script` gives it a terminal.
    let said = program("script", "--quiet --return /dev/null --command").arg(&drain).exits(0);
    assert_mentions(&said, &[&format!("pod/{} evicted", name_of(&leader)), "] 0/", " drained"]);
    assert_ne!(leader_pod()["spec"]["nodeName"], node);
    bailiff(&format!("uncordon {node}")).succeeds();

    let scale = |count| {
        kubectl(&format!(
            "-n {SYSTEM_NAMESPACE} scale deployment bailiff-controller --replicas {count}"
        ))
    };
    let pods =
        format!("-n {SYSTEM_NAMESPACE} get pods -l app.kubernetes.io/component=controller -o name");
    court.afterwards(kubectl(&format!(
        "-n {SYSTEM_NAMESPACE} rollout status deployment bailiff-controller"
    )));
    court.afterwards(scale(2));
    scale(0).succeeds();
    until("no controller runs", || kubectl(&pods).succeeds().is_empty());
    assert_mentions(
        &bailiff(&format!("drain {node} --timeout 1s")).exits(6),
        &["no controller has answered"],
    );
    bailiff(&format!("uncordon {node}")).succeeds();
}
