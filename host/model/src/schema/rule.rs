//! One entry of `x-kubernetes-validations`.

use serde_json::Value;

use super::structural::text;
use crate::validation::{LazyProgram, Reason};

#[derive(Debug)]
pub(crate) struct Rule {
    pub program: LazyProgram,
    pub message: Option<String>,
    pub message_expression: Option<LazyProgram>,
    pub reason: Reason,
    /// The names that lead from the rule's place to the field that its error names.
    pub field_path: Vec<String>,
    /// Whether it also runs where there is no old value, with `oldSelf` as an optional.
    pub optional_old_self: bool,
}

impl Rule {
    /// None for an entry with no expression, which the server passes over.
    pub fn read(rule: &Value) -> Option<Self> {
        let trimmed = |name: &str| text(&rule[name].as_str()?.trim().into());
        let reason = match rule["reason"].as_str() {
            Some("FieldValueRequired") => Reason::Required,
            Some("FieldValueForbidden") => Reason::Forbidden,
            Some("FieldValueDuplicate") => Reason::Duplicate,
            _ => Reason::Invalid,
        };
        Some(Self {
            program: LazyProgram::new(trimmed("rule")?),
            message: trimmed("message"),
            message_expression: trimmed("messageExpression").map(LazyProgram::new),
            reason,
            field_path: rule["fieldPath"]
                .as_str()
                .and_then(names_in)
                .unwrap_or_default(),
            optional_old_self: rule["optionalOldSelf"] == true,
        })
    }
}

/// Reads a path such as `.spec['a.b']`.
fn names_in(path: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let mut rest = path;
    while !rest.is_empty() {
        if let Some(quoted) = rest.strip_prefix("['") {
            let (name, after) = quoted.split_once("']")?;
            names.push(name.replace("\\'", "'").replace("\\\\", "\\"));
            rest = after;
        } else {
            let plain = rest.strip_prefix('.')?;
            let (name, after) = plain.split_at(plain.find(['.', '[']).unwrap_or(plain.len()));
            names.push(name.into());
            rest = after;
        }
    }
    Some(names)
}
