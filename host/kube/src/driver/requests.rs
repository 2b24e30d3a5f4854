//! Sends the engine's requests, at the write rate and within this replica's lease.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use trimtab_engine::{Decision, WorkId};
use trimtab_model::{Key, Refusal, RefusalKind, Request, Verb};

use super::{Done, Driver, Fence};
use crate::{Answer, Api};

/// A request that takes longer no longer counts among the plans that its module may have under way.
const STALL: Duration = Duration::from_millis(150);

impl<A: Api> Driver<A> {
    pub(super) fn send(&mut self, id: WorkId, request: Request) {
        let clusters = self.clusters.clone();
        let request = match &mut self.events {
            Some(events) => events.fold(request),
            None => request,
        };
        let turn = match request.verb {
            Verb::Get => Instant::now(),
            _ => self.throttle.turn(Instant::now()),
        };
        let fence = self.options.fence.clone();
        let decision = self.engine.decision(&id).cloned();
        let stalls = self.stalls.0.clone();

        self.tasks.spawn(async move {
            if turn > Instant::now() {
                tokio::time::sleep_until(turn).await;
            }
            let answer = {
                let mut sent = pin!(send_within_lease(&*clusters, &request, fence, decision));
                match tokio::time::timeout(STALL, &mut sent).await {
                    Ok(answer) => answer,
                    Err(_) => {
                        let _ = stalls.send(id.clone());
                        sent.await
                    }
                }
            };
            Done::Reply(id, request.target, Box::new(answer))
        });
    }

    pub(super) fn handle_answer(&mut self, id: WorkId, target: &Key, answer: Answer) {
        let Answer { reply, warnings } = answer;
        if let Err(refusal) = &reply {
            self.handle_refusal(target, refusal);
        }
        if let Ok(Some(object)) = &reply
            && self
                .engine
                .watches()
                .any(|(_, watch)| watch.matches(object))
        {
            self.retention.rules().pin(object);
        }
        self.engine.handle_warnings(&id, &warnings);
        self.engine.handle_reply(id, reply, self.now());
    }

    /// Events have limits of their own, such as EventRateLimit's, which say nothing about other writes.
    fn handle_refusal(&mut self, target: &Key, refusal: &Refusal) {
        if target.kind.is("", "Event") || target.kind.is("events.k8s.io", "Event") {
            if let Some(events) = &mut self.events {
                events.handle_refusal(target, refusal);
            }
        } else if refusal.is_overload
            && let Some(wait) = refusal.retry_after
            && self.throttle.pause(Instant::now(), wait)
        {
            tracing::warn!("the server has too many requests, so all writes pause for {wait:?}");
        }
    }
}

/// Sends `request`, unless this replica's lease for its decision has run out or does so meanwhile.
async fn send_within_lease(
    api: &impl Api,
    request: &Request,
    fence: Option<Fence>,
    decision: Option<Arc<Decision>>,
) -> Answer {
    let (Some(fence), Some(decision)) = (fence, decision) else {
        return api.send(request).await;
    };
    // This is asked last of all, so that a process that was frozen finds its lease gone.
    let deadline = fence(
        decision.input.module.stable_name(),
        decision.input.object.key(),
    );
    let expired =
        || Err(RefusalKind::Unavailable.because("this replica's lease has run out")).into();
    match deadline {
        Some(end) if end > Instant::now() => tokio::select! {
            biased;
            () = tokio::time::sleep_until(end) => expired(),
            answer = api.send(request) => answer,
        },
        _ => expired(),
    }
}
