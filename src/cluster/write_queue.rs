//! A bounded queue of writes that nobody waits for.

use std::sync::Arc;

use futures::StreamExt;
use tokio::sync::mpsc;

const QUEUE: usize = 512;

pub(super) struct WriteQueue<T> {
    /// What it carries, as in "an Event".
    what: &'static str,
    queue: mpsc::Sender<T>,
    on_error: Arc<dyn Fn(&str) + Send + Sync>,
}

impl<T> Clone for WriteQueue<T> {
    fn clone(&self) -> Self {
        Self { what: self.what, queue: self.queue.clone(), on_error: Arc::clone(&self.on_error) }
    }
}

impl<T: Send + 'static> WriteQueue<T> {
    /// Spawns a task that has up to `writers` writes under way. `on_error` is called for each lost write.
    pub fn start<F: Future<Output = Result<(), String>> + Send + 'static>(
        what: &'static str,
        writers: usize,
        write: impl FnMut(T) -> F + Send + 'static,
        on_error: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        Self::holding(QUEUE, what, writers, write, on_error)
    }

    /// Like `start`, with room for `capacity` writes to wait.
    pub fn holding<F: Future<Output = Result<(), String>> + Send + 'static>(
        capacity: usize,
        what: &'static str,
        writers: usize,
        write: impl FnMut(T) -> F + Send + 'static,
        on_error: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        let (queue, mut waiting) = mpsc::channel(capacity);
        let write_queue = Self { what, queue, on_error: Arc::new(on_error) };
        let on_error = Arc::clone(&write_queue.on_error);
        tokio::spawn(async move {
            let items = futures::stream::poll_fn(|context| waiting.poll_recv(context));
            let mut outcomes = items.map(write).buffer_unordered(writers);
            while let Some(outcome) = outcomes.next().await {
                outcome.unwrap_or_else(|error| on_error(&error));
            }
        });
        write_queue
    }

    pub fn post(&self, item: T) {
        if self.queue.try_send(item).is_err() {
            let what = self.what;
            (self.on_error)(&format!(
                "{what} was dropped: too many are waiting for the API server"
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_write_that_hangs_holds_up_no_other_and_every_loss_is_told() {
        let (tell, mut told) = mpsc::unbounded_channel();
        let write = async |number: usize| match number {
            0 => std::future::pending().await,
            1 => Err("refused".into()),
            _ => Ok(()),
        };
        let write_queue =
            WriteQueue::start("a number", 2, write, move |loss| drop(tell.send(loss.to_owned())));
        (0..=QUEUE).for_each(|number| write_queue.post(number));
        assert!(told.recv().await.unwrap().starts_with("a number was dropped"));
        assert_eq!(told.recv().await.unwrap(), "refused");
    }
}
