//! An object as a flat map, so that two can be compared field by field.

use std::collections::BTreeMap;

use serde_json::Value;

/// By a path for people, such as `spec.containers[web].image`, each value that holds no other.
pub(crate) type Leaves = BTreeMap<String, Value>;

/// What the server sets, and what tells only how an object came about.
const BOOKKEEPING: [&str; 7] = [
    "metadata.uid",
    "metadata.resourceVersion",
    "metadata.generation",
    "metadata.creationTimestamp",
    "metadata.deletionTimestamp",
    "metadata.deletionGracePeriodSeconds",
    "metadata.managedFields",
];

/// The leaves of an object, without its bookkeeping. An empty map or list has none.
pub(crate) fn of(object: &Value) -> Leaves {
    let mut leaves = Leaves::new();
    add(String::new(), object, &mut leaves);
    leaves
}

/// The leaves of what `object` has under these keys.
pub(crate) fn of_part(object: &Value, keys: &[&str]) -> Leaves {
    let part = keys.iter().fold(object, |outer, key| &outer[key]);
    let mut leaves = Leaves::new();
    add(keys.join("."), part, &mut leaves);
    leaves
}

fn add(path: String, value: &Value, leaves: &mut Leaves) {
    match value {
        _ if BOOKKEEPING.contains(&path.as_str()) => {}
        Value::Null => {}
        Value::Object(map) => {
            let dot = if path.is_empty() { "" } else { "." };
            for (name, inner) in map {
                add(format!("{path}{dot}{name}"), inner, leaves);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                // An item is known by its name where it has one, so that its place does not matter.
                let name = match item.as_str() {
                    Some(name) if path == "metadata.finalizers" => Some(name),
                    _ if path.ends_with("onditions") => item["type"].as_str(),
                    _ => item["name"].as_str(),
                };
                let name = name.map_or_else(|| index.to_string(), String::from);
                add(format!("{path}[{name}]"), item, leaves);
            }
        }
        _ => drop(leaves.insert(path, value.clone())),
    }
}

/// Each path at which the two differ, with its value on both sides.
pub(crate) fn differences<'a>(
    before: &'a Leaves,
    after: &'a Leaves,
) -> impl Iterator<Item = (&'a String, Option<&'a Value>, Option<&'a Value>)> {
    let added = after.keys().filter(|path| !before.contains_key(*path));
    let all = before.keys().chain(added);
    all.map(|path| (path, before.get(path), after.get(path)))
        .filter(|(_, before, after)| before != after)
}

/// Whether a module writes the leaf at `path` for any edit at all, or only for people.
pub(crate) fn is_routine(path: &str) -> bool {
    let endings = [".observedGeneration", "Time", ".message", ".reason"];
    let is_status = path.starts_with("status.");
    path.contains("trimtab.dev/")
        || is_status && endings.iter().any(|ending| path.ends_with(ending))
}
