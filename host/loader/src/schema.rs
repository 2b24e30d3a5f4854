//! Uses a JSON Schema to check settings, to type text from flags and variables, and to name typos.

use anyhow::{Result, anyhow, bail};
use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;
use trimtab_model::text;

/// A schema can refer to itself, so references are followed only this far.
const MAX_REFERENCES: usize = 6;
const MAX_BRANCHES: usize = 64;
/// An error quotes the value, which can be long.
const MAX_ERROR_BYTES: usize = 300;

/// A value that does not fit its schema.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct BadValue {
    /// Where it is in what was checked.
    pub pointer: String,
    pub message: String,
}

/// A place in a JSON Schema.
#[derive(Clone, Copy)]
pub struct Schema<'a> {
    root: &'a Value,
    node: &'a Value,
}

/// An optional value's schema is "this, or null". Of one that is given, only the first tells what is wrong.
fn within_option<'e, 'v>(error: &'e ValidationError<'v>) -> &'e ValidationError<'v> {
    if let ValidationErrorKind::AnyOf { context } = error.kind()
        && let [given, null] = &context[..]
        && null
            .iter()
            .all(|own| own.to_string().ends_with(r#"type "null""#))
        && let Some(first) = given.first()
    {
        return within_option(first);
    }
    error
}

impl<'a> Schema<'a> {
    /// The top of a schema.
    pub fn new(root: &'a Value) -> Self {
        Self { root, node: root }
    }

    fn with_node(self, node: &'a Value) -> Self {
        Self { node, ..self }
    }

    /// This schema, and those that it refers to or combines.
    fn branches(self) -> Vec<&'a Value> {
        let mut all = vec![self.node];
        let mut level = vec![self.node];
        for _ in 0..MAX_REFERENCES {
            level = level
                .iter()
                .flat_map(|node| self.direct_branches(node))
                .take(MAX_BRANCHES)
                .collect();
            all.extend(&level);
        }
        all
    }

    fn direct_branches(self, node: &'a Value) -> Vec<&'a Value> {
        let mut branches = Vec::new();
        for keyword in ["anyOf", "oneOf", "allOf"] {
            if let Some(combined) = node[keyword].as_array() {
                branches.extend(combined);
            }
        }
        if let Some(reference) = node["$ref"].as_str()
            && let Some(pointer) = reference.strip_prefix('#')
        {
            branches.extend(self.root.pointer(pointer));
        }
        branches
    }

    /// The declared fields, each with its schema.
    pub fn fields(self) -> Vec<(&'a str, Self)> {
        let mut fields = Vec::new();
        for branch in self.branches() {
            for (name, node) in branch["properties"].as_object().into_iter().flatten() {
                fields.push((name.as_str(), self.with_node(node)));
            }
        }
        fields
    }

    /// Whether `name` is one of its [fields](Self::fields).
    pub(crate) fn declares(self, name: &str) -> bool {
        self.fields().iter().any(|(declared, _)| *declared == name)
    }

    /// The JSON types that it allows, apart from null. With none it allows any.
    pub fn types(self) -> Vec<&'a str> {
        let mut types = Vec::new();
        for branch in self.branches() {
            match &branch["type"] {
                Value::Array(several) => types.extend(several.iter().filter_map(Value::as_str)),
                one => types.extend(one.as_str()),
            }
        }
        types.retain(|name| *name != "null");
        types.dedup();
        types
    }

    /// One of its keywords, such as `description`.
    pub fn keyword(self, name: &str) -> &'a Value {
        &self.node[name]
    }

    /// The schema of a field or of a list's item. An unknown field is an error, with a suggestion.
    pub(crate) fn child(self, name: &str) -> Result<Self> {
        let fields = self.fields();
        if let Some((_, field)) = fields.iter().find(|(declared, _)| *declared == name) {
            return Ok(*field);
        }

        let is_index = name.parse::<usize>().is_ok() && self.types().contains(&"array");
        let keyword = if is_index {
            "items"
        } else {
            "additionalProperties"
        };
        // A schema that lists its fields and is silent on others means the list.
        let mut is_closed = !fields.is_empty();
        let mut has_patterns = false;
        for branch in self.branches() {
            match branch.get(keyword) {
                Some(Value::Bool(false)) => is_closed = true,
                Some(node) => return Ok(self.with_node(node)),
                None => {}
            }
            has_patterns |= branch.get("patternProperties").is_some();
        }
        if is_closed && !has_patterns {
            let declared = fields.iter().map(|(declared, _)| *declared);
            bail!("unknown key `{name}`{}", text::suggestion(name, declared));
        }
        Ok(self.with_node(&Value::Null))
    }

    /// The schema of a dotted key.
    pub fn at(self, key: &str) -> Result<Self> {
        key.split('.').try_fold(self, Self::child)
    }

    /// `text` as this field's value: as it is where a string fits, and otherwise read as YAML.
    pub fn typed(self, text: &str) -> Result<Value> {
        if self.types().contains(&"string") {
            return Ok(text.into());
        }
        let document = trimtab_files::parse(text, "the value")?.pop();
        Ok(document.map_or(Value::Null, |document| document.value))
    }

    /// Refuses `value` if it does not fit. Errors call it `name`.
    pub fn check(self, value: &Value, name: &str) -> Result<()> {
        // Typos come first: a mistyped key would otherwise be reported as a missing one.
        self.check_keys(value, name, "")?;
        let validator = jsonschema::validator_for(self.root)
            .map_err(|error| anyhow!("the module's config schema is not valid: {error}"))?;
        let Err(error) = validator.validate(value) else {
            return Ok(());
        };

        let error = within_option(&error);
        let pointer = error.instance_path().as_str();
        let key = pointer.replace('/', ".");
        let found = value.pointer(pointer).unwrap_or(&Value::Null);
        let field = self.at(key.trim_start_matches('.'));
        let wants_string = field.is_ok_and(|field| field.types() == ["string"]);
        let message = if wants_string && (found.is_number() || found.is_boolean()) {
            format!("{name}{key} must be a string, and YAML reads it as {found}; put it in quotes")
        } else {
            format!(
                "{name}{key}: {}",
                text::shorten(error.to_string(), MAX_ERROR_BYTES)
            )
        };
        bail!(BadValue {
            pointer: pointer.into(),
            message
        })
    }

    fn check_keys(self, value: &Value, path: &str, pointer: &str) -> Result<()> {
        let check_child = |name: &str, value: &Value| {
            let pointer = format!("{pointer}/{name}");
            match self.child(name) {
                Ok(child) => child.check_keys(value, &format!("{path}.{name}"), &pointer),
                Err(error) => bail!(BadValue {
                    pointer,
                    message: format!("{path}: {error}")
                }),
            }
        };
        match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    check_child(name, field)?;
                }
            }
            Value::Array(items) if self.types().contains(&"array") => {
                for (index, item) in items.iter().enumerate() {
                    check_child(&index.to_string(), item)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}
