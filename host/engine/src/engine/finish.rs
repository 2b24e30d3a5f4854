//! What follows a plan: another decision at once, a backoff, or a wait for a timer.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use trimtab_model::{Key, Object};

use super::Engine;
use super::brake::Slowdown;
use super::work::{FailingObject, MAX_WAKES, Phase, Work};
use crate::decision::{Decision, Forecast, Wake};
use crate::execution::{Execution, Telling};
use crate::plan::{FailureCause, Operation};
use crate::report::Report;
use crate::work_id::WorkId;

/// A failed guard means deciding again at once, this many times in a row. Then it backs off too.
const FREE_STALE_RETRIES: u32 = 5;
/// A failing object counts as settled after this many tries. The second lets its module report the
/// failure of the first, and after the last the host does.
pub(super) const TRIES_TO_SETTLE: u32 = 3;
/// A module that asks to be called again at once waits this long.
const SHORTEST_REQUEUE: Duration = Duration::from_millis(100);

/// When to decide again if nothing wakes the object before.
struct Timer {
    wait: Duration,
    cause: Wake,
}

impl Timer {
    fn new(wait: Duration, cause: Wake) -> Self {
        Self { wait, cause }
    }
}

impl Engine {
    /// The next decision whose plan has ended. Reports pile up until they are taken.
    pub fn poll_report(&mut self) -> Option<Report> {
        let mut report = self.reports.pop_front()?;
        if let Some(decision) = Arc::get_mut(&mut report.decision) {
            decision.shed_parsed_targets();
        }
        Some(report)
    }

    pub(super) fn finish(&mut self, id: WorkId, execution: Execution, now: Timestamp) {
        self.schedule.finished(&id);
        self.wake_successors(&id);
        let mut report = Report {
            decision: execution.decision,
            outcomes: execution.outcomes,
            retry_in: None,
            slowed: None,
            warnings: execution.warnings,
        };

        let work = &mut self.work[&id];
        work.phase = Phase::Idle;
        remember_plan(work, &report);
        if execution.telling == Telling::Done {
            work.told_of_failure = Some(report.decision.input.object.generation());
        }
        let mut changed = mem::take(&mut work.changed);
        let retries_at_once = (1..=FREE_STALE_RETRIES).contains(&work.stale_tries);
        // A plan from before a swap says nothing of the module that runs now.
        if let Some(current) = self.modules.at(id.module)
            && Arc::ptr_eq(current, &report.decision.input.module)
            && !retries_at_once
        {
            work.is_tried = true;
        }

        let resync = report.decision.input.module.manifest.resync;
        let mut timer = resync.map(|period| Timer::new(period, Wake::Resync));
        match report.problem() {
            Some(_) if retries_at_once => work.woken.push(Wake::Retry),
            Some(message) => {
                let took = now.duration_since(report.decision.input.now).unsigned_abs();
                let backoff = self.record_failure(&id, &report.decision, message, took);
                report.retry_in = backoff.map(|wait| wait.max(execution.retry_after));
                if let Some(wait) = report.retry_in {
                    timer = Some(Timer::new(wait, Wake::Retry));
                }
                self.drop_own_writes(&mut changed, &execution.written);
            }
            None => {
                work.failed_tries = 0;
                work.told_of_failure = None;
                self.failing.remove(&id);
                self.drop_own_writes(&mut changed, &final_writes(&report));
                if let Some(wait) = requeue_after(&report.decision)
                    && resync.is_none_or(|period| wait < period)
                {
                    timer = Some(Timer::new(wait, Wake::Requeue));
                }
            }
        }

        if let Some(slowdown) = self.apply_brake(&id, &report, now) {
            timer = Some(Timer::new(slowdown.pause, Wake::Retry));
            report.slowed = Some(slowdown.message);
        }

        let work = &mut self.work[&id];
        for key in changed.into_iter().take(MAX_WAKES) {
            work.woken.push(Wake::Changed(key));
        }
        // A server that has asked for a rest gets it, even if something has changed meanwhile.
        let is_resting = report.slowed.is_some() || !execution.retry_after.is_zero();
        if !is_resting && !work.woken.is_empty() {
            self.enqueue(id);
        } else if let Some(timer) = timer {
            work.timer = Some(timer.cause);
            self.schedule.set_timer(&id, now, timer.wait);
        }
        if report.problem().is_some()
            && let Some(module) = self.modules.at(report.decision.id.module)
            && self.canaries.stop_if_failing(module, self.failing.values())
        {
            self.reassign_changes();
        }
        self.reports.push_back(report);
    }

