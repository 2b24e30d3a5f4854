//! Answers an AdmissionReview. It writes nothing to the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use axum::body::Bytes;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout};
use trimtab_admission::{Endpoint, Phase, TIMEOUT};
use trimtab_engine::{Incoming, Reviewer, Verdict};
use trimtab_kube::Clusters;
use trimtab_model::{Key, Object, Request, Verb};
use trimtab_sandbox::MAX_REVIEWS;

use super::probe::REACHED;
use crate::MANAGER;
use crate::metrics::ReviewMetrics;

/// The host gives up a little before the server does, so that it can say why.
const DEADLINE: Duration = TIMEOUT.saturating_sub(Duration::from_secs(1));
/// One module that spins leaves the others half of the places.
const PLACES_PER_MODULE: usize = MAX_REVIEWS / 2;
const CONCURRENT_READS: usize = 16;

/// What the host's loop knows, as of its last turn.
#[derive(Clone)]
pub struct Desk {
    pub reviewer: Reviewer,
    pub clusters: Arc<Clusters>,
    /// Whether the host knows yet which modules there are.
    pub has_module_list: bool,
    /// The modules that should run, and do not.
    pub absent: BTreeMap<String, Absence>,
}

/// Why a module cannot review.
#[derive(Clone, Copy, PartialEq)]
pub enum Absence {
    Loading,
    Broken,
}

pub struct Reviews {
    desks: watch::Receiver<Option<Desk>>,
    places: Arc<Semaphore>,
    places_by_module: Mutex<BTreeMap<String, Arc<Semaphore>>>,
    metrics: ReviewMetrics,
}

impl Reviews {
    pub fn new(desks: watch::Receiver<Option<Desk>>, metrics: ReviewMetrics) -> Self {
        Self {
            desks,
            places: Arc::new(Semaphore::new(MAX_REVIEWS)),
            places_by_module: Mutex::default(),
            metrics,
        }
    }

    /// The AdmissionReview that answers the one in `body`.
    pub async fn answer(&self, endpoint: Endpoint, body: Bytes) -> Result<Value> {
        let start = Instant::now();
        let mut review: Value = serde_json::from_slice(&body).context("the body is not JSON")?;
        drop(body);
        let request = review.get_mut("request").filter(|own| own.is_object());
        let request = request.context("the body is no AdmissionReview")?.take();
        let uid = request["uid"].clone();

        let mut response = match endpoint {
            Endpoint::Probe => denial(REACHED),
            Endpoint::Review {
                module,
                phase,
                has_native,
            } => {
                let sender = sender_of(&request);
                let review = self.review(&module, phase, incoming(request)?);
                let late = |_| anyhow!("{module} has given no verdict in {DEADLINE:?}");
                match timeout(DEADLINE, review).await.map_err(late).flatten() {
                    Ok(Some(mut verdict)) => {
                        if has_native {
                            drop_native_warnings(&mut verdict);
                        }
                        let (response, result) = respond(&verdict, &sender);
                        self.metrics
                            .record(&verdict.module().name, phase, result, start.elapsed());
                        response
                    }
                    Ok(None) => json!({"allowed": true}),
                    Err(error) => {
                        tracing::warn!("a review has not been answered: {error:#}");
                        self.metrics.record_unanswered();
                        return Err(error);
                    }
                }
            }
        };
        response["uid"] = uid;
        Ok(
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
        )
    }

    /// None if the module is not asked about the object, or no longer runs.
    async fn review(
        &self,
        module: &str,
        phase: Phase,
        incoming: Incoming,
    ) -> Result<Option<Verdict>> {
        let incoming = Arc::new(incoming);
        let mut desks = self.desks.clone();
        let mut desk = desk_for(&mut desks, module).await?;
        let mut confirmed = BTreeSet::new();
        loop {
            if desk.reviewer.module_for(module, &incoming).is_none() {
                return Ok(None);
            }
            let Some(verdict) = self.in_sandbox(&desk, module, phase, &incoming).await? else {
                return Ok(None);
            };
            if verdict.doubts.has_unlisted_kind {
                desks.changed().await?;
                desk = desk_for(&mut desks, module).await?;
                confirmed.clear();
                continue;
            }

            let doubted = &doubted_keys(&verdict) - &confirmed;
            let mut has_learnt = false;
            for (key, object) in read(&desk.clusters, &doubted).await? {
                has_learnt |= object.is_some() || verdict.doubts.partial.contains(&key);
                desk.reviewer.learn(&key, object);
            }
            if !has_learnt {
                return Ok(Some(verdict));
            }
            confirmed.extend(doubted);
        }
    }

    async fn in_sandbox(
        &self,
        desk: &Desk,
        module: &str,
        phase: Phase,
        incoming: &Arc<Incoming>,
    ) -> Result<Option<Verdict>> {
        let own = self.places_of(module).acquire_owned().await?;
        let place = self.places.clone().acquire_owned().await?;
        let (reviewer, module, incoming) =
            (desk.reviewer.clone(), module.to_owned(), incoming.clone());
        let review = tokio::task::spawn_blocking(move || {
            // A call goes on after its deadline, and holds its place until it ends.
            let _places = (own, place);
            match phase {
                Phase::Mutate => reviewer.mutate(&module, &incoming, Timestamp::now()),
                Phase::Validate => reviewer.validate(&module, &incoming, Timestamp::now()),
            }
        });
        Ok(review.await?)
    }

