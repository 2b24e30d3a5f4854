//! Finds and reads the ReconcileModules that a user names.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use trimtab_api::{API_VERSION, Mode, ReconcileModule, Spec};
use trimtab_model::names;
use trimtab_oci::DockerConfig;

use crate::schema::Schema;
use crate::source::BUILTIN;
use crate::team::Team;
use crate::{blank, dotted, locate};

const TOP_LEVEL_KEYS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// A ReconcileModule, or what stands in for one when a user names a component directly.
#[derive(Clone)]
pub struct Resource {
    /// What errors call it: its file and line, or the argument that named it.
    pub origin: String,
    /// Its `metadata.name`. A component that is named directly has none.
    pub name: Option<String>,
    /// Its settings.
    pub spec: Spec,
    /// What it has in addition, if it is a NamespacedReconcileModule.
    pub team: Option<Team>,
    /// The `labels` and the `annotations` of its metadata.
    pub metadata: Value,
    /// The file that it is written in, where an error in its config can find its line.
    pub file: Option<PathBuf>,
    /// The folder that its relative paths start from.
    pub folder: PathBuf,
    /// By name, the ConfigMaps in the same file. One of them may hold its component.
    pub config_maps: Arc<BTreeMap<String, Value>>,
    /// Its spec as it was written, to tell whether a later version differs.
    pub written: Value,
    /// Credentials for its registry, in place of the user's own.
    pub credentials: Option<DockerConfig>,
    /// Whether `configFromEnv` counts. In a scenario it does not, so that a test is the same everywhere.
    pub reads_environment: bool,
    /// Whether a journal has recorded it. Its config is then taken as it ran, blank keys included.
    pub is_recorded: bool,
}

impl Resource {
    /// The ReconcileModules that one argument of `-m` stands for: a bundled module's name, a source,
    /// a component's file, a YAML file, or a folder of those. A relative path starts from `folder`.
    pub fn find(argument: &str, folder: &Path) -> Result<Vec<Self>> {
        let path = folder.join(argument);
        let is_name = !argument.contains(['/', '.', ':']) && argument != "-";
        if is_name && (trimtab_bundled::get(argument).is_some() || !path.exists()) {
            let source = format!("{BUILTIN}{argument}");
            return Ok(vec![Self::bare(argument, source, folder)]);
        }
        if argument.starts_with(BUILTIN) || argument.contains("://") || is_component(&path) {
            return Ok(vec![Self::bare(argument, argument.into(), folder)]);
        }
        if path.is_dir() {
            let mut resources = Vec::new();
            for file in trimtab_files::manifests_that_mention(ReconcileModule::KIND, &path)? {
                resources.extend(Self::in_file(&file)?);
            }
            ensure!(
                !resources.is_empty(),
                "the folder {argument} holds no ReconcileModule"
            );
            return Ok(resources);
        }
        let resources = Self::in_file(&path)?;
        ensure!(
            !resources.is_empty(),
            "{argument} is not a WebAssembly component, and holds no ReconcileModule"
        );
        Ok(resources)
    }

    fn in_file(path: &Path) -> Result<Vec<Self>> {
        let folder = path.parent().unwrap_or(Path::new(""));
        let mut resources = Vec::new();
        let mut config_maps = BTreeMap::new();
        for document in trimtab_files::read_objects(path)? {
            if ReconcileModule::is_any(&document.value) {
                let resource = Self::read_in(Some(path), &document.value, document.place, folder)?;
                resources.push(resource);
            } else if document.value["kind"] == "ConfigMap"
                && let Some(name) = document.value["metadata"]["name"].as_str()
            {
                config_maps.insert(name.to_owned(), document.value);
            }
        }
        let config_maps = Arc::new(config_maps);
        for resource in &mut resources {
            resource.config_maps = config_maps.clone();
        }
        Ok(resources)
    }

    /// As [`Resource::find`], for an argument that must name just one module.
    pub fn find_one(argument: &str, folder: &Path) -> Result<Self> {
        let mut resources = Self::find(argument, folder)?;
        ensure!(
            resources.len() == 1,
            "{}: one module is needed here, and the file has several",
            resources[0].origin
        );
        Ok(resources.remove(0))
    }

    /// Stands in for a ReconcileModule that has nothing but a source.
    fn bare(argument: &str, source: String, folder: &Path) -> Self {
        Self {
            origin: argument.into(),
            name: None,
            spec: Spec {
                source,
                ..Spec::default()
            },
            team: None,
            metadata: json!({}),
            file: None,
            folder: folder.into(),
            config_maps: Arc::default(),
            written: Value::Null,
            credentials: None,
            reads_environment: true,
            is_recorded: false,
        }
    }

    /// Reads a ReconcileModule that errors call `place`, and whose paths start from `folder`.
    pub fn read(value: Value, place: impl Display, folder: &Path) -> Result<Self> {
        Self::read_in(None, &value, place, folder)
    }

