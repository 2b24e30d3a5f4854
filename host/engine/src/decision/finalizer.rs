//! Marks a module's finalizer as its own where another module put it on (rule 9).
//!
//! The field manager of a finalizer says whose clean-up it asks for. A module that selects an object with
//! its finalizer already on has no reason to write it. Without a share in it, the module would not hear
//! of the object leaving its selector.

use serde_json::json;
use trimtab_model::{Request, Verb, write};

use super::bind;
use super::view::View;
use crate::manifest::Permission;
use crate::marks::{self, Holder};
use crate::plan::Action;

/// Puts first in `actions` the patch that gives the module a share in its finalizer, if it needs one.
pub(super) fn share(actions: &mut Vec<Action>, view: &View) {
    let object = &view.object;
    let manifest = &view.module.manifest;
    let manager = view.module.manager();
    let Some(name) = &manifest.finalizer else {
        return;
    };
    if marks::finalizer_holder(object, name, &manager) != Some(Holder::OtherModule)
        || !manifest.may_write(Permission::Patch, object.key(), Some(object))
    {
        return;
    }

    let update = Request::new(&manager, object.key().clone(), Verb::MergePatch(json!({})));
    let managed_fields =
        write::Owners::of(&object.whole()).shared_with(&update, marks::finalizer_field(name));
    let patch = json!({"metadata": {"managedFields": managed_fields}});
    bind::prepend(actions, Action::guarded_patch(object, patch));
}
