//! Loads the modules that a journal's decisions were made with.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};
use trimtab_api::{API_VERSION, ReconcileModule};
use trimtab_engine::{Canary, Mode, Module, split_module_name};
use trimtab_journal::Entry;
use trimtab_model::text;

use crate::config;
use crate::loaded::Loaded;
use crate::loader::Loader;
use crate::resource::Resource;

/// A recorded module as a ReconcileModule with this `source`.
pub fn resource(module: &trimtab_journal::Module, source: &str) -> Value {
    let mut clusters = Map::new();
    for (name, namespace) in &module.clusters {
        let cluster = match namespace {
            Some(namespace) => json!({"namespace": namespace}),
            None => json!({}),
        };
        clusters.insert(name.clone(), cluster);
    }
    let fields = [
        ("source", json!(source)),
        ("config", json!(module.config)),
        ("limits", json!(module.limits)),
        ("probeTargets", json!(module.probe_targets)),
        ("clusters", json!(clusters)),
        ("exceptions", json!(module.exceptions)),
    ];
    let mut spec = Map::new();
    for (name, value) in fields {
        if value != json!({}) && value != json!([]) {
            spec.insert(name.into(), value);
        }
    }
    if module.mutates_at_admission {
        spec.insert("admission".into(), json!({"mutate": true}));
    }
    if module.adopt {
        spec.insert("adopt".into(), true.into());
    }
    let (namespace, name) = split_module_name(&module.writes_as);
    let mut metadata = json!({"name": name});
    if !namespace.is_empty() {
        metadata["namespace"] = namespace.into();
        // A journal does not record the account, and nothing that reads one acts as it.
        spec.insert("serviceAccountName".into(), "default".into());
    }
    json!({
        "apiVersion": API_VERSION,
        "kind": ReconcileModule::kind_in(namespace).name,
        "metadata": metadata,
        "spec": spec,
    })
}

/// The name and the bytes of the bundled module with this digest.
pub fn bundled(digest: &str) -> Option<(&'static str, &'static [u8])> {
    let digest = digest.strip_prefix("sha256:")?;
    let mut modules = trimtab_bundled::MODULES.iter().copied();
    modules.find(|(_, bytes)| text::digest(bytes) == digest)
}

/// A recorded component: from the journal, from this binary, or from the cache of pulled ones.
/// `journal` is the journal's folder or one of its files.
pub fn component(loader: &Loader, journal: &Path, digest: &str) -> Option<Vec<u8>> {
    let folder = if journal.is_file() {
        journal.parent()?
    } else {
        journal
    };
    if let Some(bytes) = trimtab_journal::module_bytes(folder, digest) {
        return Some(bytes);
    }
    match bundled(digest) {
        Some((_, bytes)) => Some(bytes.to_vec()),
        None => loader.cached(digest),
    }
}

/// Gives the module to replay each entry of a journal with. Entries that were recorded with the same
/// component and settings share one.
pub struct ReplayModules<'a> {
    loader: &'a Loader,
    journal: &'a Path,
    replacement: Option<&'a str>,
    settings: Vec<String>,
    /// By the JSON of the recorded module.
    loaded: HashMap<String, Arc<Module>>,
}

impl<'a> ReplayModules<'a> {
    /// `replacement` is an argument of `-m` that takes the place of each recorded module, and
    /// `settings` are `KEY=VALUE` changes to the config.
    pub fn new(
        loader: &'a Loader,
        journal: &'a Path,
        replacement: Option<&'a str>,
        settings: Vec<String>,
    ) -> Self {
        Self {
            loader,
            journal,
            replacement,
            settings,
            loaded: HashMap::new(),
        }
    }

    /// The module for `entry`, under the name and the field manager that the recorded one had.
    pub fn module(&mut self, entry: &Entry) -> Result<Arc<Module>> {
        anyhow::ensure!(
            !entry.is_abridged(),
            "decision {} cannot be replayed: it was too large for the host's answer, which left out what it read; \
             record it with `run --journal`",
            entry.id
        );
        let id = json!(entry.module).to_string();
        if let Some(module) = self.loaded.get(&id) {
            return Ok(module.clone());
        }
        let module = self
            .describe(&entry.module)
            .with_context(|| format!("decision {}", entry.id))?;
        let module = Arc::new(module);
        self.loaded.insert(id, module.clone());
        Ok(module)
    }

    fn describe(&self, recorded: &trimtab_journal::Module) -> Result<Module> {
        let mut loaded = self.load(recorded)?;
        loaded.resource.is_recorded = loaded.config == json!(recorded.config);
        let only = std::slice::from_mut(&mut loaded);
        config::set_from_flag(only, "the setting", &self.settings)?;
        let mut module = loaded.describe(None)?;
        module.name = recorded.name.as_str().into();
        if recorded.writes_as != recorded.name {
            // A replay is given its object, so only the name matters.
            module.mode = Mode::Canary(Canary {
                stable: recorded.writes_as.as_str().into(),
                percent: 100,
                selector: Default::default(),
                max_failing: None,
            });
        }
        Ok(module)
    }

    fn load(&self, recorded: &trimtab_journal::Module) -> Result<Loaded> {
        let with_source =
            |source: &str| Resource::read(resource(recorded, source), "the journal", Path::new(""));
        let replacement = match self.replacement {
            Some(argument) => Some(Resource::find_one(argument, Path::new(""))?),
            None => None,
        };
        let original = match component(self.loader, self.journal, &recorded.digest) {
            Some(bytes) => {
                let resource = with_source(&recorded.source)?;
                Some(self.loader.compile(resource, bytes.into())?)
            }
            None => None,
        };
        match (original, replacement) {
            (Some(original), None) => Ok(original),
            (Some(original), Some(replacement)) => {
                self.loader.load_replacement(&original, replacement)
            }
            // A component that is named directly gets the recorded settings.
            (None, Some(replacement)) if replacement.name.is_none() => {
                self.loader.load(with_source(&replacement.spec.source)?)
            }
            (None, Some(replacement)) => self.loader.load(replacement),
            (None, None) => bail!(
                "the journal lacks its component, {} from {}; give that with -m",
                recorded.digest,
                recorded.source
            ),
        }
    }
}
