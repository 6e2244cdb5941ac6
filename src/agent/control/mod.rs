//! The rest of the agent's way to the control loop. Nothing here can make that thread wait.

mod annotations;
mod kill;
mod self_check;
mod thread;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio::sync::{oneshot, watch};

use super::Options;
use super::checkpoint::{Checkpoints, Restored};
use super::disks::{self, DiskReading};
use super::journal::Journal;
use super::metrics::Metrics;
use super::recording::{Download, NodeRecording};
use crate::cluster::Marks;
use crate::decide::leaks::LeakInput;
use crate::decide::{Announcement, EngineCopy, Event, Kill, PluginInput};
use crate::model::Rules;
use crate::model::{
    EvictionNotice, FailedCheck, Moment, Order, OrderOutcome, Pods, Report, Resize, Uid,
};
use crate::node::{Reaper, Throttler};
use crate::recording::NodeLabels;

const NEWS_QUEUE: usize = 1024;
/// The control loop beats every second at the least, also between turns.
const STALLED_AFTER: Duration = Duration::from_secs(10);
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);

/// What the control loop guards.
pub enum Target {
    Node(Journal, Checkpoints, Box<Restored>),
    /// This machine's process groups, which are never touched.
    Standalone,
}

/// What the engine knows, and where each pod's cgroup is.
pub type ForPlugins = (PluginInput, Vec<(Uid, PathBuf)>);

pub enum Message {
    Event(Event),
    Pods(Arc<Pods>),
    Rules(Rules),
    NodeLabels(NodeLabels),
    Kubelet(Kubelet),
    Disks(DiskReading),
    /// With the age from which the disks are to be walked again.
    ForPlugins(Duration, oneshot::Sender<ForPlugins>),
    /// Answered once all that came before is part of a published decision.
    AwaitDecision(oneshot::Sender<()>),
    Explain(oneshot::Sender<Result<Report, NotReady>>),
    ForLeaks(oneshot::Sender<LeakInput>),
    /// A person is looking, so the pods' figures should be recent.
    Recount(Recount),
    /// Answered at once, so the copy knows of nothing that is sent later.
    Copy(oneshot::Sender<EngineCopy>),
    Recording(oneshot::Sender<io::Result<Download>>),
    Stop,
}

/// The eviction notices that stand, and the pods that they may be for. Each is `None` until it is known.
#[derive(Clone, Default)]
pub struct StandingNotices {
    pub notices: Option<Vec<EvictionNotice>>,
    pub pods: Option<Arc<Pods>>,
}

/// What the Node object says of its kubelet.
#[derive(Clone, Copy, Default)]
pub struct Kubelet {
    /// The memory that it offers to pods, hugepages included.
    pub allocatable: Option<u64>,
    pub minor_version: Option<u32>,
}

/// What is to be counted again. Each takes in the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recount {
    Cgroups,
    DisksToo,
}

/// What the control loop has to tell people.
pub enum News {
    Decided(Announcement),
    /// In place of `Announcement::Named`, with what the engine knew then.
    Named(Arc<Order>, Arc<EngineCopy>),
    Killed {
        kill: Kill,
        error: Option<String>,
    },
    Terminated {
        order: Arc<Order>,
        error: Option<String>,
    },
    /// To be carried out, and then told of.
    Resize(Resize),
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
    #[error("{0}")]
    Failed(FailedCheck),
}

/// When the control loop last finished a turn.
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
    eviction_notices: watch::Sender<StandingNotices>,
    marks: watch::Sender<Option<Marks>>,
    exhausted: watch::Sender<Option<Moment>>,
    fitness: watch::Sender<Result<(), NotReady>>,
    news: tokio::sync::mpsc::Sender<News>,
    heartbeat: Arc<Heartbeat>,
    metrics: Arc<Metrics>,
}

#[derive(Clone)]
pub struct ControlLoop {
    inbox: mpsc::Sender<Message>,
    rules: watch::Sender<Option<Rules>>,
    orders: watch::Receiver<Vec<Arc<Order>>>,
    eviction_notices: watch::Receiver<StandingNotices>,
    marks: watch::Receiver<Option<Marks>>,
    exhausted: watch::Receiver<Option<Moment>>,
    fitness: watch::Receiver<Result<(), NotReady>>,
    heartbeat: Arc<Heartbeat>,
}

