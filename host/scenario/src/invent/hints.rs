//! What the modules' configs and the other samples say of the fields and values that matter.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use trimtab_conventions::rollout::is_workload_kind;
use trimtab_engine::Secrets;
use trimtab_model::{Key, Kind, Selector};

use super::fields::Field;
use super::{Subject, rules, strings, values};
use crate::leaves;
use crate::script::Script;

/// A longer text is no name, version or label.
const MAX_HINT_BYTES: usize = 100;

pub(super) struct Hints<'a> {
    /// The strings of each component. A policy's has only the interpreter's, and is left out.
    strings: Vec<&'a [String]>,
    /// Each text in a config.
    texts: Vec<String>,
    /// Each short text in the samples, with its key.
    values: Vec<(String, String)>,
    keys: Vec<Key>,
    /// Each `when` in a config.
    conditions: Vec<String>,
    /// Sets of labels with which a selector in a config starts or stops matching.
    pub labels: Vec<Map<String, Value>>,
}

impl<'a> Hints<'a> {
    pub fn of(subject: &'a Subject) -> Self {
        let script = &subject.script;
        let mut strings = Vec::new();
        let mut texts = Vec::new();
        let mut conditions = Vec::new();
        let mut labels = Vec::new();
        for module in script.all_modules() {
            let own = subject
                .strings
                .iter()
                .find(|(name, _)| **name == *module.name);
            if let Some((_, own)) = own.filter(|_| rules::of(module).is_empty()) {
                strings.push(&own[..]);
            }
            let config = module.config.parse().unwrap_or_default();
            let whens = values_at("when", &config).into_iter();
            conditions.extend(whens.filter_map(Value::as_str).map(String::from));
            let selectors = values_at("selector", &config).into_iter();
            labels.extend(selectors.flat_map(labels_for));

            let config = leaves::of(&config);
            texts.extend(config.values().filter_map(Value::as_str).map(String::from));
        }

        let mut values = Vec::new();
        let mut keys = Vec::new();
        for (key, object) in script.objects.iter() {
            keys.push(key.clone());
            if Secrets::is_secret(&key.kind) || &*key.kind.name == "CustomResourceDefinition" {
                continue;
            }
            for (path, value) in leaves::of(object) {
                let name = path.rsplit('.').next().unwrap_or_default();
                if let Some(text) = value.as_str().filter(|text| text.len() <= MAX_HINT_BYTES) {
                    values.push((name.to_owned(), text.to_owned()));
                }
            }
        }
        Self {
            strings,
            texts,
            values,
            keys,
            conditions,
            labels,
        }
    }

