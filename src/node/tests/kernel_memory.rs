//! Kernel memory on cgroup v1, which gives one figure for caches and leaks.

use super::*;
use crate::api::Signal;
use crate::node::Sampler;

/// Kernel memory in MiB. Of the pods, `lister` only fills caches and `leak` only holds.
#[derive(Clone, Copy, Default)]
struct Scene {
    host_cache: u64,
    host_held: u64,
    lister: u64,
    leak: u64,
    /// `slabs_scanned`, where the machine tells it.
    scanned: Option<u64>,
}

/// What kubepods, `lister` and `leak` are seen to hold, in MiB, after the last scene.
fn held_after(scenes: impl IntoIterator<Item = Scene>) -> [u64; 3] {
    let node = FakeNode::new(Version::V1);
    let all = pods([pod("lister"), pod("leak")]);
    let (mut sampler, mut held) = (None, [0; 3]);
    for Scene { host_cache, host_held, lister, leak, scanned } in scenes {
        if let Some(scanned) = scanned {
            fs::write(node.roots.proc.join("vmstat"), format!("slabs_scanned {scanned}\n"))
                .unwrap();
        }
        let kernel = |mib| Charge { kernel: mib * MI, ..Charge::default() };
        node.charge("kubepods", kernel(lister + leak));
        node.charge("kubepods/podlister", kernel(lister));
        node.charge("kubepods/podleak", kernel(leak));
        let free = 16 * GI - (100 + host_cache + host_held + lister + leak) * MI;
        node.meminfo(&[
            ("MemTotal", 16 * GI),
            ("MemFree", free),
            ("MemAvailable", free),
            ("SReclaimable", (host_cache + lister) * MI),
        ]);
        let sampler = sampler.get_or_insert_with(|| Sampler::new(&node.roots));
        let snapshot = sampler.snapshot(&all, SampleDetail::Pods);
        let available = snapshot.sample.readings[&Signal::AllocatableMemory].available;
        let of = |uid: &str| snapshot.pods[uid].memory.unwrap();
        held = [16 * GI - available, of("lister"), of("leak")].map(|bytes| bytes / MI);
    }
    held
}

fn steps(scene: impl Fn(u64) -> Scene) -> impl Iterator<Item = Scene> {
    (0..=10).map(scene)
}

const BUSY: Scene = Scene { host_cache: 4000, host_held: 500, lister: 0, leak: 0, scanned: None };

#[test]
fn the_hosts_cache_hides_no_leak_even_while_it_grows() {
    for pace in [0, 30, 400] {
        let scenes = steps(|n| Scene { leak: 100 * n, host_cache: 4000 + pace * n, ..BUSY });
        assert_eq!(held_after(scenes), [1000, 0, 1000], "{pace}");
    }
}

#[test]
fn a_pod_that_fills_caches_holds_nothing_on_a_noisy_machine() {
    let scenes = steps(|n| Scene { lister: 100 * n, host_held: 500 + n % 2 * 70 + n, ..BUSY });
    assert_eq!(held_after(scenes), [0; 3]);
}

#[test]
fn cache_that_pushes_out_the_hosts_is_cache() {
    let scenes = steps(|n| Scene { lister: 100 * n, host_cache: 4000 - 100 * n, ..BUSY });
    assert_eq!(held_after(scenes), [0; 3]);
}

#[test]
fn a_leak_is_told_from_a_neighbour_that_fills_caches_meanwhile() {
    assert_eq!(
        held_after(steps(|n| Scene { lister: 150 * n, leak: 60 * n, ..BUSY })),
        [600, 0, 600]
    );
}

#[test]
fn a_leak_that_pushes_out_a_neighbours_cache_is_held_until_it_ends() {
    let fill = steps(|n| Scene { lister: 100 * n, ..BUSY });
    let leak = steps(|n| Scene { lister: 1000 - 80 * n, leak: 80 * n, ..BUSY });
    let scenes = Vec::from_iter(fill.chain(leak));
    assert_eq!(held_after(scenes.clone()), [800, 0, 800]);
    assert_eq!(held_after(scenes.into_iter().chain([Scene { lister: 200, ..BUSY }])), [0; 3]);
}

#[test]
fn a_large_leak_is_seen_by_an_agent_that_starts_after_it() {
    assert_eq!(held_after([Scene { leak: 1500, ..BUSY }]), [1500, 0, 1500]);
}

#[test]
fn an_earlier_or_later_leak_is_not_put_down_to_a_pod_that_pushes_out_cache() {
    let listed = |n, scene| Scene { lister: 100 * n, host_cache: 4000 - 100 * n, ..scene };
    let by_host = |n: u64| Scene { host_held: 500 + 100 * n, ..BUSY };
    let by_pod = |n: u64| Scene { leak: 100 * n, ..BUSY };
    for (leaked, expected) in [(by_host as fn(u64) -> Scene, [0; 3]), (by_pod, [1000, 0, 1000])] {
        assert_eq!(held_after(steps(leaked).chain(steps(|n| listed(n, leaked(10))))), expected);
        let later = steps(|n| listed(10, leaked(n)));
        assert_eq!(held_after(steps(|n| listed(n, BUSY)).chain(later)), expected);
    }
}

#[test]
fn noise_neither_wears_down_a_slow_leak_nor_adds_up_to_one() {
    // The host's cache swings too, which forces a booking at every step.
    let noisy = |n: u64| Scene { host_held: 500 - n % 2 * 40, ..BUSY };
    let slow = |n| Scene { leak: 3 * n, host_cache: 4000 + n / 2 % 2 * 200, ..noisy(n) };
    let [all, _, leak] = held_after((0..=200).map(slow));
    assert!(all >= 540 && leak >= 540, "{all} {leak}");
    let listing = |n| Scene { lister: 50 * n, host_cache: 4000 - 50 * n, ..noisy(n) };
    let [all, lister, _] = held_after((0..=40).map(listing));
    assert!(all <= 40 && lister <= 40, "{all} {lister}");
}

/// The free pages that each CPU keeps at hand look like the kernel's own, and a leak takes those first.
#[test]
fn a_leak_that_the_machines_figures_miss_is_held_unless_cache_was_pushed_out() {
    let hidden =
        |n: u64| Scene { leak: 100 * n, host_held: 1500 - 100 * n, scanned: Some(7), ..BUSY };
    let [all, lister, leak] = held_after([hidden(0)].into_iter().chain(steps(hidden)));
    assert!(all >= 900 && lister == 0 && leak == 1000, "{all} {lister} {leak}");
    let listing =
        |n| Scene { lister: 100 * n, host_cache: 4000 - 100 * n, scanned: Some(n), ..BUSY };
    assert_eq!(held_after(steps(listing)), [0; 3]);
}
