//! Guesses what RBAC must know of a custom kind whose CRD was not given.

use trimtab_loader::ModuleSet;
use trimtab_model::schema::openapi::{Entry, Table};
use trimtab_model::schema::{Catalog, Origin};

/// Adds each kind that `modules` use and `catalog` lacks, and warns of the guess.
pub fn guess_unknown(catalog: &mut Catalog, modules: &ModuleSet) {
    let scopes = modules
        .modules
        .iter()
        .flat_map(|module| module.manifest.scopes());
    for scope in scopes {
        let info = catalog.get(&scope.kind);
        if info.origin != Origin::Unknown {
            continue;
        }
        // An object that a module names without a namespace is cluster-scoped.
        let namespaced = scope.names.is_none() || scope.namespaces.is_some();
        let plural = info.plural.clone();
        let extent = if namespaced {
            "namespaced"
        } else {
            "cluster-scoped"
        };
        tracing::warn!(
            "{} is taken to be {extent} and to have the plural {plural}; give its definition with -f",
            scope.kind
        );
        let entry = Entry {
            plural,
            namespaced,
            status: true,
            root: String::new(),
        };
        catalog.add_served(&scope.kind, entry, &Table::default());
    }
}
