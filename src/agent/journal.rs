//! Remembers killed pods until they are removed, so that a crash in between leaves none half done.
//!
//! The file is a row of fixed slots, each blank or one JSON object padded with spaces. It is written
//! in full when it is opened, so a full disk cannot fail a later write, and no slot spans two pages,
//! so a killed writer leaves none torn.

use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::{Level, Method, Mode};
use crate::model::{Evidence, Order, Pods, Source, Uid, clipped};

const FILE_NAME: &str = "kills.v1";
const SLOT_BYTES: usize = 2048;
const SLOTS: usize = 128;
/// Even if JSON needs six bytes for each of them, the slot holds the rest.
const SHORT_REASON_BYTES: usize = 200;

#[derive(Debug, Serialize, Deserialize)]
struct JournalEntry {
    uid: Uid,
    source: Source,
    level: Level,
    evidence: Option<Evidence>,
    reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    owner_reason: Option<String>,
}

pub struct Journal {
    file: File,
    slots: Vec<Option<JournalEntry>>,
}

impl Journal {
    pub fn open(dir: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(dir)?;
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(dir.join(FILE_NAME))?;
        file.try_lock().map_err(|_| io::Error::other("another agent is using it"))?;
        let mut bytes = Vec::new();
        (&file).take((SLOTS * SLOT_BYTES) as u64).read_to_end(&mut bytes)?;
        bytes.resize(SLOTS * SLOT_BYTES, b' ');
        file.write_all_at(&bytes, 0)?;
        Ok(Self {
            file,
            slots: bytes.chunks(SLOT_BYTES).map(|slot| serde_json::from_slice(slot).ok()).collect(),
        })
    }

    /// The kills of an earlier run whose pods are still there.
    pub fn owed(&self, pods: &Pods) -> Vec<Order> {
        let order = |entry: &JournalEntry| {
            Some(Order {
                id: 0,
                pod: Arc::clone(pods.get(&entry.uid)?),
                source: entry.source.clone(),
                level: entry.level,
                mode: Mode::Enforce,
                method: Method::Kill,
                grace: crate::api::LEAST_GRACE,
                evidence: entry.evidence,
                near_limit: None,
                reason: entry.reason.clone(),
                owner_reason: entry.owner_reason.clone(),
            })
        };
        self.slots.iter().flatten().filter_map(order).collect()
    }

    pub fn record(&mut self, order: &Order) -> io::Result<()> {
        if self.slots.iter().flatten().any(|entry| entry.uid == *order.pod.uid()) {
            return Ok(());
        }
        let slot = self
            .slots
            .iter()
            .position(Option::is_none)
            .ok_or_else(|| io::Error::other("it is full"))?;
        let mut entry = JournalEntry {
            uid: Arc::clone(order.pod.uid()),
            source: order.source.clone(),
            level: order.level,
            evidence: order.evidence,
            reason: order.reason.clone(),
            owner_reason: order.owner_reason.clone(),
        };
        let mut json = serde_json::to_vec(&entry)?;
        if json.len() > SLOT_BYTES {
            entry.reason = clipped(&order.reason, SHORT_REASON_BYTES).into();
            entry.owner_reason = None;
            json = serde_json::to_vec(&entry)?;
        }
        self.slots[slot] = Some(entry);
        self.write(slot, json)
    }

    /// Clears the slots of the pods whose removal is no longer owed.
    pub fn keep_only(&mut self, standing: &[Arc<Order>]) -> io::Result<()> {
        for slot in 0..SLOTS {
            let done = |entry: &mut JournalEntry| {
                standing.iter().all(|order| *order.pod.uid() != entry.uid)
            };
            if self.slots[slot].take_if(done).is_some() {
                self.write(slot, Vec::new())?;
            }
        }
        Ok(())
    }

    fn write(&self, slot: usize, mut bytes: Vec<u8>) -> io::Result<()> {
        bytes.resize(SLOT_BYTES, b' ');
        self.file.write_all_at(&bytes, (slot * SLOT_BYTES) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Signal;
    use crate::model::{Pod, PodRef};

    fn pods(uids: &[&str]) -> Pods {
        let pod = |uid: &str| Pod {
            id: PodRef { uid: uid.into(), ..PodRef::default() },
            ..Pod::default()
        };
        uids.iter().map(|&uid| (uid.into(), Arc::new(pod(uid)))).collect()
    }

    /// What the first release wrote.
    const V1: &str = r#"{"uid":"a","source":{"signal":"memory.available"},"level":"Hard","evidence":{"threshold":300,"observed":290,"usage":900,"request":0},"reason":"it leaked"}"#;

    fn journal_holding(bytes: &[u8]) -> (tempfile::TempDir, Journal) {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join(FILE_NAME), bytes).unwrap();
        let journal = Journal::open(dir.path()).unwrap();
        (dir, journal)
    }

    #[test]
    fn a_stored_kill_is_owed_only_for_the_same_pod() {
        let (_dir, journal) = journal_holding(V1.as_bytes());
        assert_eq!(journal.owed(&pods(&["namesake"])), []);
        let owed = journal.owed(&pods(&["a"]));
        assert_eq!(
            (&owed[0].source, &*owed[0].reason),
            (&Source::Signal(Signal::Memory), "it leaked")
        );
    }

    #[test]
    fn a_kill_outlives_the_agent_until_its_removal_is_done() {
        let (dir, mut journal) = journal_holding(V1.as_bytes());
        let both = pods(&["a", "b"]);
        let a = journal.owed(&both).remove(0);
        let b = Order { pod: Arc::clone(&both["b"]), reason: "\u{1}".repeat(5000), ..a };
        let b = Order { owner_reason: Some(b.reason.clone()), ..b };
        journal.record(&b).unwrap();
        journal.keep_only(&[Arc::new(b)]).unwrap();
        drop(journal);
        let owed = Journal::open(dir.path()).unwrap().owed(&both);
        assert_eq!(owed.iter().map(|order| &**order.pod.uid()).collect::<Vec<_>>(), ["b"]);
    }

    #[test]
    fn a_damaged_slot_costs_no_other() {
        let (dir, journal) = journal_holding(&[&[0xff; SLOT_BYTES][..], V1.as_bytes()].concat());
        assert_eq!(journal.owed(&pods(&["a"])).len(), 1);
        assert_eq!(
            Journal::open(dir.path()).err().unwrap().to_string(),
            "another agent is using it"
        );
    }
}
