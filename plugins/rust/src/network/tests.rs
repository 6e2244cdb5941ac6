use std::fs;
use std::io::{Read, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};

use super::host_connections::{self, HostConnection};
use super::judge::NicJudge;
use super::nics::{Nic, NicChoice};
use super::reading::{NetworkReading, PodCounters, PodSockets, namespace};
use crate::finding::Finding;
use crate::processes::made_up::{process, uid};
use crate::testing::{node, parse, pod};

const SECONDS: u64 = 20;
const PODS: [&str; 3] = ["hog", "client", "server"];
const NODE: IpAddr = ip(100);
const OUTSIDE: IpAddr = ip(200);

const fn ip(last: u8) -> IpAddr {
    IpAddr::V4(std::net::Ipv4Addr::new(10, 0, 0, last))
}

fn address_of(name: &str) -> IpAddr {
    ip(1 + PODS.iter().position(|it| *it == name).unwrap() as u8)
}

fn empty_reading() -> NetworkReading {
    NetworkReading {
        at: Instant::now(),
        nics: Vec::new(),
        addresses: [NODE].into(),
        pods: Default::default(),
        on_host_network: Default::default(),
        connections: Default::default(),
    }
}

/// A node with three pods and two NICs of 1,000 Mbit/s. Only eth0 has an address.
struct MadeUpNode {
    judge: NicJudge,
    reading: NetworkReading,
}

impl MadeUpNode {
    fn new() -> Self {
        let mut reading = empty_reading();
        let nic = |name: &str| Nic {
            name: name.into(),
            watched: true,
            carries: [name.into()].into(),
            capacity_mbits: Some(1000.0),
            ..Nic::default()
        };
        reading.nics = vec![nic("eth0"), nic("eth1")];
        reading.nics[0].addresses.insert(NODE);
        for name in PODS {
            let sockets = PodSockets { own: [address_of(name)].into(), ..PodSockets::default() };
            reading
                .pods
                .insert(name.into(), PodCounters { sockets: Some(sockets), ..Default::default() });
        }
        Self { judge: parse(&[]).unwrap(), reading }
    }

    fn sockets(&mut self, name: &str) -> &mut PodSockets {
        self.reading.pods.get_mut(name).unwrap().sockets.as_mut().unwrap()
    }

    /// One sample with flows of (from, to, Mbit/s). An end is a pod, a NIC or the host.
    fn sample(&mut self, flows: &[(&str, &str, u64)]) -> Option<Finding> {
        let earlier = self.reading.clone();
        self.reading.at += Duration::from_secs(SECONDS);
        for &(from, to, mbits) in flows {
            let bytes = mbits * SECONDS * 1_000_000 / 8;
            for (way, (end, other)) in [(from, to), (to, from)].into_iter().enumerate() {
                if let Some(pod) = self.reading.pods.get_mut(end) {
                    pod.bytes[way] += bytes;
                    pod.all_bytes[way] += bytes;
                } else if let Some(nic) = self.reading.nics.iter_mut().find(|it| it.name == end) {
                    nic.bytes[1 - way] += bytes;
                } else {
                    let peer = if PODS.contains(&other) { address_of(other) } else { OUTSIDE };
                    let new = HostConnection {
                        local: (NODE, 80).into(),
                        peer: (peer, 873).into(),
                        user: 0,
                        bytes: [0; 2],
                    };
                    self.reading
                        .connections
                        .entry(u64::from(peer == OUTSIDE))
                        .or_insert(new)
                        .bytes[way] += bytes;
                }
            }
        }
        let pods = ["hog", "client", "server", "proxy"].map(|name| pod(name, |_| ()));
        self.judge.observe(Some(&earlier), &self.reading, &node(0, &pods));
        self.judge.findings.first().cloned()
    }

    fn because(&mut self, flows: &[(&str, &str, u64)]) -> (Option<String>, String) {
        let blame = self.sample(flows).unwrap().blame;
        (blame.uid().map(String::from), blame.because)
    }

    fn lose_address(&mut self) {
        self.reading.nics[0].addresses.clear();
        self.reading.addresses.clear();
    }
}

#[test]
fn three_full_samples_in_a_row_or_four_of_six_are_saturation() {
    for (rates, confirmed) in [
        (&[750, 750][..], false),
        (&[750, 750, 750], true),
        (&[750, 749, 750, 750], false),
        (&[750, 750, 0, 750, 0, 750], true),
        (&[750, 750, 0, 0, 750, 0, 750], false),
        (&[750, 750, 750, 750, 0], false),
    ] {
        let mut node = MadeUpNode::new();
        let found: Vec<_> = rates.iter().map(|&it| node.sample(&[("hog", "eth0", it)])).collect();
        assert_eq!(
            found[rates.len() - 1].as_ref().is_some_and(|it| it.confirmed),
            confirmed,
            "{rates:?}"
        );
    }
}