    pub fn strings_near(&self, key: &str) -> Vec<&'a str> {
        self.strings
            .iter()
            .flat_map(|own| strings::near(own, key))
            .collect()
    }

    pub fn string_keys(&self) -> Vec<&'a str> {
        self.strings
            .iter()
            .flat_map(|own| strings::keys(own))
            .collect()
    }

    /// The paths that a config names, and those that a manifest asks to be shown of `kind`.
    pub fn paths(&self, script: &Script, kind: &Kind) -> Vec<Vec<String>> {
        let shown = script
            .all_modules()
            .filter_map(|module| module.manifest.fields.get(kind));
        let texts = shown
            .flat_map(|parts| parts.paths())
            .chain(self.texts.clone());
        let mut paths = Vec::from_iter(texts.flat_map(|text| paths_in(&text)));
        // A policy for Pods that judges templates names their fields as a Pod's.
        if script.all_modules().any(|own| own.manifest.pod_templates)
            && is_workload_kind(kind.group(), &kind.name)
        {
            let template = ["spec", "template"].map(String::from);
            paths.extend(
                paths
                    .clone()
                    .into_iter()
                    .map(|path| [&template[..], &path].concat()),
            );
        }
        paths
    }

    /// Whether a `when` asks for the `current` value of `field`, so that `value` is an ordinary way to end that.
    pub fn turns_off(&self, field: &Field<'_>, current: &Value, value: &Value) -> bool {
        let mut conditions = self.conditions.iter().filter(|text| names(text, field));
        match (current, value) {
            (Value::String(current), Value::String(value)) => {
                let comparison = format!("== '{current}'");
                *value == values::changed(current) && conditions.any(|it| it.contains(&comparison))
            }
            (Value::Bool(true), Value::Bool(false)) => {
                conditions.any(|text| !text.contains('!') && !text.contains("false"))
            }
            _ => false,
        }
    }

    /// The texts in the expressions that ask for an object's name or namespace.
    pub fn identities(&self) -> Vec<String> {
        let asks = |text: &&String| text.contains("metadata.name") && !text.contains("${");
        let texts = self.texts.iter().filter(asks);
        let quoted = texts.flat_map(|text| text.split('\'').skip(1).step_by(2));
        Vec::from_iter(BTreeSet::from_iter(quoted.map(String::from)))
    }

    /// Texts and numbers that mean something in `field`, which now holds `current`.
    pub fn values(&self, field: &Field<'_>, current: &Value) -> Vec<Value> {
        let mut found = Vec::new();
        // What an expression compares the field with.
        for text in self.texts.iter().filter(|text| names(text, field)) {
            found.extend(text.split('\'').skip(1).step_by(2));
        }
        // The other objects that it could name.
        for named in self.keys.iter().filter(|key| *current == *key.name) {
            found.extend(
                self.keys
                    .iter()
                    .filter(|key| key.kind == named.kind)
                    .map(|key| &*key.name),
            );
        }
        // What a field of that name holds elsewhere.
        if !["name", "kind", "apiVersion", "type"].contains(&field.key()) {
            found.extend(
                self.values
                    .iter()
                    .filter(|(key, _)| key == field.key())
                    .map(|(_, text)| text.as_str()),
            );
        }

        let mut hints = Vec::new();
        if current.is_number() || current.is_null() {
            for text in self.texts.iter().filter(|text| names(text, field)) {
                let bounds = bounds_of(field.key(), text).into_iter();
                let around =
                    bounds.flat_map(|own| [own, own.saturating_add(1), own.saturating_sub(1)]);
                hints.extend(around.map(Value::from).filter(|number| number != current));
            }
        }
        for text in found.into_iter().map(Value::from) {
            if text != *current
                && !hints.contains(&text)
                && (current.is_string() || current.is_null())
            {
                hints.push(text);
            }
        }
        hints
    }
}

/// Whether the expression `text` names the last key of `field`.
fn names(text: &str, field: &Field<'_>) -> bool {
    let key = field.key();
    let spellings = [format!(".{key}"), format!(".?{key}"), format!("'{key}'")];
    spellings.iter().any(|spelling| text.contains(spelling))
}

/// The number that comes first after each comparison of `key` in the expression `text`.
fn bounds_of(key: &str, text: &str) -> Vec<i64> {
    let bound = |rest: &str| {
        let clause = rest.split(['&', '|', '?']).next()?;
        let (_, other) = clause.split_once(['<', '>', '='])?;
        let mut words = other.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
        words.find(|word| !word.is_empty())?.parse().ok()
    };
    text.split(key).skip(1).filter_map(bound).collect()
}

/// Each value in `config` whose key is `name`.
fn values_at<'a>(name: &str, config: &'a Value) -> Vec<&'a Value> {
    let mut found = Vec::from_iter(config.get(name));
    let fields = config.as_object().into_iter().flat_map(Map::values);
    for inner in fields.chain(config.as_array().into_iter().flatten()) {
        found.extend(values_at(name, inner));
    }
    found
}

