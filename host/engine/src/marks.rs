//! Tells by managedFields which module left a mark that does not name it.

use serde_json::Value;
use trimtab_conventions::marks::CHILD_LABEL;
use trimtab_model::write::{FieldPath, MODULE_MANAGER_PREFIX, Owners, field_path};
use trimtab_model::{Object, Parts};

/// Who has written a field, as one module sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    /// This module, perhaps among others.
    ThisModule,
    /// Only other modules.
    OtherModule,
    /// No module, as in a file without managedFields or an object restored from one.
    Unknown,
}

/// Who has written `field`, which is in the metadata of `object`.
pub(crate) fn holder(object: &Object, field: &FieldPath, manager: &str) -> Holder {
    let owners = Owners::of(&object.whole_parts(&Parts::of([])));
    let mut managers = owners.managers_of(field);
    if owners.owns(manager, field) {
        Holder::ThisModule
    } else if managers.any(|other| other.starts_with(MODULE_MANAGER_PREFIX)) {
        Holder::OtherModule
    } else {
        Holder::Unknown
    }
}

/// Whether a user has written the marks of `child`, and no module has written anything, as in a copy of a child.
pub(crate) fn is_users_copy(child: &Object) -> bool {
    if child.whole_json().contains(MODULE_MANAGER_PREFIX) {
        return false;
    }
    let owners = Owners::of(&child.whole_parts(&Parts::of([])));
    owners.is_users(&field_path(&["metadata", "labels", CHILD_LABEL]))
}

pub(crate) fn finalizer_field(name: &str) -> FieldPath {
    let mut field = field_path(&["metadata", "finalizers"]);
    field.push(format!("v:{}", Value::from(name)));
    field
}

/// Who has put the finalizer `name` on `object`. None if it is not there.
pub(crate) fn finalizer_holder(object: &Object, name: &str, manager: &str) -> Option<Holder> {
    if object.finalizers().all(|own| own != name) {
        return None;
    }
    Some(holder(object, &finalizer_field(name), manager))
}
