//! The made-up cgroups list only processes that the test has started.

use std::collections::BTreeSet;

use rustix::io::Errno;
use rustix::process::Pid;

use super::*;
use crate::node::cgroup::Hierarchy;
use crate::node::kill::{KillError, signal_all};
use crate::node::kill_check::{check_kills, signal_harmlessly};
use crate::node::{KillScope, Sampler};

fn node_with_pod(version: Version) -> (FakeNode, String) {
    let node = FakeNode::with_kubepods(version);
    let cgroup = format!("kubepods/burstable/pod{UID}");
    node.charge(&cgroup, anon(MI));
    write(&node.path(&cgroup, "cgroup.procs"), "");
    (node, cgroup)
}

fn start_in(node: &FakeNode, cgroup: &str, bytes: u64) -> Child {
    let child = idle().spawn().unwrap();
    node.charge(cgroup, anon(bytes));
    node.set(cgroup, "cgroup.procs", child.id());
    child
}

fn kill(node: &FakeNode, scope: KillScope) -> Result<(), KillError> {
    Sampler::new(&node.roots)
        .kill(
            &Pod {
                containers: vec![crate::model::Container {
                    id: "app".into(),
                    ..Default::default()
                }],
                ..pod(UID)
            },
            scope,
        )
        .map(drop)
}

#[test]
fn the_whole_pod_dies_and_its_neighbour_lives() {
    for version in VERSIONS {
        let (node, cgroup) = node_with_pod(version);
        let children = ["pause", "app", "app/nested/deeper", "../podother/app"]
            .map(|name| start_in(&node, &format!("{cgroup}/{name}"), MI));
        kill(&node, KillScope::WholePod).unwrap();
        assert_eq!(children.map(was_killed), [true, true, true, false]);
    }
}

#[test]
fn killing_containers_spares_the_sandbox_but_not_a_restarted_container() {
    for style in ["{}", "cri-containerd-{}.scope", "crio-{}.scope"] {
        let (node, cgroup) = node_with_pod(Version::V2);
        let children =
            [("pause", 2), ("app", 1), ("restarted", 50), ("conmon-app", 3)].map(|(id, size)| {
                start_in(&node, &format!("{cgroup}/{}", style.replace("{}", id)), size * MI)
            });
        kill(&node, KillScope::Containers).unwrap();
        assert_eq!(children.map(was_killed), [false, true, true, false], "{style}");
    }
}

#[test]
fn under_cri_o_an_empty_sandbox_hides_no_container_and_the_monitors_live() {
    for scope in [KillScope::Containers, KillScope::WholePod] {
        let (node, cgroup) = node_with_pod(Version::V2);
        add_empty(&node, &format!("{cgroup}/crio-sandbox"));
        let children = ["crio-restarted.scope", "crio-conmon-restarted.scope"]
            .map(|name| start_in(&node, &format!("{cgroup}/{name}"), MI));
        kill(&node, scope).unwrap();
        assert_eq!(children.map(was_killed), [true, false], "{scope:?}");
    }
}

fn add_empty(node: &FakeNode, cgroup: &str) {
    node.charge(cgroup, anon(0));
    node.set(cgroup, "pids.current", 0);
    write(&node.path(cgroup, "cgroup.procs"), "");
}

#[test]
fn a_sandbox_that_runs_the_containers_is_killed_for_them_and_a_pause_process_is_not() {
    for (sandbox_mib, dies) in [(300, true), (1, false)] {
        let (node, cgroup) = node_with_pod(Version::V2);
        add_empty(&node, &format!("{cgroup}/app"));
        let sandbox = start_in(&node, &format!("{cgroup}/sandbox"), sandbox_mib * MI);
        kill(&node, KillScope::Containers).unwrap();
        assert_eq!(was_killed(sandbox), dies);
    }
}

#[test]
fn the_check_foresees_each_kind_of_failure_and_harms_nothing() {
    let (node, cgroup) = node_with_pod(Version::V2);
    let children =
        ["pause", "app/container"].map(|it| start_in(&node, &format!("{cgroup}/{it}"), MI));
    let check = |refused: &[&Child], errno| {
        let signal = |pid: Pid| {
            let is_refused = refused.iter().any(|it| Pid::from_child(it) == pid);
            if is_refused { Err(errno) } else { signal_harmlessly(pid) }
        };
        let (id, hierarchy) = (pod(UID).id, Hierarchy::detect(&node.roots.cgroup));
        let found = check_kills(&hierarchy, [(&id, Path::new(&cgroup))].into_iter(), signal);
        found.map(|it| (it.error, it.is_total))
    };
    let [pause, app] = &children;
    assert!(check(&[], Errno::PERM).is_none());
    assert!(matches!(check(&[pause], Errno::ACCESS), Some((KillError::Confined, false))));
    assert!(matches!(check(&[pause, app], Errno::PERM), Some((KillError::Refused(_), true))));
    for child in ["pause", "app/container"] {
        node.set(&format!("{cgroup}/{child}"), "cgroup.procs", 0);
    }
    assert!(matches!(check(&[], Errno::PERM), Some((KillError::Hidden, true))));
    write(&node.path(&cgroup, "cgroup.kill"), "");
    assert!(check(&[], Errno::PERM).is_none());
    assert_eq!(fs::read_to_string(node.path(&cgroup, "cgroup.kill")).unwrap(), "");
    assert_eq!(children.map(was_killed), [false, false]);
}

