//! Lets the engine and a real cluster take turns until both are quiet.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use trimtab_engine::{Decision, WatchEvent};
use trimtab_memory::{Change, Workloads};
use trimtab_model::{Key, Kind, Object, Pattern, Reply, Request, Verb};
use trimtab_scenario::{Entry, Violation};

use super::{Stage, Stop, pods};

const POLL: Duration = Duration::from_millis(50);
/// The cluster is quiet once this many looks in a row have shown nothing new.
const QUIET_LOOKS: usize = 3;

impl Stage<'_> {
    /// Events stay here: one about a cluster-scoped object could only go into the real `default` namespace.
    pub(super) async fn send(
        &mut self,
        request: &Request,
        by: Option<Arc<Decision>>,
    ) -> Result<Reply, Violation> {
        let reply = match request
            .verb
            .body()
            .filter(|_| request.target.kind.is("", "Event"))
        {
            Some(body) => Ok(Object::new("", body.clone()).ok()),
            None => self.scratch.send(request).await,
        };
        if let (Ok(after), false) = (&reply, request.dry_run || request.verb == Verb::Get) {
            self.record(&request.target, after.clone(), by, None)?;
        }
        Ok(reply)
    }

    /// Takes a version of an object, and says whether it is news.
    fn record(
        &mut self,
        key: &Key,
        after: Option<Object>,
        by: Option<Arc<Decision>>,
        note: Option<&str>,
    ) -> Result<bool, Violation> {
        let before = self.objects.set(key, after.clone());
        if before == after {
            return Ok(false);
        }
        self.deleted.extend(
            before
                .iter()
                .map(|old| old.uid().into())
                .filter(|uid| after.as_ref().is_none_or(|new| new.uid() != uid)),
        );
        let change = Change {
            key: key.clone(),
            before,
            after,
            by,
            note: note.map(String::from),
            at: self.now,
        };
        self.story.push(Entry::Change(change.clone()));
        self.monitor
            .check(&self.script.scenario, &[change], &self.objects)
            .map(|()| true)
    }

    /// Reads the cluster again, and says whether anything in it was new.
    async fn look(&mut self) -> Result<bool, Stop> {
        let listed =
            futures::future::try_join_all(self.kinds.iter().map(|kind| self.scratch.list(kind)))
                .await?
                .concat();
        let is_gone = |key: &&Key| {
            self.kinds.contains(&key.kind) && listed.iter().all(|object| object.key() != *key)
        };
        let gone: Vec<_> = self
            .objects
            .iter()
            .map(Object::key)
            .filter(is_gone)
            .map(|key| (key.clone(), None))
            .collect();
        let mut news = false;
        for (key, object) in listed
            .into_iter()
            .map(|object| (object.key().clone(), Some(object)))
            .chain(gone)
        {
            let note = if object.is_some() {
                "its controller moves it on"
            } else {
                "it is deleted"
            };
            news |= self.record(&key, object, None, Some(note))?;
        }
        for (index, watch) in Vec::from_iter(
            self.engine
                .watches()
                .map(|(index, watch)| (index, watch.clone())),
        ) {
            self.engine.handle_event(
                index,
                WatchEvent::Listed(
                    self.objects
                        .iter()
                        .filter(|object| watch.matches(object))
                        .cloned()
                        .collect(),
                    None,
                ),
            );
        }
        if self.engine.take_new_definitions() {
            self.scratch.clusters.learn(self.engine.catalog());
        }
        Ok(news)
    }

    fn is_garbage(&self, object: &Object) -> bool {
        object.owners().next().is_some() && object.owners().all(|uid| self.deleted.contains(uid))
    }

    /// Whether a controller has yet to notice a change.
    fn awaits_controllers(&self) -> bool {
        let is_unobserved = |object: &Object| {
            Workloads::controls(object.key())
                && !object.key().kind.is("batch", "Job")
                && object.value()["status"]["observedGeneration"].as_i64() < object.generation()
        };
        self.objects.iter().any(|object| {
            !object.is_deleting() && (self.is_garbage(object) || is_unobserved(object))
        })
    }

    /// Marks the Pods that wait, and names something that the cluster's controllers have yet to do.
    async fn tend(&mut self) -> Result<Option<String>> {
        let workloads = self
            .objects
            .iter()
            .filter(|object| Workloads::controls(object.key()) && !object.is_deleting());
        let busy: Vec<_> = workloads
            .map(|object| (object, self.workloads.course(object)))
            .filter(|(object, course)| !pods::is_at_rest(object, *course))
            .collect();
        for pod in if busy.is_empty() {
            Vec::new()
        } else {
            self.scratch.list(&Kind::new("v1", "Pod")).await?
        } {
            if let Some(request) = busy
                .iter()
                .find_map(|(workload, course)| pods::mark(workload, *course, &pod))
            {
                // Its controller may have deleted it in the meantime.
                let _ = self.scratch.send(&request).await;
            }
        }
        let is_leaving = |object: &&Object| match object.is_deleting() {
            true => object.finalizers().all(|name| !name.contains('/')),
            false => self.is_garbage(object),
        };
        Ok(busy
            .first()
            .map(|(object, _)| *object)
            .or(self.objects.iter().find(is_leaving))
            .map(|object| Pattern::from(object.key()).to_string()))
    }

    /// Works until host and cluster are quiet, and the clock is at `until`.
    pub(super) async fn settle(&mut self, until: Option<Timestamp>) -> Result<(), Stop> {
        let (start, mut quiet) = (Instant::now(), 0);
        loop {
            let mut busy = self.look().await?;
            // As in memory, the cluster's controllers have the first turn.
            for _ in 0..if self.awaits_controllers() {
                0
            } else {
                self.engine.due(self.now)
            } {
                let Some(job) = self.engine.poll_job(self.now) else {
                    break;
                };
                self.engine.handle_decision(job.run(), self.now);
                while let Some((id, request)) = self.engine.poll_request() {
                    let reply = self
                        .send(&request, self.engine.decision(&id).cloned())
                        .await?;
                    self.engine.handle_reply(id, reply, self.now);
                    busy = true;
                }
                self.reports
                    .extend(std::iter::from_fn(|| self.engine.poll_report()));
            }
            let waiting = self.tend().await?;
            quiet = if busy || waiting.is_some() || !self.engine.is_idle() {
                0
            } else {
                quiet + 1
            };
            let timer = self
                .engine
                .next_deadline()
                .filter(|at| !self.engine.is_settled() || until.is_some_and(|until| *at <= until));
            match timer {
                _ if start.elapsed() > self.timeout => {
                    return Err(Violation::new(
                        "it does not settle",
                        waiting.map(|object| format!("the cluster is still busy with {object}")),
                    )
                    .into());
                }
                _ if quiet < QUIET_LOOKS => tokio::time::sleep(POLL).await,
                Some(at) => self.now = self.now.max(at),
                None => break,
            }
        }
        self.now = self.now.max(until.unwrap_or(self.now));
        Ok(())
    }
}
