//! Makes records on a thread of their own, so that neither the host's loop nor a Lease waits for one.
//!
//! The loop only adds to a queue. What bounds the queue is that a module's decisions wait, on their own
//! threads, while that module has much in it. If the thread is stuck, as on a disk that hangs, nothing
//! waits for it, and records are dropped until it moves again.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use trimtab_engine::Decision;
use trimtab_model::Object;

/// Waking the thread for each record would cost about as much as the record.
const BATCH: usize = 32;
/// The thread counts as stuck when it has finished no task for this long.
const PATIENCE: Duration = Duration::from_secs(5);
/// About what a decision holds beside the objects that it read.
const DECISION_BYTES: usize = 4 << 10;

/// Owns the thread, which owns a `T`. Dropping it waits for the tasks that are left, unless they are stuck.
pub struct Background<T> {
    queue: Arc<Queue<T>>,
    thread: Option<JoinHandle<()>>,
}

pub struct Queue<T> {
    /// What is kept, for the log.
    name: &'static str,
    patience: Duration,
    state: Mutex<State<T>>,
    has_tasks: Condvar,
    has_progressed: Condvar,
}

struct State<T> {
    tasks: VecDeque<Task<T>>,
    /// By module, the bytes of its tasks that are not finished.
    backlogs: BTreeMap<Arc<str>, usize>,
    is_stuck: bool,
    is_closed: bool,
    has_ended: bool,
}

struct Task<T> {
    load: Option<Load>,
    work: Box<dyn FnOnce(&mut T) + Send>,
}

/// What a record holds in memory until it is made, which is also a measure of the work.
pub struct Load {
    module: Arc<str>,
    bytes: usize,
}

impl Load {
    pub fn of(decision: &Decision) -> Self {
        let read: usize = decision.reads.answers().map(Object::size).sum();
        Self {
            module: decision.input.module.name.clone(),
            bytes: DECISION_BYTES + read,
        }
    }
}

impl<T: Send + 'static> Background<T> {
    pub fn start(name: &'static str, kept: T) -> Self {
        Self::with_patience(name, kept, PATIENCE)
    }

    fn with_patience(name: &'static str, kept: T, patience: Duration) -> Self {
        let queue = Arc::new(Queue {
            name,
            patience,
            state: Mutex::new(State {
                tasks: VecDeque::new(),
                backlogs: BTreeMap::new(),
                is_stuck: false,
                is_closed: false,
                has_ended: false,
            }),
            has_tasks: Condvar::new(),
            has_progressed: Condvar::new(),
        });
        let own = queue.clone();
        Self {
            queue,
            thread: Some(std::thread::spawn(move || own.work_on(kept))),
        }
    }

    pub fn queue(&self) -> &Arc<Queue<T>> {
        &self.queue
    }
}

impl<T> Drop for Background<T> {
    fn drop(&mut self) {
        self.queue.state().is_closed = true;
        if self.queue.wait_until(|state| state.has_ended)
            && let Some(thread) = self.thread.take()
        {
            let _ = thread.join();
        }
    }
}

impl<T> Queue<T> {
    /// Queues the making of a record, which starts at the latest with the next [`Self::flush`].
    /// False means that it is dropped.
    pub fn record(&self, load: Load, work: impl FnOnce(&mut T) + Send + 'static) -> bool {
        let mut state = self.state();
        if state.is_stuck {
            return false;
        }
        *state.backlogs.entry(load.module.clone()).or_default() += load.bytes;
        state.tasks.push_back(Task {
            load: Some(load),
            work: Box::new(work),
        });
        if state.tasks.len() == BATCH {
            self.has_tasks.notify_one();
        }
        true
    }

    /// Has `work` done after the records so far. It is never dropped.
    pub fn run(&self, work: impl FnOnce(&mut T) + Send + 'static) {
        self.state().tasks.push_back(Task {
            load: None,
            work: Box::new(work),
        });
        self.has_tasks.notify_one();
    }