#[test]
fn the_check_sends_no_signal_that_a_process_would_notice() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};
    for caught in ["URG", "URG WINCH"] {
        let script = format!("trap 'exit 9' {caught}; echo; read line; sleep 0");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = shell.spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        signal_harmlessly(Pid::from_child(&child)).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(0), "{caught}");
    }
}

#[test]
fn cgroup_kill_is_used_where_it_exists() {
    let (node, cgroup) = node_with_pod(Version::V2);
    node.set(&cgroup, "cgroup.procs", 0);
    write(&node.path(&cgroup, "cgroup.kill"), "");
    kill(&node, KillScope::WholePod).unwrap();
    assert_eq!(fs::read_to_string(node.path(&cgroup, "cgroup.kill")).unwrap(), "1");
}

#[test]
fn processes_that_cannot_be_seen_are_an_error() {
    let (v2, cgroup) = node_with_pod(Version::V2);
    v2.set(&cgroup, "cgroup.procs", "0\n0");
    assert!(matches!(kill(&v2, KillScope::WholePod), Err(KillError::Hidden)));
    let (v1, _) = node_with_pod(Version::V1);
    assert!(matches!(kill(&v1, KillScope::WholePod), Err(KillError::Hidden)));
}

#[test]
fn a_pod_that_is_dead_or_dying_is_no_error() {
    let (node, cgroup) = node_with_pod(Version::V1);
    let child = start_in(&node, &cgroup, MI);
    let mut sampler = Sampler::new(&node.roots);
    sampler.kill(&pod(UID), KillScope::WholePod).unwrap();
    assert!(was_killed(child));
    write(&node.path(&cgroup, "cgroup.procs"), "");
    sampler.kill(&pod(UID), KillScope::WholePod).unwrap();
    node.set(&cgroup, "pids.current", 0);
    kill(&node, KillScope::WholePod).unwrap();
}

#[test]
fn nothing_to_kill_is_said() {
    let (node, cgroup) = node_with_pod(Version::V2);
    let sandbox = start_in(&node, &format!("{cgroup}/pause"), MI);
    assert!(matches!(kill(&node, KillScope::Containers), Err(KillError::NoContainers)));
    node.set(&cgroup, "cgroup.procs", "garbage");
    assert!(matches!(kill(&node, KillScope::WholePod), Err(KillError::Unreadable(_))));
    fs::remove_dir_all(node.path(&cgroup, "")).unwrap();
    assert!(matches!(kill(&node, KillScope::WholePod), Err(KillError::Gone)));
    assert!(!was_killed(sandbox));
}

#[test]
fn our_own_pod_is_refused() {
    let (node, cgroup) = node_with_pod(Version::V2);
    node.set(&format!("{cgroup}/app"), "cgroup.procs", std::process::id());
    write(&node.path(&cgroup, "cgroup.kill"), "");
    assert!(matches!(kill(&node, KillScope::WholePod), Err(KillError::Ourselves)));
    assert_eq!(fs::read_to_string(node.path(&cgroup, "cgroup.kill")).unwrap(), "");
}

#[test]
fn a_pid_that_has_left_the_cgroup_is_not_signalled() {
    let stranger = idle().spawn().unwrap();
    signal_all([stranger.id()].into(), || Ok(BTreeSet::new())).unwrap();
    assert!(!was_killed(stranger));
}

/// Each listing shows one more process, until there are `forks`.
fn kill_forking(forks: usize) -> (Result<(), KillError>, Vec<bool>) {
    let mut children: Vec<Child> = Vec::new();
    let mut list = || {
        if children.len() < forks {
            children.push(idle().spawn().unwrap());
        }
        Ok(children.iter().map(Child::id).collect())
    };
    let result = signal_all(list().unwrap(), list);
    (result, children.into_iter().map(was_killed).collect())
}

#[test]
fn processes_forked_during_the_kill_die_too() {
    let (result, killed) = kill_forking(8);
    result.unwrap();
    assert_eq!(killed, [true; 8]);
}

#[test]
fn endless_forking_does_not_hold_the_killer() {
    let (result, killed) = kill_forking(usize::MAX);
    let count = killed.into_iter().filter(|killed| *killed).count();
    assert!(matches!(result, Err(KillError::Unfinished(reported)) if reported == count));
}
