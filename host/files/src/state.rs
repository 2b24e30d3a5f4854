//! From `-f` arguments to a set of objects.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use serde_json::Value;
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Object, ObjectError};

use crate::{Document, Error, Place, document, text};

/// A top-level field with which a dump of several clusters says which one an object is in.
pub const CLUSTER_FIELD: &str = "trimtab.dev/cluster";

/// The files of one cluster.
#[derive(Clone, Debug, Default)]
pub struct Input {
    /// The cluster's name. Empty is the host's own.
    pub cluster: String,
    /// Files, folders, or `-`.
    pub paths: Vec<PathBuf>,
    /// Objects that were read already.
    pub documents: Vec<Document>,
    /// The namespace of a namespaced object that names none.
    pub namespace: String,
}

/// What the files hold.
#[derive(Debug, Default)]
pub struct State {
    /// The objects, in key order, whatever the order of the input.
    pub objects: Vec<(Key, Value)>,
    /// The built-in kinds and the CRDs among the objects.
    pub catalog: Catalog,
    /// How many files in folders held no manifest.
    pub skipped: usize,
}

impl State {
    /// Reads the files of every cluster. A cluster whose objects an earlier input holds is not read again.
    pub fn read(inputs: &[Input]) -> Result<Self, Error> {
        let mut state = Self::default();
        let mut clusters: BTreeMap<String, Vec<Document>> = BTreeMap::new();
        for input in inputs {
            if clusters.contains_key(&input.cluster) {
                continue;
            }
            let mut documents = state.read_paths(&input.paths)?;
            input.documents.iter().try_for_each(|document| flatten(document.clone(), &mut documents))?;
            for mut document in documents {
                let named = document.value.as_object_mut().and_then(|map| map.remove(CLUSTER_FIELD));
                let cluster = named.as_ref().and_then(Value::as_str).unwrap_or(&input.cluster);
                clusters.entry(cluster.into()).or_default().push(document);
            }
        }
        for (cluster, documents) in clusters {
            let input = inputs.iter().find(|input| input.cluster == cluster);
            state.add(&cluster, input.map_or("default", |input| &input.namespace), documents)?;
        }
        Ok(state)
    }

    /// The objects in files and folders, with each List replaced by its items.
    fn read_paths(&mut self, paths: &[PathBuf]) -> Result<Vec<Document>, Error> {
        let mut documents = Vec::new();
        for path in paths {
            match path.is_dir() {
                true => self.read_folder(path, &mut documents)?,
                false => documents.extend(read_objects(path)?),
            }
        }
        Ok(documents)
    }

    fn read_folder(&mut self, folder: &Path, documents: &mut Vec<Document>) -> Result<(), Error> {
        for path in files_in(folder)? {
            let mut found = manifests_in(&path)?;
            self.skipped += usize::from(found.is_empty());
            found.retain(|document| !is_ours(&document.value));
            found.into_iter().try_for_each(|document| flatten(document, documents))?;
        }
        Ok(())
    }

    /// Adds one cluster's objects. One that needs a namespace and names none goes into `namespace`.
    fn add(&mut self, cluster: &str, namespace: &str, documents: Vec<Document>) -> Result<(), Error> {
        for crd in documents.iter().filter(|document| document.value["kind"] == "CustomResourceDefinition") {
            self.catalog.add_crd(cluster, &crd.value);
        }
        let mut objects: BTreeMap<Key, Document> = BTreeMap::new();
        for Document { mut value, place } in documents {
            let given = Object::key_of(cluster, &value).map_err(|error| place.error(error))?;
            check_metadata(&value).map_err(|cause| place.error(format!("{given}: {cause}")))?;
            let key = given
                .kind
                .key(self.catalog.get(&given.kind).namespace(&given.namespace, namespace), &given.name);
            if let Some(meta) = value["metadata"].as_object_mut() {
                meta.remove("namespace");
                meta.extend(
                    (!key.namespace.is_empty()).then(|| ("namespace".into(), key.namespace.as_ref().into())),
                );
            }
            match objects.entry(key) {
                Entry::Vacant(entry) => drop(entry.insert(Document { value, place })),
                Entry::Occupied(entry) if entry.get().value == value => {}
                Entry::Occupied(entry) => {
                    return Err(place.error(format!(
                        "{} is also given, differently, at {}",
                        entry.key(),
                        entry.get().place
                    )));
                }
            }
        }
        self.objects.extend(objects.into_iter().map(|(key, document)| (key, document.value)));
        Ok(())
    }
}

