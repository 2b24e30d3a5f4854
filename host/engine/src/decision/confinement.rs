//! Keeps a module that is confined to some namespaces from what the whole cluster shares.

use trimtab_model::Object;
use trimtab_model::schema::Origin;

use super::view::View;
use crate::manifest::{Permission, Standing};
use crate::plan::{Action, Role};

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
    let is_allowed = manifest.grants().any(|access| {
        let writes = access.cluster_scoped_writes();
        access.scope.has_key(target) && permissions.iter().any(|own| writes.contains(own))
    });
    if is_allowed {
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
