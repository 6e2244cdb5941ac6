//! Carries out the standing orders through the API, each in a task that ends when its order does.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::control::{ControlLoop, Message};
use super::reporter::Reporter;
use crate::api::{Method, Mode};
use crate::cluster::{Marks, RemovalAnswer, Remover, remove, resize};
use crate::decide::Event;
use crate::model::{Order, OrderOutcome, Reader, Resize};
use crate::service::changed;

/// The taint keeps the replacement off this node, but a killed pod restarts after a second.
const WAIT_FOR_TAINT: Duration = Duration::from_millis(400);
const FINISH_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
struct Context {
    client: Client,
    control: ControlLoop,
    reporter: Reporter,
    written_marks: watch::Receiver<Option<Marks>>,
}

pub struct Actor {
    context: Context,
    tasks: HashMap<u64, JoinHandle<()>>,
}

impl Actor {
    pub fn new(
        client: Client,
        control: ControlLoop,
        reporter: Reporter,
        written_marks: watch::Receiver<Option<Marks>>,
    ) -> Self {
        Self {
            context: Context { client, control, reporter, written_marks },
            tasks: HashMap::new(),
        }
    }

    pub async fn follow(&mut self) -> Infallible {
        let mut orders = self.context.control.orders();
        loop {
            let standing = orders.borrow_and_update().clone();
            self.pursue_only(standing);
            changed(&mut orders).await;
        }
    }

    /// On the way out: removes the pods that are killed already.
    pub async fn finish_kills(&mut self) {
        let mut owed = self.context.control.orders().borrow().clone();
        owed.retain(|order| order.method == Method::Kill);
        self.pursue_only(owed);
        let tasks = self.tasks.drain().map(|(_, task)| task);
        if timeout(FINISH_TIMEOUT, futures::future::join_all(tasks)).await.is_err() {
            tracing::warn!(
                "a killed pod could not be removed in time; its containers will restart"
            );
        }
    }

    fn pursue_only(&mut self, mut standing: Vec<Arc<Order>>) {
        standing.retain(|order| order.mode == Mode::Enforce);
        // A task is never aborted: a call that is under way may succeed, and must then be reported.
        self.tasks.retain(|id, _| standing.iter().any(|order| order.id == *id));
        for order in standing {
            self.tasks
                .entry(order.id)
                .or_insert_with(|| tokio::spawn(pursue(self.context.clone(), order)));
        }
    }
}

/// Tries until the pod is dealt with, but makes no attempt once the order has ceased to stand.
async fn pursue(mut context: Context, order: Arc<Order>) {
    let (wanted, orders) = (context.control.marks(), context.control.orders());
    let _ = timeout(
        WAIT_FOR_TAINT,
        context.written_marks.wait_for(|written| *written == *wanted.borrow()),
    )
    .await;

    let mut previous: Option<RemovalAnswer> = None;
    let mut unanswered = false;
    while orders.borrow().iter().any(|standing| standing.id == order.id) {
        let answer = remove(
            &context.client,
            Remover::Agent,
            &order.pod.id,
            order.method,
            order.grace,
            &order.reason_for(Reader::Owner),
        )
        .await;
        context.reporter.answered(&order, &answer, previous.as_ref());
        let Some(wait) = answer.retry_in() else {
            context.control.record_outcome(&order, OrderOutcome::Accepted);
            unanswered &= answer != RemovalAnswer::Accepted;
            break;
        };
        unanswered |= matches!(answer, RemovalAnswer::Unavailable(_));
        if let Some(why) = answer.blocker() {
            context.control.record_outcome(&order, OrderOutcome::Blocked(why));
        }
        previous = Some(answer);
        sleep(wait).await;
    }
    // A kill has been told of already.
    if unanswered && order.method != Method::Kill {
        context.reporter.unconfirmed(&order);
    }
}

/// Tries once: the pod has no time to wait for another attempt.
pub async fn raise_limit(client: Client, control: ControlLoop, reporter: Reporter, asked: Resize) {
    let error = resize(&client, &asked).await.err();
    if error.is_some() {
        control.send(Message::Event(Event::ResizeFailed(asked.pod.uid().clone())));
    }
    reporter.resized(&asked, error.map(|error| error.to_string()));
}
