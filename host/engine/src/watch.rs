//! Derives the watches from the modules' manifests.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use trimtab_model::schema::{Catalog, Origin};
use trimtab_model::{Key, Kind, Object, Selector};

use crate::decision::Module;
use crate::manifest::{Leaving, Scope};

/// One stream of objects. No two of an engine's watches cover the same key, so that every object
/// has one ordered history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    /// The kind, which also names the cluster.
    pub kind: Kind,
    /// Empty is every namespace.
    pub namespace: Arc<str>,
    /// With an empty `namespace`, those that it leaves to watches of their own.
    pub except: BTreeSet<Arc<str>>,
    /// Empty is every name.
    pub name: Arc<str>,
    /// An object whose labels stop matching is delivered as removed.
    pub selector: Selector,
}

impl Watch {
    /// Every object of `kind` in `namespace`, or with an empty one in all.
    pub fn all(kind: Kind, namespace: &str) -> Self {
        Self {
            kind,
            namespace: namespace.into(),
            except: BTreeSet::new(),
            name: Arc::default(),
            selector: Selector::default(),
        }
    }

    /// Whether an object at `key` would be in this stream, given the right labels.
    pub fn covers(&self, key: &Key) -> bool {
        key.kind == self.kind
            && (self.namespace.is_empty() || self.namespace == key.namespace)
            && !self.except.contains(&key.namespace)
            && (self.name.is_empty() || self.name == key.name)
    }

    /// Whether `object` is in this stream.
    pub fn matches(&self, object: &Object) -> bool {
        self.covers(object.key()) && self.selector.matches(object)
    }
}

impl fmt::Display for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        if !self.namespace.is_empty() {
            write!(f, " in namespace {}", self.namespace)?;
        }
        Ok(())
    }
}

/// The narrowest watches that serve every module.
pub fn derive(modules: &[Arc<Module>], catalog: &Catalog) -> Vec<Watch> {
    let mut by_kind: BTreeMap<Kind, Vec<Scope>> = BTreeMap::new();
    for module in modules {
        let manifest = &module.manifest;
        let cleans_up = !manifest.finalizers(catalog).is_empty()
            || manifest.mutation_record.is_some()
            || manifest.leaving == Some(Leaving::CleaningUp);
        for scope in manifest.scopes() {
            let mut scope = scope.clone();

            // An object with the module's finalizer or mutations must be found after it has left the selector.
            let is_reconciled = manifest
                .reconciles
                .iter()
                .any(|access| access.scope.kind == scope.kind);
            if cleans_up && is_reconciled {
                scope.selector = Selector::default();
            }
            by_kind.entry(scope.kind.clone()).or_default().push(scope);
        }
    }

    let mut watches = Vec::new();
    for (kind, scopes) in by_kind {
        let info = catalog.get(&kind);
        let has_namespaces = info.namespaced && info.origin != Origin::Unknown;
        watches.extend(watches_of_kind(&kind, &scopes, has_namespaces));
    }
    watches
}

/// A namespace and a name. Either may be empty, for all.
type Place = (Arc<str>, Arc<str>);

/// One watch for each pair of namespace and name that some scope has, and that no wider pair covers.
fn watches_of_kind(kind: &Kind, scopes: &[Scope], has_namespaces: bool) -> Vec<Watch> {
    let mut wanted: BTreeMap<Place, Selector> = BTreeMap::new();
    for scope in scopes {
        let namespaces = scope.namespaces.as_ref().filter(|_| has_namespaces);
        for namespace in each_or_all(namespaces) {
            for name in each_or_all(scope.possible_names().as_ref()) {
                let selector = wanted
                    .entry((namespace.clone(), name))
                    .or_insert_with(|| scope.selector.clone());
                widen(selector, &scope.selector);
            }
        }
    }

    let all = Arc::<str>::default();
    let has = |namespace: &Arc<str>, name: &Arc<str>| {
        wanted.contains_key(&(namespace.clone(), name.clone()))
    };
    let whole_namespaces: BTreeSet<_> = wanted
        .keys()
        .filter(|(_, name)| name.is_empty())
        .map(|(namespace, _)| namespace.clone())
        .collect();

    let mut watches = Vec::new();
    for ((namespace, name), selector) in &wanted {
        let is_covered = (!name.is_empty() && (has(namespace, &all) || has(&all, &all)))
            || (!namespace.is_empty() && has(&all, name));
        if is_covered {
            continue;
        }

        let mut watch = Watch::all(kind.clone(), namespace);
        watch.name = name.clone();
        watch.selector = selector.clone();
        if namespace.is_empty() && !name.is_empty() {
            watch.except.clone_from(&whole_namespaces);
        }
        for (place, other) in &wanted {
            if overlaps(&watch, place) {
                widen(&mut watch.selector, other);
            }
        }
        watches.push(watch);
    }
    watches
}

fn overlaps(watch: &Watch, (namespace, name): &Place) -> bool {
    let meet = |a: &str, b: &str| a.is_empty() || b.is_empty() || a == b;
    meet(&watch.namespace, namespace)
        && meet(&watch.name, name)
        && !watch.except.contains(namespace)
}

fn each_or_all(limit: Option<&BTreeSet<Arc<str>>>) -> Vec<Arc<str>> {
    match limit {
        Some(allowed) => allowed.iter().cloned().collect(),
        None => vec![Arc::default()],
    }
}

/// A label selector has no "or", so scopes that differ need every object.
fn widen(selector: &mut Selector, other: &Selector) {
    if selector != other {
        *selector = Selector::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_wanted_key_has_one_watch_and_no_other_key_has_any() {
        let kind = Kind::new("apps/v1", "Deployment");
        let limit = |text: &str| (!text.is_empty()).then(|| BTreeSet::from([Arc::from(text)]));
        let places = [
            ("", ""),
            ("", "web"),
            ("team", ""),
            ("team", "web"),
            ("team", "db"),
            ("ops", "db"),
        ];

        for choice in 1..1 << places.len() {
            let mut scopes = Vec::new();
            for (index, (namespace, name)) in places.iter().enumerate() {
                if choice & 1 << index != 0 {
                    let mut scope = Scope::all(kind.clone());
                    scope.namespaces = limit(namespace);
                    scope.names = limit(name);
                    scopes.push(scope);
                }
            }

            let watches = watches_of_kind(&kind, &scopes, true);
            for namespace in ["team", "ops", "other"] {
                for name in ["web", "db", "other"] {
                    let key = kind.key(namespace, name);
                    let is_wanted = scopes.iter().any(|scope| scope.has_key(&key));
                    let count = watches.iter().filter(|watch| watch.covers(&key)).count();
                    assert_eq!(count, usize::from(is_wanted), "{key} under {scopes:?}");
                }
            }
        }
    }
}
