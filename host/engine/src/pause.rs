//! Lets a person rest one object: no write and no clean-up.

use trimtab_conventions::writers::Writer;
use trimtab_model::Object;

use crate::team::split_module_name;

/// The annotation that pauses an object: `true` for all modules, or their names between commas.
pub const PAUSED: &str = "trimtab.dev/paused";

/// Whether `object` is paused for the module called `name`.
pub fn is_paused(object: &Object, name: &str) -> bool {
    let Some(value) = object.annotation(PAUSED) else {
        return false;
    };
    let (_, resource_name) = split_module_name(name);
    let names_it =
        |entry: &str| entry == name || entry == resource_name || entry.eq_ignore_ascii_case("true");
    value.split(',').map(str::trim).any(names_it) && !is_copy(object)
}

/// Whether only a copy has put the annotation there. A Deployment's annotations are copied to its
/// ReplicaSets, which keep them after the pause has ended, and `kubectl rollout undo` copies them back.
fn is_copy(object: &Object) -> bool {
    let kind = &object.key().kind;
    let is_copier = |writer: &Writer| {
        if kind.is("apps", "Deployment") {
            return writer.is_rollback();
        }
        kind.is("apps", "ReplicaSet")
            && writer.manager == "kube-controller-manager"
            && writer.operation == "Update"
    };
    let writers = object.writers(&["metadata", "annotations", PAUSED]);
    !writers.is_empty() && writers.iter().all(is_copier)
}
