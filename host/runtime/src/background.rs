//! Makes records on a thread of their own, so that neither the host's loop nor a Lease waits for one.
//!
//! The loop only adds to a queue. What bounds the queue is that a module's decisions wait, on their own
//! threads, while that module has much in it. If the thread is stuck, as on a disk that hangs, nothing
//! waits for it, and records are dropped until it moves again.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::runtime::Handle;
use trimtab_engine::Decision;
use trimtab_model::Object;

/// Waking the thread for each record would cost about as much as the record.
const BATCH: usize = 32;
/// The thread counts as stuck when it has finished no task for this long.
const PATIENCE: Duration = Duration::from_secs(5);
/// About what a decision holds beside the objects that it read.
const DECISION_BYTES: usize = 4 << 10;

/// Owns the thread, which owns a `T`. Dropping it waits for the tasks that are left, unless they are stuck.
pub struct Background<T: Send + 'static> {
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
    /// With this it has no thread of its own, and borrows one from the runtime while it has tasks.
    lender: Option<(Handle, Weak<Self>)>,
}

struct State<T> {
    /// The `T`, while no borrowed thread has it.
    at_rest: Option<T>,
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

    /// For one of many that are mostly idle. Each thread keeps about a MiB of the allocator's pages.
    ///
    /// Dropping it waits for nothing.
    pub fn on_borrowed_threads(name: &'static str, kept: T) -> Self {
        let queue = Arc::new_cyclic(|own| Queue {
            lender: Some((Handle::current(), own.clone())),
            ..Queue::new(name, PATIENCE)
        });
        queue.state().at_rest = Some(kept);
        Self {
            queue,
            thread: None,
        }
    }

    fn with_patience(name: &'static str, kept: T, patience: Duration) -> Self {
        let queue = Arc::new(Queue::new(name, patience));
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

impl<T: Send + 'static> Drop for Background<T> {
    fn drop(&mut self) {
        self.queue.state().is_closed = true;
        if let Some(thread) = self.thread.take()
            && self.queue.wait_until(|state| state.has_ended)
        {
            let _ = thread.join();
        }
    }
}

impl<T: Send + 'static> Queue<T> {
    fn new(name: &'static str, patience: Duration) -> Self {
        Self {
            name,
            patience,
            state: Mutex::new(State {
                at_rest: None,
                tasks: VecDeque::new(),
                backlogs: BTreeMap::new(),
                is_stuck: false,
                is_closed: false,
                has_ended: false,
            }),
            has_tasks: Condvar::new(),
            has_progressed: Condvar::new(),
            lender: None,
        }
    }

    /// Has a thread take up the tasks, unless one is at it.
    fn wake(&self, state: &mut State<T>) {
        self.has_tasks.notify_one();
        if let Some((runtime, own)) = &self.lender
            && let Some(own) = own.upgrade()
            && let Some(kept) = state.at_rest.take()
        {
            runtime.spawn_blocking(move || own.work_on(kept));
        }
    }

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
            self.wake(&mut state);
        }
        true
    }

    /// Has `work` done after the records so far. It is never dropped.
    pub fn run(&self, work: impl FnOnce(&mut T) + Send + 'static) {
        let mut state = self.state();
        state.tasks.push_back(Task {
            load: None,
            work: Box::new(work),
        });
        self.wake(&mut state);
    }

    pub fn flush(&self) {
        let mut state = self.state();
        if !state.tasks.is_empty() {
            self.wake(&mut state);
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
            self.wake(&mut state);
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
        loop {
            let mut state = self.state_with_tasks();
            let Some(task) = state.tasks.pop_front() else {
                state.at_rest = self.lender.is_some().then_some(kept);
                state.has_ended = true;
                break;
            };
            drop(state);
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
        self.has_progressed.notify_all();
    }

    /// A thread of its own waits for a task, or until the queue is closed.
    fn state_with_tasks(&self) -> MutexGuard<'_, State<T>> {
        let waits = |state: &mut State<T>| {
            state.tasks.is_empty() && !state.is_closed && self.lender.is_none()
        };
        let state = self.has_tasks.wait_while(self.state(), waits);
        state.unwrap_or_else(PoisonError::into_inner)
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

    #[tokio::test]
    async fn a_borrowed_thread_is_given_back_and_another_goes_on() {
        let background = Background::on_borrowed_threads("it", Vec::new());
        let queue = background.queue();
        for number in 0..3 {
            assert!(queue.record(load("m"), move |made| made.push(number)));
            assert!(queue.wait_until(|state| state.at_rest.is_some() && state.tasks.is_empty()));
        }
        assert_eq!(made(queue), [0, 1, 2]);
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
