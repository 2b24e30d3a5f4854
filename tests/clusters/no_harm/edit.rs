//! One change to an object, at a path such as `spec containers name=app image`.

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub enum Edit {
    /// Makes the maps and the list items on the way, too.
    Set(String, Value),
    Append(String, Value),
    /// Removes a field or a list's item.
    Remove(String),
}

impl Edit {
    pub fn apply(&self, object: &mut Value) {
        match self {
            Self::Set(path, value) => *reach(object, path) = value.clone(),
            Self::Append(path, item) => items(reach(object, path)).push(item.clone()),
            Self::Remove(path) => {
                let (parent, last) = match path.rsplit_once(' ') {
                    Some((parent, last)) => (reach(object, parent), last),
                    None => (object, &**path),
                };
                match parent {
                    Value::Array(items) => items.retain(|item| !is_item(item, last)),
                    parent => drop(parent.as_object_mut().unwrap().remove(last)),
                }
            }
        }
    }
}

/// What `object` holds at `path`.
pub fn get<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    path.split(' ').try_fold(object, |value, step| match value {
        Value::Array(items) => items.iter().find(|item| is_item(item, step)),
        _ => value.get(step),
    })
}

fn reach<'a>(object: &'a mut Value, path: &str) -> &'a mut Value {
    path.split(' ').fold(object, |value, step| {
        let Some((key, id)) = item_key(step) else {
            return &mut value[step];
        };
        let items = items(value);
        match items.iter().position(|item| item[key] == id) {
            Some(index) => &mut items[index],
            None => items.push_mut(json!({key: id})),
        }
    })
}

fn items(list: &mut Value) -> &mut Vec<Value> {
    if list.is_null() {
        *list = json!([]);
    }
    list.as_array_mut().unwrap()
}

fn item_key(step: &str) -> Option<(&str, Value)> {
    let (key, id) = step.split_once('=')?;
    Some((key, id.parse().unwrap_or(json!(id))))
}

fn is_item(item: &Value, step: &str) -> bool {
    item_key(step).is_some_and(|(key, id)| item[key] == id)
}
