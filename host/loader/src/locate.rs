//! Finds the line of the config that an error is about. The file is read again only when there is one.

use serde_json::Value;
use trimtab_api::ReconcileModule;
use trimtab_files::Place;
use trimtab_sandbox::LoadError;

use crate::resource::Resource;
use crate::schema::BadValue;

/// What to call `resource` in front of `error`.
pub(crate) fn origin(resource: &Resource, error: &anyhow::Error) -> String {
    let place = pointer_in_config(error).and_then(|pointer| place_of(resource, &pointer));
    match (place, &resource.name) {
        (Some(place), Some(name)) => format!("{place}: module {name}"),
        _ => resource.origin.clone(),
    }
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

fn place_of(resource: &Resource, pointer: &str) -> Option<Place> {
    // A pipe cannot be read twice.
    let file = resource.file.as_ref().filter(|file| file.is_file())?;
    let name = resource.name.as_deref()?;
    for (document, lines) in trimtab_files::read_with_lines(file).ok()? {
        if let Some(start) = find(&document.value, name) {
            return Some(lines.place(&format!("{start}/spec/config{pointer}")));
        }
    }
    None
}

/// The pointer to the ReconcileModule called `name`: the document, or an item of a List or a scenario.
fn find(document: &Value, name: &str) -> Option<String> {
    let is_it =
        |value: &Value| value["kind"] == ReconcileModule::KIND && value["metadata"]["name"] == name;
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
