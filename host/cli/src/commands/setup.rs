//! Sets up the memory cluster from files, or the kube cluster from credentials.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use rayon::prelude::*;
use tokio::runtime::Runtime;
use trimtab_conventions::object;
use trimtab_engine::Observations;
use trimtab_files::{Document, Input, InvalidObject, Place, Places, State};
use trimtab_kube::{Clusters, Target};
use trimtab_loader::ModuleSet;
use trimtab_memory::Cluster;
use trimtab_model::{Key, Kind, names, text};

use crate::args::{Connection, Files};
use crate::progress::Spinner;

/// How long a command's watch request lasts before it is renewed.
pub const WATCH_PERIOD: Duration = Duration::from_secs(60);

const NO_OBJECT: &str = "the input holds no object";

/// A dump may hold thousands of objects that are invalid in one way.
const MAX_INVALID_OBJECTS: usize = 10;
const MAX_ERRORS_PER_OBJECT: usize = 3;
/// An error may quote a long pattern or enum.
const MAX_ERROR_BYTES: usize = 300;

/// The time that `--now` fixes, or else the present in whole seconds.
pub fn now(files: &Files) -> Timestamp {
    files
        .now
        .unwrap_or_else(|| Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default())
}

/// What `--observations` gives.
pub fn observations(files: &Files) -> Result<Option<Observations>> {
    files
        .observations
        .as_deref()
        .map(crate::observations::read)
        .transpose()
}

pub fn memory_cluster(files: &Files, set: &ModuleSet) -> Result<Cluster> {
    let state = state(files, set)?;
    if state.keys().next().is_none() {
        tracing::warn!("{NO_OBJECT}");
    }
    Ok(Cluster::load(
        state.catalog.clone(),
        state.into_objects(),
        now(files),
    ))
}

/// As [`memory_cluster`], but refuses input on which a preview would always pass.
/// It also tells where each object that a module reconciles is written.
pub fn cluster_to_preview(files: &Files, set: &ModuleSet) -> Result<(Cluster, Places)> {
    let state = state(files, set)?;
    ensure!(state.keys().next().is_some(), NO_OBJECT);
    let owners = set.modules.iter().flat_map(|own| &own.manifest.reconciles);
    let reconciled = BTreeSet::from_iter(owners.map(|own| &own.scope.kind));
    let places = state.places(|key| reconciled.contains(&key.kind));

    // The memory cluster gives each object a uid, so this is the last chance to see which had none.
    let deleting = Mutex::new(BTreeMap::new());
    let catalog = state.catalog.clone();
    let objects = state.into_objects().inspect(|(key, value)| {
        if object::is_deleting(value) {
            let has_uid = !object::uid(value).is_empty();
            let mut deleting = deleting.lock().unwrap_or_else(PoisonError::into_inner);
            deleting.insert(key.clone(), has_uid);
        }
    });
    let cluster = Cluster::load(catalog, objects, now(files));
    let deleting = deleting
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner);
    check_unjudged_deletions(&cluster, set, &deleting)?;
    Ok((cluster, places))
}

/// A policy judges no object that is being deleted. But a server drops the deletionTimestamp of a new one,
/// so a manifest could pass by having one. `deleting` tells of each such object whether it came with a uid.
fn check_unjudged_deletions(
    cluster: &Cluster,
    set: &ModuleSet,
    deleting: &BTreeMap<Key, bool>,
) -> Result<()> {
    for module in set
        .modules
        .iter()
        .filter(|own| own.manifest.reports_violations)
    {
        let name = &module.name;
        let mut unjudged = Vec::new();
        for (key, has_uid) in deleting {
            let Some(object) = cluster.objects().get(key) else {
                continue;
            };
            if !module.manifest.selects(object) || module.standing(object).is_some() {
                continue;
            }
            ensure!(
                *has_uid,
                "{key} has a deletionTimestamp and no uid: a server would create it, and {name} would not have judged it"
            );
            unjudged.push(key);
        }
        if let Some(first) = unjudged.first() {
            let count = text::count(unjudged.len(), "object");
            tracing::warn!("{name} does not judge {count} being deleted, such as {first}");
        }
    }
    Ok(())
}

