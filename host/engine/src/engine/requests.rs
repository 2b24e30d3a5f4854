//! Passes the requests of the plans in flight to the driver, and the replies back.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_model::{Reply, Request};

use super::Engine;
use super::fetches::{Fetches, Turn};
use super::terminating::TerminatingNamespaces;
use super::work::{PendingRequest, Phase};
use crate::cache::Update;
use crate::decision::Decision;
use crate::execution::{Execution, Progress};
use crate::work_id::WorkId;

/// The requests that the driver has yet to take, and what spares it others.
#[derive(Clone, Default)]
pub(super) struct Requests {
    unsent: VecDeque<(WorkId, Request)>,
    fetches: Fetches,
    pub terminating: TerminatingNamespaces,
    pub has_shadow_dry_runs: bool,
}

impl Engine {
    /// The next request to send. Its reply goes to [`Self::handle_reply`].
    pub fn poll_request(&mut self) -> Option<(WorkId, Request)> {
        self.requests.unsent.pop_front()
    }

    /// The decision whose request came with `id`, until its plan has ended.
    pub fn decision(&self, id: &WorkId) -> Option<&Arc<Decision>> {
        match &self.work.get(id)?.phase {
            Phase::Executing(execution, _) => Some(&execution.decision),
            _ => None,
        }
    }

    /// Takes the server's warnings about the request that came with `id`, before its reply.
    pub fn handle_warnings(&mut self, id: &WorkId, warnings: &[String]) {
        if let Phase::Executing(execution, _) = &mut self.work[id].phase {
            execution.handle_warnings(warnings);
        }
    }

    /// Notes that the request that came with `id` is taking long. Another object may start in its place.
    pub fn handle_stall(&mut self, id: &WorkId) {
        self.schedule.stalled(id);
        for waiter in self.requests.fetches.stall(id) {
            self.schedule.stalled(waiter);
        }
    }

    /// Lets shadow modules ask the server by dry run too, so that a preview sees what `run` would.
    pub fn enable_shadow_dry_runs(&mut self) {
        self.requests.has_shadow_dry_runs = true;
    }

    /// Whether some write is held back because a dry run showed that the server undoes it.
    pub fn holds_back_writes(&self) -> bool {
        self.history.has_no_ops()
    }

    /// Asks again about the writes that are held back, since the server's admission has changed.
    pub fn handle_admission_change(&mut self) {
        for key in self.history.forget_no_ops() {
            let object = self.cache.objects().get(&key).cloned();
            self.handle_update(&Update {
                key,
                before: object.clone(),
                after: object,
            });
        }
    }

    /// Takes the reply to the request that came with `id`. Every request needs exactly one.
    pub fn handle_reply(&mut self, id: WorkId, reply: Reply, now: Timestamp) {
        if let Some(update) = self.cache_reply(&id, &reply) {
            self.handle_update(&update);
        }
        if let (Phase::Executing(_, pending), Err(refusal)) = (&self.work[&id].phase, &reply)
            && self.schedule.settings.brake
        {
            self.requests
                .terminating
                .note_refusal(&pending.target, refusal, now);
        }

        for waiter in self.requests.fetches.finish(&id) {
            self.resume(waiter, reply.clone(), now);
        }
        self.resume(id, reply, now);
    }

    fn resume(&mut self, id: WorkId, reply: Reply, now: Timestamp) {
        let phase = mem::take(&mut self.work[&id].phase);
        if let Phase::Executing(mut execution, _) = phase {
            let progress = execution.handle_reply(reply, &mut self.history);
            self.proceed(id, execution, progress, now);
        }
    }

    /// Caches what a reply shows at once, so that the next decision reads this write (rule 5).
    fn cache_reply(&mut self, id: &WorkId, reply: &Reply) -> Option<Update> {
        let pending = match &self.work[id].phase {
            Phase::Executing(_, pending) => Some(pending),
            _ => None,
        };
        if pending.is_some_and(|pending| pending.dry_run) {
            return None;
        }

        match reply {
            Ok(Some(object)) => self.cache.handle_found(object.clone()),
            Ok(None) => {
                let gone = pending?.cached.as_ref()?;
                self.cache.handle_missing(gone.key(), gone.uid())
            }
            Err(_) => None,
        }
    }

    /// Does what an execution has asked for.
    pub(super) fn proceed(
        &mut self,
        id: WorkId,
        mut execution: Box<Execution>,
        mut progress: Progress,
        now: Timestamp,
    ) {
        while let Progress::Send(request) = &progress
            && let Some(reply) = self.known_reply(&execution, request, now)
        {
            progress = execution.handle_reply(reply, &mut self.history);
        }

        match progress {
            Progress::Send(request) => self.send(id, execution, request),
            Progress::DecideAgain => {
                // This decision is never reported, so the next one inherits its causes.
                self.schedule.finished(&id);
                self.wake_successors(&id);
                let work = &mut self.work[&id];
                work.woken = execution.decision.input.woken.clone();
                work.is_decided = !execution.is_first;
                self.violations
                    .take_back(&execution.decision, &execution.new_violations);
                self.enqueue(id);
            }
            Progress::Finished => self.finish(id, *execution, now),
        }
    }

    /// The reply to `request`, if the server need not be asked.
    fn known_reply(
        &self,
        execution: &Execution,
        request: &Request,
        now: Timestamp,
    ) -> Option<Reply> {
        if !execution.is_fetching() {
            return self.requests.terminating.refusal_of(request, now).map(Err);
        }
        match self.cache.objects().get(&request.target) {
            Some(cached) if cached.is_partial() => None,
            cached => Some(Ok(cached.cloned())),
        }
    }

    fn send(&mut self, id: WorkId, execution: Box<Execution>, request: Request) {
        let pending = PendingRequest {
            target: request.target.clone(),
            dry_run: request.dry_run,
            cached: self.cache.objects().get(&request.target).cloned(),
        };
        let turn = match &pending.cached {
            Some(partial) if execution.is_fetching() => self.requests.fetches.join(&id, partial),
            _ => Turn::Send,
        };
        self.work[&id].phase = Phase::Executing(execution, pending);
        match turn {
            Turn::Send => self.requests.unsent.push_back((id, request)),
            Turn::Wait { is_stalled: true } => self.schedule.stalled(&id),
            Turn::Wait { is_stalled: false } => {}
        }
    }
}

#[cfg(test)]
mod tests;
