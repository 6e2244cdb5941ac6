//! Finds containers' writable layers without asking the runtime.
//!
//! A layer is the `upperdir` of an overlay mount. Only the host's mount table is believed about that
//! path: in a user namespace a tenant can mount an overlay whose `upperdir` reads as it likes.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use procfs::process::MountInfo;

use super::Folder;
use crate::model::{Pod, Pods, Uid};
use crate::node::file::{KernelFile, Problems, ReadError, process_directories};
use crate::node::{Roots, layout};

const MAX_HOST_MOUNTINFO_BYTES: u64 = 64 << 20;
/// A container's root is among its first mounts.
const MAX_CONTAINER_MOUNTINFO_BYTES: u64 = 256 << 10;

/// Each pod's layers by container id. That of an exited container is unmounted but still fills the
/// disk, so a layer is remembered until its folder goes.
#[derive(Default)]
pub struct Layers(HashMap<Uid, BTreeMap<String, Folder>>);

impl Layers {
    pub fn of(&self, pod: &Pod) -> impl Iterator<Item = &Folder> + use<'_> {
        self.0.get(pod.uid()).into_iter().flat_map(BTreeMap::values)
    }

    pub fn refresh(&mut self, roots: &Roots, pods: &Pods, problems: &mut Problems) {
        self.0.retain(|uid, layers| {
            layers.retain(|_, folder| !matches!(folder.path().try_exists(), Ok(false)));
            pods.contains_key(uid)
        });
        let mut wanted: HashMap<&str, &Pod> = HashMap::new();
        for pod in pods.values() {
            let known = self.0.entry(pod.uid().clone()).or_default();
            let unknown =
                pod.containers.iter().map(|it| &it.id).filter(|id| !known.contains_key(*id));
            wanted.extend(unknown.map(|id| (id.as_str(), &**pod)));
        }
        if wanted.is_empty() {
            return;
        }
        let table = roots.proc.join("1/mountinfo");
        let overlays = overlays(&table, MAX_HOST_MOUNTINFO_BYTES)
            .map(|overlays| overlays.filter_map(|mount| Layer::new(mount, roots)).collect())
            .map_err(|cause| ReadError::new(&table, cause));
        let Some::<Vec<_>>(layers) = problems.check("writable layers are not counted", overlays)
        else {
            return;
        };
        for layer in &layers {
            if let Some((id, pod)) = layer.container_id().and_then(|id| wanted.remove_entry(id)) {
                self.remember(pod, id, layer);
            }
        }
        // CRI-O and Docker do not put the container's id in the mount point.
        for process in process_directories(&roots.proc) {
            if wanted.is_empty() || layers.is_empty() {
                break;
            }
            let Some((uid, id)) = container_of(&process) else { continue };
            let Some(pod) = wanted.get(&*id).filter(|pod| pod.uid_on_node() == uid) else {
                continue;
            };
            let device = root_device(&process);
            if let Some(layer) = layers.iter().find(|layer| Some(&layer.device) == device.as_ref())
            {
                self.remember(pod, &id, layer);
                wanted.remove(&*id);
            }
        }
        if !wanted.is_empty() {
            problems.add(format!(
                "some writable layers are not counted: {} shows no overlay below {} for them",
                table.display(),
                roots.containerfs().display()
            ));
        }
    }

    fn remember(&mut self, pod: &Pod, container_id: &str, layer: &Layer) {
        let is_taken = self.0.values().flat_map(BTreeMap::values).any(|f| *f == layer.folder);
        if !is_taken {
            let layers = self.0.entry(pod.uid().clone()).or_default();
            layers.insert(container_id.into(), layer.folder.clone());
        }
    }
}

/// An overlay that the host has mounted, whose upper folder lies below the runtime's directory.
struct Layer {
    /// `major:minor`, which each overlay has to itself.
    device: String,
    mount_point: PathBuf,
    folder: Folder,
}

impl Layer {
    fn new(mount: MountInfo, roots: &Roots) -> Option<Self> {
        // Tenants choose some of the names below the kubelet's pod folders.
        if mount.mount_point.starts_with(roots.nodefs.join("pods")) {
            return None;
        }
        let upper =
            PathBuf::from(mount.super_options.get("upperdir")?.as_ref()?.replace("\\040", " "));
        let folder = [roots.containerfs(), &roots.imagefs].into_iter().find_map(|root| {
            let below = upper.strip_prefix(root).ok()?;
            let descends = below.components().all(|part| matches!(part, Component::Normal(_)));
            (descends && upper != root).then(|| Folder { root: root.into(), below: below.into() })
        })?;
        Some(Self { device: mount.majmin, mount_point: mount.mount_point, folder })
    }

    /// containerd mounts a container's root at `<id>/rootfs`.
    fn container_id(&self) -> Option<&str> {
        let bundle = self.mount_point.parent().filter(|_| self.mount_point.ends_with("rootfs"))?;
        bundle.file_name()?.to_str()
    }
}

fn overlays(
    mountinfo: &Path,
    max_bytes: u64,
) -> io::Result<impl Iterator<Item = MountInfo> + use<>> {
    let lines = BufReader::new(File::open(mountinfo)?.take(max_bytes)).split(b'\n');
    Ok(lines.map_while(Result::ok).filter_map(|line| {
        let line = str::from_utf8(&line).ok().filter(|line| line.contains(" - overlay "))?;
        MountInfo::from_line(line).ok()
    }))
}

fn root_device(process: &Path) -> Option<String> {
    let mut overlays = overlays(&process.join("mountinfo"), MAX_CONTAINER_MOUNTINFO_BYTES).ok()?;
    overlays.find(|mount| mount.mount_point == Path::new("/")).map(|mount| mount.majmin)
}

/// A process's pod UID and container id. `cgroup.procs` would not do: without hostPID it hides the PIDs.
///
/// The outermost pod in the path counts, since a pod can name the cgroups inside its own. From our
/// cgroup namespace the path may begin with `..` in the place of kubepods.
fn container_of(process: &Path) -> Option<(String, String)> {
    let in_line = |line: &str| {
        let mut names = line.splitn(3, ':').nth(2)?.split('/');
        names.find(|name| *name == ".." || layout::is_kubepods(name))?;
        let uid = names.find_map(layout::pod_uid)?;
        Some((uid, layout::container_id(names.next()?)?.to_owned()))
    };
    KernelFile::new(process.join("cgroup")).parse(|text| text.lines().find_map(in_line)).ok()
}
