//! Reads the values of a scenario's document, so that each error names its line.

use serde_json::{Value, json};
use trimtab_files::{CLUSTER_FIELD, Error, Lines, Place};
use trimtab_model::Pattern;

/// Reads values out of one document, and gives their lines to errors.
pub(crate) struct Reader<'a> {
    pub lines: &'a Lines,
    pub kinds: Vec<(String, Place)>,
}

impl Reader<'_> {
    pub fn error(&self, pointer: &str, cause: impl std::fmt::Display) -> Error {
        self.lines.place(pointer).error(cause)
    }

    pub fn pattern(&mut self, pointer: &str, text: &str) -> Result<Pattern, Error> {
        let pattern: Pattern = text.parse().map_err(|cause| self.error(pointer, cause))?;
        self.kinds
            .push((pattern.kind.clone(), self.lines.place(pointer)));
        Ok(pattern)
    }

    /// The objects that a partial one names, and the rest of it.
    pub fn partial(&mut self, pointer: &str, object: &Value) -> Result<(Pattern, Value), Error> {
        let kind = object["kind"]
            .as_str()
            .ok_or_else(|| self.error(pointer, "a partial object needs a `kind`"))?;
        let (mut pattern, mut rest) = (self.pattern(pointer, kind)?, object.clone());
        let mut take = |outer: &str, name: &str| match rest
            .pointer_mut(outer)
            .and_then(|map| map.as_object_mut()?.remove(name))
        {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(_) => Err(self.error(
                pointer,
                format!("`{name}` must be a string; put it in quotes"),
            )),
        };
        (pattern.namespace, pattern.cluster) =
            (take("/metadata", "namespace")?, take("", CLUSTER_FIELD)?);
        pattern.name = take("/metadata", "name")?.unwrap_or(pattern.name);
        take("", "kind").and(take("", "apiVersion"))?;
        rest.as_object_mut()
            .into_iter()
            .for_each(|map| map.retain(|name, value| name != "metadata" || *value != json!({})));
        Ok((pattern, rest))
    }
}