    fn places_of(&self, module: &str) -> Arc<Semaphore> {
        let mut all = self
            .places_by_module
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let new = || Arc::new(Semaphore::new(PLACES_PER_MODULE));
        all.entry(module.into()).or_insert_with(new).clone()
    }
}

/// Waits while `module` is being loaded, so that a host that starts skips no policy.
async fn desk_for(desks: &mut watch::Receiver<Option<Desk>>, module: &str) -> Result<Desk> {
    let can_answer = |desk: &Option<Desk>| {
        desk.as_ref().is_some_and(|own| {
            own.has_module_list && own.absent.get(module) != Some(&Absence::Loading)
        })
    };
    let desk = desks.wait_for(can_answer).await?.clone();
    let desk = desk.expect("it can answer");
    if desk.absent.contains_key(module) {
        bail!("{module} cannot be loaded; its status says why");
    }
    Ok(desk)
}

fn incoming(mut request: Value) -> Result<Incoming> {
    let fields = request.as_object_mut().expect("it is a map");
    fields.remove("uid");
    let object = fields.remove("object").unwrap_or_default();
    let old = fields.remove("oldObject").filter(|own| !own.is_null());
    let old = old
        .map(|own| Object::new("", own))
        .transpose()
        .context("its oldObject")?;
    Incoming::new(request, object, old).context("its object")
}

fn sender_of(request: &Value) -> String {
    let operation = request["operation"].as_str().unwrap_or_default();
    let user = request["userInfo"]["username"].as_str().unwrap_or_default();
    format!("{operation} by {user}")
}

/// A watch lags, and one `kubectl apply` may create an object just after what it needs.
fn doubted_keys(verdict: &Verdict) -> BTreeSet<Key> {
    let objects_to_it = !verdict.violations.is_empty() || verdict.failure.is_some();
    let matters = |key: &&Key| objects_to_it || key.kind.is("", "Namespace");
    let missing = verdict.doubts.missing.iter().filter(matters);
    missing.chain(&verdict.doubts.partial).cloned().collect()
}

async fn read(clusters: &Clusters, keys: &BTreeSet<Key>) -> Result<Vec<(Key, Option<Object>)>> {
    let get = |key: Key| async move {
        let reply = clusters
            .send(&Request::new(MANAGER, key.clone(), Verb::Get))
            .await;
        let object = reply.with_context(|| format!("cannot read {key}"))?;
        Ok((key, object))
    };
    let replies = futures::stream::iter(keys.clone()).map(get);
    replies
        .buffer_unordered(CONCURRENT_READS)
        .try_collect()
        .await
}

/// The server has warned of these already. A refusal of theirs stays, for the moment in which a policy is replaced.
fn drop_native_warnings(verdict: &mut Verdict) {
    if verdict.violations.is_empty() {
        return;
    }
    for route in trimtab_admission::routes(verdict.module(), &verdict.decision.catalog) {
        if route.obstacle.is_none() && !route.refuses {
            verdict.violations.retain(|own| own.rule != route.rule);
        }
    }
}

fn denial(message: &str) -> Value {
    json!({"allowed": false, "status": {"code": 403, "reason": "Forbidden", "message": message}})
}

/// The AdmissionResponse, and the result for the metrics.
fn respond(verdict: &Verdict, sender: &str) -> (Value, &'static str) {
    let (module, object) = (&verdict.module().name, verdict.decision.input.object.key());
    let (refusal, warnings) = (verdict.refusal(), verdict.warnings());
    let result = match &refusal {
        _ if verdict.failure.is_some() => "failed",
        Some(_) => "refused",
        None if !verdict.patch.is_empty() => "changed",
        None if !warnings.is_empty() => "warned",
        None => "allowed",
    };
    if let Some(cause) = &verdict.failure {
        tracing::warn!(%module, %object, "the review of a {sender} has failed: {cause}");
    }

    // The sender is often a controller, which shows its warnings to nobody.
    for cause in &verdict.withheld {
        tracing::warn!(%module, %object, "in a {sender}, {cause}");
    }

    let mut response = json!({"allowed": true});
    if verdict.module().is_shadow() {
        if let Some(cause) = refusal {
            tracing::info!(%module, %object, "it would refuse a {sender}: {cause}");
            response["auditAnnotations"] = json!({"would-refuse": cause});
        }
        return (response, result);
    }
    if let Some(cause) = refusal {
        tracing::info!(%module, %object, "it refuses a {sender}: {cause}");
        response = denial(&cause);
    } else if !verdict.patch.is_empty() {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = BASE64_STANDARD
            .encode(json!(verdict.patch).to_string())
            .into();
    }
    response["warnings"] = warnings.into();
    (response, result)
}
