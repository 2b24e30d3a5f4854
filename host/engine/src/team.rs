//! The names under which teams' modules run.
//!
//! A module's name is on its children and in its field manager. So a team's has its namespace in front, with a
//! character between them that no ReconcileModule's name can have, and that a label's value can.

const SEPARATOR: char = '_';

/// The name under which the NamespacedReconcileModule `name` runs. With an empty namespace it is `name`.
pub fn module_name(namespace: &str, name: &str) -> String {
    if namespace.is_empty() {
        return name.into();
    }
    format!("{namespace}{SEPARATOR}{name}")
}

/// The namespace and the name of the resource that runs as `module`. A ReconcileModule's namespace is empty.
pub fn split_module_name(module: &str) -> (&str, &str) {
    module.split_once(SEPARATOR).unwrap_or(("", module))
}
