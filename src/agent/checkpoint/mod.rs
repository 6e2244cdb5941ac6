//! Keeps the engine's state and history on the node, so that a restart changes no decision.
//!
//! A thread of its own writes them, since a write to a tmpfs can wait for memory.

mod file;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use file::{CheckpointFile, HISTORY, STATE, StoredState};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cost::with_cost;
use crate::api::EffectivePolicy;
use crate::decide::{Engine, History, Start};
use crate::model::Moment;
use crate::node::boot_id;

/// The history is written so rarely that this takes a ten-thousandth of a core, and ten times as
/// often under pressure.
const REST_PER_WRITE: u32 = 10_000;
const REST_PER_WRITE_UNDER_PRESSURE: u32 = 1_000;
const SHORTEST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(300);
/// The state is written at once, and then no sooner than this.
const STATE_REST: Duration = Duration::from_millis(200);
/// An agent acts on no older rules. It covers the longest rest and the kubelet's longest back-off.
const RESUME_WITHIN: Duration = Duration::from_mins(15);

/// What an earlier run has left.
pub struct Restored {
    pub start: Start,
    /// What could not be read, for people.
    pub losses: Vec<String>,
}

impl Restored {
    pub fn policy(&self) -> Option<Arc<EffectivePolicy>> {
        self.start.state.as_ref().map(|state| Arc::clone(&state.inputs().policy))
    }
}

/// Where the files are, and which of them this run can use.
#[derive(Clone)]
pub struct Store {
    pub dir: PathBuf,
    pub boot: String,
    pub suggest_only: bool,
}

impl Store {
    pub fn new(dir: &Path, proc_root: &Path, suggest_only: bool) -> Self {
        Self { dir: dir.into(), boot: boot_id(proc_root), suggest_only }
    }

    pub fn restore(&self, now: Moment) -> Restored {
        let mut losses = Vec::new();
        let history = self.read(HISTORY, now, &mut losses).map(|stored| stored.contents);
        let state = (self.read::<StoredState>(STATE, now, &mut losses))
            .filter(|stored| stored.contents.suggest_only == self.suggest_only);
        let resume = state.as_ref().is_some_and(|stored| {
            !stored.contents.stopped && now.duration_since(stored.saved) < RESUME_WITHIN
        });
        match (history.is_some(), resume) {
            (_, true) => {
                tracing::info!("working from the checkpoint until the API server answers")
            }
            (true, false) => tracing::info!("the node's history is known from the checkpoint"),
            (false, false) => {
                tracing::info!("there is no checkpoint, so the node's history is unknown")
            }
        }
        let (state, history) = (state.map(|it| it.contents.engine), history.unwrap_or_default());
        Restored { start: Start { state, history, resume, ..Start::default() }, losses }
    }

    fn read<T: DeserializeOwned>(
        &self,
        name: &str,
        now: Moment,
        losses: &mut Vec<String>,
    ) -> Option<CheckpointFile<T>> {
        let path = self.dir.join(name);
        let stored = file::read(&path).unwrap_or_else(|error| {
            let path = path.display();
            losses.push(format!(
                "Cannot read {path}: {error}. The agent starts without a history, and evicts no pod because of that"
            ));
            None
        });
        stored.filter(|stored| stored.boot == self.boot && stored.saved <= now)
    }

    fn write(&self, name: &str, contents: impl Serialize) -> Result<(), String> {
        let path = self.dir.join(name);
        file::write(
            &path,
            &CheckpointFile { boot: self.boot.clone(), saved: Moment::now(), contents },
        )
        .map_err(|error| format!("cannot write {}: {error}", path.display()))
    }
}

struct Save {
    state: StoredState,
    history: Option<History>,
}

pub struct Checkpoints {
    saves: mpsc::Sender<Save>,
    writer: JoinHandle<()>,
    suggest_only: bool,
    /// The CPU time that the history last took to write, in microseconds.
    cost: Arc<AtomicU64>,
    history_saved: Moment,
}

impl Checkpoints {
    pub fn start(
        store: Store,
        on_error: impl Fn(String) + Send + 'static,
    ) -> std::io::Result<Self> {
        let (saves, wanted) = mpsc::channel::<Save>();
        let (cost, suggest_only) = (Arc::new(AtomicU64::new(0)), store.suggest_only);
        let last_cost = Arc::clone(&cost);
        let writer = std::thread::Builder::new().name("checkpoint".into()).spawn(move || {
            let mut last_error = None;
            while let Ok(first) = wanted.recv() {
                let latest =
                    |old: Save, new: Save| Save { history: new.history.or(old.history), ..new };
                let Save { state, history } = wanted.try_iter().fold(first, latest);
                let (is_last, mut written) = (state.stopped, store.write(STATE, state));
                if let Some(history) = history {
                    let (result, cost) = with_cost(|| store.write(HISTORY, history));
                    written = result.and(written);
                    last_cost.store(cost.as_micros() as u64, Relaxed);
                }
                let earlier = std::mem::replace(&mut last_error, written.err());
                last_error.clone().filter(|_| earlier.is_none()).into_iter().for_each(&on_error);
                if !is_last {
                    std::thread::sleep(STATE_REST);
                }
            }
        })?;
        Ok(Self { saves, writer, suggest_only, cost, history_saved: Moment::default() })
    }

    pub fn save_state(&self, engine: &Engine) {
        self.save(engine, None, false);
    }

    pub fn save_history_if_due(&mut self, engine: &Engine) {
        let now = Moment::now();
        let factor = if engine.is_short() { REST_PER_WRITE_UNDER_PRESSURE } else { REST_PER_WRITE };
        let rest = (Duration::from_micros(self.cost.load(Relaxed)) * factor)
            .clamp(SHORTEST_REST, LONGEST_REST);
        let is_news = |it: Moment| it > self.history_saved;
        if now >= self.history_saved + rest && engine.history().last_reading().is_some_and(is_news)
        {
            self.history_saved = now;
            self.save(engine, Some(engine.history().clone()), false);
        }
    }

    /// Writes everything, and marks the stop as clean.
    pub fn close(self, engine: &Engine) {
        self.save(engine, Some(engine.history().clone()), true);
        drop(self.saves);
        let _ = self.writer.join();
    }

    fn save(&self, engine: &Engine, history: Option<History>, stopped: bool) {
        // Before it guards, the engine has only what the files hold already, or the defaults.
        if engine.is_guarding() {
            let state = StoredState {
                stopped,
                suggest_only: self.suggest_only,
                engine: engine.state().clone(),
            };
            // Fails only if the writer has panicked, and then the agent has ended.
            let _ = self.saves.send(Save { state, history });
        }
    }
}
