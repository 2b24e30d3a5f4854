//! A ReconcileModule's status.
//!
//! Each replica keeps its own entry in `replicas`, and works the rest out from all the entries. So whichever
//! writes last writes the same. It holds no counter or time that moves by itself: a quiet cluster gets no write.

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;
use trimtab_api::OnRemoval;
use trimtab_engine::Census;
use trimtab_kube::Outage;
use trimtab_model::{Guard, Key, RefusalKind, Request, Verb, text};

use super::removal::Hold;
use super::roster::Seat;
use super::{Host, MANAGER, Message};

/// How many objects a list in the status names.
const SHOWN: usize = 10;

fn without_nulls(mut value: Value) -> Value {
    value
        .as_object_mut()
        .into_iter()
        .for_each(|map| map.retain(|_, inner| !inner.is_null() && *inner != json!([])));
    value
}

fn about((key, text): &(Key, String)) -> String {
    text::shorten(format!("{key}: {text}"), 1200)
}

/// Whether it runs as its spec asks, with a reason and a message.
fn readiness(
    seat: &Seat,
    census: &Census,
    outage: Option<&Outage>,
) -> (bool, &'static str, String) {
    match (seat.removal(), &seat.problem, &seat.running) {
        (Some(OnRemoval::Hold), ..) => (false, "HoldingObjects", "objects still carry its finalizer, and status.held names them; set spec.onRemoval to cleanUp to have it clean up after them, or to release to take the finalizer off".into()),
        (Some(_), ..) => (false, "Removing", "its finalizer is being taken off the objects in status.held".into()),
        _ if seat.is_suspended() => (false, "Suspended", "it is suspended".into()),
        (_, Some((reason, cause)), Some(old)) => (false, reason, format!("{cause}; {} keeps running", old.loaded.digest)),
        (_, Some((reason, cause)), None) => (false, reason, cause.clone()),
        (_, None, running) => match (outage, running) {
            (Some(outage), _) => (false, "CannotList", format!("cannot watch {}: {}", outage.watch, outage.cause)),
            (None, Some(running)) if census.filled && running.module.shadow => (true, "Shadowing", "it decides, and writes nothing".into()),
            (None, Some(_)) if census.filled => (true, "Running", "it is running".into()),
            _ => (false, "Starting", "its caches are being filled".into()),
        },
    }
}

fn entry(name: &str, seat: &Seat, census: &Census, outage: Option<&Outage>) -> Value {
    let (ready, reason, message) = readiness(seat, census, outage);
    without_nulls(json!({
        "name": name, "observedGeneration": seat.generation(), "digest": seat.in_engine.as_ref().map(|module| &module.digest),
        "ready": ready, "reason": reason, "message": message,
        "objects": census.objects, "failing": census.failing.len(), "wouldChange": census.would_change.len(),
        "error": census.failing.first().map(about), "slowed": census.slowed.first().map(about),
        "missing": (!census.missing.is_empty()).then(|| text::shorten(census.missing.join("; "), 1200)),
        "changes": Vec::from_iter(census.would_change.iter().take(SHOWN).map(about)),
    }))
}

/// The whole status, from the replicas' entries and the status that was.
fn whole(old: &Value, entries: Vec<Value>, seat: &Seat) -> Value {
    let sum = |field: &str| {
        entries
            .iter()
            .filter_map(|entry| entry[field].as_u64())
            .sum::<u64>()
    };
    let first = |field: &str| entries.iter().find_map(|entry| entry.get(field));
    let worst = entries
        .iter()
        .min_by_key(|entry| (entry["observedGeneration"].as_i64(), entry["ready"] == true))
        .unwrap_or(&Value::Null);
    let condition = |kind: &str, holds: bool, reason: &Value, message: &Value| {
        let status = if holds { "True" } else { "False" };
        let before = old["conditions"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|own| own["type"] == kind && own["status"] == status);
        let since = before.map_or_else(
            || json!(format!("{:.0}", Timestamp::now())),
            |own| own["lastTransitionTime"].clone(),
        );
        json!({"type": kind, "status": status, "reason": reason, "message": message, "observedGeneration": worst["observedGeneration"], "lastTransitionTime": since})
    };
    let degraded = match (first("error"), first("slowed"), first("missing")) {
        (Some(error), ..) => condition("Degraded", true, &json!("ObjectsFailing"), error),
        (_, Some(complaint), _) => condition("Degraded", true, &json!("Rewriting"), complaint),
        (.., Some(missing)) => condition("Degraded", true, &json!("ObjectsMissing"), missing),
        _ => condition(
            "Degraded",
            false,
            &json!("AsExpected"),
            &json!("no object is failing"),
        ),
    };
    let refused = seat.problem.as_ref().map(|(_, cause)| json!(cause));
    let running = seat.running.as_ref();
    let enforcing = running
        .filter(|own| !own.module.shadow && seat.problem.is_none() && seat.removal().is_none());
    let held = seat.held.as_ref().map(|held| {
        json!(Vec::from_iter(
            held.iter().take(10 * SHOWN).map(Key::to_string)
        ))
    });
    without_nulls(json!({
        "observedGeneration": worst["observedGeneration"], "digest": worst["digest"],
        "conditions": [condition("Ready", worst["ready"] == true, &worst["reason"], &worst["message"]), degraded],
        "objects": sum("objects"), "failing": sum("failing"), "wouldChange": sum("wouldChange"),
        "lastError": refused.as_ref().or(first("error")).unwrap_or(&old["lastError"]),
        "changes": Vec::from_iter(entries.iter().filter_map(|entry| entry["changes"].as_array()).flatten().take(SHOWN)),
        "held": held.as_ref().unwrap_or(&old["held"]), "heldCount": seat.held.as_ref().map_or(old["heldCount"].clone(), |held| held.len().into()),
        "finalizer": enforcing.map_or(old["finalizer"].clone(), |own| json!(Hold::of(own).map(|hold| hold.record()))),
        "runningSpec": running.filter(|_| seat.problem.is_none()).map_or(&old["runningSpec"], |own| &own.spec),
        "replicas": entries,
    }))
}

