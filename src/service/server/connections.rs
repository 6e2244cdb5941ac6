//! The open connections of a port, and which of them makes room for a new one.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

pub const MAX_CONNECTIONS: usize = 64;
/// Not all, so that requests for a slow route cannot keep a health check out.
const MAX_SPARED: usize = MAX_CONNECTIONS / 2;
/// A new client's time to send its request. More would let the kernel's queue fill in a flood.
const GRACE: Duration = Duration::from_millis(20);

pub struct Connections {
    open: Vec<Open>,
    spared: Arc<Semaphore>,
}

struct Open {
    task: JoinHandle<()>,
    /// `None` while it is spared.
    waiting_since: watch::Receiver<Option<Instant>>,
}

/// With this a connection says when it is being served.
pub struct Seat {
    waiting_since: watch::Sender<Option<Instant>>,
    spared: Arc<Semaphore>,
}

impl Seat {
    pub async fn spared_during<T>(&self, work: impl Future<Output = T>) -> T {
        let permit = self.spared.try_acquire();
        self.waiting_since.send_replace(permit.is_err().then(Instant::now));
        let outcome = work.await;
        self.waiting_since.send_replace(Some(Instant::now()));
        outcome
    }
}

impl Connections {
    pub fn new() -> Self {
        Self { open: Vec::new(), spared: Arc::new(Semaphore::new(MAX_SPARED)) }
    }

    pub async fn admit<F>(&mut self, serve: impl FnOnce(Seat) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.make_room().await;
        let (sender, waiting_since) = watch::channel(Some(Instant::now()));
        let seat = Seat { waiting_since: sender, spared: Arc::clone(&self.spared) };
        self.open.push(Open { task: tokio::spawn(serve(seat)), waiting_since });
        // A request that has arrived is read before later connections can push it out.
        tokio::task::yield_now().await;
    }

    /// Closes the connection that has waited longest, if the port is full.
    async fn make_room(&mut self) {
        loop {
            self.open.retain(|open| !open.task.is_finished());
            if self.open.len() < MAX_CONNECTIONS {
                return;
            }
            let waiting = self.open.iter().enumerate();
            let waiting = waiting.filter_map(|(at, it)| Some(((*it.waiting_since.borrow())?, at)));
            match waiting.min() {
                Some((since, at)) if since.elapsed() >= GRACE => {
                    return self.open.swap_remove(at).task.abort();
                }
                _ => sleep(GRACE / 4).await,
            }
        }
    }
}
