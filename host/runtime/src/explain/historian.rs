//! Keeps the history in the background.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use tokio::sync::oneshot;
use trimtab_engine::Report;
use trimtab_kube::Driver;

use super::history::History;
use crate::background::{Background, Load};

/// A module's decisions wait while its reports that are not recorded yet have read more than this.
const MAX_BACKLOG_BYTES: usize = 4 << 20;

pub struct Historian {
    history: Background<History>,
    /// The last time that a decision which wrote was dropped, until the history is told.
    lost_at: Option<Timestamp>,
}

impl Historian {
    /// Keeps the history of `driver`, and goes on from the writes in `folder`.
    pub async fn start(folder: Option<PathBuf>, driver: &mut Driver) -> Result<Self> {
        let history =
            tokio::task::spawn_blocking(move || History::open(folder.as_deref())).await??;
        let history = Background::start("the history", history);
        let queue = history.queue().clone();
        driver.after_each_decision(move |decision| {
            queue.wait_for_backlog(&decision.input.module.name, MAX_BACKLOG_BYTES);
        });
        Ok(Self {
            history,
            lost_at: None,
        })
    }

    /// Records `report`, at the latest after the next [`Self::flush`].
    pub fn add(&mut self, report: Report) {
        let has_written = report.writes().next().is_some();
        let load = Load::of(&report.decision);
        let queue = self.history.queue();
        if !queue.record(load, move |history| history.add(&report)) && has_written {
            self.lost_at = Some(Timestamp::now());
        }
    }

    pub fn flush(&self) {
        self.history.queue().flush();
    }

    /// Reads the history, once it has the reports so far. None means that the reading has panicked.
    pub fn read<T, F>(&mut self, read: F) -> impl Future<Output = Option<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&History) -> T + Send + 'static,
    {
        let lost_at = self.lost_at.take();
        let (sender, answer) = oneshot::channel();
        self.history.queue().run(move |history| {
            if let Some(time) = lost_at {
                history.lacks_writes_until(time);
            }
            let _ = sender.send(read(history));
        });
        async { answer.await.ok() }
    }
}
