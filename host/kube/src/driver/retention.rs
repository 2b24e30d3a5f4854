//! Says what a live host keeps of each object that its watches deliver.
//!
//! This only guesses what the modules will read. A decision that reads more has [gaps](trimtab_engine::Gaps).

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};

use trimtab_conventions::marks::CHILD_LABEL;
use trimtab_engine::{Coverage, Engine, Manifest, Module, Scope, Share};
use trimtab_model::schema::Origin;
use trimtab_model::{Key, Kind, Object};

use crate::watch::{Filter, Keep};

/// The watches' tasks read it while the driver changes it.
#[derive(Clone, Default)]
pub(super) struct Retention(Arc<RwLock<Rules>>);

#[derive(Default)]
pub(super) struct Rules {
    modules: Vec<Arc<Module>>,
    /// The objects that a decision has needed, although no manifest foretold it.
    pinned: BTreeSet<Key>,
    /// Without it, no namespace is left out.
    pub share: Option<Share>,
    /// The kinds that some module has read outside the share.
    pub everywhere: BTreeSet<Kind>,
    /// The kinds that are kept only within the share, each with the modules that read it.
    sharded: BTreeMap<Kind, BTreeSet<Arc<str>>>,
}

impl Retention {
    pub fn rules(&self) -> RwLockWriteGuard<'_, Rules> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn filter(&self) -> Filter {
        let retention = self.clone();
        Arc::new(move |object| {
            let rules = retention.0.read();
            rules.unwrap_or_else(PoisonError::into_inner).keep(object)
        })
    }
}

impl Rules {
    /// Follows the engine's modules, and gives the kinds of which more namespaces are now kept.
    pub fn update(&mut self, engine: &Engine) -> BTreeSet<Kind> {
        self.modules = engine.modules().cloned().collect();
        let new = self.sharded_kinds(engine);
        let mut old = std::mem::replace(&mut self.sharded, new);
        old.retain(|kind, readers| {
            self.sharded
                .get(kind)
                .is_none_or(|now| !now.is_subset(readers))
        });
        old.into_keys().collect()
    }

    fn sharded_kinds(&self, engine: &Engine) -> BTreeMap<Kind, BTreeSet<Arc<str>>> {
        let mut sharded: BTreeMap<Kind, BTreeSet<_>> = BTreeMap::new();
        if self.share.is_none() {
            return sharded;
        }

        let mut everywhere = self.everywhere.clone();
        for module in &self.modules {
            for scope in module.manifest.scopes() {
                let info = engine.catalog().get(&scope.kind);
                // Each replica reports the named objects that are missing, wherever they should be.
                let is_named = scope.names.is_some();
                // Any replica may be asked to review an object of any namespace.
                let reviews = module.admission.is_some();
                if !info.namespaced || info.origin == Origin::Unknown || is_named || reviews {
                    everywhere.insert(scope.kind.clone());
                }
                let readers = sharded.entry(scope.kind.clone()).or_default();
                readers.insert(module.stable_name().clone());
            }
        }
        sharded.retain(|kind, _| !everywhere.contains(kind));
        sharded
    }

    pub fn is_sharded(&self, kind: &Kind) -> bool {
        self.sharded.contains_key(kind)
    }

    /// The namespaces that are kept just now. None is all.
    pub fn coverage(&self) -> Option<Coverage> {
        let share = self.share.clone()?;
        let sharded = self.sharded.clone();
        Some(Arc::new(move |kind, namespace| match sharded.get(kind) {
            Some(_) if namespace.is_empty() => false,
            Some(readers) => is_in_share(&share, readers, &kind.key(namespace, "")),
            None => true,
        }))
    }

    /// Keeps `object` whole from now on.
    pub fn pin(&mut self, object: &Object) {
        if self.keep(object) == Keep::Metadata {
            self.pinned.insert(object.key().clone());
        }
    }

    pub fn unpin(&mut self, key: &Key) {
        self.pinned.remove(key);
    }

    fn keep(&self, object: &Object) -> Keep {
        let key = object.key();
        if let Some(share) = &self.share
            && let Some(readers) = self.sharded.get(&key.kind)
            && !is_in_share(share, readers, key)
        {
            return Keep::Nothing;
        }

        // The engine learns kinds from CRDs.
        let is_needed = key
            .kind
            .is("apiextensions.k8s.io", "CustomResourceDefinition")
            || self.pinned.contains(key)
            || self
                .modules
                .iter()
                .any(|module| is_likely_read(&module.manifest, object));
        if is_needed {
            Keep::Whole
        } else {
            Keep::Metadata
        }
    }
}

fn is_in_share(share: &Share, readers: &BTreeSet<Arc<str>>, key: &Key) -> bool {
    readers.iter().any(|module| share(module, key))
}

fn is_likely_read(manifest: &Manifest, object: &Object) -> bool {
    if !manifest.sees(object) {
        return false;
    }
    let is_marked = manifest.holds(object) || manifest.has_mutated(object);
    if manifest.selects(object) || is_marked || object.label(CHILD_LABEL).is_some() {
        return true;
    }

    // A cluster has many ConfigMaps and Secrets, some of them large, and a module mostly reads a few by name.
    let kind = &object.key().kind;
    let is_data = kind.is("", "ConfigMap") || kind.is("", "Secret");
    let mut children = manifest.children.iter();
    let is_child_kind = children.any(|children| children.kinds.contains(kind));
    let is_narrow = |scope: &Scope| {
        let has_limits = scope.names.is_some() || !scope.selector.is_empty();
        has_limits && scope.has_key(object.key()) && scope.selector.matches(object)
    };
    !(is_data || is_child_kind) || manifest.scopes().any(is_narrow)
}