/// The objects of `-f`, and those of the other clusters' files.
pub fn state(files: &Files, set: &ModuleSet) -> Result<State> {
    ensure!(
        !files.files.is_empty(),
        "give the state with -f: a file, a folder, or - for standard input"
    );
    let state = read_state(
        Input {
            paths: files.files.clone(),
            namespaced_kinds: kinds_in_namespace(set),
            ..Input::default()
        },
        set.namespace.as_deref(),
        set,
    )?;
    refuse_impossible_kinds(&state, set)?;
    refuse_unjudged_versions(&state, set)?;
    Ok(state)
}

fn place_of(key: &Key, state: &State) -> Place {
    let place = state.places(|own| own == key).of(key);
    place.expect("it is one of the state's keys")
}

/// A server would convert such an object, and a policy would then judge it.
fn refuse_unjudged_versions(state: &State, set: &ModuleSet) -> Result<()> {
    for module in set
        .modules
        .iter()
        .filter(|own| own.manifest.reports_violations)
    {
        let judged = || module.manifest.reconciles.iter().map(|own| &own.scope.kind);
        for key in state
            .keys()
            .filter(|key| judged().all(|own| *own != key.kind))
        {
            if let Some(own) = judged().find(|own| own.is_version_of(&key.kind)) {
                bail!(
                    "{}: {} judges {own}, and cannot judge {key}, which is of {}: files are not converted",
                    place_of(key, state),
                    module.name,
                    key.kind.api_version
                );
            }
        }
    }
    Ok(())
}

/// A module would find no object of such a kind, and so pass whatever the input holds.
fn refuse_impossible_kinds(state: &State, set: &ModuleSet) -> Result<()> {
    for module in &set.modules {
        let manifest = &module.manifest;
        for kind in manifest.scopes().map(|scope| &scope.kind) {
            if !manifest.can_lack(kind)
                && let Some(cause) = state.catalog.why_impossible(kind)
            {
                bail!("{}: {cause}", module.name);
            }
        }
    }

    // A dump may hold what is no object of any server, such as a kubeconfig. No module misses that.
    let is_missed = |given: &Kind| {
        let mut scopes = set.modules.iter().flat_map(|own| own.manifest.scopes());
        scopes.any(|scope| text::is_near(&scope.kind.name, &given.name))
    };
    let mut seen = BTreeSet::new();
    for key in state.keys().filter(|key| seen.insert(&key.kind)) {
        if (is_missed(&key.kind) || !key.kind.name.is_ascii())
            && let Some(cause) = state.catalog.why_impossible(&key.kind)
        {
            bail!("{}: {key} in the input: {cause}", place_of(key, state));
        }
    }
    Ok(())
}

/// The kinds that `-n` is taken to be about, although the input may lack their CRDs. A kind whose objects
/// a module asks for by name is left out: it may be cluster-scoped, and would then not be found.
fn kinds_in_namespace(set: &ModuleSet) -> BTreeSet<Kind> {
    if set.namespace.is_none() {
        return BTreeSet::new();
    }
    let scopes = || {
        set.modules
            .iter()
            .flat_map(|module| module.manifest.scopes())
    };
    let mut kinds: BTreeSet<_> = scopes().map(|scope| scope.kind.clone()).collect();
    for scope in scopes().filter(|scope| scope.names.is_some()) {
        kinds.remove(&scope.kind);
    }
    kinds
}

/// The objects of `own`, and those of the other clusters' files.
pub fn read_state(own: Input, namespace: Option<&str>, set: &ModuleSet) -> Result<State> {
    let state = read_unvalidated_state(own, namespace, set)?;
    warn_of_invalid_objects(&state.invalid_objects());
    Ok(state)
}

