//! Label selectors, in kubectl's syntax.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use crate::{names, object};

/// An object whose labels a [`Selector`] can read.
pub trait Labeled {
    /// The value of the label `key`.
    fn label(&self, key: &str) -> Option<&str>;
}

impl Labeled for Value {
    fn label(&self, key: &str) -> Option<&str> {
        object::label(self, key)
    }
}

impl<T: Labeled> Labeled for &T {
    fn label(&self, key: &str) -> Option<&str> {
        T::label(self, key)
    }
}

/// A selector that could not be read.
#[derive(Debug)]
pub struct SelectorError(String);

impl fmt::Display for SelectorError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "bad label selector `{}`: write terms such as `app=web`, `tier in (a,b)` or `!canary`",
            self.0
        )
    }
}

impl std::error::Error for SelectorError {}

/// Requirements that an object's labels must all meet. The default matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Selector(BTreeSet<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Requirement {
    key: String,
    /// Without values, the requirement asks only whether the key exists.
    values: BTreeSet<String>,
    negated: bool,
}

impl Selector {
    /// Whether it matches everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `object` meets every requirement.
    pub fn matches(&self, object: &impl Labeled) -> bool {
        self.0
            .iter()
            .all(|requirement| requirement.is_met_by(object))
    }

    /// The labels for which it asks one value.
    pub fn exact_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(Requirement::exact_label)
    }

    /// Each requirement: its key, its values, and whether it is negated. With no values it is about the key alone.
    pub fn requirements(&self) -> impl Iterator<Item = (&str, &BTreeSet<String>, bool)> {
        self.0
            .iter()
            .map(|own| (&*own.key, &own.values, own.negated))
    }

    /// The selector that asks for both.
    pub fn and(&self, other: &Self) -> Self {
        Self(self.0.union(&other.0).cloned().collect())
    }

    /// Reads a `LabelSelector` with `matchLabels` and `matchExpressions`.
    pub fn from_structured(value: &Value) -> Result<Self, SelectorError> {
        Self::read_structured(value).ok_or_else(|| SelectorError(value.to_string()))
    }

    fn read_structured(selector: &Value) -> Option<Self> {
        // A part of another type would add no requirement, and so match everything.
        let is_known = |(name, part): (&String, &Value)| match name.as_str() {
            "matchLabels" => part.is_object() || part.is_null(),
            "matchExpressions" => part.is_array() || part.is_null(),
            _ => false,
        };
        if !selector.as_object()?.iter().all(is_known) {
            return None;
        }
        let mut requirements = BTreeSet::new();
        for (key, value) in selector["matchLabels"].as_object().into_iter().flatten() {
            requirements.insert(Requirement::new(key, [value.as_str()?], false)?);
        }
        for expression in selector["matchExpressions"]
            .as_array()
            .into_iter()
            .flatten()
        {
            requirements.insert(Requirement::from_expression(expression)?);
        }
        Some(Self(requirements))
    }
}

impl Requirement {
    fn new<'a>(
        key: &str,
        values: impl IntoIterator<Item = &'a str>,
        negated: bool,
    ) -> Option<Self> {
        let key = key.trim().to_owned();
        let values: BTreeSet<_> = values
            .into_iter()
            .map(|value| value.trim().to_owned())
            .collect();
        if !names::is_qualified(&key) || !values.iter().all(|value| names::is_label_value(value)) {
            return None;
        }
        Some(Self {
            key,
            values,
            negated,
        })
    }

    fn from_expression(expression: &Value) -> Option<Self> {
        let mut values = Vec::new();
        for value in expression["values"].as_array().into_iter().flatten() {
            values.push(value.as_str()?);
        }
        let negated = match expression["operator"].as_str()? {
            "In" if !values.is_empty() => false,
            "NotIn" if !values.is_empty() => true,
            "Exists" if values.is_empty() => false,
            "DoesNotExist" if values.is_empty() => true,
            _ => return None,
        };
        Self::new(expression["key"].as_str()?, values, negated)
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some((head, values)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) {
            let words: Vec<_> = head.split_whitespace().collect();
            return match words[..] {
                [key, "in"] => Self::new(key, values.split(','), false),
                [key, "notin"] => Self::new(key, values.split(','), true),
                _ => None,
            };
        }
        for (operator, negated) in [("!=", true), ("==", false), ("=", false)] {
            if let Some((key, value)) = text.split_once(operator) {
                return Self::new(key, [value], negated);
            }
        }
        match text.strip_prefix('!') {
            Some(key) => Self::new(key, [], true),
            None => Self::new(text, [], false),
        }
    }

    fn is_met_by(&self, object: &impl Labeled) -> bool {
        let has_label = match object.label(&self.key) {
            Some(value) => self.values.is_empty() || self.values.contains(value),
            None => false,
        };
        has_label != self.negated
    }

    fn exact_label(&self) -> Option<(&str, &str)> {
        if self.negated || self.values.len() != 1 {
            return None;
        }
        Some((&self.key, self.values.first()?))
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        // A comma between parentheses separates values, and any other separates requirements.
        let mut in_parentheses = false;
        let is_separator = |c: char| {
            match c {
                '(' => in_parentheses = true,
                ')' => in_parentheses = false,
                _ => {}
            }
            c == ',' && !in_parentheses
        };
        let mut requirements = BTreeSet::new();
        for part in text.split(is_separator) {
            let Some(requirement) = Requirement::parse(part.trim()) else {
                return Err(SelectorError(text.into()));
            };
            requirements.insert(requirement);
        }
        Ok(Self(requirements))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, requirement) in self.0.iter().enumerate() {
            if index > 0 {
                f.write_str(",")?;
            }
            write!(f, "{requirement}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        let values: Vec<_> = self.values.iter().map(String::as_str).collect();
        match (&values[..], self.negated) {
            ([], false) => write!(f, "{key}"),
            ([], true) => write!(f, "!{key}"),
            ([value], false) => write!(f, "{key}={value}"),
            ([value], true) => write!(f, "{key}!={value}"),
            (_, false) => write!(f, "{key} in ({})", values.join(",")),
            (_, true) => write!(f, "{key} notin ({})", values.join(",")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn matches_as_kubernetes_does_and_prints_what_it_reads() {
        let object = json!({"apiVersion": "v1", "kind": "K", "metadata": {"name": "a", "labels": {"app": "web", "e": ""}}});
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

    #[test]
    fn a_part_of_the_wrong_type_does_not_match_everything() {
        for text in [
            r#"{"matchLabels": "a=b"}"#,
            r#"{"matchExpressions": {"key": "a"}}"#,
        ] {
            assert!(Selector::from_structured(&text.parse().unwrap()).is_err());
        }
    }
}
