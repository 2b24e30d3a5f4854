//! Derives the watches from the modules' manifests.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Kind, Object, Selector};

use crate::{Module, Scope};

/// One stream of objects. No two of an engine's watches cover the same key, so that every object
/// has one ordered history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    /// The kind.
    pub kind: Kind,
    /// Empty is every namespace.
    pub namespace: Arc<str>,
    /// Empty is every name.
    pub name: Arc<str>,
    /// The labels.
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
        if self.namespace.is_empty() {
            Ok(())
        } else {
            write!(f, " in namespace {}", self.namespace)
        }
    }
}

/// The narrowest watches that serve every module.
pub fn derive(modules: &[Arc<Module>], catalog: &Catalog) -> Vec<Watch> {
    let mut by_kind: BTreeMap<&Kind, Vec<(&Scope, Selector)>> = BTreeMap::new();
    for manifest in modules.iter().map(|module| &module.manifest) {
        for scope in manifest.scopes() {
            // An object with the module's finalizer must be found also after it has left the selector.
            let held = !manifest.finalizers(catalog).is_empty()
                && manifest
                    .reconciles
                    .iter()
                    .any(|own| own.scope.kind == scope.kind);
            let selector = if held {
                Selector::default()
            } else {
                scope.selector.clone()
            };
            by_kind
                .entry(&scope.kind)
                .or_default()
                .push((scope, selector));
        }
    }
    let mut watches = Vec::new();
    for (kind, scopes) in by_kind {
        let union = |part: &dyn Fn(&Scope) -> Option<BTreeSet<Arc<str>>>| {
            let parts: Option<Vec<_>> = scopes.iter().map(|(scope, _)| part(scope)).collect();
            parts.map_or_else(
                || BTreeSet::from([Arc::default()]),
                |parts| parts.into_iter().flatten().collect(),
            )
        };
        let info = catalog.get(kind);
        let confined = info.namespaced && info.origin != trimtab_model::schema::Origin::Unknown;
        let shared = scopes.iter().all(|(_, selector)| *selector == scopes[0].1);
        let selector = if shared {
            scopes[0].1.clone()
        } else {
            Selector::default()
        };
        for namespace in union(&|scope| scope.namespaces.clone().filter(|_| confined)) {
            for name in union(&|scope| scope.names.clone()) {
                watches.push(Watch {
                    kind: kind.clone(),
                    namespace: namespace.clone(),
                    name,
                    selector: selector.clone(),
                });
            }
        }
    }
    watches
}
