//! JSON templates with `${path}` references.
//!
//! - A reference that is a whole string keeps its value's type. If the value is missing, the key or
//!   list item is dropped.
//! - Inside a longer string the value becomes text, and a missing one is an error.
//! - Filters follow the path, as in `${spec.port | default 80 | text}`. `default` takes JSON, and stands in
//!   for a missing value. `text`, `json` and `base64` give the value as a string.
//! - Substituted text is never expanded again. `$${` writes `${`.
//! - Text substituted into the value of a Kubernetes label or selector is made a valid one by
//!   [`names::label`]. All other text stays as it is.

mod syntax;

use serde_json::{Map, Value};
use syntax::{Piece, pieces};
use trimtab_conventions::names::is_subdomain;

use crate::{Error, Kind, Result, names, path};

/// Every reference in `template`, without its filters.
pub fn references(template: &Value) -> Result<Vec<&str>> {
    let mut found = Vec::new();
    match template {
        Value::String(text) => found = references_in_text(text)?,
        Value::Array(items) => {
            for item in items {
                found.extend(references(item)?);
            }
        }
        Value::Object(map) => {
            for (name, value) in map {
                found.extend(references_in_text(name)?);
                found.extend(references(value)?);
            }
        }
        _ => {}
    }
    Ok(found)
}

fn references_in_text(text: &str) -> Result<Vec<&str>> {
    let mut found = Vec::new();
    for piece in pieces(text)? {
        if let Piece::Reference(reference) = piece {
            found.push(reference.path);
        }
    }
    Ok(found)
}

/// Refuses a template that refers to anything but `others`, and the owner's spec, name, namespace, uid,
/// labels and annotations. The rest of an owner changes with every write to it.
pub fn check(template: &Value, others: &[&str]) -> Result<()> {
    for reference in references(template)? {
        match path::parse(reference).unwrap_or_default()[..] {
            ["spec", ..]
            | ["metadata", "name" | "namespace" | "uid"]
            | ["metadata", "labels" | "annotations", ..] => {}
            [first, ..] if others.contains(&first) => {}
            _ => {
                let mut allowed = vec![
                    "spec",
                    "metadata.name",
                    "metadata.namespace",
                    "metadata.uid",
                    "metadata.labels",
                    "metadata.annotations",
                ];
                allowed.extend(others);
                return Err(Error::new(format!(
                    "a template cannot refer to `${{{reference}}}`, only to {}; \
                     write `$${{` for a literal `${{`",
                    allowed.join(", ")
                )));
            }
        }
    }
    Ok(())
}

/// The value in `owner` that a reference names.
///
/// All labels or all annotations come without those of Trimtab and kubectl. These change as the module
/// works, and would mark a child as what it is not.
pub fn lookup(owner: &Value, reference: &str) -> Option<Value> {
    let mut value = path::get(owner, reference)?.clone();
    if let (Ok(["metadata", _]), Value::Object(map)) =
        (path::parse(reference).as_deref(), &mut value)
    {
        map.retain(|name, _| {
            let prefix = name.split_once('/').map_or("", |(prefix, _)| prefix);
            let is_ours = prefix == "trimtab.dev" || prefix.ends_with(".trimtab.dev");
            !is_ours && name != "kubectl.kubernetes.io/last-applied-configuration"
        });
    }
    Some(value)
}

/// `template`, with each reference replaced by what `lookup` gives for it.
pub fn render(template: &Value, lookup: &dyn Fn(&str) -> Option<Value>) -> Result<Value> {
    let mut renderer = Renderer {
        lookup,
        is_custom: Kind::of(template).is_some_and(|kind| !kind.is_builtin()),
        path: Vec::new(),
    };
    Ok(renderer.value(template)?.unwrap_or_default())
}

struct Renderer<'a> {
    lookup: &'a dyn Fn(&str) -> Option<Value>,
    is_custom: bool,
    /// The keys that lead to the value being rendered. A list's item has an empty one.
    path: Vec<&'a str>,
}

impl<'a> Renderer<'a> {
    /// None drops the key or the item.
    fn value(&mut self, template: &'a Value) -> Result<Option<Value>> {
        match template {
            Value::String(text) if text.contains("${") => self.string(text),
            Value::Array(items) => {
                let mut rendered = Vec::new();
                for item in items {
                    rendered.extend(self.inner("", item)?);
                }
                Ok(Some(rendered.into()))
            }
            Value::Object(map) => {
                let mut rendered = Map::new();
                for (name, inner) in map {
                    if let Some(value) = self.inner(name, inner)? {
                        rendered.insert(self.join(name)?, value);
                    }
                }
                Ok(Some(rendered.into()))
            }
            other => Ok(Some(other.clone())),
        }
    }

    fn inner(&mut self, name: &'a str, template: &'a Value) -> Result<Option<Value>> {
        self.path.push(name);
        let rendered = self.value(template);
        self.path.pop();
        rendered
    }

    fn string(&self, text: &str) -> Result<Option<Value>> {
        let rendered = match &pieces(text)?[..] {
            [Piece::Reference(reference)] => reference.apply((self.lookup)(reference.path)),
            _ => Some(self.join(text)?.into()),
        };
        match rendered {
            Some(Value::String(text)) if self.is_label(&text) => {
                Ok(Some(names::label(&text).into()))
            }
            other => Ok(other),
        }
    }

