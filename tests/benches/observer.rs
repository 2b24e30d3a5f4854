//! Notes when each change to some objects is seen.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::task::AbortHandle;
use trimtab_engine::{Watch, WatchEvent};
use trimtab_kube::Signal;
use trimtab_model::{Kind, Object};

use crate::peers::Arena;

/// A peer that changes nothing for this long has failed.
const PATIENCE: Duration = Duration::from_secs(300);

/// The changes to one kind from now on, each with the time at which it was seen.
pub struct Observer(mpsc::Receiver<(Instant, Object)>, AbortHandle);

impl Observer {
    pub fn start(arena: &Arena, kind: Kind, namespace: &str) -> Self {
        let ((sender, changes), (listed, is_listed)) = (mpsc::channel(), mpsc::channel());
        let (clusters, watch) = (arena.clusters.clone(), Watch::all(kind, namespace));
        let deliver = move |signal| match signal {
            Signal::Event(WatchEvent::Changed(object)) => {
                drop(sender.send((Instant::now(), object)))
            }
            Signal::Event(_) => drop(listed.send(())),
            _ => {}
        };
        let task = arena.runtime.spawn(async move {
            clusters
                .follow(&watch, Duration::from_secs(280), deliver)
                .await
        });
        is_listed.recv().unwrap();
        Self(changes, task.abort_handle())
    }

    /// Gives the time at which `count` different objects have been seen to be done.
    pub fn until(&self, count: usize, mut is_done: impl FnMut(Instant, &Value) -> bool) -> Instant {
        let mut done = BTreeSet::new();
        loop {
            let (at, object) = self.0.recv_timeout(PATIENCE).expect("the peer works");
            if is_done(at, &object.value())
                && done.insert(object.key().clone())
                && done.len() == count
            {
                return at;
            }
        }
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        self.1.abort();
    }
}
