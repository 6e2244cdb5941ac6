//! Brings the engine's eviction notices to their pods, and takes them back.
//!
//! Nothing waits for this. A notice that cannot be given is reported, and its deadline holds.

mod annotation;
mod folder;
#[cfg(test)]
mod tests;
mod text;

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use folder::{FolderFault, NoticeFolder};
use kube::Client;
use tokio::sync::oneshot;

use super::control::{ControlLoop, StandingNotices};
use super::reporter::Reporter;
use crate::model::{EvictionNotice, NoticeChannels};
use crate::service::changed;

/// Katalyst's pace. A pod that was written for it judges the file by its age.
const REFRESH_EVERY: Duration = Duration::from_secs(5);
const TIDY_EVERY: Duration = Duration::from_secs(60);
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct EvictionNoticeOptions {
    /// Where Katalyst's files go.
    pub directory: Option<PathBuf>,
    pub annotation: bool,
}

impl EvictionNoticeOptions {
    pub(super) fn channels(&self) -> NoticeChannels {
        NoticeChannels { file: self.directory.is_some(), annotation: self.annotation }
    }
}

impl StandingNotices {
    /// A pod that is leaving has none, so the notice is gone before a namesake can start.
    fn for_channel(&self, asks: fn(NoticeChannels) -> bool) -> Vec<&EvictionNotice> {
        let is_wanted = |notice: &&EvictionNotice| {
            let pod = &notice.order.pod;
            let latest = self.pods.as_ref().map_or(Some(pod), |pods| pods.get(pod.uid()));
            asks(pod.notice_channels()) && latest.is_some_and(|pod| pod.is_staying())
        };
        self.notices.iter().flatten().filter(is_wanted).collect()
    }
}

pub struct EvictionNotifier {
    /// The way to the thread that writes the files, and the sign that it has ended.
    files: Option<(mpsc::Sender<StandingNotices>, oneshot::Receiver<()>)>,
    annotator: Option<(Client, Reporter)>,
}

impl EvictionNotifier {
    /// The files get a thread of their own, since the node's disk may hang.
    pub fn start(
        options: &EvictionNoticeOptions,
        client: &Client,
        reporter: &Reporter,
    ) -> io::Result<Self> {
        let files = options.directory.clone().map(|directory| {
            let ((updates, inbox), (done, ended)) = (mpsc::channel(), oneshot::channel());
            let reporter = reporter.clone();
            let report = move |fault: FolderFault| match &fault.order {
                Some(order) => reporter.notice_failed(order, &fault.error),
                None => reporter.metrics().error("eviction_notice", fault),
            };
            let work = move || {
                keep_files(NoticeFolder::new(directory), &inbox, report);
                let _ = done.send(());
            };
            std::thread::Builder::new().name("notices".into()).spawn(work).map(|_| (updates, ended))
        });
        let annotator = options.annotation.then(|| (client.clone(), reporter.clone()));
        Ok(Self { files: files.transpose()?, annotator })
    }

    pub async fn follow(&self, control: &ControlLoop) -> Infallible {
        let files = async {
            let Some((updates, _)) = &self.files else { return std::future::pending().await };
            let mut standing = control.eviction_notices();
            loop {
                let _ = updates.send(standing.borrow_and_update().clone());
                changed(&mut standing).await;
            }
        };
        let annotations = async {
            let Some((client, reporter)) = &self.annotator else {
                return std::future::pending().await;
            };
            annotation::follow(client, reporter, control.eviction_notices()).await
        };
        tokio::select! {
            never = files => never,
            never = annotations => never,
        }
    }

    /// Removes the files, since no agent may come after this one.
    pub async fn stop(self) {
        if let Some((updates, ended)) = self.files {
            drop(updates);
            let _ = tokio::time::timeout(STOP_TIMEOUT, ended).await;
        }
    }
}

/// Runs until the inbox is closed. It begins and ends with no notice in the folder.
fn keep_files(
    mut folder: NoticeFolder,
    inbox: &mpsc::Receiver<StandingNotices>,
    report: impl Fn(FolderFault),
) {
    let mut standing = StandingNotices::default();
    loop {
        folder.sync(&standing, Instant::now()).into_iter().for_each(&report);
        let is_idle = standing.notices.as_ref().is_none_or(Vec::is_empty);
        match inbox.recv_timeout(if is_idle { TIDY_EVERY } else { REFRESH_EVERY }) {
            Ok(update) => standing = inbox.try_iter().last().unwrap_or(update),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    folder.sync(&StandingNotices::default(), Instant::now()).into_iter().for_each(report);
}
