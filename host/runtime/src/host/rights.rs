//! Notices that a running module has lost a right, or has it back.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;
use trimtab_engine::Report;
use trimtab_model::{Refusal, RefusalKind};

use super::{Done, Host};
use crate::rights::Lack;

/// How often the host asks while something is missing, or may be.
const PERIOD_IN_DOUBT: Duration = Duration::from_secs(4);

/// Whether a write has failed for lack of a right.
pub(super) fn was_refused(report: &Report) -> bool {
    let mut messages = report.failures().map(|own| own.message.as_str());
    messages.any(|message| RefusalKind::Forbidden.because(message).is_unauthorized())
}

impl Host {
    /// Asks about each module's writes once in a watch period, and about all its rights if the server has refused one.
    pub(super) fn review_rights(&mut self) {
        let outages = self.driver.outages();
        let refused =
            outages.filter(|own| own.cause.is_unauthorized() && own.watch.kind.cluster.is_empty());
        let refused = BTreeSet::from_iter(refused.map(|own| &own.watch.kind));
        for (name, state) in &mut self.modules {
            // A given module has no status to say it in.
            let Some(running) = state.running.as_ref().filter(|own| !own.spec.is_null()) else {
                continue;
            };
            let mut scopes = running.module.manifest.scopes();
            let is_in_doubt = state.lack.is_some() || scopes.any(|own| refused.contains(&own.kind));
            let period = if is_in_doubt {
                PERIOD_IN_DOUBT.min(self.config.watch_period)
            } else {
                self.config.watch_period
            };
            // No time means that a review is under way.
            let Some(last) = state.rights_reviewed else {
                continue;
            };
            let is_prompted = state.was_refused && last.elapsed() > PERIOD_IN_DOUBT;
            if !is_prompted && last.elapsed() < period {
                continue;
            }
            state.rights_reviewed = None;
            state.was_refused = false;

            let module = name.clone();
            let needs = running.needs.clone();
            let host = self.own.clone();
            let clusters = self.driver.clusters().clone();
            if running.left_behind.message().is_some() {
                let module = running.module.clone();
                let left_behind = running.left_behind.clone();
                let clusters = clusters.clone();
                self.tasks.spawn(async move {
                    if left_behind.is_in_reach(&module, &clusters).await {
                        return Done::InReach(module.name.to_string());
                    }
                    Done::Other
                });
            }
            self.tasks.spawn(async move {
                let lack = if !is_in_doubt && needs.has_writes(&clusters).await {
                    Ok(None)
                } else {
                    needs.review(&host, &clusters).await
                };
                Done::Rights { module, lack }
            });
        }
    }

    pub(super) fn handle_rights(&mut self, name: &str, lack: Result<Option<Lack>, Refusal>) {
        let Some(state) = self.modules.get_mut(name) else {
            return;
        };
        // A swap since the question has brought its own answer.
        if state.rights_reviewed.is_some() {
            return;
        }
        state.rights_reviewed = Some(Instant::now());
        let Ok(lack) = lack else {
            return;
        };
        let was_blind = state.is_blind();
        state.set_lack(name, lack);
        // Its watches may be shared, and would keep other modules waiting.
        if state.is_blind() != was_blind {
            self.update_engine(name);
        }
    }
}
