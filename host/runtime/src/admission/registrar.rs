//! Keeps the objects with which the API server enforces each module.
//!
//! What is needed is written before what is no longer needed is deleted, so a rule that moves between the webhook
//! and the ValidatingAdmissionPolicy holds throughout. A webhook comes to fail closed only after a probe has reached it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use trimtab_admission::{Address, KINDS, LABEL, Phase, Registration, name_for};
use trimtab_conventions::object::owner_references;
use trimtab_engine::Module;
use trimtab_kube::Clusters;
use trimtab_model::schema::Catalog;
use trimtab_model::{Guard, Key, Kind, Object, Propagation, Refusal, RefusalKind, Request, Verb};

use super::probe;
use crate::MANAGER;

/// The server compiles changed policies once a second.
const SETTLING: Duration = Duration::from_millis(1500);
const RETRY: Duration = Duration::from_secs(3);
/// How long the result of a probe stands for other modules too.
const PROOF_LIFE: Duration = Duration::from_secs(2);

/// What the cluster is to hold for one module's name.
#[derive(Clone, Default)]
pub struct Want {
    /// The module, and then its canaries. With none, nothing.
    pub family: Vec<Arc<Module>>,
    /// The uid of its ReconcileModule, with which the objects are collected.
    pub owner: Option<String>,
    pub catalog: Catalog,
}

impl Want {
    /// No object, for the module whose ReconcileModule has the uid `owner`.
    pub fn nothing(owner: Option<String>) -> Self {
        Self {
            owner,
            ..Self::default()
        }
    }
}

impl PartialEq for Want {
    fn eq(&self, other: &Self) -> bool {
        let modules = self.family.iter().map(Arc::as_ptr);
        self.owner == other.owner && modules.eq(other.family.iter().map(Arc::as_ptr))
    }
}

/// How far the server enforces a module.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// Wholly. The text says why the webhook serves rules that the server could.
    Enforced(Option<String>),
    /// It needs the webhook, which the server cannot reach.
    Unreachable(String),
    /// Its objects cannot be written, or it needs a webhook that this host lacks.
    Failed(String),
}

/// The `caBundle`, or why there is none. None until that is known.
type Bundle = watch::Receiver<Option<Result<String, String>>>;

pub struct Site {
    pub host_namespace: String,
    pub is_exempt: bool,
    /// None if the host serves no webhook.
    pub served: Option<(Address, Bundle)>,
}

pub struct Registrar {
    clusters: Clusters,
    site: Site,
    /// The last body that it has applied to each object, with the uid and the generation that came of it.
    applied: BTreeMap<Key, (Value, String, Option<i64>)>,
    last_probe: Option<(Instant, Result<(), Refusal>)>,
    has_changed_any: bool,
}

/// A module's objects that exist, and have not been found to be wanted.
type Stored = BTreeMap<Key, Object>;

fn key_of(body: &Value) -> Key {
    Object::key_of("", body).expect("it has a name")
}

fn has_owner(object: &Object) -> bool {
    owner_references(&object.value()).next().is_some()
}

impl Registrar {
    pub fn new(clusters: Clusters, site: Site) -> Self {
        Self {
            clusters,
            site,
            applied: BTreeMap::new(),
            last_probe: None,
            has_changed_any: false,
        }
    }