    fn read_in(
        file: Option<&Path>,
        value: &Value,
        place: impl Display,
        folder: &Path,
    ) -> Result<Self> {
        let name = read_name(value).with_context(|| place.to_string())?;
        let written = blank::written_spec(value);
        let team = Team::of(value).with_context(|| place.to_string())?;
        let mut stored = value["spec"].clone();
        if team.is_some() {
            Team::strip(&mut stored);
        }
        let spec = read_spec(stored, &written, folder).map_err(|error| {
            match file.and_then(|file| locate::in_spec(file, &name, &error)) {
                Some(line) => error.context(line.to_string()),
                None => error.context(place.to_string()),
            }
        })?;
        Ok(Self {
            origin: format!("{place}: module {name}"),
            name: Some(name),
            spec,
            team,
            metadata: labels_and_annotations(value),
            file: file.map(Path::to_owned),
            folder: folder.into(),
            config_maps: Arc::default(),
            written,
            credentials: None,
            reads_environment: true,
            is_recorded: false,
        })
    }

    /// The config of the spec, with the values that `configFromEnv` takes from the environment.
    pub(crate) fn config(&self, schema: Schema<'_>) -> Result<Value> {
        let mut config = Value::Object(self.spec.config.clone());
        for (key, variable) in &self.spec.config_from_env {
            self.take_from_environment(&mut config, schema, key, variable)
                .with_context(|| format!("spec.configFromEnv.{key} ({variable})"))?;
        }
        Ok(config)
    }

    fn take_from_environment(
        &self,
        config: &mut Value,
        schema: Schema<'_>,
        key: &str,
        variable: &str,
    ) -> Result<()> {
        // The key is checked even where the variable is unset, or a typo would show only in the cluster.
        let field = schema.at(key)?;
        let Some(text) = std::env::var_os(variable).filter(|_| self.reads_environment) else {
            return Ok(());
        };
        if text.is_empty() {
            let last_step = key.rsplit('.').next().unwrap_or(key);
            let has_fallback = config
                .pointer(&format!("/{}", key.replace('.', "/")))
                .is_some();
            ensure!(
                has_fallback || !blank::CONFIG_KEYS.contains(&last_step),
                "the variable is blank; give it a value, or unset it"
            );
            return Ok(());
        }
        let text = text.to_str().context("it is not UTF-8")?;
        dotted::put(config, key, field.typed(text)?)
    }
}

fn labels_and_annotations(resource: &Value) -> Value {
    let mut metadata = json!({});
    for key in ["labels", "annotations"] {
        if let Some(map) = resource["metadata"][key].as_object() {
            metadata[key] = map.clone().into();
        }
    }
    metadata
}

/// Checks all that is outside the spec, and gives the name.
fn read_name(resource: &Value) -> Result<String> {
    let api_version = &resource["apiVersion"];
    ensure!(
        api_version == API_VERSION,
        "its apiVersion is {api_version}, and this host reads {API_VERSION}"
    );
    for (key, _) in resource.as_object().into_iter().flatten() {
        ensure!(
            TOP_LEVEL_KEYS.contains(&key.as_str()),
            "`{key}` does not belong at the top level; settings go under `spec`"
        );
    }
    let name = resource["metadata"]["name"].as_str();
    Ok(name.context("`metadata.name` is missing")?.to_owned())
}

/// `written` is `stored` with the nulls that were dropped on its way to a cluster.
fn read_spec(mut stored: Value, written: &Value, folder: &Path) -> Result<Spec> {
    let schema = schemars::schema_for!(Spec);
    let schema = Schema::new(schema.as_value());
    blank::check_spec(written, schema)?;

    // In YAML a key with nothing after it is null. For the other keys that means what no key means.
    let fields = stored.as_object_mut().context("`spec` is missing")?;
    fields.retain(|_, value| !value.is_null());

    ensure!(
        !fields.contains_key("serviceAccountName"),
        "spec.serviceAccountName needs `kind: NamespacedReconcileModule`"
    );

    schema.check(&stored, "spec")?;
    let mut spec = Spec::deserialize(stored)?;
    ensure!(
        spec.replaces.is_none() || spec.mode == Mode::Shadow || spec.canary.is_some(),
        "spec.replaces needs `mode: shadow` or `canary`: two modules cannot write under one name"
    );
    crate::spec::canary(&spec)?;

    for (name, cluster) in &mut spec.clusters {
        ensure!(
            names::is_dns_label(name),
            "spec.clusters: `{name}` must be lowercase letters, digits and `-`"
        );
        // Modules in different folders may name one cluster, so its paths must be comparable.
        for path in cluster.kubeconfig.iter_mut().chain(&mut cluster.files) {
            let joined = folder.join(&path);
            *path = joined.canonicalize().unwrap_or(joined);
        }
    }
    Ok(spec)
}

fn is_component(path: &Path) -> bool {
    if path.extension().is_some_and(|ending| ending == "wasm") {
        return true;
    }
    // Looking into a pipe would take the bytes that its reader needs.
    if !path.is_file() {
        return false;
    }
    let mut header = [0; 4];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut header));
    read.is_ok() && header == *b"\0asm"
}
