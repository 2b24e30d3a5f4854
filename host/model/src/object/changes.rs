//! Compares two versions of an object by their text, without building either.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Object;
use crate::Parts;
use crate::parts::{Fields, split};

fn fields(json: &str) -> Fields<'_> {
    split(json).expect("the text is a JSON map")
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
        if self.is_partial() || new.is_partial() {
            return false;
        }
        let texts = [self.text(), new.text()];
        let [old, new] = texts.each_ref().map(|text| fields(text));
        if !differing(&old, &new).into_iter().eq(["metadata", "status"]) {
            return false;
        }

        let [old_meta, new_meta] = [&old, &new].map(|top| fields(top["metadata"].get()));
        if !differing(&old_meta, &new_meta)
            .into_iter()
            .eq(["resourceVersion"])
        {
            return false;
        }

        let Some(shown) = parts.below("status") else {
            return true;
        };
        let status = |top: &Fields<'_>| shown.take(top.get("status")?.get()).ok();
        status(&old) == status(&new)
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

    fn version(change: Value) -> Object {
        let mut value = json!({
            "apiVersion": "v1",
            "kind": "K",
            "metadata": {"name": "a", "resourceVersion": change.to_string()},
            "spec": {"size": 1},
            "status": {"shown": 1, "hidden": 1},
        });
        json_patch::merge(&mut value, &change);
        Object::new("", value).unwrap()
    }

    #[test]
    fn only_a_hidden_field_of_the_status_does_not_count() {
        let old = version(json!({}));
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
            let new = version(change.clone());
            let found = old.differs_only_in_status_outside(&new, &Parts::of(["status.shown"]));
            assert_eq!(found, does_not_count, "{change}");
        }
    }
}