    /// Follows `wants` for ever. Once in each `period` it also repairs what someone has changed.
    pub async fn run(
        mut self,
        mut wants: watch::Receiver<BTreeMap<String, Want>>,
        reports: watch::Sender<BTreeMap<String, (Want, Standing)>>,
        period: Duration,
    ) {
        let mut bundle = self.site.served.as_ref().map(|(_, bundle)| bundle.clone());
        let mut repair_at = Instant::now() + period;
        loop {
            let wanted = wants.borrow_and_update().clone();
            let mut standings = reports.borrow().clone();
            standings.retain(|name, (want, _)| wanted.get(name) == Some(want));
            let is_repair = Instant::now() >= repair_at;
            let is_due = |name: &String, want: &Want| match standings.get(name) {
                Some((_, Standing::Enforced(_))) => is_repair && !want.family.is_empty(),
                _ => true,
            };
            let due = Vec::from_iter(wanted.iter().filter(|(name, want)| is_due(name, want)));
            if is_repair {
                repair_at = Instant::now() + period;
            }
            // An exception that ends must leave the ValidatingAdmissionPolicy.
            if let Some(wait) = time_to_next_expiry(&wanted) {
                repair_at = repair_at.min(Instant::now() + wait);
            }

            for (name, standing) in self.round(&due).await {
                if standings.get(&name).is_none_or(|(_, old)| *old != standing) {
                    log(&name, &standing);
                }
                standings.insert(name.clone(), (wanted[&name].clone(), standing));
            }
            let is_done =
                |(_, standing): &(Want, Standing)| matches!(standing, Standing::Enforced(_));
            let mut wake_at = repair_at;
            if !standings.values().all(is_done) {
                wake_at = wake_at.min(Instant::now() + RETRY);
            }
            reports.send_replace(standings);

            tokio::select! {
                Ok(()) = wants.changed() => {}
                Some(()) = async { bundle.as_mut()?.changed().await.ok() } => repair_at = Instant::now(),
                () = tokio::time::sleep_until(wake_at) => {}
            }
        }
    }

    async fn round(&mut self, due: &[(&String, &Want)]) -> Vec<(String, Standing)> {
        let mut results = Vec::new();
        for (name, want) in due {
            results.push((name.to_string(), self.register(name, want).await));
        }
        if std::mem::take(&mut self.has_changed_any) {
            sleep(SETTLING).await;
        }

        let mut standings = Vec::new();
        for (name, mut result) in results {
            if let Ok((Standing::Enforced(_), unwanted)) = &result
                && let Err(refusal) = self.delete(unwanted).await
            {
                result = Err(refusal);
            }
            let failed = |refusal: Refusal| Standing::Failed(refusal.to_string());
            standings.push((name, result.map_or_else(failed, |(standing, _)| standing)));
        }
        standings
    }

    /// Writes what `want` needs, and gives the objects that it does not.
    async fn register(&mut self, name: &str, want: &Want) -> Result<(Standing, Stored), Refusal> {
        let mut stored = self.stored(name).await?;
        // A module from `-m` may have the name of one that is installed.
        if want.owner.is_none() && stored.values().any(has_owner) {
            if want.family.is_empty() {
                return Ok((Standing::Enforced(None), Stored::new()));
            }
            let cause = format!(
                "the ReconcileModule {name} has admission already; give this module another name"
            );
            return Err(RefusalKind::Conflict.because(cause));
        }
        let Some((module, canaries)) = want.family.split_first() else {
            return Ok((Standing::Enforced(None), stored));
        };
        let exempt = Some(self.site.host_namespace.clone()).filter(|_| self.site.is_exempt);
        let registration = Registration::new(module, canaries, &want.catalog, exempt.as_deref());
        let owned = |mut body: Value| {
            if let Some(uid) = &want.owner {
                let owner = json!({"apiVersion": trimtab_api::API_VERSION, "kind": "ReconcileModule", "name": name, "uid": uid});
                body["metadata"]["ownerReferences"] = json!([owner]);
            }
            body
        };

        let mut native = registration
            .native(Timestamp::now())
            .map(|both| both.map(owned));
        let mut note = None;
        if let Some([policy, _]) = &native
            && let Some(refusal) = self.refusal_of(policy, &stored).await?
        {
            note = Some(format!(
                "the server does not take its ValidatingAdmissionPolicy: {refusal}"
            ));
            native = None;
        }

        let mut standing = Standing::Enforced(note.clone());
        if registration.needs_webhook(native.is_some()) {
            let obstacle =
                self.register_webhooks(&registration, native.is_some(), &owned, &mut stored);
            standing = obstacle.await?.unwrap_or(standing);
            if let (Standing::Failed(cause), Some(note)) = (&mut standing, note) {
                cause.push_str(&format!("; {note}"));
            }
        }
        for body in native.into_iter().flatten() {
            self.apply(body, &mut stored).await?;
        }
        Ok((standing, stored))
    }

