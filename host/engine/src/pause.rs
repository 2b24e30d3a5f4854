//! Lets a person rest one object: no write and no clean-up.

use trimtab_model::{Object, Parts};

/// The annotation that pauses an object: `true` for all modules, or their names between commas.
pub const PAUSED: &str = "trimtab.dev/paused";

/// Whether `object` is paused for the module called `name`.
pub fn is_paused(object: &Object, name: &str) -> bool {
    let Some(value) = object.annotation(PAUSED) else {
        return false;
    };
    let mut entries = value.split(',').map(str::trim);
    entries.any(|entry| entry == name || entry.eq_ignore_ascii_case("true")) && !is_copy(object)
}

/// Whether only a copy has put the annotation there. A Deployment's annotations are copied to its
/// ReplicaSets, which keep them after the pause has ended, and `kubectl rollout undo` copies them back.
fn is_copy(object: &Object) -> bool {
    let kind = &object.key().kind;
    let copier = if kind.is("apps", "Deployment") {
        // Its commands with which a person would pause have other names, such as `kubectl-annotate`.
        "kubectl"
    } else if kind.is("apps", "ReplicaSet") {
        "kube-controller-manager"
    } else {
        return false;
    };

    let metadata = object.whole_parts(&Parts::of([]))["metadata"].take();
    let field = format!("f:{PAUSED}");
    let entries = metadata["managedFields"].as_array().into_iter().flatten();
    let mut writers = entries
        .filter(|entry| entry["fieldsV1"]["f:metadata"]["f:annotations"][&field].is_object())
        .peekable();
    // A server-side apply is by `kubectl` too, with another operation.
    writers.peek().is_some()
        && writers.all(|entry| entry["manager"] == copier && entry["operation"] == "Update")
}