/// The files below a folder, in order.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    // Hidden entries hold such things as `.git` and the second copy in a mounted ConfigMap, and a tagged
    // folder what a build has made.
    let wanted = |entry: &walkdir::DirEntry| {
        let is_cache = entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists();
        entry.depth() == 0 || !(is_cache || entry.file_name().as_encoded_bytes().starts_with(b"."))
    };
    let entries =
        walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted);
    let entries: Vec<_> = entries
        .collect::<Result<_, _>>()
        .map_err(|error| Place::file(&folder.to_string_lossy()).error(error))?;
    Ok(entries
        .into_iter()
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
        .collect())
}

/// The documents of one file, with each List replaced by its items.
pub fn read_objects(path: &Path) -> Result<Vec<Document>, Error> {
    let mut objects = Vec::new();
    document::read(path)?.into_iter().try_for_each(|document| flatten(document, &mut objects))?;
    Ok(objects)
}

/// The manifests in a file that was found in a folder, where other files are to be expected.
fn manifests_in(path: &Path) -> Result<Vec<Document>, Error> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if !["yaml", "yml", "json"].iter().any(|known| extension == *known) {
        return Ok(Vec::new());
    }
    let (text, place) = text::read(path)?;
    let mut documents = match document::parse_at(&text, &place) {
        // A manifest that is broken must not pass for some other file.
        Err(_) if !text.contains("apiVersion") && !text.contains("kind") => Vec::new(),
        other => other?,
    };
    let has =
        |document: &Document, names: [&str; 2]| names.iter().any(|name| document.value.get(name).is_some());
    documents.retain(|document| {
        let is_object = has(document, ["apiVersion", "kind"]) && has(document, ["metadata", "items"]);
        // must-gather keeps the server's discovery documents beside its objects.
        is_ours(&document.value) || (is_object && document.value["kind"] != "APIGroupDiscoveryList")
    });
    Ok(documents)
}

/// Scenarios, observations and ReconcileModules sit beside the state, and are no part of it.
fn is_ours(value: &Value) -> bool {
    value["apiVersion"].as_str().is_some_and(|version| version.starts_with("trimtab.dev/"))
}

/// Adds `document` to `out`, or its items if it is a List.
fn flatten(Document { mut value, place }: Document, out: &mut Vec<Document>) -> Result<(), Error> {
    if !value.is_object() {
        return Err(place.error(
            "this is not a Kubernetes object: expected a map with `apiVersion`, `kind` and `metadata`",
        ));
    }
    let item_kind = value["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(String::from);
    let is_list = value.get("items").is_some() || value["metadata"]["name"].is_null();
    let Some(item_kind) = item_kind.filter(|_| is_list) else {
        out.push(Document { value, place });
        return Ok(());
    };
    let items = match value["items"].take() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => return Err(place.error("`items` must be a list")),
    };
    for (index, mut item) in items.into_iter().enumerate() {
        if let (false, Some(map)) = (item_kind.is_empty(), item.as_object_mut()) {
            map.entry("kind").or_insert(item_kind.as_str().into());
            map.entry("apiVersion").or_insert(value["apiVersion"].clone());
        }
        flatten(Document { value: item, place: Place { item: Some(index), ..place.clone() } }, out)?;
    }
    Ok(())
}

/// Refuses metadata that the server would. An unquoted `4.10` is the usual cause, and reading it as
/// a missing value would give a wrong decision in silence.
fn check_metadata(value: &Value) -> Result<(), String> {
    let meta = &value["metadata"];
    for field in ["labels", "annotations"] {
        if !meta[field].is_null() && !meta[field].is_object() {
            return Err(format!("`metadata.{field}` must be a map"));
        }
        if let Some((name, _)) =
            meta[field].as_object().into_iter().flatten().find(|(_, v)| !v.is_string() && !v.is_null())
        {
            return Err(ObjectError::NotText(format!("metadata.{field}[{name:?}]")).to_string());
        }
    }
    let fits = |field: &str, test: fn(&Value) -> bool| meta[field].is_null() || test(&meta[field]);
    let rules = [
        ("uid", Value::is_string as fn(&Value) -> bool, "a string"),
        ("generation", Value::is_i64, "an integer"),
        ("finalizers", Value::is_array, "a list"),
        ("ownerReferences", Value::is_array, "a list"),
    ];
    rules
        .iter()
        .find(|(field, test, _)| !fits(field, *test))
        .map_or(Ok(()), |(field, _, kind)| Err(format!("`metadata.{field}` must be {kind}")))
}