#[test]
fn the_directions_are_judged_apart_and_a_newcomer_needs_three_samples_of_its_own() {
    let mut node = MadeUpNode::new();
    assert!(node.sample(&[("hog", "eth0", 700), ("eth0", "hog", 700)]).is_none());
    let found = ["hog", "hog", "hog", "client", "client", "client"]
        .map(|pod| node.sample(&[("eth0", pod, 900)]).unwrap());
    assert_eq!(found.each_ref().map(|it| it.confirmed), [false, false, true, false, false, true]);
    assert_eq!(found[5].blame.because, "/client receives at least 900 of the 900 Mbit/s on eth0");
}

#[test]
fn traffic_between_two_pods_of_the_node_is_not_on_the_nic() {
    let flows = [("hog", "eth0", 800), ("client", "server", 900)];
    let mut node = MadeUpNode::new();
    assert!(node.because(&flows).1.starts_with("the pods seem to have 1700 Mbit/s"));
    node.sockets("server").peers.insert(address_of("client"));
    assert_eq!(node.because(&flows).0.as_deref(), Some("hog"));
}

#[test]
fn a_pod_that_may_have_any_peer_may_have_taken_anyones_traffic() {
    let changes: [fn(&mut PodCounters); 3] = [
        |pod| pod.sockets = None,
        |pod| pod.sockets.as_mut().unwrap().has_open_udp = true,
        |pod| pod.sockets.as_mut().unwrap().peers_on_node = [(NODE, 5).into()].into(),
    ];
    for change in changes {
        let mut node = MadeUpNode::new();
        change(node.reading.pods.get_mut("server").unwrap());
        // The NIC's traffic is not TCP, so only the pods' figures speak.
        let flows = [("client", "server", 900), ("eth1", "eth0", 800)];
        node.reading.nics[1].watched = false;
        let because =
            "800 of the 800 Mbit/s on eth0 are the host's, or cannot be traced to one pod";
        assert_eq!(node.because(&flows), (None, because.into()));
    }
}

#[test]
fn the_host_is_named_even_if_a_pod_sends_as_much_to_it() {
    let mut node = MadeUpNode::new();
    node.reading.on_host_network.insert("proxy".into());
    let flows = [("host", "eth0", 700), ("client", "host", 900), ("hog", "eth0", 200)];
    let because = "the host sends 700 of the 900 Mbit/s on eth0, 700 of them between 10.0.0.100:80 \
                   (user 0) and 10.0.0.200:873. The host's traffic includes that of /proxy";
    assert_eq!(node.because(&flows), (None, because.into()));
}

#[test]
fn traffic_on_another_nic_and_a_counter_that_was_reset_blame_nobody() {
    let mut node = MadeUpNode::new();
    assert_eq!(node.because(&[("hog", "eth1", 700), ("eth1", "eth0", 760)]).0, None);
    let earlier = node.reading.clone();
    node.reading.at += Duration::from_secs(1);
    node.reading.nics[0].bytes[0] -= 1;
    node.judge.observe(Some(&earlier), &node.reading, &crate::testing::node(0, &[]));
    assert!(node.judge.findings.is_empty());
}

#[test]
fn a_lost_address_costs_only_a_pod_that_used_the_nic_and_has_lost_its_traffic() {
    let mut node = MadeUpNode::new();
    let elsewhere = [("client", "eth1", 50), ("server", "eth1", 5)];
    assert!(node.sample(&[("hog", "eth0", 20), ("client", "eth0", 50), elsewhere[1]]).is_none());
    node.lose_address();
    for _ in 0..300 / SECONDS {
        assert!(!node.sample(&elsewhere).unwrap().confirmed);
    }
    let found = node.sample(&elsewhere).unwrap();
    assert!(found.confirmed && node.judge.findings.len() == 1, "eth1 never had an address");
    assert_eq!(found.blame.because, "/hog had 15.0 Mbit/s on eth0, which has lost its address");
    node.reading.pods.remove("hog");
    assert_eq!(node.because(&elsewhere).0, None);
    node.reading.nics[0].addresses.insert(ip(101));
    assert!(node.sample(&[]).is_none());
}

#[test]
fn an_address_that_has_moved_is_not_lost() {
    let mut node = MadeUpNode::new();
    node.sample(&[("hog", "eth0", 20)]);
    node.reading.nics[0].addresses.clear();
    assert!(node.sample(&[]).is_none());
}

