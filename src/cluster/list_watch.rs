//! The one loop that lists a kind, watches it, and reports when its view may be out of date.
//!
//! kube's `watcher` is not used, because it gives no sign that a watch has resumed.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{Stream, StreamExt};
use kube::api::{ListParams, WatchParams};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::CallError;

const PAGE_SIZE: u32 = 100;
/// The server ends each watch after this long, so one that lasts longer is a dead connection.
const WATCH_SECONDS: u32 = 60;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
const SHORTEST_RETRY: Duration = Duration::from_millis(250);
/// Jitter makes a pause up to twice as long.
const LONGEST_RETRY: Duration = Duration::from_secs(4);
/// A resumed watch first sends what was missed, or says that it cannot. This is its time for that.
const CATCH_UP: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub enum WatchError {
    Call(CallError),
    /// Resuming would meet the same bad bytes.
    Unreadable(CallError),
}

impl From<CallError> for WatchError {
    fn from(error: CallError) -> Self {
        Self::Call(error)
    }
}

/// One kind of object, and the receiver of its changes.
pub trait WatchSource {
    type Event;

    /// Passes on all objects, and returns the resourceVersion of the list.
    async fn list(&mut self, params: ListParams) -> Result<String, WatchError>;
    fn watch(
        &self,
        params: WatchParams,
        version: String,
    ) -> impl Future<
        Output = Result<
            impl Stream<Item = Result<Self::Event, WatchError>> + use<Self>,
            WatchError,
        >,
    > + use<Self>;
    /// Passes on one event, and returns its resourceVersion.
    fn apply(&mut self, event: Self::Event) -> Result<String, WatchError>;
    /// With no error, the watch has merely expired.
    fn became_stale(&mut self, error: Option<CallError>);
    /// The watch has taken up where it left off.
    fn resumed(&mut self);
}

pub async fn list_and_watch(source: impl WatchSource, fields: Option<String>) -> Infallible {
    // With jitter, since thousands of agents must not all list at the same moment.
    let backoff = (ExponentialBuilder::new().with_jitter().without_max_times())
        .with_min_delay(SHORTEST_RETRY)
        .with_max_delay(LONGEST_RETRY);
    let mut pauses = backoff.build();
    let mut watch = WatchLoop { source, fields, version: None, stale: false };
    loop {
        let started = Instant::now();
        let result = watch.run().await;
        if started.elapsed() > LONGEST_RETRY * 4 {
            pauses = backoff.build();
        }
        if let Err(error) = result {
            watch.fail(error);
            sleep(pauses.next().unwrap_or(LONGEST_RETRY)).await;
        }
        // A server that ends every watch at once must not make us spin.
        sleep_until(started + SHORTEST_RETRY).await;
    }
}

struct WatchLoop<S> {
    source: S,
    fields: Option<String>,
    /// Where the watch resumes; `None` calls for a list.
    version: Option<String>,
    stale: bool,
}

impl<S: WatchSource> WatchLoop<S> {
    /// Lists if it must, then follows one watch to its end.
    async fn run(&mut self) -> Result<(), WatchError> {
        let field_selector = self.fields.clone();
        let version = match self.version.clone() {
            Some(version) => version,
            None => {
                let params = ListParams { field_selector, ..ListParams::default() };
                let version = self.source.list(params.limit(PAGE_SIZE)).await?;
                self.stale = false;
                self.version.insert(version).clone()
            }
        };
        let params = WatchParams { field_selector: self.fields.clone(), ..WatchParams::default() };
        let mut events = pin!(self.source.watch(params.timeout(WATCH_SECONDS), version).await?);
        let caught_up = Instant::now() + CATCH_UP;
        loop {
            tokio::select! {
                biased;
                event = timeout(SILENCE, events.next()) => {
                    let silent = |_| CallError::Unreachable("the watch fell silent".into());
                    let Some(event) = event.map_err(silent)? else { return Ok(()) };
                    self.version = Some(self.source.apply(event?)?);
                }
                () = sleep_until(caught_up), if self.stale => {
                    self.stale = false;
                    self.source.resumed();
                }
            }
        }
    }

    fn fail(&mut self, error: WatchError) {
        let (must_list, error) = match error {
            WatchError::Unreadable(error) => (true, error),
            // The kind is gone, the version is too old, or this server does not know the version.
            WatchError::Call(error) => (matches!(error.code(), Some(404 | 410 | 504)), error),
        };
        self.version.take_if(|_| must_list);
        self.stale = true;
        self.source.became_stale(Some(error).filter(|error| error.code() != Some(410)));
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::collections::VecDeque;
    use std::rc::Rc;

    use futures::stream;

    use super::*;

    fn refusal(code: u16) -> WatchError {
        let status = serde_json::from_value(serde_json::json!({"code": code})).unwrap();
        CallError::Refused(Box::new(status)).into()
    }

    /// Each watch sends one event: a version or an error. After the last, it stays open and quiet.
    struct Script {
        watches: RefCell<VecDeque<Result<String, WatchError>>>,
        log: Rc<RefCell<Vec<String>>>,
    }

    impl WatchSource for Script {
        type Event = String;

        async fn list(&mut self, _: ListParams) -> Result<String, WatchError> {
            self.log.borrow_mut().push("list".into());
            Ok("1".into())
        }

        fn watch(
            &self,
            _: WatchParams,
            version: String,
        ) -> impl Future<
            Output = Result<impl Stream<Item = Result<String, WatchError>> + use<>, WatchError>,
        > + use<> {
            self.log.borrow_mut().push(format!("watch {version}"));
            std::future::ready(Ok(match self.watches.borrow_mut().pop_front() {
                Some(event) => stream::iter([event]).left_stream(),
                None => stream::pending().right_stream(),
            }))
        }

        fn apply(&mut self, version: String) -> Result<String, WatchError> {
            Ok(version)
        }

        fn became_stale(&mut self, error: Option<CallError>) {
            self.log.borrow_mut().push(if error.is_some() { "failed" } else { "expired" }.into());
        }

        fn resumed(&mut self) {
            self.log.borrow_mut().push("resumed".into());
        }
    }

    /// Runs until the log is as long as the one that is expected.
    async fn assert_log(watches: [Result<String, WatchError>; 2], expected: &str) {
        let log = Rc::<RefCell<Vec<String>>>::default();
        let script = Script { watches: RefCell::new(watches.into()), log: Rc::clone(&log) };
        let complete = async {
            while log.borrow().len() < expected.split(", ").count() {
                sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::select! {
            never = list_and_watch(script, None) => match never {},
            waited = timeout(Duration::from_secs(60), complete) => waited.ok(),
        };
        assert_eq!(log.take().join(", "), expected);
    }

    #[tokio::test]
    async fn a_broken_watch_resumes_without_a_list() {
        let watches = [Ok("7".into()), Err(refusal(500))];
        assert_log(watches, "list, watch 1, watch 7, failed, watch 7, resumed").await;
    }

    #[tokio::test]
    async fn a_watch_that_opens_and_then_expires_is_stale_until_the_next_list() {
        let watches = [Err(refusal(500)), Err(refusal(410))];
        assert_log(watches, "list, watch 1, failed, watch 1, expired, list, watch 1").await;
    }
}
