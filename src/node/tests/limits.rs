//! Containers' limits, their `memory.high`, and the kernel's account of its kills.

use super::*;
use crate::api::{OomLimit, OomMemory};
use crate::model::MemoryHigh;
use crate::node::oom_log::parse;
use crate::node::throttle::Keeper;
use crate::node::{CgroupHigh, Sampler, Throttler};

#[test]
fn page_cache_does_not_count_against_a_limit_and_what_replaces_it_does() {
    // The charge stands still at the limit, and also at a `memory.high`.
    for (version, full) in VERSIONS.into_iter().flat_map(|it| [(it, 256), (it, 217)]) {
        let (node, cgroup) = (FakeNode::new(version), format!("kubepods/pod{UID}/app"));
        let mut pod = running(&["app"]);
        pod.containers[0].memory_limit = Some(256 * MI);
        node.charge("kubepods", anon(GI));
        let mut sampler = Sampler::new(&node.roots);
        for held in [10, 200] {
            node.charge(&cgroup, Charge { active_file: (full - held) * MI, ..anon(held * MI) });
            node.limit(&cgroup, 256 * MI);
            let read = sampler.limits(&pods([pod.clone()])).all;
            assert_eq!(
                Vec::from_iter(read.iter().map(|it| (it.limit, it.held))),
                [(256 * MI, held * MI)]
            );
        }
    }
}

/// A pod's cgroup with the container `c1`, which has this `memory.high`.
fn throttled(own: &str) -> (tempfile::TempDir, PathBuf, Vec<CgroupHigh>) {
    let dir = tempfile::tempdir().unwrap();
    let high = dir.path().join("pod/cri-containerd-c1.scope/memory.high");
    write(&high, own);
    write(&high.with_file_name("memory.current"), "100");
    let container_id = Some("c1".into());
    let value = MemoryHigh { pod: UID.into(), container_id, bytes: 500, is_slowing: true };
    let wanted = CgroupHigh { pod_dir: dir.path().join("pod"), high: value };
    (dir, high, vec![wanted])
}

#[test]
fn a_cgroup_gets_its_own_value_back_also_after_a_reset_and_a_crash() {
    let (dir, high, wanted) = throttled("max");
    let keep = |keeper: &mut Keeper, wanted: &[CgroupHigh]| {
        keeper.keep(wanted).unwrap();
        fs::read_to_string(&high).unwrap()
    };
    let mut keeper = Keeper::open(dir.path()).unwrap();
    assert_eq!([keep(&mut keeper, &wanted), keep(&mut keeper, &[])], ["500", "max"]);
    assert_eq!([keep(&mut keeper, &wanted), keep(&mut keeper, &wanted)], ["500", "500"]);
    write(&high, "900");
    assert_eq!(keep(&mut keeper, &wanted), "500");
    let mut next = Keeper::open(dir.path()).unwrap();
    assert_eq!([keep(&mut next, &wanted), keep(&mut next, &[])], ["500", "900"]);
    write(&high, "300");
    assert_eq!([keep(&mut next, &wanted), keep(&mut next, &[])], ["300", "300"]);
    assert_eq!(fs::read_to_string(dir.path().join("throttles.v1")).unwrap(), "{}");
}

#[test]
fn nothing_is_set_that_cannot_be_journalled_and_a_stop_lifts_what_an_earlier_run_left() {
    let (dir, high, wanted) = throttled("max");
    assert!(Keeper::open(&dir.path().join("missing")).unwrap().keep(&wanted).is_err());
    assert_eq!(fs::read_to_string(&high).unwrap(), "max");
    Keeper::open(dir.path()).unwrap().keep(&wanted).unwrap();
    Throttler::start(dir.path(), |error| panic!("{error}")).unwrap().stop();
    assert_eq!(fs::read_to_string(&high).unwrap(), "max");
}

const POD: &str = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1_2.slice";

/// As Linux 6.12 writes it, without the call trace.
fn report(limited: Option<&str>, process: &str) -> String {
    let stats = limited.map(|path| {
        format!(
            "Memory cgroup stats for {path}:\nanon 4096\nfile 300\nkernel 50\nsock 5\nshmem 100\n"
        )
    });
    let cause = limited.map_or("global_oom".into(), |path| format!("oom_memcg={path}"));
    let text = format!(
        "{process} invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=999\n{}\
         Tasks state (memory values in pages):\n\
         oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=x,mems_allowed=0-1,3,{cause},\
         task_memcg={POD}/cri-containerd-c1.scope,task={process},pid=7,uid=0\n\
         Out of memory: Killed process 7 ({process}) total-vm:9kB, anon-rss:4kB, file-rss:2kB, shmem-rss:1kB, UID:0 pgtables:3kB\n",
        stats.unwrap_or_default()
    );
    text.lines().map(|line| format!("<6>[   12.345678] {line}\n")).collect()
}

#[test]
fn the_log_tells_whose_limit_it_was_and_what_the_memory_was_made_of() {
    let of_cgroup = OomMemory { anonymous: 4096, shared: 100, page_cache: 200, kernel: 55 };
    let of_process = OomMemory { anonymous: 4096, shared: 1024, page_cache: 2048, kernel: 3072 };
    let container = format!("{POD}/cri-containerd-c1.scope");
    let cases = [
        (Some(&*container), OomLimit::Container, of_cgroup),
        (Some(POD), OomLimit::Pod, of_cgroup),
        (Some("/kubepods.slice"), OomLimit::AllPods, of_cgroup),
        (None, OomLimit::Node, of_process),
    ];
    let kills = parse(&cases.map(|(path, ..)| report(path, "web")).concat());
    let found =
        kills.iter().map(|it| (it.limit, it.memory.unwrap(), &*it.uid_on_node, &*it.container_id));
    assert_eq!(Vec::from_iter(found), cases.map(|(_, limit, memory)| (limit, memory, "1-2", "c1")));
}

#[test]
fn neither_a_processs_name_nor_a_line_from_user_space_can_mislead() {
    let name = "a,pid=1,task=b";
    assert_eq!(parse(&report(Some(POD), name))[0].process, name);
    assert_eq!(parse(&report(Some(POD), "web").replace("<6>", "<14>")), []);
    assert_eq!(parse(&report(Some(POD), "web").replace("kubepods", "system")), []);
}
