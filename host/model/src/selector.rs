//! Label selectors, in kubectl's syntax.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use crate::{Object, names};

/// A selector that could not be read.
#[derive(Debug, thiserror::Error)]
#[error("bad label selector `{0}`: write terms such as `app=web`, `tier in (a,b)` or `!canary`")]
pub struct SelectorError(String);

/// Terms that an object's labels must all meet. The default matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Selector(BTreeSet<Term>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Term {
    key: String,
    /// Empty asks only whether the key exists.
    values: BTreeSet<String>,
    negated: bool,
}

impl Selector {
    /// Whether it matches everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `object` meets every term.
    pub fn matches(&self, object: &Object) -> bool {
        self.0.iter().all(|term| {
            let found = object.label(&term.key);
            term.negated
                != found.is_some_and(|value| term.values.is_empty() || term.values.contains(value))
        })
    }

    /// The labels for which it asks one value.
    pub fn exact_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let exact = self
            .0
            .iter()
            .filter(|term| !term.negated && term.values.len() == 1);
        exact.filter_map(|term| Some((term.key.as_str(), term.values.first()?.as_str())))
    }

    /// The selector that asks for both.
    pub fn and(&self, other: &Self) -> Self {
        Self(self.0.union(&other.0).cloned().collect())
    }

    /// Reads a `LabelSelector` with `matchLabels` and `matchExpressions`.
    pub fn from_structured(value: &Value) -> Result<Self, SelectorError> {
        let bad = || SelectorError(value.to_string());
        let known = |name: &String| name == "matchLabels" || name == "matchExpressions";
        if !value
            .as_object()
            .is_some_and(|fields| fields.keys().all(known))
        {
            return Err(bad());
        }
        let mut terms = BTreeSet::new();
        for (key, value) in value["matchLabels"].as_object().into_iter().flatten() {
            terms.insert(Term::new(key, [value.as_str().ok_or_else(bad)?], false).ok_or_else(bad)?);
        }
        for term in value["matchExpressions"].as_array().into_iter().flatten() {
            let values: Option<Vec<_>> = term["values"]
                .as_array()
                .into_iter()
                .flatten()
                .map(Value::as_str)
                .collect();
            let values = values.ok_or_else(bad)?;
            let negated = match (term["operator"].as_str(), values.is_empty()) {
                (Some("In"), false) | (Some("Exists"), true) => false,
                (Some("NotIn"), false) | (Some("DoesNotExist"), true) => true,
                _ => return Err(bad()),
            };
            terms.insert(
                Term::new(term["key"].as_str().ok_or_else(bad)?, values, negated)
                    .ok_or_else(bad)?,
            );
        }
        Ok(Self(terms))
    }
}

impl Term {
    fn new<'a>(
        key: &str,
        values: impl IntoIterator<Item = &'a str>,
        negated: bool,
    ) -> Option<Self> {
        let values: BTreeSet<_> = values
            .into_iter()
            .map(|value| value.trim().to_owned())
            .collect();
        let valid = names::is_qualified(key.trim())
            && values.iter().all(|value| names::is_label_value(value));
        valid.then(|| Self {
            key: key.trim().to_owned(),
            values,
            negated,
        })
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some((head, values)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) {
            return match head.split_whitespace().collect::<Vec<_>>()[..] {
                [key, operator @ ("in" | "notin")] => {
                    Self::new(key, values.split(','), operator == "notin")
                }
                _ => None,
            };
        }
        for (operator, negated) in [("!=", true), ("==", false), ("=", false)] {
            if let Some((key, value)) = text.split_once(operator) {
                return Self::new(key, [value], negated);
            }
        }
        Self::new(
            text.strip_prefix('!').unwrap_or(text),
            [],
            text.starts_with('!'),
        )
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let terms = text.split(|c| {
            in_set = c == '(' || (in_set && c != ')');
            c == ',' && !in_set
        });
        terms
            .map(|term| Term::parse(term.trim()))
            .collect::<Option<_>>()
            .map(Self)
            .ok_or(SelectorError(text.into()))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (
            index,
            Term {
                key,
                values,
                negated,
            },
        ) in self.0.iter().enumerate()
        {
            let (comma, not) = (
                if index == 0 { "" } else { "," },
                if *negated { "!" } else { "" },
            );
            let list = Vec::from_iter(values.iter().map(String::as_str)).join(",");
            match values.len() {
                0 => write!(f, "{comma}{not}{key}")?,
                1 => write!(f, "{comma}{key}{not}={list}")?,
                _ => write!(
                    f,
                    "{comma}{key} {} ({list})",
                    if *negated { "notin" } else { "in" }
                )?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn matches_as_kubernetes_does_and_prints_what_it_reads() {
        let value = json!({"apiVersion": "v1", "kind": "K", "metadata": {"name": "a", "labels": {"app": "web", "e": ""}}});
        let object = Object::new("", value).unwrap();
        for (text, expected) in [
            ("", true),
            ("app=web", true),
            ("app == db", false),
            ("tier!=x", true),
            ("app in (db, web),!tier", true),
            ("app notin (db,web)", false),
            ("tier", false),
            ("e=", true),
        ] {
            let selector: Selector = text.parse().unwrap();
            assert_eq!(selector.matches(&object), expected, "{text}");
            assert_eq!(selector.to_string().parse::<Selector>().unwrap(), selector);
        }
    }

    #[test]
    fn refuses_what_it_cannot_read() {
        for text in ["a b", "a=b=c", "a in b", "a,,b", "=x", "a=b&watch=true"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
        assert!(Selector::from_structured(&json!({"app": "web"})).is_err());
    }

    #[test]
    fn reads_the_structured_form() {
        let value = json!({"matchLabels": {"a": "1"}, "matchExpressions": [{"key": "b", "operator": "DoesNotExist"}]});
        assert_eq!(
            Selector::from_structured(&value).unwrap().to_string(),
            "a=1,!b"
        );
    }
}
