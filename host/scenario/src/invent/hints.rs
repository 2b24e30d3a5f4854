//! What the modules' configs and the other samples say of the fields and values that matter.

use serde_json::Value;
use trimtab_engine::Secrets;
use trimtab_model::{Key, Kind};

use super::fields::Field;
use crate::leaves;
use crate::script::Script;

/// A longer text is no name, version or label.
const MAX_HINT_BYTES: usize = 100;

pub(super) struct Hints {
    /// Each text in a config.
    texts: Vec<String>,
    /// Each short text in the samples, with its key.
    values: Vec<(String, String)>,
    keys: Vec<Key>,
}

impl Hints {
    pub fn of(script: &Script) -> Self {
        let mut texts = Vec::new();
        for module in script.all_modules() {
            let config = leaves::of(&module.config.parse().unwrap_or_default());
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
            texts,
            values,
            keys,
        }
    }

    /// The paths that a config names, and those that a manifest asks to be shown of `kind`.
    pub fn paths(&self, script: &Script, kind: &Kind) -> Vec<Vec<String>> {
        let shown = script
            .all_modules()
            .filter_map(|module| module.manifest.fields.get(kind));
        let texts = shown
            .flat_map(|parts| parts.paths())
            .chain(self.texts.clone());
        texts.flat_map(|text| paths_in(&text)).collect()
    }

    /// Texts that mean something in `field`, which now holds `current`.
    pub fn values(&self, field: &Field<'_>, current: &Value) -> Vec<Value> {
        let mut found = Vec::new();
        // What an expression compares the field with.
        for text in self
            .texts
            .iter()
            .filter(|text| text.contains(&format!(".{}", field.key())))
        {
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

/// The paths into an object that `text` has, as in `${spec.a}` or `object.metadata.?labels.tier.orValue('')`.
fn paths_in(text: &str) -> Vec<Vec<String>> {
    let text = text.replace(".?", ".");
    let mut paths = Vec::new();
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
}
