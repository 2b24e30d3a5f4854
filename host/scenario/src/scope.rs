//! What an expression is evaluated on: a cluster, with a map of objects for each kind.

use std::collections::{BTreeMap, BTreeSet};

use trimtab_cel::{Error, Value, Variables};
use trimtab_engine::{Query, Snapshot};
use trimtab_model::{Key, Kind, Object};

/// What an expression is evaluated on.
pub struct Scope<'a> {
    /// The cluster.
    pub objects: &'a Snapshot,
    /// An object outside this namespace is under `NAMESPACE/NAME` in its kind's map.
    pub namespace: &'a str,
    /// The variables beside the kinds.
    pub variables: Vec<(&'static str, Value)>,
    /// Whether one of `variables` holds a Secret.
    pub has_secret: bool,
}

/// A variable that starts with a capital is a kind, and holds its objects by name.
pub(crate) fn is_kind(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

impl<'a> Scope<'a> {
    /// A scope with the kinds alone.
    pub fn new(objects: &'a Snapshot, namespace: &'a str) -> Self {
        Self {
            objects,
            namespace,
            variables: Vec::new(),
            has_secret: false,
        }
    }

    /// What an object is under in its kind's map.
    pub(crate) fn name_of(&self, key: &Key) -> String {
        if key.namespace.is_empty() || *key.namespace == *self.namespace {
            key.name.to_string()
        } else {
            format!("{}/{}", key.namespace, key.name)
        }
    }

    fn kinds_called(&self, name: &str) -> impl Iterator<Item = &Kind> {
        self.objects.kinds().filter(move |kind| *kind.name == *name)
    }

    fn map(&self, objects: Vec<Object>) -> Value {
        let entry = |object: &Object| (self.name_of(object.key()), Value::from(&object.value()));
        Value::Map(objects.iter().map(entry).collect())
    }

    /// The objects of one kind, by name.
    pub(crate) fn objects_of(&self, kind: &str) -> Value {
        let mut objects = Vec::new();
        for kind in self.kinds_called(kind) {
            objects.extend(self.objects.list(&Query::within(kind.clone(), "")));
        }
        self.map(objects)
    }

    /// As [`Self::objects_of`], with at most the entries under `names`.
    fn some_objects_of<'n>(
        &self,
        kind: &str,
        names: impl Iterator<Item = &'n str> + Clone,
    ) -> Value {
        let mut objects = Vec::new();
        for kind in self.kinds_called(kind) {
            for name in names.clone() {
                let mut keys = vec![kind.key("", name), kind.key(self.namespace, name)];
                if let Some((namespace, name)) = name.split_once('/') {
                    keys.push(kind.key(namespace, name));
                }
                objects.extend(keys.iter().filter_map(|key| self.objects.get(key)).cloned());
            }
        }
        self.map(objects)
    }
}

/// A scope's variables, which parse only the objects that an expression looks at.
pub(crate) struct Lazy<'a> {
    scope: &'a Scope<'a>,
    /// With these, each kind's map has no other names.
    only: Option<&'a BTreeSet<String>>,
    whole: BTreeMap<String, Value>,
    /// By kind and name, since a loop may look one object up many times.
    narrow: BTreeMap<(String, String), Value>,
}

impl<'a> Lazy<'a> {
    pub fn new(scope: &'a Scope<'a>, only: Option<&'a BTreeSet<String>>) -> Self {
        Self {
            scope,
            only,
            whole: BTreeMap::new(),
            narrow: BTreeMap::new(),
        }
    }
}

impl Variables for Lazy<'_> {
    fn get(&mut self, name: &str) -> Result<Value, Error> {
        if !is_kind(name) {
            return Variables::get(&mut self.scope.variables.as_slice(), name);
        }
        let build = || match self.only {
            Some(names) => self
                .scope
                .some_objects_of(name, names.iter().map(String::as_str)),
            None => self.scope.objects_of(name),
        };
        Ok(self.whole.entry(name.into()).or_insert_with(build).clone())
    }

    fn narrowed(&mut self, kind: &str, key: &Value) -> Result<Value, Error> {
        let name = key.as_str().unwrap_or_default();
        let build = || self.scope.some_objects_of(kind, [name].into_iter());
        let entry = self.narrow.entry((kind.into(), name.into()));
        Ok(entry.or_insert_with(build).clone())
    }

    fn can_narrow(&self, name: &str) -> bool {
        is_kind(name) && !self.whole.contains_key(name)
    }
}
