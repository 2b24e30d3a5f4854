//! What follows a plan: another decision at once, a backoff, or a rest until a timer.

use std::time::Duration;

use jiff::Timestamp;
use trimtab_model::Object;

use super::{Engine, MAX_WAKES, Phase, Trouble, WorkId};
use crate::execution::Execution;
use crate::{Forecast, Operation, Report, Step, Wake};

/// A failed guard means deciding again at once, this many times in a row. Then it backs off too.
const FREE_STALE_RETRIES: u32 = 5;
/// A failing object counts as settled after this many tries. The second lets its module report the first.
const TRIES_TO_SETTLE: u32 = 3;
/// A module that asks to be called again at once waits this long.
const SHORTEST_REQUEUE: Duration = Duration::from_millis(100);

impl Engine {
    pub(super) fn finish(&mut self, id: WorkId, execution: Execution, now: Timestamp) {
        self.schedule.finished(&id);
        let Execution {
            decision,
            outcomes,
            written,
            ..
        } = execution;
        let mut report = Report {
            decision: decision.clone(),
            outcomes,
            retry_in: None,
            slowed: None,
        };
        let (module, work) = (&decision.input.module, &mut self.work[&id]);
        work.phase = Phase::Idle;
        work.failures = report.failures().cloned().collect();
        let event = |step: &Step| {
            if let Operation::Event(event) = &step.action.operation {
                Some(event.clone())
            } else {
                None
            }
        };
        work.previous_events = report.steps().filter_map(|(step, _)| event(step)).collect();
        work.stale = if report.is_stale() { work.stale + 1 } else { 0 };
        let wanted = decision
            .steps()
            .iter()
            .filter(|step| module.shadow && matches!(step.forecast, Forecast::Changes { .. }));
        work.wanted = wanted
            .map(|step| step.action.to_string())
            .reduce(|all, next| format!("{all}, {next}"));
        let mut changed = std::mem::take(&mut work.changed);

        let mut timer = module.manifest.resync.map(|period| (period, Wake::Resync));
        match report.problem() {
            Some(_) if (1..=FREE_STALE_RETRIES).contains(&work.stale) => {
                work.woken.push(Wake::Retry)
            }
            Some(message) => {
                work.failed += 1;
                let retry = decision
                    .result
                    .as_ref()
                    .err()
                    .is_none_or(|fault| fault.retry);
                report.retry_in = retry.then(|| self.schedule.backoff(work.failed));
                timer = report.retry_in.map(|wait| (wait, Wake::Retry)).or(timer);
                let (module, settled) = (
                    module.name.clone(),
                    !retry || work.failed >= TRIES_TO_SETTLE,
                );
                self.troubles.insert(
                    id.clone(),
                    Trouble {
                        module,
                        object: id.key.clone(),
                        message,
                        settled,
                    },
                );
                // Someone else's change may be the cure, and ends the wait. The plan's own writes do not.
                let version = |object: Option<&Object>| {
                    object.map(|object| object.resource_version().to_owned())
                };
                let objects = self.cache.objects();
                changed.retain(|key| {
                    written
                        .get(key)
                        .is_none_or(|own| version(own.as_ref()) != version(objects.get(key)))
                });
            }
            None => {
                work.failed = 0;
                self.troubles.remove(&id);
                let requeue = decision
                    .result
                    .as_ref()
                    .ok()
                    .and_then(|planned| planned.requeue);
                let requeue = requeue.map(|wait| (wait.max(SHORTEST_REQUEUE), Wake::Requeue));
                timer = timer
                    .into_iter()
                    .chain(requeue)
                    .min_by_key(|(wait, _)| *wait);
            }
        }
        work.woken
            .extend(changed.into_iter().take(MAX_WAKES).map(Wake::Changed));

        let writes = self.schedule.settings.brake && report.writes().next().is_some();
        let pause = writes
            .then(|| work.brake.get_or_insert_default().observe(&report, now))
            .flatten();
        if let Some((pause, complaint)) = pause {
            (timer, report.slowed) = (Some((pause, Wake::Retry)), Some(complaint));
        } else if work.brake.as_ref().is_some_and(|brake| brake.is_over(now)) {
            work.brake = None;
        }
        if report.slowed.is_none() && !work.woken.is_empty() {
            self.enqueue(id);
        } else if let Some((wait, cause)) = timer {
            work.timer = Some(cause);
            self.schedule.set_timer(&id, now, wait);
        }
        self.reports.push_back(report);
    }
}
