//! Which interfaces are the node's NICs, and what sysfs says of them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::Path;
use std::{fs, io};

use bailiff_plugin::Result;

use crate::number_in;
use crate::processes::{cannot_read, is_gone, read_text};

#[derive(clap::Args)]
pub struct NicChoice {
    /// An interface to watch, and perhaps its capacity in Mbit/s: eth0 or eth0=10000. May be repeated.
    /// By default every physical NIC is watched, with a bond in the place of its members
    #[arg(long = "nic", value_name = "NAME[=MBITS]", value_parser = parse_nic)]
    named: Vec<(String, Option<f64>)>,
    /// The capacity of each NIC in each direction, in Mbit/s. By default the speed that it reports
    #[arg(long, value_name = "MBITS", value_parser = parse_mbits)]
    capacity_mbits: Option<f64>,
}

fn parse_mbits(text: &str) -> std::result::Result<f64, String> {
    number_in(1.0..=1e7, text)
}

fn parse_nic(text: &str) -> std::result::Result<(String, Option<f64>), String> {
    let (name, mbits) = text.split_once('=').map_or((text, None), |(name, it)| (name, Some(it)));
    if !(1..16).contains(&name.len()) || name.contains(['/', ',', ' ']) {
        return Err("not the name of one interface".into());
    }
    Ok((name.into(), mbits.map(parse_mbits).transpose()?))
}

#[derive(Clone, Debug, Default)]
pub struct Nic {
    pub name: String,
    /// One that is not watched still carries traffic that must not be counted for another.
    pub watched: bool,
    pub is_up: bool,
    pub capacity_mbits: Option<f64>,
    /// Sent and received.
    pub bytes: [u64; 2],
    /// Itself, and the VLANs and bridges on top of it.
    pub carries: BTreeSet<String>,
    /// Those of all the interfaces that it carries.
    pub addresses: BTreeSet<IpAddr>,
}

impl NicChoice {
    /// `folder` is /sys/class/net, and `addresses` are by interface.
    pub fn read(&self, folder: &Path, addresses: &[(String, IpAddr)]) -> Result<Vec<Nic>> {
        let physical = entries(folder).map_err(|error| cannot_read(folder, error))?;
        let physical =
            physical.into_iter().filter(|name| folder.join(name).join("device").exists());
        let mut names: BTreeMap<_, _> = physical.map(|it| (bond_of(folder, it), None)).collect();
        names.extend(self.named.iter().cloned());
        let mut nics = Vec::new();
        for (name, capacity) in names {
            match self.read_one(folder, &name, capacity, addresses) {
                Ok(nic) => nics.push(nic),
                Err(error) if is_gone(&error) => {}
                Err(error) => return Err(cannot_read(&folder.join(name), error).into()),
            }
        }
        Ok(nics)
    }

    fn read_one(
        &self,
        folder: &Path,
        name: &str,
        capacity: Option<f64>,
        addresses: &[(String, IpAddr)],
    ) -> io::Result<Nic> {
        let text = |file: &str| read_text(&folder.join(name).join(file));
        let number = |file| text(file)?.trim().parse::<u64>().map_err(io::Error::other);
        // A virtual NIC gives an error, -1, or on old kernels the largest number of 16 or 32 bits.
        let speed = number("speed").ok().filter(|it| ![0, 0xffff, 0xffff_ffff].contains(it));
        let mut carries = BTreeSet::new();
        add_with_uppers(folder, name, &mut carries);
        let own = addresses.iter().filter(|(interface, _)| carries.contains(interface));
        Ok(Nic {
            name: name.into(),
            watched: self.named.is_empty() || self.named.iter().any(|(named, _)| named == name),
            is_up: number("carrier").is_ok_and(|carrier| carrier == 1),
            capacity_mbits: capacity.or(self.capacity_mbits).or(speed.map(|it| it as f64)),
            bytes: [number("statistics/tx_bytes")?, number("statistics/rx_bytes")?],
            addresses: own.map(|(_, address)| *address).collect(),
            carries,
        })
    }

    /// Why a NIC that should be judged cannot be.
    pub fn problem(&self, nics: &[Nic]) -> Option<String> {
        let missing = self.named.iter().find(|(name, _)| nics.iter().all(|nic| nic.name != *name));
        if let Some((name, _)) = missing {
            return Some(format!("the node has no interface {name}"));
        } else if nics.is_empty() {
            return Some("the node has no physical NIC; name an interface with --nic".into());
        }
        let nic =
            nics.iter().find(|nic| nic.watched && nic.is_up && nic.capacity_mbits.is_none())?;
        Some(format!("{} reports no speed; give its capacity with --capacity-mbits", nic.name))
    }
}

fn entries(folder: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(folder)?.map(|it| Ok(it?.file_name().to_string_lossy().into_owned())).collect()
}

/// The bond or team that an interface is a member of, or else itself. On Azure a NIC has such a master too.
fn bond_of(folder: &Path, name: String) -> String {
    let link = fs::read_link(folder.join(&name).join("master")).ok();
    let master = link.and_then(|link| Some(link.file_name()?.to_string_lossy().into_owned()));
    // A bridge also counts what stays on the node, and a VRF or Open vSwitch has no speed.
    let has = |master: &str, file| folder.join(master).join(file).exists();
    let is_team = |master: &str| {
        read_text(&folder.join(master).join("uevent")).is_ok_and(|it| it.contains("DEVTYPE=team"))
    };
    master.filter(|it| has(it, "bonding") || has(it, "device") || is_team(it)).unwrap_or(name)
}

fn add_with_uppers(folder: &Path, name: &str, found: &mut BTreeSet<String>) {
    if found.insert(name.into()) {
        let files = entries(&folder.join(name)).unwrap_or_default();
        for upper in files.iter().filter_map(|file| file.strip_prefix("upper_")) {
            add_with_uppers(folder, upper, found);
        }
    }
}
