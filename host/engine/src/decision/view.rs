//! What a module reads through: the snapshot, the allow-list, the limits and the record of answers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use trimtab_conventions::health::{self, Health};
use trimtab_conventions::object::is_builtin_group;
use trimtab_conventions::writers::Writer;
use trimtab_model::schema::{Catalog, KindInfo, Origin};
use trimtab_model::{Key, Kind, Object, Request};

use super::child_notes::ChildNotes;
use super::forecast::{Forecast, NeedsDryRun};
use super::forecasts::{Forecasts, Write};
use super::history::WriteHistory;
use super::module::{Fault, Input, Level, LogLine, Module};
use crate::admission::{Purpose, Review};
use crate::manifest::Manifest;
use crate::probe::{Check, Observation, ProbeResults};
use crate::query::Query;
use crate::secrets::Secrets;
use crate::snapshot::Snapshot;

/// Every answer that a decision got, misses included.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    /// The reconciled object, what `get` gave, and the actions' targets.
    pub objects: BTreeMap<Key, Option<Object>>,
    /// What `list` gave.
    pub lists: BTreeMap<Query, Vec<Object>>,
    /// What `probe` gave.
    pub probes: BTreeMap<Check, Observation>,
    /// What `changes` gave for a write to each target, in the order of the calls.
    pub changes: Vec<(Key, Vec<String>)>,
    /// What [`Decision::secrets`](super::Decision::secrets) has found.
    pub(super) secrets: OnceLock<Secrets>,
}

impl Reads {
    /// Every object that was found. One that was read in several ways comes several times.
    pub fn answers(&self) -> impl Iterator<Item = &Object> {
        let by_key = self.objects.values().flatten();
        let listed = self.lists.values().flatten();
        by_key.chain(listed)
    }
}

/// A write that was taken to change nothing, although only the server can tell.
#[derive(Clone, Debug)]
pub(crate) struct UnconfirmedNoOp {
    pub request: Request,
    /// Its target, as the decision read it.
    pub read: Object,
}

/// The cluster as one decision sees it: fixed in time, and limited to the module's manifest.
///
/// A [`Fault`] from any method must end the decision.
pub struct View {
    /// Roughly, the WebAssembly instructions that the module ran. The sandbox sets it.
    pub fuel: u64,
    pub(super) module: Arc<Module>,
    /// The reconciled object.
    pub(super) object: Object,
    pub(super) purpose: Purpose,
    pub(super) review: Option<Arc<Review>>,
    pub(super) heeds_exceptions: bool,
    pub(super) excepted_rules: BTreeSet<String>,
    pub(super) child_notes: ChildNotes,
    pub(super) before_restore: Option<Object>,
    pub(super) witnessed: Vec<Object>,
    pub(super) living_modules: Arc<BTreeSet<String>>,
    pub(super) catalog: Catalog,
    pub(super) history: WriteHistory,
    /// In a replay, the answers to give to `changes`.
    pub(super) recorded_changes: Vec<(Key, Vec<String>)>,
    pub(super) reads: Reads,
    pub(super) logs: Vec<LogLine>,
    pub(super) unconfirmed: Vec<UnconfirmedNoOp>,
    pub(super) forecasts: Forecasts,
    snapshot: Snapshot,
    module_index: usize,
    probe_results: ProbeResults,
    /// Where a namespaced object goes that names no namespace. Empty refuses it.
    fallback_namespace: &'static str,
    calls: usize,
    logged_bytes: usize,
}

