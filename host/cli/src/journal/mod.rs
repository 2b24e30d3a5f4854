//! Writes a journal as a command runs, and finds the modules of one that is read.

pub mod incident;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use trimtab_engine::{Decision, Module, Report};
use trimtab_journal::{Entry, Journal, Results};
use trimtab_model::{Key, text};

use crate::args::Recording;
use crate::modules::{self, API_VERSION, Loaded, Resource};

/// A journal that is being written. A failure to write is logged, and stops no work.
pub struct Recorder {
    journal: Journal,
    /// The number of each object's decision whose plan is under way.
    open: BTreeMap<(Arc<str>, Key), u64>,
    failing: bool,
}

fn subject(decision: &Decision) -> (Arc<str>, Key) {
    (
        decision.input.module.name.clone(),
        decision.input.object.key().clone(),
    )
}

impl Recorder {
    pub fn open(args: &Recording) -> Result<Option<Self>> {
        let journal = args
            .journal
            .as_ref()
            .map(|folder| Journal::open(folder, args.journal_size))
            .transpose();
        Ok(journal
            .context("cannot open the journal")?
            .map(|journal| Self {
                journal,
                open: BTreeMap::new(),
                failing: false,
            }))
    }

    pub fn keep<'a>(&mut self, modules: impl IntoIterator<Item = &'a Loaded>) {
        let kept = self.journal.keep_modules(
            modules
                .into_iter()
                .map(|module| (&*module.digest, &module.bytes[..])),
        );
        self.note(kept);
    }

    pub fn decided(&mut self, decision: &Decision) {
        let entry = Entry::new(self.journal.next_id(), decision);
        self.open.insert(subject(decision), entry.id);
        let added = self.journal.add(&entry);
        self.note(added);
    }

    pub fn finished(&mut self, report: &Report) {
        if let Some(id) = self
            .open
            .remove(&subject(&report.decision))
            .filter(|_| !report.outcomes.is_empty())
        {
            let added = self.journal.add_results(&Results::new(id, report));
            self.note(added);
        }
    }

    fn note(&mut self, result: Result<(), trimtab_journal::Error>) {
        if let (Err(error), false) = (&result, self.failing) {
            tracing::error!("decisions are not being recorded: {error}");
        }
        self.failing = result.is_err();
    }
}

/// A recorded module as a ReconcileModule with this `source`.
fn resource(module: &trimtab_journal::Module, source: &str) -> Value {
    let clusters = Value::from_iter(
        module
            .clusters
            .iter()
            .map(|(name, namespace)| (name.clone(), json!({"namespace": namespace}))),
    );
    let mut spec = json!({"source": source, "config": module.config, "limits": module.limits, "probeTargets": module.probe_targets, "clusters": clusters});
    spec.as_object_mut()
        .into_iter()
        .for_each(|map| map.retain(|_, value| *value != json!({}) && *value != json!([])));
    json!({"apiVersion": API_VERSION, "kind": "ReconcileModule", "metadata": {"name": module.writes_as}, "spec": spec})
}

/// The bundled module with this digest.
fn bundled(digest: &str) -> Option<(&'static str, &'static [u8])> {
    trimtab_bundled::MODULES
        .iter()
        .copied()
        .find(|(_, bytes)| digest.strip_prefix("sha256:") == Some(&text::digest(bytes)))
}

/// The recorded component, from the journal, from this binary or from the cache of pulled modules.
fn component(journal: &Path, digest: &str) -> Option<Vec<u8>> {
    let folder = if journal.is_file() {
        journal.parent()?
    } else {
        journal
    };
    trimtab_journal::module_bytes(folder, digest)
        .or_else(|| Some(bundled(digest)?.1.into()))
        .or_else(|| modules::registry::settings().cached(digest))
}

/// Sets up the module for each entry of a journal, once for each distinct set-up.
pub struct Cast<'a> {
    journal: &'a Path,
    /// What takes the place of the recorded module.
    other: Option<&'a str>,
    settings: Vec<String>,
    known: HashMap<String, Arc<Module>>,
}

impl<'a> Cast<'a> {
    pub fn new(journal: &'a Path, other: Option<&'a str>, settings: Vec<String>) -> Self {
        Self {
            journal,
            other,
            settings,
            known: HashMap::new(),
        }
    }

    pub fn module(&mut self, entry: &Entry) -> Result<Arc<Module>> {
        let id = json!(entry.module).to_string();
        if !self.known.contains_key(&id) {
            let module = self
                .load(entry)
                .with_context(|| format!("decision {}", entry.id))?;
            self.known.insert(id.clone(), Arc::new(module));
        }
        Ok(self.known[&id].clone())
    }

    fn load(&self, Entry { module, .. }: &Entry) -> Result<Module> {
        let recorded =
            |source: &str| Resource::read(resource(module, source), "the journal", Path::new(""));
        let original = component(self.journal, &module.digest)
            .map(|bytes| Loaded::from_bytes(recorded(&module.source)?, bytes.into()));
        let other = self
            .other
            .map(|argument| modules::one(modules::resources(argument, Path::new(""))?))
            .transpose()?;
        let loaded = match (original.transpose()?, other) {
            (Some(original), None) => original,
            (Some(original), Some(other)) => original.replaced_by(other)?,
            (None, Some(other)) if other.name.is_none() => {
                Loaded::new(recorded(&other.spec.source)?)?
            }
            (None, Some(other)) => Loaded::new(other)?,
            (None, None) => anyhow::bail!(
                "the journal lacks its component, {} from {}; give that with -m",
                module.digest,
                module.source
            ),
        };
        let mut loaded = [loaded];
        modules::set_all(&mut loaded, "the setting", &self.settings)?;
        Ok(Module {
            name: module.name.as_str().into(),
            writes_as: module.writes_as.as_str().into(),
            ..loaded[0].describe(None)?
        })
    }
}