#[test]
fn physical_nics_and_bonds_count_and_have_the_addresses_of_what_is_on_top() {
    let folder = tempfile::tempdir().unwrap();
    for (name, speed, marks, master) in [
        ("eth0", "1000", "device", Some("bond0")),
        ("eth1", "1000", "device", Some("bond0")),
        ("bond0", "2000", "bonding upper_bond0.5", None),
        ("bond0.5", "2000", "", None),
        ("eth2", "-1", "device upper_br0", Some("br0")),
        ("br0", "10000", "bridge", None),
        ("veth1", "10000", "", Some("br0")),
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.join("statistics")).unwrap();
        let files = [
            ("speed", speed),
            ("carrier", "1"),
            ("statistics/tx_bytes", "1"),
            ("statistics/rx_bytes", "2"),
        ];
        for (file, text) in files.into_iter().chain(marks.split_whitespace().map(|it| (it, ""))) {
            fs::write(path.join(file), format!("{text}\n")).unwrap();
        }
        if let Some(master) = master {
            symlink(format!("../{master}"), path.join("master")).unwrap();
        }
    }
    let read = |flags: &[&str]| {
        let choice: NicChoice = parse(flags).unwrap();
        let nics =
            choice.read(folder.path(), &[("bond0.5".into(), NODE), ("br0".into(), ip(9))]).unwrap();
        let watched = nics.iter().filter(|it| it.watched);
        let shown =
            watched.map(|it| format!("{} {:?} {:?}", it.name, it.capacity_mbits, it.addresses));
        (shown.collect::<Vec<_>>().join(", "), choice.problem(&nics).unwrap_or_default())
    };
    let no_speed = "eth2 reports no speed; give its capacity with --capacity-mbits";
    assert_eq!(
        read(&[]),
        ("bond0 Some(2000.0) {10.0.0.100}, eth2 None {10.0.0.9}".into(), no_speed.into())
    );
    assert_eq!(read(&["--nic=eth2=500"]), ("eth2 Some(500.0) {10.0.0.9}".into(), String::new()));
    assert_eq!(read(&["--capacity-mbits=500"]).1, "");
    assert_eq!(read(&["--nic=eth9"]).1, "the node has no interface eth9");
}

#[test]
fn a_pod_is_read_through_its_oldest_process_unless_it_is_on_the_hosts_network() {
    let root = tempfile::tempdir().unwrap();
    let write = |pid, pod, sent: u32| {
        let net = process(root.path(), pid, "app", pod).join("net");
        fs::create_dir(&net).unwrap();
        let line = |name| format!("{name}: 7 0 0 0 0 0 0 0 {sent} 0 0 0 0 0 0 0\n");
        fs::write(net.join("dev"), format!("\n\n{}", ["lo", "eth0", "net1"].map(line).concat()))
            .unwrap();
        let socket = |ends| format!("\n0: {ends} 0:0 0:0 0 0 0 1\n");
        fs::write(net.join("tcp"), socket("0100000A:0050 6400000A:0005 01")).unwrap();
        fs::write(net.join("udp"), socket("0100007F:0035 00000000:0000 07")).unwrap();
        net.join("dev")
    };
    let (of_host, shared) = (write(1, None, 0), write(4, Some(2), 0));
    write(2, Some(1), 10);
    write(3, Some(1), 999);
    fs::remove_file(&shared).unwrap();
    fs::hard_link(of_host, shared).unwrap();

    let (mut reading, processes) =
        (empty_reading(), crate::processes::list(root.path(), true).unwrap());
    // So that no pause of the test uses up the time for listing sockets.
    reading.at += Duration::from_secs(3600);
    reading.add_pods(&processes, namespace(&root.path().join("1")).unwrap(), None).unwrap();
    assert_eq!((reading.pods.len(), reading.on_host_network), (1, [uid(2)].into()));
    let PodCounters { bytes, all_bytes, sockets } = reading.pods[&uid(1)].clone();
    assert_eq!((bytes, all_bytes), ([10, 7], [20, 14]));
    let PodSockets { own, peers_on_node, has_open_udp, .. } = sockets.unwrap();
    assert_eq!(
        (own, peers_on_node, has_open_udp),
        ([ip(1)].into(), [SocketAddr::new(NODE, 5)].into(), false)
    );
}

#[test]
fn the_kernel_gives_the_bytes_of_a_connection() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (mut server, peer) = listener.accept().unwrap();
    client.write_all(&[0; 1234]).unwrap();
    server.read_exact(&mut [0; 1234]).unwrap();
    let (all, ends) = (host_connections::read().unwrap(), (server.local_addr().unwrap(), peer));
    assert_eq!(all.values().find(|it| (it.local, it.peer) == ends).unwrap().bytes, [0, 1234]);
}
