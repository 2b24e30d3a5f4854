//! From `-f` arguments to a set of objects.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::Value;
use trimtab_model::schema::{Catalog, Origin};
use trimtab_model::{FieldError, Key, Kind, write};

use crate::objects::Packed;
use crate::{Document, Error, Place, Places, document, folder, text};

/// The files of one cluster.
#[derive(Clone, Debug, Default)]
pub struct Input {
    /// The cluster's name. Empty is the host's own.
    pub cluster: String,
    /// Files, folders, or `-`.
    pub paths: Vec<PathBuf>,
    /// Objects that were read already.
    pub documents: Vec<Document>,
    /// Objects that count only if the others have none of their name, such as a module's own CRDs.
    pub defaults: Vec<Document>,
    /// The namespace of a namespaced object that names none.
    pub namespace: String,
    /// Kinds that count as namespaced if the files lack their CRDs.
    pub namespaced_kinds: BTreeSet<Kind>,
}

/// What the files hold.
#[derive(Debug, Default)]
pub struct State {
    objects: Vec<(Key, Packed)>,
    /// The built-in kinds and the CRDs among the objects.
    pub catalog: Catalog,
    /// How many files in folders held no manifest.
    pub skipped: usize,
    /// The items of Lists in folders that were skipped, since they have no name. A must-gather can hold such.
    pub nameless: Vec<Place>,
}

/// A custom resource that its CRD would refuse, or would drop fields of.
#[derive(Clone, Debug, PartialEq)]
pub struct InvalidObject {
    /// Where it starts in the input.
    pub place: Place,
    /// Which object it is.
    pub key: Key,
    /// What is wrong with it. They quote none of its values.
    pub errors: Vec<FieldError>,
}

impl State {
    /// Reads the files of every cluster. A cluster whose objects an earlier input holds is not read again.
    pub fn read(inputs: &[Input]) -> Result<Self, Error> {
        let mut state = Self::default();
        let mut clusters: BTreeMap<Arc<str>, Vec<Packed>> = BTreeMap::new();
        for input in inputs {
            if clusters.contains_key(input.cluster.as_str()) {
                continue;
            }
            for object in state.gather(input)? {
                clusters
                    .entry(object.given.kind.cluster.clone())
                    .or_default()
                    .push(object);
            }
        }
        for (cluster, objects) in clusters {
            let input = inputs.iter().find(|input| *input.cluster == *cluster);
            state.add(&cluster, input, objects)?;
        }
        Ok(state)
    }

    /// The keys of the objects, in an order that does not depend on the input's.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.objects.iter().map(|(key, _)| key)
    }

    /// Where the objects are written whose keys are `wanted`.
    pub fn places(&self, wanted: impl Fn(&Key) -> bool) -> Places {
        let mut places = Places::default();
        for (key, object) in self.objects.iter().filter(|(key, _)| wanted(key)) {
            places.add(key, &object.place);
        }
        places
    }

    /// The objects, in the same order.
    pub fn objects(&self) -> impl Iterator<Item = (Key, Value)> {
        self.objects
            .iter()
            .map(|(key, object)| (key.clone(), object.unpack(&key.namespace)))
    }

    /// As [`Self::objects`], on all cores. The text of each is freed as it is given.
    pub fn into_objects(self) -> impl ParallelIterator<Item = (Key, Value)> {
        self.objects.into_par_iter().map(|(key, object)| {
            let value = object.unpack(&key.namespace);
            (key, value)
        })
    }

    /// The objects that do not fit their CRDs. They are among [`Self::objects`] all the same, since a
    /// server may hold an object that its CRD has come to refuse.
    pub fn invalid_objects(&self) -> Vec<InvalidObject> {
        let check = |(key, object): &(Key, Packed)| {
            let info = self.catalog.get(&key.kind);
            if info.origin != Origin::Custom {
                return None;
            }
            let errors = write::check_loaded(&info, &object.unpack(&key.namespace));
            if errors.is_empty() {
                return None;
            }
            Some(InvalidObject {
                place: object.place.clone(),
                key: key.clone(),
                errors,
            })
        };
        self.objects.par_iter().filter_map(check).collect()
    }

    /// The objects in an input's files, folders and documents.
    fn gather(&mut self, input: &Input) -> Result<Vec<Packed>, Error> {
        let (mut found, pack) = (Vec::new(), |document| Packed::all(&input.cluster, document));
        for path in &input.paths {
            if !path.is_dir() {
                let (text, place) = text::read(path)?;
                found.extend(document::parse_split(&text, &place, |split| {
                    Packed::of_split(&input.cluster, split)
                })?);
                continue;
            }
            for path in folder::files_in(path)? {
                let manifests = folder::manifests_in(&path, |document| {
                    Packed::named(&input.cluster, document)
                })?;
                self.skipped += usize::from(manifests.is_none());
                for manifest in manifests.into_iter().flatten() {
                    let (objects, nameless) = manifest?;
                    found.push(Ok(objects));
                    self.nameless.extend(nameless);
                }
            }
        }
        found.extend(input.documents.iter().cloned().map(pack));

        let mut objects = Vec::new();
        for packed in found {
            objects.extend(packed?);
        }
        for document in &input.defaults {
            for default in pack(document.clone())? {
                if objects.iter().all(|own| own.given != default.given) {
                    objects.push(default);
                }
            }
        }
        Ok(objects)
    }

    /// Adds one cluster's objects. One that needs a namespace and names none goes into that of `input`.
    fn add(
        &mut self,
        cluster: &str,
        input: Option<&Input>,
        objects: Vec<Packed>,
    ) -> Result<(), Error> {
        for crd in objects
            .iter()
            .filter(|object| &*object.given.kind.name == "CustomResourceDefinition")
        {
            self.catalog.add_crd(cluster, &crd.unpack(""));
        }
        let mut placed: BTreeMap<Key, Packed> = BTreeMap::new();
        for object in objects {
            match placed.entry(self.place(&object, input)) {
                Entry::Vacant(entry) => drop(entry.insert(object)),
                Entry::Occupied(entry) if entry.get().json == object.json => {}
                Entry::Occupied(entry) => {
                    let (key, first) = (entry.key(), &entry.get().place);
                    return Err(object
                        .place
                        .error(format!("{key} is also given, differently, at {first}")));
                }
            }
        }
        self.objects.extend(placed);
        Ok(())
    }

    fn place(&self, object: &Packed, input: Option<&Input>) -> Key {
        let Key {
            kind,
            namespace,
            name,
        } = &object.given;
        let default = input.map_or("default", |input| &input.namespace);
        let info = self.catalog.get(kind);

        // An object with a resourceVersion comes from a server, which would have named its namespace.
        let is_taken_as_namespaced = info.origin == Origin::Unknown
            && namespace.is_empty()
            && input.is_some_and(|input| input.namespaced_kinds.contains(kind))
            && object.unpack("")["metadata"]["resourceVersion"].is_null();
        if is_taken_as_namespaced {
            return kind.key(default, name);
        }
        kind.key(info.namespace(namespace, default), name)
    }
}