impl View {
    pub(crate) fn new(
        input: &Input,
        module_index: usize,
        snapshot: Snapshot,
        probe_results: ProbeResults,
        catalog: Catalog,
        history: WriteHistory,
    ) -> Self {
        // In files, a kind without its CRD may be namespaced and only lack the namespace, as in
        // `helm template` output. What is made for it then goes where kubectl would put it.
        let key = input.object.key();
        let may_lack_namespace =
            key.namespace.is_empty() && catalog.get(&key.kind).origin == Origin::Unknown;
        let fallback_namespace = if may_lack_namespace { "default" } else { "" };

        let mut reads = Reads::default();
        reads
            .objects
            .insert(key.clone(), Some(input.object.clone()));

        Self {
            fuel: 0,
            module: input.module.clone(),
            object: input.object.clone(),
            purpose: Purpose::Reconcile,
            review: None,
            heeds_exceptions: true,
            excepted_rules: BTreeSet::new(),
            child_notes: ChildNotes::default(),
            before_restore: input.before_restore.clone(),
            witnessed: input.witnessed.clone(),
            living_modules: input.living_modules.clone(),
            catalog,
            history,
            recorded_changes: Vec::new(),
            reads,
            logs: Vec::new(),
            unconfirmed: Vec::new(),
            forecasts: Forecasts::default(),
            snapshot,
            module_index,
            probe_results,
            fallback_namespace,
            calls: 0,
            logged_bytes: 0,
        }
    }

    /// Makes this the view of a decision at admission. With no `review`, it is about the stored object.
    pub(crate) fn set_review(&mut self, purpose: Purpose, review: Option<Arc<Review>>) {
        self.purpose = purpose;
        self.heeds_exceptions = review.is_some();
        self.review = review;
    }

    /// Which part of the plan will be used.
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    /// At admission, the request that brings the object.
    pub fn review(&self) -> Option<&Review> {
        self.review.as_deref()
    }

    /// The rules whose violations the host will drop. `*` is all.
    pub fn excepted_rules(&self) -> &BTreeSet<String> {
        &self.excepted_rules
    }

    /// The module's manifest, as narrowed by the user's settings.
    pub fn manifest(&self) -> &Manifest {
        &self.module.manifest
    }

    /// The reconciled object.
    pub fn object(&self) -> &Object {
        &self.object
    }

    /// What is known of the reconciled object's kind.
    pub fn kind_info(&self) -> Arc<KindInfo> {
        self.catalog.get(&self.object.key().kind)
    }

    /// The optional kinds that the cluster lacks.
    pub fn absent_kinds(&self) -> Vec<&Kind> {
        self.manifest().absent_kinds(&self.catalog).collect()
    }

    /// The custom kinds that the module may read, and whose objects cannot have a status.
    pub fn kinds_without_status(&self) -> Vec<&Kind> {
        let mut kinds = BTreeSet::from_iter(self.manifest().scopes().map(|scope| &scope.kind));
        kinds.retain(|kind| {
            !is_builtin_group(kind.group()) && !self.catalog.get(kind).can_have_status()
        });
        kinds.into_iter().collect()
    }

    /// Whether `object` is ready.
    pub fn health(&self, object: &Object) -> Health {
        let info = self.catalog.get(&object.key().kind);
        health::of(&object.value(), info.can_have_status())
    }

    /// The field managers that own the reconciled object's field at `path`.
    /// A journal has no managedFields, so the answer is recorded for a replay.
    pub fn writers(&mut self, path: &[String]) -> Result<Vec<String>, Fault> {
        self.count_call()?;
        let key = self.object.key().clone();
        let answer = match self.recorded_changes.get(self.reads.changes.len()) {
            Some((target, answer)) if *target == key => answer.clone(),
            _ => Vec::from_iter(self.object.writers(path).iter().map(Writer::to_string)),
        };
        self.reads.changes.push((key, answer.clone()));
        Ok(answer)
    }

    /// The object at `key`. One outside the manifest's label selectors reads as missing.
    pub fn get(&mut self, key: &Key) -> Result<Option<Object>, Fault> {
        self.count_call()?;
        let key = self
            .resolve_namespace(key)
            .map_err(|cause| Fault::new(format!("it read {key}: {cause}")))?;
        if !self.module.manifest.may_read(&key) {
            return Err(Fault::new(format!(
                "it read {key}, which is outside its manifest"
            )));
        }
        Ok(self.read(&key))
    }

    /// The objects that match `query` and that the manifest covers, sorted.
    pub fn list(&mut self, mut query: Query) -> Result<Vec<Object>, Fault> {
        self.count_call()?;
        let info = self.catalog.get(&query.kind);
        query.namespace = info.namespace(&query.namespace, "").into();

        if !self.module.manifest.may_list(&query.kind, &query.namespace) {
            let place = if query.namespace.is_empty() {
                String::new()
            } else {
                format!(" in {}", query.namespace)
            };
            return Err(Fault::new(format!(
                "it listed {}{place}, which is outside its manifest",
                query.kind
            )));
        }
        Ok(self.read_all(query))
    }

