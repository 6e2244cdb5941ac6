//! The plugin `network`. It is told that the node's NIC carries 50 Mbit/s, so the senders need little CPU.

use std::sync::Mutex;

use super::shipped::ShippedPlugin;
use crate::support::{Hog, Scene, assert_mentions, lab_file, program};

/// The control plane's address, on the far side of the node's eth0.
const OUTSIDE: (&str, &str) = ("10.96.0.1", "9782");
const SINK: &str = "-e dd of=/dev/null bs=64k";

/// The plugin's DaemonSet has one name, so a second test would move it to its own node.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

fn tool(name: &str) -> String {
    lab_file(&format!("rootfs/bin/{name}")).display().to_string()
}

fn address_of(scene: &Scene, pod: &str) -> String {
    scene.get(&format!("pods/{pod}")).unwrap()["status"]["podIP"].as_str().unwrap().to_owned()
}

#[test]
fn the_pod_that_fills_the_nic_goes_and_not_one_that_sends_more_within_the_node() {
    let _turn = ONE_AT_A_TIME.lock();
    let scene = Scene::on_one_node("network");
    let plugin =
        ShippedPlugin::install(&scene, "network", &["--nic=eth0=50", "--sample-seconds=2"]);
    let (address, port) = OUTSIDE;
    let _outside = program(&tool("nc"), &format!("-l -l -p {port} {SINK} status=none")).spawn();
    // 6 MiB a second are 50 Mbit/s.
    let flood = format!("send 100000 6 {address}:{port}");

    scene.start([
        Hog::script("server", &format!("trap exit TERM; nc -l -l -p 9000 {SINK} & wait")),
        Hog::new("innocent", &format!("send 100000 1 {address}:{port}")),
        Hog::new("counted", &flood),
    ]);
    let server = address_of(&scene, "server");
    scene.start([Hog::new("client", &format!("send 100000 12 {server}:9000"))]);
    assert_mentions(
        &plugin.await_event("WouldEvict", "/counted"),
        &["sends at least", "Mbit/s on eth0"],
    );
    assert_eq!(scene.untouched_pods(), ["client", "counted", "innocent", "server"]);

    scene.kubectl("delete pod counted --wait=false").succeeds();
    plugin.await_calm();
    let host = scene.sh(&format!("exec {} {flood} >/dev/null", tool("hog"))).spawn();
    assert_mentions(
        &plugin.await_event("NoVictim", "the host sends"),
        &[&format!("and {address}:{port}")],
    );
    plugin.enforce();
    drop(host);
    assert_eq!(plugin.victims(), [1.0, 0.0]);

    scene.launch([Hog::new("flood", &flood)]);
    plugin.await_event("Evicted", "/flood");
    scene.await_gone("flood");
    assert_eq!(scene.untouched_pods(), ["client", "innocent", "server"]);
    assert_eq!(plugin.victims(), [1.0, 1.0]);
    let last_line = scene.kubectl("logs client --tail 1").succeeds();
    let sent = last_line.split_whitespace().last().and_then(|mib| mib.parse::<u32>().ok());
    assert!(sent > Some(100), "the client must have been busy: {last_line}");
}

#[test]
fn a_lost_address_costs_the_pod_that_received_through_it() {
    let _turn = ONE_AT_A_TIME.lock();
    let scene = Scene::on_one_node("lost-address");
    let args = ["--nic=eth0", "--nic=eth1", "--sample-seconds=2", "--no-address-seconds=1"];
    // A second link from the control plane to the node. The lab is named as its folder.
    let ip = |words: &str| program("ip", words);
    let lab = lab_file("").file_name().unwrap().display().to_string();
    ip(&format!("link add second up type veth peer eth1 netns {lab}-{}", scene.node)).succeeds();
    scene.afterwards(ip("link delete second"));
    ip("address add 10.97.0.1/24 dev second").succeeds();
    scene.sh("ip link set eth1 up; ip address add 10.97.0.2/24 dev eth1").succeeds();
    let plugin = ShippedPlugin::install(&scene, "network", &args);

    let receiver =
        |name| Hog::script(name, &format!("trap exit TERM; nc -l -l -p 9000 {SINK} & wait"));
    scene.start([receiver("innocent"), receiver("user")]);
    ip(&format!("route add {} via 10.97.0.2", address_of(&scene, "user"))).succeeds();
    let _senders = [("innocent", 1), ("user", 4)].map(|(pod, rate)| {
        let send = format!(
            "exec {} send 100000 {rate} {}:9000 >/dev/null",
            tool("hog"),
            address_of(&scene, pod)
        );
        program("sh", "-c").arg(&send).spawn()
    });
    plugin.enforce();
    plugin.await_rounds(1);
    assert_eq!(plugin.victims(), [0.0, 0.0]);

    // Otherwise the pod's answers would take the default route, and its connection would live on.
    scene.afterwards(scene.sh("ip route delete blackhole 10.97.0.1"));
    scene.sh("ip address flush dev eth1; ip route add blackhole 10.97.0.1").succeeds();
    assert_mentions(
        &plugin.await_event("Evicted", "/user"),
        &["on eth1, which has lost its address"],
    );
    plugin.await_event("NoVictim", "no unprotected pod is known");
    assert_eq!(scene.untouched_pods(), ["innocent"]);
    assert_eq!(plugin.victims(), [0.0, 1.0]);
}
