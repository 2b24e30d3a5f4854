//! Follows a scenario's objects on the server, with the list and watch loop of `trimtab run`.
//!
//! A namespaced kind has one watch for each of the scenario's namespaces, so no other namespace is read.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;
use trimtab_engine::{Watch, WatchEvent};
use trimtab_kube::{Api, Error, Signal, WatchTask};
use trimtab_model::{Kind, Refusal, RefusalKind};

use crate::scratch::Scratch;

/// How long one watch request lasts.
const WATCH_PERIOD: Duration = Duration::from_secs(60);

pub struct Watches {
    /// The kinds to follow. One whose CRD a module installs is followed once the catalog has it.
    pub kinds: BTreeSet<Kind>,
    /// Those of them whose CRDs a module installs, and may also remove.
    defined_by_modules: BTreeSet<Kind>,
    streams: Vec<Stream>,
    /// Each signal comes with the index of its stream.
    sender: mpsc::UnboundedSender<(usize, Signal)>,
    receiver: mpsc::UnboundedReceiver<(usize, Signal)>,
}

struct Stream {
    /// With the scenario's name for the namespace.
    watch: Watch,
    /// With the real name.
    real_watch: Watch,
    state: State,
    _task: WatchTask,
}

enum State {
    Starting,
    /// Each change will be delivered.
    Current,
    /// The watch loop is trying again.
    Failing(Refusal),
}

impl Watches {
    pub fn new(kinds: BTreeSet<Kind>, defined_by_modules: BTreeSet<Kind>) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            kinds,
            defined_by_modules,
            streams: Vec::new(),
            sender,
            receiver,
        }
    }

    /// Starts the watches for the kinds and namespaces that are new since the last call.
    pub fn start_missing(&mut self, scratch: &Scratch) {
        let namespaces = scratch.namespaces();
        for kind in self.kinds.clone() {
            if !scratch.clusters.knows(&kind) {
                continue;
            }
            if !scratch.clusters.catalog().get(&kind).namespaced {
                self.start(scratch, &kind, "", "");
                continue;
            }
            for (name, real_name) in &namespaces {
                self.start(scratch, &kind, name, real_name);
            }
        }
    }

    fn start(&mut self, scratch: &Scratch, kind: &Kind, namespace: &str, real_namespace: &str) {
        let watch = Watch::all(kind.clone(), namespace);
        if self.streams.iter().any(|stream| stream.watch == watch) {
            return;
        }

        let index = self.streams.len();
        let sender = self.sender.clone();
        let deliver = move |signal| {
            // Sending fails only once the run is over.
            let _ = sender.send((index, signal));
        };

        let real_watch = Watch::all(kind.clone(), real_namespace);
        let clusters = Arc::new(scratch.clusters.clone());
        let task = clusters.subscribe(real_watch.clone(), WATCH_PERIOD, deliver);
        self.streams.push(Stream {
            watch,
            real_watch,
            state: State::Starting,
            _task: task,
        });
    }

    /// Whether every watch works. Otherwise silence says nothing about the cluster.
    pub fn are_current(&self) -> bool {
        self.streams
            .iter()
            .all(|stream| matches!(stream.state, State::Current))
    }

    /// The error of a watch that is still being tried again, if there is one.
    pub fn outage(&self) -> Option<Error> {
        self.streams.iter().find_map(|stream| match &stream.state {
            State::Failing(cause) => Some(stream.error(cause.clone())),
            _ => None,
        })
    }

    /// The next event and its watch, in the scenario's names. None means that `deadline` has passed,
    /// and that all that had arrived has been taken.
    pub async fn next(
        &mut self,
        scratch: &Scratch,
        deadline: Instant,
    ) -> Result<Option<(Watch, WatchEvent)>, Error> {
        while let Some((index, signal)) = self.receive(deadline).await {
            let stream = &mut self.streams[index];
            let may_be_removed = self.defined_by_modules.contains(&stream.watch.kind);

            let event = match signal {
                Signal::Event(event) => admit(scratch, event),
                Signal::Alive => {
                    stream.state = State::Current;
                    None
                }
                Signal::Expired => None,
                // A server turns watches away for a moment while it fills its cache of a new kind.
                Signal::Failed(cause) if cause.kind == RefusalKind::Unavailable => {
                    stream.state = State::Failing(cause);
                    None
                }
                Signal::Failed(cause) if cause.kind == RefusalKind::NotFound && may_be_removed => {
                    stream.state = State::Current;
                    Some(WatchEvent::Listed(Vec::new(), None))
                }
                Signal::Failed(cause) => return Err(stream.error(cause)),
            };

            if let Some(event) = event {
                return Ok(Some((stream.watch.clone(), event)));
            }
        }
        Ok(None)
    }

    async fn receive(&mut self, deadline: Instant) -> Option<(usize, Signal)> {
        // A timer takes a millisecond even if it is overdue, and an `advance` may come here thousands of times.
        if Instant::now() >= deadline {
            return self.receiver.try_recv().ok();
        }
        let received = tokio::time::timeout_at(deadline, self.receiver.recv()).await;
        received.ok().flatten()
    }
}

impl Stream {
    fn error(&self, cause: Refusal) -> Error {
        let watch = self.real_watch.to_string();
        Error::List { watch, cause }
    }
}

/// What the scenario may see of an event.
fn admit(scratch: &Scratch, event: WatchEvent) -> Option<WatchEvent> {
    match event {
        WatchEvent::Changed(object) => scratch.admit(&object).map(WatchEvent::Changed),
        WatchEvent::Removed(object) => scratch.admit(&object).map(WatchEvent::Removed),
        WatchEvent::Listed(objects, revision) => {
            let admitted = objects.iter().filter_map(|object| scratch.admit(object));
            Some(WatchEvent::Listed(admitted.collect(), revision))
        }
    }
}
