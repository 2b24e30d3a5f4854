//! JSON templates with `${path}` references.
//!
//! - A reference that is a whole string keeps its value's type. If the value is missing, the key or
//!   list item is dropped.
//! - Inside a longer string the value becomes text, and a missing one is an error.
//! - Substituted text is never expanded again. `$${` writes `${`.
//! - Text substituted into the value of a label or a selector is made a valid one by [`names::label`].

use serde_json::{Map, Value};

use crate::{Error, Result, names, path};

enum Piece<'a> {
    Text(&'a str),
    Reference(&'a str),
}

fn pieces(text: &str) -> Result<Vec<Piece<'_>>> {
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        if before.ends_with('$') {
            pieces.extend([Piece::Text(before), Piece::Text("{")]);
            rest = after;
            continue;
        }
        let reference;
        (reference, rest) = after
            .split_once('}')
            .ok_or_else(|| Error::new(format!("`${{` is not closed in `{text}`")))?;
        pieces.extend((!before.is_empty()).then_some(Piece::Text(before)));
        pieces.push(Piece::Reference(reference));
    }
    pieces.extend((!rest.is_empty()).then_some(Piece::Text(rest)));
    Ok(pieces)
}

/// Every reference in `template`.
pub fn references(template: &Value) -> Result<Vec<&str>> {
    fn of_text(text: &str) -> Result<Vec<&str>> {
        Ok(pieces(text)?
            .into_iter()
            .filter_map(|piece| {
                if let Piece::Reference(path) = piece {
                    Some(path)
                } else {
                    None
                }
            })
            .collect())
    }
    let parts: Result<Vec<_>> = match template {
        Value::String(text) => return of_text(text),
        Value::Array(items) => items.iter().map(references).collect(),
        Value::Object(map) => map
            .iter()
            .flat_map(|(name, value)| [of_text(name), references(value)])
            .collect(),
        _ => return Ok(Vec::new()),
    };
    Ok(parts?.concat())
}

/// Refuses a template that refers to anything but the owner's spec, its name, namespace and uid, and
/// `others`. Those change only with a new generation, or never.
pub fn check(template: &Value, others: &[&str]) -> Result<()> {
    references(template)?.into_iter().try_for_each(|reference| match path::parse(reference).unwrap_or_default()[..] {
        ["spec", ..] | ["metadata", "name" | "namespace" | "uid"] => Ok(()),
        [first, ..] if others.contains(&first) => Ok(()),
        _ => Err(Error::new(format!(
            "a template cannot refer to `${{{reference}}}`, only to spec, metadata.name, metadata.namespace, metadata.uid{}; \
             write `$${{` for a literal `${{`",
            others.iter().map(|name| format!(", {name}")).collect::<String>()
        ))),
    })
}

/// `template`, with each reference replaced by what `lookup` gives for it.
pub fn render(template: &Value, lookup: &dyn Fn(&str) -> Option<Value>) -> Result<Value> {
    Ok(value(template, false, lookup)?.unwrap_or_default())
}

/// `labels` says that `template` is a map of labels, or one of its values.
fn value(
    template: &Value,
    labels: bool,
    lookup: &dyn Fn(&str) -> Option<Value>,
) -> Result<Option<Value>> {
    Ok(match template {
        Value::String(text) if text.contains("${") => {
            let rendered = match pieces(text)?[..] {
                [Piece::Reference(path)] => lookup(path),
                _ => Some(join(text, lookup)?.into()),
            };
            rendered.map(|value| {
                value
                    .as_str()
                    .filter(|_| labels)
                    .map(|text| names::label(text).into())
                    .unwrap_or(value)
            })
        }
        Value::Array(items) => Some(
            items
                .iter()
                .filter_map(|item| value(item, false, lookup).transpose())
                .collect::<Result<_>>()?,
        ),
        Value::Object(map) => {
            let mut out = Map::new();
            for (name, inner) in map {
                let holds_labels = matches!(name.as_str(), "labels" | "matchLabels" | "selector");
                if let Some(rendered) = value(
                    inner,
                    if inner.is_object() {
                        holds_labels
                    } else {
                        labels
                    },
                    lookup,
                )? {
                    out.insert(join(name, lookup)?, rendered);
                }
            }
            Some(out.into())
        }
        other => Some(other.clone()),
    })
}

fn join(text: &str, lookup: &dyn Fn(&str) -> Option<Value>) -> Result<String> {
    let piece = |piece| match piece {
        Piece::Text(text) => Ok(text.to_owned()),
        Piece::Reference(path) => match lookup(path) {
            Some(Value::String(text)) => Ok(text),
            Some(other) => Ok(other.to_string()),
            None => Err(Error::new(format!(
                "{path} is missing, and the template `{text}` needs it"
            ))),
        },
    };
    pieces(text)?.into_iter().map(piece).collect()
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
        let out = run(json!({"labels": {"a": "${spec.long}"}, "selector": {"a": "${spec.long}"}, "text": "${spec.long}"})).unwrap();
        let length = |value: &Value| value.as_str().unwrap().len();
        assert_eq!(
            (length(&out["labels"]["a"]), length(&out["text"])),
            (63, 70)
        );
        assert_eq!(out["labels"], out["selector"]);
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
