//! Keeps the history in the background.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use tokio::sync::oneshot;
use trimtab_api::Status;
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
    /// Whether it has a folder. Then so have its peers, and one that comes back has its writes again.
    is_kept: bool,
    /// Whether that folder had been used before.
    is_continued: bool,
    /// The other replicas that it has known to be alive.
    peers: BTreeSet<String>,
    /// By the name of its Pod, when a replica was found to be gone.
    gone: BTreeMap<String, Timestamp>,
}

/// An identity is the name of a Pod, and a suffix that is new at each start.
fn pod_of(identity: &str) -> &str {
    identity.rsplit_once('-').map_or(identity, |(pod, _)| pod)
}

impl Historian {
    /// Keeps the history of `driver`, and goes on from the writes in `folder`.
    pub async fn start(folder: Option<PathBuf>, driver: &mut Driver) -> Result<Self> {
        let is_kept = folder.is_some();
        let is_continued = folder.as_deref().is_some_and(History::has_used);
        let history =
            tokio::task::spawn_blocking(move || History::open(folder.as_deref())).await??;
        Ok(Self {
            is_continued,
            ..Self::keep(Background::start("the history", history), is_kept, driver)
        })
    }

    /// Keeps the history of a team's `driver`.
    pub fn of_team(driver: &mut Driver) -> Result<Self> {
        let history = Background::on_borrowed_threads("a team's history", History::of_team()?);
        Ok(Self::keep(history, false, driver))
    }

    fn keep(history: Background<History>, is_kept: bool, driver: &mut Driver) -> Self {
        let queue = history.queue().clone();
        driver.after_each_decision(move |decision| {
            let mut backlog = MAX_BACKLOG_BYTES;
            // The plan waits for its record, so that a crash leaves no write untold.
            if is_kept && decision.would_write() {
                let own = decision.clone();
                queue.record(Load::of(decision), move |history| history.begin(&own));
                backlog = 0;
            }
            queue.wait_for_backlog(&decision.input.module.name, backlog);
        });
        Self {
            history,
            lost_at: None,
            is_kept,
            is_continued: false,
            peers: BTreeSet::new(),
            gone: BTreeMap::new(),
        }
    }

    /// Takes the status that a module had before this replica ran it, which tells of the replicas before this one.
    pub fn note_first_status(&mut self, status: &Status) {
        if status.observed_generation < 1 || self.is_continued {
            return;
        }
        if status.replicas.is_empty() {
            // A host has run the module, and has left the status. Its Pod's name is not known.
            self.gone.insert(String::new(), Timestamp::now());
        }
        let replicas = status.replicas.iter();
        self.peers.extend(replicas.map(|own| own.name.clone()));
    }

    /// Takes the other replicas that are alive now.
    pub fn note_peers(&mut self, peers: BTreeSet<String>) {
        for identity in self.peers.difference(&peers) {
            self.gone.insert(pod_of(identity).into(), Timestamp::now());
        }
        if self.is_kept {
            for identity in &peers {
                self.gone.remove(pod_of(identity));
            }
        }
        self.peers = peers;
    }

    /// Up to when replicas that are gone may have written.
    pub fn lost_elsewhere_until(&self) -> Option<Timestamp> {
        self.gone.values().max().copied()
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
