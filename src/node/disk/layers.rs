//! Finds containers' writable layers without asking the runtime or the API server.
//!
//! A layer is the `upperdir` of an overlay mount. Only the host's mount table is believed about that
//! path: in a user namespace a tenant can mount an overlay whose `upperdir` reads as it likes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use procfs::process::MountInfo;

use super::mounts::{self, MAX_CONTAINER_TABLE_BYTES, MAX_HOST_TABLE_BYTES};
use super::{PodFolder, containerd};
use crate::model::{Pod, Pods};
use crate::node::cgroup::Hierarchy;
use crate::node::file::{ReadError, process_directories, subdirectories};
use crate::node::{Roots, layout};

pub const OVERLAY: &str = " - overlay ";

#[derive(Clone, Default)]
pub struct Layers {
    /// By `Pod::uid_on_node` and container id. The layer of an exited container is unmounted but
    /// still fills the disk, so it is remembered until its folder goes.
    owned: HashMap<String, BTreeMap<String, PodFolder>>,
    mounted: Vec<Layer>,
}

impl Layers {
    pub fn of(&self, pod: &Pod) -> impl Iterator<Item = &PodFolder> + use<'_> {
        self.owned.get(pod.uid_on_node()).into_iter().flat_map(BTreeMap::values)
    }

    pub fn lacks_one_of(&self, pod: &Pod) -> bool {
        let known = self.owned.get(pod.uid_on_node());
        pod.containers.iter().any(|it| known.is_none_or(|known| !known.contains_key(&it.id)))
    }

    /// The upper folder of each mounted overlay, by its `major:minor`.
    pub fn mounted(&self) -> impl Iterator<Item = (&str, &PodFolder)> {
        self.mounted.iter().map(|layer| (layer.device.as_str(), &layer.folder))
    }

    /// Looks at the host's mounts, and tells whether a layer is left whose pod is not known.
    pub fn note_mounts(&mut self, roots: &Roots, pods: &Pods) -> Result<bool, ReadError> {
        self.owned.retain(|_, layers| {
            layers.retain(|_, folder| !matches!(folder.path().try_exists(), Ok(false)));
            !layers.is_empty()
        });
        let table = roots.proc.join("1/mountinfo");
        let overlays = mounts::read(&table, MAX_HOST_TABLE_BYTES, OVERLAY)
            .map_err(|cause| ReadError::new(&table, cause))?;
        self.mounted = overlays.filter_map(|mount| Layer::new(mount, roots)).collect();
        let mut unowned = self.mounted.clone();
        let owned: HashSet<_> = self.owned.values().flat_map(BTreeMap::values).collect();
        unowned.retain(|layer| !owned.contains(&layer.folder));
        if unowned.iter().any(|layer| layer.container_id.is_some()) {
            let owners = pods_by_container(roots, pods);
            unowned.retain(|layer| {
                let owner = layer.container_id.as_ref().and_then(|id| owners.get_key_value(id));
                owner.map(|(id, uid)| self.remember(uid, id, &layer.folder)).is_none()
            });
        }
        // CRI-O and Docker do not put the container's id in the mount point.
        let own = roots.proc.join("self");
        for process in [own.clone()].into_iter().chain(process_directories(&roots.proc)) {
            if unowned.iter().all(|layer| layer.container_id.is_some()) {
                break;
            }
            // In our cgroup namespace, the cgroups of our own pod do not name it.
            let ours = || match process == own {
                true => Some(String::new()),
                false => mounts::sidecar_of(&process),
            };
            let container =
                mounts::container_of(&process).or_else(|| Some((String::new(), ours()?)));
            let Some((uid, id)) = container else { continue };
            if self.knows(&uid, &id) {
                continue;
            }
            let device = root_device(&process);
            if let Some(at) = unowned.iter().position(|it| Some(&it.device) == device.as_ref()) {
                self.remember(&uid, &id, &unowned.swap_remove(at).folder);
            }
        }
        Ok(!unowned.is_empty())
    }

    /// Adds the layers of containers that had exited before we could see them mounted.
    pub fn note_containerds_records(&mut self, roots: &Roots) {
        let is_known = |id: &str| self.owned.values().any(|layers| layers.contains_key(id));
        for record in containerd::layers(&roots.imagefs, is_known) {
            self.remember(&record.pod_uid, &record.container_id, &record.folder);
        }
    }

    fn knows(&self, uid: &str, container_id: &str) -> bool {
        self.owned.get(uid).is_some_and(|layers| layers.contains_key(container_id))
    }

    fn is_owned(&self, folder: &PodFolder) -> bool {
        self.owned.values().flat_map(BTreeMap::values).any(|owned| owned == folder)
    }

    fn remember(&mut self, uid: &str, container_id: &str, folder: &PodFolder) {
        if !self.is_owned(folder) {
            self.owned.entry(uid.into()).or_default().insert(container_id.into(), folder.clone());
        }
    }
}

/// A pod's cgroup names a container seconds before the API server does.
fn pods_by_container(roots: &Roots, pods: &Pods) -> HashMap<String, String> {
    let top = Hierarchy::detect(&roots.cgroup).top();
    let cgroups = layout::find_kubepods(&top, pods).map(|path| layout::pod_cgroups(&top, &path));
    let mut owners = HashMap::new();
    for (uid, path) in cgroups.into_iter().flatten() {
        for child in subdirectories(&top.join(path)) {
            owners.extend(layout::container_id(&child).map(|id| (id.into(), uid.clone())));
        }
    }
    for pod in pods.values() {
        owners.extend(pod.containers.iter().map(|it| (it.id.clone(), pod.uid_on_node().into())));
    }
    owners
}

/// An overlay that the host has mounted, whose upper folder lies below the runtime's directory.
#[derive(Clone)]
struct Layer {
    /// `major:minor`, which each overlay has to itself.
    device: String,
    container_id: Option<String>,
    folder: PodFolder,
}

impl Layer {
    fn new(mount: MountInfo, roots: &Roots) -> Option<Self> {
        // Tenants choose some of the names below the kubelet's pod folders.
        if mount.mount_point.starts_with(roots.nodefs.join("pods")) {
            return None;
        }
        let upper =
            PathBuf::from(mount.super_options.get("upperdir")?.as_ref()?.replace("\\040", " "));
        // Where the options would not fit a page, CRI-O writes `<id>/diff` for `<id>/merged`.
        let upper = mount.mount_point.ancestors().nth(2).unwrap_or(Path::new("")).join(upper);
        let folder = [roots.containerfs(), &roots.imagefs].into_iter().find_map(|root| {
            let below = upper.strip_prefix(root).ok()?;
            let descends = below.components().all(|part| matches!(part, Component::Normal(_)));
            (descends && upper != root)
                .then(|| PodFolder { root: root.into(), below: below.into() })
        })?;
        let container_id = container_id(&mount.mount_point).map(String::from);
        Some(Self { device: mount.majmin, container_id, folder })
    }
}

/// containerd mounts a container's root at `<id>/rootfs`.
fn container_id(mount_point: &Path) -> Option<&str> {
    mount_point.parent().filter(|_| mount_point.ends_with("rootfs"))?.file_name()?.to_str()
}

fn root_device(process: &Path) -> Option<String> {
    let table = process.join("mountinfo");
    let mut overlays = mounts::read(&table, MAX_CONTAINER_TABLE_BYTES, OVERLAY).ok()?;
    overlays.find(|mount| mount.mount_point == Path::new("/")).map(|mount| mount.majmin)
}
