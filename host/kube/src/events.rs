//! Counts a repeated Event on the first one, as Kubernetes' own controllers do.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;
use trimtab_model::{Key, Refusal, Request, Verb, text};

/// The server keeps an Event for an hour. One that is older than this gets a successor.
const MEMORY: Duration = Duration::from_secs(600);
const MAX_REMEMBERED: usize = 4096;
/// A limit on Events is logged at most this often.
const WARNING_PERIOD: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Events {
    /// By a digest of what it says, each Event's key, its count and when it was created.
    created: HashMap<String, (Key, u32, Instant)>,
    last_warning: Option<Instant>,
}

impl Events {
    /// The request to send for `request`: itself, unless it creates an Event that was created lately.
    pub fn fold(&mut self, request: Request) -> Request {
        let (Verb::Create(body), true) = (&request.verb, request.target.kind.is("", "Event"))
        else {
            return request;
        };
        let same = json!([
            request.target.kind.cluster,
            body["involvedObject"],
            body["source"],
            body["type"],
            body["reason"],
            body["message"]
        ]);
        if self.created.len() >= MAX_REMEMBERED {
            self.created.clear();
        }
        let first = || (request.target.clone(), 0, Instant::now());
        let seen = self
            .created
            .entry(text::digest(same.to_string()))
            .or_insert_with(first);
        if seen.2.elapsed() > MEMORY {
            *seen = first();
        }
        seen.1 += 1;
        match seen {
            (_, 1, _) => request,
            (key, count, _) => {
                let patch = json!({"count": count, "lastTimestamp": body["lastTimestamp"]});
                Request::new(&request.manager, key.clone(), Verb::MergePatch(patch))
            }
        }
    }

    /// Forgets an Event that could not be written, so that its next time creates it.
    pub fn handle_refusal(&mut self, event: &Key, refusal: &Refusal) {
        self.created.retain(|_, (key, ..)| key != event);
        let is_recent = |time: Instant| time.elapsed() < WARNING_PERIOD;
        if refusal.is_overload && !self.last_warning.is_some_and(is_recent) {
            self.last_warning = Some(Instant::now());
            tracing::warn!("the server limits the rate of Events, so some are dropped");
        }
    }
}