impl ControlLoop {
    /// Every thread is started here and now: when PIDs run out, it is too late.
    pub fn start(
        options: &Options,
        target: Target,
        metrics: Arc<Metrics>,
    ) -> io::Result<(Self, tokio::sync::mpsc::Receiver<News>)> {
        let (inbox, messages) = mpsc::channel();
        let (orders_out, orders) = watch::channel(Vec::new());
        let (notices_out, eviction_notices) = watch::channel(StandingNotices::default());
        let (marks_out, marks) = watch::channel(None);
        let (exhausted_out, exhausted) = watch::channel(None);
        let (fitness_out, fitness) = watch::channel(Err(NotReady::NoRules));
        let (news_out, news) = tokio::sync::mpsc::channel(NEWS_QUEUE);
        let heartbeat = Arc::new(Heartbeat { epoch: Instant::now(), millis: AtomicU64::new(0) });
        let outlets = Outlets {
            orders: orders_out,
            eviction_notices: notices_out,
            marks: marks_out,
            exhausted: exhausted_out,
            fitness: fitness_out,
            news: news_out,
            heartbeat: Arc::clone(&heartbeat),
            metrics,
        };
        let readings = inbox.clone();
        let walker =
            disks::start(&options.roots, move |it| readings.send(Message::Disks(it)).is_ok())?;
        let errors = Arc::clone(&outlets.metrics);
        let throttler =
            || Throttler::start(&options.state_dir, move |it| errors.error("throttle", it));
        let throttler = match (options.throttle, &target) {
            (true, _) => Some(throttler()?),
            // Lifts what a run that crashed has left, or reports the files that it cannot write.
            (false, Target::Node(..)) => {
                throttler()?.stop();
                None
            }
            (false, Target::Standalone) => None,
        };
        let errors = Arc::clone(&outlets.metrics);
        let is_stored = matches!(target, Target::Node(..));
        let recording =
            NodeRecording::start(options, is_stored, move |it| errors.error("recording", it))?;
        let reaper = Reaper::start()?;
        let worker =
            thread::Worker::new(options, target, walker, reaper, throttler, recording, outlets);
        std::thread::Builder::new().name("control".into()).spawn(move || worker.run(&messages))?;
        let rules = watch::Sender::new(None);
        Ok((
            Self { inbox, rules, orders, eviction_notices, marks, exhausted, fitness, heartbeat },
            news,
        ))
    }

    pub fn send(&self, message: Message) {
        // Fails only once the thread has ended, and then the agent ends too.
        let _ = self.inbox.send(message);
    }

    pub fn set_rules(&self, rules: Rules) {
        self.send(Message::Rules(rules.clone()));
        self.rules.send_replace(Some(rules));
    }

    /// The rules in force; `None` until they have arrived. They do not pass through the thread.
    pub fn rules(&self) -> watch::Receiver<Option<Rules>> {
        self.rules.subscribe()
    }

    pub fn record_outcome(&self, order: &Order, outcome: OrderOutcome) {
        self.send(Message::Event(Event::Outcome(order.id, outcome)));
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

    pub fn eviction_notices(&self) -> watch::Receiver<StandingNotices> {
        self.eviction_notices.clone()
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
    pub async fn for_plugins(&self, walk_every: Duration) -> Option<ForPlugins> {
        let (reply, answer) = oneshot::channel();
        self.send(Message::ForPlugins(walk_every, reply));
        answer.await.ok()
    }

    pub async fn for_leaks(&self) -> Option<LeakInput> {
        self.ask(Message::ForLeaks, REPORT_TIMEOUT).await
    }

    /// Waits until all that was sent before has gone into a published decision.
    pub async fn next_decision(&self) {
        let (reply, answer) = oneshot::channel();
        self.send(Message::AwaitDecision(reply));
        let _ = answer.await;
    }

    pub fn copy_engine(&self) -> impl Future<Output = Option<EngineCopy>> + use<> {
        self.ask(Message::Copy, REPORT_TIMEOUT)
    }

    /// `None` if the control loop or the recording's thread is behind.
    pub async fn recording(&self) -> Option<io::Result<Download>> {
        self.ask(Message::Recording, STALLED_AFTER).await
    }

    pub async fn explain(&self) -> Result<Report, NotReady> {
        self.ask(Message::Explain, REPORT_TIMEOUT).await.unwrap_or(Err(NotReady::Stalled))
    }

    /// Asks now, and not only once the future is polled. `None` if the thread has stalled.
    fn ask<T>(
        &self,
        question: fn(oneshot::Sender<T>) -> Message,
        patience: Duration,
    ) -> impl Future<Output = Option<T>> + use<T> {
        let (reply, answer) = oneshot::channel();
        self.send(question(reply));
        async move { tokio::time::timeout(patience, answer).await.ok()?.ok() }
    }
}
