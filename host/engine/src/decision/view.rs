//! What a module reads through: the snapshot, the allow-list, the limits and the record of answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use trimtab_model::schema::{Catalog, KindInfo, Origin};
use trimtab_model::{Key, Object};

use super::{Forecast, WriteHistory, children, foresee, validate};
use crate::probe::ProbeResults;
use crate::{
    Action, Check, Fault, Level, LogLine, Manifest, Module, Observation, Operation, Query, Snapshot,
};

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
}

impl Reads {
    /// Every object among them.
    pub fn answers(&self) -> impl Iterator<Item = &Object> {
        self.objects
            .values()
            .flatten()
            .chain(self.lists.values().flatten())
    }
}

/// One decision's window on the cluster.
pub struct View {
    pub(crate) module: Arc<Module>,
    /// The reconciled object.
    pub(super) object: Object,
    /// It as an owner of children, once that has been needed.
    pub(super) owner: Option<Arc<children::Owner>>,
    pub(crate) catalog: Catalog,
    pub(crate) history: WriteHistory,
    /// The fuel that the call burnt. The sandbox sets it.
    pub fuel: u64,
    pub(super) recorded_changes: Vec<(Key, Vec<String>)>,
    snapshot: Snapshot,
    /// The module's place in the engine, and the results of probes.
    observed: (usize, ProbeResults),
    /// Where a namespaced object goes that names no namespace. Empty refuses it.
    fallback_namespace: &'static str,
    reads: Reads,
    calls: usize,
    logs: Vec<LogLine>,
    logged: usize,
}

impl View {
    pub(crate) fn new(
        module: Arc<Module>,
        object: &Object,
        snapshot: Snapshot,
        observed: (usize, ProbeResults),
        catalog: Catalog,
        history: WriteHistory,
    ) -> Self {
        let key = object.key();
        // In files, a kind without its CRD may be namespaced and only lack the namespace, as in
        // `helm template` output. What is made for it then goes where kubectl would put it.
        let unplaced = key.namespace.is_empty() && catalog.get(&key.kind).origin == Origin::Unknown;
        let fallback_namespace = if unplaced { "default" } else { "" };
        let reads = Reads {
            objects: BTreeMap::from([(key.clone(), Some(object.clone()))]),
            ..Reads::default()
        };
        Self {
            module,
            object: object.clone(),
            owner: None,
            catalog,
            history,
            snapshot,
            observed,
            fallback_namespace,
            reads,
            recorded_changes: Vec::new(),
            calls: 0,
            fuel: 0,
            logs: Vec::new(),
            logged: 0,
        }
    }

    /// The module's manifest.
    pub fn manifest(&self) -> &Manifest {
        &self.module.manifest
    }

    /// What is known of the reconciled object's kind.
    pub fn kind_info(&self) -> Arc<KindInfo> {
        self.catalog.get(&self.object.key().kind)
    }

    /// The children that the host keeps for this module and the reconciled object.
    pub fn children(&mut self) -> Result<Vec<Key>, Fault> {
        let Some(owner) = children::Owner::of(self) else {
            return Ok(Vec::new());
        };
        let found = owner.children(self).map_err(|message| Fault {
            message,
            retry: false,
            trap: false,
        })?;
        Ok(found.iter().map(|child| child.key().clone()).collect())
    }

    /// The object at `key`.
    pub fn get(&mut self, key: &Key) -> Result<Option<Object>, Fault> {
        self.count_call()?;
        let key = self
            .place(key)
            .map_err(|cause| Fault::new(format!("it read {key}: {cause}")))?;
        if !self.module.manifest.may_read(&key) {
            return Err(Fault::new(format!(
                "it read {key}, which is outside its manifest"
            )));
        }
        Ok(self.read(&key))
    }

