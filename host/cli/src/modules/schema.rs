//! Uses a JSON Schema to check settings, to type text from flags and variables, and to name typos.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Map, Value};
use trimtab_model::text;

/// A schema can refer to itself, so references are followed only this far.
const MAX_REFERENCES: usize = 6;
const MAX_BRANCHES: usize = 64;

/// A place in a JSON Schema.
#[derive(Clone, Copy)]
pub struct Schema<'a> {
    root: &'a Value,
    node: &'a Value,
}

impl<'a> Schema<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self { root, node: root }
    }

    /// This schema, and those that it refers to or combines.
    fn branches(self) -> Vec<&'a Value> {
        let (mut all, mut start) = (vec![self.node], 0);
        for _ in 0..MAX_REFERENCES {
            let next = all[start..].iter().flat_map(|node| {
                let target = node["$ref"]
                    .as_str()
                    .and_then(|pointer| self.root.pointer(pointer.strip_prefix('#')?));
                ["anyOf", "oneOf", "allOf"]
                    .into_iter()
                    .filter_map(|name| node[name].as_array())
                    .flatten()
                    .chain(target)
            });
            let next: Vec<_> = next.take(MAX_BRANCHES).collect();
            start = all.len();
            all.extend(next);
        }
        all
    }

    /// The declared fields.
    pub fn fields(self) -> Vec<(&'a str, Self)> {
        let declared = self
            .branches()
            .into_iter()
            .filter_map(|node| node["properties"].as_object())
            .flat_map(Map::iter);
        declared
            .map(|(name, node)| (name.as_str(), Self { node, ..self }))
            .collect()
    }

    /// The JSON types that it allows, apart from null. Empty is any.
    pub fn types(self) -> Vec<&'a str> {
        let named = |node: &'a Value| {
            node["type"]
                .as_array()
                .into_iter()
                .flatten()
                .chain([&node["type"]])
                .filter_map(Value::as_str)
        };
        let mut types: Vec<_> = self
            .branches()
            .into_iter()
            .flat_map(named)
            .filter(|name| *name != "null")
            .collect();
        types.dedup();
        types
    }

    /// One of its keywords, such as `description`.
    pub fn keyword(self, name: &str) -> &'a Value {
        &self.node[name]
    }

    fn step(self, name: &str) -> Result<Self> {
        let (fields, branches) = (self.fields(), self.branches());
        if let Some((_, field)) = fields.iter().find(|(own, _)| *own == name) {
            return Ok(*field);
        }
        let keyword = if name.parse::<usize>().is_ok() && self.types() == ["array"] {
            "items"
        } else {
            "additionalProperties"
        };
        let others = || branches.iter().filter_map(|node| node.get(keyword));
        // A schema that lists its fields and is silent on others means the list.
        let closed = others().any(|node| *node == false) || !fields.is_empty();
        let patterned = branches
            .iter()
            .any(|node| node.get("patternProperties").is_some());
        match others().find(|node| **node != false) {
            Some(node) => Ok(Self { node, ..self }),
            None if closed && !patterned => {
                bail!(
                    "unknown key `{name}`{}",
                    text::suggestion(name, fields.iter().map(|(own, _)| *own))
                )
            }
            None => Ok(Self {
                node: &Value::Null,
                ..self
            }),
        }
    }

    /// The schema of a dotted key.
    pub fn at(self, key: &str) -> Result<Self> {
        key.split('.').try_fold(self, Self::step)
    }

    /// `text` as this field's value: as it is where a string fits, and otherwise read as YAML.
    pub fn typed(self, text: &str) -> Result<Value> {
        if self.types().contains(&"string") {
            return Ok(text.into());
        }
        Ok(trimtab_files::parse(text, "the value")?
            .pop()
            .map(|document| document.value)
            .unwrap_or_default())
    }

    /// Refuses `value` if it does not fit. Errors call it `name`.
    pub fn check(self, value: &Value, name: &str) -> Result<()> {
        // Typos come first: a mistyped key would otherwise be reported as a missing one.
        self.check_keys(value, name)?;
        let validator = jsonschema::validator_for(self.root)
            .map_err(|error| anyhow!("the module's config schema is not valid: {error}"))?;
        let Err(error) = validator.validate(value) else {
            return Ok(());
        };
        let key = error.instance_path().as_str().replace('/', ".");
        let found = value
            .pointer(error.instance_path().as_str())
            .unwrap_or(&Value::Null);
        if (found.is_number() || found.is_boolean())
            && self
                .at(key.trim_start_matches('.'))
                .is_ok_and(|field| field.types() == ["string"])
        {
            bail!("{name}{key} must be a string, and YAML reads it as {found}; put it in quotes");
        }
        bail!("{name}{key}: {}", text::shorten(error.to_string(), 300))
    }

    fn check_keys(self, value: &Value, at: &str) -> Result<()> {
        let inner = |name: &str, value| {
            self.step(name)
                .with_context(|| at.to_owned())?
                .check_keys(value, &format!("{at}.{name}"))
        };
        match value {
            Value::Object(map) => map.iter().try_for_each(|(name, value)| inner(name, value)),
            Value::Array(items) if self.types() == ["array"] => items
                .iter()
                .enumerate()
                .try_for_each(|(index, item)| inner(&index.to_string(), item)),
            _ => Ok(()),
        }
    }
}
