//! containerd's own records of which layer is whose. Nothing else tells once a container has exited.

use std::collections::HashMap;
use std::path::Path;

use super::PodFolder;
use super::bolt::Bolt;

const CONTAINERS: &str = "io.containerd.metadata.v1.bolt/meta.db";
const SNAPSHOTTER: &str = "io.containerd.snapshotter.v1.overlayfs";
/// A read is void if containerd commits meanwhile.
const ATTEMPTS: usize = 3;

pub struct SnapshotRecord {
    pub pod_uid: String,
    pub container_id: String,
    pub folder: PodFolder,
}

/// The layers of the pods' containers, but for those that are known. Empty under another runtime.
pub fn layers(root: &Path, is_known: impl Fn(&str) -> bool) -> Vec<SnapshotRecord> {
    (0..ATTEMPTS).find_map(|_| read(root, &is_known)).unwrap_or_default()
}

fn read(root: &Path, is_known: impl Fn(&str) -> bool) -> Option<Vec<SnapshotRecord>> {
    let containers = Bolt::open(&root.join(CONTAINERS))?;
    let with_pod = |(id, container): (Vec<u8>, Vec<u8>)| {
        let id = String::from_utf8(id).ok().filter(|id| !is_known(id))?;
        let uid = containers.get(&container, &["labels", "io.kubernetes.pod.uid"])?;
        Some((id, String::from_utf8(uid).ok()?))
    };
    let listed = containers.list(&["v1", "k8s.io", "containers"])?;
    let mut wanted: HashMap<_, _> = listed.into_iter().filter_map(with_pod).collect();
    if wanted.is_empty() {
        return containers.is_unchanged().then(Vec::new);
    }
    let snapshots = Bolt::open(&root.join(SNAPSHOTTER).join("metadata.db"))?;
    let record = |(key, snapshot): (Vec<u8>, Vec<u8>)| {
        // `k8s.io/<serial number>/<container id>`
        let (_, id) = str::from_utf8(&key).ok()?.strip_prefix("k8s.io/")?.split_once('/')?;
        let (container_id, pod_uid) = wanted.remove_entry(id)?;
        let number =
            prost::encoding::decode_varint(&mut &*snapshots.get(&snapshot, &["id"])?).ok()?;
        let below = format!("{SNAPSHOTTER}/snapshots/{number}/fs").into();
        Some(SnapshotRecord {
            pod_uid,
            container_id,
            folder: PodFolder { root: root.into(), below },
        })
    };
    let records = snapshots.list(&["v1", "snapshots"])?.into_iter().filter_map(record).collect();
    (containers.is_unchanged() && snapshots.is_unchanged()).then_some(records)
}