    /// The objects that match `query`, sorted.
    pub fn list(&mut self, mut query: Query) -> Result<Vec<Object>, Fault> {
        self.count_call()?;
        query.namespace = self
            .catalog
            .get(&query.kind)
            .namespace(&query.namespace, "")
            .into();
        let manifest = &self.module.manifest;
        if !manifest
            .scopes()
            .any(|scope| scope.kind == query.kind && scope.has_namespace(&query.namespace))
        {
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

    /// The JSON pointers of the fields that `action` would change.
    pub fn changes(&mut self, mut action: Action) -> Result<Vec<String>, Fault> {
        self.count_call()?;
        action.bindings.clear();
        validate::action(&mut action, self)
            .and_then(|()| children::mark(&mut action, self))
            .map_err(|cause| Fault::new(format!("it asked about {action}: {cause}")))?;
        let Operation::Write { verb, status } = action.operation else {
            return Ok(Vec::new());
        };
        let current = self
            .read(&action.target)
            .map(|object| super::relevant_parts(&object, [&verb]));
        let request = super::forecast::request(&self.module, action.target, verb, status);
        let mut pointers = match foresee(&self.catalog, &self.history, current.as_ref(), &request).0
        {
            _ if action.blocked.is_some() => vec![String::new()],
            Forecast::Changes { changes, .. } => {
                changes.into_iter().map(|change| change.pointer).collect()
            }
            // The module should try it, so that it is told of the refusal.
            Forecast::Refused(_) => vec![String::new()],
            Forecast::Nothing | Forecast::Sent => Vec::new(),
        };
        pointers.sort();
        pointers.dedup();
        let recorded = self.recorded_changes.get(self.reads.changes.len());
        let pointers = recorded
            .filter(|(key, _)| *key == request.target)
            .map_or(pointers, |(_, old)| old.clone());
        self.reads.changes.push((request.target, pointers.clone()));
        Ok(pointers)
    }

    /// The latest result of a check, or the cause for which `check` could not be read.
    pub fn probe(&mut self, check: Result<Check, String>) -> Result<Observation, Fault> {
        self.count_call()?;
        let allowed = |check: Check| {
            self.module
                .probe_targets
                .check(&check.address)
                .map(|()| check.bounded())
        };
        Ok(check
            .and_then(allowed)
            .map_or_else(Observation::Failed, |check| {
                let observation = self.observed.1.get(self.observed.0, &check);
                self.reads.probes.insert(check, observation.clone());
                observation
            }))
    }

    /// Keeps a log line, if the cap leaves room.
    pub fn log(&mut self, level: Level, message: &str) {
        let cap = self.module.limits.log_bytes;
        if self.logged > cap {
            return;
        }
        self.logged += message.len() + 1;
        // A line is kept whole or not at all: half of a Secret's value could not be recognised.
        self.logs.push(if self.logged > cap {
            LogLine {
                level: Level::Warn,
                message: format!("further output is dropped: the limit is {cap} bytes"),
            }
        } else {
            LogLine {
                level,
                message: message.into(),
            }
        });
    }

    fn count_call(&mut self) -> Result<(), Fault> {
        self.calls += 1;
        let limit = self.module.limits.reads;
        if self.calls > limit {
            return Err(Fault::new(format!(
                "it made more than {limit} reads (spec.limits.reads)"
            )));
        }
        Ok(())
    }

    /// `key` with the namespace that its kind calls for.
    pub(crate) fn place(&self, key: &Key) -> Result<Key, String> {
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

    /// Reads and records, for a key that is known to be allowed.
    pub(crate) fn read(&mut self, key: &Key) -> Option<Object> {
        let object = self
            .snapshot
            .get(key)
            .filter(|object| self.module.manifest.sees(object))
            .cloned();
        self.reads.objects.insert(key.clone(), object.clone());
        object
    }

    /// Lists and records, for a query that is known to be allowed.
    pub(super) fn read_all(&mut self, query: Query) -> Vec<Object> {
        let mut objects = self.snapshot.list(&query);
        objects.retain(|object| self.module.manifest.sees(object));
        self.reads.lists.insert(query, objects.clone());
        objects
    }

    pub(crate) fn finish(self) -> (Reads, Vec<LogLine>, Catalog) {
        (self.reads, self.logs, self.catalog)
    }
}
