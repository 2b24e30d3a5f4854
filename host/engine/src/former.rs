//! Lets a module clean up what only an earlier version of it, or its canary, has made.
//!
//! The manifest grows by just that much: the module's own children of the former kinds, and the objects that carry its
//! record of mutations.

use std::collections::BTreeSet;
use std::sync::Arc;

use trimtab_conventions::marks::{MODULE_LABEL, MUTATIONS, module_label};
use trimtab_model::{Kind, Selector};

use crate::decision::Module;
use crate::manifest::{Access, Children, Permission, Scope};

/// A kind in one namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The kind, which also names the cluster.
    pub kind: Kind,
    /// Empty is every namespace.
    pub namespace: Arc<str>,
}

impl Place {
    fn scope(&self, selector: Selector) -> Scope {
        let namespace = Some(self.namespace.clone()).filter(|own| !own.is_empty());
        Scope {
            namespaces: namespace.map(|own| BTreeSet::from([own])),
            selector,
            ..Scope::all(self.kind.clone())
        }
    }
}

impl Module {
    /// Where its children can be, those of its former kinds included.
    pub fn child_places(&self) -> BTreeSet<Place> {
        let mut places = BTreeSet::new();
        let Some(children) = &self.manifest.children else {
            return places;
        };
        for Access { scope, writes } in &self.manifest.access {
            if !children.kinds.contains(&scope.kind) || !writes.contains(&Permission::Delete) {
                continue;
            }
            let everywhere = BTreeSet::from([Arc::default()]);
            for namespace in scope.namespaces.as_ref().unwrap_or(&everywhere) {
                places.insert(Place {
                    kind: scope.kind.clone(),
                    namespace: namespace.clone(),
                });
            }
        }
        places
    }

    /// Whether this version makes children of `kind`, in any of its versions.
    pub fn makes(&self, kind: &Kind) -> bool {
        self.manifest.children.as_ref().is_some_and(|children| {
            let mut own = children.kinds.difference(&children.former_kinds);
            own.any(|own| own.is_version_of(kind))
        })
    }

    /// Selects its children, of any owner.
    pub fn children_selector(&self) -> Selector {
        let text = format!("{MODULE_LABEL}={}", module_label(self.writes_as()));
        text.parse().expect("a module's label is a valid value")
    }

    /// Has the host prune its children at `place`, unless it still makes that kind.
    pub fn prune_former_children(&mut self, place: &Place) {
        if self.makes(&place.kind) || self.child_places().contains(place) {
            return;
        }
        self.manifest.access.push(Access {
            scope: place.scope(self.children_selector()),
            writes: [Permission::Patch, Permission::Delete].into(),
        });
        let none = Children::new(self.writes_as(), BTreeSet::new());
        let children = self.manifest.children.get_or_insert(none);
        children.kinds.insert(place.kind.clone());
        children.former_kinds.insert(place.kind.clone());
    }

    /// Has the host undo its mutations at `place`, where it selects nothing any more.
    pub fn undo_former_mutations(&mut self, place: &Place) {
        self.manifest.reconciles.push(Access {
            scope: place.scope(selector_of_nothing()),
            writes: BTreeSet::new(),
        });
        self.manifest.mutation_record = Some(MUTATIONS.name(self.writes_as()));
    }
}

fn selector_of_nothing() -> Selector {
    let text = format!("{MODULE_LABEL},!{MODULE_LABEL}");
    text.parse().expect("it is a selector")
}

impl Access {
    /// Whether it is only there to undo the mutations of an earlier version.
    pub fn is_former(&self) -> bool {
        self.scope.selector == selector_of_nothing()
    }
}

/// `modules`, each made to prune the kinds that only the `earlier` ones under its name have made.
pub fn succeed(modules: &[Arc<Module>], earlier: &[Arc<Module>]) -> Vec<Arc<Module>> {
    let mut successors = Vec::new();
    for module in modules {
        let mut successor = module.clone();
        let is_predecessor =
            |old: &&Arc<Module>| old.writes_as() == module.writes_as() && !old.is_shadow();
        for old in earlier.iter().filter(is_predecessor) {
            for place in old.child_places() {
                if module.canary().is_none() && !module.makes(&place.kind) {
                    Arc::make_mut(&mut successor).prune_former_children(&place);
                }
            }
        }
        successors.push(successor);
    }
    successors
}
