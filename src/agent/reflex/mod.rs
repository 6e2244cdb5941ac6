//! The rest of the agent's way to the reflex thread. Nothing here can make that thread wait.

mod sight;
mod thread;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio::sync::{oneshot, watch};

use super::Options;
use super::journal::Journal;
use super::metrics::Metrics;
use super::plugins::Surveyed;
use super::rules::Rules;
use crate::api::{EvictionSuggestionSpec, Level, Signal};
use crate::cluster::Marks;
use crate::decide::{NoVictim, Warning};
use crate::model::{
    Moment, Order, Outcome, PluginTaint, Pods, Pressure, Proposals, Report, Sample, UsageSnapshot,
};
use crate::node::Reaper;

const NOTICE_QUEUE: usize = 1024;
/// The reflex beats every second at the least, also between turns.
const STALLED_AFTER: Duration = Duration::from_secs(10);
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);

/// What the reflex guards.
pub enum Ground {
    Node(Journal),
    /// This machine's process groups, which are never touched.
    Standalone,
}

pub enum Message {
    Pods(Arc<Pods>),
    Rules(Rules),
    /// What the node was marked with when the agent started.
    InheritedPressure(Vec<(Signal, Level)>),
    /// The memory that the kubelet offers to pods, hugepages included.
    Allocatable(Option<u64>),
    Filesystems(Sample, Vec<String>),
    /// With what could not be read, and a folder that seems to be the wrong one.
    DiskSnapshot(UsageSnapshot, Vec<String>, Option<&'static str>),
    Outcome(u64, Outcome),
    Proposals(Arc<Proposals>),
    /// With the age from which the disks are to be walked again.
    Survey(Duration, oneshot::Sender<Surveyed>),
    /// The suggestions that an earlier run left open.
    Suggested(Vec<EvictionSuggestionSpec>),
    Explain(oneshot::Sender<Result<Report, NotReady>>),
    /// A person is looking, so the pods' figures should be recent.
    Recount(Recount),
    Stop,
}

/// What is to be counted again. Each takes in the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recount {
    Cgroups,
    DisksToo,
}

/// What the reflex has to tell people.
pub enum Notice {
    Named(Arc<Order>),
    Killed {
        order: Arc<Order>,
        again: bool,
        error: Option<String>,
    },
    Dropped(Arc<Order>, &'static str),
    NoVictim(NoVictim),
    PressureBegan(Pressure),
    PressureEnded(Pressure),
    PluginTaint(PluginTaint),
    Warning(Warning),
    /// Something that cannot be read or written.
    Problem(String),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NotReady {
    #[error("sampling has stalled")]
    Stalled,
    #[error("waiting for the node, its policy and the pauses from the API server")]
    NoRules,
    #[error("waiting for this node's pods from the API server")]
    NoPods,
    #[error("cannot see {0}")]
    Blind(&'static str),
}

/// When the reflex last finished a turn.
struct Heartbeat {
    epoch: Instant,
    millis: AtomicU64,
}

impl Heartbeat {
    fn beat(&self) {
        self.millis.store(self.epoch.elapsed().as_millis() as u64, Ordering::Relaxed);
    }

    fn age(&self) -> Duration {
        self.epoch
            .elapsed()
            .saturating_sub(Duration::from_millis(self.millis.load(Ordering::Relaxed)))
    }
}

/// The thread's ends of the channels.
struct Outlets {
    orders: watch::Sender<Vec<Arc<Order>>>,
    marks: watch::Sender<Option<Marks>>,
    exhausted: watch::Sender<Option<Moment>>,
    fitness: watch::Sender<Result<(), NotReady>>,
    notices: tokio::sync::mpsc::Sender<Notice>,
    heartbeat: Arc<Heartbeat>,
    metrics: Arc<Metrics>,
}

#[derive(Clone)]
pub struct Reflex {
    inbox: mpsc::Sender<Message>,
    orders: watch::Receiver<Vec<Arc<Order>>>,
    marks: watch::Receiver<Option<Marks>>,
    exhausted: watch::Receiver<Option<Moment>>,
    fitness: watch::Receiver<Result<(), NotReady>>,
    heartbeat: Arc<Heartbeat>,
}

impl Reflex {
    /// Every thread is started here and now: when PIDs run out, it is too late.
    pub fn start(
        options: &Options,
        ground: Ground,
        metrics: Arc<Metrics>,
    ) -> std::io::Result<(Self, tokio::sync::mpsc::Receiver<Notice>)> {
        let (inbox, messages) = mpsc::channel();
        let (orders_out, orders) = watch::channel(Vec::new());
        let (marks_out, marks) = watch::channel(None);
        let (exhausted_out, exhausted) = watch::channel(None);
        let (fitness_out, fitness) = watch::channel(Err(NotReady::NoRules));
        let (notices_out, notices) = tokio::sync::mpsc::channel(NOTICE_QUEUE);
        let heartbeat = Arc::new(Heartbeat { epoch: Instant::now(), millis: AtomicU64::new(0) });
        let outlets = Outlets {
            orders: orders_out,
            marks: marks_out,
            exhausted: exhausted_out,
            fitness: fitness_out,
            notices: notices_out,
            heartbeat: Arc::clone(&heartbeat),
            metrics,
        };
        let walker = super::disks::start(&options.roots, &inbox)?;
        let worker = thread::Worker::new(options, ground, walker, Reaper::start()?, outlets);
        std::thread::Builder::new().name("reflex".into()).spawn(move || worker.run(&messages))?;
        Ok((Self { inbox, orders, marks, exhausted, fitness, heartbeat }, notices))
    }

    pub fn send(&self, message: Message) {
        // Fails only once the thread has ended, and then the agent ends too.
        let _ = self.inbox.send(message);
    }

    /// Waits for the turn that is under way, which may still kill. Only the kills stand afterwards.
    pub async fn stop(&self) {
        self.send(Message::Stop);
        let mut orders = self.orders();
        let ended = async { while orders.changed().await.is_ok() {} };
        let _ = tokio::time::timeout(REPORT_TIMEOUT, ended).await;
    }

    /// The orders that are to be carried out through the API.
    pub fn orders(&self) -> watch::Receiver<Vec<Arc<Order>>> {
        self.orders.clone()
    }

    /// What belongs on the node; `None` until the first decision.
    pub fn marks(&self) -> watch::Receiver<Option<Marks>> {
        self.marks.clone()
    }

    /// When the node was last all but out of memory.
    pub fn last_exhausted(&self) -> Option<Moment> {
        *self.exhausted.borrow()
    }

    pub fn is_alive(&self) -> Result<(), NotReady> {
        if self.heartbeat.age() > STALLED_AFTER { Err(NotReady::Stalled) } else { Ok(()) }
    }

    pub fn is_fit(&self) -> Result<(), NotReady> {
        self.is_alive().and_then(|()| self.fitness.borrow().clone())
    }

    /// Fresh figures for the plugins; `None` until the agent is ready.
    pub async fn survey(&self, walk_every: Duration) -> Option<Surveyed> {
        let (reply, answer) = oneshot::channel();
        self.send(Message::Survey(walk_every, reply));
        answer.await.ok()
    }

    /// Waits until all that was sent before has gone into a published decision.
    pub async fn next_decision(&self) {
        while self.explain().await.is_err() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    pub async fn explain(&self) -> Result<Report, NotReady> {
        let (reply, answer) = oneshot::channel();
        self.send(Message::Explain(reply));
        let answer = tokio::time::timeout(REPORT_TIMEOUT, answer).await;
        answer.ok().and_then(Result::ok).unwrap_or(Err(NotReady::Stalled))
    }
}
