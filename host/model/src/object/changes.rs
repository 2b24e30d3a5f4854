//! Compares two versions of an object by their text, without building either.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{Object, version_field};
use crate::Parts;
use crate::parts::{Fields, split};

fn fields(json: &str) -> Fields<'_> {
    split(json).expect("the text is a JSON map")
}

/// None unless the status is the last of `fields`.
pub(super) fn status_length(fields: &Fields<'_>) -> Option<u32> {
    let (name, text) = fields.last_key_value()?;
    (name.0 == "status").then(|| text.get().len() as u32)
}

/// The names whose text is not the same in both.
fn differing<'a>(old: &'a Fields<'_>, new: &'a Fields<'_>) -> BTreeSet<&'a str> {
    let text = |fields: &'a Fields<'_>, name: &str| fields.get(name).map(|text| text.get());
    let names = old.keys().chain(new.keys()).map(|name| &*name.0);
    names
        .filter(|name| text(old, name) != text(new, name))
        .collect()
}

impl Object {
    /// Whether `new` differs from it only in its resourceVersion, its managedFields, and fields of its status that
    /// are not among `parts`.
    pub fn differs_only_in_status_outside(&self, new: &Self, parts: &Parts) -> bool {
        let (old_text, new_text) = (self.text(), new.text());
        let (Some((old_rest, old_status)), Some((new_rest, new_status))) =
            (self.split_status(&old_text), new.split_status(&new_text))
        else {
            return false;
        };

        let [old_version, new_version] =
            [self, new].map(|own| version_field(own.resource_version()));
        if old_status == new_status || old_rest.replacen(&old_version, &new_version, 1) != new_rest
        {
            return false;
        }
        match parts.below("status") {
            Some(shown) => shown.take(old_status).ok() == shown.take(new_status).ok(),
            None => true,
        }
    }

    /// Its `text` before its status, and the status. None unless that is its last field, as it nearly always is.
    fn split_status<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        let known = self.0.content.as_ref()?.status_length;
        let length = known.or_else(|| status_length(&fields(text)))?;
        let inside = text.strip_suffix('}')?;
        Some(inside.split_at(inside.len() - length as usize))
    }

    /// Its top-level fields that `parts` lacks.
    pub fn fields_other_than(&self, parts: &Value) -> Map<String, Value> {
        let mut rest = Map::new();
        for (name, text) in fields(&self.text()) {
            if parts.get(&*name.0).is_none() {
                rest.insert(name.0.into(), super::parse(text.get()));
            }
        }
        rest
    }

    /// It and `new`, each with its identity and metadata, and the top-level fields in which they may differ.
    pub fn differing_parts(&self, new: &Self) -> [Value; 2] {
        let texts = [self.text(), new.text()];
        let [old, new] = texts.each_ref().map(|text| fields(text));
        let mut names = differing(&old, &new);
        names.extend(["apiVersion", "kind", "metadata"]);

        [&old, &new].map(|top| {
            let wanted = top.iter().filter(|(name, _)| names.contains(&*name.0));
            wanted
                .map(|(name, text)| (name.0.to_string(), super::parse(text.get())))
                .collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn version(change: &Value) -> Value {
        let mut value = json!({
            "apiVersion": "v1",
            "kind": "K",
            "metadata": {"name": "a", "resourceVersion": crate::hash_of(change).to_string()},
            "spec": {"size": 1},
            "status": {"shown": 1, "hidden": 1},
        });
        json_patch::merge(&mut value, change);
        value
    }

    #[test]
    fn only_a_hidden_field_of_the_status_does_not_count() {
        let reader = crate::Reader::new(crate::Kind::new("v1", "K"));
        let both_ways = |value: Value| {
            [reader.read(&value.to_string()), Object::new("", value)].map(Result::unwrap)
        };
        let old = both_ways(version(&json!({})));
        for (change, does_not_count) in [
            (json!({"status": {"hidden": 2}}), true),
            (json!({"status": {"hidden": null, "new": 1}}), true),
            (json!({"status": {"shown": 2}}), false),
            (json!({"status": null}), false),
            (json!({"status": {"hidden": 2}, "spec": {"size": 2}}), false),
            (
                json!({"status": {"hidden": 2}, "metadata": {"uid": "b"}}),
                false,
            ),
            (json!({"spec": {"size": 1}}), false),
        ] {
            for (old, new) in old.iter().zip(both_ways(version(&change))) {
                let found = old.differs_only_in_status_outside(&new, &Parts::of(["status.shown"]));
                assert_eq!(found, does_not_count, "{change}");
            }
        }
    }
}
