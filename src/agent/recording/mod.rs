//! Keeps the node's recording. The control loop only hands entries to a thread, which packs and stores them.

mod download;
mod folder;

use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::JoinHandle;

pub use download::Download;
use folder::Folder;
use k8s_openapi::jiff::Timestamp;
use tokio::sync::oneshot;

use super::Options;
use crate::api::Resource;
use crate::decide::{Action, Engine, Event};
use crate::model::Moment;
use crate::node::boot_id;
use crate::recording::{Detail, Entries, Entry, Header, NodeLabels, Tap, Writer};

/// Beyond this the thread is stuck, and entries are dropped.
const QUEUE: usize = 16;

struct Batch {
    entries: Entries,
    is_disk_short: bool,
    download: Option<oneshot::Sender<io::Result<Download>>>,
}

pub struct NodeRecording {
    tap: Tap,
    labels: Option<NodeLabels>,
    batches: SyncSender<Batch>,
    thread: JoinHandle<()>,
}

impl NodeRecording {
    /// Unless it `is_stored`, it stays in the agent's memory.
    pub fn start(
        options: &Options,
        is_stored: bool,
        on_error: impl Fn(String) + Send + 'static,
    ) -> io::Result<Self> {
        let header = Header {
            node: options.node_name.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            own_namespace: options.namespace.clone(),
            suggest_only: options.suggest_only,
            detail: Detail::Overview,
            clock: (Moment::now(), Timestamp::now()),
        };
        let place = is_stored.then(|| (options.state_dir.clone(), boot_id(&options.roots.proc)));
        let (batches, queue) = mpsc::sync_channel(QUEUE);
        let thread = std::thread::Builder::new().name("recording".into()).spawn(move || {
            let opened = place.and_then(|(dir, boot)| {
                let failed = |error| {
                    on_error(format!("cannot keep the recording in {}: {error}", dir.display()))
                };
                Folder::open(&dir, &boot).map_err(failed).ok()
            });
            let (folder, parts) = opened.unzip();
            write(&queue, Writer::new(header, parts.unwrap_or_default()), folder, on_error);
        })?;
        Ok(Self { tap: Tap::default(), labels: None, batches, thread })
    }

    /// `Engine::handle`, on the record.
    pub fn handle(&mut self, engine: &mut Engine, event: Event) -> Vec<Action> {
        self.tap.handle(engine, event, Moment::now())
    }

    pub fn note_labels(&mut self, labels: NodeLabels) {
        if self.labels.as_ref() != Some(&labels) {
            self.tap.note(Entry::NodeLabels(self.labels.insert(labels).clone()), Moment::now());
        }
    }

    pub fn end_turn(&mut self, engine: &Engine) {
        if let Some(entries) = self.tap.end_turn(engine, Moment::now()) {
            self.send(entries, engine, None);
        }
    }

    pub fn download(&mut self, engine: &Engine, reply: oneshot::Sender<io::Result<Download>>) {
        let entries = self.tap.take();
        self.send(entries, engine, Some(reply));
    }

    pub fn close(mut self, engine: &Engine) {
        let entries = self.tap.take();
        self.send(entries, engine, None);
        drop(self.batches);
        let _ = self.thread.join();
    }

    fn send(
        &mut self,
        entries: Entries,
        engine: &Engine,
        download: Option<oneshot::Sender<io::Result<Download>>>,
    ) {
        let is_disk_short =
            engine.short_signals().any(|signal| signal.resource() == Resource::Disk);
        if let Err(mpsc::TrySendError::Full(refused)) =
            self.batches.try_send(Batch { entries, is_disk_short, download })
        {
            self.tap.give_back(refused.entries);
        }
    }
}

fn write(
    queue: &Receiver<Batch>,
    mut writer: Writer,
    mut folder: Option<Folder>,
    on_error: impl Fn(String),
) {
    let mut is_failing = false;
    for Batch { entries, is_disk_short, download } in queue {
        let written = writer.write(entries, (Moment::now(), Timestamp::now())).and_then(|()| {
            folder.as_mut().map_or(Ok(()), |folder| folder.store(writer.parts(), is_disk_short))
        });
        let was_failing = std::mem::replace(&mut is_failing, written.is_err());
        if let (Err(error), false) = (written, was_failing) {
            on_error(format!("cannot store the recording, so it stays in memory: {error}"));
        }
        if let Some(reply) = download {
            let _ = reply.send(Download::of(&mut writer, folder.as_ref()));
        }
    }
}