impl Host<'_> {
    /// Brings the metrics and the statuses up to date: those that have changed state, or everyone's.
    pub(super) fn report(&mut self, everyone: bool) {
        let members = self
            .shards
            .as_ref()
            .map(|shards| shards.members())
            .unwrap_or_default();
        for (name, seat) in self
            .seats
            .iter_mut()
            .filter(|(_, seat)| everyone || seat.dirty)
        {
            let census = self
                .driver
                .engine()
                .census(name, Timestamp::now())
                .unwrap_or_default();
            let uses = |outage: &&Outage| {
                seat.in_engine
                    .iter()
                    .flat_map(|module| module.manifest.scopes())
                    .any(|scope| scope.kind == outage.watch.kind)
            };
            let outage = self
                .driver
                .outages()
                .filter(|outage| outage.cause.kind != RefusalKind::Unavailable)
                .find(uses);
            self.metrics.count(name, &census);
            // `--once` says this at its end.
            for missing in census
                .missing
                .iter()
                .filter(|own| !self.args.once && !seat.missing.contains(own))
            {
                tracing::warn!(module = %name, "{missing}");
            }
            seat.missing.clone_from(&census.missing);
            let is_filling = seat.in_engine.is_some() && !census.filled && outage.is_none();
            seat.is_under_way |= seat.has_been_tried() && !is_filling;
            seat.interrupted |= outage.is_some();
            if seat.interrupted && outage.is_none() {
                seat.due.get_or_insert_with(Instant::now);
            }
            // A generation is observed once it has been answered, and a passing state is not worth a write.
            let is_answered = seat.answered == Some(seat.generation())
                || seat.is_suspended()
                || seat.removal().is_some();
            seat.dirty =
                !is_answered || seat.reporting || (!everyone && (is_filling || census.queued > 0));
            let is_early = is_filling
                && seat.resource().is_some_and(|own| {
                    own.value()["status"]["observedGeneration"] == seat.generation()
                });
            let Some(resource) = seat.resource().filter(|_| {
                !seat.dirty && !is_early && (self.shards.is_none() || !members.is_empty())
            }) else {
                continue;
            };

            let old = resource.value()["status"].take();
            let is_peer = |other: &&Value| {
                other["name"] != *self.identity
                    && other["name"]
                        .as_str()
                        .is_some_and(|name| members.contains(name))
            };
            let peers = old["replicas"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(is_peer)
                .cloned();
            let mut entries: Vec<_> = peers
                .chain([entry(&self.identity, seat, &census, outage)])
                .collect();
            entries.sort_by_key(|entry| entry["name"].to_string());
            let new = whole(&old, entries, seat);
            if new != old {
                let guard = Guard {
                    uid: Some(resource.uid().into()),
                    resource_version: Some(resource.resource_version().into()),
                    absent: false,
                };
                let patch =
                    Verb::JsonPatch(json!([{"op": "add", "path": "/status", "value": new}]));
                let request = Request {
                    status: true,
                    guard,
                    ..Request::new(MANAGER, resource.key().clone(), patch)
                };
                let (clusters, inbox, name) = (
                    self.driver.clusters().clone(),
                    self.inbox.0.clone(),
                    name.clone(),
                );
                seat.reporting = true;
                tokio::spawn(async move {
                    // If another replica was first, the next round starts from its status.
                    if let Err(refusal) = clusters.send(&request).await {
                        match refusal.kind {
                            RefusalKind::Forbidden => {
                                tracing::warn!(module = %name, "its status cannot be written: {refusal}")
                            }
                            _ => {
                                tracing::debug!(module = %name, "its status was not written: {refusal}")
                            }
                        }
                    }
                    inbox.send(Message::Reported(name)).is_ok()
                });
            }
        }
    }
}