    /// Whether `text` is about to become the value of a label, or of a selector for one.
    fn is_label(&self, text: &str) -> bool {
        match self.path[..] {
            ["metadata", "labels", _] | [.., "matchLabels", _] => true,
            // In a custom kind these may be a Pod's labels, or free text. A name that is too long must be
            // cut as it is where it is a label, or nothing would match.
            [.., "metadata", "labels", _] | [.., "selector", _] => {
                !self.is_custom || is_subdomain(text)
            }
            _ => false,
        }
    }

    fn join(&self, text: &str) -> Result<String> {
        let mut joined = String::new();
        for piece in pieces(text)? {
            match piece {
                Piece::Text(text) => joined.push_str(text),
                Piece::Reference(reference) => {
                    let path = reference.path;
                    let Some(value) = reference.apply((self.lookup)(path)) else {
                        return Err(Error::new(format!(
                            "{path} is missing, and the template `{text}` needs it"
                        )));
                    };
                    joined.push_str(&syntax::as_text(value));
                }
            }
        }
        Ok(joined)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn run(template: Value) -> Result<Value> {
        let owner = json!({"spec": {"n": 3, "map": {"a": "b"}, "trick": "${spec.n}", "long": "x".repeat(70)}});
        render(&template, &|path| path::get(&owner, path).cloned())
    }

    #[test]
    fn a_whole_reference_keeps_its_type_or_drops_its_key() {
        let template = json!({"n": "${spec.n}", "map": "${spec.map}", "gone": "${spec.no}", "list": ["${spec.no}", "n=${spec.n}"]});
        assert_eq!(
            run(template).unwrap(),
            json!({"n": 3, "map": {"a": "b"}, "list": ["n=3"]})
        );
    }

    #[test]
    fn substituted_text_is_not_expanded_again() {
        assert_eq!(
            run(json!(["${spec.trick}", "<${spec.trick}>", "$${HOME}"])).unwrap(),
            json!(["${spec.n}", "<${spec.n}>", "${HOME}"])
        );
    }

    #[test]
    fn only_label_values_are_shortened() {
        let out = run(json!({"metadata": {"labels": {"a": "${spec.long}"}}, "selector": {"a": "${spec.long}"}, "text": "${spec.long}"})).unwrap();
        let length = |value: &Value| value.as_str().unwrap().len();
        assert_eq!(
            (
                length(&out["metadata"]["labels"]["a"]),
                length(&out["text"])
            ),
            (63, 70)
        );
        assert_eq!(out["metadata"]["labels"], out["selector"]);
    }

    #[test]
    fn free_text_in_a_custom_kind_stays() {
        let labels = json!({"text": "#${spec.n}", "name": "${spec.long}"});
        let template = json!({"apiVersion": "example.com/v1", "kind": "Alert",
            "metadata": {"labels": labels},
            "spec": {"rules": [{"labels": labels}], "template": {"metadata": {"labels": labels}}}});
        let out = run(template).unwrap();

        let mended = &out["metadata"]["labels"];
        assert_eq!(mended["text"], names::label("#3"));
        assert_eq!(
            out["spec"]["rules"][0]["labels"],
            json!({"text": "#3", "name": "x".repeat(70)})
        );
        assert_eq!(
            out["spec"]["template"]["metadata"]["labels"],
            json!({"text": "#3", "name": mended["name"]})
        );
    }

    #[test]
    fn filters_give_a_default_and_a_spelling() {
        for (template, value) in [
            ("${spec.n | text}", json!("3")),
            ("${spec.n|default 1}", json!(3)),
            ("${spec.no | default 80 | text}", json!("80")),
            (r#"${spec.no | default {"a": "}|"}}"#, json!({"a": "}|"})),
            (
                r#"port ${spec.no | default "\"any\""}"#,
                json!("port \"any\""),
            ),
            ("${spec.map | json}", json!(r#"{"a":"b"}"#)),
            ("${spec.map.a | json}", json!("\"b\"")),
            ("${spec.map.a | base64}", json!("Yg==")),
            ("${spec.no | base64}", Value::Null),
        ] {
            assert_eq!(run(json!(template)), Ok(value), "{template}");
        }
        for (template, cause) in [
            ("${spec.n | upper}", "`upper` is no filter"),
            ("${spec.n | default web}", "put text in double quotes"),
        ] {
            let error = check(&json!(template), &[]).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn an_owners_annotations_come_without_the_marks_of_tools() {
        let annotations = json!({"team": "a", "status.trimtab.dev/m": "{}", "trimtab.dev/x": "1"});
        let owner = json!({"metadata": {"annotations": annotations}});
        assert_eq!(
            lookup(&owner, "metadata.annotations"),
            Some(json!({"team": "a"}))
        );
        assert_eq!(
            lookup(&owner, r#"metadata.annotations["trimtab.dev/x"]"#),
            Some(json!("1"))
        );
    }

    #[test]
    fn mistakes_are_named() {
        assert!(
            run(json!("a-${spec.no}"))
                .unwrap_err()
                .to_string()
                .starts_with("spec.no is missing")
        );
        assert!(
            check(&json!("${spec.n"), &[])
                .unwrap_err()
                .to_string()
                .contains("not closed")
        );
        assert!(
            check(&json!("${status.x}"), &[])
                .unwrap_err()
                .to_string()
                .contains("`${status.x}`")
        );
        assert_eq!(check(&json!("${lane}-${metadata.name}"), &["lane"]), Ok(()));
    }
}