    /// Counts a failed try, and gives the backoff. None means that the module asked for no retry.
    fn record_failure(
        &mut self,
        id: &WorkId,
        decision: &Decision,
        message: String,
        took: Duration,
    ) -> Option<Duration> {
        let work = &mut self.work[id];
        work.failed_tries += 1;

        let should_retry = match &decision.result {
            Ok(_) => true,
            Err(fault) => fault.retry,
        };
        let mut failures = work.failures.iter();
        let is_unanswered = failures.any(|failure| failure.cause == FailureCause::Unavailable);
        let failing = FailingObject {
            module: decision.input.module.name.clone(),
            object: id.key.clone(),
            message,
            is_unanswered: is_unanswered || !decision.gaps.is_empty(),
            settled: !should_retry || work.failed_tries >= TRIES_TO_SETTLE,
        };
        self.failing.insert(id.clone(), failing);

        if !should_retry {
            return None;
        }
        Some(self.schedule.backoff(work.failed_tries, took))
    }

    /// Someone else's change may cure a failure, and so ends the backoff. The failed plan's own
    /// writes must not, or a plan that writes and then fails would never wait.
    fn drop_own_writes(
        &self,
        changed: &mut BTreeSet<Key>,
        written: &BTreeMap<Key, Option<Object>>,
    ) {
        for (key, object) in written {
            let own = object.as_ref().map(Object::resource_version);
            let cached = self.cache.objects().get(key).map(Object::resource_version);
            if own == cached {
                changed.remove(key);
            }
        }
    }

    fn apply_brake(&mut self, id: &WorkId, report: &Report, now: Timestamp) -> Option<Slowdown> {
        let work = &mut self.work[id];
        if self.schedule.settings.brake && report.writes().next().is_some() {
            let brake = work.brake.get_or_insert_default();
            if let Some(slowdown) = brake.observe(report, now) {
                return Some(slowdown);
            }
        }

        if work
            .brake
            .as_ref()
            .is_some_and(|brake| brake.has_expired(now))
        {
            work.brake = None;
        }
        None
    }
}

/// Keeps what the next decision and the module's status need to know of this plan.
fn remember_plan(work: &mut Work, report: &Report) {
    work.failures = report.failures().cloned().collect();
    work.is_paused = report.decision.is_paused;
    work.shadow_writes = shadow_writes(&report.decision);

    work.previous_events.clear();
    for (step, _) in report.steps() {
        if let Operation::Event(event) = &step.action.operation {
            work.previous_events.push(event.clone());
        }
    }

    let decision = &report.decision;
    let has_succeeded = decision.result.is_ok() && report.failures().next().is_none();
    // The deletion of an owner takes several plans, and each must know how it was asked for.
    if has_succeeded && !decision.is_paused && !decision.input.object.is_deleting() {
        for used in &decision.input.witnessed {
            let latest = work.witnessed.get(used.key());
            if latest.map(Object::resource_version) == Some(used.resource_version()) {
                work.witnessed.remove(used.key());
            }
        }
    }

    if report.is_stale() {
        work.stale_tries += 1;
    } else {
        work.stale_tries = 0;
    }
}

/// The results of the writes after which the module has said that it needs no further decision.
fn final_writes(report: &Report) -> BTreeMap<Key, Option<Object>> {
    let mut results = BTreeMap::new();
    for (step, _, after) in report.writes() {
        if step.action.is_final && after.as_ref().is_some_and(|own| step.went_as_foreseen(own)) {
            results.insert(step.action.target.clone(), after.clone());
        }
    }
    results
}

fn shadow_writes(decision: &Decision) -> Option<String> {
    if !decision.input.module.is_shadow() {
        return None;
    }

    let mut writes = Vec::new();
    for step in decision.steps() {
        if matches!(step.forecast, Forecast::Changes { .. }) {
            writes.push(step.action.to_string());
        }
    }
    if writes.is_empty() {
        return None;
    }
    Some(writes.join(", "))
}

fn requeue_after(decision: &Decision) -> Option<Duration> {
    let planned = decision.result.as_ref().ok()?;
    Some(planned.requeue?.max(SHORTEST_REQUEUE))
}
