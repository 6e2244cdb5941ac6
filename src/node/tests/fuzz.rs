//! Damaged kernel files, from the reading all the way to a decision.

use crate::model::Moment;

use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::decide::{Engine, Event, Feed, Start};
use crate::fuzzing::{Damage, config};
use crate::node::Sampler;

fn files(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
        .into_iter()
        .flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] })
        .collect()
}

#[test]
fn damaged_files_give_possible_figures_or_none() {
    for version in VERSIONS {
        let node = FakeNode::with_kubepods(version);
        let cgroup = format!("kubepods/pod{UID}");
        node.charge(&cgroup, Charge { inactive_file: MI, kernel_cache: MI, ..anon(GI) });
        node.set(&cgroup, "memory.pressure", pressure(12.0));
        node.set(&cgroup, node.pick("cpuacct.usage", "cpu.stat"), node.pick("5", "usage_usec 5"));
        node.set(&cgroup, node.pick("memory.failcnt", "memory.events"), node.pick("1", "max 1"));
        node.set("kubepods", "pids.max", 4000);
        let files = files(node.dir.path());
        proptest!(config(1500), |(which: Index, damage in Damage::any())| {
            let file = which.get(&files);
            let good = fs::read(file).unwrap();
            let mut sampler = Sampler::new(&node.roots);
            let (pods, mut engine) = (Arc::new(pods([pod(UID)])), Engine::new(Start::default()));
            let rules = Event::Rules { policy: Arc::default(), is_new: false, paused_by: Vec::new() };
            engine.handle(rules, Moment::now());
            engine.handle(Event::Pods(Arc::clone(&pods)), Moment::now());
            for contents in [damage.to(&good), good] {
                fs::write(file, contents).unwrap();
                sampler.quick_sample();
                let snapshot = sampler.snapshot(&pods, SampleDetail::Containers);
                for reading in snapshot.sample.readings.values() {
                    assert!(reading.available.max(reading.kubelet_available.unwrap_or(0)) <= reading.capacity);
                }
                assert!(snapshot.pods.values().all(|usage| usage.memory <= usage.working_set));
                engine.handle(Event::Sample(Feed::Cgroups, snapshot.sample.clone()), Moment::now());
                engine.handle(Event::Usage(Feed::Cgroups, Arc::new(snapshot)), Moment::now());
                engine.explain(Moment::now());
            }
        });
    }
}
