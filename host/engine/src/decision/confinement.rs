//! Keeps a module that is confined to some namespaces from what the whole cluster shares.

use std::collections::BTreeSet;

use serde_json::Value;
use trimtab_model::schema::Origin;
use trimtab_model::{Kind, Object};

use super::module::Module;
use super::view::View;
use crate::manifest::{Access, Permission, Standing};
use crate::plan::{Action, Role};

impl Module {
    /// What is left of the writes of `access` if its kind is cluster-scoped, apart from those to children.
    ///
    /// A module that is kept to some namespaces writes only what is named, and deletes nothing.
    pub fn cluster_scoped_writes(&self, access: &Access) -> BTreeSet<Permission> {
        let scope = &access.scope;
        let mut writes = access.writes.clone();
        if scope.namespaces.is_none() || scope.kind.is("", "Namespace") {
            return writes;
        }
        if scope.names.is_none() && !self.is_configured_to_write(&scope.kind) {
            return BTreeSet::new();
        }
        writes.remove(&Permission::Delete);
        writes
    }

    /// Whether its config names `kind` as a whole, as it does the kinds that a release may hold. That does
    /// not count for a kind that it reconciles, whose objects are the ones that confinement is to narrow.
    fn is_configured_to_write(&self, kind: &Kind) -> bool {
        let is_reconciled = self.manifest.versions_of(kind).next().is_some();
        !is_reconciled && names_kind(&self.config.parse().unwrap_or_default(), kind)
    }
}

fn names_kind(config: &Value, kind: &Kind) -> bool {
    match config {
        Value::Object(fields) => {
            let is_it = config["apiVersion"] == *kind.api_version && config["kind"] == *kind.name;
            is_it || fields.values().any(|field| names_kind(field, kind))
        }
        Value::Array(items) => items.iter().any(|item| names_kind(item, kind)),
        _ => false,
    }
}

/// Refuses a write to a cluster-scoped object that is neither named nor a child, and a delete of one that
/// is no child. The write needs any one of `permissions`, and `current` is its target.
pub(super) fn check(
    action: &Action,
    permissions: &[Permission],
    current: Option<&Object>,
    view: &mut View,
) -> Result<(), String> {
    let target = &action.target;
    if !target.namespace.is_empty() || matches!(action.role, Role::Child { .. }) {
        return Ok(());
    }

    let manifest = view.manifest();
    let covering = manifest.grants().filter(|own| own.scope.has_key(target));
    let writes = covering.flat_map(|access| view.module.cluster_scoped_writes(access));
    let writes = BTreeSet::from_iter(writes);
    if permissions.iter().any(|own| writes.contains(own)) {
        return Ok(());
    }

    let is_delete = permissions.contains(&Permission::Delete);
    if is_delete && current.is_none_or(Object::is_deleting) {
        return Ok(());
    }
    if target == view.object.key() {
        // In files, an object of a kind without its CRD may only lack its namespace.
        let may_be_namespaced = view.kind_info().origin == Origin::Unknown;
        // A finalizer from before the module was confined must still come off.
        let is_letting_go = manifest.standing(&view.object) != Some(Standing::Active);
        if may_be_namespaced || (is_letting_go && !is_delete) {
            return Ok(());
        }
    }
    let children = view.children().map_err(|fault| fault.message)?;
    if children.contains(target) {
        return Ok(());
    }

    let rule = if is_delete {
        "deletes only its own children"
    } else {
        "writes only its own children, and what its config or its grants name"
    };
    Err(format!(
        "the module is kept to some namespaces, so of the cluster-scoped objects it {rule}"
    ))
}