/// [`read_state`], for a caller that reads many states and warns of their invalid objects together.
pub fn read_unvalidated_state(
    mut own: Input,
    namespace: Option<&str>,
    set: &ModuleSet,
) -> Result<State> {
    let _spinner = Spinner::new("reading the state");
    for (module, crd) in set.crds() {
        own.defaults.push(Document {
            value: crd.clone(),
            place: Place::file(&format!("the CRDs of {module}")),
        });
    }
    let placed = |input, namespace: Option<&str>| Input {
        namespace: namespace.unwrap_or("default").into(),
        ..input
    };
    let others = set.clusters.iter().map(|(name, cluster)| {
        placed(
            Input {
                cluster: name.clone(),
                paths: cluster.files.clone(),
                ..Input::default()
            },
            cluster.namespace.as_deref(),
        )
    });
    let state = State::read(&Vec::from_iter(
        [placed(own, namespace)].into_iter().chain(others),
    ))?;
    if state.skipped > 0 {
        tracing::warn!(
            "skipped {} with no manifest",
            text::count(state.skipped, "file")
        );
    }
    if let Some(first) = state.nameless.first() {
        tracing::warn!(
            "skipped {} with no name, the first at {first}",
            text::count(state.nameless.len(), "item")
        );
    }
    warn_of_other_versions(&state, set);
    Ok(state)
}

pub fn warn_of_invalid_objects(objects: &[InvalidObject]) {
    for InvalidObject { place, key, errors } in objects.iter().take(MAX_INVALID_OBJECTS) {
        let mut causes = Vec::new();
        for error in errors.iter().take(MAX_ERRORS_PER_OBJECT) {
            causes.push(text::shorten(error.to_string(), MAX_ERROR_BYTES));
        }
        if errors.len() > causes.len() {
            causes.push(format!("and {} more", errors.len() - causes.len()));
        }
        tracing::warn!("{place}: {key} does not fit its CRD: {}", causes.join("; "));
    }
    if objects.len() > MAX_INVALID_OBJECTS {
        let more = text::count(objects.len() - MAX_INVALID_OBJECTS, "more invalid object");
        tracing::warn!("the input holds {more}");
    }
}

/// A server would convert them. Offline they would be passed over in silence.
fn warn_of_other_versions(state: &State, set: &ModuleSet) {
    let mut given: Vec<_> = state.keys().map(|key| &key.kind).collect();
    given.dedup();
    for module in &set.modules {
        let used = || module.manifest.scopes().map(|scope| &scope.kind);
        for kind in given.iter().filter(|kind| used().all(|own| own != **kind)) {
            if let Some(own) =
                used().find(|own| own.cluster == kind.cluster && own.is(kind.group(), &kind.name))
            {
                tracing::warn!(
                    "{} reads {own}, and does not see the input's {kind}: files are not converted",
                    module.name
                );
            }
        }
    }
}

pub fn target(connection: &Connection) -> Target {
    Target {
        kubeconfig: connection.kubeconfig.clone(),
        context: connection.context.clone(),
    }
}

pub async fn kube_clusters(connection: &Connection, set: &ModuleSet) -> Result<Clusters> {
    trimtab_runtime::connect(&target(connection), set).await
}

pub async fn own_cluster(connection: &Connection) -> Result<Clusters> {
    kube_clusters(connection, &ModuleSet::default()).await
}

/// Connects to the host's own cluster, and finds the object that `KIND/NAME` means there.
pub async fn locate(
    connection: &Connection,
    object: &str,
    namespace: Option<&str>,
) -> Result<(Clusters, Key)> {
    let (word, name) = split_object(object)?;
    let mut clusters = own_cluster(connection).await?;
    let kind = clusters.resolve(word).await?;
    let info = clusters.catalog().get(&kind);
    let key = kind.key(
        info.namespace(namespace.unwrap_or_default(), clusters.default_namespace()),
        name,
    );
    Ok((clusters, key))
}

pub fn split_object(object: &str) -> Result<(&str, &str)> {
    let parts = object
        .split_once('/')
        .filter(|(kind, name)| !kind.is_empty() && names::is_path_segment(name));
    parts.with_context(|| format!("`{object}` is not KIND/NAME, such as deployment/web"))
}

/// Decisions have their own threads. Handing requests between more of them costs more than it gains.
pub fn runtime() -> std::io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}

pub fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = runtime()?;
    let result = runtime.block_on(future);
    // A decision that is still running must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// Writes a file that a flag asked for.
pub fn write_file(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder
        .and_then(|()| std::fs::write(path, content))
        .with_context(|| format!("cannot write {}", path.display()))
}
