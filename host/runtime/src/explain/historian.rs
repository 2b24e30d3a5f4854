//! Keeps the history on a thread of its own, so that no Lease or request waits for a record to be made.

use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;

use trimtab_engine::Report;

use super::history::History;

/// Waking the thread for each report would cost about as much as its record.
const BATCH: usize = 32;
/// With this many batches waiting, the host waits too. That bounds their memory.
const MAX_WAITING: usize = 8;

type Task = Box<dyn FnOnce(&mut History) + Send>;

/// Dropping it waits until every report is recorded.
pub struct Historian {
    reports: Vec<Report>,
    /// None ends the thread.
    tasks: SyncSender<Option<Task>>,
    thread: Option<JoinHandle<()>>,
}

impl Historian {
    pub fn start(mut history: History) -> Self {
        let (tasks, received) = mpsc::sync_channel::<Option<Task>>(MAX_WAITING);
        let thread = std::thread::spawn(move || {
            while let Ok(Some(task)) = received.recv() {
                task(&mut history);
            }
        });
        Self {
            reports: Vec::new(),
            tasks,
            thread: Some(thread),
        }
    }

    /// Records `report`, at the latest after the next [`Self::flush`].
    pub fn add(&mut self, report: Report) {
        self.reports.push(report);
        if self.reports.len() == BATCH {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if self.reports.is_empty() {
            return;
        }
        let reports = std::mem::take(&mut self.reports);
        self.send(move |history| reports.iter().for_each(|report| history.add(report)));
    }

    /// Reads the history as of the last [`Self::flush`].
    pub fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&History) -> T + Send + 'static,
    ) -> Option<T> {
        let (sender, answer) = mpsc::channel();
        self.send(move |history| drop(sender.send(read(history))));
        answer.recv().ok()
    }

    fn send(&self, task: impl FnOnce(&mut History) + Send + 'static) {
        // This fails only if the thread has panicked. That is no reason to stop reconciling.
        let _ = self.tasks.send(Some(Box::new(task)));
    }
}

impl Drop for Historian {
    fn drop(&mut self) {
        self.flush();
        let _ = self.tasks.send(None);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
