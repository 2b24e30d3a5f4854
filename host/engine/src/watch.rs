//! Derives the watches from the modules' manifests.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use trimtab_model::schema::{Catalog, Origin};
use trimtab_model::{Key, Kind, Object, Selector};

use crate::decision::Module;
use crate::manifest::Scope;

/// One stream of objects. No two of an engine's watches cover the same key, so that every object
/// has one ordered history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    /// The kind, which also names the cluster.
    pub kind: Kind,
    /// Empty is every namespace.
    pub namespace: Arc<str>,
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
            name: Arc::default(),
            selector: Selector::default(),
        }
    }

    /// Whether an object at `key` would be in this stream, given the right labels.
    pub fn covers(&self, key: &Key) -> bool {
        key.kind == self.kind
            && (self.namespace.is_empty() || self.namespace == key.namespace)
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
        let has_finalizers = !manifest.finalizers(catalog).is_empty();
        for scope in manifest.scopes() {
            let mut scope = scope.clone();

            // An object with the module's finalizer must be found after it has left the selector.
            let is_reconciled = manifest
                .reconciles
                .iter()
                .any(|access| access.scope.kind == scope.kind);
            if has_finalizers && is_reconciled {
                scope.selector = Selector::default();
            }
            by_kind.entry(scope.kind.clone()).or_default().push(scope);
        }
    }

    let mut watches = Vec::new();
    for (kind, scopes) in by_kind {
        let info = catalog.get(&kind);
        let namespaces = if info.namespaced && info.origin != Origin::Unknown {
            union(scopes.iter().map(|scope| &scope.namespaces))
        } else {
            everything()
        };
        let names = union(scopes.iter().map(|scope| &scope.names));
        let selector = common_selector(&scopes);

        for namespace in &namespaces {
            for name in &names {
                watches.push(Watch {
                    kind: kind.clone(),
                    namespace: namespace.clone(),
                    name: name.clone(),
                    selector: selector.clone(),
                });
            }
        }
    }
    watches
}

/// The one name or namespace, the empty one, that a watch reads as all of them.
fn everything() -> BTreeSet<Arc<str>> {
    BTreeSet::from([Arc::default()])
}

/// The names or namespaces to watch for these limits. None is no limit.
fn union<'a>(limits: impl Iterator<Item = &'a Option<BTreeSet<Arc<str>>>>) -> BTreeSet<Arc<str>> {
    let mut all = BTreeSet::new();
    for limit in limits {
        match limit {
            Some(allowed) => all.extend(allowed.iter().cloned()),
            None => return everything(),
        }
    }
    all
}

/// A label selector has no "or", so scopes that differ need every object.
fn common_selector(scopes: &[Scope]) -> Selector {
    let first = &scopes[0].selector;
    if scopes.iter().all(|scope| scope.selector == *first) {
        first.clone()
    } else {
        Selector::default()
    }
}