    pub fn flush(&self) {
        if !self.state().tasks.is_empty() {
            self.has_tasks.notify_one();
        }
    }

    /// Blocks until `module` has at most `bytes` in the queue, or the thread is stuck. Never call it in the loop.
    pub fn wait_for_backlog(&self, module: &str, bytes: usize) {
        self.wait_until(|state| state.backlogs.get(module).is_none_or(|own| *own <= bytes));
    }

    /// False means that the thread is stuck.
    fn wait_until(&self, holds: impl Fn(&State<T>) -> bool) -> bool {
        let mut state = self.state();
        while !holds(&state) {
            self.has_tasks.notify_one();
            if state.is_stuck {
                return false;
            }
            let waited = self.has_progressed.wait_timeout(state, self.patience);
            let (woken, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            state = woken;
            if wait.timed_out() && !holds(&state) && !state.is_stuck {
                tracing::error!(
                    "{} is stuck, and misses decisions until it moves",
                    self.name
                );
                state.is_stuck = true;
            }
        }
        true
    }

    fn work_on(&self, mut kept: T) {
        while let Some(task) = self.next_task() {
            (task.work)(&mut kept);

            let mut state = self.state();
            state.is_stuck = false;
            if let Some(load) = task.load
                && let Some(backlog) = state.backlogs.get_mut(&load.module)
            {
                *backlog -= load.bytes;
                if *backlog == 0 {
                    state.backlogs.remove(&load.module);
                }
            }
            self.has_progressed.notify_all();
        }
        self.state().has_ended = true;
        self.has_progressed.notify_all();
    }

    /// None once the queue is closed and empty.
    fn next_task(&self) -> Option<Task<T>> {
        let is_idle = |state: &mut State<T>| state.tasks.is_empty() && !state.is_closed;
        let state = self.has_tasks.wait_while(self.state(), is_idle);
        state
            .unwrap_or_else(PoisonError::into_inner)
            .tasks
            .pop_front()
    }

    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{self, Sender};

    use super::*;

    fn load(module: &str) -> Load {
        Load {
            module: module.into(),
            bytes: 10,
        }
    }

    /// Holds the thread until the result is dropped.
    fn hang(queue: &Queue<Vec<usize>>) -> Sender<()> {
        let (release, released) = mpsc::channel();
        queue.run(move |_| released.recv().unwrap_or_default());
        release
    }

    fn made(queue: &Queue<Vec<usize>>) -> Vec<usize> {
        let (sender, answer) = mpsc::channel();
        queue.run(move |made| sender.send(made.clone()).unwrap());
        answer.recv().unwrap()
    }

    #[test]
    fn a_backlog_holds_up_only_its_own_module_and_loses_nothing() {
        let background = Background::with_patience("it", Vec::new(), Duration::from_secs(3600));
        let queue = background.queue();
        let release = hang(queue);
        for number in 0..1000 {
            assert!(queue.record(load("busy"), move |made| made.push(number)));
        }
        queue.wait_for_backlog("other", 0);

        drop(release);
        queue.wait_for_backlog("busy", 0);
        assert!(queue.state().tasks.is_empty());
        assert_eq!(made(queue), Vec::from_iter(0..1000));
    }

    #[test]
    fn a_stuck_thread_holds_up_nothing_and_records_again_once_it_moves() {
        let background = Background::with_patience("it", Vec::new(), Duration::from_millis(10));
        let queue = background.queue().clone();
        let release = hang(&queue);
        assert!(queue.record(load("m"), |made| made.push(1)));
        queue.wait_for_backlog("m", 0);
        assert!(!queue.record(load("m"), |made| made.push(2)));

        drop(release);
        assert_eq!(made(&queue), [1]);
        assert!(queue.record(load("m"), |made| made.push(3)));
        assert_eq!(made(&queue), [1, 3]);

        let _release = hang(&queue);
        drop(background);
        assert!(!queue.state().has_ended);
    }
}
