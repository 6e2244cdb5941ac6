//! Decides who waits for which disk, and who is the cause. Pure.

use bailiff_plugin::{Node, Pod};

use super::kernel::{CgroupOwner, DeviceNumber};
use super::rates::{CgroupRates, DiskRates, IoRates, IoTraffic};
use crate::finding::find;
use crate::{MIB, number_in};

/// A cgroup waits because of another only if that one moves this many times as much. Equals that
/// share a disk are not each other's victims.
const TIMES_AS_MUCH: f64 = 2.0;

#[derive(clap::Args)]
pub struct ContentionRules {
    /// The share of time for which another pod or a system service must wait for the disk (PSI)
    #[arg(long, default_value = "30", value_parser = |text: &str| number_in(1.0..=100.0, text))]
    pub percent: f64,
    /// A disk is congested only if its mean request takes at least this long
    #[arg(long, default_value = "10", value_name = "MILLISECONDS",
        value_parser = |text: &str| number_in(0.01..=60_000.0, text))]
    latency_ms: f64,
    /// A pod with a smaller share of the disk's traffic than this is not the cause
    #[arg(long, default_value = "40", value_name = "PERCENT",
        value_parser = |text: &str| number_in(1.0..=100.0, text))]
    min_share: f64,
    /// Each operation counts as this much traffic, on top of its bytes. Raise it for spinning disks
    #[arg(long, default_value_t = 32, value_name = "KIB")]
    operation_kib: u32,
}

/// A congested disk for which somebody waits because of somebody else.
pub struct Contention {
    pub disk: String,
    /// Of the one that waits longest.
    pub stall_percent: f64,
    /// The UID of the pod that should go, if one should.
    pub pod: Option<String>,
    /// Why that pod, in words that name no other; or else why nobody.
    pub reason: String,
}

/// One source of a disk's traffic.
struct DiskUser<'a> {
    /// `None` for what the kernel charges to no cgroup.
    cgroup: Option<(&'a CgroupOwner, &'a CgroupRates)>,
    /// `None` unless it is a pod that the agent offers.
    pod: Option<&'a Pod>,
    traffic: IoTraffic,
    cost: f64,
}

impl ContentionRules {
    /// A disk that an eviction would relieve comes before one that it would not.
    pub fn worst_contention(&self, rates: &IoRates, node: &Node) -> Option<Contention> {
        let congested = rates.disks.iter().filter(|(_, disk)| self.is_congested(disk));
        let all = congested.filter_map(|(number, disk)| self.contention(rates, node, number, disk));
        all.max_by(|a, b| {
            a.pod.is_some().cmp(&b.pod.is_some()).then(a.stall_percent.total_cmp(&b.stall_percent))
        })
    }

    /// The UID of the pod that moves the most on the disk of this name, while that is congested.
    pub fn main_pod_on(&self, name: &str, rates: &IoRates, node: &Node) -> Option<String> {
        let (number, disk) = rates.disks.iter().find(|(_, disk)| disk.name == name)?;
        let users = self.users(rates, node, number, disk);
        let pod = main_user(&users)?.pod.filter(|_| self.is_congested(disk))?;
        Some(pod.metadata.uid.clone())
    }

    /// The cgroup that moves the most on each congested disk, whether or not anybody waits.
    pub fn main_cgroups(&self, rates: &IoRates, node: &Node) -> Vec<CgroupOwner> {
        let congested = rates.disks.iter().filter(|(_, disk)| self.is_congested(disk));
        let main = congested.filter_map(|(number, disk)| {
            let (owner, _) = main_user(&self.users(rates, node, number, disk))?.cgroup?;
            Some(owner.clone())
        });
        main.collect()
    }

    fn is_congested(&self, disk: &DiskRates) -> bool {
        disk.mean_requests_in_flight >= 1.0 && disk.latency_seconds * 1e3 >= self.latency_ms
    }

