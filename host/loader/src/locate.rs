//! Finds the line of the spec that an error is about. The file is read again only when there is one.

use std::path::Path;

use serde_json::Value;
use trimtab_api::ReconcileModule;
use trimtab_files::Place;
use trimtab_sandbox::LoadError;

use crate::resource::Resource;
use crate::schema::BadValue;

/// What to call `resource` in front of `error`.
pub(crate) fn origin(resource: &Resource, error: &anyhow::Error) -> String {
    if let (Some(file), Some(name)) = (&resource.file, &resource.name)
        && let Some(pointer) = pointer_in_config(error)
        && let Some(place) = place_of(file, name, &format!("/config{pointer}"))
    {
        return format!("{place}: module {name}");
    }
    resource.origin.clone()
}

/// Where `file` has the value that `error` is about, in the spec of the module `name`.
pub(crate) fn in_spec(file: &Path, name: &str, error: &anyhow::Error) -> Option<Place> {
    place_of(file, name, &error.downcast_ref::<BadValue>()?.pointer)
}

fn pointer_in_config(error: &anyhow::Error) -> Option<String> {
    if let Some(LoadError::Config(message)) = error.downcast_ref() {
        let (path, _) = message.split_once(": ")?;
        return pointer_of(path);
    }
    Some(error.downcast_ref::<BadValue>()?.pointer.clone())
}

/// The pointer for a path such as `rules[2].data["a.b"]`, with which a module may start its message.
fn pointer_of(mut path: &str) -> Option<String> {
    let mut pointer = String::new();
    while !path.is_empty() {
        let (step, rest) = if let Some(quoted) = path.strip_prefix("[\"") {
            quoted.split_once("\"]")?
        } else if let Some(index) = path.strip_prefix('[') {
            index.split_once(']')?
        } else {
            path.split_at(path.find(['.', '[']).unwrap_or(path.len()))
        };
        pointer = format!("{pointer}/{step}");
        path = rest.strip_prefix('.').unwrap_or(rest);
    }
    Some(pointer)
}

fn place_of(file: &Path, name: &str, pointer: &str) -> Option<Place> {
    // A pipe cannot be read twice.
    if !file.is_file() {
        return None;
    }
    for (document, lines) in trimtab_files::read_with_lines(file).ok()? {
        if let Some(start) = find(&document.value, name) {
            return Some(lines.place(&format!("{start}/spec{pointer}")));
        }
    }
    None
}

/// The pointer to the ReconcileModule called `name`: the document, or an item of a List or a scenario.
fn find(document: &Value, name: &str) -> Option<String> {
    let is_it = |value: &Value| ReconcileModule::is_any(value) && value["metadata"]["name"] == name;
    if is_it(document) {
        return Some(String::new());
    }
    for key in ["items", "modules"] {
        if let Some(index) = document[key]
            .as_array()
            .into_iter()
            .flatten()
            .position(is_it)
        {
            return Some(format!("/{key}/{index}"));
        }
    }
    None
}