    /// Gives what keeps the webhooks from working, if anything does.
    async fn register_webhooks(
        &mut self,
        registration: &Registration<'_>,
        has_native: bool,
        owned: &(dyn Fn(Value) -> Value + Sync),
        stored: &mut Stored,
    ) -> Result<Option<Standing>, Refusal> {
        let Some((address, mut bundle)) = self.site.served.clone() else {
            let cause = "it needs the webhook, which this host does not serve; apply what `trimtab manifests -m` \
                prints for it, or outside a cluster give --admission-listen and --admission-url";
            return Ok(Some(Standing::Failed(cause.into())));
        };
        let bundle = bundle
            .wait_for(Option::is_some)
            .await
            .map(|own| own.clone());
        let ca_bundle = match bundle.ok().flatten() {
            Some(Ok(ca_bundle)) => ca_bundle,
            Some(Err(cause)) => return Ok(Some(Standing::Failed(format!("the webhook: {cause}")))),
            None => return Err(RefusalKind::Unavailable.because("the host is stopping")),
        };

        let mut obstacle = None;
        for phase in [Phase::Mutate, Phase::Validate] {
            let Some(body) = registration.webhook(phase, has_native, &address, &ca_bundle) else {
                continue;
            };
            let mut body = owned(body);
            let old = stored.get(&key_of(&body));
            let is_reached = matches!(self.last_probe, Some((_, Ok(()))));
            // One that fails closed at this address was proved before. To open it would skip the policy.
            let was_closed = old.is_some_and(|old| is_closed_at(&old.value(), &body));
            if !(is_reached && (was_closed || self.is_current(&body, old)))
                && let Err(refusal) = self.probe(&address, &ca_bundle).await
            {
                let mut cause = format!("the server cannot reach the webhook: {refusal}");
                if !was_closed {
                    body["webhooks"][0]["failurePolicy"] = "Ignore".into();
                    cause.push_str("; until it can, it lets those requests through");
                }
                obstacle = Some(Standing::Unreachable(cause));
            }
            self.apply(body, stored).await?;
        }
        Ok(obstacle)
    }

    async fn probe(&mut self, address: &Address, ca_bundle: &str) -> Result<(), Refusal> {
        if let Some((at, result)) = &self.last_probe
            && at.elapsed() < PROOF_LIFE
        {
            return result.clone();
        }
        let result = probe::prove(
            &self.clusters,
            address,
            &self.site.host_namespace,
            ca_bundle,
        )
        .await;
        self.last_probe = Some((Instant::now(), result.clone()));
        result
    }

    async fn stored(&self, module: &str) -> Result<Stored, Refusal> {
        let mut stored = Stored::new();
        for kind in KINDS {
            let key = Kind::new("admissionregistration.k8s.io/v1", kind).key("", &name_for(module));
            match self
                .clusters
                .send(&Request::new(MANAGER, key.clone(), Verb::Get))
                .await
            {
                // The host has no rights for a module that has never had admission.
                Err(refusal) if refusal.is_unauthorized() => {}
                reply => stored.extend(reply?.map(|object| (key, object))),
            }
        }
        Ok(stored)
    }

    fn is_current(&self, body: &Value, stored: Option<&Object>) -> bool {
        let last = self.applied.get(&key_of(body));
        stored
            .zip(last)
            .is_some_and(|(stored, (last, uid, generation))| {
                last == body && stored.uid() == uid && stored.generation() == *generation
            })
    }