    fn contention(
        &self,
        rates: &IoRates,
        node: &Node,
        number: &DeviceNumber,
        disk: &DiskRates,
    ) -> Option<Contention> {
        let users = self.users(rates, node, number, disk);
        let mover = main_user(&users)?;
        let smaller = users.iter().filter(|user| user.cost * TIMES_AS_MUCH <= mover.cost);
        let stalls = smaller.map(|user| (user, user.stall_on(number, rates) * 100.0));
        let (waiter, stall_percent) =
            stalls.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, it)| *it >= self.percent)?;

        let share = 100.0 * mover.cost / users.iter().map(|user| user.cost).sum::<f64>();
        let moves = format!(
            "moves {:.1}Mi in {:.0} operations a second, {share:.0}% of the disk's traffic",
            mover.traffic.bytes / MIB as f64,
            mover.traffic.operations,
        );
        let is_short_of_memory =
            mover.cgroup.is_some_and(|(_, it)| it.is_thrashing && !it.is_at_memory_limit);
        let spared = match mover.pod {
            None => Some(""),
            Some(pod) if pod.usage.protected => Some(", but it is protected"),
            Some(_) if is_short_of_memory => Some(", but only because the node is short of memory"),
            Some(_) if share < self.min_share => Some(", which is less than --min-share"),
            Some(_) => None,
        };
        let (pod, reason) = match spared {
            None => (mover.pod.map(|pod| pod.metadata.uid.clone()), moves),
            Some(why) => (None, format!("{} {moves}{why}; {} waits", mover.name(), waiter.name())),
        };
        Some(Contention { disk: disk.name.clone(), stall_percent, pod, reason })
    }

    fn users<'a>(
        &self,
        rates: &'a IoRates,
        node: &'a Node,
        number: &DeviceNumber,
        disk: &DiskRates,
    ) -> Vec<DiskUser<'a>> {
        let cost =
            |it: IoTraffic| it.bytes + it.operations * f64::from(self.operation_kib) * 1024.0;
        let mut rest = disk.traffic;
        let mut users = Vec::new();
        for (owner, cgroup) in &rates.cgroups {
            let traffic = cgroup.on(number);
            rest.bytes = (rest.bytes - traffic.bytes).max(0.0);
            rest.operations = (rest.operations - traffic.operations).max(0.0);
            let pod = match owner {
                CgroupOwner::Pod(uid) => find(node, uid),
                CgroupOwner::Host(_) => None,
            };
            users.push(DiskUser {
                cgroup: Some((owner, cgroup)),
                pod,
                traffic,
                cost: cost(traffic),
            });
        }
        users.push(DiskUser { cgroup: None, pod: None, traffic: rest, cost: cost(rest) });
        users.retain(|user| user.cost > 0.0);
        users
    }
}

/// The pod that moves the most, unless the host and the exempt pods together move more. In that
/// case it is the largest of those.
fn main_user<'a, 'b>(users: &'a [DiskUser<'b>]) -> Option<&'a DiskUser<'b>> {
    let side = |offered: bool| users.iter().filter(move |user| user.pod.is_some() == offered);
    let largest = |offered| side(offered).max_by(|a, b| a.cost.total_cmp(&b.cost));
    let others: f64 = side(false).map(|user| user.cost).sum();
    largest(true).filter(|pod| pod.cost > others).or_else(|| largest(false))
}

impl DiskUser<'_> {
    /// The share of the time for which it waits for this disk, through no fault of its own.
    ///
    /// PSI does not say which disk a task waits for. So the stall goes to the disk on which its
    /// operations take longest in sum, and only as much of it as those operations can explain.
    fn stall_on(&self, number: &DeviceNumber, rates: &IoRates) -> f64 {
        let Some((owner, cgroup)) = self.cgroup else { return 0.0 };
        // What somebody runs in a login session is not the system, and must not cost a pod.
        let is_login = matches!(owner, CgroupOwner::Host(path) if path.starts_with("user.slice"));
        if is_login || cgroup.is_at_io_max || cgroup.is_thrashing {
            return 0.0;
        }
        let waits = rates
            .disks
            .iter()
            .map(|(it, disk)| (it, cgroup.on(it).operations * disk.latency_seconds));
        let longest = waits.max_by(|a, b| a.1.total_cmp(&b.1));
        longest.filter(|(it, _)| *it == number).map_or(0.0, |(_, wait)| wait.min(cgroup.stall))
    }

    fn name(&self) -> String {
        match (self.pod, self.cgroup) {
            (Some(pod), _) => format!("the pod {pod}"),
            (_, Some((CgroupOwner::Pod(uid), _))) => format!("the exempt pod with the UID {uid}"),
            (_, Some((CgroupOwner::Host(path), _))) => format!("the host's {path}"),
            (_, None) => "the kernel, or a process that has no cgroup of its own,".into(),
        }
    }
}