    /// What a write would do to its target as it was read.
    pub(super) fn foresee(&mut self, write: &Write<'_>) -> Result<Forecast, NeedsDryRun> {
        self.forecasts.of(&self.catalog, &self.history, write)
    }

    /// Has a dry run confirm that `write` changes nothing, before the plan is carried out.
    pub(super) fn note_unconfirmed(&mut self, write: &Write<'_>) {
        let request = write.request;
        let is_new = self.unconfirmed.iter().all(|own| own.request != *request);
        if is_new && let Some(read) = write.read {
            self.unconfirmed.push(UnconfirmedNoOp {
                request: request.clone(),
                read: read.clone(),
            });
        }
    }

    /// The latest result of a check. One that could not be parsed, or that the user has not allowed,
    /// is no fault: the module is told that it failed.
    pub fn probe(&mut self, check: Result<Check, String>) -> Result<Observation, Fault> {
        self.count_call()?;
        let check = match check {
            Ok(check) => check.bounded(),
            Err(cause) => return Ok(Observation::Failed(cause)),
        };
        if let Err(cause) = self.module.probe_targets.check(&check.address) {
            return Ok(Observation::Failed(cause));
        }

        let observation = self.probe_result(&check);
        self.reads.probes.insert(check, observation.clone());
        Ok(observation)
    }

    /// Keeps a log line. The first line over the module's limit becomes a warning that says so.
    pub fn log(&mut self, level: Level, message: &str) {
        let limit = self.module.limits.log_bytes;
        if self.logged_bytes > limit {
            return;
        }

        // A line is kept whole or not at all: half of a Secret's value could not be recognised.
        self.logged_bytes += message.len() + 1;
        let line = if self.logged_bytes > limit {
            LogLine {
                level: Level::Warn,
                message: format!("further output is dropped: the limit is {limit} bytes"),
            }
        } else {
            LogLine {
                level,
                message: message.into(),
            }
        };
        self.logs.push(line);
    }

    pub(super) fn count_call(&mut self) -> Result<(), Fault> {
        self.calls += 1;
        let limit = self.module.limits.reads;
        if self.calls > limit {
            return Err(Fault::new(format!(
                "it made more than {limit} reads (spec.limits.reads)"
            )));
        }
        Ok(())
    }

    /// `key` with the namespace that its kind calls for: none if it is cluster-scoped.
    pub fn resolve_namespace(&self, key: &Key) -> Result<Key, String> {
        let info = self.catalog.get(&key.kind);
        let namespace = info.namespace(&key.namespace, self.fallback_namespace);
        if namespace.is_empty() && info.namespaced && info.origin != Origin::Unknown {
            return Err("its kind is namespaced, and it has no namespace".into());
        }
        Ok(Key {
            namespace: namespace.into(),
            ..key.clone()
        })
    }

    /// Reads and records, for a key that is known to be allowed. It does not count as a call.
    pub(super) fn read(&mut self, key: &Key) -> Option<Object> {
        let visible = self.peek(key).cloned();
        self.reads.objects.insert(key.clone(), visible.clone());
        visible
    }

    /// Lists and records, for a query that is known to be allowed. It does not count as a call.
    pub(super) fn read_all(&mut self, query: Query) -> Vec<Object> {
        let objects = self.peek_all(&query);
        self.reads.lists.insert(query, objects.clone());
        objects
    }

    /// Reads, and records nothing.
    pub(super) fn peek(&self, key: &Key) -> Option<&Object> {
        let cached = self.snapshot.get(key);
        cached.filter(|object| self.module.manifest.sees(object))
    }

    /// Lists, and records nothing.
    pub(super) fn peek_all(&self, query: &Query) -> Vec<Object> {
        let mut objects = self.snapshot.list(query);
        objects.retain(|object| self.module.manifest.sees(object));
        objects
    }

    pub(super) fn probe_result(&self, check: &Check) -> Observation {
        self.probe_results.get(self.module_index, check)
    }
}