    /// Why the server will not take `policy`, as when it lacks the kind or cannot compile an expression.
    async fn refusal_of(
        &self,
        policy: &Value,
        stored: &Stored,
    ) -> Result<Option<Refusal>, Refusal> {
        let old = stored.get(&key_of(policy));
        if self.is_current(policy, old) {
            return Ok(None);
        }
        let mut request = write_of(policy, old);
        request.dry_run = true;
        match self.clusters.send(&request).await {
            Err(refusal) if refusal.kind == RefusalKind::Unavailable => Err(refusal),
            reply => Ok(reply.err()),
        }
    }

    /// Writes `body` if the server lacks it, and takes its object out of `stored`.
    async fn apply(&mut self, body: Value, stored: &mut Stored) -> Result<(), Refusal> {
        let key = key_of(&body);
        let old = stored.remove(&key);
        if old.as_ref().is_some_and(|old| old.label(LABEL).is_none()) {
            let cause = format!(
                "{key} exists, and lacks the label {LABEL}; delete it, or rename the module"
            );
            return Err(RefusalKind::Conflict.because(cause));
        }
        if self.is_current(&body, old.as_ref()) {
            return Ok(());
        }
        if let Some(new) = self.clusters.send(&write_of(&body, old.as_ref())).await? {
            self.has_changed_any |= old.is_none_or(|old| old.generation() != new.generation());
            self.applied
                .insert(key, (body, new.uid().into(), new.generation()));
        }
        Ok(())
    }

    async fn delete(&mut self, unwanted: &Stored) -> Result<(), Refusal> {
        // The keys of bindings sort after those of policies.
        for object in unwanted
            .values()
            .rev()
            .filter(|own| own.label(LABEL).is_some())
        {
            let delete = Verb::Delete(Propagation::Background);
            let mut request = Request::new(MANAGER, object.key().clone(), delete);
            request.guard = Guard::unchanged(object);
            self.clusters.send(&request).await?;
            self.applied.remove(object.key());
        }
        Ok(())
    }
}

/// An object that exists is patched. An apply would leave what someone has added, such as a condition that is never met.
fn write_of(body: &Value, old: Option<&Object>) -> Request {
    let Some(old) = old else {
        let apply = Verb::Apply {
            body: body.clone(),
            force: true,
        };
        return Request::new(MANAGER, key_of(body), apply);
    };
    let mut operations = Vec::new();
    for path in ["/spec", "/webhooks", "/metadata/ownerReferences"] {
        operations.extend(
            body.pointer(path)
                .map(|value| json!({"op": "add", "path": path, "value": value})),
        );
    }
    let mut request = Request::new(MANAGER, key_of(body), Verb::JsonPatch(operations.into()));
    request.guard.uid = Some(old.uid().into());
    request
}

/// Whether `old` fails closed, and calls the same host as `new`.
fn is_closed_at(old: &Value, new: &Value) -> bool {
    let place = |configuration: &Value| {
        let client = &configuration["webhooks"][0]["clientConfig"];
        let base = client["url"]
            .as_str()
            .and_then(|url| url.rsplitn(3, '/').nth(2));
        json!([
            base,
            client["service"]["namespace"],
            client["service"]["port"]
        ])
    };
    old["webhooks"][0]["failurePolicy"] == "Fail" && place(old) == place(new)
}

fn time_to_next_expiry(wants: &BTreeMap<String, Want>) -> Option<Duration> {
    let now = Timestamp::now();
    let modules = wants.values().flat_map(|want| &want.family);
    let ends = modules
        .flat_map(|own| &own.exceptions)
        .filter_map(|own| own.until);
    let next = ends.filter(|until| *until > now).min()?;
    Some(next.duration_since(now).unsigned_abs())
}

fn log(module: &str, standing: &Standing) {
    match standing {
        Standing::Enforced(None) => tracing::debug!(%module, "admission is as its spec asks"),
        Standing::Enforced(Some(note)) => {
            tracing::warn!(%module, "the webhook serves all its rules, since {note}")
        }
        Standing::Unreachable(cause) | Standing::Failed(cause) => {
            tracing::error!(%module, "admission: {cause}")
        }
    }
}
