//! One reading of the counters of the NICs, the pods and the host.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use bailiff_plugin::Result;
use procfs::net::{InterfaceDeviceStatus, TcpNetEntries, TcpState, UdpNetEntries};
use procfs::{FromRead, FromReadSI, ProcError, ProcResult};

use super::host_connections::{self, HostConnection};
use super::nics::{Nic, NicChoice};
use crate::processes::{self, NodeProcess, cannot_read};

/// To list a pod's sockets the kernel walks those of the whole node, so only the busiest are listed.
const MAX_LISTED_PODS: usize = 16;
const MAX_LISTING_TIME: Duration = Duration::from_secs(3);
/// What container runtimes call a pod's interface on the cluster's network.
const POD_INTERFACE: &str = "eth0";

#[derive(Clone, Debug)]
pub struct NetworkReading {
    pub at: Instant,
    pub nics: Vec<Nic>,
    /// Of all the node's interfaces.
    pub addresses: BTreeSet<IpAddr>,
    /// The pods that have a network of their own, by UID.
    pub pods: BTreeMap<String, PodCounters>,
    /// The UIDs of the others.
    pub on_host_network: BTreeSet<String>,
    pub connections: BTreeMap<u64, HostConnection>,
}

#[derive(Clone, Debug, Default)]
pub struct PodCounters {
    /// Sent and received on the cluster's network.
    pub bytes: [u64; 2],
    /// The same on all its interfaces but the loopback.
    pub all_bytes: [u64; 2],
    /// `None` if they were not listed.
    pub sockets: Option<PodSockets>,
}

#[derive(Clone, Debug, Default)]
pub struct PodSockets {
    pub own: BTreeSet<IpAddr>,
    pub peers: BTreeSet<IpAddr>,
    /// The far ends of its open connections that have an address of the node.
    pub peers_on_node: BTreeSet<SocketAddr>,
    /// A UDP socket that is not connected can talk to anyone.
    pub has_open_udp: bool,
}

/// What a counter has gained. One that is new or was reset began at zero.
pub fn gained(earlier: Option<[u64; 2]>, now: [u64; 2]) -> [u64; 2] {
    let earlier = earlier.filter(|it| it[0] <= now[0] && it[1] <= now[1]).unwrap_or_default();
    [now[0] - earlier[0], now[1] - earlier[1]]
}

pub fn read(
    proc_root: &Path,
    choice: &NicChoice,
    has_pods: bool,
    earlier: Option<&NetworkReading>,
) -> Result<NetworkReading> {
    let processes = processes::list(proc_root, has_pods)?;
    let init = proc_root.join("1");
    let of_host = namespace(&init).map_err(|error| cannot_read(&init.join("net"), error))?;
    if namespace(Path::new("/proc/self"))? != of_host {
        return Err("the plugin is not on the node's network; it needs hostNetwork".into());
    }
    let interfaces = if_addrs::get_if_addrs()
        .map_err(|error| format!("cannot list the node's addresses: {error}"))?;
    // An interface gives itself a link-local address, which reaches nothing. `eth0:1` is eth0.
    let addresses: Vec<_> = (interfaces.iter().filter(|it| !it.is_link_local()))
        .map(|it| (it.name.split(':').next().unwrap_or_default().to_owned(), it.ip()))
        .collect();
    let mut reading = NetworkReading {
        at: Instant::now(),
        nics: choice.read(Path::new("/sys/class/net"), &addresses)?,
        addresses: interfaces.iter().map(|it| it.ip()).collect(),
        pods: BTreeMap::new(),
        on_host_network: BTreeSet::new(),
        connections: host_connections::read()
            .map_err(|error| format!("cannot list the host's connections: sock_diag: {error}"))?,
    };
    reading.add_pods(&processes, of_host, earlier)?;
    Ok(reading)
}

/// Each network namespace has its own inode for this file. `ns/net` would need SYS_PTRACE.
pub fn namespace(process: &Path) -> io::Result<u64> {
    Ok(fs::metadata(process.join("net/dev"))?.ino())
}

impl NetworkReading {
    pub fn add_pods(
        &mut self,
        processes: &[NodeProcess],
        of_host: u64,
        earlier: Option<&Self>,
    ) -> Result<()> {
        // A pod's oldest process is in the pod's namespace. A later one may have made its own.
        let mut by_age: Vec<_> = processes.iter().collect();
        by_age.sort_by_key(|process| process.started);
        let mut busy = Vec::new();
        for process in by_age {
            let is_new = |uid: &&String| {
                !self.pods.contains_key(*uid) && !self.on_host_network.contains(*uid)
            };
            let Some(uid) = process.pod.as_ref().filter(is_new) else { continue };
            if namespace(&process.folder).is_ok_and(|it| it == of_host) {
                self.on_host_network.insert(uid.clone());
                continue;
            }
            let counters = match counters(&process.folder) {
                Ok(counters) => counters,
                Err(_) if process.has_ended() => continue,
                Err(error) => {
                    return Err(cannot_read(&process.folder.join("net/dev"), error).into());
                }
            };
            let before = earlier.and_then(|it| it.pods.get(uid)).map(|it| it.all_bytes);
            let [sent, received] = gained(before, counters.all_bytes);
            busy.push((Reverse(sent.saturating_add(received)), uid, &process.folder));
            self.pods.insert(uid.clone(), counters);
        }
        busy.sort();
        let in_time = |_: &_| self.at.elapsed() < MAX_LISTING_TIME;
        for (_, uid, folder) in busy.into_iter().take(MAX_LISTED_PODS).take_while(in_time) {
            if let Some(pod) = self.pods.get_mut(uid) {
                pod.sockets = sockets(folder, &self.addresses).ok();
            }
        }
        Ok(())
    }
}

fn counters(process: &Path) -> ProcResult<PodCounters> {
    let mut counters = PodCounters::default();
    for (name, device) in InterfaceDeviceStatus::from_file(process.join("net/dev"))?.0 {
        let bytes = [device.sent_bytes, device.recv_bytes];
        if name == POD_INTERFACE {
            counters.bytes = bytes;
        }
        if name != "lo" {
            counters.all_bytes =
                [0, 1].map(|way| counters.all_bytes[way].saturating_add(bytes[way]));
        }
    }
    Ok(counters)
}

fn sockets(process: &Path, of_node: &BTreeSet<IpAddr>) -> ProcResult<PodSockets> {
    let (mut sockets, system) = (PodSockets::default(), procfs::current_system_info());
    let mut add = |local: SocketAddr, peer: SocketAddr, is_tcp: bool, is_open: bool| {
        let (own, far) = (local.ip().to_canonical(), peer.ip().to_canonical());
        if own.is_loopback() {
            return;
        }
        if far.is_unspecified() {
            sockets.has_open_udp |= !is_tcp;
        } else {
            sockets.own.insert(own);
            sockets.peers.insert(far);
            if is_open && of_node.contains(&far) {
                sockets.peers_on_node.insert(SocketAddr::new(far, peer.port()));
            }
        }
    };
    for version in ["", "6"] {
        let file = |protocol| process.join(format!("net/{protocol}{version}"));
        let tcp = match TcpNetEntries::from_file(file("tcp"), system) {
            Err(ProcError::NotFound(_)) if version == "6" => break,
            tcp => tcp?.0,
        };
        for it in tcp {
            add(it.local_address, it.remote_address, true, it.state == TcpState::Established);
        }
        for it in UdpNetEntries::from_file(file("udp"), system)?.0 {
            add(it.local_address, it.remote_address, false, true);
        }
    }
    Ok(sockets)
}