/// The labels that `selector` asks for, and apart from those each one that it rules out.
fn labels_for(selector: &Value) -> Vec<Map<String, Value>> {
    let selector = match selector.as_str() {
        Some(text) => text.parse(),
        None => Selector::from_structured(selector)
            .or_else(|_| Selector::from_structured(&json!({"matchLabels": selector}))),
    };
    let text = selector.unwrap_or_default().to_string();

    let mut sets = vec![Map::new()];
    // Of the values in brackets, the first will do.
    let parts = text.split(')').map(|part| match part.split_once('(') {
        Some((start, values)) => format!("{start}{}", values.split(',').next().unwrap_or_default()),
        None => part.into(),
    });
    for term in String::from_iter(parts).split(',') {
        let words = Vec::from_iter(term.split([' ', '=', '!']).filter(|word| !word.is_empty()));
        let (key, value) = match words[..] {
            [] => continue,
            [key] => (key, "true"),
            [key, .., value] => (key, value),
        };
        if term.contains('!') || term.contains(" notin ") {
            sets.push(Map::from_iter([(key.into(), value.into())]));
        } else {
            sets[0].insert(key.into(), value.into());
        }
    }
    sets.retain(|set| !set.is_empty());
    sets
}

/// The labels and annotations that `text` names in quotes, as in `labels['a/b']` or `'a/b' in object.metadata.labels`.
fn quoted_paths_in(text: &str) -> Vec<Vec<String>> {
    let pieces = Vec::from_iter(text.split('\''));
    let mut paths = Vec::new();
    for around in pieces.windows(3).step_by(2) {
        let (before, key, after) = (around[0].trim_end_matches('?'), around[1], around[2]);
        for map in ["labels", "annotations"] {
            if before.ends_with(&format!("{map}["))
                || after.starts_with(&format!(" in object.metadata.{map}"))
            {
                paths.push(vec!["metadata".into(), map.into(), key.into()]);
            }
        }
    }
    paths
}

/// The paths into an object that `text` has, as in `${spec.a}` or `object.metadata.?labels.tier.orValue('')`.
fn paths_in(text: &str) -> Vec<Vec<String>> {
    let text = text.replace(".?", ".");
    let mut paths = quoted_paths_in(&text);
    for word in text.split_inclusive(|c: char| !c.is_alphanumeric() && !"._".contains(c)) {
        let is_call = word.ends_with('(');
        let word = word.trim_end_matches(|c: char| !c.is_alphanumeric());
        let mut steps = Vec::from_iter(
            word.strip_prefix("object.")
                .unwrap_or(word)
                .split('.')
                .map(String::from),
        );
        if is_call {
            steps.pop();
        }
        match &Vec::from_iter(steps.iter().map(String::as_str))[..] {
            ["spec" | "data", _, ..] | ["metadata", "labels" | "annotations", _] => {
                paths.push(steps)
            }
            _ => {}
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found_in_templates_and_expressions() {
        let text = "${spec.a.b | default 1} object.metadata.?labels.tier.orValue('') reads.x.spec.c metadata.name";
        assert_eq!(
            paths_in(text),
            [vec!["spec", "a", "b"], vec!["metadata", "labels", "tier"]]
        );
    }

    #[test]
    fn bounds_are_found_in_comparisons() {
        let text = "object.spec.?replicas.orValue(1) > 2 && object.spec.replicas <= 50 && a.replicas == b && c < 7";
        assert_eq!(bounds_of("replicas", text), [2, 50]);
    }

    #[test]
    fn quoted_labels_and_annotations_are_paths() {
        let text = "object.metadata.?labels[?'a/b'] == 'c' && 'd' in object.metadata.annotations";
        assert_eq!(
            paths_in(text),
            [
                ["metadata", "labels", "a/b"],
                ["metadata", "annotations", "d"]
            ]
        );
    }

    #[test]
    fn a_selector_gives_the_labels_that_turn_it_on_and_off() {
        for (selector, sets) in [
            (
                json!("a=1,b in (2,3),c,!d,e notin (4,5)"),
                json!([{"a": "1", "b": "2", "c": "true"}, {"d": "true"}, {"e": "4"}]),
            ),
            (json!({"a/b": "1"}), json!([{"a/b": "1"}])),
            (json!({"matchLabels": {"a": "1"}}), json!([{"a": "1"}])),
            (json!("${object.spec.selector}"), json!([])),
        ] {
            assert_eq!(json!(labels_for(&selector)), sets);
        }
    }
}
